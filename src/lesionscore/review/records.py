"""What a review keeps: queues, their items, and what each reviewer has found."""

import math
from typing import Any, Literal

import msgspec

from lesionscore.messages import Message
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.review.outlines import Outline

FORMAT = 2
Source = Literal["fragile", "readers", "models"]
SOURCE_TITLES = {
    "fragile": Message("1 mm would change the outcome"),
    "readers": Message("The readers disagree"),
    "models": Message("Every model misses or marks it"),
    "random": Message("Random"),
}
# A class, a measurement, or the classes of a multi-label attribute. "" is no value.
Value = str | float | list[str]
DRAGGED = ("point", "box")  # any other shape has to be drawn


class Queue(msgspec.Struct, kw_only=True):
    """Questions about one set's labels. It follows them from version to version."""

    format: int = FORMAT
    id: int = 0
    key: str  # random, so that a workbook cannot be read into another repository's queue
    time: str
    package: CurrentPackage
    source: Source
    reviewers: list[str]
    adds: Literal["point", "box"] | None  # what a missed lesion becomes, unless it must be drawn
    attributes: list[str] = []  # those that the labels use
    needs_primary: bool = False
    knows_its_cases: bool = True  # format 1 kept only a part of each case's labels
    upload: str | None = None  # of its draft


class Lesion(msgspec.Struct, kw_only=True):
    """A lesion as it is labelled."""

    id: str
    geometry: str
    outline: Outline
    size: float | None = None  # the track's own measure
    labels: dict[str, Value] = {}
    is_primary: bool = False
    is_ignored: bool = False
    file: str | None = None  # of a mask, and its value there
    label: int | None = None

    def has_shape_of(self, other: "Lesion") -> bool:
        is_as_large = math.isclose(self.size or 0, other.size or 0, rel_tol=1e-4)
        return (
            self.geometry == other.geometry and is_as_large and self.outline.is_same(other.outline)
        )

    def is_like(self, other: "Lesion") -> bool:
        """Whatever their ids are, since an export may number the lesions anew."""
        return self.has_shape_of(other) and self.labels == other.labels


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """What someone holds of a lesion or a place. Of a labelled lesion, it has only the changes."""

    exists: bool
    outline: Outline | None = None
    redraw: bool = False
    values: dict[str, Value] = {}
    is_primary: bool = False


class WorkbookRow(msgspec.Struct, frozen=True):
    """Where an answer was written, so that an older copy of the workbook can be told."""

    workbook: str
    saved: str
    digest: str


class Answer(msgspec.Struct, kw_only=True, tag=True):
    """One reviewer's word on one item. Without a `finding`, it takes back the one before it."""

    id: int = 0
    reviewer: str
    finding: Finding | None
    queue: int  # the one in which it was given, and the item that was open then
    given_at: int
    is_third: bool = False  # given after two others, or on being shown the place in dispute
    is_alone: bool = False  # given as a queue's only reviewer
    comment: str = ""
    time: str = ""
    row: WorkbookRow | None = None


class Drawing(msgspec.Struct, kw_only=True, tag=True):
    """A mask that came back for an item, as a sketch."""

    id: int = 0
    author: str
    time: str
    sketch: str
    outline: Outline


class Settled(msgspec.Struct):
    """An item's end: the first labels that fit its decision, and its lesion in them."""

    package: str
    finding: Finding | None
    lesion: Lesion | None = None


class Item(msgspec.Struct, kw_only=True):
    """A labelled lesion or, without `lesion_id`, a place where the labels have none."""

    queue: int = 0
    number: int
    case_id: str
    lesion_id: str | None
    outline: Outline
    kind: str | None = None  # of a mark, on a track whose lesions are matched by their class
    lesions: list[Lesion] = []  # all of its case
    pixel_size: list[float] = []  # where the labels of a picture are in mm
    has_scale: bool = True  # without one, a place cannot go into a table in pixels
    is_random: bool = False  # no reviewer ever sees this
    is_raised: bool = False  # by a reviewer's own finding, and not by the queue's source
    since: int = 0  # answers up to this one were about a label that has changed
    read_by: list[str] = []  # who had read its case when the labels last changed
    settled: Settled | None = None
    history: list[Answer | Drawing] = []  # stored in rows of their own

    @property
    def lesion(self) -> Lesion | None:
        return next((each for each in self.lesions if each.id == self.lesion_id), None)

    @property
    def labels(self) -> dict[str, Value]:
        return self.lesion.labels if self.lesion else {}

    @property
    def answers(self) -> list[Answer]:
        """All that were ever given, the oldest first."""
        return [each for each in self.history if isinstance(each, Answer)]

    @property
    def standing(self) -> list[Answer]:
        """Each reviewer's last, the oldest first."""
        last = {each.reviewer: each for each in self.answers if each.id > self.since}
        return sorted((each for each in last.values() if each.finding), key=lambda each: each.id)

    def answer_of(self, reviewer: str) -> Answer | None:
        return next((each for each in self.standing if each.reviewer == reviewer), None)

    @property
    def drawing(self) -> Drawing | None:
        drawings = [each for each in self.history if isinstance(each, Drawing)]
        return drawings[-1] if drawings and drawings[-1].id > self.since else None

    @property
    def as_labelled(self) -> Finding:
        """The finding that changes nothing."""
        return Finding(exists=self.lesion_id is not None)


class Shapes(msgspec.Struct):
    """What the viewer draws of an item's case. There is a row for each of its `lesions`."""

    rows: list[dict[str, Any]]
    case: dict[str, Any]
    task: dict[str, Any]
