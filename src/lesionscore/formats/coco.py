"""COCO's annotation and result files."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.documents import MAX_JSON_BYTES
from lesionscore.formats.files import read_text

Id = int | float | str
NO_BOX = (math.nan,) * 4


class Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str | None = None
    width: float | None = None
    height: float | None = None


class Category(msgspec.Struct, gc=False):
    id: Id
    name: str | None = None


class Box(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float] = NO_BOX
    area: float | None = None
    iscrowd: int | bool = 0
    score: float | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")


class Dataset(msgspec.Struct):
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
    try:
        return msgspec.json.decode(
            read_text(path, MAX_JSON_BYTES, encoding), type=model, strict=False
        )
    except (msgspec.DecodeError, RecursionError) as error:
        raise refusal(
            path.name,
            f"it is not COCO JSON ({error})",
            "check that entry and the order of the files; to import results, add --reference",
        ) from None


def read_dataset(path: Path, encoding: str | None = None) -> Dataset:
    dataset: Dataset = _decoded(path, Dataset, encoding)
    if not dataset.images:
        raise refusal(path.name, "it lists no image", "list every image, empty ones too")
    problems = Problems(box_problems(path, dataset.annotations, dataset))
    for kind, ids in (
        ("image", [image.id for image in dataset.images]),
        ("category", [entry.id for entry in dataset.categories]),
    ):
        problems += [
            Problem(
                "schema", path.name, f"the {kind} id {key!r} is used twice", "give each its own"
            )
            for key, count in Counter(ids).items()
            if count > 1
        ]
    problems.raise_any()
    return dataset


def read_detections(
    path: Path, dataset: Dataset, encoding: str | None = None, *, boxed: bool = True
) -> list[Box]:
    """Without `boxed`, a detection may have a segmentation alone."""
    found = _decoded(path, list[Box] | Wrapped, encoding)
    lists = (
        [found]
        if isinstance(found, list)
        else [part for part in msgspec.structs.astuple(found)[:4] if part is not None]
    )
    if len(lists) != 1:
        raise refusal(path.name, "it does not hold one list of detections", "save the list itself")
    if isinstance(found, Wrapped):
        _check_same_ids(path, found, dataset)
    boxes: list[Box] = lists[0]
    unscored = (
        row for row, box in enumerate(boxes, 1) if box.score is None or box.score != box.score
    )
    Problems(
        [
            *box_problems(path, boxes, dataset, boxed=boxed),
            *(Problem("schema", path.name, "it has no score", "add one", row) for row in unscored),
        ]
    ).raise_any()
    return boxes


def _check_same_ids(path: Path, own: Wrapped, reference: Dataset) -> None:
    """A file with its own lists may number the same names differently."""

    def ids(source: Wrapped | Dataset) -> dict[str, Id]:
        images = {
            f"the image {image.file_name}": image.id for image in source.images if image.file_name
        }
        return images | {
            f"the class {entry.name}": entry.id for entry in source.categories if entry.name
        }

    theirs = ids(reference)
    Problems(
        Problem(
            "schema",
            path.name,
            f"{name} has the id {key!r}, but {theirs[name]!r} in the reference",
            "use the reference's ids",
        )
        for name, key in ids(own).items()
        if theirs.get(name, key) != key
    ).raise_any()


def box_problems(
    path: Path, boxes: list[Box], dataset: Dataset, *, boxed: bool = True
) -> list[Problem]:
    images, problems = {image.id for image in dataset.images}, []
    for row, box in enumerate(boxes, 1):
        x, y, width, height = box.bbox
        if box.image_id not in images:
            problems.append(
                Problem(
                    "unknown_case",
                    path.name,
                    f"no image has the id {box.image_id!r}",
                    "use the reference's ids, and their type",
                    row,
                )
            )
        if box.bbox is NO_BOX:
            problems += [
                Problem("schema", path.name, "it has no bbox", "add [x, y, width, height]", row)
            ] * boxed
        elif not (width >= 0 and height >= 0 and abs(x) + abs(y) + width + height < 1e15):
            problems.append(
                Problem(
                    "schema",
                    path.name,
                    f"the box {list(box.bbox)} is impossible",
                    "write [x, y, width, height]",
                    row,
                )
            )
    return problems
