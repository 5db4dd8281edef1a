"""Reading a mask in any supported format."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isal import igzip_lib

from lesionscore.errors import Failure, Unusable
from lesionscore.formats.mask_names import PICTURES, SUFFIXES, suffix_of
from lesionscore.formats.nifti import open_nifti
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.mask import LabelMap

WHITE = 255
MAX_LEVELS_BESIDE_WHITE = 16
DAMAGE: tuple[Any, ...] = (
    EOFError,
    OSError,
    ValueError,
    SyntaxError,
    TypeError,
    KeyError,
    struct.error,
    igzip_lib.IsalError,
)


@dataclass(frozen=True)
class Reading:
    """What a file's values and pixels mean, where the file does not say."""

    threshold: float | None = None
    spacing: tuple[float, ...] | None = None
    colours: Mapping[tuple[int, int, int], int] | None = None


AS_STORED = Reading()


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        # A disk or share that fails says nothing about the mask, so it must not void a case.
        if isinstance(error, OSError) and error.errno not in (None, 22):
            raise Failure(f"Cannot read {path}: {error.strerror}. Check the disk and try again.") from None
        cause = str(error).replace(str(path), path.name)
        raise Unusable(f"the file is truncated or corrupt ({cause})", "export or copy it again") from None


def _opened(path: Path, reading: Reading) -> AbstractContextManager[Voxels]:
    suffix = suffix_of(path.name)
    if suffix is None:
        raise Unusable("masks are not read in this format", f"save it as {', '.join(SUFFIXES)}")
    if suffix.startswith(".nii"):
        return open_nifti(path)
    if suffix in PICTURES:
        from lesionscore.formats.pictures import open_picture

        return open_picture(path, reading.colours)
    from lesionscore.formats.itk_volumes import open_metaimage, open_nrrd

    return open_metaimage(path) if suffix == ".mha" else open_nrrd(path)


@contextmanager
def open_voxels(path: Path, reading: Reading = AS_STORED) -> Iterator[Voxels]:
    with naming_damage(path), _opened(path, reading) as voxels:
        yield Voxels(voxels.grid.with_spacing(reading.spacing), voxels.pieces)


def read_labels(path: Path, reading: Reading = AS_STORED) -> LabelMap:
    with open_voxels(path, reading) as voxels:
        labels = voxels.labels(reading.threshold)
    if not labels.grid.placed and labels.values.max(initial=0) == WHITE:
        levels = len(labels.masks)
        if levels > MAX_LEVELS_BESIDE_WHITE:
            raise Unusable(
                f"it has {levels} grey levels up to white: a probability map or a smoothed mask",
                "give a threshold (--threshold 128), or save it without smoothing",
            )
    return labels


def white_as_one(labels: LabelMap, other: LabelMap | None = None) -> LabelMap:
    """Take a 0/255 mask for 0/1, unless the other side shows that 255 is one label among several."""
    if list(labels.masks) != [WHITE] or (other and WHITE in other.masks and len(other.masks) > 1):
        return labels
    return labels.select().labelled()
