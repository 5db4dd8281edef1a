"""All that a site does with its repository. The site decides only who may ask."""

import shutil
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lesionscore.api.insights import Insights
from lesionscore.api.options import DeclaredChoices
from lesionscore.api.repository import Repository
from lesionscore.errors import NotFound, WrongUsage
from lesionscore.formats import records
from lesionscore.formats.files import composed
from lesionscore.hosting import examples, images, sharing, worker
from lesionscore.hosting.accounts import (
    ROLES,
    SESSION_LASTS,
    SHORTEST_PASSWORD,
    Account,
    Accounts,
    Login,
    Role,
)
from lesionscore.hosting.images import NO_IMAGE
from lesionscore.hosting.overview import Overview, Overviews
from lesionscore.hosting.preview import Preview
from lesionscore.hosting.questions import Question
from lesionscore.hosting.setbacks import Setback, setbacks_in
from lesionscore.hosting.sets import NO_SUCH_SET, LabelledSet
from lesionscore.hosting.upload_record import ON_ITS_WAY, Options, State, Upload
from lesionscore.hosting.uploads import MOST_BYTES, MOST_FILES, PREVIEW, TooLarge, Uploads
from lesionscore.hosting.volumes import Volumes
from lesionscore.inputs.manifests import FOLDER_NAME, SET_NAME
from lesionscore.inputs.options import from_json, stated
from lesionscore.language import ENGLISH, Words
from lesionscore.messages import Message
from lesionscore.repository.alerts import delivering as alerts
from lesionscore.repository.alerts import health
from lesionscore.repository.operations.reports import FILES
from lesionscore.repository.records.results import images_of
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.places import ResultPlace
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.review.draft import reason_of, refuse_hand_work
from lesionscore.tracks.base import Track

if TYPE_CHECKING:
    from lesionscore.geometry.grid import Grid
    from lesionscore.study.threshold import ThresholdChoice

__all__ = [
    "MOST_FILES", "NO_IMAGE", "ON_ITS_WAY", "ROLES", "SESSION_LASTS", "SHORTEST_PASSWORD",
    "Account", "Hosting", "LabelledSet", "Login", "Options", "Question", "ReportForm",
    "ResultPlace", "Role", "State", "TooLarge", "Upload",
]  # fmt: skip

PATIENCE_SECONDS = 25  # a page must answer before a proxy gives up
# With every case; with the cases of a team's own validation result; or with none.
ReportForm = Literal["whole", "team", "shareable"]


class Hosting:
    """One for each running site. Threads may share it."""

    def __init__(self, repository: Repository, most_upload_bytes: int = MOST_BYTES) -> None:
        self.root = repository.root
        self.accounts = Accounts(self.root)
        self.uploads = Uploads(self.root, most_upload_bytes)
        self.reviews = repository.reviews
        self.volumes = Volumes(self.root / layout.SITE)
        self._overviews = Overviews(self.root)
        self.insights = Insights(self.root, self._overviews)

    def acting_as(self, account: Account) -> Repository:
        """The repository, with the ledger naming the account."""
        return Repository(self.root, actor=account.actor, patience=PATIENCE_SECONDS)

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

    def check_options(self, options: Options) -> None:
        """Raises `WrongUsage` for a slip in an upload's options, before any file is sent."""
        stated(from_json(options.plain))
        if not (options.preview or options.images):
            return
        track = options.plain.get("track")
        if track not in self.overview.every_track or not options.set:
            raise WrongUsage(Message("Choose the track and the set."))
        if not SET_NAME.fullmatch(composed(options.set)):
            raise WrongUsage(
                Message("A set's own name has up to 40 letters or digits, and no space.")
            )
        if options.model and not FOLDER_NAME.fullmatch(composed(options.model)):
            raise WrongUsage(
                Message(
                    "{text!r} cannot be a name. Use up to 60 letters, digits, spaces and . + - _",
                    text=options.model,
                )
            )

    def preview_of(self, upload: Upload) -> Preview | None:
        """Of an upload that waits for its sender."""
        with suppress(FileNotFoundError):
            return records.decode((self.uploads.folder(upload) / PREVIEW).read_bytes(), Preview)
        return None

    def labelled_set(self, track: str, set_name: str) -> LabelledSet:
        """Raises `NotFound` if it has no labels."""
        if found := self.overview.sets.get((track, composed(set_name))):
            return found
        raise NotFound(NO_SUCH_SET)

    def write_example(self, track: Track, folder: Path, say: Words, *, predicted: bool) -> Path:
        """Plain files that the track takes."""
        return examples.write_example(track, folder, say, predicted=predicted)

    def cases_with_images(self, labelled: LabelledSet) -> int:
        """How many of a set's cases have an image on this server."""
        have = images.cases_with_images(self.root, labelled.track_name, labelled.name)
        return len(have.intersection(labelled.cases))

    def link_images(self, labelled: LabelledSet, folder: str) -> images.Added:
        """Take a set's images from a folder on the server."""
        added = images.link_images(Checkout(self.root), labelled.track_name, labelled.name, folder)
        self.ask_for_a_run()
        return added

    def declare_task(self, account: Account, name: str, choices: DeclaredChoices) -> None:
        """Write a task's rules, and publish them alone."""
        repository = self.acting_as(account)
        repository.task(name, **choices)
        try:
            files = repository.publish_settings(dry_run=True).files
            if Checkout(self.root).upstream and {Path(each).parent.name for each in files} - {name}:
                raise WrongUsage(
                    Message("The server has other edits of the settings. Tell whoever runs it.")
                )
            repository.publish_settings()
        except BaseException:
            if not Checkout(self.root).git.files("HEAD", f"{layout.RULES}/{name}"):
                shutil.rmtree(self.root / layout.RULES / name, ignore_errors=True)
            raise

    def setbacks(self) -> list[Setback]:
        """Each rejected or failed upload or push, newest first."""
        return setbacks_in(self.overview.ledger, self.uploads.find())

    def scratch(self) -> AbstractContextManager[Path]:
        """A folder for the block, where an erasure finds it if the server is killed."""
        return Checkout(self.root).scratch_beside()

    def held_up(self) -> list[Upload]:
        """The uploads that a fault of the server's keeps from their score."""
        unfinished = self.uploads.find(*ON_ITS_WAY, "failed")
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

    def report_image(self, place: ResultPlace, case: str, task: str) -> "tuple[Path, Grid, bool]":
        """See `report_images.placed_in_report`."""
        from lesionscore.hosting.report_images import placed_in_report

        scores = self.overview.scores.get(place.path)
        folder = scores and images_of(self.root, scores.track, place.board.set)
        if not (scores and folder):
            raise NotFound(NO_IMAGE)
        version = scores.provenance.package_sha256, scores.provenance.submission_sha256
        return placed_in_report(self.root, place, case, task, (*version, folder.stat().st_mtime_ns))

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

    def push_draft(self, account: Account, queue: int, say: Words = ENGLISH) -> Upload:
        """Seal and push a queue's next label version, as an upload of this account's."""
        checkout = Checkout(self.root)
        review = self.reviews.open(queue)
        reviewed = review.queue.package
        # An erasure changes a package's hash, and so refuses a draft from before it.
        current = checkout.params.package(reviewed.track, reviewed.set) or reviewed
        with checkout.scratch_beside() as scratch:
            folder, changes = self.reviews.draft(queue, scratch)
            refuse_hand_work(changes)
            reason = say(reason_of(review.queue, changes))  # the ledger keeps it as text
            options = Options(reason=reason, seal=True, drafted_from=current.sha256)
            upload = self.uploads.begin(account, folder.name, options)
            shutil.move(folder, self.uploads.folder(upload))
        self.reviews.note_upload(queue, upload.id)
        return self.uploads.send(upload.id)

    def git_answer(self, request: bytes | None = None) -> bytes:
        """For a read-only clone: see `sharing.upload_pack`."""
        return sharing.upload_pack(self.root, request)

    @cached_property
    def objects(self) -> sharing.SharedObjects:
        """DVC's objects, by the team that may have them."""
        return sharing.SharedObjects(self.root)
