"""The `estimate` step: every count and figure, overall and by stratum, then their intervals."""

from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl

from lesionscore.fingerprint import scorer_version
from lesionscore.formats.records import stored_form
from lesionscore.geometry.arrays import Ints
from lesionscore.matching.columns import CALL, PENALTY, SCORE
from lesionscore.matching.outcomes import Outcomes, cases_of, has_region
from lesionscore.matching.penalties import SCORED
from lesionscore.messages import in_english
from lesionscore.metrics import bootstrap
from lesionscore.metrics.attributes import undelivered
from lesionscore.metrics.bootstrap import Panel
from lesionscore.metrics.metric import Metric, Weights
from lesionscore.scoring.groups.patients import patients
from lesionscore.scoring.groups.strata import Subgroup, cases_in_no_group, subgroups
from lesionscore.scoring.results.scores import (
    DEFINITIONS,
    GridSummary,
    LeftOut,
    Provenance,
    Scores,
    Stratum,
)
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack

FLAG_OF_COUNT = {"invalid_cases": "incomplete", "missing_cases": "missing_cases"}


@dataclass(frozen=True)
class _Panels:
    overall: Panel
    subgroups: list[Subgroup]


def _panels(track: Track, outcomes: Outcomes) -> _Panels:
    def make() -> _Panels:
        reported = track.reported(outcomes)
        return _Panels(Panel(reported.all), subgroups(track, outcomes, reported))

    return outcomes.once(("panels", track.rules.sha256), make)


def all_metrics(track: Track, outcomes: Outcomes) -> dict[str, Metric]:
    """Every metric over all cases, by name."""
    return {metric.name: metric for metric in track.reported(outcomes).all}


def value_of(metric: Metric, outcomes: Outcomes) -> float | None:
    """A metric's estimate, or None where it is undefined."""
    return bootstrap.rounded(metric(Weights.once_each(len(outcomes.cases)))[0])


def estimate(track: Track, outcomes: Outcomes, provenance: Provenance) -> Scores:
    """Everything but the intervals."""
    patient = patients(track, outcomes)
    panels = _panels(track, outcomes)
    provenance.scorer = scorer_version()
    provenance.definitions = DEFINITIONS
    scores = Scores(
        track=track.name,
        provenance=provenance,
        hit_rule=in_english(track.rules.hit_rule),
        stored_hit_rule=msgspec.to_builtins(track.rules.hit_rule, enc_hook=stored_form),
        grid=_grid_summary(track, outcomes),
        findings=list(track.rules.findings) or msgspec.UNSET,
        undelivered=undelivered(track.rules, outcomes.main),
        counts=_counts(track, outcomes),
        metrics=bootstrap.estimate(panels.overall, patient),
        patients=len(np.unique(patient[outcomes.real_cases])),
        predicted_patients=int(
            np.count_nonzero(np.bincount(patient[_cases_with_predictions(outcomes)]))
        ),
        left_out={
            column: LeftOut(len(cases), len(np.unique(patient[cases])))
            for column, cases in cases_in_no_group(outcomes.cases).items()
        },
    )
    for group in panels.subgroups:
        figures = bootstrap.estimate(group.panel, patient)
        tested = {
            name: figure
            for name, figure in figures.items()
            if name in scores.metrics and scores.metrics[name].is_tested
        }
        real_cases = np.intersect1d(group.cases, outcomes.real_cases)
        stratum = Stratum(len(np.unique(patient[real_cases])), tested)
        scores.strata.setdefault(group.column, {})[group.value] = stratum
    values = scores.values
    candidates = (track.rules.shared.headline, *track.headlines, *values)
    scores.headline = next((name for name in candidates if values.get(name) is not None), None)
    scores.flags = _flags(track, outcomes, scores)
    return scores


def _cases_with_predictions(outcomes: Outcomes) -> Ints:
    regions = outcomes.regions
    if len(regions):
        regions = regions.filter(has_region("prediction"))
    parts = [task.predictions for task in outcomes.tasks.values()]
    answers = pl.selectors.starts_with(SCORE, CALL) | pl.selectors.by_name("case_probability")
    is_answered = pl.any_horizontal(answers.is_not_null())
    parts += [regions, outcomes.cases.select(pl.col("case").filter(is_answered))]
    return np.concatenate([np.empty(0, np.int64), *(cases_of(rows) for rows in parts if len(rows))])


def add_intervals(
    track: Track, outcomes: Outcomes, scores: Scores, resamples: int, seed: int
) -> None:
    """Give every figure in `scores` its interval (MET-11)."""
    scores.provenance.resamples = bootstrap.usable_resamples(resamples)
    scores.provenance.seed = seed
    if not resamples:
        return
    panels = _panels(track, outcomes)
    figures = [scores.metrics]
    shown = [panels.overall]
    for group in panels.subgroups:
        figures.append(scores.strata[group.column][group.value].metrics)
        metrics = [metric for metric in group.panel.metrics if metric.name in figures[-1]]
        shown.append(Panel(metrics, group.panel.only))
    bootstrap.add_intervals(
        figures,
        shown,
        patients(track, outcomes),
        resamples,
        seed,
        percentiles_only=track.is_protocol,
    )


def _counts(track: Track, outcomes: Outcomes) -> dict[str, int]:
    cases = outcomes.cases
    is_real = cases["real"]
    counts = {"cases": int(is_real.sum()), **track.counts(outcomes)}
    counts["missing_cases"] = int((is_real & (cases["delivery"] == "missing")).sum())
    # A forged case counts here too, since its answers on authenticity are discarded.
    counts["invalid_cases"] = int((cases["delivery"] == "invalid").sum())
    if isinstance(track, LesionTrack):
        counts["cases_without_rows"] = len(cases.filter("real", "without_rows"))
    if track.has_authenticity:
        counts["forged_cases"] = len(cases) - counts["cases"]
        counts["dropped_pairs"] = int(cases["dropped_pairs"].sum())
    if len(times := cases["processing_ms"].drop_nulls()):
        counts["median_processing_ms"] = round(float(np.median(times.to_numpy())))
    if cases["spacing"].null_count() < len(cases):
        for action in ("reoriented", "resampled"):
            counts[f"{action}_cases"] = int((cases["action"] == action).sum())
        counts["beyond_grid_cases"] = int(cases["beyond_grid"].sum())
    return counts


def _grid_summary(track: Track, outcomes: Outcomes) -> GridSummary:
    spacings: pl.Series = outcomes.cases["scored_spacing"].drop_nulls()
    if spacings.is_empty():
        return GridSummary(outcomes.unit, None)
    # The order of the axes is only a matter of storage.
    steps = spacings.str.split("x")
    # A video's third axis is time.
    kinds = (steps.list.head(2) if track.masks.has_images else steps).list.sort().n_unique()
    return GridSummary(outcomes.unit, spacings.sort()[0] if kinds == 1 else "mixed")


def _flags(track: Track, outcomes: Outcomes, scores: Scores) -> list[str]:
    flags = [] if scores.provenance.versioned else ["unversioned"]
    flags += [flag for count, flag in FLAG_OF_COUNT.items() if scores.counts.get(count)]
    if scores.grid and scores.grid.spacing == "mixed":
        flags.append("mixed_spacings")
    if outcomes.cases["unlisted_labels"].sum():
        flags.append("unlisted_labels")
    if len(regions := outcomes.regions.filter(pl.col("empty").ne_missing("both"))):
        labelled, predicted = (
            set(regions.filter(pl.col("empty").ne_missing(side))["label"])
            for side in ("reference", "prediction")
        )
        if labelled and predicted and not labelled & predicted:
            flags.append("no_shared_label")
    confidences = outcomes.main.predictions["confidence"]
    if (
        len(confidences) > 1
        and confidences.min() == confidences.max() == 1
        and not track.is_protocol
    ):
        flags.append("no_confidences")
    # SAFE-3
    reference = outcomes.main.reference
    rules = track.rules
    penalties = (PENALTY + edge.end for edge in rules.graph if edge.end in rules.delivered)
    is_crowded = (scores.values.get("fp_per_case") or 0) > rules.shared.crowded_fp_per_case
    if is_crowded and any((reference[column] == SCORED).any() for column in penalties):
        flags.append("attributes_at_high_fp_rate")
    return [*flags, *(f"undelivered_{name}" for name in scores.undelivered), *track.flags(outcomes)]
