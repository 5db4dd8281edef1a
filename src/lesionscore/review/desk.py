"""One reviewer's findings, on their way onto the items that they are about."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from lesionscore.errors import WrongUsage
from lesionscore.geometry.grid import Grid
from lesionscore.messages import Message
from lesionscore.repository.storage.site_database import now
from lesionscore.review.decisions import Review, differing
from lesionscore.review.outlines import SAME_PLACE, Outline
from lesionscore.review.queues import Queues
from lesionscore.review.records import Answer, Finding, Item, Lesion, WorkbookRow
from lesionscore.review.versions import Gates, Seen, version_of, with_cleared
from lesionscore.tracks.lesions import LesionTrack

LONGEST_COMMENT = 500
LEAST_SIZE_RATIO = 0.5  # of two marks that may be one lesion, though their classes differ


def as_changes(finding: Finding, lesion: Lesion | None) -> Finding:
    """Without all that only repeats the label."""
    if not finding.exists:
        return Finding(exists=False)
    labels = lesion.labels if lesion else {}
    values = {
        name: sorted(set(value)) if isinstance(value, list) else value
        for name, value in finding.values.items()
    }
    is_unmoved = lesion and finding.outline and finding.outline.is_same(lesion.outline)
    return Finding(
        exists=True,
        outline=None if is_unmoved else finding.outline,
        redraw=finding.redraw,
        values=differing(values, labels),
        is_primary=finding.is_primary and not (lesion and lesion.is_primary),
    )


class Desk:
    """It writes in one transaction, so a finding that fails its check leaves nothing behind."""

    def __init__(self, queues: Queues, review: Review, reviewer: str, track: LesionTrack) -> None:
        self.review = review
        self.reviewer = reviewer
        self.track = track
        self.changed: list[Item] = []
        self.row: WorkbookRow | None = None  # where the next findings are written
        self.time = now()
        self._queues = queues
        # Taken first, since each answer that is saved changes who has read its case.
        self._disputes = [item for item in review.open_for(reviewer) if item.is_raised]

    def require_reviewer(self) -> None:
        """Raises `WrongUsage` for someone whom the queue does not have."""
        if self.reviewer not in self.review.queue.reviewers:
            raise WrongUsage(
                Message("{reviewer!r} is not a reviewer of this queue.", reviewer=self.reviewer)
            )

    def moment(self) -> int:
        """See `Queues.moment`."""
        return self._queues.moment()

    def own(self, case: str) -> list[tuple[Item, Finding]]:
        """The reviewer's standing findings in a case, from every queue."""
        answers = ((item, item.answer_of(self.reviewer)) for item in self.review.cases[case])
        return [(item, answer.finding) for item, answer in answers if answer and answer.finding]

    def version(self, opened: Item) -> list[Seen]:
        """The case as this reviewer has it."""
        return version_of(opened.lesions, self.own(opened.case_id))

    def put(self, opened: Item, item: Item, finding: Finding | None, comment: str = "") -> None:
        """Keep a finding, if it says something new. None takes the earlier one back."""
        if finding:
            finding = as_changes(finding, item.lesion)
            # A stage that the reviewer has set stays, for the check to refuse.
            cleared = with_cleared(self.track.rules, finding, item.labels)
            finding = replace(finding, values=cleared.values | finding.values)
        before = item.answer_of(self.reviewer)
        comment = comment.strip()[:LONGEST_COMMENT]
        if (finding, comment) == ((before.finding, before.comment) if before else (None, "")):
            return
        answer = Answer(
            reviewer=self.reviewer,
            finding=finding,
            queue=self.review.queue.id,
            given_at=opened.number,
            is_third=before.is_third if before else self._is_third(item),
            is_alone=bool(before and before.is_alone) or self._is_alone(item),
            comment=comment,
            time=self.time,
            row=self.row,
        )
        self._queues.append(item, answer)
        self.changed.append(item)

    def _is_third(self, item: Item) -> bool:
        is_shown = any(each is item for each in self._disputes)
        return is_shown or sum(not each.is_third for each in item.standing) > 1

    def _is_alone(self, item: Item) -> bool:
        """Another queue's question is that queue's to decide."""
        queue = self.review.queue
        others = (each for it in self.review.cases[item.case_id] for each in it.standing)
        was_alone = item.is_raised and any(
            each.is_alone and (each.reviewer, each.queue) == (self.reviewer, queue.id)
            for each in others
        )
        is_ours = item.is_raised or item.queue == queue.id
        return is_ours and (queue.reviewers == [self.reviewer] or was_alone)

    def _raised(
        self, opened: Item, lesion_id: str | None, outline: Outline, kind: str | None
    ) -> Item:
        item = replace(
            opened,
            lesion_id=lesion_id,
            outline=outline,
            kind=kind,
            is_random=False,
            is_raised=True,
            since=0,
            history=[],
        )
        return self._queues.add_item(self.review, item, self._queues.shapes(opened))

    def item_of(self, opened: Item, lesion: Lesion, finding: Finding) -> Item | None:
        """A labelled lesion's item. One is raised only if there is something to decide."""
        for item in self.review.cases[opened.case_id]:
            if item.lesion_id == lesion.id:
                return item
        if as_changes(finding, lesion) == Finding(exists=True):
            return None
        return self._raised(opened, lesion.id, lesion.outline, None)

    def place_of(self, opened: Item, mark: Finding, taken: Collection[int] = ()) -> Item:
        """The item, of any queue, that a mark is about. `taken` has the `id()` of others."""
        assert mark.outline, "a mark has a place"
        outline = mark.outline
        kind = str(mark.values.get(self.track.class_attribute or "", "")) or None
        found = [
            (distance, at, item)
            for at, item in enumerate(self.review.cases[opened.case_id])
            if not item.lesion_id and id(item) not in taken
            if (distance := self._distance(item, outline, kind)) is not None
        ]
        return min(found)[2] if found else self._raised(opened, None, outline, kind)

    def _distance(self, item: Item, outline: Outline, kind: str | None) -> float | None:
        marks = (each.finding.outline for each in item.standing if each.finding)
        near = [each for each in (item.outline, *marks) if each and each.meets(outline, SAME_PLACE)]
        if kind and kind != item.kind:
            sizes = (sorted([each.diameter, outline.diameter]) for each in near)
            if not any(not small or small >= LEAST_SIZE_RATIO * large for small, large in sizes):
                return None
        return min((each.distance_to(outline) for each in near), default=None)

    def take_back_marks(self, opened: Item) -> None:
        """Those that were made on answering one item."""
        for item, _ in self.own(opened.case_id):
            answer = item.answer_of(self.reviewer)
            is_from_it = answer and (answer.queue, answer.given_at) == (opened.queue, opened.number)
            if is_from_it and item is not opened:
                self.put(opened, item, None)

    def gates(self, opened: Item, grid_of: Callable[[Item], Grid | None]) -> Gates:
        """For an item's case."""
        return Gates(self.track, self.review.queue, self._queues.shapes(opened), grid_of(opened))

    def check(self, gates: Gates, opened: Item, items: Collection[Item]) -> None:
        """Raises `Unusable` if a finding on one of some items breaks a rule."""
        version = self.version(opened)
        for seen in version:
            if any(seen.item is item for item in items):
                gates.check(seen, version)
