"""How far the score and the ranking move when each assumed value is varied."""

from collections.abc import Iterator, Mapping
from dataclasses import replace as replace_fields
from typing import NamedTuple, get_args, get_type_hints

import msgspec
from msgspec.structs import replace

from lesionscore.errors import Rejected
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.rules.checks import faults
from lesionscore.rules.loading import released_rules
from lesionscore.rules.model import Miss, Rules, Setting, shown
from lesionscore.rules.values import SharedValues
from lesionscore.scoring.steps.estimate import all_metrics, value_of
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.registry import checked_track

FACTORS = (0.8, 1.25)
# These only cut strata, or act on voxels, which are not read again.
WITHOUT_EFFECT = ("size_bounds", "pixel_size_bounds", "area_bounds", "nsd_tolerance_mm", "headline")


class Variation(NamedTuple):
    """The rules with one assumption changed."""

    clause: str
    varied: str
    to: str
    rules: Rules


class VariedAssumption(msgspec.Struct):
    """What changing one assumption does to the scores and the ranking."""

    clause: str
    varied: str
    to: str
    changes: dict[str, float]  # of each model's score
    ranking_changes: bool


def variations(track: Track) -> Iterator[Variation]:
    """Each assumed number times 0.8 and 1.25, and every other assumed choice and penalty."""
    rules = track.rules
    types = get_type_hints(SharedValues) | get_type_hints(track.values_type)
    for name, entry in rules.values.items():
        if entry.status == "assumed" and name not in WITHOUT_EFFECT:
            others = [_scaled(entry.value, factor) for factor in FACTORS]
            for other in get_args(types[name]) if isinstance(entry.value, str) else others:
                if other != entry.value:
                    yield Variation(
                        entry.clause, name, shown(other), rules.with_values({name: other})
                    )
    for edge in (edge for edge in rules.graph if edge.status == "assumed"):
        for label in (label for label in get_args(Miss) if label != edge.miss):
            changed = {edge.end}
            if label == "excluded":
                # A miss that is excluded stays excluded further down.
                changed = {other.end for other in rules.graph if edge in rules.path_to(other.end)}
            graph = [
                replace(other, miss=label) if other.end in changed else other
                for other in rules.graph
            ]
            yield Variation(
                edge.clause, f"{edge.start} → {edge.end}", label, rules.varied(graph=graph)
            )
    for group in (group for group in rules.score if group.status == "assumed"):
        for weight in (group.weight * factor for factor in FACTORS):
            score = [
                replace(other, weight=weight) if other is group else other for other in rules.score
            ]
            yield Variation(
                group.clause,
                Message("weight of {group}", group=group.name),
                shown(weight),
                rules.varied(score=score),
            )


def _scaled(value: Setting, factor: float) -> Setting:
    if isinstance(value, list):
        return [item if isinstance(item, str) else round(item * factor, 6) for item in value]
    return round(value * factor, 6) if isinstance(value, float) else value


def _loading(rules: Rules) -> Track | None:
    """None where a variation gives rules that make no sense, such as an IoU over 1."""
    try:
        return None if any(faults(rules, released_rules(rules.track))) else checked_track(rules)
    except Rejected:
        return None


def _under_other_rules(track: Track, outcomes: Outcomes) -> Outcomes:
    if isinstance(track, LesionTrack):
        return track.matched_again(outcomes, outcomes.threshold)
    return replace_fields(outcomes)  # a copy has none of the metrics that were worked out


def vary_assumptions(
    track: Track, models: Mapping[str, Outcomes], metric: str
) -> list[VariedAssumption]:
    """The change in each model's `metric`, with the largest movement first."""

    def scores(under: Track) -> dict[str, float]:
        again = {name: _under_other_rules(under, outcomes) for name, outcomes in models.items()}
        return {
            name: value_of(all_metrics(under, rematched)[metric], rematched) or 0.0
            for name, rematched in again.items()
        }

    def ranking(values: dict[str, float]) -> list[str]:
        return sorted(values, key=lambda name: -values[name])

    base = scores(track)
    rows = []
    for clause, varied, value, rules in variations(track):
        if other := _loading(rules):
            moved = scores(other)
            changes = {name: round(moved[name] - base[name], 12) + 0.0 for name in base}
            rows.append(
                VariedAssumption(clause, varied, value, changes, ranking(moved) != ranking(base))
            )
    return sorted(rows, key=lambda row: -max(map(abs, row.changes.values())))
