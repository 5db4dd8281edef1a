"""Compiled loops that find, join, intersect and connect runs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionscore.geometry.arrays import Ints, Runs
from lesionscore.geometry.compiled import compiled, inlined


@inlined
def _blank(words: NDArray[np.uint64], first: int, count: int) -> bool:
    bits = np.uint64(0)
    for offset in range(count):
        bits |= words[np.uint64(first + offset)]
    return bool(bits == 0)


@compiled
def find_runs(
    voxels: NDArray[Any],
    words: NDArray[np.uint64],
    first: int,
    width: int,
    height: int,
    runs: Runs,
    at: Ints,
) -> int:
    """Fill `runs` from whole rows of voxels, starting at row `first`; `at` gets each run's offset.

    `words` is the same memory as `voxels`, so that background is skipped a block at a time.
    """
    shift = (voxels.itemsize < 2) + (voxels.itemsize < 4) + (voxels.itemsize < 8)
    count, position, total, row, row_end = 0, 0, len(voxels), 0, width
    z, y = divmod(first, height)
    while position < total:
        value = voxels[np.uint64(position)]
        if value == 0:
            word = position >> shift
            if word << shift == position:
                # Gaps within a structure are short, and the background around it is long.
                nearby = min(word + 16, len(words))
                while word < nearby and words[np.uint64(word)] == 0:
                    word += 1
                if word == nearby:
                    while word + 64 <= len(words) and _blank(words, word, 64):
                        word += 64
                    while word + 8 <= len(words) and _blank(words, word, 8):
                        word += 8
            position = max(position + 1, word << shift)
            continue
        while position >= row_end:
            row, row_end, y = row + 1, row_end + width, y + 1
            if y == height:
                z, y = z + 1, 0
        start = position
        while position < row_end and voxels[np.uint64(position)] == value:
            position += 1
        runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = (
            z,
            y,
            start - row * width,
            position - row * width,
        )
        at[count] = start
        count += 1
    return count


@inlined
def _row(runs: Runs, index: int) -> int:
    return (int(runs[index, 0]) << 32) + int(runs[index, 1])


@compiled
def join_touching(runs: Runs, values: Ints) -> tuple[Runs, Ints]:
    """Make runs maximal: join those of one value that touch or overlap."""
    joined, kept = np.empty_like(runs), np.empty_like(values)
    count = 0
    for index in range(len(runs)):
        last = count - 1
        if (
            count
            and kept[last] == values[index]
            and _row(joined, last) == _row(runs, index)
            and runs[index, 2] <= joined[last, 3]
        ):
            joined[last, 3] = max(joined[last, 3], runs[index, 3])
            continue
        for column in range(4):
            joined[count, column] = runs[index, column]
        kept[count] = values[index]
        count += 1
    return joined[:count], kept[:count]


@compiled
def shared_per_slice(first: Runs, second: Runs, slices: int) -> Ints:
    """How many voxels both masks hold, on each slice."""
    shared = np.zeros(slices, np.int64)
    i = j = 0
    while i < len(first) and j < len(second):
        gap = _row(first, i) - _row(second, j)
        if gap == 0:
            shared[first[i, 0]] += max(
                0, min(first[i, 3], second[j, 3]) - max(first[i, 2], second[j, 2])
            )
            gap = first[i, 3] - second[j, 3]
        if gap <= 0:
            i += 1
        else:
            j += 1
    return shared


@inlined
def _root(parent: Ints, index: int) -> int:
    while parent[index] != index:
        parent[index] = parent[parent[index]]
        index = parent[index]
    return index


@compiled
def connect(runs: Runs, connectivity: int) -> Ints:
    """Number each run's 6-, 18- or 26-connected component from 0, in raster order."""
    parent = np.arange(len(runs))
    # Voxels that touch at a face differ along one axis, at an edge two, and at a corner three.
    most_axes = 1 + (connectivity > 6) + (connectivity > 18)
    for step_z, step_y in ((1, 1), (1, 0), (1, -1), (0, 1)):
        spare_axes = most_axes - step_z - abs(step_y)
        if spare_axes < 0:
            continue
        # Without an axis to spare, two runs must share an x. With one, they may be a step apart.
        overlap = 1 if spare_axes == 0 else 0
        start = 0
        for index in range(len(runs)):
            wanted = _row(runs, index) - (step_z << 32) - step_y
            first, end = runs[index, 2] + overlap, runs[index, 3] - overlap
            while _row(runs, start) < wanted or (
                _row(runs, start) == wanted and runs[start, 3] < first
            ):
                start += 1
            other = start
            while other < index and _row(runs, other) == wanted and runs[other, 2] <= end:
                mine, theirs = _root(parent, index), _root(parent, other)
                parent[max(mine, theirs)] = min(mine, theirs)
                other += 1
    component = np.empty(len(runs), np.int64)
    count = 0
    for index in range(len(runs)):
        root = _root(parent, index)
        if root == index:
            component[index] = count
            count += 1
        else:
            component[index] = component[root]
    return component


@inlined
def _value_at(runs: Runs, values: Ints, low: int, high: int, x: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if runs[middle, 3] <= x:
            low = middle + 1
        elif runs[middle, 2] > x:
            high = middle
        else:
            return int(values[middle])
    return 0


@compiled
def sample_slice(
    runs: Runs,
    values: Ints,
    row_starts: Ints,
    size: Ints,
    affine: NDArray[np.float64],
    z: int,
    out: Ints,
) -> None:
    """Fill a target slice with the source values under it; `affine` maps to source indices plus a half."""
    for y in range(out.shape[0]):
        start_x = affine[0, 1] * y + affine[0, 2] * z + affine[0, 3]
        start_y = affine[1, 1] * y + affine[1, 2] * z + affine[1, 3]
        start_z = affine[2, 1] * y + affine[2, 2] * z + affine[2, 3]
        for x in range(out.shape[1]):
            i, j, k = (
                start_x + affine[0, 0] * x,
                start_y + affine[1, 0] * x,
                start_z + affine[2, 0] * x,
            )
            value = 0
            if 0 <= i < size[0] and 0 <= j < size[1] and 0 <= k < size[2]:
                row = int(k) * size[1] + int(j)
                value = _value_at(runs, values, row_starts[row], row_starts[row + 1], int(i))
            out[y, x] = value
