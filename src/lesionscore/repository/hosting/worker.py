"""The process that pushes and scores uploads. A file that kills it leaves the site standing."""

import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lesionscore.errors import Failure, Frozen, Passing, Rejected, WrongUsage, describe
from lesionscore.execution import Runner, end_with
from lesionscore.installation import show_log, tune_process
from lesionscore.repository.hosting.uploads import State, Upload, Uploads
from lesionscore.repository.intake.staging import Pushed, Sender, UsesALook
from lesionscore.repository.records.history import parsed
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.scoring.scores import Scores

log = logging.getLogger(__name__)

POLL_SECONDS, TIDY_SECONDS = 0.2, 30
MOST_ATTEMPTS, MOST_PROBLEMS = 3, 500
PUT_OFF = "The server cannot reach its storage now. It keeps the upload, and tries again."
SERVER_FAULT = "The server could not take it. Nothing was pushed. Tell a manager, or try again."


@contextmanager
def _surviving() -> Iterator[None]:
    """An error's message may name a case, so only its kind is logged."""
    try:
        yield
    except Exception as error:
        log.warning("The run failed with %s. `lesionscore run` shows why.", type(error).__name__)


def _push(root: Path, upload: Upload, source: Path) -> Pushed:
    from lesionscore.inputs.opening import opened
    from lesionscore.inputs.package import seal_package
    from lesionscore.repository.intake.push import push

    checkout, options = Checkout(root, actor=upload.sender.actor), upload.options
    given = {"team": upload.sender.team or options.team, "model": options.model, "set": options.set}

    def pushed(path: Path) -> Pushed:
        return push(
            checkout,
            path,
            reason=options.reason,
            defaults={key: value for key, value in given.items() if value},
            zip_encoding=options.zip_encoding,
            sender=Sender(upload.sender.team, upload.is_confirmed, options.drafted_from),
        )

    if not options.seal:
        return pushed(source)
    with opened(source, options.zip_encoding) as folder, Runner() as runner:
        seal_package(folder, runner, checkout.rulebook)
        return pushed(folder)


def check(root: Path, uploads: Uploads, upload_id: str) -> State:
    """Put one upload through the gates. It is safe to do again after a kill."""
    with uploads.changing(upload_id) as upload:
        upload.state, upload.attempts = "checking", upload.attempts + 1
    pushed, error = None, None
    try:
        if upload.attempts > MOST_ATTEMPTS:
            raise Failure(
                "Checking it stopped the server's worker, most likely for want of memory."
            )
        pushed = _push(root, upload, uploads.folder(upload) / upload.name)
    except Exception as raised:  # whatever it is, the next upload must get its turn
        error = raised
    with uploads.changing(upload_id) as upload:
        upload.problems, upload.message = [], ""
        if pushed:
            _note_push(upload, pushed)
        elif isinstance(error, Passing):
            upload.state, upload.attempts, upload.message = "waiting", 0, PUT_OFF
        elif isinstance(error, UsesALook):
            upload.state, upload.look = "confirm", error.look
            upload.title, upload.problems = error.title, error.voiding[:MOST_PROBLEMS]
        elif error:
            _note_refusal(upload, error, uploads.folder(upload))
    log.info("The upload %s of %s: %s.", upload.id, upload.sender.name, upload.state)
    return upload.state


def _note_push(upload: Upload, pushed: Pushed) -> None:
    upload.state, upload.exit_status = "queued", 0
    upload.title, upload.unit, upload.sha256 = pushed.title, pushed.unit, pushed.sha256
    upload.problems, upload.notes = pushed.voiding[:MOST_PROBLEMS], pushed.notes[:MOST_PROBLEMS]
    if pushed.left_out:
        names = ", ".join(pushed.left_out[:20])
        upload.notes.append(f"These files are not part of the format, and were not stored: {names}")
    if not pushed.is_new:
        upload.message = f"{pushed.title} is already current."


def _note_refusal(upload: Upload, error: Exception, folder: Path) -> None:
    upload.state, upload.exit_status = "rejected", getattr(error, "exit_status", 1)
    if isinstance(error, Rejected):
        upload.problems = error.problems[:MOST_PROBLEMS]
        return
    # Any other message may speak of the server's own files, test labels among them.
    is_for_sender = isinstance(error, Frozen) or upload.sender.role == "manager"
    upload.message = describe(error).replace(f"{folder}/", "") if is_for_sender else SERVER_FAULT
    if not isinstance(error, Frozen | WrongUsage):
        upload.state = "failed"
        log.warning("The upload %s failed with %s.", upload.id, type(error).__name__)


def _recorded(checkout: Checkout, units: list[str]) -> list[Scores | None]:
    texts = checkout.git.read([f"HEAD:{layout.scores_path(unit)}" for unit in units])
    return [parsed(text) for text in texts]


def _submission_state(checkout: Checkout, unit: str, sha256: str) -> State:
    if not any((each.unit, each.sha256) == (unit, sha256) for each in checkout.params.submissions):
        return "replaced"
    (scores,) = _recorded(checkout, [unit])
    is_scored = scores and scores.metrics and scores.provenance.submission_sha256 == sha256
    return "scored" if is_scored else "failed"


def _package_state(checkout: Checkout, sha256: str) -> State:
    """A package is scored once every model of its set has met it."""
    params = checkout.params
    sets = [(each.track, each.set) for each in params.packages if each.sha256 == sha256]
    if not sets:
        return "replaced"
    units = [each.unit for each in params.submissions if (each.track, each.set) in sets]
    results = _recorded(checkout, units)
    is_scored = all(each and each.provenance.package_sha256 == sha256 for each in results)
    return "scored" if is_scored else "failed"


def _state_after_a_run(checkout: Checkout, upload: Upload) -> State:
    if upload.unit:
        return _submission_state(checkout, upload.unit, upload.sha256)
    return _package_state(checkout, upload.sha256)


def _settle(root: Path, uploads: Uploads, *states: State) -> None:
    checkout = Checkout(root)
    for upload in uploads.find(*states):
        if (
            upload.exit_status == 0
            and (state := _state_after_a_run(checkout, upload)) != upload.state
        ):
            with uploads.changing(upload.id) as own:
                own.state = state


def score(root: Path, uploads: Uploads) -> None:
    """One run for all that was pushed. What a run has already scored, it does not score again."""
    from lesionscore.repository.run import run_direct

    for upload in uploads.find("queued"):
        with uploads.changing(upload.id) as own:
            own.state = "scoring"
    with _surviving():
        run_direct(Checkout(root))
    _settle(root, uploads, "scoring", "failed")


def _refresh_reports(root: Path) -> None:
    from lesionscore.repository.records.reports import refresh_reports

    with _surviving(), (checkout := Checkout(root)).locked():
        checkout.discard_generated()
        refresh_reports(checkout)


def work(root: Path, parent: int) -> None:
    """Until the parent ends."""
    tune_process()
    show_log()
    # A run's own log may quote a file, so only this module's lines are kept.
    logging.getLogger("lesionscore").handlers[0].addFilter(logging.Filter(__name__))
    end_with(parent)
    _refresh_reports(root)
    while True:
        with _surviving():
            _take_turns(root, Uploads(root))
        time.sleep(TIDY_SECONDS)


def _take_turns(root: Path, uploads: Uploads) -> None:
    tidied, asked, put_off = -float(TIDY_SECONDS), root / layout.RUN_REQUEST, set[str]()
    while True:
        for upload in uploads.find("waiting", "checking"):
            if upload.id not in put_off and check(root, uploads, upload.id) == "waiting":
                put_off.add(upload.id)
        if asked.exists() or uploads.find("queued", "scoring"):
            asked.unlink(missing_ok=True)
            score(root, uploads)
        if time.monotonic() > tidied + TIDY_SECONDS:
            tidied, put_off = time.monotonic(), set()
            uploads.tidy()
            _settle(root, uploads, "failed")  # a scheduled run may have scored it since
        time.sleep(POLL_SECONDS)


@contextmanager
def working(root: Path) -> Iterator[None]:
    """Keep a worker alive while the block lasts."""
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            worker = multiprocessing.get_context("spawn").Process(
                target=work, args=(root, os.getpid())
            )
            worker.start()
            while worker.is_alive() and not stopping.wait(1):
                pass
            # What it was doing is finished or undone by the next command, as after any kill.
            worker.kill()
            worker.join()

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()
        Uploads(root).unfinish_checks()
