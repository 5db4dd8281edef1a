"""What a prediction's header means beside the reference's (MET-14)."""

from dataclasses import replace

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.geometry.arrays import Ints
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import LabelMap
from lesionscore.messages import Message

OVERHANG_ROUNDING_VOXELS = 0.01
DEFAULT_ROUNDING_MM = 1e-3


def shares_a_transform(first: Grid, second: Grid) -> bool:
    """Whether two headers describe one array by the same transform.

    A NIfTI header may hold two that differ, and tools do not agree on which to pass on.
    """
    return first.placed == second.placed and any(
        reading.same_as(other) for reading in first.readings() for other in second.readings()
    )


def is_placeholder(labels: LabelMap) -> bool:
    """Whether it is one voxel of background, which is how 3D Slicer saves an empty segmentation."""
    return labels.grid.size == (1, 1, 1) and not len(labels.runs)


def refuse_lost_header(source: Grid, grid: Grid) -> None:
    """Raise `Unusable` if two grids hold the same array, and one has a library's default header.

    Call it only for grids that do not hold the same voxels.

    >>> refuse_lost_header(Grid((8, 8, 4)), Grid((8, 8, 4), (0.9, 0.9, 3.0)))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    lesionscore.errors.Unusable: ...
    """
    fix = Message("copy the origin, spacing and direction from the image when saving the mask")
    if sorted(source.size) != sorted(grid.size):
        if _is_default(source) and not _has_unit_spacing(grid) and not _has_extent_of(source, grid):
            cause = Message(
                "its header looks lost: it has spacing 1, origin 0 and another size, {size}",
                size=source.size_text,
            )
            raise Unusable(cause, fix)
        return
    if source.size != grid.size and replace(source, size=grid.size).same_as(grid):
        cause = Message(
            "its axes look swapped: it has the reference's header, but is {size} and not "
            "{expected}",
            size=source.size_text,
            expected=grid.size_text,
        )
        raise Unusable(
            cause, Message("transpose the array before saving it, as from z, y, x to x, y, z")
        )
    cause = Message("its header looks lost: it has the reference's size, but")
    if _has_unit_spacing(source) and not _has_unit_spacing(grid):
        raise Unusable(Message("{cause} spacing 1", cause=cause), fix)
    if not any(source.origin) and np.abs(grid.origin).max() > DEFAULT_ROUNDING_MM:
        raise Unusable(Message("{cause} origin 0", cause=cause), fix)
    if _is_default(grid) and not _has_unit_spacing(source):
        cause = Message("the reference's header looks lost: it has this mask's size, but spacing 1")
        raise Unusable(cause, fix)


def _is_default(grid: Grid) -> bool:
    return _has_unit_spacing(grid) and not any(grid.origin)


def _has_extent_of(source: Grid, grid: Grid) -> bool:
    """Whether it could be the same image, resampled to 1 mm."""
    extents = [np.abs(each.axes) @ np.multiply(each.size, each.spacing) for each in (source, grid)]
    rounding = 2 * np.abs(grid.axes) @ np.maximum(grid.spacing, 1)
    return bool((np.abs(extents[0] - extents[1]) <= rounding).all())


def _has_unit_spacing(grid: Grid) -> bool:
    steps = np.array(grid.spacing)[grid.spatial_axes]
    return bool(np.abs(steps - 1).max() < DEFAULT_ROUNDING_MM)


def overhang(labels: LabelMap, grid: Grid) -> Ints:
    """How many voxels `grid` lacks to hold the foreground: (x, y, z) before it, and after it.

    It is all 0 for empty labels, and for pictures, which have no position.

    >>> from lesionscore.geometry.mask import Mask
    >>> labels = Mask.from_runs(Grid((8, 8, 8)), np.array([[0, 0, 2, 7]])).labelled()
    >>> overhang(labels, Grid((5, 8, 8))).tolist()
    [[0, 0, 0], [2, 0, 0]]
    """
    source = labels.grid
    lacking = np.zeros((2, 3), np.int64)
    if not (len(labels.runs) and source.placed and grid.placed) or source.same_as(grid):
        return lacking
    run_ends = np.vstack([labels.runs[:, [2, 1, 0]], labels.runs[:, [3, 1, 0]] - [1, 0, 0]])
    indices = grid.to_index(source.to_world(run_ends))
    # A coarse voxel covers the centres of several fine ones.
    one_voxel = grid.to_index(source.to_world(np.eye(3))) - grid.to_index(np.array(source.origin))
    reach = np.abs(one_voxel).sum(axis=0) / 2 - OVERHANG_ROUNDING_VOXELS
    last = np.array(grid.size) - 1
    past = np.array([-indices.min(axis=0), indices.max(axis=0) - last])
    is_beyond = past > 0.5 + OVERHANG_ROUNDING_VOXELS
    if source.flat_axis >= 0 and grid.flat_axis >= 0:
        is_beyond[:, grid.flat_axis] = False
    lacking[is_beyond] = np.floor(past + reach)[is_beyond]
    return lacking


def padded(labels: LabelMap, padding: Ints) -> LabelMap:
    """The same labels in the same places, on a grid with more background around them."""
    grid = labels.grid
    before = padding[0]
    wider = replace(
        grid,
        size=tuple((grid.size + padding.sum(axis=0)).tolist()),
        origin=tuple(grid.to_world(-before.astype(np.float64)).tolist()),
        other_transform=(),
    )
    shift = before[[2, 1, 0, 0]].astype(np.int32)
    return LabelMap(wider.checked(), labels.runs + shift, labels.values)
