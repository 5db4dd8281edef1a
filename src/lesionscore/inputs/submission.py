"""The gates that a submission must pass on its own. A bad value voids its case; a bad table, all (GEN-7)."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.files import file_hashes, listing
from lesionscore.formats.mask_names import suffix_of
from lesionscore.formats.tables import table_of_records
from lesionscore.inputs import competition
from lesionscore.inputs.case_table import read_delivered_cases, read_duplicate_pairs
from lesionscore.inputs.contents import Submission, file_table
from lesionscore.inputs.folders import Folder, unused_columns
from lesionscore.inputs.lesion_table import read_lesions
from lesionscore.inputs.manifests import (
    PACKAGE_FILE,
    SUBMISSION_FILE,
    SubmissionManifest,
    as_manifest,
    read_fields,
    refuse_misnamed,
)
from lesionscore.tracks.base import Track


def submission_manifest(
    root: Path, defaults: Mapping[str, str] | None = None
) -> SubmissionManifest:
    """A folder in the competition's layout needs no `submission.yaml`; `defaults` then stand in for it."""
    if (root / SUBMISSION_FILE).is_file():
        return as_manifest(read_fields(root / SUBMISSION_FILE), SubmissionManifest, SUBMISSION_FILE)
    files = listing(root)
    refuse_misnamed(files)
    track = competition.track_of_layout(files)
    if track is None:
        if deeper := [
            name for name in files if name.endswith((f"/{SUBMISSION_FILE}", f"/{PACKAGE_FILE}"))
        ]:
            raise refusal(
                root.name,
                f"its manifest is not at the top, but at {deeper[0]}",
                "give or zip that folder alone",
            )
        cause = (
            f"it has no package.yaml or {SUBMISSION_FILE}, and is not in the competition's layout"
        )
        raise refusal(root.name, cause, "add one; `lesionscore template TRACK` writes both")
    model = re.sub(r"[^\w-]+", "_", root.name).strip("-")[:60] or "model"
    fields = {"track": track, "rules": "v1", "team": "unnamed", "model": model, **(defaults or {})}
    return as_manifest(fields, SubmissionManifest, root.name)


def read_submission(root: Path, manifest: SubmissionManifest, track: Track) -> Submission:
    files, problems = listing(root), Problems()
    folder, nothing = Folder(files, manifest.encoding), Folder({}, None)
    layout = (
        competition.read_layout(track.name, files)
        if track.name in competition.LAYOUTS
        else competition.Delivery()
    )
    voiding, notes, tables = list(layout.voiding), list[str](), dict[str, pl.DataFrame]()

    is_layout = bool(layout.cases) or any(
        problem.file.lower().endswith("prediction.json") for problem in voiding
    )

    def cells_of(stem: str) -> Cells:
        if is_layout and stem in ("lesions", "cases"):
            return Cells(table_of_records("prediction.json", getattr(layout, stem)))
        if stem == "duplicate_pairs" and competition.PAIRS_FILE in files:
            return Cells(competition.read_pairs(files[competition.PAIRS_FILE]))
        applies = {"lesions": track.has_lesions, "bone": track.bone is not None}.get(stem, True)
        return (folder if applies else nothing).cells(stem, required=applies and stem == "lesions")

    readers = {
        "lesions": lambda cells: read_lesions(cells, track, files, predicted=True),
        "bone": lambda cells: read_lesions(cells, track.bone or track, files, predicted=True),
        "cases": read_delivered_cases,
        "duplicate_pairs": read_duplicate_pairs,
    }
    for stem, reader in readers.items():
        with problems.gathering():
            cells = cells_of(stem)
            rows, fatal = reader(cells)
            tables[stem] = rows.with_columns(file=pl.lit(cells.table.name, pl.Categorical))
            problems += fatal
            voiding += [_in_its_own_file(problem, layout) for problem in cells.problems]
            notes += unused_columns(cells)
    with problems.gathering():
        own = set(tables["lesions"]["mask"].drop_nulls()) if "lesions" in tables else set()
        masks = (
            folder.masks("masks", own)
            if "mask" in track.predicted_geometry or not track.has_lesions
            else {}
        )
        structures = folder.structures(track.structures)
    if problems:
        Problems([*problems, *voiding]).raise_any()
    read = {
        *masks.values(),
        *own,
        *(name for part in structures.values() for name in part.values()),
        *layout.file_of.values(),
    }
    unread = [
        name
        for name in files
        if name not in read and (suffix_of(name) or (is_layout and name.lower().endswith(".json")))
    ]
    unread = [name for name in unread if all(problem.file != name for problem in voiding)]
    if (
        unread
        and not read
        and not is_layout
        and ("mask" in track.predicted_geometry or not track.has_lesions)
        and tables["lesions"].is_empty()
    ):
        raise refusal(
            unread[0],
            f"none of the {len(unread)} files like it is where it would be read",
            "put label maps in masks/",
        )
    notes += [f"{len(unread)} files are not read, such as {unread[0]}"] if unread else []
    in_cases = (
        tables["cases"]
        .drop_nulls("duplicate_of")
        .with_columns(probability=pl.col("duplicate").fill_null(1.0))
    )
    pairs = tables.pop("duplicate_pairs")
    return Submission(
        root=root,
        files=file_table(root, files, file_hashes(files)),
        manifest=manifest,
        cases=tables["cases"],
        lesions=tables["lesions"],
        bone=tables["bone"],
        duplicates=pl.concat([pairs, in_cases.select(pairs.columns)]),
        masks=masks,
        structures=structures,
        voiding=voiding,
        notes=notes,
    )


def _in_its_own_file(problem: Problem, layout: competition.Delivery) -> Problem:
    if problem.file != "prediction.json":
        return problem
    return replace(problem, file=layout.file_of.get(problem.case, problem.file), row=0)
