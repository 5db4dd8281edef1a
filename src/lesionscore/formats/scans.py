"""The images that lesions were drawn on. They are shown, or lend their grid, but never scored."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.formats.dicom_files import dicom_files_in
from lesionscore.formats.dicom_series import Series, read_series
from lesionscore.formats.mask_names import PICTURES, suffix_of
from lesionscore.geometry.grid import Grid
from lesionscore.messages import Message

OTHER_PICTURES = (".bmp", ".webp")
NNUNET_ENDING = "_0000"


class Scan(NamedTuple):
    """Grey values in (z, y, x) order, and where they lie."""

    values: np.ndarray
    grid: Grid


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
    from lesionscore.formats.itk_volumes import SeveralChannels
    from lesionscore.formats.masks import naming_damage, open_voxels

    suffix = suffix_of(path.name)
    if path.is_dir():
        return _of_series(path)
    if _is_picture(path):
        with naming_damage(path):
            return _picture(path)
    if suffix is None:
        return _through_itk(path)
    try:
        with open_voxels(path) as voxels:
            values = np.concatenate([piece.astype(np.float32).ravel() for piece in voxels.pieces])
    except Unusable as error:
        if isinstance(error, SeveralChannels):
            return _through_itk(path)
        # That reader's advice is for masks.
        raise Unusable(
            error.cause, Message("export it again, as one grey image or volume")
        ) from None
    return Scan(values.reshape(voxels.grid.size[::-1]), voxels.grid)


def scan_grid(path: Path) -> Grid:
    """The grid of an image, from its header alone."""
    from lesionscore.formats.masks import naming_damage, open_voxels

    if path.suffix.lower() in OTHER_PICTURES:
        with naming_damage(path):
            return _picture(path).grid
    if suffix_of(path.name) and not path.is_dir():
        with open_voxels(path) as voxels:
            return voxels.grid
    return _series_in(path).grid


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


def _series_in(place: Path) -> Series:
    series = read_series(dicom_files_in(place), [place.name])
    if series is None:
        cause = Message("the folder holds {count} DICOM series", count=0)
        raise Unusable(cause, Message("keep only the series that was annotated"))
    return series


def _of_series(folder: Path) -> Scan:
    """Slice by slice, since each may have its own slope and type."""
    if len(files := list(dicom_files_in(folder))) == 1:
        return _through_itk(files[0])
    series = _series_in(folder)
    values = np.empty(series.grid.size[::-1], np.float32)
    for z, path in enumerate(series.files):
        values[z] = _through_itk(path).values[0]
    return Scan(values, series.grid)


def _through_itk(path: Path) -> Scan:
    import SimpleITK as sitk

    from lesionscore.formats.itk_volumes import grid_of

    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        image = sitk.ReadImage(str(path))
    except RuntimeError:
        raise Unusable(Message("it is not a readable image"), Message("export it again")) from None
    grid = grid_of(image)
    values = sitk.GetArrayFromImage(image)
    if image.GetNumberOfComponentsPerPixel() > 1:
        values = values[..., :3].mean(axis=-1)
    return Scan(values.reshape(grid.size[::-1]), grid)
