"""A row for each label or structure of each case."""

import polars as pl

from lesionscore.matching.columns import REGION, with_declared
from lesionscore.matching.outcomes import MAIN_TASK, Outcomes
from lesionscore.metrics.definition import Definition
from lesionscore.report.cases.listing import Listing
from lesionscore.tracks.base import Track


def measured_columns(track: Track, outcomes: Outcomes) -> dict[str, Definition]:
    """The figures that the regions have, in the result's own units."""
    rows = outcomes.regions
    return {
        name: definition.in_unit(*outcomes.units)
        for name, definition in track.regions.columns().items()
        if name in rows.columns and rows[name].count()
    }


def region_listing(track: Track, outcomes: Outcomes) -> Listing:
    """The worst Dice of each label comes first, then the second worst of each, and so on."""
    columns = measured_columns(track, outcomes)
    cases = outcomes.cases.select("case", "case_id", "delivery", "problem")
    rows = with_declared(outcomes.regions, {**REGION, "dice": pl.Float64})
    rows = rows.filter(pl.col("empty").ne_missing("both")).join(
        cases, "case", maintain_order="left"
    )
    rows = rows.sort(
        pl.col("dice").rank("ordinal").over("label"), "dice", nulls_last=True, maintain_order=True
    )
    rows = rows.select(
        "case_id",
        "label",
        "empty",
        "delivery",
        "problem",
        "sketch",
        *columns,
        task=pl.lit(MAIN_TASK),
    )
    tasks: dict[str, dict[str, object]] = {MAIN_TASK: {"unit": outcomes.unit, "frames": False}}
    return Listing(rows, len(rows), tasks, is_fitted=True)
