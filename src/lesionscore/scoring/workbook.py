"""A result as an Excel workbook."""

import json
from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import get_column_letter

from lesionscore.formats.files import write_atomically
from lesionscore.scoring.result import Result
from lesionscore.scoring.words import flag_text

SHEET_ROWS = 1_000_000
FIGURE = ("value", "ci_low", "ci_high", "n", "unit", "clause", "reason")


def write_workbook(path: Path, result: Result) -> None:
    book, scores = Workbook(write_only=True), result.scores

    def add(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for column in range(len(header)):
            sheet.column_dimensions[get_column_letter(column + 1)].width = 30 if column == 0 else 16

        def cell(value: Any) -> Any:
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

    add(
        "metrics",
        ("metric", *FIGURE),
        ((name, *map(figure.get, FIGURE)) for name, figure in scores["metrics"].items()),
    )
    add("counts", ("count", "value"), scores["counts"].items())
    about = [
        ("hit_rule", scores["hit_rule"]),
        *(("flag", flag_text(flag)) for flag in scores["flags"]),
    ]
    add("provenance", ("entry", "value"), [*scores["provenance"].items(), *about])
    strata = [
        (name, column, value, *map(figure.get, FIGURE))
        for column, values in scores.get("strata", {}).items()
        for value, stratum in values.items()
        for name, figure in stratum["metrics"].items()
    ]
    add("strata", ("metric", "by", "stratum", *FIGURE), strata)
    for name, table in result.tables.items():
        for page, start in enumerate(range(0, max(len(table), 1), SHEET_ROWS), 1):
            add(
                name if page == 1 else f"{name} {page}",
                table.columns,
                table.slice(start, SHEET_ROWS).iter_rows(),
            )
    buffer = BytesIO()
    book.save(buffer)
    write_atomically(path, buffer.getvalue())
