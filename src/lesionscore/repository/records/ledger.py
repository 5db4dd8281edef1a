"""The append-only ledger. Each entry is a file, so it merges without conflicts."""

import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from lesionscore.errors import Failure
from lesionscore.formats.documents import json_text
from lesionscore.repository.records import entries
from lesionscore.repository.records.entries import Entry, Freeze, Rejection, SubmissionPushed
from lesionscore.repository.storage.layout import LEDGER

Kind = TypeVar("Kind", bound=Entry)

BY_PUSH, BY_PIPELINE = "push", "the pipeline"


class _Versioned(msgspec.Struct):
    format: int


class Ledger:
    """The record of what has happened in a repository, as entries in order."""

    def __init__(self, listed: list[Entry]) -> None:
        self.entries = listed

    @classmethod
    def read(cls, root: Path) -> "Ledger":
        """Read every entry. A damaged entry, or one in a later format, is an error."""
        listed: list[Entry] = []
        decoder = msgspec.json.Decoder(entries.AnyEntry)
        for path in sorted((root / LEDGER).glob("[0-9]*.json")):
            name, data = f"{LEDGER}/{path.name}", path.read_bytes()
            try:
                if msgspec.json.decode(data, type=_Versioned).format > entries.FORMAT:
                    raise Failure(f"A later lesionscore wrote {name}. Upgrade lesionscore.")
                listed.append(decoder.decode(data))
            except msgspec.DecodeError:
                raise Failure(f"{name} is damaged. Restore it from Git.") from None
        return cls(listed)

    def find(self, kind: type[Kind], **wanted: object) -> list[Kind]:
        """The entries of a kind whose fields have the wanted values, oldest first."""
        return [
            entry
            for entry in self.entries
            if isinstance(entry, kind)
            and all(getattr(entry, key) == value for key, value in wanted.items())
        ]

    def last(self, kind: type[Kind], **wanted: object) -> Kind | None:
        """The newest such entry."""
        return next(reversed(self.find(kind, **wanted)), None)

    def appended(self, entry: Entry) -> dict[str, bytes]:
        """The file of a new entry, to be committed."""
        name = f"{len(self.entries) + 1:07d}-{entry.__struct_config__.tag}-{secrets.token_hex(4)}"
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self.entries.append(msgspec.structs.replace(entry, id=name, time=now))
        return {f"{LEDGER}/{name}.json": json_text(self.entries[-1]).encode()}

    def looks(self, **wanted: object) -> list[SubmissionPushed]:
        """Each run on a test set. A push that the server refused showed nothing, and is none."""
        refused = {entry.sha256 for entry in self.find(Rejection, of="submission", by=BY_PIPELINE)}
        refused -= {entry.submission_sha256 for entry in self.find(entries.ScoreRecorded)}
        pushes = self.find(SubmissionPushed, **wanted)
        return [entry for entry in pushes if entry.look and entry.sha256 not in refused]

    def stored_submissions(self) -> set[tuple[str, str, str]]:
        """The track, set and hash of each."""
        return {(entry.track, entry.set, entry.sha256) for entry in self.find(SubmissionPushed)}

    def freeze(self, track: str) -> Freeze | None:
        """The entry that began the freeze now in force."""
        lifted = self.last(entries.Unfreeze, track=track)
        since = (
            entry for entry in self.find(Freeze, track=track) if not lifted or entry.id > lifted.id
        )
        return next(since, None)

    def unreachable(self, track: str) -> entries.Unreachable | None:
        """The entry that says that a track's example cannot be reached, if that still holds."""
        latest = self.last(entries.Reachability, track=track)
        return latest if isinstance(latest, entries.Unreachable) else None

    def has_rejection(self, rejection: Rejection) -> bool:
        """Whether this content was rejected before, for the same codes."""
        same = {key: getattr(rejection, key) for key in ("of", "sha256", "track", "codes")}
        return bool(self.find(Rejection, **same))

    def rejections(self) -> list[Rejection]:
        """One for each distinct content, however often it was tried."""
        return merged_rejections(self.find(Rejection))


def merged_rejections(rejections: Iterable[Rejection]) -> list[Rejection]:
    """One for each distinct content, with all the codes that it got."""
    distinct: dict[tuple[str, str], Rejection] = {}
    for entry in rejections:
        first = Rejection(track=entry.track, of=entry.of, sha256=entry.sha256, codes=[])
        known = distinct.setdefault((entry.of, entry.sha256), first)
        known.codes = sorted({*known.codes, *entry.codes})
    return [distinct[key] for key in sorted(distinct)]
