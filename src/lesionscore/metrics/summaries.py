"""Weighted means, medians and rank correlation."""

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.metrics.metric import Compute, Tally, Weights, rank_bins, ratio


def mean(case: Ints, values: Floats | Bools) -> Compute:
    return lambda weights: ratio(weights.total(case, values), weights.total(case))


def median(case: Ints, values: Floats) -> Compute:
    """The mean of the two middle values where the count is even."""
    distinct, bins = rank_bins(values)
    tally = Tally(bins, len(distinct), case)

    def compute(weights: Weights) -> Floats:
        if not len(distinct):
            return weights.constant(np.nan)
        below = tally(weights).cumsum(axis=0)
        half = below[-1] / 2
        middle = (
            distinct[(below >= half).argmax(axis=0)] + distinct[(below > half).argmax(axis=0)]
        ) / 2
        return np.where(half > 0, middle, np.nan)

    return compute


def spearman(case: Ints, first: Floats, second: Floats) -> Compute:
    """Pearson's correlation of mid-ranks; NaN where either side is constant."""
    sides = [
        (bins, Tally(bins, len(distinct), case))
        for distinct, bins in map(rank_bins, (first, second))
    ]

    def compute(weights: Weights) -> Floats:
        centred = []
        for bins, tally in sides:
            counts = tally(weights)
            centred.append((counts.cumsum(axis=0) - counts / 2 - counts.sum(axis=0) / 2)[bins])
        a, b = centred
        own = weights.cases[case]
        return ratio(
            (own * a * b).sum(axis=0),
            np.sqrt((own * a * a).sum(axis=0) * (own * b * b).sum(axis=0)),
        )

    return compute


def mean_of_defined(parts: list[Compute]) -> Compute:
    def compute(weights: Weights) -> Floats:
        values = np.array([weights.constant(np.nan), *(weights.once(part) for part in parts)])
        return ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))

    return compute
