"""The `align` step: predicted masks onto the reference's grid, and each case's delivery.

It reads each submitted file once. So it also takes what needs a whole label map while that is in
memory: which lesions overlap, and the scores of the regions. Only the fit check reads a few again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from lesionscore.errors import Problem, Problems
from lesionscore.execution import Runner
from lesionscore.formats.bundles import load_bundle, save_bundle
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.gates.admission import named_cases
from lesionscore.inputs.gates.mask_gates import mixed_unit_problems, shape_table
from lesionscore.inputs.masks.case_files import CaseFiles, MaskIndex, Shape, case_settings
from lesionscore.inputs.masks.label_names import (
    label_titles,
    only_structures,
    paired_by_name,
    structures_of,
)
from lesionscore.matching.columns import GRID_NOTES, MASK_OVERLAP
from lesionscore.messages import Message
from lesionscore.metrics.regions import region_table
from lesionscore.scoring.results.invalid_cases import problem_table
from lesionscore.scoring.steps.case_jobs import AlignedCase, AlignJob
from lesionscore.scoring.steps.sketch_budget import CASE_CHARACTERS, case_share, worst_cases
from lesionscore.tracks.base import Track
from lesionscore.tracks.regions import RegionTrack

LEAST_CASES_TO_TELL = 5


@dataclass(frozen=True)
class Aligned:
    """The tables that the `align` step gives."""

    cases: pl.DataFrame  # case_id, delivery, problem, and what was done to its grid
    shapes: pl.DataFrame  # each predicted mask's centre and volume, by its row
    overlaps: pl.DataFrame  # by the rows of both tables
    regions: pl.DataFrame

    def save(self, folder: Path) -> None:
        """Write the tables to a folder."""
        save_bundle(folder, None, vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Aligned":
        """Read the tables that `save` wrote."""
        return cls(**load_bundle(folder).tables)


def is_real(track: Track) -> pl.Expr:
    """TOT-2: only the cases that are real by the reference are scored clinically."""
    if not track.has_authenticity:
        return pl.col("case_id").is_not_null()
    is_copy = pl.col("duplicate_of").is_not_null()
    return ~pl.any_horizontal(pl.col("not_human", "stitched").fill_null(False), is_copy)


def align_jobs(
    package: Package, submission: Submission, spacing: Sequence[float]
) -> list[AlignJob]:
    """One job for each real case that has a mask on either side."""
    track = package.track
    invalid = {problem.case for problem in submission.voiding}
    if isinstance(track, RegionTrack):
        package, submission = _paired_regions(package, submission)
    reference = MaskIndex(package, track)
    predictions = MaskIndex(submission, track)
    has_masks = pl.col("case_id").is_in(list(reference.cases | predictions.cases))
    cases = package.cases.filter(is_real(track), has_masks).sort("case_id")
    common = tuple(track.masks.common_spacing(spacing))
    jobs = []
    in_pixels = package.manifest.units == "px"
    share = case_share(len(cases))
    for case, setting in case_settings(cases, package.manifest, in_pixels=in_pixels):
        prediction = CaseFiles(case, submission.root) if case in invalid else predictions.of(case)
        jobs.append(AlignJob(track, reference.of(case), prediction, setting, common, share))
    return jobs


def _paired_regions(package: Package, submission: Submission) -> tuple[Package, Submission]:
    """A structure that no reference has is not scored."""
    package, submission = paired_by_name(package, submission)
    needed = set(structures_of(package)) - set(package.unscored).difference(
        *package.unions.values()
    )
    return only_structures(package, needed), only_structures(submission, needed)


def _with_white_kept(cases: Sequence[AlignedCase]) -> None:
    """Where 255 is one of several labels, a case that has no other does not make it label 1."""
    if any(row.label == "255" for case in cases for row in case.regions or ()):
        for case in (case for case in cases if case.white_as_one and case.regions):
            case.regions = [
                msgspec.structs.replace(row, label="255") if row.label == "1" else row
                for row in case.regions or ()
            ]


def _count_unpaired(
    package: Package, submission: Submission, by_case: dict[str, AlignedCase]
) -> None:
    """A structure that no reference has is not scored, and the result's flag says so."""
    package, submission = paired_by_name(package, submission)
    for name in set(structures_of(submission)) - set(structures_of(package)):
        in_maps = (case for case, parts in submission.parts.items() if name in parts)
        for case in by_case.keys() & {*submission.structures.get(name, ()), *in_maps}:
            by_case[case].unlisted_labels += 1


def _run(jobs: list[AlignJob], runner: Runner) -> list[AlignedCase]:
    def job_at(at: int) -> AlignJob:
        job = jobs[at]
        reference = job.reference.with_decoded(runner)
        prediction = job.prediction.with_decoded(runner)
        return replace(job, reference=reference, prediction=prediction)

    return runner.cached(
        _align_case, AlignedCase, [job.key for job in jobs], job_at, Message("Aligning masks")
    )


def _run_with_worst_whole(jobs: list[AlignJob], runner: Runner) -> list[AlignedCase]:
    """In a large set each case keeps a part of its shapes. The worst are done again, with more."""
    cases = _run(jobs, runner)
    worst = worst_cases([case.regions or () for case in cases])
    cut = [at for at in worst if jobs[at].sketch_characters < CASE_CHARACTERS]
    again = _run([replace(jobs[at], sketch_characters=CASE_CHARACTERS) for at in cut], runner)
    for at, case in zip(cut, again, strict=True):
        cases[at] = case
    return cases


class DeliveryCheck(NamedTuple):
    """What a submission delivers of a package's cases, before anything is scored."""

    cases: int
    missing: int
    invalid: int
    without_rows: int
    mask_problems: list[Problem]  # they may quote the reference
    void_masks: list[Problem]  # likewise (GLI-1)


def check_delivery(package: Package, submission: Submission, runner: Runner) -> DeliveryCheck:
    """The numbers are those that the result will have."""
    jobs = align_jobs(package, submission, ())
    by_case = {
        job.reference.case_id: case for job, case in zip(jobs, _run(jobs, runner), strict=True)
    }
    real = package.cases.select("case_id", real=is_real(package.track))
    cases = _deliveries(package, submission, by_case).join(real, "case_id")
    return DeliveryCheck(
        cases=len(cases),
        missing=len(cases.filter("real", delivery="missing")),
        invalid=len(cases.filter(delivery="invalid")),
        without_rows=int(cases["without_rows"].sum()),
        mask_problems=[problem for case in by_case.values() for problem in case.problems],
        void_masks=[problem for case in by_case.values() for problem in case.void_masks],
    )


def align(
    package: Package, submission: Submission, runner: Runner, spacing: Sequence[float] = ()
) -> Aligned:
    """Put every case on one grid. Raises `Rejected` if a loose file cannot be read."""
    jobs = align_jobs(package, submission, spacing)
    done = list(zip(jobs, _run_with_worst_whole(jobs, runner), strict=True))
    by_case = {job.reference.case_id: case for job, case in done}
    Problems(problem for case in by_case.values() for problem in case.fatal).raise_any()
    units = {name: case.unit for name, case in by_case.items() if case.unit}
    Problems(mixed_unit_problems(units)).raise_any()
    _with_white_kept(list(by_case.values()))
    if isinstance(package.track, RegionTrack):
        _count_unpaired(package, submission, by_case)
    rows = list[int]()
    shapes = list[Shape]()
    overlaps = list[tuple[int, int, float, float, bool]]()
    for job, case in done:
        # An invalid case has no shapes.
        rows += job.prediction.rows[: len(case.shapes)]
        shapes += case.shapes
        for pair in case.overlaps:
            lesion = job.reference.rows[pair.reference]
            mark = job.prediction.rows[pair.prediction]
            overlaps.append((lesion, mark, pair.iou, pair.dice, pair.inside))
    cases = _deliveries(package, submission, by_case)
    number_of = {name: number for number, name in enumerate(cases["case_id"])} if by_case else {}
    undelivered = set(cases.filter(pl.col("delivery") != "delivered")["case_id"])
    regions = {
        number_of[name]: package.track.regions.as_undelivered(case.regions)
        if name in undelivered
        else case.regions
        for name, case in by_case.items()
        if case.regions is not None
    }
    table = region_table(
        regions,
        package.track.regions.named_regions(package.manifest.regions),
        list(package.track.regions.columns()),
    )
    if isinstance(package.track, RegionTrack) and (titles := label_titles(package, submission)):
        if package.loose is None and len(cases) >= LEAST_CASES_TO_TELL:
            # A stored result goes to Git, and a name that one case alone has may be its patient's.
            shared = table.filter(pl.col("size").count().over("label") > 1)["label"].unique()
            titles = {label: titles[label] for label in shared if label in titles}
        table = table.with_columns(pl.col("label").replace(titles))
    return Aligned(
        cases, shape_table(rows, shapes), pl.DataFrame(overlaps, MASK_OVERLAP, orient="row"), table
    )


def _deliveries(
    package: Package, submission: Submission, by_case: dict[str, AlignedCase]
) -> pl.DataFrame:
    """Every case in the order of its id, as delivered, missing (GEN-6) or invalid (GEN-7)."""
    problems = [*submission.voiding, *(each for case in by_case.values() for each in case.problems)]
    causes = problem_table(problems)
    noted = {**GRID_NOTES, "unlisted_labels": pl.Int64, "diagonal": pl.Float64}
    grids = pl.DataFrame(
        [(name, *(getattr(case, note) for note in noted)) for name, case in by_case.items()],
        {"case_id": pl.String, **noted},
        orient="row",
    )
    is_named = pl.col("case_id").is_in(list(named_cases(submission)))
    without_rows = ~is_named & pl.col("problem").is_null() & pl.lit(not submission.lists_its_cases)
    delivery = (
        pl.when(pl.col("problem").is_not_null())
        .then(pl.lit("invalid"))
        .when(is_named | without_rows)
        .then(pl.lit("delivered"))
        .otherwise(pl.lit("missing"))
    )
    cases = package.cases.select("case_id").join(causes, "case_id", "left")
    void = [str(case.void_masks[0]) if case.void_masks else None for case in by_case.values()]
    grids = grids.with_columns(mask_problem=pl.Series(void, dtype=pl.String))
    of_masks = problem_table(each for case in by_case.values() for each in case.void_masks[:1])
    cases = cases.update(of_masks.drop("problem"), on="case_id")
    cases = cases.join(grids, "case_id", "left")
    cases = cases.with_columns(
        delivery=delivery, without_rows=without_rows, counts_as_wrong=delivery != "delivered"
    )
    if package.track.units == "px":
        cases = cases.with_columns(unit=pl.lit("px"))
    return cases.sort("case_id")


def _align_case(job: AlignJob) -> tuple[AlignedCase, bytes]:
    """The image code loads only where a job really runs."""
    from lesionscore.scoring.steps.case_work import align_case

    return align_case(job)
