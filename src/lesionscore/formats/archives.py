"""Zips of packages and submissions."""

import errno
import os
import shutil
import stat
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile, ZipInfo

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.files import composed, is_litter, listing
from lesionscore.formats.portable_names import windows_refuses
from lesionscore.messages import Message

MAX_MEMBERS = 500_000
MAX_ZIP_BYTES = 2**36
MAX_WORKBOOK_BYTES = 2**28
MAX_RATIO = 200  # of unpacked to packed size
# Real masks are mostly zeros and can shrink a thousandfold, so the ratio limits only large zips.
RATIO_APPLIES_FROM = 2**30
UNIX_MODE_SHIFT = 16  # a member's Unix file mode is in the upper half of `external_attr`
DAMAGE = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


def _check_sizes(path: Path, members: list[ZipInfo], limit: int) -> None:
    size = sum(member.file_size for member in members)
    plausible_size = max(RATIO_APPLIES_FROM, MAX_RATIO * path.stat().st_size)
    if len(members) > MAX_MEMBERS or size > min(limit, plausible_size):
        raise refusal(
            path.name,
            Message(
                "it would expand to {size:,} bytes in {count:,} files, which is past the limit",
                size=size,
                count=len(members),
            ),
            Message(
                "check the file; if it is right, give the unpacked folder, or the table as CSV"
            ),
        )


def check_expansion(path: Path, limit: int = MAX_WORKBOOK_BYTES) -> None:
    """Reject an .xlsx or .npz, which is a zip, if it is damaged or would unpack too large."""
    try:
        with ZipFile(path) as archive:
            _check_sizes(path, archive.infolist(), limit)
    except (*DAMAGE, OSError):
        raise refusal(
            path.name,
            Message("it is missing, truncated, encrypted or not {suffix}", suffix=path.suffix),
            Message("save it again"),
        ) from None


def inner_path(name: str) -> str | None:
    """A relative path with forward slashes, or None if it could lead out of its folder.

    >>> inner_path("./masks/a.nii"), inner_path("../a.nii"), inner_path("C:/a.nii")
    ('masks/a.nii', None, None)
    """
    path = PurePosixPath(composed(name).replace("\\", "/"))
    has_drive_letter = ":" in str(path)[:2]
    if path.is_absolute() or ".." in path.parts or has_drive_letter:
        return None
    return str(path)


@contextmanager
def unpacked(path: Path, encoding: str | None = None, parent: Path | None = None) -> Iterator[Path]:
    """A folder with the content of `path`, which is a folder or a zip.

    A zip is unpacked into a temporary folder of the same name, which is deleted afterwards. If the
    zip holds one folder and nothing else, that folder is given. `encoding` is for member names.
    The temporary folder lies in `parent`, or else in the system's.
    """
    if path.is_dir():
        yield path.resolve()
        return
    if not path.is_file():
        raise refusal(path, Message("there is no such folder or zip"), Message("check the path"))
    with TemporaryDirectory(prefix="lesionscore-", dir=parent) as scratch:
        root = Path(scratch, path.stem.lstrip(".") or "zip")
        root.mkdir()
        try:
            with ZipFile(path, metadata_encoding=encoding or "utf-8") as archive:
                _extract(path, archive, root)
        except (UnicodeError, LookupError):
            cause = Message(
                "its member names are not {encoding}; Windows in China writes them as GBK",
                encoding=encoding or "UTF-8",
            )
            raise refusal(
                path.name, cause, Message("add --zip-encoding gbk, or give the unpacked folder")
            ) from None
        except (*DAMAGE, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
            raise refusal(
                path.name,
                Message("it is a damaged or encrypted zip, or not a zip ({error})", error=error),
                Message("zip the folder again"),
            ) from None
        entries = list(root.iterdir())
        yield entries[0] if len(entries) == 1 and entries[0].is_dir() else root


def _extract(path: Path, archive: ZipFile, root: Path) -> None:
    _check_sizes(path, archive.infolist(), MAX_ZIP_BYTES)
    if sum(member.file_size for member in archive.infolist()) > shutil.disk_usage(root).free:
        # It is no fault of the zip's, so it is no rejection.
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(root.parent))
    problems = Problems()
    wanted: dict[str, ZipInfo] = {}
    for member in archive.infolist():
        name = inner_path(member.filename)
        is_link = stat.S_ISLNK(member.external_attr >> UNIX_MODE_SHIFT)
        is_folder = member.filename.endswith(("/", "\\"))
        if name is None or is_link or member.header_offset < 0:
            cause = Message(
                "the member {filename!r} is a link or points outside the zip",
                filename=member.filename,
            )
            problems.append(
                Problem("schema", path.name, cause, Message("zip the folder's own files"))
            )
        elif name in wanted:
            problems.append(
                Problem(
                    "schema",
                    path.name,
                    Message("it holds {name} twice", name=name),
                    Message("zip the folder again"),
                )
            )
        elif not is_folder and not any(map(is_litter, name.split("/"))):
            wanted[name] = member
    problems.raise_any()
    if os.name == "nt":
        _refuse_names(path, (name for name in wanted if any(map(windows_refuses, name.split("/")))))
    for name, member in wanted.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as source, (root / name).open("wb") as target:
            shutil.copyfileobj(source, target)
    # Where letter case does not count, one member may have taken another's place.
    _refuse_names(path, wanted.keys() - listing(root).keys())


def _refuse_names(path: Path, names: Iterable[str]) -> None:
    fix = Message(
        "rename it in the zip; names must differ in more than letter case, and Windows keeps "
        "names such as CON and NUL for itself"
    )
    problems = Problems()
    for name in sorted(names):
        cause = Message("this computer cannot unpack {name} under that name", name=name)
        problems.append(Problem("schema", path.name, cause, fix))
    problems.raise_any()


def write_zip(path: Path, folder_name: str, files: Mapping[str, Path]) -> None:
    """A zip that holds one folder with these files."""
    with ZipFile(path, "w", strict_timestamps=False) as archive:
        for member, file in files.items():
            archive.write(file, f"{folder_name}/{member}")
