"""What only clones with the test labels may know. It lies on the hidden remote, not in Git."""

import hmac
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from lesionscore.errors import Failure
from lesionscore.messages import Message
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.clone import Clone
from lesionscore.repository.storage.objects import FolderObjects, Objects
from lesionscore.repository.storage.versions import Versions

KEY = "key"


class HiddenNotes:
    """Small files by name. A clone without the hidden remote keeps its own, for itself."""

    def __init__(self, clone: Clone) -> None:
        self._clone = clone
        if clone.holds_test_labels:
            # An unmounted share would look as if it had no notes.
            Versions(clone).check_mounted(layout.HIDDEN)

    @contextmanager
    def _place(self) -> Iterator[Objects]:
        if self._clone.holds_test_labels:
            with self._clone.store.remote(layout.HIDDEN) as remote:
                yield remote
        else:
            yield FolderObjects(self._clone.state)

    def read(self, name: str) -> bytes | None:
        """None if there is no such note."""
        with self._place() as place:
            return place.note(name)

    def write(self, name: str, data: bytes) -> None:
        """It takes the place of any earlier note of that name."""
        with self._place() as place:
            place.put_note(name, data)

    def names(self) -> set[str]:
        """Of every note."""
        with self._place() as place:
            return set(place.note_names())

    @cached_property
    def _key(self) -> bytes:
        if self.read(KEY) is None:
            self.write(KEY, secrets.token_hex(32).encode())
        key = self.read(KEY)
        if not key:
            raise Failure(
                Message("The hidden remote's notes/key is empty. Restore it from a backup.")
            )
        return key

    def keyed_hash(self, *parts: str) -> str:
        """No one can make it, or try guesses against it, without the hidden remote."""
        return hmac.new(self._key, "\0".join(parts).encode(), "sha256").hexdigest()
