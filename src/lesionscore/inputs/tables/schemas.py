"""pandera schemas, built from the rule file, and their failures as problems."""

from collections.abc import Iterable, Mapping, Sequence
from threading import Lock
from typing import Any, TypedDict

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaErrorReason, SchemaErrors

from lesionscore.errors import Problem, Problems
from lesionscore.formats.cells import Cells
from lesionscore.formats.tables import MAX_PROBLEMS
from lesionscore.matching.columns import ATTRIBUTE, attribute_columns
from lesionscore.messages import Message
from lesionscore.rules.model import Attribute

Column = pa.Column
Check = pa.Check
MAX_COORDINATE = 1e7
_SETTINGS_LOCK = Lock()  # pandera's settings belong to the whole process


class _Words(TypedDict):
    title: str
    description: str


def _said(cause: str, fix: str) -> _Words:
    return {"title": cause, "description": fix}


def text(*, nullable: bool = False) -> Column:
    """A column of text."""
    return Column(pl.String, nullable=nullable)


def probability(*, nullable: bool = True) -> Column:
    """A column of numbers from 0 to 1."""
    check = pa.Check.in_range(
        0,
        1,
        **_said(
            Message("is not between 0 and 1"),
            Message("give a probability, not a percentage or a logit"),
        ),
    )
    return Column(pl.Float64, check, nullable=nullable)


def positive(dtype: Any = pl.Float64, *, nullable: bool = True, or_zero: bool = False) -> Column:
    """A column of numbers above 0, or from 0 with `or_zero`."""
    said = _said(
        Message(
            "is not {value}, or is absurdly large",
            value=Message("0 or more") if or_zero else Message("above 0"),
        ),
        Message("correct it"),
    )
    return Column(
        dtype, pa.Check.in_range(0, 2**31, include_min=or_zero, **said), nullable=nullable
    )


def coordinate() -> Column:
    """A column of coordinates that could lie in an image. Cells may be empty."""
    said = _said(Message("is beyond any image"), Message("give mm, or pixels with `units: px`"))
    return Column(
        pl.Float64, pa.Check.in_range(-MAX_COORDINATE, MAX_COORDINATE, **said), nullable=True
    )


def one_of(classes: Iterable[str], *, nullable: bool = True) -> Column:
    """A column whose values are among `classes`."""
    known = list(classes)
    return Column(
        pl.String,
        pa.Check.isin(
            known,
            **_said(Message("is unknown"), Message("use one of {known}", known=", ".join(known))),
        ),
        nullable=nullable,
    )


def attribute_schema(name: str, attribute: Attribute, *, predicted: bool) -> dict[str, Column]:
    """The checks for each column of an attribute."""

    def column() -> Column:
        if attribute.kind == "keypoint":
            return coordinate()
        if attribute.kind == "measurement":
            return positive(or_zero=predicted)
        if attribute.kind == "name" or (not predicted and attribute.kind in ("class", "grade")):
            return one_of(attribute.classes) if attribute.classes else text(nullable=True)
        return probability() if predicted else Column(pl.Boolean, nullable=True)

    return {flat: column() for flat in attribute_columns(name, attribute, predicted=predicted)}


def row_check(column: str, holds: pl.Expr, cause: str, fix: str) -> pa.Check:
    """A check across columns, reported at one of them."""
    return pa.Check(
        lambda data: data.lazyframe.select(holds.fill_null(True)), name=column, **_said(cause, fix)
    )


def validate(
    cells: Cells,
    rows: pl.DataFrame,
    columns: Mapping[str, Column],
    checks: Sequence[pa.Check] = (),
    key: Sequence[str] = (),
) -> Problems:
    """Add each bad value to `cells.problems`.

    Return the problems that spoil the whole table: duplicate or absent ids.
    """
    present = {name: column for name, column in columns.items() if name in rows.columns}
    schema = pa.DataFrameSchema(present, list(checks), unique=list(key) or None)
    fatal = Problems()
    try:
        # pandera's own settings, and a lazy frame, would let anything pass.
        with (
            _SETTINGS_LOCK,
            config_context(
                validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA
            ),
        ):
            schema.validate(rows, lazy=True)
    except SchemaErrors as failed:
        for error in failed.schema_errors:
            if error.check_output is None:
                raise
            bad = ~error.check_output.lazy().collect()["check_output"]
            column = (error.schema.name or getattr(error.check, "name", "")).removeprefix(ATTRIBUTE)
            if error.reason_code == SchemaErrorReason.DUPLICATES:
                for row, *ids in (
                    rows.select("row", *key)
                    .filter(bad)
                    .drop_nulls(key)
                    .head(MAX_PROBLEMS)
                    .iter_rows()
                ):
                    fatal.append(
                        Problem(
                            "schema",
                            cells.table.name,
                            Message("{key} {ids!r} is used twice", key=key[-1], ids=ids[-1]),
                            Message("give each its own id"),
                            row,
                            ids[0],
                        )
                    )
            elif error.reason_code == SchemaErrorReason.SERIES_CONTAINS_NULLS:
                cells.report(bad, column, Message("is empty"), Message("fill it in"))
            else:
                quoted = column if column in cells else column.partition(".")[0]
                cells.report(bad, quoted, error.check.title, error.check.description)
    fatal.extend(problem for problem in cells.problems if not problem.case)
    return fatal
