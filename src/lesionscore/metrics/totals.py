"""The clinical score, the authenticity tasks and the total (TOT-1 to TOT-5)."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.metrics.classification import ranking_curve
from lesionscore.metrics.curves import Curve
from lesionscore.metrics.definition import POINTS, Definition
from lesionscore.metrics.metric import Compute, Metric, Weights, not_tested, ratio
from lesionscore.rules.model import Group
from lesionscore.rules.values import SharedValues

CLINICAL_SCORE = Definition("clinical_score", "TOT-1")
FORGERY_SCORES = {task: Definition(f"{task}_score", "TOT-3") for task in ("not_human", "stitched")}
DUPLICATE_SCORE = Definition("duplicate_score", "TOT-3")
AUTHENTICITY_SCORE = Definition("authenticity_score", "TOT-3")
TOTAL_SCORE = Definition("total_score", "TOT-4", POINTS)
TASKS = (*FORGERY_SCORES, "duplicate")
GATE_FALSE_SHARE = 0.1
GATE_RECALL = 0.15
GATES = {
    task: (
        Definition(f"{task}_recall_at_10_fpr", "TOT-5"),
        Definition(f"{task}_precision_at_15_recall", "TOT-5"),
    )
    for task in TASKS
}
AUTHENTICITY = (
    *(*FORGERY_SCORES.values(), DUPLICATE_SCORE, AUTHENTICITY_SCORE, TOTAL_SCORE),
    *(definition for of_task in GATES.values() for definition in of_task),
)


def points_of(metric: Metric, weights: Weights) -> Floats:
    """A metric's part in its group: from 0 to 1, or NaN where it is left out.

    One that the submission leaves undefined, though the labels allow it, scores 0.
    """
    value = metric(weights)
    points = (1 - value if metric.definition.direction == "lower" else value).clip(0)
    if metric.left_out_if_undefined:
        return points
    is_tested = metric.testable(weights) if metric.testable else weights.total(metric.sample) > 0
    return np.where(np.isnan(value) & is_tested, 0.0, points)


def clinical_score(groups: Sequence[Group], metrics: Mapping[str, Metric], cases: Ints) -> Metric:
    """TOT-1: the weighted mean of the groups. It is undefined if a whole group is not tested.

    >>> definition = Definition("ap", "MET-6")
    >>> half = Metric(definition, lambda weights: weights.constant(0.5), np.arange(1))
    >>> groups = [Group(name="detection", weight=1, metrics=["ap"])]
    >>> clinical_score(groups, {"ap": half}, np.arange(1))(Weights.once_each(1)).tolist()
    [0.5]
    """

    def compute(weights: Weights) -> Floats:
        total = weights.constant(0.0)
        for group in groups:
            # The AP of a class that has no lesion is not among the metrics.
            parts = [points_of(metrics[name], weights) for name in group.metrics if name in metrics]
            points = np.array([weights.constant(np.nan), *parts])
            total += group.weight * ratio(
                np.nansum(points, axis=0), (~np.isnan(points)).sum(axis=0)
            )
        return ratio(total, weights.constant(sum(group.weight for group in groups)))

    return Metric(CLINICAL_SCORE, compute, cases)


def _of_task(
    task: str,
    score: Definition,
    area: Compute,
    curve: Curve,
    sample: Ints,
    *,
    is_answered: bool,
    of_items: Callable[[Weights], Weights] = lambda weights: weights,
) -> list[Metric]:
    """A forgery task's score (TOT-3), and its gates (TOT-5). Without any answer, each is 0."""

    def recall(weights: Weights) -> Floats:
        return np.asarray(curve.sensitivity_within(weights, [GATE_FALSE_SHARE])[0])

    def precision(weights: Weights) -> Floats:
        return curve.best_precision_from(weights, GATE_RECALL)

    def credited(compute: Compute) -> Compute:
        return lambda weights: is_answered * compute(weights.once(of_items))

    parts = zip((score, *GATES[task]), (area, recall, precision), strict=True)
    return [Metric(definition, credited(compute), sample) for definition, compute in parts]


def _forgery_metrics(values: SharedValues, cases: pl.DataFrame, task: str) -> list[Metric]:
    rows = cases.drop_nulls(task)
    probability = rows[f"{task}_probability"]
    curve = ranking_curve(
        cases_of(rows), rows[task].to_numpy(), probability.fill_null(0.0).to_numpy()
    )

    def area(weights: Weights) -> Floats:
        return curve.partial_average_precision(weights, *values.forgery_recall_range)

    is_answered = probability.count() > 0
    return _of_task(
        task, FORGERY_SCORES[task], area, curve, cases_of(rows), is_answered=is_answered
    )


def _duplicate_metrics(outcomes: Outcomes) -> list[Metric]:
    """Two copies of one image are a pair too. A pair's weight is the product of its cases'."""
    copies = outcomes.cases.group_by("original").agg(pl.col("case").sort())
    families = copies.filter(pl.col("case").list.len() > 1)["case"].to_list()
    true_pairs = [pair for members in families for pair in combinations(members, 2)]
    if not true_pairs:
        return list(map(not_tested, (DUPLICATE_SCORE, *GATES["duplicate"])))
    truth = pl.DataFrame(true_pairs, ["case", "other"], orient="row").with_columns(true=True)
    claimed = outcomes.duplicates.filter(pl.col("probability") > 0)
    pairs = truth.join(claimed, ["case", "other"], "full", coalesce=True).sort("case", "other")
    first = pairs["case"].to_numpy()
    second = pairs["other"].to_numpy()
    # The last item stands for every pair that nobody listed: false, at probability 0.
    is_true = np.append(pairs["true"].fill_null(False).to_numpy(), False)
    probability = np.append(pairs["probability"].fill_null(0.0).to_numpy(), 0.0)
    curve = ranking_curve(np.arange(len(is_true)), is_true, probability)

    def of_pairs(weights: Weights) -> Weights:
        listed = weights.cases[first] * weights.cases[second]
        every = (weights.cases.sum(axis=0) ** 2 - (weights.cases**2).sum(axis=0)) / 2
        return Weights(np.vstack([listed, every - listed.sum(axis=0)]))

    return _of_task(
        "duplicate",
        DUPLICATE_SCORE,
        curve.average_precision,
        curve,
        cases_of(outcomes.cases),
        is_answered=len(outcomes.duplicates) > 0,
        of_items=of_pairs,
    )


def authenticity_and_total(
    values: SharedValues, outcomes: Outcomes, clinical: Metric
) -> list[Metric]:
    """TOT-3 and TOT-4. They are not tested unless the package marks all three kinds of forgery."""
    of_tasks = [_forgery_metrics(values, outcomes.cases, task) for task in FORGERY_SCORES]
    of_tasks.append(_duplicate_metrics(outcomes))
    tasks = [metrics[0] for metrics in of_tasks]

    def harmonic_mean(weights: Weights) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(len(tasks) / sum(1 / task(weights) for task in tasks))

    def total(weights: Weights) -> Floats:
        return total_score(values, weights.once(harmonic_mean), clinical(weights))

    cases = cases_of(outcomes.cases)
    return [
        *tasks,
        Metric(AUTHENTICITY_SCORE, harmonic_mean, cases),
        Metric(TOTAL_SCORE, total, cases),
        *(gate for metrics in of_tasks for gate in metrics[1:]),
    ]


def authenticity_weight(values: SharedValues, authenticity: Floats) -> Floats:
    """TOT-4's W."""
    return values.authenticity_weight + values.authenticity_penalty * (1 - authenticity)


def total_score(values: SharedValues, authenticity: Floats, clinical: Floats) -> Floats:
    """TOT-4: 100 (S W + clinical (1 − W)), where the weight W of authenticity S grows as S falls.

    >>> round(float(total_score(SharedValues(), np.array(0.8), np.array(0.75))), 2)
    76.2
    """
    weight = authenticity_weight(values, authenticity)
    return np.asarray(100 * (authenticity * weight + clinical * (1 - weight)))
