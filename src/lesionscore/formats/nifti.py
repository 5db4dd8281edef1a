"""NIfTI-1 and NIfTI-2, streamed. The geometry is the one that ITK reports."""

import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import Any, cast

import numpy as np
from isal import igzip

from lesionscore.errors import Unusable
from lesionscore.formats.voxel_stream import pieces
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid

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
MM_PER_UNIT = {1: 1000.0, 3: 0.001}
RAS_TO_LPS = np.array([[-1.0], [-1.0], [1.0]])
SCANNER_SPACE = 1
ITK_SHEAR_LIMIT = 1e-4
MAX_DATA_OFFSET = 2**28
# By header size: each field's offset and struct format.
LAYOUTS = {
    348: {
        "dim": (40, "8h"), "datatype": (70, "h"), "pixdim": (76, "8f"), "offset": (108, "f"),
        "scaling": (112, "2f"), "units": (123, "B"), "codes": (252, "2h"), "quaternion": (256, "6f"),
        "sform": (280, "12f"),
    },
    540: {
        "dim": (16, "8q"), "datatype": (12, "h"), "pixdim": (104, "8d"), "offset": (168, "q"),
        "scaling": (176, "2d"), "units": (500, "i"), "codes": (344, "2i"), "quaternion": (352, "6d"),
        "sform": (400, "12d"),
    },
}  # fmt: skip
FREE_TEXT = {348: [(4, 32), (148, 252), (328, 344)], 540: [(240, 344), (508, 524), (525, 540)]}


@dataclass(frozen=True)
class Header:
    data: bytes
    order: str

    def __getitem__(self, field: str) -> tuple[Any, ...]:
        offset, layout = LAYOUTS[len(self.data)][field]
        values = struct.unpack_from(self.order + layout, self.data, offset)
        return tuple(map(_as_written, values)) if layout.endswith("f") else values


def _as_written(single: float) -> float:
    """0.2 for the 0.20000000298 that 32 bits make of it, so that a distance on a limit stays on it (GEN-2)."""
    short = float(f"{single:.6g}")
    if short == single:
        return single
    with np.errstate(over="ignore"):
        return short if np.float32(short) == np.float32(single) else single


@contextmanager
def open_nifti(path: Path) -> Iterator[Voxels]:
    with path.open("rb") as stored:
        compressed = path.name.lower().endswith(".gz")
        file = cast(BufferedIOBase, igzip.IGzipFile(fileobj=stored) if compressed else stored)
        header = _read_header(file)
        grid = _grid(header).checked()
        if header["datatype"][0] not in TYPES:
            raise Unusable("its voxels are colours or complex numbers", "save an integer label map")
        offset = header["offset"][0]
        if not 0 <= offset <= MAX_DATA_OFFSET:
            raise ValueError("its data offset is impossible")
        file.read(max(int(offset) - len(header.data), 4))
        values = pieces(file, grid, np.dtype(header.order + TYPES[header["datatype"][0]]))
        slope, intercept = (
            float(number) if np.isfinite(number) else 0.0 for number in header["scaling"]
        )
        if slope != 0 and (slope, intercept) != (1, 0):
            values = (piece * np.float64(slope) + intercept for piece in values)
        yield Voxels(grid, values)


def copy_without_text(source: Path, target: Path) -> None:
    """Compress a readable file's geometry and voxels as they are. Its text and extensions may name a patient."""
    with (
        (igzip.open if source.name.lower().endswith(".gz") else open)(source, "rb") as file,
        target.open("wb") as stored,
        igzip.IGzipFile("", "wb", fileobj=stored, mtime=0) as copy,
    ):
        header = _read_header(file)
        blanked = bytearray(header.data)
        for start, end in FREE_TEXT[len(blanked)]:
            blanked[start:end] = bytes(end - start)
        extensions = file.read(max(int(header["offset"][0]) - len(blanked), 4))
        copy.write(blanked + bytes(len(extensions)))
        shutil.copyfileobj(file, copy, 2**20)


def _read_header(file: BufferedIOBase) -> Header:
    start = file.read(4)
    for order in "<>":
        (length,) = struct.unpack(order + "i", start)
        if length in LAYOUTS:
            data = start + file.read(length - 4)
            if len(data) < length:
                raise EOFError("it ends inside its header")
            return Header(data, order)
    raise ValueError("it does not start with a NIfTI header")


def _grid(header: Header) -> Grid:
    rank, *sides = header["dim"]
    if not 2 <= rank <= 7:
        raise ValueError(f"its header gives {rank} dimensions")
    if any(side != 1 for side in sides[3:rank]):
        raise Unusable(
            f"it is {'×'.join(map(str, sides[:rank]))}: several volumes or channels",
            "save one label map; for one-hot channels, take their argmax",
        )
    mm = MM_PER_UNIT.get(header["units"][0] & 7, 1.0)
    size = (*sides[: min(rank, 3)], 1)[:3]
    steps = np.array(
        [step or 1.0 for step in header["pixdim"][1 : min(rank, 3) + 1]] + [1.0] * (rank < 3)
    )
    axes, origin = _orientation(header, steps)
    if rank == 2:
        axes[2], axes[:, 2], origin[2] = 0, (0, 0, 1), 0
        lengths = np.linalg.norm(axes, axis=0)
        axes = axes / lengths if lengths.all() else np.eye(3)
    spacing = np.abs(steps) * [mm, mm, mm if rank > 2 else 1]
    axes = axes * np.sign(steps)
    return Grid(
        size, tuple(spacing.tolist()), tuple((origin * mm).tolist()), tuple(axes.ravel().tolist())
    )


def _orientation(header: Header, steps: Floats) -> tuple[Floats, Floats]:
    """Unit axes and origin in LPS, from whichever of the two transforms ITK takes."""
    has_qform, sform_code = header["codes"][0] > 0, header["codes"][1]
    if not has_qform and sform_code <= 0:
        return np.eye(3), np.zeros(3)
    with np.errstate(all="ignore"):
        sform = np.array(header["sform"]).reshape(3, 4) * RAS_TO_LPS
        lengths = np.linalg.norm(sform[:, :3], axis=0)
        axes = sform[:, :3] / lengths
        if not has_qform:
            if (np.abs(lengths / np.abs(steps) - 1) > 0.03)[np.array(header["dim"][1:4]) > 1].any():
                raise Unusable(
                    f"its header gives two spacings: {np.abs(steps).round(4)} and {lengths.round(4)} (sform)",
                    "save the mask with its image's header",
                )
            return axes, sform[:, 3]
        rotation = (
            _rotation(*header["quaternion"][:3])
            * RAS_TO_LPS
            * [1, 1, -1 if header["pixdim"][0] < 0 else 1]
        )
        origin = np.array(header["quaternion"][3:]) * RAS_TO_LPS[:, 0]
        perpendicular = np.abs(axes.T @ axes - np.eye(3)).max() <= ITK_SHEAR_LIMIT
        agrees = (
            np.abs(axes - rotation).max() <= 1e-4 and np.abs(sform[:, 3] - origin).max() <= 1e-4
        )
    if sform_code > 0 and perpendicular and (sform_code == SCANNER_SPACE or agrees):
        return axes, sform[:, 3]
    return rotation, origin


def _rotation(b: float, c: float, d: float) -> Floats:
    rest = 1 - (b * b + c * c + d * d)
    quaternion = np.array([np.sqrt(rest) if rest >= 1e-7 else 0.0, b, c, d])
    a, b, c, d = quaternion / np.linalg.norm(quaternion)
    return np.array(
        [
            [a * a + b * b - c * c - d * d, 2 * (b * c - a * d), 2 * (b * d + a * c)],
            [2 * (b * c + a * d), a * a + c * c - b * b - d * d, 2 * (c * d - a * b)],
            [2 * (b * d - a * c), 2 * (c * d + a * b), a * a + d * d - b * b - c * c],
        ]
    )
