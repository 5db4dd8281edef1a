"""The scores of labels and structures in each case, and their means."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import msgspec
import numpy as np
import polars as pl

from lesionscore.matching.columns import REGION
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.messages import Message
from lesionscore.metrics import agreement
from lesionscore.metrics.case_means import (
    NEVER_BOTH,
    CaseValues,
    Units,
    both_present,
    median_beside,
    worst_of,
)
from lesionscore.metrics.definition import AMOUNTS, LENGTH, MEDIAN, NONEMPTY, NOT_TESTED, Definition
from lesionscore.metrics.mask_metrics import MASK_METRICS, measure_masks
from lesionscore.metrics.metric import Compute, Metric
from lesionscore.metrics.summaries import mean, mean_of_defined, median

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap, Mask

# The labels that make up each region. None stands for all of them.
Regions = Mapping[str, Sequence[int] | None]
WITHOUT_A_SIDE = {
    "reference": Message("no reference has it"),
    "prediction": Message("no prediction has it"),
}


class RegionScores(msgspec.Struct, frozen=True):
    """One label or structure in one case."""

    label: str
    values: dict[str, float]
    empty: Literal["reference", "prediction", "both"] | None
    size: float | None  # the reference's volume, or its area in 2-D; None if both are empty
    sketch: str | None = None
    is_cut: bool = False  # its sketch was made smaller, to fit into its case's share

    @classmethod
    def of(
        cls, label: str, values: dict[str, float], truth: "Mask", predicted: "Mask"
    ) -> "RegionScores":
        """The scores of two masks, with which of them is empty."""
        from lesionscore.geometry.sketch import sketch_of

        if not truth.voxels + predicted.voxels:
            return cls(label, values, "both", None)
        sketch = sketch_of([truth, predicted])
        if not truth.voxels:
            return cls(label, values, "reference", 0.0, sketch)
        return cls(label, values, None if predicted.voxels else "prediction", truth.extent, sketch)


def region_masks(
    reference: "LabelMap",
    prediction: "LabelMap | None",
    labels: Sequence[int] | None,
    ignored: "Mask | None",
) -> "tuple[Mask, Mask]":
    """Each side's union of some labels, without the ignored voxels."""
    truth = reference.select(labels)
    predicted = prediction.select(labels) if prediction else truth.on_slices([])
    return (truth.without(ignored), predicted.without(ignored)) if ignored else (truth, predicted)


def score_regions(
    reference: "LabelMap",
    prediction: "LabelMap | None",
    regions: Regions,
    tolerances: Mapping[str, float],
    ignored: "Mask | None" = None,
    columns: tuple[str, ...] = (),
) -> list[RegionScores]:
    """The mask metrics, for each region that either side has."""
    rows = []
    for name, labels in regions.items():
        masks = region_masks(reference, prediction, labels, ignored)
        if values := measure_masks(*masks, tolerances[name], columns, ignored):
            rows.append(RegionScores.of(name, values, *masks))
    return rows


def region_table(
    rows_by_case: Mapping[int, Sequence[RegionScores]],
    labels: Sequence[str],
    columns: Sequence[str],
) -> pl.DataFrame:
    """A row for each case and label. Where neither side has the label, it has no values (MET-4)."""
    schema = {"case": pl.Int64, "label": pl.String, **dict.fromkeys(columns, pl.Float64)}
    found = pl.DataFrame(
        [
            {"case": case, **msgspec.structs.asdict(row), **row.values}
            for case, rows in rows_by_case.items()
            for row in rows
        ],
        {**schema, **REGION},
    )
    # Labels come in the order of their numbers, and named ones after them, as they were listed.
    names = list(dict.fromkeys([*labels, *sorted(set(found["label"]))]))
    names.sort(key=lambda name: int(name) if name.isdecimal() else math.inf)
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


def volume_definitions(prefix: str) -> list[Definition]:
    """Those of the agreement of one region's volumes."""
    return [definition.prefixed(prefix) for definition in agreement.AGREEMENT]


def region_rows(outcomes: Outcomes) -> pl.DataFrame:
    """The regions, each with the `missed_distance` that an empty mask gets in its case."""
    rows = outcomes.regions
    return rows.with_columns(missed_distance=outcomes.cases["diagonal"].gather(rows["case"]))


def region_metrics(
    rows: pl.DataFrame, definitions: Mapping[str, Definition], units: Units
) -> list[Metric]:
    """Means over the cases where either side has the region. A total miss stays in (MET-4).

    Where a mean holds such rows, the mean without them follows it. A distance also has its median.
    A result from before a metric existed has no column for it, and so no mean.
    """
    rows = rows.filter(pl.col("empty").ne_missing("both"))
    metrics = []
    for column, definition in definitions.items():
        if column not in rows.columns:
            continue
        needs = MASK_METRICS[column].needs
        counted = rows.filter(pl.col("empty").ne_missing(needs)) if needs else rows
        values = CaseValues.of(counted, column)
        reason = WITHOUT_A_SIDE[needs] if needs and len(rows) else NOT_TESTED
        metrics.append(values.mean(definition, units, reason))
        if not values.is_whole.all() and definition.unit not in AMOUNTS:
            metrics.append(values.nonempty_mean(definition, units))
        if definition.unit == LENGTH:
            metrics.append(values.median(definition, units, reason))
    return metrics


def volume_agreement(rows: pl.DataFrame, prefix: str, units: Units) -> list[Metric]:
    """MET-16, over the cases where either side has the region."""
    if "volume_error_ml" not in rows.columns:
        return []
    rows = rows.drop_nulls("volume_error_ml")
    cases = cases_of(rows)
    (truth, predicted) = rows["reference_ml", "prediction_ml"].to_numpy().T
    definitions = [each.in_unit(*units) for each in volume_definitions(prefix)]
    return agreement.agreement_metrics(definitions, cases, truth, predicted)


def mean_definition(column: str) -> Definition:
    """Of a mask metric's mean over labels.

    >>> mean_definition("dice").partner
    'mean_hd95_mm'
    """
    return replace(MASK_METRICS[column].definition.prefixed("mean_"), clause="MET-19")


def mean_over_labels(table: pl.DataFrame, columns: Sequence[str], units: Units) -> list[Metric]:
    """MET-19: the mean, over the labels that the reference has, of each label's mean.

    A label that only predictions have is left out, so one stray voxel cannot halve it. It is
    undefined if the reference is empty everywhere.
    """
    rows = table.filter(pl.col("empty").ne_missing("both"))
    in_reference = pl.col("empty").ne_missing("reference")
    rows = rows.filter(in_reference.any().over("label"))
    whole = rows.filter(pl.col("empty").is_null()).with_columns(missed_distance=None)
    metrics = [_over_labels(rows, column, "", units) for column in columns]
    if len(whole) < len(rows):
        penalised = [column for column in columns if mean_definition(column).unit not in AMOUNTS]
        metrics += [_over_labels(whole, column, NONEMPTY, units) for column in penalised]
    distances = [column for column in columns if mean_definition(column).unit == LENGTH]
    return metrics + [_over_labels(rows, column, MEDIAN, units) for column in distances]


def _over_labels(rows: pl.DataFrame, column: str, ending: str, units: Units) -> Metric:
    """The mean of one figure of each label: its mean, or what the `ending` of its name says."""
    rows = rows.drop_nulls(column)
    definition = mean_definition(column)
    summary = median if ending == MEDIAN else mean

    def of_label(label_rows: pl.DataFrame) -> Compute:
        compute = summary(cases_of(label_rows), label_rows[column].to_numpy())
        labelled = cases_of(label_rows.filter(pl.col("empty").ne_missing("reference")))
        return lambda weights: np.where(weights.total(labelled) > 0, compute(weights), np.nan)

    values = CaseValues.of(rows, column)
    worst = worst_of(definition, values.cases, values.values, values.missed)
    if ending == NONEMPTY:
        definition = both_present(definition)
    elif ending == MEDIAN:
        definition = median_beside(definition)
        worst = None
    labels = rows.partition_by("label")
    return Metric(
        definition.in_unit(*units),
        mean_of_defined(list(map(of_label, labels))),
        np.unique(cases_of(rows)),
        NEVER_BOTH if ending == NONEMPTY else Message("the reference has no label"),
        parts=list(map(cases_of, labels)),
        mean_of=[f"label_{label['label'][0]}_{column}{ending}" for label in labels],
        worst=worst,
    )


def label_metrics(table: pl.DataFrame, units: Units) -> list[Metric]:
    """The means of every label, named `label_<value>_<metric>`, and its volumes' agreement."""
    metrics = []
    for (label,), rows in table.partition_by("label", as_dict=True).items():
        metrics += region_metrics(rows, region_definitions(f"label_{label}_"), units)
        metrics += volume_agreement(rows, f"label_{label}_", units)
    return metrics


def matched_definition(column: str) -> Definition:
    """A mask metric's mean over the matched pairs of a lesion track."""
    return replace(MASK_METRICS[column].definition.prefixed("matched_"), partner=None)


def empty_counts(table: pl.DataFrame, prefix: str = "") -> dict[str, int]:
    """How many rows had an empty reference, an empty prediction, or both.

    The totals come first, then each label's that are not 0. `prefix` leads a label's name.
    """
    sides = ("reference", "prediction", "both")
    counts = {f"empty_{side}": int((table["empty"] == side).sum()) for side in sides}
    by_label = table.drop_nulls("empty").group_by("label", "empty").len()
    by_label = by_label.sort(pl.col("label").str.zfill(10), "empty")
    return counts | {f"{prefix}{label}_empty_{side}": n for label, side, n in by_label.iter_rows()}
