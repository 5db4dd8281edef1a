"""Closed contours on parallel planes, as a mask. A voxel is inside if its centre is."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.geometry.arrays import Floats, Ints, Runs
from lesionscore.geometry.encoding import MAX_RUNS
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask
from lesionscore.messages import Message

FINE_MM = 0.5
SAME_PLANE_MM = 0.06  # planning systems round positions to a tenth of a mm
OFF_SLICE = 0.25  # of the step between slices
Structure = Sequence[Floats]  # its contours, each as points in the world


def plane_normal(structures: Iterable[Structure]) -> Floats:
    """That of the largest contour. It points along the positive side of its nearest world axis."""
    firsts = [
        each - each[0]
        for contours in structures
        for each in contours[:: max(len(contours) // 3, 1)]
    ]
    areas = [np.cross(each, np.roll(each, -1, axis=0)).sum(axis=0) for each in firsts]
    largest = max(areas, key=lambda area: float(area @ area), default=np.zeros(3))
    if not largest.any():
        return np.array([0.0, 0.0, 1.0])
    return np.asarray(
        largest / np.linalg.norm(largest) * np.sign(largest[np.abs(largest).argmax()])
    )


def facing(grid: Grid, normal: Floats) -> Grid:
    """The same voxels, with their axes in an order that puts the one along `normal` last."""
    last = int(np.abs(normal @ grid.axes).argmax())
    order = [axis for axis in range(3) if axis != last] + [last]
    size = tuple(grid.size[axis] for axis in order)
    spacing = tuple(grid.spacing[axis] for axis in order)
    direction = tuple(grid.axes[:, order].ravel().tolist())
    return Grid(size, spacing, grid.origin, direction)


def _slices(contours: Structure, grid: Grid) -> tuple[Ints, float]:
    """Each contour's slice, and how far any point is from its slice, in slices."""
    lengths = [len(each) for each in contours]
    depths = (np.vstack(contours) - grid.origin) @ grid.axes[:, 2] / grid.spacing[2]
    slices = np.rint(depths[np.cumsum(lengths) - 1])
    return slices.astype(np.int64), float(np.abs(depths - np.repeat(slices, lengths)).max())


def lies_on_slices(structures: Iterable[Structure], grid: Grid) -> bool:
    """Whether every contour lies on a slice of the grid, or where a further one would be."""
    return all(_slices(contours, grid)[1] <= OFF_SLICE for contours in structures if contours)


def plane_step(structures: Iterable[Structure], normal: Floats) -> float | None:
    """The distance between the planes, or None if no structure has two."""
    depths = [np.unique([each[0] @ normal for each in contours]) for contours in structures]
    gaps = np.concatenate([np.empty(0), *map(np.diff, depths)])
    gaps = gaps[gaps > SAME_PLANE_MM]
    if not len(gaps):
        return None
    return float(gaps[gaps < 1.25 * gaps.min()].mean().round(4))


def fine_grid(structures: Sequence[Structure], normal: Floats, step: float) -> Grid:
    """One voxel of a grid with the contours' planes. All such grids have the same pixels."""
    along_row = np.eye(3)[int(np.abs(normal).argmax() == 0)]
    along_row = along_row - normal * (along_row @ normal)
    along_row /= np.linalg.norm(along_row)
    axes = np.column_stack([along_row, np.cross(normal, along_row), normal])
    depth = next(contours for contours in structures if contours)[0][0] @ normal
    origin = axes @ [FINE_MM / 2, FINE_MM / 2, depth]
    return Grid(
        (1, 1, 1), (FINE_MM, FINE_MM, step), tuple(origin.tolist()), tuple(axes.ravel().tolist())
    )


def around(structures: Sequence[Structure], grid: Grid, margin_mm: float | None = None) -> Grid:
    """The grid, widened to hold every contour. With a margin, it holds no more than that."""
    indices = [grid.to_index(np.vstack(contours)) for contours in structures if contours]
    if margin_mm is None:
        indices.append(np.array([(0, 0, 0), np.subtract(grid.size, 1)], float))
    margin = np.ceil((margin_mm or 0) / np.array(grid.spacing))
    low = np.rint(np.min([each.min(axis=0) for each in indices], axis=0)) - margin
    high = np.rint(np.max([each.max(axis=0) for each in indices], axis=0)) + margin
    size = tuple(int(side) for side in high - low + 1)
    return replace(grid, size=size, origin=tuple(grid.to_world(low).tolist())).checked()


def beyond(contours: Structure, grid: Grid) -> int:
    """How many contours lie on no slice of the grid, or reach past its sides."""
    starts = np.cumsum([0, *map(len, contours[:-1])])
    indices = grid.to_index(np.vstack(contours))
    is_outside = ((indices < (-1, -1, -0.5)) | (indices > np.add(grid.size, (0, 0, -0.5)))).any(
        axis=1
    )
    return int(np.logical_or.reduceat(is_outside, starts).sum())


def runs_through_centres(contours: Structure, grid: Grid) -> bool:
    """Whether the first contour's corners all lie on the centres of voxels."""
    if not contours:
        return False
    indices = grid.to_index(contours[0])[:, :2]
    return bool(np.abs(indices - indices.round()).max() < 0.01)


def filled(contours: Structure, grid: Grid) -> Mask:
    """By the even-odd rule: a contour inside another is a hole. A centre on one is outside.

    >>> square = np.array([[0.5, 0.5, 0], [3.5, 0.5, 0], [3.5, 2.5, 0], [0.5, 2.5, 0]])
    >>> filled([square], Grid((6, 6, 1))).runs.tolist()
    [[0, 1, 1, 4], [0, 2, 1, 4]]
    """
    if not contours:
        return Mask.empty(grid)
    lengths = np.array([len(each) for each in contours])
    starts = np.vstack(contours) @ grid.axes[:, :2]
    following = np.arange(1, len(starts) + 1)
    following[lengths.cumsum() - 1] -= lengths
    slices = np.repeat(_slices(contours, grid)[0], lengths)
    first = grid.origin @ grid.axes
    columns, rows = (
        first[axis] + np.arange(grid.size[axis]) * grid.spacing[axis] for axis in (0, 1)
    )

    edges = starts, starts[following], slices
    mask = Mask.from_runs(grid, _runs(*edges, columns, rows, "left"))
    if np.isin(starts[:, 1], rows).any():
        # A row through a corner is taken just above it and just below. Both must be inside.
        other = Mask.from_runs(grid, _runs(*edges, columns, rows, "right"))
        mask = mask.without(mask.without(other))
    return mask


def _runs(
    starts: Floats,
    ends: Floats,
    slices: Ints,
    columns: Floats,
    rows: Floats,
    side: Literal["left", "right"],
) -> Runs:
    """Where each edge crosses each row of centres. The sorted crossings pair up as runs."""
    first, last = (np.searchsorted(rows, points[:, 1], side) for points in (starts, ends))
    counts = np.abs(last - first)
    if counts.sum() > 2 * MAX_RUNS:
        cause = Message("its contours cross over {limit:,} rows of voxels", limit=2 * MAX_RUNS)
        raise Unusable(cause, Message("check the file"))
    edge = np.repeat(np.arange(len(counts)), counts)
    row = np.arange(len(edge)) + np.repeat(
        np.minimum(first, last) - counts.cumsum() + counts, counts
    )
    start = starts[edge]
    reach = ends[edge] - start
    across = start[:, 0] + (rows[row] - start[:, 1]) * reach[:, 0] / reach[:, 1]
    order = np.lexsort((across, slices[edge] * len(rows) + row))
    entering = order[::2]
    leaving = order[1::2]
    return np.column_stack(
        [
            slices[edge[entering]].clip(-1, 2**30),
            row[entering],
            np.searchsorted(columns, across[entering], "right"),
            np.searchsorted(columns, across[leaving], "left"),
        ]
    )
