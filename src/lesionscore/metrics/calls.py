"""The figures of one yes-or-no question about each case (MET-20, MET-21, DIAG-2 to DIAG-4)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Bools, Floats, Ints
from lesionscore.messages import Message
from lesionscore.metrics.calibration import BRIER, ECE, calibration_metrics
from lesionscore.metrics.classification import ranking_curve
from lesionscore.metrics.curves import Curve
from lesionscore.metrics.definition import CASE, COEFFICIENT, CORRELATION, Definition
from lesionscore.metrics.figure import Confusion, Figure
from lesionscore.metrics.metric import Compute, Metric, Ranking, Tally, Weights, not_tested, ratio
from lesionscore.metrics.recalibration import DECISION_THRESHOLDS, Recalibration, net_benefit
from lesionscore.rules.values import SharedValues

SIDES = ("positive", "negative")
ONE_KIND = Message("the cases are all positive or all negative")
NO_THRESHOLD = Message("the scores are no probabilities, and no threshold is given")
NO_PROBABILITIES = Message("the scores are no probabilities")
NO_SLOPE = Message("one threshold parts the positive cases from the negative ones")
NO_SLOPE_BETWEEN = Message(
    "probabilities of 0 and 1 are left out, and one threshold parts the other cases"
)

AUC = Definition("auc", "DIAG-2")
AUC_PR = Definition("auc_pr", "DIAG-2")
SENSITIVITY = Definition("sensitivity", "DIAG-3", partner="specificity", is_proportion=True)
SPECIFICITY = Definition("specificity", "DIAG-3", is_proportion=True)
PPV = Definition("ppv", "DIAG-3", partner="npv", is_proportion=True)
NPV = Definition("npv", "DIAG-3", is_proportion=True)
F1 = Definition("f1", "DIAG-3")
MCC = Definition("mcc", "DIAG-3", CORRELATION)
ACCURACY = Definition("accuracy", "DIAG-3", is_proportion=True)
BALANCED_ACCURACY = Definition("balanced_accuracy", "DIAG-3")
SLOPE = Definition("calibration_slope", "DIAG-4", COEFFICIENT, "neither", is_signed=True, ideal=1)
INTERCEPT = replace(SLOPE, name="calibration_intercept", ideal=0)
OF_MET_20 = (AUC, SENSITIVITY, SPECIFICITY, PPV, NPV)


def named(definition: Definition, subject: str) -> Definition:
    """A figure of one finding. Those of a class, `finding.class`, belong to its finding.

    >>> named(AUC, "case").clause, named(AUC, "type.mel").name, named(AUC, "type.mel").subject
    ('MET-20', 'type.mel_auc', 'type')
    """
    clause = "MET-20" if subject == CASE and definition in OF_MET_20 else definition.clause
    finding = subject.partition(".")[0]
    return replace(definition.prefixed(f"{subject}_"), clause=clause, subject=finding)


def matthews(tp: Floats, fn: Floats, fp: Floats, tn: Floats) -> Floats:
    """The correlation of calls and truth. Calls that are all alike give 0."""
    of_truth = (tp + fn) * (fp + tn)
    value = ratio(tp * tn - fp * fn, np.sqrt(of_truth * (tp + fp) * (fn + tn)))
    return np.where(of_truth > 0, np.nan_to_num(value), np.nan)


FORMULAS: dict[Definition, Callable[[Floats, Floats, Floats, Floats], Floats]] = {
    SENSITIVITY: lambda tp, fn, fp, tn: ratio(tp, tp + fn),
    SPECIFICITY: lambda tp, fn, fp, tn: ratio(tn, tn + fp),
    PPV: lambda tp, fn, fp, tn: ratio(tp, tp + fp),
    NPV: lambda tp, fn, fp, tn: ratio(tn, tn + fn),
    F1: lambda tp, fn, fp, tn: ratio(2 * tp, 2 * tp + fp + fn),
    MCC: matthews,
    ACCURACY: lambda tp, fn, fp, tn: ratio(tp + tn, tp + fn + fp + tn),
    BALANCED_ACCURACY: lambda tp, fn, fp, tn: (ratio(tp, tp + fn) + ratio(tn, tn + fp)) / 2,
}


@dataclass(frozen=True, eq=False)
class Calls:
    """For each case, the truth and what the model made of it.

    Sensitivity and specificity are the shares of positive and negative cases that were called
    rightly. PPV and NPV are the shares of positive and negative calls that were right. Each is
    undefined where there is no such case or call, and the AUC where either kind of case is absent.

    >>> truth, score = np.array([True, True, False]), np.array([0.9, 0.0, 0.4])
    >>> calls = Calls(np.arange(3), truth, score, score > 0)
    >>> {m.name: float(m(Weights.once_each(3))[0]) for m in [calls.auc, *calls.at_threshold()[:2]]}
    {'case_auc': 0.5, 'case_sensitivity': 0.5, 'case_specificity': 0.0}
    """

    case: Ints
    is_positive: Bools
    score: Floats  # infinite for a case that was not delivered, on the wrong side
    is_called: Bools | None  # None where nothing says at which score a case is called
    subject: str = CASE

    @classmethod
    def of_no_case(cls, subject: str) -> "Calls":
        """Its metrics have their names, and no value."""
        nothing = np.empty(0, bool)
        return cls(np.empty(0, np.int64), nothing, np.empty(0), nothing, subject)

    @classmethod
    def with_absent_wrong(
        cls, case: Ints, is_positive: Bools, score: Floats, is_called: Bools | None, subject: str
    ) -> "Calls":
        """A case whose score is NaN ranks last if it is positive, and first if it is negative."""
        is_absent = np.isnan(score)
        if is_absent.any():
            score = np.where(is_absent, np.where(is_positive, -np.inf, np.inf), score)
            is_called = None if is_called is None else np.where(is_absent, ~is_positive, is_called)
        return cls(case, is_positive, score, is_called, subject)

    def among(self, kept: Bools) -> "Calls":
        """Some of the cases."""
        is_called = None if self.is_called is None else self.is_called[kept]
        parts = self.case[kept], self.is_positive[kept], self.score[kept]
        return Calls(*parts, is_called, self.subject)

    @cached_property
    def is_answered(self) -> Bools:
        return np.isfinite(self.score)

    @cached_property
    def has_probabilities(self) -> bool:
        """DIAG-2: whether every score lies from 0 to 1."""
        given = self.score[self.is_answered]
        return bool(((given >= 0) & (given <= 1)).all())

    @cached_property
    def curve(self) -> Curve:
        return ranking_curve(self.case, self.is_positive, self.score)

    @cached_property
    def _kinds(self) -> tuple[Ints, Ints]:
        return self.case[self.is_positive], self.case[~self.is_positive]

    def _has_both(self, weights: Weights) -> Bools:
        return (weights.total(self._kinds[0]) > 0) & (weights.total(self._kinds[1]) > 0)

    def _of_both_kinds(self, definition: Definition, compute: Compute) -> Metric:
        if not len(self.case):
            return not_tested(named(definition, self.subject))
        return Metric(
            named(definition, self.subject),
            compute,
            self.case,
            ONE_KIND,
            self._has_both,
            rarer_class=min(self._kinds, key=len),
        )

    @cached_property
    def auc(self) -> Metric:
        ranking = Ranking(self.case, self.is_positive, self.score)
        return replace(self._of_both_kinds(AUC, self.curve.roc_area), ranking=ranking)

    @cached_property
    def auc_pr(self) -> Metric:
        return self._of_both_kinds(AUC_PR, self.curve.average_precision)

    # DIAG-3

    @cached_property
    def _cell(self) -> Ints:
        """0 to 3, for TP, FN, FP and TN."""
        assert self.is_called is not None
        return (2 * ~self.is_positive + ~self.is_called).astype(np.int8)

    @cached_property
    def _table(self) -> Tally:
        return Tally(self._cell, 4, self.case)

    def _by(self, definition: Definition, weights: Weights) -> Floats:
        return FORMULAS[definition](*weights.once(self._table))

    def _add_confusion(self, figure: Figure) -> None:
        answered = np.bincount(self._cell[self.is_answered], minlength=4).reshape(2, 2)
        unanswered = np.bincount(~self.is_positive[~self.is_answered], minlength=2)
        figure.confusion = Confusion(list(SIDES), np.column_stack([answered, unanswered]).tolist())

    def at_threshold(self) -> list[Metric]:
        """The four shares, and then F1, MCC, accuracy and balanced accuracy."""
        if not len(self.case):
            return [not_tested(named(each, self.subject)) for each in FORMULAS]
        if self.is_called is None:
            unknown = (not_tested(named(each, self.subject), NO_THRESHOLD) for each in FORMULAS)
            return [replace(metric, sample=self.case) for metric in unknown]

        def share(definition: Definition, sample: Ints, reason: str) -> Metric:
            compute = partial(self._by, definition)
            return Metric(named(definition, self.subject), compute, sample, reason)

        def of_both(definition: Definition) -> Metric:
            return self._of_both_kinds(definition, partial(self._by, definition))

        positives, negatives = self._kinds
        return [
            share(SENSITIVITY, positives, Message("no case is positive")),
            share(SPECIFICITY, negatives, Message("no case is negative")),
            share(PPV, self.case[self.is_called], Message("no case was called positive")),
            share(NPV, self.case[~self.is_called], Message("no case was called negative")),
            of_both(F1),
            of_both(MCC),
            replace(share(ACCURACY, self.case, ONE_KIND), annotate=self._add_confusion),
            of_both(BALANCED_ACCURACY),
        ]

    def at_levels(self, values: SharedValues) -> list[Metric]:
        """The sensitivity at each chosen specificity, and the reverse, with their thresholds."""

        def sensitivity(level: float, weights: Weights) -> Floats:
            return np.asarray(self.curve.sensitivity_within(weights, [1 - level])[0])

        def specificity(level: float, weights: Weights) -> Floats:
            return self.curve.specificity_from(weights, level)

        metrics = []
        for level in values.specificity_levels:
            definition = Definition(f"sensitivity_at_{100 * level:g}_specificity", "DIAG-3")
            metric = self._of_both_kinds(definition, partial(sensitivity, level))
            metrics.append(replace(metric, annotate=partial(self._add_threshold, None)))
        for level in values.sensitivity_levels:
            definition = Definition(f"specificity_at_{100 * level:g}_sensitivity", "DIAG-3")
            metric = self._of_both_kinds(definition, partial(specificity, level))
            metrics.append(replace(metric, annotate=partial(self._add_threshold, level)))
        return metrics

    def _add_threshold(self, sensitivity: float | None, figure: Figure) -> None:
        """The highest score that reaches a sensitivity; by default, the figure's own."""
        falling = np.sort(self.score[self.is_positive])[::-1]
        wanted = (figure.value or 0) if sensitivity is None else sensitivity
        found = int(np.ceil(wanted * len(falling) * (1 - ROUNDING_SLACK)))
        is_known = found > 0 and np.isfinite(falling[found - 1])
        figure.threshold = float(falling[found - 1]) if is_known else None

    # MET-21 and DIAG-4

    def calibration(self) -> list[Metric]:
        """The Brier score and calibration error, and then the slope and the intercept."""
        definitions = [named(each, self.subject) for each in (BRIER, ECE, SLOPE, INTERCEPT)]
        if not len(self.case):
            return list(map(not_tested, definitions))
        if not self.has_probabilities:
            unknown = (not_tested(each, NO_PROBABILITIES) for each in definitions)
            return [replace(metric, sample=self.case) for metric in unknown]
        errors = calibration_metrics(definitions[:2], self.case, self.is_positive, self.score)
        # Neither 0 and 1 nor an absent answer have a logit. The two errors above count them.
        has_a_logit = (self.score > 0) & (self.score < 1)
        given = self if has_a_logit.all() else self.among(has_a_logit)
        if not has_a_logit.any():
            unknown = (not_tested(each, NO_PROBABILITIES) for each in definitions[2:])
            return [*errors, *(replace(metric, sample=self.case) for metric in unknown)]
        fit = Recalibration(given.case, given.is_positive, given.score)
        slope = given._of_both_kinds(SLOPE, fit.slope)
        if all(map(len, given._kinds)):
            slope = replace(slope, undefined=NO_SLOPE if given is self else NO_SLOPE_BETWEEN)
        return [*errors, slope, given._of_both_kinds(INTERCEPT, fit.intercept)]

    def net_benefits(self, thresholds: Floats = DECISION_THRESHOLDS) -> Sequence[Floats]:
        """Of the model, and of treating all."""
        return [
            net_benefit(self.is_positive, score, thresholds)
            for score in (self.score, np.ones(len(self.case)))
        ]
