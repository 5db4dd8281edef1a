"""A user's table of cases, joined to the cases that an importer has found."""

from pathlib import Path

from lesionscore.errors import WrongUsage
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import ROW
from lesionscore.importers.draft import Draft
from lesionscore.inputs.loose import read_cases_file, refuse_disagreement


def add_case_columns(draft: Draft, path: Path, encoding: str | None) -> None:
    """Every column is kept. Rows of other cases are left out, so one table can serve all sets."""
    if draft.target.model:
        raise WrongUsage("What is known of the cases belongs to the package. Leave out --cases.")
    checked = read_cases_file(path, encoding)
    refuse_disagreement(path.name, checked, list(draft.cases), [])
    cells = read_table(path, ["case_id"], encoding).frame.drop("case_id")
    # These were parsed with the table's own decimal sign.
    parsed = checked.select(name for name in checked.columns if name.startswith("spacing_"))
    rows = checked.select("case_id", **{ROW: "row"}).hstack(parsed)
    rows = rows.join(cells.drop(parsed.columns, strict=False), ROW).drop(ROW)
    for row in rows.iter_rows(named=True):
        if row["case_id"] in draft.cases:
            draft.cases[row["case_id"]] |= {k: v for k, v in row.items() if v not in (None, "")}
    draft.notes.append(f"From {path.name}: {', '.join(cells.drop(ROW).columns)}.")
    if spare := len(rows) - len(draft.cases):
        draft.notes.append(f"{spare} of its cases have no mask here, and are left out.")
