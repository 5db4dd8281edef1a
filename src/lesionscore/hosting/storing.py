"""What an upload needs the repository's lock for: its push, and the run that scores it."""

import logging
from contextlib import suppress
from pathlib import Path

from lesionscore.errors import Failure, describe
from lesionscore.formats import yolo
from lesionscore.hosting import pushing, remembered
from lesionscore.hosting.images import keep_images
from lesionscore.hosting.pushing import PUT_OFF
from lesionscore.hosting.upload_files import files_of
from lesionscore.hosting.upload_record import State, Upload
from lesionscore.hosting.uploads import MovedOn, Uploads
from lesionscore.messages import Message
from lesionscore.repository.alerts.delivering import deliver_alerts
from lesionscore.repository.intake.staging import Pushed, UsesALook
from lesionscore.repository.records.history import parsed
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.entries import Rejection
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.scores import Scores
from lesionscore.sources.opening import opened_anyhow
from lesionscore.sources.registry import source_named

log = logging.getLogger(__name__)


def store(root: Path, uploads: Uploads, upload_id: str, lane: str = "") -> None:
    """Push one that has passed. It meets the gates again, since the repository may have changed."""
    with suppress(MovedOn):
        with uploads.changing(upload_id, "waiting", "checking") as upload:
            if not upload.has_passed:
                return
            upload.state = "checking"
            upload.lane = lane
            upload.may_be_stored = True
        checkout = Checkout(root, actor=upload.sender.actor)
        try:
            with checkout.scratch_beside() as scratch:
                outcome: Pushed | Exception = pushing.push_upload(
                    checkout, uploads, upload, scratch
                )
                _keep_pictures(checkout, uploads, upload, scratch)
        except Exception as error:  # whatever it is, the next upload must get its turn
            outcome = pushing.without_erased(checkout, error)
        if isinstance(outcome, Pushed) and upload.kind:
            remembered.remember(root, upload)
        with uploads.changing(upload_id, "checking") as upload:  # an erasure may have refused it
            _note(upload, outcome)
        pushing.log_state(upload)


def _keep_pictures(checkout: Checkout, uploads: Uploads, upload: Upload, scratch: Path) -> None:
    """Those that came with YOLO's labels. A team's fractions cannot be read without them."""
    if upload.about.model or upload.kind != source_named("yolo").title:
        return
    with (
        suppress(Failure),  # the labels are stored, and the set's page says what it lacks
        files_of(uploads, upload, scratch) as (path, options),
        opened_anyhow(path, options, scratch) as root,
    ):
        pictures = yolo.pictures_beside(root)
        is_own = pictures and any(map(pictures.is_relative_to, (scratch, uploads.folder(upload))))
        if pictures and is_own and pictures.is_dir():
            keep_images(checkout, upload.about.track, upload.about.set, pictures)


def _note(upload: Upload, outcome: Pushed | Exception) -> None:
    pushing.clear_verdict(upload)
    if isinstance(outcome, Pushed):
        pushing.note_reading(upload, outcome)
        upload.state = "queued"
        upload.exit_status = 0
        upload.place = outcome.place
        upload.questions = []
        upload.is_new = outcome.is_new
        if not outcome.is_new:
            upload.message = Message("{title} is already current.", title=outcome.title)
    elif isinstance(outcome, UsesALook):
        pushing.note_reading(upload, outcome.pushed)
        upload.state = "confirm"
    else:
        pushing.note_error(upload, outcome)
    pushing.put_in_own_words(upload)
    upload.may_be_stored = upload.state in ("waiting", "failed")


def record_rejections(root: Path, uploads: Uploads) -> None:
    """Those that the gates found without the lock. Each goes to the ledger once."""
    for upload in uploads.with_unrecorded():
        checkout = Checkout(root, actor=upload.sender.actor)
        with checkout.locked():
            checkout.sync()
            for entry in upload.unrecorded:
                if not checkout.ledger.find(Rejection, upload=entry.upload):
                    checkout.record(f"Record a rejected {entry.of}", entry)
            deliver_alerts(checkout)
        with uploads.changing(upload.id) as recorded:
            recorded.unrecorded = [e for e in recorded.unrecorded if e not in upload.unrecorded]


def _recorded(checkout: Checkout, result_paths: list[str]) -> list[Scores | None]:
    texts = checkout.git.read(
        [f"HEAD:{layout.scores_path(result_path)}" for result_path in result_paths]
    )
    return [parsed(text) for text in texts]


def _submission_state(checkout: Checkout, result_path: str, sha256: str) -> State:
    if not any(
        (each.result_path, each.sha256) == (result_path, sha256)
        for each in checkout.params.submissions
    ):
        return "replaced"
    (scores,) = _recorded(checkout, [result_path])
    is_scored = scores and scores.is_scored and scores.provenance.submission_sha256 == sha256
    return "scored" if is_scored else "failed"


def _package_state(checkout: Checkout, sha256: str) -> State:
    """A package is scored once every model of its set has met it."""
    params = checkout.params
    sets = [(each.track, each.set) for each in params.packages if each.sha256 == sha256]
    if not sets:
        return "replaced"
    result_paths = [
        each.result_path for each in params.submissions if (each.track, each.set) in sets
    ]
    results = _recorded(checkout, result_paths)
    is_scored = all(each and each.provenance.package_sha256 == sha256 for each in results)
    return "scored" if is_scored else "failed"


def _state_after_a_run(checkout: Checkout, upload: Upload) -> State:
    sha256 = checkout.ledger.last_hash_of(upload.sha256)
    if upload.result_path:
        return _submission_state(checkout, upload.result_path, sha256)
    return _package_state(checkout, sha256)


def settle(root: Path, uploads: Uploads, *states: State) -> None:
    checkout = Checkout(root)
    for upload in uploads.find(*states):
        if (
            upload.exit_status == 0
            and (state := _state_after_a_run(checkout, upload)) != upload.state
        ):
            with uploads.changing(upload.id) as settled:
                settled.state = state


def score(root: Path, uploads: Uploads) -> bool:
    """One run for all that was pushed. False if it recorded nothing, and must be tried again."""
    from lesionscore.errors import ModelsFailed
    from lesionscore.repository.records.scorers import may_record, other_scorer_text
    from lesionscore.repository.run import run_direct

    for upload in uploads.find("queued"):
        with uploads.changing(upload.id) as started:
            started.state = "scoring"
    fault = ""
    try:
        run_direct(checkout := Checkout(root))
        fault = "" if may_record(checkout) else other_scorer_text(checkout)
    except ModelsFailed:
        pass
    except Exception as error:
        log.warning(
            Message(
                "The run failed with {name}. `lesionscore run` shows why.",
                name=type(error).__name__,
            )
        )
        fault = describe(error) or type(error).__name__

    checkout = Checkout(root)
    for upload in uploads.find("scoring"):
        state = _state_after_a_run(checkout, upload)
        with uploads.changing(upload.id) as ended:
            is_put_off = bool(fault) and state == "failed"
            ended.state, ended.server_fault = ("queued", fault) if is_put_off else (state, "")
            if is_put_off or ended.message == PUT_OFF:
                ended.message = PUT_OFF if is_put_off else ""
    settle(root, uploads, "failed")
    return not fault
