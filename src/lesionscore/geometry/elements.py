"""Surface elements on the voxel-corner grid, and the distances between them (MET-15)."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.marching_cubes import pattern_areas
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.geometry.row_loops import corner_patterns
from lesionscore.geometry.surface import directed_distances


class Elements(NamedTuple):
    """One surface: each element's area, and its distance to the other surface."""

    areas: Floats
    distances: Floats


class Surfaces:
    """Of two masks on one grid, neither empty. The cut around `ignored` voxels is no surface.

    >>> from lesionscore.geometry.grid import Grid
    >>> pixel = Mask.from_runs(Grid((8, 8, 1)), np.array([[0, 1, 1, 2]]))
    >>> first, _ = Surfaces(pixel, pixel.shifted(x=2, y=0, z=0)).elements()
    >>> first.areas.round(3).tolist(), first.distances.tolist()
    ([0.707, 0.707, 0.707, 0.707], [2.0, 1.0, 2.0, 1.0])
    """

    def __init__(self, reference: Mask, prediction: Mask, ignored: Mask | None = None) -> None:
        self._grid = grid = reference.grid
        masks = reference, prediction
        self._corners = (
            [_uncut(mask, ignored) for mask in masks] if ignored and ignored.voxels else []
        )
        # A mask that fills all the annotated part has only the cut to be measured from.
        if not self._corners or not all(len(each.runs) for each in self._corners):
            self._corners = [_corners(mask) for mask in masks]
        table = pattern_areas(grid.spacing, grid.flat_axis)
        self._areas = [
            np.repeat(table[each.values], each.runs[:, 3] - each.runs[:, 2])
            for each in self._corners
        ]

    def elements(self, within: float = math.inf) -> list[Elements]:
        """The reference's, then the prediction's. A distance beyond `within` may be infinite."""
        return [
            Elements(areas, directed_distances(this_side.runs, other.runs, self._grid, within))
            for areas, this_side, other in zip(
                self._areas, self._corners, self._corners[::-1], strict=True
            )
        ]


def _corners(mask: Mask) -> LabelMap:
    """The corners on the surface, each labelled with its pattern."""
    width, height, depth = mask.grid.size
    grid = replace(mask.grid, size=(width + 1, height + 1, depth + 1))
    return LabelMap(grid, *corner_patterns(mask.runs, mask.grid.flat_axis))


def _uncut(mask: Mask, ignored: Mask) -> LabelMap:
    """The corners of the mask's surface that touch no ignored voxel."""
    return _corners(mask).without(_corners(ignored).select())
