"""A place that holds objects by their MD5, as DVC lays them out: a folder, or a cloud remote."""

import hashlib
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

OBJECTS = "files"  # the first folder of DVC's layout
NOTES = "notes"  # beside it: small files that go by a name, and that DVC does not know
LISTING_SUFFIX = ".dir"
# Windows cannot replace or delete a read-only file, so there objects stay writable.
OBJECT_BITS = 0o666 if sys.platform == "win32" else 0o444


def _md5() -> "hashlib._Hash":
    return hashlib.md5(usedforsecurity=False)


def md5_of(path: Path) -> str:
    """A file's MD5, which is DVC's name for its content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, _md5).hexdigest()


def is_sound(path: Path, name: str) -> bool:
    """Whether a file has the content that an object's name promises."""
    return path.is_file() and md5_of(path) == name.removesuffix(LISTING_SUFFIX)


class Objects(Protocol):
    """What both kinds of place can do."""

    address: str

    def has(self, name: str) -> bool: ...
    def has_sound(self, name: str) -> bool: ...
    def get(self, name: str, target: Path) -> None: ...
    def put(self, source: Path, name: str) -> None: ...
    def remove(self, name: str) -> None: ...
    def names(self) -> list[str]: ...
    def note(self, name: str) -> bytes | None: ...
    def put_note(self, name: str, data: bytes) -> None: ...
    def note_names(self) -> list[str]: ...


def make_like_parent(folder: Path) -> None:
    """Make a folder with its parent's permissions, so that no umask shuts the group out."""
    if folder.is_dir():
        return
    make_like_parent(folder.parent)
    # Another user may make it at the same moment, and some shares have no permissions to set.
    with suppress(FileExistsError):
        folder.mkdir()
        with suppress(PermissionError):
            folder.chmod(stat.S_IMODE(folder.parent.stat().st_mode) & ~stat.S_ISVTX)


@contextmanager
def _appearing_whole(path: Path) -> Iterator[Path]:
    """A file to write. It gets its name, and its folder's permissions, when the block ends."""
    make_like_parent(path.parent)
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        yield partial
        with suppress(PermissionError):
            partial.chmod(path.parent.stat().st_mode & OBJECT_BITS)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class FolderObjects:
    """A folder: a remote on a share, or this clone's cache."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = str(folder)
        self._top = folder / OBJECTS / "md5"

    def path(self, name: str) -> Path:
        """Where an object lies."""
        return self._top / name[:2] / name[2:]

    def has(self, name: str) -> bool:
        return self.path(name).is_file()

    def has_sound(self, name: str) -> bool:
        return is_sound(self.path(name), name)

    def get(self, name: str, target: Path) -> None:
        shutil.copyfile(self.path(name), target)

    def put(self, source: Path, name: str) -> None:
        with _appearing_whole(self.path(name)) as partial:
            shutil.copyfile(source, partial)

    def note(self, name: str) -> bytes | None:
        path = self.folder / NOTES / name
        return path.read_bytes() if path.is_file() else None

    def put_note(self, name: str, data: bytes) -> None:
        with _appearing_whole(self.folder / NOTES / name) as partial:
            partial.write_bytes(data)

    def note_names(self) -> list[str]:
        return [path.name for path in (self.folder / NOTES).glob("*") if path.suffix != ".tmp"]

    def remove(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)

    def names(self) -> list[str]:
        """Half-written objects are among them."""
        folders = self._top.iterdir() if self._top.is_dir() else ()
        return [
            folder.name + entry.name
            for folder in folders
            if folder.is_dir()
            for entry in os.scandir(folder)
        ]


class CloudObjects:
    """Any other remote, through DVC's file system for it."""

    def __init__(self, file_system: Any, top: str, address: str) -> None:
        self.address = address
        self._files = file_system
        self._top = f"{top.rstrip('/')}/{OBJECTS}/md5"
        self._notes = f"{top.rstrip('/')}/{NOTES}"

    def _path(self, name: str) -> str:
        return f"{self._top}/{name[:2]}/{name[2:]}"

    def has(self, name: str) -> bool:
        return bool(self._files.exists(self._path(name)))

    def has_sound(self, name: str) -> bool:
        if not self.has(name):
            return False
        with self._files.open(self._path(name), "rb") as file:
            digest = _md5()
            for chunk in iter(lambda: file.read(2**20), b""):
                digest.update(chunk)
        return digest.hexdigest() == name.removesuffix(LISTING_SUFFIX)

    def get(self, name: str, target: Path) -> None:
        self._files.get_file(self._path(name), str(target))

    def put(self, source: Path, name: str) -> None:
        self._files.makedirs(self._path(name).rpartition("/")[0], exist_ok=True)
        self._files.put_file(str(source), self._path(name))

    def remove(self, name: str) -> None:
        if self.has(name):
            self._files.rm_file(self._path(name))

    def names(self) -> list[str]:
        return ["".join(path.split("/")[-2:]) for path in self._files.find(self._top)]

    def note(self, name: str) -> bytes | None:
        path = f"{self._notes}/{name}"
        return bytes(self._files.cat_file(path)) if self._files.exists(path) else None

    def put_note(self, name: str, data: bytes) -> None:
        self._files.makedirs(self._notes, exist_ok=True)
        with self._files.open(f"{self._notes}/{name}", "wb") as file:
            file.write(data)

    def note_names(self) -> list[str]:
        return [path.rpartition("/")[2] for path in self._files.find(self._notes)]
