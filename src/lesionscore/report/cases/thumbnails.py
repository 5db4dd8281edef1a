"""`--images`, where there is no lesion to look at: one small picture of each whole case."""

import base64
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from lesionscore.errors import Failure, Problem, Unusable
from lesionscore.formats.scans import slices_of
from lesionscore.messages import Message
from lesionscore.progress import tracked
from lesionscore.report.cases.images import UNREADABLE, Images, files_of_cases

SIDE_PIXELS = 320
JPEG_QUALITY = 80


def thumbnail(path: Path) -> str:
    """A picture, or a volume's middle slice, as the address of a JPEG."""
    image = slices_of(path)
    middle = image.grid.size[2] // 2
    if image.one:
        values = image.one(middle)
    else:
        values = next(each for z, each in enumerate(image.in_order()) if z == middle)
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    darkest, brightest = np.percentile(values, [0.5, 99.5]).tolist()
    shares = ((values - darkest) / (brightest - darkest or 1)).clip(0, 1)
    picture = Image.fromarray(np.rint(shares * 255).astype(np.uint8))
    extent = np.array(picture.size) * image.grid.spacing[:2]
    width, height = np.maximum(extent / extent.max() * SIDE_PIXELS, 1).astype(int).tolist()
    file = BytesIO()
    picture.resize((width, height), Image.Resampling.LANCZOS).save(
        file, "JPEG", quality=JPEG_QUALITY
    )
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def add_thumbnails(
    images: Images, folder: Path, cases: pl.DataFrame, wanted: Iterable[str]
) -> None:
    """For each wanted case that has an image, and that is not known to be unfit."""
    rows = cases.filter(pl.col("case_id").is_in(list(set(wanted) - images.problems.keys())))
    files = files_of_cases(folder, rows)
    for case, path in tracked(files.items(), len(files), Message("Reading images")):
        try:
            images.thumbnails[case] = thumbnail(path)
        except (Unusable, Failure, OSError) as raised:
            error = raised if isinstance(raised, Unusable) else UNREADABLE
            images.problems[case] = Problem("schema", path.name, error.cause, error.fix, case=case)
