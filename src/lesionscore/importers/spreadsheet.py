"""Any table, through a mapping of its columns and values."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.archives import inner_path
from lesionscore.formats.cells import DECIMAL_COMMA
from lesionscore.formats.documents import as_model, read_yaml
from lesionscore.formats.files import copy_files
from lesionscore.formats.tables import ROW, column_name, read_table
from lesionscore.geometry.boxes import BOX
from lesionscore.importers.draft import DROP, Draft

GEOMETRY = ("x", "y", "z", *BOX, "polygon", "mask")
# `status` is not among them: only a mapping or --reviewed says that a lesion was reviewed.
OWN_NAMES = ("case_id", "lesion_id", "confidence", "primary", "ignore", "diameter_mm", *GEOMETRY)


class TableMapping(msgspec.Struct, forbid_unknown_fields=True):
    """Each maps our name to the source's, but `values`, which maps the source's values to ours."""

    columns: dict[str, str] = {}
    case_columns: dict[str, str] = {}
    values: dict[str, dict[str, str]] = {}

    @classmethod
    def read(cls, path: Path) -> "TableMapping":
        return as_model(read_yaml(path, as_typed=True), cls, path.name, "give `columns`, `case_columns` and `values`")


def import_table(draft: Draft, source: Path, mapping: TableMapping, cases: Path | None, encoding: str | None) -> None:
    case_column = column_name(mapping.columns.get("case_id", "case_id"))
    table = read_table(source, [case_column], encoding)
    frame, attributes = table.frame, draft.target.track.rules.delivered
    wanted = {name: name for name in frame.columns if name in OWN_NAMES or name.partition(".")[0] in attributes}
    wanted |= {ours: column_name(theirs) for ours, theirs in mapping.columns.items()}
    of_case = {ours: column_name(theirs) for ours, theirs in mapping.case_columns.items()}
    absent = sorted({case_column, *wanted.values(), *of_case.values()} - set(frame.columns))
    Problems(
        Problem("schema", source.name, f"it has no column {name!r}", f"choose from {', '.join(frame.columns[1:])}")
        for name in absent
    ).raise_any()
    if table.commas_are_decimal:
        cells = pl.exclude(ROW, case_column)
        frame = frame.with_columns(
            pl.when(cells.str.contains(DECIMAL_COMMA)).then(cells.str.replace(",", ".")).otherwise(cells)
        )
    rows = frame.select(ROW, **{ours: pl.col(theirs).replace("", None) for ours, theirs in (wanted | of_case).items()})
    Problems(
        Problem("schema", source.name, "it names no case", "fill it in; unmerge merged cells", row)
        for row in rows.filter(pl.col("case_id").is_null())[ROW]
    ).raise_any()
    if unmapped := mapping.values.keys() - set(rows.columns):
        raise refusal(
            "the mapping", f"`values` names {', '.join(sorted(unmapped))}, which is no column", "use our name for it"
        )
    rows = rows.with_columns(pl.col(name).replace(dict(values)) for name, values in mapping.values.items() if values)
    _add_cases(
        draft,
        source,
        rows.select("case_id", *of_case),
        read_table(cases, [case_column], encoding).frame[case_column] if cases else None,
    )
    has_geometry = pl.any_horizontal(False, *(pl.col(name).is_not_null() for name in GEOMETRY if name in wanted))
    if not wanted.keys() & set(GEOMETRY):
        raise refusal(source.name, "no column gives a geometry", "map one, such as --column x=SOURCE")
    dropped = pl.any_horizontal(False, *(pl.col(name).eq_missing(DROP) for name in mapping.values))
    lesions = rows.filter(has_geometry, ~dropped).select(list(wanted))
    draft.lesions = (
        lesions
        if "lesion_id" in wanted
        else lesions.with_columns(lesion_id=pl.int_range(1, pl.len() + 1).over("case_id"))
    )
    names = map(inner_path, lesions["mask"].drop_nulls()) if "mask" in wanted else ()
    copy_files(
        {name: source.parent / name for name in names if name and (source.parent / name).is_file()}, draft.folder
    )
    left_out = [name for name in frame.columns[1:] if name not in {*wanted.values(), *of_case.values()}]
    draft.notes.append(
        "Columns: "
        + ", ".join(ours if ours == theirs else f"{theirs} → {ours}" for ours, theirs in (wanted | of_case).items())
    )
    draft.notes += [f"Left out: {', '.join(left_out)}"] * bool(left_out)
    draft.notes += [f"{len(rows) - len(lesions)} rows have no geometry or are dropped, and only list their case."] * (
        len(rows) > len(lesions)
    )
    draft.notes += ["Only cases in this table are listed. Give the lesion-free ones with --cases."] * (cases is None)


def _add_cases(draft: Draft, source: Path, rows: pl.DataFrame, listed: pl.Series | None) -> None:
    for case in dict.fromkeys([*rows["case_id"], *filter(None, listed if listed is not None else ())]):
        draft.add_case(case)
    seen: dict[tuple[str, str], str] = {}
    for row in rows.unique(maintain_order=True).iter_rows(named=True):
        given: Mapping[str, str] = {name: value for name, value in row.items() if value is not None}
        for name, value in given.items():
            if seen.setdefault((row["case_id"], name), value) != value:
                draft.problems.append(
                    Problem("schema", source.name, f"its rows disagree on {name}", "correct one", case=row["case_id"])
                )
        draft.cases[row["case_id"]].update(given)
