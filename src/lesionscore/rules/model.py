"""What a rule file holds."""

import hashlib
import re
from functools import cached_property
from typing import Any, Literal

import msgspec

from lesionscore.spelling import folded

Status = Literal["given", "assumed"]
Miss = Literal["zero", "chance", "excluded"]
Kind = Literal[
    "binary", "class", "grade", "multilabel", "measurement", "keypoint", "name", "overlap"
]
Condition = dict[str, bool | str | list[str]]
ROOT = "detection"
FORMAT = 1


class Entry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    clause: str
    status: Status


class Clause(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    status: Status
    text: str


class Value(Entry, frozen=True, kw_only=True):
    value: float | str | list[float | str] | dict[str, list[int]]


class Attribute(Entry, frozen=True, kw_only=True):
    """A `name` is a plain class on both sides; an `overlap` is measured, not delivered."""

    kind: Kind
    classes: dict[str, str] = {}  # each with its Chinese name
    metrics: list[str] = []

    def spellings(self) -> dict[str, str]:
        return {
            folded(text): name
            for name, chinese in self.classes.items()
            for text in (chinese, name)
            if text
        }


class Edge(Entry, frozen=True, kw_only=True):
    """A step of the penalty graph.

    `only` selects the reference lesions that go on. `called` is what the matched prediction must say of
    them. `miss` is what happens to one that was missed, here or further up.
    """

    start: str = msgspec.field(name="from")
    end: str = msgspec.field(name="to")
    miss: Miss
    only: Condition = {}
    called: Condition = {}


class Group(Entry, frozen=True, kw_only=True):
    name: str
    weight: float
    metrics: list[str]


class Rules(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    format: int
    track: str
    version: str
    source: str
    checklist: dict[str, str]
    clauses: dict[str, Clause]
    values: dict[str, Value]
    attributes: dict[str, Attribute] = {}
    graph: list[Edge] = []
    score: list[Group] = []

    @cached_property
    def sha256(self) -> str:
        """Of the parsed values: comments and layout do not count, but the order of classes does."""
        order = {name: list(attribute.classes) for name, attribute in self.attributes.items()}
        return hashlib.sha256(msgspec.json.encode([self, order], order="sorted")).hexdigest()

    def __getitem__(self, name: str) -> Any:
        return self.values[name].value

    @property
    def entries(self) -> list[Entry]:
        return [*self.values.values(), *self.attributes.values(), *self.graph, *self.score]

    @cached_property
    def assumed(self) -> list[str]:
        """The clauses with any assumed part."""
        parts = {entry.clause for entry in self.entries if entry.status == "assumed"}
        return [
            name
            for name, clause in self.clauses.items()
            if clause.status == "assumed" or name in parts
        ]

    @property
    def delivered(self) -> dict[str, Attribute]:
        """The attributes that tables hold."""
        return {
            name: attribute
            for name, attribute in self.attributes.items()
            if attribute.kind != "overlap"
        }

    def path_to(self, node: str) -> list[Edge]:
        """The edges from detection to a node."""
        edge = next((edge for edge in self.graph if edge.end == node), None)
        return [*self.path_to(edge.start), edge] if edge else []

    def filled(self, text: str) -> str:
        """Text with each {value} written out, so that prose cannot drift from the numbers."""
        return re.sub(
            r"\{(\w+)\}",
            lambda name: shown(self[name[1]]) if name[1] in self.values else name[0],
            text,
        )

    def with_value(self, name: str, value: Any) -> "Rules":
        changed = msgspec.structs.replace(self.values[name], value=value)
        return msgspec.structs.replace(self, values={**self.values, name: changed})


def shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} = {shown(part)}" for key, part in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(shown, value)) or "none"
    return (
        f"{value:g}"
        if isinstance(value, float)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )
