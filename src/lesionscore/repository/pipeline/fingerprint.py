"""The `fingerprint` stage: the hashes of everything that a score depends on."""

import hashlib
import secrets
from pathlib import Path

import msgspec

from lesionscore.errors import Rejected
from lesionscore.fingerprint import scorer_version
from lesionscore.formats.documents import read_json, write_json
from lesionscore.formats.files import file_hashes, folder_sha256, listing
from lesionscore.formats.records import decode, with_messages
from lesionscore.repository.pipeline.stage_folder import read_index
from lesionscore.repository.pipeline.terms import Terms, read_terms
from lesionscore.repository.records.attempts import Attempt, attempts_of
from lesionscore.repository.storage.entries import Registration, Rejection
from lesionscore.repository.storage.layout import RULES, SETBACKS, WORK
from lesionscore.repository.storage.ledger import BY_PIPELINE, Ledger
from lesionscore.repository.storage.params import (
    CurrentPackage,
    CurrentSubmission,
    Params,
    load_params,
)

INPUTS = f"{WORK}/inputs.json"
REJECTIONS = f"{WORK}/rejections.json"


class Inputs(msgspec.Struct):
    """Everything that a score depends on."""

    scorer: str
    rules: dict[str, str]  # the hash of each file under rules/
    packages: list[CurrentPackage]
    submissions: list[CurrentSubmission]
    found: dict[str, str | None]  # the hash of each current folder, or None if it is not here
    setbacks: dict[str, str]  # why a folder cannot be scored in this run
    # DVC never starts a stage whose inputs are unchanged, so after a failure this is new.
    retry: str
    terms: Terms | None


class Pushes(msgspec.Struct):
    """What the ledger says of pushes."""

    rejections: list[Rejection]  # one for each distinct content
    by_pipeline: list[Rejection]
    attempts: list[Attempt]
    registrations: list[str]  # a new one may change the verdicts in a release


def run(root: Path) -> None:
    """Write the hashes of the inputs, and what the ledger says of pushes."""
    params = load_params(root)
    ledger = Ledger.read(root)
    last = read_index(root, "bootstrap")
    has_failed = any(item.status == "failed" for item in last.items.values())
    inputs = Inputs(
        scorer=scorer_version(),
        rules=file_hashes(listing(root / RULES)),
        packages=params.packages,
        submissions=params.submissions,
        found=found_in(root, params),
        setbacks=with_messages(read_json(root / SETBACKS)) if (root / SETBACKS).is_file() else {},
        retry=secrets.token_hex(8) if has_failed else last.retry,
        terms=read_terms(root),
    )
    write_json(root / INPUTS, inputs, keeps_facts=True)
    by_pipeline = ledger.find(Rejection, by=BY_PIPELINE)
    registrations = [entry.id for entry in ledger.find(Registration)]
    write_json(
        root / REJECTIONS,
        Pushes(ledger.rejections(), by_pipeline, attempts_of(ledger), registrations),
    )


def read_inputs(root: Path) -> Inputs:
    """The hashes that the `fingerprint` stage wrote."""
    return decode((root / INPUTS).read_bytes(), Inputs)


def read_pushes(root: Path) -> Pushes:
    """Those that the ledger held when the stage ran."""
    return msgspec.json.decode((root / REJECTIONS).read_bytes(), type=Pushes)


def found_in(root: Path, params: Params) -> dict[str, str | None]:
    """The hash of each current folder, or None if it is not here."""
    return {path: _sha256_of(root / path) for path in params.current_paths}


def _sha256_of(folder: Path) -> str | None:
    try:
        return folder_sha256(folder) if folder.is_dir() else None
    except Rejected as rejected:  # the gates will say why
        return hashlib.sha256(str(rejected).encode()).hexdigest()
