"""The gates that a submission must pass on its own.

A bad value makes its case invalid, and a bad table rejects the whole (GEN-7).
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.documents import MAX_YAML_BYTES, yaml_text
from lesionscore.formats.files import file_hashes, listing, read_text, write_atomically
from lesionscore.formats.mask_names import suffix_of
from lesionscore.formats.tables import MAX_PROBLEMS, Table, find_table, table_of_records
from lesionscore.inputs.contents import NO_PREDICTIONS, Submission, file_table
from lesionscore.inputs.layouts import competition
from lesionscore.inputs.layouts.layout_file import Layout, layout_for
from lesionscore.inputs.manifests import (
    PACKAGE_FILE,
    SUBMISSION_FILE,
    SubmissionManifest,
    as_manifest,
    read_fields,
    refuse_misnamed,
    unit_problems,
)
from lesionscore.inputs.tables.case_table import read_delivered_cases, read_duplicate_pairs
from lesionscore.inputs.tables.finding_cells import threshold_fault
from lesionscore.inputs.tables.folders import Folder, unread_parts
from lesionscore.inputs.tables.large_tables import TypedParts, whole
from lesionscore.inputs.tables.lesion_geometry import fitted_to_table
from lesionscore.inputs.tables.lesion_table import read_lesions
from lesionscore.messages import Message
from lesionscore.spelling import first_few
from lesionscore.tracks.base import Track
from lesionscore.tracks.cases import CaseTask
from lesionscore.tracks.lesions import LESIONS, LesionTrack, lesion_tables
from lesionscore.tracks.regions import RegionTrack

LAYOUT_FILE = competition.CASE_FILE
SHOWN_FIELDS = 20
Reader = Callable[[Cells], tuple[pl.DataFrame, Problems]]


def submission_manifest(
    root: Path, defaults: Mapping[str, str] | None = None, rules_folder: Path | None = None
) -> SubmissionManifest:
    """A folder in the competition's layout needs no manifest. `defaults` then stand in for it."""
    if (root / SUBMISSION_FILE).is_file():
        return as_manifest(read_fields(root / SUBMISSION_FILE), SubmissionManifest, SUBMISSION_FILE)
    files = listing(root)
    refuse_misnamed(files)
    track = competition.track_of_layout(files, rules_folder)
    if track is None and competition.case_files(files):
        track = (defaults or {}).get("track")
    if track is None:
        manifests = f"/{SUBMISSION_FILE}", f"/{PACKAGE_FILE}"
        if deeper := [name for name in files if name.endswith(manifests)]:
            cause = Message("its manifest is not at the top, but at {deeper}", deeper=deeper[0])
            raise refusal(root.name, cause, Message("give or zip that folder alone"))
        cause = Message(
            "it has no package.yaml or {submission_file}, and is not in the competition's layout",
            submission_file=SUBMISSION_FILE,
        )
        raise refusal(
            root.name, cause, Message("add one; `lesionscore template TRACK` writes both")
        )
    model = re.sub(r"[^\w-]+", "_", root.name).strip("-")[:60] or "model"
    fields = {"track": track, "rules": "v1", "team": "unnamed", "model": model, **(defaults or {})}
    return as_manifest(fields, SubmissionManifest, root.name)


def write_threshold(root: Path, manifest: SubmissionManifest, threshold: float) -> None:
    """Into the folder's manifest, whose other lines stay as they were typed."""
    path = root / SUBMISSION_FILE
    names = "track", "rules", "team", "model"
    text = yaml_text({name: getattr(manifest, name) for name in names})
    if path.is_file():
        text = re.sub(r"(?im)^threshold\s*:.*\n?", "", read_text(path, MAX_YAML_BYTES))
    write_atomically(path, f"{text.rstrip()}\nthreshold: {threshold!r}\n")


class _Tables:
    """A submission's tables, from our own files or from the competition's layout."""

    def __init__(self, folder: Folder, track: Track, layout: Layout | None) -> None:
        self._folder = folder
        self.layout = competition.Delivery()
        self.unused: list[str] = []
        if layout:
            self.layout = competition.read_layout(layout, folder.files, track.rules)
        self.voiding = list(self.layout.voiding)
        self.notes = list[str]()
        self.problems = Problems()
        names_layout_file = (problem.file.lower().endswith(LAYOUT_FILE) for problem in self.voiding)
        self.is_layout = bool(self.layout.cases) or any(names_layout_file)
        if unknown := self.layout.unknown_fields[:SHOWN_FIELDS]:
            self.notes.append(
                Message(
                    "the layout does not read these fields: {unknown}", unknown=", ".join(unknown)
                )
            )

    def _parts(self, stem: str) -> Iterator[Table]:
        if self.is_layout and stem in ("lesions", "cases"):
            return iter([table_of_records(LAYOUT_FILE, getattr(self.layout, stem))])
        if stem == "duplicate_pairs" and competition.PAIRS_FILE in self._folder.files:
            return iter([competition.read_pairs(self._folder.files[competition.PAIRS_FILE])])
        if stem != "lesions":
            return iter([whole(self._folder.parts(stem))])
        return self._folder.parts(stem, required=True)

    def read(self, stem: str, reader: Reader) -> pl.DataFrame:
        """One table. If it cannot be used, `problems` says why, and it has no columns."""
        with self.problems.gathering():
            parts = self._parts(stem)
            first = next(parts)
            typed = TypedParts(first.name)
            fatal = Problems()
            for cells in map(Cells, chain([first], parts)):
                rows, of_part = reader(cells)
                typed.add(rows)
                fatal += of_part
                self.voiding += map(self._in_its_own_file, cells.problems)
                if len(self.voiding) + len(fatal) > MAX_PROBLEMS:
                    example = (fatal or self.voiding)[0].cause
                    cause = Message(
                        "it has over {max_problems:,} faults, such as: {example}",
                        max_problems=MAX_PROBLEMS,
                        example=example,
                    )
                    self.voiding.clear()
                    raise refusal(first.name, cause, Message("correct how it is written"))
            self.problems += fatal or typed.repeated_ids()
            self.notes += unread_parts(cells)
            self.unused += [name for name in cells.frame.columns if name not in cells.used]
            return typed.rows().with_columns(file=pl.lit(first.name, pl.Categorical))
        return pl.DataFrame()

    def _in_its_own_file(self, problem: Problem) -> Problem:
        if problem.file != LAYOUT_FILE:
            return problem
        return replace(problem, file=self.layout.file_of.get(problem.case, problem.file), row=0)


def read_submission(
    root: Path,
    manifest: SubmissionManifest,
    track: Track,
    rules_folder: Path | None = None,
    *,
    is_stored: bool = False,
) -> Submission:
    """Run the gates that need no package. The site's layouts lie beside its `rules_folder`."""
    files = listing(root)
    folder = Folder(files, manifest.encoding)
    layout = None
    if not isinstance(track, RegionTrack) and competition.case_files(files):
        layout = layout_for(track.name, files, rules_folder, is_stored=is_stored)
    tables = _Tables(folder, track, layout)
    tables.problems += unit_problems(manifest, track.units, SUBMISSION_FILE)

    def lesions_of(task: LesionTrack, cells: Cells) -> tuple[pl.DataFrame, Problems]:
        return read_lesions(cells, fitted_to_table(task, cells), files, predicted=True)

    subtasks = {
        name: tables.read(name, partial(lesions_of, task))
        for name, task in lesion_tables(track).items()
    }
    lesions = subtasks.pop(LESIONS, NO_PREDICTIONS)
    findings = track.rules.findings
    cases = tables.read("cases", partial(read_delivered_cases, findings=findings))
    if isinstance(track, CaseTask) and (count := track.partly_answered(cases)):
        tables.notes.append(
            Message("{count} cases have an empty answer, which counts as wrong.", count=count)
        )
    faults = filter(None, (threshold_fault(findings, name) for name in manifest.thresholds))
    tables.problems += [Problem("schema", SUBMISSION_FILE, *fault) for fault in faults]
    pairs = tables.read("duplicate_pairs", read_duplicate_pairs)
    with tables.problems.gathering():
        own_masks = set(lesions["mask"].drop_nulls()) if lesions.width else set()
        masks = folder.masks("masks", own_masks) if track.takes_label_maps else {}
        structures = folder.structures(track) | tables.layout.structures
    if tables.problems:
        Problems([*tables.problems, *tables.voiding]).raise_any()

    used = own_masks.union(masks.values(), tables.layout.file_of.values())
    used.update(name for by_case in structures.values() for name in by_case.values())
    unread = _unread(files, used, tables)
    if unread and track.takes_label_maps and not (used or tables.is_layout or len(lesions)):
        cause = Message(
            "none of the {count} files like it is where it would be read", count=len(unread)
        )
        raise refusal(unread[0], cause, Message("put label maps in masks/"))
    if unread:
        tables.notes.append(
            Message(
                "{count} files are not read, such as {unread}", count=len(unread), unread=unread[0]
            )
        )

    departures = tables.layout.departures
    is_strict = bool(layout and layout.strict and (tables.is_layout or tables.voiding))
    if is_strict and competition.PAIRS_FILE in files:
        most = track.rules.shared.most_pairs_per_case
        departures += competition.pair_departures(files[competition.PAIRS_FILE], most)
    if len(times := cases["processing_ms"].drop_nulls()):
        tables.notes.append(
            Message(
                "Processing took {median:g} ms a case in the median, and at most {most:g} ms.",
                median=times.median(),
                most=times.max(),
            )
        )
    copies = cases.drop_nulls("duplicate_of").with_columns(
        probability=pl.col("duplicate").fill_null(1.0)
    )
    has_a_file_for_each_case = (
        tables.is_layout
        or bool(masks)
        or any(structures.values())
        or not isinstance(track, LesionTrack)
    )
    return Submission(
        root=root,
        files=file_table(root, files, file_hashes(files)),
        manifest=manifest,
        cases=cases,
        lesions=lesions,
        subtasks=subtasks,
        duplicates=pl.concat([pairs, copies.select(pairs.columns)]),
        masks=masks,
        structures=structures,
        voiding=tables.voiding,
        departures=departures,
        is_strict=is_strict,
        unused_columns=tables.unused,
        case_files=list(tables.layout.file_of.values()),
        notes=[*_of_departures(departures), *tables.notes],
        lists_its_cases=has_a_file_for_each_case or find_table(files, "cases") is not None,
    )


def _of_departures(departures: list[Problem]) -> Iterator[str]:
    """They do not stop our scoring. One of each kind is shown."""
    kinds = {(each.fix, getattr(each.cause, "facts", {}).get("path")): each for each in departures}
    cases = sorted({each.case for each in departures} - {""})
    if departures:
        yield Message(
            "The files depart from the competition's format in {count} places, so the organiser "
            "may refuse them. The cases are {cases}. One of each kind:",
            count=len(departures),
            cases=first_few(cases, SHOWN_FIELDS) or Message("none"),
        )
    yield from map(str, list(kinds.values())[:SHOWN_FIELDS])


def _unread(files: Mapping[str, Path], used: set[str], tables: _Tables) -> list[str]:
    """The files that look like predictions, but lie where nothing reads them."""
    already_named = used.union(problem.file for problem in tables.voiding)
    return [
        name
        for name in files
        if name not in already_named
        and (suffix_of(name) or (tables.is_layout and name.lower().endswith(".json")))
    ]
