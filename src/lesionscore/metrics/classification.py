"""ROC and PR areas, kappa and multi-label F1 (MET-8, MET-9)."""

from collections.abc import Callable

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.metrics.curves import Curve
from lesionscore.metrics.metric import Compute, Tally, Weights, rank_bins, ratio

Area = Callable[[Ints, Bools, Floats], Compute]


def roc_area(case: Ints, truth: Bools, probability: Floats) -> Compute:
    """The chance that a positive outranks a negative, ties as half. NaN without both."""
    distinct, bins = rank_bins(probability)
    positives, negatives = (
        Tally(bins, len(distinct), case, truth),
        Tally(bins, len(distinct), case, ~truth),
    )

    def compute(weights: Weights) -> Floats:
        positive, negative = positives(weights), negatives(weights)
        outranked = negative.cumsum(axis=0) - negative / 2
        return ratio(
            (positive * outranked).sum(axis=0), positive.sum(axis=0) * negative.sum(axis=0)
        )

    return compute


def ranking_curve(case: Ints, truth: Bools, probability: Floats) -> Curve:
    return Curve(case, probability, truth, ~truth, case[truth], case)


def pr_area(case: Ints, truth: Bools, probability: Floats) -> Compute:
    """Average precision with no envelope. NaN without a positive."""
    return ranking_curve(case, truth, probability).average_precision


def one_vs_rest(area: Area, case: Ints, truth: Ints, probabilities: Floats) -> Compute:
    """Each class's area against the rest, weighted by its prevalence."""
    parts = [
        (case[truth == k], area(case, truth == k, probabilities[:, k])) for k in np.unique(truth)
    ]

    def compute(weights: Weights) -> Floats:
        total, prevalence = weights.constant(0.0), weights.constant(0.0)
        for members, part in parts:
            value = part(weights)
            count = np.where(np.isnan(value), 0, weights.total(members))
            total += count * np.nan_to_num(value)
            prevalence += count
        return ratio(total, prevalence)

    return compute


def quadratic_kappa(case: Ints, truth: Ints, called: Ints) -> Compute:
    """Grades are places on the full scale, so an unused grade still separates its neighbours."""
    true, said = truth.astype(np.float64), called.astype(np.float64)

    def compute(weights: Weights) -> Floats:
        count = weights.total(case)
        by_chance = count * weights.total(case, true**2 + said**2)
        by_chance -= 2 * weights.total(case, true) * weights.total(case, said)
        return 1 - ratio(count * weights.total(case, (true - said) ** 2), by_chance)

    return compute


def farthest_grade(truth: Ints, grades: int) -> Ints:
    """The lower one on a tie."""
    return np.where(truth >= grades - 1 - truth, 0, grades - 1)


def set_f1(truth: Bools, called: Bools) -> Floats:
    """Each row's F1 between two sets of labels; two empty sets give 1."""
    sizes = truth.sum(axis=1) + called.sum(axis=1)
    return np.nan_to_num(ratio(2.0 * (truth & called).sum(axis=1), sizes), nan=1.0)
