"""The penalty graph at work: how each node treats each reference lesion."""

from collections.abc import Mapping

import polars as pl

from lesionscore.matching.columns import ATTRIBUTE, PENALTY, attribute_columns
from lesionscore.rules.model import ROOT, Condition, Rules

SCORED = "scored"  # in place of a penalty


def carries(rules: Rules, rows: pl.DataFrame, name: str, *, predicted: bool) -> pl.Series:
    """Which rows give an attribute. A table that never does has no column for it."""
    column = attribute_columns(name, rules.attributes[name], predicted=predicted)[0]
    if column not in rows.columns:
        return pl.repeat(False, len(rows), eager=True)
    return rows[column].is_not_null()


def calls(rules: Rules, predictions: pl.DataFrame, name: str) -> pl.Series:
    """What predictions say of an attribute: by the cut, or by the most probable class (MET-9)."""
    attribute = rules.attributes[name]
    columns = attribute_columns(name, attribute, predicted=True)
    call: pl.Expr
    if columns[0] not in predictions.columns:
        call = pl.lit(None, pl.Boolean if attribute.kind == "binary" else pl.String)
    elif attribute.kind == "binary":
        call = pl.col(columns[0]) >= rules.shared.binary_cut
    elif attribute.kind == "name":
        call = pl.col(columns[0])
    else:
        top = pl.max_horizontal(columns)
        call = pl.coalesce(
            pl.when((pl.col(column) == top) & (top > 0)).then(pl.lit(label))
            for column, label in zip(columns, attribute.classes, strict=True)
        )
    return predictions.with_columns(call=call)["call"]


def with_penalties(
    rules: Rules, reference: pl.DataFrame, predictions: pl.DataFrame
) -> pl.DataFrame:
    """Add `penalty.<node>`: scored, the edge's label for a miss, or null outside its sample."""
    if not rules.graph:
        return reference
    partners = predictions.gather(reference["partner"])
    selected = {ROOT: ~reference["ignore"]}
    passed = {ROOT: reference["partner"].is_not_null()}
    penalties = {}
    for edge in rules.graph:
        labels = {name: _labels(rules, reference, name) for name in edge.only}
        answers = {name: calls(rules, partners, name) for name in edge.called}
        selected[edge.end] = _meeting(selected[edge.start], edge.only, labels)
        passed[edge.end] = _meeting(passed[edge.start], edge.called, answers)

        in_sample = selected[edge.end]
        if_passed = pl.lit(SCORED)
        if edge.end in rules.delivered:
            in_sample = in_sample & carries(rules, reference, edge.end, predicted=False)
            # GEN-11: a match that says nothing is wrong, whatever a miss costs.
            has_answer = carries(rules, partners, edge.end, predicted=True)
            if_passed = pl.when(has_answer).then(if_passed).otherwise(pl.lit("zero"))
        penalty = pl.when(passed[edge.end]).then(if_passed).otherwise(pl.lit(edge.miss))
        penalties[PENALTY + edge.end] = pl.when(in_sample).then(penalty)
    return reference.with_columns(**penalties)


def is_called_rightly(rules: Rules, partners: pl.DataFrame, node: str) -> pl.Series:
    """Whether each prediction says what the edges down to a node ask of it."""
    is_right = pl.repeat(True, len(partners), eager=True)
    for edge in rules.path_to(node):
        answers = {name: calls(rules, partners, name) for name in edge.called}
        is_right = _meeting(is_right, edge.called, answers)
    return is_right


def _labels(rules: Rules, reference: pl.DataFrame, name: str) -> pl.Series | None:
    """What an edge's `only` tests: an attribute, or our own `primary` or `geometry`."""
    column = ATTRIBUTE + name if name in rules.attributes else name
    return reference[column] if column in reference.columns else None


def _meeting(
    rows: pl.Series, condition: Condition, values: Mapping[str, pl.Series | None]
) -> pl.Series:
    """Those of some rows that meet a condition. A value that is absent meets none."""
    for name, wanted in condition.items():
        column = values[name]
        rows = rows & (False if column is None else column.is_in(_listed(wanted)).fill_null(False))
    return rows


def _listed(wanted: bool | str | list[str]) -> list[bool] | list[str]:
    if isinstance(wanted, bool):
        return [wanted]
    return [wanted] if isinstance(wanted, str) else wanted


def primary_level(rules: Rules) -> list[str]:
    """The attributes that are scored on primary lesions only."""
    return [
        name
        for name in rules.delivered
        if any("primary" in edge.only for edge in rules.path_to(name))
    ]


def forbidden_fields(rules: Rules, predictions: pl.DataFrame, kind: str) -> int:
    """How many values stand on predictions of a `kind` that the graph does not give them to."""
    count = 0
    for name in rules.delivered:
        for edge in rules.path_to(name):
            if kind in edge.only:
                is_allowed = predictions[ATTRIBUTE + kind].is_in(_listed(edge.only[kind]))
                count += int(
                    (carries(rules, predictions, name, predicted=True) & ~is_allowed).sum()
                )
    return count
