"""Data frames, as tables of text."""

from typing import Any

import polars as pl

from lesionscore.formats.tables import ROW, Table, cell_text, check_size, column_names, tidied


def table_of_frame(name: str, frame: Any, first_row: int = 1) -> Table:
    """A polars or pandas frame. A missing value is an empty cell."""
    if not isinstance(frame, pl.DataFrame):
        frame = _of_pandas(frame)
    check_size(name, len(frame), frame.width)
    headers = column_names(name, frame.columns)
    texts = {
        header: _as_text(cells) for header, cells in zip(headers, frame, strict=True) if header
    }
    numbers = pl.int_range(len(frame), eager=True) + first_row
    return Table(name, tidied(pl.DataFrame({ROW: numbers, **texts})))


def _of_pandas(frame: Any) -> pl.DataFrame:
    """polars' own conversion needs PyArrow. A named index, such as the case's id, is a column."""
    frame = frame.reset_index(drop=not any(frame.index.names))
    texts = {
        str(header): cells.astype(str).astype(object).where(cells.notna(), None).tolist()
        for header, cells in frame.items()
    }
    return pl.DataFrame(texts, dict.fromkeys(texts, pl.String))


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return pl.Series(map(cell_text, column.to_list()), dtype=pl.String)
    return column.cast(pl.String).fill_null("")
