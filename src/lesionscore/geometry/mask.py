"""Masks and label maps as runs of foreground. The full volume is never built."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats, Ints, Runs
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.run_loops import connect, join_touching, shared_per_slice


@dataclass(frozen=True, eq=False)
class Mask:
    """One binary region of a 2-D image, a volume or a video.

    An empty mask has a size of 0 and no position: do not ask for its centre, its bounds or
    whether it touches the edge.

    >>> grid = Grid((8, 8, 8), spacing=(0.5, 1.0, 3.0))
    >>> mask = Mask.from_runs(grid, np.array([[1, 2, 3, 6]]))  # z = 1, y = 2, x = 3, 4 and 5
    >>> mask.voxels, mask.volume, mask.centre.tolist()
    (3, 4.5, [2.0, 2.0, 3.0])
    >>> mask.bounds.tolist(), mask.touches_edge
    ([[3, 2, 1], [5, 2, 1]], False)
    """

    grid: Grid
    runs: Runs

    @classmethod
    def empty(cls, grid: Grid) -> "Mask":
        """A mask without foreground."""
        return cls(grid, np.empty((0, 4), np.int32))

    @classmethod
    def from_runs(cls, grid: Grid, runs: NDArray[Any]) -> "Mask":
        """A mask from runs in any order. They may overlap, and parts beyond the grid are cut off.

        >>> Mask.from_runs(Grid((8, 1, 1)), np.array([[0, 0, 4, 20], [0, 0, 2, 5]])).runs.tolist()
        [[0, 0, 2, 8]]
        """
        runs = runs.astype(np.int32)
        runs[:, 2:] = runs[:, 2:].clip(0, grid.size[0])
        _, height, depth = grid.size
        inside = (runs[:, :2] >= 0).all(axis=1) & (runs[:, :2] < (depth, height)).all(axis=1)
        runs = runs[inside & (runs[:, 2] < runs[:, 3])]
        runs = runs[np.lexsort(runs.T[::-1])]
        return cls(grid, join_touching(runs, np.ones(len(runs), np.int64))[0])

    @classmethod
    def union(cls, grid: Grid, masks: Iterable["Mask"]) -> "Mask":
        """The voxels that any of some masks on this grid holds."""
        parts = [mask.runs for mask in masks] or [cls.empty(grid).runs]
        return cls(grid, parts[0]) if len(parts) == 1 else cls.from_runs(grid, np.vstack(parts))

    @cached_property
    def lengths(self) -> Ints:
        """The number of voxels in each run."""
        return (self.runs[:, 3] - self.runs[:, 2]).astype(np.int64)

    @cached_property
    def voxels(self) -> int:
        """The number of foreground voxels."""
        return int(self.lengths.sum())

    @property
    def volume(self) -> float:
        """The number of voxels times the volume of one, in the grid's unit cubed."""
        return self.voxels * self.grid.voxel_volume

    @property
    def extent(self) -> float:
        """The volume or, in an image of one slice, the area."""
        return self.voxels * math.prod(self.grid.spacing[axis] for axis in self.grid.spatial_axes)

    @property
    def centre_index(self) -> Floats:
        """The mean (x, y, z) index of the voxels."""
        z, y, first, end = self.runs.T.astype(np.int64)
        # Twice a run's centre is a whole number, so the sum is exact.
        doubled = np.stack([first + end - 1, 2 * y, 2 * z]) @ self.lengths
        return np.asarray(doubled / (2 * self.voxels))

    @property
    def centre(self) -> Floats:
        """The mean of the voxel centres, in world coordinates (GEN-1)."""
        return self.grid.to_world(self.centre_index)

    @cached_property
    def bounds(self) -> Ints:
        """Two rows of (x, y, z): the lowest and the highest foreground index."""
        z, y, first, end = self.runs.T
        return np.array([[first.min(), y.min(), z[0]], [end.max() - 1, y.max(), z[-1]]], np.int64)

    @property
    def touches_edge(self) -> bool:
        """Whether any voxel lies on the border of the image, along a spatial axis."""
        at_edge = (self.bounds[0] == 0) | (self.bounds[1] + 1 == self.grid.size)
        return bool(at_edge[self.grid.spatial_axes].any())

    def per_slice(self) -> Ints:
        """The number of voxels on each slice or frame of the grid; 0 where there are none.

        >>> Mask.from_runs(Grid((8, 8, 3)), np.array([[1, 0, 0, 4]])).per_slice().tolist()
        [0, 4, 0]
        """
        return np.bincount(self.runs[:, 0], self.lengths, self.grid.size[2]).astype(np.int64)

    def shared_per_slice(self, other: "Mask") -> Ints:
        """As `shared`, for each slice or frame of the grid."""
        return shared_per_slice(self.runs, other.runs, self.grid.size[2])

    def shared(self, other: "Mask") -> int:
        """The number of voxels in both masks, which lie on one grid. It is 0 if either is empty.

        >>> mask = Mask.from_runs(Grid((8, 8, 8)), np.array([[0, 0, 0, 4]]))
        >>> mask.shared(mask.shifted(x=1, y=0, z=0))
        3
        """
        return int(self.shared_per_slice(other).sum())

    def on_slices(self, slices: Collection[int]) -> "Mask":
        """The part of the mask on these slices or frames, on the same grid."""
        return Mask(self.grid, self.runs[np.isin(self.runs[:, 0], list(slices))])

    def slice(self, z: int) -> "Mask":
        """One slice or frame as a 2-D mask."""
        runs = self.runs[self.runs[:, 0] == z]
        runs[:, 0] = 0
        return Mask(Grid((*self.grid.size[:2], 1), self.grid.spacing, unit=self.grid.unit), runs)

    def shifted(self, x: int, y: int, z: int) -> "Mask":
        """The mask moved by whole voxels. What leaves the grid is cut off."""
        return Mask.from_runs(self.grid, self.runs + np.array([z, y, x, x]))

    def without(self, other: "Mask") -> "Mask":
        """The voxels that `other` does not hold.

        >>> mask = Mask.from_runs(Grid((8, 1, 1)), np.array([[0, 0, 0, 6]]))
        >>> mask.without(Mask.from_runs(mask.grid, np.array([[0, 0, 2, 3]]))).runs.tolist()
        [[0, 0, 0, 2], [0, 0, 3, 6]]
        """
        return Mask(self.grid, _outside(self.runs, other)[0]) if len(other.runs) else self

    def complement(self) -> "Mask":
        """Every voxel of the grid that the mask does not hold."""
        width, height, depth = self.grid.size
        whole_rows = np.zeros((depth * height, 4), np.int32)
        whole_rows[:, 0], whole_rows[:, 1] = np.divmod(np.arange(depth * height), height)
        whole_rows[:, 3] = width
        return Mask(self.grid, whole_rows).without(self)

    def labelled(self, value: int = 1) -> "LabelMap":
        """A label map in which this mask has the label `value`."""
        return LabelMap(self.grid, self.runs, np.full(len(self.runs), value, np.int64))

    def holds(self, point: Floats) -> bool:
        """Whether a point in world coordinates lies in one of the voxels, or on its surface.

        An empty mask holds no point.

        >>> mask = Mask.from_runs(Grid((8, 8, 8)), np.array([[0, 0, 0, 4]]))
        >>> mask.holds(np.array([3.5, 0.0, 0.0])), mask.holds(np.array([3.6, 0.0, 0.0]))
        (True, False)
        """
        x, y, z = self.grid.to_index(point)
        reach = 0.5 + ROUNDING_SLACK
        in_row = (np.abs(self.runs[:, 0] - z) <= reach) & (np.abs(self.runs[:, 1] - y) <= reach)
        runs = self.runs[in_row]
        return bool(((x >= runs[:, 2] - reach) & (x <= runs[:, 3] - 1 + reach)).any())

    def components(self, connectivity: int = 26, ignored: "Mask | None" = None) -> "LabelMap":
        """The connected components, numbered from 1 by falling volume, then in raster order.

        Voxels are connected if they share a face (6), at least an edge (18) or at least a corner
        (26). Slices that are wholly `ignored` part nothing. An empty mask gives an empty label map.

        >>> mask = Mask.from_runs(Grid((6, 1, 1)), np.array([[0, 0, 0, 1], [0, 0, 3, 6]]))
        >>> mask.components().to_array().tolist()
        [[[2, 0, 0, 1, 1, 1]]]
        """
        if ignored and ignored.voxels and self.voxels:
            component = _connected_across(self, ignored, connectivity)
        else:
            component = connect(self.runs, connectivity)
        by_volume = np.argsort(-np.bincount(component, self.lengths), kind="stable")
        return LabelMap(self.grid, self.runs, np.argsort(by_volume)[component] + 1)


@dataclass(frozen=True, eq=False)
class LabelMap:
    """Several regions on one grid: runs that do not overlap, each with a label other than 0.

    >>> runs = np.array([[0, 0, 0, 2], [0, 0, 2, 3]], np.int32)
    >>> labels = LabelMap(Grid((4, 1, 1)), runs, np.array([5, 2]))
    >>> labels.to_array().tolist(), list(labels.masks)
    ([[[5, 5, 2, 0]]], [2, 5])
    >>> labels.select([5]).voxels, labels.select().voxels
    (2, 3)
    """

    grid: Grid
    runs: Runs
    values: Ints

    @classmethod
    def of_masks(cls, grid: Grid, masks: Iterable[tuple[int, Mask]]) -> "LabelMap":
        """A label map from (label, mask) pairs. The masks must not overlap."""
        parts = [Mask.empty(grid).labelled(), *(mask.labelled(value) for value, mask in masks)]
        runs = np.concatenate([part.runs for part in parts])
        order = np.lexsort(runs.T[::-1])
        return cls(grid, runs[order], np.concatenate([part.values for part in parts])[order])

    @cached_property
    def masks(self) -> dict[int, Mask]:
        """Each label's mask, in rising order of label."""
        if not len(self.values):
            return {}
        if self.values.min() == self.values.max():
            return {int(self.values[0]): Mask(self.grid, self.runs)}
        # NumPy sorts 16-bit keys by radix, several times faster.
        keys = self.values.astype(np.uint16) if self.values.max() < 2**16 else self.values
        order = np.argsort(keys, kind="stable")
        values = self.values[order]
        runs = np.take(self.runs, order, axis=0)
        starts = np.flatnonzero(np.diff(values, prepend=0))
        pieces = np.split(runs, starts[1:])
        return {
            int(values[start]): Mask(self.grid, piece)
            for start, piece in zip(starts, pieces, strict=True)
        }

    def select(self, labels: Collection[int] | None = None) -> Mask:
        """The union of some labels, or of all. A label that the map lacks adds nothing.

        The label 0 is every voxel that has no other.
        """
        if labels is not None and 0 in labels:
            return self.select(self.masks.keys() - set(labels)).complement()
        if labels is not None and len(labels) == 1:
            return self.masks.get(next(iter(labels))) or Mask.empty(self.grid)
        runs = self.runs if labels is None else self.runs[np.isin(self.values, list(labels))]
        return Mask(self.grid, join_touching(runs, np.ones(len(runs), np.int64))[0])

    def without(self, mask: Mask) -> "LabelMap":
        """The map with background wherever the mask is."""
        runs, source = _outside(self.runs, mask)
        return LabelMap(self.grid, runs, self.values[source])

    def renumbered(self, changes: Mapping[int, int]) -> "LabelMap":
        """The map with some labels changed. A change to 0 drops one, and one from 0 fills it in.

        >>> labels = Mask.from_runs(Grid((3, 1, 1)), np.array([[0, 0, 0, 1]])).labelled(255)
        >>> labels.renumbered({0: 2, 255: 0}).to_array().tolist()
        [[[0, 2, 2]]]
        """
        if not changes:
            return self
        source = self
        if changes.get(0):
            source = LabelMap.of_masks(self.grid, [*self.masks.items(), (0, self.select([0]))])
        old, place = np.unique(source.values, return_inverse=True)
        values = np.array([changes.get(label, label) for label in old.tolist()], np.int64)[place]
        return LabelMap(self.grid, *join_touching(source.runs[values > 0], values[values > 0]))

    def on_grid(self, grid: Grid) -> "LabelMap":
        """The same voxel indices on another grid. Nothing is resampled."""
        return self if grid is self.grid else LabelMap(grid, self.runs, self.values)

    def to_array(self) -> NDArray[Any]:
        """The dense (z, y, x) array, for writing."""
        array = np.zeros(self.grid.size[::-1], np.min_scalar_type(self.values.max(initial=1)))
        for (z, y, first, end), value in zip(self.runs.tolist(), self.values.tolist(), strict=True):
            array[z, y, first:end] = value
        return array


def _connected_across(mask: Mask, ignored: Mask, connectivity: int) -> Ints:
    """Each run's component, once the wholly ignored planes of any axis are taken out."""
    width, height, depth = mask.grid.size
    z, y, first, end = ignored.runs.T
    along_x = np.bincount(first, minlength=width + 1) - np.bincount(end, minlength=width + 1)
    is_kept = (
        np.bincount(z, ignored.lengths, depth) < width * height,
        np.bincount(y, ignored.lengths, height) < width * depth,
        along_x.cumsum()[:width] < height * depth,
    )
    new_z, new_y, new_x = (np.append(0, kept.cumsum()) for kept in is_kept)
    z, y, first, end = mask.runs.T
    moved = np.column_stack([new_z[z], new_y[y], new_x[first], new_x[end]])
    joined = Mask.from_runs(mask.grid, moved).runs
    starts = (np.ravel_multi_index(runs.T[:3], (depth, height, width)) for runs in (joined, moved))
    own_run = np.searchsorted(next(starts), next(starts), "right") - 1
    return np.asarray(connect(joined, connectivity)[own_run])


def _outside(runs: Runs, mask: Mask) -> tuple[Runs, Ints]:
    """The parts of some runs that lie outside a mask, and the run that each part comes from."""
    width, height, _ = mask.grid.size

    def on_one_line(rows: Runs) -> tuple[Ints, Ints, Ints]:
        row_start: Ints = (rows[:, 0].astype(np.int64) * height + rows[:, 1]) * (width + 1)
        return (
            row_start,
            row_start + rows[:, 2].astype(np.int64),
            row_start + rows[:, 3].astype(np.int64),
        )

    row_start, start, end = on_one_line(runs)
    _, cut_start, cut_end = on_one_line(mask.runs)
    gap_start = np.append(0, cut_end)
    gap_end = np.append(cut_start, np.iinfo(np.int64).max)
    first = np.searchsorted(gap_end, start, "right")
    count = np.searchsorted(gap_start, end, "left") - first
    source = np.repeat(np.arange(len(runs)), count)
    gap = np.arange(len(source)) + np.repeat(first - (count.cumsum() - count), count)
    parts = runs[source]
    parts[:, 2] = np.maximum(start[source], gap_start[gap]) - row_start[source]
    parts[:, 3] = np.minimum(end[source], gap_end[gap]) - row_start[source]
    is_left = parts[:, 2] < parts[:, 3]
    return parts[is_left], source[is_left]
