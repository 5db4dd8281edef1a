"""The process that pushes and scores uploads. A file that kills it leaves the site standing."""

import logging
import multiprocessing
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lesionscore.errors import Failure, Frozen, Rejected, Unreadable, describe
from lesionscore.execution import Runner, end_with
from lesionscore.hosting.uploads import State, Upload, Uploads, without_ids
from lesionscore.installation import show_log, tune_process
from lesionscore.messages import Message
from lesionscore.repository.intake.staging import Overtaken, Pushed, Sender, UsesALook
from lesionscore.repository.records.history import parsed
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.scores import Scores

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
TIDY_SECONDS = 30
MOST_ATTEMPTS = 3
MOST_PROBLEMS = 500
PUT_OFF = Message(
    "The server has a fault, perhaps with its storage. It keeps the upload, and tries again."
)
SERVER_FAULT = Message(
    "The server could not check it. It keeps the upload, and a manager can try again."
)


@contextmanager
def _surviving() -> Iterator[None]:
    """An error's message may name a case, so only its kind is logged."""
    try:
        yield
    except Exception as error:
        log.warning(
            Message(
                "The run failed with {name}. `lesionscore run` shows why.",
                name=type(error).__name__,
            )
        )


def _push(root: Path, uploads: Uploads, upload: Upload) -> Pushed:
    from lesionscore.hosting.upload_files import files_of
    from lesionscore.inputs.gates.opening import is_package
    from lesionscore.inputs.gates.package import seal_package
    from lesionscore.repository.intake.push import push, record_unsealed
    from lesionscore.sources.opening import opened_anyhow

    checkout = Checkout(root, actor=upload.sender.actor)
    sent = upload.options
    sender = Sender(upload.sender.team, sent.drafted_from, uploads.places_taken_since(upload))
    try:
        with ExitStack() as files:
            scratch = files.enter_context(checkout.scratch_beside())
            source, options = files.enter_context(files_of(uploads, upload, scratch))
            if sent.seal:
                source = files.enter_context(opened_anyhow(source, options, scratch))
                if is_package(source):
                    runner = files.enter_context(Runner(cache=scratch / "cache"))
                    try:
                        seal_package(source, runner, checkout.rulebook)
                    except Rejected as rejected:
                        record_unsealed(checkout, source, rejected, sender)
                        raise
            return push(
                checkout,
                source,
                reason=sent.reason,
                options=options,
                sender=sender,
                agrees_to_a_look=upload.is_confirmed,
            )
    except Rejected as rejected:
        texts = (text for each in rejected.problems for text in (each.file, each.cause))
        words = {word for text in texts for word in re.findall(r"[\w-]+", text)}
        words.update(each.case for each in rejected.problems)
        raise Rejected(
            without_ids(rejected.problems, ErasedCases(checkout).among(words, None))
        ) from None


def check(root: Path, uploads: Uploads, upload_id: str) -> State:
    """Put one upload through the gates. It is safe to do again after a kill.

    Only a verdict of the gates deletes its files. After any fault of the server's, they are kept.
    """
    with uploads.changing(upload_id) as upload:
        upload.state = "checking"
    pushed = None
    error = None
    try:
        if upload.attempts >= MOST_ATTEMPTS:
            raise MemoryError
        pushed = _push(root, uploads, upload)
    except Exception as raised:  # whatever it is, the next upload must get its turn
        error = raised
    with uploads.changing(upload_id) as upload:
        if upload.state == "rejected":  # an erasure has refused it meanwhile
            return upload.state
        upload.problems = []
        upload.message = ""
        upload.server_fault = ""
        if pushed:
            _note_push(upload, pushed)
        elif isinstance(error, UsesALook):
            upload.state = "confirm"
            upload.look = error.look.number
            upload.about_look = error.look.sentences
            upload.title = error.pushed.title
            upload.problems = error.pushed.voiding[:MOST_PROBLEMS]
            upload.notes = error.pushed.notes[:MOST_PROBLEMS]
        elif isinstance(error, Rejected):
            upload.state = "rejected"
            upload.exit_status = error.exit_status
            upload.problems = error.problems[:MOST_PROBLEMS]
        elif isinstance(error, Overtaken):
            upload.state = "replaced"
            upload.exit_status = 1
            upload.message = str(error)
        elif isinstance(error, Frozen | Unreadable):
            upload.state = "rejected"
            upload.exit_status = error.exit_status
            upload.message = str(error)
        elif error:
            _note_server_fault(upload, error)
    log.info(
        Message(
            "The upload {upload} of {sender}: {state}.",
            upload=upload.id,
            sender=upload.sender.name,
            state=upload.state,
        )
    )
    return upload.state


def _note_push(upload: Upload, pushed: Pushed) -> None:
    upload.state = "queued"
    upload.exit_status = 0
    upload.title = pushed.title
    upload.result_path = pushed.result_path
    upload.sha256 = pushed.sha256
    upload.place = pushed.place
    upload.problems = pushed.voiding[:MOST_PROBLEMS]
    upload.notes = pushed.notes[:MOST_PROBLEMS]
    if pushed.left_out:
        names = ", ".join(pushed.left_out[:20])
        upload.notes.append(
            Message(
                "These files are not part of the format, and were not stored: {names}", names=names
            )
        )
    if pushed.look:
        upload.look = pushed.look.number
        upload.about_look = pushed.look.sentences
    if not pushed.is_new:
        upload.message = Message("{title} is already current.", title=pushed.title)


def _note_server_fault(upload: Upload, error: Exception) -> None:
    """What a manager can mend is tried again by itself. What the file may have caused is not."""
    upload.server_fault = describe(error) or type(error).__name__
    if isinstance(error, Failure | OSError):
        upload.state = "waiting"
        upload.message = PUT_OFF
        return
    upload.state = "failed"
    upload.exit_status = 1
    upload.message = SERVER_FAULT
    if isinstance(error, MemoryError):
        upload.server_fault = Message(
            "Checking it stopped the server's worker, most likely for want of memory."
        )
    log.warning(
        Message(
            "The upload {upload} failed with {name}.", upload=upload.id, name=type(error).__name__
        )
    )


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


def _settle(root: Path, uploads: Uploads, *states: State) -> None:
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
    _settle(root, uploads, "failed")
    return not fault


def _refresh_reports(root: Path) -> None:
    from lesionscore.repository.operations.reports import refresh_reports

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
    with _surviving():
        Uploads(root).unfinish_checks(was_killed=True)
    while True:
        with _surviving():
            _take_turns(root, Uploads(root))
        time.sleep(TIDY_SECONDS)


def _take_turns(root: Path, uploads: Uploads) -> None:
    tidied = -float(TIDY_SECONDS)
    asked = root / layout.RUN_REQUEST
    put_off = set[str]()
    put_off_runs = set[str]()
    while True:
        for upload in uploads.find("waiting", "checking"):
            if upload.id not in put_off and check(root, uploads, upload.id) == "waiting":
                put_off.add(upload.id)
        stored = {upload.id for upload in uploads.find("queued", "scoring")}
        if asked.exists() or stored - put_off_runs:
            asked.unlink(missing_ok=True)
            put_off_runs = set() if score(root, uploads) else stored
        if time.monotonic() > tidied + TIDY_SECONDS:
            tidied = time.monotonic()
            put_off = set()
            put_off_runs = set()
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
        Uploads(root).unfinish_checks(was_killed=False)
