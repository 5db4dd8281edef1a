"""The `resample` step: predicted masks onto the reference's grid, and each case's delivery."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from lesionscore.errors import Problem
from lesionscore.execution import Runner
from lesionscore.formats.bundles import load_bundle, save_bundle
from lesionscore.inputs.admission import named_cases
from lesionscore.inputs.case_files import MaskIndex, case_settings
from lesionscore.inputs.contents import SHAPES, Package, Submission
from lesionscore.rules.model import Rules
from lesionscore.scoring.jobs import ResampleJob
from lesionscore.tracks.registry import track_for

GRID_NOTES: dict[str, Any] = {
    **dict.fromkeys(
        ("spacing", "prediction_spacing", "scored_spacing", "unit", "action"), pl.String
    ),
    "clipped": pl.Boolean,
}
IS_REAL = ~pl.any_horizontal(
    pl.col("not_human", "stitched").fill_null(False), pl.col("duplicate_of").is_not_null()
)


@dataclass(frozen=True)
class Resampled:
    cases: pl.DataFrame  # case_id, delivery, problem, and what was done to its grid
    shapes: pl.DataFrame  # each predicted mask's centre and volume, by its row
    overlaps: pl.DataFrame  # by the rows of both tables

    def save(self, folder: Path) -> None:
        save_bundle(folder, None, vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Resampled":
        return cls(**load_bundle(folder)[1])


def real_cases(package: Package) -> pl.Expr:
    """TOT-2: only cases that are real by the reference are scored clinically."""
    return IS_REAL if track_for(package.rules).has_authenticity else pl.col("case_id").is_not_null()


def resample_jobs(
    package: Package, submission: Submission, spacing: Sequence[float]
) -> list[ResampleJob]:
    track, voided = track_for(package.rules), {problem.case for problem in submission.voiding}
    reference, predictions = (
        MaskIndex(side, has_lesions=track.has_lesions) for side in (package, submission)
    )
    cases = package.cases.filter(
        real_cases(package), pl.col("case_id").is_in(list(reference.cases | predictions.cases))
    )
    common = tuple(track.common_spacing(spacing))
    return [
        ResampleJob(
            track,
            reference.of(case),
            predictions.of(case, discarded=case in voided),
            setting,
            common,
        )
        for case, setting in case_settings(
            cases.sort("case_id"), in_pixels=package.manifest.units == "px"
        )
    ]


def mask_problems(
    submission: Submission, runner: Runner, rules: Rules, package: Package | None = None
) -> list[Problem]:
    """What in a submission's masks makes a case invalid: on their own, or against a package's."""
    if package:
        jobs = resample_jobs(package, submission, ())
        records = runner.cached(
            ResampleJob.run, [job.key for job in jobs], jobs.__getitem__, "Reading masks"
        )
        return [
            problem
            for record in records
            for problem in msgspec.convert(record["problems"], list[Problem])
        ]
    track = track_for(rules)
    index = MaskIndex(submission, has_lesions=track.has_lesions)
    cases = sorted(index.cases - {problem.case for problem in submission.voiding})
    if not cases:
        return []
    from lesionscore.inputs.case_masks import inspect_prediction

    found = runner.map(
        inspect_prediction, ((track, index.of(case)) for case in cases), len(cases), "Reading masks"
    )
    return [problem for problems in found for problem in problems]


def resample(
    package: Package, submission: Submission, runner: Runner, spacing: Sequence[float] = ()
) -> Resampled:
    jobs = resample_jobs(package, submission, spacing)
    records = runner.cached(
        ResampleJob.run, [job.key for job in jobs], jobs.__getitem__, "Resampling masks"
    )
    problems, shapes, overlaps, grids = list(submission.voiding), [], [], []
    for job, record in zip(jobs, records, strict=True):
        problems += msgspec.convert(record["problems"], list[Problem])
        shapes += [
            {"row": row, **shape}
            for row, shape in zip(job.prediction.rows, record["shapes"], strict=False)
        ]
        overlaps += [
            (job.reference.rows[i], job.prediction.rows[j], *values)
            for i, j, *values in record["overlaps"]
        ]
        grids.append(
            (
                job.reference.case_id,
                *(record[name] for name in GRID_NOTES),
                record["unlisted_labels"],
            )
        )
    causes = pl.DataFrame(
        [(problem.case, str(problem)) for problem in sorted(problems)],
        {"case_id": pl.String, "problem": pl.String},
        orient="row",
    )
    grid_schema = {"case_id": pl.String, **GRID_NOTES, "unlisted_labels": pl.Int64}
    delivery = (
        pl.when(pl.col("problem").is_not_null())
        .then(pl.lit("invalid"))
        .when(pl.col("case_id").is_in(list(named_cases(submission))))
        .then(pl.lit("delivered"))
        .otherwise(pl.lit("missing"))
    )
    cases = (
        package.cases.select("case_id")
        .join(
            causes.group_by("case_id").agg(pl.col("problem").head(20).str.join("\n")),
            "case_id",
            "left",
        )
        .join(pl.DataFrame(grids, grid_schema, orient="row"), "case_id", "left")
        .with_columns(delivery=delivery)
    )
    overlap_schema = {
        "reference_row": pl.Int64,
        "prediction_row": pl.Int64,
        "iou": pl.Float64,
        "dice": pl.Float64,
    }
    return Resampled(
        cases.sort("case_id"),
        pl.DataFrame(shapes, SHAPES),
        pl.DataFrame(overlaps, overlap_schema, orient="row"),
    )
