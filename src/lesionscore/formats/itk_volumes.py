"""NRRD and MetaImage. SimpleITK reads the geometry; the usual encodings are streamed past it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BufferedReader, RawIOBase
from pathlib import Path
from typing import Any, cast

import numpy as np
import SimpleITK as sitk
from isal import igzip, igzip_lib

from lesionscore.errors import Unusable
from lesionscore.formats.voxel_stream import pieces
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import LabelMap

MAX_HEADER_BYTES = 2**22
MAX_UNSTREAMED_BYTES = 2**29
# ITK's parsers copy these header lines into fixed buffers, and the process dies.
FATAL_IN_NRRD = re.compile(rb"(?!#|[^:\0]{1,200}:=).{512}")
FATAL_IN_METAIMAGE = re.compile(
    rb"\s*(NDims(?![ \t]*=[ \t]*[1-9]\s*$)|[^=:]{200}|(Name|Comment|Object\w*Type|AcquisitionDate)\b.{250})"
)
DETACHED = Unusable(
    "its voxels are in another file", "save header and voxels in one .nrrd or .mha file"
)


def grid_of(image: sitk.ImageFileReader) -> Grid:
    size, rank = image.GetSize(), min(image.GetDimension(), 3)
    if rank < 2 or any(side != 1 for side in size[3:]):
        raise Unusable(
            f"it is {'×'.join(map(str, size))}: not one image or volume", "save one label map"
        )
    axes = np.eye(3)
    axes[:rank, :rank] = np.reshape(image.GetDirection(), (len(size), len(size)))[:rank, :rank]
    spacing, origin = (*image.GetSpacing(), 1.0)[:3], (*image.GetOrigin(), 0.0)[:3]
    return Grid((*size, 1)[:3], spacing, origin, tuple(axes.ravel().tolist())).checked()


def read_information(path: Path, image_io: str) -> tuple[sitk.ImageFileReader, np.dtype[Any]]:
    """The header, and the type of one value. Callers check first that the voxels are in this file."""
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        raise ValueError("its header cannot be read") from None
    return reader, sitk.GetArrayViewFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype


def read_whole(reader: sitk.ImageFileReader, dtype: np.dtype[Any]) -> np.ndarray:
    if (
        np.prod(reader.GetSize(), dtype=float) * reader.GetNumberOfComponents() * dtype.itemsize
        > MAX_UNSTREAMED_BYTES
    ):
        raise Unusable(
            f"it would take over {MAX_UNSTREAMED_BYTES:,} bytes to read in this form",
            "save it as .nii.gz",
        )
    try:
        return sitk.GetArrayFromImage(reader.Execute())
    except RuntimeError:
        raise ValueError("its voxels cannot be read") from None


def _single_grid(reader: sitk.ImageFileReader, dtype: np.dtype[Any]) -> Grid:
    if reader.GetNumberOfComponents() != 1 or dtype.kind == "c":
        raise Unusable(
            f"it has {reader.GetNumberOfComponents()} layers or channels",
            "save one label map; for a 3D Slicer file with layers, use `lesionscore import slicer`",
        )
    return grid_of(reader)


def _header(
    file: BufferedReader, last_line: bytes, separator: str, fatal: re.Pattern[bytes]
) -> dict[str, str]:
    """The text header's fields, keys without case or spaces, leaving the file at the first voxel."""
    start = file.read(MAX_HEADER_BYTES)
    end = re.search(last_line, start)
    lines = start[: end.end() if end else None].splitlines()
    file.seek(end.end() if end else 0)
    parts = (line.decode("utf-8", "replace").partition(separator) for line in lines)
    fields = {key.replace(" ", "").lower(): value.strip() for key, _, value in parts}
    if "datafile" in fields or fields.get("elementdatafile", "local").lower() != "local":
        raise DETACHED
    if not end:
        raise ValueError("its header has no end")
    for number, line in enumerate(lines, 1):
        if fatal.match(line):
            raise ValueError(f"line {number} of its header is too long or out of range")
    return fields


def nrrd_header(file: BufferedReader) -> dict[str, str]:
    return _header(file, rb"\n\r?\n", ":", FATAL_IN_NRRD)


@contextmanager
def open_nrrd(path: Path) -> Iterator[Voxels]:
    with path.open("rb") as file:
        fields = nrrd_header(file)
        reader, dtype = read_information(path, "NrrdImageIO")
        grid, encoding = _single_grid(reader, dtype), fields.get("encoding", "").lower()
        if encoding not in ("raw", "gz", "gzip") or {"byteskip", "lineskip"} & fields.keys():
            yield Voxels.of_array(read_whole(reader, dtype), grid)
            return
        stream = file if encoding == "raw" else cast(BufferedIOBase, igzip.IGzipFile(fileobj=file))
        big = fields.get("endian", "").lower() == "big"
        yield Voxels(grid, pieces(stream, grid, dtype.newbyteorder(">" if big else "<")))


@contextmanager
def open_metaimage(path: Path) -> Iterator[Voxels]:
    with path.open("rb") as file:
        fields = _header(file, rb"ElementDataFile[^\n]*\n", "=", FATAL_IN_METAIMAGE)
        if "elementdatafile" not in fields:
            raise ValueError("its header does not say where the voxels are")
        reader, dtype = read_information(path, "MetaImageIO")
        grid = _single_grid(reader, dtype)
        true = {key for key, value in fields.items() if value.lower().startswith(("t", "1"))}
        if "binarydata" in fields.keys() - true or "headersize" in fields:
            yield Voxels.of_array(read_whole(reader, dtype), grid)
            return
        stream = BufferedReader(_Inflater(file)) if "compresseddata" in true else file
        big = true & {"binarydatabyteordermsb", "elementbyteordermsb"}
        yield Voxels(grid, pieces(stream, grid, dtype.newbyteorder(">" if big else "<")))


class _Inflater(RawIOBase):
    """A zlib stream as a file."""

    def __init__(self, file: BufferedReader) -> None:
        self._file, self._inflater = file, igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_ZLIB)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self._inflater.eof:
            hungry = self._inflater.needs_input
            stored = self._file.read(2**16) if hungry else b""
            data = self._inflater.decompress(stored, len(buffer))
            if hungry and not stored and not data and not self._inflater.eof:
                raise EOFError("it ends before its last voxel")
        buffer[: len(data)] = data
        return len(data)


def write_labels(path: Path, labels: LabelMap) -> None:
    """Write in the format that the name asks for. A picture's labels go to PNG or TIFF, which claim no header."""
    array, grid = labels.to_array(), labels.grid
    path.parent.mkdir(parents=True, exist_ok=True)
    if not grid.placed:
        from PIL import Image

        first, *rest = map(Image.fromarray, array)
        pages: dict[str, Any] = {
            "save_all": True,
            "append_images": rest,
            "compression": "tiff_deflate",
        }
        first.save(path, **(pages if rest else {}))
        return
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(grid.spacing)
    image.SetOrigin(grid.origin)
    image.SetDirection(grid.direction)
    sitk.WriteImage(image, path, useCompression=path.suffix != ".nii")
