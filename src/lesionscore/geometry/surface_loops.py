"""Compiled loops for boundaries and exact nearest distances between them.

A voxel is *settled* once its distance to the other boundary is known. Most lie within a few voxels
of that boundary, and `settle_near` finds it by probing their neighbours. If few voxels are left,
`settle_few` sweeps the slices around each. If many are, `settle_far` searches a tree of boxes.
If very many are, `sweep_loops` takes over.

No loop here accepts an empty mask. `surface_distances` calls them, and has the example.
"""

import numpy as np
from numpy.typing import NDArray

from lesionscore.geometry.arrays import Floats, Ints, Runs
from lesionscore.geometry.compiled import compiled, inlined

LEAF_RUNS = 8  # runs in one leaf of the tree
CELL_BITS = 5  # runs are sorted into about 2**CELL_BITS cells along each axis
# The cells get finer above the first of these run counts, and coarser below each of the others.
MANY_RUNS = 50_000
FEW_RUNS = 5_000
VERY_FEW_RUNS = 500
MIN_SPAN = 1e-9  # avoids a division by 0 when there is only one run
STACK_SIZE = 64  # more than the depth of any tree
# After a voxel whose probes all miss, the next few voxels try only the nearest probes.
SHORT_LOOK_VOXELS = 8
SHORT_LOOK_PROBES = 64
UNSETTLED = -1.0


@compiled
def row_table(runs: Runs) -> tuple[Runs, int, int, int, int]:
    """The first run of each row, within the mask's bounding box.

    Also returns the box's first z, first y, depth and height.
    """
    z0 = runs[0, 0]
    depth = runs[-1, 0] - runs[0, 0] + 1
    y0 = runs[0, 1]
    y1 = runs[0, 1]
    for index in range(len(runs)):
        y0 = min(y0, runs[index, 1])
        y1 = max(y1, runs[index, 1])
    height = y1 - y0 + 1
    starts = np.zeros(depth * height + 1, np.int32)
    for index in range(len(runs)):
        starts[(runs[index, 0] - z0) * height + runs[index, 1] - y0 + 1] += 1
    for row in range(depth * height):
        starts[row + 1] += starts[row]
    return starts, z0, y0, depth, height


@inlined
def _emit(out: Runs, count: int, z: int, y: int, first: int, end: int) -> int:
    """Append a run to `out` unless it is empty, and return the new count."""
    out[count, 0], out[count, 1], out[count, 2], out[count, 3] = z, y, first, end
    return count + (first < end)


@compiled
def boundary(runs: Runs, flat_axis: int) -> Runs:
    """The voxels with a face neighbour outside the mask, as runs (MET-2).

    A voxel is interior if it is not an end of its run and the four neighbouring rows all cover its
    x. The boundary is what is left of each run. Neighbours along `flat_axis` do not count.
    """
    starts, z0, y0, depth, height = row_table(runs)
    out = np.empty((6 * len(runs) + 1, 4), np.int32)
    cursor = np.empty(4, np.int64)
    stop = np.empty(4, np.int64)
    step_x = int(flat_axis != 0)
    step_y = int(flat_axis != 1)
    step_z = int(flat_axis != 2)
    count = 0
    last_row = -1
    for index in range(len(runs)):
        # `pending` is the first x of this run that is neither written out nor known to be interior.
        z = runs[index, 0]
        y = runs[index, 1]
        pending = runs[index, 2]
        end = runs[index, 3]
        if step_z <= z - z0 < depth - step_z and step_y <= y - y0 < height - step_y:
            row = (z - z0) * height + y - y0
            if row != last_row:
                for side, step in enumerate((-step_y, step_y, -step_z * height, step_z * height)):
                    cursor[side] = starts[row + step]
                    stop[side] = starts[row + step + 1]
                last_row = row
            x = pending + step_x
            limit = end - step_x
            while x < limit:
                covered_to = limit
                for side in range(4):
                    neighbour = cursor[side]
                    while neighbour < stop[side] and runs[neighbour, 3] <= x:
                        neighbour += 1
                    cursor[side] = neighbour
                    if neighbour == stop[side]:
                        x = limit
                        break
                    x = max(x, runs[neighbour, 2])
                    covered_to = min(covered_to, runs[neighbour, 3])
                if x < covered_to:  # x to covered_to is interior
                    count = _emit(out, count, z, y, pending, x)
                    pending = x = covered_to
                elif x >= limit:
                    break
        count = _emit(out, count, z, y, pending, end)
    return out[:count]


@compiled
def _box_tree(runs: Runs, spacing: Floats) -> tuple[Floats, int]:
    """A complete binary tree of bounding boxes over the runs, and its number of leaves.

    A box is a row of (low x, y, z, high x, y, z). Node 1 is the root, and node n has the children
    2n and 2n + 1. After the leaves come the runs themselves as boxes, in Z-order (Morton order), so
    that the runs of one leaf lie close together.
    """
    count = len(runs)
    low = np.full(3, np.inf)
    high = np.full(3, -np.inf)
    for index in range(count):
        for axis in range(3):
            place = runs[index, 2 - axis] * spacing[axis]
            low[axis] = min(low[axis], place)
            high[axis] = max(high[axis], place)
    bits = CELL_BITS + (count > MANY_RUNS) - (count < FEW_RUNS) - (count < VERY_FEW_RUNS)
    span = max(high[0] - low[0], high[1] - low[1], high[2] - low[2])
    scale = ((1 << bits) - 1) / (span + MIN_SPAN)
    # A cell number with two 0 bits between its bits, so that x, y and z can be interleaved.
    spread = np.zeros(1 << bits, np.int64)
    for cell in range(1, 1 << bits):
        spread[cell] = spread[cell >> 1] << 3 | cell & 1
    # A counting sort by Z-order key.
    keys = np.zeros(count, np.int64)
    starts = np.zeros((1 << 3 * bits) + 1, np.int32)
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
        node = 2 * leaves + slot
        leaf = leaves + slot // LEAF_RUNS
        for axis in range(3):
            boxes[node, axis] = boxes[node, axis + 3] = runs[index, 2 - axis] * spacing[axis]
        boxes[node, 3] = (runs[index, 3] - 1) * spacing[0]
        _enclose(boxes, leaf, node)
    for node in range(2 * leaves - 1, 1, -1):
        _enclose(boxes, node >> 1, node)
    return boxes, leaves


@inlined
def _enclose(boxes: Floats, outer: int, inner: int) -> None:
    """Grow the box `outer` until it holds the box `inner`."""
    for axis in range(3):
        boxes[outer, axis] = min(boxes[outer, axis], boxes[inner, axis])
        boxes[outer, axis + 3] = max(boxes[outer, axis + 3], boxes[inner, axis + 3])


@inlined
def _to_box(boxes: Floats, node: int, x: float, y: float, z: float) -> float:
    """The squared distance from a point to a box; 0 inside it."""
    row = np.uint64(node)
    dx = max(boxes[row, 0] - x, x - boxes[row, 3], 0.0)
    dy = max(boxes[row, 1] - y, y - boxes[row, 4], 0.0)
    dz = max(boxes[row, 2] - z, z - boxes[row, 5], 0.0)
    return float(dx * dx + dy * dy + dz * dz)


@compiled
def settle_far(source: Runs, target: Runs, spacing: Floats, squared: Floats) -> None:
    """Replace each negative entry of `squared` with the exact squared distance."""
    boxes, leaves = _box_tree(target, spacing)
    # A stack of the nodes still to visit, each with the squared distance to its box.
    nodes = np.empty(STACK_SIZE, np.int64)
    bounds = np.empty(STACK_SIZE)
    position = -1
    nearest = 2 * leaves
    for index in range(len(source)):
        z = source[index, 0] * spacing[2]
        y = source[index, 1] * spacing[1]
        for column in range(source[index, 2], source[index, 3]):
            position += 1
            if squared[position] >= 0:
                continue
            x = column * spacing[0]
            # The previous voxel's nearest run is a close first guess, and prunes most of the tree.
            best = _to_box(boxes, nearest, x, y, z)
            nodes[0] = 1
            bounds[0] = 0.0
            top = 1
            while top:
                top -= 1
                node = nodes[top]
                bound = bounds[top]
                while bound < best and node < leaves:
                    left = _to_box(boxes, 2 * node, x, y, z)
                    right = _to_box(boxes, 2 * node + 1, x, y, z)
                    # Go down to the nearer child, and stack the other if it could beat `best`.
                    # Adding comparisons avoids branches that the processor cannot predict.
                    nodes[top] = 2 * node + (left <= right)
                    bounds[top] = max(left, right)
                    top += bounds[top] < best
                    node = 2 * node + (left > right)
                    bound = min(left, right)
                if bound < best:
                    first = 2 * leaves + (node - leaves) * LEAF_RUNS
                    for run in range(first, min(first + LEAF_RUNS, len(boxes))):
                        distance = _to_box(boxes, run, x, y, z)
                        if distance < best:
                            best = distance
                            nearest = run
            squared[position] = best


@compiled
def settle_few(source: Runs, target: Runs, spacing: Floats, squared: Floats) -> None:
    """As `settle_far`, without the cost of building a tree.

    Each voxel sweeps the slices above and below it, until a slice is farther than the best so far.
    """
    position = -1
    for index in range(len(source)):
        z = source[index, 0]
        y = source[index, 1]
        for x in range(source[index, 2], source[index, 3]):
            position += 1
            if squared[position] >= 0:
                continue
            best = np.inf
            middle = np.searchsorted(target[:, 0], z)
            for start, stop, step in ((middle, len(target), 1), (middle - 1, -1, -1)):
                for run in range(start, stop, step):
                    row = np.uint64(run)
                    dz = (target[row, 0] - z) * spacing[2]
                    dy = (target[row, 1] - y) * spacing[1]
                    if dz * dz >= best:
                        break
                    dx = max(target[row, 2] - x, x - target[row, 3] + 1, 0) * spacing[0]
                    best = min(best, dx * dx + dy * dy + dz * dz)
            squared[position] = best


@inlined
def _bit_at(bits: NDArray[np.uint8], place: int) -> int:
    index = np.uint64(place)
    return int(bits[index >> np.uint64(3)] >> (index & np.uint64(7)) & np.uint64(1))


@compiled
def settle_near(
    source: Runs, target: Runs, offsets: Ints, reach: Ints, gaps: Floats, squared: Floats
) -> int:
    """Fill `squared` with each source voxel's squared distance to the target, by probing nearby.

    A voxel whose probes all miss gets a negative entry. Returns the number of such voxels.

    `offsets` are the probes as (z, y, x) steps, nearest first. `gaps` are their squared distances,
    and `reach` is the largest step along each axis.
    """
    z0 = target[0, 0]
    z1 = target[-1, 0]
    y0 = target[0, 1]
    y1 = target[0, 1]
    x0 = target[0, 2]
    x1 = target[0, 3]
    for index in range(len(target)):
        y0 = min(y0, target[index, 1])
        y1 = max(y1, target[index, 1])
        x0 = min(x0, target[index, 2])
        x1 = max(x1, target[index, 3])
    # One bit for each voxel of the target's box. A margin of twice the reach on every side holds
    # all probes that start within reach of the box, so they need no bounds check.
    width = x1 - x0 + 1 + 4 * reach[2]
    height = y1 - y0 + 1 + 4 * reach[1]
    corner = ((z0 - 2 * reach[0]) * height + y0 - 2 * reach[1]) * width + x0 - 2 * reach[2]
    bits = np.zeros((z1 - z0 + 1 + 4 * reach[0]) * height * width // 8 + 1, np.uint8)
    for index in range(len(target)):
        row = (target[index, 0] * height + target[index, 1]) * width - corner
        for place in range(row + target[index, 2], row + target[index, 3]):
            bits[np.uint64(place >> 3)] |= 1 << (place & 7)
    steps = np.empty(len(offsets), np.int64)
    for probe in range(len(offsets)):
        steps[probe] = (offsets[probe, 0] * height + offsets[probe, 1]) * width + offsets[probe, 2]
    position = unsettled = short_looks = 0
    for index in range(len(source)):
        z = source[index, 0]
        y = source[index, 1]
        row_is_near = z0 - reach[0] <= z <= z1 + reach[0] and y0 - reach[1] <= y <= y1 + reach[1]
        for x in range(source[index, 2], source[index, 3]):
            best = UNSETTLED
            place = (z * height + y) * width + x - corner
            if row_is_near and x0 - reach[2] <= x <= x1 + reach[2]:
                probes = min(SHORT_LOOK_PROBES, len(steps)) if short_looks else len(steps)
                for probe in range(np.uint64(probes)):
                    if _bit_at(bits, place + steps[probe]):
                        best = gaps[probe]
                        break
                if best >= 0:
                    short_looks = 0
                elif short_looks:
                    short_looks -= 1
                else:
                    short_looks = SHORT_LOOK_VOXELS
            squared[position] = best
            unsettled += best < 0
            position += 1
    return unsettled
