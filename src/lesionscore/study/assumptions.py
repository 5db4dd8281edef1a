"""How far the score and the ranking move when each assumed value is varied."""

from collections.abc import Iterator, Mapping
from typing import Any, get_args

from msgspec.structs import replace

from lesionscore.matching.engine import rematched
from lesionscore.matching.outcomes import Outcomes
from lesionscore.rules.checks import CHOICES, faults
from lesionscore.rules.model import Miss, Rules, shown
from lesionscore.scoring.estimate import all_metrics, value_of
from lesionscore.tracks.registry import track_for

FACTORS = (0.8, 1.25)
# These only cut strata, or act on voxels, which are not read again.
WITHOUT_EFFECT = ("size_bounds", "pixel_size_bounds", "nsd_tolerance_mm")


def variations(rules: Rules) -> Iterator[tuple[str, str, str, Rules]]:
    """Each one's clause, what was varied, to what, and the rules that result."""
    for name, entry in rules.values.items():
        if entry.status == "assumed" and name not in WITHOUT_EFFECT:
            value = rules[name]
            others = (
                [choice for choice in CHOICES[name] if choice != value]
                if name in CHOICES
                else [_scaled(value, factor) for factor in FACTORS]
            )
            yield from (
                (entry.clause, name, shown(other), rules.with_value(name, other))
                for other in others
                if other != value
            )
    for edge in rules.graph:
        for label in get_args(Miss) if edge.status == "assumed" else ():
            if label != edge.miss:
                # A miss that is excluded stays excluded further down.
                below = {
                    other.end
                    for other in rules.graph
                    if label == "excluded" and edge in rules.path_to(other.end)
                }
                graph = [
                    replace(other, miss=label) if other is edge or other.end in below else other
                    for other in rules.graph
                ]
                yield edge.clause, f"{edge.start} → {edge.end}", label, replace(rules, graph=graph)
    for group in rules.score:
        for factor in FACTORS if group.status == "assumed" else ():
            score = [
                replace(other, weight=other.weight * factor) if other is group else other
                for other in rules.score
            ]
            yield (
                group.clause,
                f"weight of {group.name}",
                shown(group.weight * factor),
                replace(rules, score=score),
            )


def _scaled(value: Any, factor: float) -> Any:
    return (
        [_scaled(item, factor) for item in value]
        if isinstance(value, list)
        else round(value * factor, 6)
        if isinstance(value, float)
        else value
    )


def vary_assumptions(
    rules: Rules, models: Mapping[str, tuple[Outcomes, float | None]], metric: str
) -> list[dict[str, Any]]:
    """`models` gives each one's outcomes and operating threshold. The largest movement comes first."""

    def scores(under: Rules) -> dict[str, float]:
        track = track_for(under)
        again = {name: rematched(track, *model) for name, model in models.items()}
        return {
            name: value_of(all_metrics(track, outcomes)[metric], outcomes) or 0.0
            for name, outcomes in again.items()
        }

    def ranking(values: dict[str, float]) -> list[str]:
        return sorted(values, key=lambda name: -values[name])

    base, rows = scores(rules), []
    for clause, varied, value, other in variations(rules):
        if not any(faults(other, rules)):
            moved = scores(other)
            changes = {name: round(moved[name] - base[name], 12) + 0.0 for name in base}
            rows.append(
                {
                    "clause": clause,
                    "varied": varied,
                    "to": value,
                    "changes": changes,
                    "ranking_changes": ranking(moved) != ranking(base),
                }
            )
    return sorted(rows, key=lambda row: -max(map(abs, row["changes"].values())))
