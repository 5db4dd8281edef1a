"""Overlap and surface metrics of one pair of masks (MET-1 to MET-4)."""

from dataclasses import dataclass

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats
from lesionscore.geometry.mask import Mask
from lesionscore.geometry.surface import surface_distances


@dataclass(frozen=True)
class MaskScores:
    """Distances are in the grid's unit. With one side empty, shares are 0 and distances the image's diagonal."""

    dice: float
    iou: float
    hd_mm: float
    hd95_mm: float  # of both directions pooled, as MedPy
    hd95_directed_mm: float  # the larger of the two directions', as MONAI
    assd_mm: float
    nsd: float
    sensitivity: float
    ppv: float


def compare_masks(reference: Mask, prediction: Mask, *, tolerance: float = 1.0) -> MaskScores | None:
    """Score two masks on one grid; None if both are empty."""
    if not reference.voxels and not prediction.voxels:
        return None
    if not reference.voxels or not prediction.voxels:
        diagonal = reference.grid.diagonal
        return MaskScores(0.0, 0.0, diagonal, diagonal, diagonal, diagonal, 0.0, 0.0, 0.0)
    shared, both = reference.shared(prediction), reference.voxels + prediction.voxels
    there, back = surface_distances(reference, prediction)
    there.sort()
    back.sort()
    count = len(there) + len(back)
    # The pooled top twentieth lies within the top that many of each direction.
    top = count // 20 + 2
    pooled_top = np.sort(np.concatenate([there[-top:], back[-top:]]))
    within = sum(int(np.searchsorted(side, tolerance + ROUNDING_SLACK, "right")) for side in (there, back))
    return MaskScores(
        dice=2 * shared / both,
        iou=shared / (both - shared),
        hd_mm=float(pooled_top[-1]),
        hd95_mm=_percentile_95(pooled_top, count),
        hd95_directed_mm=max(_percentile_95(there, len(there)), _percentile_95(back, len(back))),
        assd_mm=float(there.sum() + back.sum()) / count,
        nsd=within / count,
        sensitivity=shared / reference.voxels,
        ppv=shared / prediction.voxels,
    )


def _percentile_95(largest: Floats, count: int) -> float:
    """NumPy's linear percentile of `count` values, from the largest of them in rising order."""
    below, twentieths = divmod(19 * (count - 1), 20)
    low, high = largest[below - count], largest[min(below + 1, count - 1) - count]
    return float(low + (high - low) * twentieths / 20)
