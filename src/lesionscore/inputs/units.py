"""Pixel coordinates to mm (`units: px`)."""

import json

import msgspec
import numpy as np
import polars as pl

from lesionscore.errors import Problem, Problems
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.boxes import BOX
from lesionscore.geometry.grid import Grid


def grid_of(text: str | None) -> Grid | None:
    return msgspec.json.decode(text, type=Grid) if text else None


def _affines(cases: pl.DataFrame) -> tuple[Floats, Floats]:
    """For each case, the 3×4 maps of points and of outlines; NaN where a spacing is unknown.

    Where the reference mask has a header, a point is a voxel index of it, and an outline on a 2-D
    image counts from the corner of its first pixel. Elsewhere pixels are only scaled.
    """
    points = np.zeros((len(cases), 3, 4))
    points[:, range(3), range(3)] = cases.select("spacing_x", "spacing_y", "spacing_z").to_numpy()
    outlines = points.copy()
    for case, grid in enumerate(map(grid_of, cases["grid"])):
        if grid and grid.placed:
            points[case] = np.column_stack([grid.axes * grid.spacing, grid.origin])
            if grid.size[2] == 1:
                outlines[case] = np.column_stack(
                    [grid.axes * grid.spacing, grid.to_world(np.array([-0.5, -0.5, 0]))]
                )
            elif np.isnan(outlines[case, 0, 0]):
                outlines[case, :, :3] = np.diag(grid.spacing)
    return points, outlines[:, :2][:, :, [0, 1, 3]]


def in_mm(rows: pl.DataFrame, cases: pl.DataFrame, reference: pl.DataFrame) -> pl.DataFrame:
    """Points, keypoints, boxes and polygons in mm. Measurements are in mm already, as their names say."""
    places = cases.select("case_id").with_row_index()
    case = (
        rows.select("case_id")
        .join(places, "case_id", "left", maintain_order="left")["index"]
        .to_numpy()
    )
    points, outlines = _affines(cases)
    # Where the reference has nothing to measure against, a false positive needs no spacing.
    free = ~cases["case_id"].is_in(reference["case_id"].implode()).to_numpy()
    points[free], outlines[free] = (
        np.nan_to_num(affine[free], nan=1.0) for affine in (points, outlines)
    )
    unscaled = np.zeros(len(rows), bool)

    def mapped(affine: Floats, coordinates: Floats) -> Floats:
        result = np.einsum("nij,nj->ni", affine[case, :, :-1], coordinates) + affine[case, :, -1]
        unscaled[~np.isnan(coordinates).any(axis=1) & np.isnan(result).any(axis=1)] = True
        return np.asarray(result)

    def columns(names: list[str], values: Floats) -> pl.DataFrame:
        return pl.DataFrame(values, names, orient="row").fill_nan(None)

    for prefix in [
        "",
        *(name[:-1] for name in rows.columns if name.endswith(".x") and name != "has.x"),
    ]:
        names = [prefix + axis for axis in "xyz"]
        own = (
            rows.select(pl.when(pl.col("geometry") == "point").then(pl.col(names)))
            if not prefix
            else rows.select(names)
        )
        converted = columns(names, mapped(points, own.to_numpy()))
        rows = rows.with_columns(pl.coalesce(converted[name], name) for name in names)
    corners = [mapped(outlines, rows.select(names).to_numpy()) for names in (BOX[:2], BOX[2:])]
    rows = rows.with_columns(
        columns(list(BOX), np.hstack([np.minimum(*corners), np.maximum(*corners)]))
    )
    drawn = np.flatnonzero(rows["polygon"].is_not_null().to_numpy())
    unscaled[drawn] |= np.isnan(outlines[case[drawn]]).any(axis=(1, 2))
    Problems(
        Problem(
            "schema",
            "cases",
            "coordinates are in pixels, but the case has no spacing",
            "give spacing_x and spacing_y (and spacing_z for points) in the package's cases table",
            case=name,
        )
        for name in rows["case_id"].filter(unscaled).unique().sort()
    ).raise_any()
    polygons = [
        json.dumps((json.loads(text) @ affine[:, :2].T + affine[:, 2]).tolist())
        for text, affine in zip(rows["polygon"].gather(drawn), outlines[case[drawn]], strict=True)
    ]
    return rows.with_columns(rows["polygon"].clone().scatter(drawn, polygons)) if polygons else rows
