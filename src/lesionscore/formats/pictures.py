"""PNG, TIFF and JPEG masks. They carry no geometry: a screen's DPI is not a spacing."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from lesionscore.errors import Unusable
from lesionscore.formats.shading import MAX_LEVELS_BESIDE_WHITE, WHITE
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.messages import Message

MAX_PAGE_BYTES = 2**27
MAX_PIXELS = 2**26
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
TURNED = (5, 6, 7, 8)  # the orientations whose rows are shown as columns
PNG_DEPTH_OFFSET = 24
JPEG_CUT = 127  # JPEG blurs black and white, so every level above this is foreground
JPEG_NOISE = 32  # how far JPEG moves a level, or the channels of a grey pixel apart
LEAST_JPEG_WHITE = 160
# A level is a class of its own if so many pixels lie amid others that differ by so little.
LEAST_FLAT_PIXELS = 9
FLAT_RANGE = 20
TOO_LARGE = Unusable(
    Message(
        "a page has over {max_pixels:,} pixels or {max_page_bytes:,} bytes",
        max_pixels=MAX_PIXELS,
        max_page_bytes=MAX_PAGE_BYTES,
    ),
    Message("crop it, or save it as .nii.gz"),
)
Colours = Mapping[tuple[int, int, int], int]
# A page's stored values: (y, x), or (y, x, channel). And whether they were compressed with loss.
Page = tuple[NDArray[Any], bool]


@contextmanager
def open_picture(
    source: Path | BytesIO, colours: Colours | None = None, threshold: float | None = None
) -> Iterator[Voxels]:
    """The pixels of a picture. Read them inside the `with` block.

    The pages of a TIFF are slices or frames. `colours` maps (red, green, blue) to labels. A JPEG is
    made black and white at half its range, unless the `threshold` is a grey level.
    """
    file: IO[bytes] = source.open("rb") if isinstance(source, Path) else source
    with file, warnings.catch_warnings(action="ignore"):
        is_tiff = file.read(4) in TIFF_SIGNATURES
        file.seek(0)
        size, pages = _tiff_pages(file, colours) if is_tiff else _single_page(file, colours)
        grid = Grid.of_picture(size).checked()

        def pieces() -> Iterator[NDArray[Any]]:
            for stored, is_lossy in pages:
                if stored.shape[1::-1] != size[:2]:
                    raise Unusable(
                        Message("its pages differ in size"), Message("save frames of one size")
                    )
                values = _one_channel(stored, colours, is_lossy=is_lossy)
                if is_lossy and (threshold or 0) <= 1:
                    if threshold is None:
                        _refuse_jpeg_labels(values)
                    values = values > JPEG_CUT
                yield from Voxels.of_array(values, Grid((*size[:2], 1))).pieces

        yield Voxels(grid, pieces())


def _tiff_pages(file: IO[bytes], colours: Colours | None) -> tuple[tuple[int, ...], Iterator[Page]]:
    """The values as tifffile gives them. Viewers invert a page whose white is 0; it does not."""
    import tifffile

    tiff = tifffile.TiffFile(file)
    pages = [page.aspage() for page in tiff.pages]
    pages = [page for page in pages if not page.is_reduced] or pages
    first = pages[0]
    if any(page.nbytes > MAX_PAGE_BYTES or page.size > 4 * MAX_PIXELS for page in pages):
        raise TOO_LARGE
    # tifffile has long saved a stack of three or four slices as the planes of one colour page.
    is_stack = first.axes == "SYX" and first.is_shaped
    depth = len(pages) * (first.samplesperpixel if is_stack else 1)
    orientation = int(first.tags.valueof("Orientation", 1))
    size = _upright_size(first.imagewidth, first.imagelength, orientation)
    if tiff.is_imagej and (tiff.imagej_metadata or {}).get("channels", 1) > 1 and first.ndim == 2:
        cause = Message("it is an ImageJ stack with several channels")
        raise Unusable(
            cause, Message("save one label map; for one-hot channels, take their argmax")
        )
    if len(pages) == 1 and (planes := unlisted_planes(tiff)):
        return (*size, planes[0]), ((_upright(plane, orientation), False) for plane in planes[1])

    def read() -> Iterator[Page]:
        for page in pages:
            stored = page.asarray(squeeze=False)[:, 0]
            is_lossy = page.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)
            if is_stack:
                yield from ((plane[..., 0], is_lossy) for plane in stored)
            elif page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
                palette = (page.colormap.T >> 8).astype(np.uint8)
                yield _of_palette(stored[0, ..., 0].astype(np.uint16), palette, colours), False
            else:
                yield np.dstack(list(stored)), is_lossy

    return (*size, depth), ((_upright(page, orientation), is_lossy) for page, is_lossy in read())


def unlisted_planes(tiff: Any) -> tuple[int, Iterator[NDArray[Any]]] | None:
    """The number of a stack's planes, and those planes, where one directory stands for them all.

    ImageJ saves a large stack so. Its planes follow the first without a gap.
    """
    first = tiff.pages[0]
    stated = (tiff.imagej_metadata or {}).get("images", 1) if tiff.is_imagej else 1
    count = max(int(stated), tiff.series[0].size // first.size)
    if count == 1:
        return None
    if not first.is_final or first.dataoffsets[0] + count * first.nbytes > tiff.filehandle.size:
        raise EOFError(Message("it ends before its last voxel"))

    def planes() -> Iterator[NDArray[Any]]:
        tiff.filehandle.seek(first.dataoffsets[0])
        for _ in range(count):
            plane = tiff.filehandle.read_array(tiff.byteorder + first.dtype.char, first.size)
            yield plane.reshape(first.shape)

    return count, planes()


def _upright_size(width: int, height: int, orientation: int) -> tuple[int, int]:
    return (height, width) if orientation in TURNED else (width, height)


def _upright(page: NDArray[Any], orientation: int) -> NDArray[Any]:
    """A page as a viewer shows it, by its EXIF or TIFF orientation.

    >>> _upright(np.array([[1, 2], [3, 4]]), 6).tolist()
    [[3, 1], [4, 2]]
    """
    page = page.swapaxes(0, 1) if orientation in TURNED else page
    return page[
        :: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1
    ]


def _single_page(
    file: IO[bytes], colours: Colours | None
) -> tuple[tuple[int, ...], Iterator[Page]]:
    try:
        picture = Image.open(file, formats=("PNG", "JPEG", "BMP", "GIF", "WEBP"))
    except Image.DecompressionBombError:
        raise TOO_LARGE from None
    except UnidentifiedImageError:
        cause = Message("it is not a PNG, TIFF or JPEG picture, or its header is damaged")
        raise Unusable(cause, Message("export or copy it again")) from None
    if picture.format not in ("PNG", "JPEG", "MPO"):
        raise Unusable(
            Message("it is a {format} picture, whatever its name says", format=picture.format),
            Message("save it as PNG"),
        )
    if picture.format == "PNG" and getattr(picture, "n_frames", 1) > 1:
        raise Unusable(
            Message("it is an animated PNG"), Message("save the frames as the pages of a TIFF")
        )
    pixels = picture.width * picture.height
    channels = len(picture.getbands())
    if pixels > MAX_PIXELS or pixels * channels > MAX_PAGE_BYTES:
        raise TOO_LARGE

    def read() -> Iterator[Page]:
        file.seek(PNG_DEPTH_OFFSET)
        if picture.format == "PNG" and channels > 1 and file.read(1)[0] == 16:
            # Pillow would keep only the high byte of each value.
            from imagecodecs import png_decode

            file.seek(0)
            yield png_decode(file.read()), False
        elif picture.mode == "P":
            palette = np.array(picture.getpalette() or [], np.uint8).reshape(-1, 3)
            yield _of_palette(np.array(picture), palette, colours), False
        else:
            stored = np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)
            # Pillow stores true as 255, and NumPy expects 1.
            yield (
                stored.view(np.uint8) > 0 if stored.dtype == bool else stored,
                picture.format != "PNG",
            )

    orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    pages = ((_upright(page, orientation), is_lossy) for page, is_lossy in read())
    return (*_upright_size(*picture.size, orientation), 1), pages


def _of_palette(
    indices: NDArray[Any], palette: NDArray[np.uint8], colours: Colours | None
) -> NDArray[Any]:
    """The indices, unless they only stand for a picture of greys on a black background."""
    if indices.max() >= len(palette):
        return indices
    if colours:
        return np.asarray(palette[indices])
    border = np.concatenate([indices[0], indices[-1], indices[:, 0], indices[:, -1]])
    background = int(np.bincount(border).argmax())
    used = palette[np.unique(indices)]
    is_grey = not np.ptp(used, axis=1).any()
    is_black_behind = is_grey and not palette[background].any()
    # A general palette has its white anywhere. A palette of labels begins with the labels.
    is_general = len(used) == 2 and used.max() == WHITE and indices.max() > MAX_LEVELS_BESIDE_WHITE
    if is_black_behind and (is_general or (background and palette[0].any())):
        return np.asarray(palette[:, 0][indices])
    return indices


def _one_channel(stored: NDArray[Any], colours: Colours | None, *, is_lossy: bool) -> NDArray[Any]:
    """One value for each pixel: its grey level, its palette index or its label."""
    if stored.ndim == 2 or stored.shape[2] == 1:
        return stored.reshape(stored.shape[:2])
    if stored.shape[2] > 4:
        cause = Message("it has {shape} channels", shape=stored.shape[2])
        raise Unusable(
            cause, Message("save one label map; for one-hot channels, take their argmax")
        )
    rgb = stored[..., :3] if stored.shape[2] > 2 else stored[..., :1]
    if stored.shape[2] % 2 == 0 and np.ptp(alpha := stored[..., -1]):
        rgb = rgb * (alpha[..., None] > 0)
        if not rgb.any():
            cause = Message("its shape is in the transparency channel alone")
            raise Unusable(cause, Message("save it as a grey picture"))
    if colours and not is_lossy:
        return _labels_of_colours(rgb if rgb.itemsize == 1 else rgb >> 8, colours)
    if np.ptp(rgb, axis=2).max() > (JPEG_NOISE if is_lossy else 0):
        raise Unusable(
            Message("it is a colour picture, and nothing says which colour is which label"),
            Message("save a grey or palette PNG, or give a label map such as --colour '#ff0000=1'"),
        )
    return np.asarray(rgb[..., rgb.shape[2] // 2])


def _labels_of_colours(rgb: NDArray[Any], colours: Colours) -> NDArray[np.int32]:
    labels = np.zeros(rgb.shape[:2], np.int32)
    known = ~rgb.any(axis=2)
    for colour, label in colours.items():
        has_colour = (rgb == colour).all(axis=2)
        labels[has_colour] = label
        known |= has_colour
    if known.all():
        return labels
    unknown = "#" + bytes(np.resize(rgb[~known][0], 3).tolist()).hex()
    cause = Message("it holds the colour {unknown}, which has no label", unknown=unknown)
    raise Unusable(cause, Message("add --colour '{unknown}=LABEL'", unknown=unknown))


def _refuse_jpeg_labels(grey: NDArray[Any]) -> None:
    """Only black and white survive JPEG. Cutting anything else in half would lose a class."""
    fix = Message("save it as PNG; or, to join all levels from one up, give that as --threshold")
    brightest = int(grey.max())
    if 0 < brightest <= JPEG_CUT:
        raise Unusable(
            Message(
                "it is a JPEG whose levels end at {brightest}, so it has no white",
                brightest=brightest,
            ),
            fix,
        )
    if np.count_nonzero((grey > JPEG_NOISE) & (grey < brightest - JPEG_NOISE)) < LEAST_FLAT_PIXELS:
        return
    height, width = grey.shape
    neighbours = [grey[y : y + height - 2, x : x + width - 2] for y, x in np.ndindex(3, 3)]
    highest = np.maximum.reduce(neighbours)
    lowest = np.minimum.reduce(neighbours)
    flat = highest[(highest - lowest <= FLAT_RANGE) & (lowest > JPEG_NOISE)]
    greys = flat[(flat < flat.max(initial=0) - JPEG_NOISE) | (flat < LEAST_JPEG_WHITE)]
    if len(greys) >= LEAST_FLAT_PIXELS:
        cause = Message(
            "it is a JPEG with a class at the grey level {median:.0f}", median=np.median(greys)
        )
        raise Unusable(Message("{cause}, and JPEG blurs classes into each other", cause=cause), fix)
