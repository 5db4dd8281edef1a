"""Where a score's points are lost, and why (TOT-7). Every score is taken as 100 points."""

from collections.abc import Iterator, Mapping

import msgspec
import numpy as np
import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.matching.columns import PENALTY
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics import totals
from lesionscore.metrics.attribute_samples import Sample
from lesionscore.metrics.attributes import attribute_figures
from lesionscore.metrics.metric import Metric, Weights
from lesionscore.rules.model import Group
from lesionscore.scoring.results.scores import Scores
from lesionscore.scoring.steps.estimate import all_metrics
from lesionscore.study.mending import mended
from lesionscore.tracks.base import Track

FULL = 100.0
DETECTION = "detection"
NO_SCORE = Message("This result has no score from 0 to 1, so it loses no points.")


class Loss(msgspec.Struct, kw_only=True):
    """One metric. `lost` is `worth` × its shortfall, and is the sum of its three causes."""

    metric: str
    subject: str  # the attribute or finding, `detection`, or else the metric
    value: float | None
    worth: float
    lost: float
    not_delivered: float
    missed: float
    wrong: float  # found but wrong, or a false mark


class Losses(msgspec.Struct, kw_only=True):
    """The largest part is first. The parts add up to `lost`."""

    format: int = 1
    score: str
    points: float
    lost: float
    parts: list[Loss]

    @property
    def by_subject(self) -> dict[str, float]:
        """The largest is first."""
        sums: dict[str, float] = {}
        for part in self.parts:
            sums[part.subject] = sums.get(part.subject, 0) + part.lost
        return dict(sorted(sums.items(), key=lambda pair: -pair[1]))


def _worths(track: Track, groups: list[Group], points: Mapping[str, float]) -> dict[str, float]:
    """TOT-1: a group's weight is shared by those of its metrics that are tested."""
    worths: dict[str, float] = {}
    total = sum(group.weight for group in groups)
    for group in groups:
        names = [
            name
            for name in map(track.cited_as, group.metrics)
            if not np.isnan(points.get(name, np.nan))
        ]
        for name in names:
            worths[name] = worths.get(name, 0) + FULL * group.weight / total / len(names)
    return worths


def _of_authenticity(points: Mapping[str, float], lost: float) -> dict[str, float]:
    """1 − S is S × the mean of 1/x − 1, so each task has that share. Tasks at 0 share all."""
    scores = {f"{task}_score": points[f"{task}_score"] for task in totals.TASKS}
    shares = {name: float(value == 0) for name, value in scores.items()}
    if not any(shares.values()):
        shares = {name: 1 / value - 1 for name, value in scores.items()}
    return {name: lost * share / (sum(shares.values()) or 1) for name, share in shares.items()}


def _points(metrics: Mapping[str, Metric], names: list[str], cases: int) -> dict[str, float]:
    everyone = Weights.once_each(cases)
    return {
        name: float(totals.points_of(metrics[name], everyone)[0])
        for name in names
        if name in metrics
    }


def _subjects(track: Track, metrics: Mapping[str, Metric]) -> dict[str, str]:
    found = {name: each.definition.subject or name for name, each in metrics.items()}
    of_curves = ("MET-5", "MET-6", "MET-7")
    found |= {
        name: DETECTION
        for name, each in metrics.items()
        if each.definition.clause in of_curves or name.startswith(("cpm", "map"))
    }
    return found | {each.definition.name: each.attribute for each in attribute_figures(track.rules)}


def _never_given(scores: Scores, outcomes: Outcomes) -> Iterator[str]:
    yield from scores.undelivered
    yield from (
        f"{task}_score"
        for task in totals.FORGERY_SCORES
        if not outcomes.cases[f"{task}_probability"].count()
    )
    yield from [totals.DUPLICATE_SCORE.name] * outcomes.duplicates.is_empty()


def losses_of(track: Track, outcomes: Outcomes, scores: Scores) -> Losses:
    """Of the total score, or else the clinical score, or else the headline metric.

    A cause gets what mending it gains, in this order: what was not delivered, misses, and the rest.
    """
    metrics = all_metrics(track, outcomes)
    values = scores.values
    score = next(
        (name for name in ("total_score", "clinical_score") if values.get(name) is not None), None
    )
    groups = track.rules.score
    if score is None:
        # Without a clinical score, the headline has all the points.
        score = scores.headline
        if score not in metrics or not metrics[score].definition.fits_a_score:
            raise WrongUsage(NO_SCORE)
        groups = [Group(name=score, weight=1, metrics=[score])]
    names = [track.cited_as(name) for group in groups for name in group.metrics]
    names += [f"{task}_score" for task in totals.TASKS] * (score == "total_score")
    now = _points(metrics, names, len(outcomes.cases))
    worths = _worths(track, groups, now)
    lost: dict[str, float] = {}
    if score == "total_score":
        authenticity = _points(metrics, ["authenticity_score"], len(outcomes.cases))[
            "authenticity_score"
        ]
        weight = float(totals.authenticity_weight(track.rules.shared, np.array(authenticity)))
        worths = {name: worth * (1 - weight) for name, worth in worths.items()}
        lost = _of_authenticity(now, FULL * weight * (1 - authenticity))
    lost |= {name: worth * (1 - now[name]) for name, worth in worths.items()}
    # The three forgery tasks share their weight through a harmonic mean.
    of_forgery = (FULL - sum(worths.values())) / len(totals.TASKS)

    stages = [now]
    for also_misses in (False, True):
        better = all_metrics(track, mended(track, outcomes, also_misses=also_misses))
        stages.append(_points(better, names, len(outcomes.cases)))
    subjects = _subjects(track, metrics)
    never_given = set(_never_given(scores, outcomes))
    parts = []
    for name, its_loss in lost.items():
        # fmax passes over a figure that mending leaves undefined.
        rising = np.fmax.accumulate([each.get(name, np.nan) for each in stages]).clip(max=1)
        shares = np.diff([*rising, 1.0]) / (1 - now[name]) if now[name] < 1 else np.zeros(3)
        if subjects[name] in never_given:
            shares = np.array([1.0, 0, 0])
        not_delivered, missed, wrong = (its_loss * shares).tolist()
        parts.append(
            Loss(
                metric=name,
                subject=subjects[name],
                value=values.get(name),
                worth=worths.get(name, of_forgery),
                lost=its_loss,
                not_delivered=not_delivered,
                missed=missed,
                wrong=wrong,
            )
        )
    total = sum(lost.values())
    return Losses(
        score=score,
        points=FULL - total,
        lost=total,
        parts=sorted(parts, key=lambda part: -part.lost),
    )


def lesions_behind(track: Track, outcomes: Outcomes, subject: str) -> pl.DataFrame:
    """The side, case and id of each lesion that has cost an attribute, or else detection."""
    main = outcomes.main
    keys = "case_id", "lesion_id"
    rules = track.rules
    rows = main.lesions.filter(outcome="fn")
    false = main.predictions.filter(outcome="fp")
    if subject in rules.attributes:
        false = false.clear()
        rows = main.reference.filter(pl.col(PENALTY + subject) != "excluded")
        if subject in rules.delivered:
            rows = rows.filter(Sample(rules, subject, rows, main.predictions).is_wrong)
    sides = {"reference": rows, "prediction": false}
    return pl.concat(each.select(*keys, side=pl.lit(side)) for side, each in sides.items())
