"""The clinical score, the authenticity tasks and the total (TOT-1 to TOT-4)."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import polars as pl

from lesionscore.errors import refusal
from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.metrics.attributes import ERROR, KAPPA
from lesionscore.metrics.classification import ranking_curve
from lesionscore.metrics.metric import SHARE, Metric, Weights, not_tested, ratio
from lesionscore.rules.model import Rules


def points_of(metric: Metric, weights: Weights) -> Floats:
    """A metric's part in its group: from 0 to 1, or NaN where it is left out."""
    value = metric(weights)
    points = (1 - value if metric.unit == ERROR else value).clip(0)
    if metric.left_out_if_undefined:
        return points
    tested = metric.testable(weights) if metric.testable else weights.total(metric.sample) > 0
    return np.where(np.isnan(value) & tested, 0.0, points)


def clinical_score(rules: Rules, metrics: Mapping[str, Metric], cases: Ints) -> Metric:
    for name in (name for group in rules.score for name in group.metrics):
        if name not in metrics or metrics[name].unit not in (SHARE, KAPPA, ERROR):
            file = f"rules/{rules.track}/{rules.version}.yaml"
            raise refusal(
                file,
                f"the score cannot use `{name}`",
                "name a metric between 0 and 1",
                code="rule_mismatch",
            )

    def compute(weights: Weights) -> Floats:
        total = weights.constant(0.0)
        for group in rules.score:
            points = np.array([points_of(metrics[name], weights) for name in group.metrics])
            total += group.weight * ratio(
                np.nansum(points, axis=0), (~np.isnan(points)).sum(axis=0)
            )
        return ratio(total, weights.constant(sum(group.weight for group in rules.score)))

    return Metric("clinical_score", compute, cases, "TOT-1")


def _forgery_score(rules: Rules, cases: pl.DataFrame, task: str) -> Metric:
    rows = cases.drop_nulls(task)
    curve = ranking_curve(
        cases_of(rows), rows[task].to_numpy(), rows[f"said_{task}"].fill_null(0.0).to_numpy()
    )
    delivered = rows[f"said_{task}"].is_not_null().any()
    return Metric(
        f"{task}_score",
        lambda weights: (
            curve.partial_average_precision(weights, *rules["forgery_recall_range"]) * delivered
        ),
        cases_of(rows),
        "TOT-3",
    )


def _duplicate_score(outcomes: Outcomes) -> Metric:
    """Two copies of one image are a pair too. A pair's weight is the product of its cases'."""
    groups = (
        outcomes.cases.group_by("original")
        .agg(pl.col("case").sort())
        .filter(pl.col("case").list.len() > 1)
    )
    true_pairs = [pair for members in groups["case"].to_list() for pair in combinations(members, 2)]
    if not true_pairs:
        return not_tested("duplicate_score", "TOT-3")
    truth = pl.DataFrame(true_pairs, ["case", "other"], orient="row").with_columns(true=True)
    pairs = truth.join(
        outcomes.duplicates.filter(pl.col("probability") > 0),
        ["case", "other"],
        "full",
        coalesce=True,
    )
    pairs = pairs.sort("case", "other").with_columns(
        pl.col("true").fill_null(False), pl.col("probability").fill_null(0.0)
    )
    first, second = pairs["case"].to_numpy(), pairs["other"].to_numpy()
    # The last item stands for every pair that nobody listed: false, at probability 0.
    true, probability = (
        np.append(pairs["true"].to_numpy(), False),
        np.append(pairs["probability"].to_numpy(), 0.0),
    )
    curve = ranking_curve(np.arange(len(true)), true, probability)

    def compute(weights: Weights) -> Floats:
        listed = weights.cases[first] * weights.cases[second]
        every = (weights.cases.sum(axis=0) ** 2 - (weights.cases**2).sum(axis=0)) / 2
        return curve.average_precision(
            Weights(np.vstack([listed, every - listed.sum(axis=0)]))
        ) * bool(len(outcomes.duplicates))

    return Metric("duplicate_score", compute, cases_of(outcomes.cases), "TOT-3")


def authenticity_and_total(rules: Rules, outcomes: Outcomes, clinical: Metric) -> list[Metric]:
    tasks = [
        *(_forgery_score(rules, outcomes.cases, task) for task in ("not_human", "stitched")),
        _duplicate_score(outcomes),
    ]

    def harmonic_mean(weights: Weights) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(len(tasks) / sum(1 / task(weights) for task in tasks))

    def total(weights: Weights) -> Floats:
        return total_score(rules, weights.once(harmonic_mean), clinical(weights))

    cases = cases_of(outcomes.cases)
    return [
        *tasks,
        Metric("authenticity_score", harmonic_mean, cases, "TOT-3"),
        Metric("total_score", total, cases, "TOT-4", "points"),
    ]


def total_score(rules: Rules, authenticity: Floats, clinical: Floats) -> Floats:
    weight = rules["authenticity_weight"] + rules["authenticity_penalty"] * (1 - authenticity)
    return np.asarray(100 * (authenticity * weight + clinical * (1 - weight)))
