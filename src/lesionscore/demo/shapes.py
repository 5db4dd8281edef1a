"""Blobs as the geometry that each track takes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lesionscore.demo.anatomy import Blob
from lesionscore.demo.authors import Row
from lesionscore.formats.itk_volumes import write_labels
from lesionscore.geometry.boxes import BOX
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import LabelMap

# Twelve points round a circle, written out so that no library's sine decides a digit.
QUARTER = [(1.0, 0.0), (0.87, 0.5), (0.5, 0.87)]
RING = [
    *QUARTER,
    *((-y, x) for x, y in QUARTER),
    *((-x, -y) for x, y in QUARTER),
    *((y, -x) for x, y in QUARTER),
]


def flat_geometry(blob: Blob, kind: str) -> Row:
    """A blob as the columns of a point, a box or a polygon.

    >>> flat_geometry(([10, 20, 0], [2, 3, 1]), "box")
    {'x_min': 8, 'y_min': 17, 'x_max': 12, 'y_max': 23}
    """
    (x, y, z), (across, down, _) = blob
    if kind == "point":
        return {"x": x, "y": y, "z": z}
    if kind == "box":
        return dict(
            zip(
                BOX,
                (round(value, 2) for value in (x - across, y - down, x + across, y + down)),
                strict=True,
            )
        )
    return {
        "polygon": [
            [round(x + across * right, 2), round(y + down * below, 2)] for right, below in RING
        ]
    }


def painted(grid: Grid, blobs: Sequence[Blob]) -> LabelMap:
    """Ellipsoids labelled in order, later ones on top."""
    array = np.zeros(grid.size[::-1], np.uint8)
    axes = np.ogrid[: grid.size[2], : grid.size[1], : grid.size[0]][::-1]
    for label, (centre, radii) in enumerate(blobs, 1):
        steps = [
            (axis * step - middle) / max(radius, step)
            for axis, step, middle, radius in zip(axes, grid.spacing, centre, radii, strict=True)
        ]
        array[sum(step * step for step in steps) <= 1] = label
    return Voxels.of_array(array, grid).labels()


def write_map(folder: Path, case: str, labels: LabelMap) -> None:
    """Uncompressed, since no two builds of a compressor need agree."""
    write_labels(folder / f"{case}.nii", labels)
