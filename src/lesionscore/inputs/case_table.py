"""The cases tables of either side, and the pairs that a submission calls duplicates."""

import re

import polars as pl

from lesionscore.errors import Problems, Unusable, refusal
from lesionscore.formats.cells import Cells, as_number
from lesionscore.formats.tables import ROW
from lesionscore.inputs import schemas
from lesionscore.inputs.lesion_table import STATUSES, read_status

SPACINGS = ("spacing_x", "spacing_y", "spacing_z")
FORGERIES = ("not_human", "stitched")
STRATUM = "by."
# A repeated header, a total, or a long number or a date as a spreadsheet shows it.
DEBRIS = (
    r"(?i)^(case[ _-]?id|(grand )?total|合计|总计|小计|\d(\.\d+)?e\+\d+|\d{4}-\d\d-\d\d 00:00:00)$"
)


def read_package_cases(cells: Cells, *, needs_status: bool) -> tuple[pl.DataFrame, Problems]:
    """Any column without a meaning of its own is one to stratify by."""
    cells.require("case_id", *["status"] * needs_status)
    if cells.frame.is_empty():
        raise refusal(cells.table.name, "it lists no case", "list every case, lesion-free ones too")
    rows = pl.DataFrame(
        [
            cells.frame[ROW].alias("row"),
            *map(cells.ids, ("case_id", "patient_id", "duplicate_of")),
            cells.parsed("frames", _frames, {"frames": pl.List(pl.Int64)}).to_series(),
            *map(cells.numbers, SPACINGS),
            # In a column that marks forgeries, an empty cell is an image that is not marked.
            *(
                cells.flags(name).fill_null(False) if name in cells else cells.flags(name)
                for name in FORGERIES
            ),
            read_status(cells),
        ]
    )
    rows = rows.with_columns(
        cells.text(name).alias(STRATUM + name)
        for name in cells.frame.columns
        if name not in cells.used
    )
    columns = {"case_id": schemas.text(), **{name: schemas.positive() for name in SPACINGS}}
    if needs_status:
        columns["status"] = schemas.one_of(STATUSES)
    both = pl.col("spacing_x").is_null() == pl.col("spacing_y").is_null()
    checks = [
        schemas.row_check(
            "spacing_y", both, "and spacing_x are not both given", "give both, or neither"
        )
    ]
    fix = "delete the row; or format the column as text, and restore the ids"
    checks.append(
        schemas.row_check(
            "case_id",
            ~pl.col("case_id").str.contains(DEBRIS),
            "looks like a spreadsheet's doing",
            fix,
        )
    )
    return rows, schemas.validate(cells, rows, columns, checks, ["case_id"])


def _frames(cell: str) -> list[list[int]]:
    numbers = [
        as_number(part.strip('" '))
        for part in re.split("[;；]" if cell[0] != "[" else ",", cell.strip("[];"))
    ]
    if not all(number.is_integer() and 1 <= number < 2**31 for number in numbers):
        raise Unusable("is not a list of frames", "count frames from 1 and join them with ;")
    return [sorted({int(number) - 1 for number in numbers})]


def read_delivered_cases(cells: Cells) -> tuple[pl.DataFrame, Problems]:
    cells.require("case_id")
    probabilities = (*FORGERIES, "duplicate")
    ids = map(cells.ids, ("case_id", "duplicate_of"))
    rows = pl.DataFrame([cells.frame[ROW].alias("row"), *ids, *map(cells.numbers, probabilities)])
    columns = {"case_id": schemas.text(), **{name: schemas.probability() for name in probabilities}}
    return rows, schemas.validate(cells, rows, columns, key=["case_id"])


def read_duplicate_pairs(cells: Cells) -> tuple[pl.DataFrame, Problems]:
    cells.require("case_id", "duplicate_of", "probability")
    ids = map(cells.ids, ("case_id", "duplicate_of"))
    rows = pl.DataFrame([cells.frame[ROW].alias("row"), *ids, cells.numbers("probability")])
    columns = {
        "case_id": schemas.text(),
        "duplicate_of": schemas.text(),
        "probability": schemas.probability(nullable=False),
    }
    return rows, schemas.validate(cells, rows, columns)
