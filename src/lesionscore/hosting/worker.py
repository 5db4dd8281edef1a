"""The processes that check, push and score uploads. A file that kills one leaves the site standing.

Two only apply the gates: one for small uploads, and one for large ones. The third has the lock.
"""

import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lesionscore.execution import end_with
from lesionscore.hosting.upload_record import Upload
from lesionscore.hosting.uploads import Uploads
from lesionscore.installation import show_log, tune_process
from lesionscore.messages import Message
from lesionscore.repository.storage import layout
from lesionscore.repository.syncing.checkout import Checkout

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
TIDY_SECONDS = 30
SMALL, LARGE, KEEPER = LANES = "small", "large", "keeper"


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


def _due(uploads: Uploads, lane: str) -> list[Upload]:
    """In the order in which they were sent."""
    return [
        each
        for each in sorted(uploads.find("waiting"), key=lambda each: each.sent_ns)
        if lane == (KEEPER if each.has_passed else LARGE if each.is_large else SMALL)
        and each.retry_at <= time.time()
    ]


def _apply_gates(root: Path, uploads: Uploads, lane: str) -> None:
    """It returns after a large upload, since only the end of a process gives all memory back."""
    while lane == LARGE and not _due(uploads, lane):
        time.sleep(POLL_SECONDS)
    from lesionscore.hosting.checking import check

    while True:
        for upload in _due(uploads, lane)[:1]:
            with _surviving():
                check(root, uploads, upload.id, lane)
            uploads.unfinish_checks(was_killed=True, lane=lane)
        if lane == LARGE:
            return
        time.sleep(POLL_SECONDS)


def _refresh_reports(root: Path) -> None:
    from lesionscore.repository.operations.reports import refresh_reports

    with _surviving(), (checkout := Checkout(root)).locked():
        checkout.discard_generated()
        refresh_reports(checkout)


def _store_and_score(root: Path, uploads: Uploads) -> None:
    """It returns after a large upload too, before the run takes memory of its own."""
    from lesionscore.hosting import storing

    tidied = -float(TIDY_SECONDS)
    asked = root / layout.RUN_REQUEST
    put_off_runs = set[str]()
    can_record = True
    while True:
        if can_record:
            can_record = False
            with _surviving():
                storing.record_rejections(root, uploads)
                can_record = True
        due = _due(uploads, KEEPER)
        for upload in due:
            storing.store(root, uploads, upload.id, KEEPER)
        if any(upload.is_large for upload in due):
            return
        stored = {upload.id for upload in uploads.find("queued", "scoring")}
        if asked.exists() or stored - put_off_runs:
            asked.unlink(missing_ok=True)
            put_off_runs = set() if storing.score(root, uploads) else stored
        if time.monotonic() > tidied + TIDY_SECONDS:
            tidied = time.monotonic()
            put_off_runs = set()
            can_record = True
            uploads.tidy()
            storing.settle(root, uploads, "failed")  # a scheduled run may have scored it since
        time.sleep(POLL_SECONDS)


def work(root: Path, parent: int, lane: str, is_first: bool) -> None:
    """Until the parent ends, or the lane's work asks for a new process."""
    tune_process()
    show_log()
    # A run's own log may quote a file, so only this package's lines are kept.
    logging.getLogger("lesionscore").handlers[0].addFilter(logging.Filter(__package__ or ""))
    end_with(parent)
    uploads = Uploads(root)
    if lane == KEEPER and is_first:
        _refresh_reports(root)
    while True:
        with _surviving():
            uploads.unfinish_checks(was_killed=True, lane=lane)
            if lane == KEEPER:
                _store_and_score(root, uploads)
            else:
                _apply_gates(root, uploads, lane)
            return
        time.sleep(TIDY_SECONDS)


@contextmanager
def working(root: Path) -> Iterator[None]:
    """Keep the workers alive while the block lasts."""
    stopping = threading.Event()

    def supervise(lane: str) -> None:
        has_ended_well = False
        while not stopping.is_set():
            worker = multiprocessing.get_context("spawn").Process(
                target=work, args=(root, os.getpid(), lane, not has_ended_well)
            )
            worker.start()
            while worker.is_alive() and not stopping.wait(POLL_SECONDS):
                pass
            # What it was doing is finished or undone by the next command, as after any kill.
            worker.kill()
            worker.join()
            has_ended_well = worker.exitcode == 0
            stopping.wait(0 if has_ended_well else 1)

    Uploads(root).unfinish_checks(was_killed=True)
    supervisors = [threading.Thread(target=supervise, args=[lane], daemon=True) for lane in LANES]
    for supervisor in supervisors:
        supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        for supervisor in supervisors:
            supervisor.join()
        Uploads(root).unfinish_checks(was_killed=False)
