"""LUNA16's official evaluation, quirks included."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lesionscore.formats.tables import ROW
from lesionscore.geometry.boxes import POINT
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.matching.engine import match_scene
from lesionscore.matching.outcomes import Outcomes, Scene, cases_of
from lesionscore.matching.pairing import same_case_pairs
from lesionscore.matching.rule import further_hits, linked
from lesionscore.messages import Message
from lesionscore.metrics import detection
from lesionscore.metrics.metric import Metric
from lesionscore.protocols.base import Protocol, protocol_cases, protocol_result
from lesionscore.rules.loading import protocol_rules
from lesionscore.scoring.results.result import Result
from lesionscore.tracks.base import Reported

MAX_MARKS = 100
HIT_RULE = Message(
    "A hit lies strictly inside the nodule's radius; further hits and marks on excluded findings "
    "are ignored."
)


class Luna16(Protocol):
    """Nodule detection, scored as LUNA16 does."""

    limit_clause = pairing_clause = "luna16"
    reference_geometry = predicted_geometry = ("point",)
    headlines = ("cpm",)
    is_strict = True

    def screen(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """Of over 100 marks in a scan, only those strictly above the 101st stay."""
        first_cut = pl.col("confidence").top_k(MAX_MARKS + 1).min().over("case")
        is_cut = (pl.len().over("case") > MAX_MARKS) & (pl.col("confidence") <= first_cut)
        return predictions.with_columns(reason=pl.when(is_cut).then(pl.lit("over_the_cap")))

    def limits(self) -> dict[str, pl.Expr]:
        return {"distance_limit": pl.col("size") / 2}

    def within_limit(self) -> pl.Expr:
        return pl.col("inside")

    def match(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Not one to one: each nodule takes its most probable hit, and one mark may hit two."""
        hits = pairs.filter("hit")
        ranked = hits.sort(-pl.col("confidence"), "distance", "prediction", "reference")
        found = ranked.unique("reference", keep="first", maintain_order=True)
        return pl.concat([linked(found, "matched"), further_hits(hits, found)])

    def reported(self, outcomes: Outcomes) -> Reported:
        main = outcomes.main
        scans = outcomes.real_cases
        curve = detection.curve_of(main.gains, main.lesions, scans)
        cpm, levels = detection.froc_metrics(curve, self.rules.shared.fp_levels)
        return self.with_case_level(
            [cpm, *levels, *detection.counted_metrics(main, scans)], outcomes
        )

    def of_size(self, outcomes: Outcomes, low: float, high: float) -> list[Metric]:
        return detection.counted_metrics(outcomes.of_size(low, high).main, outcomes.real_cases)[:1]

    def size_bounds(self, outcomes: Outcomes) -> tuple[list[float], str]:
        return [6, 10, 30], "mm"

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        """As the official script, a further hit counts once for each nodule that it hits."""
        main = outcomes.main
        counts = detection.outcome_counts(main)
        on_excluded = int((main.predictions["reason"] == "on_ignored").sum())
        doubles = len(main.pairs.filter("hit", "active", ~pl.col("ignore"))) - counts["tp"]
        return counts | {
            "ignored": on_excluded + doubles,
            "ignored_on_excluded": on_excluded,
            "ignored_double_detections": doubles,
            "over_the_cap": int((main.predictions["reason"] == "over_the_cap").sum()),
        }


PROTOCOL = Luna16(protocol_rules("luna16", HIT_RULE))


def score_luna16(reference: Draft, results: Draft, inputs: Sequence[str], resamples: int) -> Result:
    """Marks in scans outside the list are dropped and counted, and so are those past the cap."""
    findings, marks = (pl.DataFrame(draft.lesions) for draft in (reference, results))
    series = list(reference.cases)
    # GEN-6: the results list no scans, so one without a mark had no finding.
    cases = protocol_cases(series, [True] * len(series), reference.checked_cases)
    has_marks = pl.Series(series).is_in(marks["case_id"].unique().implode())
    cases = cases.with_columns(without_rows=~has_marks)
    numbers = cases.select("case_id", "case", "delivery")
    findings, marks = (
        rows.rename({ROW: "row"}).join(numbers, "case_id").sort("case", *POINT, "row")
        for rows in (findings, marks)
    )
    outcomes = Outcomes(cases, match_scene(PROTOCOL, _scene(findings, marks), None))
    return protocol_result(
        PROTOCOL, outcomes, inputs, resamples, results.counts, [*reference.notes, *results.notes]
    )


def _scene(findings: pl.DataFrame, marks: pl.DataFrame) -> Scene:
    """The excluded findings are many. So they are kept and paired only where a mark hits them."""
    finding_centres, mark_centres = (rows.select(POINT).to_numpy().T for rows in (findings, marks))
    radius = findings["diameter_mm"].to_numpy() / 2
    batches = []
    is_nodule = ~findings["ignore"].to_numpy()
    for finding, mark in same_case_pairs(cases_of(findings), cases_of(marks)):
        # One axis rules out nearly every pair.
        is_near = np.abs(finding_centres[2][finding] - mark_centres[2][mark]) < radius[finding]
        is_near |= is_nodule[finding]
        finding = finding[is_near]
        mark = mark[is_near]
        squared = ((finding_centres[:, finding] - mark_centres[:, mark]) ** 2).sum(axis=0)
        inside = squared < radius[finding] ** 2
        columns = {"reference": finding, "prediction": mark, "distance": np.sqrt(squared)}
        batches.append(
            pl.DataFrame(columns | {"inside": inside}).filter(inside | is_nodule[finding])
        )
    pairs = pl.concat(batches)

    is_kept = is_nodule.copy()
    is_kept[pairs["reference"].to_numpy()] = True
    no_overlap = pl.lit(None, pl.Float64)
    pairs = pairs.with_columns(
        reference=pl.Series(is_kept.cumsum() - 1).gather(pairs["reference"]),
        iou=no_overlap,
        dice=no_overlap,
    )
    named = {
        "index": pl.int_range(pl.len()),
        "lesion_id": pl.col("row").cast(pl.String),
        "geometry": pl.lit("point"),
    }
    # The two files number their rows apart.
    excluded_id = (
        pl.when("ignore").then(Message("excluded ") + pl.col("lesion_id")).otherwise("lesion_id")
    )
    findings = (
        findings.filter(is_kept)
        .with_columns(**named, size="diameter_mm")
        .with_columns(lesion_id=excluded_id)
    )
    return Scene(findings, marks.with_columns(**named), pairs)
