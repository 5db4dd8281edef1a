"""A result as an Excel workbook."""

import json
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path

import msgspec
import polars as pl
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import get_column_letter

from lesionscore.formats.files import write_atomically
from lesionscore.messages import in_english
from lesionscore.scoring.results.exports import figure_tables
from lesionscore.scoring.results.scores import Scores
from lesionscore.scoring.results.words import flag_texts

SHEET_ROWS = 1_000_000
FIRST_COLUMN_WIDTH = 30
COLUMN_WIDTH = 16


def write_workbook(path: Path, scores: Scores, tables: Mapping[str, pl.DataFrame]) -> None:
    """A result's figures, counts and provenance, and then its other tables."""
    book = Workbook(write_only=True)
    figures = figure_tables(scores)
    about = [
        *msgspec.to_builtins(scores.provenance, enc_hook=in_english).items(),
        ("hit_rule", scores.hit_rule),
    ]
    about += [("flag", text) for text in flag_texts(scores)]
    _add_sheet(book, "metrics", figures["metrics"].columns, figures["metrics"].iter_rows())
    _add_sheet(book, "counts", ("count", "value"), scores.counts.items())
    _add_sheet(book, "provenance", ("entry", "value"), about)
    write_sheets(path, {"strata": figures["strata"], **tables}, book)


def write_sheets(
    path: Path, tables: Mapping[str, pl.DataFrame], book: Workbook | None = None
) -> None:
    """One sheet for each table. A table that is too long for a sheet goes on in the next."""
    book = Workbook(write_only=True) if book is None else book
    for name, table in tables.items():
        for page, start in enumerate(range(0, max(len(table), 1), SHEET_ROWS), 1):
            title = name if page == 1 else f"{name} {page}"
            _add_sheet(book, title, table.columns, table.slice(start, SHEET_ROWS).iter_rows())
    buffer = BytesIO()
    book.save(buffer)
    write_atomically(path, buffer.getvalue())


def _add_sheet(
    book: Workbook, title: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "A2"
    for column in range(len(header)):
        width = FIRST_COLUMN_WIDTH if column == 0 else COLUMN_WIDTH
        sheet.column_dimensions[get_column_letter(column + 1)].width = width

    def cell(value: object) -> object:
        if isinstance(value, list | dict):
            value = json.dumps(value, ensure_ascii=False)
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type = "s"  # never a formula
        return text

    sheet.append(list(map(cell, header)))
    for row in rows:
        sheet.append(list(map(cell, row)))
