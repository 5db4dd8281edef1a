"""Changing a few rows of a table's file. Every other row stays as its author wrote it."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from lesionscore.formats import delimited
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import ROW, Table, cell_text, is_header
from lesionscore.spelling import column_name

Cell = str | float | bool | None
Cells = Mapping[str, Cell]  # by each column's standard name
KEYS = ["case_id"]


@dataclass
class Edits:
    """`changed` and `removed` go by the numbers that `read_table` gives the rows."""

    changed: dict[int, dict[str, Cell]] = field(default_factory=dict)
    removed: set[int] = field(default_factory=set)
    added: list[Cells] = field(default_factory=list)

    def columns_after(self, names: Sequence[str]) -> list[str]:
        """The table's own, and then any that get their first value."""
        rows = [*self.changed.values(), *self.added]
        filled = (name for row in rows for name in row if row[name] is not None)
        return [*names, *(name for name in dict.fromkeys(filled) if name not in names)]


def edit_table(path: Path, edits: Edits, encoding: str | None) -> None:
    """In place, and in the file's own format."""
    table = read_table(path, KEYS, encoding)
    suffix = path.suffix.lower()
    if suffix == ".json":
        _edit_json(path, edits)
    elif suffix == ".parquet":
        _edit_parquet(path, edits, table)
    elif suffix == ".xlsx":
        _edit_workbook(path, edits, table)
    else:
        _edit_text(path, edits, table, encoding or "utf-8")


def as_text(cell: Cell, point: str = ".") -> str:
    """A number without needless zeros.

    >>> as_text(7.50), as_text(3.0, ","), as_text(True)
    ('7.5', '3', 'true')
    """
    if isinstance(cell, float):
        return f"{cell:.4f}".rstrip("0").rstrip(".").replace(".", point)
    return cell_text(cell)


def _edit_text(path: Path, edits: Edits, table: Table, encoding: str) -> None:
    text = path.read_bytes().decode(encoding)
    mark = "\ufeff" * text.startswith("\ufeff")
    lines = io.StringIO(text.removeprefix(mark), newline="").readlines()
    splits = delimited.first_rows(path.name, "".join(lines[:100]))
    _, separator = max((it for it in splits if is_header(it[0], KEYS)), key=lambda it: len(it[0]))
    ending = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"
    lines[-1] += "" if lines[-1].endswith(("\r", "\n")) else ending
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records = {}
    for cells in reader:
        records[reader.line_num] = cells
    header = next(number for number, cells in records.items() if is_header(cells, KEYS))
    own = [column_name(cell) for cell in records[header]]
    names = edits.columns_after(own)

    def line(cells: Sequence[str], changes: Cells) -> str:
        point = "," if table.commas_are_decimal else "."
        padded = [*cells, *[""] * len(names)]
        texts = [
            as_text(changes[it], point) if it in changes else padded[at]
            for at, it in enumerate(names)
        ]
        csv.writer(file := io.StringIO(), delimiter=separator, lineterminator=ending).writerow(
            texts
        )
        return file.getvalue()

    last = table.frame[ROW][-1] if len(table.frame) else header
    written, start = [], 0
    for number, cells in records.items():
        if number == header and names != own:
            written.append(line(cells, {name: name for name in names[len(own) :]}))
        elif number in edits.changed:
            written.append(line(cells, edits.changed[number]))
        elif number not in edits.removed:
            written += lines[start:number]
        written += [line([], row) for row in edits.added] if number == last else []
        start = number
    path.write_bytes((mark + "".join(written)).encode(encoding))


def _edit_json(path: Path, edits: Edits) -> None:
    text = path.read_text("utf-8-sig")
    records = json.loads(text)
    own = {column_name(key): key for record in records for key in record}

    def changed(record: dict[str, object], changes: Cells) -> dict[str, object]:
        kept = {key: record[key] for key in record if changes.get(column_name(key), "") is not None}
        return kept | {own.get(name, name): it for name, it in changes.items() if it is not None}

    rows = (
        changed(record, edits.changed.get(number, {}))
        for number, record in enumerate(records, 1)
        if number not in edits.removed
    )
    records = [*rows, *(changed({}, row) for row in edits.added)]
    indent = 2 if "\n" in text.strip() else None
    path.write_text(json.dumps(records, ensure_ascii=False, indent=indent), "utf-8")


def _edit_parquet(path: Path, edits: Edits, table: Table) -> None:
    """A column becomes text only if its type cannot hold a new value."""
    stored = pl.read_parquet(path, glob=False)
    own = {column_name(column.name): column for column in stored}
    kept = [at for at in range(len(stored)) if at + 1 not in edits.removed]
    texts = {row[ROW]: row for row in table.frame.iter_rows(named=True)}
    columns = []
    for name in edits.columns_after(list(own)):
        column = own.get(
            name, pl.repeat(None, len(stored), dtype=pl.String, eager=True).alias(name)
        )
        cells = [edits.changed.get(at + 1, {}).get(name, column[at]) for at in kept]
        cells += [row.get(name) for row in edits.added]
        news = [
            row[name]
            for row in (*edits.changed.values(), *edits.added)
            if row.get(name) is not None
        ]
        kinds = {pl.String: str, pl.Float64: float, pl.Float32: float, pl.Boolean: bool}
        if all(type(new) is kinds.get(column.dtype.base_type()) for new in news):
            values = [each.to_list() if isinstance(each, pl.Series) else each for each in cells]
            columns.append(pl.Series(column.name, values, column.dtype))
            continue
        rows = [texts.get(at + 1, {}) | edits.changed.get(at + 1, {}) for at in kept]
        columns.append(
            pl.Series(
                column.name,
                [as_text(row.get(name)) or None for row in (*rows, *edits.added)],
                pl.String,
            )
        )
    pl.DataFrame(columns).write_parquet(path)


def _edit_workbook(path: Path, edits: Edits, table: Table) -> None:
    """A formula becomes its value, since openpyxl cannot save both."""
    from openpyxl import load_workbook

    book = load_workbook(path, data_only=True)
    sheet, header, own = next(
        (sheet, number, [column_name(cell) for cell in cells])
        for sheet in book.worksheets
        for number, row in enumerate(sheet.iter_rows(values_only=True), 1)
        if is_header(cells := [cell_text(value) for value in row], KEYS)
    )
    for merged in [each for each in sheet.merged_cells.ranges if each.min_row > header]:
        sheet.unmerge_cells(merged.coord)
        top = sheet.cell(merged.min_row, merged.min_col)
        for number in range(merged.min_row, merged.max_row + 1):
            cell = sheet.cell(number, merged.min_col, top.value)
            cell.number_format = top.number_format
    names = edits.columns_after(own)
    last = table.frame[ROW][-1] if len(table.frame) else header
    sheet.insert_rows(last + 1, len(edits.added))
    rows: dict[int, Cells] = {header: {name: name for name in names[len(own) :]}, **edits.changed}
    for number, changes in [*rows.items(), *enumerate(edits.added, last + 1)]:
        for name in (each for each in changes if each in names):
            target: Any = sheet.cell(number, names.index(name) + 1)
            target.value = changes[name]
            target.data_type = "s" if isinstance(changes[name], str) else target.data_type
    for number in sorted(edits.removed, reverse=True):
        sheet.delete_rows(number)
    book.save(path)
