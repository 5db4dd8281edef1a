"""Images at their own resolution, a slice at a time.

Each one that is being looked at is decoded into a temporary file that has no name. So it takes no
memory, and nothing of it is left once the server ends, even if it is killed.
"""

import threading
import time
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from lesionscore.errors import NotFound
from lesionscore.formats.scans import Slices, slices_of
from lesionscore.messages import Message

MOST_BYTES = 8 * 2**30  # on the disk, for all images
IDLE_SECONDS = 600
PATIENCE_SECONDS = 0.5
SLOT_BYTES = 4  # for each value. The part of a slot that is not written takes no room.


def _narrowed(values: np.ndarray) -> np.ndarray:
    """In a type that a browser has, without a change to any whole number."""
    if values.dtype.kind in "biu":
        low, high = int(values.min()), int(values.max())
        for kind in (np.uint8, np.int16, np.uint16, np.int32):
            if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
                return values.astype(kind)
    narrow = values.astype(np.float32)
    is_whole = np.abs(narrow).max() < 2**15 and np.array_equal(narrow, np.rint(narrow))
    return narrow.astype(np.int16) if is_whole else narrow


class Volume:
    """One image. A cut along x reads a copy of each slice that is stored column by column."""

    def __init__(self, slices: Slices, folder: Path, has_depth: bool) -> None:
        self.slices = slices
        self.used = time.monotonic()
        self.bytes = 0
        self.fault: Exception | None = None
        self._width, self._height, self._depth = slices.grid.size
        self._copies = 2 if has_depth and self._depth > 1 else 1
        self._file = TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115 - `close` ends it
        self._types: dict[int, np.dtype] = {}
        self._change = threading.Condition()

    def _seek(self, z: int, copy: int, offset: int = 0) -> None:
        self._file.seek(
            (z * self._copies + copy) * self._width * self._height * SLOT_BYTES + offset
        )

    def _keep(self, z: int, values: np.ndarray) -> None:
        values = _narrowed(values)
        copies = [values.tobytes(), *(values.T.tobytes() for _ in range(self._copies - 1))]
        with self._change:
            for copy, data in enumerate(copies):
                self._seek(z, copy)
                if self._file.write(data) != len(data):
                    raise OSError
            self.bytes += 0 if z in self._types else sum(map(len, copies))
            self._types[z] = values.dtype
            self._change.notify_all()

    def fill(self, turn: threading.Lock) -> None:
        """Decode every slice. Series take turns, since their slices can be had without this."""
        try:
            if self.slices.one is None:
                for z, values in enumerate(self.slices.in_order()):
                    self._keep(z, values)
                return
            with turn:
                for z in (each for each in range(self._depth) if each not in self._types):
                    self._keep(z, self.slices.one(z))
        except Exception as error:  # whoever asks next is told
            with self._change:
                self.fault = error
                self._change.notify_all()

    def _read(self, z: int, copy: int, start: int, count: int) -> np.ndarray:
        kind = self._types[z]
        self._seek(z, copy, start * kind.itemsize)
        return np.frombuffer(self._file.read(count * kind.itemsize), kind)

    def cut(self, axis: int, index: int) -> np.ndarray | None:
        """The values across one axis. None if they are not decoded yet."""
        if not 0 <= index < self.slices.grid.size[axis] or (axis < 2 and self._copies == 1):
            raise NotFound(Message("The image has no such slice."))
        if axis == 2 and index not in self._types and self.slices.one:
            self._keep(index, self.slices.one(index))

        def is_there() -> bool:
            return index in self._types if axis == 2 else len(self._types) == self._depth

        with self._change:
            self._change.wait_for(lambda: is_there() or self.fault, PATIENCE_SECONDS)
            if not is_there() and self.fault:
                raise self.fault
            if not is_there():
                return None
            if axis == 2:
                return self._read(index, 0, 0, self._width * self._height)
            length = self._width if axis == 1 else self._height
            rows = [self._read(z, 1 - axis, index * length, length) for z in range(self._depth)]
        return _narrowed(np.concatenate(rows))

    def close(self) -> None:
        with self._change:
            self._file.close()


class Volumes:
    """One for each running site. Threads may share it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[tuple[Path, bool], Volume] = {}
        self._lock = threading.Lock()
        self._turn = threading.Lock()

    def cut(self, path: Path, axis: int, index: int, *, has_depth: bool) -> np.ndarray | None:
        """See `Volume.cut`. Raises `Unusable` if the image is damaged."""
        slices = slices_of(path)
        key = path, has_depth
        with self._lock:
            volume = self._open.get(key)
            if volume is None or volume.slices is not slices:
                self._drop(key)
                self._open[key] = volume = Volume(slices, self._folder, has_depth)
                threading.Thread(target=self._tend, args=(key, volume), daemon=True).start()
            volume.used = time.monotonic()
            while len(self._open) > 1 and sum(it.bytes for it in self._open.values()) > MOST_BYTES:
                self._drop(min(self._open, key=lambda each: self._open[each].used))
        try:
            return volume.cut(axis, index)
        except ValueError:  # it was closed meanwhile, and the next request opens it again
            return None
        except OSError:  # the disk may have room later
            with self._lock:
                self._drop(key)
            raise

    def _drop(self, key: tuple[Path, bool]) -> None:
        if volume := self._open.pop(key, None):
            volume.close()

    def _tend(self, key: tuple[Path, bool], volume: Volume) -> None:
        """An image goes when no one looks at it, and as soon as its file is erased."""
        volume.fill(self._turn)
        while time.monotonic() - volume.used < IDLE_SECONDS and key[0].exists():
            time.sleep(5)
        with self._lock:
            if self._open.get(key) is volume:
                self._drop(key)
