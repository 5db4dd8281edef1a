"""The answers that a team, or the managers, last gave about one kind of file on one track."""

import re
from pathlib import Path

from lesionscore.formats import records
from lesionscore.hosting.upload_record import Upload
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.repository.storage.site_database import transaction

# Each of these waives a check or belongs to one model, so it holds for one upload alone.
NEVER_REMEMBERED = ("as-given", "reason", "vouch", "seal", "threshold")


def _key(upload: Upload) -> tuple[str, str, str]:
    return upload.about.team, upload.about.track, upload.kind


def recall(root: Path, upload: Upload) -> dict[str, str]:
    """By each question's id. While its kind is not known, those of the last upload."""
    select = "SELECT record FROM readings WHERE owner = ? AND track = ? AND ? IN (kind, '')"
    with transaction(root) as database:
        row = database.execute(f"{select} ORDER BY rowid DESC", _key(upload)).fetchone()
    return records.decode(row[0], dict[str, str]) if row else {}


def remember(root: Path, upload: Upload) -> None:
    """Of an upload that was stored."""
    before = recall(root, upload)
    # A renaming holds for all later files, so only the newest set of them is kept.
    kept = {id_: before[id_] for id_ in before if not id_.startswith("map")}
    kept |= {id_: upload.answers[id_] for id_ in upload.answers if id_ not in NEVER_REMEMBERED}
    with transaction(root, writes=True) as database:
        values = *_key(upload), records.encode(kept)
        database.execute("INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?)", values)


def forget_erased(root: Path, erased: ErasedCases) -> None:
    """A header, a value or a name that was asked about might be a case's id."""
    with transaction(root, writes=True) as database:
        for row, record in database.execute("SELECT rowid, record FROM readings").fetchall():
            answers = records.decode(record, dict[str, str])
            kept = {
                id_: answer
                for id_, answer in answers.items()
                if not erased.among(re.findall(r"[\w-]+", f"{id_} {answer}"), None)
            }
            database.execute(
                "UPDATE readings SET record = ? WHERE rowid = ?", [records.encode(kept), row]
            )
