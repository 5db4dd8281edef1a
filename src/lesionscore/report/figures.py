"""A result's metrics, arranged for reading: in pairs (MET-13), with the SAFE figures apart."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import get_args

from lesionscore.metrics.definition import MEDIAN, NONEMPTY, Family
from lesionscore.metrics.figure import Figure, Figures
from lesionscore.report.context import Context
from lesionscore.scoring.results.scores import Scores

# Beside the headline, the first of these that a result has sums up its detection.
DETECTION_SUMMARIES = ("map", "cpm")


@dataclass(frozen=True)
class Column:
    """One metric across the strata. It has its own axis, so different quantities never mix."""

    name: str
    figures: list[Figure | None]
    penalties: Collection[int] = ()  # the rows whose mean distance holds any

    @property
    def axis(self) -> tuple[float, float]:
        return axis_of(self.figures)


def axis_of(figures: Sequence[Figure | None]) -> tuple[float, float]:
    """The two ends of an axis: 0 to 1, or wider if a value or an interval needs it."""
    ends = [
        end
        for figure in filter(None, figures)
        for end in (figure.value, figure.ci_low, figure.ci_high)
        if end is not None
    ]
    return min([0.0, *ends]), max([1.0, *ends])


@dataclass(frozen=True)
class PairTable:
    """Metrics by stratum. Each row is named by the stratum's column and value."""

    rows: list[tuple[str | None, str | None]]  # a stratum's column and value; None for all cases
    columns: list[Column]


@dataclass(frozen=True)
class FamilyTable:
    """The figures of one family of metrics, and their unit."""

    family: Family
    unit: str
    figures: Figures


def _summaries(scores: Scores) -> list[str]:
    detection = next((name for name in DETECTION_SUMMARIES if name in scores.metrics), None)
    return list(dict.fromkeys(filter(None, [scores.headline, detection])))


def _beside_a_finding(lead: Figure | None) -> list[str]:
    endings = ("sensitivity", "specificity", "accuracy", "macro_auc", "error")
    return [f"{lead.subject}_{ending}" for ending in endings] if lead and lead.subject else []


def tiles(scores: Scores) -> list[str]:
    """The metrics at the top of the page."""
    lead = scores.headline_figure
    values = scores.values
    names = [
        scores.headline,
        "total_score",
        "clinical_score",
        *_summaries(scores),
        "sensitivity",
        "ppv",
        lead and lead.partner,
        *_beside_a_finding(lead),
    ]
    return list(dict.fromkeys(name for name in names if name and values.get(name) is not None))


def _column(name: str, overall: Figures, rows: Sequence[Figures]) -> Column:
    """A mean distance holds penalties where it rests on more than its `_nonempty` mean does."""
    figures = [row.get(name) for row in rows]
    if not {name + MEDIAN, name + NONEMPTY} <= overall.keys():
        return Column(name, figures)
    measured = [row.get(name + NONEMPTY) for row in rows]
    penalties = [
        at
        for at, (figure, without) in enumerate(zip(figures, measured, strict=True))
        if figure
        and figure.value is not None
        and (without is None or without.value != figure.value)
    ]
    return Column(name, figures, penalties)


def pair_tables(scores: Scores) -> list[PairTable]:
    """Each metric that has a partner, beside it, over all cases and in each stratum."""
    metrics = scores.metrics
    strata = [
        (by, value, part.metrics)
        for by, values in scores.strata.items()
        for value, part in values.items()
    ]
    groups = [
        [name, figure.partner] if figure.partner in metrics else [name]
        for name, figure in metrics.items()
        if figure.partner and figure.value is not None
    ]
    paired = {name for group in groups for name in group}
    if strata and (summaries := [name for name in _summaries(scores) if name not in paired]):
        groups.append(summaries)
    # What the top of the page shows comes first.
    leading = tiles(scores)
    groups.sort(key=lambda names: names[0] not in leading)
    tables = []
    for names in groups:
        rows = [
            (None, None, metrics),
            *(row for row in strata if any(name in row[2] for name in names)),
        ]
        columns = [_column(name, metrics, [figures for *_, figures in rows]) for name in names]
        if len(rows) > 1:
            tables.append(PairTable([(by, value) for by, value, _ in rows], columns))
    return tables


def family_tables(metrics: Figures, without: Collection[str] = ()) -> list[FamilyTable]:
    """Tables that each hold one unit. COCO's figures and the SAFE ones stand apart (MET-6)."""
    tables: dict[tuple[Family, str], Figures] = {}
    for name, figure in metrics.items():
        if name not in without:
            tables.setdefault((figure.family, figure.unit), {})[name] = figure
    ordered = sorted(tables.items(), key=lambda item: get_args(Family).index(item[0][0]))
    return [FamilyTable(family, unit, figures) for (family, unit), figures in ordered]


def versions_column(scores: Scores, context: Context) -> Column:
    """The headline metric at each revision of the model."""
    name = scores.headline or ""
    return Column(name, [entry.metrics.get(name) for entry in context.versions])


def delivery_failures(scores: Scores, context: Context) -> list[tuple[str | None, str, int]]:
    """The counts of missing and invalid cases that are not 0, each after its revision, if any."""
    counted: list[tuple[str | None, dict[str, int]]] = [(None, scores.counts)]
    if len(context.versions) > 1:
        counted = [(entry.rev[:10], entry.counts) for entry in context.versions]
    return [
        (revision, name, counts[name])
        for revision, counts in counted
        for name in ("missing_cases", "invalid_cases")
        if counts.get(name)
    ]
