"""Which of a user's columns and values are which of ours."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import msgspec
import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.cells import DECIMAL_COMMA
from lesionscore.formats.documents import as_model, read_yaml
from lesionscore.formats.table_files import read_parts, read_table
from lesionscore.formats.tables import ROW, Table
from lesionscore.inputs.drafts.cases import cases_file_table
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.options import Reading, place
from lesionscore.inputs.tables.attribute_cells import items_in
from lesionscore.inputs.tables.case_table import FORGERIES
from lesionscore.inputs.tables.usual_headers import USUAL, with_usual_headers
from lesionscore.matching.columns import SPACINGS
from lesionscore.messages import Message
from lesionscore.spelling import column_name, folded

CASE_COLUMNS = (
    "patient_id",
    "frames",
    "duplicate_of",
    "perturbed_of",
    "centre",
    "center",
    "positive",
    "case_probability",
    *SPACINGS,
    *FORGERIES,
)
IDS = ("case_id", "patient_id")
LISTS_OR_NAMES = ("multilabel", "class", "grade", "name")
SHOWN_VALUES = 20


class TableMapping(msgspec.Struct, forbid_unknown_fields=True):
    """Each maps our name to the source's, but `values`, which maps the source's values to ours."""

    columns: dict[str, str] = {}
    case_columns: dict[str, str] = {}
    values: dict[str, dict[str, str]] = {}
    usual: tuple[str, ...] = ()  # our columns that may go by their usual headers

    @classmethod
    def of(cls, reading: Reading, usual: tuple[str, ...] = ()) -> "TableMapping":
        """From the options `mapping`, which names a YAML file, and `columns`."""
        mapping = cls()
        if path := place(reading, "mapping"):
            fix = Message("give `columns`, `case_columns` and `values`")
            mapping = as_model(read_yaml(path, as_typed=True), cls, path.name, fix)
        mapping.columns |= reading.get("columns") or {}
        mapping.usual = usual
        return mapping

    @property
    def headers(self) -> dict[str, str]:
        """The source's header for each of our columns that it names."""
        named = self.case_columns | self.columns
        return {ours: column_name(theirs) for ours, theirs in named.items()}

    @property
    def keys(self) -> list[str]:
        """The names by which the row of headers is known."""
        stated = self.headers.get("case_id", "case_id")
        usual = USUAL["case_id"] if "case_id" in self.usual and stated == "case_id" else ()
        return [stated, *(part.strip("_") for part in re.split("[+|]", stated)), "case_id", *usual]

    def read(self, source: Path | Table, encoding: str | None) -> Table:
        """A table whose ids may have their own header, or several joined by `+`."""
        table = source
        if isinstance(table, Path):
            table = read_table(table, self.keys, encoding)
        present = table.refusing_unclear_rows().frame.columns
        self.columns = {ours: among(theirs, present) for ours, theirs in self.columns.items()}
        unstated = [name for name in self.usual if self.headers.get(name) not in present]
        header = self.headers.get("case_id", "case_id")
        table = with_usual_headers(table, unstated, self.headers.values(), header)
        parts = [part.strip("_") for part in header.split("+")]
        if header in present or not set(parts) <= set(present):
            return table
        ids = pl.concat_str((pl.col(part).replace("", None) for part in parts), separator="_")
        frame = table.frame.with_columns(ids.fill_null("").alias(header))
        named = frame.filter(pl.col(header) != "")
        if named[header].n_unique() < len(named.select(parts).unique()):
            cause = Message("two cases get one id when {header} is joined", header=header)
            raise refusal(table.name, cause, Message("add a column case_id"))
        return replace(table, frame=frame)


def among(theirs: str, present: Collection[str]) -> str:
    """Of headers that are joined by `|`, the first that a table has."""
    return next((each for each in theirs.split("|") if column_name(each) in present), theirs)


def own_columns(sides: Sequence[tuple[Path | Table, Reading]]) -> list[Mapping[str, str]]:
    """`--column` for two tables: an entry applies to each that has its column, or else to both."""
    present = []
    for source, reading in sides:
        mapping = TableMapping.of(reading, IDS)
        tables = (source, place(reading, "cases"))
        tops = (
            next(read_parts(each, mapping.keys, reading.get("encoding")))
            if isinstance(each, Path)
            else each
            for each in tables
            if each is not None
        )
        present.append({name for top in tops for name in top.frame.columns})
    known = set[str]().union(*present)
    return [
        {
            ours: theirs
            for ours, theirs in (reading.get("columns") or {}).items()
            if column_name(among(theirs, names)) in names
            or column_name(among(theirs, known)) not in known
        }
        for (_, reading), names in zip(sides, present, strict=True)
    ]


def mapped_cases_table(path: Path, reading: Reading, mapping: TableMapping) -> Table:
    """The columns that `--case-column` chooses get the headers of the table of lesions."""
    if not reading.get("case_columns"):
        return mapping.read(path, reading.get("encoding"))
    table = cases_file_table(path, reading).refusing_unclear_rows()
    for name in table.frame.columns[2:]:
        mapping.case_columns.setdefault(name, name)
    return replace(table, frame=table.frame.rename(mapping.headers, strict=False))


def renamed(
    draft: Draft, table: Table, names: dict[str, str], mapping: TableMapping
) -> pl.DataFrame:
    """The table under our names, with its values mapped."""
    present = {ours: theirs for ours, theirs in names.items() if theirs in table.frame.columns}
    if table.frame.is_empty() and "case_id" not in present:
        return pl.DataFrame(schema={ROW: pl.Int64, "case_id": pl.String})
    headers = {"case_id": "case_id"} | present
    rows = table.frame.select(
        ROW, **{ours: pl.col(theirs).replace("", None) for ours, theirs in headers.items()}
    )
    if table.commas_are_decimal:
        # In these, a comma parts the items of a list, or belongs to a name.
        delivered = {**draft.track.rules.delivered, **draft.track.rules.findings}
        lists = [name for name in delivered if delivered[name].kind in LISTS_OR_NAMES]
        cells = pl.exclude(ROW, "case_id", "lesion_id", "patient_id", "frames", *lists)
        rows = rows.with_columns(
            pl.when(cells.str.contains(DECIMAL_COMMA))
            .then(cells.str.replace(",", "."))
            .otherwise(cells)
        )
    Problems(
        Problem(
            "schema",
            table.name,
            Message("it names no case"),
            Message("fill it in; unmerge merged cells"),
            row,
        )
        for row in rows.filter(pl.col("case_id").is_null())[ROW]
    ).raise_any()
    for name in mapping.values.keys() & set(rows.columns):
        meanings = {folded(theirs): ours for theirs, ours in mapping.values[name].items()}
        attribute = draft.track.rules.delivered.get(name)
        cells_seen = rows[name].drop_nulls().unique().sort()
        items = {
            cell: [cell] if folded(cell) in meanings else items_in(cell, attribute)
            for cell in cells_seen
        }
        meant = {
            cell: ";".join(filter(None, (meanings.get(folded(item), item) for item in items[cell])))
            for cell in cells_seen
        }
        rows = rows.with_columns(pl.col(name).replace(meant).replace("", None))
        seen = dict.fromkeys(chain.from_iterable(items.values()))
        if unmapped := [item for item in seen if folded(item) not in meanings]:
            draft.notes.append(
                Message(
                    "{name}: kept as they are: {unmapped}",
                    name=name,
                    unmapped=", ".join(unmapped[:SHOWN_VALUES]),
                )
            )
    return rows
