"""COCO annotations as a package, and COCO results as a submission."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import shapely
from shapely.geometry.base import BaseGeometry

from lesionscore.errors import Unusable, WrongUsage, blaming
from lesionscore.formats.coco import (
    Box,
    Id,
    can_go_by_number,
    case_ids,
    read_dataset,
    read_detections,
    refuse_corners,
)
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.options import place
from lesionscore.messages import Message
from lesionscore.sources.base import Source, json_keys
from lesionscore.sources.drawings import Drawing, DrawingWriter, of_run_lengths, polygon_of
from lesionscore.spelling import folded
from lesionscore.tracks.base import WHOLE_MAPS

# What `quick coco` needs of an annotation, beside its box.
STATED_AREA, PLACE_IN_FILE = "coco_area", "coco_place"


def recognises(path: Path) -> bool:
    """Annotations, or a list of results."""
    keys = json_keys(path, "image_id", "category_id", "categories", "case_id")
    return bool(keys) and "case_id" not in keys


def fill(draft: Draft, source: Path) -> None:
    """Fill the draft from COCO annotations or results.

    A results file names neither images nor classes, so it needs the `annotations`.
    """
    reference = place(draft.reading, "annotations")
    encoding = draft.reading.get("encoding")
    dataset = read_dataset(reference or source, encoding, boxed=False)
    writer = DrawingWriter(draft)
    names = {category.id: category.name or str(category.id) for category in dataset.categories}
    draft.class_ids = {key: name for key, name in names.items() if isinstance(key, int)}
    boxes: dict[Id, dict[int, Box]] = defaultdict(dict)
    boxes_only = draft.track.geometries == ("box",)
    keeps_more = boxes_only and draft.is_reference and not draft.is_stored
    if reference:
        source_boxes = read_detections(source, dataset, encoding, boxed=False)
        names_its_classes = b'"categories"' in source.read_bytes()
        if not names_its_classes and can_go_by_number(draft.class_ids):
            names |= _numbers_in_the_map(draft, {box.category_id for box in source_boxes})
            draft.class_numbers = {name: str(key) for key, name in draft.class_ids.items()}
    else:
        source_boxes = dataset.annotations
    if not draft.reading.get("as_given"):
        refuse_corners(source, source_boxes, dataset)
    for at, box in enumerate(source_boxes):
        boxes[box.image_id][at] = box
    stems = list(case_ids(dataset).values())
    by_name = all(stems) and len(set(stems)) == len(stems)
    draft.describe(
        Message(
            "A case's id is its image's {value}.", value=Message("file name") if by_name else "id"
        )
    )
    for image, stem in zip(dataset.images, stems, strict=True):
        case = stem if by_name else str(image.id)
        with draft.problems.gathering(), blaming(source.name, case):
            draft.add_case(case, source.name)
            draft.image_ids[case] = image.id
            drawings = [
                _drawing(
                    box,
                    names.get(box.category_id, str(box.category_id)),
                    {STATED_AREA: box.area, PLACE_IN_FILE: at} if keeps_more else {},
                    boxes_only=boxes_only,
                )
                for at, box in boxes[image.id].items()
            ]
            drawings = [
                writer.turned(drawing, box.rotation) if drawing.is_box else drawing
                for drawing, box in zip(drawings, boxes[image.id].values(), strict=True)
            ]
            writer.add(case, (int(image.width or 0), int(image.height or 0)), drawings)
    writer.close()


def _numbers_in_the_map(draft: Draft, used: set[Id]) -> dict[Id, str]:
    """Results have only numbers, so a map may name those in the place of the reference's names."""
    numbers: dict[Id, str] = {key: str(key) for key in draft.class_ids if str(key) in draft.names}
    if unclear := sorted(draft.names_for_both_sides.intersection(numbers.values())):
        raise WrongUsage(
            Message(
                "--map names the id {number}, which both sides have. To renumber the predictions, "
                "give --prediction-map. To rename a class on both sides, give its name.",
                number=unclear[0],
            )
        )
    renumbered = [str(key) for key in used if str(key) in draft.names]
    if 2 * len(renumbered) <= len(used):
        return numbers
    taken = {folded(draft.mapped(each)) for each in renumbered}
    unmapped = used - numbers.keys()
    for key, name in draft.class_ids.items():
        if key in unmapped and draft.mapped(name) == name and folded(name) in taken:
            raise WrongUsage(
                Message(
                    "The map renumbers most classes, but not {number}, which would be read as "
                    "{name} too. Add {number}=CLASS, or {number}=drop.",
                    number=key,
                    name=name,
                )
            )
    return numbers


def _drawing(box: Box, name: str, columns: dict[str, Any], *, boxes_only: bool) -> Drawing:
    outline = None if boxes_only and box.bbox else json.loads(bytes(box.segmentation))
    shape: BaseGeometry = shapely.Polygon()
    if isinstance(outline, dict):
        shape = _from_run_lengths(outline)
    elif isinstance(outline, list) and outline:
        rings = outline if isinstance(outline[0], list) else [outline]
        shape = shapely.union_all([polygon_of(ring) for ring in rings])
    # Exporters write an outline with no points where there is only a box.
    is_box = shape.area == 0
    if is_box:
        if not box.bbox:
            raise Unusable(
                Message("an annotation has neither a bbox nor a segmentation"), Message("add one")
            )
        x, y, width, height = box.bbox
        shape = shapely.box(x, y, x + width, y + height)
    return Drawing(name, shape, is_box, box.score, bool(box.iscrowd), columns)


def _from_run_lengths(encoded: dict[str, Any]) -> BaseGeometry:
    counts = encoded.get("counts")
    size = encoded.get("size")
    height, width = size if isinstance(size, list) and len(size) == 2 else (0, 0)
    return of_run_lengths(_unpacked(counts) if isinstance(counts, str) else counts, height, width)


def _unpacked(text: str) -> list[int]:
    """Decode COCO's compressed run lengths.

    Each length is a signed number in 5-bit digits, lowest first. From the fourth on, it is
    the difference from the length two places before.

    >>> _unpacked("231O")
    [2, 3, 1, 2]
    """
    lengths: list[int] = []
    digits: list[int] = []
    for code in (ord(character) - 48 for character in text):
        digits.append(code & 31)
        has_more_digits = code & 32
        if not has_more_digits:
            value = sum(digit << (5 * place) for place, digit in enumerate(digits))
            sign = code >> 4
            value -= sign << (5 * len(digits))
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            digits = []
    return lengths


SOURCE = Source(
    title=Message("COCO's files"),
    recognises=recognises,
    fill=fill,
    geometries=("box", "polygon", "mask", WHOLE_MAPS),
    options=("annotations",),
    units="px",
)
