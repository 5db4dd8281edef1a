"""FROC and precision-recall curves (MET-6, MET-7)."""

from collections.abc import Sequence

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Bools, Floats, Ints
from lesionscore.metrics.metric import Compute, Metric, Tally, Weights, rank_bins, ratio


class Curve:
    """What is gained, in true and false positives, as the confidence threshold falls.

    `case`, `confidence`, `true` and `false` describe the gains; `lesions` is the case of each lesion to
    be found, and `cases` lists the cases that false positives are counted over.
    """

    def __init__(
        self, case: Ints, confidence: Floats, true: Floats | Bools, false: Floats | Bools, lesions: Ints, cases: Ints
    ) -> None:
        self.lesions, self.cases = lesions, cases
        negated, point = rank_bins(-confidence)
        self._thresholds = -negated
        self._false_so_far = np.bincount(point, false, len(negated)).cumsum()
        # Points between two gains in recall lie on one level line, so they can share a bin.
        bends = np.bincount(point, (true != 0) | (false < 0), len(negated)) > 0
        bins = np.cumsum(bends | np.append(True, bends[:-1]))
        count = int(bins.max(initial=0)) + 1  # bin 0 is the origin
        self._true, self._false = (Tally(bins[point], count, case, true), Tally(bins[point], count, case, false))

    def points(self, weights: Weights) -> tuple[Floats, Floats]:
        """True and false positives so far, from (0, 0) on."""
        true, false = self._true(weights), self._false(weights)
        return np.cumsum(true, axis=0, out=true), np.cumsum(false, axis=0, out=false)

    def average_precision(self, weights: Weights) -> Floats:
        """The sum of (gain in recall) × precision, with no envelope."""
        true, false = self.points(weights)
        false += true
        precision = np.divide(true, false, out=false, where=false > 0)
        return ratio(np.einsum("pr,pr->r", np.diff(true, axis=0), precision[1:]), weights.total(self.lesions))

    def partial_average_precision(self, weights: Weights, low: float, high: float) -> Floats:
        """The same sum between two recalls, as a share of its largest possible value."""
        true, false = self.points(weights)
        recall = ratio(true, weights.total(self.lesions))
        gains = np.diff(recall.clip(low, high), axis=0)
        area = (gains * np.nan_to_num(ratio(true, true + false))[1:]).sum(axis=0) / (high - low)
        return np.where(np.isnan(recall[0]), np.nan, area)

    def sensitivity_at(self, weights: Weights, levels: Sequence[float]) -> Floats:
        """One row a level of false positives per case: linear between points, the top of a step, flat after."""
        true, false = self.points(weights)
        columns, last = np.arange(true.shape[1]), len(true) - 1
        cases, found = weights.total(self.cases), []
        for level in levels:
            allowed = level * cases
            before = last - (false[::-1] <= allowed + ROUNDING_SLACK).argmax(axis=0)
            after = np.minimum(before + 1, last)
            run = false[after, columns] - false[before, columns]
            share = np.nan_to_num(ratio(allowed - false[before, columns], run)).clip(0, 1)
            found.append(true[before, columns] + share * (true[after, columns] - true[before, columns]))
        return ratio(np.array(found), weights.total(self.lesions))

    def precision_at(self, weights: Weights, recalls: Sequence[float]) -> Floats:
        """One row a recall: the precision where it is first reached, or 0 if it never is."""
        true, false = self.points(weights)
        columns, lesions, found = np.arange(true.shape[1]), weights.total(self.lesions), []
        for recall in recalls:
            at = (true >= recall * lesions - ROUNDING_SLACK).argmax(axis=0)
            found.append(np.nan_to_num(ratio(true[at, columns], true[at, columns] + false[at, columns])))
        return np.where(lesions > 0, found, np.nan)

    def threshold_at(self, level: float) -> float | None:
        """The lowest confidence at which false positives per case stay within the level."""
        within = np.flatnonzero(self._false_so_far <= level * len(self.cases) + ROUNDING_SLACK)
        return float(self._thresholds[within[-1]]) if len(within) else None

    def froc_metrics(self, levels: Sequence[float]) -> list[Metric]:
        """`cpm`, then the sensitivity at each of its levels."""

        def table(weights: Weights) -> Floats:
            return self.sensitivity_at(weights, levels)

        def at(index: int, level: float) -> Metric:
            return Metric(
                f"sensitivity_at_{level:g}_fp",
                lambda weights: weights.once(table)[index],
                self.lesions,
                "MET-7",
                notes={"threshold": self.threshold_at(level)},
            )

        cpm = Metric("cpm", lambda weights: weights.once(table).mean(axis=0), self.lesions, "MET-7")
        return [cpm, *(at(index, level) for index, level in enumerate(levels))]


def count_metrics(found: Ints, missed: Ints, false: Ints, cases: Ints, prefix: str = "") -> list[Metric]:
    """MET-5, from the case of each true positive, miss and false positive."""
    lesions, marks = np.concatenate([found, missed]), np.concatenate([found, false])

    def share(part: Ints, whole: Ints, factor: float = 1.0) -> Compute:
        return lambda weights: factor * ratio(weights.total(part), weights.total(whole))

    return [
        Metric(f"{prefix}sensitivity", share(found, lesions), lesions, "MET-5"),
        Metric(f"{prefix}ppv", share(found, marks), marks, "MET-5", undefined="no prediction was scored"),
        Metric(f"{prefix}f1", share(found, np.concatenate([lesions, marks]), 2), np.append(lesions, false), "MET-5"),
        Metric(f"{prefix}fp_per_case", share(false, cases), cases, "MET-5", unit="per case"),
    ]
