"""The entry point of the scripts in `stages/`. Every repository's past revisions import it."""

import os
import sys
from collections.abc import Callable

from lesionscore.messages import Message

WORKER_ADDRESS = "LESIONSCORE_WORKER"  # set by a run: its worker's port on loopback, and key
LOOPBACK = "127.0.0.1"
DONE = "\0"  # begins the worker's last line, which holds the error, if there is one


def run_stage(name: str) -> None:
    """Run one stage in the repository that is the working directory."""
    # A script that has loaded the scorer itself may have changed it, so it does its own work.
    is_plain_script = "lesionscore.errors" not in sys.modules
    if WORKER_ADDRESS in os.environ and is_plain_script:
        error = run_in_worker(os.environ[WORKER_ADDRESS], name, print)
    else:
        from lesionscore.installation import show_log, tune_process

        tune_process()
        show_log()
        error = do_stage(name)
    if error:
        from lesionscore.language import requested_words

        sys.exit(f"{name}: {requested_words().message(error)}")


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


def run_in_worker(address: str, name: str, show: Callable[[str], object]) -> str | None:
    """As `do_stage`, in the worker at an address. Each line of its log goes to `show`."""
    import socket

    try:
        port, key = address.split()
        with socket.create_connection((LOOPBACK, int(port))) as worker:
            worker.sendall(f"{key} {name}\n".encode())
            for line in (lines := worker.makefile(encoding="utf-8")):
                if line.startswith(DONE):
                    return (line[1:] + lines.read()).strip() or None
                show(line.rstrip())
    except OSError:
        pass
    return Message("its process was killed, perhaps for memory")
