"""A finding as cells of a lesions table, in that table's own units."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from lesionscore.formats.table_edits import Cell, as_text
from lesionscore.geometry.boxes import POINT
from lesionscore.geometry.mask import Mask
from lesionscore.inputs.contents import Package
from lesionscore.inputs.tables.lesion_table import STATUSES
from lesionscore.inputs.tables.units import to_pixels
from lesionscore.review.outlines import Outline, Point
from lesionscore.review.records import Value
from lesionscore.rules.model import Rules
from lesionscore.tracks.lesions import as_lesion_track

Cells = dict[str, Cell]
YES_AND_NO = {"true": "是", "false": "否"}


def in_table_units(package: Package, case: str, point: Point | list[float]) -> list[float]:
    """The table may have pixels, where the viewer has mm."""
    axes = as_lesion_track(package.track).dimensions
    affine = to_pixels(package, case, axes)
    assert affine is not None, "an answer is refused where the case has no scale"
    return [round(value, 4) for value in (affine @ np.array([*point[:axes], 1])).tolist()]


def outline_cells(package: Package, case: str, geometry: str, outline: Outline) -> Cells:
    """Of a point or a box. A diameter is never in pixels if the track is in mm."""
    if geometry == "point":
        cells: Cells = dict(zip(POINT, in_table_units(package, case, outline.centre), strict=False))
        return cells | {f"diameter_{package.track.units}": outline.diameter}
    corners = np.sort([in_table_units(package, case, each) for each in outline.corners], axis=0)
    return {
        f"{axis}_{end}": value
        for end, corner in zip(("min", "max"), corners.tolist(), strict=True)
        for axis, value in zip(POINT, corner, strict=False)
    }


def polygon_cell(package: Package, case: str, ring: list[list[float]]) -> str:
    """From its vertices in the track's unit."""
    return json.dumps([in_table_units(package, case, vertex) for vertex in ring])


def value_cells(values: dict[str, Value], columns: list[str]) -> Cells:
    """A class may have a column of its own, such as `signs.Spiculation`. Those are emptied."""
    cells: Cells = {name: None for name in columns if name.partition(".")[0] in values}
    for name, value in values.items():
        cells[name] = (";".join(value) or "[]") if isinstance(value, list) else value or None
    return cells


def in_own_words(cells: Cells, table: pl.DataFrame, rules: Rules) -> Cells:
    """A column that is written in Chinese stays so, and can still be filtered in Excel."""
    worded = dict(cells)
    for name in (each for each in cells if each in table.columns and cells[each] is not None):
        written = "".join(table[name].drop_nulls().unique())
        attribute = rules.attributes.get(name)
        if written.isascii() or not (attribute or name in ("primary", "status")):
            continue
        words = (
            {"true": "恶性", "false": "良性"}
            if "性" in written and name == "malignant"
            else YES_AND_NO
        )
        words = STATUSES | words | (attribute.classes if attribute else {})
        if not isinstance(cell := cells[name], float):
            worded[name] = "、".join(words.get(part) or part for part in as_text(cell).split(";"))
    return worded


def own_mask_cells(folder: Path, name: str, mask: Mask) -> Cells:
    """Write a lesion's own mask into a folder of labels."""
    from lesionscore.formats.itk_volumes import write_labels

    grid = mask.grid
    ending = ".nii.gz" if grid.placed else ".png" if grid.size[2] == 1 else ".tif"
    file = f"lesion_masks/{name}{ending}"
    write_labels(folder / file, mask.labelled())
    return {"mask": file, "label": None}
