"""The measurement groups of a DICOM SR (TID 1500). No free text is taken from a file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.formats.dicom_files import without_identity
from lesionscore.geometry.arrays import Floats
from lesionscore.messages import Message

MAX_ITEMS = 200_000
MAX_DEPTH = 12
MEASUREMENT_GROUP = "125007"
FINDING = "121071"
DERIVATION = "121401"
SCORE_CODES = (
    "111012",
    "111047",
    "111013",
)  # certainty of finding; probability of cancer; certainty of impression
SCORE_WORDS = re.compile(
    r"(?i)certainty|probability|confidence|likelihood|^(ai |detection )?score$|置信度|概率"
)
DIAMETER_WORDS = re.compile(r"(?i)diameter|long axis|长径|直径")
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0}
POINTS_OF_SHAPE = {"CIRCLE": 2, "ELLIPSE": 4, "ELLIPSOID": 6}


@dataclass(frozen=True)
class Region:
    """A shape: on an `image`, in pixels from its corner; or else in the patient, in mm."""

    shape: str
    points: Floats
    image: str | None


@dataclass
class Group:
    """One finding."""

    name: str = "finding"
    regions: list[Region] = field(default_factory=list)
    segment: tuple[str, int] | None = None  # a SEG file's UID, and the segment's number there
    measurements: dict[str, float] = field(default_factory=dict)  # by a name that ends in its unit
    diameter_mm: float | None = None
    score: float | None = None


def groups_of(dataset: Any) -> list[Group]:
    """Raises `Unusable` for a report of another template, which would seem to have no finding."""
    template = [
        item.get("TemplateIdentifier") for item in dataset.get("ContentTemplateSequence", ())
    ]
    if "1500" not in template and _code(dataset) not in ("126000", "126001", "126002", "126003"):
        cause = Message("it is not a measurement report of the template TID 1500")
        raise Unusable(cause, Message("export the findings in that template, or as a table"))
    items = list(_below(dataset))
    return [_group(dataset, item) for item in items if _code(item) == MEASUREMENT_GROUP]


def _below(item: Any, depth: int = 0) -> Iterator[Any]:
    children = item.get("ContentSequence") or ()
    if depth > MAX_DEPTH or len(children) > MAX_ITEMS:
        cause = Message(
            "its content is nested over {depth} deep, or has over {items:,} items",
            depth=MAX_DEPTH,
            items=MAX_ITEMS,
        )
        raise Unusable(cause, Message("check the file"))
    for child in children:
        yield child
        yield from _below(child, depth + 1)


def _code(item: Any) -> str:
    return next(
        (str(code.get("CodeValue")) for code in item.get("ConceptNameCodeSequence", ())), ""
    )


def _meaning(codes: Any) -> str:
    return str(codes[0].get("CodeMeaning", "")) if codes else ""


def _group(dataset: Any, container: Any) -> Group:
    group = Group()
    of_measurements = []
    for item in container.get("ContentSequence") or ():
        kind = item.get("ValueType")
        if kind == "CODE" and _code(item) == FINDING:
            group.name = without_identity(dataset, _meaning(item.ConceptCodeSequence)) or group.name
        elif kind in ("SCOORD", "SCOORD3D"):
            group.regions.append(_region(item))
        elif kind == "IMAGE" and "ReferencedSegmentNumber" in (
            image := item.ReferencedSOPSequence[0]
        ):
            group.segment = str(image.ReferencedSOPInstanceUID), int(image.ReferencedSegmentNumber)
        elif kind == "NUM" and item.get("MeasuredValueSequence"):
            _add_measurement(group, item)
            of_measurements += [each for each in _below(item) if "GraphicData" in each]
    # A finding with no outline may still have the line that it was measured along.
    group.regions = group.regions or list(map(_region, of_measurements))
    return group


def _region(item: Any) -> Region:
    is_on_image = item.ValueType == "SCOORD"
    points = np.array(item.GraphicData, float).reshape(-1, 2 if is_on_image else 3)
    shape = str(item.GraphicType)
    if not (np.abs(points) < 1e6).all() or len(points) != POINTS_OF_SHAPE.get(
        shape, len(points) or 1
    ):
        raise Unusable(
            Message("a shape's points are not usable numbers"), Message("export it again")
        )
    images = [
        each.ReferencedSOPSequence[0] for each in _below(item) if each.get("ValueType") == "IMAGE"
    ]
    if any(int(each.get("ReferencedFrameNumber") or 1) > 1 for each in images):
        cause = Message("a shape lies on one frame of a multi-frame image, which is not read")
        raise Unusable(cause, Message("export it in the patient's coordinates (SCOORD3D)"))
    uid = str(images[0].ReferencedSOPInstanceUID) if images else ""
    return Region(shape, points, uid if is_on_image else None)


def _add_measurement(group: Group, item: Any) -> None:
    measured = item.MeasuredValueSequence[0]
    value = float(measured.NumericValue)
    unit = str(measured.MeasurementUnitsCodeSequence[0].CodeValue)
    name = _meaning(item.ConceptNameCodeSequence)
    if group.score is None and (_code(item) in SCORE_CODES or SCORE_WORDS.search(name)):
        group.score = value / 100 if unit == "%" else value
        return
    if unit in MM_PER_UNIT:
        value *= MM_PER_UNIT[unit]
        unit = "mm"
        if DIAMETER_WORDS.search(name):
            group.diameter_mm = max(value, group.diameter_mm or 0)
    derived = (
        _meaning(each.get("ConceptCodeSequence"))
        for each in _below(item)
        if _code(each) == DERIVATION
    )
    words = [name, *derived, unit if unit.isalnum() and unit != "1" else ""]
    group.measurements[re.sub(r"\W+", "_", " ".join(words)).strip("_").lower()] = value
