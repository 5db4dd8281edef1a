"""117 structures on 512×512×300, beside MONAI and nnU-Net's evaluator."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

from benchmarks.harness import cpu_of, verdict
from benchmarks.mask_tools import lesionscore

SHAPE, SPACING, STRUCTURES = (300, 512, 512), (0.8, 0.8, 1.5), 117
PATIENCE = 60  # seconds, after which a peer is stopped. Values are compared on a smaller pair.


def write_pair(folder, step=1):
    """Ellipsoids on a lattice, from 4 to 40 voxels in radius; the prediction's are a little off."""
    shape, sizes = np.array(SHAPE) // step, np.random.default_rng(0)
    radii, cell = sizes.uniform(4, (28, 40, 40), (STRUCTURES, 3)) / step + 1, shape // 5
    for side, name in enumerate(("reference", "prediction")):
        array, offsets = np.zeros(shape, np.uint8), np.random.default_rng(1)
        for label, place in zip(range(STRUCTURES), np.ndindex(5, 5, 5), strict=False):
            centre = cell / 2 + side * offsets.normal(0, 1.5 / step, 3)
            axes = np.ogrid[tuple(map(slice, cell))]
            inside = (
                sum(((a - c) / r) ** 2 for a, c, r in zip(axes, centre, radii[label], strict=True))
                < 1
            )
            array[tuple(slice(n * at, n * (at + 1)) for n, at in zip(cell, place, strict=True))][
                inside
            ] = label + 1
        image = sitk.GetImageFromArray(array)
        image.SetSpacing(SPACING)
        (folder / name).mkdir(parents=True)
        sitk.WriteImage(image, folder / name / "case.nii.gz")
    return folder


def _files(folder):
    return [str(folder / side / "case.nii.gz") for side in ("reference", "prediction")]


def nnunet(folder):
    """It measures no distances."""
    from nnunetv2.evaluation.evaluate_predictions import compute_metrics
    from nnunetv2.imageio.simpleitk_reader_writer import SimpleITKIO

    found = compute_metrics(*_files(folder), SimpleITKIO(), list(range(1, STRUCTURES + 1)))
    return {f"case {label}": [float(own["Dice"])] for label, own in found["metrics"].items()}


def monai(folder):
    """Label by label, since 117 channels would take 9 GB a side."""
    import torch
    from monai.metrics import compute_dice, compute_hausdorff_distance

    torch.set_num_threads(1)
    sides = [
        torch.from_numpy(sitk.GetArrayFromImage(sitk.ReadImage(path))) for path in _files(folder)
    ]
    found = {}
    for label in range(1, STRUCTURES + 1):
        masks = [(side == label)[None, None] for side in sides]
        hd95 = compute_hausdorff_distance(*masks, True, percentile=95, spacing=SPACING[::-1])
        found[f"case {label}"] = [float(compute_dice(*masks)), float(hd95)]
    return found


def main():
    with TemporaryDirectory() as scratch:
        folder, small = write_pair(Path(scratch, "full")), write_pair(Path(scratch, "small"), 8)
        ours, _ = cpu_of(lesionscore, [folder], [small], times=3)
        _, values = cpu_of(lesionscore, [small])
        for peer in (nnunet, monai):
            agree = all(
                math.isclose(mine, other, rel_tol=1e-4)
                for key, own in cpu_of(peer, [small])[1].items()
                for mine, other in zip(values[key], own, strict=False)
            )
            spent, why = cpu_of(peer, [folder], [small], patience=PATIENCE)
            took = why if math.isinf(spent) else f"{spent:.1f} s"
            verdict(
                f"{ours:.2f} s; {peer.__name__} {took}",
                agree and why != "fails" and 5 * ours <= spent,
            )
