"""NIfTI-1 and NIfTI-2, streamed. The geometry is the one that ITK reports."""

import math
import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BufferedIOBase
from pathlib import Path
from typing import Any, cast

import numpy as np
from zlib_ng.gzip_ng import GzipNGFile

from lesionscore.errors import Unusable
from lesionscore.formats.voxel_stream import GZIP_SIGNATURE, Inflater, SeveralChannels, pieces
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import MIN_SPACING, Grid
from lesionscore.geometry.mask import LabelMap
from lesionscore.messages import Message

# NumPy's type for each NIfTI `datatype` code.
TYPES = {
    2: "u1",
    4: "i2",
    8: "i4",
    16: "f4",
    64: "f8",
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
}
SPACE_UNIT_BITS = 0b111  # the other bits of `xyzt_units` are the unit of time
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metres and micrometres; any other code is read as mm
RAS_TO_LPS = np.array([[-1.0], [-1.0], [1.0]])
SCANNER_SPACE = 1  # an `sform_code`
ITK_SHEAR_LIMIT = 1e-4
SAME_TRANSFORM = 1e-4  # the largest difference between a qform and an sform that agree
MAX_SPACING_MISMATCH = 0.03  # between `pixdim` and the sform, as a share
MIN_REAL_PART_SQUARED = 1e-7  # below this, a quaternion is a turn of 180 degrees
MAX_RANK = 7
MAX_DATA_OFFSET = 2**28
EXTENSION_FLAG_BYTES = 4  # these always follow the header
COPY_BYTES = 2**20
COPY_LEVEL = 2
# Each field's offset and struct format, by header size: 348 in NIfTI-1, and 540 in NIfTI-2.
LAYOUTS = {
    348: {
        "dim": (40, "8h"), "datatype": (70, "h"), "pixdim": (76, "8f"), "offset": (108, "f"),
        "scaling": (112, "2f"), "units": (123, "B"), "codes": (252, "2h"),
        "quaternion": (256, "6f"), "sform": (280, "12f"),
    },
    540: {
        "dim": (16, "8q"), "datatype": (12, "h"), "pixdim": (104, "8d"), "offset": (168, "q"),
        "scaling": (176, "2d"), "units": (500, "i"), "codes": (344, "2i"),
        "quaternion": (352, "6d"), "sform": (400, "12d"),
    },
}  # fmt: skip
# The byte ranges that may hold free text, by header size.
FREE_TEXT = {348: [(4, 32), (148, 252), (328, 344)], 540: [(240, 344), (508, 524), (525, 540)]}


@dataclass(frozen=True)
class Header:
    """A header's bytes and their order, `<` or `>`. `header[field]` is always a tuple."""

    data: bytes
    order: str

    def __getitem__(self, field: str) -> tuple[Any, ...]:
        offset, layout = LAYOUTS[len(self.data)][field]
        values = struct.unpack_from(self.order + layout, self.data, offset)
        return tuple(map(_as_written, values)) if layout.endswith("f") else values


def _as_written(single: float) -> float:
    """The short decimal that a 32-bit float stands for, such as 0.2 for 0.20000000298.

    Without this, a distance that lies exactly on a limit could fall outside it (GEN-2).
    """
    short = float(f"{single:.6g}")
    if short == single:
        return single
    with np.errstate(over="ignore"):
        return short if np.float32(short) == np.float32(single) else single


@contextmanager
def open_nifti(path: Path) -> Iterator[Voxels]:
    """The voxels of a .nii or .nii.gz file, scaled. Read them inside the `with` block."""
    with _opened(path) as file:
        header = _read_header(file)
        grid = _grid(header).checked()
        if header["datatype"][0] not in TYPES:
            raise SeveralChannels(
                Message("its voxels are colours or complex numbers"),
                Message("save an integer label map"),
            )
        offset = header["offset"][0]
        if not 0 <= offset <= MAX_DATA_OFFSET:
            raise ValueError(Message("its data offset is impossible"))
        file.read(max(int(offset) - len(header.data), EXTENSION_FLAG_BYTES))
        values = pieces(file, grid, np.dtype(header.order + TYPES[header["datatype"][0]]))
        slope, intercept = (
            float(number) if np.isfinite(number) else 0.0 for number in header["scaling"]
        )
        step = 0.0
        if slope != 0 and (slope, intercept) != (1, 0):
            values = (piece * np.float64(slope) + intercept for piece in values)
            step = 0.0 if TYPES[header["datatype"][0]].startswith("f") else abs(slope)
        yield Voxels(grid, values, step)


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    """As for ITK, the file's first bytes say whether it is compressed, and not its name."""
    with path.open("rb") as stored:
        if not stored.peek(2).startswith(GZIP_SIGNATURE):
            yield stored
        elif _ends_with_its_length(stored):
            yield cast(BufferedIOBase, GzipNGFile(fileobj=stored))
        else:
            yield Inflater(stored)


def _ends_with_its_length(stored: BufferedIOBase) -> bool:
    """Whether nothing follows the gzip stream. Only then can the faster reader take the file."""
    header = _read_header(Inflater(stored))
    rank, *sides = header["dim"]
    voxel_bytes = math.prod(sides[:rank]) * int(TYPES.get(header["datatype"][0], "u0")[1])
    stored.seek(-4, os.SEEK_END)
    length = int.from_bytes(stored.read(4), "little")
    stored.seek(0)
    return bool(length == (header["offset"][0] + voxel_bytes) % 2**32)


def copy_without_text(source: Path, target: Path, labels: LabelMap | None = None) -> None:
    """Copy a readable file to a .nii.gz, with its geometry unchanged, and any new `labels`.

    The header's text and extensions are overwritten with zeros, since they may name a patient.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with (
        _opened(source) as file,
        target.open("wb") as stored,
        GzipNGFile("", "wb", COPY_LEVEL, fileobj=stored, mtime=0) as copy,
    ):
        header = _read_header(file)
        blanked = bytearray(header.data)
        for start, end in FREE_TEXT[len(blanked)]:
            blanked[start:end] = bytes(end - start)
        extensions = file.read(max(int(header["offset"][0]) - len(blanked), EXTENSION_FLAG_BYTES))
        if labels is None:
            copy.write(blanked + bytes(len(extensions)))
            shutil.copyfileobj(file, copy, COPY_BYTES)
            return
        array = labels.to_array()
        code = next(code for code, name in TYPES.items() if array.dtype == name)
        offset, _ = LAYOUTS[len(blanked)]["datatype"]
        struct.pack_into(header.order + "2h", blanked, offset, code, 8 * array.itemsize)
        offset, layout = LAYOUTS[len(blanked)]["scaling"]
        struct.pack_into(header.order + layout, blanked, offset, 1.0, 0.0)
        copy.write(blanked + bytes(len(extensions)))
        for plane in array:
            copy.write(plane.astype(header.order + TYPES[code]).tobytes())


def _read_header(file: BufferedIOBase) -> Header:
    start = file.read(4)
    for order in "<>":
        (length,) = struct.unpack(order + "i", start)
        if length in LAYOUTS:
            data = start + file.read(length - 4)
            if len(data) < length:
                raise EOFError(Message("it ends inside its header"))
            return Header(data, order)
    raise Unusable(
        Message("it does not start with a NIfTI header"),
        Message("check its format, and export it again"),
    )


@lru_cache(maxsize=1024)  # a case's files often have one header
def _grid(header: Header) -> Grid:
    rank, *sides = header["dim"]
    if not 2 <= rank <= MAX_RANK:
        raise ValueError(Message("its header gives {rank} dimensions", rank=rank))
    if any(side not in (0, 1) for side in sides[3:rank]):  # ITK reads a length of 0 as 1
        raise Unusable(
            Message(
                "it is {sides}: several volumes or channels", sides="×".join(map(str, sides[:rank]))
            ),
            Message("save one label map; for one-hot channels, take their argmax"),
        )
    mm = MM_PER_UNIT.get(header["units"][0] & SPACE_UNIT_BITS, 1.0)
    size = (*sides[: min(rank, 3)], 1)[:3]
    steps = np.array([step or 1.0 for step in header["pixdim"][1:4]])
    if rank == 2:
        steps[2] = 1.0
    (axes, origin), other = _orientation(header, steps)
    if rank == 2:
        # ITK keeps only the x and y parts of a 2-D image's geometry.
        axes[2] = 0
        axes[:, 2] = (0, 0, 1)
        origin[2] = 0
        lengths = np.linalg.norm(axes, axis=0)
        axes = axes / lengths if lengths.all() else np.eye(3)
    spacing = np.abs(steps) * [mm, mm, mm if rank > 2 else 1]
    axes = axes * np.sign(steps)
    grid = Grid(
        size, tuple(spacing.tolist()), tuple((origin * mm).tolist()), tuple(axes.ravel().tolist())
    )
    if other is None or rank == 2:
        return grid
    lengths = np.linalg.norm(other[:, :3], axis=0)
    if not np.isfinite(other).all() or abs(np.linalg.det(other[:, :3])) < MIN_SPACING:
        return grid
    parts = lengths * mm, other[:, 3] * mm, (other[:, :3] / lengths).ravel()
    return replace(grid, other_transform=tuple(np.concatenate(parts).tolist()))


def _orientation(header: Header, steps: Floats) -> tuple[tuple[Floats, Floats], Floats | None]:
    """Unit axes and origin in LPS, from the transform that ITK would take; and the other one.

    A header may hold a quaternion (qform), a matrix (sform), both or neither. With both, the sform
    is taken if its axes are perpendicular, and it is in scanner space or agrees with the qform.
    """
    qform_code, sform_code = header["codes"]
    if qform_code <= 0 and sform_code <= 0:
        return (np.eye(3), np.zeros(3)), None
    with np.errstate(all="ignore"):
        sform = np.array(header["sform"]).reshape(3, 4) * RAS_TO_LPS
        sform_spacing = np.linalg.norm(sform[:, :3], axis=0)
        sform_axes = sform[:, :3] / sform_spacing
        sform_origin = sform[:, 3]
        if qform_code <= 0:
            _check_same_spacing(header, np.abs(steps), sform_spacing)
            return (sform_axes, sform_origin), None
        handedness = -1 if header["pixdim"][0] < 0 else 1
        qform_axes = _rotation(*header["quaternion"][:3]) * RAS_TO_LPS * [1, 1, handedness]
        qform_origin = np.array(header["quaternion"][3:]) * RAS_TO_LPS[:, 0]
        perpendicular = np.abs(sform_axes.T @ sform_axes - np.eye(3)).max() <= ITK_SHEAR_LIMIT
        agrees = (
            np.abs(sform_axes - qform_axes).max() <= SAME_TRANSFORM
            and np.abs(sform_origin - qform_origin).max() <= SAME_TRANSFORM
        )
    if sform_code > 0 and perpendicular and (sform_code == SCANNER_SPACE or agrees):
        qform = np.column_stack([qform_axes * steps, qform_origin])
        # ITK keeps the spacing of `pixdim`, so a scaled sform is yet another transform.
        if not np.allclose(sform_spacing, np.abs(steps), rtol=SAME_TRANSFORM):
            return (sform_axes, sform_origin), sform
        return (sform_axes, sform_origin), None if agrees else qform
    return (qform_axes, qform_origin), sform if sform_code > 0 else None


def _check_same_spacing(header: Header, spacing: Floats, sform_spacing: Floats) -> None:
    differs = np.abs(sform_spacing / spacing - 1) > MAX_SPACING_MISMATCH
    has_several_voxels = np.array(header["dim"][1:4]) > 1
    if differs[has_several_voxels].any():
        raise Unusable(
            Message(
                "its header gives two spacings: {spacing} and {other_spacing} (sform)",
                spacing=spacing.round(4),
                other_spacing=sform_spacing.round(4),
            ),
            Message("save the mask with its image's header"),
        )


def _rotation(b: float, c: float, d: float) -> Floats:
    """The rotation matrix of the unit quaternion (a, b, c, d). NIfTI does not store `a`."""
    a_squared = 1 - (b * b + c * c + d * d)
    a = np.sqrt(a_squared) if a_squared >= MIN_REAL_PART_SQUARED else 0.0
    quaternion = np.array([a, b, c, d])
    a, b, c, d = quaternion / np.linalg.norm(quaternion)
    return np.array(
        [
            [a * a + b * b - c * c - d * d, 2 * (b * c - a * d), 2 * (b * d + a * c)],
            [2 * (b * c + a * d), a * a + c * c - b * b - d * d, 2 * (c * d - a * b)],
            [2 * (b * d - a * c), 2 * (c * d + a * b), a * a + d * d - b * b - c * c],
        ]
    )
