"""The structures of a DICOM RTSTRUCT. Only their names and their contours are taken."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.formats.dicom_files import without_identity
from lesionscore.geometry.arrays import Floats
from lesionscore.messages import Message
from lesionscore.spelling import folded

MAX_STRUCTURES = 2000
MAX_POINTS = 30_000_000
MAX_COORDINATE = 1e5
CONTOUR_DATA = 0x30060050
CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")


@dataclass
class Roi:
    """One structure. Its points are in mm, in LPS."""

    name: str
    frame_of_reference: str
    contours: list[Floats] = field(default_factory=list)
    points: list[Floats] = field(default_factory=list)
    is_renamed: bool = False
    lines: int = 0  # how many of its contours are open


def rois_of(dataset: Any) -> list[Roi]:
    """In the order of the file. The patient's name and id are taken out of each name."""
    if "StructureSetROISequence" not in dataset or "ROIContourSequence" not in dataset:
        cause = Message("it is not a whole RTSTRUCT: it lists no structures")
        raise Unusable(cause, Message("export it again"))
    rois = {}
    for item in dataset.StructureSetROISequence:
        number = int(item.ROINumber)
        stated = str(item.get("ROIName") or "").strip()
        name = without_identity(dataset, stated)
        frame = str(item.get("ReferencedFrameOfReferenceUID", ""))
        rois[number] = Roi(name or f"structure_{number}", frame, is_renamed=name != stated)
    uses = Counter(folded(roi.name) for roi in rois.values())
    for number, roi in rois.items():
        if roi.is_renamed and uses[folded(roi.name)] > 1:
            roi.name += f"_{number}"
    total = 0
    for item in dataset.ROIContourSequence:
        roi = rois[int(item.ReferencedROINumber)]
        for contour in item.get("ContourSequence") or ():
            points = _points(contour)
            total += len(points)
            if contour.ContourGeometricType == "POINT":
                roi.points += list(points)
            elif contour.ContourGeometricType not in CLOSED:
                roi.lines += 1
            elif len(points) > 2:
                roi.contours.append(points)
        if total > MAX_POINTS or len(rois) > MAX_STRUCTURES:
            cause = Message(
                "it has over {structures:,} structures or {points:,} points",
                structures=MAX_STRUCTURES,
                points=MAX_POINTS,
            )
            raise Unusable(cause, Message("export fewer structures at a time"))
    return list(rois.values())


def _points(contour: Any) -> Floats:
    """From the stored text. pydicom would make an object of each number, at ten times the cost."""
    stored = contour.get_item(CONTOUR_DATA).value or b""
    numbers = stored.rstrip(b"\0 ").split(b"\\") if isinstance(stored, bytes) and stored else stored
    points = np.array(list(map(float, numbers))).reshape(-1, 3)
    is_whole = len(points) == int(contour.get("NumberOfContourPoints") or len(points))
    if not (is_whole and (np.abs(points) < MAX_COORDINATE).all()):
        cause = Message("a contour lacks points, or they are not usable numbers")
        raise Unusable(cause, Message("export it again"))
    return points
