"""Keeping a package's or a submission's tables within a fixed amount of memory."""

from collections.abc import Iterable

import polars as pl

from lesionscore.errors import Problem, Problems, Rejected, refusal
from lesionscore.formats.table_files import joined, memory_of
from lesionscore.formats.tables import MAX_PROBLEMS, Table
from lesionscore.messages import Message

MAX_WHOLE_BYTES = 2**27  # of a table that is checked in one piece
MAX_KEPT_BYTES = 6 * 2**27  # of the typed rows of one that is checked in parts
KEY = ("case_id", "lesion_id")


def _too_large(name: str, limit: int) -> Rejected:
    cause = Message(
        "it would take over {number} MiB of memory, which is past the limit", number=limit // 2**20
    )
    return refusal(
        name, cause, Message("leave out columns that are not scored, or the least confident rows")
    )


def whole(parts: Iterable[Table]) -> Table:
    """One table of its parts. Rejects a large one before all of it is read."""
    kept = []
    size = 0
    for part in parts:
        kept.append(part)
        size += memory_of(part.frame)
        if size > MAX_WHOLE_BYTES:
            raise _too_large(part.name, MAX_WHOLE_BYTES)
    return joined(kept)


class TypedParts:
    """The checked rows of a table, gathered part by part. An empty column takes no memory."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._parts: list[pl.DataFrame] = []
        self._schema: dict[str, pl.DataType] = {}
        self._size = 0

    def add(self, rows: pl.DataFrame) -> None:
        """Rejects the table if its rows so far are too large."""
        self._schema |= rows.schema
        filled = rows.select(
            column.name for column in rows if column.name == "row" or column.count()
        )
        self._parts.append(filled)
        self._size += memory_of(filled)
        if self._size > MAX_KEPT_BYTES:
            raise _too_large(self._name, MAX_KEPT_BYTES)

    def rows(self) -> pl.DataFrame:
        """All of them, with every column."""
        rows = pl.concat(self._parts, how="diagonal", rechunk=False)
        absent = {name: kind for name, kind in self._schema.items() if name not in rows.columns}
        rows = rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in absent.items())
        return rows.select(list(self._schema))

    def repeated_ids(self) -> Problems:
        """The ids that are used in two parts. Each part's own check has found the others."""
        keyed = [part for part in self._parts if set(KEY) <= set(part.columns)]
        if len(keyed) < 2:
            return Problems()
        hashes = pl.concat([part.select(KEY).hash_rows() for part in keyed]).sort()
        twice = hashes.filter(hashes == hashes.shift()).head(MAX_PROBLEMS).implode()
        rows = pl.concat(
            part.select("row", *KEY).filter(part.select(KEY).hash_rows().is_in(twice))
            for part in keyed
        )
        rows = rows.drop_nulls().filter(pl.struct(KEY).is_duplicated()).head(MAX_PROBLEMS)
        fix = Message("give each its own id")
        return Problems(
            Problem(
                "schema",
                self._name,
                Message("lesion_id {lesion!r} is used twice", lesion=lesion),
                fix,
                row,
                case,
            )
            for row, case, lesion in rows.iter_rows()
        )
