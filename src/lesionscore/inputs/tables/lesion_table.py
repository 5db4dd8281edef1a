"""A table of lesions, of either side and any task, typed and checked."""

from collections.abc import Collection

import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.tables import MAX_PROBLEMS, ROW
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.inputs.tables import schemas
from lesionscore.inputs.tables.attribute_cells import given_columns, read_attribute
from lesionscore.inputs.tables.lesion_geometry import GeometryColumns
from lesionscore.matching.columns import ATTRIBUTE, HAS_KEY
from lesionscore.messages import Message
from lesionscore.tracks.lesions import LesionTrack

STATUSES = {"pending": "待标注", "annotated": "已标注", "reviewed": "已审核"}


def read_lesions(
    cells: Cells, track: LesionTrack, files: Collection[str], *, predicted: bool
) -> tuple[pl.DataFrame, Problems]:
    """The rows, and what spoils the whole table. Bad values are left in `cells.problems`."""
    geometry = GeometryColumns(track, predicted=predicted)
    if track.units == "px" and not predicted and "point" in track.reference_geometry:
        _take_diameters_in_pixels(cells)
    geometry.refuse_depth(cells)
    cells.require(*_required(track, predicted=predicted), *geometry.required(cells))

    ids = cells.frame[ROW].alias("row"), cells.ids("case_id"), cells.ids("lesion_id")
    rows = pl.DataFrame([*ids, *geometry.read(cells)]).with_columns(geometry=geometry.kind())
    columns = {"case_id": schemas.text(), "lesion_id": schemas.text()}
    columns |= {name: schemas.coordinate() for name in (*POINT, *BOX_3D)}
    columns["label"] = schemas.positive(pl.Int64)
    if predicted:
        rows = rows.with_columns(_confidences(cells, track))
        columns["confidence"] = schemas.probability(nullable=False)
    else:
        flags = (cells.flags(name).fill_null(False) for name in ("primary", "ignore"))
        rows = rows.with_columns(read_status(cells), *flags, cells.numbers("diameter_mm"))
        columns |= {"status": schemas.one_of(STATUSES), "diameter_mm": schemas.positive()}
    if track.has_frames:
        rows = rows.with_columns(cells.integers("frame"))
        columns["frame"] = schemas.positive(pl.Int64, nullable=False, or_zero=True)

    for name, attribute in track.rules.delivered.items():
        given = given_columns(cells, name)
        if not given and attribute.kind != "name":
            continue
        values = read_attribute(cells, name, attribute, predicted=predicted)
        rows = rows.with_columns(series.alias(ATTRIBUTE + series.name) for series in values)
        columns |= schemas.attribute_schema(name, attribute, predicted=predicted)
        if predicted and attribute.kind in ("measurement", "keypoint"):
            has_key = cells.frame.select(pl.any_horizontal(pl.col(given).is_not_null()))
            rows = rows.with_columns(has_key.to_series().alias(HAS_KEY + name))

    checks = geometry.checks(cells, files)
    if name_of_class := track.class_attribute:
        has_class = pl.col(ATTRIBUTE + name_of_class).is_not_null()
        is_fine = has_class if predicted else has_class | pl.col("ignore")
        checks.append(
            schemas.row_check(name_of_class, is_fine, Message("is empty"), Message("fill it in"))
        )
    return rows, schemas.validate(cells, rows, columns, checks, ["case_id", "lesion_id"])


def _take_diameters_in_pixels(cells: Cells) -> None:
    if "diameter_px" in cells:
        rows = cells.frame.drop("diameter_mm", strict=False)
        cells.frame = rows.rename({"diameter_px": "diameter_mm"})
    elif "diameter_mm" in cells:
        cause = Message("it has diameter_mm, but the task is in pixels")
        raise refusal(cells.table.name, cause, Message("give diameter_px, or use a task in mm"))


def read_status(cells: Cells) -> pl.Series:
    """The review status, in English or Chinese."""
    spellings = {text: name for name, chinese in STATUSES.items() for text in (name, chinese)}
    return cells.classes("status", spellings)


def unreviewed(file: str, rows: pl.DataFrame) -> list[Problem]:
    """A problem for each row that is not reviewed."""
    waiting = rows.filter(pl.col("status").ne_missing("reviewed")).head(MAX_PROBLEMS)
    fix = Message("have it reviewed, or take it out")
    return [
        Problem(
            "unreviewed_lesion",
            file,
            Message("its status is {status}", status=status or Message("empty")),
            fix,
            row,
            case,
        )
        for row, case, status in waiting.select("row", "case_id", "status").iter_rows()
    ]


def _required(track: LesionTrack, *, predicted: bool) -> list[str]:
    names = ["case_id", "lesion_id"]
    if not predicted:
        names.append("status")
    elif not track.repairs_confidence:
        names.append("confidence")
    if track.class_attribute:
        names.append(track.class_attribute)
    if track.has_frames:
        names.append("frame")
    return names


def _confidences(cells: Cells, track: LesionTrack) -> list[pl.Series]:
    confidence = cells.shares("confidence", lenient=track.repairs_confidence)
    is_repaired = ~confidence.is_between(0, 1).fill_null(False) & track.repairs_confidence
    return [confidence.set(is_repaired, 0.0), is_repaired.alias("repaired")]
