"""One process that does the work of all a run's stages, so that the libraries load only once.

DVC still decides which stages run, and starts each script. The script hands its stage over.
"""

import logging
import os
import secrets
import signal
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.connection import Connection, Listener
from pathlib import Path

from lesionscore.installation import tune_process
from lesionscore.repository.stages import WORKER_ADDRESS, WORKER_KEY, do_stage
from lesionscore.repository.storage import dvc_calls


@contextmanager
def stage_worker(root: Path, env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Start the worker, and give the environment in which DVC's stages find it."""
    env = {**env, WORKER_KEY: secrets.token_hex(16)}
    with dvc_calls.start(root, __name__, str(os.getpid()), env=env) as process:
        assert process.stdout
        try:
            # If it could not start, each stage does its own work, and shows the cause.
            word, _, address = process.stdout.readline().rstrip("\n").partition(" ")
            yield env | {WORKER_ADDRESS: address} if word == "at" else env
        finally:
            process.terminate()


class _Forwarding(logging.Handler):
    def __init__(self, script: "Connection[object, str]") -> None:
        super().__init__()
        self._script = script

    def emit(self, record: logging.LogRecord) -> None:
        self._script.send((False, record.getMessage()))


def _serve(parent: int) -> None:
    tune_process()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    logger = logging.getLogger("lesionscore")
    logger.setLevel(logging.INFO)
    with Listener(authkey=os.environ[WORKER_KEY].encode()) as listener:
        print("at", listener.address, flush=True)
        # No one reads on, so a library's warnings must not fill the pipe.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for stream in (sys.stdout, sys.stderr):
            if not stream.isatty():
                os.dup2(nowhere, stream.fileno())
        from lesionscore.execution import end_with

        end_with(parent, listener.close)
        while True:
            with listener.accept() as script:
                logger.handlers = [_Forwarding(script)]
                try:
                    error = do_stage(script.recv())
                except Exception:
                    error = traceback.format_exc()
                script.send((True, error))


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
