"""Choosing the operating threshold on a validation package, by a rule fixed in advance."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lesionscore.errors import WrongUsage, refusal
from lesionscore.geometry.arrays import ROUNDING_SLACK
from lesionscore.inputs.contents import Package
from lesionscore.inputs.manifests import is_test
from lesionscore.matching.engine import rematched
from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.bootstrap import rounded
from lesionscore.metrics.metric import Weights
from lesionscore.metrics.summaries import mean_of_defined
from lesionscore.metrics.totals import points_of
from lesionscore.scoring.estimate import all_metrics, value_of
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import track_for

RULES = "max_f1, max_clinical_score, fp_per_case=N (at most) or sensitivity=S (at least)"
SHOWN_THRESHOLDS, TRIED_THRESHOLDS = 12, 50


@dataclass(frozen=True)
class ThresholdRule:
    name: str
    target: float | None

    @classmethod
    def parse(cls, text: str) -> "ThresholdRule":
        parts = re.fullmatch(
            r"(max_f1|max_clinical_score)|(fp_per_case|sensitivity)=(\d*\.?\d+)",
            text.replace(" ", ""),
        )
        if not parts or (parts[2] == "sensitivity" and float(parts[3]) > 1):
            raise WrongUsage(f"{text!r} is not a threshold rule. Use {RULES}.")
        return cls(parts[1] or parts[2], float(parts[3]) if parts[3] else None)

    def __str__(self) -> str:
        return self.name if self.target is None else f"{self.name}={self.target:g}"


def refuse_test(package: Package) -> None:
    if is_test(package.set):
        raise refusal(
            package.name,
            "a threshold chosen on a test package would flatter the model",
            "give a validation package",
            code="policy",
        )


def _row(track: Track, outcomes: Outcomes, threshold: float) -> dict[str, Any]:
    again = rematched(track, outcomes, threshold)
    metrics, rules = all_metrics(track, again), track.rules
    attributes = [
        name
        for group in rules.score
        for name in group.metrics
        if name.startswith(tuple(f"{field}_" for field in rules.delivered))
    ]
    downstream = mean_of_defined([partial(points_of, metrics[name]) for name in attributes])
    row = {
        name: value_of(metrics[name], again)
        for name in ("sensitivity", "ppv", "f1", "fp_per_case", "clinical_score")
    }
    return {
        "threshold": threshold,
        **row,
        "downstream": rounded(downstream(Weights(np.ones((len(again.cases), 1))))[0]),
    }


def choose_threshold(
    package: Package, outcomes: Outcomes, rule: ThresholdRule
) -> tuple[float, list[dict[str, Any]]]:
    """The threshold, and detection against the downstream score around it. A tie takes the higher threshold."""
    refuse_test(package)
    track = track_for(package.rules)
    if (
        not track.has_lesions
        or outcomes.main.predictions.is_empty()
        or outcomes.main.lesions.is_empty()
    ):
        raise WrongUsage("A threshold needs reference lesions, and predictions with confidences.")
    fresh = rematched(
        track_for(package.rules.with_value("curve_matching", "per_threshold")), outcomes, None
    ).main
    steps = (
        fresh.gains.group_by("confidence")
        .agg(pl.col("tp", "fp").sum())
        .sort("confidence", descending=True)
    )
    confidence, true, false = (
        steps["confidence"].to_numpy(),
        steps["tp"].cum_sum().to_numpy(),
        steps["fp"].cum_sum().to_numpy(),
    )
    lesions, telling = len(fresh.lesions), confidence[steps["tp"].to_numpy() != 0]
    count = TRIED_THRESHOLDS if rule.name == "max_clinical_score" else SHOWN_THRESHOLDS
    spread = (
        np.unique(np.quantile(telling, np.linspace(0, 1, count), method="nearest"))
        if len(telling)
        else np.empty(0)
    )
    rows = {threshold: _row(track, outcomes, threshold) for threshold in spread[::-1].tolist()}
    if rule.name == "max_clinical_score":
        allowed, merit = (
            np.array([row["clinical_score"] is not None for row in rows.values()], bool),
            np.array([row["clinical_score"] or 0 for row in rows.values()]),
        )
        confidence = spread[::-1]
    elif rule.name == "fp_per_case":
        allowed, merit = (
            false <= (rule.target or 0) * len(outcomes.real_cases) + ROUNDING_SLACK,
            true,
        )
    elif rule.name == "sensitivity":
        allowed, merit = true >= (rule.target or 0) * lesions - ROUNDING_SLACK, confidence
    else:
        allowed, merit = true >= 0, 2 * true / (true + false + lesions)
    if not allowed.any():
        raise WrongUsage(f"No threshold meets {rule} on this package. Choose another rule.")
    chosen = float(confidence[allowed][merit[allowed].argmax()])
    rows[chosen] = rows.get(chosen) or _row(track, outcomes, chosen)
    return chosen, [rows[threshold] for threshold in sorted(rows, reverse=True)]
