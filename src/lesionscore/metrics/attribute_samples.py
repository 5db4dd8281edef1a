"""One attribute's truth, and what was said of it once the penalties are applied."""

from collections.abc import Callable

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import ROUNDING_SLACK, Bools, Floats, Ints
from lesionscore.matching.columns import PENALTY, attribute_columns
from lesionscore.matching.outcomes import cases_of
from lesionscore.metrics.calibration import brier_score, calibration_error
from lesionscore.metrics.calls import SIDES
from lesionscore.metrics.classification import (
    Area,
    confusion_of,
    farthest_grade,
    one_vs_rest,
    pr_area,
    quadratic_kappa,
    roc_area,
    set_f1,
)
from lesionscore.metrics.figure import Confusion
from lesionscore.metrics.metric import Compute, Weights
from lesionscore.metrics.summaries import mean, median
from lesionscore.rules.model import Rules

CHANCE = 0.5
NO_CALL = -1  # always wrong


class Sample:
    """Some reference lesions, with one row of `truth` and one of `answers` for each."""

    def __init__(
        self, rules: Rules, name: str, lesions: pl.DataFrame, predictions: pl.DataFrame
    ) -> None:
        self._values = rules.shared
        self._attribute = rules.attributes[name]
        self.case = cases_of(lesions)
        penalty = lesions[PENALTY + name]
        self._is_zero: Bools = (penalty == "zero").to_numpy()

        columns = attribute_columns(name, self._attribute, predicted=True)
        self.answers: Floats = np.zeros((len(lesions), len(columns)))
        if columns[0] in predictions.columns:
            partners = predictions.select(columns).gather(lesions["partner"])
            self.answers[:] = partners.fill_null(0.0).to_numpy()
        self.answers[self._is_zero] = 0.0
        self.answers[(penalty == "chance").to_numpy()] = CHANCE

        columns = attribute_columns(name, self._attribute, predicted=False)
        self.truth: Floats = np.zeros((len(lesions), len(columns)))
        if len(lesions) and self._attribute.kind in ("class", "grade"):
            places = {label: place for place, label in enumerate(self._attribute.classes)}
            self.truth[:, 0] = lesions[columns[0]].replace_strict(places).to_numpy()
        elif len(lesions):
            self.truth[:] = lesions.select(columns).to_numpy()

    @property
    def true_class(self) -> Ints:
        return self.truth[:, 0].astype(np.int64)

    @property
    def rarer_class(self) -> Ints:
        """The cases of the lesions that are not of the commonest class."""
        commonest = int(np.bincount(self.true_class, minlength=1).argmax())
        return np.asarray(self.case[self.true_class != commonest])

    @property
    def called_class(self) -> Ints:
        """MET-9: by the cut, or the most probable class. The first listed wins a tie."""
        if self._attribute.kind == "binary":
            return np.where(self._is_zero, NO_CALL, self.answers[:, 0] >= self._values.binary_cut)
        return np.where(self.answers.any(axis=1), self.answers.argmax(axis=1), NO_CALL)

    def confusion(self) -> Confusion:
        """DIAG-3. A lesion that was missed, or has no answer, is in the last column."""
        if self._attribute.kind != "binary":
            return confusion_of(list(self._attribute.classes), self.true_class, self.called_class)
        # The positive class comes first. `NO_CALL` becomes 2, which is no class either.
        return confusion_of(SIDES, 1 - self.true_class, 1 - self.called_class)

    @property
    def errors(self) -> Floats:
        """MET-10: each measurement's absolute error, as a share of the true value."""
        return np.abs(self.answers[:, 0] - self.truth[:, 0]) / self.truth[:, 0]

    @property
    def is_wrong(self) -> Bools:
        """Whether each lesion's answer falls short."""
        return self.errors > 0 if self._attribute.kind == "measurement" else self._credit() < 1

    def _credit(self) -> Floats:
        """How right each lesion's answer is, from 0 to 1."""
        if self._attribute.kind == "multilabel":
            credit = set_f1(self.truth > 0, self.answers >= self._values.binary_cut)
        elif self._attribute.kind == "keypoint":
            distance = np.linalg.norm(self.answers - self.truth, axis=1)
            credit = distance <= self._values.keypoint_tolerance_mm + ROUNDING_SLACK
        else:
            credit = self.called_class == self.true_class
        return np.where(self._is_zero, 0.0, credit)

    def _area(self, area: Area) -> Compute:
        if self._attribute.kind == "binary":
            return area(self.case, self.true_class == 1, self.answers[:, 0])
        return one_vs_rest(area, self.case, self.true_class, self.answers)

    def compute(self, statistic: str) -> Compute:
        """One of the statistics that a rule file can name, or that stand beside those."""
        match statistic:
            case "auc":
                return self._area(roc_area)
            case "auc_pr":
                return self._area(pr_area)
            case "brier":
                return self._area(brier_score)
            case "ece":
                return self._area(calibration_error)
            case "kappa":
                farthest = farthest_grade(self.true_class, len(self._attribute.classes))
                called = np.where(self.called_class == NO_CALL, farthest, self.called_class)
                return quadratic_kappa(self.case, self.true_class, called)
            case "error":
                return median(self.case, self.errors)
            case "mean_error":
                return mean(self.case, self.errors)
        return mean(self.case, self._credit())

    def allows(self, statistic: str) -> Callable[[Weights], Bools]:
        """Where a perfect submission would have a value."""
        if statistic in ("auc", "kappa"):
            classes = [self.case[self.true_class == label] for label in np.unique(self.true_class)]

            def has_two_classes(weights: Weights) -> Bools:
                present = (weights.total(case) > 0 for case in classes)
                return sum(present, weights.constant(0)) > 1

            return has_two_classes
        needs_a_positive = statistic == "auc_pr" and self._attribute.kind == "binary"
        needed = self.case[self.true_class == 1] if needs_a_positive else self.case
        return lambda weights: weights.total(needed) > 0
