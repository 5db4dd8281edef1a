"""The append-only ledger. Each entry is a file, so it merges without conflicts."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar, cast

import msgspec

from lesionscore.formats.documents import json_text
from lesionscore.messages import Message
from lesionscore.repository.storage import entries
from lesionscore.repository.storage.entries import Entry, Freeze, Rejection, SubmissionPushed
from lesionscore.repository.storage.layout import LEDGER
from lesionscore.repository.storage.ledger_files import ERASURE_IN_A_NAME, Listed, read_entries

Kind = TypeVar("Kind", bound=Entry)
Made = TypeVar("Made")

BY_PUSH = "push"
BY_PIPELINE = Message("the pipeline")


class Ledger:
    """The record of what has happened in a repository, as entries in order."""

    def __init__(self, stored: Listed, actor: Callable[[], str] = str) -> None:
        """The actor is asked for only when an entry is added, so that reading needs no Git."""
        self._stored = stored
        self._added: list[Entry] = []
        self._worked_out = stored.worked_out
        self._actor = actor

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._stored.entries + self._added)

    def once(self, name: str, make: Callable[[], Made]) -> Made:
        """What is worked out from the whole ledger, which no caller may change."""
        if name not in self._worked_out:
            self._worked_out[name] = make()
        return cast(Made, self._worked_out[name])

    @staticmethod
    def is_erasure_file(name: str) -> bool:
        """Whether a file of the ledger is an erasure's, without reading it."""
        return ERASURE_IN_A_NAME in name

    @classmethod
    def read(cls, root: Path, actor: Callable[[], str] = str) -> "Ledger":
        """Every entry. A damaged entry, or one in a later format, is an error."""
        return cls(read_entries(root), actor)

    def find(self, kind: type[Kind], **wanted: object) -> list[Kind]:
        """The entries of a kind whose fields have the wanted values, oldest first."""
        added = Listed(self._added).find(kind, wanted) if self._added else []
        return cast(list[Kind], self._stored.find(kind, wanted) + added)

    def last(self, kind: type[Kind], **wanted: object) -> Kind | None:
        """The newest such entry."""
        return next(reversed(self.find(kind, **wanted)), None)

    def appended(self, entry: Entry) -> dict[str, bytes]:
        """The file of a new entry, to be committed."""
        number = len(self._stored.entries) + len(self._added) + 1
        name = f"{number:07d}-{entry.__struct_config__.tag}-{secrets.token_hex(4)}"
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._added.append(msgspec.structs.replace(entry, id=name, time=now, actor=self._actor()))
        self._worked_out = {}
        return {f"{LEDGER}/{name}.json": json_text(self._added[-1], keeps_facts=True).encode()}

    def looks(self, **wanted: object) -> list[SubmissionPushed]:
        """Each run on a test set. A push that the server refused showed nothing, and is none."""
        pushes = [entry for entry in self.find(SubmissionPushed, **wanted) if entry.look]
        # What was refused may be pushed again later, and is then one look.
        distinct = {(entry.track, entry.set, entry.sha256): entry for entry in pushes}
        return [
            entry
            for entry in distinct.values()
            if not self.find(Rejection, of="submission", by=BY_PIPELINE, sha256=entry.sha256)
            or self.find(entries.ScoreRecorded, submission_sha256=entry.sha256)
        ]

    def stored_submissions(self) -> set[tuple[str, str, str]]:
        """The track, set and hash of each."""
        return {
            (entry.track, entry.set, sha256)
            for entry in self.find(SubmissionPushed)
            for sha256 in (entry.sha256, entry.source_sha256, self.content_now(entry))
            if sha256
        }

    def content_now(self, pushed: entries.PackagePushed | SubmissionPushed) -> str | None:
        """The hash of what later erasures have left of a push, or None if they left nothing."""
        sha256: str | None = pushed.sha256
        for erasure in self.find(entries.Erasure):
            if sha256 and erasure.id > pushed.id:
                sha256 = erasure.contents.get(sha256, sha256)
        return sha256

    def last_hash_of(self, sha256: str) -> str:
        """The hash that stands for some content, however many cases were erased from it."""
        for erasure in self.find(entries.Erasure):
            sha256 = erasure.contents.get(sha256) or sha256
        return sha256

    def listing_now(self, listing: str) -> str | None:
        """The same for a stored folder's listing."""
        remaining: str | None = listing
        for erasure in self.find(entries.Erasure):
            remaining = erasure.listings.get(remaining, remaining) if remaining else None
        return remaining

    def erasure_of(self, *hashes: str | None) -> entries.Erasure | None:
        """The first erasure that changed or removed one of these packages or submissions."""
        erasures = self.find(entries.Erasure)
        return next((entry for entry in erasures if entry.contents.keys() & set(hashes)), None)

    def unfinished_erasures(self) -> list[entries.Erasure]:
        """Those whose objects may still be on a remote."""
        finished = {entry.erasure for entry in self.find(entries.ErasureFinished)}
        return [entry for entry in self.find(entries.Erasure) if entry.id not in finished]

    def stored_packages(self, **wanted: object) -> list[entries.PackagePushed]:
        """Each push of a package that is still in storage, with the hash that it has now."""
        return [
            msgspec.structs.replace(pushed, sha256=sha256)
            for pushed in self.find(entries.PackagePushed, **wanted)
            if (sha256 := self.content_now(pushed))
        ]

    def standing_packages(self, **wanted: object) -> list[entries.PackagePushed]:
        """Those of `stored_packages` that were not retired afterwards."""
        retired_at = {entry.sha256: entry.id for entry in self.find(entries.Retirement)}
        for erasure in self.find(entries.Erasure):
            for old, new in erasure.contents.items():
                if new and old in retired_at:
                    retired_at.setdefault(new, retired_at[old])
        return [
            pushed
            for pushed in self.stored_packages(**wanted)
            if retired_at.get(pushed.sha256, "") < pushed.id
        ]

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
        same = {key: getattr(rejection, key) for key in ("of", "sha256", "track")}
        return any(entry.codes == rejection.codes for entry in self.find(Rejection, **same))

    def rejections(self) -> list[Rejection]:
        """One for each distinct content, however often it was tried."""
        return self.once("rejections", lambda: merged_rejections(self.find(Rejection)))


def merged_rejections(rejections: Iterable[Rejection]) -> list[Rejection]:
    """One for each distinct content, with all the codes that it got."""
    distinct: dict[tuple[str, str], Rejection] = {}
    for entry in rejections:
        first = Rejection(track=entry.track, of=entry.of, sha256=entry.sha256, codes=[])
        known = distinct.setdefault((entry.of, entry.sha256), first)
        known.codes = sorted({*known.codes, *entry.codes})
    return [distinct[key] for key in sorted(distinct)]
