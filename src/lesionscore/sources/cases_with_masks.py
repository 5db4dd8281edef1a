"""A folder with a table of findings and each case's named masks, for a track that has both."""

from pathlib import Path

from lesionscore.errors import Problem, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.mask_names import masks_in, structures_in
from lesionscore.formats.tables import SUFFIXES, Table
from lesionscore.inputs.drafts.draft import Draft, DraftMask
from lesionscore.inputs.tables.finding_cells import read_answers
from lesionscore.messages import Message
from lesionscore.sources import case_tables
from lesionscore.sources.base import files_in
from lesionscore.spelling import first_few

SHOWN_CASES = 20


def _masks_by_structure(folder: Path, names: tuple[str, ...]) -> dict[str, dict[str, Path]]:
    """There is a folder for each structure, or else one for each case."""
    for top in (folder, folder / "structures"):
        if present := [name for name in names if (top / name).is_dir()]:
            return {name: masks_in(top / name, required=False) for name in present}
    return structures_in(folder)


def fill(draft: Draft, folder: Path, names: tuple[str, ...]) -> None:
    """The table lists the cases. `names` are the track's structures."""
    tables = files_in(folder, *SUFFIXES)
    found = _masks_by_structure(folder, names)
    if len(tables) != 1 or not found.keys() & set(names):
        fix = Message(
            "put one table of the findings beside a folder for each case, which holds {files}",
            files=", ".join(f"{name}.nii.gz" for name in names),
        )
        raise refusal(folder.name, Message("it is not one table with the cases' masks"), fix)
    case_tables.fill(draft, tables[0])
    listed = set(draft.cases_table()["case_id"])
    draft.entries["format"] = 2
    if unread := ", ".join(sorted(found.keys() - set(names))):
        draft.notes.append(Message("{name}: not used: {unread}", name=folder.name, unread=unread))
    for name in names:
        for case, path in found.get(name, {}).items():
            draft.masks.append(DraftMask(case, path.relative_to(folder).as_posix(), path, name))
            if case not in listed:
                cause, fix = Message("it has no row for this case"), Message("add one")
                draft.problems.append(
                    Problem("unknown_case", tables[0].name, cause, fix, case=case)
                )
    _name_absent_masks(draft, {name: found.get(name, {}) for name in names}, folder.name)


def _called_positive(draft: Draft) -> set[str]:
    """By the track's first finding, which says whether there is anything to mark."""
    name, finding = next(iter(draft.track.rules.findings.items()))
    rows = draft.cases_table()
    answers = read_answers(Cells(Table(draft.name, rows.fill_null(""))), {name: finding})
    cut = draft.track.rules.shared.binary_cut
    return {case for each in answers for case in rows["case_id"].filter(each >= cut)}


def _name_absent_masks(draft: Draft, found: dict[str, dict[str, Path]], folder: str) -> None:
    """A case without a tumour needs no mask. One that has some but not all has lost a file."""
    with_a_mask = set[str]().union(*found.values())
    for name, files in found.items():
        for case in sorted(with_a_mask - files.keys()):
            cause = Message("it has no mask {name}", name=name)
            fix = Message("add it; if there is nothing to mark, as an empty mask")
            problem = Problem("schema", folder, cause, fix, case=case)
            if draft.is_reference:
                draft.problems.append(problem)
            else:
                draft.notes.append(
                    Message("This counts as an empty mask: {problem}", problem=problem)
                )
    if bare := sorted(_called_positive(draft) - with_a_mask):
        draft.notes.append(
            Message(
                "Cases that have a tumour by the table, but no mask ({count}): {cases}",
                count=len(bare),
                cases=first_few(bare, SHOWN_CASES),
            )
        )
    if draft.is_reference:
        draft.describe(
            Message(
                "{count} cases have masks. Only those are scored for Dice.", count=len(with_a_mask)
            )
        )
