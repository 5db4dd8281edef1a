"""The area of surface around one voxel corner, for each way to fill its eight voxels (MET-15).

The eight voxels' centres are the corners of a cube. Bit 4x + 2y + z of a *pattern* is set where
the voxel at (x, y, z) is foreground. The surface cuts each edge between a foreground and a
background voxel in the middle.
"""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product

import numpy as np

from lesionscore.geometry.arrays import Floats

Point = tuple[float, ...]
CORNERS: list[Point] = list(product((0.0, 1.0), repeat=3))
PATTERNS = 256


@lru_cache(maxsize=16)
def pattern_areas(spacing: tuple[float, ...], flat_axis: int) -> Floats:
    """The area for each pattern. In 2-D it is a length: that of a wall of height 1.

    One voxel has a triangle cut off it, and four in a plane are cut off by a square:

    >>> pattern_areas((1.0, 1.0, 1.0), -1)[[0b1, 0b1111]].round(4).tolist()
    [0.2165, 1.0]
    """
    x, y, z = (1.0 if axis == flat_axis else spacing[axis] for axis in range(3))
    patterns, normals = _triangles()
    areas = np.linalg.norm(normals * (y * z, x * z, x * y), axis=1)
    return np.asarray(np.bincount(patterns.astype(np.int64), areas, PATTERNS), np.float64)


@cache
def _triangles() -> tuple[Floats, Floats]:
    """Every triangle's pattern, and its normal, which is as long as its area."""
    rows = np.array(
        [
            (pattern, *normal)
            for pattern in range(PATTERNS)
            for ring in _rings(pattern)
            for normal in _largest_triangulation(ring)
        ]
    )
    return rows[:, 0], rows[:, 1:]


def _share_an_edge(first: Point, second: Point) -> bool:
    return math.dist(first, second) == 1


def _share_a_face(first: Point, second: Point) -> bool:
    return any(one == other != 0.5 for one, other in zip(first, second, strict=True))


def _rings(pattern: int) -> Iterator[tuple[Point, ...]]:
    """The cuts around each group of voxels on the rarer side, in order."""
    rarer = pattern if pattern.bit_count() <= 4 else ~pattern
    left = [corner for bit, corner in enumerate(CORNERS) if rarer >> bit & 1]
    while left:
        group = [left.pop()]
        for corner in group:
            group += [other for other in left if _share_an_edge(corner, other)]
            left = [other for other in left if other not in group]
        cuts = [
            tuple((one + other) / 2 for one, other in zip(inside, outside, strict=True))
            for inside, outside in product(group, CORNERS)
            if outside not in group and _share_an_edge(inside, outside)
        ]
        ring = [cuts.pop()]
        while cuts:
            ring.append(next(cut for cut in cuts if _share_a_face(cut, ring[-1])))
            cuts.remove(ring[-1])
        yield tuple(ring)


@cache
def _largest_triangulation(ring: tuple[Point, ...]) -> list[Point]:
    """A bent ring can be filled in several ways. DeepMind's areas are those of the largest."""
    ways = (
        [
            *_largest_triangulation(ring[: apex + 1]),
            *_largest_triangulation(ring[apex:]),
            _normal(ring[0], ring[apex], ring[-1]),
        ]
        for apex in range(1, len(ring) - 1)
    )
    return max(ways, key=lambda normals: sum(math.hypot(*each) for each in normals), default=[])


def _normal(origin: Point, first: Point, second: Point) -> Point:
    (a, b, c), (d, e, f) = (
        [end - start for start, end in zip(origin, point, strict=True)] for point in (first, second)
    )
    return (b * f - c * e) / 2, (c * d - a * f) / 2, (a * e - b * d) / 2
