"""Label review, for the commands and the site alike."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lesionscore.api.places import Place
from lesionscore.errors import WrongUsage
from lesionscore.formats.files import composed
from lesionscore.hosting.upload_record import WITH_FILES
from lesionscore.hosting.uploads import Uploads
from lesionscore.inputs.manifests import parse_name
from lesionscore.language import Language, Words
from lesionscore.messages import Message
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.review import answers, choosing, draft, picture, workbook
from lesionscore.review.draft import ACTION_TITLES
from lesionscore.review.queues import (
    SOURCE_TITLES,
    VERDICT_TITLES,
    Answer,
    Item,
    Queues,
    Review,
    Source,
)
from lesionscore.review.workbook import value_title
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack, as_lesion_track

if TYPE_CHECKING:
    from lesionscore.report.cases.images import Images
    from lesionscore.report.cases.listing import Listing

__all__ = [
    "ACTION_TITLES", "SOURCE_TITLES", "VERDICT_TITLES", "Review", "Reviews", "Source", "answers",
    "value_title",
]  # fmt: skip


class Reviews:
    """The review queues of one clone. `Repository.reviews` gives it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._queues = Queues(root)
        self._tracks: dict[str, Track] = {}

    def all(self) -> list[Review]:
        """Every queue with its items and answers, newest first."""
        return self._queues.all()

    def get(self, queue: int) -> Review:
        """One queue, by its number."""
        return self._queues.get(queue)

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
        names = [composed(name).strip() for name in reviewers]
        checkout = Checkout(self._root)
        return choosing.new_queue(checkout, track, set_name, source, names, most, random_share)

    def assign(self, queue: int, reviewers: Sequence[str]) -> None:
        """Say who reviews a queue from now on. Answers that were given stay."""
        if not reviewers:
            raise WrongUsage(Message("A queue needs at least one reviewer."))
        with self._queues.changing(queue) as changed:
            changed.reviewers = list(dict.fromkeys(composed(name).strip() for name in reviewers))

    def note_upload(self, queue: int, upload: str) -> None:
        """Remember the upload that carries a queue's draft."""
        with self._queues.changing(queue) as changed:
            changed.upload = upload

    def track(self, review: Review) -> LesionTrack:
        """The rules of a queue's labels."""
        return as_lesion_track(self._track_of(review.queue.package.name))

    def _track_of(self, name: str) -> Track:
        if name not in self._tracks:
            parts = parse_name(name)
            self._tracks[name] = Checkout(self._root).rulebook.track(parts.track, parts.rules)
        return self._tracks[name]

    def is_open(self, review: Review) -> bool:
        """A queue closes when its labels are no longer the current ones."""
        reviewed = review.queue.package
        current = Checkout(self._root).params.package(reviewed.track, reviewed.set)
        return current is not None and current.name == reviewed.name

    def open(self, queue: int) -> Review:
        """A queue that still takes answers. Raises `WrongUsage` if it does not."""
        review = self.get(queue)
        if not self.is_open(review):
            raise WrongUsage(Message("This queue is closed, since its labels have been replaced."))
        uploads = Uploads(self._root).find(*WITH_FILES)
        drafts = {each.id for each in uploads if each.options.drafted_from}
        if drafts and any(
            each.queue.upload in drafts for each in self._queues.on(review.queue.package)
        ):
            raise WrongUsage(Message("This queue is closed, since its draft is being pushed."))
        return review

    def answer(self, queue: int, item: int, reviewer: str, typed: Mapping[str, str]) -> None:
        """Keep an answer. The fields are answer, attribute, value, diameter, x, y, z, comment."""
        review = self.open(queue)
        self._queues.record(review, [self._answer(review, reviewer, review.item(item), typed)])

    def _answer(
        self, review: Review, reviewer: str, item: Item, typed: Mapping[str, str]
    ) -> Answer:
        track = self.track(review)
        answer = answers.answer_from(track, item, reviewer, typed)
        if answer.place and item.lesion_id:
            shapes = self._queues.shapes(review.queue.id, item)
            picture.refuse_beyond_image(self._root, review.queue, shapes, track, answer.place)
        return answer

    def workbook(self, queue: int, reviewer: str, *, lang: Language = "en") -> bytes:
        """The items that still need a reviewer, as an .xlsx file."""
        review = self.open(queue)
        if reviewer not in review.queue.reviewers:
            raise WrongUsage(
                Message("{reviewer!r} is not a reviewer of this queue.", reviewer=reviewer)
            )
        return workbook.workbook_of(review, self.track(review), reviewer, Words(lang))

    def read_workbook(self, queue: int, reviewer: str, path: Place) -> int:
        """Keep a workbook's answers, all or none. Returns how many were new."""
        review = self.open(queue)
        found = workbook.answers_in(
            Path(path), review, reviewer, partial(self._answer, review, reviewer)
        )
        return self._queues.record(review, found)

    def changes(self, review: Review) -> list[draft.Change]:
        """What the decided answers of every queue on the same labels would do to them."""
        return draft.changes_of(self._queues.on(review.queue.package))

    def undecided(self, review: Review) -> int:
        """How many items a push of the draft would close without a decision."""
        return sum(len(each.undecided) for each in self._queues.on(review.queue.package))

    def draft(self, queue: int, out: Place) -> tuple[Path, list[draft.Change]]:
        """Write the next label version into a new folder in `out`. Seal it, and push it."""
        return draft.write_draft(Checkout(self._root), self.get(queue), Path(out))

    def picture(self, review: Review, item: Item) -> "tuple[Listing, Images | None]":
        """What the viewer shows for an item."""
        shapes = self._queues.shapes(review.queue.id, item)
        image = picture.image_of(self._root, review.queue, shapes, self.track(review))
        return picture.listing_of(shapes), image
