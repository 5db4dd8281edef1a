"""Metrics of the attributes in the penalty graph, with the SAFE figures beside them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import ROUNDING_SLACK, Bools, Floats, Ints
from lesionscore.matching.outcomes import Matched, cases_of
from lesionscore.matching.penalties import SCORED, carries, columns_of
from lesionscore.metrics.classification import (
    Area,
    farthest_grade,
    one_vs_rest,
    pr_area,
    quadratic_kappa,
    roc_area,
    set_f1,
)
from lesionscore.metrics.metric import SHARE, Compute, Metric, Weights
from lesionscore.metrics.summaries import mean, median
from lesionscore.rules.model import Rules

KAPPA, ERROR = "kappa", "relative error"
CHANCE = 0.5


class Sample:
    """Reference lesions with one attribute's truth, and what was said of it after the penalties."""

    def __init__(
        self, rules: Rules, name: str, rows: pl.DataFrame, predictions: pl.DataFrame
    ) -> None:
        self.rules, self.attribute, self.case = rules, rules.attributes[name], cases_of(rows)
        fate = rows[f"fate.{name}"]
        self.zero: Bools = (fate == "zero").to_numpy()
        columns = columns_of(name, self.attribute, predicted=True)
        self.said: Floats = np.zeros((len(rows), len(columns)))
        if columns[0] in predictions.columns:
            self.said[:] = (
                predictions.select(columns).gather(rows["partner"]).fill_null(0.0).to_numpy()
            )
        self.said[self.zero] = 0.0
        self.said[(fate == "chance").to_numpy()] = CHANCE
        columns = columns_of(name, self.attribute, predicted=False)
        self.truth: Floats = np.zeros((len(rows), len(columns)))
        if len(rows):
            places = {label: place for place, label in enumerate(self.attribute.classes)}
            is_class = self.attribute.kind in ("class", "grade")
            self.truth[:] = rows.select(
                pl.col(name).replace_strict(places) if is_class else columns
            ).to_numpy()

    @property
    def true_class(self) -> Ints:
        return self.truth[:, 0].astype(np.int64)

    @property
    def called_class(self) -> Ints:
        """-1 where nothing was called, which is always wrong."""
        if self.attribute.kind == "binary":
            return np.where(self.zero, -1, self.said[:, 0] >= self.rules["binary_cut"])
        return np.where(self.said.any(axis=1), self.said.argmax(axis=1), -1)

    @property
    def errors(self) -> Floats:
        return np.abs(self.said[:, 0] - self.truth[:, 0]) / self.truth[:, 0]

    def credit(self) -> Floats:
        """How right each lesion's own answer is, from 0 to 1."""
        if self.attribute.kind == "measurement":
            return np.asarray((1 - self.errors).clip(0))
        if self.attribute.kind == "multilabel":
            right = set_f1(self.truth > 0, self.said >= self.rules["binary_cut"])
        elif self.attribute.kind == "keypoint":
            right = (
                np.linalg.norm(self.said - self.truth, axis=1)
                <= self.rules["keypoint_tolerance_mm"] + ROUNDING_SLACK
            )
        else:
            right = self.called_class == self.true_class
        return np.where(self.zero, 0.0, right)

    def _area(self, area: Area) -> Compute:
        if self.attribute.kind == "binary":
            return area(self.case, self.true_class == 1, self.said[:, 0])
        return one_vs_rest(area, self.case, self.true_class, self.said)

    def compute(self, metric: str) -> Compute:
        if metric in ("auc", "auc_pr"):
            return self._area(roc_area if metric == "auc" else pr_area)
        if metric == "kappa":
            farthest = farthest_grade(self.true_class, len(self.attribute.classes))
            return quadratic_kappa(
                self.case,
                self.true_class,
                np.where(self.called_class < 0, farthest, self.called_class),
            )
        if metric in ("error", "mean_error"):
            return (median if metric == "error" else mean)(self.case, self.errors)
        return mean(self.case, self.credit())

    def allows(self, metric: str) -> Callable[[Weights], Bools]:
        """Where a perfect submission would have a value."""
        if metric in ("auc", "kappa"):
            classes = [self.case[self.true_class == label] for label in np.unique(self.true_class)]
            return lambda weights: (
                sum((weights.total(case) > 0 for case in classes), weights.constant(0)) > 1
            )
        needs_positive = metric == "auc_pr" and self.attribute.kind == "binary"
        needed = self.case[self.true_class == 1] if needs_positive else self.case
        return lambda weights: weights.total(needed) > 0


def undelivered(rules: Rules, matched: Matched) -> list[str]:
    """Attributes that are labelled, but that no prediction carries (GEN-11)."""
    return [
        edge.end
        for edge in rules.graph
        if edge.end in rules.delivered
        and matched.reference[f"fate.{edge.end}"].is_not_null().any()
        and not carries(rules, matched.predictions, edge.end, predicted=True).any()
    ]


def attribute_metrics(rules: Rules, matched: Matched) -> Iterator[Metric]:
    never_given = undelivered(rules, matched)
    for edge in rules.graph:
        name, fate = edge.end, pl.col(f"fate.{edge.end}")
        if name not in rules.attributes:
            continue
        labelled = matched.reference.filter(fate.is_not_null())
        rows = labelled.filter(fate != "excluded")
        if rules.attributes[name].kind == "overlap":
            yield _overlap(name, edge.clause, rows, labelled)
        else:
            for metric in _figures(rules, name, rows, labelled, matched.predictions):
                yield _worst(metric, cases_of(labelled)) if name in never_given else metric
        if edge.miss == "excluded":
            kept = (labelled[f"fate.{name}"] != "excluded").to_numpy()
            yield Metric(
                f"{name}_coverage", mean(cases_of(labelled), kept), cases_of(labelled), "SAFE-1"
            )


def _overlap(name: str, clause: str, rows: pl.DataFrame, labelled: pl.DataFrame) -> Metric:
    value = pl.when(pl.col(f"fate.{name}") == SCORED).then(
        "iou" if name.endswith("iou") else "dice"
    )
    values = rows.select(value.fill_null(0.0)).to_series().to_numpy()
    return over_matches(name, clause, cases_of(rows), values, cases_of(labelled))


def over_matches(
    name: str, clause: str, case: Ints, values: Floats, lesions: Ints, unit: str = SHARE
) -> Metric:
    """A mean that is tested wherever there are `lesions`, even if none of them was found."""
    return Metric(
        name,
        mean(case, values),
        case,
        clause,
        unit,
        "no lesion was matched",
        lambda weights: weights.total(lesions) > 0,
    )


def _figures(
    rules: Rules, name: str, rows: pl.DataFrame, labelled: pl.DataFrame, predictions: pl.DataFrame
) -> Iterator[Metric]:
    attribute = rules.attributes[name]
    sample, whole = (
        Sample(rules, name, rows, predictions),
        Sample(rules, name, labelled, predictions),
    )

    def figure(suffix: str, metric: str, of: Sample, clause: str) -> Metric:
        unit = KAPPA if metric == "kappa" else ERROR if "error" in metric else SHARE
        reason = (
            "the sample holds one class only"
            if len(of.case)
            else "no lesion of the sample was found"
        )
        return Metric(
            f"{name}_{suffix}",
            of.compute(metric),
            of.case,
            clause,
            unit,
            reason,
            whole.allows(metric),
        )

    for metric in attribute.metrics:
        yield figure(metric, metric, sample, attribute.clause)
    if "error" in attribute.metrics:
        yield figure("mean_error", "mean_error", sample, "SAFE-4")
    if {"auc", "auc_pr"} & set(attribute.metrics):
        yield figure(
            "matched_auc",
            "auc",
            Sample(rules, name, rows.filter(outcome="tp"), predictions),
            "SAFE-2",
        )


def _worst(metric: Metric, labelled: Ints) -> Metric:
    worst = 1.0 if metric.unit == ERROR else 0.0
    return replace(metric, compute=mean(labelled, np.full(len(labelled), worst)), sample=labelled)
