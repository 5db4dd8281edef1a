"""COCO's annotation and result files."""

import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.files import composed, read_text
from lesionscore.messages import Message

Id = int | float | str
NO_BOX = (math.nan,) * 4
# The last part of a DICOM UID is no extension.
FOLDER_OR_EXTENSION = re.compile(r"^.*[/\\]|\.[A-Za-z][A-Za-z0-9]*\s*$")
NOT_A_NUMBER = re.compile(r'("\w+")\s*:[\s\[\d.,eE+-]{0,400}?(-?Infinity|NaN)\b')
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
        _check_same_ids(path, document, dataset)
    else:
        boxes = document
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


def _check_same_ids(path: Path, results: Wrapped, reference: Dataset) -> None:
    """Reject results that give an image or a class another id than the reference does."""

    def ids(source: Wrapped | Dataset) -> dict[str, Id]:
        images = {
            Message("the image {file_name}", file_name=image.file_name): image.id
            for image in source.images
            if image.file_name
        }
        return images | {
            Message("the class {entry}", entry=entry.name): entry.id
            for entry in source.categories
            if entry.name
        }

    reference_ids = ids(reference)
    Problems(
        Problem(
            "schema",
            path.name,
            Message(
                "{name} has the id {key!r}, but {reference_id!r} in the reference",
                name=name,
                key=key,
                reference_id=reference_ids[name],
            ),
            Message("use the reference's ids"),
        )
        for name, key in ids(results).items()
        if reference_ids.get(name, key) != key
    ).raise_any()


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
            len(bbox) == 4 and bbox[2] >= 0 and bbox[3] >= 0 and sum(map(abs, bbox)) < MAX_BOX_REACH
        ):
            cause = Message("the box {bbox} is impossible", bbox=list(bbox))
            problems.append(
                Problem("schema", path.name, cause, Message("write [x, y, width, height]"), row)
            )
    return problems


def case_ids(dataset: Dataset) -> dict[Id, str]:
    """Each image's file name without folder and extension. An image without one gets ""."""
    return {
        image.id: composed(FOLDER_OR_EXTENSION.sub("", image.file_name or "")).strip()
        for image in dataset.images
    }
