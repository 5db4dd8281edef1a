"""Running DVC's pipeline, and other processes of our own."""

import logging
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from lesionscore.errors import Failure
from lesionscore.formats.files import write_atomically
from lesionscore.installation import own_environment
from lesionscore.messages import Message, joined
from lesionscore.progress import TITLE_OF_BAR
from lesionscore.repository.storage.layout import STATE

log = logging.getLogger(__name__)
SHOWN_LINES = 20
DVC = "lesionscore.repository.storage.dvc_command"


class PipelineStopped(Failure):
    """A stage ended with an error, or was killed. `cause` is its last line that names one."""

    def __init__(self, lines: list[str], *, was_shown: bool) -> None:
        advice = Message(
            "The pipeline stopped, and no result was recorded. If no cause stands above, check "
            "the free disk space, or run `dvc repro`."
        )
        super().__init__(advice if was_shown else joined("\n", [*lines, advice]))
        telling = [line for line in lines if line.strip() and "failed to reproduce" not in line]
        self.cause = (telling or [Message("it gives no cause")])[-1]


def _folder_with_python(root: Path) -> Path:
    """The stages say `python`, which must be this one. Some systems have only `python3`."""
    python = Path(sys.executable)
    if python.stem == "python":
        return python.parent
    script = root / STATE / "bin" / "python"
    write_atomically(script, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    script.chmod(0o755)
    return script.parent


def child_environment(root: Path, extra: Mapping[str, str]) -> dict[str, str]:
    """The environment of a process that we start. Our own is never changed."""
    fixed = {
        "PATH": os.pathsep.join([str(_folder_with_python(root)), os.environ.get("PATH", "")]),
        "SHELL": "/bin/sh",  # DVC reads it everywhere but on Windows
        "PYTHONUTF8": "1",  # or DVC would read its settings in the machine's code page
        "PYTHONIOENCODING": "utf-8",
        "PYTHONUNBUFFERED": "1",
    }
    return {**os.environ, **own_environment(), **fixed, **extra}


def start(
    root: Path, *arguments: str, env: Mapping[str, str], with_errors: bool = False
) -> "subprocess.Popen[str]":
    """Start a Python module. Errors join its output, unless a terminal shows our progress."""
    has_terminal = TITLE_OF_BAR.get() and sys.stderr.isatty() and not with_errors
    # With -P, no file in the repository can stand in for a module.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", *arguments],
        cwd=root,
        env=child_environment(root, env),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if has_terminal else subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )


def follow(process: "subprocess.Popen[str]", level: int = logging.INFO) -> list[str]:
    """Log what a process prints, until it ends. Returns its last lines."""
    assert process.stdin and process.stdout
    process.stdin.close()
    lines = []
    for line in process.stdout:
        lines.append(line.rstrip())
        log.log(level, "%s", lines[-1])
        del lines[:-SHOWN_LINES]
    process.wait()
    return lines


def repro(
    root: Path, *arguments: str, env: Mapping[str, str], quiet: bool = False, module: str = DVC
) -> None:
    """`dvc repro`, through this `module`. Raises `PipelineStopped` if a stage stops."""
    # A full disk leaves DVC's lock empty, and DVC then refuses to start.
    lock = root / ".dvc" / "tmp" / "rwlock"
    if lock.is_file() and not lock.stat().st_size:
        lock.unlink()
    command = module, "repro", "--quiet", "--no-run-cache", *arguments
    with start(root, *command, env=env, with_errors=quiet) as process:
        lines = follow(process, logging.DEBUG if quiet else logging.INFO)
    if process.returncode:
        raise PipelineStopped(lines, was_shown=not quiet and log.isEnabledFor(logging.INFO))


def site_cache_of(root: Path) -> Path:
    """The folder outside the clone in which DVC keeps its index of the clone's files."""
    program = "from dvc.repo import Repo; print(Repo().site_cache_dir)"
    command = [sys.executable, "-P", "-c", program]
    environment = child_environment(root, {})
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, encoding="utf-8")
    if done.returncode or not done.stdout.strip():
        raise Failure(
            Message("DVC cannot open this repository: {stderr}", stderr=done.stderr.strip()[-500:])
        )
    return Path(done.stdout.strip())
