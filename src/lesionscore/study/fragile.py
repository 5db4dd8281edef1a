"""Lesions whose outcome hangs on 1 mm, with the score at stake: the list for double review."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from lesionscore.execution import Runner
from lesionscore.inputs.contents import Package, Submission
from lesionscore.matching.candidates import CENTRE
from lesionscore.matching.engine import rematched, with_limits
from lesionscore.matching.outcomes import Outcomes
from lesionscore.progress import tracked
from lesionscore.scoring.align import resample_jobs
from lesionscore.scoring.estimate import all_metrics, value_of
from lesionscore.scoring.explanation import downstream
from lesionscore.scoring.voxel_work import Aligned, aligned_case
from lesionscore.study.nudges import STEP_MM, Nudge, mask_nudges, outline_nudges, point_nudges
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import track_for

SCHEMA: dict[str, Any] = dict.fromkeys(
    ("case_id", "lesion_id", "outcome", "becomes", "change"), pl.String
)
SCHEMA |= dict.fromkeys(
    ("move_x", "move_y", "move_z", "iou", "iou_limit", "distance", "distance_limit", "at_stake"),
    pl.Float64,
)
SCHEMA |= {"downstream": pl.String}


def fragile_lesions(
    package: Package, submission: Submission, outcomes: Outcomes, metric: str, runner: Runner
) -> pl.DataFrame:
    """Each listed lesion was nudged, matched again and seen to flip. `at_stake` is what that did to `metric`."""
    track, main, threshold = track_for(package.rules), outcomes.main, submission.manifest.threshold
    if not track.has_lesions:
        return pl.DataFrame(schema=SCHEMA)
    before, found = value_of(all_metrics(track, outcomes)[metric], outcomes) or 0.0, []
    candidates = _crossing_a_limit(
        track, outcomes, list(_nudged_pairs(track, package, submission, outcomes, runner))
    )
    for index, variants in tracked(candidates.items(), len(candidates), "Matching again"):
        lesion = main.reference.row(index, named=True)
        for nudge, pairs in variants:
            reference = main.reference.update(
                pl.DataFrame(
                    {"index": index, "size": nudge.size, "volume": nudge.volume},
                    schema_overrides={"volume": pl.Float64},
                ),
                on="index",
            )
            nudged = replace(
                main,
                reference=reference,
                pairs=main.pairs.update(pairs, on=["reference", "prediction"]),
            )
            after = rematched(track, replace(outcomes, main=nudged), threshold)
            becomes = after.main.reference["outcome"][index]
            if becomes != lesion["outcome"]:
                missed = (after.main if becomes == "fn" else main).reference[index]
                stake = (value_of(all_metrics(track, after)[metric], after) or 0.0) - before
                move = dict(
                    zip(("move_x", "move_y", "move_z"), nudge.move.round(6) + 0.0, strict=True)
                )
                cost = missed.select(downstream(track.rules)).item() if track.rules.graph else ""
                found.append(
                    lesion
                    | move
                    | {
                        "becomes": becomes,
                        "change": nudge.change,
                        "at_stake": stake,
                        "downstream": cost,
                    }
                )
                break
    return pl.DataFrame(found, SCHEMA).sort(
        -pl.col("at_stake").abs().round(12), "case_id", "lesion_id"
    )


def _nudged_pairs(
    track: Track, package: Package, submission: Submission, outcomes: Outcomes, runner: Runner
) -> Iterator[tuple[int, Nudge, dict[str, Any]]]:
    main, jobs = (
        outcomes.main,
        {job.reference.case_id: job for job in resample_jobs(package, submission, ())},
    )

    @lru_cache(maxsize=1)
    def masks_of(case: str) -> Aligned:
        return aligned_case(jobs[case], runner.bulk(jobs[case].key))

    within_reach = (pl.col("iou") > 0) | (
        pl.col("distance") <= pl.col("distance_limit") + 3 * STEP_MM
    )
    for (index,), pairs in main.pairs.filter("active", ~pl.col("ignore"), within_reach).group_by(
        "reference", maintain_order=True
    ):
        row, near = main.reference[index], main.predictions.gather(pairs["prediction"])
        lesion = row.row(0, named=True)
        if "box" in track.reference_geometry:
            nudges = list(outline_nudges(row, near))
        else:
            nudges = (
                list(point_nudges(lesion, near)) if lesion["distance_limit"] is not None else []
            )
            if lesion["geometry"] == "mask":
                job, case = jobs[lesion["case_id"]], masks_of(lesion["case_id"])
                drawn = dict(zip(job.prediction.rows, case.predictions, strict=False))
                own = case.reference[job.reference.rows.index(lesion["row"])]
                nudges = [
                    *mask_nudges(track, lesion, own, [drawn.get(other) for other in near["row"]]),
                    *nudges,
                ]
        offsets, overlaps = (
            near.select(CENTRE).to_numpy() - [lesion[axis] for axis in CENTRE],
            pairs.select("iou", "dice").to_numpy(),
        )
        for nudge in nudges:
            iou, dice = (overlaps if nudge.overlaps is None else nudge.overlaps).T
            distance = np.linalg.norm(offsets - nudge.move, axis=1)
            yield (
                index,
                nudge,
                {
                    "prediction": pairs["prediction"].to_numpy(),
                    "iou": iou,
                    "dice": dice,
                    "distance": distance,
                    "was": pairs["within_limit"].to_numpy(),
                },
            )


def _crossing_a_limit(
    track: Track, outcomes: Outcomes, nudged: list[tuple[int, Nudge, dict[str, Any]]]
) -> dict[int, list[tuple[Nudge, pl.DataFrame]]]:
    """The nudges that take some pair across its limit, by lesion. Only those can flip an outcome."""
    if not nudged:
        return {}
    number = np.repeat(np.arange(len(nudged)), [len(pairs["iou"]) for _, _, pairs in nudged])
    shapes = np.array([(index, nudge.size, nudge.volume) for index, nudge, _ in nudged], float)[
        number
    ]
    columns = {
        name: np.concatenate([pairs[name] for _, _, pairs in nudged]) for name in nudged[0][2]
    }
    lesions = outcomes.main.reference.select(*track.compared, reference="index").gather(
        shapes[:, 0].astype(np.int64)
    )
    table = lesions.hstack(
        pl.DataFrame(
            {"nudge": number, "size": shapes[:, 1], "volume": shapes[:, 2], **columns}
        ).fill_nan(None)
    )
    crossing = with_limits(track, table).filter(
        (track.within_limit() != pl.col("was")).any().over("nudge")
    )
    candidates: dict[int, list[tuple[Nudge, pl.DataFrame]]] = {}
    for (at,), pairs in crossing.group_by("nudge", maintain_order=True):
        index, nudge, _ = nudged[at]
        candidates.setdefault(index, []).append(
            (nudge, pairs.select("reference", "prediction", "iou", "dice", "distance"))
        )
    return candidates
