"""A queue follows its set's labels. What they have taken up is settled, and the rest stays open."""

from contextlib import suppress

from lesionscore.errors import Rejected, WrongUsage
from lesionscore.execution import Runner
from lesionscore.repository.storage.layout import CACHE
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.review.cases import LabelledCases, current_package, describe_queue
from lesionscore.review.changes import decided, needs_drawing
from lesionscore.review.decisions import Review
from lesionscore.review.outlines import SAME_PLACE
from lesionscore.review.queues import Queues, queues_in
from lesionscore.review.records import Finding, Item, Lesion, Settled
from lesionscore.review.versions import Seen
from lesionscore.tracks.lesions import LesionTrack, as_lesion_track


def _is_behind(review: Review, current: CurrentPackage) -> bool:
    queue = review.queue
    is_current = queue.package.name == current.name and queue.knows_its_cases
    return bool(review.open_items) and not is_current


def move_on(checkout: Checkout, reviews: list[Review]) -> bool:
    """Of the queues of one set. False if they were on its current labels, or must wait for them."""
    track, set_name = reviews[0].queue.package.track, reviews[0].queue.package.set
    current = checkout.params.package(track, set_name)
    if not (current and any(_is_behind(review, current) for review in reviews)):
        return False
    with (
        suppress(WrongUsage, Rejected),  # this clone cannot read them
        Runner(checkout.params.execution.workers, cache=checkout.root / CACHE) as runner,
    ):
        package = current_package(checkout, current, runner)
        listed = set(package.cases["case_id"])
        cases = LabelledCases(package, reviews[0].cases, runner)
        with queues_in(checkout.root, writes=True) as queues:
            again = queues.of_set(track, set_name)
            if again and again[0].cases.keys() - reviews[0].cases.keys():
                return True  # a new queue has come in meanwhile, and has moved the others on
            behind = [review for review in again if _is_behind(review, current)]
            readers = {case: again[0].readers_of(case) for it in again[:1] for case in it.cases}
            for review in behind:
                move = _Move(queues, review, cases, current, as_lesion_track(package.track))
                for item in (each for each in review.open_items if each.case_id in listed):
                    item.read_by = sorted(readers[item.case_id])
                    move.carry(item)
                for item in (each for each in review.items if each.case_id not in listed):
                    queues.remove_item(item.queue, item.number)  # an erasure could not find it
                review.queue.package = current
                describe_queue(review.queue, package)
                queues.save_queue(review.queue)
        return True
    return False


class _Move:
    def __init__(
        self,
        queues: Queues,
        review: Review,
        cases: LabelledCases,
        current: CurrentPackage,
        track: LesionTrack,
    ) -> None:
        self._queues = queues
        self._review = review
        self._cases = cases
        self._name = current.name
        self._track = track

    def carry(self, item: Item) -> None:
        if self._review.queue.package.name != self._name:
            lesions = self._cases.lesions(item.case_id)
            finding = decided(item, self._track)
            (self._of_lesion if item.lesion else self._of_place)(item, finding, lesions)
        if item.settled:
            self._queues.save_item(item)
        else:
            self._cases.describe(item)
            self._queues.save_item(item, self._cases.shapes(item.case_id))

    def _of_lesion(self, item: Item, finding: Finding | None, lesions: list[Lesion]) -> None:
        old = item.lesion
        assert old
        others = [each for each in item.lesions if each is not old]
        candidates = [it for it in lesions if not any(map(it.is_like, others))]
        same = next((each for each in lesions if each.is_like(old)), None)
        by_id = next((each for each in candidates if each.id == old.id), None)
        by_place = next((each for each in candidates if each.has_shape_of(old)), None)
        successor = same or by_place or by_id
        if finding and self._fits(old, finding, successor):
            item.settled = Settled(self._name, finding, successor)
            return
        item.lesion_id = successor.id if successor else None
        if not same:
            # Someone else has changed the label. The answers were about the old one.
            item.since = self._queues.moment()
            item.is_raised = False

    def _fits(self, old: Lesion, finding: Finding, new: Lesion | None) -> bool:
        if not (finding.exists and new):
            return not (finding.exists or new)
        has_shape = (
            new.outline.is_same(finding.outline) if finding.outline else new.has_shape_of(old)
        )
        if finding.redraw:
            has_shape = not new.has_shape_of(old)
        wanted = {name: value for name, value in Seen(old, finding, None).values.items() if value}
        given = {name: value for name, value in new.labels.items() if value}
        return has_shape and wanted == given and (new.is_primary or not finding.is_primary)

    def _of_place(self, item: Item, finding: Finding | None, lesions: list[Lesion]) -> None:
        seen = Seen(None, finding or item.as_labelled, item)
        outline = item.drawing.outline if item.drawing else seen.outline
        attribute = self._track.class_attribute or ""
        kind = seen.values.get(attribute) or item.kind
        is_added = (
            finding and finding.exists and not needs_drawing(self._review.queue, item, finding)
        )
        is_drawn_by_hand = finding and finding.exists and not (is_added or item.drawing)
        for lesion in lesions:
            is_new = not any(lesion.has_shape_of(old) for old in item.lesions)
            is_there = lesion.outline.holds(outline.centre) or (
                is_new and lesion.outline.meets(outline, SAME_PLACE if is_drawn_by_hand else 0)
            )
            is_of_kind = not kind or kind == lesion.labels.get(attribute)
            if is_there and is_of_kind and (is_new or is_added):
                item.settled = Settled(self._name, finding, lesion)
                return
        if finding and not finding.exists:
            item.settled = Settled(self._name, finding)
