"""The metrics of the attributes in the penalty graph, with the SAFE figures beside them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lesionscore.matching.columns import PENALTY
from lesionscore.matching.outcomes import Matched, cases_of
from lesionscore.matching.penalties import SCORED, carries
from lesionscore.messages import Message
from lesionscore.metrics.attribute_samples import Sample
from lesionscore.metrics.calibration import BRIER, ECE, reliability_curve
from lesionscore.metrics.definition import ERROR, KAPPA, Definition
from lesionscore.metrics.detection import over_matches
from lesionscore.metrics.figure import Figure
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean
from lesionscore.rules.model import Edge, Rules

OVERLAP = "overlap"
COVERAGE = "coverage"
MATCHED_AUC = "matched_auc"


@dataclass(frozen=True)
class AttributeFigure:
    """Which statistic of which attribute a metric is."""

    definition: Definition
    attribute: str
    statistic: str


def attribute_figures(rules: Rules) -> list[AttributeFigure]:
    """Every metric that the graph gives, in its order. It needs no data."""
    return [
        AttributeFigure(definition, edge.end, statistic)
        for edge in rules.graph
        if edge.end in rules.attributes
        for statistic, definition in _definitions(rules, edge)
    ]


def _definitions(rules: Rules, edge: Edge) -> Iterator[tuple[str, Definition]]:
    name = edge.end
    attribute = rules.attributes[edge.end]
    if attribute.kind == "overlap":
        partner = "matched_hd95_mm" if attribute.measure == "dice" else None
        yield OVERLAP, Definition(name, edge.clause, partner=partner)
    for statistic in attribute.metrics:
        is_proportion = statistic in ("accuracy", "success")
        definition = Definition(
            f"{name}_{statistic}", attribute.clause, is_proportion=is_proportion
        )
        if statistic == "kappa":
            definition = replace(definition, unit=KAPPA)
        elif statistic == "error":
            definition = replace(definition, unit=ERROR, direction="lower")
        yield statistic, definition
    if "error" in attribute.metrics:
        yield (
            "mean_error",
            Definition(f"{name}_mean_error", "SAFE-4", ERROR, "lower", family="safe"),
        )
    if {"auc", "auc_pr"} & set(attribute.metrics):
        yield MATCHED_AUC, Definition(f"{name}_matched_auc", "SAFE-2", family="safe")
    if attribute.kind == "binary":
        yield from ((each.name, each.prefixed(f"{name}_")) for each in (BRIER, ECE))
    if edge.miss == "excluded":
        yield COVERAGE, Definition(f"{name}_coverage", "SAFE-1", family="safe", is_proportion=True)


def undelivered(rules: Rules, matched: Matched) -> list[str]:
    """The attributes that are labelled, but that no prediction carries (GEN-11)."""
    return [
        edge.end
        for edge in rules.graph
        if edge.end in rules.delivered
        and matched.reference[PENALTY + edge.end].is_not_null().any()
        and not carries(rules, matched.predictions, edge.end, predicted=True).any()
    ]


def attribute_metrics(rules: Rules, matched: Matched) -> list[Metric]:
    """An attribute that the package does not label gives metrics that are not tested."""
    figures = attribute_figures(rules)
    never_given = undelivered(rules, matched)
    scorers = {
        name: _AttributeScorer(rules, name, matched, is_delivered=name not in never_given)
        for name in {figure.attribute for figure in figures}
    }
    return [scorers[figure.attribute].metric(figure) for figure in figures]


class _AttributeScorer:
    def __init__(self, rules: Rules, name: str, matched: Matched, *, is_delivered: bool) -> None:
        self._rules = rules
        self._name = name
        self._is_delivered = is_delivered
        self._predictions = matched.predictions
        self._penalty = pl.col(PENALTY + name)
        self._labelled = matched.reference.filter(self._penalty.is_not_null())
        self._kept = self._labelled.filter(self._penalty != "excluded")
        if name in rules.delivered:
            self._sample, self._whole = self._sample_of(self._kept), self._sample_of(self._labelled)

    def _sample_of(self, lesions: pl.DataFrame) -> Sample:
        return Sample(self._rules, self._name, lesions, self._predictions)

    def metric(self, figure: AttributeFigure) -> Metric:
        labelled = cases_of(self._labelled)
        if figure.statistic == COVERAGE:
            is_kept = self._labelled.select(self._penalty != "excluded").to_series().to_numpy()
            return Metric(figure.definition, mean(labelled, is_kept), labelled)
        if figure.statistic == OVERLAP:
            measure = self._rules.attributes[self._name].measure
            overlap = pl.when(self._penalty == SCORED).then(measure).fill_null(0.0)
            values = self._kept.select(overlap).to_series().to_numpy()
            return over_matches(figure.definition, self._kept, values, labelled)

        metric = self._answered(figure)
        if self._is_delivered:
            return metric
        worst = np.full(len(labelled), 1.0 if figure.definition.direction == "lower" else 0.0)
        return replace(metric, compute=mean(labelled, worst), sample=labelled, annotate=None)

    def _answered(self, figure: AttributeFigure) -> Metric:
        sample = self._sample
        statistic = figure.statistic
        if statistic == MATCHED_AUC:
            sample = self._sample_of(self._kept.filter(outcome="tp"))
            statistic = "auc"

        def add_curve(shown: Figure) -> None:
            shown.reliability = reliability_curve(sample.true_class == 1, sample.answers[:, 0])

        def add_confusion(shown: Figure) -> None:
            shown.confusion = sample.confusion()

        annotations = {ECE.name: add_curve}
        attribute = self._rules.attributes[self._name]
        if attribute.kind in ("binary", "class", "grade") and attribute.metrics:
            annotations[attribute.metrics[0]] = add_confusion
        reason = Message("no lesion of the sample was found")
        if len(sample.case):
            reason = Message("the sample holds one class only")
        return Metric(
            figure.definition,
            sample.compute(statistic),
            sample.case,
            reason,
            self._whole.allows(statistic),
            annotate=annotations.get(figure.statistic),
            rarer_class=sample.rarer_class if statistic in ("auc", "auc_pr") else None,
        )
