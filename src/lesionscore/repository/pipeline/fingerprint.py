"""The `fingerprint` stage: the hashes of everything that a score depends on."""

import hashlib
from pathlib import Path

import msgspec

from lesionscore.errors import Rejected
from lesionscore.fingerprint import scorer_version
from lesionscore.formats.documents import write_json
from lesionscore.formats.files import file_hashes, folder_sha256, listing
from lesionscore.repository.records.entries import Rejection
from lesionscore.repository.records.ledger import Ledger
from lesionscore.repository.storage.layout import RULES, WORK
from lesionscore.repository.storage.params import CurrentPackage, CurrentSubmission, load_params

INPUTS, REJECTIONS = f"{WORK}/inputs.json", f"{WORK}/rejections.json"


class Inputs(msgspec.Struct):
    """Everything that a score depends on. `found` has the hash at each current path, or None."""

    scorer: str
    rules: dict[str, str]  # the hash of each file under rules/
    packages: list[CurrentPackage]
    submissions: list[CurrentSubmission]
    found: dict[str, str | None]  # the hash of each current folder, or None if it is not here


def run(root: Path) -> None:
    """Write the hashes of the inputs, and the ledger's rejections."""
    params = load_params(root)
    found = {path: _sha256_of(root / path) for path in params.current_paths}
    rules = file_hashes(listing(root / RULES))
    write_json(
        root / INPUTS, Inputs(scorer_version(), rules, params.packages, params.submissions, found)
    )
    write_json(root / REJECTIONS, Ledger.read(root).rejections())


def read_inputs(root: Path) -> Inputs:
    """The hashes that the `fingerprint` stage wrote."""
    return msgspec.json.decode((root / INPUTS).read_bytes(), type=Inputs)


def read_rejections(root: Path) -> list[Rejection]:
    """Those that the ledger held when the stage ran."""
    return msgspec.json.decode((root / REJECTIONS).read_bytes(), type=list[Rejection])


def _sha256_of(folder: Path) -> str | None:
    try:
        return folder_sha256(folder) if folder.is_dir() else None
    except Rejected as rejected:  # the gates will say why
        return hashlib.sha256(str(rejected).encode()).hexdigest()
