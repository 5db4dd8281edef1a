"""The queues of one clone, in the site's database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec.json import decode, encode
from msgspec.structs import replace

from lesionscore.errors import NotFound
from lesionscore.messages import Message
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.storage.site_database import transaction
from lesionscore.review.decisions import Review
from lesionscore.review.records import Answer, Drawing, Item, Queue, Shapes

NO_SUCH_QUEUE = Message("There is no such queue. `lesionscore review list` shows them.")
EVENT = msgspec.json.Decoder(Answer | Drawing)


class Head(msgspec.Struct):
    """What a queue of any format says of itself."""

    package: CurrentPackage
    format: int = 1


class Queues:
    """It lasts for one transaction. An answer is only ever added, and never written over."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def rows(self, query: str, *values: object) -> list[Any]:
        """For what has to read the tables as they are."""
        return self._database.execute(query, values).fetchall()

    def heads(self) -> dict[int, Head]:
        """By each queue's number, the oldest first."""
        rows = self.rows("SELECT id, record FROM queues ORDER BY id")
        return {number: decode(record, type=Head) for number, record in rows}

    def queue(self, number: int) -> Queue:
        """Raises `NotFound` if there is none."""
        for (record,) in self.rows("SELECT record FROM queues WHERE id = ?", str(number)):
            return replace(decode(record, type=Queue), id=number)
        raise NotFound(NO_SUCH_QUEUE)

    def bare_item(self, queue: int, number: int) -> Item:
        """Without its answers."""
        select = "SELECT record FROM items WHERE queue = ? AND number = ?"
        for (record,) in self.rows(select, str(queue), str(number)):
            return replace(decode(record, type=Item), queue=queue)
        raise NotFound(Message("The queue has no such item."))

    def _items(self, queue: int) -> list[Item]:
        records = self.rows("SELECT record FROM items WHERE queue = ? ORDER BY number", queue)
        items = {each.number: each for each in (decode(row[0], type=Item) for row in records)}
        for item in items.values():
            item.queue = queue
        select = "SELECT id, item, record FROM answers WHERE queue = ? ORDER BY id"
        for key, number, record in self.rows(select, queue):
            items[number].history.append(replace(EVENT.decode(record), id=key))
        return list(items.values())

    def of_set(self, track: str, set_name: str) -> list[Review]:
        """The oldest first. Their open items are on the same labels, and share one draft."""
        cases: dict[str, list[Item]] = {}
        reviews = [
            Review(self.queue(number), self._items(number), cases)
            for number, head in self.heads().items()
            if (head.package.track, head.package.set) == (track, set_name)
        ]
        for item in (item for review in reviews for item in review.open_items):
            cases.setdefault(item.case_id, []).append(item)
        return reviews

    def get(self, number: int) -> Review:
        """Raises `NotFound` if there is none."""
        package = self.queue(number).package
        return next(it for it in self.of_set(package.track, package.set) if it.queue.id == number)

    def shapes(self, item: Item) -> Shapes:
        """They are large, and so are read apart from the item."""
        select = "SELECT shapes FROM items WHERE queue = ? AND number = ?"
        return decode(self.rows(select, item.queue, item.number)[0][0], type=Shapes)

    def shapes_without_rows(self, item: Item) -> Shapes:
        """Its masks are left in the database."""
        select = "SELECT json_set(CAST(shapes AS TEXT), '$.rows', json('[]')) FROM items"
        ((text,),) = self.rows(f"{select} WHERE queue = ? AND number = ?", item.queue, item.number)
        return decode(text, type=Shapes)

    @property
    def last_answer(self) -> int:
        """Every later answer, to any queue, gets a higher id."""
        ids = self.rows("SELECT seq FROM sqlite_sequence WHERE name = 'answers'")
        return int(ids[0][0]) if ids else 0

    def moment(self) -> int:
        """An id that no answer has, to tell what came before it from what comes after."""
        self.rows("INSERT INTO answers VALUES (NULL, 0, 0, '')")
        self.rows("DELETE FROM answers WHERE queue = 0")
        return self.last_answer

    def save_queue(self, queue: Queue) -> None:
        """A new one gets its `id`."""
        insert = "INSERT OR REPLACE INTO queues VALUES (?, ?)"
        queue.id = self._database.execute(insert, (queue.id or None, encode(queue))).lastrowid or 0

    def save_item(self, item: Item, shapes: Shapes | None = None) -> None:
        """A new one needs its `shapes`."""
        record = encode(replace(item, history=[]))
        values = item.queue, item.number, record, encode(shapes or self.shapes(item))
        self._database.execute("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?)", values)

    def add_item(self, review: Review, item: Item, shapes: Shapes) -> Item:
        """Under the queue's next number."""
        item.queue = review.queue.id
        item.number = review.items[-1].number + 1 if review.items else 1
        self.save_item(item, shapes)
        review.items.append(item)
        review.cases.setdefault(item.case_id, []).append(item)
        return item

    def append(self, item: Item, event: Answer | Drawing) -> None:
        """Add to an item's history."""
        values = item.queue, item.number, encode(event)
        cursor = self._database.execute("INSERT INTO answers VALUES (NULL, ?, ?, ?)", values)
        item.history.append(replace(event, id=cursor.lastrowid or 0))

    def remove_item(self, queue: int, number: int) -> None:
        """With its answers."""
        self.rows("DELETE FROM items WHERE queue = ? AND number = ?", queue, number)
        self.rows("DELETE FROM answers WHERE queue = ? AND item = ?", queue, number)

    def remove(self, queue: int) -> None:
        """With all that belongs to it."""
        for rows in ("queues WHERE id", "items WHERE queue", "answers WHERE queue"):
            self.rows(f"DELETE FROM {rows} = ?", queue)


@contextmanager
def queues_in(root: Path, *, writes: bool = False) -> Iterator[Queues]:
    """All that the block writes is kept, or none of it."""
    with transaction(root, writes=writes) as database:
        yield Queues(database)
