"""How well predicted volumes agree with the reference's, over cases (MET-16)."""

import numpy as np

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.metrics.definition import CORRELATION, VOLUME, Definition
from lesionscore.metrics.metric import Compute, Weights, ratio

LOWER_LIMIT, UPPER_LIMIT = (
    Definition(f"volume_{end}_limit_ml", "MET-16", VOLUME, "neither", is_signed=True)
    for end in ("lower", "upper")
)
ICC = Definition("volume_icc", "MET-16", CORRELATION)
AGREEMENT = (LOWER_LIMIT, UPPER_LIMIT, ICC)
DEVIATIONS = 1.96


def _mean_and_variance(weights: Weights, case: Ints, values: Floats) -> tuple[Floats, Floats]:
    count, centre = weights.total(case), values.mean() if len(values) else 0.0
    offset = ratio(weights.total(case, values - centre), count)
    squares = weights.total(case, (values - centre) ** 2) - count * offset**2
    return centre + offset, ratio(squares.clip(0), count - 1)


def limit_of_agreement(case: Ints, errors: Floats, sign: int) -> Compute:
    """Bland and Altman's: the mean error, plus or minus 1.96 of its standard deviations.

    It is undefined for under two cases.

    >>> upper = limit_of_agreement(np.arange(3), np.array([1.0, 2.0, 3.0]), +1)
    >>> upper(Weights.once_each(3)).tolist()
    [3.96]
    """

    def compute(weights: Weights) -> Floats:
        bias, variance = _mean_and_variance(weights, case, errors)
        return np.asarray(bias + sign * DEVIATIONS * np.sqrt(variance))

    return compute


def intraclass_correlation(case: Ints, reference: Floats, prediction: Floats) -> Compute:
    """ICC(2,1) of Shrout and Fleiss: two-way random, absolute agreement, one measurement.

    It is undefined for under two cases, and where no volume differs from any other.

    >>> volumes = np.array([1.0, 2.0, 3.0])
    >>> icc = intraclass_correlation(np.arange(3), volumes, volumes + 1)
    >>> icc(Weights.once_each(3)).round(4).tolist()
    [0.6667]
    """

    def compute(weights: Weights) -> Floats:
        bias, of_errors = _mean_and_variance(weights, case, prediction - reference)
        between_cases = _mean_and_variance(weights, case, prediction + reference)[1] / 2
        residual = of_errors / 2
        between_sides = bias**2 - ratio(of_errors, weights.total(case))
        return ratio(between_cases - residual, between_cases + residual + between_sides).clip(-1, 1)

    return compute
