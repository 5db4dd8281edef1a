"""A user's table of cases, joined to the cases that a source has found."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.tables import ROW, Table
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.options import Reading
from lesionscore.inputs.tables.unknown_cases import loosely
from lesionscore.inputs.tables.usual_headers import OF_A_PERSON, with_usual_headers
from lesionscore.matching import columns
from lesionscore.matching.columns import SPACINGS
from lesionscore.messages import Message
from lesionscore.spelling import column_name


def cases_file_table(path: Path, reading: Reading) -> Table:
    """The table that `--cases` names. With `--case-column`, it has only those, under our names."""
    from lesionscore.formats.table_files import read_table

    chosen = {
        column_name(ours): column_name(theirs)
        for ours, theirs in (reading.get("case_columns") or {}).items()
    }
    headers = {"case_id": "case_id"} | chosen
    table = read_table(path, [headers["case_id"]], reading.get("encoding"))
    if not chosen:
        return with_usual_headers(table, ["patient_id"])
    present = table.frame.columns[1:]
    for theirs in (each for each in headers.values() if each not in present):
        fix = Message("choose from {present}", present=", ".join(present))
        raise refusal(path.name, Message("it has no column {theirs!r}", theirs=theirs), fix)
    notes = list(table.notes)
    if unread := ", ".join(name for name in present if name not in headers.values()):
        notes.append(Message("{name}: not used: {unread}", name=path.name, unread=unread))
    columns = (table.frame[theirs].alias(ours) for ours, theirs in headers.items())
    return replace(table, frame=pl.DataFrame([table.frame[ROW], *columns]), notes=notes)


def read_cases_file(path: Path, reading: Reading) -> tuple[pl.DataFrame, list[str]]:
    """That table as a package's is read, and its notes."""
    from lesionscore.formats.cells import Cells
    from lesionscore.inputs.tables.case_table import read_package_cases, unclear_positives

    cells = Cells(cases_file_table(path, reading).refusing_unclear_rows())
    cases, fatal = read_package_cases(cells, needs_status=False)
    Problems([*fatal, *cells.problems, *unclear_positives(cells)]).raise_any()
    return cases, cells.table.notes


def refuse_unlisted(file: str, table: pl.DataFrame, cases: Collection[str]) -> None:
    """A cases table must have a row for each case."""
    listed = set(table["case_id"])
    problems = Problems()
    alike = {loosely(case): case for case in listed}
    for case in (case for case in cases if case not in listed):
        fix = Message("add its row; the id of a file is its name without the extension")
        if loosely(case) in alike:
            fix = Message("ids are text, and the table has {alike!r}", alike=alike[loosely(case)])
        cause = Message("it has no row for this case")
        problems.append(Problem("unknown_case", file, cause, fix, case=case))
    problems.raise_any()


def spare_note(file: str, table: pl.DataFrame, cases: Collection[str]) -> list[str]:
    """Rows of other cases are left out, so one table can serve all sets."""
    spare = sorted(set(table["case_id"]).difference(cases))
    return (
        [
            Message(
                "{file}: {count} cases have no reference, such as {spare}",
                file=file,
                count=len(spare),
                spare=spare[0],
            )
        ]
        if spare
        else []
    )


def add_cases_file(draft: Draft, path: Path) -> None:
    """Give each case of a reference the columns of its row, but for those that name people."""
    checked, notes = read_cases_file(path, draft.reading)
    draft.checked_cases = checked
    draft.notes += notes
    if not draft.lists_its_cases:
        for case in (case for case in checked["case_id"] if case not in draft.cases):
            draft.add_case(case)
        draft.lists_its_cases = True
    refuse_unlisted(path.name, checked, draft.cases)
    draft.notes += spare_note(path.name, checked, draft.cases)
    if not draft.is_stored:
        return

    cells = cases_file_table(path, draft.reading).frame.drop("case_id")
    cells = cells.drop(name for name in cells.columns if OF_A_PERSON.fullmatch(name))
    # These were parsed with the table's own decimal sign.
    rows = checked.select("case_id", *SPACINGS, **{ROW: "row"})
    rows = rows.join(cells.drop(SPACINGS, strict=False), ROW).drop(ROW)
    for row in rows.filter(pl.col("case_id").is_in(list(draft.cases))).iter_rows(named=True):
        draft.cases[row["case_id"]] |= {k: v for k, v in row.items() if v not in (None, "")}
    draft.describe(
        Message(
            "From {path}: {columns}.", path=path.name, columns=", ".join(cells.drop(ROW).columns)
        )
    )


def reference_cases(
    ids: Sequence[str], checked: pl.DataFrame | None, spacing: Sequence[float] = ()
) -> pl.DataFrame:
    """Some cases in their order, with what a checked table says of each.

    `spacing` stands for the cases that the table gives none.
    """
    cases = pl.DataFrame({"case_id": ids}, {"case_id": pl.String})
    if checked is not None:
        cases = cases.join(checked, "case_id", maintain_order="left")
    cases = columns.with_declared(cases, columns.REFERENCE_CASE)
    steps = zip(SPACINGS, spacing, strict=False)
    return cases.with_columns(pl.col(name).fill_null(float(step)) for name, step in steps)
