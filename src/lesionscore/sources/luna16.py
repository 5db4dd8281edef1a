"""LUNA16's annotations as a package, and a results file as a submission."""

import re
from pathlib import Path

import polars as pl

from lesionscore.errors import WrongUsage, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.files import read_text
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import MAX_TABLE_BYTES, ROW
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.options import OF_POSITIONS, place
from lesionscore.messages import Message
from lesionscore.sources.base import Source, has_column

UNKNOWN_DIAMETER_MM = 10.0


def fill(draft: Draft, source: Path) -> None:
    """Only the scans that `series` lists are taken. Without that list, all that have a row are."""
    encoding = draft.reading.get("encoding")
    if draft.is_reference:
        rows = _read_findings(draft, source)
    else:
        rows = _read_points(draft, source, "probability").rename({"probability": "confidence"})
        draft.lesions_file = source.name

    if series := place(draft.reading, "series"):
        cases = _read_series(series, encoding)
    elif draft.is_reference and draft.is_stored and not draft.reading.get("cases"):
        raise WrongUsage(Message("The annotations lack the scans without a nodule. Give --series."))
    else:
        cases = rows["case_id"].unique().sort().to_list()
        draft.lists_its_cases = False
    for case in cases:
        draft.add_case(case)

    listed = rows.filter(pl.col("case_id").is_in(cases))
    if len(rows) and listed.is_empty() and not draft.is_reference:
        cause = Message(
            "none of its scans is in the list (its first is {case_id!r})",
            case_id=rows["case_id"][0],
        )
        raise refusal(source.name, cause, Message("use the full series UIDs"), code="unknown_case")
    if not draft.is_reference:
        draft.counts["outside_the_list"] = len(rows) - len(listed)
    if len(listed) < len(rows):
        draft.describe(
            Message(
                "{number} rows of scans outside the list are left out.",
                number=len(rows) - len(listed),
            )
        )
    number = pl.int_range(1, pl.len() + 1).over("case_id")
    draft.lesions = listed.select("case_id", number.alias("lesion_id"), pl.exclude("case_id"))


def _read_findings(draft: Draft, annotations: Path) -> pl.DataFrame:
    """The nodules, and the excluded findings with `ignore` true."""
    parts = [_read_points(draft, annotations, "diameter_mm").with_columns(ignore=False)]
    if excluded := place(draft.reading, "excluded"):
        parts.append(_read_points(draft, excluded, "diameter_mm").with_columns(ignore=True))
    diameter = pl.col("diameter_mm")
    rows = pl.concat(parts).with_columns(
        pl.when(diameter >= 0).then(diameter).otherwise(UNKNOWN_DIAMETER_MM)
    )
    draft.describe(
        Message(
            "{count} excluded findings are marked ignore; one without a diameter gets "
            "{unknown_diameter_mm:g} mm.",
            count=rows["ignore"].sum(),
            unknown_diameter_mm=UNKNOWN_DIAMETER_MM,
        )
    )
    return rows


def _read_points(draft: Draft, path: Path, value: str) -> pl.DataFrame:
    """One of LUNA16's tables, as its row, case_id, x, y, z and the column `value`."""
    table = read_table(path, ["seriesuid"], draft.reading.get("encoding"))
    draft.notes += table.notes
    cells = Cells(table.refusing_unclear_rows(), "seriesuid")
    if value == "diameter_mm" and "probability" in cells:
        raise WrongUsage(
            Message("{path} holds a model's results. Name the model with --model.", path=path.name)
        )
    names = {"coordx": "x", "coordy": "y", "coordz": "z", value: value}
    cells.require("seriesuid", *names)
    columns = [
        cells.ids("seriesuid"),
        *(cells.numbers(name, unit="%" if name == "probability" else "mm") for name in names),
    ]
    for column in columns:
        cells.report(column.is_null(), column.name, Message("is empty"), Message("fill it in"))
    cells.problems.raise_any()
    rows = pl.DataFrame([cells.frame[ROW], *columns])
    return rows.rename({"seriesuid": "case_id", **names})


def _read_series(path: Path, encoding: str | None = None) -> list[str]:
    """The list of scans, which has no header."""
    lines = (
        line.strip(' \t",;') for line in read_text(path, MAX_TABLE_BYTES, encoding).splitlines()
    )
    series = sorted({line for line in lines if line and line.lower() != "seriesuid"})
    strays = [line for line in series if re.search(r"[\s,;=:：]", line) or not line.isascii()]
    if strays or not series:
        cause = Message("{strays!r} is not a series UID", strays=next(iter(strays), ""))
        raise refusal(path.name, cause, Message("give one on each line, and nothing else"))
    return series


SOURCE = Source(
    title=Message("LUNA16's files"),
    recognises=lambda path: has_column(path, "seriesuid") and has_column(path, "coordx"),
    fill=fill,
    geometries=("point",),
    options=("series", "excluded", *OF_POSITIONS),
    track="lung",
)
