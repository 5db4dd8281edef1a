"""Label review, for the commands and the site alike."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lesionscore.api.places import Place
from lesionscore.errors import WrongUsage, blaming
from lesionscore.execution import Runner
from lesionscore.formats.archives import write_zip
from lesionscore.formats.files import composed, listing
from lesionscore.geometry.grid import Grid
from lesionscore.hosting.upload_record import WITH_FILES
from lesionscore.hosting.uploads import Uploads
from lesionscore.inputs.manifests import parse_name
from lesionscore.language import Language, Words
from lesionscore.messages import Message, in_english
from lesionscore.repository.storage.layout import CACHE
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.storage.site_database import has_site, now
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.repository.syncing.fetching import fetch_absent
from lesionscore.review import choosing, draft, first_format, managing, picture
from lesionscore.review.case_forms import Faulty, Form, Stale, aspect_title, form_of, save_form
from lesionscore.review.cases import current_package
from lesionscore.review.changes import (
    ACTION_TITLES,
    APPLIED,
    Change,
    changes_of,
    decided,
    needs_drawing,
)
from lesionscore.review.decisions import Review, decision_on
from lesionscore.review.desk import Desk
from lesionscore.review.draft import reason_of
from lesionscore.review.drawings import Easel, is_flat
from lesionscore.review.moving_on import move_on
from lesionscore.review.queues import queues_in
from lesionscore.review.reader_versions import folder_name, write_readers
from lesionscore.review.records import FORMAT, SOURCE_TITLES, Drawing, Item, Queue, Shapes, Source
from lesionscore.review.sentences import finding_text
from lesionscore.review.typed import Typed
from lesionscore.review.workbook import workbook_of
from lesionscore.review.workbook_reading import Reading, Sheet
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack, as_lesion_track

__all__ = [
    "ACTION_TITLES", "APPLIED", "SOURCE_TITLES", "Faulty", "Form", "Item", "Review", "Reviews",
    "Source", "Stale", "aspect_title", "decision_on", "finding_text", "form_of", "reason_of",
]  # fmt: skip


def _warn(note: str) -> None:
    warnings.warn(in_english(note), stacklevel=3)


def _names(reviewers: Sequence[str]) -> list[str]:
    return [composed(name).strip() for name in reviewers]


class Reviews:
    """The review queues of one clone. `Repository.reviews` gives it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._tracks: dict[str, Track] = {}

    def _migrate(self) -> None:
        with queues_in(self._root) as queues:
            is_current = all(head.format == FORMAT for head in queues.heads().values())
        if not is_current:
            with queues_in(self._root, writes=True) as queues:
                first_format.migrate(queues, Checkout(self._root).params, self._lesion_track)

    def _of_set(self, track: str, set_name: str) -> list[Review]:
        """On the current labels, if this clone can read them."""
        while True:
            with queues_in(self._root) as queues:
                reviews = queues.of_set(track, set_name)
            if not (reviews and move_on(Checkout(self._root), reviews)):
                return reviews

    def all(self) -> list[Review]:
        """Every queue with its items and answers, newest first."""
        if not has_site(self._root):
            return []
        self._migrate()
        with queues_in(self._root) as queues:
            sets = {(each.package.track, each.package.set) for each in queues.heads().values()}
        reviews = (review for each in sets for review in self._of_set(*each))
        return sorted(reviews, key=lambda review: -review.queue.id)

    def get(self, queue: int) -> Review:
        """One queue, by its number."""
        self._migrate()
        with queues_in(self._root) as queues:
            package = queues.queue(queue).package
        return next(it for it in self._of_set(package.track, package.set) if it.queue.id == queue)

    def sets(self) -> list[CurrentPackage]:
        """The current packages that have lesions to review."""
        packages = Checkout(self._root).params.packages
        return [each for each in packages if isinstance(self._track_of(each.name), LesionTrack)]

    def new(
        self,
        track: str,
        *,
        source: Source,
        reviewers: Sequence[str],
        set_name: str = "validation",
        most: int = 50,
        random_share: float = 1.0,
    ) -> Review:
        """At `most` so many doubtful places, and `random_share` times as many random ones."""
        self.all()  # the others move on first, and so say what they have confirmed
        checkout = Checkout(self._root)
        names = _names(reviewers)
        return choosing.new_queue(checkout, track, set_name, source, names, most, random_share)

    def assign(self, queue: int, reviewers: Sequence[str]) -> None:
        """Say who reviews a queue from now on. Answers and decisions stay."""
        if not reviewers:
            raise WrongUsage(Message("A queue needs at least one reviewer."))
        self.get(queue)
        with queues_in(self._root, writes=True) as queues:
            managing.assign(queues, queue, _names(reviewers))

    def delete(self, queue: int) -> None:
        """With its answers. What it has put into a label version stays there."""
        self._refuse_while_pushing(self.get(queue))
        with queues_in(self._root, writes=True) as queues:
            managing.delete(queues, queue)

    def note_upload(self, queue: int, upload: str) -> None:
        """Remember the upload that carries a queue's draft."""
        with queues_in(self._root, writes=True) as queues:
            changed = queues.queue(queue)
            changed.upload = upload
            queues.save_queue(changed)

    def track(self, review: Review) -> LesionTrack:
        """The rules of a queue's labels."""
        return self._lesion_track(review.queue.package.name)

    def _lesion_track(self, name: str) -> LesionTrack:
        return as_lesion_track(self._track_of(name))

    def _track_of(self, name: str) -> Track:
        if name not in self._tracks:
            parts = parse_name(name)
            self._tracks[name] = Checkout(self._root).rulebook.track(parts.track, parts.rules)
        return self._tracks[name]

    def is_open(self, review: Review) -> bool:
        """A queue closes when a label version has settled its last item."""
        reviewed = review.queue.package
        current = Checkout(self._root).params.package(reviewed.track, reviewed.set)
        return bool(review.open_items and current and current.name == reviewed.name)

    def open(self, queue: int) -> Review:
        """A queue that still takes answers. Raises `WrongUsage` if it does not."""
        review = self.get(queue)
        if not self.is_open(review):
            raise WrongUsage(Message("This queue is closed, since its labels have been replaced."))
        self._refuse_while_pushing(review)
        return review

    def _refuse_while_pushing(self, review: Review) -> None:
        uploads = Uploads(self._root).find(*WITH_FILES)
        on_their_way = {each.id for each in uploads if each.state != "rejected"}
        package = review.queue.package
        with queues_in(self._root) as queues:
            heads = queues.heads()
            drafts = {queues.queue(it).upload for it in heads if heads[it].package == package}
        if drafts & on_their_way:
            raise WrongUsage(Message("This queue's draft is being pushed. Try again in a moment."))

    @contextmanager
    def _desk(self, review: Review, reviewer: str) -> Iterator[Desk]:
        with queues_in(self._root, writes=True) as queues:
            now_stored = queues.get(review.queue.id)
            if now_stored.queue.package != review.queue.package:
                raise WrongUsage(Message("The labels have just changed. Try again."))
            desk = Desk(queues, now_stored, _names([reviewer])[0], self.track(review))
            desk.require_reviewer()
            yield desk

    def shapes(self, item: Item) -> Shapes:
        """What the viewer draws of an item's case."""
        with queues_in(self._root) as queues:
            return queues.shapes(item)

    def _grid(self, review: Review, item: Item) -> Grid | None:
        shapes = self.shapes(item)
        return picture.grid_of_case(self._root, review.queue, item, shapes, self.track(review))

    def _open_item(self, review: Review, number: int) -> Item:
        if (item := review.item(number)).settled:
            raise WrongUsage(Message("This item is closed, since a label version has settled it."))
        return item

    def answer(self, queue: int, item: int, reviewer: str, typed: Mapping[str, object]) -> None:
        """Keep an answer. It adds to the reviewer's earlier changes, unless it is `correct`.

        The fields are answer, diameter, x, y, z, a box's corners, primary, comment, and each
        attribute by its name, or one as attribute and value.
        """
        review = self.open(queue)
        grid = self._grid(review, self._open_item(review, item))
        with self._desk(review, reviewer) as desk:
            opened = self._open_item(desk.review, item)
            items = Typed(desk, opened, typed).answer(adds_up=True)
            desk.check(desk.gates(opened, lambda _: grid), opened, items)

    def answer_case(self, queue: int, item: int, reviewer: str, form: Form) -> Review:
        """Keep all that a reviewer says of an item's case. Gives the queue as it then is."""
        review = self.open(queue)
        grid = self._grid(review, self._open_item(review, item))
        with self._desk(review, reviewer) as desk:
            opened = self._open_item(desk.review, item)
            save_form(desk, opened, form, desk.gates(opened, lambda _: grid))
        return desk.review

    def workbook(self, queue: int, reviewer: str, *, lang: Language = "en") -> bytes:
        """The items that still need a reviewer, as an .xlsx file."""
        review = self.open(queue)
        with self._desk(review, reviewer) as desk:
            return workbook_of(desk.review, desk.track, desk.reviewer, Words(lang), desk.moment())

    def read_workbook(
        self, queue: int, reviewer: str, path: Place, unused: Callable[[str], object] = _warn
    ) -> int:
        """Keep a workbook's answers, all or none. Returns how many were new.

        `unused` is told of each row that was not used, and why.
        """
        review = self.open(queue)
        sheet = Sheet(Path(path), self.track(review).rules)
        named = {
            composed(row.get("case", "")) for row in sheet.rows.values() if sheet.has_a_length(row)
        }
        # An image takes a moment to open, and no one else can answer while the desk is in use.
        grids = {
            it.case_id: self._grid(review, it) for it in review.open_items if it.case_id in named
        }
        with self._desk(review, reviewer) as desk:
            notes = Reading(desk, sheet, lambda item: grids.get(item.case_id)).read()
        for note in notes:
            unused(note)
        return len({id(item) for item in desk.changed})

    def changes(self, review: Review) -> list[Change]:
        """What the decided answers of every queue on the same labels would do to them."""
        return changes_of(review, self.track(review)) if review.open_items else []

    def draft(self, queue: int, out: Place) -> tuple[Path, list[Change]]:
        """Write the next label version into a new folder in `out`. Seal it, and push it."""
        if not self.is_open(self.get(queue)):
            raise WrongUsage(
                Message("The queue's labels are no longer the current ones. Make a new queue.")
            )
        with queues_in(self._root) as queues:
            review, last_answer = queues.get(queue), queues.last_answer
        checkout = Checkout(self._root)
        reviewed = review.queue.package
        # An erasure changes a package's hash.
        entry = checkout.params.package(reviewed.track, reviewed.set) or reviewed
        with Runner(checkout.params.execution.workers, cache=self._root / CACHE) as runner:
            package = current_package(checkout, entry, runner)
        changes = self.changes(review)
        folder = Path(out) / str(draft.next_name(checkout, review.queue))
        draft.write_draft(package, review.queue, changes, folder, last_answer)
        write_readers(
            self._root,
            package,
            review,
            folder,
            lambda it: (self.shapes(it), self._grid(review, it)),
        )
        return folder, changes + draft.against_positive(package, changes)

    def reader_name(self, review: Review, reviewer: str) -> str:
        """Of the reviewer's folder under `readers/`."""
        return folder_name(self._root, review.queue, reviewer)

    def has_to_be_drawn(self, review: Review, item: Item) -> bool:
        """Whether an item's decision takes a mask. One may have come back already."""
        finding = None if item.settled else decided(item, self.track(review))
        return bool(finding and needs_drawing(review.queue, item, finding))

    def _easel(self, review: Review, number: int) -> Easel:
        item = review.item(number)
        if not self.has_to_be_drawn(review, item):
            raise WrongUsage(Message("Nothing has to be drawn for this item."))
        if not (grid := self._grid(review, item)):
            raise WrongUsage(
                Message("This case has no mask and no image that fits it. Add its image first.")
            )
        fetch_absent(Checkout(self._root), review.queue.package.path)
        package = self._root / review.queue.package.path
        changes = (each for each in self.changes(review) if each.item.case_id == item.case_id)
        removed = [each.item.lesion_id for each in changes if each.action == "removed"]
        return Easel(item, removed, self.shapes(item), self.track(review), package, grid)

    def to_draw(self, queue: int, item: int, out: Place, *, lang: Language = "en") -> Path:
        """Write a zip with the item's image, its mask and the reviewers' marks."""
        review = self.open(queue)
        easel = self._easel(review, item)
        with Checkout(self._root).scratch_beside() as scratch:
            easel.write(scratch, self.image(review, easel.item), Words(lang))
            write_zip(Path(out), Path(out).stem, listing(scratch))
        return Path(out)

    def drawn(self, queue: int, item: int, mask: Place, author: str = "") -> None:
        """Keep the mask that was drawn for an item. A later one takes its place."""
        review = self.open(queue)
        easel = self._easel(review, item)
        with blaming(Path(mask).name):
            sketch, outline = easel.taken_back(Path(mask))
        with queues_in(self._root, writes=True) as queues:
            drawing = Drawing(author=author, time=now(), sketch=sketch, outline=outline)
            queues.append(queues.bare_item(queue, item), drawing)

    def image(self, review: Review, item: Item) -> picture.Placed | None:
        """Raises `Unusable` if it is damaged, or does not fit its case."""
        shapes = self.shapes(item)
        return picture.placed_image(self._root, review.queue, item, shapes, self.track(review))

    def drawn_shapes(self, item: Item) -> dict[str, Any]:
        """For the viewer, without an id."""
        shapes = self.shapes(item)
        return {"task": shapes.task, "lesions": picture.drawn_shapes(shapes)}

    def image_at(self, queue: int, number: int) -> tuple[Queue, Item, Path | None, bool]:
        """With whether its third axis is space. It reads little, since each slice needs it."""
        with queues_in(self._root) as queues:
            own, item = queues.queue(queue), queues.bare_item(queue, number)
            shapes = queues.shapes_without_rows(item)
        return own, item, picture.image_path(self._root, own, shapes.case), not is_flat(shapes)
