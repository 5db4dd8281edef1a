"""`export`: a submission as the files of its track's layout, cut at its threshold."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import polars as pl

from lesionscore.errors import Problem, Problems, Rejected, WrongUsage
from lesionscore.execution import Runner
from lesionscore.formats.files import is_litter, write_atomically
from lesionscore.formats.id_lists import read_ids
from lesionscore.formats.mask_names import suffix_of
from lesionscore.formats.portable_names import FileStems
from lesionscore.inputs.contents import Package, Submission, with_shapes
from lesionscore.inputs.gates.admission import named_cases
from lesionscore.inputs.gates.mask_gates import ANY_SPACING, shape_table, submitted_mask_problems
from lesionscore.inputs.layouts.competition import PAIRS_FILE
from lesionscore.inputs.layouts.departures import NIFTI, applies, fields_of_rules
from lesionscore.inputs.layouts.layout_file import Layout, sources_of
from lesionscore.inputs.layouts.layout_writing import Record, Writer
from lesionscore.inputs.masks.case_files import MaskIndex
from lesionscore.inputs.tables.units import needs_scaling
from lesionscore.matching.columns import (
    ATTRIBUTE,
    SCORE,
    attribute_columns,
    file_columns,
    with_declared,
)
from lesionscore.matching.duplicates import once_each, within_the_cap
from lesionscore.matching.images import image_of
from lesionscore.messages import Message
from lesionscore.scoring.steps.align import check_delivery
from lesionscore.tracks.base import Track

OUR_FOLDERS = ("", "masks", "lesion_masks")


class Exported(NamedTuple):
    """`notes` name whatever was filled in, scaled or left out."""

    path: Path
    cases: int
    findings: int
    notes: list[str]


@dataclass(frozen=True)
class _MaskJob:
    source: Path
    label: int | None
    target: Path

    def run(self) -> None:
        """A NIfTI file keeps its header, and so its affine."""
        from lesionscore.formats.itk_volumes import write_nifti
        from lesionscore.formats.masks import Reading, read_labels
        from lesionscore.formats.nifti import copy_without_text

        stored = read_labels(self.source, Reading(allows_shear=True))
        is_one_of_several = self.label is not None and self.label in stored.masks
        binary = stored.select([self.label or 1] if is_one_of_several else None).labelled()
        if suffix_of(self.source.name) in NIFTI:
            copy_without_text(
                self.source, self.target, None if stored.masks.keys() <= {1} else binary
            )
        else:
            write_nifti(self.target, binary)


def listed_cases(path: Path, layout: Layout) -> dict[str, str | None]:
    """Each case with its patient: from a list, or from the organiser's folder of test cases."""
    if not path.is_dir():
        from lesionscore.formats.table_files import read_table

        cases: dict[str, str | None] = dict.fromkeys(read_ids(path))
        with suppress(Rejected):
            rows = read_table(path, ["case_id"]).frame
            cases |= (
                dict(rows["case_id", "patient_id"].rows()) if "patient_id" in rows.columns else {}
            )
        return {case: patient for case, patient in cases.items() if case}
    depth = layout.file.partition("{case}")[0].count("/") + 1
    entries = (
        each for each in sorted(path.glob("/".join("*" * depth))) if not is_litter(each.name)
    )
    is_flat = "{case}/" not in layout.file
    return {
        each.name
        if each.is_dir()
        else each.name.removesuffix(suffix_of(each.name) or each.suffix): each.parent.name
        for each in entries
        if each.is_dir() or is_flat
    }


def _answers(row: Record, track: Track, prefix: str) -> Record:
    """Each attribute or finding as one value."""
    found: Record = {}
    for name, field in fields_of_rules(track.rules).items():
        values = [row.get(prefix + each) for each in file_columns(name, field, predicted=True)]
        if values[0] is not None:
            has_shares = field.classes and field.kind != "name"
            found[name] = (
                dict(zip(field.classes, values, strict=True))
                if has_shares
                else values
                if len(values) > 1
                else values[0]
            )
    return found


def with_answers_as_written(submission: Submission, track: Track, layout: Layout) -> Submission:
    """Its lesions with the placeholders, and the scaled probabilities, that `export` writes."""
    writer = Writer(layout, track.rules, {})
    lesions = submission.lesions
    for name in track.rules.delivered.keys() & layout.finding.keys():
        field = track.rules.delivered[name]
        own = attribute_columns(name, field, predicted=True)
        lesions = with_declared(lesions, dict.fromkeys(own, pl.Float64))
        may_change = pl.col(own[0]).is_null()
        if field.kind in ("class", "grade"):
            may_change |= (pl.sum_horizontal(own) - 1).abs() > layout.sum_tolerance
        asked = {name, *(key for each in sources_of(layout.finding[name]) for key in each.when)}
        of_asked = pl.col(f"^{re.escape(ATTRIBUTE)}({'|'.join(asked)})(\\..*)?$")
        rows = lesions.with_row_index("#at").filter(may_change)
        values = [
            writer.value(name, layout.finding[name], _answers(row, track, ATTRIBUTE))
            for row in rows.select(of_asked).iter_rows(named=True)
        ]
        shares = [list(each.values()) if isinstance(each, dict) else [each] for each in values]
        changed = [
            (at, each) for at, each in zip(rows["#at"], shares, strict=True) if each[0] is not None
        ]
        if changed and len(changed[0][1]) == len(own):
            places, new = zip(*changed, strict=True)
            lesions = lesions.with_columns(
                lesions[column].scatter(places, [each[at] for each in new])
                for at, column in enumerate(own)
            )
    return replace(submission, lesions=lesions)


def _with_centres(submission: Submission, track: Track) -> pl.DataFrame:
    """For a layout that has points, of lesions that are masks."""
    from lesionscore.inputs.masks.case_masks import CaseMasks, case_masks, read_files

    index = MaskIndex(submission, track)
    rows = []
    shapes = []
    for files in map(index.of, sorted(set(submission.lesions.filter(geometry="mask")["case_id"]))):
        stored = read_files(files, ANY_SPACING)
        shapes += case_masks(track, files, ANY_SPACING, stored, CaseMasks()).shapes
        rows += files.rows
    return with_shapes(submission.lesions, shape_table(rows, shapes))


class _Export:
    def __init__(
        self, submission: Submission, track: Track, layout: Layout, package: Package | None
    ) -> None:
        self.submission = submission
        self.track = track
        self.layout = layout
        self.package = package
        manifest = submission.manifest
        general = (
            {}
            if manifest.threshold is None
            else dict.fromkeys(track.rules.findings, manifest.threshold)
        )
        self.writer = Writer(layout, track.rules, general | manifest.thresholds)
        self.jobs: list[_MaskJob] = []
        self.problems = Problems()
        self.invalid = {each.case for each in submission.voiding}
        self.images: dict[str, list[str] | None] = {}
        if package and "images" in package.cases.columns:
            self.images = dict(package.cases["case_id", "images"].rows())

    def _source(self, name: str) -> Path:
        return self.submission.root / self.submission.files[name].path

    def finding(self, row: Record, number: int, folder: Path) -> Record:
        record = row | _answers(row, self.track, ATTRIBUTE)
        if "mask" in self.layout.finding:
            name = row["mask"] or self.submission.masks[row["case_id"]]
            parent = posixpath.basename(posixpath.dirname(name))
            image = image_of(name, self.images.get(row["case_id"]))
            image = image or ("" if parent in OUR_FOLDERS else parent)
            record["mask"] = posixpath.join(image, f"nodule_{number}.nii.gz")
            self.jobs.append(_MaskJob(self._source(name), row["label"], folder / record["mask"]))
        return record

    def case(self, case: str, row: Record, folder: Path) -> Record:
        record = {name.removesuffix("_probability"): row[name] for name in row} | row
        record |= _answers(row, self.track, SCORE) | {"case_id": case}
        for name, written in self.layout.structures.items():
            if (
                file := self.submission.structures.get(name, {}).get(case)
                if case not in self.invalid
                else None
            ):
                self.jobs.append(_MaskJob(self._source(file), None, folder / f"{name}.nii.gz"))
            elif any(applies(source, record) for source in sources_of(written)):
                self._write_empty(name, case, folder / f"{name}.nii.gz")
            else:
                continue
            record[name] = f"{name}.nii.gz"
        return record

    def _write_empty(self, structure: str, case: str, target: Path) -> None:
        """On the reference's grid, where that is known."""
        from lesionscore.formats.itk_volumes import write_nifti
        from lesionscore.formats.scans import scan_grid
        from lesionscore.geometry.grid import Grid
        from lesionscore.geometry.mask import Mask

        grid = Grid((1, 1, 1), (1.0, 1.0, 1.0))
        if self.package and (name := self.package.structures.get(structure, {}).get(case)):
            grid = scan_grid(self.package.root / self.package.files[name].path)
        elif case not in self.invalid and any(
            case in each for each in self.submission.structures.values()
        ):
            cause = Message(
                "it has no mask {name}, and one on a wrong grid would cost its other masks too",
                name=structure,
            )
            fix = Message("add it; if there is nothing to mark, as an empty mask")
            self.problems.append(
                Problem("schema", self.submission.root.name, cause, fix, case=case)
            )
        write_nifti(target, Mask.empty(grid).labelled())
        self.writer.filled[structure] += 1

    def pairs(self, cases: set[str]) -> str:
        """Each pair once, and no more of them than a case may have (TOT-6)."""
        key = sources_of(self.layout.case["case_id"])[0].path
        ends = "case_id", "duplicate_of"
        rows = self.submission.duplicates.filter(pl.all_horizontal(pl.col(ends).is_in(list(cases))))
        rows = rows.select(
            "probability", case=pl.min_horizontal(ends), other=pl.max_horizontal(ends)
        )
        kept, _ = within_the_cap(once_each(rows), self.track.rules.shared.most_pairs_per_case)
        lines = (
            json.dumps({key: case, f"{key}_dup": other, "PairProb": chance}, ensure_ascii=False)
            for case, other, chance in kept["case", "other", "probability"].rows()
        )
        return "".join(f"{line}\n" for line in lines)


def _patients(
    submission: Submission, package: Package | None, layout: Layout
) -> dict[str, str | None]:
    """Each known case, with the name of its patient's folder if there is one."""
    found: dict[str, str | None] = dict.fromkeys(named_cases(submission))
    found |= {each.case: None for each in submission.voiding if each.case}
    if package:
        found = dict(package.cases["case_id", "patient_id"].rows())
    for parts in (name.split("/") for name in submission.case_files if "{patient}" in layout.file):
        found |= {parts[-2]: parts[-3]} if len(parts) > 2 and parts[-2] in found else {}
    return found


def export(
    submission: Submission,
    track: Track,
    layout: Layout,
    out: Path,
    runner: Runner,
    package: Package | None = None,
    listed: Mapping[str, str | None] | None = None,
) -> Exported:
    """`out` appears whole or not at all. The cases are the `listed` ones, or else the package's."""
    if out.exists() and any(out.iterdir()):
        raise WrongUsage(Message("{path} would be lost. Choose another --out.", path=out))
    if package is None and needs_scaling(submission.manifest, track):
        raise WrongUsage(
            Message("The coordinates are in pixels. Give --package, which has the spacings.")
        )
    patients = _patients(submission, package, layout)
    if listed is not None:
        cause = Message("the case is not in the list")
        fix = Message("correct the list; for a part of the training set, give its --package")
        unknown = sorted(named_cases(submission) - listed.keys())
        Problems(
            Problem("unknown_case", submission.root.name, cause, fix, case=case) for case in unknown
        ).raise_any()
        patients = {case: patient or patients.get(case) for case, patient in listed.items()}
    if package:
        delivery = check_delivery(package, submission, runner)
        in_masks = delivery.mask_problems + delivery.void_masks
    else:
        in_masks = submitted_mask_problems(submission, track, runner)
    # Such a case is valid, so its masks cannot be left out without a loss.
    Problems(in_masks if track.masks.voids_masks_alone else ()).raise_any()
    invalid = {each.case: each for each in (*submission.voiding, *in_masks)}
    is_valid = ~pl.col("case_id").is_in(list(invalid))
    lesions = submission.lesions.filter(is_valid)
    if (threshold := submission.manifest.threshold) is not None and len(lesions):
        lesions = lesions.filter(pl.col("confidence") >= threshold)
    submission = replace(submission, lesions=lesions, cases=submission.cases.filter(is_valid))
    are_centres = "mask" not in layout.finding and "mask" in lesions["geometry"]
    if are_centres:
        lesions = _with_centres(submission, track)

    work = _Export(submission, track, layout, package)
    of_cases = submission.cases.rows_by_key("case_id", named=True, include_key=True, unique=True)
    of_lesions = lesions.partition_by("case_id", as_dict=True)
    of_case, of_patient = FileStems(submission.root.name), FileStems(submission.root.name)
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".exporting-", dir=out.absolute().parent) as scratch:
        top = Path(scratch, "files")
        top.mkdir()
        for case, patient in sorted(patients.items()):
            name = layout.file.replace("{case}", of_case.of(case))
            if "{patient}" in layout.file:
                name = name.replace("{patient}", of_patient.of(patient or case))
            path = top / name
            rows = of_lesions[case,].to_dicts() if (case,) in of_lesions else []
            findings = [work.finding(row, number, path.parent) for number, row in enumerate(rows)]
            document = work.writer.document(
                work.case(case, of_cases.get(case, {}), path.parent), findings
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            # Python's own indenting is ten times as slow.
            text = msgspec.json.format(json.dumps(document, ensure_ascii=False), indent=1)
            path.write_bytes(text.encode())
        work.problems.raise_any()
        if pairs := work.pairs(patients.keys() - invalid.keys()) if track.has_authenticity else "":
            write_atomically(top / PAIRS_FILE, pairs)
        list(runner.map(_MaskJob.run, work.jobs, len(work.jobs), Message("Writing masks")))
        if out.exists():
            out.rmdir()
        top.rename(out)
    notes = [
        Message("Written without findings, since it is invalid: {problem}", problem=each)
        for each in invalid.values()
    ]
    if are_centres:
        notes.append(Message("The format has points, so each mask is written as its centre."))
    if track.has_authenticity and not pairs:
        notes.append(
            Message("There are no duplicate pairs, so there is no {file}.", file=PAIRS_FILE)
        )
    if "{patient}" in layout.file and not all(patients.values()):
        notes.append(
            Message(
                "Where no patient is known, the outer folder has the case's name. To name the "
                "patients, give --cases with the columns case_id and patient_id."
            )
        )
    if package is None and listed is None:
        notes.append(
            Message("Only the cases that the submission names have a file. Give --cases for all.")
        )
    return Exported(out, len(patients), len(lesions), [*_of_writer(work.writer), *notes])


def _of_writer(writer: Writer) -> Iterator[str]:
    for column, count in writer.filled.items():
        yield Message(
            "The format needs {column}, and it is absent (count: {count}). A placeholder stands "
            "there, and will be scored as your answer.",
            column=column,
            count=count,
        )
    for column, count in writer.scaled.items():
        yield Message(
            "The probabilities of {column} were scaled to sum to 1, {count} times.",
            column=column,
            count=count,
        )
