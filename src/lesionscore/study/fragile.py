"""Lesions whose outcome hangs on 1 mm, with the score at stake: the list for double review."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import msgspec
import numpy as np
import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.geometry.boxes import POINT
from lesionscore.inputs.contents import Package, Submission
from lesionscore.matching.columns import PAIR
from lesionscore.matching.engine import with_limits
from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.totals import CLINICAL_SCORE
from lesionscore.progress import tracked
from lesionscore.scoring.align import align_jobs
from lesionscore.scoring.case_work import CaseLesions
from lesionscore.scoring.estimate import all_metrics, estimate, value_of
from lesionscore.scoring.explanation import downstream
from lesionscore.scoring.scores import Provenance, shared_headline, shared_metrics
from lesionscore.scoring.steps import outcomes_of
from lesionscore.study import nudges
from lesionscore.study.assumptions import VariedAssumption, vary_assumptions
from lesionscore.study.nudges import STEP_MM, Nudge
from lesionscore.tracks.base import Track


class FragileLesion(msgspec.Struct, kw_only=True):
    """`at_stake` is what the change does to the metric, and `downstream` what the miss costs."""

    model: str
    case_id: str
    lesion_id: str
    outcome: str
    becomes: str
    change: str
    move_x: float
    move_y: float
    move_z: float
    iou: float | None
    iou_limit: float | None
    distance: float | None
    distance_limit: float | None
    at_stake: float
    downstream: str


class Fragility(msgspec.Struct):
    """The lesions that a small change would flip, and the effect of each assumption."""

    metric: str
    lesions: list[FragileLesion]
    assumptions: list[VariedAssumption]

    def table(self) -> pl.DataFrame:
        """The lesions, as `fragile.csv` holds them."""
        rows = list(map(msgspec.structs.astuple, self.lesions))
        return pl.DataFrame(
            rows, FragileLesion.__struct_fields__, orient="row", infer_schema_length=None
        )


@dataclass(frozen=True)
class _Nudged:
    """One nudge of one lesion, and its pairs as they then are."""

    lesion: int
    nudge: Nudge
    pairs: dict[str, np.ndarray]


def fragility(package: Package, submissions: Mapping[str, Submission], runner: Runner) -> Fragility:
    """The fragile lesions of each model, with the largest stake first; and the assumptions."""
    track = package.track
    outcomes = {
        name: outcomes_of(package, submission, runner) for name, submission in submissions.items()
    }
    scores = [estimate(track, own, Provenance()) for own in outcomes.values()]
    has_total = CLINICAL_SCORE.name in shared_metrics(*scores)
    metric = CLINICAL_SCORE.name if has_total else shared_headline(*scores)
    if metric is None:
        raise WrongUsage("This package gives no score that could be at stake.")
    lesions: list[FragileLesion] = []
    for name, submission in submissions.items() if track.has_lesions else ():
        nudged = list(_nudged_pairs(package, submission, outcomes[name], runner))
        lesions += _flipping(
            name, track, outcomes[name], _crossing_a_limit(track, outcomes[name], nudged), metric
        )
    lesions.sort(
        key=lambda row: (
            -round(abs(row.at_stake), 12),
            list(submissions).index(row.model),
            row.case_id,
            row.lesion_id,
        )
    )
    return Fragility(metric, lesions, vary_assumptions(track, outcomes, metric))


def _flipping(
    model: str, track: Track, outcomes: Outcomes, candidates: dict[int, list[_Nudged]], metric: str
) -> Iterator[FragileLesion]:
    """Each listed lesion was nudged, matched again and seen to flip."""
    main, before = outcomes.main, value_of(all_metrics(track, outcomes)[metric], outcomes) or 0.0
    for index, variants in tracked(candidates.items(), len(candidates), "Matching again"):
        lesion = main.reference.row(index, named=True)
        for variant in variants:
            after = track.matched_again(_with_nudge(outcomes, variant), outcomes.threshold)
            becomes = after.main.reference["outcome"][index]
            if becomes == lesion["outcome"]:
                continue
            missed = (after.main if becomes == "fn" else main).reference[index]
            move_x, move_y, move_z = (variant.nudge.move.round(6) + 0.0).tolist()
            shown = (
                "case_id",
                "lesion_id",
                "outcome",
                "iou",
                "iou_limit",
                "distance",
                "distance_limit",
            )
            yield FragileLesion(
                model=model,
                **{name: lesion[name] for name in shown},
                becomes=becomes,
                change=variant.nudge.change,
                move_x=move_x,
                move_y=move_y,
                move_z=move_z,
                at_stake=(value_of(all_metrics(track, after)[metric], after) or 0.0) - before,
                downstream=missed.select(downstream(track.rules, missed)).item(),
            )
            break


def _with_nudge(outcomes: Outcomes, variant: _Nudged) -> Outcomes:
    main, schema = outcomes.main, {"index": pl.Int64, "size": pl.Float64, "volume": pl.Float64}
    sizes = pl.DataFrame(
        [(variant.lesion, variant.nudge.size, variant.nudge.volume)], schema, orient="row"
    )
    pairs = pl.DataFrame(variant.pairs).select(*PAIR).fill_nan(None)
    reference, pairs = (
        main.reference.update(sizes, on="index"),
        main.pairs.update(pairs, on=["reference", "prediction"]),
    )
    return replace(outcomes, main=replace(main, reference=reference, pairs=pairs))


def _nudged_pairs(
    package: Package, submission: Submission, outcomes: Outcomes, runner: Runner
) -> Iterator[_Nudged]:
    track, main = package.track, outcomes.main
    jobs = {job.reference.case_id: job for job in align_jobs(package, submission, ())}

    @lru_cache(maxsize=1)
    def masks_of(case: str) -> CaseLesions:
        return CaseLesions.of(jobs[case], runner.bulk(jobs[case].key))

    def nudges_of(lesion: pl.DataFrame, near: pl.DataFrame) -> Iterator[Nudge]:
        case, row, geometry, reach = lesion.select(
            "case_id", "row", "geometry", "distance_limit"
        ).row(0)
        if "box" in track.reference_geometry:
            of_shape = nudges.box_nudges if track.dimensions == 3 else nudges.outline_nudges
            yield from of_shape(lesion, near)
            return
        if geometry == "mask":
            job, masks = jobs[case], masks_of(case)
            drawn = dict(zip(job.prediction.rows, masks.predictions, strict=False))
            mask = masks.reference[job.reference.rows.index(row)]
            yield from nudges.mask_nudges(
                track, lesion, mask, [drawn.get(other) for other in near["row"]]
            )
        if reach is not None:
            yield from nudges.point_nudges(lesion, near)

    is_within_reach = (pl.col("iou") > 0) | (
        pl.col("distance") <= pl.col("distance_limit") + 3 * STEP_MM
    )
    if track.rules.matching and track.rules.matching.uses("overlap", "inside"):
        # Shapes that only just miss each other have no overlap to be found by.
        is_within_reach = pl.lit(True)
    close = main.pairs.filter("active", ~pl.col("ignore"), is_within_reach)
    for (index,), pairs in close.group_by("reference", maintain_order=True):
        lesion, near = main.reference[index], main.predictions.gather(pairs["prediction"])
        offsets = near.select(POINT).to_numpy() - lesion.select(POINT).to_numpy()
        unchanged = pairs.select("iou", "dice", pl.col("inside").cast(pl.Float64)).to_numpy()
        known = {
            name: pairs[name].to_numpy() for name in ("reference", "prediction", "within_limit")
        }
        for nudge in nudges_of(lesion, near):
            iou, dice, inside = (unchanged if nudge.overlaps is None else nudge.overlaps).T
            distance = np.linalg.norm(offsets - nudge.move, axis=1)
            yield _Nudged(
                index,
                nudge,
                {**known, "iou": iou, "dice": dice, "distance": distance, "inside": inside > 0},
            )


def _crossing_a_limit(
    track: Track, outcomes: Outcomes, nudged: list[_Nudged]
) -> dict[int, list[_Nudged]]:
    """The nudges that take a pair across its limit, by lesion. Only these can flip an outcome."""
    if not nudged:
        return {}
    number = np.repeat(np.arange(len(nudged)), [len(each.pairs["iou"]) for each in nudged])
    size, volume = np.array([(each.nudge.size, each.nudge.volume) for each in nudged], float)[
        number
    ].T
    pairs = {
        name: np.concatenate([each.pairs[name] for each in nudged]) for name in nudged[0].pairs
    }
    table = pl.DataFrame({"nudge": number, "size": size, "volume": volume, **pairs}).fill_nan(None)
    table = table.hstack(
        outcomes.main.reference.select("dimensions", *track.compared).gather(table["reference"])
    )
    crossing = with_limits(track, table).filter(track.within_limit() != pl.col("within_limit"))
    candidates: dict[int, list[_Nudged]] = {}
    for at in crossing["nudge"].unique(maintain_order=True):
        candidates.setdefault(nudged[at].lesion, []).append(nudged[at])
    return candidates
