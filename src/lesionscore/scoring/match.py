"""The `match` step: outcomes for every lesion and prediction. Nothing after it sees a voxel."""

from collections.abc import Sequence

import polars as pl

from lesionscore.execution import Runner
from lesionscore.inputs.contents import Package, Submission, with_shapes
from lesionscore.matching.candidates import build_scene
from lesionscore.matching.engine import match_scene
from lesionscore.matching.outcomes import Matched, Outcomes
from lesionscore.metrics.regions import region_table
from lesionscore.scoring.align import Resampled, real_cases, resample_jobs
from lesionscore.scoring.measure import measured
from lesionscore.tracks.registry import track_for


def match(
    package: Package,
    submission: Submission,
    resampled: Resampled,
    runner: Runner,
    spacing: Sequence[float] = (),
) -> Outcomes:
    track, threshold = track_for(package.rules), submission.manifest.threshold
    cases = _cases(package, submission, resampled)
    real = cases.filter("real")
    valid = pl.col("case_id").is_in(real.filter(delivery="delivered")["case_id"].implode())
    predictions = with_shapes(submission.lesions.filter(valid), resampled.shapes)
    scene = build_scene(track, real, package.lesions, predictions, resampled.overlaps)
    main = match_scene(track, scene, threshold) if track.has_lesions else Matched.of_nothing(scene)
    bone = Matched.of_nothing(scene)
    if track.bone:
        sides = (
            with_shapes(rows, resampled.shapes.clear())
            for rows in (package.bone, submission.bone.filter(valid))
        )
        bone = match_scene(track.bone, build_scene(track.bone, real, *sides), threshold)
    jobs = resample_jobs(package, submission, spacing)
    main, regions = measured(main, jobs, cases, runner)
    tables = {
        "reference": (package.lesions, package.bone),
        "prediction": (submission.lesions, submission.bone),
    }
    return Outcomes(
        cases,
        main,
        bone,
        region_table(regions, track.named_regions()),
        _duplicates(submission, cases),
        _unscored(cases, tables),
    )


def _cases(package: Package, submission: Submission, resampled: Resampled) -> pl.DataFrame:
    said = submission.cases.select("case_id", said_not_human="not_human", said_stitched="stitched")
    cases = (
        package.cases.join(resampled.cases, "case_id").join(said, "case_id", "left").sort("case_id")
    )
    parent = dict(cases.drop_nulls("duplicate_of").select("case_id", "duplicate_of").iter_rows())

    def original(case: str) -> str:
        chain = [case]
        while (earlier := parent.get(chain[-1])) and earlier not in chain:
            chain.append(earlier)
        # Two images may each be marked as the other's copy.
        return min(chain[chain.index(earlier) :]) if earlier else chain[-1]

    return cases.with_columns(
        pl.when(pl.col("delivery") != "invalid").then(pl.col("said_not_human", "said_stitched")),
        case=pl.int_range(pl.len()),
        real=real_cases(package),
        original=pl.col("case_id").replace({case: original(case) for case in parent}),
    ).drop("row", "frames", "status")


def _duplicates(submission: Submission, cases: pl.DataFrame) -> pl.DataFrame:
    """TOT-3: unordered pairs, each at its highest probability."""
    numbers = cases.filter(pl.col("delivery") != "invalid").select("case_id", "case")
    pairs = submission.duplicates.join(numbers, "case_id").join(
        numbers, left_on="duplicate_of", right_on="case_id"
    )
    ends = "case", "case_right"
    unordered = pairs.select(
        "probability", case=pl.min_horizontal(ends), other=pl.max_horizontal(ends)
    )
    return (
        unordered.filter(pl.col("case") != pl.col("other"))
        .group_by("case", "other")
        .max()
        .sort("case", "other")
    )


def _unscored(
    cases: pl.DataFrame, tables: dict[str, tuple[pl.DataFrame, pl.DataFrame]]
) -> pl.DataFrame:
    parts = []
    for side, rows in tables.items():
        discarded = (pl.col("delivery") == "invalid") & (side == "prediction")
        reasons = cases.select(
            "case_id",
            reason=pl.when(~pl.col("real"))
            .then(pl.lit("forged"))
            .when(discarded)
            .then(pl.lit("discarded")),
        )
        for task, table in zip(("lesion", "bone"), rows, strict=True):
            own = table.select("case_id", "lesion_id").join(reasons.drop_nulls(), "case_id")
            parts.append(
                own.with_columns(side=pl.lit(side), task=pl.lit(task)).sort("case_id", "lesion_id")
            )
    return pl.concat(parts)
