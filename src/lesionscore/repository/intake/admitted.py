"""Submissions that have passed their gates, cached by content, so that a push spares a run."""

from pathlib import Path

import msgspec

from lesionscore.execution import content_key
from lesionscore.formats.checked_files import read_checked, write_checked
from lesionscore.formats.files import listing
from lesionscore.inputs.contents import Submission
from lesionscore.repository.storage.layout import CACHE


def _path(root: Path, package_sha256: str, submission_sha256: str) -> Path:
    """The package's hash covers its rules too, since its checklist holds theirs."""
    return root / CACHE / "admitted" / content_key(package_sha256, submission_sha256)


def remember(root: Path, package_sha256: str, admitted: Submission, scratch: Path) -> None:
    """Keep a submission as the `validate` stage would write it."""
    admitted.save(scratch)
    files = {name: path.read_bytes() for name, path in listing(scratch).items()}
    write_checked(_path(root, package_sha256, admitted.sha256), msgspec.msgpack.encode(files))


def recall(root: Path, package_sha256: str, submission_sha256: str, folder: Path) -> bool:
    """Write what `remember` kept into a folder. False if there is nothing sound."""
    data = read_checked(_path(root, package_sha256, submission_sha256))
    for name, content in msgspec.msgpack.decode(data).items() if data else ():
        (folder / name).write_bytes(content)
    return data is not None
