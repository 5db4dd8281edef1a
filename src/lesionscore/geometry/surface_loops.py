"""Compiled loops for boundaries and exact nearest distances between them.

Most boundary voxels lie within a few voxels of the other boundary, and a look around them settles them.
If few are left, each sweeps the slices around it; if many, they go to a tree of bounding boxes.
"""

import numpy as np
from numpy.typing import NDArray

from lesionscore.geometry.arrays import Floats, Ints, Runs
from lesionscore.geometry.compiled import compiled, inlined

LEAF_RUNS = 8
CELL_BITS = 5
SHORT_LOOK = 64


@compiled
def _row_table(runs: Runs) -> tuple[Runs, int, int, int, int]:
    """Where each row's runs start, over the mask's own rows and slices only."""
    z0, depth = runs[0, 0], runs[-1, 0] - runs[0, 0] + 1
    y0, y1 = runs[0, 1], runs[0, 1]
    for index in range(len(runs)):
        y0, y1 = min(y0, runs[index, 1]), max(y1, runs[index, 1])
    height = y1 - y0 + 1
    starts = np.zeros(depth * height + 1, np.int32)
    for index in range(len(runs)):
        starts[(runs[index, 0] - z0) * height + runs[index, 1] - y0 + 1] += 1
    for row in range(depth * height):
        starts[row + 1] += starts[row]
    return starts, z0, y0, depth, height


@inlined
def _emit(out: Runs, count: int, z: int, y: int, first: int, end: int) -> int:
    out[count, 0], out[count, 1], out[count, 2], out[count, 3] = z, y, first, end
    return count + (first < end)


@compiled
def boundary(runs: Runs, flat_axis: int) -> Runs:
    """The voxels with a face neighbour outside the mask (MET-2)."""
    starts, z0, y0, depth, height = _row_table(runs)
    out = np.empty((6 * len(runs) + 1, 4), np.int32)
    cursor, stop = np.empty(4, np.int64), np.empty(4, np.int64)
    step_x, step_y, step_z = int(flat_axis != 0), int(flat_axis != 1), int(flat_axis != 2)
    count, last_row = 0, -1
    for index in range(len(runs)):
        z, y, pending, end = runs[index, 0], runs[index, 1], runs[index, 2], runs[index, 3]
        if step_z <= z - z0 < depth - step_z and step_y <= y - y0 < height - step_y:
            row = (z - z0) * height + y - y0
            if row != last_row:
                for side, step in enumerate((-step_y, step_y, -step_z * height, step_z * height)):
                    cursor[side], stop[side] = starts[row + step], starts[row + step + 1]
                last_row = row
            x, limit = pending + step_x, end - step_x
            while x < limit:
                covered_to = limit
                for side in range(4):
                    at = cursor[side]
                    while at < stop[side] and runs[at, 3] <= x:
                        at += 1
                    cursor[side] = at
                    if at == stop[side]:
                        x = limit
                        break
                    x, covered_to = max(x, runs[at, 2]), min(covered_to, runs[at, 3])
                if x < covered_to:
                    count = _emit(out, count, z, y, pending, x)
                    pending = x = covered_to
                elif x >= limit:
                    break
        count = _emit(out, count, z, y, pending, end)
    return out[:count]


@compiled
def _box_tree(runs: Runs, spacing: Floats) -> tuple[Floats, int]:
    """A complete binary tree of boxes (low x, y, z, high x, y, z), then the runs as boxes, in Z-order."""
    count = len(runs)
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for index in range(count):
        for axis in range(3):
            place = runs[index, 2 - axis] * spacing[axis]
            low[axis], high[axis] = min(low[axis], place), max(high[axis], place)
    bits = CELL_BITS + (count > 50_000) - (count < 5_000) - (count < 500)
    scale = ((1 << bits) - 1) / (max(high[0] - low[0], high[1] - low[1], high[2] - low[2]) + 1e-9)
    spread = np.zeros(1 << bits, np.int64)
    for cell in range(1, 1 << bits):
        spread[cell] = spread[cell >> 1] << 3 | cell & 1
    keys, starts = np.zeros(count, np.int64), np.zeros((1 << 3 * bits) + 1, np.int32)
    for index in range(count):
        for axis in range(3):
            keys[index] |= (
                spread[int((runs[index, 2 - axis] * spacing[axis] - low[axis]) * scale)] << axis
            )
        starts[keys[index] + 1] += 1
    for key in range(1 << 3 * bits):
        starts[key + 1] += starts[key]
    leaves = 1
    while leaves * LEAF_RUNS < count:
        leaves *= 2
    boxes = np.empty((2 * leaves + count, 6))
    for node in range(2 * leaves):
        for axis in range(3):
            boxes[node, axis], boxes[node, axis + 3] = np.inf, -np.inf
    for index in range(count):
        slot = starts[keys[index]]
        starts[keys[index]] += 1
        node, leaf = 2 * leaves + slot, leaves + slot // LEAF_RUNS
        for axis in range(3):
            boxes[node, axis] = boxes[node, axis + 3] = runs[index, 2 - axis] * spacing[axis]
        boxes[node, 3] = (runs[index, 3] - 1) * spacing[0]
        _enclose(boxes, leaf, node)
    for node in range(2 * leaves - 1, 1, -1):
        _enclose(boxes, node >> 1, node)
    return boxes, leaves


@inlined
def _enclose(boxes: Floats, outer: int, inner: int) -> None:
    for axis in range(3):
        boxes[outer, axis] = min(boxes[outer, axis], boxes[inner, axis])
        boxes[outer, axis + 3] = max(boxes[outer, axis + 3], boxes[inner, axis + 3])


@inlined
def _to_box(boxes: Floats, node: int, x: float, y: float, z: float) -> float:
    at = np.uint64(node)
    dx = max(boxes[at, 0] - x, x - boxes[at, 3], 0.0)
    dy = max(boxes[at, 1] - y, y - boxes[at, 4], 0.0)
    dz = max(boxes[at, 2] - z, z - boxes[at, 5], 0.0)
    return float(dx * dx + dy * dy + dz * dz)


@compiled
def settle_far(source: Runs, target: Runs, spacing: Floats, squared: Floats) -> None:
    """Replace each negative entry of `squared` with the exact squared distance."""
    boxes, leaves = _box_tree(target, spacing)
    nodes, bounds = np.empty(64, np.int64), np.empty(64)
    position, nearest = -1, 2 * leaves
    for index in range(len(source)):
        z, y = source[index, 0] * spacing[2], source[index, 1] * spacing[1]
        for column in range(source[index, 2], source[index, 3]):
            position += 1
            if squared[position] >= 0:
                continue
            x = column * spacing[0]
            # The last voxel's nearest run is nearly this one's, which prunes most of the tree.
            best = _to_box(boxes, nearest, x, y, z)
            nodes[0], bounds[0], top = 1, 0.0, 1
            while top:
                top -= 1
                node, bound = nodes[top], bounds[top]
                while bound < best and node < leaves:
                    left, right = (
                        _to_box(boxes, 2 * node, x, y, z),
                        _to_box(boxes, 2 * node + 1, x, y, z),
                    )
                    nodes[top], bounds[top] = 2 * node + (left <= right), max(left, right)
                    top += bounds[top] < best
                    node, bound = 2 * node + (left > right), min(left, right)
                if bound < best:
                    first = 2 * leaves + (node - leaves) * LEAF_RUNS
                    for run in range(first, min(first + LEAF_RUNS, len(boxes))):
                        distance = _to_box(boxes, run, x, y, z)
                        if distance < best:
                            best, nearest = distance, run
            squared[position] = best


@compiled
def settle_few(source: Runs, target: Runs, spacing: Floats, squared: Floats) -> None:
    """As `settle_far`, without the cost of a tree: sweep outwards until a slice is farther than the best."""
    position = -1
    for index in range(len(source)):
        z, y = source[index, 0], source[index, 1]
        for x in range(source[index, 2], source[index, 3]):
            position += 1
            if squared[position] >= 0:
                continue
            best, middle = np.inf, np.searchsorted(target[:, 0], z)
            for start, stop, step in ((middle, len(target), 1), (middle - 1, -1, -1)):
                for run in range(start, stop, step):
                    at = np.uint64(run)
                    dz, dy = (target[at, 0] - z) * spacing[2], (target[at, 1] - y) * spacing[1]
                    if dz * dz >= best:
                        break
                    dx = max(target[at, 2] - x, x - target[at, 3] + 1, 0) * spacing[0]
                    best = min(best, dx * dx + dy * dy + dz * dz)
            squared[position] = best


@inlined
def _holds(bits: NDArray[np.uint8], place: int) -> int:
    at = np.uint64(place)
    return int(bits[at >> np.uint64(3)] >> (at & np.uint64(7)) & np.uint64(1))


@compiled
def settle_near(
    source: Runs, target: Runs, offsets: Ints, reach: Ints, gaps: Floats, squared: Floats
) -> int:
    """Fill `squared` for each source voxel by probing around it; mark and count those that find nothing.

    `offsets` are (z, y, x) steps in rising squared distance `gaps`, and `reach` is the largest along each axis.
    """
    z0, z1, y0, y1, x0, x1 = (
        target[0, 0],
        target[-1, 0],
        target[0, 1],
        target[0, 1],
        target[0, 2],
        target[0, 3],
    )
    for index in range(len(target)):
        y0, y1 = min(y0, target[index, 1]), max(y1, target[index, 1])
        x0, x1 = min(x0, target[index, 2]), max(x1, target[index, 3])
    # One bit for each voxel of the target's box, with room for every probe that starts within reach of it.
    width, height = x1 - x0 + 1 + 4 * reach[2], y1 - y0 + 1 + 4 * reach[1]
    corner = ((z0 - 2 * reach[0]) * height + y0 - 2 * reach[1]) * width + x0 - 2 * reach[2]
    bits = np.zeros((z1 - z0 + 1 + 4 * reach[0]) * height * width // 8 + 1, np.uint8)
    for index in range(len(target)):
        row = (target[index, 0] * height + target[index, 1]) * width - corner
        for place in range(row + target[index, 2], row + target[index, 3]):
            bits[np.uint64(place >> 3)] |= 1 << (place & 7)
    steps = np.empty(len(offsets), np.int64)
    for probe in range(len(offsets)):
        steps[probe] = (offsets[probe, 0] * height + offsets[probe, 1]) * width + offsets[probe, 2]
    position = unsettled = skip = 0
    for index in range(len(source)):
        z, y = source[index, 0], source[index, 1]
        row_is_near = z0 - reach[0] <= z <= z1 + reach[0] and y0 - reach[1] <= y <= y1 + reach[1]
        for x in range(source[index, 2], source[index, 3]):
            best, place = -1.0, (z * height + y) * width + x - corner
            if row_is_near and x0 - reach[2] <= x <= x1 + reach[2]:
                # After a voxel that found nothing, its neighbours get only a short look.
                for probe in range(np.uint64(min(SHORT_LOOK, len(steps)) if skip else len(steps))):
                    if _holds(bits, place + steps[probe]):
                        best = gaps[probe]
                        break
                skip = 0 if best >= 0 else skip - 1 if skip else 8
            squared[position] = best
            unsettled += best < 0
            position += 1
    return unsettled
