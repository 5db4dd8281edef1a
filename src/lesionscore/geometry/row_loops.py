"""Compiled loops that build each row of a new mask from the rows around it."""

import numpy as np

from lesionscore.geometry.arrays import Ints, Runs
from lesionscore.geometry.compiled import compiled, inlined
from lesionscore.geometry.surface_loops import row_table

FAR = 2**31 - 1
FULL = 255


@inlined
def _runs_of_row(starts: Runs, depth: int, height: int, z: int, y: int) -> tuple[int, int]:
    """The first run of a row of the bounding box, and one past its last."""
    if 0 <= z < depth and 0 <= y < height:
        return int(starts[z * height + y]), int(starts[z * height + y + 1])
    return 0, 0


@compiled
def corner_patterns(runs: Runs, flat_axis: int) -> tuple[Runs, Ints]:
    """The voxel corners on a mask's surface, as runs of one pattern each: see `marching_cubes`.

    Corner (z, y, x) is the lowest of voxel (z, y, x). Along `flat_axis`, both sides are the same.
    """
    starts, z0, y0, depth, height = row_table(runs)
    step_x = int(flat_axis != 0)
    step_y = int(flat_axis != 1)
    step_z = int(flat_axis != 2)
    # A run has two ends in each of four rows of corners, and each end gives at most two runs.
    out = np.empty((16 * len(runs), 4), np.int32)
    patterns = np.empty(16 * len(runs), np.int64)
    cursor = np.empty(4, np.int64)
    stop = np.empty(4, np.int64)
    count = 0
    for z in range(depth + step_z):
        for y in range(height + step_y):
            for side in range(4):
                cursor[side], stop[side] = _runs_of_row(
                    starts, depth, height, z - step_z * (~side & 1), y - step_y * (~side >> 1 & 1)
                )
            # `filled` has a bit for each of the four rows that is foreground since `since`.
            filled = since = 0
            while True:
                x = FAR
                for side in range(4):
                    if cursor[side] < stop[side]:
                        x = min(x, runs[cursor[side], 2 + (filled >> side & 1)])
                if x == FAR:
                    break
                before = filled
                for side in range(4):
                    is_inside = before >> side & 1
                    if cursor[side] < stop[side] and runs[cursor[side], 2 + is_inside] == x:
                        filled ^= 1 << side
                        cursor[side] += is_inside
                along = before | before << 4
                across = before | filled << 4
                for first, end, pattern in ((since, x, along), (x, x + step_x, across)):
                    if first < end and 0 < pattern < FULL:
                        out[count, 0], out[count, 1] = z + z0, y + y0
                        out[count, 2], out[count, 3], patterns[count] = first, end, pattern
                        count += 1
                since = x + step_x
    return out[:count], patterns[:count]


@compiled
def dilate(runs: Runs, times: int, size: Ints) -> Runs:
    """A mask that was dilated so many times with the 18-neighbour element, within its grid.

    One dilation steps along at most two axes. So `times` of them reach at most `times` along each
    axis, and twice that along all three together.
    """
    starts, z0, y0, depth, height = row_table(runs)
    out = np.empty(((2 * times + 1) ** 2 * len(runs), 4), np.int32)
    # For one row: how far the pieces reach that begin at each x.
    reach = np.zeros(size[0], np.int64)
    count = 0
    for z in range(max(z0 - times, 0), min(z0 + depth + times, size[2])):
        for y in range(max(y0 - times, 0), min(y0 + height + times, size[1])):
            low = FAR
            high = 0
            for dz in range(-times, times + 1):
                for dy in range(-times, times + 1):
                    spare = min(times, 2 * times - abs(dz) - abs(dy))
                    begin, stop = _runs_of_row(starts, depth, height, z + dz - z0, y + dy - y0)
                    for index in range(begin, stop):
                        first = max(runs[index, 2] - spare, 0)
                        reach[first] = max(reach[first], min(runs[index, 3] + spare, size[0]))
                        low = min(low, first)
                        high = max(high, first)
            end = -1
            for x in range(low, high + 1):
                if reach[x]:
                    if x > end:
                        out[count, 0], out[count, 1], out[count, 2] = z, y, x
                        count += 1
                    end = max(end, reach[x])
                    out[count - 1, 3] = end
                    reach[x] = 0
    return out[:count]
