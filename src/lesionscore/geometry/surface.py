"""Nearest distances between the boundaries of two masks (MET-2)."""

from functools import lru_cache

import numpy as np

from lesionscore.geometry.arrays import Floats, Ints, Runs
from lesionscore.geometry.mask import Mask
from lesionscore.geometry.surface_loops import boundary, settle_far, settle_near

NEAR_ROWS = 120


def surface_distances(reference: Mask, prediction: Mask) -> tuple[Floats, Floats]:
    """Distances from each reference boundary voxel to the prediction's boundary, and the reverse.

    Both masks lie on the reference's grid, and neither is empty.
    """
    grid = reference.grid
    first, second = boundary(reference.runs, grid.flat_axis), boundary(prediction.runs, grid.flat_axis)
    return _directed(first, second, grid.spacing), _directed(second, first, grid.spacing)


def _directed(source: Runs, target: Runs, spacing: tuple[float, ...]) -> Floats:
    squared = np.empty(int((source[:, 3] - source[:, 2]).sum()))
    if settle_near(source, target, spacing[0], *_nearest_rows(spacing[1], spacing[2]), squared):
        settle_far(source, target, np.array(spacing), squared)
    return np.sqrt(squared, out=squared)


@lru_cache(maxsize=16)
def _nearest_rows(spacing_y: float, spacing_z: float) -> tuple[Ints, Floats]:
    # The window is wide enough for its nearest rows to be the nearest of all rows.
    reach = np.sqrt(NEAR_ROWS * spacing_y * spacing_z)
    along_z, along_y = (min(int(reach / step) + 1, NEAR_ROWS) for step in (spacing_z, spacing_y))
    offsets = np.mgrid[-along_z : along_z + 1, -along_y : along_y + 1].reshape(2, -1).T
    gaps = (offsets[:, 0] * spacing_z) ** 2 + (offsets[:, 1] * spacing_y) ** 2
    order = np.argsort(gaps, kind="stable")
    return np.ascontiguousarray(offsets[order[:NEAR_ROWS]]), gaps[order[: NEAR_ROWS + 1]]
