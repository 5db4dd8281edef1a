"""Any table, through a mapping of its columns and values."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.archives import inner_path
from lesionscore.formats.cells import Cells
from lesionscore.formats.files import copy_files
from lesionscore.formats.tables import ROW, Table
from lesionscore.geometry.boxes import BOX_3D
from lesionscore.inputs.drafts.draft import DROP, IGNORE, Draft
from lesionscore.inputs.options import OF_FINDINGS, OF_POSITIONS, Reading, place
from lesionscore.inputs.tables.lesion_geometry import SLICES, TURNS, has_values
from lesionscore.inputs.tables.lesion_table import STATUSES
from lesionscore.messages import Message
from lesionscore.rules.case_task import CASE_GEOMETRY
from lesionscore.rules.task import Geometry, Units
from lesionscore.sources import case_tables as of_findings
from lesionscore.sources.base import Source
from lesionscore.sources.table_mapping import (
    CASE_COLUMNS,
    TableMapping,
    mapped_cases_table,
    renamed,
)
from lesionscore.tracks.base import Track

GEOMETRY = ("x", "y", "z", *BOX_3D, "polygon", "mask")
SIDES = {"x": "box_width", "y": "box_height", "z": "box_depth"}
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
    *SIDES.values(),
)


COLUMN_OF_GEOMETRY: dict[Geometry, str] = {"polygon": "polygon", "box": "x_min", "point": "x"}
# Detectors name the confidence in these ways too. To take each row for certain would be wrong.
OTHER_CONFIDENCES = ("score", "probability", "prob", "conf", "置信度")
# The gates must see these, since each shows that the shapes are not what the track takes.
TELLING_COLUMNS = (*SLICES, *TURNS, "frame")


def outline(source: Path | Table, reading: Reading) -> tuple[Geometry, Units]:
    """What the columns give."""
    mapping = TableMapping.of(reading)
    cells = Cells(mapping.read(source, reading.get("encoding")))
    if has_values(cells, mapping.headers.get(SIDES["x"], SIDES["x"])):
        return "box", "mm"
    for geometry, column in COLUMN_OF_GEOMETRY.items():
        if has_values(cells, mapping.headers.get(column, column)):
            return geometry, "mm"
    fix = Message("give x, y (and z); or x_min, y_min, x_max, y_max (and z_min, z_max); or polygon")
    raise refusal(cells.table.name, Message("no column gives a geometry"), fix)


def fill(draft: Draft, source: Path | Table) -> None:
    """From a table with one row a lesion. The option `cases` lists every case."""
    if draft.track.rules.findings:
        of_findings.fill(draft, source)
        return
    mapping = TableMapping.of(draft.reading)
    encoding = draft.reading.get("encoding")
    table = mapping.read(source, encoding)
    cases_file = place(draft.reading, "cases")
    listing = [mapped_cases_table(cases_file, draft.reading, mapping)] if cases_file else []
    names = _our_names(draft, mapping, table, listing)
    rows = _with_corners(table.name, renamed(draft, table, names, mapping))
    of_lesion = [
        name for name in rows.columns if _is_of_lesion(draft.track, name) or name == "status"
    ]
    of_case = [name for name in names if not _is_of_lesion(draft.track, name) and name != "status"]

    case_tables = [(each.name, renamed(draft, each, names, mapping)) for each in listing]
    case_tables.append((table.name, rows))
    _add_cases(draft, case_tables, of_case)
    _check_review(draft, table, names)
    listed_alone = _add_lesions(draft, source, rows.select(ROW, *of_lesion))
    # A case that has a row and no lesion, or an answer of its own, shows that cases are listed.
    has_answers = "case_probability" in rows.columns and rows["case_probability"].count() > 0
    lists_processed_cases = not draft.is_reference and (listed_alone > 0 or has_answers)
    draft.lists_its_cases = bool(listing) or lists_processed_cases

    renamings = (ours if ours == theirs else f"{theirs} → {ours}" for ours, theirs in names.items())
    draft.describe(Message("Columns: {renamings}", renamings=", ".join(renamings)))
    read = {ROW, "case_id", "status", *names.values()}
    read.update(part.strip("_") for part in names.get("case_id", "").split("+"))
    for each in (table, *listing):
        draft.notes += each.notes
        if unread := [name for name in each.frame.columns if name not in read]:
            draft.notes.append(
                Message("{name}: not used: {unread}", name=each.name, unread=", ".join(unread))
            )
    if draft.is_reference and not listing:
        draft.describe(
            Message("Only cases in this table are listed. Give the lesion-free ones with --cases.")
        )


def _is_of_lesion(track: Track, name: str) -> bool:
    is_attribute = name.partition(".")[0] in track.rules.delivered
    return is_attribute or name in (*LESION_COLUMNS, *TELLING_COLUMNS)


def is_read_by_its_name(track: Track, name: str) -> bool:
    """Whether a column is read with no mapping."""
    return _is_of_lesion(track, name) or name in CASE_COLUMNS


def _our_names(
    draft: Draft, mapping: TableMapping, table: Table, listing: list[Table]
) -> dict[str, str]:
    """The source's header for each column that is read."""
    present = [name for each in (table, *listing) for name in each.frame.columns[1:]]
    problems = Problems()
    choice = Message("choose from {present}", present=", ".join(present))
    for theirs in mapping.headers.values():
        if theirs not in present:
            problems.append(
                Problem(
                    "schema",
                    table.name,
                    Message("it has no column {theirs!r}", theirs=theirs),
                    choice,
                )
            )
    for ours in mapping.columns:
        if not _is_of_lesion(draft.track, ours) and ours not in ("status", *CASE_COLUMNS):
            fix = Message(
                "choose from {names}",
                names=", ".join([*LESION_COLUMNS, *draft.track.rules.delivered]),
            )
            cause = Message("{ours!r} is not one of our columns", ours=ours)
            problems.append(Problem("schema", Message("the mapping"), cause, fix))
    problems.raise_any()
    Cells(table).require(mapping.headers.get("case_id", "case_id"))

    known = [name for name in present if is_read_by_its_name(draft.track, name)]
    if not draft.is_stored:
        # Any other column might name a patient, so it is a stratum only where nothing is kept.
        unmapped = (name for each in listing for name in each.frame.columns[1:])
        known += [name for name in unmapped if name not in ("status", *mapping.headers.values())]
    names = {name: name for name in known} | mapping.headers
    if unknown := sorted(mapping.values.keys() - names.keys()):
        cause = Message(
            "`values` names {unknown}, which is not a column", unknown=", ".join(unknown)
        )
        raise refusal(Message("the mapping"), cause, Message("use our name for it"))
    others = [name for name in OTHER_CONFIDENCES if name in present and name not in names.values()]
    if others and "confidence" not in names and not draft.is_reference:
        cause = Message("it has no column confidence, but it has {others}", others=others[0])
        fix = Message(
            "rename {others} to confidence, or give --column confidence={others}", others=others[0]
        )
        raise refusal(table.name, cause, fix)
    return names


def _with_corners(file: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Boxes that are given by their sides, beside their least corner or else their centre."""
    for axis, side in (each for each in SIDES.items() if each[1] in rows.columns):
        least, greatest = f"{axis}_min", f"{axis}_max"
        start = least if least in rows.columns else axis
        cells = Cells(Table(file, rows))
        cells.require(start)
        if greatest in cells:
            cause = Message("it has both {column} and {other}", column=side, other=greatest)
            raise refusal(file, cause, Message("keep one"))
        length = cells.numbers(side)
        low = cells.numbers(start) - (length / 2 if start == axis else 0)
        cells.problems.raise_any()
        ends = {least: low.cast(pl.String), greatest: (low + length).cast(pl.String)}
        rows = rows.drop(side, axis, strict=False).with_columns(**ends)
    return rows


def _add_cases(draft: Draft, tables: list[tuple[str, pl.DataFrame]], columns: list[str]) -> None:
    """The first table lists every case. Any may add what it knows of one."""
    draft.cases_file, listing = tables[0]
    first_rows = listing.unique("case_id", keep="first", maintain_order=True)
    for number, case in first_rows.select(ROW, "case_id").iter_rows():
        draft.add_case(case)
        draft.cases[case][ROW] = number
    stated: dict[tuple[str, str], str] = {}
    for file, table in tables:
        facts = ["case_id", *(name for name in columns if name in table.columns)]
        distinct = table.select(ROW, *facts).unique(facts, keep="first", maintain_order=True)
        for row in distinct.iter_rows(named=True):
            number = row.pop(ROW)
            case = row["case_id"]
            if case not in draft.cases:
                cause = Message("--cases does not list it")
                fix = Message("correct the id")
                draft.problems.append(Problem("unknown_case", file, cause, fix, number, case))
                continue
            known = {name: value for name, value in row.items() if value is not None}
            for name, value in known.items():
                if stated.setdefault((case, name), value) != value:
                    cause = Message("its rows disagree on {name}", name=name)
                    draft.problems.append(
                        Problem("schema", file, cause, Message("correct one"), number, case)
                    )
            draft.cases[case].update(known)


def _check_review(draft: Draft, table: Table, names: dict[str, str]) -> None:
    """A column `status` is not read unless it is mapped, but it must not say the opposite."""
    is_claimed = draft.is_reference and draft.is_reviewed
    if not is_claimed or "status" not in table.frame.columns or "status" in names:
        return
    unfinished = [text for pair in list(STATUSES.items())[:-1] for text in pair]
    waiting = table.frame.filter(pl.col("status").str.to_lowercase().is_in(unfinished))
    for row, status in waiting.select(ROW, "status").iter_rows():
        cause = Message("its status is {status}", status=status)
        if draft.is_stored:
            cause = Message("its status is {status}, against --reviewed", status=status)
        draft.problems.append(
            Problem("unreviewed_lesion", table.name, cause, Message("have it reviewed"), row)
        )


def _add_lesions(draft: Draft, source: Path | Table, rows: pl.DataFrame) -> int:
    """Returns how many rows only list their case."""
    if not set(rows.columns) & set(GEOMETRY) and (draft.is_reference or len(rows)):
        fix = Message("map one, such as --column x=SOURCE")
        raise refusal(source.name, Message("no column gives a geometry"), fix)
    rows = _with_mapped_classes(draft, rows)
    cells = [name for name in rows.columns if name not in (ROW, "case_id")]
    kept = rows.filter(
        ~pl.any_horizontal(False, *(pl.col(name).eq_missing(DROP) for name in cells))
    )

    def has_any(names: Iterable[str]) -> pl.Expr:
        return pl.any_horizontal(False, *(pl.col(name).is_not_null() for name in names))

    has_geometry = has_any(name for name in GEOMETRY if name in cells)
    is_lesion = has_any(name for name in cells if name not in ("status", *TELLING_COLUMNS))
    # In a submission, the gates make such a row's case invalid (GEN-7).
    if draft.is_reference:
        cause = Message("it describes a lesion, but has no geometry")
        fix = Message("give it, or leave all but the case's own cells empty")
        draft.problems += [
            Problem("schema", source.name, cause, fix, row, case)
            for row, case in kept.filter(is_lesion, ~has_geometry).select(ROW, "case_id").rows()
        ]
    lesions = kept.filter(is_lesion)
    if "lesion_id" not in cells:
        lesions = lesions.with_columns(lesion_id=pl.int_range(1, pl.len() + 1).over("case_id"))
    draft.lesions = lesions
    draft.lesions_file = source.name

    if "mask" in cells and isinstance(source, Path):
        names = filter(None, map(inner_path, lesions["mask"].drop_nulls()))
        files = {name: source.parent / name for name in names}
        copy_files({name: path for name, path in files.items() if path.is_file()}, draft.folder)
    dropped = len(rows) - len(kept)
    listed_alone = len(kept) - len(lesions)
    if dropped or draft.is_stored:
        draft.notes.append(
            Message(
                "{dropped} rows are dropped, and {listed_alone} only list their case.",
                dropped=dropped,
                listed_alone=listed_alone,
            )
        )
    return listed_alone


def _with_mapped_classes(draft: Draft, rows: pl.DataFrame) -> pl.DataFrame:
    column = draft.class_column
    if column not in rows.columns or not draft.names:
        return rows
    meant = pl.Series([cell and draft.meaning(cell) for cell in rows[column]], dtype=pl.String)
    marked = pl.col("ignore") if "ignore" in rows.columns else None
    return rows.with_columns(
        meant.replace(IGNORE, None).alias(column),
        ignore=pl.when(meant == IGNORE).then(pl.lit("true")).otherwise(marked),
    )


SOURCE = Source(
    title=Message("a table"),
    recognises=lambda path: path.is_file(),
    fill=fill,
    geometries=("point", "box", "polygon", "mask", CASE_GEOMETRY),
    options=("columns", "mapping", "units", *OF_POSITIONS, *OF_FINDINGS),
    outline=outline,
)
