"""BraTS's lesion-wise figures, written plainly from the clause with SciPy and surface-distance."""

import numpy as np
import surface_distance
from scipy import ndimage

REGIONS = {"wt": (1, 2, 3), "tc": (1, 3), "et": (3,)}
SETTINGS = {"brats23-gli": (3, 50), "brats23-men": (1, 50), "brats23-met": (1, 2)}
MISSED = 374


def dice_and_hd95(truth, predicted, spacing):
    if not (truth.any() and predicted.any()):
        return (0, MISSED) if truth.any() or predicted.any() else (1, 0)
    distances = surface_distance.compute_surface_distances(truth, predicted, spacing)
    return (
        2 * (truth & predicted).sum() / (truth.sum() + predicted.sum()),
        surface_distance.compute_robust_hausdorff(distances, 95),
    )


def brats(reference, prediction, spacing, name):
    (times, least), figures = SETTINGS[name], {}
    element, every_neighbour = ndimage.generate_binary_structure(3, 2), np.ones((3, 3, 3))
    for region, labels in REGIONS.items():
        truth, predicted = np.isin(reference, labels), np.isin(prediction, labels)
        grown, count = ndimage.label(
            ndimage.binary_dilation(truth, element, times), every_neighbour
        )
        parts, marks = ndimage.label(predicted, every_neighbour)
        false, scores, found = set(range(1, marks + 1)), [], 0
        for number in range(1, count + 1):
            lesion = truth & (grown == number)
            touched = set(np.unique(parts[ndimage.binary_dilation(lesion, element, times)])) - {0}
            false -= touched
            if lesion.sum() * np.prod(spacing) > least:
                scores.append(dice_and_hd95(lesion, np.isin(parts, list(touched)), spacing))
                found += bool(touched)
        own = {"tp": found, "fp": len(false), "fn": len(scores) - found}
        own["lesion_dice"], own["lesion_hd95_mm"] = np.mean(
            scores + [(0, MISSED)] * len(false) or [(1, 0)], axis=0
        )
        own["dice"], own["hd95_mm"] = dice_and_hd95(truth, predicted, spacing)
        figures |= {f"{region}_{key}": float(value) for key, value in own.items()}
    return figures
