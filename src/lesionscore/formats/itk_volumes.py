"""NRRD, MetaImage and Analyze files, and writing label maps.

SimpleITK reads the geometry. Raw and compressed voxels are streamed without it, to save memory.
"""

import bz2
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from zlib_ng.gzip_ng import GzipNGFile

from lesionscore.errors import Unusable
from lesionscore.formats.itk_paths import to_be_read, to_be_written
from lesionscore.formats.mask_names import HEADERS
from lesionscore.formats.voxel_stream import Inflater, SeveralChannels, pieces
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import LabelMap
from lesionscore.messages import Message

MAX_HEADER_BYTES = 2**22
MAX_UNSTREAMED_BYTES = 2**29
# Header lines that overflow fixed buffers in ITK's parsers, which would crash the process.
FATAL_IN_NRRD = re.compile(rb"(?!#|[^:\0]{1,200}:=).{512}")
FATAL_IN_METAIMAGE = re.compile(
    rb"\s*(NDims(?![ \t]*=[ \t]*[1-9]\s*$)"  # a number of dimensions other than 1 to 9
    rb"|[^=:]{200}"  # a long key
    rb"|(Name|Comment|Object\w*Type|AcquisitionDate)\b.{250})"  # a long value
)
# ITK is built without bzip2.
NRRD_STREAMS: dict[str, Callable[[Any], Any]] = {
    "raw": lambda file: file,
    **dict.fromkeys(("gz", "gzip"), lambda file: GzipNGFile(fileobj=file)),
    **dict.fromkeys(("bz2", "bzip2"), bz2.BZ2File),
}
MM_PER_UNIT = {
    **dict.fromkeys(("", "mm", "millimeter", "millimeters", "millimetre", "millimetres"), 1.0),
    **dict.fromkeys(("um", "µm", "μm", "micron", "microns", "micrometer", "micrometers"), 1e-3),
    **dict.fromkeys(("nm", "nanometer", "nanometers"), 1e-6),
    **dict.fromkeys(("cm", "centimeter", "centimeters"), 10.0),
    **dict.fromkeys(("m", "meter", "meters"), 1000.0),
    **dict.fromkeys(("pixel", "pixels", "px"), 1.0),
}
DETACHED = Unusable(
    Message("its voxels are in another file"),
    Message("save header and voxels in one .nrrd or .mha file"),
)


def grid_of(image: Any) -> Grid:
    """The checked grid of a 2-D or 3-D image, or of a reader that has read its header."""
    size = image.GetSize()
    rank = min(image.GetDimension(), 3)
    if rank < 2 or any(side != 1 for side in size[3:]):
        raise Unusable(
            Message("it is {size}: not one image or volume", size="×".join(map(str, size))),
            Message("save one label map"),
        )
    axes = np.eye(3)
    axes[:rank, :rank] = np.reshape(image.GetDirection(), (len(size), len(size)))[:rank, :rank]
    spacing = (*image.GetSpacing(), 1.0)[:3]
    origin = (*image.GetOrigin(), 0.0)[:3]
    return Grid((*size, 1)[:3], spacing, origin, tuple(axes.ravel().tolist())).checked()


@contextmanager
def itk_reader(
    path: Path, image_io: str, voxels: Path | None = None
) -> Iterator[tuple[sitk.ImageFileReader, np.dtype[Any]]]:
    """A reader that has read the header, and the type of one value.

    Call it only after checking that the header points to no other file than that of its `voxels`.
    """
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    with to_be_read(path, voxels) as readable:
        reader.SetFileName(str(readable))
        try:
            reader.ReadImageInformation()
        except RuntimeError:
            raise ValueError(Message("its header cannot be read")) from None
        yield reader, sitk.GetArrayViewFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype


def read_whole(reader: sitk.ImageFileReader, dtype: np.dtype[Any]) -> np.ndarray:
    """All voxels at once through SimpleITK, for files that cannot be streamed."""
    value_count = np.prod(reader.GetSize(), dtype=float) * reader.GetNumberOfComponents()
    if value_count * dtype.itemsize > MAX_UNSTREAMED_BYTES:
        raise Unusable(
            Message(
                "it would take over {max_unstreamed_bytes:,} bytes to read in this form",
                max_unstreamed_bytes=MAX_UNSTREAMED_BYTES,
            ),
            Message("save it as .nii.gz"),
        )
    try:
        return sitk.GetArrayFromImage(reader.Execute())
    except RuntimeError:
        raise ValueError(Message("its voxels cannot be read")) from None


def _single_grid(reader: sitk.ImageFileReader, dtype: np.dtype[Any]) -> Grid:
    if reader.GetNumberOfComponents() != 1 or dtype.kind == "c":
        raise SeveralChannels(
            Message("it has {count} layers or channels", count=reader.GetNumberOfComponents()),
            Message(
                "save one label map; for a 3D Slicer file with layers, use `lesionscore import "
                "slicer`"
            ),
        )
    return grid_of(reader)


def _header(
    file: BufferedReader, last_line: bytes, separator: str, fatal: re.Pattern[bytes]
) -> dict[str, str]:
    """A text header's fields, with keys in lower case and without spaces.

    Leaves the file at the first voxel.
    """
    start = file.read(MAX_HEADER_BYTES)
    end = re.search(last_line, start)
    lines = start[: end.end() if end else None].splitlines()
    file.seek(end.end() if end else 0)
    parts = (line.decode("utf-8", "replace").partition(separator) for line in lines)
    fields = {key.replace(" ", "").lower(): value.strip() for key, _, value in parts}
    is_alone = Path(file.name).suffix.lower() in HEADERS
    if _data_file(fields) is not None and not is_alone:
        raise DETACHED
    if not (end or is_alone):
        raise ValueError(Message("its header has no end"))
    for number, line in enumerate(lines, 1):
        if fatal.match(line):
            cause = Message(
                "line {number} of its header is too long for ITK, or out of range", number=number
            )
            raise Unusable(cause, Message("shorten that line, or save it as .nii.gz"))
    return fields


def _data_file(fields: dict[str, str]) -> str | None:
    name = fields.get("datafile", fields.get("elementdatafile", "local"))
    return None if name.lower() == "local" and "datafile" not in fields else name


def _beside(header: Path, name: str) -> Path:
    """A header's data file. It must lie in the same folder, so that no other file can be read."""
    name = name.removeprefix("./")
    path = header.parent / name
    if re.search(r"[/\\:%]|^LIST\b", name) or path.is_symlink():
        cause = Message("its voxels are in {name!r}, which is not one file beside it", name=name)
        raise Unusable(cause, Message("save it again, with one data file in the same folder"))
    if not path.is_file():
        cause = Message("its data file {name!r} is not beside it", name=name)
        raise Unusable(cause, Message("copy that file too, under the name that the header gives"))
    return path


def _voxel_file(header: Path, fields: dict[str, str]) -> Path | None:
    name = _data_file(fields)
    return None if name is None else _beside(header, name)


def in_mm(grid: Grid, fields: dict[str, str]) -> Grid:
    """ITK takes a NRRD's numbers for mm, whatever unit its header names."""
    units = re.findall(r'"([^"]*)"', fields.get("spaceunits", fields.get("units", "")).lower())
    factors = {MM_PER_UNIT.get(unit) for unit in units if unit} or {1.0}
    if len(factors) > 1 or not (factor := factors.pop()):
        cause = Message("its units are {units}", units=", ".join(dict.fromkeys(units)))
        raise Unusable(cause, Message("save it in mm"))
    rank = 2 if fields.get("dimension") == "2" else 3
    spacing = (*(step * factor for step in grid.spacing[:rank]), *grid.spacing[rank:])
    return replace(grid, spacing=spacing, origin=tuple(at * factor for at in grid.origin)).checked()


def nrrd_header(file: BufferedReader) -> dict[str, str]:
    """A NRRD header's fields. Refuses a header that points to another file or would crash ITK."""
    return _header(file, rb"\n\r?\n", ":", FATAL_IN_NRRD)


@contextmanager
def open_nrrd(path: Path) -> Iterator[Voxels]:
    """The voxels of a .nrrd or .nhdr file. Read them inside the `with` block."""
    with path.open("rb") as header, ExitStack() as files:
        fields = nrrd_header(header)
        voxels = _voxel_file(path, fields)
        file = files.enter_context(voxels.open("rb")) if voxels else header
        reader, dtype = files.enter_context(itk_reader(path, "NrrdImageIO", voxels))
        grid = in_mm(_single_grid(reader, dtype), fields)
        encoding = fields.get("encoding", "").lower()
        if encoding not in NRRD_STREAMS or {"byteskip", "lineskip"} & fields.keys():
            yield Voxels.of_array(read_whole(reader, dtype), grid)
            return
        stream = NRRD_STREAMS[encoding](file)
        big_endian = fields.get("endian", "").lower() == "big"
        yield Voxels(grid, pieces(stream, grid, dtype.newbyteorder(">" if big_endian else "<")))


@contextmanager
def open_metaimage(path: Path) -> Iterator[Voxels]:
    """The voxels of a .mha or .mhd file. Read them inside the `with` block."""
    with path.open("rb") as header, ExitStack() as files:
        fields = _header(header, rb"ElementDataFile[^\n]*\n", "=", FATAL_IN_METAIMAGE)
        if "elementdatafile" not in fields:
            raise ValueError(Message("its header does not say where the voxels are"))
        voxels = _voxel_file(path, fields)
        file = files.enter_context(voxels.open("rb")) if voxels else header
        reader, dtype = files.enter_context(itk_reader(path, "MetaImageIO", voxels))
        grid = _single_grid(reader, dtype)
        true_keys = {key for key, value in fields.items() if value.lower().startswith(("t", "1"))}
        if "binarydata" in fields.keys() - true_keys or "headersize" in fields:
            yield Voxels.of_array(read_whole(reader, dtype), grid)
            return
        stream = Inflater(file) if "compresseddata" in true_keys else file
        big_endian = true_keys & {"binarydatabyteordermsb", "elementbyteordermsb"}
        yield Voxels(grid, pieces(stream, grid, dtype.newbyteorder(">" if big_endian else "<")))


@contextmanager
def open_analyze(path: Path) -> Iterator[Voxels]:
    """The voxels of a .hdr and its .img, in NIfTI or in Analyze 7.5, whose axes ITK knows."""
    stem = re.sub(r"(?i)\.hdr(\.gz)?$", "", path.name)
    names = [stem + ending for ending in (".img", ".img.gz", ".IMG")]
    data = _beside(path, next((name for name in names if (path.parent / name).exists()), names[0]))
    with itk_reader(path, "NiftiImageIO", data) as (reader, dtype):
        grid = _single_grid(reader, dtype)
        # ITK would fill a short file with zeros.
        with GzipNGFile(data) if data.suffix == ".gz" else data.open("rb") as file:
            file.seek(int(np.prod(grid.size)) * int(reader.GetMetaData("bitpix")) // 8 - 1)
            if not file.read(1):
                raise EOFError(Message("it ends before its last voxel"))
        yield Voxels.of_array(read_whole(reader, dtype), grid)


def write_labels(path: Path, labels: LabelMap) -> None:
    """Write a label map in the format that the file's extension names.

    A picture's labels must go to PNG or TIFF, because those formats claim no position or spacing.
    """
    array = labels.to_array()
    grid = labels.grid
    path.parent.mkdir(parents=True, exist_ok=True)
    if not grid.placed:
        from PIL import Image

        first, *rest = map(Image.fromarray, array)
        if rest:
            first.save(path, save_all=True, append_images=rest, compression="tiff_deflate")
        else:
            first.save(path)
        return
    write_volume(path, array, grid)


def write_nifti(path: Path, labels: LabelMap) -> None:
    """For a format that takes no other. A picture gets the spacing 1."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_volume(path, labels.to_array(), labels.grid)


def write_volume(path: Path, array: np.ndarray, grid: Grid) -> None:
    """Values in (z, y, x) order, with a header that says where they lie and nothing else."""
    image = sitk.GetImageFromArray(array, isVector=False)
    image.SetSpacing(grid.spacing)
    image.SetOrigin(grid.origin)
    image.SetDirection(grid.direction)
    write_image(path, image)


def write_image(path: Path, image: sitk.Image, level: int = -1) -> None:
    """Compressed, unless it is a plain .nii. A `level` of -1 is the format's usual one."""
    with to_be_written(path) as writable:
        sitk.WriteImage(image, writable, path.suffix != ".nii", level)
