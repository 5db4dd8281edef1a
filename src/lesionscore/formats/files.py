"""Listing, hashing and writing files."""

import hashlib
import os
import shutil
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.messages import Message

CHUNK_BYTES = 2**16
LITTER = {"thumbs.db", "desktop.ini", "ehthumbs.db", "__macosx"}
# Unicode's control characters, and the surrogates that stand for bytes that are not UTF-8.
FORBIDDEN_CATEGORIES = ("Cc", "Cs")
NAME_THE_ENCODING = Message(
    "save it as UTF-8 (in Excel: CSV UTF-8), or name its encoding, such as `encoding: gbk` or "
    "`encoding: utf-16` in package.yaml or submission.yaml, or --encoding on the command line"
)


def is_litter(name: str) -> bool:
    """Whether a file is hidden, or is one that operating systems and editors leave behind."""
    return name.startswith((".", "~$")) or name.lower() in LITTER


def composed(text: str) -> str:
    """The text in Unicode's NFC form, since macOS and other systems store names differently."""
    return unicodedata.normalize("NFC", text)


def listing(folder: Path) -> dict[str, Path]:
    """Every file below a folder by its relative name, without litter. Links are refused."""
    problems = Problems()

    def walk(directory: str, prefix: str) -> Iterator[tuple[str, Path]]:
        for entry in os.scandir(directory):
            name = prefix + composed(entry.name)
            if is_litter(entry.name):
                continue
            if not name.isprintable() and any(
                unicodedata.category(character) in FORBIDDEN_CATEGORIES for character in name
            ):
                cause = Message("the name is not UTF-8 or holds a control character")
                problems.append(Problem("schema", ascii(name), cause, Message("rename the file")))
            elif entry.is_dir(follow_symlinks=False):
                yield from walk(entry.path, name + "/")
            elif entry.is_file(follow_symlinks=False):
                yield name, Path(entry.path)
            else:
                problems.append(
                    Problem(
                        "schema",
                        name,
                        Message("it is a link, not a file"),
                        Message("copy the file itself here"),
                    )
                )

    files = dict(walk(str(folder), ""))
    problems.raise_any()
    return dict(sorted(files.items()))


def file_sha256(path: Path) -> str:
    """The SHA-256 of a file's bytes, in hexadecimal."""
    digest = hashlib.sha256()
    # `hashlib.file_digest` makes a large buffer for each file, which costs more than a small mask.
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def file_hashes(files: Mapping[str, Path]) -> dict[str, str]:
    """The SHA-256 of each file, by its name."""
    return {name: file_sha256(path) for name, path in files.items()}


def content_sha256(hashes: Mapping[str, str]) -> str:
    """One hash for a folder's names and bytes, from its `file_hashes` in any order."""
    return hashlib.sha256(
        "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)).encode()
    ).hexdigest()


def folder_sha256(folder: Path) -> str:
    """The `content_sha256` of the files in a folder's `listing`."""
    return content_sha256(file_hashes(listing(folder)))


def copy_files(files: Mapping[str, Path], folder: Path) -> None:
    """Copy each file to its relative name below `folder`."""
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write a file so that a crash leaves the old one or the new one, never a part.

    A file that already has this content is not touched.
    """
    data = content.encode() if isinstance(content, str) else content
    if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
        return
    with replacing(path) as partial:
        partial.write_bytes(data)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` when the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_together(paths: Iterable[Path]) -> None:
    """Remove all of these files, or none. Windows lets none go that a program has open."""
    aside = {path: path.with_name(f".{path.name}.removed") for path in paths if path.is_file()}
    with ExitStack() as undoing:
        for path, hidden in aside.items():
            path.replace(hidden)
            undoing.callback(hidden.replace, path)
        undoing.pop_all()
    for hidden in aside.values():
        hidden.unlink()


def check_file_size(path: Path, limit: int) -> None:
    """Reject a file that is missing or has more than `limit` bytes."""
    if not path.is_file():
        raise refusal(path, Message("there is no such file"), Message("check the path"))
    if path.stat().st_size > limit:
        cause = Message("it is larger than the limit of {limit:,} bytes", limit=limit)
        raise refusal(path.name, cause, Message("split it, or check the file"))


def read_bytes(path: Path, limit: int) -> bytes:
    """A file's content. Rejects a file that is missing or has more than `limit` bytes."""
    check_file_size(path, limit)
    return path.read_bytes()


@contextmanager
def open_text(path: Path, limit: int, encoding: str | None = None) -> Iterator[TextIO]:
    """As `read_bytes`, to be read as text (UTF-8 by default) inside the `with` block."""
    check_file_size(path, limit)
    fix = NAME_THE_ENCODING
    try:
        file = path.open(encoding=encoding or "utf-8")
    except LookupError:
        raise refusal(
            path.name, Message("{encoding!r} is not an encoding", encoding=encoding), fix
        ) from None
    try:
        with file:
            yield file
    except UnicodeError:
        raise refusal(
            path.name, Message("it is not {encoding} text", encoding=encoding or "UTF-8"), fix
        ) from None


def read_text(path: Path, limit: int, encoding: str | None = None) -> str:
    """All of `open_text`, without a byte order mark."""
    with open_text(path, limit, encoding) as file:
        return file.read().removeprefix("\ufeff")
