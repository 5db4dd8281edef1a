"""PNG, TIFF and JPEG masks. They carry no geometry: a screen's DPI is not a spacing."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from lesionscore.errors import Unusable
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid

MAX_PIXELS = 2**27
JPEG_CUT = 127
JPEG_COLOUR_NOISE = 32
Colours = Mapping[tuple[int, int, int], int]


@contextmanager
def open_picture(
    source: Path | BytesIO, colours: Colours | None = None, *, keep_grey: bool = False
) -> Iterator[Voxels]:
    """The pages of a TIFF are slices or frames. A JPEG is cut at half range, unless `keep_grey`."""
    too_large = Unusable(
        f"it has over {MAX_PIXELS:,} pixels on a page", "crop it, or save it as .nii.gz"
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            picture = Image.open(source, formats=("PNG", "JPEG", "TIFF"))
    except Image.DecompressionBombError:
        raise too_large from None
    with picture, warnings.catch_warnings(action="ignore"):
        if picture.width * picture.height > MAX_PIXELS:
            raise too_large
        grid = Grid.of_picture((*picture.size, getattr(picture, "n_frames", 1))).checked()

        def pages() -> Iterator[NDArray[Any]]:
            for page in ImageSequence.Iterator(picture):
                if page.size != grid.size[:2]:
                    raise Unusable("its pages differ in size", "save frames of one size")
                yield from Voxels.of_array(
                    _values(page, colours, keep_grey=keep_grey), Grid((*page.size, 1))
                ).pieces

        yield Voxels(grid, pages())


def _values(page: Image.Image, colours: Colours | None, *, keep_grey: bool) -> NDArray[Any]:
    lossy = page.format in ("JPEG", "MPO") or page.info.get("compression") in ("jpeg", "tiff_jpeg")
    if len(page.getbands()) == 1:
        grey = np.array(page)  # for a palette, its indices
        return (
            grey > JPEG_CUT
            if lossy and not keep_grey
            else grey.view(np.uint8) > 0
            if grey.dtype == bool
            else grey
        )
    rgba = np.array(page.convert("RGBA"))
    rgb = rgba[..., :3] * (rgba[..., 3:] > 0)
    if not rgb.any() and np.ptp(rgba[..., 3]):
        raise Unusable(
            "its shape is in the transparency channel alone", "save it as a grey picture"
        )
    if colours and not lossy:
        labels = np.zeros(rgb.shape[:2], np.int32)
        known = ~rgb.any(axis=2)
        for colour, label in colours.items():
            here = (rgb == colour).all(axis=2)
            labels[here], known = label, known | here
        if known.all():
            return labels
        stray = "#" + bytes(rgb[~known][0]).hex()
        raise Unusable(
            f"it holds the colour {stray}, which has no label", f"add --colour '{stray}=LABEL'"
        )
    if np.ptp(rgb, axis=2).max() > (JPEG_COLOUR_NOISE if lossy else 0):
        raise Unusable(
            "it is a colour picture, and nothing says which colour is which label",
            "save a grey or palette PNG, or give a label map such as --colour '#ff0000=1'",
        )
    return np.asarray(rgb[..., 1] > JPEG_CUT if lossy and not keep_grey else rgb[..., 1])
