"""The first cases of a rule file: one hit, one false positive and one invalid case."""

import math

from lesionscore.authoring.templates import csv_text
from lesionscore.geometry.boxes import POINT
from lesionscore.matching.overlaps import box_columns
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack

Row = dict[str, object]
LEAST_SIDE = 10


def first_cases(track: Track) -> str:
    """A CSV table that holds under the track's rules, for its owner to add to."""
    if track.rules.findings:
        return _of_findings(track)
    side = LEAST_SIDE
    prediction: Row = {"side": "prediction"}
    # A confidence over 1 is the usual slip, but one track repairs it and another has none.
    is_mask_at_fault = True
    if isinstance(track, LesionTrack):
        side = max(side, math.ceil((2 * track.least_size) ** (1 / track.dimensions)))
        prediction["confidence"] = 0.9
        is_mask_at_fault = track.repairs_confidence
    far = math.ceil(3 * side + _longest_reach(track, side))
    lesion = _shape(track, 0, side)
    elsewhere = _shape(track, far, side)
    reference = {"side": "reference", **_size(track, side)}
    fault: Row = {"label": 0.5} if is_mask_at_fault else {"confidence": 90}
    why = (
        "a label must be a whole number" if is_mask_at_fault else "a confidence must be from 0 to 1"
    )
    rows = [
        {"example": "a hit", "expect": "hit", **reference, **lesion},
        {"example": "a hit", "expect": "hit", **prediction, **lesion, "note": "in the same place"},
        {"example": "a false positive", "expect": "missed", **reference, **lesion},
        {
            "example": "a false positive",
            "expect": "false_positive",
            **prediction,
            **elsewhere,
            "note": "far away",
        },
        {"example": "an invalid case", "expect": "missed", **reference, **lesion},
        {
            "example": "an invalid case",
            "expect": "invalid",
            **prediction,
            **lesion,
            **fault,
            "note": why,
        },
    ]
    given = [name for row in rows for name in row if name != "note"]
    return csv_text(list(dict.fromkeys(["example", "side", "expect", *given, "note"])), *rows)


def _of_findings(track: Track) -> str:
    """Of the first finding: a right answer, a wrong one, and one that cannot be read."""
    name, finding = next(iter(track.rules.findings.items()))
    classes = list(finding.classes)
    truth, right, wrong = (classes[0], *classes[:2]) if classes else ("1", "0.9", "0.1")
    if finding.kind == "measurement":
        right = truth
    examples = {
        "a right answer": (right, "hit", "hit"),
        "a wrong answer": (wrong, "missed", "missed"),
        "an invalid case": ("error", "missed", "invalid"),
    }
    rows: list[Row] = []
    for example, (answer, of_reference, of_prediction) in examples.items():
        rows += [
            {"example": example, "side": "reference", "expect": of_reference, name: truth},
            {"example": example, "side": "prediction", "expect": of_prediction, name: answer},
        ]
    return csv_text(list(dict.fromkeys(["example", "side", "expect", name, "note"])), *rows)


def _longest_reach(track: Track, side: int) -> float:
    hits = track.rules.matching.hit if track.rules.matching else []
    scale = {"distance": 1, "radius": side}
    return max(
        (scale.get(hit.measure, 0) * limit for hit in hits for limit in hit.limits), default=0
    )


def _size(track: Track, side: int) -> Row:
    if "point" not in track.geometries:
        return {}
    return {"diameter_px" if track.units == "px" else "diameter_mm": side}


def _shape(track: Track, x: int, side: int) -> Row:
    """A point, a box, or the block that a mask fills."""
    row: Row
    dimensions = track.dimensions if isinstance(track, LesionTrack) else 3
    if "point" in track.geometries:
        row = dict(zip(POINT[:dimensions], (x, 0, 0), strict=False))
    else:
        low = [x, 0, 0][:dimensions]
        row = dict(
            zip(box_columns(dimensions), [*low, *(start + side for start in low)], strict=True)
        )
    for name, attribute in track.rules.attributes.items():
        if attribute.kind == "name":
            row[name] = next(iter(attribute.classes), "lesion")
    return row
