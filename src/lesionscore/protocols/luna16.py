"""LUNA16's official evaluation, quirks included, on its own files."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from lesionscore.errors import Problems, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.files import read_text
from lesionscore.formats.tables import MAX_TABLE_BYTES, ROW, read_table
from lesionscore.matching.pairing import same_case_pairs
from lesionscore.metrics.bootstrap import RESAMPLES
from lesionscore.metrics.curves import Curve, count_metrics
from lesionscore.protocols.loose import loose_result
from lesionscore.scoring.result import Result

FP_LEVELS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
MAX_MARKS = 100
UNKNOWN_DIAMETER_MM = 10.0
HIT_RULE = "A hit lies strictly inside the nodule's radius; further hits and marks on excluded findings are ignored."


def read_points(path: Path, value: str, encoding: str | None = None) -> pl.DataFrame:
    """One of LUNA16's tables, as row, case_id, x, y, z and the column `value`."""
    cells = Cells(read_table(path, ["seriesuid"], encoding), "seriesuid")
    names = {"coordx": "x", "coordy": "y", "coordz": "z", value: value}
    cells.require("seriesuid", *names)
    columns = [cells.ids("seriesuid"), *map(cells.numbers, names)]
    for column in columns:
        cells.report(column.is_null(), column.name, "is empty", "fill it in")
    cells.problems.raise_any()
    return pl.DataFrame([cells.frame[ROW].alias("row"), *columns]).rename(
        {"seriesuid": "case_id", **names}
    )


def read_findings(
    annotations: Path, excluded: Path | None, encoding: str | None = None
) -> pl.DataFrame:
    """Nodules, and excluded findings with `ignore` true."""
    files = [(annotations, False), *([(excluded, True)] if excluded else [])]
    rows = pl.concat(
        read_points(path, "diameter_mm", encoding).with_columns(ignore=ignore)
        for path, ignore in files
    )
    size = pl.col("diameter_mm")
    return rows.with_columns(pl.when(size >= 0).then(size).otherwise(UNKNOWN_DIAMETER_MM))


def read_series(path: Path, encoding: str | None = None) -> list[str]:
    """The list of scans, which has no header."""
    lines = (
        line.strip(' \t",;') for line in read_text(path, MAX_TABLE_BYTES, encoding).splitlines()
    )
    series = sorted({line for line in lines if line and line.lower() != "seriesuid"})
    stray = next(
        (line for line in series if re.search(r"[\s,;=:：]", line) or not line.isascii()), None
    )
    if stray or not series:
        raise refusal(
            path.name,
            f"{stray or ''!r} is not a series UID",
            "give one on each line, and nothing else",
        )
    return series


def score_luna16(
    annotations: Path,
    results: Path,
    excluded_file: Path | None,
    series_file: Path,
    resamples: int = RESAMPLES,
    encoding: str | None = None,
) -> Result:
    problems = Problems()
    with problems.gathering():
        findings = read_findings(annotations, excluded_file, encoding)
    with problems.gathering():
        delivered = read_points(results, "probability", encoding)
    with problems.gathering():
        series = read_series(series_file, encoding)
    problems.raise_any()
    cases = pl.DataFrame({"case_id": series, "case": np.arange(len(series))})
    findings, listed = (
        rows.join(cases, "case_id").sort("case", "x", "y", "z", "row")
        for rows in (findings, delivered)
    )
    if len(delivered) and listed.is_empty():
        cause = f"none of its scans is in the list (its first is {delivered['case_id'][0]!r})"
        raise refusal(results.name, cause, "use the full series UIDs", code="unknown_case")
    first_cut = pl.col("probability").top_k(MAX_MARKS + 1).min().over("case")
    marks = listed.filter(
        (pl.len().over("case") <= MAX_MARKS) | (pl.col("probability") > first_cut)
    )
    nodules, marks, doubles = _match(findings, marks)
    found, false = nodules.filter(outcome="tp"), marks.filter(outcome="fp")
    steps = pl.concat(
        rows.select("case", "probability", true=pl.col("outcome") == "tp")
        for rows in (found, false)
    )
    case, probability, true = (column.to_numpy() for column in steps)
    scans = cases["case"].to_numpy()
    curve = Curve(case, probability, true, ~true, nodules["case"].to_numpy(), scans)
    metrics = [
        *curve.froc_metrics(FP_LEVELS),
        *count_metrics(
            case[true], nodules.filter(outcome="fn")["case"].to_numpy(), case[~true], scans
        ),
    ]
    excluded = int((marks["reason"] == "on an excluded finding").sum())
    counts = {
        "cases": len(series),
        "tp": len(found),
        "fp": len(false),
        "fn": len(nodules) - len(found),
        "ignored": excluded + doubles,
        "ignored_on_excluded": excluded,
        "ignored_double_detections": doubles,
        "over_the_cap": len(listed) - len(marks),
        "outside_the_list": len(delivered) - len(listed),
        "missing_cases": len(series) - listed["case"].n_unique(),
        "invalid_cases": 0,
    }
    shown = (
        "case_id",
        "side",
        pl.col("row").alias("lesion_id"),
        "outcome",
        "partner",
        pl.col("probability").alias("confidence"),
        pl.col("diameter_mm").alias("size"),
        "distance",
        "distance_limit",
        "reason",
    )
    matches = (
        pl.concat([nodules, marks], how="diagonal")
        .sort("case", maintain_order=True)
        .select(*shown, clause=pl.lit("luna16"))
    )
    inputs = [annotations, results, excluded_file, series_file]
    return loose_result(
        "luna16", inputs, HIT_RULE, counts, metrics, len(series), resamples, {"matches": matches}
    )


def _match(findings: pl.DataFrame, marks: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, int]:
    """Not one-to-one: each nodule takes its most probable hit, and one mark may hit two."""
    centres = [rows.select("x", "y", "z").to_numpy().T for rows in (findings, marks)]
    radius, batches = findings["diameter_mm"].to_numpy() / 2, []
    for first, second in same_case_pairs(findings["case"].to_numpy(), marks["case"].to_numpy()):
        # One axis rules out nearly every pair.
        near = np.abs(centres[0][2][first] - centres[1][2][second]) < radius[first]
        first, second = first[near], second[near]
        squared = ((centres[0][:, first] - centres[1][:, second]) ** 2).sum(axis=0)
        batches.append(
            pl.DataFrame({"finding": first, "mark": second, "distance": np.sqrt(squared)}).filter(
                squared < radius[first] ** 2
            )
        )
    findings = findings.with_columns(
        finding=pl.int_range(pl.len()), distance_limit=pl.col("diameter_mm") / 2
    )
    marks = marks.with_columns(mark=pl.int_range(pl.len()))
    hits = pl.concat(batches).join(
        findings.select("finding", "ignore", "distance_limit", finding_row="row"), "finding"
    )
    hits = hits.join(marks.select("mark", "probability", mark_row="row"), "mark").sort(
        "ignore", -pl.col("probability"), "distance", "mark", "finding"
    )
    on_nodules = hits.filter(~pl.col("ignore"))
    best = on_nodules.unique("finding", keep="first", maintain_order=True)
    nodules = findings.filter(~pl.col("ignore")).join(
        best.select("finding", "probability", "distance", partner="mark_row"),
        "finding",
        "left",
        maintain_order="left",
    )
    was_hit = pl.col("partner").is_not_null()
    nodules = nodules.with_columns(
        side=pl.lit("reference"),
        outcome=pl.when(was_hit).then(pl.lit("tp")).otherwise(pl.lit("fn")),
    )
    own = (
        pl.concat([best, hits])
        .unique("mark", keep="first")
        .select("mark", "ignore", "distance", "distance_limit", partner="finding_row")
    )
    marks = marks.join(own, "mark", "left", maintain_order="left").with_columns(
        side=pl.lit("prediction")
    )
    is_best = pl.col("mark").is_in(best["mark"].implode())
    marks = marks.with_columns(
        outcome=pl.when(is_best)
        .then(pl.lit("tp"))
        .when(was_hit)
        .then(pl.lit("ignored"))
        .otherwise(pl.lit("fp")),
        reason=pl.when("ignore")
        .then(pl.lit("on an excluded finding"))
        .when(was_hit & ~is_best)
        .then(pl.lit("a further hit")),
    )
    return nodules, marks, len(on_nodules) - len(best)
