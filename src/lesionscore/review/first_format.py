"""Queues of format 1, in which an answer held one verdict. Each is told again as findings."""

from collections.abc import Callable
from typing import Any

from msgspec import convert
from msgspec.json import decode

from lesionscore.repository.storage.params import CurrentPackage, Params
from lesionscore.review.cases import outline_in
from lesionscore.review.changes import decided
from lesionscore.review.decisions import Review
from lesionscore.review.desk import Desk
from lesionscore.review.outlines import Outline, as_point
from lesionscore.review.queues import Queues
from lesionscore.review.records import Finding, Item, Lesion, Queue, Settled, Shapes, Value
from lesionscore.tracks.lesions import LesionTrack

Record = dict[str, Any]


def _values(track: LesionTrack, texts: dict[str, str]) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for name, text in texts.items():
        kind = track.rules.attributes[name].kind
        if kind == "multilabel":
            values[name] = sorted(filter(None, text.split(";")))
        elif kind != "keypoint":
            values[name] = float(text) if kind == "measurement" else text
    return values


def _item(track: LesionTrack, old: Record, shapes: Shapes) -> Item:
    shapes.rows = [row for row in shapes.rows if row["side"] == "reference"]
    lesions = [
        Lesion(
            id=row["lesion_id"],
            geometry=row["geometry"],
            outline=outline_in(row, track.dimensions),
            size=row["size"],
            labels=_values(track, old["labels"]) if row["lesion_id"] == old["lesion_id"] else {},
        )
        for row in shapes.rows
    ]
    outline = Outline(as_point(old["place"]))
    if old["box"]:
        ends = ([old["box"].get(f"{axis}_{end}") for axis in "xyz"] for end in ("min", "max"))
        outline = Outline.between(*ends)
    return Item(
        number=old["number"],
        case_id=old["case_id"],
        lesion_id=old["lesion_id"],
        outline=outline,
        lesions=lesions,
        is_random=old["is_random"],
    )


def _tell_again(desk: Desk, item: Item, old: Record, is_test: bool) -> None:
    """A later answer took the place of the whole earlier one."""
    verdict = old["verdict"]
    values = _values(desk.track, {old["attribute"]: old["value"]} if old["attribute"] else {})
    desk.time = old["time"]
    desk.take_back_marks(item)
    finding = Finding(exists=True, redraw=verdict == "redraw", values=values)
    if verdict in ("correct", "not_a_lesion"):
        finding = item.as_labelled if verdict == "correct" else Finding(exists=False)
    elif verdict == "missed_lesion" and not item.lesion_id and item.outline.diameter:
        finding = Finding(True, None if is_test else item.outline, is_test, values)
    elif verdict == "missed_lesion":
        ball = Outline.ball(old["place"], old["diameter"] or 0, desk.track.dimensions)
        finding = Finding(exists=True, outline=ball, values=values)
        if item.lesion_id:
            desk.put(item, desk.place_of(item, finding), finding)
            finding = item.as_labelled
    desk.put(item, item, finding, old["comment"])


def migrate(queues: Queues, params: Params, track_of: Callable[[str], LesionTrack]) -> None:
    """A queue whose labels had been replaced was closed, and stays so."""
    open_cases: dict[str, dict[str, list[Item]]] = {}
    migrated = []
    for number in (each for each, head in queues.heads().items() if head.format == 1):
        old = decode(queues.rows("SELECT record FROM queues WHERE id = ?", number)[0][0])
        queue = convert(old | {"id": number, "knows_its_cases": False}, Queue)
        track = track_of(queue.package.name)
        items = queues.rows(
            "SELECT record, shapes FROM items WHERE queue = ? ORDER BY number", number
        )
        answers = queues.rows("SELECT record FROM answers WHERE queue = ? ORDER BY id", number)
        queues.remove(number)
        queues.save_queue(queue)
        review = Review(queue, [], open_cases.setdefault(queue.package.path, {}))
        for record, blob in items:
            shapes = decode(blob, type=Shapes)
            review.items.append(item := _item(track, decode(record), shapes))
            item.queue = number
            review.cases.setdefault(item.case_id, []).append(item)
            queues.save_item(item, shapes)
        for answer in (decode(record) for (record,) in answers):
            desk = Desk(queues, review, answer["reviewer"], track)
            _tell_again(
                desk, review.item(answer["item"]), answer, queue.package.set.startswith("test")
            )
        migrated.append((review, track))
    for review, track in migrated:
        _close_if_replaced(
            queues,
            review,
            track,
            params.package(review.queue.package.track, review.queue.package.set),
        )


def _close_if_replaced(
    queues: Queues, review: Review, track: LesionTrack, current: CurrentPackage | None
) -> None:
    if not current or current.name != review.queue.package.name:
        for item in review.items:
            item.settled = Settled(review.queue.package.name, decided(item, track))
            queues.save_item(item)
