"""The `.dvc` files as data: which folders are stored, on which remote, under which listing.

Each version has a listing of its own, so a push stores nothing but what it brings. `dvc add` is
not used, since it would rewrite a `.dvc` file from whatever this clone happens to hold.
"""

import json
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from ruamel.yaml import YAML

from lesionscore.errors import Failure
from lesionscore.formats.archives import inner_path
from lesionscore.messages import Message
from lesionscore.repository.storage import layout


@dataclass(frozen=True)
class Stored:
    """One folder in storage."""

    path: str
    listing: str  # the name of the object that lists its files
    files: int = field(compare=False)
    remote: str | None


@lru_cache(maxsize=1024)
def _entries_of(pointer: str, text: bytes) -> tuple[Stored, ...]:
    document = YAML(typ="base").load(text)
    folder = posixpath.join(posixpath.dirname(pointer), document.get("wdir", ""))
    entries = []
    for out in document["outs"]:
        path = posixpath.normpath(posixpath.join(folder, out["path"]))
        is_inside = any(f"{path}/".startswith(f"{area}/") for area in layout.STORED)
        if not (is_inside and inner_path(path) and out["md5"].removesuffix(".dir").isalnum()):
            raise Failure(
                Message(
                    "{pointer} names a path outside the stored data. Restore it from Git.",
                    pointer=pointer,
                )
            )
        entries.append(Stored(path, out["md5"], int(out.get("nfiles", 0)), out.get("remote")))
    return tuple(entries)


def _pointer_text(pointer: str, entries: Iterable[Stored]) -> bytes:
    lines = ["wdir: ..", "outs:"] if "/" in pointer else ["outs:"]
    for entry in sorted(entries, key=lambda entry: entry.path):
        lines += [
            f"- path: {json.dumps(entry.path, ensure_ascii=False)}",
            f"  md5: {entry.listing}",
        ]
        # The number of a test package's masks would tell how many of its cases have a lesion.
        if entry.remote != layout.HIDDEN:
            lines.append(f"  nfiles: {entry.files}")
        lines.append("  hash: md5")
        if entry.remote:
            lines.append(f"  remote: {entry.remote}")
    return "".join(f"{line}\n" for line in lines).encode()


class Catalog:
    """Every stored folder of one revision."""

    def __init__(self, entries: Iterable[Stored] = ()) -> None:
        self._by_path = {entry.path: entry for entry in entries}

    @classmethod
    def parse(cls, files: Mapping[str, bytes]) -> "Catalog":
        """From the content of each `.dvc` file, by its name."""
        pointers = (name for name in files if name.endswith(".dvc"))
        return cls(entry for name in pointers for entry in _entries_of(name, files[name]))

    def __iter__(self) -> Iterator[Stored]:
        return iter(self._by_path.values())

    def holding(self, path: str) -> Stored | None:
        """The entry of a folder or, in a revision of 0.1.0, that of its whole area."""
        return self._by_path.get(path) or self._by_path.get(layout.area_of(path))

    def plus(self, *entries: Stored) -> "Catalog":
        """With these entries, in place of any at the same paths."""
        return Catalog([*self, *entries])

    def without(self, *paths: str) -> "Catalog":
        """With no entry at these paths."""
        return Catalog(entry for entry in self if entry.path not in paths)

    def pointer_files(self) -> dict[str, bytes]:
        """The content of each `.dvc` file, by its name."""
        groups: dict[str, list[Stored]] = {}
        for entry in self:
            groups.setdefault(layout.pointer_of(entry.path), []).append(entry)
        return {name: _pointer_text(name, entries) for name, entries in groups.items()}

    def changes_from(self, before: "Catalog") -> dict[str, bytes | None]:
        """The `.dvc` files that differ from another catalog's. None deletes one."""
        old = before.pointer_files()
        new = self.pointer_files()
        return {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}
