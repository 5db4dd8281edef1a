"""Any table, through a mapping of its columns and values."""

from pathlib import Path

import msgspec
import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.archives import inner_path
from lesionscore.formats.cells import DECIMAL_COMMA
from lesionscore.formats.documents import as_model, read_yaml
from lesionscore.formats.files import copy_files
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import ROW, Table, column_name
from lesionscore.geometry.boxes import BOX_3D
from lesionscore.importers.draft import DROP, IGNORE, Draft
from lesionscore.inputs.case_table import FORGERIES, SPACINGS
from lesionscore.inputs.lesion_table import STATUSES
from lesionscore.spelling import folded

GEOMETRY = ("x", "y", "z", *BOX_3D, "polygon", "mask")
# `status` is not among them: only a mapping or --reviewed says that a lesion was reviewed.
LESION_COLUMNS = (
    "case_id",
    "lesion_id",
    "confidence",
    "primary",
    "ignore",
    "diameter_mm",
    "diameter_px",
    "label",
    *GEOMETRY,
)
CASE_COLUMNS = (
    "patient_id",
    "frames",
    "duplicate_of",
    "centre",
    "center",
    "positive",
    "case_probability",
    *SPACINGS,
    *FORGERIES,
)


class TableMapping(msgspec.Struct, forbid_unknown_fields=True):
    """Each maps our name to the source's, but `values`, which maps the source's values to ours."""

    columns: dict[str, str] = {}
    case_columns: dict[str, str] = {}
    values: dict[str, dict[str, str]] = {}

    @classmethod
    def read(cls, path: Path) -> "TableMapping":
        """Read a mapping from a YAML file."""
        return as_model(
            read_yaml(path, as_typed=True),
            cls,
            path.name,
            "give `columns`, `case_columns` and `values`",
        )


def import_table(
    draft: Draft, source: Path, mapping: TableMapping, cases: Path | None, encoding: str | None
) -> None:
    """Fill the draft from a table with one row a lesion. `cases` lists every case."""
    given = {
        ours: column_name(theirs)
        for ours, theirs in (mapping.case_columns | mapping.columns).items()
    }
    keys = [given.get("case_id", "case_id"), "case_id"]
    tables = [read_table(path, keys, encoding) for path in (source, cases) if path]
    attributes = draft.target.track.rules.delivered

    def is_of_lesion(name: str) -> bool:
        return name in LESION_COLUMNS or name.partition(".")[0] in attributes

    present = [name for table in tables for name in table.frame.columns[1:]]
    Problems(
        [
            *(
                Problem(
                    "schema",
                    source.name,
                    f"it has no column {theirs!r}",
                    f"choose from {', '.join(present)}",
                )
                for theirs in given.values()
                if theirs not in present
            ),
            *(
                Problem(
                    "schema",
                    "the mapping",
                    f"{ours!r} is not one of our columns",
                    f"choose from {', '.join([*LESION_COLUMNS, *attributes])}",
                )
                for ours in mapping.columns
                if not is_of_lesion(ours) and ours not in ("status", *CASE_COLUMNS)
            ),
        ]
    ).raise_any()
    names = {name: name for name in present if is_of_lesion(name) or name in CASE_COLUMNS} | given
    if unknown := sorted(mapping.values.keys() - names.keys()):
        raise refusal(
            "the mapping",
            f"`values` names {', '.join(unknown)}, which is not a column",
            "use our name for it",
        )
    rows, *listed = (_renamed(draft, table, names, mapping) for table in tables)
    of_lesion = [name for name in rows.columns[1:] if is_of_lesion(name) or name == "status"]
    of_case = [name for name in names if name not in of_lesion and not is_of_lesion(name)]
    files = [path.name for path in (cases, source) if path]
    case_tables = [
        frame.select(ROW, "case_id", *(name for name in of_case if name in frame.columns))
        for frame in (*listed, rows)
    ]
    _add_cases(draft, files, case_tables)
    _check_review(draft, tables[0], names)
    listed_alone = _add_lesions(draft, source, rows.select(ROW, *of_lesion))
    has_answers = "case_probability" in rows.columns and rows["case_probability"].count() > 0
    draft.lists_its_cases = bool(cases or listed_alone or has_answers)
    draft.notes.append(
        "Columns: "
        + ", ".join(
            ours if ours == theirs else f"{theirs} → {ours}" for ours, theirs in names.items()
        )
    )
    if left_out := [
        name for name in dict.fromkeys(present) if name not in names.values() and name != "case_id"
    ]:
        draft.notes.append(f"Left out: {', '.join(left_out)}")
    if cases is None and not draft.target.model:
        draft.notes.append(
            "Only cases in this table are listed. Give the lesion-free ones with --cases."
        )


def _renamed(
    draft: Draft, table: Table, names: dict[str, str], mapping: TableMapping
) -> pl.DataFrame:
    """The table under our names, with its values mapped."""
    present = {ours: theirs for ours, theirs in names.items() if theirs in table.frame.columns}
    rows = table.frame.select(
        ROW,
        **{
            ours: pl.col(theirs).replace("", None)
            for ours, theirs in ({"case_id": "case_id"} | present).items()
        },
    )
    if table.commas_are_decimal:
        cells = pl.exclude(ROW, "case_id")
        rows = rows.with_columns(
            pl.when(cells.str.contains(DECIMAL_COMMA))
            .then(cells.str.replace(",", "."))
            .otherwise(cells)
        )
    Problems(
        Problem("schema", table.name, "it names no case", "fill it in; unmerge merged cells", row)
        for row in rows.filter(pl.col("case_id").is_null())[ROW]
    ).raise_any()
    for name in mapping.values.keys() & set(rows.columns):
        meanings = {folded(theirs): ours for theirs, ours in mapping.values[name].items()}
        cells_seen = rows[name].drop_nulls().unique().sort()
        rows = rows.with_columns(
            pl.col(name).replace({cell: meanings.get(folded(cell), cell) for cell in cells_seen})
        )
        if unmapped := [cell for cell in cells_seen if folded(cell) not in meanings]:
            draft.notes.append(f"{name}: kept as they are: {', '.join(unmapped[:20])}")
    return rows


def _add_cases(draft: Draft, files: list[str], tables: list[pl.DataFrame]) -> None:
    """The first table lists every case. Any may add what it knows of one."""
    for case in tables[0]["case_id"].unique(maintain_order=True):
        draft.add_case(case)
    seen: dict[tuple[str, str], str] = {}
    for file, table in zip(files, tables, strict=True):
        for row in table.unique(table.columns[1:], keep="first", maintain_order=True).iter_rows(
            named=True
        ):
            number = row.pop(ROW)
            case = row["case_id"]
            if case not in draft.cases:
                draft.problems.append(
                    Problem(
                        "unknown_case",
                        file,
                        "--cases does not list it",
                        "correct the id",
                        number,
                        case,
                    )
                )
                continue
            known = {name: value for name, value in row.items() if value is not None}
            for name, value in known.items():
                if seen.setdefault((case, name), value) != value:
                    draft.problems.append(
                        Problem(
                            "schema",
                            file,
                            f"its rows disagree on {name}",
                            "correct one",
                            number,
                            case,
                        )
                    )
            draft.cases[case].update(known)


def _check_review(draft: Draft, table: Table, names: dict[str, str]) -> None:
    if draft.target.reviewed and "status" in table.frame.columns and "status" not in names:
        unfinished = [text for pair in list(STATUSES.items())[:-1] for text in pair]
        for row, status in (
            table.frame.filter(pl.col("status").str.to_lowercase().is_in(unfinished))
            .select(ROW, "status")
            .iter_rows()
        ):
            draft.problems.append(
                Problem(
                    "unreviewed_lesion",
                    table.name,
                    f"its status is {status}, against --reviewed",
                    "have it reviewed",
                    row,
                )
            )


def _add_lesions(draft: Draft, source: Path, rows: pl.DataFrame) -> int:
    """Returns how many rows only list their case."""
    if not set(rows.columns) & set(GEOMETRY):
        raise refusal(
            source.name, "no column gives a geometry", "map one, such as --column x=SOURCE"
        )
    if (column := draft.class_column) in rows.columns and draft.target.names:
        meant = pl.Series([cell and draft.meaning(cell) for cell in rows[column]], dtype=pl.String)
        marked = pl.col("ignore") if "ignore" in rows.columns else None
        rows = rows.with_columns(
            meant.replace(IGNORE, None).alias(column),
            ignore=pl.when(meant == IGNORE).then(pl.lit("true")).otherwise(marked),
        )
    kept = rows.filter(
        ~pl.any_horizontal(
            False,
            *(pl.col(name).eq_missing(DROP) for name in rows.columns[1:] if name != "case_id"),
        )
    )
    has_geometry = pl.any_horizontal(
        pl.col(name).is_not_null() for name in GEOMETRY if name in rows.columns
    )
    describes = pl.any_horizontal(
        False,
        *(
            pl.col(name).is_not_null()
            for name in rows.columns[1:]
            if name not in ("case_id", "status")
        ),
    )
    for row, case in kept.filter(~has_geometry, describes).select(ROW, "case_id").iter_rows():
        fix = "give it, or leave all but the case's own cells empty"
        draft.problems.append(
            Problem(
                "schema", source.name, "it describes a lesion, but has no geometry", fix, row, case
            )
        )
    lesions = kept.filter(has_geometry)
    draft.source = source.name, lesions[ROW].to_list()
    numbered = (
        {}
        if "lesion_id" in rows.columns
        else {"lesion_id": pl.int_range(1, pl.len() + 1).over("case_id")}
    )
    draft.lesions = lesions.drop(ROW).with_columns(**numbered)
    masks = map(inner_path, lesions["mask"].drop_nulls()) if "mask" in rows.columns else ()
    copy_files(
        {name: source.parent / name for name in masks if name and (source.parent / name).is_file()},
        draft.folder,
    )
    draft.notes.append(
        f"{len(rows) - len(kept)} rows are dropped, "
        f"and {len(kept) - len(lesions)} only list their case."
    )
    return len(kept) - len(lesions)
