"""Bundles: folders of Parquet tables with a JSON note, which one step writes for the next."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from lesionscore.errors import refusal
from lesionscore.formats.documents import read_json, write_json
from lesionscore.formats.files import write_atomically
from lesionscore.formats.records import with_messages
from lesionscore.messages import Message

FORMAT = 3
INDEX = "bundle.json"
LARGE = 50_000  # rows


def save_bundle(folder: Path, note: Any, tables: Mapping[str, pl.DataFrame]) -> None:
    """Write the tables, and a note of anything that JSON can hold, into a folder."""
    # The index is deleted first and written last, so that a half-written bundle cannot be loaded.
    (folder / INDEX).unlink(missing_ok=True)
    for name, table in tables.items():
        buffer = BytesIO()
        table.rechunk().write_parquet(buffer, statistics=False)
        write_atomically(folder / f"{name}.parquet", buffer.getvalue())
    index = {"format": FORMAT, "tables": list(tables), "note": note}
    if blank := {name: _blank_columns(rows) for name, rows in tables.items() if len(rows) > LARGE}:
        index["blank"] = blank
    write_json(folder / INDEX, index, keeps_facts=True)


def _blank_columns(table: pl.DataFrame) -> list[str]:
    nulls = table.null_count().row(0, named=True)
    return [name for name in table.columns[1:] if nulls[name] == len(table)]


def _table(path: Path, blank: list[str]) -> pl.DataFrame:
    """Read from the file, a column of nulls would take as much memory as a full one."""
    if not blank:
        return pl.read_parquet(path, glob=False)
    stored = pl.scan_parquet(path, glob=False)
    schema = stored.collect_schema()
    nulls = (pl.lit(None, schema[name]).alias(name) for name in blank)
    return stored.drop(blank).collect().with_columns(nulls).select(schema.names())


class Bundle(NamedTuple):
    """What `save_bundle` wrote, and the version of the format that it wrote it in."""

    note: Any
    tables: dict[str, pl.DataFrame]
    format: int


def load_bundle(folder: Path) -> Bundle:
    """Read a bundle. One in a newer format than this version knows is rejected."""
    index = read_json(folder / INDEX)
    if index["format"] > FORMAT:
        raise refusal(
            folder, Message("a later lesionscore wrote it"), Message("upgrade lesionscore")
        )
    tables = {
        name: _table(folder / f"{name}.parquet", index.get("blank", {}).get(name, []))
        for name in index["tables"]
    }
    return Bundle(with_messages(index["note"]), tables, index["format"])
