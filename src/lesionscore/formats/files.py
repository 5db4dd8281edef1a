"""Listing, hashing and writing files."""

import hashlib
import os
import shutil
import threading
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from lesionscore.errors import Problem, Problems, refusal

LITTER = {"thumbs.db", "desktop.ini", "ehthumbs.db", "__macosx"}


def is_litter(name: str) -> bool:
    """What operating systems and editors leave behind."""
    return name.startswith((".", "~$")) or name.lower() in LITTER


def composed(text: str) -> str:
    """One spelling for names that macOS and other systems store differently."""
    return unicodedata.normalize("NFC", text)


def listing(folder: Path) -> dict[str, Path]:
    """Every file below a folder by its relative name, without litter. Links are refused."""
    problems = Problems()

    def walk(here: str, prefix: str) -> Iterator[tuple[str, Path]]:
        for entry in os.scandir(here):
            name = prefix + composed(entry.name)
            if is_litter(entry.name):
                continue
            if not name.isprintable() and any(
                unicodedata.category(c) in ("Cc", "Cs") for c in name
            ):
                cause = "the name is not UTF-8 or holds a control character"
                problems.append(Problem("schema", ascii(name), cause, "rename the file"))
            elif entry.is_dir(follow_symlinks=False):
                yield from walk(entry.path, name + "/")
            elif entry.is_file(follow_symlinks=False):
                yield name, Path(entry.path)
            else:
                problems.append(
                    Problem("schema", name, "it is a link, not a file", "copy the file itself here")
                )

    found = dict(walk(str(folder), ""))
    problems.raise_any()
    return dict(sorted(found.items()))


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_hashes(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: file_sha256(path) for name, path in files.items()}


def content_sha256(hashes: Mapping[str, str]) -> str:
    """One hash for a folder's names and bytes."""
    return hashlib.sha256(
        "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)).encode()
    ).hexdigest()


def folder_sha256(folder: Path) -> str:
    return content_sha256(file_hashes(listing(folder)))


def copy_files(files: Mapping[str, Path], folder: Path) -> None:
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)


def write_atomically(path: Path, content: bytes | str) -> None:
    """Leave the old file or the new one, never a part, and leave an equal file untouched."""
    data = content.encode() if isinstance(content, str) else content
    if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_bytes(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise refusal(path, "there is no such file", "check the path")
    if path.stat().st_size > limit:
        raise refusal(
            path.name,
            f"it is larger than the limit of {limit:,} bytes",
            "split it, or check the file",
        )
    return path.read_bytes()


def read_text(path: Path, limit: int, encoding: str | None = None) -> str:
    fix = (
        "save it as UTF-8 (in Excel: CSV UTF-8), or name its encoding, such as `encoding: gbk` or "
        "`encoding: utf-16` in package.yaml or submission.yaml, or --encoding on the command line"
    )
    try:
        return read_bytes(path, limit).decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise refusal(path.name, f"it is not {encoding or 'UTF-8'} text", fix) from None
    except LookupError:
        raise refusal(path.name, f"{encoding!r} is not an encoding", fix) from None
