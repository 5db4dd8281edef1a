"""Reading a CSV, TSV, Excel, Parquet or JSON table: whole, or in parts."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from lesionscore.errors import refusal
from lesionscore.formats import delimited, workbooks
from lesionscore.formats.documents import read_json
from lesionscore.formats.files import open_text
from lesionscore.formats.parquet import read_parquet
from lesionscore.formats.tables import MAX_TABLE_BYTES, Table, table_of_records
from lesionscore.messages import Message
from lesionscore.spelling import column_name

PART_BYTES = 2**25
VALUE_BYTES = 16  # what polars takes for a value, beside any long text


def read_table(path: Path, keys: Collection[str], encoding: str | None = None) -> Table:
    """In text files and workbooks, the header is the first row with one of the names `keys`."""
    return joined(list(_pieces(path, keys, encoding)))


def read_parts(path: Path, keys: Collection[str], encoding: str | None = None) -> Iterator[Table]:
    """As `read_table`, in parts that take little memory. Most tables are one part."""
    pieces = list[Table]()
    size = 0
    for piece in _pieces(path, keys, encoding):
        pieces.append(piece)
        size += memory_of(piece.frame)
        if size > PART_BYTES:
            yield joined(pieces)
            pieces = []
            size = 0
    if pieces:
        yield joined(pieces)


def likely_header(path: Path, encoding: str | None = None) -> list[str]:
    """For a table whose columns have unknown names: the first of its top rows with the most words.

    A format that has no rows above its header gives none.
    """
    rows: Sequence[Sequence[str]] = []
    if path.suffix.lower() == ".xlsx":
        rows = workbooks.first_rows(path)
    elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
        with open_text(path, MAX_TABLE_BYTES, encoding) as file:
            start = file.read(delimited.HEADER_SEARCH_CHARACTERS)
        rows = [cells for cells, _ in delimited.first_rows(path.name, start)]
    words = ([column_name(cell) for cell in cells if re.search(r"[^\W\d]", cell)] for cells in rows)
    return max(words, key=len, default=[])


def rewrite_table(
    path: Path, rows: pl.DataFrame, encoding: str | None, commas_are_decimal: bool
) -> None:
    """Put other rows in a table's place. A workbook becomes a CSV, without its other sheets."""
    path.unlink()
    if path.suffix.lower() == ".json":
        records = [
            {key: cell for key, cell in row.items() if cell is not None}
            for row in rows.iter_rows(named=True)
        ]
        path.write_text(json.dumps(records, ensure_ascii=False), "utf-8")
    elif path.suffix.lower() == ".parquet":
        rows.write_parquet(path)
    else:
        text = rows.write_csv(separator=";" if commas_are_decimal else ",")
        path.with_suffix(".csv").write_bytes(text.encode(encoding or "utf-8"))


def memory_of(frame: pl.DataFrame) -> int:
    """About how many bytes a frame takes."""
    texts = sum(kind == pl.String for kind in frame.dtypes)
    return int(frame.estimated_size()) + len(frame) * texts * VALUE_BYTES


def joined(parts: list[Table]) -> Table:
    """One table of its parts."""
    frame = pl.concat([part.frame for part in parts], rechunk=True)
    return replace(parts[-1], frame=frame)


def _pieces(path: Path, keys: Collection[str], encoding: str | None) -> Iterator[Table]:
    suffix = path.suffix.lower()
    if suffix == ".json":
        yield table_of_records(path.name, read_json(path, as_typed=True))
    elif suffix == ".parquet":
        yield from read_parquet(path)
    elif suffix == ".xlsx":
        yield from workbooks.read_workbook(path, keys)
    elif suffix in (".xls", ".et", ".ods", ".numbers"):
        raise refusal(
            path.name,
            Message("{suffix} workbooks are not read", suffix=suffix),
            Message("save it as .xlsx or CSV UTF-8"),
        )
    else:
        with open_text(path, MAX_TABLE_BYTES, encoding) as file:
            yield from delimited.read_delimited(path.name, file, keys)
