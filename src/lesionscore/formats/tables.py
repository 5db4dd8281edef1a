"""Tables as people save them, read as text so that nothing is guessed."""

import codecs
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from lesionscore.errors import Problem, Problems, Rejected, refusal
from lesionscore.formats.documents import MAX_JSON_VALUES
from lesionscore.formats.files import replacing
from lesionscore.formats.footers import MOST_FOOTER_ROWS, OTHER_LENGTHS, kind_of_last_row, units_in
from lesionscore.formats.summary_rows import summary_rows
from lesionscore.messages import Message
from lesionscore.spelling import column_name

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json")
ROW = "#row"
MAX_ROWS = 5_500_000
MAX_COLUMNS = 1000
MAX_CELLS = 100_000_000
MAX_TABLE_BYTES = 2**30
MAX_PROBLEMS = 100_000
TITLE_ROWS = 30  # the header must be among this many first rows
# A value takes about so much in Python.
BATCH_BYTES = 2**24
CELL_BYTES = 64
ROWS_WRITTEN_AT_ONCE = 2**14
FORMULA_START = r"'*[=+\-@\t\r]"
PLAIN_NUMBER = r"^[+-]\d+(\.\d*)?([eE][+-]?\d+)?$"
SHOWN_CHARACTERS = 40
# The columns whose numbers are taken as mm or as pixels.
LENGTH_COLUMN = re.compile(r"(\w+\.|coord|spacing_)?[xyz](_min|_max)?|\w+_mm")
Row = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Table:
    """A file's name, and its cells as text. The column `ROW` holds each row's number in the file.

    An empty cell is "". A key that a JSON record lacks is null.
    """

    name: str
    frame: pl.DataFrame
    commas_are_decimal: bool = False
    notes: list[str] = field(default_factory=list)  # each line of the file that is no row
    # Last rows that may be a summary. They are not in the frame, and plain files are refused.
    unclear_rows: list[Problem] = field(default_factory=list)

    @property
    def possible_summaries(self) -> list[Problem]:
        """The last rows that only the table's author can settle."""
        summaries = summary_rows(self.frame.drop(ROW))
        return self.unclear_rows + [
            _unclear(self.name, self.frame[ROW][at], name) for at, name in summaries
        ]

    def refusing_unclear_rows(self) -> "Table":
        """The table, unless a case would be left out, or a summary taken for one."""
        Problems(self.possible_summaries).raise_any()
        return self


def is_header(cells: Iterable[str], keys: Collection[str]) -> bool:
    """Whether a row has one of the column names `keys`."""
    return any(column_name(cell) in keys for cell in cells)


def no_header(name: str, keys: Collection[str]) -> Rejected:
    """The rejection of a table in which no row is the header."""
    cause = Message(
        "no header row names the column {names}", names=Message(" or ").join(dict.fromkeys(keys))
    )
    fix = Message(
        "add that header; or, for a plain table, name the ids' column with --column case_id=THEIRS"
    )
    return refusal(name, cause, fix)


def check_size(name: str, rows: int, columns: int) -> None:
    """Reject a table that is past the limits."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = Message(
            "{max_rows:,} rows, {max_columns:,} columns and {max_cells:,} cells",
            max_rows=MAX_ROWS,
            max_columns=MAX_COLUMNS,
            max_cells=MAX_CELLS,
        )
        raise refusal(
            name,
            Message(
                "{rows:,} rows of {columns:,} columns are past the limit",
                rows=rows,
                columns=columns,
            ),
            Message("keep within {limits}", limits=limits),
        )


def column_names(name: str, headers: Iterable[str]) -> list[str]:
    """The standard spelling of each header. Rejects a name that comes twice."""
    names = [column_name(header) for header in headers]
    if twice := sorted(
        {column for column in names if column and (names.count(column) > 1 or column == ROW)}
    ):
        raise refusal(
            name,
            Message("the column {twice} appears twice", twice=", ".join(twice)),
            Message("keep one"),
        )
    return names


def pieces_of(name: str, rows: Iterator[Row], keys: Collection[str]) -> Iterator[Table]:
    """The rows below the header, as text columns, in small pieces. The last one has the notes."""
    notes: list[str] = []
    for number, header in islice(rows, TITLE_ROWS):
        if is_header(header, keys):
            break
        if any(header):
            notes.append(_not_read(name, number, Message("it stands above the header")))
    else:
        raise no_header(name, keys)
    check_size(name, 0, sum(map(bool, header)))
    names = column_names(name, header)
    problems = Problems()
    while not names[-1]:
        names.pop()
    width = len(names)

    def fitted(number: int, cells: Sequence[str]) -> Sequence[str]:
        if any(cell.strip() for cell in cells[width:]):
            fix = Message("quote cells that hold the separator, such as decimal commas, ")
            cause = Message("it has more cells than the header's {width}", width=width)
            problems.append(
                Problem("schema", name, cause, fix + Message("or name the extra column"), number)
            )
        return [*cells[:width], *[""] * (width - len(cells))]

    schema = {ROW: pl.Int64(), **{column: pl.String() for column in names if column}}
    # The last rows are held back, until it is known whether they are a footer.
    held = pl.DataFrame(schema=schema)
    while len(problems) < MAX_PROBLEMS and (batch := list(_batch(rows, width))):
        check_size(name, batch[-1][0], width)
        whole_rows = (cells if len(cells) == width else fitted(n, cells) for n, cells in batch)
        columns = zip(names, zip(*whole_rows, strict=True), strict=True)
        named = {
            ROW: [number for number, _ in batch],
            **{key: cells for key, cells in columns if key},
        }
        frame = tidied(pl.DataFrame(named, schema))
        if held.is_empty():
            frame = _without_units(name, frame, notes)
        frame = pl.concat([held, frame])
        held = frame.tail(2 * MOST_FOOTER_ROWS)
        yield Table(name, frame.head(len(frame) - len(held)))
    problems.raise_any()
    yield _without_footers(Table(name, held, notes=notes))


def _not_read(name: str, row: int, reason: str) -> str:
    return Message("{name}, row {row} is not read: {reason}", name=name, row=row, reason=reason)


def _unclear(name: str, row: int, first: str) -> Problem:
    cause = Message("{first!r} may be a case, or a summary of the table", first=first)
    return Problem(
        "schema", name, cause, Message("delete a summary; move a case above another row"), row
    )


def _without_units(name: str, frame: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """The first rows of a table, without a row of units under the header."""
    if frame.is_empty() or not (units := units_in(frame.row(0)[1:])):
        return frame
    for column, unit in zip(frame.columns[1:], units, strict=True):
        if unit in OTHER_LENGTHS and (LENGTH_COLUMN.fullmatch(column) or "mm" not in units):
            cause = Message("the unit of {column} is {unit}", column=column, unit=unit)
            raise refusal(name, cause, Message("give lengths in mm"), row=frame[ROW][0])
    notes.append(_not_read(name, frame[ROW][0], Message("it holds units")))
    return frame[1:]


def _without_footers(last: Table) -> Table:
    """The last rows of a table, without those that only say something about it."""
    name = last.name
    rows = last.frame.rows()
    plain = [row[1:] for row in rows if kind_of_last_row(row[1:], []) == "row"]
    left_out = []
    for number, *cells in reversed(rows[-MOST_FOOTER_ROWS:]):
        first = next(filter(None, cells))[:SHOWN_CHARACTERS]
        kind = kind_of_last_row(cells, plain)
        if kind == "row":
            break
        if kind == "like_a_summary":
            if sum(first in row for row in rows) > 1:
                break  # a summary has one row
            last.notes.append(
                Message(
                    "{name}, row {row}: {first!r} is read as a case. If it is a summary of the "
                    "rows above it, delete it.",
                    name=name,
                    row=number,
                    first=first,
                )
            )
            continue
        left_out.append(number)
        last.notes.append(_not_read(name, number, Message("{first!r} is no case", first=first)))
        if kind == "unclear":
            last.unclear_rows.append(_unclear(name, number, first))
    return replace(last, frame=last.frame.filter(~pl.col(ROW).is_in(left_out)))


def _batch(rows: Iterator[Row], width: int) -> Iterator[Row]:
    """The next rows, as many as make a small piece of memory."""
    size = 0
    for row in rows:
        yield row
        size += max(len(row[1]), width) * CELL_BYTES + len("".join(row[1]))
        if size > BATCH_BYTES:
            return


def tidied(frame: pl.DataFrame) -> pl.DataFrame:
    """The table without blank rows, spaces around cells, or the apostrophes of `write_csv`."""
    if frame.width == 1:
        return frame.clear()
    cells = pl.exclude(ROW)
    frame = frame.with_columns(cells.str.strip_chars().str.replace(f"^'({FORMULA_START})", "$1"))
    return frame.filter(pl.any_horizontal(cells.fill_null("") != ""))


def cell_text(value: Any) -> str:
    """A typed value as a cell. Lists, objects and booleans are JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def table_of_records(name: str, records: Any) -> Table:
    """A table from parsed JSON, which must be an array of objects. Nested values stay JSON."""
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise refusal(
            name,
            Message("it is not an array of objects"),
            Message('write it as [{"case_id": …}, …]'),
        )
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    check_size(name, len(records), len(keys))
    if len(records) * len(keys) > MAX_JSON_VALUES:
        cause = Message(
            "it has over {max_json_values:,} cells, which is past the limit for JSON",
            max_json_values=MAX_JSON_VALUES,
        )
        raise refusal(name, cause, Message("give a large table as CSV or Parquet"))
    try:
        columns = [
            pl.Series(
                column,
                [cell_text(record[key]) if key in record else None for record in records],
                pl.String,
            )
            for key, column in zip(keys, column_names(name, keys), strict=True)
            if column
        ]
    except (UnicodeError, RecursionError):
        raise refusal(
            name,
            Message("a value is not valid text, or is nested too deeply"),
            Message("write it again"),
        ) from None
    return Table(
        name, tidied(pl.DataFrame([pl.Series(ROW, range(1, len(records) + 1), pl.Int64), *columns]))
    )


def find_table(files: Mapping[str, Path], stem: str) -> Path | None:
    """The table named `stem` in any format, or None. Two such files are rejected."""
    # .xls is included so that `read_table` can say how to convert it.
    table_names = {stem + suffix for suffix in (*SUFFIXES, ".xls")}
    matches = [name for name in files if name.lower() in table_names]
    if len(matches) > 1:
        raise refusal(
            matches[0],
            Message("{matches} is the same table", matches=matches[1]),
            Message("keep one"),
        )
    return files[matches[0]] if matches else None


def write_csv(path: Path, frame: pl.DataFrame, decimals: int | None = None) -> None:
    """Write a CSV file that is safe to open in a spreadsheet.

    Text that would run as a formula gets a leading apostrophe, which `read_table` takes off again.
    """
    texts = pl.col(pl.String)
    escaped = texts.str.replace(f"^({FORMULA_START})", "'$1").replace("", None)
    cells = [pl.when(texts.str.contains(PLAIN_NUMBER)).then(texts).otherwise(escaped)]
    if decimals is not None:
        cells.append(pl.col(pl.Float64).round(decimals))
    words = (column for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum))
    is_ascii = "".join(frame.columns).isascii() and not any(
        column.cast(pl.String).str.contains(r"[^\x00-\x7f]").any() for column in words
    )
    with replacing(path) as partial, partial.open("wb") as file:
        # Without a byte order mark, Excel in China takes UTF-8 for GBK.
        file.write(b"" if is_ascii else codecs.BOM_UTF8)
        for start in range(0, max(len(frame), 1), ROWS_WRITTEN_AT_ONCE):
            safe = frame.slice(start, ROWS_WRITTEN_AT_ONCE).with_columns(cells)
            safe.columns = [re.sub(f"^({FORMULA_START})", r"'\1", name) for name in safe.columns]
            file.write(safe.write_csv(include_header=not start).encode())
