"""Exact nearest distances for very many far voxels: one axis after another.

It is Felzenszwalb and Huttenlocher's distance transform, worked out only between the target's
bounding box and the rows that hold a source voxel, one plane of equal y at a time.
"""

import numpy as np

from lesionscore.geometry.arrays import Floats, Ints, Runs
from lesionscore.geometry.compiled import compiled, inlined

FEW_IN_A_ROW = 4  # up to so many voxels are each compared with the whole row
ONE = np.uint64(1)  # keeps an unsigned index unsigned


@inlined
def _lower_envelope(
    heights: Floats, step: float, places: Floats, lows: Floats, begins: Floats
) -> None:
    """Of the parabolas (t − step × i)² + heights[i]: those that are lowest somewhere, in order.

    For each, `places` gets step × i, `lows` its height, and `begins` the t from which it is lowest.
    After the last, `begins` is infinite. Where every height is, one infinite parabola is left.
    """
    top = np.uint64(0)
    places[0] = 0.0
    lows[0] = np.inf
    begins[0] = -np.inf
    for index in range(len(heights)):
        height = heights[index]
        place = index * step
        if height == np.inf:
            continue
        if lows[0] == np.inf:
            places[0] = place
            lows[0] = height
            continue
        while True:
            meeting = ((height - lows[top]) / (place - places[top]) + place + places[top]) / 2
            if meeting > begins[top]:
                break
            top -= ONE
        top += ONE
        places[top] = place
        lows[top] = height
        begins[top] = meeting
    begins[top + ONE] = np.inf


@compiled
def _columns(target: Runs, box: Ints) -> tuple[Ints, Runs]:
    """The y of each target voxel, grouped by x and z, and where each group begins."""
    x0, z0, width, depth = box
    starts = np.zeros(width * depth + 1, np.int64)
    for z, _, first, end in target:
        for x in range(first, end):
            starts[(x - x0) * depth + z - z0 + 1] += 1
    starts = starts.cumsum()
    ys = np.empty(starts[-1], np.int32)
    cursor = starts.copy()
    for z, y, first, end in target:
        for x in range(first, end):
            column = (x - x0) * depth + z - z0
            ys[cursor[column]] = y
            cursor[column] += 1
    return starts, ys


@compiled
def unsettled_rows(source: Runs, squared: Floats) -> Ints:
    """For each row with an unsettled voxel: y, first run, one past the last, and first voxel."""
    rows = np.empty((len(source), 4), np.int64)
    count = position = index = 0
    while index < len(source):
        first = index
        start = position
        z = source[index, 0]
        y = source[index, 1]
        while index < len(source) and source[index, 0] == z and source[index, 1] == y:
            position += source[index, 3] - source[index, 2]
            index += 1
        rows[count, 0], rows[count, 1], rows[count, 2], rows[count, 3] = y, first, index, start
        count += squared[start:position].min() < 0
    return rows[:count]


@compiled
def settle_many(
    source: Runs, target: Runs, spacing: Floats, squared: Floats, rows: Ints, box: Ints
) -> None:
    """As `settle_far`. `rows` are the unsettled ones, sorted by y and then z.

    `box` is the target's first x, first z, width and depth.
    """
    x0, z0, width, depth = box
    starts, ys = _columns(target, box)
    cursor = starts[:-1].copy()
    along_y = np.empty(depth)
    across = np.empty((source[-1, 0] - source[0, 0] + 1, width))
    zs = np.empty(len(across))
    places, lows, begins = np.empty((3, max(width, depth) + 1))
    first_row = 0
    while first_row < len(rows):
        y = rows[first_row, 0]
        count = 0
        while first_row + count < len(rows) and rows[first_row + count, 0] == y:
            zs[count] = (source[rows[first_row + count, 1], 0] - z0) * spacing[2]
            count += 1
        for x in range(width):
            for z in range(depth):
                column = np.uint64(x * depth + z)
                at = cursor[column]
                end = starts[column + ONE]
                while at + 1 < end and ys[at + 1] - y <= y - ys[at]:
                    at += 1
                cursor[column] = at
                along_y[z] = ((ys[at] - y) * spacing[1]) ** 2 if at < end else np.inf
            _lower_envelope(along_y, spacing[2], places, lows, begins)
            piece = np.uint64(0)
            for row in range(np.uint64(count)):
                while begins[piece + ONE] < zs[row]:
                    piece += ONE
                across[row, np.uint64(x)] = (zs[row] - places[piece]) ** 2 + lows[piece]
        for row in range(count):
            _, first_run, end_run, position = rows[first_row + row]
            runs = source[first_run:end_run]
            _settle_row(runs, across[row], x0, spacing[0], squared[position:], places, lows, begins)
        first_row += count


@inlined
def _settle_row(
    runs: Runs,
    heights: Floats,
    x0: int,
    step: float,
    squared: Floats,
    places: Floats,
    lows: Floats,
    begins: Floats,
) -> None:
    """`heights` has the squared distance from this row to the target within each plane of x."""
    voxels = 0
    for index in range(len(runs)):
        voxels += runs[index, 3] - runs[index, 2]
    if voxels > FEW_IN_A_ROW:
        _lower_envelope(heights, step, places, lows, begins)
    position = piece = np.uint64(0)
    for index in range(len(runs)):
        for x in range(runs[index, 2] - x0, runs[index, 3] - x0):
            if voxels > FEW_IN_A_ROW:
                while begins[piece + ONE] < x * step:
                    piece += ONE
                squared[position] = (x * step - places[piece]) ** 2 + lows[piece]
            else:
                squared[position] = _nearest_in_row(heights, x, step)
            position += ONE


@inlined
def _nearest_in_row(heights: Floats, x: int, step: float) -> float:
    # Two minima side by side, so that the processor need not wait for the one before.
    best = other = np.inf
    last = len(heights) - 1
    for index in range(last // 2 + 1):
        best = min(best, ((x - index) * step) ** 2 + heights[np.uint64(index)])
        other = min(other, ((x - last + index) * step) ** 2 + heights[np.uint64(last - index)])
    return min(best, other)
