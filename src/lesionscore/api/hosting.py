"""All that a site does with its repository. The site decides only who may ask."""

import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lesionscore.api.repository import Repository
from lesionscore.errors import NotFound, WrongUsage
from lesionscore.hosting import sharing, worker
from lesionscore.hosting.accounts import (
    ROLES,
    SESSION_LASTS,
    SHORTEST_PASSWORD,
    Account,
    Accounts,
    Role,
)
from lesionscore.hosting.overview import Overview, Overviews
from lesionscore.hosting.uploads import (
    MOST_BYTES,
    MOST_FILES,
    Options,
    State,
    TooLarge,
    Upload,
    Uploads,
)
from lesionscore.inputs.options import from_json, stated
from lesionscore.messages import Message
from lesionscore.repository.alerts import delivering as alerts
from lesionscore.repository.alerts import health
from lesionscore.repository.operations.reports import FILES
from lesionscore.repository.records.results import result_of
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.places import ResultPlace
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.review.draft import refuse_hand_work

if TYPE_CHECKING:
    from lesionscore.study.compare import Comparison
    from lesionscore.study.threshold import ThresholdChoice

__all__ = [
    "MOST_FILES", "ROLES", "SESSION_LASTS", "SHORTEST_PASSWORD", "Account", "Hosting", "Options",
    "ReportForm", "ResultPlace", "Role", "State", "TooLarge", "Upload",
]  # fmt: skip

MOST_COMPARED = 10
# With every case; with the cases of a team's own validation result; or with none.
ReportForm = Literal["whole", "team", "shareable"]


class Hosting:
    """One for each running site. Threads may share it."""

    def __init__(self, repository: Repository, most_upload_bytes: int = MOST_BYTES) -> None:
        self.root = repository.root
        self.accounts = Accounts(self.root)
        self.uploads = Uploads(self.root, most_upload_bytes)
        self.reviews = repository.reviews
        self._overviews = Overviews(self.root)
        self._compared = lru_cache(maxsize=64)(self._compare)

    def acting_as(self, account: Account) -> Repository:
        """The repository, with the ledger naming the account."""
        return Repository(self.root, actor=account.actor)

    def working(self) -> AbstractContextManager[None]:
        """While the block lasts, uploads are pushed and scored."""
        return worker.working(self.root)

    def ask_for_a_run(self) -> None:
        """The worker starts one when it is free."""
        (self.root / layout.RUN_REQUEST).touch()

    @property
    def lock_file(self) -> Path:
        """Only one site at a time may serve a clone."""
        (self.root / layout.STATE).mkdir(exist_ok=True)
        return self.root / layout.STATE / "site-lock"

    @staticmethod
    def check_plain_options(options: Options) -> None:
        """Raises `WrongUsage` for a slip in an upload's options, before any file is sent."""
        stated(from_json(options.plain))

    def scratch(self) -> AbstractContextManager[Path]:
        """A folder for the block, where an erasure finds it if the server is killed."""
        return Checkout(self.root).scratch_beside()

    def held_up(self) -> list[Upload]:
        """The uploads that a fault of the server's keeps from their score."""
        unfinished = self.uploads.find("waiting", "checking", "queued", "scoring", "failed")
        return [upload for upload in unfinished if upload.server_fault]

    @property
    def overview(self) -> Overview:
        return self._overviews.current()

    def last_run(self) -> health.Health | None:
        """When a run last ended well in this clone, and whether a later one failed."""
        return health.read_health(Checkout(self.root))

    def undelivered_alerts(self) -> list[str]:
        """Their titles. An alert's address is a secret."""
        return [alert.title for alert in alerts.pending(Checkout(self.root))]

    def report(self, place: ResultPlace, form: ReportForm, language: str) -> Path:
        """A current result's page, in one of its forms."""
        if (scores := self.overview.scores.get(place.path)) is None:
            raise NotFound(Message("There is no such result. It may have been retired."))
        if not scores.is_scored:
            raise NotFound(Message("This model has no score, and so no report."))
        folder = {
            "whole": layout.TEST_REPORTS if place.board.is_test else layout.REPORTS,
            "team": layout.TEAM_REPORTS,
            "shareable": layout.SHAREABLE,
        }[form]
        if form == "team":
            # The labels may have been taken back, and the report stays until the next run.
            current = Checkout(self.root).params.package(scores.track, place.board.set)
            if not current or current.sha256 != scores.provenance.package_sha256:
                folder = layout.SHAREABLE
        path = self.root / folder / place.path / FILES[language]
        if not path.is_file():
            raise NotFound(Message("This report is not written yet. Try again after the run."))
        return path

    def compare(
        self, places: Sequence[ResultPlace], *, sees_test_cases: bool
    ) -> "Comparison | None":
        """Current results of one set, by their headline metric.

        The paired test needs the cases, so on a test set others get none (HID-1).
        """
        scores = self.overview.scores
        chosen = tuple(sorted(set(places)))
        is_one_board = len({place.board for place in chosen}) == 1
        are_current = all(place.path in scores for place in chosen)
        if not (2 <= len(chosen) <= MOST_COMPARED and is_one_board and are_current):
            raise WrongUsage(
                Message(
                    "Choose from 2 to {most_compared} scored models of one set.",
                    most_compared=MOST_COMPARED,
                )
            )
        if chosen[0].board.is_test and not sees_test_cases:
            return None
        return self._compared(chosen, Checkout(self.root).head)

    def _compare(self, places: tuple[ResultPlace, ...], _commit: str) -> "Comparison":
        from lesionscore.study.compare import compare

        checkout = Checkout(self.root)
        return compare({place.model_name: result_of(checkout, place.path) for place in places})

    def choose_threshold(self, account: Account, place: ResultPlace) -> "ThresholdChoice":
        """By the registered rule, for a current model on a validation set."""
        if place.board.is_test:
            raise WrongUsage(Message("A threshold is chosen on a validation set."))
        params = Checkout(self.root).params
        model = next((each for each in params.submissions if each.place == place), None)
        package = model and params.package(model.track, model.set)
        if not (model and package):
            raise NotFound(Message("There is no such result. It may have been retired."))
        return self.acting_as(account).threshold(self.root / package.path, self.root / model.path)

    def push_draft(self, account: Account, queue: int) -> Upload:
        """Seal and push a queue's next label version, as an upload of this account's."""
        checkout = Checkout(self.root)
        reviewed = self.reviews.open(queue).queue.package
        # An erasure changes a package's hash, and so refuses a draft from before it.
        current = checkout.params.package(reviewed.track, reviewed.set) or reviewed
        with checkout.scratch_beside() as scratch:
            folder, changes = self.reviews.draft(queue, scratch)
            refuse_hand_work(changes)
            reason = Message("Label review, queue {queue}", queue=queue)
            options = Options(reason=reason, seal=True, drafted_from=current.sha256)
            upload = self.uploads.begin(account, folder.name, options)
            shutil.move(folder, self.uploads.folder(upload))
        self.reviews.note_upload(queue, upload.id)
        if changes != self.reviews.changes(self.reviews.get(queue)):
            self.uploads.cancel(upload.id)
            raise WrongUsage(Message("An answer has just come in. Look at the changes again."))
        return self.uploads.send(upload.id)

    def git_answer(self, request: bytes | None = None) -> bytes:
        """For a read-only clone: see `sharing.upload_pack`."""
        return sharing.upload_pack(self.root, request)

    @cached_property
    def objects(self) -> sharing.SharedObjects:
        """DVC's objects, by the team that may have them."""
        return sharing.SharedObjects(self.root)
