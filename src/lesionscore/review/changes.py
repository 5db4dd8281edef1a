"""What the decided findings of all queues on one label version do to it."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from lesionscore.messages import Message
from lesionscore.review.decisions import Review, decision_on
from lesionscore.review.records import Drawing, Finding, Item, Queue
from lesionscore.review.versions import (
    Seen,
    is_one_lesion,
    lacks_its_primary,
    version_of,
    with_cleared,
)
from lesionscore.tracks.lesions import LesionTrack

Action = Literal["removed", "added", "relabelled", "redrawn", "to_draw", "waits", "to_check"]
ACTION_TITLES: dict[Action, str] = {
    "removed": Message("Removed"),
    "added": Message("Added"),
    "relabelled": Message("Corrected"),
    "redrawn": Message("Redrawn"),
    "to_draw": Message("Not changed: it has to be drawn"),
    "waits": Message("Not changed: the case's primary lesion is not decided"),
    "to_check": Message("Check whether the case is positive, and which lesion is its primary"),
}
APPLIED = ("removed", "added", "relabelled", "redrawn")


class Change(NamedTuple):
    """What one decided finding does to the labels."""

    action: Action
    item: Item
    finding: Finding
    drawing: Drawing | None = None


def decided(item: Item, track: LesionTrack) -> Finding | None:
    """An item's decision. Its parts may come from several people, so they are made to fit."""
    finding = decision_on(item).finding
    return finding and with_cleared(track.rules, finding, item.labels)


def needs_drawing(queue: Queue, item: Item, finding: Finding) -> bool:
    """Whether a finding takes a mask that someone has to draw."""
    has_no_shape = not item.lesion_id and not (queue.adds and finding.outline and item.has_scale)
    return finding.exists and (finding.redraw or has_no_shape)


def _change(queue: Queue, item: Item, finding: Finding) -> Change:
    if not finding.exists:
        return Change("removed", item, finding)
    if not needs_drawing(queue, item, finding):
        return Change("relabelled" if item.lesion_id else "added", item, finding)
    if not item.drawing:
        return Change("to_draw", item, finding)
    return Change("redrawn" if item.lesion_id else "added", item, finding, item.drawing)


def version_after(changes: Sequence[Change]) -> list[Seen]:
    """Of one case."""
    found = [
        (
            each.item,
            replace(each.finding, outline=each.drawing.outline) if each.drawing else each.finding,
        )
        for each in changes
        if each.action in APPLIED
    ]
    return version_of(changes[0].item.lesions, found)


def _of_case(queue: Queue, items: Sequence[Item], track: LesionTrack) -> Iterator[Change]:
    findings = [(item, decided(item, track)) for item in items]
    changes = [
        _change(queue, item, finding)
        for item, finding in findings
        if finding and finding != item.as_labelled
    ]
    if not changes:
        return
    version = version_after(changes)
    # Two decisions may have come to the same lesion from different places.
    repeats = [
        seen.item
        for at, seen in enumerate(version)
        if not seen.lesion and any(is_one_lesion(track, other, seen) for other in version[:at])
    ]
    changes = [each for each in changes if not any(each.item is item for item in repeats)]
    if not (changes and queue.needs_primary and lacks_its_primary(version_after(changes))):
        yield from changes
    elif all(finding for _, finding in findings) and all(it.action in APPLIED for it in changes):
        yield from (*changes, changes[-1]._replace(action="to_check"))
    else:
        yield from (it._replace(action="waits") if it.action in APPLIED else it for it in changes)


def changes_of(review: Review, track: LesionTrack) -> list[Change]:
    """Case by case."""
    return [
        each for items in review.cases.values() for each in _of_case(review.queue, items, track)
    ]


def _applied(review: Review, track: LesionTrack) -> dict[tuple[str, int, int], object]:
    return {
        (each.item.case_id, each.item.queue, each.item.number): (
            each.finding,
            each.drawing and each.drawing.id,
        )
        for each in changes_of(review, track)
        if each.action in APPLIED
    }


def overtaken(review: Review, track: LesionTrack, last_answer: int) -> list[str]:
    """The cases in which a later answer has altered a change that a draft holds."""
    earlier = {
        case: [replace(it, history=[e for e in it.history if e.id <= last_answer]) for it in items]
        for case, items in review.cases.items()
    }
    then, now = _applied(Review(review.queue, [], earlier), track), _applied(review, track)
    return sorted({key[0] for key in then if then[key] != now.get(key)})
