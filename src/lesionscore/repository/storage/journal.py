"""Changes to a clone's files that the next command can finish or undo, if this one is killed."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from lesionscore.formats.files import write_atomically
from lesionscore.messages import Message
from lesionscore.repository.storage.git import Git
from lesionscore.repository.storage.layout import STATE

log = logging.getLogger(__name__)

KEPT = f"{STATE}/kept"
MOVING = f"{STATE}/moving"
SCRATCH_PREFIX = "past-"


def content_of(path: Path) -> bytes | None:
    """A file's bytes, or None if it is absent."""
    return path.read_bytes() if path.is_file() else None


@contextmanager
def scratch_in(root: Path) -> Iterator[Path]:
    """A folder that lasts for the block.

    It is inside the clone, so that an erasure finds what a killed process has left in it.
    """
    (root / STATE).mkdir(exist_ok=True)
    with TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=root / STATE) as scratch:
        yield Path(scratch)


def write_or_delete(path: Path, data: bytes | None) -> None:
    """None deletes the file."""
    if data is None:
        path.unlink(missing_ok=True)
    else:
        write_atomically(path, data)


def place_to_keep(root: Path, name: str) -> Path:
    """A new path for something of the user's that is in the way."""
    (root / KEPT).mkdir(parents=True, exist_ok=True)
    return Path(mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=root / KEPT), name)


def keep_aside(root: Path, path: Path) -> None:
    """Move someone's edit out of the way, where they can find it."""
    kept = place_to_keep(root, path.name)
    path.rename(kept)
    log.warning(
        Message(
            "{path} had been changed by hand. That copy is now {kept}.",
            path=path.relative_to(root),
            kept=kept.relative_to(root),
        )
    )


def restore(git: Git, names: list[str], commit: str = "HEAD") -> None:
    """Give some files the content that they have in a commit."""
    for name, data in zip(names, git.read([f"{commit}:{name}" for name in names]), strict=True):
        write_or_delete(git.root / name, data)


def move_to(git: Git, target: str) -> None:
    """Bring the branch and its files to a commit."""
    base = git.resolve("HEAD")
    if target == base:
        return
    git.call("update-index", "-q", "--refresh")
    git("read-tree", "-m", "-u", "--dry-run", base, target)
    write_atomically(git.root / MOVING, json.dumps([base, target]))
    git("read-tree", "-m", "-u", base, target)
    git("update-ref", "HEAD", target, base)
    (git.root / MOVING).unlink()


def finish_moving(git: Git) -> None:
    """Finish a `move_to` that was cut short, if there is one."""
    journal = git.root / MOVING
    if not journal.exists():
        return
    base, target = json.loads(journal.read_bytes())
    if base == git.resolve("HEAD"):
        names = git.changed(base, target)
        old = git.read([f"{base}:{name}" for name in names])
        new = git.read([f"{target}:{name}" for name in names])
        for name, before, after in zip(names, old, new, strict=True):
            found = content_of(git.root / name)
            is_ours = found in (None, before) or (after or b"").startswith(found or b"")
            if not is_ours:
                keep_aside(git.root, git.root / name)
            write_or_delete(git.root / name, after)
        git("reset", "--quiet", target)
    journal.unlink()
