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
JPEG_CUT = 127  # JPEG blurs black and white, so every level above this is foreground
JPEG_COLOUR_NOISE = 32  # how far the channels of a grey pixel may differ in a JPEG
Colours = Mapping[tuple[int, int, int], int]


@contextmanager
def open_picture(
    source: Path | BytesIO, colours: Colours | None = None, *, keep_grey: bool = False
) -> Iterator[Voxels]:
    """The pixels of a picture. Read them inside the `with` block.

    The pages of a TIFF are slices or frames. `colours` maps (red, green, blue) to labels. A JPEG is
    made black and white at half its range, unless `keep_grey`.
    """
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
    """One value for each pixel of a page: its grey level, its palette index or its label."""
    lossy = page.format in ("JPEG", "MPO") or page.info.get("compression") in ("jpeg", "tiff_jpeg")
    if len(page.getbands()) == 1:
        grey = np.array(page)  # for a palette, its indices
        if lossy and not keep_grey:
            return grey > JPEG_CUT
        if grey.dtype == bool:
            return grey.view(np.uint8) > 0  # Pillow stores true as 255, and NumPy expects 1
        return grey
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
            has_colour = (rgb == colour).all(axis=2)
            labels[has_colour] = label
            known |= has_colour
        if known.all():
            return labels
        unknown = "#" + bytes(rgb[~known][0]).hex()
        raise Unusable(
            f"it holds the colour {unknown}, which has no label", f"add --colour '{unknown}=LABEL'"
        )
    if np.ptp(rgb, axis=2).max() > (JPEG_COLOUR_NOISE if lossy else 0):
        raise Unusable(
            "it is a colour picture, and nothing says which colour is which label",
            "save a grey or palette PNG, or give a label map such as --colour '#ff0000=1'",
        )
    return np.asarray(rgb[..., 1] > JPEG_CUT if lossy and not keep_grey else rgb[..., 1])
