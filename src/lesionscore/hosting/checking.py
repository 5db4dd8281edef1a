"""The gates' verdict on an upload. It needs no lock, so it never waits for a run."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from lesionscore.errors import Busy, Rejected
from lesionscore.execution import Runner, content_key
from lesionscore.formats import records
from lesionscore.formats.archives import unpacked
from lesionscore.hosting import pushing
from lesionscore.hosting.images import Added, keep_images
from lesionscore.hosting.inquiry import Inquiry, Unclear
from lesionscore.hosting.preview import Preview, preview_of
from lesionscore.hosting.questions import NAME, Question
from lesionscore.hosting.upload_record import EarlyScore, Upload
from lesionscore.hosting.uploads import PREVIEW, MovedOn, Uploads
from lesionscore.inputs.manifests import is_test
from lesionscore.repository.intake.staging import Pushed
from lesionscore.repository.intake.trial import Trial
from lesionscore.repository.storage import journal, layout
from lesionscore.repository.storage.entries import Rejection
from lesionscore.repository.storage.ledger import BY_PUSH
from lesionscore.repository.storage.purge import HEEDED, has_unheeded_erasure, purge_erased
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.steps import in_order
from lesionscore.scoring.steps.estimate import estimate

Outcome = Pushed | Added | Exception
SETTLING_SECONDS = 0.3
MOST_ROUNDS = 4


def check(root: Path, uploads: Uploads, upload_id: str, lane: str = "") -> None:
    """Put one upload through the gates. It is safe to do again after a kill."""
    with suppress(MovedOn):  # it may be cancelled at any moment
        with uploads.changing(upload_id, "waiting", "checking") as upload:
            upload.state = "checking"
            upload.lane = lane
        for rounds_left in reversed(range(MOST_ROUNDS)):
            if has_unheeded_erasure(root):  # it may be rewriting this upload
                with (checkout := Checkout(root)).locked():
                    purge_erased(checkout)
            if _Check(root, uploads, uploads.get(upload_id)).stands(may_repeat=rounds_left > 0):
                return
            time.sleep(SETTLING_SECONDS)


class _Check:
    def __init__(self, root: Path, uploads: Uploads, upload: Upload) -> None:
        self._root = root
        self._uploads = uploads
        self._upload = upload
        self._preview: Preview | None = None

    def stands(self, *, may_repeat: bool) -> bool:
        """False if the clone changed under the trial in a way that voids it."""
        checkout = Checkout(self._root)
        head = checkout.head
        erasures = journal.content_of(self._root / HEEDED)
        with journal.scratch_in(self._root) as scratch:
            trial = Trial(self._root, scratch, self._upload.sender.actor)
            try:
                outcome: Outcome = self._tried(checkout, trial)
            except Unclear as unclear:
                outcome = Unclear(unclear.error and pushing.without_erased(trial, unclear.error))
            except Exception as error:  # whatever it is, the next upload must get its turn
                outcome = pushing.without_erased(trial, error)
            if has_unheeded_erasure(self._root) or erasures != journal.content_of(
                self._root / HEEDED
            ):
                shutil.rmtree(self._root / layout.CACHE, ignore_errors=True)
                if may_repeat:
                    return False
            # A file of the clone may have been read while a commit was rewriting it.
            has_moved = checkout.head != head or (self._root / journal.MOVING).exists()
            is_fault = not isinstance(outcome, (Pushed, Added, Unclear, *pushing.VERDICTS))
            if is_fault and has_moved and may_repeat:
                return False
            self._note(trial, outcome)
            if isinstance(outcome, Pushed) and not self._upload.is_large:
                self._score_early(trial)
        return True

    def _tried(self, checkout: Checkout, trial: Trial) -> Pushed | Added:
        upload = self._upload
        if upload.attempts >= pushing.MOST_ATTEMPTS:
            raise MemoryError
        if upload.options.images:
            return self._kept_images(trial)
        checkout.patience = 0
        if checkout.upstream:
            with suppress(Busy), checkout.locked():  # a run has synced already
                checkout.sync()
        if not upload.options.preview:
            return pushing.push_upload(trial, self._uploads, upload, trial.scratch())
        pushed = Inquiry(trial, self._uploads, upload).pushed()
        with Runner(trial.params.execution.workers, cache=self._root / layout.CACHE) as runner:
            self._preview = preview_of(trial, runner, is_manager=not upload.sender.team)
        if self._preview and upload.kind and upload.about.track == "masks":
            known = {each.id for each in upload.questions}
            ids = (f"{NAME}:{label}" for label in self._preview.labels if label.isdecimal())
            upload.questions += [
                Question(id=id_, is_optional=True) for id_ in ids if id_ not in known
            ]
        if not pushed.result_path:
            # The changes that the sender sees are those from this version.
            current = trial.params.package(*pushed.place.split("/"))
            upload.options = replace(upload.options, drafted_from=current and current.sha256)
        return pushed

    def _kept_images(self, trial: Trial) -> Added:
        upload = self._upload
        path = self._uploads.folder(upload) / upload.name
        source = path.parent if path.is_file() and path.suffix.lower() != ".zip" else path
        with unpacked(source, upload.options.zip_encoding, trial.scratch()) as folder:
            added = keep_images(trial, upload.about.track, upload.about.set, folder)
        (self._root / layout.RUN_REQUEST).touch()  # the reports show them
        return added

    def _is_behind_labels(self) -> bool:
        """Whether labels that were sent earlier may yet change the verdict."""
        return not self._upload.options.preview and any(
            each.sent_ns < self._upload.sent_ns
            and not (each.sender.team or each.about.model or each.options.images)
            and (each.has_passed or not each.options.preview)
            and not each.is_put_off
            for each in self._uploads.find("waiting", "checking")
        )

    def _note(self, trial: Trial, outcome: Outcome) -> None:
        own = self._upload
        is_too_early = isinstance(outcome, pushing.VERDICTS) and self._is_behind_labels()
        with self._uploads.changing(own.id, "checking") as upload:
            pushing.clear_verdict(upload)
            upload.early_score = None
            upload.options = own.options
            upload.kind = own.kind
            upload.questions = own.questions
            upload.answers = own.answers
            if is_too_early and not own.options.images:
                upload.state = "waiting"
                upload.has_passed = True  # it meets the gates again when it is stored
            elif isinstance(outcome, Pushed):
                self._note_passing(upload, outcome)
            elif isinstance(outcome, Added):
                upload.state = "kept"
                upload.exit_status = 0
                upload.notes = outcome.notes
                upload.problems = outcome.problems[: pushing.MOST_PROBLEMS]
            elif isinstance(outcome, Unclear):
                _note_questions(upload, outcome.error)
            else:
                pushing.note_error(upload, outcome)
                if isinstance(outcome, Rejected) and not own.options.images:
                    upload.unrecorded.append(_rejection(trial, upload, outcome))
            pushing.put_in_own_words(upload)
        pushing.log_state(upload)

    def _note_passing(self, upload: Upload, pushed: Pushed) -> None:
        pushing.note_reading(upload, pushed)
        needs_consent = upload.options.preview or (pushed.look and not upload.is_confirmed)
        upload.state = "confirm" if needs_consent else "waiting"
        upload.has_passed = True
        upload.attempts = 0
        path = self._uploads.folder(upload) / PREVIEW
        journal.write_or_delete(path, records.encode(self._preview) if self._preview else None)

    def _score_early(self, trial: Trial) -> None:
        """A run may be long. Of a test set, only a run gives anything out."""
        package, submission = trial.package, trial.admitted
        if not (package and submission) or is_test(package.set):
            return
        params = trial.params
        settings = params.scoring
        with Runner(params.execution.workers, cache=self._root / layout.CACHE) as runner:
            outcomes = in_order.outcomes_of(package, submission, runner, params.spacing)
        source = in_order.provenance_of(package, submission, params.spacing)
        scores = estimate(package.track, outcomes, source)
        in_order.finished(package.track, outcomes, scores, settings.resamples, settings.seed)
        with self._uploads.changing(self._upload.id) as upload:
            if scores.headline and upload.answers == self._upload.answers:
                upload.early_score = EarlyScore(scores.headline, scores.metrics[scores.headline])


def _note_questions(upload: Upload, error: Exception | None) -> None:
    """A question is no rejection."""
    if error:
        pushing.note_error(upload, error)
    if error is None or isinstance(error, pushing.VERDICTS):
        upload.state = "unclear"
        upload.exit_status = None
        # The acceptance suite says again, in its own terms, what the gates have found.
        upload.problems = [it for it in upload.problems if it.code != "policy"] or upload.problems


def _rejection(trial: Trial, upload: Upload, rejected: Rejected) -> Rejection:
    """One that came before the push began has no entry yet."""
    entry = trial.unrecorded
    if not isinstance(entry, Rejection) or entry.codes != rejected.codes:
        about = upload.about
        entry = Rejection(
            track=about.track if about.track in trial.rulebook.names() else "unknown",
            of="submission" if about.team else "package",
            sha256=content_key(upload.id),
            codes=rejected.codes,
            by=BY_PUSH,
            sender=trial.actor,
            team=upload.sender.team or "",
        )
    return replace(entry, upload=f"{upload.id}-{upload.sent_ns:x}")
