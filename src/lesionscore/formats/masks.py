"""Reading a mask in any supported format."""

import errno
import math
import struct
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from zlib_ng import zlib_ng

from lesionscore.errors import Failure, Unusable
from lesionscore.formats.mask_names import HEADERS, PICTURES, SUFFIXES, suffix_of
from lesionscore.formats.nifti import open_nifti
from lesionscore.formats.shading import is_shaded
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.mask import LabelMap
from lesionscore.messages import Message

# What the readers raise for a damaged file. `Any`, because zlib-ng's stubs mistype its error.
DAMAGE: tuple[Any, ...] = (
    *(EOFError, OSError, ValueError, SyntaxError, TypeError, LookupError, ArithmeticError),
    *(RuntimeError, struct.error, zlib_ng.error),
)


@dataclass(frozen=True)
class Reading:
    """What a file's values and pixels mean, where the file does not say."""

    threshold: float | None = None
    spacing: tuple[float, ...] | None = None
    colours: Mapping[tuple[int, int, int], int] | None = None
    # A prediction's sheared transform may be the reference's second one, so it is checked later.
    allows_shear: bool = False
    allows_two_files: bool = True  # a header with its voxels beside it


AS_STORED = Reading()


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turn a reader's error into `Unusable`, or into `Failure` if the disk is at fault."""
    try:
        yield
    except DAMAGE as error:
        # A disk or share that fails says nothing about the mask, so the case stays valid.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise Failure(
                Message(
                    "Cannot read {path}: {cause}. Check the disk and try again.",
                    path=path,
                    cause=error.strerror,
                )
            ) from None
        cause = str(error).replace(str(path), path.name)
        raise Unusable(
            Message("the file is truncated or corrupt ({cause})", cause=cause),
            Message("export or copy it again"),
        ) from None


def _opened(path: Path, reading: Reading) -> AbstractContextManager[Voxels]:
    suffix = suffix_of(path.name)
    if suffix is None:
        raise Unusable(
            Message("masks are not read in this format"),
            Message("save it as {suffixes}", suffixes=", ".join(SUFFIXES)),
        )
    if suffix.startswith(".nii"):
        return open_nifti(path)
    if suffix in PICTURES:
        from lesionscore.formats.pictures import open_picture

        return open_picture(path, reading.colours, reading.threshold)
    from lesionscore.formats import itk_volumes

    if suffix in HEADERS and not reading.allows_two_files:
        raise itk_volumes.DETACHED
    if suffix.startswith(".hdr"):
        return itk_volumes.open_analyze(path)
    return (
        itk_volumes.open_nrrd
        if "nrrd" in suffix or suffix == ".nhdr"
        else itk_volumes.open_metaimage
    )(path)


@contextmanager
def open_voxels(path: Path, reading: Reading = AS_STORED) -> Iterator[Voxels]:
    """The voxels of a file in any supported format. Read them inside the `with` block."""
    with naming_damage(path), _opened(path, reading) as voxels:
        if not reading.allows_shear:
            voxels.grid.refuse_shear()
        yield replace(voxels, grid=voxels.grid.with_spacing(reading.spacing))


def read_labels(path: Path, reading: Reading = AS_STORED) -> LabelMap:
    """The label map in a file. Raises `Unusable` if it is damaged or holds no valid labels."""
    with open_voxels(path, reading) as voxels:
        labels = voxels.labels(reading.threshold)
    if not labels.grid.placed and reading.threshold is None and is_shaded(labels):
        raise Unusable(
            Message(
                "it has {count} grey levels: a probability map or a smoothed mask",
                count=len(labels.masks),
            ),
            Message("give a threshold (--threshold 128), or save it without smoothing"),
        )
    if reading.threshold is not None and reading.threshold <= 1:
        _refuse_grey_levels(path, reading)
    return labels


def _refuse_grey_levels(path: Path, reading: Reading) -> None:
    """Refuse a threshold from 0 to 1 for a map that is stored from 0 to 255."""
    with open_voxels(path, reading) as voxels:
        pieces = iter(voxels.pieces)
        first = next(pieces)
        if voxels.grid.placed and first.dtype.kind != "u":
            return
        runs, values = Voxels(voxels.grid, chain([first], pieces)).intensities()
    if values.max(initial=0) <= 1:
        return
    levels = LabelMap(voxels.grid, runs, values.astype(np.int64))
    all_voxels = math.prod(voxels.grid.size)
    lacks_background = len(levels.masks) > 1 and levels.select().voxels == all_voxels
    if is_shaded(levels) or lacks_background:
        cause = Message(
            "its grey levels reach {max:g}, so {threshold:g} takes nearly all",
            max=values.max(),
            threshold=reading.threshold,
        )
        raise Unusable(cause, Message("give --threshold 128"))
