"""Masks and label maps as runs of foreground. The full volume is never built."""

import math
from collections.abc import Collection, Iterable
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
    """One binary region of a 2-D image, a volume or a video."""

    grid: Grid
    runs: Runs

    @classmethod
    def empty(cls, grid: Grid) -> "Mask":
        return cls(grid, np.empty((0, 4), np.int32))

    @classmethod
    def from_runs(cls, grid: Grid, runs: NDArray[Any]) -> "Mask":
        """From runs in any order, which may overlap or reach beyond the grid."""
        runs = runs.astype(np.int32)
        runs[:, 2:] = runs[:, 2:].clip(0, grid.size[0])
        inside = (runs[:, :2] >= 0).all(axis=1) & (runs[:, :2] < grid.size[:0:-1]).all(axis=1)
        runs = runs[inside & (runs[:, 2] < runs[:, 3])]
        runs = runs[np.lexsort(runs.T[::-1])]
        return cls(grid, join_touching(runs, np.ones(len(runs), np.int64))[0])

    @cached_property
    def lengths(self) -> Ints:
        return (self.runs[:, 3] - self.runs[:, 2]).astype(np.int64)

    @cached_property
    def voxels(self) -> int:
        return int(self.lengths.sum())

    @property
    def volume(self) -> float:
        return self.voxels * self.grid.voxel_volume

    @property
    def extent(self) -> float:
        """The volume or, in an image of one slice, the area."""
        return self.voxels * math.prod(self.grid.spacing[axis] for axis in self.grid.spatial_axes)

    @property
    def centre_index(self) -> Floats:
        z, y, first, end = self.runs.T.astype(np.int64)
        doubled = np.stack([first + end - 1, 2 * y, 2 * z]) @ self.lengths
        return np.asarray(doubled / (2 * self.voxels))

    @property
    def centre(self) -> Floats:
        """The mean of the voxel centres, in world coordinates (GEN-1)."""
        return self.grid.to_world(self.centre_index)

    @cached_property
    def bounds(self) -> Ints:
        """The first and last foreground index along x, y and z."""
        z, y, first, end = self.runs.T
        return np.array([[first.min(), y.min(), z[0]], [end.max() - 1, y.max(), z[-1]]], np.int64)

    @property
    def touches_edge(self) -> bool:
        at_edge = (self.bounds[0] == 0) | (self.bounds[1] + 1 == self.grid.size)
        return bool(at_edge[self.grid.spatial_axes].any())

    def per_slice(self) -> Ints:
        return np.bincount(self.runs[:, 0], self.lengths, self.grid.size[2]).astype(np.int64)

    def shared_per_slice(self, other: "Mask") -> Ints:
        return shared_per_slice(self.runs, other.runs, self.grid.size[2])

    def shared(self, other: "Mask") -> int:
        return int(self.shared_per_slice(other).sum())

    def on_slices(self, slices: Collection[int]) -> "Mask":
        return Mask(self.grid, self.runs[np.isin(self.runs[:, 0], list(slices))])

    def slice(self, z: int) -> "Mask":
        """One slice or frame as a 2-D mask."""
        runs = self.runs[self.runs[:, 0] == z]
        runs[:, 0] = 0
        return Mask(Grid((*self.grid.size[:2], 1), self.grid.spacing, unit=self.grid.unit), runs)

    def shifted(self, x: int, y: int, z: int) -> "Mask":
        return Mask.from_runs(self.grid, self.runs + np.array([z, y, x, x]))

    def labelled(self, value: int = 1) -> "LabelMap":
        return LabelMap(self.grid, self.runs, np.full(len(self.runs), value, np.int64))

    def holds(self, point: Floats) -> bool:
        """Whether a point in world coordinates lies in one of the voxels, or on its surface."""
        x, y, z = self.grid.to_index(point)
        reach = 0.5 + ROUNDING_SLACK
        in_row = (np.abs(self.runs[:, 0] - z) <= reach) & (np.abs(self.runs[:, 1] - y) <= reach)
        runs = self.runs[in_row]
        return bool(((x >= runs[:, 2] - reach) & (x <= runs[:, 3] - 1 + reach)).any())

    def components(self, connectivity: int = 26) -> "LabelMap":
        """The 6-, 18- or 26-connected components, numbered from 1 by falling volume."""
        component = connect(self.runs, connectivity)
        by_volume = np.argsort(-np.bincount(component, self.lengths), kind="stable")
        return LabelMap(self.grid, self.runs, np.argsort(by_volume)[component] + 1)


@dataclass(frozen=True, eq=False)
class LabelMap:
    """Runs that do not overlap, each with a label other than 0."""

    grid: Grid
    runs: Runs
    values: Ints

    @classmethod
    def of_masks(cls, grid: Grid, masks: Iterable[tuple[int, Mask]]) -> "LabelMap":
        """From masks that do not overlap."""
        parts = [Mask.empty(grid).labelled(), *(mask.labelled(value) for value, mask in masks)]
        runs = np.concatenate([part.runs for part in parts])
        order = np.lexsort(runs.T[::-1])
        return cls(grid, runs[order], np.concatenate([part.values for part in parts])[order])

    @cached_property
    def masks(self) -> dict[int, Mask]:
        """Each label's mask, in rising order of label."""
        if not len(self.values):
            return {}
        # NumPy sorts 16-bit keys by radix, several times faster.
        keys = self.values.astype(np.uint16) if self.values.max() < 2**16 else self.values
        order = np.argsort(keys, kind="stable")
        values, runs = self.values[order], np.take(self.runs, order, axis=0)
        starts = np.flatnonzero(np.diff(values, prepend=0))
        pieces = np.split(runs, starts[1:])
        return {
            int(values[at]): Mask(self.grid, piece)
            for at, piece in zip(starts, pieces, strict=True)
        }

    def select(self, labels: Collection[int] | None = None) -> Mask:
        """The union of some labels, or of all."""
        if labels is not None and len(labels) == 1:
            return self.masks.get(next(iter(labels))) or Mask.empty(self.grid)
        runs = self.runs if labels is None else self.runs[np.isin(self.values, list(labels))]
        return Mask(self.grid, join_touching(runs, np.ones(len(runs), np.int64))[0])

    def on_grid(self, grid: Grid) -> "LabelMap":
        """The same voxels under another header."""
        return self if grid is self.grid else LabelMap(grid, self.runs, self.values)

    def to_array(self) -> NDArray[Any]:
        """The dense (z, y, x) array, for writing."""
        array = np.zeros(self.grid.size[::-1], np.min_scalar_type(self.values.max(initial=1)))
        for (z, y, first, end), value in zip(self.runs.tolist(), self.values.tolist(), strict=True):
            array[z, y, first:end] = value
        return array
