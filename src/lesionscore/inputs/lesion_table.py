"""The lesions and bone tables of either side, typed and checked."""

import json
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from lesionscore.errors import Problem, Problems, Unusable
from lesionscore.formats.archives import inner_path
from lesionscore.formats.cells import Cells, as_json, as_number
from lesionscore.formats.tables import ROW, Table
from lesionscore.geometry.boxes import BOX
from lesionscore.inputs import schemas
from lesionscore.inputs.attribute_cells import given_columns, read_attribute
from lesionscore.tracks.base import Track

POINT = ("x", "y", "z")
STATUSES = {"pending": "待标注", "annotated": "已标注", "reviewed": "已审核"}
NEEDED = {"mask": "label or mask", "polygon": "polygon", "box": ", ".join(BOX), "point": "x, y, z"}
MAX_VERTICES = 100_000


def read_lesions(
    cells: Cells, track: Track, files: Collection[str], *, predicted: bool
) -> tuple[pl.DataFrame, Problems]:
    """The rows, and what spoils the whole table. Bad values are left in `cells.problems`."""
    kinds = track.predicted_geometry if predicted else track.reference_geometry
    _require_columns(cells, track, kinds, predicted=predicted)
    rows = pl.DataFrame(
        [
            cells.frame[ROW].alias("row"),
            cells.ids("case_id"),
            cells.ids("lesion_id"),
            *_geometry(cells, kinds),
        ]
    )
    columns = {
        "case_id": schemas.text(),
        "lesion_id": schemas.text(),
        "label": schemas.positive(pl.Int64),
    }
    columns |= {name: schemas.coordinate() for name in (*POINT, *BOX)}
    if predicted:
        rows = rows.with_columns(_confidences(cells, track))
        columns["confidence"] = schemas.probability(nullable=False)
    else:
        flags = (cells.flags(name).fill_null(False) for name in ("primary", "ignore"))
        rows = rows.with_columns(read_status(cells), *flags, cells.numbers("diameter_mm"))
        columns |= {"status": schemas.one_of(STATUSES), "diameter_mm": schemas.positive()}
    if "frame" in track.compared:
        rows = rows.with_columns(cells.integers("frame"))
        columns["frame"] = schemas.positive(pl.Int64, nullable=False, or_zero=True)
    for name, attribute in track.rules.delivered.items():
        if given := given_columns(cells, name) or (attribute.kind == "name" and [name]):
            rows = rows.with_columns(read_attribute(cells, name, attribute, predicted=predicted))
            columns |= schemas.attribute_columns(name, attribute, predicted=predicted)
            if predicted and attribute.kind in ("measurement", "keypoint"):
                keyed = cells.frame.select(
                    pl.any_horizontal(pl.col(given).is_not_null())
                ).to_series()
                rows = rows.with_columns(keyed.alias(f"has.{name}"))
    rows = rows.with_columns(geometry=_kind_of_geometry(kinds))
    checks = _row_checks(cells, track, kinds, files, predicted=predicted)
    return rows, schemas.validate(cells, rows, columns, checks, ["case_id", "lesion_id"])


def read_status(cells: Cells) -> pl.Series:
    return cells.classes(
        "status", {text: name for name, chinese in STATUSES.items() for text in (name, chinese)}
    )


def unreviewed(file: str, rows: pl.DataFrame) -> list[Problem]:
    return [
        Problem(
            "unreviewed_lesion",
            file,
            f"its status is {status or 'empty'}",
            "have it reviewed, or take it out",
            row,
            case,
        )
        for row, case, status in rows.filter(pl.col("status").ne_missing("reviewed"))
        .select("row", "case_id", "status")
        .iter_rows()
    ]


def _require_columns(cells: Cells, track: Track, kinds: Sequence[str], *, predicted: bool) -> None:
    own = ["status"] if not predicted else [] if track.repairs_confidence else ["confidence"]
    ways = {"mask": [["label"], ["mask"]], "polygon": [["polygon"]], "box": [list(BOX)]}
    ways["point"] = [[*POINT] if predicted else [*POINT, "diameter_mm"]]
    options = [way for kind in kinds for way in ways[kind]] or [[]]
    complete = [way for way in options if all(name in cells for name in way)]
    closest = (complete or sorted(options, key=lambda way: -sum(name in cells for name in way)))[0]
    cells.require("case_id", "lesion_id", *own, *closest, *track.compared)


def _confidences(cells: Cells, track: Track) -> list[pl.Series]:
    confidence = cells.numbers("confidence", lenient=track.repairs_confidence)
    repaired = ~confidence.is_between(0, 1).fill_null(False) & track.repairs_confidence
    return [confidence.set(repaired, 0.0), repaired.alias("repaired")]


def _geometry(cells: Cells, kinds: Sequence[str]) -> list[pl.Series]:
    """Every geometry column; those that the track has no use for are null."""
    unused = Cells(Table(cells.table.name, cells.frame.select(ROW)))

    def source(*users: str) -> Cells:
        return cells if set(users) & set(kinds) else unused

    return [
        *(source("point", "mask").numbers(name) for name in POINT),
        *(source("box").numbers(name) for name in BOX),
        source("polygon").parsed("polygon", _polygon, {"polygon": pl.String}).to_series(),
        source("mask").integers("label"),
        source("mask").parsed("mask", _mask_path, {"mask": pl.String}).to_series(),
    ]


def _mask_path(cell: str) -> list[str]:
    path = inner_path(cell)
    if path is None:
        raise Unusable("points outside its folder", "give a relative path without ..")
    return [path]


def _polygon(cell: str) -> list[str]:
    from lesionscore.geometry.polygons import of_vertices

    points = as_json(cell)
    if not isinstance(points, list) or not all(
        isinstance(point, list) and len(point) == 2 for point in points
    ):
        raise Unusable("is not a list of points", "write [[x, y], …]")
    vertices = np.array([[as_number(x), as_number(y)] for x, y in points])
    if (
        not 3 <= len(vertices) <= MAX_VERTICES
        or np.abs(vertices).max() > schemas.MAX_COORDINATE
        or not of_vertices(vertices).area
    ):
        raise Unusable(
            "encloses no area, or is past the limits",
            f"give 3 to {MAX_VERTICES:,} points that are not in line",
        )
    return [json.dumps(vertices.tolist())]


def _kind_of_geometry(kinds: Sequence[str]) -> pl.Expr:
    given = {
        "mask": pl.any_horizontal(pl.col("label", "mask").is_not_null()),
        "polygon": pl.col("polygon").is_not_null(),
        "box": pl.all_horizontal(pl.col(BOX).is_not_null()),
        "point": pl.all_horizontal(pl.col(POINT).is_not_null()),
    }
    return pl.coalesce(
        *(pl.when(given[kind]).then(pl.lit(kind)) for kind in kinds), pl.lit(None, pl.String)
    )


def _row_checks(
    cells: Cells, track: Track, kinds: Sequence[str], files: Collection[str], *, predicted: bool
) -> list[schemas.Check]:
    check, geometry = schemas.row_check, pl.col("geometry")
    unread = pl.col("row").is_in(
        [
            row
            for column, row in cells.unreadable
            if column in (*POINT, *BOX, "label", "mask", "polygon")
        ]
    )
    shared = (pl.len().over("case_id", "mask", "label") > 1) & (geometry == "mask")
    checks = [
        check(
            "the row",
            geometry.is_not_null() | unread,
            "has no whole geometry",
            f"give {'; or '.join(NEEDED[kind] for kind in kinds)}",
        ),
        check(
            "mask",
            pl.col("mask").is_in(list(files)),
            "is not in the folder",
            "add the file, or correct the path",
        ),
        check(
            "label",
            ~shared,
            "is the mask of another lesion too",
            "give each lesion its own label or mask",
        ),
    ]
    for low, high in (("x_min", "x_max"), ("y_min", "y_max")):
        checks.append(
            check(
                high,
                pl.col(high) - pl.col(low) > 1e-9,
                f"is not above {low}",
                "give two corners, not a width and height",
            )
        )
    counts = pl.lit(True) if predicted else ~pl.col("ignore")
    for name in set(track.compared) & track.rules.attributes.keys():
        checks.append(check(name, pl.col(name).is_not_null() | ~counts, "is empty", "fill it in"))
    if not predicted:
        checks.append(
            check(
                "diameter_mm",
                pl.col("diameter_mm").is_not_null() | (geometry != "point"),
                "is empty",
                "fill it in",
            )
        )
    return checks
