"""FROC and precision-recall curves (MET-6, MET-7)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Bools, Floats, Ints
from lesionscore.metrics.metric import Tally, Weights, rank_bins, ratio

BLOCK_CELLS = 2**14  # small enough for the processor's cache


class _Tallies(NamedTuple):
    true: Tally
    false: Tally
    tied: Tally  # the false positives that tie with a gain in recall

    def within(self, only: Bools) -> "_Tallies":
        """Without the bins where a subgroup gains nothing, so that its cost follows its size."""
        items = [tally.items_of(only) for tally in self]
        used = np.unique(np.concatenate([[0], *(bins for bins, _, _ in items)]))
        return _Tallies(
            *(
                Tally(np.searchsorted(used, bins), len(used), case, values)
                for bins, case, values in items
            )
        )


class Curve:
    """What is gained, in true and false positives, as the confidence threshold falls.

    `case`, `confidence`, `true` and `false` describe the gains. `lesions` is the case of each
    lesion to be found, and `cases` lists the cases that false positives are counted over.

    Without a lesion, every figure is NaN. Without a prediction, each is 0. Here one of two lesions
    is found at confidence 0.8, below a false positive at 0.9:

    >>> case, true = np.array([0, 0]), np.array([False, True])
    >>> curve = Curve(case, np.array([0.9, 0.8]), true, ~true, case, np.array([0]))
    >>> curve.average_precision(Weights.once_each(1)).tolist()
    [0.25]
    >>> curve.sensitivity_at(Weights.once_each(1), [0.5, 1]).tolist()
    [[0.0], [0.5]]
    """

    def __init__(
        self,
        case: Ints,
        confidence: Floats,
        true: Floats | Bools,
        false: Floats | Bools,
        lesions: Ints,
        cases: Ints,
    ) -> None:
        self.lesions = lesions
        self.cases = cases
        negated, point = rank_bins(-confidence)
        self._thresholds = -negated
        self._false_so_far = np.bincount(point, false, len(negated)).cumsum()
        # The curve is level between two gains in recall, so those points join the next gain's bin.
        bends = np.bincount(point, (true != 0) | (false < 0), len(negated)) > 0
        bins = (1 + np.cumsum(bends) - bends)[point]  # bin 0 is the origin
        count = int(bins.max(initial=0)) + 1
        amounts = true, false, false * bends[point]
        self._whole = _Tallies(*(Tally(bins, count, case, each) for each in amounts))
        self._false_only_rises = not (false < 0).any()

    def points(self, weights: Weights) -> tuple[Floats, Floats]:
        """True and false positives so far, from (0, 0) on.

        Callers share the arrays, and must not change them.
        """
        return weights.latest(self._accumulated)

    def _tallies(self, weights: Weights) -> _Tallies:
        return weights.part.once(self._whole.within) if weights.part else self._whole

    def _accumulated(self, weights: Weights) -> tuple[Floats, Floats]:
        tallies = self._tallies(weights)
        true, false = tallies.true(weights), tallies.false(weights)
        return np.cumsum(true, axis=0, out=true), np.cumsum(false, axis=0, out=false)

    def average_precision(self, weights: Weights) -> Floats:
        """The sum of (gain in recall) × precision, with no envelope."""
        true, false = self.points(weights)
        area = weights.constant(0.0)
        step = max(1, BLOCK_CELLS // len(area))
        for start in range(0, len(true) - 1, step):
            found = true[start : start + step + 1]
            marks = false[start + 1 : start + step + 1]
            area += np.einsum(
                "pr,pr->r", found[1:] - found[:-1], found[1:] / np.maximum(found[1:] + marks, 1)
            )
        return ratio(area, weights.total(self.lesions))

    def roc_area(self, weights: Weights) -> Floats:
        """Where each item is a true or a false positive: the area under the ROC curve."""
        true, false = self.points(weights)
        outranked = false[-1] - false[1:] + self._tallies(weights).tied(weights)[1:] / 2
        area = np.einsum("pr,pr->r", true[1:] - true[:-1], outranked)
        return ratio(area, true[-1] * false[-1])

    def sensitivity_within(self, weights: Weights, false_shares: Sequence[float]) -> Floats:
        """One row a share: the best sensitivity of a threshold that calls no more negatives."""
        true, false = self.points(weights)
        allowed = np.multiply.outer(np.array(false_shares, np.float64), false[-1])
        row = _last_within(false, allowed + ROUNDING_SLACK)
        return ratio(np.take_along_axis(true, row, axis=0), true[-1] * (false[-1] > 0))

    def specificity_from(self, weights: Weights, sensitivity: float) -> Floats:
        """The best specificity of a threshold that reaches this sensitivity."""
        true, false = self.points(weights)
        row = (true >= sensitivity * true[-1] - ROUNDING_SLACK).argmax(axis=0)
        return 1 - ratio(false[row, np.arange(len(row))], false[-1] * (true[-1] > 0))

    def best_precision_from(self, weights: Weights, recall: float) -> Floats:
        """The highest precision of a threshold that reaches this recall."""
        true, false = self.points(weights)
        reaches = true >= recall * true[-1] - ROUNDING_SLACK
        best = (reaches * np.nan_to_num(ratio(true, true + false))).max(axis=0)
        return np.where(true[-1] > 0, best, np.nan)

    def partial_average_precision(self, weights: Weights, low: float, high: float) -> Floats:
        """The same sum between two recalls, as a share of its largest possible value."""
        true, false = self.points(weights)
        recall = ratio(true, weights.total(self.lesions))
        gains = np.diff(recall.clip(low, high), axis=0)
        area = (gains * np.nan_to_num(ratio(true, true + false))[1:]).sum(axis=0) / (high - low)
        return np.where(np.isnan(recall[0]), np.nan, area)

    def sensitivity_at(self, weights: Weights, levels: Sequence[float]) -> Floats:
        """One row for each level of false positives per case.

        The curve is linear between points and flat after the last. At a step, the top counts.
        """
        true, false = self.points(weights)
        allowed = np.multiply.outer(np.array(levels, np.float64), weights.total(self.cases))
        columns = np.arange(true.shape[1])
        rising = false if self._false_only_rises else np.minimum.accumulate(false[::-1])[::-1]
        before = _last_within(rising, allowed + ROUNDING_SLACK)
        after = np.minimum(before + 1, len(true) - 1)
        # Only false positives that tie with the next gain make the line slope.
        slope = self._tallies(weights).tied(weights)[after, columns].clip(0)
        share = np.nan_to_num(ratio(allowed - false[after, columns] + slope, slope)).clip(0, 1)
        found = true[before, columns] + share * (true[after, columns] - true[before, columns])
        return ratio(found, weights.total(self.lesions))

    def precision_at(self, weights: Weights, recalls: Sequence[float]) -> Floats:
        """One row a recall: the precision where it is first reached, or 0 if it never is."""
        true, false = self.points(weights)
        columns = np.arange(true.shape[1])
        lesions = weights.total(self.lesions)
        found = []
        for recall in recalls:
            at = (true >= recall * lesions - ROUNDING_SLACK).argmax(axis=0)
            found.append(
                np.nan_to_num(ratio(true[at, columns], true[at, columns] + false[at, columns]))
            )
        return np.where(lesions > 0, found, np.nan)

    def threshold_at(self, level: float) -> float | None:
        """The lowest confidence at which false positives per case stay within the level."""
        within = np.flatnonzero(self._false_so_far <= level * len(self.cases) + ROUNDING_SLACK)
        return float(self._thresholds[within[-1]]) if len(within) else None


def _last_within(rising: Floats, limits: Floats) -> Ints:
    """The last row that does not exceed each limit, by binary search in all columns at once."""
    row = np.zeros(limits.shape, np.int64)
    columns = np.arange(rising.shape[1])
    for power in reversed(range(len(rising).bit_length())):
        further = np.minimum(row + 2**power, len(rising) - 1)
        row = np.where(rising[further, columns] <= limits, further, row)
    return row
