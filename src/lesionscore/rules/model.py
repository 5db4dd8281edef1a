"""What a rule file holds."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, TypeVar

import msgspec

from lesionscore.messages import BLANK, Message
from lesionscore.rules.hashing import rules_sha256
from lesionscore.rules.names import folder_of
from lesionscore.rules.task import Matching
from lesionscore.rules.values import SharedValues, Values
from lesionscore.spelling import folded

Status = Literal["given", "assumed"]
Miss = Literal["zero", "chance", "excluded"]
Kind = Literal[
    "binary", "class", "grade", "multilabel", "measurement", "keypoint", "name", "overlap"
]
Condition = dict[str, bool | str | list[str]]
Setting = float | str | list[float | str] | dict[str, list[int] | float]
Typed = TypeVar("Typed", bound=Values)

ROOT = "detection"
SITE_CLAUSE = "SITE"  # what an entry of a declared task cites, unless it names a clause
# Format 3 adds `findings`. A file without them stays at format 2, which keeps its hash.
FORMAT = 3
FORMAT_WITHOUT_FINDINGS = 2
FindingKind = Literal["binary", "class", "grade", "measurement"]


class Entry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Anything that cites the clause it comes from."""

    clause: str = SITE_CLAUSE
    status: Status = "given"


class Clause(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One clause of the rules: its status and its text."""

    status: Status
    text: str


class Value(Entry, frozen=True, kw_only=True):
    """One setting in a rule file."""

    value: Setting


class Attribute(Entry, frozen=True, kw_only=True):
    """Something that is scored on a lesion once it is found.

    A `name` is a plain class on both sides. An `overlap` is measured, and no table holds it.
    """

    kind: Kind
    classes: dict[str, str] = {}  # each with its Chinese name
    metrics: list[str] = []
    measure: Literal["dice", "iou"] | None = None  # of an `overlap`

    def spellings(self) -> dict[str, str]:
        """Each class, by every way in which a table may write it."""
        return {
            folded(text): name
            for name, chinese in self.classes.items()
            for text in (chinese, name)
            if text
        }


class Finding(Attribute, frozen=True, kw_only=True):
    """Something that is scored on a whole case (DIAG-1). It gets every metric of its kind."""

    kind: FindingKind
    # A model may name a class that is not listed. That answer is wrong, and its case stays valid.
    takes_other_classes: bool = False


class Edge(Entry, frozen=True, kw_only=True):
    """A step of the penalty graph.

    `only` selects the reference lesions that go on. `called` is what the matched prediction must
    say of them. `miss` is what happens to a lesion that was missed, here or further up.
    """

    start: str = msgspec.field(name="from")
    end: str = msgspec.field(name="to")
    miss: Miss
    only: Condition = {}
    called: Condition = {}


class Group(Entry, frozen=True, kw_only=True):
    """Metrics that share one weight in the clinical score (TOT-1)."""

    name: str
    weight: float
    metrics: list[str]


class Rules(msgspec.Struct, frozen=True, dict=True, kw_only=True, forbid_unknown_fields=True):
    """One version of one track's rules. A new field needs a default: see `hashing`."""

    format: int
    track: str
    version: str
    number: int | None = None  # of a declared task
    source: str = ""
    matching: Matching | None = None
    checklist: dict[str, str] = {}
    clauses: dict[str, Clause] = {}
    values: dict[str, Value] = {}
    attributes: dict[str, Attribute] = {}
    findings: dict[str, Finding] = {}
    graph: list[Edge] = []
    score: list[Group] = []
    # The hash of the file as it was written. It is kept when defaults are filled in.
    stated_sha256: str | None = None

    @cached_property
    def sha256(self) -> str:
        """The stated hash, or else a hash of the rules that includes the order of classes."""
        fields = {**self.attributes, **self.findings}
        order = {name: list(field.classes) for name, field in fields.items()}
        return self.stated_sha256 or rules_sha256(self, order)

    @property
    def folder(self) -> str:
        return folder_of(self.track, self.number)

    @property
    def file(self) -> str:
        return f"rules/{self.track}/{self.version}.yaml"

    def typed(self, model: type[Typed]) -> Typed:
        """The values that `model` has fields for. Raises `msgspec.ValidationError`."""
        settings = {name: entry.value for name, entry in self.values.items()}
        return msgspec.convert(settings, model, strict=False)

    @cached_property
    def shared(self) -> SharedValues:
        return self.typed(SharedValues)

    @property
    def entries(self) -> list[Entry]:
        fields = *self.attributes.values(), *self.findings.values()
        return [*self.values.values(), *fields, *self.graph, *self.score]

    @cached_property
    def assumed(self) -> list[str]:
        """The clauses with any assumed part."""
        partly = {entry.clause for entry in self.entries if entry.status == "assumed"}
        return [
            name
            for name, clause in self.clauses.items()
            if clause.status == "assumed" or name in partly
        ]

    @property
    def delivered(self) -> dict[str, Attribute]:
        """The attributes that tables hold."""
        return {name: field for name, field in self.attributes.items() if field.kind != "overlap"}

    @property
    def hit_rule(self) -> str:
        return self.filled(self.checklist["matching"])

    def path_to(self, node: str) -> list[Edge]:
        """The edges from detection to a node. A node outside the graph has none."""
        edge = next((edge for edge in self.graph if edge.end == node), None)
        return [*self.path_to(edge.start), edge] if edge else []

    def filled(self, text: str) -> Message:
        """A text with each {value} written out, so that prose cannot drift from the numbers."""
        message = text if isinstance(text, Message) else Message(text)
        named = (blank["name"] for blank in BLANK.finditer(message.template))
        values = {name: shown(self.values[name].value) for name in named if name in self.values}
        facts = {
            name: self.filled(fact) if isinstance(fact, Message) else fact
            for name, fact in message.facts.items()
        }
        return Message.of_texts(message.template, values | facts)

    def with_values(self, changes: Mapping[str, Setting]) -> "Rules":
        """Other rules, with a hash of their own, unless nothing changes."""
        values = dict(self.values)
        for name, value in changes.items():
            entry = values.get(name) or Value(value=value)
            values[name] = msgspec.structs.replace(entry, value=value)
        return self if values == self.values else self.varied(values=values)

    def varied(self, **fields: object) -> "Rules":
        """Other rules, with a hash of their own."""
        return msgspec.structs.replace(self, stated_sha256=None, **fields)


def shown(value: object) -> str:
    """A value in running text.

    >>> shown([0.5, 2.0]), shown({"tumour": [2, 3]}), shown(True), shown([])
    ('0.5, 2', 'tumour = 2, 3', 'true', 'none')
    """
    if isinstance(value, dict):
        return ", ".join(f"{key} = {shown(part)}" for key, part in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value)) or "none"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)
