"""`matches.csv` and `cases.csv`: why each lesion and case got its outcome."""

from collections.abc import Iterable, Iterator

import polars as pl

from lesionscore.geometry.boxes import POINT
from lesionscore.matching.columns import (
    ATTRIBUTE,
    CALL,
    GRID_NOTES,
    PENALTY,
    SCORE,
    TRUTH,
    in_sorted_order,
)
from lesionscore.matching.outcomes import REASONS, Matched, Outcomes
from lesionscore.matching.penalties import SCORED
from lesionscore.metrics.calls import Calls
from lesionscore.metrics.recalibration import DECISION_THRESHOLDS
from lesionscore.rules.model import Rules
from lesionscore.tracks.registry import track_for

NET_BENEFIT = {
    "finding": pl.String,
    **dict.fromkeys(("threshold", "net_benefit", "treat_all"), pl.Float64),
}
MATCH_COLUMNS = (
    *("case_id", "task", "side", "lesion_id", "outcome", "partner", "nearest", "class"),
    *("confidence", "size", "iou", "iou_limit", "distance", "distance_limit", "dice", "dice_limit"),
    *("hd95_mm", "clause", "reason", "downstream", *POINT),
)


def downstream(rules: Rules, rows: pl.DataFrame) -> pl.Expr:
    """What each reference lesion's miss cost, as `attribute: label`."""
    penalties = {
        edge.end: pl.col(PENALTY + edge.end)
        for edge in rules.graph
        if edge.end in rules.attributes and PENALTY + edge.end in rows.columns
    }
    costs = [
        pl.when(penalty != SCORED).then(f"{name}: " + penalty)
        for name, penalty in penalties.items()
    ]
    return pl.concat_str(pl.lit(None, pl.String), *costs, separator="; ", ignore_nulls=True)


def class_of(rules: Rules, rows: pl.DataFrame) -> pl.Expr:
    """The first plain class that a side has, to tell lesions apart by."""
    for name, attribute in rules.attributes.items():
        if attribute.kind in ("name", "class", "grade") and ATTRIBUTE + name in rows.columns:
            return pl.col(ATTRIBUTE + name)
    return pl.lit(None, pl.String)


def _centres(rows: pl.DataFrame) -> list[pl.Expr]:
    """Each row's centre. That of a box is worked out from its corners."""
    known = {name: pl.col(name) for name in rows.columns}
    absent = pl.lit(None, pl.Float64)
    return [
        pl.coalesce(
            known.get(axis, absent),
            (known.get(f"{axis}_min", absent) + known.get(f"{axis}_max", absent)) / 2,
        ).alias(axis)
        for axis in POINT
    ]


def _side_rows(rules: Rules, matched: Matched, side: str) -> pl.DataFrame:
    is_reference = side == "reference"
    rows = matched.reference
    others = matched.predictions
    if not is_reference:
        rows, others = others, rows
    nearest = others.select("lesion_id", "confidence" if is_reference else "size").gather(
        rows["nearest"]
    )
    lesion, mark = (rows, nearest) if is_reference else (nearest, rows)
    rows = rows.with_columns(
        *_centres(rows),
        class_of(rules, rows).alias("class"),
        side=pl.lit(side),
        partner=pl.when(pl.col("partner").is_not_null()).then(nearest["lesion_id"]),
        nearest=nearest["lesion_id"],
        confidence=mark["confidence"],
        size=pl.when(pl.col("reason") != "off_target").then(lesion["size"]),
        downstream=downstream(rules, rows) if is_reference else pl.lit(None, pl.String),
    )
    return rows.select(name for name in MATCH_COLUMNS if name in rows.columns)


def matches_table(rules: Rules, outcomes: Outcomes) -> pl.DataFrame:
    """A row for each reference lesion and prediction. An unmatched one shows its nearest."""
    parts = [
        _side_rows(rules, matched, side).with_columns(task=pl.lit(task))
        for task, matched in outcomes.tasks.items()
        for side in ("reference", "prediction")
    ]

    def of_reason(field: str) -> pl.Expr:
        meanings = {name: getattr(reason, field) for name, reason in REASONS.items()}
        return pl.col("reason").replace_strict(meanings, return_dtype=pl.String)

    parts.append(
        outcomes.unscored.with_columns(outcome=of_reason("outcome"), clause=of_reason("clause"))
    )
    rows = pl.concat(
        (part.select(name for name in MATCH_COLUMNS if name in part) for part in parts),
        how="diagonal",
    )
    rows = in_sorted_order(rows.select(MATCH_COLUMNS), "case_id").with_columns(
        reason=of_reason("words")
    )
    return rows if rules.matching and rules.matching.uses("dice") else rows.drop("dice_limit")


def cases_table(rules: Rules, outcomes: Outcomes) -> pl.DataFrame:
    """Each case's delivery and grid. With regions, it has their figures."""
    about = ("delivery", *GRID_NOTES, "problem")
    if rules.findings:
        return outcomes.cases.select(
            "case_id", *_finding_columns(rules, outcomes.cases), "delivery", "problem"
        )
    if outcomes.regions.is_empty():
        return outcomes.cases.select("case_id", *about)
    scores = track_for(rules).regions.case_figures(outcomes.regions)
    cases = outcomes.cases.select("case", "case_id", *about)
    rows = cases.join(scores, "case", "left", maintain_order="left_right")
    return rows.select("case_id", *scores.drop("case").columns, *about)


def _finding_columns(rules: Rules, cases: pl.DataFrame) -> Iterator[pl.Expr]:
    """Each finding's truth, score and call. A class that the reference lacks has no name here."""
    for name, finding in rules.findings.items():
        words = dict(enumerate(finding.classes or ("0", "1")))
        for prefix, title in ((TRUTH, "reference"), (SCORE, "score"), (CALL, "called")):
            if prefix + name not in cases.columns:
                continue
            column = pl.col(prefix + name)
            if prefix != SCORE and finding.kind != "measurement":
                column = column.cast(pl.Int64).replace_strict(words, default=None)
            yield column.alias(f"{name}_{title}")


def net_benefit_table(questions: Iterable[Calls]) -> pl.DataFrame:
    """DIAG-4, for each finding that has probabilities. To treat none has a net benefit of 0."""
    parts = [pl.DataFrame(schema=NET_BENEFIT)]
    for calls in (each for each in questions if len(each.case) and each.has_probabilities):
        names = [calls.subject] * len(DECISION_THRESHOLDS)
        parts.append(
            pl.DataFrame(
                [names, DECISION_THRESHOLDS, *calls.net_benefits()], NET_BENEFIT, orient="col"
            )
        )
    return pl.concat(parts)
