"""Compiled loops that find, join, intersect and connect runs.

A run's columns are z, y, first x, and one past the last x. The methods of `Mask` and `Voxels`
call these loops, and have the examples.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionscore.geometry.arrays import Ints, Runs
from lesionscore.geometry.compiled import compiled, inlined

# Background is skipped in 64-bit words: first one by one, then in large and small blocks.
SINGLE_WORDS = 16
LARGE_BLOCK = 64
SMALL_BLOCK = 8
Y_BITS = 32  # a row's key holds z above these bits, and y in them


@inlined
def _all_zero(words: NDArray[np.uint64], first: int, count: int) -> bool:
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
    """Write the runs of one non-zero value into `runs`, and return how many there are.

    `voxels` holds whole rows, starting at row number `first` of the volume. `words` is the same
    memory as 64-bit words, so that background is skipped a block at a time. `at` receives the
    offset in `voxels` at which each run starts.
    """
    # One word holds 2**shift voxels.
    shift = (voxels.itemsize < 2) + (voxels.itemsize < 4) + (voxels.itemsize < 8)
    count = 0
    position = 0
    total = len(voxels)
    row = 0
    row_end = width
    z, y = divmod(first, height)
    while position < total:
        value = voxels[np.uint64(position)]
        if value == 0:
            word = position >> shift
            if word << shift == position:
                # Gaps within a structure are short, and the background around it is long.
                nearby = min(word + SINGLE_WORDS, len(words))
                while word < nearby and words[np.uint64(word)] == 0:
                    word += 1
                if word == nearby:
                    while word + LARGE_BLOCK <= len(words) and _all_zero(words, word, LARGE_BLOCK):
                        word += LARGE_BLOCK
                    while word + SMALL_BLOCK <= len(words) and _all_zero(words, word, SMALL_BLOCK):
                        word += SMALL_BLOCK
            position = max(position + 1, word << shift)
            continue
        while position >= row_end:
            row += 1
            row_end += width
            y += 1
            if y == height:
                z += 1
                y = 0
        start = position
        while position < row_end and voxels[np.uint64(position)] == value:
            position += 1
            word = position >> shift
            # After one whole word of this value, the next ones are compared with it.
            if word << shift == position and position - start >> shift:
                whole = words[np.uint64(word - 1)]
                while word < row_end >> shift and words[np.uint64(word)] == whole:
                    word += 1
                position = word << shift
        runs[count, 0] = z
        runs[count, 1] = y
        runs[count, 2] = start - row * width
        runs[count, 3] = position - row * width
        at[count] = start
        count += 1
    return count


@inlined
def _row_key(runs: Runs, index: int) -> int:
    """A run's z and y as one number, which rises in raster order."""
    return (int(runs[index, 0]) << Y_BITS) + int(runs[index, 1])


@compiled
def join_touching(runs: Runs, values: Ints) -> tuple[Runs, Ints]:
    """Join the runs of one value that touch or overlap. The runs must be in raster order.

    Returns the joined runs and their values. No runs give empty arrays.

    >>> runs = np.array([[0, 0, 0, 2], [0, 0, 2, 5]], np.int32)
    >>> join_touching(runs, np.array([1, 1]))[0].tolist()
    [[0, 0, 0, 5]]
    """
    joined = np.empty_like(runs)
    joined_values = np.empty_like(values)
    count = 0
    for index in range(len(runs)):
        last = count - 1
        if (
            count
            and joined_values[last] == values[index]
            and _row_key(joined, last) == _row_key(runs, index)
            and runs[index, 2] <= joined[last, 3]
        ):
            joined[last, 3] = max(joined[last, 3], runs[index, 3])
            continue
        for column in range(4):
            joined[count, column] = runs[index, column]
        joined_values[count] = values[index]
        count += 1
    return joined[:count], joined_values[:count]


@compiled
def shared_per_slice(first: Runs, second: Runs, slices: int) -> Ints:
    """How many voxels both masks hold, on each slice. All 0 if either mask is empty."""
    shared = np.zeros(slices, np.int64)
    i = j = 0
    while i < len(first) and j < len(second):
        gap = _row_key(first, i) - _row_key(second, j)
        if gap == 0:
            shared[first[i, 0]] += max(
                0, min(first[i, 3], second[j, 3]) - max(first[i, 2], second[j, 2])
            )
            gap = first[i, 3] - second[j, 3]
        # Move past the run that ends first.
        if gap <= 0:
            i += 1
        else:
            j += 1
    return shared


@compiled
def overlapping_runs(first: Runs, second: Runs) -> Ints:
    """A row for each two runs that share a voxel: the index of each, in raster order."""
    pairs = np.empty((len(first) + len(second), 2), np.int64)
    i = j = count = 0
    while i < len(first) and j < len(second):
        gap = _row_key(first, i) - _row_key(second, j)
        if gap == 0:
            pairs[count, 0], pairs[count, 1] = i, j
            count += min(first[i, 3], second[j, 3]) > max(first[i, 2], second[j, 2])
            gap = first[i, 3] - second[j, 3]
        if gap <= 0:
            i += 1
        else:
            j += 1
    return pairs[:count]


@inlined
def _root(parent: Ints, index: int) -> int:
    """The root of a run's tree in the union-find forest. Shortens the path on the way."""
    while parent[index] != index:
        parent[index] = parent[parent[index]]
        index = parent[index]
    return index


@compiled
def connect(runs: Runs, connectivity: int) -> Ints:
    """Number each run's 6-, 18- or 26-connected component from 0, in raster order.

    It is union-find: each run is joined to the runs that it touches in the four neighbouring rows
    that come before its own. No runs give an empty array.
    """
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
            neighbour_row = _row_key(runs, index) - (step_z << Y_BITS) - step_y
            first = runs[index, 2] + overlap
            end = runs[index, 3] - overlap
            while _row_key(runs, start) < neighbour_row or (
                _row_key(runs, start) == neighbour_row and runs[start, 3] < first
            ):
                start += 1
            other = start
            while (
                other < index and _row_key(runs, other) == neighbour_row and runs[other, 2] <= end
            ):
                root_of_run = _root(parent, index)
                root_of_other = _root(parent, other)
                parent[max(root_of_run, root_of_other)] = min(root_of_run, root_of_other)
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
    """The value at `x` in the row whose runs are `low:high`, by binary search; 0 if none."""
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
    """Fill `out`, slice `z` of the target, with the value of the nearest source voxel, or 0.

    `affine` maps target indices to source indices plus a half, so that `int` rounds to the nearest.
    `size` is the source's, and `row_starts` gives the first run of each source row.
    """
    for y in range(out.shape[0]):
        start_x = affine[0, 1] * y + affine[0, 2] * z + affine[0, 3]
        start_y = affine[1, 1] * y + affine[1, 2] * z + affine[1, 3]
        start_z = affine[2, 1] * y + affine[2, 2] * z + affine[2, 3]
        for x in range(out.shape[1]):
            i = start_x + affine[0, 0] * x
            j = start_y + affine[1, 0] * x
            k = start_z + affine[2, 0] * x
            value = 0
            if 0 <= i < size[0] and 0 <= j < size[1] and 0 <= k < size[2]:
                row = int(k) * size[1] + int(j)
                value = _value_at(runs, values, row_starts[row], row_starts[row + 1], int(i))
            out[y, x] = value
