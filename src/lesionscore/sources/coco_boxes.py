"""COCO's boxes with its own ids, areas and order, which pycocotools' figures depend on.

A draft keeps none of those, so `quick coco` reads its two files into these arrays.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from lesionscore.errors import blaming, refusal
from lesionscore.formats.coco import (
    NO_ATTRIBUTES,
    Box,
    Dataset,
    Id,
    case_ids,
    read_dataset,
    read_detections,
    refuse_corners,
    rotated_box,
)
from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.drafts.cases import read_cases_file, refuse_unlisted, spare_note
from lesionscore.messages import Message
from lesionscore.metrics.coco_figures import Detections, Objects


@dataclass(frozen=True)
class CocoBoxes:
    """Both sides. A box's case and category are places in `cases` and `classes`."""

    objects: Objects
    detections: Detections
    cases: list[str]
    checked_cases: pl.DataFrame | None
    grids: pl.Series
    image_files: pl.Series
    classes: pl.Series
    unknown_category: int  # how many boxes have a category that the reference does not list
    notes: list[str]


def read_coco_boxes(
    reference: Path, results: Path, cases_file: Path | None, encoding: str | None, *, as_given: bool
) -> CocoBoxes:
    """As pycocotools, it leaves out the boxes of a category that the reference does not list."""
    dataset = read_dataset(reference, encoding)
    delivered = read_detections(results, dataset, encoding)
    for path, boxes in ((reference, dataset.annotations), (results, delivered)):
        if turned := next(
            (box for box in boxes if box.attributes is not NO_ATTRIBUTES and box.rotation % 180),
            None,
        ):
            with blaming(path.name):
                raise rotated_box(turned.rotation)
        if not as_given:
            refuse_corners(path, boxes, dataset)
    images = _numbers(image.id for image in dataset.images)
    categories = _numbers(category.id for category in dataset.categories)
    truth = [box for box in dataset.annotations if box.category_id in categories]
    marks = [box for box in delivered if box.category_id in categories]
    marks.sort(key=lambda box: images[box.image_id])
    if delivered and not marks:
        cause = Message("none of its category ids is the reference's")
        raise refusal(results.name, cause, Message("use the reference's ids, and their type"))

    areas = [box.extent[2] * box.extent[3] if box.area is None else box.area for box in truth]
    crowds = np.array([bool(box.iscrowd) for box in truth], bool)
    scores = np.array([box.score for box in marks], np.float64)
    cases = [str(key) for key in images]
    checked = None
    notes: list[str] = []
    if cases_file:
        checked, notes = read_cases_file(cases_file, {"encoding": encoding})
        cases = _case_ids(dataset, images, set(checked["case_id"]))
        refuse_unlisted(cases_file.name, checked, cases)
        notes += spare_note(cases_file.name, checked, cases)
    file_of = {image.id: image.file_name for image in dataset.images}
    name_of = {category.id: category.name or str(category.id) for category in dataset.categories}
    return CocoBoxes(
        Objects(*_columns(truth, images, categories), np.array(areas, np.float64), crowds),
        Detections(*_columns(marks, images, categories), scores),
        cases,
        checked,
        _grids(dataset, images),
        pl.Series([file_of[key] for key in images], dtype=pl.String),
        pl.Series([name_of[key] for key in categories], dtype=pl.String),
        len(delivered) - len(marks) + len(dataset.annotations) - len(truth),
        notes,
    )


def _numbers(ids: Iterable[Id]) -> dict[Id, int]:
    """In rising order, which is how pycocotools breaks ties between images."""
    ordered = sorted(ids, key=lambda key: (isinstance(key, str), key))
    return {key: number for number, key in enumerate(ordered)}


def _columns(
    boxes: Sequence[Box], images: Mapping[Id, int], categories: Mapping[Id, int]
) -> tuple[Ints, Ints, Floats]:
    return (
        np.array([images[box.image_id] for box in boxes], np.int64),
        np.array([categories[box.category_id] for box in boxes], np.int64),
        np.fromiter(
            chain.from_iterable([box.bbox or () for box in boxes]), np.float64, 4 * len(boxes)
        ).reshape(-1, 4),
    )


def _grids(dataset: Dataset, images: Iterable[Id]) -> pl.Series:
    """Each image's size, where the file gives it. A report checks the pictures against that."""
    sizes = {image.id: (image.width, image.height) for image in dataset.images}
    texts = {
        (width, height): msgspec.json.encode(Grid.of_picture((int(width), int(height), 1))).decode()
        for width, height in set(sizes.values())
        if width and height
    }
    return pl.Series([texts.get(sizes[key]) for key in images], dtype=pl.String)  # type: ignore[arg-type]


def _case_ids(dataset: Dataset, images: Iterable[Id], listed: set[str]) -> list[str]:
    """The images' ids or, if the cases table goes by those, their file names."""
    ids = [str(key) for key in images]
    for name_of in (case_ids(dataset), {image.id: image.file_name for image in dataset.images}):
        names = [name_of[key] or "" for key in images]
        if len(set(names)) == len(names) and len(listed & set(names)) > len(listed & set(ids)):
            ids = names
    return ids
