"""Boxes as MONAI's detection code writes them: a JSON list of images, each with its `box` list."""

from pathlib import Path

import msgspec
import numpy as np

from lesionscore.errors import Unusable, WrongUsage, blaming, refusal
from lesionscore.formats.documents import as_model, read_json
from lesionscore.formats.files import composed
from lesionscore.formats.mask_names import UNREAD, suffix_of
from lesionscore.geometry.arrays import Floats
from lesionscore.inputs.drafts.draft import DROP, Draft
from lesionscore.inputs.options import OF_POSITIONS
from lesionscore.matching.overlaps import box_columns
from lesionscore.messages import Message
from lesionscore.sources.base import Source, json_keys

# MONAI's names. c is a centre; w, h and d are sides; a letter that comes twice is both corners.
MODES = {3: ("cccwhd", "xyzxyz", "xxyyzz", "xyzwhd", "xyxyzz"), 2: ("ccwh", "xyxy", "xxyy", "xywh")}
BY_CENTRE, BY_CORNERS, BY_AXIS, BY_CORNER_AND_SIDES = range(4)


class Image(msgspec.Struct):
    """One image's boxes in a MONAI detection file."""

    image: str
    box: list[list[float]]
    label: list[int | str] | None = None
    score: list[float] | None = None
    label_scores: list[float] | None = None  # the name that MONAI's bundles use


def corners_of(boxes: Floats, mode: str) -> Floats:
    """Boxes in one of MONAI's modes, as their low and then their high corners.

    >>> corners_of(np.array([[10.0, 20, 30, 2, 4, 6]]), "cccwhd").tolist()
    [[9.0, 18.0, 27.0, 11.0, 22.0, 33.0]]
    """
    if mode == "xyxyzz":
        return boxes[:, [0, 1, 4, 2, 3, 5]]
    first, second = np.hsplit(boxes, 2)
    ways = {
        BY_CENTRE: (first - second / 2, first + second / 2),
        BY_CORNERS: (first, second),
        BY_AXIS: (boxes[:, ::2], boxes[:, 1::2]),
        BY_CORNER_AND_SIDES: (first, first + second),
    }
    return np.hstack(ways[MODES[first.shape[1]].index(mode)])


def fill(draft: Draft, source: Path) -> None:
    """The file does not state its box mode. Unless given, one is taken only if it alone fits."""
    images = _images(source, draft.reading.get("section"))
    is_ras = draft.reading.get("ras", False)
    if is_ras and "coordinates" in draft.reading:
        raise WrongUsage(Message("Give --ras or --coordinates, and not both."))
    boxes = [box for image in images for box in image.box]
    widths = {len(box) for box in boxes}
    if len(widths) > 1 or not widths <= {4, 6}:
        raise refusal(
            source.name,
            Message("its boxes are not all of 6 numbers, or all of 4"),
            Message("export it again"),
        )
    dimensions = max(widths, default=6) // 2
    with blaming(source.name):
        mode = _checked_mode(
            np.array(boxes).reshape(-1, 2 * dimensions), draft.reading.get("box_mode")
        )

    for image in images:
        name = composed(image.image.replace("\\", "/").rpartition("/")[2])
        suffix = suffix_of(name) or next(
            (each for each in UNREAD if name.lower().endswith(each)), ""
        )
        case = name[: len(name) - len(suffix)]
        with draft.problems.gathering(), blaming(source.name, case):
            draft.add_case(case, source.name)
            _add_boxes(
                draft,
                case,
                image,
                corners_of(np.array(image.box).reshape(-1, 2 * dimensions), mode),
                is_ras,
            )
    frame = Message("RAS, and turned into LPS") if is_ras else "LPS"
    draft.describe(
        Message(
            "Boxes are read as {mode} in {frame}. A case's id is its image's file name.",
            mode=mode,
            frame=frame,
        )
    )


def _images(source: Path, section: str | None) -> list[Image]:
    document = read_json(source)
    if isinstance(document, dict):
        sections = [name for name, part in document.items() if isinstance(part, list) and part]
        section = section or ("validation" if "validation" in sections else None)
        section = section or (sections[0] if len(sections) == 1 else None)
        if section not in document:
            raise WrongUsage(
                Message(
                    "Say which list of {source} to take, with --section: {sections}.",
                    source=source.name,
                    sections=", ".join(sections),
                )
            )
        document = document[section]
    return as_model(
        document,
        list[Image],
        source.name,
        Message("give each image its `image` and its `box` list"),
    )


def _checked_mode(boxes: Floats, mode: str | None) -> str:
    modes = MODES[boxes.shape[1] // 2]
    if mode and mode not in modes:
        raise WrongUsage(
            Message(
                "These boxes cannot be {mode}. Choose from {modes}.",
                mode=mode,
                modes=", ".join(modes),
            )
        )

    def fits(candidate: str) -> bool:
        low, high = np.hsplit(corners_of(boxes, candidate), 2)
        return bool((high > low).all())

    if mode or not len(boxes):
        return mode or modes[BY_CENTRE]
    # No number tells a corner with its sides from a centre with its sides, the tutorial's mode.
    fitting = [each for each in modes if each != modes[BY_CORNER_AND_SIDES] and fits(each)]
    if len(fitting) != 1:
        cause = Message(
            "its numbers could be read as {fitting}",
            fitting=Message(" or ").join(fitting) or Message("no box mode"),
        )
        raise Unusable(cause, Message("give --box-mode, from {modes}", modes=", ".join(modes)))
    return fitting[0]


def _add_boxes(draft: Draft, case: str, image: Image, corners: Floats, is_ras: bool) -> None:
    scores = image.score or image.label_scores
    dimensions = corners.shape[1] // 2
    if any(part and len(part) != len(corners) for part in (scores, image.label)):
        raise Unusable(
            Message("its lists of boxes, labels and scores differ in length"),
            Message("export it again"),
        )
    if scores and draft.is_reference:
        raise WrongUsage(Message("This file holds a model's scores. Name the model with --model."))
    if is_ras:
        low, high = np.hsplit(corners * np.tile([-1, -1, 1][:dimensions], 2), 2)
        corners = np.hstack([np.minimum(low, high), np.maximum(low, high)])
    for number, box in enumerate(corners.tolist()):
        meaning = draft.meaning(str(image.label[number])) if image.label else None
        if meaning != DROP:
            geometry = dict(zip(box_columns(dimensions), box, strict=True))
            draft.add_lesion(
                case, meaning, confidence=scores[number] if scores else None, **geometry
            )


SOURCE = Source(
    title=Message("MONAI's boxes"),
    recognises=lambda path: len(json_keys(path, "image", "box")) == 2,
    fill=fill,
    geometries=("box",),
    options=("section", "box_mode", "ras", "units", *OF_POSITIONS),
)
