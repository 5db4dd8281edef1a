"""A folder of Parquet tables with a JSON note: how steps hand on their work."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from lesionscore.errors import refusal
from lesionscore.formats.documents import read_json, write_json
from lesionscore.formats.files import write_atomically

FORMAT = 2
INDEX = "bundle.json"


def save_bundle(folder: Path, note: Any, tables: Mapping[str, pl.DataFrame]) -> None:
    # The index goes first and comes back last, so that half a bundle is no bundle.
    (folder / INDEX).unlink(missing_ok=True)
    for name, table in tables.items():
        buffer = BytesIO()
        table.rechunk().write_parquet(buffer, statistics=False)
        write_atomically(folder / f"{name}.parquet", buffer.getvalue())
    write_json(folder / INDEX, {"format": FORMAT, "tables": list(tables), "note": note})


class Bundle(NamedTuple):
    note: Any
    tables: dict[str, pl.DataFrame]
    format: int


def load_bundle(folder: Path) -> Bundle:
    index = read_json(folder / INDEX)
    if index["format"] > FORMAT:
        raise refusal(folder, "a later lesionscore wrote it", "upgrade lesionscore")
    tables = {
        name: pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in index["tables"]
    }
    return Bundle(index["note"], tables, index["format"])
