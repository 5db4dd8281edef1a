"""A small example of the plain files that a track takes."""

from pathlib import Path

import numpy as np
import polars as pl

from lesionscore.authoring.templates import example_tables
from lesionscore.formats.archives import write_zip
from lesionscore.formats.files import listing
from lesionscore.formats.tables import write_csv
from lesionscore.hosting.column_roles import TITLES
from lesionscore.language import SOURCE_LANGUAGE, Words
from lesionscore.report.vocabulary import class_title, subject_title
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack

CASES = ("001", "002")


def _write_masks(track: Track, folder: Path) -> None:
    import SimpleITK as sitk

    from lesionscore.formats.itk_volumes import write_image

    is_flat = isinstance(track, LesionTrack) and (track.dimensions == 2 or track.units == "px")
    folder.mkdir()
    for shift, case in enumerate(CASES):
        voxels = np.zeros((16, 64, 64), np.uint8)
        voxels[4:12, 20 + 8 * shift : 36 + 8 * shift, 24:40] = 1
        image = sitk.GetImageFromArray(voxels[8] if is_flat else voxels)
        write_image(folder / f"{case}.{'png' if is_flat else 'nii.gz'}", image)


def _table(track: Track, row: dict[str, object], say: Words) -> pl.DataFrame:
    """Its last case has no lesion. In another language, it has the headers that the site knows."""
    row.pop("status", None)
    if say.language != SOURCE_LANGUAGE:
        for name in row.keys() & track.rules.attributes.keys():
            row[name] = class_title(track.rules, name, str(row[name]), say)
    rows = pl.DataFrame([row, {"case_id": CASES[1]}])
    if say.language == SOURCE_LANGUAGE:
        return rows
    return rows.rename(
        lambda name: say(TITLES[name]) if name in TITLES else subject_title(name, say)
    )


def write_example(track: Track, folder: Path, say: Words, *, predicted: bool) -> Path:
    """A table, or a zip of masks, in an empty folder."""
    name = say("example")
    tables = example_tables(track, predicted=predicted)
    if not track.takes_label_maps and "lesions" not in tables:
        rows = pl.DataFrame([tables["cases"]]).drop("status", strict=False)
        write_csv(folder / f"{name}.csv", rows)
        return folder / f"{name}.csv"
    row = tables.get("lesions")
    if row and "label" not in row:
        write_csv(folder / f"{name}.csv", _table(track, row, say))
        return folder / f"{name}.csv"
    _write_masks(track, folder / "masks")
    write_zip(folder / f"{name}.zip", name, listing(folder / "masks"))
    return folder / f"{name}.zip"
