"""`matches.csv` and `cases.csv`: why each lesion and case got its outcome."""

import polars as pl

from lesionscore.matching.engine import with_outcome
from lesionscore.matching.outcomes import REASONS, Matched, Outcomes
from lesionscore.rules.model import Rules
from lesionscore.scoring.align import GRID_NOTES
from lesionscore.tracks.base import Track

FIGURES = (
    "confidence",
    "size",
    "iou",
    "iou_limit",
    "distance",
    "distance_limit",
    "dice",
    "hd95_mm",
)


def downstream(rules: Rules) -> pl.Expr:
    """What a lesion's miss cost, as `attribute: label`."""
    costs = [
        pl.when(pl.col(f"fate.{edge.end}") != "scored").then(
            f"{edge.end}: " + pl.col(f"fate.{edge.end}")
        )
        for edge in rules.graph
        if edge.end in rules.attributes
    ]
    return pl.concat_str(pl.lit(None, pl.String), *costs, separator="; ", ignore_nulls=True)


def class_of(rules: Rules, rows: pl.DataFrame) -> pl.Expr:
    """The first plain class that a side has, to tell lesions apart by."""
    named = [
        name
        for name, field in rules.attributes.items()
        if field.kind in ("name", "class", "grade") and name in rows.columns
    ]
    return pl.col(named[0]) if named else pl.lit(None, pl.String)


def _task_rows(track: Track, task: str, matched: Matched) -> list[pl.DataFrame]:
    parts = []
    for side, own, others in (
        ("reference", matched.reference, matched.predictions),
        ("prediction", matched.predictions, matched.reference),
    ):
        beside = others.gather(own["nearest"])
        rows = own.with_columns(
            side=pl.lit(side),
            task=pl.lit(task),
            partner=pl.when(pl.col("partner").is_not_null()).then(beside["lesion_id"]),
            nearest=beside["lesion_id"],
            confidence=(beside if side == "reference" else own)["confidence"],
            size=pl.when(pl.col("reason") != "off_target").then(
                (own if side == "reference" else beside)["size"]
            ),
            downstream=downstream(track.rules) if side == "reference" else pl.lit(None, pl.String),
            **{"class": class_of(track.rules, own)},
        )
        wanted = (
            "case_id",
            "task",
            "side",
            "lesion_id",
            "outcome",
            "partner",
            "nearest",
            "class",
            *FIGURES,
            "clause",
            "reason",
            "downstream",
        )
        parts.append(rows.select(name for name in wanted if name in rows.columns))
    return parts


def matches_table(track: Track, outcomes: Outcomes) -> pl.DataFrame:
    """A row for each reference lesion and prediction. An unmatched one shows the figures of its nearest."""
    parts = _task_rows(track, "lesion", outcomes.main) + (
        _task_rows(track.bone, "bone", outcomes.bone) if track.bone else []
    )
    parts.append(
        with_outcome(track, outcomes.unscored.with_columns(nearest=pl.lit(None, pl.String)))
    )
    rows = pl.concat(parts, how="diagonal").sort("case_id", maintain_order=True)
    words = {reason: text for reason, (_, _, text) in REASONS.items()}
    return rows.with_columns(pl.col("reason").replace_strict(words, return_dtype=pl.String))


def cases_table(cases: pl.DataFrame, regions: pl.DataFrame) -> pl.DataFrame:
    """Each case's delivery and grid; with regions, a row for each case and label."""
    rows = cases.select("case", "case_id", "delivery", *GRID_NOTES, "problem")
    if len(regions):
        scores = regions.drop("size")
        rows = rows.join(scores, "case", "left", maintain_order="left_right").select(
            "case_id", *scores.columns[1:], *rows.columns[2:]
        )
    return rows.drop("case", strict=False)
