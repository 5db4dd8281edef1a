"""Queues, their items and their answers, and when an item is decided."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from lesionscore.errors import NotFound, WrongUsage
from lesionscore.messages import Message
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.storage.site_database import has_site, now, transaction

Source = Literal["fragile", "readers", "models"]
Verdict = Literal["correct", "not_a_lesion", "missed_lesion", "other_attribute", "redraw"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
VERDICT_TITLES: dict[Verdict, str] = {
    "correct": Message("Correct"),
    "not_a_lesion": Message("Not a lesion"),
    "missed_lesion": Message("A missed lesion"),
    "other_attribute": Message("Another attribute"),
    "redraw": Message("To be redrawn"),
}
SOURCE_TITLES = {
    "fragile": Message("1 mm would change the outcome"),
    "readers": Message("The readers disagree"),
    "models": Message("Every model misses or marks it"),
    "random": Message("Random"),
}
SAME_PLACE = 10.0  # two reviewers who point this close, in the track's unit, mean one lesion
SAME_SIZE = 0.75  # the least ratio of two diameters that agree
READERS_NEEDED = 2


class Queue(msgspec.Struct, kw_only=True):
    """A set of items on one label version."""

    id: int = 0
    key: str  # random, so that a workbook cannot be read into another repository's queue
    time: str
    package: CurrentPackage
    source: Source
    reviewers: list[str]
    adds: Literal["point", "box"] | None  # what a missed lesion becomes, unless it must be drawn
    upload: str | None = None  # of its draft


class Spot(msgspec.Struct):
    """The largest ball in a labelled point or box. `kind` is its class, where classes matter."""

    centre: list[float]
    radius: float
    kind: str | None


class Item(msgspec.Struct, kw_only=True):
    """A reference lesion or, without `lesion_id`, a place where the reference has none."""

    number: int
    case_id: str
    lesion_id: str | None
    place: list[float]
    pixel: list[float] = []  # the same place in a picture, where the labels are in mm
    box: dict[str, float] = {}  # of a place that was marked with one
    labels: dict[str, str] = {}  # a lesion's attributes
    labelled: list[Spot] = []  # the lesions of its case
    table_steps: list[float] | None = None  # without them, a place cannot go into the table
    is_random: bool = False  # no reviewer ever sees this


class Shapes(msgspec.Struct):
    """What the viewer draws for an item: its own row first, then the case's other lesions."""

    rows: list[dict[str, Any]]
    case: dict[str, Any]
    task: dict[str, Any]


class Answer(msgspec.Struct, kw_only=True):
    """One reviewer's word on one item."""

    item: int
    reviewer: str
    verdict: Verdict
    attribute: str | None = None
    value: str | None = None
    place: list[float] | None = None  # of a missed lesion
    diameter: float | None = None
    comment: str = ""
    time: str = ""

    def agrees_with(self, other: "Answer") -> bool:
        """Whether both would lead to the same change."""
        is_near = (
            math.dist(self.place or (), other.place or ()) <= SAME_PLACE
            if self.place and other.place
            else True
        )
        smaller, larger = sorted(each.diameter or 0 for each in (self, other))
        mine, others = ((each.verdict, each.attribute, each.value) for each in (self, other))
        return mine == others and is_near and smaller >= SAME_SIZE * larger

    def mean_with(self, other: "Answer") -> "Answer":
        """Of two answers that agree, so that it does not matter who was first."""
        pairs = zip(self.place or (), other.place or (), strict=True)
        return msgspec.structs.replace(
            self,
            place=[(mine + theirs) / 2 for mine, theirs in pairs] or None,
            diameter=((self.diameter or 0) + (other.diameter or 0)) / 2 or None,
        )


def standing_answers(answers: Iterable[Answer]) -> list[Answer]:
    """Each reviewer's last answer, in the order in which they first answered."""
    return list({answer.reviewer: answer for answer in answers}.values())


def decision(answers: Iterable[Answer], reviewers: Sequence[str]) -> Answer | None:
    """Two who agree decide. If they differ, the third does. A lone reviewer decides alone."""
    standing = standing_answers(answers)
    if len(standing) < READERS_NEEDED:
        return standing[0] if standing and [standing[0].reviewer] == list(reviewers) else None
    if standing[0].agrees_with(standing[1]):
        return standing[0].mean_with(standing[1])
    return standing[2] if len(standing) > READERS_NEEDED else None


class Review(msgspec.Struct):
    """A queue with all that belongs to it."""

    queue: Queue
    items: list[Item]
    answers: dict[int, list[Answer]]  # by item; a corrected answer stays before its correction

    def item(self, number: int) -> Item:
        """Raises `NotFound` if there is none."""
        for item in self.items:
            if item.number == number:
                return item
        raise NotFound(Message("The queue has no such item."))

    def decision(self, item: Item) -> Answer | None:
        """None while it waits for an answer."""
        return decision(self.answers.get(item.number, ()), self.queue.reviewers)

    def answer_of(self, reviewer: str, item: Item) -> Answer | None:
        """A reviewer's last."""
        by_reviewer = (
            each for each in self.answers.get(item.number, ()) if each.reviewer == reviewer
        )
        return next(iter(standing_answers(by_reviewer)), None)

    def open_for(self, reviewer: str) -> list[Item]:
        """The items that still need this reviewer."""
        return [
            item
            for item in self.items
            if not self.answer_of(reviewer, item) and not self.decision(item)
        ]

    @property
    def undecided(self) -> list[Item]:
        return [item for item in self.items if not self.decision(item)]


class Queues:
    """The queues of one clone."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def all(self) -> list[Review]:
        """Newest first."""
        if not has_site(self._root):
            return []
        with transaction(self._root) as database:
            ids = database.execute("SELECT id FROM queues ORDER BY id DESC").fetchall()
        return [self.get(queue_id) for (queue_id,) in ids]

    def on(self, package: CurrentPackage) -> list[Review]:
        """The queues of one label version, oldest first. They share one draft."""
        return [each for each in self.all()[::-1] if each.queue.package.path == package.path]

    def get(self, queue_id: int) -> Review:
        """Raises `NotFound` if there is none."""
        with transaction(self._root) as database:
            queues, items, answers = (
                [
                    record
                    for (record,) in database.execute(f"SELECT record FROM {rows}", [str(queue_id)])
                ]
                for rows in (
                    "queues WHERE id = ?",
                    "items WHERE queue = ? ORDER BY number",
                    "answers WHERE queue = ? ORDER BY id",
                )
            )
        if not queues:
            raise NotFound(Message("There is no such queue. `lesionscore review list` shows them."))
        by_item: dict[int, list[Answer]] = {}
        for answer in (msgspec.json.decode(record, type=Answer) for record in answers):
            by_item.setdefault(answer.item, []).append(answer)
        queue = msgspec.structs.replace(msgspec.json.decode(queues[0], type=Queue), id=queue_id)
        return Review(queue, [msgspec.json.decode(each, type=Item) for each in items], by_item)

    def shapes(self, queue_id: int, item: Item) -> Shapes:
        """They are large, and so are read apart from the item."""
        with transaction(self._root) as database:
            select = "SELECT shapes FROM items WHERE queue = ? AND number = ?"
            (record,) = database.execute(select, (queue_id, item.number)).fetchone()
        return msgspec.json.decode(record, type=Shapes)

    def add(self, queue: Queue, items: Sequence[tuple[Item, Shapes]]) -> Review:
        """Keep a new queue."""
        encode = msgspec.json.encode
        with transaction(self._root, writes=True) as database:
            queue_id = database.execute(
                "INSERT INTO queues VALUES (NULL, ?)", [encode(queue)]
            ).lastrowid
            rows = ((queue_id, item.number, encode(item), encode(shapes)) for item, shapes in items)
            database.executemany("INSERT INTO items VALUES (?, ?, ?, ?)", rows)
        return self.get(queue_id or 0)

    @contextmanager
    def changing(self, queue_id: int) -> Iterator[Queue]:
        """A queue that is saved when the block ends."""
        self.get(queue_id)
        with transaction(self._root, writes=True) as database:
            (record,) = database.execute(
                "SELECT record FROM queues WHERE id = ?", [queue_id]
            ).fetchone()
            yield (queue := msgspec.json.decode(record, type=Queue))
            update = "UPDATE queues SET record = ? WHERE id = ?"
            database.execute(update, (msgspec.json.encode(queue), queue_id))

    def record(self, review: Review, answers: Sequence[Answer]) -> int:
        """Keep some answers, all or none. Returns how many say something new."""
        news = []
        for answer in answers:
            if answer.reviewer not in review.queue.reviewers:
                raise WrongUsage(
                    Message(
                        "{reviewer!r} is not a reviewer of this queue.", reviewer=answer.reviewer
                    )
                )
            before = review.answer_of(answer.reviewer, review.item(answer.item))
            if not before or msgspec.structs.replace(before, time="") != answer:
                news.append(msgspec.structs.replace(answer, time=now()))
        with transaction(self._root, writes=True) as database:
            rows = ((review.queue.id, each.item, msgspec.json.encode(each)) for each in news)
            database.executemany("INSERT INTO answers VALUES (NULL, ?, ?, ?)", rows)
        return len(news)

    def drop_comments(self, queue_id: int) -> None:
        """The answers stay."""
        with transaction(self._root, writes=True) as database:
            select = "SELECT id, record FROM answers WHERE queue = ?"
            for key, record in database.execute(select, [queue_id]).fetchall():
                bare = msgspec.json.encode(msgspec.json.decode(record) | {"comment": ""})
                database.execute("UPDATE answers SET record = ? WHERE id = ?", (bare, key))

    def remove(self, queue_id: int, numbers: Iterable[int] | None = None) -> None:
        """Some items with their answers, or the whole queue."""
        with transaction(self._root, writes=True) as database:
            if numbers is None:
                for rows in ("queues WHERE id", "items WHERE queue", "answers WHERE queue"):
                    database.execute(f"DELETE FROM {rows} = ?", [queue_id])
            for key in ((queue_id, number) for number in numbers or ()):
                database.execute("DELETE FROM items WHERE queue = ? AND number = ?", key)
                database.execute("DELETE FROM answers WHERE queue = ? AND item = ?", key)
