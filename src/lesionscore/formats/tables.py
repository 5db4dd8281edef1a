"""Tables as people save them, read as text so that nothing is guessed."""

import csv
import io
import json
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from lesionscore.errors import Problem, Problems, Rejected, refusal
from lesionscore.formats.archives import check_expansion
from lesionscore.formats.documents import read_json
from lesionscore.formats.files import read_bytes, read_text, write_atomically

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json")
ROW = "#row"
MAX_ROWS = 10_000_000
MAX_COLUMNS = 1000
MAX_CELLS = 200_000_000
MAX_TABLE_BYTES = 2**31
TITLE_ROWS = 30  # the header must be among this many first rows
HEADER_SEARCH_CHARACTERS = 2**16
BATCH_ROWS = 20_000
FORMULA_START = r"'*[=+\-@\t\r]"
Row = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Table:
    """A file's name, and its cells as text. The column `ROW` holds each row's number in the file.

    An empty cell is "". A key that a JSON record lacks is null.
    """

    name: str
    frame: pl.DataFrame
    commas_are_decimal: bool = False


@lru_cache(maxsize=4096)
def column_name(header: str) -> str:
    """A header in its standard spelling. What follows a dot is a class, and keeps its spelling.

    >>> column_name("Case ID"), column_name("Density.PartSolid")
    ('case_id', 'density.PartSolid')
    """
    name, dot, rest = (
        unicodedata.normalize("NFKC", header).strip().strip("\ufeff\u200b").partition(".")
    )
    return re.sub(r"[\s\-_]+", "_", name.strip()).lower() + dot + rest.strip()


def read_table(path: Path, keys: Collection[str], encoding: str | None = None) -> Table:
    """Read a CSV, TSV, Excel, Parquet or JSON table.

    In text files and workbooks, the header is the first row with one of the column names `keys`.
    """
    suffix = path.suffix.lower()
    if suffix == ".json":
        return table_of_records(path.name, read_json(path, as_typed=True))
    if suffix == ".parquet":
        return _read_parquet(path)
    if suffix == ".xlsx":
        return _read_workbook(path, keys)
    if suffix in (".xls", ".et", ".ods", ".numbers"):
        raise refusal(
            path.name, f"{suffix} workbooks are not read", "save it as .xlsx or CSV UTF-8"
        )
    return _read_delimited(path.name, read_text(path, MAX_TABLE_BYTES, encoding), keys)


def _is_header(cells: Iterable[str], keys: Collection[str]) -> bool:
    return any(column_name(cell) in keys for cell in cells)


def _no_header(name: str, keys: Collection[str]) -> Rejected:
    return refusal(name, f"no header row names the column {' or '.join(keys)}", "add that header")


def _read_delimited(name: str, text: str, keys: Collection[str]) -> Table:
    if "\0" in text:
        raise refusal(name, "it holds NUL bytes: UTF-16 or binary data", "save it as CSV UTF-8")
    first_lines = text[:HEADER_SEARCH_CHARACTERS].splitlines()[:TITLE_ROWS]
    # Of the three separators, the one that splits the header into the most columns.
    splits = [
        (next(csv.reader([line], delimiter=delimiter), []), delimiter)
        for line in first_lines
        for delimiter in ",;\t"
    ]
    headers = [(cells, delimiter) for cells, delimiter in splits if _is_header(cells, keys)]
    if not headers:
        raise _no_header(name, keys)
    header, separator = max(headers, key=lambda candidate: len(candidate[0]))
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True
    )

    def rows() -> Iterator[Row]:
        cells: list[str] = []
        try:
            for cells in reader:
                yield reader.line_num, cells
        except csv.Error as error:
            raise refusal(
                name, f"it cannot be split ({error})", "check its quotes", row=reader.line_num
            ) from None
        if any(cells) and any(header[len(cells) :]) and not text.endswith(("\n", "\r")):
            raise refusal(
                name, "it ends in the middle of a row", "copy the whole file", row=reader.line_num
            )

    _check_size(name, text.count("\n"), len(header))
    return Table(name, _frame(name, rows(), keys), commas_are_decimal=separator == ";")


def _check_size(name: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise refusal(
            name,
            f"{rows:,} rows of {columns:,} columns are past the limit",
            f"keep within {limits}",
        )


def _names(name: str, headers: Iterable[str]) -> list[str]:
    names = [column_name(header) for header in headers]
    if twice := sorted(
        {column for column in names if column and (names.count(column) > 1 or column == ROW)}
    ):
        raise refusal(name, f"the column {', '.join(twice)} appears twice", "keep one")
    return names


def _frame(name: str, rows: Iterator[Row], keys: Collection[str]) -> pl.DataFrame:
    """The rows below the header, as text columns."""
    header = next((cells for _, cells in islice(rows, TITLE_ROWS) if _is_header(cells, keys)), None)
    if header is None:
        raise _no_header(name, keys)
    names = _names(name, header)
    problems = Problems()
    while not names[-1]:
        names.pop()
    width = len(names)

    def fitted(number: int, cells: Sequence[str]) -> Sequence[str]:
        if any(cell.strip() for cell in cells[width:]):
            fix = (
                "quote cells that hold the separator, such as decimal commas, "
                "or name the extra column"
            )
            problems.append(
                Problem("schema", name, f"it has more cells than the header's {width}", fix, number)
            )
        return [*cells[:width], *[""] * (width - len(cells))]

    schema = {ROW: pl.Int64(), **{column: pl.String() for column in names if column}}
    parts = [pl.DataFrame(schema=schema)]
    while batch := list(islice(rows, BATCH_ROWS)):
        _check_size(name, batch[-1][0], width)
        columns = zip(
            *(cells if len(cells) == width else fitted(n, cells) for n, cells in batch), strict=True
        )
        named = {column: cells for column, cells in zip(names, columns, strict=True) if column}
        parts.append(pl.DataFrame({ROW: [number for number, _ in batch], **named}, schema))
    problems.raise_any()
    return _tidied(pl.concat(parts, rechunk=True))


def _tidied(frame: pl.DataFrame) -> pl.DataFrame:
    """The table without blank rows, spaces around cells, or the apostrophes of `write_csv`."""
    if frame.width == 1:
        return frame.clear()
    cells = pl.exclude(ROW)
    frame = frame.with_columns(cells.str.strip_chars().str.replace(f"^'({FORMULA_START})", "$1"))
    return frame.filter(pl.any_horizontal(cells.fill_null("") != ""))


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def table_of_records(name: str, records: Any) -> Table:
    """A table from parsed JSON, which must be an array of objects. Nested values stay JSON."""
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise refusal(name, "it is not an array of objects", 'write it as [{"case_id": …}, …]')
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    _check_size(name, len(records), len(keys))
    try:
        columns = [
            pl.Series(
                column,
                [_text(record[key]) if key in record else None for record in records],
                pl.String,
            )
            for key, column in zip(keys, _names(name, keys), strict=True)
            if column
        ]
    except (UnicodeError, RecursionError):
        raise refusal(
            name, "a value is not valid text, or is nested too deeply", "write it again"
        ) from None
    return Table(
        name,
        _tidied(pl.DataFrame([pl.Series(ROW, range(1, len(records) + 1), pl.Int64), *columns])),
    )


def _read_parquet(path: Path) -> Table:
    data = read_bytes(path, MAX_TABLE_BYTES)
    try:
        stored = pl.scan_parquet(data)
        _check_size(
            path.name, stored.select(pl.len()).collect().item(), len(stored.collect_schema())
        )
        frame = stored.collect()
        columns = [
            pl.Series(map(_text, column.to_list()), dtype=pl.String)
            if column.dtype.is_nested()
            else column.cast(pl.String).fill_null("")
            for column in frame
        ]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise refusal(path.name, "it is truncated or is not Parquet", "write it again") from None
    names = _names(path.name, frame.columns)
    named = {name: column for name, column in zip(names, columns, strict=True) if name}
    return Table(
        path.name,
        _tidied(pl.DataFrame({ROW: pl.int_range(1, len(frame) + 1, eager=True), **named})),
    )


def _read_workbook(path: Path, keys: Collection[str]) -> Table:
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    # (sheet, row, column) of the cells that exist but have no value: perhaps unsaved formulas.
    valueless = set[tuple[str, int, int]]()

    def shown(cell: Any) -> str:
        value = cell.value
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        # A number formatted as 000 is an id that the user sees with its zeros.
        if type(value) is int and set(cell.number_format) == {"0"}:
            return str(value).zfill(len(cell.number_format))
        return _text(value)

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()
        for number, cells in enumerate(sheet.iter_rows(), 1):
            # A formula whose saved value is empty text has the type `str`.
            valueless.update(
                (sheet.title, number, cell.column)
                for cell in cells
                if cell.value is None and cell is not EMPTY_CELL and cell.data_type != "str"
            )
            yield number, [shown(cell) for cell in cells[:MAX_COLUMNS]]

    check_expansion(path)
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            sheets = [
                sheet
                for sheet in load_workbook(file, read_only=True, data_only=True).worksheets
                if any(_is_header(cells, keys) for _, cells in islice(rows(sheet), TITLE_ROWS))
            ]
            if len(sheets) > 1:
                titles = ", ".join(sheet.title for sheet in sheets)
                raise refusal(path.name, f"the sheets {titles} could each be the table", "keep one")
            table = Table(
                path.name, _frame(path.name, rows(sheets[0]) if sheets else iter(()), keys)
            )
            if valueless:
                _refuse_unsaved_formulas(
                    path, load_workbook(file, read_only=True)[sheets[0].title], valueless
                )
            return table
    except Rejected:
        raise
    except Exception as error:  # openpyxl has no exception of its own for a damaged workbook
        raise refusal(
            path.name, f"it is not a readable workbook ({error})", "save it again as .xlsx"
        ) from None


def _refuse_unsaved_formulas(
    path: Path, sheet: Any, valueless: Collection[tuple[str, int, int]]
) -> None:
    """Reject a formula that has no saved value, since it would be read as an empty cell.

    Programs that write workbooks, unlike Excel, do not compute their formulas.
    """
    sheet.reset_dimensions()
    for cell in (cell for cells in sheet.iter_rows() for cell in cells if cell.data_type == "f"):
        if (sheet.title, cell.row, cell.column) in valueless:
            cause = f"the formula in {cell.coordinate} has no saved value"
            raise refusal(
                path.name, cause, "open the file in Excel or WPS, and save it", row=cell.row
            )


def find_table(files: Mapping[str, Path], stem: str) -> Path | None:
    """The table named `stem` in any format, or None. Two such files are rejected."""
    # .xls is included so that `read_table` can say how to convert it.
    table_names = {stem + suffix for suffix in (*SUFFIXES, ".xls")}
    matches = [name for name in files if name.lower() in table_names]
    if len(matches) > 1:
        raise refusal(matches[0], f"{matches[1]} is the same table", "keep one")
    return files[matches[0]] if matches else None


def write_csv(path: Path, frame: pl.DataFrame) -> None:
    """Write a CSV file that is safe to open in a spreadsheet.

    Text that would run as a formula gets a leading apostrophe, which `read_table` takes off again.
    """
    safe = frame.with_columns(
        pl.col(pl.String).str.replace(f"^({FORMULA_START})", "'$1").replace("", None)
    )
    safe.columns = [re.sub(f"^({FORMULA_START})", r"'\1", name) for name in safe.columns]
    text = safe.write_csv()
    # Without a byte order mark, Excel in China takes UTF-8 for GBK.
    write_atomically(path, text if text.isascii() else "\ufeff" + text)
