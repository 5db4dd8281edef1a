"""The penalty graph at work: the fate of each reference lesion at each node."""

from typing import Any

import polars as pl

from lesionscore.rules.model import ROOT, Attribute, Condition, Rules

SCORED = "scored"
AXES = ("x", "y", "z")


def columns_of(name: str, attribute: Attribute, *, predicted: bool) -> list[str]:
    """The flat columns that hold an attribute. They are null together."""
    if attribute.kind == "keypoint":
        return [f"{name}.{axis}" for axis in AXES]
    if attribute.kind == "multilabel" or (predicted and attribute.kind in ("class", "grade")):
        return [f"{name}.{label}" for label in attribute.classes]
    return [name]


def carries(rules: Rules, rows: pl.DataFrame, name: str, *, predicted: bool) -> pl.Series:
    """Which rows give an attribute. A table that never does has no column for it."""
    column = columns_of(name, rules.attributes[name], predicted=predicted)[0]
    return (
        rows[column].is_not_null()
        if column in rows.columns
        else pl.repeat(False, len(rows), eager=True)
    )


def _listed(values: Any) -> list[Any]:
    return values if isinstance(values, list) else [values]


def _is(rows: pl.DataFrame, condition: Condition) -> pl.Expr:
    tests = (
        pl.col(name).is_in(_listed(values)) if name in rows.columns else False
        for name, values in condition.items()
    )
    return pl.all_horizontal(pl.lit(True), *tests).fill_null(False)


def calls(rules: Rules, predictions: pl.DataFrame, name: str) -> pl.Expr:
    """What predictions say of an attribute: by the cut, or by the most probable class (MET-9)."""
    attribute = rules.attributes[name]
    columns = columns_of(name, attribute, predicted=True)
    if columns[0] not in predictions.columns:
        return pl.lit(None, pl.Boolean if attribute.kind == "binary" else pl.String)
    if attribute.kind == "binary":
        return pl.col(name) >= float(rules["binary_cut"])
    if attribute.kind == "name":
        return pl.col(name)
    top = pl.max_horizontal(columns)
    labelled = zip(columns, attribute.classes, strict=True)
    return pl.coalesce(
        pl.when((pl.col(column) == top) & (top > 0)).then(pl.lit(label))
        for column, label in labelled
    )


def with_fates(rules: Rules, reference: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """Add `fate.<node>`: scored, the edge's label for a miss, or null outside that node's sample."""
    partners = predictions.gather(reference["partner"])
    selected, passed = {ROOT: ~reference["ignore"]}, {ROOT: reference["partner"].is_not_null()}
    fates = {}
    for edge in rules.graph:
        said = partners.with_columns(**{name: calls(rules, partners, name) for name in edge.called})
        selected[edge.end] = (
            selected[edge.start] & reference.with_columns(holds=_is(reference, edge.only))["holds"]
        )
        passed[edge.end] = (
            passed[edge.start] & said.with_columns(holds=_is(said, edge.called))["holds"]
        )
        sample, reached = selected[edge.end], pl.lit(SCORED)
        if edge.end in rules.delivered:
            sample = sample & carries(rules, reference, edge.end, predicted=False)
            # GEN-11: a match that says nothing is wrong, whatever a miss costs.
            reached = (
                pl.when(carries(rules, partners, edge.end, predicted=True))
                .then(reached)
                .otherwise(pl.lit("zero"))
            )
        fates[f"fate.{edge.end}"] = pl.when(sample).then(
            pl.when(passed[edge.end]).then(reached).otherwise(pl.lit(edge.miss))
        )
    return reference.with_columns(**fates)


def primary_level(rules: Rules) -> list[str]:
    return [
        name
        for name in rules.delivered
        if any("primary" in edge.only for edge in rules.path_to(name))
    ]


def forbidden_fields(rules: Rules, predictions: pl.DataFrame, column: str) -> int:
    """How many values stand on predictions whose class in `column` is not the one the graph gives them to."""
    return sum(
        int(
            (
                carries(rules, predictions, name, predicted=True)
                & ~predictions[column].is_in(_listed(edge.only[column]))
            ).sum()
        )
        for name in rules.delivered
        for edge in rules.path_to(name)
        if column in edge.only
    )
