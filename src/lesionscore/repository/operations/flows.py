"""Running the Prefect flows. Prefect reads the environment, so it gets its own process."""

import logging
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from lesionscore.errors import Failure
from lesionscore.messages import Message
from lesionscore.repository.storage import dvc_calls
from lesionscore.repository.storage.clone import KEEP_LOCAL
from lesionscore.repository.syncing.checkout import Checkout

log = logging.getLogger(__name__)

PROCESS = "lesionscore.repository.operations.prefect_process"
GO = "go\n"
STOP_SECONDS = 30


@contextmanager
def _prefect_process(checkout: Checkout, *arguments: str) -> Iterator[Callable[[], None]]:
    """Start the process, and give the call that lets it work and waits for it."""
    env = {} if checkout.may_share else {KEEP_LOCAL: "1"}
    with TemporaryDirectory(prefix="lesionscore-") as scratch:
        message = Path(scratch, "failure")
        process = dvc_calls.start(
            checkout.root, PROCESS, str(os.getpid()), str(message), *arguments, env=env
        )

        def work() -> None:
            assert process.stdin
            with suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), GO.encode())
            lines = dvc_calls.follow(process)
            if process.returncode:
                failure = Failure(
                    message.read_text("utf-8") if message.exists() else "\n".join(lines)
                )
                failure.exit_status = process.returncode if message.exists() else 1
                raise failure

        with process:
            try:
                yield work
            finally:
                _stop(process)


def _stop(process: "subprocess.Popen[str]") -> None:
    """Ask first, so that the process can stop its server."""
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


@contextmanager
def flow_runner(checkout: Checkout) -> Iterator[Callable[[], None]]:
    """The call that runs the re-scoring flow. Prefect's embedded server starts in the meantime."""
    with _prefect_process(checkout, "rescore") as work:

        def run() -> None:
            log.info(Message("Starting the Prefect flow…"))
            work()

        yield run


def serve(checkout: Checkout, port: int, url: str | None) -> None:
    """Run both schedules until stopped: on the site's server at `url`, or on one started here."""
    with _prefect_process(checkout, "serve", str(port), url or "") as work:
        work()
