"""The `fingerprint` stage: hashes of everything that a score depends on."""

import hashlib
from pathlib import Path

import msgspec

from lesionscore.errors import Rejected
from lesionscore.formats.documents import write_json
from lesionscore.formats.files import file_hashes, folder_sha256, listing
from lesionscore.installation import scorer_version
from lesionscore.repository.records.ledger import Ledger
from lesionscore.repository.storage.params import load_params


def _bytes_of(folder: Path) -> str | None:
    try:
        return folder_sha256(folder) if folder.is_dir() else None
    except Rejected as rejected:  # the gates will say why
        return hashlib.sha256(str(rejected).encode()).hexdigest()


def fingerprint(root: Path) -> None:
    params = load_params(root)
    paths = [
        *(entry.path for entry in params.packages),
        *(entry.path for entry in params.submissions),
    ]
    inputs = {
        "scorer": scorer_version(),
        "rules": file_hashes(listing(root / "rules")),
        "current": msgspec.to_builtins([params.packages, params.submissions]),
        "found": {path: _bytes_of(root / path) for path in paths},
    }
    write_json(root / "work" / "inputs.json", inputs)
    write_json(root / "work" / "rejections.json", Ledger.read(root).rejections())
