"""LUNA16's annotations as a package, and a results file as a submission."""

from pathlib import Path

import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.formats.table_files import read_table
from lesionscore.importers.draft import Draft
from lesionscore.protocols.luna16 import (
    UNKNOWN_DIAMETER_MM,
    read_findings,
    read_points,
    read_series,
)


def import_luna16(
    draft: Draft, source: Path, series: Path, excluded: Path | None, encoding: str | None
) -> None:
    """Fill the draft from LUNA16's files. Only the scans listed in `series` are taken."""
    if (
        not draft.target.model
        and "probability" in read_table(source, ["seriesuid"], encoding).frame.columns
    ):
        raise WrongUsage(f"{source.name} holds a model's results. Name the model with --model.")
    if draft.target.model:
        rows = read_points(source, "probability", encoding).rename({"probability": "confidence"})
    else:
        rows = read_findings(source, excluded, encoding)
        draft.notes.append(
            f"{rows['ignore'].sum()} excluded findings are marked ignore; "
            f"one without a diameter gets {UNKNOWN_DIAMETER_MM:g} mm."
        )
    for case in read_series(series, encoding):
        draft.add_case(case)
    listed = rows.filter(pl.col("case_id").is_in(list(draft.cases)))
    if len(listed) < len(rows):
        draft.notes.append(
            f"{len(rows) - len(listed)} rows of scans outside the list are left out."
        )
    draft.lesions = listed.select(
        "case_id",
        pl.int_range(1, pl.len() + 1).over("case_id").alias("lesion_id"),
        pl.exclude("case_id", "row"),
    )
