"""The added path length: how much of a reference's outline has to be drawn anew, slice by slice."""

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask

SLICES_APART = 1e7  # further than any tolerance


def added_path(
    reference: Mask, prediction: Mask, tolerance: float, ignored: Mask | None = None
) -> float:
    """The reference's outline pixels that are over `tolerance` from the prediction's on that slice.

    Each counts as the mean of the pixel's two sides. Slices lie across the patient's long axis.
    """
    from scipy.spatial import cKDTree

    grid = reference.grid
    across = _slice_axis(grid)
    scale = np.array(grid.spacing)
    side = float(np.delete(scale, across).mean())
    scale[across] = SLICES_APART
    ours, theirs = (_outline(mask, across, ignored) * scale for mask in (reference, prediction))
    if not (len(ours) and len(theirs)):
        return len(ours) * side
    reach = min(tolerance, SLICES_APART / 2) + ROUNDING_SLACK
    distances, _ = cKDTree(theirs).query(ours, distance_upper_bound=reach)
    return int(np.isinf(distances).sum()) * side


def _slice_axis(grid: Grid) -> int:
    return grid.flat_axis if grid.flat_axis >= 0 else int(np.abs(grid.axes[2]).argmax())


def _outline(mask: Mask, across: int, ignored: Mask | None) -> Floats:
    """The indices of the voxels that have background beside them on their slice."""
    known = Mask.union(mask.grid, [mask, ignored]) if ignored else mask
    steps = np.delete(np.eye(3, dtype=int), across, 0)
    edges = (mask.without(known.shifted(*step)) for step in (*steps, *-steps))
    outline = Mask.union(mask.grid, edges)
    lengths = outline.lengths
    z, y, first, _ = np.repeat(outline.runs, lengths, axis=0).T
    x = first + np.arange(len(first)) - np.repeat(lengths.cumsum() - lengths, lengths)
    return np.column_stack([x, y, z]).astype(np.float64)
