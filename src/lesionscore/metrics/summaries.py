"""Weighted means, medians and rank correlation.

The arguments have one entry for each item, and `case` is the number of the item's case. An item
counts as often as its case's weight says.
"""

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.metrics.metric import Compute, Tally, Weights, rank_bins, ratio


def mean(case: Ints, values: Floats | Bools) -> Compute:
    """Σ(weight × value) / Σ weight. NaN for an empty sample.

    >>> mean(np.arange(2), np.array([1.0, 5.0]))(Weights(np.array([[3.0], [1.0]]))).tolist()
    [2.0]
    """
    return lambda weights: ratio(weights.total(case, values), weights.total(case))


def median(case: Ints, values: Floats) -> Compute:
    """The middle value, or the mean of the two middle ones. NaN for an empty sample.

    >>> median(np.arange(4), np.array([1.0, 2.0, 3.0, 9.0]))(Weights(np.ones((4, 1)))).tolist()
    [2.5]
    """
    distinct, bins = rank_bins(values)
    tally = Tally(bins, len(distinct), case)

    def compute(weights: Weights) -> Floats:
        if not len(distinct):
            return weights.constant(np.nan)
        at_or_below = tally(weights).cumsum(axis=0)
        half = at_or_below[-1] / 2
        lower_middle = distinct[(at_or_below >= half).argmax(axis=0)]
        upper_middle = distinct[(at_or_below > half).argmax(axis=0)]
        return np.where(half > 0, (lower_middle + upper_middle) / 2, np.nan)

    return compute


def spearman(case: Ints, first: Floats, second: Floats) -> Compute:
    """Spearman's ρ: Pearson's correlation of the ranks, where ties share their mean rank.

    The result is NaN for an empty sample, and if either side is constant.

    >>> rho = spearman(np.arange(3), np.array([1.0, 2.0, 3.0]), np.array([10.0, 90.0, 20.0]))
    >>> rho(Weights(np.ones((3, 1)))).tolist()
    [0.5]
    """
    sides = [
        (bins, Tally(bins, len(distinct), case))
        for distinct, bins in map(rank_bins, (first, second))
    ]

    def compute(weights: Weights) -> Floats:
        centred_ranks = []
        for bins, tally in sides:
            counts = tally(weights)
            centred_ranks.append(
                (counts.cumsum(axis=0) - counts / 2 - counts.sum(axis=0) / 2)[bins]
            )
        first_ranks, second_ranks = centred_ranks
        item_weights = weights.cases[case]
        covariance = (item_weights * first_ranks * second_ranks).sum(axis=0)
        first_variance = (item_weights * first_ranks * first_ranks).sum(axis=0)
        second_variance = (item_weights * second_ranks * second_ranks).sum(axis=0)
        return ratio(covariance, np.sqrt(first_variance * second_variance))

    return compute


def mean_of_defined(parts: list[Compute]) -> Compute:
    """The plain mean of the metrics that are not NaN in a resample. NaN if there are none.

    >>> parts = [mean(np.array([0]), np.array([0.5])), mean(np.array([1]), np.array([1.0]))]
    >>> second_case_left_out = Weights(np.array([[1.0], [0.0]]))
    >>> mean_of_defined(parts)(second_case_left_out).tolist()
    [0.5]
    """

    def compute(weights: Weights) -> Floats:
        # The row of NaN gives the array its shape when there are no parts.
        values = np.array([weights.constant(np.nan), *(weights.once(part) for part in parts)])
        return ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))

    return compute
