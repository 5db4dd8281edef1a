"""One process that does the work of all a run's stages, so that the libraries load only once.

DVC still decides which stages run, and starts each script. The script hands its stage over.
"""

import logging
import os
import socket
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from lesionscore.errors import Failure, describe
from lesionscore.installation import PrintingHandler, tune_process
from lesionscore.language import requested_words
from lesionscore.messages import Message
from lesionscore.repository.stages import DONE, WORKER_ADDRESS, do_stage
from lesionscore.repository.storage import dvc_calls

REPORTS_JOB = Message("the reports")
READY = "ready\n"
LONGEST_FOLDER = 70  # in bytes. A socket's whole path may have about 100.


@contextmanager
def stage_worker(root: Path, env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Start the worker, and give the environment in which DVC's stages find it."""
    # Only this user can enter the folder, and so reach the socket.
    parent = gettempdir() if len(os.fsencode(gettempdir())) <= LONGEST_FOLDER else "/tmp"
    with TemporaryDirectory(prefix="lesionscore-", dir=parent) as folder:
        env = {**env, WORKER_ADDRESS: str(Path(folder, "worker"))}
        with dvc_calls.start(root, __name__, str(os.getpid()), env=env) as process:
            assert process.stdout
            try:
                if READY not in process.stdout:
                    raise Failure(
                        Message("The process for the stages did not start. Check the free memory.")
                    )
                yield env
            finally:
                process.terminate()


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
    logger = logging.getLogger("lesionscore")
    logger.setLevel(logging.INFO)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(os.environ[WORKER_ADDRESS])
        listener.listen()
        print(READY, end="", flush=True)
        # No one reads on, so a library's warnings must not fill the pipe.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for stream in (sys.stdout, sys.stderr):
            if not stream.isatty():
                os.dup2(nowhere, stream.fileno())
        from lesionscore.execution import end_with

        end_with(parent)
        while True:
            with listener.accept()[0] as caller, caller.makefile("rw", encoding="utf-8") as lines:
                logger.handlers = [PrintingHandler(lines)]
                job = lines.readline().strip()
                try:
                    error = _refresh_reports() if job == REPORTS_JOB else do_stage(job)
                except Exception:
                    error = traceback.format_exc()
                lines.write(f"{DONE}{requested_words().message(error or '')}\n")


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
