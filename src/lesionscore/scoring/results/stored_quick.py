"""The outcomes of a `quick` result of format 1, which kept only its CSV tables."""

from pathlib import Path

import polars as pl

from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import ROW
from lesionscore.matching import columns
from lesionscore.matching.outcomes import Matched, Outcomes
from lesionscore.metrics.mask_metrics import MASK_METRICS
from lesionscore.rules.loading import loose_mask_rules, protocol_rules
from lesionscore.rules.model import Rules
from lesionscore.scoring.results.scores import Scores

NUMBERS = (*MASK_METRICS, "confidence", "size", "distance", "iou_limit", "distance_limit")
REASON_OF_OUTCOME = {"tp": "matched", "fn": "too_far", "fp": "off_target", "ignored": "further_hit"}


def outcomes_of_format_1(folder: Path, scores: Scores) -> tuple[Rules, Outcomes] | None:
    """None for a result that kept no table, such as COCO's."""
    source = scores.provenance
    if scores.track == "masks" and (folder / "cases.csv").is_file():
        tolerance = 1.0 if not isinstance(source.nsd_tolerance, float) else source.nsd_tolerance
        rules = loose_mask_rules((), source.groups or {}, tolerance)
        return rules, _mask_outcomes(_read(folder / "cases.csv"))
    if (folder / "matches.csv").is_file():
        rules = protocol_rules(scores.track, scores.hit_rule or "")
        return rules, _lesion_outcomes(_read(folder / "matches.csv"), scores.counts["cases"])
    return None


def _read(path: Path) -> pl.DataFrame:
    rows = read_table(path, ["case_id"]).frame.drop(ROW).select(pl.all().replace("", None))
    numbers = [name for name in rows.columns if name in NUMBERS]
    case = pl.col("case_id").rank("dense").cast(pl.Int64) - 1
    return rows.with_columns(pl.col(numbers).cast(pl.Float64), case=case)


def _cases(rows: pl.DataFrame) -> pl.DataFrame:
    cases = rows.unique("case", keep="first").sort("case").with_columns(real=True)
    return columns.with_declared(cases, columns.CASE)


def _mask_outcomes(rows: pl.DataFrame) -> Outcomes:
    rows = columns.with_declared(rows, columns.REGION)
    cases = rows.select(name for name in rows.columns if name in columns.CASE)
    kept = [name for name in rows.columns if name in columns.REGION or name in MASK_METRICS]
    return Outcomes(_cases(cases), regions=rows.select(kept).drop_nulls("label"))


def _lesion_outcomes(rows: pl.DataFrame, count: int) -> Outcomes:
    """A case without a lesion or a mark had no row, so it comes back without its id."""
    named = rows.select("case", "case_id")
    unnamed = pl.DataFrame({"case": pl.int_range(named["case"].n_unique(), count, eager=True)})
    cases = _cases(pl.concat([named, unnamed], how="diagonal"))

    reason = pl.col("outcome").replace_strict(REASON_OF_OUTCOME, return_dtype=pl.String)
    if "reason" in rows.columns:
        is_on_excluded = pl.col("reason") == r"on an excluded finding"
        reason = pl.when(is_on_excluded).then(pl.lit("on_ignored")).otherwise(reason)
    rows = rows.with_columns(reason=reason, index=pl.int_range(pl.len()).over("side"), ignore=False)
    sides = {}
    for side in ("reference", "prediction"):
        others = rows.filter(pl.col("side") != side).select(
            "case", partner="lesion_id", nearest="index"
        )
        of_side = rows.filter(side=side).join(
            others, ["case", "partner"], "left", maintain_order="left"
        )
        sides[side] = of_side.with_columns(partner=pl.when(outcome="tp").then("nearest")).drop(
            "side"
        )
    found = sides["reference"].filter(outcome="tp")
    false = sides["prediction"].filter(outcome="fp")
    gains = pl.concat(
        [
            found.select("case", "confidence", prediction="nearest", reference="index", tp=1, fp=0),
            false.select("case", "confidence", prediction="index", reference=None, tp=0, fp=1),
        ],
        how="vertical_relaxed",
    )
    reference = sides["reference"].drop("confidence")
    return Outcomes(
        cases, Matched.declared(reference=reference, predictions=sides["prediction"], gains=gains)
    )
