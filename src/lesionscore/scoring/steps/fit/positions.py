"""The usual mistakes in points, boxes and polygons, each tried under the track's own rule."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product

import numpy as np
import polars as pl

from lesionscore.errors import Rejected
from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats
from lesionscore.geometry.boxes import BOX_3D
from lesionscore.inputs.tables.units import Mover, in_mm, moved
from lesionscore.matching import columns
from lesionscore.matching.candidates import build_scene
from lesionscore.matching.engine import match_scene
from lesionscore.matching.outcomes import Matched
from lesionscore.messages import Message
from lesionscore.scoring.steps.fit.slip import (
    BY_LUCK,
    LEAST_LESIONS,
    SUSPECT_BELOW,
    Slip,
    is_enough,
    spread_over,
)
from lesionscore.scoring.steps.fit.spaces import centres_of
from lesionscore.tracks.lesions import LesionTrack

SAMPLE_CASES = 30
SAMPLE_LESIONS = 400
MARKS_A_CASE = 100  # the most confident; more where a case has many lesions
LEAST_SCALING = 1.05
Trial = tuple[Slip, pl.DataFrame]


def misplaced(
    track: LesionTrack, cases: pl.DataFrame, reference: pl.DataFrame, marks: pl.DataFrame
) -> Slip | None:
    """The mistake that would find the most, if that is enough. `cases` are those delivered."""
    reference, marks = sample_of(cases, reference, marks)
    total = int((~reference["ignore"]).sum())
    if total < LEAST_LESIONS or marks.is_empty():
        return None
    cases = cases.filter(pl.col("case_id").is_in(reference["case_id"].implode()))
    trials = list(_trials(track, cases, reference, marks))
    matched = matched_trials(track, reference, [*(rows for _, rows in trials), marks])
    *found, as_given = _found_by_trial(matched, len(trials) + 1)
    best = int(np.argmax(found))
    # Marks that are in their place may still find nothing, if their cases are invalid.
    if as_given >= SUSPECT_BELOW * total or not is_enough(found[best], total, LEAST_LESIONS):
        return None
    slip, rows = trials[best]

    # Marks that are sprayed over the image would find as much a few lesions' widths away.
    reach = matched.found.select(
        pl.max_horizontal(
            "distance_limit",
            pl.col("x_max") - pl.col("x_min"),
            pl.col("y_max") - pl.col("y_min"),
            1.0,
        ).median()
    ).item()
    shifts = [shift for shift in product((-2.5 * reach, 0, 2.5 * reach), repeat=2) if any(shift)]
    beside = [_through(rows, np.eye(3), (*shift, 0)) for shift in shifts]
    by_luck = int(_found_by_trial(matched_trials(track, reference, beside), len(beside)).sum())
    if _chance_of(int(found[best]), total, by_luck, total * len(beside)) > BY_LUCK:
        return None
    return slip.finding(int(found[best]), total)


def _chance_of(hits: int, tries: int, other_hits: int, other_tries: int) -> float:
    """Fisher's exact test: that so many of all the hits fall on the first tries."""
    every = hits + other_hits
    ways = sum(
        math.comb(tries, k) * math.comb(other_tries, every - k)
        for k in range(hits, min(every, tries) + 1)
    )
    return ways / math.comb(tries + other_tries, every)


def sample_of(
    cases: pl.DataFrame, reference: pl.DataFrame, marks: pl.DataFrame, *, whole: bool = False
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both sides of some of the `cases` that have a lesion, or with `whole` of them all."""
    lesions = reference.filter(
        ~pl.col("ignore"), pl.col("case_id").is_in(cases["case_id"].implode())
    )
    names = sorted(set(lesions["case_id"]))
    each = max(len(lesions) // max(len(names), 1), 1)
    is_sampled = pl.col("case_id").is_in(
        names if whole else spread_over(names, min(SAMPLE_CASES, SAMPLE_LESIONS // each + 1))
    )
    marks = marks.filter(is_sampled, pl.col("geometry") != "mask").with_columns(
        pl.col("confidence").fill_null(0)
    )
    rank = pl.col("confidence").rank("ordinal", descending=True).over("case_id")
    marks = marks.filter(rank <= max(MARKS_A_CASE, 3 * each))
    return reference.filter(is_sampled), columns.with_declared(marks, columns.SHAPE)


def matched_trials(
    track: LesionTrack, reference: pl.DataFrame, trials: Sequence[pl.DataFrame]
) -> Matched:
    """All trials at once, each on its own copy of the cases."""

    def copies(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(
            rows.with_columns(case_id=f"{number}/" + pl.col("case_id"), trial=number)
            for number, rows in enumerate(tables)
        )

    lesions = copies([reference] * len(trials))
    is_solid = pl.all_horizontal(
        (pl.col(high) > pl.col(low)).fill_null(True)
        for low, high in zip(BOX_3D[:3], BOX_3D[3:], strict=True)
    )
    cases = lesions.select(pl.col("case_id").unique().sort())
    cases = cases.with_columns(case=pl.int_range(pl.len()), delivery=pl.lit("delivered"))
    return match_scene(
        track, build_scene(track, cases, lesions, copies(trials).filter(is_solid)), None
    )


def _found_by_trial(matched: Matched, trials: int) -> np.ndarray:
    return np.bincount(matched.found["trial"].to_numpy(), minlength=trials)


def _through(
    marks: pl.DataFrame, matrix: Floats, offset: Sequence[float] = (0, 0, 0)
) -> pl.DataFrame:
    affine = np.column_stack([matrix, offset])
    maps = {3: affine[None], 2: affine[None, :2][:, :, [0, 1, 3]]}
    return moved(marks, Mover(pl.repeat("", len(marks), eager=True), pl.Series([""]), maps))


def _trials(
    track: LesionTrack, cases: pl.DataFrame, reference: pl.DataFrame, marks: pl.DataFrame
) -> Iterator[Trial]:
    rank = 3 if marks.select(pl.coalesce("z", "z_min").is_not_null().any()).item() else 2
    if track.units == "mm":
        cause = Message("the predictions have x and y negated, as in RAS where LPS is meant")
        ras = Slip(cause, Message("negate x and y"), "--prediction-coordinates ras")
        yield ras, _through(marks, np.diag([-1.0, -1, 1]))
        with suppress(Rejected):
            cause = Message("the predictions are in pixels or voxel indices, and not in mm")
            indices = Slip(
                cause,
                Message("write `units: px` in submission.yaml"),
                "--prediction-coordinates voxel",
            )
            yield indices, in_mm(marks, cases, reference)
    for first, second in [(0, 1), (0, 2), (1, 2)][: 1 if rank == 2 else 3]:
        order = [
            second if axis == first else first if axis == second else axis for axis in range(3)
        ]
        names = {"first": "xyz"[first], "second": "xyz"[second]}
        cause = Message("the predictions have {first} and {second} swapped", **names)
        yield Slip(cause, Message("swap those columns")), _through(marks, np.eye(3)[order])
    yield from _estimated_trials(reference, marks, rank)
    yield from _counted_from_one(track, cases, marks, rank)
    if (marks["geometry"] == "box").any():
        yield from _box_trials(marks)


def _estimated_trials(reference: pl.DataFrame, marks: pl.DataFrame, rank: int) -> Iterator[Trial]:
    """The image's size and spacing are seldom known, so the lesions have to show them."""
    lesions, predictions = map(centres_of, (reference, marks))
    is_apart = reference["case_id"].to_numpy()[:, None] != marks["case_id"].to_numpy()
    lesions = lesions[~is_apart.all(axis=1)]
    is_apart = is_apart[~is_apart.all(axis=1)]

    def nearest_by(ours: Floats, theirs: Floats) -> Floats:
        gaps = np.linalg.norm(ours[:, None] - theirs, axis=2)
        return np.asarray(predictions[np.where(is_apart, np.inf, gaps).argmin(axis=1)])

    for axis in range(rank):
        partners = nearest_by(np.delete(lesions, axis, 1), np.delete(predictions, axis, 1))
        if not _is_better_than_a_shift(lesions[:, axis], partners[:, axis], -1):
            continue
        offset = np.eye(3)[axis] * np.median(lesions[:, axis] + partners[:, axis])
        cause = Message("the predictions' {axis} axis runs the other way", axis="xyz"[axis])
        fix = Message(
            "write {offset:.4g} − {axis} in its place", offset=offset[axis], axis="xyz"[axis]
        )
        yield Slip(cause, fix), _through(marks, np.diag(1 - 2 * np.eye(3)[axis]), offset.tolist())

    lengths = [
        np.linalg.norm(each, axis=1, keepdims=True).clip(1e-9) for each in (lesions, predictions)
    ]
    partners = nearest_by(lesions / lengths[0], predictions / lengths[1])
    factor = float(np.median(lengths[0][:, 0] / np.linalg.norm(partners, axis=1).clip(1e-9)))
    if (
        1e-4 < factor < 1e4
        and abs(math.log(factor)) > math.log(LEAST_SCALING)
        and _is_better_than_a_shift(lesions, partners, factor)
    ):
        cause = Message(
            "the predictions are at another scale, as in other units or on a resized image"
        )
        yield (
            Slip(cause, Message("multiply them by about {factor:.4g}", factor=factor)),
            _through(marks, np.eye(3) * factor),
        )


def _is_better_than_a_shift(lesions: Floats, partners: Floats, factor: float) -> bool:
    """Where all lesions lie at one place, any steady miss could pass for a mirror or a scale."""

    def scatter(gaps: Floats) -> float:
        return float(np.median(np.abs(gaps - np.median(gaps, axis=0)), axis=0).sum())

    return 2 * scatter(lesions - factor * partners) + ROUNDING_SLACK < scatter(lesions - partners)


def _counted_from_one(
    track: LesionTrack, cases: pl.DataFrame, marks: pl.DataFrame, rank: int
) -> Iterator[Trial]:
    slip = Slip(
        Message("the predictions are one slice or frame off, as when those are counted from 1"),
        Message("count slices and frames as the reference does"),
    )
    for step in (-1, 1):
        if track.has_frames:
            yield slip, marks.with_columns(pl.col("frame") + step)
        elif rank == 3 and (track.units == "px" or cases["spacing_z"].count()):
            of_case = pl.col("case_id").replace_strict(
                cases["case_id"], cases["spacing_z"], return_dtype=pl.Float64
            )
            thickness = of_case.fill_null(0.0) if track.units == "mm" else 1.0
            yield slip, marks.with_columns(pl.col("z", "z_min", "z_max") + step * thickness)


def _box_trials(marks: pl.DataFrame) -> Iterator[Trial]:
    ends = [(pl.col(low), pl.col(high)) for low, high in zip(BOX_3D[:3], BOX_3D[3:], strict=True)]
    cause = Message(
        "the predicted boxes give a width and a height in the place of their far corner"
    )
    yield (
        Slip(cause, Message("add the near corner to each")),
        marks.with_columns(high + low for low, high in ends),
    )
    cause = Message(
        "the predicted boxes give their far corner in the place of a width and a height"
    )
    yield (
        Slip(cause, Message("subtract the near corner from each")),
        marks.with_columns(high - low for low, high in ends),
    )
    cause = Message("the predicted boxes give their centre in the place of their near corner")
    shifted = (end - (high - low) / 2 for low, high in ends for end in (low, high))
    yield Slip(cause, Message("subtract half of each side")), marks.with_columns(shifted)
