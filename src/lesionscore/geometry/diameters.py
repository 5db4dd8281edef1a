"""Diameters of a mask, between the centres of its exposed voxel faces."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist, squareform

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats, Ints, ranges
from lesionscore.geometry.mask import Mask


def _extreme_faces(voxels: Ints, spacing: Floats) -> Floats:
    # A hidden face lies between two exposed ones, so it is never on the hull.
    half_steps = np.vstack([np.eye(len(spacing)), -np.eye(len(spacing))]) / 2
    faces = (voxels[:, None, :] + half_steps).reshape(-1, len(spacing))
    return np.asarray(faces[ConvexHull(faces).vertices] * spacing)


def max_diameter(mask: Mask) -> float:
    """The longest distance between two faces; in its plane, for an image of one slice."""
    ends = np.vstack([mask.runs[:, [2, 1, 0]], mask.runs[:, [3, 1, 0]] - [1, 0, 0]])
    axes = mask.grid.spatial_axes
    return float(pdist(_extreme_faces(ends[:, axes], np.array(mask.grid.spacing)[axes])).max())


def mean_axial_diameter(mask: Mask) -> float:
    """The mean of the long axis and the width across it, on the largest axial slice.

    Among equally large slices or equally long axes, the largest mean is taken.
    """
    grid = mask.grid
    axial = grid.flat_axis if grid.flat_axis >= 0 else int(np.abs(grid.axes[2]).argmax())
    in_plane = [axis for axis in range(3) if axis != axial]
    z, y = (np.repeat(mask.runs[:, column], mask.lengths) for column in (0, 1))
    voxels = np.column_stack([ranges(mask.runs[:, 2].astype(np.int64), mask.lengths), y, z])
    areas = np.bincount(voxels[:, axial])
    means = []
    for level in np.flatnonzero(areas == areas.max()):
        faces = _extreme_faces(
            voxels[voxels[:, axial] == level][:, in_plane], np.array(grid.spacing)[in_plane]
        )
        lengths = squareform(pdist(faces))
        for start, end in np.argwhere(lengths >= lengths.max() - ROUNDING_SLACK):
            along = (faces[end] - faces[start]) / lengths[start, end]
            means.append((lengths[start, end] + np.ptp(faces @ [-along[1], along[0]])) / 2)
    return float(max(means))
