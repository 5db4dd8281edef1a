"""LabelMe's JSON files, one a picture."""

import base64
import math
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import msgspec
import shapely
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from lesionscore.errors import Unusable, blaming
from lesionscore.formats.documents import as_model, read_json
from lesionscore.formats.files import composed
from lesionscore.formats.masks import naming_damage
from lesionscore.formats.pictures import open_picture
from lesionscore.geometry.polygons import of_mask
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.messages import Message
from lesionscore.sources.base import Source, files_in, json_keys, source_files
from lesionscore.sources.drawings import Drawing, DrawingWriter, polygon_of
from lesionscore.tracks.base import WHOLE_MAPS

BACKGROUND = "_background_"
FLAT = ("point", "points", "line", "linestrip")


class Shape(msgspec.Struct):
    """One shape in a LabelMe file."""

    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    mask: str | None = None
    score: float | None = None


class Picture(msgspec.Struct, rename="camel"):
    """A LabelMe file: one picture's size and shapes."""

    shapes: list[Shape]
    image_width: int | None = None
    image_height: int | None = None


def fill(draft: Draft, source: Path) -> None:
    """Fill the draft from a LabelMe file, or a folder of them. Each file is a case."""
    writer = DrawingWriter(draft)
    for path in source_files(source, ".json"):
        case = composed(path.stem).strip()
        with draft.problems.gathering(), blaming(path.name, case):
            picture = as_model(
                read_json(path), Picture, path.name, Message("give a file that LabelMe saved")
            )
            draft.add_case_file(case, path.name)
            size = picture.image_width, picture.image_height
            writer.add(case, size, _drawings(picture.shapes, path))
    writer.close()
    draft.describe(
        Message(
            "Shapes with one label and one group id are one lesion. A picture without a JSON file "
            "is no case."
        )
    )


def _drawings(shapes: list[Shape], path: Path) -> list[Drawing]:
    """As LabelMe draws them: in order, so a background shape erases what came before it."""
    drawings: dict[object, Drawing] = {}
    for number, shape in enumerate(shapes):
        area = _area(shape, path)
        if shape.label == BACKGROUND:
            drawings |= {
                key: replace(drawing, shape=drawing.shape.difference(area), is_box=False)
                for key, drawing in drawings.items()
                if drawing.shape.intersection(area).area
            }
            continue
        key = number if shape.group_id is None else (shape.label, shape.group_id)
        if earlier := drawings.get(key):
            drawings[key] = replace(earlier, shape=earlier.shape.union(area), is_box=False)
        else:
            drawings[key] = Drawing(shape.label, area, shape.shape_type == "rectangle", shape.score)
    return list(drawings.values())


def _area(shape: Shape, path: Path) -> BaseGeometry:
    kind = shape.shape_type or "polygon"
    points = shape.points
    outline = polygon_of(points)
    if kind in FLAT:
        return shapely.MultiPoint(points) if kind == "point" else shapely.Polygon()
    if kind in ("polygon", "oriented_rectangle", "rotation"):
        return outline
    if kind == "rectangle" and len(points) in (2, 4):
        return shapely.box(*shapely.MultiPoint(points).bounds)
    if kind == "circle" and len(points) == 2:
        return shapely.Point(points[0]).buffer(math.dist(*points), quad_segs=64)
    if kind == "mask" and shape.mask and points:
        with naming_damage(path), open_picture(BytesIO(base64.b64decode(shape.mask))) as voxels:
            return translate(
                of_mask(voxels.labels().select()), round(points[0][0]), round(points[0][1])
            )
    raise Unusable(
        Message(
            "the shape {label!r} is a {kind} with {count} points, which is not read",
            label=shape.label,
            kind=kind,
            count=len(points),
        ),
        Message("draw it as a polygon"),
    )


SOURCE = Source(
    title=Message("LabelMe's shapes"),
    recognises=lambda path: any(json_keys(file, "shapes") for file in files_in(path, ".json")),
    fill=fill,
    geometries=("polygon", "box", "mask", "point", WHOLE_MAPS),
    units="px",
)
