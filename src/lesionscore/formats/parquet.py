"""Parquet tables, as text."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from lesionscore.errors import refusal
from lesionscore.formats.files import check_file_size
from lesionscore.formats.frames import table_of_frame
from lesionscore.formats.tables import CELL_BYTES, MAX_TABLE_BYTES, Table, check_size
from lesionscore.messages import Message

PIECE_BYTES = 2**26


def read_parquet(path: Path) -> Iterator[Table]:
    """The table in pieces. There is at least one."""
    check_file_size(path, MAX_TABLE_BYTES)
    try:
        stored = pl.scan_parquet(path, glob=False)
        rows = stored.select(pl.len()).collect().item()
        schema = stored.collect_schema()
        check_size(path.name, rows, len(schema))
        size = _text_bytes(path.name, stored) + rows * len(schema) * CELL_BYTES
        step = max(1, rows * PIECE_BYTES // max(size, 1))
        for start in range(0, max(rows, 1), step):
            frame = stored.slice(start, step).collect()
            yield table_of_frame(path.name, frame, first_row=start + 1)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise refusal(
            path.name, Message("it is truncated or is not Parquet"), Message("write it again")
        ) from None


def _text_bytes(name: str, stored: pl.LazyFrame) -> int:
    """Parquet keeps a repeated value once, so a small file can hold any amount of text."""
    size = 0
    for column, kind in stored.collect_schema().items():
        for amounts in _sizes(pl.col(column), kind):
            size += stored.select(amounts.cast(pl.Int64).sum()).collect(engine="streaming").item()
            if size > MAX_TABLE_BYTES:
                cause = Message(
                    "it holds over {max_table_bytes:,} bytes of text, which is past the limit",
                    max_table_bytes=MAX_TABLE_BYTES,
                )
                raise refusal(name, cause, Message("leave out the columns that are not scored"))
    return size


def _sizes(values: pl.Expr, kind: object) -> Iterator[pl.Expr]:
    """Expressions that measure some values as text, without making that text."""
    if isinstance(kind, pl.List | pl.Array):
        yield values.explode().len().cast(pl.Int64) * 8
        yield from _sizes(values.explode(), kind.inner)
    elif isinstance(kind, pl.Struct):
        for part in kind.fields:
            yield values.len().cast(pl.Int64) * len(part.name)
            yield from _sizes(values.struct.field(part.name), part.dtype)
    elif isinstance(kind, pl.Categorical | pl.Enum):
        yield values.cat.len_bytes()
    elif kind == pl.Binary:
        yield values.bin.size()
    elif kind == pl.String:
        yield values.str.len_bytes()
