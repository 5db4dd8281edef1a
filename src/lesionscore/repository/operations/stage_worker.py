"""One process that does the work of all a run's stages, so that the libraries load only once.

DVC still decides which stages run, and starts each script. The script hands its stage over.
"""

import logging
import os
import secrets
import socket
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from lesionscore.errors import Failure, describe
from lesionscore.installation import PrintingHandler, tune_process
from lesionscore.language import requested_words
from lesionscore.messages import Message
from lesionscore.repository.stages import DONE, LOOPBACK, WORKER_ADDRESS, do_stage
from lesionscore.repository.storage import dvc_calls

REPORTS_JOB = Message("the reports")
READY = "listening on "
SECONDS_TO_ASK = 5
LONGEST_REQUEST = 200


@contextmanager
def stage_worker(root: Path, env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Start the worker, and give the environment in which DVC's stages find it."""
    # Any user of the machine can reach the port, but only this one can read the key.
    key = secrets.token_hex(16)
    command = __name__, str(os.getpid())
    with dvc_calls.start(root, *command, env={**env, WORKER_ADDRESS: key}) as process:
        assert process.stdout
        try:
            ready = next((line for line in process.stdout if line.startswith(READY)), None)
            if ready is None:
                raise Failure(
                    Message("The process for the stages did not start. Check the free memory.")
                )
            yield {**env, WORKER_ADDRESS: f"{ready.removeprefix(READY).strip()} {key}"}
        finally:
            process.terminate()


def _job_of(caller: socket.socket) -> str | None:
    """None unless the caller has the key."""
    caller.settimeout(SECONDS_TO_ASK)
    try:
        with caller.makefile("rb") as lines:
            key, _, job = lines.readline(LONGEST_REQUEST).partition(b" ")
    except OSError:
        return None
    caller.settimeout(None)
    has_key = secrets.compare_digest(key, os.environ[WORKER_ADDRESS].encode())
    return job.decode().strip() if has_key else None


def _do(job: str, answer: TextIO) -> None:
    logging.getLogger("lesionscore").handlers = [PrintingHandler(answer)]
    try:
        error = _refresh_reports() if job == REPORTS_JOB else do_stage(job)
    except Exception:
        error = traceback.format_exc()
    answer.write(f"{DONE}{requested_words().message(error or '')}\n")


def _refresh_reports() -> str | None:
    from lesionscore.repository.operations.reports import refresh_reports
    from lesionscore.repository.syncing.checkout import Checkout

    try:
        refresh_reports(Checkout(Path.cwd()))
    except (Failure, OSError, MemoryError) as error:
        return describe(error)
    return None


def _serve(parent: int) -> None:
    tune_process()
    logging.getLogger("lesionscore").setLevel(logging.INFO)
    with socket.create_server((LOOPBACK, 0)) as listener:
        print(f"{READY}{listener.getsockname()[1]}", flush=True)
        # No one reads on, so a library's warnings must not fill the pipe.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for stream in (sys.stdout, sys.stderr):
            if not stream.isatty():
                os.dup2(nowhere, stream.fileno())
        from lesionscore.execution import end_with

        end_with(parent)
        while True:
            with listener.accept()[0] as caller:
                if job := _job_of(caller):
                    with caller.makefile("w", encoding="utf-8") as answer:
                        _do(job, answer)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
