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


def save_bundle(folder: Path, note: Any, tables: Mapping[str, pl.DataFrame]) -> None:
    """Write the tables, and a note of anything that JSON can hold, into a folder."""
    # The index is deleted first and written last, so that a half-written bundle cannot be loaded.
    (folder / INDEX).unlink(missing_ok=True)
    for name, table in tables.items():
        buffer = BytesIO()
        table.rechunk().write_parquet(buffer, statistics=False)
        write_atomically(folder / f"{name}.parquet", buffer.getvalue())
    write_json(
        folder / INDEX, {"format": FORMAT, "tables": list(tables), "note": note}, keeps_facts=True
    )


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
        name: pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in index["tables"]
    }
    return Bundle(with_messages(index["note"]), tables, index["format"])
