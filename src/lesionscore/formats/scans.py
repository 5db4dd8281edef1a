"""The images that lesions were drawn on. They are only ever shown, and never scored."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.formats.mask_names import PICTURES, suffix_of
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.grid import Grid
from lesionscore.messages import Message

BY_ITK = (".mhd", ".dcm")
NNUNET_ENDING = "_0000"
UNEVEN_SLICES = "ITK_non_uniform_sampling_deviation"
UNEVEN_MM = 0.1
SIDEWAYS_MM = 1.0  # between the first slice and the last


class Scan(NamedTuple):
    """Grey values in (z, y, x) order, and where they lie."""

    values: np.ndarray
    grid: Grid


def scans_in(folder: Path) -> dict[str, Path]:
    """By case: an image file, or a folder that holds a DICOM series."""
    found = {}
    for path in sorted(folder.iterdir()):
        suffix = suffix_of(path.name) or (path.suffix if path.suffix.lower() in BY_ITK else None)
        if path.is_dir():
            found[path.name] = path
        elif suffix and not path.name.startswith("."):
            found[path.name[: -len(suffix)]] = path
    return {name.removesuffix(NNUNET_ENDING): path for name, path in found.items()} | found


def read_scan(path: Path) -> Scan:
    """Raises `Unusable` if the image is damaged or ambiguous."""
    from lesionscore.formats.masks import naming_damage, open_voxels

    suffix = suffix_of(path.name)
    if path.is_dir() or suffix in (None, ".mha", ".nrrd"):
        return _through_itk(path)
    if suffix in PICTURES:
        with naming_damage(path):
            return _picture(path)
    try:
        with open_voxels(path) as voxels:
            values = np.concatenate([piece.astype(np.float32).ravel() for piece in voxels.pieces])
    except Unusable as error:
        # That reader's advice is for masks.
        raise Unusable(
            error.cause, Message("export it again, as one grey image or volume")
        ) from None
    return Scan(values.reshape(voxels.grid.size[::-1]), voxels.grid)


def _picture(path: Path) -> Scan:
    from PIL import Image, ImageSequence

    try:
        with Image.open(path) as picture:
            frames = [
                np.array(page.convert("F" if page.mode[0] in "IF" else "L"))
                for page in ImageSequence.Iterator(picture)
            ]
    except Image.DecompressionBombError:
        raise Unusable(Message("it has too many pixels to show"), Message("leave it out")) from None
    values = np.array(frames)
    return Scan(values, Grid.of_picture(values.shape[::-1]))


def _through_itk(path: Path) -> Scan:
    import SimpleITK as sitk

    from lesionscore.formats.itk_volumes import grid_of

    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        files = _series_files(path) if path.is_dir() else [str(path)]
        image = sitk.ReadImage(files if len(files) > 1 else files[0])
        grid = grid_of(image)
        if len(files) > 1:
            if image.HasMetaDataKey(UNEVEN_SLICES):
                _refuse_gaps(files)
            _refuse_tilt(files, grid.axes[:, 2])
    except RuntimeError:
        fix = Message("export it again; a .mhd needs its data file beside it")
        raise Unusable(Message("it is not a readable image"), fix) from None
    values = sitk.GetArrayFromImage(image)
    if image.GetNumberOfComponentsPerPixel() > 1:
        values = values[..., :3].mean(axis=-1)
    return Scan(values.reshape(grid.size[::-1]), grid)


def _origins(files: list[str]) -> Floats:
    from lesionscore.formats.itk_volumes import grid_of, read_information

    return np.array([grid_of(read_information(Path(f), "GDCMImageIO")[0]).origin for f in files])


def _refuse_tilt(files: list[str], normal: Floats) -> None:
    """With a tilted gantry, each slice lies a little to the side. ITK would stack them straight."""
    first, last = _origins([files[0], files[-1]])
    if np.linalg.norm(np.cross(last - first, normal)) > SIDEWAYS_MM:
        raise Unusable(
            Message("it was scanned with a tilted gantry"),
            Message("give the volume that was annotated"),
        )


def _refuse_gaps(files: list[str]) -> None:
    """ITK would spread the slices evenly, and so put them in the wrong places."""
    steps = np.linalg.norm(np.diff(_origins(files), axis=0), axis=1)
    if np.ptp(steps) > UNEVEN_MM:
        raise Unusable(
            Message("its slices are not evenly spaced"), Message("add the slices that are missing")
        )


def _series_files(folder: Path) -> list[str]:
    import SimpleITK as sitk

    reader = sitk.ImageSeriesReader
    places = [folder, *(path for path in folder.rglob("*") if path.is_dir())]
    series = [(place, uid) for place in places for uid in reader.GetGDCMSeriesIDs(str(place))]
    series = [each for each in series if each[1] == folder.name] or series
    if len(series) != 1:
        cause = Message("the folder holds {count} DICOM series", count=len(series))
        raise Unusable(cause, Message("keep only the series that was annotated"))
    return list(reader.GetGDCMSeriesFileNames(str(series[0][0]), series[0][1]))
