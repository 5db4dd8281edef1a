"""Where a case's file departs from a strict layout. The organiser may refuse such a file."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from lesionscore.errors import Unusable
from lesionscore.formats.cells import as_number
from lesionscore.inputs.layouts.layout_file import STEP, Layout, Source, Sources, sources_of
from lesionscore.inputs.layouts.layout_values import at, flat_shares, list_at, read_values
from lesionscore.messages import Message
from lesionscore.rules.model import Attribute, Rules
from lesionscore.rules.task import Fault

IDS = ("case_id", "lesion_id")
AMOUNTS = ("processing_ms",)
CALLED_FROM = 0.5
NIFTI = (".nii", ".nii.gz")
SHOWN_CHARACTERS = 40
MISPLACED = Message("it does not lie where the case's file belongs")


def fields_of_rules(rules: Rules) -> dict[str, Attribute]:
    """Whatever a layout's columns may name."""
    return {**rules.delivered, **rules.findings}


def applies(source: Source, record: Mapping[str, Any]) -> bool:
    """Whether a finding must have this field. A probability says yes from one half."""

    def holds(value: Any, wanted: bool | str) -> bool:
        if isinstance(wanted, str):
            return bool(value == wanted)
        with suppress(Unusable):
            return value is not None and (as_number(value) >= CALLED_FROM) == wanted
        return False

    return not source.optional and all(holds(record.get(k), v) for k, v in source.when.items())


def place_faults(layout: Layout, name: str, case: str) -> Iterator[Fault]:
    """Any folders may lie above the layout's own."""
    form = re.escape(layout.file).replace(r"\{case\}", re.escape(case))
    if not re.fullmatch("(.*/)?" + form.replace(r"\{patient\}", "[^/]+"), name):
        fix = Message("save it as {path}", path=layout.file.replace("{case}", case))
        yield MISPLACED, fix


def content_faults(layout: Layout, rules: Rules, document: Any) -> Iterator[Fault]:
    """Of a document that could be read, with JSON's own types."""
    check = _Check(layout, rules)
    yield from check.part(document, {**layout.case, **layout.structures})
    for finding in list_at(document, layout.findings) if layout.findings else ():
        yield from check.part(finding, layout.finding)


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)[:SHOWN_CHARACTERS]


def _fault(path: str, value: Any, fix: str) -> Fault:
    if value is None:
        return Message("{path} is absent", path=path), Message("add it")
    return Message("{path} is {value}", path=path, value=_shown(value)), fix


def number_faults(path: str, value: Any, most: float | None = 1.0) -> Iterator[Fault]:
    """A JSON number, from 0 to `most` if there is such a limit."""
    if type(value) not in (int, float) or (isinstance(value, float) and not math.isfinite(value)):
        yield _fault(path, value, Message("write a plain number, such as 0.5"))
    elif most is not None and not 0 <= value <= most:
        yield _fault(path, value, Message("give it from 0 to {out_of:g}", out_of=most))


class _Check:
    def __init__(self, layout: Layout, rules: Rules) -> None:
        self._layout = layout
        self._fields = fields_of_rules(rules)

    def part(self, holder: Any, part: Mapping[str, Sources]) -> Iterator[Fault]:
        record: dict[str, Any] = {}
        for column in {
            name for each in part.values() for one in sources_of(each) for name in one.when
        }:
            record |= read_values(holder, column, part[column]) if column in part else {}
        for columns, written in part.items():
            for source in sources_of(written):
                value = at(holder, source.path)
                if value is not None or applies(source, record):
                    yield from self._selectors(holder, source.path)
                    yield from self._value(columns, source, value)

    @staticmethod
    def _selectors(holder: Any, path: str) -> Iterator[Fault]:
        steps = path.split(".")
        for place, step in enumerate(map(STEP.fullmatch, steps), 1):
            if step and step["where"]:
                said = at(holder, ".".join([*steps[:place], step["where"]]))
                if said != step["is"]:
                    yield _fault(step["where"], said, Message("write `{close}`", close=step["is"]))

    def _value(self, columns: str, source: Source, value: Any) -> Iterator[Fault]:
        path = source.path
        field = self._fields.get(columns)
        if value is None:
            yield _fault(path, value, "")
        elif columns in IDS:
            kinds = (str,) if columns == "case_id" else (str, int)
            if type(value) not in kinds:
                yield _fault(path, value, Message("write it as text, in quotes"))
        elif columns == "mask" or columns in self._layout.structures:
            if not (isinstance(value, str) and value.endswith(NIFTI) and "\\" not in value):
                yield _fault(path, value, Message("name a NIfTI file, with / between folders"))
        elif " " in columns or (field and field.kind == "keypoint"):
            if not isinstance(value, list):
                yield _fault(path, value, Message("write a list of numbers"))
            for item in value if isinstance(value, list) else ():
                yield from number_faults(path, item, None)
        elif columns in AMOUNTS or (field and field.kind == "measurement"):
            yield from number_faults(path, value, None)
        elif field and field.kind == "multilabel":
            yield from self._shares(path, value, field, source)
        elif field and field.classes:
            yield from self._classes(source, value, field)
        elif source.confidence:
            yield from self._binary(source, value)
        elif not (field and field.kind == "name"):
            yield from number_faults(path, value, source.out_of or 1.0)

    @staticmethod
    def _binary(source: Source, value: Any) -> Iterator[Fault]:
        given = value if isinstance(value, dict) else {}
        yield from number_faults(f"{source.path}.{source.confidence}", given.get(source.confidence))
        call = given.get(source.call)
        if source.call and (
            type(call) is not (int if source.type == "integer" else bool) or call not in (0, 1)
        ):
            fix = (
                Message("write 0 or 1")
                if source.type == "integer"
                else Message("write true or false")
            )
            yield _fault(f"{source.path}.{source.call}", call, fix)

    def _classes(self, source: Source, value: Any, field: Attribute) -> Iterator[Fault]:
        path = source.path
        if source.order:
            if isinstance(value, list):
                shares = dict(zip(source.order.split(), value, strict=False))
                yield from self._shares(path, shares, field, source)
            else:
                yield _fault(path, value, Message("write a list of numbers"))
        elif source.plain or not source.inner_keys:
            yield from self._call(path, value, field, source)
        else:
            given = value if isinstance(value, dict) else {}
            if source.call:
                yield from self._call(
                    f"{path}.{source.call}", given.get(source.call), field, source
                )
            if key := source.probabilities:
                yield from self._shares(f"{path}.{key}", given.get(key), field, source)

    @staticmethod
    def _call(path: str, call: Any, field: Attribute, source: Source) -> Iterator[Fault]:
        # A lobe and its segment may stand in an object.
        text = "/".join(map(str, call.values())) if isinstance(call, dict) else str(call)
        if source.type == "integer" and type(call) is not int:
            yield _fault(path, call, Message("write a plain whole number, such as 2"))
        elif call is None or text not in field.classes:
            yield _fault(path, call, Message("use {classes}", classes=", ".join(field.classes)))

    def _shares(self, path: str, value: Any, field: Attribute, source: Source) -> Iterator[Fault]:
        if not isinstance(value, dict):
            yield _fault(path, value, Message("write {class: probability}"))
            return
        shares = flat_shares(value)
        faults = [each for name in shares for each in number_faults(f"{path}.{name}", shares[name])]
        yield from faults
        for name in (
            each for each in shares if each.removeprefix(source.without_prefix) not in field.classes
        ):
            cause = Message("{path} names {name!r}, which is no class", path=path, name=name)
            yield cause, Message("use {classes}", classes=", ".join(field.classes))
        if not faults and field.kind != "multilabel":
            total = math.fsum(shares.values())
            if abs(total - 1) > self._layout.sum_tolerance + 1e-9:
                cause = Message("{path} sums to {total:.4g}", path=path, total=total)
                yield cause, Message("make the probabilities sum to 1")
