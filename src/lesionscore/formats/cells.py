"""Typed columns from text cells, with a problem for each cell that cannot be read."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from lesionscore.errors import Problem, Problems, Unusable, refusal
from lesionscore.formats.tables import MAX_PROBLEMS, ROW, Table
from lesionscore.messages import Message, joined
from lesionscore.spelling import spelt

YES = ("true", "yes", "y", "1", "1.0", "是", "真", "有", "positive", "阳性")
NO = ("false", "no", "n", "0", "0.0", "否", "假", "无", "negative", "阴性")
OF_MALIGNANCY = {"malignant": True, "恶性": True, "benign": False, "良性": False}
DECIMAL_COMMA = r"^[+-]?\d+,\d+([eE][+-]?\d+)?$"
MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
UNIT_SPELLINGS = {"mm": "mm|毫米", "px": "px|像素", "%": "%"}
MAX_QUOTED_CHARACTERS = 60
INTEGER_LIMIT = 2**31


def as_json(text: str) -> Any:
    """The JSON value in a cell. Raises `Unusable` if the text is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Unusable(
            Message("is not valid JSON"), Message("use double quotes and matching brackets")
        ) from None


def as_number(value: Any) -> float:
    """A JSON value as a finite number. Raises `Unusable` for anything else, booleans included."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if isinstance(value, bool) or not math.isfinite(number):
        raise Unusable(
            Message("holds something that is not a finite number"), Message("write plain numbers")
        )
    return number


class Cells:
    """Reads a table's columns by type.

    An unreadable cell becomes null, and is listed in `problems`. An empty cell and a missing
    column are null too, but are no problem. `used` holds the names of the columns read so far.

    >>> cells = Cells(Table("lesions.csv", pl.DataFrame({ROW: [2, 3], "x": ["1.5", "left"]})))
    >>> cells.numbers("x").to_list()
    [1.5, None]
    >>> [(problem.row, problem.cause) for problem in cells.problems]
    [(3, "x 'left' is not a finite number")]
    """

    def __init__(self, table: Table, case_column: str = "case_id") -> None:
        self.table = table
        self.frame = table.frame
        self.problems = Problems()
        self.used = {ROW}
        self.unreadable: set[tuple[str, int]] = set()
        self._case_column = case_column

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    def require(self, *columns: str) -> None:
        """Reject a table that has rows but lacks a column."""
        present = ", ".join(self.frame.columns[1:])
        Problems(
            Problem(
                "schema",
                self.table.name,
                Message(
                    "the column {column} is missing (it has {present})",
                    column=column,
                    present=present,
                ),
                Message("add it"),
            )
            for column in columns
            if column not in self and len(self.frame)
        ).raise_any()

    def text(self, column: str) -> pl.Series:
        """The column as text, with null for an empty cell."""
        self.used.add(column)
        if column not in self:
            return pl.Series(column, dtype=pl.String).extend_constant(None, len(self.frame))
        return self.frame[column].replace("", None)

    def ids(self, column: str) -> pl.Series:
        """The column as text in one Unicode form (NFC), so that ids match file names."""
        return self.text(column).str.normalize("NFC")

    @cached_property
    def _cases(self) -> pl.Series:
        return self.ids(self._case_column).fill_null("")

    def report(self, bad: pl.Series, column: str, cause: str, fix: str) -> None:
        """Add a problem that quotes the cell, for each `bad` row. A cell is reported only once."""
        bad = bad.fill_null(False)
        if not bad.any():
            return
        if len(self.problems) + int(bad.sum()) > MAX_PROBLEMS:
            first = self.text(column).filter(bad)[0]
            many = Message(
                "over {max_problems:,} cells are wrong, such as {column} {first}",
                max_problems=MAX_PROBLEMS,
                column=column,
                first=repr(first or "")[:60],
            )
            raise refusal(
                self.table.name, Message("{many}, which {cause}", many=many, cause=cause), fix
            )
        cells = self.frame[ROW], self._cases, self.text(column).str.slice(0, MAX_QUOTED_CHARACTERS)
        for row, case, cell in zip(*(series.filter(bad) for series in cells), strict=True):
            if (column, row) not in self.unreadable:
                self.unreadable.add((column, row))
                message = joined(" ", filter(None, [column, repr(cell) if cell else "", cause]))
                self.problems.append(Problem("schema", self.table.name, message, fix, row, case))

    @cached_property
    def _commas_are_decimal(self) -> bool:
        """Whether the separator, or a cell such as `1,5`, shows that commas are decimal marks."""
        cells = pl.exclude(ROW)
        proof = pl.any_horizontal(
            cells.str.contains(DECIMAL_COMMA) & ~cells.str.contains(MAYBE_THOUSANDS)
        )
        return self.table.commas_are_decimal or bool(self.frame.select(proof.any()).item())

    def shares(self, column: str, *, lenient: bool = False) -> pl.Series:
        """The column as numbers, where `92%` is 0.92."""
        return self.numbers(column, lenient=lenient, unit="%")

    def numbers(self, column: str, *, lenient: bool = False, unit: str = "") -> pl.Series:
        """The column as finite numbers. With `lenient`, any other cell is null but no problem.

        A decimal comma is accepted. `1,234` could also be a thousand, so it is a problem unless
        the table is known to use decimal commas and this column has no decimal point.

        A cell may end in the column's `unit`, which a name such as `diameter_mm` gives too.
        """
        unit = unit or ("mm" if column.endswith("_mm") or column.startswith("spacing_") else "")
        text = self.text(column)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() > text.null_count():
            text = text.str.normalize("NFKC").str.replace("−", "-")
            is_percent = text.str.ends_with("%").fill_null(False) & (unit == "%")
            if unit:
                text = text.str.replace(rf"(?i)(\d)\s*({UNIT_SPELLINGS[unit]})$", "${1}")
            commas = text.str.contains(DECIMAL_COMMA)
            if (
                commas.any()
                and not lenient
                and (text.str.contains(".", literal=True).any() or not self._commas_are_decimal)
            ):
                ambiguous = text.str.contains(MAYBE_THOUSANDS)
                self.report(
                    ambiguous,
                    column,
                    Message("could be a decimal or thousands"),
                    Message("write it with a decimal point"),
                )
            plain = text.zip_with(~commas.fill_null(False), text.str.replace(",", "."))
            # As text, so that 61.5% is the very number that 0.615 is.
            numbers = plain.zip_with(~is_percent, plain + "e-2").cast(pl.Float64, strict=False)
        finite = numbers.is_finite().fill_null(False)
        if not lenient:
            fix = Message("write a plain number, or leave the cell empty")
            self.report(
                text.is_not_null() & ~finite, column, Message("is not a finite number"), fix
            )
        return numbers.set(~finite, None)

    def integers(self, column: str) -> pl.Series:
        """The column as whole numbers. `3.0` is accepted as 3."""
        numbers = self.numbers(column)
        whole = (numbers == numbers.round()) & (numbers.abs() < INTEGER_LIMIT)
        self.report(
            ~whole, column, Message("is not a whole number"), Message("write a whole number")
        )
        return numbers.set(~whole.fill_null(False), None).cast(pl.Int64)

    def flags(self, column: str) -> pl.Series:
        """The column as booleans, from any spelling in `YES` or `NO`."""
        text = self.text(column).str.normalize("NFKC").str.to_lowercase()
        meanings = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
        meanings |= OF_MALIGNANCY if column == "malignant" else {}
        flags = text.replace_strict(meanings, default=None, return_dtype=pl.Boolean)
        self.report(
            text.is_not_null() & flags.is_null(),
            column,
            Message("is not true or false"),
            Message("write true or false"),
        )
        return flags

    def classes(self, column: str, spellings: Mapping[str, str]) -> pl.Series:
        """The column as class names. `spellings` maps each `folded` spelling to its class.

        An unknown name stays as it was typed, so that the schema check can report it.
        """
        text = self.text(column)
        known = {cell: spelt(cell, spellings) or cell for cell in text.drop_nulls().unique()}
        return text.replace(known) if known else text

    def parsed(
        self, column: str, parse: Callable[[str], Sequence[Any]], schema: Mapping[str, Any]
    ) -> pl.DataFrame:
        """The columns of `schema`, from the values that `parse` returns for each cell.

        `parse` is called once for each distinct text, and raises `Unusable` if it cannot read it.
        """
        text = self.text(column)
        rows = []
        failed: dict[tuple[str, str], list[str]] = {}
        for cell in text.drop_nulls().unique(maintain_order=True):
            try:
                rows.append((cell, *parse(cell)))
            except Unusable as error:
                failed.setdefault((error.cause, error.fix), []).append(cell)
        for (cause, fix), cells in failed.items():
            self.report(text.is_in(cells), column, cause, fix)
        known = pl.DataFrame(rows, {"#cell": pl.String, **schema}, orient="row")
        return (
            text.to_frame("#cell").join(known, "#cell", "left", maintain_order="left").drop("#cell")
        )
