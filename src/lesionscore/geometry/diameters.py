"""Diameters of a mask, between the centres of its exposed voxel faces."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist, squareform

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats, Ints, ranges
from lesionscore.geometry.mask import Mask


def _extreme_faces(voxels: Ints, spacing: Floats) -> Floats:
    """The centres of the voxel faces that are corners of the convex hull."""
    # A hidden face lies between two exposed ones, so it is never on the hull.
    half_steps = np.vstack([np.eye(len(spacing)), -np.eye(len(spacing))]) / 2
    faces = (voxels[:, None, :] + half_steps).reshape(-1, len(spacing))
    return np.asarray(faces[ConvexHull(faces).vertices] * spacing)


def max_diameter(mask: Mask) -> float:
    """The longest distance between the centres of two voxel faces, in the grid's unit (ANE-1).

    An image of one slice is measured in its plane. The mask must not be empty.

    >>> from lesionscore.geometry.grid import Grid
    >>> grid = Grid((8, 8, 8), spacing=(0.5, 1.0, 1.0))
    >>> max_diameter(Mask.from_runs(grid, np.array([[0, 0, 0, 6]])))
    3.0
    """
    run_ends = np.vstack([mask.runs[:, [2, 1, 0]], mask.runs[:, [3, 1, 0]] - [1, 0, 0]])
    axes = mask.grid.spatial_axes
    return float(pdist(_extreme_faces(run_ends[:, axes], np.array(mask.grid.spacing)[axes])).max())


def mean_axial_diameter(mask: Mask) -> float:
    """The mean of the long axis and the width across it, on the largest axial slice.

    Among equally large slices or equally long axes, the largest mean is taken. The result is in
    the grid's unit. The mask must not be empty.

    >>> from lesionscore.geometry.grid import Grid
    >>> five_by_one = Mask.from_runs(Grid((8, 8, 8)), np.array([[0, 0, 0, 5]]))
    >>> mean_axial_diameter(five_by_one)
    3.0
    """
    grid = mask.grid
    slice_axis = grid.flat_axis if grid.flat_axis >= 0 else int(np.abs(grid.axes[2]).argmax())
    in_plane = [axis for axis in range(3) if axis != slice_axis]
    z, y = (np.repeat(mask.runs[:, column], mask.lengths) for column in (0, 1))
    voxels = np.column_stack([ranges(mask.runs[:, 2].astype(np.int64), mask.lengths), y, z])
    areas = np.bincount(voxels[:, slice_axis])
    means = []
    for slice_index in np.flatnonzero(areas == areas.max()):
        faces = _extreme_faces(
            voxels[voxels[:, slice_axis] == slice_index][:, in_plane],
            np.array(grid.spacing)[in_plane],
        )
        lengths = squareform(pdist(faces))
        for start, end in np.argwhere(lengths >= lengths.max() - ROUNDING_SLACK):
            along = (faces[end] - faces[start]) / lengths[start, end]
            width = np.ptp(faces @ [-along[1], along[0]])
            means.append((lengths[start, end] + width) / 2)
    return float(max(means))
