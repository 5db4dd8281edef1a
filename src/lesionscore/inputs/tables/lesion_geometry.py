"""The geometry columns of a lesions table: which are needed, and how to read and check them."""

import json
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from lesionscore.errors import Problem, Problems, Unusable, refusal
from lesionscore.formats.archives import inner_path
from lesionscore.formats.cells import Cells, as_json, as_number
from lesionscore.formats.tables import ROW, Table
from lesionscore.geometry.arrays import ROUNDING_SLACK
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.inputs.tables import schemas
from lesionscore.matching.overlaps import box_columns
from lesionscore.messages import COMMA, Message, joined
from lesionscore.tracks.lesions import LesionTrack

MAX_VERTICES = 100_000
SLICES = ("slice", "slice_index", "slice_number")
TURNS = ("angle", "rotation")
GEOMETRY_COLUMNS = (*POINT, *BOX_3D, "polygon", "label", "mask")


def has_values(cells: Cells, column: str) -> bool:
    """Whether a column holds anything. In a table without rows, whether it is there."""
    if column not in cells:
        return False
    return cells.frame.is_empty() or bool((cells.frame[column].fill_null("") != "").any())


def fitted_to_table(track: LesionTrack, cells: Cells) -> LesionTrack:
    """A task whose rule file leaves its dimensions open takes those of its table."""
    is_box = "box" in track.reference_geometry
    has_depth = has_values(cells, "z_min" if is_box else "z")
    return track.with_dimensions(3 if has_depth else 2)


class GeometryColumns:
    """The ways in which one side of a track may give a lesion's shape."""

    def __init__(self, track: LesionTrack, *, predicted: bool) -> None:
        self._track = track
        self._kinds = track.predicted_geometry if predicted else track.reference_geometry
        self._point = POINT[: track.dimensions]
        self._box = box_columns(track.dimensions)
        self.needs_diameters = "point" in self._kinds and track.needs_diameters and not predicted

    def required(self, cells: Cells) -> Sequence[str]:
        """The columns of the way that the table comes closest to."""
        ways: dict[str, list[Sequence[str]]] = {
            "mask": [["label"], ["mask"]],
            "polygon": [["polygon"]],
            "box": [self._box],
            "point": [[*self._point, "diameter_mm"] if self.needs_diameters else self._point],
        }
        options = [way for kind in self._kinds for way in ways[kind]]
        complete = [way for way in options if all(name in cells for name in way)]
        if complete:
            return complete[0]
        return max(options, key=lambda way: sum(name in cells for name in way), default=[])

    def refuse_depth(self, cells: Cells) -> None:
        """Shapes on different slices would be scored as if they lay on one."""
        is_turned = (
            cells.numbers(name, lenient=True).abs().sum() > 0 for name in TURNS if name in cells
        )
        if "box" in self._kinds and any(is_turned):
            cause = Message("its boxes have an angle, and boxes are scored upright")
            raise refusal(
                cells.table.name, cause, Message("give each as a polygon, in a task of polygons")
            )
        if self._track.dimensions == 3 or cells.frame.is_empty():
            return
        dropped = ["z_min", "z_max"]
        if not self._track.has_frames:
            dropped.append("frame")
            dropped += [
                name for name in SLICES if name in cells and cells.frame[name].n_unique() > 1
            ]
            if "mask" not in self._kinds and cells.numbers("z", lenient=True).abs().sum() > 0:
                dropped.append("z")
        fix = Message("give both sides the same dimensions; 3-D lesions need a 3-D task")
        Problems(
            Problem(
                "schema",
                cells.table.name,
                Message("it has {name}, but these lesions are 2-D", name=name),
                fix,
            )
            for name in dropped
            if has_values(cells, name)
        ).raise_any()

    def read(self, cells: Cells) -> list[pl.Series]:
        """Every geometry column. Those that the track has no use for are null."""
        used: set[str] = set()
        if "mask" in self._kinds:
            used |= {*POINT, "label", "mask"}
        for kind, names in (("point", self._point), ("box", self._box), ("polygon", ["polygon"])):
            if kind in self._kinds:
                used.update(names)
        nothing = Cells(Table(cells.table.name, cells.frame.select(ROW)))
        source = {name: cells if name in used else nothing for name in GEOMETRY_COLUMNS}
        return [
            *(source[name].numbers(name, unit=self._track.units) for name in (*POINT, *BOX_3D)),
            source["polygon"].parsed("polygon", polygon_in, {"polygon": pl.String}).to_series(),
            source["label"].integers("label"),
            source["mask"].parsed("mask", _mask_path, {"mask": pl.String}).to_series(),
        ]

    def kind(self) -> pl.Expr:
        """The first kind of geometry that a row gives whole."""
        is_given = {
            "mask": pl.any_horizontal(pl.col("label", "mask").is_not_null()),
            "polygon": pl.col("polygon").is_not_null(),
            "box": pl.all_horizontal(pl.col(self._box).is_not_null()),
            "point": pl.all_horizontal(pl.col(self._point).is_not_null()),
        }
        kinds = (pl.when(is_given[kind]).then(pl.lit(kind)) for kind in self._kinds)
        return pl.coalesce(*kinds, pl.lit(None, pl.String))

    def checks(self, cells: Cells, files: Collection[str]) -> list[schemas.Check]:
        """The checks across a row's geometry columns."""
        check = schemas.row_check
        geometry = pl.col("geometry")
        needed: dict[str, Sequence[str]] = {
            "mask": [Message("label or mask")],
            "polygon": ["polygon"],
            "box": self._box,
            "point": self._point,
        }
        give = joined(Message("; or "), (joined(COMMA, needed[kind]) for kind in self._kinds))
        reported = [row for column, row in cells.unreadable if column in GEOMETRY_COLUMNS]
        is_whole = geometry.is_not_null() | pl.col("row").is_in(reported)
        is_shared = (pl.len().over("case_id", "mask", "label") > 1) & (geometry == "mask")
        is_in_folder = pl.col("mask").is_in(list(files))
        checks = [
            check(
                Message("the row"),
                is_whole,
                Message("has no whole geometry"),
                Message("give {give}", give=give),
            ),
            check(
                "mask",
                is_in_folder,
                Message("is not in the folder"),
                Message("add the file, or correct the path"),
            ),
            check(
                "label",
                ~is_shared,
                Message("is the mask of another lesion too"),
                Message("give each lesion its own label or mask"),
            ),
        ]
        for axis in self._point if "box" in self._kinds else ():
            low = f"{axis}_min"
            high = f"{axis}_max"
            rises = pl.col(high) - pl.col(low) > ROUNDING_SLACK
            fix = Message("give two corners, not a width and height")
            checks.append(check(high, rises, Message("is not above {low}", low=low), fix))
        if self.needs_diameters:
            has_size = pl.col("diameter_mm").is_not_null() | (geometry != "point")
            checks.append(
                check("diameter_mm", has_size, Message("is empty"), Message("fill it in"))
            )
        return checks


def _mask_path(cell: str) -> list[str]:
    path = inner_path(cell)
    if path is None:
        raise Unusable(
            Message("points outside its folder"), Message("give a relative path without ..")
        )
    return [path]


def polygon_in(cell: str) -> list[str]:
    """A cell's polygon, in one spelling. Raises `Unusable` if it is none."""
    from lesionscore.geometry.polygons import MAX_CROSSINGS, crosses_itself_often, of_vertices

    points = as_json(cell)
    is_list = isinstance(points, list)
    if not is_list or not all(isinstance(point, list) and len(point) == 2 for point in points):
        raise Unusable(Message("is not a list of points"), Message("write [[x, y], …]"))
    vertices = np.array([[as_number(x), as_number(y)] for x, y in points])
    if 3 <= len(vertices) <= MAX_VERTICES and crosses_itself_often(vertices):
        raise Unusable(
            Message("crosses itself over {max_crossings} times", max_crossings=MAX_CROSSINGS),
            Message("list its points in their order"),
        )
    if (
        not 3 <= len(vertices) <= MAX_VERTICES
        or np.abs(vertices).max() > schemas.MAX_COORDINATE
        or not of_vertices(vertices).area
    ):
        fix = Message(
            "give 3 to {max_vertices:,} points that are not in line", max_vertices=MAX_VERTICES
        )
        raise Unusable(Message("encloses no area, or is past the limits"), fix)
    return [json.dumps(vertices.tolist())]
