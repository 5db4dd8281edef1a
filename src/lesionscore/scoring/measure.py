"""What still needs voxels once the matching is known: surface distances, region scores and sketches."""

from dataclasses import replace
from typing import Any

import polars as pl

from lesionscore.execution import Runner
from lesionscore.matching.outcomes import Matched
from lesionscore.scoring.jobs import MeasureJob, ResampleJob

SURFACES = pl.Schema({"row": pl.Int64, "hd95_mm": pl.Float64, "assd_mm": pl.Float64})
SKETCHES = pl.Schema({"row": pl.Int64, "sketch": pl.String})
Rows = list[tuple[Any, ...]]


def measured(
    main: Matched, sources: list[ResampleJob], cases: pl.DataFrame, runner: Runner
) -> tuple[Matched, dict[int, list[dict[str, Any]]]]:
    """The matched tables with those columns, and each case's region scores."""
    jobs = _jobs(main, sources)

    def with_voxels(at: int) -> MeasureJob:
        return replace(jobs[at], packed=runner.bulk(sources[at].key))

    records = runner.cached(
        MeasureJob.run, [job.key for job in jobs], with_voxels, "Measuring surfaces"
    )
    numbers, regions = dict(cases.select("case_id", "case").iter_rows()), {}
    surfaces, lesion_sketches, mark_sketches = Rows(), Rows(), Rows()
    for job, record in zip(jobs, records, strict=True):
        reference = job.source.reference
        surfaces += [
            (reference.rows[at], *pair)
            for (at, _), pair in zip(job.matches, record["surfaces"], strict=True)
        ]
        lesion_sketches += zip(reference.rows, record["sketches"][0], strict=True)
        mark_sketches += zip(
            job.source.prediction.rows, record["sketches"][1], strict=False
        )  # none, if invalid
        if reference.regions:
            regions[numbers[reference.case_id]] = record["regions"]
    lesions = _beside(_beside(main.reference, surfaces, SURFACES), lesion_sketches, SKETCHES)
    return replace(
        main, reference=lesions, predictions=_beside(main.predictions, mark_sketches, SKETCHES)
    ), regions


def _jobs(main: Matched, sources: list[ResampleJob]) -> list[MeasureJob]:
    of_lesion, of_mark = (
        _nearest_rows(main.reference, main.predictions),
        _nearest_rows(main.predictions, main.reference),
    )
    found, jobs = set(main.found["row"]), []
    for source in sources:
        lesions = {row: at for at, row in enumerate(source.reference.rows)}
        marks = {row: at for at, row in enumerate(source.prediction.rows) if row in of_mark}
        nearest = (
            [marks.get(of_lesion[row]) for row in lesions],
            [lesions.get(of_mark[row]) for row in marks],
        )
        matches = [
            (at, marks[of_lesion[row]])
            for row, at in lesions.items()
            if row in found and of_lesion[row] in marks
        ]
        jobs.append(MeasureJob(source, matches, nearest))
    return jobs


def _nearest_rows(own: pl.DataFrame, others: pl.DataFrame) -> dict[int, Any]:
    """For each mask's row, the row of its partner or else its nearest."""
    rows = own.select("row", "geometry").with_columns(other=others["row"].gather(own["nearest"]))
    return dict(rows.filter(geometry="mask").select("row", "other").iter_rows())


def _beside(rows: pl.DataFrame, extra: Rows, schema: pl.Schema) -> pl.DataFrame:
    return rows.join(
        pl.DataFrame(extra, schema, orient="row"), "row", "left", maintain_order="left"
    )
