"""CVAT's XML for images: one file that holds every picture."""

from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely.affinity import scale, translate
from shapely.geometry.base import BaseGeometry

from lesionscore.errors import Unusable, blaming, refusal
from lesionscore.formats.coco import FOLDER_OR_EXTENSION
from lesionscore.formats.files import composed
from lesionscore.formats.xml_files import number_in, read_xml, root_tag
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.options import Reading
from lesionscore.messages import Message
from lesionscore.rules.task import Geometry, Units
from lesionscore.sources.base import Source, files_in, source_files
from lesionscore.sources.drawings import Drawing, DrawingWriter, box_of, of_run_lengths, polygon_of
from lesionscore.spelling import folded
from lesionscore.tracks.base import WHOLE_MAPS

SCORES = ("score", "confidence")


def recognises(path: Path) -> bool:
    """An export is a zip, with the file beside a folder of the pictures."""
    return any(root_tag(file) == "annotations" for file in files_in(path, ".xml")[:3])


def outline(source: Path, reading: Reading) -> tuple[Geometry, Units]:
    """The richest kind of shape that it has."""
    roots = (read_xml(path, reading.get("encoding")) for path in source_files(source, ".xml"))
    tags = {shape.tag for root in roots for shape in root.findall("image/*")}
    units: Units = "mm" if reading.get("spacing") else "px"
    if tags & {"polygon", "ellipse", "mask"}:
        return "polygon", units
    return "point" if "points" in tags and "box" not in tags else "box", units


def fill(draft: Draft, source: Path) -> None:
    """Each picture is a case. An attribute of a shape is taken if the track has one of its name."""
    writer = DrawingWriter(draft)
    for path in source_files(source, ".xml"):
        root = read_xml(path, draft.reading.get("encoding"))
        if root.find("track") is not None or root.tag != "annotations":
            cause = Message("it is not in the format “CVAT for images”")
            raise refusal(path.name, cause, Message("export it in that format"))
        for image in root.findall("image"):
            case = composed(FOLDER_OR_EXTENSION.sub("", image.get("name", ""))).strip()
            with draft.problems.gathering(), blaming(path.name, case):
                draft.add_case(case, path.name)
                width, height = (
                    int(number_in(image.get(side), side)) for side in ("width", "height")
                )
                shapes = [each for each in image if each.tag != "tag"]
                drawings = [_drawing(draft, writer, each) for each in shapes]
                writer.add(
                    case, (width, height), [part for each in drawings for part in _parts(each)]
                )
        if tags := len(root.findall("image/tag")):
            draft.notes.append(Message("{count} tags of whole pictures are left out.", count=tags))
    writer.close()


def _parts(drawing: Drawing) -> list[Drawing]:
    """CVAT keeps the points that were set in one go as one shape."""
    if drawing.shape.geom_type != "MultiPoint":
        return [drawing]
    return [replace(drawing, shape=point) for point in shapely.get_parts(drawing.shape)]


def _drawing(draft: Draft, writer: DrawingWriter, entry: Element) -> Drawing:
    attributes = {folded(each.get("name", "")): each.text for each in entry.findall("attribute")}
    score = next(filter(None, [entry.get("score"), *map(attributes.get, SCORES)]), None)
    columns = {
        name: attributes[folded(name)]
        for name in draft.track.rules.delivered
        if folded(name) in attributes and name != draft.class_column
    }
    confidence = number_in(score, "score") if score else None
    drawing = Drawing(
        entry.get("label", ""), _shape(entry), entry.tag == "box", confidence, columns=columns
    )
    return writer.turned(drawing, number_in(entry.get("rotation", "0"), "rotation"))


def _shape(entry: Element) -> BaseGeometry:
    def numbers(*names: str) -> list[float]:
        return [number_in(entry.get(name), name) for name in names]

    def listed(name: str) -> list[float]:
        return [number_in(part, name) for part in entry.get(name, "").replace(";", ",").split(",")]

    if entry.tag == "box":
        return box_of(*numbers("xtl", "ytl", "xbr", "ybr"))
    if entry.tag == "polygon":
        return polygon_of(listed("points"))
    if entry.tag == "points" and len(listed("points")) % 2 == 0:
        return shapely.MultiPoint(np.reshape(listed("points"), (-1, 2)))
    if entry.tag == "polyline":
        return shapely.Polygon()
    if entry.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return scale(shapely.Point(x, y).buffer(1, quad_segs=64), across, down)
    if entry.tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        # COCO's runs go down the columns, and these along the rows.
        turned = of_run_lengths(listed("rle"), width, height)
        return translate(shapely.transform(turned, lambda points: points[:, ::-1]), left, top)
    cause = Message("it has a {kind}, which is not read", kind=entry.tag[:40])
    raise Unusable(cause, Message("draw it as a polygon"))


SOURCE = Source(
    title=Message("CVAT's XML"),
    recognises=recognises,
    fill=fill,
    geometries=("box", "polygon", "mask", "point", WHOLE_MAPS),
    units="px",
    outline=outline,
)
