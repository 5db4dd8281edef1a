"""Choosing one-to-one pairs among admissible ones.

Each function takes parallel arrays, one entry for each admissible pair, and returns the positions of the
pairs it keeps. Lower reference and prediction numbers win the last ties, so callers number by geometry.
"""

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats, Ints


def greedy(reference: Ints, prediction: Ints, confidence: Floats, distance: Floats) -> Ints:
    """In falling confidence, each prediction takes the nearest free reference."""
    found, used, kept = set(), set(), []
    for pair in np.lexsort((reference, prediction, distance.round(9), -confidence)).tolist():
        if reference[pair] not in found and prediction[pair] not in used:
            found.add(reference[pair])
            used.add(prediction[pair])
            kept.append(pair)
    return np.array(sorted(kept), np.int64)


def hungarian(reference: Ints, prediction: Ints, iou: Floats, distance: Floats) -> Ints:
    """The most pairs, then the largest total IoU, then the smallest total distance (GEN-5)."""
    if not len(reference):
        return np.empty(0, np.int64)
    cluster = _clusters(reference, prediction)
    order = np.lexsort((prediction, reference, distance.round(9), -iou.round(9), cluster))
    starts = np.flatnonzero(np.diff(cluster[order], prepend=-1))
    ends = np.append(starts[1:], len(order))

    def several(numbers: Ints) -> np.ndarray:
        return np.asarray(
            np.minimum.reduceat(numbers, starts) < np.maximum.reduceat(numbers, starts)
        )

    # A cluster with one reference or one prediction holds a single pair: its best.
    tangled = several(reference[order]) & several(prediction[order])
    kept = [order[starts[~tangled]]]
    for start, end in zip(starts[tangled], ends[tangled], strict=True):
        pairs = order[start:end]
        kept.append(pairs[_solve(reference[pairs], prediction[pairs], iou[pairs], distance[pairs])])
    return np.sort(np.concatenate(kept))


def _clusters(reference: Ints, prediction: Ints) -> Ints:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = int(reference.max()) + 1
    nodes = offset + int(prediction.max()) + 1
    graph = coo_array(
        (np.ones(len(reference)), (reference, prediction + offset)), shape=(nodes, nodes)
    )
    return connected_components(graph, directed=False)[1][reference].astype(np.int64)


def _solve(reference: Ints, prediction: Ints, iou: Floats, distance: Floats) -> Ints:
    """Optimise each goal in turn, over the pairs that the earlier goals' optima can use.

    One cost with scaled terms would lose the last goal to rounding.
    """
    from scipy.optimize import linear_sum_assignment

    rows, columns = (
        np.unique(numbers, return_inverse=True)[1] for numbers in (reference, prediction)
    )
    if rows.max() > columns.max():
        rows, columns = columns, rows
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    position = np.full((height, width), -1)
    position[rows, columns] = np.arange(len(rows))
    # One last row stands for every spare column's partner, so the matrix need not be square.
    usable = np.ones((height + 1, width), bool)
    for goal in (-(iou + height + 1), distance, -1.0 * (height - rows) * (width - columns)):
        cost = np.zeros((height + 1, width))
        cost[rows, columns] = goal
        cost[~usable] = np.inf
        must_be_used = ~usable[-1] * (2 * height * np.abs(goal).max() + 1)
        _, chosen = linear_sum_assignment(cost[:-1] - must_be_used)
        usable = _in_some_optimum(cost, chosen)
    kept = position[np.arange(height), chosen]
    return np.asarray(kept[kept >= 0])


def _in_some_optimum(cost: Floats, chosen: np.ndarray) -> np.ndarray:
    """The entries whose reduced cost is zero, with column prices from shortest paths."""
    owner = np.full(cost.shape[1], len(chosen))
    owner[chosen] = np.arange(len(chosen))
    held = cost[owner, np.arange(len(owner))]
    price = np.zeros(len(owner))
    for _ in range(len(cost) + 2):
        row_price = np.full(len(cost), np.inf)
        np.minimum.at(row_price, owner, price - held)
        lower = np.minimum(price, (cost + row_price[:, None]).min(axis=0))
        if (price - lower).max() < ROUNDING_SLACK / 1000:
            break
        price = lower
    usable = cost + row_price[:, None] - price <= ROUNDING_SLACK
    usable[-1] |= len(chosen) == len(owner)
    return np.asarray(usable)
