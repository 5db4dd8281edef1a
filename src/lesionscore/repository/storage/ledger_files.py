"""Reading the ledger's files. A copy of them in one file spares opening each (law 9)."""

import os
import threading
import time
from contextlib import suppress
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from lesionscore.errors import Failure
from lesionscore.formats import records
from lesionscore.formats.files import write_atomically
from lesionscore.messages import Message
from lesionscore.repository.storage import entries
from lesionscore.repository.storage.entries import Entry
from lesionscore.repository.storage.layout import LEDGER, LEDGER_COPY

SECOND = 10**9
ERASURE_IN_A_NAME = f"-{entries.Erasure.__struct_config__.tag}-"

Stamp = tuple[str, int, int]  # a file's name, size and time of change


class _Versioned(msgspec.Struct):
    format: int


class Listed:
    """Entries in order, which never change. Each way of searching them is indexed once."""

    def __init__(self, listed: list[Entry]) -> None:
        self.entries = listed
        self.worked_out: dict[str, Any] = {}
        self._indexes: dict[tuple[object, ...], dict[object, list[Entry]]] = {}

    def find(self, kind: type[Entry], wanted: dict[str, object]) -> list[Entry]:
        """Those of a kind whose fields have the wanted values."""
        if (key := (kind, *wanted)) not in self._indexes:
            index: dict[object, list[Entry]] = {}
            if wanted:
                values_of = attrgetter(*wanted)
                for entry in self.find(kind, {}):
                    index.setdefault(values_of(entry), []).append(entry)
            else:
                index[()] = [entry for entry in self.entries if isinstance(entry, kind)]
            self._indexes[key] = index
        values = tuple(wanted.values())
        return self._indexes[key].get(values[0] if len(values) == 1 else values, [])


def _entry_in(data: bytes, name: str) -> Entry:
    try:
        entry: Entry = records.decode(data, entries.AnyEntry)
        if entry.format <= entries.FORMAT:
            return entry
    except msgspec.DecodeError:
        pass
    name = f"{LEDGER}/{name}"
    with suppress(msgspec.DecodeError):
        if msgspec.json.decode(data, type=_Versioned).format > entries.FORMAT:
            raise Failure(
                Message("A later lesionscore wrote {name}. Upgrade lesionscore.", name=name)
            )
    raise Failure(Message("{name} is damaged. Restore it from Git.", name=name))


def has_erasures(root: Path) -> bool:
    """By the files' names, without reading one."""
    folder = root / LEDGER
    return folder.is_dir() and ERASURE_IN_A_NAME in "".join(os.listdir(folder))  # noqa: PTH208


class _Reader:
    """What this process has read of one ledger."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._folder_stamp: tuple[int, int] | None = None
        self._stamps: dict[tuple[str, int], Stamp] = {}  # by each file's name and inode
        self._known: dict[Stamp, Entry] = {}
        self._listed = Listed([])

    def read(self) -> Listed:
        folder = self._root / LEDGER
        if not folder.is_dir():
            return Listed([])
        with self._lock:
            status = folder.stat()
            if (status.st_ino, status.st_mtime_ns) != self._folder_stamp:
                # Within one tick of the disk's clock, a further change would leave the same time.
                tick = SECOND // 10 if status.st_mtime_ns % SECOND else 2 * SECOND
                is_settled = time.time_ns() > status.st_mtime_ns + tick
                self._take_in(self._stamps_in(folder))
                self._folder_stamp = (status.st_ino, status.st_mtime_ns) if is_settled else None
            return self._listed

    def _stamps_in(self, folder: Path) -> list[Stamp]:
        """Git and we write a new file, so one that is still the same is not looked at again."""
        with os.scandir(folder) as files:
            self._stamps = {
                (key := (file.name, file.inode())): self._stamps.get(key)
                or (file.name, (status := file.stat()).st_size, status.st_mtime_ns)
                for file in files
                if file.name[0].isdigit() and file.name.endswith(".json")
            }
        return sorted(self._stamps.values())

    def _take_in(self, stamps: list[Stamp]) -> None:
        if stamps == list(self._known):
            return
        known = self._known
        contents = self._contents([stamp for stamp in stamps if stamp not in known])
        self._known = {
            stamp: known.get(stamp) or _entry_in(contents[stamp], stamp[0]) for stamp in stamps
        }
        self._listed = Listed(list(self._known.values()))

    def _contents(self, stamps: list[Stamp]) -> dict[Stamp, bytes]:
        """Only a process's first reading uses the copy, and brings it up to date."""
        copy = self._root / LEDGER_COPY
        copied: dict[Stamp, bytes] = {}
        with suppress(OSError, msgspec.DecodeError):
            if not self._known:
                copied = msgspec.msgpack.decode(copy.read_bytes(), type=dict[Stamp, bytes])
        contents = {
            stamp: copied.get(stamp) or (self._root / LEDGER / stamp[0]).read_bytes()
            for stamp in stamps
        }
        with suppress(OSError):
            if not self._known and contents.keys() != copied.keys() and copy.parent.is_dir():
                write_atomically(copy, msgspec.msgpack.encode(contents))
        return contents


_reader_of = lru_cache(maxsize=4)(_Reader)


def read_entries(root: Path) -> Listed:
    """A damaged entry, or one in a later format, is an error."""
    return _reader_of(root.absolute()).read()
