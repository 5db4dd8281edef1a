"""The scores of labels and structures in each case, and their means."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import msgspec
import polars as pl

from lesionscore.matching.columns import REGION
from lesionscore.matching.outcomes import cases_of
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.mask_metrics import MASK_METRICS, measure_masks
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap

# The labels that make up each region. None stands for all of them.
Regions = Mapping[str, Sequence[int] | None]


class RegionScores(msgspec.Struct, frozen=True):
    """One label or structure in one case."""

    label: str
    values: dict[str, float]
    empty: Literal["reference", "prediction"] | None
    size: float  # the reference's volume, or its area in 2-D


def regions_of(
    reference: "LabelMap",
    prediction: "LabelMap",
    labels: Sequence[int],
    groups: Mapping[str, Sequence[int]],
) -> Regions:
    """The named labels, or without any every label found; then the groups."""
    scored = labels or sorted({*reference.masks, *prediction.masks})
    return {**{str(label): [label] for label in scored}, **groups}


def score_regions(
    reference: "LabelMap", prediction: "LabelMap", regions: Regions, tolerance: float
) -> list[RegionScores]:
    """Every mask metric, for each region that either side has."""
    rows = []
    for name, labels in regions.items():
        truth, predicted = reference.select(labels), prediction.select(labels)
        values = measure_masks(truth, predicted, tolerance)
        if not values:
            continue
        empty: Literal["reference", "prediction"] | None = None
        if not truth.voxels:
            empty = "reference"
        elif not predicted.voxels:
            empty = "prediction"
        rows.append(RegionScores(name, values, empty, truth.extent))
    return rows


def region_table(
    rows_by_case: Mapping[int, Sequence[RegionScores]], labels: Sequence[str] = ()
) -> pl.DataFrame:
    """A row for each case and label. Where neither side has the label, it has no values (MET-4)."""
    schema = {"case": pl.Int64, "label": pl.String, **dict.fromkeys(MASK_METRICS, pl.Float64)}
    found = pl.DataFrame(
        [
            {"case": case, "label": row.label, "empty": row.empty, "size": row.size, **row.values}
            for case, rows in rows_by_case.items()
            for row in rows
        ],
        {**schema, **REGION},
    )
    # Labels come in the order of their numbers, and named groups after them.
    names = sorted(
        {*found["label"], *labels}, key=lambda name: (not name.isdigit(), name.zfill(10))
    )
    cases = pl.DataFrame({"case": sorted(rows_by_case)}, {"case": pl.Int64})
    every = cases.join(
        pl.DataFrame({"label": names}, {"label": pl.String}),
        how="cross",
        maintain_order="left_right",
    )
    table = every.join(found, ["case", "label"], "left", maintain_order="left")
    both_empty = pl.col("size").is_null()
    return table.with_columns(empty=pl.when(both_empty).then(pl.lit("both")).otherwise("empty"))


def region_definitions(prefix: str, names: Sequence[str] = ()) -> dict[str, Definition]:
    """Every mask metric for one region, or those named, by their column.

    >>> region_definitions("gland_", ["dice"])["dice"].partner
    'gland_hd95_mm'
    """
    return {name: MASK_METRICS[name].definition.prefixed(prefix) for name in names or MASK_METRICS}


def region_metrics(
    rows: pl.DataFrame, definitions: Mapping[str, Definition], unit: str
) -> list[Metric]:
    """Means over the cases where either side has the region. A total miss stays in.

    A result from before a metric existed has no column for it, and so no mean.
    """
    scored = rows.filter(pl.col("empty").ne_missing("both"))
    case = cases_of(scored)
    return [
        Metric(definition.in_unit(unit), mean(case, scored[column].to_numpy()), case)
        for column, definition in definitions.items()
        if column in scored.columns
    ]


def label_metrics(table: pl.DataFrame, unit: str) -> list[Metric]:
    """The means of every label, named `label_<value>_<metric>`."""
    return [
        metric
        for (label,), rows in table.partition_by("label", as_dict=True).items()
        for metric in region_metrics(rows, region_definitions(f"label_{label}_"), unit)
    ]


def matched_definition(column: str) -> Definition:
    """A mask metric's mean over the matched pairs of a lesion track."""
    return replace(MASK_METRICS[column].definition.prefixed("matched_"), partner=None)


def empty_counts(table: pl.DataFrame) -> dict[str, int]:
    """How many rows had an empty reference, an empty prediction, or both."""
    sides = ("reference", "prediction", "both")
    return {f"empty_{side}": int((table["empty"] == side).sum()) for side in sides}
