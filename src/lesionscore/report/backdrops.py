"""Crops of the user's images, to draw outlines over."""

import base64
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image, ImageSequence

from lesionscore.errors import Unusable, blaming, refusal
from lesionscore.formats.mask_names import PICTURES, masks_in, suffix_of
from lesionscore.formats.masks import open_voxels
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.units import grid_of
from lesionscore.progress import tracked
from lesionscore.report.browser import Backdrop, Drawing
from lesionscore.scoring.result import Result

MAX_CROPS = 2000
SIDE_PIXELS = 192
MARGIN, LEAST_SIDE_MM = 2.5, 30.0


def backdrops_for(
    folder: Path, result: Result, rows: pl.DataFrame, shapes: list[Drawing | None]
) -> dict[int, Backdrop]:
    """For every reference lesion and the most confident false positives, by the row's place."""
    assert result.outcomes
    files = {
        case.removesuffix("_0000"): path for case, path in masks_in(folder).items()
    } | masks_in(folder)
    cases = {row["case_id"]: row for row in result.outcomes.cases.iter_rows(named=True)}
    if not files.keys() & cases.keys():
        raise refusal(
            folder, "no image is named as a case", "name each <case_id>.nii.gz, .png and so on"
        )
    wanted = rows.filter(
        pl.col("task") == "lesion",
        (pl.col("side") == "reference") | (pl.col("outcome") == "fp"),
        pl.col("case_id").is_in(list(files)),
    )
    wanted = wanted.sort(pl.col("side") != "reference", maintain_order=True).head(MAX_CROPS)
    groups, crops = wanted.partition_by("case_id"), {}
    for own in tracked(groups, len(groups), "Cropping images"):
        case = cases[own["case_id"][0]]
        with blaming(files[case["case_id"]].name):
            array, grid = _read(files[case["case_id"]], case)
        own_grid, common = (grid_of(case["grid"]) or grid, result.summary.provenance.common_spacing)
        for place, size in own.select("place", "size").iter_rows():
            if shape := shapes[place]:
                is_respaced = common and not np.allclose(
                    shape.get("spacing", own_grid.spacing[:2]), own_grid.spacing[:2]
                )
                scored = own_grid.respaced(tuple(common)) if common and is_respaced else own_grid
                crops[place] = _crop(array, grid, scored, shape, size)
    return crops


def _read(path: Path, case: dict[str, Any]) -> tuple[np.ndarray, Grid]:
    if suffix_of(path.name) in PICTURES:
        try:
            with Image.open(path) as picture:
                array = np.array(
                    [
                        np.array(
                            page.convert(
                                "F" if len(page.getbands()) == 1 and page.mode != "P" else "L"
                            )
                        )
                        for page in ImageSequence.Iterator(picture)
                    ]
                )
        except (OSError, ValueError, Image.DecompressionBombError):
            raise Unusable("it is not a readable picture", "export it again") from None
        own = grid_of(case["grid"])
        spacing = (case["spacing_x"], case["spacing_y"]) if case["spacing_x"] else None
        return array, own if own and own.size == array.shape[::-1] else Grid.of_picture(
            array.shape[::-1]
        ).with_spacing(spacing)
    with open_voxels(path) as voxels:
        return np.concatenate([piece.astype(np.float32) for piece in voxels.pieces]).reshape(
            voxels.grid.size[::-1]
        ), voxels.grid


def _extent(shape: Drawing, size: float | None) -> Floats:
    """Points that the view must hold."""
    if shape.get("own"):
        y, first, end = np.reshape(shape["own"] + shape["other"], (-1, 3)).T
        return np.asarray(
            np.column_stack([np.append(first, end), np.append(y, y + 1)]) * shape["spacing"]
        )
    if "point" in shape and "box" not in shape:
        return np.asarray(np.array(shape["point"][:2]) + np.array([[-0.5], [0.5]]) * (size or 0))
    return np.vstack(shape["rings"]) if "rings" in shape else np.reshape(shape["box"], (2, 2))


def _crop(
    array: np.ndarray, grid: Grid, scored: Grid, shape: Drawing, size: float | None
) -> Backdrop:
    extent = _extent(shape, size)
    side = max(
        MARGIN * float(np.ptp(extent, axis=0).max()),
        LEAST_SIDE_MM if "point" in shape and not shape.get("own") else 0,
    )
    corner = (extent.min(axis=0) + extent.max(axis=0) - side) / 2
    plane = (
        corner + (np.indices((SIDE_PIXELS,) * 2)[::-1].reshape(2, -1).T + 0.5) * side / SIDE_PIXELS
    )
    if shape.get("own"):
        on_mask = np.column_stack([plane / shape["spacing"] - 0.5, np.full(len(plane), shape["z"])])
        index = (
            grid.to_index(scored.to_world(on_mask))
            if scored.placed
            else on_mask * np.divide(grid.size, scored.size)
        )
    else:
        index = grid.to_index(
            np.column_stack(
                [
                    plane,
                    np.full(len(plane), shape["point"][2] if "point" in shape else grid.origin[2]),
                ]
            )
        )
    whole = np.rint(index).astype(int)
    inside = ((whole >= 0) & (whole < grid.size)).all(axis=1)
    values, grey = (
        np.nan_to_num(array[tuple(whole[inside].T[::-1])]),
        np.zeros(len(plane), np.uint8),
    )
    if len(values):
        low, high = np.percentile(values, [1, 99])
        grey[inside] = ((values - low) / (high - low or 1)).clip(0, 1) * 255
    buffer = BytesIO()
    Image.fromarray(grey.reshape(SIDE_PIXELS, -1)).save(buffer, "JPEG", quality=80)
    return {
        "view": [*corner.round(3).tolist(), round(side, 3)],
        "jpeg": base64.b64encode(buffer.getvalue()).decode(),
    }
