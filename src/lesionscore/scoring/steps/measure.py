"""The `measure` step: the surface distances of the matched masks, and the regions' scores.

It works on the compact lesions that `align` kept, and reads no file.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from lesionscore.execution import Runner
from lesionscore.inputs.contents import Package, Submission
from lesionscore.matching.outcomes import Matched, Outcomes
from lesionscore.messages import Message
from lesionscore.scoring.steps.align import Aligned, align_jobs
from lesionscore.scoring.steps.case_jobs import AlignJob, MeasuredCase, MeasureJob

SURFACES = pl.Schema({"row": pl.Int64, "hd95_mm": pl.Float64, "assd_mm": pl.Float64})
SKETCHES = pl.Schema({"row": pl.Int64, "sketch": pl.String})


def measure(
    package: Package,
    submission: Submission,
    aligned: Aligned,
    outcomes: Outcomes,
    runner: Runner,
    spacing: Sequence[float] = (),
) -> Outcomes:
    """The outcomes with every mask metric."""
    main = outcomes.main
    if any((rows["geometry"] == "mask").any() for rows in (main.reference, main.predictions)):
        main = _with_surfaces(main, align_jobs(package, submission, spacing), runner)
    return replace(outcomes, main=main, regions=aligned.regions)


def _with_surfaces(main: Matched, sources: list[AlignJob], runner: Runner) -> Matched:
    jobs = _jobs(main, sources)

    def job_at(at: int) -> MeasureJob:
        return replace(jobs[at], packed=runner.bulk(jobs[at].source.key))

    keys = [job.key for job in jobs]
    cases = runner.cached(_measure_case, MeasuredCase, keys, job_at, Message("Measuring surfaces"))
    surfaces = list[tuple[int, float, float]]()
    lesion_sketches = list[tuple[int, str | None]]()
    mark_sketches = list[tuple[int, str | None]]()
    for job, case in zip(jobs, cases, strict=True):
        lesion_rows = job.source.reference.rows
        mark_rows = job.source.prediction.rows
        for (lesion, _), distances in zip(job.matches, case.surfaces, strict=True):
            surfaces.append((lesion_rows[lesion], *distances))
        lesion_sketches += zip(lesion_rows, case.lesion_sketches, strict=True)
        # An invalid case has no sketches.
        mark_sketches += zip(mark_rows, case.mark_sketches, strict=False)
    reference = _filled(_filled(main.reference, surfaces, SURFACES), lesion_sketches, SKETCHES)
    predictions = _filled(main.predictions, mark_sketches, SKETCHES)
    return replace(main, reference=reference, predictions=predictions)


def _jobs(main: Matched, sources: list[AlignJob]) -> list[MeasureJob]:
    mark_near = _nearest_rows(main.reference, main.predictions)
    drawn = set(main.predictions.filter(geometry="mask")["row"])
    found = set(main.found["row"])
    jobs = []
    for source in sources:
        lesions: dict[int | None, int] = {row: at for at, row in enumerate(source.reference.rows)}
        marks: dict[int | None, int] = {
            row: at for at, row in enumerate(source.prediction.rows) if row in drawn
        }
        matches = [
            (at, marks[mark_near[row]])
            for row, at in lesions.items()
            if row in found and mark_near[row] in marks
        ]
        if lesions or marks:
            jobs.append(MeasureJob(source, matches))
    return jobs


def _nearest_rows(rows: pl.DataFrame, others: pl.DataFrame) -> dict[int | None, int | None]:
    """For each mask's row, the row of its partner, or else of its nearest."""
    rows = rows.select("row", "geometry", other=others["row"].gather(rows["nearest"]))
    return dict(rows.filter(geometry="mask").select("row", "other").iter_rows())


def _filled(
    rows: pl.DataFrame, values: Sequence[tuple[object, ...]], schema: pl.Schema
) -> pl.DataFrame:
    measured = pl.DataFrame(values, schema, orient="row")
    return rows.drop(schema.names()[1:]).join(measured, "row", "left", maintain_order="left")


def _measure_case(job: MeasureJob) -> tuple[MeasuredCase, bytes]:
    from lesionscore.scoring.steps.case_work import measure_case

    return measure_case(job)
