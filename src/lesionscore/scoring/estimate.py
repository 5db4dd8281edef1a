"""The `metrics` and `bootstrap` steps: every figure, overall and in each stratum."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Ints
from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.attributes import attribute_metrics, undelivered
from lesionscore.metrics.bootstrap import Panel, add_intervals, estimate, rounded
from lesionscore.metrics.detection import detection_metrics, displaced_matches, outcome_counts
from lesionscore.metrics.metric import NOT_TESTED, Metric, Weights
from lesionscore.metrics.totals import authenticity_and_total, clinical_score
from lesionscore.scoring.words import delivery_flags
from lesionscore.tracks.base import Track

MAX_STRATA = 50
LEAST_CASES_AMONG_MANY = 5
SIZE = "size"


def _shared_metrics(track: Track, outcomes: Outcomes) -> tuple[list[Metric], list[Metric]]:
    """Those that strata repeat, and the FROC's levels."""
    if not track.has_lesions:
        return track.metrics(outcomes), []
    main, cases = outcomes.main, outcomes.real_cases
    detection, levels = (
        detection_metrics(main, cases, track.rules["fp_levels"]),
        len(track.rules["fp_levels"]),
    )
    return [
        *detection[:-levels],
        *track.metrics(outcomes),
        *attribute_metrics(track.rules, main),
    ], detection[-levels:]


def all_metrics(track: Track, outcomes: Outcomes) -> dict[str, Metric]:
    return {metric.name: metric for metric in _panels(track, outcomes, strata=False)[0][1].metrics}


def value_of(metric: Metric, outcomes: Outcomes) -> float | None:
    return rounded(metric(Weights(np.ones((len(outcomes.cases), 1))))[0])


@dataclass(frozen=True)
class Stratum:
    column: str
    value: str
    patients: int


def _panels(
    track: Track, outcomes: Outcomes, *, strata: bool = True
) -> list[tuple[Stratum | None, Panel]]:
    shared, levels = _shared_metrics(track, outcomes)
    overall = track.overall_metrics(outcomes)
    totals = []
    if track.rules.score:
        totals.append(
            clinical_score(
                track.rules,
                {metric.name: metric for metric in shared + levels + overall},
                outcomes.real_cases,
            )
        )
        totals += (
            authenticity_and_total(track.rules, outcomes, totals[0])
            if track.has_authenticity
            else []
        )
    panels: list[tuple[Stratum | None, Panel]] = [
        (None, Panel([*shared, *overall, *levels, *totals]))
    ]
    if not strata:
        return panels
    patient = patients(outcomes)
    bounds, unit = track.size_bounds(outcomes)
    for low, high in pairwise([0, *bounds, math.inf]):
        within = outcomes.of_size(low, high)
        cases = np.append(
            within.main.lesions["case"], within.regions["case"] if not track.has_lesions else []
        ).astype(np.int64)
        label = (
            f"under {high:g}"
            if not low
            else f"from {low:g}"
            if high == math.inf
            else f"{low:g} to {high:g}"
        )
        if len(cases):
            panels.append(
                (
                    Stratum(SIZE, f"{label} {unit}", len(np.unique(patient[cases]))),
                    Panel(_shared_metrics(track, within)[0]),
                )
            )
    for column, value, members in _groups(outcomes.cases):
        panels.append(
            (
                Stratum(column, value, len(np.unique(patient[members]))),
                Panel([*shared, *overall, *totals[:1]], members),
            )
        )
    return panels


def _groups(cases: pl.DataFrame) -> Iterator[tuple[str, str, np.ndarray]]:
    """MET-12. A number with many values is cut at its quartiles; of text, the commonest values are taken."""
    for name in sorted(name for name in cases.columns if name.startswith("by.")):
        values, numbers = (
            cases[name],
            cases[name].str.replace(",", ".").cast(pl.Float64, strict=False),
        )
        is_number = numbers.null_count() == values.null_count() and numbers.is_finite().all()
        if is_number and numbers.n_unique() > MAX_STRATA:
            quartiles = np.searchsorted(np.nanquantile(numbers, [0.25, 0.5, 0.75]), numbers)
            values = pl.Series(
                [
                    None if value is None else f"quartile {at + 1}"
                    for value, at in zip(numbers, quartiles, strict=True)
                ]
            )
        counts = (
            values.drop_nulls()
            .alias("value")
            .value_counts()
            .sort("count", "value", descending=[True, False])
        )
        if len(counts) > MAX_STRATA:
            counts = counts.filter(pl.col("count") >= LEAST_CASES_AMONG_MANY).head(MAX_STRATA)
        column = name.removeprefix("by.")
        for value in counts["value"].sort():
            yield (
                f"case_{column}" if column == SIZE else column,
                value,
                values.eq_missing(value).to_numpy(),
            )


def patients(outcomes: Outcomes) -> Ints:
    return outcomes.once("patients", lambda: _numbered_patients(outcomes))


def _numbered_patients(outcomes: Outcomes) -> Ints:
    """Each case's patient (MET-11), numbered by what the patient holds, so that renaming moves no interval."""
    cases = outcomes.cases.with_columns(
        patient=pl.coalesce("p" + pl.col("patient_id"), "c" + pl.col("case_id"))
    )
    keys = cases.select("patient").unique()
    tables = (
        outcomes.main.reference,
        outcomes.main.predictions,
        outcomes.regions,
        outcomes.bone.reference,
        cases,
    )
    for number, table in enumerate(tables):
        numeric = table.select(pl.selectors.float() | pl.selectors.boolean()).drop(
            "^exported_.*$", "^spacing_.*$", "at_edge", strict=False
        )
        own = pl.DataFrame(
            {
                "patient": cases["patient"].gather(table["case"]),
                "sum": numeric.cast(pl.Float64).sum_horizontal(),
            }
        )
        sums = own.group_by("patient").agg(
            pl.len().alias(f"rows{number}"), pl.col("sum").sum().round(4).alias(f"sum{number}")
        )
        keys = keys.join(sums, "patient", "left")
    strata = pl.concat_str(
        pl.col("patient").str.head(0), pl.selectors.starts_with("by."), ignore_nulls=True
    )
    keys = keys.join(
        cases.with_columns(strata=strata).group_by("patient").agg(pl.col("strata").min()), "patient"
    )
    ranked = keys.sort(*keys.columns[1:], "patient").select(
        "patient", number=pl.int_range(pl.len())
    )
    return (
        cases.select("patient").join(ranked, "patient", maintain_order="left")["number"].to_numpy()
    )


def counts(track: Track, outcomes: Outcomes) -> dict[str, int]:
    cases = outcomes.cases.filter("real")
    found = {"cases": len(cases)}
    if track.has_lesions:
        found |= outcome_counts(outcomes.main)
    found["missing_cases"] = int((cases["delivery"] == "missing").sum())
    # A forged case counts here too, since its authenticity answers are discarded.
    found["invalid_cases"] = int((outcomes.cases["delivery"] == "invalid").sum())
    if track.has_authenticity:
        found["forged_cases"] = len(outcomes.cases) - len(cases)
    if track.has_lesions:
        found["fn_undelivered"] = int(
            outcomes.main.reference["reason"].is_in(["missing_case", "invalid_case"]).sum()
        )
        found["below_threshold"] = int(
            (outcomes.main.predictions["outcome"] == "below_threshold").sum()
        )
        found["displaced_matches"] = displaced_matches(outcomes.main)
    return found | track.counts(outcomes) | grid_counts(cases)


def grid_counts(cases: pl.DataFrame) -> dict[str, int]:
    if cases["spacing"].is_null().all():
        return {}
    actions = {
        f"{action}_cases": int((cases["action"] == action).sum())
        for action in ("reoriented", "resampled")
    }
    return actions | {"clipped_cases": int(cases["clipped"].sum())}


def grid_summary(cases: pl.DataFrame) -> dict[str, Any]:
    """MET-13: the unit and spacing behind the distances."""
    spacings = cases["scored_spacing"].drop_nulls().sort()
    kinds = spacings.str.split("x").list.sort().n_unique()  # the order of axes is only storage
    return {
        "unit": "px" if (cases["unit"] == "px").any() else "mm",
        "spacing": None if spacings.is_empty() else spacings[0] if kinds == 1 else "mixed",
    }


def flags(track: Track, outcomes: Outcomes, scores: dict[str, Any]) -> list[str]:
    raised = {
        "mixed_spacings": scores["grid"]["spacing"] == "mixed",
        "unlisted_labels": outcomes.cases["unlisted_labels"].sum() > 0,
    }
    if track.has_lesions:
        fates = [
            outcomes.main.reference[f"fate.{name}"]
            for name in track.rules.delivered
            if f"fate.{name}" in outcomes.main.reference
        ]
        crowded = (scores["metrics"]["fp_per_case"]["value"] or 0) > track.rules[
            "crowded_fp_per_case"
        ]
        raised["attributes_at_high_fp_rate"] = crowded and any(
            (fate == "scored").any() for fate in fates
        )  # SAFE-3
        raised |= {f"undelivered_{name}": True for name in undelivered(track.rules, outcomes.main)}
    return [*delivery_flags(scores["counts"]), *filter(raised.get, raised), *track.flags(outcomes)]


def estimates(track: Track, outcomes: Outcomes) -> dict[str, Any]:
    patient = patients(outcomes)
    found: dict[str, Any] = {"counts": counts(track, outcomes), "metrics": {}, "strata": {}}
    for stratum, panel in outcomes.once(track.rules.sha256, lambda: _panels(track, outcomes)):
        figures = estimate(panel, patient)
        if stratum is None:
            found["metrics"] = figures
        else:
            tested = {
                name: figure
                for name, figure in figures.items()
                if found["metrics"][name].get("reason") != NOT_TESTED
            }
            found["strata"].setdefault(stratum.column, {})[stratum.value] = {
                "patients": stratum.patients,
                "metrics": tested,
            }
    return found


def bootstrap(
    track: Track, outcomes: Outcomes, scores: dict[str, Any], resamples: int, seed: int
) -> None:
    """Add an interval to every figure in `scores`."""
    scores["provenance"] |= {"resamples": resamples, "seed": seed}
    if not resamples:
        return
    figures, panels = [], []
    for stratum, panel in outcomes.once(track.rules.sha256, lambda: _panels(track, outcomes)):
        figures.append(
            (scores["strata"][stratum.column][stratum.value] if stratum else scores)["metrics"]
        )
        panels.append(
            Panel([metric for metric in panel.metrics if metric.name in figures[-1]], panel.only)
        )
    add_intervals(figures, panels, patients(outcomes), resamples, seed)
