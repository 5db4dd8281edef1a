"""Pixel coordinates to mm (`units: px`)."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import polars as pl

from lesionscore.errors import Problem, Problems, Rejected
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.boxes import BOX, BOX_3D, POINT
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.manifests import PackageManifest, SubmissionManifest
from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.messages import Message
from lesionscore.tracks.base import Track

if TYPE_CHECKING:
    from lesionscore.inputs.contents import Package


def grid_of(text: str | None) -> Grid | None:
    """The grid that a cases table keeps as text."""
    return msgspec.json.decode(text, type=Grid) if text else None


def needs_scaling(manifest: PackageManifest | SubmissionManifest, track: Track) -> bool:
    """Whether a side's coordinates are pixels, and the track's are mm."""
    return manifest.units == "px" and track.units == "mm"


def index_maps(grid: Grid) -> dict[int, Floats]:
    """From a 3-D voxel index, and from a place on a 2-D image, to mm.

    A shape on a 2-D image counts from the corner of its first pixel.
    """
    scaled = grid.axes * grid.spacing
    in_plane = np.column_stack([np.diag(grid.spacing), np.zeros(3)])
    if grid.size[2] == 1:
        in_plane = np.column_stack([scaled, grid.to_world(np.array([-0.5, -0.5, 0]))])
    return {3: np.column_stack([scaled, grid.origin]), 2: in_plane[:2, [0, 1, 3]]}


def _maps_of(cases: pl.DataFrame, reference: pl.DataFrame) -> dict[int, Floats]:
    """For each case, the map of 3-D and of 2-D coordinates. It is NaN where a spacing is unknown.

    Where the reference mask has a header, pixels are indices of it. Elsewhere they are only scaled.
    """
    in_space = np.zeros((len(cases), 3, 4))
    in_space[:, range(3), range(3)] = cases.select("spacing_x", "spacing_y", "spacing_z").to_numpy()
    in_plane = in_space[:, :2][:, :, [0, 1, 3]]
    for case, grid in enumerate(map(grid_of, cases["grid"])):
        if grid and grid.placed:
            maps = index_maps(grid)
            in_space[case] = maps[3]
            if grid.size[2] == 1 or np.isnan(in_plane[case, 0, 0]):
                in_plane[case] = maps[2]
    # Where the reference has nothing to measure against, a false positive needs no spacing.
    is_free = ~cases["case_id"].is_in(reference["case_id"].implode()).to_numpy()
    for affine in (in_space, in_plane):
        affine[is_free] = np.nan_to_num(affine[is_free], nan=1.0)
    return {3: in_space, 2: in_plane}


def to_pixels(package: "Package", case: str, dimensions: int) -> Floats | None:
    """The affine map from a track's unit to that of a package's table. None without a spacing."""
    if not needs_scaling(package.manifest, package.track):
        return np.eye(dimensions, dimensions + 1)
    cases = package.cases.filter(case_id=case)
    affine = _maps_of(cases, cases)[dimensions][0]
    if np.isnan(affine).any():
        return None
    return np.linalg.inv(np.vstack([affine, np.eye(dimensions + 1)[-1]]))[:-1]


class Mover:
    """Maps the coordinates of one table, and remembers the rows that had no map."""

    def __init__(self, cases_of_rows: pl.Series, cases: pl.Series, maps: dict[int, Floats]) -> None:
        """`maps` has an affine map for each of the `cases`, by the number of dimensions."""
        places = pl.int_range(len(cases), eager=True)
        self._case = cases_of_rows.replace_strict(cases, places, return_dtype=pl.Int64).to_numpy()
        self._affines = maps
        self.unscaled = np.zeros(len(cases_of_rows), bool)

    def points(self, coordinates: Floats) -> Floats:
        affine = self._affines[coordinates.shape[1]][self._case]
        mapped = np.einsum("nij,nj->ni", affine[:, :, :-1], coordinates) + affine[:, :, -1]
        self.unscaled |= ~np.isnan(coordinates).any(axis=1) & np.isnan(mapped).any(axis=1)
        return np.asarray(mapped)

    def boxes(self, corners: Floats) -> Floats:
        low, high = (self.points(part) for part in np.hsplit(corners, 2))
        return np.hstack([np.minimum(low, high), np.maximum(low, high)])

    def polygon(self, row: int, text: str) -> str:
        affine = self._affines[2][self._case[row]]
        self.unscaled[row] |= np.isnan(affine).any()
        return json.dumps((json.loads(text) @ affine[:, :2].T + affine[:, 2]).tolist())


def moved(rows: pl.DataFrame, mover: Mover) -> pl.DataFrame:
    """Points, keypoints, boxes and polygons in another frame. Measurements stay as they are."""
    is_point = pl.col("geometry") == "point"

    def replaced(table: pl.DataFrame, names: Sequence[str], values: Floats) -> pl.DataFrame:
        mapped = pl.DataFrame(values, list(names), orient="row").fill_nan(None)
        return table.with_columns(pl.coalesce(mapped[name], name) for name in names)

    point = POINT if rows.filter(is_point)["z"].is_not_null().any() else POINT[:2]
    centres = rows.select(pl.when(is_point).then(pl.col(point))).to_numpy()
    rows = replaced(rows, point, mover.points(centres))
    for name in rows.columns:
        if name.startswith(ATTRIBUTE) and name.endswith(".x"):
            keypoint = [name[:-1] + axis for axis in POINT]
            rows = replaced(rows, keypoint, mover.points(rows.select(keypoint).to_numpy()))
    box = BOX_3D if rows["z_min"].is_not_null().any() else BOX
    rows = replaced(rows, box, mover.boxes(rows.select(box).to_numpy()))
    drawn = np.flatnonzero(rows["polygon"].is_not_null().to_numpy())
    if polygons := list(map(mover.polygon, drawn.tolist(), rows["polygon"].gather(drawn))):
        rows = rows.with_columns(rows["polygon"].clone().scatter(drawn, polygons))
    return rows


def in_mm(rows: pl.DataFrame, cases: pl.DataFrame, reference: pl.DataFrame) -> pl.DataFrame:
    """Rows in pixels, by each case's spacing or grid. Raises `Rejected` if one has neither."""
    mover = Mover(rows["case_id"], cases["case_id"], _maps_of(cases, reference))
    rows = moved(rows, mover)
    cause = Message("coordinates are in pixels, but the case has no spacing")
    fix = Message(
        "give spacing_x and spacing_y (and in 3-D spacing_z) in the package's cases table; or, "
        "for plain files, give the images with --like"
    )
    unscaled = rows["case_id"].filter(mover.unscaled).unique().sort()
    Problems(Problem("schema", "cases", cause, fix, case=case) for case in unscaled).raise_any()
    return rows


def is_scalable_on_every_lesion(
    rows: pl.DataFrame, cases: pl.DataFrame, reference: pl.DataFrame
) -> bool:
    """Whether `in_mm` would take such rows, on whichever cases they lie."""
    axes = pl.col("z", "z_min", rf"^{re.escape(ATTRIBUTE)}.*\.x$").is_null()
    kinds = rows.filter(pl.struct("geometry", axes).is_first_distinct()).drop("case_id")
    try:
        in_mm(kinds.join(reference.select("case_id").unique(), how="cross"), cases, reference)
    except Rejected:
        return False
    return True
