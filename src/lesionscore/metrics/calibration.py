"""Whether probabilities mean what they say (MET-21)."""

from collections.abc import Sequence

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Bools, Floats, Ints
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.figure import Figure, ReliabilityBin
from lesionscore.metrics.metric import Compute, Metric, Tally, Weights, ratio
from lesionscore.metrics.summaries import mean

BINS = 10
BRIER = Definition("brier", "MET-21", direction="lower")
ECE = Definition("ece", "MET-21", direction="lower")


def bins_of(probability: Floats) -> Ints:
    """Ten bins of equal width. A probability on a bound is in the upper bin, and 1 is in the last.

    >>> bins_of(np.array([0.0, 0.29, 0.3, 1.0])).tolist()
    [0, 2, 3, 9]
    """
    return np.minimum(((probability + ROUNDING_SLACK) * BINS).astype(np.int64), BINS - 1)


def brier_score(case: Ints, truth: Bools, probability: Floats) -> Compute:
    """The mean of (probability − truth)². It is undefined for an empty sample.

    >>> score = brier_score(np.arange(2), np.array([True, False]), np.array([1.0, 0.5]))
    >>> score(Weights.once_each(2)).tolist()
    [0.125]
    """
    return mean(case, (probability.clip(0, 1) - truth) ** 2)


def calibration_error(case: Ints, truth: Bools, probability: Floats) -> Compute:
    """The mean over bins of |mean probability − share of positives|, weighted by each bin's size.

    It is undefined for an empty sample. An infinite probability stands for an answer that was not
    delivered. Each is wholly wrong, and has a bin of its own, where it cannot cancel another gap.

    >>> error = calibration_error(np.arange(2), np.array([True, False]), np.array([0.75, 0.75]))
    >>> error(Weights.once_each(2)).tolist()
    [0.25]
    """
    is_given = np.isfinite(probability)
    bins = np.where(is_given, bins_of(probability.clip(0, 1)), BINS)
    gaps = Tally(bins, BINS + 1, case, np.where(is_given, probability - truth, 1.0))
    return lambda weights: ratio(np.abs(gaps(weights)).sum(axis=0), weights.total(case))


def chance_in_error(case: Ints, truth: Bools, probability: Floats) -> Compute:
    """Minus the calibration error that chance alone would give to right probabilities.

    Gaps count without their sign, so chance never cancels, and every resample has it too.
    """
    is_given = np.isfinite(probability)
    squared_gaps = np.where(is_given, probability - truth, 0.0) ** 2
    squares = Tally(bins_of(probability.clip(0, 1)), BINS, case, squared_gaps)
    return lambda weights: (
        -ratio(np.sqrt(2 / np.pi * squares(weights)).sum(axis=0), weights.total(case))
    )


def reliability_curve(truth: Bools, probability: Floats) -> list[ReliabilityBin]:
    """One point for each bin that holds anything.

    >>> reliability_curve(np.array([True, False]), np.array([0.75, 0.75]))
    [ReliabilityBin(n=2, probability=0.75, observed=0.5)]
    """
    bins = bins_of(probability)
    points = []
    for number in np.unique(bins):
        inside = bins == number
        means = (round(float(values[inside].mean()), 12) for values in (probability, truth))
        points.append(ReliabilityBin(int(inside.sum()), *means))
    return points


def calibration_metrics(
    definitions: Sequence[Definition], case: Ints, truth: Bools, probability: Floats
) -> list[Metric]:
    """The Brier score, and the calibration error with its reliability curve."""

    def add_curve(figure: Figure) -> None:
        is_given = np.isfinite(probability)
        figure.reliability = reliability_curve(truth[is_given], probability[is_given])

    error = calibration_error(case, truth, probability)

    def chance(weights: Weights) -> Floats:
        return chance_in_error(case, truth, probability)(weights)

    return [
        Metric(definitions[0], brier_score(case, truth, probability), case),
        Metric(definitions[1], error, case, annotate=add_curve, unshown=chance),
    ]
