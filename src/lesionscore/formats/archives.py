"""Zips of packages and submissions."""

import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile, ZipInfo

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.files import composed, is_litter

MAX_MEMBERS = 500_000
MAX_ZIP_BYTES = 2**36
MAX_WORKBOOK_BYTES = 2**29
# Uncompressed masks are mostly zeros and do shrink a thousandfold, so a ratio alone proves nothing.
MAX_RATIO, RATIO_APPLIES_FROM = 200, 2**30
DAMAGE = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


def _check_sizes(path: Path, members: list[ZipInfo], limit: int) -> None:
    size = sum(member.file_size for member in members)
    if len(members) > MAX_MEMBERS or size > min(
        limit, max(RATIO_APPLIES_FROM, MAX_RATIO * path.stat().st_size)
    ):
        raise refusal(
            path.name,
            f"it would expand to {size:,} bytes in {len(members):,} files, which is past the limit",
            "check the file; if it is right, give the unpacked folder, or the table as CSV",
        )


def check_expansion(path: Path, limit: int = MAX_WORKBOOK_BYTES) -> None:
    """For the formats that are zips inside: .xlsx and .npz."""
    try:
        with ZipFile(path) as archive:
            _check_sizes(path, archive.infolist(), limit)
    except (*DAMAGE, OSError):
        raise refusal(
            path.name, f"it is missing, truncated, encrypted or not {path.suffix}", "save it again"
        ) from None


def inner_path(name: str) -> str | None:
    """A relative path in one spelling, or None if it could leave its folder."""
    path = PurePosixPath(composed(name).replace("\\", "/"))
    return None if path.is_absolute() or ".." in path.parts or ":" in str(path)[:2] else str(path)


@contextmanager
def unpacked(path: Path, encoding: str | None = None) -> Iterator[Path]:
    """The folder itself, or a zip's content in a scratch folder named as its wrapping folder or the zip."""
    if path.is_dir():
        yield path.resolve()
        return
    if not path.is_file():
        raise refusal(path, "there is no such folder or zip", "check the path")
    with TemporaryDirectory(prefix="lesionscore-") as scratch:
        root = Path(scratch, path.stem.lstrip(".") or "zip")
        root.mkdir()
        try:
            with ZipFile(path, metadata_encoding=encoding or "utf-8") as archive:
                _extract(path, archive, root)
        except (UnicodeError, LookupError):
            cause = f"its member names are not {encoding or 'UTF-8'}; Windows in China writes them as GBK"
            raise refusal(
                path.name, cause, "add --zip-encoding gbk, or give the unpacked folder"
            ) from None
        except (*DAMAGE, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
            raise refusal(
                path.name, f"it is not a whole, plain zip ({error})", "zip the folder again"
            ) from None
        entries = list(root.iterdir())
        yield entries[0] if len(entries) == 1 and entries[0].is_dir() else root


def _extract(path: Path, archive: ZipFile, root: Path) -> None:
    _check_sizes(path, archive.infolist(), min(MAX_ZIP_BYTES, shutil.disk_usage(root).free))
    problems, wanted = Problems(), dict[str, ZipInfo]()
    for member in archive.infolist():
        name = inner_path(member.filename)
        if name is None or stat.S_ISLNK(member.external_attr >> 16) or member.header_offset < 0:
            cause = f"the member {member.filename!r} is a link or points outside the zip"
            problems.append(Problem("schema", path.name, cause, "zip the folder's own files"))
        elif name in wanted:
            problems.append(
                Problem("schema", path.name, f"it holds {name} twice", "zip the folder again")
            )
        elif not member.filename.endswith(("/", "\\")) and not any(map(is_litter, name.split("/"))):
            wanted[name] = member
    problems.raise_any()
    for name, member in wanted.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as source, (root / name).open("wb") as target:
            shutil.copyfileobj(source, target)
