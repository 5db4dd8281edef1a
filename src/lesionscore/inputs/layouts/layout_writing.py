"""A case's values as the JSON of a layout. It is the reverse of `layout_values`."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from lesionscore.inputs.layouts.departures import AMOUNTS, applies, fields_of_rules
from lesionscore.inputs.layouts.layout_file import STEP, Layout, Source, Sources, sources_of
from lesionscore.rules.model import Attribute, Rules

Record = dict[str, Any]  # by column. The value of a class is each class's probability
DIGITS = 12


def put(holder: Record, path: str, value: Any) -> None:
    """Set what a path names, and make whatever leads to it.

    >>> put(document := {}, "Points[type=centre].x", 3)
    >>> document
    {'Points': [{'type': 'centre', 'x': 3}]}
    """
    *steps, last = filter(None, map(STEP.fullmatch, path.split(".")))
    for step in steps:
        if step["where"]:
            items = holder.setdefault(step["key"], [])
            if not (chosen := [each for each in items if each[step["where"]] == step["is"]]):
                items.append({step["where"]: step["is"]})
            holder = (chosen or items)[-1]
        else:
            holder = holder.setdefault(step["key"], {})
    holder[last["key"]] = value


class Writer:
    """It counts, by column, the values that it had to fill in or to scale."""

    def __init__(self, layout: Layout, rules: Rules, cuts: Mapping[str, float]) -> None:
        self._layout = layout
        self._fields = fields_of_rules(rules)
        self._cuts = cuts
        self._usual_cut = rules.shared.binary_cut
        self.filled = Counter[str]()
        self.scaled = Counter[str]()

    def document(self, case: Record, findings: list[Record]) -> Record:
        """One case's file."""
        layout = self._layout
        document = self._part({**layout.case, **layout.structures}, case)
        for source in sources_of(layout.finding.get("mask", [])):
            if source.listed_in:
                put(document, source.listed_in, [each["mask"] for each in findings])
        if layout.findings:
            put(document, layout.findings, [self._part(layout.finding, each) for each in findings])
        return document

    def value(self, columns: str, written: Sources, record: Record) -> Any:
        """What the file will say: the record's own value, a scaled one, or a placeholder."""
        value = (
            [record[name] for name in columns.split()] if " " in columns else record.get(columns)
        )
        if value is None and any(applies(each, record) for each in sources_of(written)):
            value = self._placeholder(columns)
            self.filled[columns] += 1
        return self._summing_to_one(columns, value)

    def _part(self, part: Mapping[str, Sources], record: Record) -> Record:
        holder: Record = {}
        for columns, written in part.items():
            value = self.value(columns, written, record)
            sources = sources_of(written)
            required = [each for each in sources if not each.optional]
            for source in required or sources[:1]:
                if value is not None or not source.optional:
                    put(
                        holder,
                        source.path,
                        None if value is None else self._form(columns, source, value),
                    )
        return holder

    def _placeholder(self, column: str) -> Any:
        """As near to no answer as the format allows."""
        field = self._fields.get(column)
        if field is None or not field.classes:
            return 1.0 if field and field.kind == "measurement" else 0.0
        share = 0.0 if field.kind == "multilabel" else 1 / len(field.classes)
        return dict.fromkeys(field.classes, share)

    def _summing_to_one(self, column: str, value: Any) -> Any:
        if not isinstance(value, dict) or self._fields[column].kind == "multilabel":
            return value
        total = math.fsum(value.values())
        if abs(total - 1) <= self._layout.sum_tolerance:
            return value
        self.scaled[column] += 1
        return (
            {name: share / total for name, share in value.items()}
            if total
            else self._placeholder(column)
        )

    def _form(self, column: str, source: Source, value: Any) -> Any:
        field = self._fields.get(column)
        if isinstance(value, dict) and field and field.kind != "multilabel":
            return _of_classes(source, field, value)
        if source.confidence:
            is_called = value >= self._cuts.get(column, self._usual_cut)
            call = {source.call: int(is_called) if source.type == "integer" else is_called}
            return (call if source.call else {}) | {source.confidence: value}
        if source.out_of:
            return round(value * source.out_of, DIGITS)
        is_whole = column in AMOUNTS and float(value).is_integer()
        is_a_number = (
            column == "lesion_id"
            and value.isascii()
            and value.isdecimal()
            and value == str(int(value))
        )
        return int(value) if is_whole or is_a_number else value


def _of_classes(source: Source, field: Attribute, shares: dict[str, float]) -> Any:
    """The first listed class wins a tie, as it does in scoring."""
    if source.order:
        return [shares[name] for name in source.order.split()]
    likeliest = max(field.classes, key=shares.__getitem__)
    call = int(likeliest) if source.type == "integer" else likeliest
    if source.plain or not source.inner_keys:
        return call
    return {key: part for key, part in ((source.call, call), (source.probabilities, shares)) if key}
