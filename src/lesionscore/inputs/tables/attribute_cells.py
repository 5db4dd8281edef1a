"""An attribute's flat, typed columns, from any of the ways that a table may write it."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from lesionscore.errors import Unusable
from lesionscore.formats.cells import Cells, as_json, as_number
from lesionscore.matching.columns import file_columns
from lesionscore.messages import Message
from lesionscore.rules.model import Attribute
from lesionscore.spelling import folded, spelt

LIST_MARKS = "[;；、,，|]"


def given_columns(cells: Cells, name: str) -> list[str]:
    """The table's columns for an attribute: `name`, and any `name.part`."""
    return [column for column in cells.frame.columns if column.partition(".")[0] == name]


def items_in(cell: str, attribute: Attribute | None) -> list[str]:
    """The classes that a cell lists, if its attribute takes several. Otherwise, the cell.

    >>> items_in("分叶、毛刺", Attribute(kind="multilabel")), items_in("a, b", None)
    (['分叶', '毛刺'], ['a, b'])
    """
    if not attribute or attribute.kind != "multilabel" or cell.startswith(("[", "{")):
        return [cell]
    return [item.strip() for item in re.split(LIST_MARKS, cell) if item.strip()]


def read_attribute(
    cells: Cells, name: str, attribute: Attribute, *, predicted: bool
) -> list[pl.Series]:
    """An attribute's columns, parsed according to its kind."""
    columns = file_columns(name, attribute, predicted=predicted)
    if attribute.kind == "binary":
        return [cells.shares(name) if predicted else cells.flags(name)]
    if attribute.kind == "measurement":
        return [cells.numbers(name)]
    if attribute.kind == "keypoint":
        if name not in cells:
            points = pl.DataFrame([cells.numbers(column) for column in columns])
            given = pl.sum_horizontal(pl.all().is_not_null())
            cells.report(
                points.select(given % 3 > 0).to_series(),
                name,
                Message("lacks a coordinate"),
                Message("give x, y and z"),
            )
            return points.get_columns()
        return cells.parsed(name, _point, dict.fromkeys(columns, pl.Float64)).get_columns()
    if columns == [name]:
        if not attribute.classes:
            # Any class is taken, so only its typing is made uniform.
            typed = cells.text(name).drop_nulls().unique()
            return [cells.classes(name, {folded(text): folded(text) for text in typed})]
        return [cells.classes(name, attribute.spellings())]
    shares = _class_shares(cells, name, attribute, columns, predicted=predicted)
    return (shares if predicted else shares.select(pl.all() > 0)).get_columns()


def _point(cell: str) -> Sequence[float]:
    parts = re.split(r"\s*[;,]\s*|\s+", cell.strip("[]() "))
    if len(parts) != 3:
        raise Unusable(Message("is not a point"), Message("write [x, y, z]"))
    return [as_number(part.strip('"')) for part in parts]


def _class_shares(
    cells: Cells, name: str, attribute: Attribute, columns: list[str], *, predicted: bool
) -> pl.DataFrame:
    spellings = attribute.spellings()
    unknown = Unusable(
        Message("names an unknown class"),
        Message("use {classes}", classes=", ".join(attribute.classes)),
    )

    def parse(cell: str) -> list[float]:
        value: Any = (
            as_json(cell)
            if cell[0] in "[{"
            else [cell]
            if attribute.kind != "multilabel"
            else re.split(LIST_MARKS, cell)
        )
        if isinstance(value, list):
            if attribute.kind != "multilabel" and len(value) != 1:
                raise Unusable(Message("is a list"), Message("write {class: probability}"))
            value = {str(label): 1.0 for label in value if str(label).strip()}
        shares = {
            spelt(label, spellings): 0.0 if share is None else as_number(share)
            for label, share in value.items()
        }
        if None in shares:
            raise unknown
        if len(shares) < len(value) and predicted:
            raise Unusable(Message("names a class twice"), Message("keep one spelling"))
        return [shares.get(label, 0.0) for label in attribute.classes]

    shares = cells.parsed(name, parse, dict.fromkeys(columns, pl.Float64))
    for column in given_columns(cells, name):
        if column != name:
            label = spelt(column.partition(".")[2], spellings)
            values = cells.shares(column) if predicted else cells.flags(column).cast(pl.Float64)
            if label is None:
                cells.report(values.is_not_null(), column, unknown.cause, unknown.fix)
            else:
                shares = shares.with_columns(
                    pl.coalesce(values, f"{name}.{label}").alias(f"{name}.{label}")
                )
    # A class left out has probability 0, unless all are.
    return shares.select(
        pl.when(pl.any_horizontal(pl.all().is_not_null())).then(pl.all().fill_null(0.0))
    )
