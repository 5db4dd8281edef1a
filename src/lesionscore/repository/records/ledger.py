"""The append-only ledger. One file an entry, so it merges without conflicts. It never holds a case id."""

import json
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from lesionscore.errors import Failure
from lesionscore.formats.documents import json_text

FOLDER = "ledger"
FORMAT = 1
Entry = dict[str, Any]


class Ledger:
    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries

    @classmethod
    def read(cls, root: Path) -> "Ledger":
        entries = []
        for path in sorted((root / FOLDER).glob("[0-9]*.json")):
            try:
                entries.append(json.loads(path.read_bytes()))
            except ValueError:
                raise Failure(f"{FOLDER}/{path.name} is damaged. Restore it from Git.") from None
            if entries[-1]["format"] > FORMAT:
                raise Failure(
                    f"A later lesionscore wrote {FOLDER}/{path.name}. Upgrade lesionscore."
                )
        return cls(entries)

    def find(self, *kinds: str, **wanted: Any) -> list[Entry]:
        return [
            entry
            for entry in self.entries
            if entry["kind"] in kinds
            and all(entry.get(key) == value for key, value in wanted.items())
        ]

    def last(self, *kinds: str, **wanted: Any) -> Entry | None:
        return next(reversed(self.find(*kinds, **wanted)), None)

    def appended(self, kind: str, **fields: Any) -> dict[str, bytes]:
        """The file of a new entry, to be committed. Its number orders it, since clocks differ."""
        name = f"{len(self.entries) + 1:07d}-{kind}-{secrets.token_hex(4)}"
        entry = {
            "format": FORMAT,
            "id": name,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "kind": kind,
            **fields,
        }
        self.entries.append(entry)
        return {f"{FOLDER}/{name}.json": json_text(entry).encode()}

    def looks(self, **wanted: Any) -> list[Entry]:
        """Each run on a test set. A re-score pushes nothing, and a push that the server refused showed nothing."""
        refused = {
            entry["sha256"] for entry in self.find("rejection", of="submission", by="the pipeline")
        }
        refused -= {entry["submission_sha256"] for entry in self.find("score")}
        return [
            entry
            for entry in self.find("submission", **wanted)
            if entry["look"] and entry["sha256"] not in refused
        ]

    def stored_submissions(self) -> set[tuple[str, str, str]]:
        return {
            (entry["track"], entry["set"], entry["sha256"]) for entry in self.find("submission")
        }

    def freeze(self, track: str) -> Entry | None:
        """The entry that began the freeze now in force."""
        began = None
        for entry in self.find("freeze", "unfreeze", track=track):
            began = (began or entry) if entry["kind"] == "freeze" else None
        return began

    def rejections(self) -> list[Entry]:
        """One for each distinct content, however often it was tried."""
        return merged_rejections(self.find("rejection"))


def merged_rejections(entries: list[Entry]) -> list[Entry]:
    distinct: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        known = distinct.setdefault(
            (entry["of"], entry["sha256"]),
            {key: entry[key] for key in ("of", "sha256", "track", "codes")},
        )
        known["codes"] = sorted({*known["codes"], *entry["codes"]})
    return [distinct[key] for key in sorted(distinct)]
