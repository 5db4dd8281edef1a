"""COCO's annotation and result files."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from lesionscore.errors import Problem, Problems, Unusable, refusal
from lesionscore.formats.files import composed, read_text
from lesionscore.messages import Message
from lesionscore.spelling import folded

Id = int | float | str
NO_BOX = (math.nan,) * 4
# The last part of a DICOM UID is no extension.
FOLDER_OR_EXTENSION = re.compile(r"^.*[/\\]|\.[A-Za-z][A-Za-z0-9]*\s*$")
NOT_A_NUMBER = re.compile(r'("\w+")\s*:[\s\[\d.,eE+-]{0,400}?(-?Infinity|NaN)\b')
ROTATION = re.compile(rb'"rotation"\s*:\s*"?(-?\d{1,9}(\.\d+)?)')
NO_ATTRIBUTES = msgspec.Raw(b"null")
LEAST_BOXES_TO_TELL = 2
BOXES_TRIED = 200
MAX_COCO_BYTES = 2**30
MAX_BOX_REACH = 1e15  # of |x| + |y| + width + height


class Image(msgspec.Struct, gc=False):
    """One entry of `images`."""

    id: Id
    file_name: str | None = None
    width: float | None = None
    height: float | None = None


class Category(msgspec.Struct, gc=False):
    """One entry of `categories`: a class of objects."""

    id: Id
    name: str | None = None


class Box(msgspec.Struct, gc=False):
    """An annotation, or a detection with its `score`. `bbox` is (x, y, width, height)."""

    image_id: Id
    category_id: Id
    bbox: tuple[float, ...] | None = None
    area: float | None = None
    iscrowd: int | bool | None = 0
    score: float | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    attributes: msgspec.Raw = NO_ATTRIBUTES
    file_name: str | None = None

    @property
    def rotation(self) -> float:
        """In degrees. CVAT writes a rotated box upright, with this beside it."""
        if self.attributes is NO_ATTRIBUTES:
            return 0.0
        found = ROTATION.search(self.attributes)
        return float(found[1]) if found else 0.0

    @property
    def extent(self) -> tuple[float, ...]:
        """The `bbox` of a box that has passed `box_problems`. It is NaN where there is none."""
        return self.bbox or NO_BOX


class Dataset(msgspec.Struct):
    """An annotation file: the reference."""

    images: list[Image]
    categories: list[Category]
    annotations: list[Box]


class Wrapped(msgspec.Struct):
    """Detections under one of the keys that exporters use."""

    annotations: list[Box] | None = None
    predictions: list[Box] | None = None
    detections: list[Box] | None = None
    results: list[Box] | None = None
    images: list[Image] = []
    categories: list[Category] = []


def _decoded(path: Path, model: Any, encoding: str | None) -> Any:
    text = read_text(path, MAX_COCO_BYTES, encoding)
    try:
        return msgspec.json.decode(text, type=model, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        if "malformed" in str(error) and (bare := NOT_A_NUMBER.search(text)):
            cause = Message(
                "it holds {number} for {key}, which is not a number in JSON",
                number=bare[2],
                key=bare[1],
            )
            row = text.count("\n", 0, bare.start()) + 1
            fix = Message("leave that entry out, or give a number")
            raise refusal(path.name, cause, fix, row=row) from None
        raise refusal(
            path.name,
            Message("it is not COCO JSON ({error})", error=error),
            Message(
                "check that entry and the order of the files; to import results, add --reference"
            ),
        ) from None


def read_dataset(path: Path, encoding: str | None = None, *, boxed: bool = True) -> Dataset:
    """Read an annotation file. Rejects repeated ids, unknown images and impossible boxes."""
    dataset: Dataset = _decoded(path, Dataset, encoding)
    if not dataset.images:
        raise refusal(
            path.name, Message("it lists no image"), Message("list every image, empty ones too")
        )
    problems = Problems(box_problems(path, dataset.annotations, dataset, boxed=boxed))
    for kind, ids in (
        ("image", [image.id for image in dataset.images]),
        ("category", [entry.id for entry in dataset.categories]),
    ):
        problems += [
            Problem(
                "schema",
                path.name,
                Message("the {kind} id {key!r} is used twice", kind=kind, key=key),
                Message("give each its own id"),
            )
            for key, count in Counter(ids).items()
            if count > 1
        ]
    problems.raise_any()
    return dataset


def read_detections(
    path: Path, dataset: Dataset, encoding: str | None = None, *, boxed: bool = True
) -> list[Box]:
    """Read a result file, and check it against the reference `dataset`.

    Every detection needs a score. It needs a `bbox` too, unless `boxed` is false.
    """
    document = _decoded(path, list[Box] | Wrapped, encoding)
    boxes: list[Box]
    if isinstance(document, Wrapped):
        boxes = _only_list(path, document)
        _take_ids_of(dataset, path, document, boxes)
    else:
        boxes = document
        _take_file_names(path, dataset, boxes)
    problems = Problems(box_problems(path, boxes, dataset, boxed=boxed))
    for row, box in enumerate(boxes, 1):
        if box.score is None or math.isnan(box.score):
            problems.append(
                Problem("schema", path.name, Message("it has no score"), Message("add one"), row)
            )
    problems.raise_any()
    return boxes


def _only_list(path: Path, document: Wrapped) -> list[Box]:
    candidates = document.annotations, document.predictions, document.detections, document.results
    lists = [boxes for boxes in candidates if boxes is not None]
    if len(lists) != 1:
        raise refusal(
            path.name,
            Message("it does not hold one list of detections"),
            Message("save the list itself"),
        )
    return lists[0]


def _take_ids_of(reference: Dataset, path: Path, results: Wrapped, boxes: list[Box]) -> None:
    """Where results name their images or classes, the names pair them, and not the ids."""
    images = _ids_by_name(case_ids(results), case_ids(reference), str)
    theirs, ours = (
        {each.id: each.name or "" for each in side}
        for side in (results.categories, reference.categories)
    )
    classes = _ids_by_name(theirs, ours, folded)
    unknown = Problems()
    for row, box in enumerate(boxes if images or classes else (), 1):
        box.category_id = classes.get(box.category_id, box.category_id)
        if isinstance(key := images.get(box.image_id, box.image_id), Unpaired):
            cause = Message("the reference has no image {name!r}", name=str(key))
            unknown.append(
                Problem("unknown_case", path.name, cause, Message("correct the name"), row)
            )
        box.image_id = key
    unknown.raise_any()


def can_go_by_number(names: Mapping[int, str]) -> bool:
    """Whether no class has a name that could be taken for another's id.

    >>> can_go_by_number({1: "cyst", 2: "2"}), can_go_by_number({1: "0", 2: "1"})
    (True, False)
    """
    return all(name == str(key) or not name.isdecimal() for key, name in names.items())


def has_plain_ids(reference: Dataset) -> bool:
    """Whether no picture's name could be taken for another's id. The first one tells."""
    first = reference.images[0]
    name = _as_number(_case_of(first.file_name))
    return isinstance(name, str) or name == first.id


def _take_file_names(path: Path, reference: Dataset, boxes: list[Box]) -> None:
    """Ultralytics writes a picture's name as its id: as a number, if the name is one."""
    ids = {image.id for image in reference.images}
    if boxes and has_plain_ids(reference) and boxes[0].image_id in ids and not boxes[0].file_name:
        return
    id_of = {_as_number(name): key for key, name in case_ids(reference).items()}
    if not boxes or len(id_of) < len(ids) or all(name == key for name, key in id_of.items()):
        return
    if all(box.file_name for box in boxes):
        names = [_as_number(_case_of(box.file_name)) for box in boxes]
    elif {box.image_id for box in boxes} <= ids:
        _refuse_names_as_ids(path, reference, boxes, id_of)
        return
    else:
        names = [_as_number(composed(str(box.image_id))) for box in boxes]
    if set(names) <= id_of.keys():
        for box, name in zip(boxes, names, strict=True):
            box.image_id = id_of[name]


def _as_number(name: str) -> Id:
    return int(name) if re.fullmatch("[0-9]{1,30}", name) else name


def _refuse_names_as_ids(
    path: Path, reference: Dataset, boxes: list[Box], id_of: dict[Id, Id]
) -> None:
    """Each id could be an image's own or its file's name. Where the boxes lie tells which."""
    if not all(box.image_id in id_of for box in boxes):
        return
    objects = defaultdict(list)
    for each in reference.annotations:
        objects[each.image_id].append(each.extent)

    def lies_on_an_object(box: Box, image: Id) -> bool:
        sides = box.extent[2:] * 2
        return len(box.extent) == 4 and any(
            all(
                abs(ours - theirs) < side / 4
                for ours, theirs, side in zip(other, box.extent, sides, strict=False)
            )
            for other in objects[image]
        )

    likely = heapq.nlargest(BOXES_TRIED, boxes, key=lambda box: box.score or 0)
    by_id = sum(lies_on_an_object(box, box.image_id) for box in likely)
    by_name = sum(lies_on_an_object(box, id_of[box.image_id]) for box in likely)
    if by_name >= 5 * max(by_id, 1) and 2 * by_name >= min(len(likely), len(reference.annotations)):
        cause = Message(
            "its image ids look like the numbers in the pictures' file names, and not the "
            "reference's ids"
        )
        raise refusal(
            path.name, cause, Message("use the reference's ids, or give each result its file_name")
        )


class Unpaired(str):
    """The name of an image or a class that the reference lacks, in the place of its id."""


def _ids_by_name(
    theirs: dict[Id, str], ours: dict[Id, str], spelling: Callable[[str], str]
) -> dict[Id, Id]:
    """The reference's id for each of theirs. It is empty where the names cannot tell."""
    id_of = {spelling(name): key for key, name in ours.items() if name}
    names = {key: spelling(name) for key, name in theirs.items() if name}
    if len(id_of) < len(ours) or not id_of.keys() & set(names.values()):
        return {}
    return {key: id_of.get(name, Unpaired(theirs[key])) for key, name in names.items()}


def rotated_box(degrees: float) -> Unusable:
    """The refusal of a rotated box, where boxes are scored upright."""
    cause = Message(
        "a box has a rotation of {degrees:g}°, and boxes are scored upright", degrees=degrees
    )
    return Unusable(cause, Message("score them as polygons: `quick lesions --geometry polygon`"))


def refuse_corners(path: Path, boxes: list[Box], dataset: Dataset) -> None:
    """FIT-2: as width and height, most boxes leave their picture. As corners, none would."""
    images = {image.id: image for image in dataset.images}
    leaving = fitting = tried = 0
    for box in boxes[:: len(boxes) // BOXES_TRIED + 1]:
        width, height = images[box.image_id].width, images[box.image_id].height
        if box.bbox and width and height:
            x, y, third, fourth = box.bbox
            tried += 1
            leaving += x + third > width + 1 or y + fourth > height + 1
            fitting += x < third <= width + 1 and y < fourth <= height + 1
    if leaving >= LEAST_BOXES_TO_TELL and 2 * leaving > tried and fitting >= 0.95 * tried:
        cause = Message(
            "most of its boxes leave their picture: they look like two corners, and COCO takes a "
            "width and a height"
        )
        raise refusal(path.name, cause, Message("write [x, y, width, height]; or give --as-given"))


def _box_of_polygons(box: Box) -> tuple[float, ...] | None:
    """Some exporters leave the box out where there is an outline."""
    try:
        rings = msgspec.json.decode(box.segmentation, type=list[list[float]])
    except msgspec.DecodeError:
        return None
    xs, ys = ([number for ring in rings for number in ring[start::2]] for start in (0, 1))
    return (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)) if ys else None


def box_problems(
    path: Path, boxes: list[Box], dataset: Dataset, *, boxed: bool = True
) -> list[Problem]:
    """The problems of boxes on unknown images, impossible boxes and, if `boxed`, absent ones."""
    image_ids = {image.id for image in dataset.images}
    problems = []
    for row, box in enumerate(boxes, 1):
        if box.image_id not in image_ids:
            cause = Message("no image has the id {image_id!r}", image_id=box.image_id)
            fix = Message("use the reference's ids, and their type")
            problems.append(Problem("unknown_case", path.name, cause, fix, row))
        bbox = box.bbox = box.bbox or _box_of_polygons(box)
        if not bbox:
            if boxed:
                fix = Message("add [x, y, width, height]")
                problems.append(Problem("schema", path.name, Message("it has no bbox"), fix, row))
        elif not (
            len(bbox) == 4
            and bbox[2] >= 0
            and bbox[3] >= 0
            and abs(bbox[0]) + abs(bbox[1]) + bbox[2] + bbox[3] < MAX_BOX_REACH
        ):
            cause = Message("the box {bbox} is impossible", bbox=list(bbox))
            problems.append(
                Problem("schema", path.name, cause, Message("write [x, y, width, height]"), row)
            )
    return problems


def _case_of(file_name: str | None) -> str:
    return composed(FOLDER_OR_EXTENSION.sub("", file_name or "")).strip()


def case_ids(dataset: Dataset | Wrapped) -> dict[Id, str]:
    """Each image's file name without folder and extension. An image without one gets ""."""
    return {image.id: _case_of(image.file_name) for image in dataset.images}
