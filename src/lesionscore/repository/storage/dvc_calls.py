"""Running DVC's pipeline, and other processes of our own."""

import logging
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from lesionscore.errors import Failure
from lesionscore.installation import own_environment
from lesionscore.progress import SHOWS_PROGRESS

log = logging.getLogger(__name__)
SHOWN_LINES = 20


def child_environment(extra: Mapping[str, str]) -> dict[str, str]:
    """The environment of a process that we start. Our own is never changed."""
    # The stages say `python`, which must be this one.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    fixed = {"PATH": path, "SHELL": "/bin/sh", "PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"}
    return {**os.environ, **own_environment(), **fixed, **extra}


def start(root: Path, *arguments: str, env: Mapping[str, str]) -> "subprocess.Popen[str]":
    """Start a Python module. Errors join its output, unless a terminal shows our progress."""
    has_terminal = SHOWS_PROGRESS.get() and sys.stderr.isatty()
    return subprocess.Popen(
        [sys.executable, "-m", *arguments],
        cwd=root,
        env=child_environment(env),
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


def repro(root: Path, *arguments: str, env: Mapping[str, str], quiet: bool = False) -> None:
    """`dvc repro`. Raises `Failure` if a stage stops."""
    with start(root, "dvc", "repro", "--quiet", "--no-run-cache", *arguments, env=env) as process:
        lines = follow(process, logging.DEBUG if quiet else logging.INFO)
    if process.returncode:
        was_shown = not quiet and log.isEnabledFor(logging.INFO)
        advice = (
            "The pipeline stopped, and no result was recorded. If no cause stands above, "
            "check the free disk space, or run `dvc repro`."
        )
        raise Failure(advice if was_shown else "\n".join([*lines, advice]))
