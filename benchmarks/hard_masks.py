"""Shapes that are hard for a sparse method, in a 512×512×600 volume."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

from benchmarks.harness import COMMAND, cost_of, cpu_of, repeated_kits, verdict
from benchmarks.mask_tools import disagreements, exacta, lesionscore, write_labels

SHAPE, SPACING = (600, 512, 512), (0.8, 0.8, 1.0)
NOISE = 0.1


def liver(side):
    z, y, x = (axis.astype(np.float32) for axis in np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]])
    wobble = 0.04 * np.sin(x / 17 + side) * np.cos(y / 23 + 2 * side)
    return ((x - 200 - 3 * side) / 115) ** 2 + ((y - 250) / 85) ** 2 + wobble + (
        (z - 300) / 65
    ) ** 2 < 1


def full(side):
    array = np.zeros(SHAPE, bool)
    array[2 * side :, side:, 3 * side :] = True
    return array


def specks(side):
    array = np.zeros(SHAPE, bool)
    for z, y, x in np.random.default_rng(side).integers(0, np.array(SHAPE) - 2, (5000, 3)):
        array[z : z + 2, y : y + 2, x : x + 2] = True
    return array


def specks_around_liver(side):
    return liver(side) | specks(side) if side else liver(side)


def full_against_liver(side):
    return full(0) if side else liver(side)


def noise_against_liver(side):
    """One voxel in ten, over the 300 slices around the liver."""
    if not side:
        return liver(side)
    array = np.zeros(SHAPE, bool)
    array[150:450] = np.random.default_rng(0).random((300, *SHAPE[1:]), np.float32) < NOISE
    return array


def write_pair(folder, shape):
    for side, name in enumerate(("reference", "prediction")):
        image = sitk.GetImageFromArray(shape(side).view(np.uint8))
        image.SetSpacing(SPACING)
        (folder / name).mkdir(parents=True)
        sitk.WriteImage(image, folder / name / "case.nii.gz")
    return write_labels(folder)


def main():
    with TemporaryDirectory() as scratch:
        small = write_labels(repeated_kits(Path(scratch, "small"), 2))
        for shape in (
            liver,
            full,
            specks,
            specks_around_liver,
            full_against_liver,
            noise_against_liver,
        ):
            folder = write_pair(Path(scratch, shape.__name__), shape)
            ours, values = cpu_of(lesionscore, [folder], [small])
            theirs, exact = cpu_of(exacta, [folder], [small])
            right = not disagreements(values, exact)
            verdict(
                f"{shape.__name__}: {ours:.2f} s, exacta {theirs:.1f} s: {theirs / ours:.1f} times",
                right and 5 * ours <= theirs,
            )
            cost = cost_of(
                COMMAND,
                "quick",
                "masks",
                folder / "reference",
                folder / "prediction",
                "--out",
                folder / "out",
            )
            print(f"{shape.__name__}: {cost.megabytes:.0f} MB")
