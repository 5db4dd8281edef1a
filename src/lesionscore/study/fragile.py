"""Lesions whose outcome hangs on 1 mm, with the score at stake: the list for double review."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import msgspec
import numpy as np
import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.geometry.arrays import Ints
from lesionscore.geometry.boxes import POINT
from lesionscore.inputs.contents import Package, Submission
from lesionscore.matching.columns import PAIR
from lesionscore.matching.engine import with_limits
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics.bootstrap import rounded
from lesionscore.metrics.metric import Weights
from lesionscore.metrics.totals import CLINICAL_SCORE
from lesionscore.progress import tracked
from lesionscore.scoring.results.explanation import downstream
from lesionscore.scoring.results.scores import Provenance, shared_headline, shared_metrics
from lesionscore.scoring.steps.align import align_jobs
from lesionscore.scoring.steps.case_work import CaseLesions
from lesionscore.scoring.steps.estimate import all_metrics, estimate
from lesionscore.scoring.steps.in_order import outcomes_of
from lesionscore.study import nudges
from lesionscore.study.assumptions import VariedAssumption, vary_assumptions
from lesionscore.study.nudges import STEP_MM, Nudge
from lesionscore.study.stacking import copies, stacked
from lesionscore.tracks.lesions import LesionTrack, as_lesion_track

BATCH = 1000  # nudges that are matched at once
SHOWN = ("case_id", "lesion_id", "outcome", "iou", "iou_limit", "distance", "distance_limit")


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
    scores = [estimate(track, of_model, Provenance()) for of_model in outcomes.values()]
    has_total = CLINICAL_SCORE.name in shared_metrics(*scores)
    metric = CLINICAL_SCORE.name if has_total else shared_headline(*scores)
    if metric is None:
        raise WrongUsage(Message("This package gives no score that could be at stake."))
    lesions: list[FragileLesion] = []
    if isinstance(track, LesionTrack):
        for name, submission in submissions.items():
            nudged = list(_nudged_pairs(package, submission, outcomes[name], runner))
            crossing = _crossing_a_limit(track, outcomes[name], nudged)
            lesions += _flipping(name, track, outcomes[name], crossing, metric)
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
    model: str, track: LesionTrack, outcomes: Outcomes, nudged: list[_Nudged], metric: str
) -> Iterator[FragileLesion]:
    """Each listed lesion was nudged, matched again and seen to flip."""
    reference = outcomes.main.reference
    seen = set[int]()
    for start in tracked(
        batches := range(0, len(nudged), BATCH), len(batches), Message("Matching again")
    ):
        variants = nudged[start : start + BATCH]
        before = reference.gather([each.lesion for each in variants])
        changed, rows = _with_nudges(outcomes, variants, before["case"].to_list())
        changed = track.matched_again(changed, outcomes.threshold)
        after = changed.main.reference.gather(rows)
        flips = []
        for at in (after["outcome"] != before["outcome"]).arg_true():
            flips += [] if variants[at].lesion in seen else [at]
            seen.add(variants[at].lesion)
        stakes = _stakes(track, outcomes, changed, before["case"].to_numpy(), flips, metric)
        for at, stake in zip(flips, stakes, strict=True):
            lesion = before.row(at, named=True)
            becomes = after["outcome"][at]
            nudge = variants[at].nudge
            missed = (after if becomes == "fn" else before)[at]
            move_x, move_y, move_z = (nudge.move.round(6) + 0.0).tolist()
            yield FragileLesion(
                model=model,
                **{name: lesion[name] for name in SHOWN},
                becomes=becomes,
                change=nudge.change,
                move_x=move_x,
                move_y=move_y,
                move_z=move_z,
                at_stake=stake,
                downstream=missed.select(downstream(track.rules, missed)).item(),
            )


def _stakes(
    track: LesionTrack,
    outcomes: Outcomes,
    changed: Outcomes,
    cases: Ints,
    flips: list[int],
    metric: str,
) -> list[float]:
    """What the metric gains when one changed copy takes the place of its case."""
    if not flips:
        return []
    count = len(outcomes.cases)
    columns = np.arange(len(flips)) + 1
    weights = np.zeros((count + len(cases), len(flips) + 1))
    weights[:count] = 1
    weights[cases[flips], columns], weights[count + np.array(flips), columns] = 0, 1
    values = all_metrics(track, stacked([outcomes, changed]))[metric](Weights(weights))
    before, *after = (rounded(value) or 0.0 for value in values)
    return [value - before for value in after]


def _with_nudges(
    outcomes: Outcomes, variants: list[_Nudged], cases: list[int]
) -> tuple[Outcomes, pl.Series]:
    """A copy of its case for each nudge, with that nudge made; and the rows of those lesions."""
    copied = copies(outcomes, cases)
    main = copied.main
    sources = pl.DataFrame({"source": [each.lesion for each in variants]})
    sources = sources.with_columns(case=pl.int_range(pl.len()))
    rows = sources.join(main.reference, ["case", "source"], maintain_order="left")["index"]
    table = _pair_table(variants).rename({"nudge": "case", "prediction": "source"})
    marks = main.predictions.select("case", "source", prediction="index")
    table = table.join(marks, ["case", "source"]).with_columns(
        reference=pl.lit(rows).gather("case")
    )
    sizes = table.select("size", "volume", index="reference").unique("index")
    reference = main.reference.update(sizes, on="index")
    pairs = main.pairs.update(table.select(*PAIR), on=["reference", "prediction"])
    return replace(copied, main=replace(main, reference=reference, pairs=pairs)), rows


def _nudged_pairs(
    package: Package, submission: Submission, outcomes: Outcomes, runner: Runner
) -> Iterator[_Nudged]:
    track = as_lesion_track(package.track)
    main = outcomes.main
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
            job = jobs[case]
            masks = masks_of(case)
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
        lesion = main.reference[index]
        near = main.predictions.gather(pairs["prediction"])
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


def _pair_table(nudged: list[_Nudged]) -> pl.DataFrame:
    """Every nudge's pairs, with the nudge's number and its lesion's new size."""
    number = np.repeat(np.arange(len(nudged)), [len(each.pairs["iou"]) for each in nudged])
    sizes = np.array([(each.nudge.size, each.nudge.volume) for each in nudged], float)[number]
    pairs = {
        name: np.concatenate([each.pairs[name] for each in nudged]) for name in nudged[0].pairs
    }
    columns = {"nudge": number, "size": sizes[:, 0], "volume": sizes[:, 1], **pairs}
    return pl.DataFrame(columns).fill_nan(None)


def _crossing_a_limit(
    track: LesionTrack, outcomes: Outcomes, nudged: list[_Nudged]
) -> list[_Nudged]:
    """The nudges that take a pair across its limit. Only these can flip an outcome."""
    if not nudged:
        return []
    table = _pair_table(nudged)
    table = table.hstack(
        outcomes.main.reference.select("dimensions", *track.compared).gather(table["reference"])
    )
    crossing = with_limits(track, table).filter(track.within_limit() != pl.col("within_limit"))
    return [nudged[at] for at in crossing["nudge"].unique(maintain_order=True)]
