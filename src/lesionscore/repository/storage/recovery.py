"""Cleaning up after a command that was killed or ran out of disk."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

RUN_MARK = "LESIONSCORE_WORKING_IN"  # in the environment of every process that a command starts
GIT_PATIENCE_SECONDS = 60


def stop_orphans(root: Path) -> None:
    """Stop the processes that a killed command left running in this repository.

    Git is waited for, since killing it could leave a lock in the shared remote.
    """
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    orphans = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid not in ours and process.environ().get(RUN_MARK) == str(root):
                orphans.append(process)
                if not any(part.startswith("git") for part in process.cmdline()[:3]):
                    process.kill()
    for _ in range(GIT_PATIENCE_SECONDS * 10):
        orphans = [process for process in orphans if _is_alive(process)]
        if not orphans:
            return
        psutil.wait_procs(orphans, timeout=0.1)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _git_is_working_in(root: Path) -> bool:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name().startswith("git") and Path(process.cwd()).is_relative_to(root):
                return True
    return False


def remove_leftovers(root: Path, git_folder: Path) -> None:
    """Delete stale Git and DVC locks, and half-written files."""
    locks = list((root / ".dvc" / "tmp").glob("rwlock*"))
    if not _git_is_working_in(root):
        locks += [*git_folder.glob("*.lock"), *(git_folder / "refs").rglob("*.lock")]
    partial = [
        path
        for top in ("results", "details", "hidden", "work", "reports")
        for path in (root / top).rglob(".*.partial")
    ]
    for path in locks + partial:
        path.unlink(missing_ok=True)
