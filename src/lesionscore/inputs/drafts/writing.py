"""A draft as a folder in our format, which has met its gates."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from lesionscore.errors import Problem, Problems, Rejected, blaming
from lesionscore.execution import Runner
from lesionscore.formats.documents import yaml_text
from lesionscore.formats.files import write_atomically
from lesionscore.formats.mask_names import suffix_of
from lesionscore.formats.portable_names import FileStems
from lesionscore.formats.tables import ROW, write_csv
from lesionscore.inputs.drafts.draft import Draft, DraftMask, write_mask
from lesionscore.inputs.drafts.masks import MaskRecord, read_masks
from lesionscore.inputs.gates.opening import submission_alone
from lesionscore.inputs.gates.package import seal_package
from lesionscore.inputs.manifests import (
    FORMAT,
    PACKAGE_FILE,
    SUBMISSION_FILE,
    PackageName,
    SubmissionManifest,
    as_manifest,
    parse_name,
)
from lesionscore.inputs.options import Naming
from lesionscore.messages import Message
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import Rulebook

NIFTI = (".nii", ".nii.gz")
HEADER_ROWS = 1
# By the name of each of our tables: the user's table that it was made from, and its rows there.
Origins = dict[str, tuple[str, pl.Series]]


class Heading(NamedTuple):
    """A folder's name, and its manifest."""

    folder: str
    file: str
    fields: dict[str, object]

    @classmethod
    def of(cls, track: Track, naming: Naming, units: str) -> "Heading":
        """With a `model`, a submission's, and otherwise a package's."""
        rules = track.rules
        set_name = naming.get("set_name") or "validation"
        fields: dict[str, object] = {"track": track.name, "rules": rules.version}
        if model := naming.get("model"):
            team = naming.get("team") or "unnamed"
            fields |= {"team": team, "model": model, "set": set_name, "units": units}
            as_manifest(fields, SubmissionManifest, Message("the options"))
            return cls(f"{track.name}_{team}_{model}", SUBMISSION_FILE, fields)
        split, _, suffix = set_name.partition("-")
        labels = naming.get("labels") or "v1"
        guideline = naming.get("guideline") or "unstated"
        name = str(PackageName(track.name, rules.version, labels, suffix or None, rules.number))
        parse_name(name)
        fields |= {"labels": labels, "guideline": guideline, "split": split, "units": units}
        return cls(name, PACKAGE_FILE, fields)


def write_draft(draft: Draft, heading: Heading, rulebook: Rulebook, runner: Runner) -> Origins:
    """Complete the draft's folder, and run its gates. A reviewed package is sealed.

    The draft's `problems` are then those that make cases invalid, or keep it from being sealed.
    """
    (records,) = read_masks([draft], runner)
    for case in dict.fromkeys(mask.case for mask in draft.masks):
        with draft.problems.gathering():
            draft.file_stems.of(case)
    draft.raise_problems()
    jobs = (
        _WriteJob(mask, draft.folder, records[mask.name], runner.bulk(records[mask.name].key))
        for mask in draft.masks
        if mask.name in records
    )
    written = runner.map(_WriteJob.run, jobs, len(records), Message("Writing masks"))
    Problems(problem for problems in written for problem in problems).raise_any()

    fields = heading.fields | {"units": draft.units}
    if draft.threshold is not None:
        fields["threshold"] = draft.threshold
    if draft.entries:
        fields |= draft.entries | {"format": FORMAT}
    write_atomically(draft.folder / heading.file, yaml_text(fields))
    tables = _write_tables(draft)
    if draft.is_reference:
        _seal(draft, tables, rulebook, runner)
        return tables
    try:
        invalid_cases = submission_alone(draft.folder, rulebook).voiding
    except Rejected as rejected:
        raise Rejected(in_source(problem, tables) for problem in rejected.problems) from None
    draft.problems += [in_source(problem, tables) for problem in invalid_cases]
    return tables


@dataclass(frozen=True)
class _WriteJob:
    mask: DraftMask
    folder: Path
    record: MaskRecord
    compact: bytes | None

    def run(self) -> list[Problem]:
        """A NIfTI file keeps its header, with both its transforms. A copy is also the quickest."""
        from lesionscore.formats.compact import unpack
        from lesionscore.formats.itk_volumes import write_nifti
        from lesionscore.formats.nifti import copy_without_text

        assert self.compact
        source = self.mask.content
        problems = Problems()
        room = f"structures/{self.mask.structure}" if self.mask.structure else "masks"
        with problems.gathering(), blaming(self.mask.name, self.mask.case):
            stem = self.mask.stored_as or f"{room}/{self.mask.case}"
            labels = unpack(self.compact)[self.mask.name]
            if isinstance(source, Path) and suffix_of(source.name) in NIFTI:
                changed = None if self.record.is_unchanged else labels
                copy_without_text(source, self.folder / f"{stem}.nii.gz", changed)
            elif self.mask.stored_as:
                write_nifti(self.folder / f"{stem}.nii.gz", labels)
            else:
                labels.grid.refuse_shear()
                write_mask(self.folder, stem, labels)
        return problems


def _write_tables(draft: Draft) -> Origins:
    cases = draft.cases_table()
    tables = {}
    if draft.is_reference or draft.lists_its_cases:
        tables["cases.csv"] = cases, draft.cases_file
    if draft.lists_lesions:
        tables["lesions.csv"] = draft.lesions_table(), draft.lesions_file
        draft.describe(
            Message(
                "{count} lesions in {other_count} cases.",
                count=len(draft.lesions),
                other_count=len(cases),
            )
        )
    else:
        draft.describe(Message("{count} cases.", count=len(cases)))
    for name, (rows, _) in tables.items():
        write_csv(draft.folder / name, rows.drop(ROW, strict=False))
    readers = FileStems("readers")
    for reader, table in draft.readers.items():
        write_csv(
            draft.folder / "readers" / readers.of(reader) / "cases.csv", table.frame.drop(ROW)
        )
    without_rows = draft.name, pl.Series(dtype=pl.Int64)
    return {
        name: (source, rows[ROW]) if source and ROW in rows.columns else without_rows
        for name, (rows, source) in tables.items()
    }


def in_source(problem: Problem, origins: Origins) -> Problem:
    """The user never sees our table, so a problem in it points to theirs."""
    if problem.file not in origins:
        return problem
    name, rows = origins[problem.file]
    index = problem.row - HEADER_ROWS - 1
    return replace(problem, file=name, row=(rows[index] or 0) if 0 <= index < len(rows) else 0)


def _seal(draft: Draft, origins: Origins, rulebook: Rulebook, runner: Runner) -> None:
    """What only a person can settle leaves the package unsealed, and is no rejection."""
    try:
        seal_package(draft.folder, runner, rulebook)
    except Rejected as rejected:
        sources = {f"{each.stored_as}.nii.gz": each.name for each in draft.masks}
        problems = [
            in_source(replace(each, file=sources.get(each.file, each.file)), origins)
            for each in rejected.problems
        ]
    else:
        draft.describe(Message("It is sealed."))
        return
    waiting = ("unreviewed_lesion", "primary_lesion")
    Problems(problem for problem in problems if problem.code not in waiting).raise_any()
    unreviewed = [problem for problem in problems if problem.code == "unreviewed_lesion"]
    if unreviewed and draft.is_reviewed:
        cause = Message("its own status column says that it is not reviewed, against --reviewed")
        fix = Message("have it reviewed; or leave that column out, if it is out of date")
        raise Rejected(replace(problem, cause=cause, fix=fix) for problem in unreviewed)
    draft.problems += problems
    if len(unreviewed) < len(problems):
        draft.describe(Message("Each case with several lesions needs one marked `primary`."))
    if unreviewed:
        draft.describe(
            Message(
                "It is not marked reviewed. After review, set `status` to reviewed; if it has "
                "been reviewed, import with --reviewed."
            )
        )
    draft.describe(Message("Then run `lesionscore seal`."))
