"""The entry point of the scripts in `stages/`. Every repository's past revisions import it."""

import os
import sys

# Set by a run: where its worker listens, and the key that it wants.
WORKER_ADDRESS, WORKER_KEY = "LESIONSCORE_WORKER", "LESIONSCORE_WORKER_KEY"


def run_stage(name: str) -> None:
    """Run one stage in the repository that is the working directory."""
    # A script that has loaded the scorer itself may have changed it, so it does its own work.
    is_plain_script = "lesionscore.errors" not in sys.modules
    if WORKER_ADDRESS in os.environ and is_plain_script:
        error = _in_the_worker(name)
    else:
        from lesionscore.installation import show_log, tune_process

        tune_process()
        show_log()
        error = do_stage(name)
    if error:
        sys.exit(f"{name}: {error}")


def do_stage(name: str) -> str | None:
    """The stage's work, in this process. Returns why it stopped, if it did."""
    from importlib import import_module
    from pathlib import Path

    from lesionscore.errors import Failure, describe

    try:
        # Each stage imports only what it needs.
        import_module(f"lesionscore.repository.pipeline.{name}").run(Path.cwd())
    except (Failure, OSError) as error:
        return describe(error)
    return None


def _in_the_worker(name: str) -> str | None:
    from multiprocessing.connection import Client

    try:
        with Client(os.environ[WORKER_ADDRESS], authkey=os.environ[WORKER_KEY].encode()) as worker:
            worker.send(name)
            while True:
                is_last, text = worker.recv()
                if is_last:
                    return str(text) if text else None
                print(text, flush=True)
    except (EOFError, OSError):
        return "its process was killed, perhaps for memory"
