"""An Excel sheet's cells as text, as the sheet shows them."""

import re
import warnings
from array import array
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from lesionscore.errors import Rejected, refusal
from lesionscore.formats.archives import check_expansion
from lesionscore.formats.tables import (
    MAX_COLUMNS,
    TITLE_ROWS,
    Row,
    Table,
    cell_text,
    is_header,
    no_header,
    pieces_of,
)
from lesionscore.messages import Message
from lesionscore.spelling import column_name

MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
READ_BYTES = 2**20
LONGEST_TAG = 64
FORMAT_PART = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|_.|[0#]+|.')
LITERALS = "-()+:/ "
NAMES_AN_ID = re.compile(r"(^|_)id$|^duplicate_of$|编号|检查号")


@contextmanager
def _sheets_of(path: Path) -> Iterator[list["Sheet"]]:
    from openpyxl import load_workbook

    check_expansion(path)
    try:
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):
                book = load_workbook(file, read_only=True, data_only=True)
            yield [Sheet(path, worksheet) for worksheet in book.worksheets]
    except Rejected:
        raise
    except Exception as error:  # openpyxl has no exception of its own for a damaged workbook
        raise refusal(
            path.name,
            Message("it is not a readable workbook ({error})", error=error),
            Message("save it again as .xlsx"),
        ) from None


def first_rows(path: Path) -> list[Sequence[str]]:
    """The rows of all sheets that may be the header."""
    with _sheets_of(path) as sheets:
        rows = (islice(sheet.rows(lambda _: None), TITLE_ROWS) for sheet in sheets)
        return [cells for of_sheet in rows for _, cells in of_sheet]


def sheet_titles(path: Path) -> list[str]:
    """No cell is read."""
    with _sheets_of(path) as sheets:
        return [sheet.title.strip() for sheet in sheets]


def read_workbook(path: Path, keys: Collection[str], title: str = "") -> Iterator[Table]:
    """The one sheet that has the header, or that has this `title`, in pieces."""

    def id_columns(cells: Sequence[str]) -> set[int] | None:
        names = map(column_name, cells)
        ids = {at for at, name in enumerate(names) if name in keys or NAMES_AN_ID.search(name)}
        return ids if is_header(cells, keys) else None

    def has_header(sheet: Sheet) -> bool:
        return any(
            is_header(cells, keys) for _, cells in islice(sheet.rows(id_columns), TITLE_ROWS)
        )

    with _sheets_of(path) as every_sheet:
        named = (sheet for sheet in every_sheet if title in ("", sheet.title.strip()))
        sheets = list(filter(has_header, named))
        if not sheets:
            raise no_header(path.name, keys)
        if len(sheets) > 1:
            titles = ", ".join(sheet.title for sheet in sheets)
            raise refusal(
                path.name,
                Message("the sheets {titles} could each be the table", titles=titles),
                Message("keep one"),
            )
        yield from pieces_of(path.name, sheets[0].rows(id_columns), keys)
        sheets[0].refuse_unsaved_formulas()


def formatted_id(number: int, number_format: str) -> str | None:
    """A whole number under a format of digits and fixed text. Any other format gives None.

    >>> formatted_id(7, '"CT"0000'), formatted_id(202407, "0000\\\\-00"), formatted_id(7, "0.0")
    ('CT0007', '2024-07', None)
    """
    parts = FORMAT_PART.findall(number_format.partition(";")[0])
    places = [at for at, part in enumerate(parts) if part[0] in "0#"]
    if not places or number < 0:
        return None
    digits = str(number).zfill(sum(parts[at].count("0") for at in places))
    for at in reversed(range(len(parts))):
        part = parts[at]
        if at in places:
            cut = 0 if at == places[0] else max(0, len(digits) - len(part))
            digits, parts[at] = digits[:cut], digits[cut:]
        elif part[0] in '"\\[_':
            parts[at] = {'"': part[1:-1], "\\": part[1:]}.get(part[0], "")
        elif part.isascii() and part not in LITERALS and not part.isupper():
            return None
    return "".join(parts)


def _place(cell: Any) -> int:
    """One number for a cell, which rises in the order of reading."""
    return int(cell.row * 2**16 + cell.column)


class Sheet:
    """One sheet of a workbook that was opened read-only."""

    def __init__(self, path: Path, sheet: Any) -> None:
        self.title: str = sheet.title
        self._path = path
        self._sheet = sheet
        # The cells that exist but have no value: perhaps formulas that were never computed.
        self._valueless = array("q")

    def rows(self, id_columns: Callable[[Sequence[str]], Collection[int] | None]) -> Iterator[Row]:
        """Each row with its number. `id_columns` gives None for any row but the header."""
        from openpyxl.cell.read_only import EMPTY_CELL

        self._sheet.reset_dimensions()
        del self._valueless[:]
        ids: Collection[int] | None = None
        merged: dict[int, list[tuple[int, int]]] = {}
        carried: dict[int, tuple[int, str]] = {}
        for number, cells in enumerate(self._sheet.iter_rows(), 1):
            # A formula whose saved value is empty text has the type `str`.
            self._valueless.extend(
                _place(cell)
                for cell in cells
                if cell.value is None and cell is not EMPTY_CELL and cell.data_type != "str"
            )
            texts = [
                self._shown(cell, at in (ids or ())) for at, cell in enumerate(cells[:MAX_COLUMNS])
            ]
            if ids is None:
                ids = id_columns(texts)
                yield number, texts
                merged = {} if ids is None else self._merged_downwards()
                continue
            for column, (last, text) in carried.items():
                if number <= last:
                    texts += [""] * (column + 1 - len(texts))
                    texts[column] = text
            for column, last in merged.get(number, ()):
                carried[column] = last, texts[column] if column < len(texts) else ""
            yield number, texts

    def _shown(self, cell: Any, is_id: bool) -> str:
        value = cell.value
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        # In other columns, fixed text is a unit, which the number is better without.
        if type(value) is int and (is_id or set(cell.number_format) == {"0"}):
            return formatted_id(value, cell.number_format) or str(value)
        return cell_text(value)

    def _merged_downwards(self) -> dict[int, list[tuple[int, int]]]:
        """For each row, the column and the last row of the merged cells that start in it.

        openpyxl gives them only after loading a whole workbook, which takes ten times the memory.
        """
        from openpyxl.utils import column_index_from_string

        found = set[tuple[bytes, ...]]()
        tail = b""
        with ZipFile(self._path) as archive, archive.open(self._sheet._worksheet_path) as file:
            while piece := file.read(READ_BYTES):
                found.update(MERGED.findall(tail + piece))
                tail = piece[-LONGEST_TAG:]
        merged: dict[int, list[tuple[int, int]]] = {}
        for letters, first, last in found:
            column = column_index_from_string(letters.decode()) - 1
            merged.setdefault(int(first), []).append((column, int(last)))
        return merged

    def _is_valueless(self, cell: Any) -> bool:
        at = bisect_left(self._valueless, _place(cell))
        return _place(cell) in self._valueless[at : at + 1]

    def refuse_unsaved_formulas(self) -> None:
        """Programs that write workbooks do not compute formulas, which would then read as empty."""
        from openpyxl import load_workbook

        if not self._valueless:
            return
        with self._path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheet: Any = load_workbook(file, read_only=True)[self.title]
            sheet.reset_dimensions()
            for cell in (cell for cells in sheet.iter_rows() for cell in cells):
                if cell.data_type == "f" and self._is_valueless(cell):
                    cause = Message(
                        "the formula in {coordinate} has no saved value", coordinate=cell.coordinate
                    )
                    fix = Message("open the file in Excel or WPS, and save it")
                    raise refusal(self._path.name, cause, fix, row=cell.row)
