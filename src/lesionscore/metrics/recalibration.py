"""Logistic recalibration and net benefit (DIAG-4)."""

from functools import cached_property

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Bools, Floats, Ints
from lesionscore.metrics.metric import Tally, Weights, rank_bins, ratio

MOST_STEPS = 50
LONGEST_STEP = 2.0  # in logits. Newton's method overshoots from far away
CONVERGED = 1e-9
# Resamples put near logits together. That moves a slope by about a ten-thousandth of itself.
MOST_EXACT_VALUES = 256
BINS_A_DEVIATION = 32
DECISION_THRESHOLDS = np.arange(100) / 100


class _Groups:
    """Items in groups, each with its mean logit."""

    def __init__(self, case: Ints, truth: Bools, logit: Floats, keys: Floats) -> None:
        distinct, group = rank_bins(keys)
        self.logit = (np.bincount(group, logit) / np.bincount(group))[:, None]
        self._tally = Tally(group + len(distinct) * truth, 2 * len(distinct), case)

    def counts(self, weights: Weights) -> tuple[Floats, Floats]:
        """Of the positives, and of all items."""
        negatives, positives = np.split(self._tally(weights), 2)
        return positives, positives + negatives


class Recalibration:
    """The logistic regression of the truth on the logit of the probability (Cox, 1958).

    Right probabilities have slope 1 and intercept 0. Both are NaN without both kinds of item. So is
    the slope where one threshold parts the two kinds, since it then has no limit. No probability
    may be 0 or 1.

    >>> truth = np.array([1, 0, 0, 0, 1, 1, 1, 0], bool)
    >>> fit = Recalibration(np.arange(8), truth, np.repeat([0.1, 0.9], 4))
    >>> fit.slope(Weights.once_each(8)).round(6).tolist()
    [0.5]
    """

    def __init__(self, case: Ints, truth: Bools, probability: Floats) -> None:
        self._items = case, truth, np.log(probability) - np.log1p(-probability)

    @cached_property
    def _coarse(self) -> _Groups:
        logit = self._items[2]
        if len(np.unique(logit)) <= MOST_EXACT_VALUES:
            return _Groups(*self._items, logit)
        return _Groups(*self._items, np.floor(logit * BINS_A_DEVIATION / logit.std()))

    def _fitted(self, weights: Weights) -> Floats:
        if not len(self._items[0]):
            return np.array([weights.constant(np.nan)] * 2)
        is_estimate = weights.cases.shape[1] == 1
        groups = _Groups(*self._items, self._items[2]) if is_estimate else self._coarse
        counts = groups.counts(weights)
        return np.array([_slope(groups.logit, *counts), _intercept(groups.logit, *counts)])

    def slope(self, weights: Weights) -> Floats:
        """Under 1, the probabilities are too extreme."""
        return np.asarray(weights.once(self._fitted)[0])

    def intercept(self, weights: Weights) -> Floats:
        """With the slope held at 1. Under 0, the probabilities are too high."""
        return np.asarray(weights.once(self._fitted)[1])


def _residuals(linear: Floats, positives: Floats, items: Floats) -> tuple[Floats, Floats]:
    """Each group's observed less its expected positives, and the variance of that."""
    fitted = 1 / (1 + np.exp(-linear.clip(-500, 500)))
    expected = items * fitted
    return positives - expected, expected * (1 - fitted)


def _intercept(logit: Floats, positives: Floats, items: Floats) -> Floats:
    has_both = (positives.sum(axis=0) > 0) & ((items - positives).sum(axis=0) > 0)
    intercept = np.where(has_both, 0.0, np.nan)
    for _ in range(MOST_STEPS):
        residual, variance = _residuals(logit + intercept, positives, items)
        step = ratio(residual.sum(axis=0), variance.sum(axis=0))
        intercept += step.clip(-LONGEST_STEP, LONGEST_STEP)
        if not (np.abs(step) > CONVERGED).any():
            break
    return intercept


def _overlap(positives: Floats, negatives: Floats) -> Bools:
    """Whether each kind has an item above one of the other kind. The groups are in rising order."""

    def is_any_above(upper: Floats, lower: Floats) -> Bools:
        return np.asarray(((upper[1:] > 0) & (lower[:-1].cumsum(axis=0) > 0)).any(axis=0))

    return is_any_above(positives, negatives) & is_any_above(negatives, positives)


def _slope(logit: Floats, positives: Floats, items: Floats) -> Floats:
    spread = float(logit.std()) or 1.0
    x = (logit - logit.mean()) / spread
    powers = x ** np.arange(3)
    level, slope = np.where(_overlap(positives, items - positives), [[0.0], [0.0]], np.nan)
    for _ in range(MOST_STEPS):
        residual, variance = _residuals(level + slope * x, positives, items)
        by_level, by_slope = np.einsum("gp,gr->pr", powers[:, :2], residual)
        plain, mixed, squared = np.einsum("gp,gr->pr", powers, variance)
        steps = np.array(
            [squared * by_level - mixed * by_slope, plain * by_slope - mixed * by_level]
        )
        steps = ratio(steps, plain * squared - mixed**2)
        length = np.abs(steps).max(axis=0)
        steps /= np.maximum(length / (LONGEST_STEP + np.abs(slope)), 1)
        level += steps[0]
        slope += steps[1]
        if not (length > CONVERGED).any():
            break
    return np.asarray(np.where(length > 1e-6, np.nan, slope) / spread)


def net_benefit(truth: Bools, probability: Floats, thresholds: Floats) -> Floats:
    """TP/n − FP/n × t/(1 − t), if each item from the threshold t up is treated.

    See Vickers and Elkin (2006). To treat none has a net benefit of 0.

    >>> net_benefit(np.array([True, False]), np.array([0.9, 0.3]), np.array([0.2, 0.5])).tolist()
    [0.375, 0.5]
    """
    true, false = (
        len(scores) - np.searchsorted(scores, thresholds - ROUNDING_SLACK)
        for scores in (np.sort(probability[truth]), np.sort(probability[~truth]))
    )
    return np.asarray((true - false * thresholds / (1 - thresholds)) / len(truth))
