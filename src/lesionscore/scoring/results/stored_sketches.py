"""The sketches of outcome tables of format 1, which held one slice of each lesion."""

import json

import numpy as np
import polars as pl

from lesionscore.geometry.grid import MAX_SIDE, Grid
from lesionscore.geometry.mask import Mask
from lesionscore.geometry.sketch import sketch_of
from lesionscore.inputs.tables.units import grid_of


def with_current_sketches(rows: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """One side's rows, with each slice as a sketch that keeps only that slice."""
    if "sketch" not in rows.columns:
        return rows
    grids = dict(cases.select("case_id", "grid").iter_rows()) if "grid" in cases.columns else {}
    sketches = [
        text and _converted(text, grid_of(grids.get(case)))
        for case, text in rows.select("case_id", "sketch").iter_rows()
    ]
    return rows.with_columns(sketch=pl.Series(sketches, dtype=pl.String))


def _converted(text: str, grid: Grid | None) -> str:
    old = json.loads(text)
    z = old["z"]
    if grid is None or not np.allclose(grid.spacing[:2], old["spacing"]):
        size = (MAX_SIDE - 1, MAX_SIDE - 1, z + 1)
        grid = Grid.of_picture(size).with_spacing(tuple(old["spacing"]))
    masks = [
        Mask.from_runs(grid, np.insert(np.reshape(old[side], (-1, 3)), 0, z, axis=1))
        for side in ("own", "other")
    ]
    return sketch_of(masks, kept=np.array([[0, 0, z], [grid.size[0] - 1, grid.size[1] - 1, z]]))
