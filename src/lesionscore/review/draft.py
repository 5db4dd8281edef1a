"""The next label version, from the decided findings."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.formats.cells import YES
from lesionscore.formats.documents import yaml_text
from lesionscore.formats.files import copy_files, listing, write_atomically
from lesionscore.formats.masks import read_labels
from lesionscore.formats.nifti import copy_without_text
from lesionscore.formats.table_edits import Edits, edit_table
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import ROW, find_table
from lesionscore.geometry.diameters import max_diameter
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.geometry.sketch import masks_of
from lesionscore.inputs.contents import Package
from lesionscore.inputs.gates.sealing import CHECKLIST, SUMS
from lesionscore.inputs.manifests import PACKAGE_FILE, PackageName, is_test, parse_name, read_fields
from lesionscore.inputs.tables.lesion_geometry import GEOMETRY_COLUMNS
from lesionscore.messages import Message
from lesionscore.repository.intake.review_drafts import NOTE, REASON, note_of
from lesionscore.repository.storage.entries import PackagePushed
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.review import lesion_rows
from lesionscore.review.changes import APPLIED, Change, version_after
from lesionscore.review.lesion_rows import Cells
from lesionscore.review.outlines import Outline
from lesionscore.review.records import DRAGGED, Lesion, Queue
from lesionscore.review.versions import primaries_in
from lesionscore.tracks.lesions import as_lesion_track

# Written again, these keep all that they said.
REWRITABLE_MASKS = (".nii", ".nii.gz", ".mha", ".png")


def next_name(checkout: Checkout, queue: Queue) -> PackageName:
    """The first label version after the queue's that was never pushed for its set."""
    entry = queue.package
    pushes = checkout.ledger.find(PackagePushed, track=entry.track, set=entry.set)
    name = parse_name(entry.name)
    used = {parse_name(each.name).labels for each in pushes}
    labels = name.labels
    while labels in used or labels == name.labels:
        labels = re.sub(r"\d+(?=\D*$)", lambda number: str(int(number[0]) + 1), labels)
    return PackageName(name.track, name.rules, labels, name.suffix, name.number)


def against_positive(package: Package, changes: Sequence[Change]) -> list[Change]:
    """`positive` may come from pathology, so only a person can say if it follows the lesions."""
    before = Counter(package.lesions.filter(~pl.col("ignore"))["case_id"])
    after = before.copy()
    last = dict[str, Change]()
    for change in changes:
        if step := {"added": 1, "removed": -1}.get(change.action):
            after[change.item.case_id] += step
            last[change.item.case_id] = change
    stated = dict(package.cases["case_id", "positive"].rows())
    return [
        change._replace(action="to_check")
        for case, change in last.items()
        if stated[case] == (before[case] > 0) != (after[case] > 0)
    ]


def refuse_hand_work(changes: Sequence[Change]) -> None:
    """A draft that a person has to finish cannot be pushed as it is."""
    if cases := [change.item.case_id for change in changes if change.action == "to_check"]:
        raise WrongUsage(
            Message(
                "These cases lose their primary or last lesion, or gain their first: {cases}. "
                "Download the draft, check `primary` and `positive` in its tables, and upload it.",
                cases=", ".join(dict.fromkeys(cases)),
            )
        )


def reason_of(queue: Queue, changes: Sequence[Change]) -> str:
    """For the history. Teams read it, so that of a test set has no counts."""
    counts = Counter(change.action for change in changes)
    if is_test(queue.package.set):
        return REASON
    return Message(
        "Label review. Lesions added: {added}. Removed: {removed}. Corrected: {corrected}.",
        added=counts["added"],
        removed=counts["removed"],
        corrected=counts["relabelled"] + counts["redrawn"],
    )


def write_draft(
    package: Package, queue: Queue, changes: Sequence[Change], folder: Path, last_answer: int
) -> None:
    """A copy of the package with the changes. It is not sealed."""
    if not any(change.action in APPLIED for change in changes):
        if any(change.action == "to_draw" for change in changes):
            raise WrongUsage(Message("Nothing can change until its mask is drawn."))
        raise WrongUsage(
            Message("No decided answer changes a label, so there is nothing to draft.")
        )
    if folder.exists():
        raise WrongUsage(
            Message("{folder} exists, and would be lost. Choose another folder.", folder=folder)
        )
    files = listing(package.root)
    copy_files({name: files[name] for name in files if name not in (CHECKLIST, SUMS)}, folder)
    manifest = read_fields(files[PACKAGE_FILE]) | {
        "labels": parse_name(folder.name).labels,
        NOTE: note_of(package.sha256, last_answer),
    }
    write_atomically(folder / PACKAGE_FILE, yaml_text(manifest))
    applied = (each for each in changes if each.action in APPLIED)
    writer = _Writer(package, queue, folder)
    for _, of_case in groupby(applied, lambda each: each.item.case_id):
        writer.change_case(list(of_case))
    writer.close()


class _Writer:
    def __init__(self, package: Package, queue: Queue, folder: Path) -> None:
        self._package = package
        self._queue = queue
        self._folder = folder
        path = find_table(listing(folder), "lesions")
        assert path, "a track with lesions has passed its gates"
        self._path = path
        self._table = read_table(path, ["case_id"], package.manifest.encoding).frame
        self._columns = self._table.columns
        rows = package.lesions["case_id", "lesion_id", "row"].rows()
        self._rows = {(case, lesion): row for case, lesion, row in rows}
        self._edits = Edits()
        self._unnamed = set[int]()  # the rows that no longer name the mask that they had

    def change_case(self, changes: list[Change]) -> None:
        case = changes[0].item.case_id
        written: dict[int, Cells] = {}
        for change in sorted(changes, key=lambda each: each.action != "removed"):
            written[id(change.item)] = self._change(change)
        version = version_after(changes)
        primaries = primaries_in(version)
        was_alone = len(changes[0].item.lesions) == 1
        for seen in version if len(primaries) == 1 and len(version) > 1 else ():
            is_primary = seen is primaries[0]
            if not seen.lesion:
                written[id(seen.item)]["primary"] = is_primary or None
            elif is_primary != self._says_primary(case, seen.lesion):
                # A case's only lesion is its primary without saying so. Beside another it must.
                is_needed = self._queue.needs_primary or "primary" in self._columns or not was_alone
                self._edit(case, seen.lesion.id).update(
                    {"primary": is_primary} if is_needed else {}
                )

    def _says_primary(self, case: str, lesion: Lesion) -> bool:
        row = self._table.filter(pl.col(ROW) == self._rows[case, lesion.id])
        return "primary" in self._columns and (row["primary"].item() or "").lower() in YES

    def _edit(self, case: str, lesion: str) -> Cells:
        return self._edits.changed.setdefault(self._rows[case, lesion], {})

    def _change(self, change: Change) -> Cells:
        action, item, finding, drawing = change
        case, lesion = item.case_id, item.lesion
        if lesion and (action == "removed" or drawing):
            self._unnamed.add(self._rows[case, lesion.id])
            if lesion.label and lesion.file and lesion.file.lower().endswith(REWRITABLE_MASKS):
                # A label without a row is not scored, but people train on the masks.
                labels = read_labels(self._folder / lesion.file)
                self._write_map(lesion.file, labels.renumbered({lesion.label: 0}))
        if lesion and action == "removed":
            self._edits.removed.add(self._rows[case, lesion.id])
            return {}
        cells = lesion_rows.value_cells(finding.values, self._columns)
        geometry = lesion.geometry if lesion else self._queue.adds or "mask"
        name = f"review-{parse_name(self._folder.name).labels}-{item.queue}-{item.number}"
        if drawing:
            mask = masks_of(drawing.sketch)[0][0]
            cells |= dict.fromkeys(GEOMETRY_COLUMNS) | self._drawn(change, geometry, mask, name)
        elif finding.outline:
            cells |= lesion_rows.outline_cells(self._package, case, geometry, finding.outline)
        if lesion:
            self._edit(case, lesion.id).update(cells)
            return cells
        self._edits.added.append(
            row := {"case_id": case, "lesion_id": name, "status": "reviewed", **cells}
        )
        return row

    def _drawn(self, change: Change, geometry: str, mask: Mask, name: str) -> Cells:
        package, item = self._package, change.item
        track = as_lesion_track(package.track)
        if geometry in DRAGGED:
            corners = mask.grid.to_world(mask.bounds + np.array([[-0.5], [0.5]]))
            box = Outline.between(*np.sort(corners, axis=0)[:, : track.dimensions])
            ball = Outline.ball(mask.centre, max_diameter(mask), track.dimensions)
            return lesion_rows.outline_cells(
                package, item.case_id, geometry, ball if geometry == "point" else box
            )
        if "mask" not in track.reference_geometry:
            from lesionscore.geometry.polygons import of_mask, rings

            ring = max(rings(of_mask(mask)), key=len)
            return {"polygon": lesion_rows.polygon_cell(package, item.case_id, ring)}
        label_map = package.masks.get(item.case_id)
        stored = label_map or next(filter(None, (each.file for each in item.lesions)), None)
        labels = read_labels(package.root / stored) if stored else None
        mask = Mask(labels.grid, mask.runs) if labels else mask
        if not (label_map and label_map.lower().endswith(REWRITABLE_MASKS)):
            return lesion_rows.own_mask_cells(self._folder, name, mask)
        assert labels
        now = read_labels(self._folder / label_map).without(mask)
        used = {*labels.masks, *now.masks} - {package.manifest.ignore_label}
        own = item.lesion and item.lesion.label
        label = own or next(
            n for n in range(max(used, default=0) + 1, 2**16) if n != package.manifest.ignore_label
        )
        self._write_map(label_map, LabelMap.of_masks(now.grid, [*now.masks.items(), (label, mask)]))
        return {"label": label}

    def _write_map(self, name: str, labels: LabelMap) -> None:
        from lesionscore.formats.itk_volumes import write_labels

        if name.lower().endswith(".nii.gz"):
            copy_without_text(self._package.root / name, self._folder / name, labels)
        else:
            write_labels(self._folder / name, labels)

    def close(self) -> None:
        edits = self._edits
        worded = partial(lesion_rows.in_own_words, table=self._table, rules=self._package.rules)
        edits.changed = {row: worded(cells) for row, cells in edits.changed.items() if cells}
        edits.added = [worded(dict(cells)) for cells in edits.added]
        edit_table(self._path, self._edits, self._package.manifest.encoding)
        # A lesion's own mask that no row names would be read as the label map of a case.
        own = self._package.lesions.drop_nulls("mask")
        kept = set(own.filter(~pl.col("row").is_in(self._unnamed))["mask"])
        for name in set(own["mask"]) - kept:
            (self._folder / name).unlink(missing_ok=True)
