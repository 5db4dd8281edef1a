"""Each reviewer's own version of the cases that they have read, under `readers/` of a draft."""

import hmac
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import polars as pl

from lesionscore.formats.files import copy_files
from lesionscore.formats.table_edits import as_text
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import ROW, write_csv
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask
from lesionscore.inputs.contents import Package
from lesionscore.inputs.gates.format_files import READERS
from lesionscore.inputs.manifests import is_test, parse_name
from lesionscore.repository.storage.site_database import secret
from lesionscore.review import lesion_rows
from lesionscore.review.decisions import Review, decision_on
from lesionscore.review.drawings import ball_mask, is_flat
from lesionscore.review.lesion_rows import Cells
from lesionscore.review.records import DRAGGED, Finding, Item, Queue, Shapes
from lesionscore.review.versions import Seen, version_of
from lesionscore.study.agreement import LAST_ANSWER
from lesionscore.tracks.lesions import as_lesion_track

Setting = Callable[[Item], tuple[Shapes, Grid | None]]


def folder_name(root: Path, queue: Queue, reviewer: str) -> str:
    """Teams get validation labels, so there a code stands for the reviewer."""
    if is_test(queue.package.set):
        return re.sub(r"[^\w-]+", "_", reviewer)
    digest = hmac.new(secret(root, "reviewers").encode(), reviewer.encode(), "sha256")
    return f"reviewer-{digest.hexdigest()[:6]}"


def write_readers(
    root: Path, package: Package, review: Review, draft: Path, setting_of: Setting
) -> None:
    """Of every case that is still open, before the new labels take the place of the old."""
    for reviewer in sorted(set[str]().union(*map(review.readers_of, review.cases))):
        name = folder_name(root, review.queue, reviewer)
        while not _is_free_or_ours(draft / READERS / name, package):
            name += "-review"
        reader = _Reader(package, review.queue, draft / READERS / name, setting_of)
        reader.write(review.cases.values(), reviewer)


def _table(folder: Path, stem: str, package: Package) -> list[Cells]:
    path = folder / f"{stem}.csv"
    if not path.is_file():
        return []
    return read_table(path, ["case_id"], package.manifest.encoding).frame.drop(ROW).to_dicts()


def _is_free_or_ours(folder: Path, package: Package) -> bool:
    """An annotator of the same name keeps their own folder."""
    return not folder.exists() or any(
        LAST_ANSWER in row for row in _table(folder, "cases", package)
    )


def _findings(items: list[Item], reviewer: str) -> Iterator[tuple[Item, Finding]]:
    """A third reviewer is asked only what is in dispute, and takes all else as it was decided."""
    answers = [item.answer_of(reviewer) for item in items]
    is_only_third = any(answers) and all(each.is_third for each in answers if each)
    for item, answer in zip(items, answers, strict=True):
        own, decided = answer and answer.finding, decision_on(item).finding
        is_third = answer.is_third if answer else is_only_third
        if is_third and decided and (not own or own.exists == decided.exists):
            yield item, decided
        elif own:
            yield item, own


class _Reader:
    def __init__(self, package: Package, queue: Queue, folder: Path, setting_of: Setting) -> None:
        self._package = package
        self._queue = queue
        self._folder = folder
        self._setting_of = setting_of
        self._labels = parse_name(folder.parents[1].name).labels
        self._cases = _table(folder, "cases", package)
        self._rows = _table(folder, "lesions", package)

    def write(self, cases: Iterable[list[Item]], reviewer: str) -> None:
        """They join those of earlier drafts. A case is replaced only if it was answered again."""
        written = {row["case_id"]: int(row[LAST_ANSWER] or 0) for row in self._cases}
        for items in cases:
            own = (each for item in items for each in item.answers if each.reviewer == reviewer)
            last = max((each.id for each in own), default=0)
            if last > written.get(items[0].case_id, 0):
                self._forget(items[0].case_id)
                self._add(
                    items[0], version_of(items[0].lesions, list(_findings(items, reviewer))), last
                )
        self._write_tables()

    def _forget(self, case: str) -> None:
        files = (row.get("mask") for row in self._rows if row["case_id"] == case)
        for name in filter(None, (*files, self._package.masks.get(case))):
            (self._folder / str(name)).unlink(missing_ok=True)
        self._cases = [row for row in self._cases if row["case_id"] != case]
        self._rows = [row for row in self._rows if row["case_id"] != case]

    def _add(self, item: Item, version: list[Seen], last: int) -> None:
        """A case is left out if one of its marks cannot be written in the labels' own shapes."""
        shapes = [self._shape(item, seen, at) for at, seen in enumerate(version)]
        if not all(shapes):
            return
        self._cases.append({"case_id": item.case_id, LAST_ANSWER: last})
        for at, (seen, cells) in enumerate(zip(version, shapes, strict=True), 1):
            lesion = seen.lesion
            ids: Cells = {
                "case_id": item.case_id,
                "lesion_id": lesion.id if lesion else f"found-{at}",
            }
            ids["ignore"] = (lesion and lesion.is_ignored) or None
            self._rows.append(ids | cells | lesion_rows.value_cells(seen.values, []))
            if lesion and lesion.file:
                source = self._package.root / self._package.files[lesion.file].path
                copy_files({lesion.file: source}, self._folder)

    def _shape(self, item: Item, seen: Seen, at: int) -> Cells:
        package, lesion, case = self._package, seen.lesion, item.case_id
        geometry = lesion.geometry if lesion else self._queue.adds
        if geometry in DRAGGED:
            is_whole = item.has_scale and seen.outline.diameter
            return (
                lesion_rows.outline_cells(package, case, geometry, seen.outline) if is_whole else {}
            )
        if lesion:
            row = package.lesions.filter(case_id=case, lesion_id=lesion.id).row(0, named=True)
            ring = row["polygon"] and lesion_rows.polygon_cell(
                package, case, json.loads(row["polygon"])
            )
            return {"polygon": ring, "label": row["label"], "mask": row["mask"]}
        track = as_lesion_track(package.track)
        if "mask" not in track.reference_geometry:
            (left, top, _), (right, bottom, _) = seen.outline.corners
            ring = [[left, top], [right, top], [right, bottom], [left, bottom]]
            return (
                {"polygon": lesion_rows.polygon_cell(package, case, ring)} if left < right else {}
            )
        shapes, grid = self._setting_of(item)
        ball = grid and ball_mask(grid, seen.outline, is_flat=is_flat(shapes))
        if not (ball and track.masks.scored_part(ball, shapes.case.get("frames")).voxels):
            return {}
        if stored := next(filter(None, (each.file for each in item.lesions)), None):
            from lesionscore.formats.masks import read_labels

            ball = Mask(read_labels(package.root / stored).grid, ball.runs)
        return lesion_rows.own_mask_cells(
            self._folder, f"found-{self._labels}-{item.queue}-{item.number}-{at}", ball
        )

    def _write_tables(self) -> None:
        if not self._cases:
            return
        names = dict.fromkeys(
            ["case_id", "lesion_id", *(name for row in self._rows for name in row)]
        )
        texts = {name: [as_text(row.get(name)) for row in self._rows] for name in names}
        used = {name: cells for name, cells in texts.items() if any(cells) or name.endswith("_id")}
        cases = {name: [as_text(row[name]) for row in self._cases] for name in self._cases[0]}
        tables = {"cases": cases, "lesions": used}
        for stem, columns in tables.items():
            path = self._folder / f"{stem}.csv"
            path.parent.mkdir(parents=True, exist_ok=True)
            write_csv(path, pl.DataFrame(columns, dict.fromkeys(columns, pl.String)))
            # A package has one encoding for all its tables.
            text = path.read_text("utf-8-sig")
            path.write_text(text, self._package.manifest.encoding or "utf-8")
