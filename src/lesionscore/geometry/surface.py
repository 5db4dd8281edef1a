"""Nearest distances between the boundaries of two masks (MET-2)."""

from functools import lru_cache

import numpy as np

from lesionscore.geometry.arrays import Floats, Ints, Runs
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask
from lesionscore.geometry.surface_loops import boundary, settle_far, settle_few, settle_near

PROBES = 1200  # how many nearby voxels are tried before a full search
MAX_SWEEPS = 150  # building one search tree costs about as much as this many sweeps
RADIUS_GROWTH = 1.1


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
        _directed(reference_boundary, prediction_boundary, grid),
        _directed(prediction_boundary, reference_boundary, grid),
    )


def _boundaries(reference: Mask, prediction: Mask, ignored: Mask | None) -> list[Runs]:
    grid, masks = reference.grid, (reference, prediction)
    if ignored and ignored.voxels:
        joined = (Mask.from_runs(grid, np.vstack([mask.runs, ignored.runs])) for mask in masks)
        edges = [
            Mask(grid, boundary(mask.runs, grid.flat_axis)).without(ignored) for mask in joined
        ]
        # A mask that fills all the annotated part has only the cut to be measured from.
        if all(edge.voxels for edge in edges):
            return [edge.runs for edge in edges]
    return [boundary(mask.runs, grid.flat_axis) for mask in masks]


def _directed(source: Runs, target: Runs, grid: Grid) -> Floats:
    """The distance from each voxel of `source` to the nearest voxel of `target`."""
    squared = np.empty(int((source[:, 3] - source[:, 2]).sum()))
    if unsettled := settle_near(source, target, *_probes(grid.spacing, grid.flat_axis), squared):
        settle = settle_few if unsettled <= MAX_SWEEPS else settle_far
        settle(source, target, np.array(grid.spacing), squared)
    return np.sqrt(squared, out=squared)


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
