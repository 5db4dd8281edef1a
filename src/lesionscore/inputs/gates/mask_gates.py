"""The gates that read masks: every reference mask, or a submission's on their own."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import msgspec
import polars as pl

from lesionscore.errors import Problem, Problems, Rejected
from lesionscore.execution import Runner, content_key
from lesionscore.geometry.boxes import POINT
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.contents import Package, Submission, with_shapes
from lesionscore.inputs.masks.case_files import (
    CaseFiles,
    CaseSetting,
    MaskIndex,
    Shape,
    case_settings,
)
from lesionscore.matching.columns import SHAPE
from lesionscore.messages import Message
from lesionscore.tracks.base import Track
from lesionscore.tracks.regions import RegionTrack

ANY_SPACING = CaseSetting((1.0, 1.0), None)


class Inspection(msgspec.Struct):
    """What the gates need to know of a reference case."""

    problems: list[Problem] = []
    grid: Grid | None = None
    shapes: list[Shape] = []
    unlisted_labels: int = 0


@dataclass(frozen=True)
class InspectJob:
    """The work of checking one case's masks."""

    track: Track
    files: CaseFiles
    setting: CaseSetting

    @property
    def key(self) -> str:
        return content_key("inspect", self.track.rules.sha256, self.files.content, self.setting)

    def of_reference(self) -> tuple[Inspection, bytes]:
        """The masks are kept in their compact form, so that scoring does not read them again."""
        from lesionscore.formats.compact import pack
        from lesionscore.inputs.masks.case_masks import case_masks, in_task_units, read_files

        try:
            stored = read_files(self.files, self.setting)
            case = case_masks(self.track, self.files, self.setting, stored)
        except Rejected as rejected:
            return Inspection(rejected.problems), b""
        grid = in_task_units(self.track, case.grid or next(iter(case.regions.values())).grid)
        compact = b"" if self.files.decoded_key else pack(stored)
        return Inspection([], grid, case.shapes, case.unlisted_labels), compact

    def of_prediction(self) -> list[Problem]:
        """What is wrong with a submitted case's masks, whatever the reference is."""
        from lesionscore.inputs.masks.case_masks import CaseMasks, case_masks, read_files

        try:
            stored = read_files(self.files, self.setting)
            case_masks(self.track, self.files, self.setting, stored, CaseMasks())
        except Rejected as rejected:
            return rejected.problems
        return []


def shape_table(rows: list[int], shapes: list[Shape]) -> pl.DataFrame:
    """Measured shapes, by the `row` of each one's lesion."""
    records = [
        {"row": row, **msgspec.structs.asdict(shape)}
        for row, shape in zip(rows, shapes, strict=True)
    ]
    return pl.DataFrame(records, SHAPE)


def with_measured_masks(
    package: Package, runner: Runner, problems: Problems, skipped: Collection[str] = ()
) -> Package:
    """Read every mask, and give each lesion its centre and size, and each case its grid."""
    track = package.track
    index = MaskIndex(package, track)
    if isinstance(track, RegionTrack):
        for case in sorted(set(package.cases["case_id"].drop_nulls()) - index.cases):
            fix = Message("add masks/{case}.nii.gz", case=case)
            problems.append(
                Problem("schema", "masks", Message("the case has no label map"), fix, case=case)
            )
    cases = package.cases.filter(pl.col("case_id").is_in(list(index.cases - set(skipped))))
    settings = case_settings(cases, package.manifest)
    jobs = [InspectJob(track, index.of(case), setting) for case, setting in settings]
    keys = [job.key for job in jobs]

    def job_at(at: int) -> InspectJob:
        return replace(jobs[at], files=jobs[at].files.with_decoded(runner))

    inspections = runner.cached(
        InspectJob.of_reference, Inspection, keys, job_at, Message("Reading masks")
    )
    rows = list[int]()
    shapes = list[Shape]()
    grids = dict[str, Grid]()
    decoded = dict[str, str]()
    for job, key, inspection in zip(jobs, keys, inspections, strict=True):
        problems += inspection.problems
        if inspection.grid:
            rows += job.files.rows
            shapes += inspection.shapes
            grids[job.files.case_id] = inspection.grid
            decoded[job.files.case_id] = job.files.decoded_key or key
    problems += mixed_unit_problems({case: grid.unit for case, grid in grids.items()})

    exported = {
        f"exported_{axis}": pl.when(pl.col("geometry") == "mask").then(axis) for axis in POINT
    }
    lesions = with_shapes(package.lesions.with_columns(**exported), shape_table(rows, shapes))
    texts = {case: msgspec.json.encode(grid).decode() for case, grid in grids.items()}
    grid_column = pl.Series(
        "grid", [texts.get(case) for case in package.cases["case_id"]], pl.String
    )
    notes = list(package.notes)
    if unlisted := sum(inspection.unlisted_labels for inspection in inspections):
        notes.append(
            Message(
                "{unlisted} labels in the masks have no row in the lesions table, and are not "
                "scored",
                unlisted=unlisted,
            )
        )
    cases = package.cases.with_columns(grid_column)
    return replace(package, lesions=lesions, cases=cases, notes=notes, decoded=decoded)


def mixed_unit_problems(unit_of_case: dict[str, str]) -> list[Problem]:
    """A problem for each case in pixels, if any other case is in mm."""
    if len(set(unit_of_case.values())) < 2:
        return []
    cause = Message("its mask has no spacing but others have, so pixels would be averaged with mm")
    fix = Message("give its spacing_x and spacing_y in the cases table, or give --spacing")
    return [
        Problem("schema", "cases", cause, fix, case=case)
        for case, unit in unit_of_case.items()
        if unit == "px"
    ]


def submitted_mask_problems(submission: Submission, track: Track, runner: Runner) -> list[Problem]:
    """What in a submission's masks makes a case invalid, whatever the package is."""
    index = MaskIndex(submission, track)
    cases = sorted(index.cases - {problem.case for problem in submission.voiding})
    jobs = (_job_without_reference(track, index.of(case)) for case in cases)
    found = runner.map(InspectJob.of_prediction, jobs, len(cases), Message("Reading masks"))
    return [problem for problems in found for problem in problems]


def _job_without_reference(track: Track, files: CaseFiles) -> InspectJob:
    """Each folder of masks may be that of another image (THY-10)."""
    folders = {name.split("/")[-2] for name in files.files if "/" in name}
    images = sorted(folders) if track.masks.has_images else None
    return InspectJob(track, files, replace(ANY_SPACING, images=images))
