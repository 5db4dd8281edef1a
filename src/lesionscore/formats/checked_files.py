"""Cache files that carry their own hash, so that a damaged one is never believed."""

import hashlib
import os
from pathlib import Path

from lesionscore.formats.files import write_atomically

HASH_BYTES = 32


def _hash(path: str, data: bytes) -> bytes:
    """The name is hashed too, so that one file cannot stand in for another."""
    return hashlib.sha256(os.fsencode(path[-HASH_BYTES:]) + data).digest()


def write_checked(path: Path, data: bytes) -> None:
    """Write some bytes after their hash."""
    write_atomically(path, _hash(str(path), data) + data)


def read_checked(path: Path | str) -> bytes | None:
    """The bytes that `write_checked` wrote, or None if the file is absent or damaged."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (thousands are read at once)
            content = file.read()
    except FileNotFoundError:
        return None
    data = content[HASH_BYTES:]
    return data if content[:HASH_BYTES] == _hash(str(path), data) else None
