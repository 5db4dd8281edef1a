"""Where each item stands among those of the other kind. An AUC is the mean of these placements."""

import math

import numpy as np

from lesionscore.geometry.arrays import Floats
from lesionscore.metrics.metric import Ranking


def outranked(scores: Floats, others: Floats, weights: Floats | None = None) -> Floats:
    """For each score, how many of the `others` lie below it, or their weight. A tie counts half.

    >>> outranked(np.array([2.0, 5.0]), np.array([1.0, 2.0, 3.0])).tolist()
    [1.5, 3.0]
    """
    order = np.argsort(others)
    below = np.append(0, (np.ones(len(others)) if weights is None else weights[order]).cumsum())
    first = np.searchsorted(others[order], scores, "left")
    past = np.searchsorted(others[order], scores, "right")
    return np.asarray((below[first] + below[past]) / 2)


def _placements(ranking: Ranking) -> tuple[Floats, Floats]:
    positives = ranking.score[ranking.is_positive]
    negatives = ranking.score[~ranking.is_positive]
    return (
        outranked(positives, negatives) / len(negatives),
        outranked(-negatives, -positives) / len(positives),
    )


def delong_p(first: Ranking, second: Ranking) -> float | None:
    """The two-sided test of two AUCs on the same cases (DeLong and others, 1988).

    It is None with under two cases of a kind, and where the difference has no variance.

    >>> truth = np.array([True, True, True, False, False, False])
    >>> good = Ranking(np.arange(6), truth, np.array([6.0, 5, 3, 4, 2, 1]))
    >>> round(delong_p(good, good._replace(score=np.array([6.0, 1, 2, 5, 4, 3]))), 3)
    0.077
    """
    positives = int(first.is_positive.sum())
    if min(positives, len(first.case) - positives) < 2:
        return None
    differences = [a - b for a, b in zip(_placements(first), _placements(second), strict=True)]
    variance = sum(float(each.var(ddof=1)) / len(each) for each in differences)
    if variance < 1e-24:
        return None
    return math.erfc(abs(float(differences[0].mean())) / math.sqrt(2 * variance))
