"""Paths that SimpleITK can open. On Windows it opens only ASCII ones, so it gets a copy."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

OPENS_ANY_PATH = sys.platform != "win32"
TEXT_HEADERS = (".nhdr", ".mhd")


def _can_open(*paths: Path) -> bool:
    return OPENS_ANY_PATH or all(str(path.absolute()).isascii() for path in paths)


def _plain_name(path: Path) -> str:
    """ITK tells a format by the ending, so that is kept.

    >>> _plain_name(Path("病例.1.nii.gz")), _plain_name(Path("第1.张"))
    ('copy.nii.gz', 'copy')
    """
    ending = re.search(r"(?ai)\.\w+(\.gz)?$", path.name)
    return "copy" + (ending[0] if ending else "")


@contextmanager
def _plain_folder() -> Iterator[Path]:
    # A user's own temporary folder holds their name. In the system's, each sees only their own.
    top = Path(gettempdir())
    if not _can_open(top):
        top = Path(os.environ["SYSTEMROOT"], "Temp")
    with TemporaryDirectory(prefix="lesionscore-", dir=top) as folder:
        yield Path(folder)


@contextmanager
def to_be_read(path: Path, voxels: Path | None = None) -> Iterator[Path]:
    """The file, or a copy for the block. A header comes with the file of its `voxels`."""
    if _can_open(path, voxels or path):
        yield path
        return
    with _plain_folder() as folder:
        copy = shutil.copyfile(path, folder / _plain_name(path))
        if voxels:
            shutil.copyfile(voxels, folder / _plain_name(voxels))
        if voxels and path.suffix.lower() in TEXT_HEADERS:
            names = voxels.name.encode(), _plain_name(voxels).encode()
            copy.write_bytes(copy.read_bytes().replace(*names))
        yield copy


@contextmanager
def to_be_written(path: Path) -> Iterator[Path]:
    """Where to write one file, so that it is at `path` when the block ends."""
    if _can_open(path):
        yield path
        return
    with _plain_folder() as folder:
        yield folder / _plain_name(path)
        shutil.copyfile(folder / _plain_name(path), path)
