"""An organiser's training set, as it comes: PATIENT/IMAGE/ folders of masks, and a workbook.

Only the columns that its description names are read, so no name or birth date is copied.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl

from lesionscore.errors import Problem, Rejected, WrongUsage, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.files import composed, is_litter
from lesionscore.formats.id_lists import read_ids
from lesionscore.formats.mask_names import suffix_of
from lesionscore.formats.portable_names import file_stem
from lesionscore.formats.tables import ROW, Table
from lesionscore.formats.workbooks import read_workbook, sheet_titles
from lesionscore.inputs.drafts.draft import DROP, Draft, DraftMask, Row
from lesionscore.inputs.layouts.annotation_file import (
    Annotations,
    Labels,
    annotation_files,
    annotations_for,
)
from lesionscore.inputs.manifests import case_digest
from lesionscore.inputs.options import place
from lesionscore.messages import Message
from lesionscore.sources.base import Source, files_in
from lesionscore.sources.label_maps import grid_of_mask
from lesionscore.spelling import column_name, folded

Key = tuple[str, str]  # an image, and a lesion's name in one spelling


class Sheet(NamedTuple):
    """Its rows by patient. A row has our names, and its number as `ROW`."""

    file: str
    rows: dict[str, list[dict[str, str]]]


def _folders(folder: Path) -> dict[str, Path]:
    entries = (each for each in sorted(folder.iterdir()) if not is_litter(each.name))
    return {composed(each.name).strip(): each for each in entries if each.is_dir()}


def _workbooks(folder: Path, sheets: set[str]) -> list[Path]:
    found = []
    for path in files_in(folder, ".xlsx") if folder.is_dir() else ():
        with suppress(Rejected):
            found += [path] * bool(sheets & {*sheet_titles(path)})
    return found


def recognises(source: Path) -> bool:
    """Folders, beside a workbook that has a released description's sheet."""
    if not (source.is_dir() and files_in(source, ".xlsx") and _folders(source)):
        return False
    return bool(
        _workbooks(source, {annotations_for(each, None).sheet for each in annotation_files(None)})
    )


def _read_sheet(
    path: Path, title: str, patient: str, columns: dict[str, str], *, required: bool
) -> Sheet:
    """A row that repeats the header is passed over."""
    headers = {
        ours: column_name(theirs) for ours, theirs in {"patient": patient, **columns}.items()
    }
    sheet = Sheet(f"{path.name} ({title})", {})
    for part in read_workbook(path, [headers["patient"]], title):
        present = {ours: theirs for ours, theirs in headers.items() if theirs in part.frame.columns}
        Cells(Table(sheet.file, part.frame)).require(*headers.values() if required else ())
        rows = part.frame.select(pl.col(ROW).cast(pl.String), **present).fill_null("")
        for row in rows.iter_rows(named=True):
            if row["patient"] and column_name(row["patient"]) != headers["patient"]:
                sheet.rows.setdefault(row["patient"], []).append(row)
    return sheet


class _Reader:
    def __init__(self, draft: Draft, form: Annotations, sheet: Sheet) -> None:
        self._draft = draft
        self._form = form
        self._sheet = sheet
        self.unknown: dict[tuple[str, str], list[dict[str, str]]] = {}  # by attribute and cell
        self.unlabelled = 0

    def _problem(self, file: str, case: str, cause: str, fix: str, row: str = "0") -> None:
        self._draft.problems.append(Problem("schema", file, cause, fix, int(row), case))

    def _masks(self, images: dict[str, Path]) -> Iterator[tuple[Key, Path]]:
        for image, folder in images.items():
            for path in sorted(folder.iterdir()):
                suffix = suffix_of(path.name)
                stem = composed(path.name[: -len(suffix)]) if suffix else ""
                if not is_litter(path.name) and (found := re.fullmatch(self._form.mask_file, stem)):
                    yield (image, folded(found["lesion"])), path

    def _meaning(self, name: str, labels: Labels, row: dict[str, str]) -> str | None:
        cell = row[name]
        if not cell or cell in self._form.no_label:
            return None
        if self._draft.mapped(cell) != cell:
            cell = self._draft.meaning(cell)
        field = self._draft.track.rules.attributes.get(name)
        classes = field.classes if field else {}
        number = re.match(r"\d*", cell)
        meant = {folded(theirs): ours for theirs, ours in labels.values.items()}.get(folded(cell))
        if meant is None and labels.numbered and number and number[0] in classes:
            meant = number[0]
        if meant is None and cell not in (DROP, *classes, *labels.values.values()):
            self.unknown.setdefault((name, row[name]), []).append(row)
            return None
        return meant or cell

    def _frames(self, rows: list[dict[str, str]]) -> Iterator[int]:
        for row in rows:
            if re.fullmatch(r"[1-9]\d{0,6}(\.0*)?", row["frame"]):
                yield int(float(row["frame"]))
            else:
                cause = Message(
                    "the frame of {name} is {cell!r}", name=row["lesion"], cell=row["frame"]
                )
                fix = Message("write its number, counted from 1")
                self._problem(self._sheet.file, row["patient"], cause, fix, row[ROW])

    def add(self, case: str, folder: Path | None) -> bool:
        """One patient. Returns whether they are kept: --map may drop them for a value."""
        form = self._form
        images = _folders(folder) if folder else {}
        rows = self._sheet.rows.get(case, [])
        of_frames = [
            row for row in rows if form.frames and re.fullmatch(form.frames.rows, row["lesion"])
        ]
        labelled: dict[Key, tuple[str, Row]] = {}
        for row in (each for each in rows if each["lesion"] and each not in of_frames):
            labels: Row = {
                name: self._meaning(name, each, row) for name, each in form.attributes.items()
            }
            if DROP in labels.values():
                return False
            image = (
                row["image"] if row["image"] in images or len(images) != 1 else next(iter(images))
            )
            if labelled.setdefault((image, folded(row["lesion"])), (row[ROW], labels))[1] != labels:
                cause = Message("{name} has two rows that differ", name=row["lesion"])
                self._problem(self._sheet.file, case, cause, Message("keep one"), row[ROW])
        masks = list(self._masks(images))
        for key in labelled.keys() - {key for key, _ in masks}:
            cause = Message(
                "its lesion has no mask in the folder {folder}", folder=f"{case}/{key[0]}"
            )
            self._problem(self._sheet.file, case, cause, Message("add the file"), labelled[key][0])

        self._draft.add_case(case)
        frames = ";".join(map(str, sorted(set(self._frames(of_frames)))))
        self._draft.cases[case] |= {
            "patient_id": case,
            "images": ";".join(images),
            "frames": frames,
        }
        is_a_video = any(image == case for (image, _), _ in masks)
        if form.frames and is_a_video and not of_frames:
            cause = Message("no row gives the annotated frames of its video")
            self._problem(self._sheet.file, case, cause, Message("add those rows"))
        for number, (key, path) in enumerate(masks, 1):
            self.unlabelled += key not in labelled
            self._add_lesion(case, key, path, number, labelled.get(key, ("", {}))[1])
        return True

    def _add_lesion(self, case: str, key: Key, path: Path, number: int, labels: Row) -> None:
        image, name = key
        stem = f"lesion_masks/{file_stem(case)}/{file_stem(image)}/{number}"
        self._draft.masks.append(
            DraftMask(case, f"{case}/{image}/{path.name}", path, stored_as=stem)
        )
        is_primary = name == folded(self._form.primary)
        self._draft.add_lesion(case, None, mask=f"{stem}.nii.gz", primary=is_primary, **labels)


def _skipped(draft: Draft, workbook: Path, form: Annotations) -> set[str]:
    if form.skipped is None:
        return set()
    titles = {form.sheet, *form.other_sheets} & {*sheet_titles(workbook)}
    remark = {"remark": form.skipped.column}
    sheets = []
    for title in sorted(titles):
        try:
            sheets.append(_read_sheet(workbook, title, form.patient, remark, required=False))
        except Rejected:
            note = Message(
                "The sheet {sheet} has no table of patients, and is not used.", sheet=title
            )
            draft.notes.append(note)
    return {
        case
        for each in sheets
        for case, rows in each.rows.items()
        if any(row.get("remark", "").endswith(form.skipped.ends_with) for row in rows)
    }


def _chosen(draft: Draft, cases: list[str]) -> list[str]:
    if not (path := place(draft.reading, "patients")):
        return cases
    wanted = set(read_ids(path, draft.reading.get("encoding")))
    if unknown := sorted(wanted - set(cases)):
        cause = Message(
            "{count} of its patients are not in the set, such as {case}",
            count=len(unknown),
            case=unknown[0],
        )
        raise refusal(path.name, cause, Message("correct the list"))
    return [case for case in cases if case in wanted]


def fill(draft: Draft, source: Path) -> None:
    """Each patient is a case. Its images are the folders inside its own."""
    if not (draft.is_reference and draft.is_stored):
        raise WrongUsage(
            Message("These are the organiser's labels. Import them, or give them to `score`.")
        )
    form = annotations_for(draft.track.name, draft.site)
    workbooks = _workbooks(source, {form.sheet})
    if len(workbooks) != 1:
        cause = Message(
            "it holds {count} workbooks with the sheet {sheet}",
            count=len(workbooks),
            sheet=form.sheet,
        )
        raise refusal(
            source.name,
            cause,
            Message("give the folder that holds that workbook and the patients' folders"),
        )
    columns = {"image": form.image, "lesion": form.lesion}
    columns |= {name: each.column for name, each in form.attributes.items()}
    columns |= {"frame": form.frames.column} if form.frames else {}
    sheet = _read_sheet(workbooks[0], form.sheet, form.patient, columns, required=True)
    folders = _folders(source)
    every = sorted({*folders, *sheet.rows})
    cases = _chosen(draft, every)
    skipped = _skipped(draft, workbooks[0], form)
    reader = _Reader(draft, form, sheet)
    kept = [case for case in cases if case not in skipped and case not in draft.left_out]
    dropped = sum(not reader.add(case, folders.get(case)) for case in kept)
    for (name, cell), rows in reader.unknown.items():
        draft.problems += _unknown_value(draft, sheet.file, form.attributes[name], cell, rows)

    draft.is_reviewed = True  # the organiser's labels are final
    draft.entries["has_images"] = True
    if left_out := sorted(map(case_digest, set(every) - draft.cases.keys())):
        draft.entries["left_out"] = left_out
    grids = (grid_of_mask(mask.content) for mask in draft.masks if isinstance(mask.content, Path))
    if all(grid is None or grid.spacing[:2] == (1, 1) for grid in grids):
        draft.units = "px"
        draft.describe(Message("No mask has a spacing of its own, so lengths are in pixels."))
    draft.describe(Message("The images are not copied."))
    counted = (
        (
            len(skipped.intersection(cases)),
            Message("{count} cases were skipped by the annotators, and are left out."),
        ),
        (dropped, Message("{count} cases are left out for a value that is mapped to drop.")),
        (
            reader.unlabelled,
            Message("{count} masks have no row in the workbook, and so no labels."),
        ),
    )
    draft.notes += [Message(text.template, count=count) for count, text in counted if count]


def _unknown_value(
    draft: Draft, file: str, labels: Labels, cell: str, rows: list[dict[str, str]]
) -> list[Problem]:
    """It is named once, unless its cases are to be left out."""
    cause = Message(
        "{column} is {cell!r} in {count} rows", column=labels.column, cell=cell, count=len(rows)
    )
    fix = Message("say what it means, with --map '{cell}=VALUE'", cell=cell)
    named = rows if draft.reading.get("leave_out") else rows[:1]
    return [Problem("schema", file, cause, fix, int(row[ROW]), row["patient"]) for row in named]


SOURCE = Source(
    title=Message("the competition's annotations"),
    recognises=recognises,
    fill=fill,
    geometries=("mask",),
    options=("names", "patients", "leave_out"),
    track="thyroid",
    is_final_reference=True,
)
