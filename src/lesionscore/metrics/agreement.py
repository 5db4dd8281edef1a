"""How well predicted volumes agree with the reference's, over cases (MET-16)."""

from collections.abc import Sequence

import numpy as np

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.messages import Message
from lesionscore.metrics.definition import CORRELATION, NOT_TESTED, VOLUME, Definition
from lesionscore.metrics.metric import Compute, Metric, Weights, ratio

LOWER_LIMIT, UPPER_LIMIT = (
    Definition(f"volume_{end}_limit_ml", "MET-16", VOLUME, "neither", is_signed=True)
    for end in ("lower", "upper")
)
ICC = Definition("volume_icc", "MET-16", CORRELATION)
AGREEMENT = (LOWER_LIMIT, UPPER_LIMIT, ICC)
DEVIATIONS = 1.96
UNSEEN_FACTOR = 4.0  # a case that the sample lacks may deviate so many times as far as any in it


def _mean_and_variance(weights: Weights, case: Ints, values: Floats) -> tuple[Floats, Floats]:
    count = weights.total(case)
    centre = values.mean() if len(values) else 0.0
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


def unseen_in_limit(case: Ints, errors: Floats, sign: int) -> Compute:
    """How far a limit would move with one more case, whose error is larger than any so far.

    Errors grow with the volume, so a few large cases decide their spread.
    """

    def compute(weights: Weights) -> Floats:
        bias, variance = _mean_and_variance(weights, case, errors)
        deviations = np.abs(errors[:, None] - bias) * (weights.cases[case] > 0)
        unseen = UNSEEN_FACTOR * deviations.max(axis=0)
        count = weights.total(case)
        wider = ratio(variance * (count - 1) + unseen**2, count)
        return np.asarray(sign * DEVIATIONS * (np.sqrt(wider) - np.sqrt(variance)))

    return compute


def agreement_metrics(
    definitions: Sequence[Definition], case: Ints, reference: Floats, prediction: Floats
) -> list[Metric]:
    """The metrics of `AGREEMENT`, under the given names and units."""
    *limits, icc = definitions
    errors = prediction - reference
    reason = Message("it needs two cases with different volumes") if len(case) else NOT_TESTED
    metrics = [
        Metric(
            limit,
            limit_of_agreement(case, errors, sign),
            case,
            reason,
            unshown=unseen_in_limit(case, errors, sign),
        )
        for limit, sign in zip(limits, (-1, +1), strict=True)
    ]
    return [
        *metrics,
        Metric(icc, intraclass_correlation(case, reference, prediction), case, reason),
    ]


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
