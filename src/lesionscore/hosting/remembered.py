"""The answers that a team, or the managers, last gave about one kind of file on one track."""

import re
from pathlib import Path

from lesionscore.formats import records
from lesionscore.hosting.questions import NAME
from lesionscore.hosting.upload_record import Upload
from lesionscore.inputs.manifests import is_test
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.repository.storage.site_database import transaction

# Each of these waives a check or belongs to one model, so it holds for one upload alone.
NEVER_REMEMBERED = ("as-given", "reason", "vouch", "seal", "threshold", "patient-ids")


def _key(upload: Upload) -> tuple[str, str, str]:
    return upload.about.team, upload.about.track, upload.kind


def recall(root: Path, upload: Upload) -> dict[str, str]:
    """By each question's id. While its kind is not known, those of the last upload."""
    select = "SELECT record FROM readings WHERE owner = ? AND track = ? AND ? IN (kind, '')"
    with transaction(root) as database:
        row = database.execute(f"{select} ORDER BY rowid DESC", _key(upload)).fetchone()
    return records.decode(row[0], dict[str, str]) if row else {}


def _of_model(upload: Upload) -> str:
    return f"model/{upload.about.model}/"


def renamings(root: Path, upload: Upload) -> dict[str, str]:
    """Those that apply before any check has asked for them.

    A wrong one lowers a score without a word. So a model gets only its own, and only on a test
    set, where no check could ask for them again.
    """
    known = recall(root, upload)
    if not upload.about.model:
        return {id_: known[id_] for id_ in known if id_.startswith(NAME)}
    own = _of_model(upload)
    ids = (id_ for id_ in known if id_.startswith(own) and is_test(upload.about.set))
    return {id_.removeprefix(own): known[id_] for id_ in ids}


def remember(root: Path, upload: Upload) -> None:
    """Of an upload that was stored."""
    before = recall(root, upload)
    # A renaming holds for all later files, so only the newest set of them is kept.
    own = _of_model(upload)
    kept = {id_: before[id_] for id_ in before if not id_.startswith((NAME, own))}
    if upload.about.model:
        names = (id_ for id_ in upload.answers if id_.startswith(NAME))
        kept |= {own + id_: upload.answers[id_] for id_ in names}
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
