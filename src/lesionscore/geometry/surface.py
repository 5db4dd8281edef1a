"""Nearest distances between the boundaries of two masks (MET-2)."""

import math
from functools import lru_cache

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats, Ints, Runs
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask
from lesionscore.geometry.surface_loops import (
    SHORT_LOOK_PROBES,
    boundary,
    settle_far,
    settle_few,
    settle_near,
)
from lesionscore.geometry.sweep_loops import settle_many, unsettled_rows

PROBES = 1200  # how many nearby voxels are tried before a full search
MAX_SWEEPS = 150  # building one search tree costs about as much as this many sweeps
RADIUS_GROWTH = 1.1
CELLS_PER_SEARCH = 100  # of `settle_many`, that cost as much as one search of the tree


def surface_distances(
    reference: Mask, prediction: Mask, ignored: Mask | None = None
) -> tuple[Floats, Floats]:
    """Distances from each reference boundary voxel to the prediction's boundary, and the reverse.

    A boundary voxel has a face neighbour outside its mask. Distances are Euclidean, between voxel
    centres, in the grid's unit. Both masks must lie on the reference's grid, and neither may be
    empty: the caller applies MET-4 first. The cut around `ignored` voxels is no boundary.

    >>> grid = Grid((8, 8, 8), spacing=(0.5, 1.0, 1.0))
    >>> reference = Mask.from_runs(grid, np.array([[0, 0, 0, 2]]))
    >>> prediction = Mask.from_runs(grid, np.array([[0, 0, 4, 5]]))
    >>> [distances.tolist() for distances in surface_distances(reference, prediction)]
    [[2.0, 1.5], [1.5]]
    """
    grid = reference.grid
    reference_boundary, prediction_boundary = _boundaries(reference, prediction, ignored)
    return (
        directed_distances(reference_boundary, prediction_boundary, grid),
        directed_distances(prediction_boundary, reference_boundary, grid),
    )


def _boundaries(reference: Mask, prediction: Mask, ignored: Mask | None) -> list[Runs]:
    grid = reference.grid
    masks = (reference, prediction)
    if ignored and ignored.voxels:
        joined = (Mask.from_runs(grid, np.vstack([mask.runs, ignored.runs])) for mask in masks)
        edges = [
            Mask(grid, boundary(mask.runs, grid.flat_axis)).without(ignored) for mask in joined
        ]
        # A mask that fills all the annotated part has only the cut to be measured from.
        if all(edge.voxels for edge in edges):
            return [edge.runs for edge in edges]
    return [boundary(mask.runs, grid.flat_axis) for mask in masks]


def directed_distances(source: Runs, target: Runs, grid: Grid, within: float = math.inf) -> Floats:
    """The distance from each voxel of `source` to the nearest voxel of `target`.

    One beyond `within` may be given as infinite, which is much quicker.
    """
    squared = np.empty(int((source[:, 3] - source[:, 2]).sum()))
    offsets, reach, gaps = _probes(grid.spacing, grid.flat_axis)
    needed = int(np.searchsorted(gaps, (within + 2 * ROUNDING_SLACK) ** 2, "right"))
    if needed <= min(SHORT_LOOK_PROBES, len(gaps) - 1):
        offsets = offsets[:needed]
        settle_near(source, target, offsets, np.abs(offsets).max(axis=0), gaps, squared)
        squared[squared < 0] = np.inf
    elif unsettled := settle_near(source, target, offsets, reach, gaps, squared):
        _settle(source, target, np.array(grid.spacing), squared, unsettled)
    return np.sqrt(squared, out=squared)


def _settle(source: Runs, target: Runs, spacing: Floats, squared: Floats, unsettled: int) -> None:
    """By whichever way costs least for so many voxels."""
    if unsettled <= MAX_SWEEPS:
        settle_few(source, target, spacing, squared)
        return
    x0 = int(target[:, 2].min())
    z0 = int(target[0, 0])
    width = int(target[:, 3].max()) - x0
    depth = int(target[-1, 0]) + 1 - z0
    affordable = CELLS_PER_SEARCH * unsettled / width
    if affordable > depth * int(np.ptp(source[:, 1])):
        rows = unsettled_rows(source, squared)
        if affordable > len(rows) + depth * len(np.unique(rows[:, 0])):
            rows = rows[np.argsort(rows[:, 0], kind="stable")]
            settle_many(source, target, spacing, squared, rows, np.array([x0, z0, width, depth]))
            return
    settle_far(source, target, spacing, squared)


@lru_cache(maxsize=16)
def _probes(spacing: tuple[float, ...], flat_axis: int) -> tuple[Ints, Ints, Floats]:
    """The steps from a voxel to its nearest neighbours, nearest first.

    Returns their (z, y, x) offsets, the largest offset along each axis, and the squared distances.
    """
    steps = np.array([np.inf if axis == flat_axis else spacing[axis] for axis in (2, 1, 0)])
    radius = steps.min() * 2
    while np.prod(2 * (radius // steps) + 1) < 2 * PROBES:
        radius *= RADIUS_GROWTH
    reach = (radius // steps).astype(np.int64) + np.isfinite(steps)
    offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    squared = ((offsets * spacing[::-1]) ** 2).sum(axis=1)
    # Only within the radius is the window sure to hold every nearer voxel.
    order = np.argsort(squared, kind="stable")[: min(PROBES, (squared <= radius**2).sum())]
    return np.ascontiguousarray(offsets[order]), np.abs(offsets[order]).max(axis=0), squared[order]
