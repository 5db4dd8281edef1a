"""Nearest distances between the boundaries of two masks (MET-2)."""

from functools import lru_cache

import numpy as np

from lesionscore.geometry.arrays import Floats, Ints, Runs
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask
from lesionscore.geometry.surface_loops import boundary, settle_far, settle_few, settle_near

PROBES = 1200
FEW = 150  # about as many sweeps as cost one tree


def surface_distances(reference: Mask, prediction: Mask) -> tuple[Floats, Floats]:
    """Distances from each reference boundary voxel to the prediction's boundary, and the reverse.

    Both masks lie on the reference's grid, and neither is empty.
    """
    grid = reference.grid
    first, second = (
        boundary(reference.runs, grid.flat_axis),
        boundary(prediction.runs, grid.flat_axis),
    )
    return _directed(first, second, grid), _directed(second, first, grid)


def _directed(source: Runs, target: Runs, grid: Grid) -> Floats:
    squared = np.empty(int((source[:, 3] - source[:, 2]).sum()))
    if unsettled := settle_near(source, target, *_probes(grid.spacing, grid.flat_axis), squared):
        settle = settle_few if unsettled <= FEW else settle_far
        settle(source, target, np.array(grid.spacing), squared)
    return np.sqrt(squared, out=squared)


@lru_cache(maxsize=16)
def _probes(spacing: tuple[float, ...], flat_axis: int) -> tuple[Ints, Ints, Floats]:
    """The nearest voxels' (z, y, x) offsets, how far they reach along each axis, and their squared distances."""
    steps = np.array([np.inf if axis == flat_axis else spacing[axis] for axis in (2, 1, 0)])
    radius = steps.min() * 2
    while np.prod(2 * (radius // steps) + 1) < 2 * PROBES:
        radius *= 1.1
    reach = (radius // steps).astype(np.int64) + np.isfinite(steps)
    offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    gaps = ((offsets * spacing[::-1]) ** 2).sum(axis=1)
    # Only within the radius is the window sure to hold every nearer voxel.
    order = np.argsort(gaps, kind="stable")[: min(PROBES, (gaps <= radius**2).sum())]
    return np.ascontiguousarray(offsets[order]), np.abs(offsets[order]).max(axis=0), gaps[order]
