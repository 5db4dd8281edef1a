"""Choosing one-to-one pairs among admissible ones.

Each function takes parallel arrays, with one entry for each admissible pair, and returns the sorted
positions of the pairs that it keeps. The last ties go to the lower reference and prediction
numbers, so callers number the lesions by their geometry (GEN-4).
"""

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats, Ints

TIE_DECIMALS = 9  # values that agree to this many decimals are a tie
PRICE_CONVERGENCE = ROUNDING_SLACK / 1000


def greedy(reference: Ints, prediction: Ints, confidence: Floats, distance: Floats) -> Ints:
    """In falling confidence, each prediction takes the nearest free reference.

    No pairs give an empty array. Here the more confident prediction wins, though it is farther:

    >>> reference, prediction = np.array([0, 0]), np.array([0, 1])
    >>> greedy(reference, prediction, np.array([0.4, 0.9]), np.array([1.0, 3.0])).tolist()
    [1]
    """
    matched_references = set()
    matched_predictions = set()
    kept = []
    order = np.lexsort((reference, prediction, distance.round(TIE_DECIMALS), -confidence))
    for pair in order.tolist():
        if reference[pair] in matched_references or prediction[pair] in matched_predictions:
            continue
        matched_references.add(reference[pair])
        matched_predictions.add(prediction[pair])
        kept.append(pair)
    return np.array(sorted(kept), np.int64)


def hungarian(reference: Ints, prediction: Ints, iou: Floats, distance: Floats) -> Ints:
    """The most pairs, then the largest total IoU, then the smallest total distance (GEN-5).

    No pairs give an empty array. Here two weak pairs win over one strong pair:

    >>> reference, prediction = np.array([0, 0, 1]), np.array([0, 1, 0])
    >>> hungarian(reference, prediction, np.array([0.9, 0.2, 0.2]), np.zeros(3)).tolist()
    [1, 2]
    """
    if not len(reference):
        return np.empty(0, np.int64)
    cluster = _clusters(reference, prediction)
    order = np.lexsort(
        (prediction, reference, distance.round(TIE_DECIMALS), -iou.round(TIE_DECIMALS), cluster)
    )
    starts = np.flatnonzero(np.diff(cluster[order], prepend=-1))
    ends = np.append(starts[1:], len(order))

    def has_several(numbers: Ints) -> np.ndarray:
        return np.asarray(
            np.minimum.reduceat(numbers, starts) < np.maximum.reduceat(numbers, starts)
        )

    # A cluster with one reference or one prediction can keep only one pair: its first and best.
    needs_solver = has_several(reference[order]) & has_several(prediction[order])
    kept = [order[starts[~needs_solver]]]
    for start, end in zip(starts[needs_solver], ends[needs_solver], strict=True):
        pairs = order[start:end]
        kept.append(pairs[_solve(reference[pairs], prediction[pairs], iou[pairs], distance[pairs])])
    return np.sort(np.concatenate(kept))


def _clusters(reference: Ints, prediction: Ints) -> Ints:
    """Each pair's cluster. Pairs that share a reference or a prediction are in the same one."""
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
    height = int(rows.max()) + 1
    width = int(columns.max()) + 1
    position = np.full((height, width), -1)
    position[rows, columns] = np.arange(len(rows))
    # An extra last row stands for "this column is unmatched", so the matrix need not be square.
    usable = np.ones((height + 1, width), bool)
    # One more pair is worth `height + 1`, which is more than any total of IoUs.
    most_pairs_then_iou = -(iou + height + 1)
    lowest_numbers = -1.0 * (height - rows) * (width - columns)
    for goal in (most_pairs_then_iou, distance, lowest_numbers):
        cost = np.zeros((height + 1, width))
        cost[rows, columns] = goal
        cost[~usable] = np.inf
        # A column that may not stay unmatched gets a bonus that outweighs all other costs.
        bonus = np.where(usable[-1], 0.0, 2 * height * np.abs(goal).max() + 1)
        _, chosen = linear_sum_assignment(cost[:-1] - bonus)
        usable = _in_some_optimum(cost, chosen)
    kept = position[np.arange(height), chosen]
    return np.asarray(kept[kept >= 0])


def _in_some_optimum(cost: Floats, chosen: np.ndarray) -> np.ndarray:
    """Which entries an assignment may use and still be as cheap as the optimal one, `chosen`.

    By linear programming duality, these are the entries whose reduced cost is zero. The column
    prices are shortest paths, found by Bellman-Ford.
    """
    owner = np.full(cost.shape[1], len(chosen))
    owner[chosen] = np.arange(len(chosen))
    chosen_cost = cost[owner, np.arange(len(owner))]
    price = np.zeros(len(owner))
    for _ in range(len(cost) + 2):
        row_price = np.full(len(cost), np.inf)
        np.minimum.at(row_price, owner, price - chosen_cost)
        lower = np.minimum(price, (cost + row_price[:, None]).min(axis=0))
        if (price - lower).max() < PRICE_CONVERGENCE:
            break
        price = lower
    usable = cost + row_price[:, None] - price <= ROUNDING_SLACK
    # In a square matrix every column is assigned, so the last row must not restrict any.
    usable[-1] |= len(chosen) == len(owner)
    return np.asarray(usable)
