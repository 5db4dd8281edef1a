"""Whether one model really beats another: paired differences on the same resamples of patients."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from lesionscore.errors import Problem, Problems, WrongUsage, refusal
from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.metrics.attributes import ERROR
from lesionscore.metrics.bootstrap import RESAMPLES, Panel, estimate, interval, resampled, rounded
from lesionscore.metrics.metric import Metric
from lesionscore.scoring.estimate import all_metrics
from lesionscore.scoring.result import Result
from lesionscore.scoring.words import headline
from lesionscore.tracks.registry import track_for

ALPHA = 0.05
SAME = "not distinguishable"
LOWER_IS_BETTER = ("mm", "px", "per case", ERROR)
# So that the smallest p-value can still pass the correction.
RESAMPLES_PER_COMPARISON = 200
MUST_AGREE = {
    "package_sha256": "package",
    "rules_sha256": "rules",
    "definitions": "metric definitions",
    "common_spacing": "common spacing",
}


def holm(p_values: Floats) -> Floats:
    """Holm's adjusted p-values, which hold the chance of any false verdict at the level."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(
        max=1
    )
    return adjusted


def compare_metrics(
    models: Mapping[str, Sequence[Metric]],
    patient: Ints,
    resamples: int = RESAMPLES,
    seed: int = 2026,
) -> dict[str, Any]:
    """Each model gives the same metrics in the same order. The ranking is by the first."""
    names, panels = list(models), [Panel(metrics) for metrics in models.values()]
    pairs, metrics = list(combinations(range(len(names)), 2)), panels[0].metrics
    resamples = max(resamples, RESAMPLES_PER_COMPARISON * len(pairs) * len(metrics))
    values = np.array(
        [[figure["value"] for figure in estimate(panel, patient).values()] for panel in panels],
        float,
    )
    draws = np.array(resampled(panels, patient, resamples, seed))
    rows = []
    for at, metric in enumerate(metrics):
        for first, second in pairs:
            differences = draws[first, at] - draws[second, at]
            defined, difference = (
                differences[~np.isnan(differences)].round(12),
                values[first, at] - values[second, at],
            )
            low, high = interval(differences)
            p_value = min(
                1.0, 2 * (min((defined <= 0).sum(), (defined >= 0).sum()) + 1) / (len(defined) + 1)
            )
            better = names[
                first if (difference > 0) != (metric.unit in LOWER_IS_BETTER) else second
            ]
            rows.append(
                {
                    "metric": metric.name,
                    "first": names[first],
                    "second": names[second],
                    "difference": rounded(difference),
                }
                | {
                    "ci_low": low,
                    "ci_high": high,
                    "p": rounded(p_value),
                    "verdict": f"{better} is better",
                }
            )
    for row, adjusted in zip(rows, holm(np.array([row["p"] for row in rows])), strict=True):
        row |= {
            "p_adjusted": rounded(adjusted),
            "verdict": row["verdict"] if adjusted <= ALPHA and row["difference"] else SAME,
        }
    sign = -1 if metrics[0].unit in LOWER_IS_BETTER else 1
    patients = int(patient.max()) + 1
    ranking = _ranking(names, sign * values[:, 0], sign * draws[:, 0], sign)
    return {
        "resamples": resamples,
        "patients": patients,
        "ranked_by": metrics[0].name,
        **ranking,
        "comparisons": rows,
    }


def _ranking(names: list[str], values: Floats, draws: Floats, sign: int) -> dict[str, Any]:
    def ranks(scores: Floats) -> Ints:
        scores = np.nan_to_num(scores.round(12), nan=-np.inf)
        return np.asarray(1 + (scores[None] > scores[:, None]).sum(axis=1))

    rank, drawn = ranks(values), ranks(draws)
    models = [
        {"model": names[at], "value": rounded(sign * values[at]), "rank": int(rank[at])}
        | {
            "keeps_rank": rounded((drawn[at] == rank[at]).mean()),
            "comes_first": rounded((drawn[at] == 1).mean()),
        }
        for at in np.argsort(rank, kind="stable")
    ]
    return {"ranking": models, "same_ranking": rounded((drawn == rank[:, None]).all(axis=0).mean())}


def compare(
    results: Mapping[str, Result], metrics: Sequence[str] = (), resamples: int = RESAMPLES
) -> dict[str, Any]:
    """Results of one package under one rule file, by the names to show."""
    if len(results) < 2:
        raise WrongUsage("Give at least two different results to compare.")
    (first_name, first), available = next(iter(results.items())), {}
    for name, result in results.items():
        if not (result.rules and result.outcomes):
            raise refusal(
                name,
                "it holds no case-level outcomes",
                "give a folder that `score` or `run` wrote; a test set's need the hidden remote",
                code="policy",
            )
        differing = [
            words
            for key, words in MUST_AGREE.items()
            if result.scores["provenance"][key] != first.scores["provenance"][key]
        ]
        Problems(
            Problem(
                "rule_mismatch",
                name,
                f"it differs from {first_name} in its {words}",
                "score both alike",
            )
            for words in differing
        ).raise_any()
        available[name], cases = (
            all_metrics(track_for(result.rules), result.outcomes),
            result.outcomes.cases,
        )
    shared = [
        metric
        for metric in first.values
        if all(result.values.get(metric) is not None for result in results.values())
    ]
    wanted = (
        shared
        if list(metrics) == ["all"]
        else list(
            dict.fromkeys(
                metrics or [headline(*(result.scores for result in results.values())) or ""]
            )
        )
    )
    if unknown := [metric for metric in wanted if metric not in shared]:
        raise WrongUsage(
            f"Not every result has a value for {', '.join(unknown) or 'any metric'}. Choose from {', '.join(shared)}."
        )
    # By id, not by outcome, so that the order of the models changes nothing.
    patient = cases.select(
        pl.coalesce("p" + pl.col("patient_id"), "c" + pl.col("case_id"))
        .rank("dense")
        .cast(pl.Int64)
        - 1
    )
    models = {name: [own[metric] for metric in wanted] for name, own in available.items()}
    return {
        "format": 1,
        "package": first.scores["provenance"]["package"],
        **compare_metrics(models, patient.to_series().to_numpy(), resamples),
    }
