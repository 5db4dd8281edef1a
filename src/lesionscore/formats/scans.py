"""The images that lesions were drawn on. They are shown, or lend their grid, but never scored."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.formats.dicom_files import dicom_files_in, is_dicom
from lesionscore.formats.dicom_series import Series, read_series
from lesionscore.formats.itk_paths import to_be_read
from lesionscore.formats.mask_names import PICTURES, suffix_of
from lesionscore.formats.voxel_stream import SeveralChannels
from lesionscore.geometry.grid import Grid
from lesionscore.messages import Message

OTHER_PICTURES = (".bmp", ".webp")
NNUNET_ENDING = "_0000"


class Scan(NamedTuple):
    """Grey values in (z, y, x) order, and where they lie."""

    values: np.ndarray
    grid: Grid


class Slices(NamedTuple):
    """An image whose values are not read yet. `one` is there if a slice can be read alone."""

    grid: Grid
    in_order: Callable[[], Iterator[np.ndarray]]
    one: Callable[[int], np.ndarray] | None = None


def scans_in(folder: Path) -> dict[str, Path]:
    """By case: an image file, or a folder that holds a DICOM series."""
    found = {}
    for path in sorted(folder.iterdir()):
        suffix = suffix_of(path.name) or (
            path.suffix if path.suffix.lower() in (".dcm", *OTHER_PICTURES) else None
        )
        if path.is_dir():
            found[path.name] = path
        elif suffix and not path.name.startswith("."):
            found[path.name[: -len(suffix)]] = path
    return {name.removesuffix(NNUNET_ENDING): path for name, path in found.items()} | found


def read_scan(path: Path) -> Scan:
    """Raises `Unusable` if the image is damaged or ambiguous."""
    slices = _opened(path)
    return Scan(np.stack(list(slices.in_order())), slices.grid)


def slices_of(path: Path) -> Slices:
    """As `read_scan`, to be read later. It is the same object until the image changes."""
    status = path.stat()
    return _remembered(path, status.st_mtime_ns, status.st_size, status.st_ino)


@lru_cache(maxsize=128)
def _remembered(path: Path, *_status: int) -> Slices:
    return _opened(path)


def _opened(path: Path) -> Slices:
    from lesionscore.formats.masks import naming_damage, open_voxels

    if path.is_dir():
        if len(files := list(dicom_files_in(path.resolve()))) == 1:
            return _of_itk(files[0])
        series = _series_among(files, path.name)

        def one(z: int) -> np.ndarray:
            """Each slice may have its own slope and type."""
            return next(_through_itk(series.files[z]))

        return Slices(series.grid, lambda: map(one, range(len(series.files))), one)
    if _is_picture(path):

        def frames() -> Iterator[np.ndarray]:
            with naming_damage(path):
                yield from _picture(path).values

        with naming_damage(path):
            return Slices(_picture(path).grid, frames)
    if suffix_of(path.name) is None:
        return _of_itk(path)
    try:
        with _as_an_image(), open_voxels(path) as voxels:
            return Slices(voxels.grid, partial(_streamed, path))
    except SeveralChannels:
        return _of_itk(path)


@contextmanager
def _as_an_image() -> Iterator[None]:
    """The readers' own advice is for masks."""
    try:
        yield
    except SeveralChannels:
        raise
    except Unusable as error:
        fix = Message("export it again, as one grey image or volume")
        raise Unusable(error.cause, fix) from None


def _streamed(path: Path) -> Iterator[np.ndarray]:
    from lesionscore.formats.masks import open_voxels

    with _as_an_image(), open_voxels(path) as voxels:
        width, height, _ = voxels.grid.size
        rest: list[np.ndarray] = []
        for piece in voxels.pieces:
            rest.append((piece.astype(np.float32) if piece.dtype == float else piece).ravel())
            if whole := sum(map(len, rest)) // (width * height) * width * height:
                values = np.concatenate(rest)
                yield from values[:whole].reshape(-1, height, width)
                rest = [values[whole:]]


def scan_grid(path: Path) -> Grid:
    """The grid of an image, from its header alone."""
    from lesionscore.formats.masks import naming_damage, open_voxels

    if path.suffix.lower() in OTHER_PICTURES:
        with naming_damage(path):
            return _picture(path).grid
    if suffix_of(path.name) and not path.is_dir():
        with open_voxels(path) as voxels:
            return voxels.grid
    return _series_among(dicom_files_in(path.resolve()), path.name).grid


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in (*PICTURES, *OTHER_PICTURES)


def _picture(path: Path) -> Scan:
    from PIL import Image, ImageOps, ImageSequence

    try:
        # Given a path, Pillow maps a TIFF into memory, and then gets its orientation wrong.
        with path.open("rb") as file, Image.open(file) as picture:
            is_one_tiff_page = picture.format == "TIFF" and getattr(picture, "n_frames", 1) == 1
            frames = (_unlisted_planes(path) if is_one_tiff_page else None) or [
                np.array(
                    ImageOps.exif_transpose(page).convert("F" if page.mode[0] in "IF" else "L")
                )
                for page in ImageSequence.Iterator(picture)
            ]
    except Image.DecompressionBombError:
        raise Unusable(Message("it has too many pixels to show"), Message("leave it out")) from None
    values = np.array(frames)
    return Scan(values, Grid.of_picture(values.shape[::-1]))


def _unlisted_planes(path: Path) -> list[np.ndarray]:
    import tifffile

    from lesionscore.formats.pictures import unlisted_planes

    with tifffile.TiffFile(path) as tiff:
        _, planes = unlisted_planes(tiff) or (0, ())
        return [plane if plane.ndim == 2 else plane[..., :3].mean(axis=-1) for plane in planes]


def _series_among(files: Iterable[Path], name: str) -> Series:
    series = read_series(files, [name])
    if series is None:
        cause = Message("the folder holds {count} DICOM series", count=0)
        raise Unusable(cause, Message("give a folder that holds one series of the case"))
    return series


def _of_itk(path: Path) -> Slices:
    from lesionscore.formats.itk_volumes import grid_of

    with _itk_reader(path) as reader:
        reader.ReadImageInformation()
    return Slices(grid_of(reader), partial(_through_itk, path))


@contextmanager
def _itk_reader(path: Path) -> Iterator[Any]:
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    reader = sitk.ImageFileReader()
    if is_dicom(path.resolve()):
        reader.SetImageIO("GDCMImageIO")  # to try every other format first takes as long as to read
    try:
        with to_be_read(path) as readable:
            reader.SetFileName(str(readable))
            yield reader
    except RuntimeError:
        raise Unusable(Message("it is not a readable image"), Message("export it again")) from None


def _through_itk(path: Path) -> Iterator[np.ndarray]:
    """Colours become their mean, frame by frame, since a clip of them is large."""
    import SimpleITK as sitk

    with _itk_reader(path) as reader:
        image = reader.Execute()
    width, height = image.GetSize()[:2]
    channels = image.GetNumberOfComponentsPerPixel()
    for frame in sitk.GetArrayViewFromImage(image).reshape(-1, height, width, channels):
        colours = [frame[..., at] for at in range(min(channels, 3))]
        is_grey = all(np.array_equal(colours[0], each) for each in colours[1:])
        mean = (
            colours[0]
            if is_grey
            else sum(each.astype(np.float32) for each in colours) / len(colours)
        )
        yield np.array(mean, frame.dtype)
