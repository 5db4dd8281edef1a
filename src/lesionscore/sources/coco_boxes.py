"""COCO's boxes with its own ids, areas and order, which pycocotools' figures depend on.

A draft is far slower, so `quick coco` reads its two files straight into these arrays.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from lesionscore.errors import blaming, refusal
from lesionscore.formats.coco import (
    BOXES_TRIED,
    NO_ATTRIBUTES,
    Box,
    Dataset,
    Id,
    can_go_by_number,
    case_ids,
    has_plain_ids,
    read_dataset,
    read_detections,
    refuse_corners,
    rotated_box,
)
from lesionscore.formats.coco_results import MAX_ID, usual_results
from lesionscore.geometry.arrays import Floats, Ints, stable_order
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.drafts.cases import read_cases_file, refuse_unlisted, spare_note
from lesionscore.inputs.options import Reading, place
from lesionscore.messages import Message
from lesionscore.metrics.coco_figures import Detections, Objects
from lesionscore.spelling import folded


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
    class_ids: Mapping[int, str]  # the reference's own, in its order
    written_classes: Mapping[str, Sequence[str]]  # for each predicted class, what its file has


def read_coco_boxes(reference: Path, results: Path, reading: Reading) -> CocoBoxes:
    """As pycocotools, it leaves out the boxes of a category that the reference does not list."""
    encoding, as_given = reading.get("encoding"), reading.get("as_given", False)
    dataset = read_dataset(reference, encoding)
    images = places_by_id(image.id for image in dataset.images)
    categories = places_by_id(category.id for category in dataset.categories)
    _refuse_misread(reference, dataset.annotations, dataset, as_given=as_given)
    marks, sample, unlisted = _usual_marks(results, dataset, images, categories) or _any_marks(
        read_detections(results, dataset, encoding), images, categories
    )
    _refuse_misread(results, sample, dataset, as_given=as_given)
    is_listed = marks.category >= 0
    if len(is_listed) and not is_listed.any():
        cause = Message("none of its category ids is the reference's")
        raise refusal(results.name, cause, Message("use the reference's ids, and their type"))
    if not is_listed.all() or (np.diff(marks.case) < 0).any():
        order = stable_order(marks.case)
        marks = marks.take(order[is_listed[order]])

    truth = [box for box in dataset.annotations if box.category_id in categories]
    objects = _columns(truth, images, categories)
    areas = np.array([box.area for box in truth], np.float64)
    areas = np.where(np.isnan(areas), objects[2][:, 2] * objects[2][:, 3], areas)
    crowds = np.array([box.iscrowd for box in truth], bool)
    cases, checked, files, notes = named_cases(dataset, images, reading)
    name_of = {category.id: category.name or str(category.id) for category in dataset.categories}
    class_ids = {key: name for key, name in name_of.items() if isinstance(key, int)}
    counts = np.bincount(marks.category, minlength=len(categories))
    predicted = {
        key: name_of.get(key, str(key)) for key in (*compress(categories, counts), *unlisted)
    }
    by_number = can_go_by_number(class_ids)
    return CocoBoxes(
        Objects(*objects, areas, crowds),
        marks,
        cases,
        checked,
        _grids(dataset, images),
        files,
        pl.Series([name_of[key] for key in categories], dtype=pl.String),
        len(is_listed) - len(marks.case) + len(dataset.annotations) - len(truth),
        notes,
        class_ids,
        {folded(name): [str(key) if by_number else name] for key, name in predicted.items()},
    )


def named_cases(
    dataset: Dataset, images: Collection[Id], reading: Reading
) -> tuple[list[str], pl.DataFrame | None, pl.Series, list[str]]:
    """Of some images: their cases' ids, the table of cases, their files, and notes."""
    file_of = {image.id: image.file_name for image in dataset.images}
    files = pl.Series([file_of[key] for key in images], dtype=pl.String)
    cases_file = place(reading, "cases")
    if not cases_file:
        return [str(key) for key in images], None, files, []
    checked, notes = read_cases_file(cases_file, reading)
    cases = _case_ids(dataset, images, set(checked["case_id"]))
    refuse_unlisted(cases_file.name, checked, cases)
    return cases, checked, files, notes + spare_note(cases_file.name, checked, cases)


def _refuse_misread(path: Path, boxes: list[Box], dataset: Dataset, *, as_given: bool) -> None:
    for box in [box for box in boxes if box.attributes is not NO_ATTRIBUTES]:
        if box.rotation % 180:
            with blaming(path.name):
                raise rotated_box(box.rotation)
    if not as_given:
        refuse_corners(path, boxes, dataset)


def _any_marks(
    boxes: list[Box], images: Mapping[Id, int], categories: Mapping[Id, int]
) -> tuple[Detections, list[Box], set[Id]]:
    scores = np.array([box.score for box in boxes], np.float64)
    unlisted = {box.category_id for box in boxes} - categories.keys()
    return Detections(*_columns(boxes, images, categories), scores), boxes, unlisted


def _usual_marks(
    path: Path, dataset: Dataset, images: Mapping[Id, int], categories: Mapping[Id, int]
) -> tuple[Detections, list[Box], set[Id]] | None:
    """As `_any_marks`, with only those boxes that `refuse_corners` looks at."""
    is_whole = all(type(key) is int and abs(key) < MAX_ID for key in chain(images, categories))
    numbers = usual_results(path) if is_whole and has_plain_ids(dataset) else None
    if numbers is None:
        return None
    case, category = _places(numbers[0], images), _places(numbers[1], categories)
    if case.min() < 0:
        return None
    sample = [
        Box(int(image), kind, tuple(box))
        for image, kind, _, *box in numbers.T[:: len(case) // BOXES_TRIED + 1].tolist()
    ]
    ids = np.unique(numbers[1][category < 0]).tolist()
    unlisted = {int(key) if key.is_integer() else key for key in ids}
    return Detections(case, category, numbers[3:].T, numbers[2]), sample, unlisted


def _places(ids: Floats, places: Mapping[Id, int]) -> Ints:
    """It is -1 for an id that is not listed."""
    listed = pl.Series(list(places), dtype=pl.Float64)
    found = pl.Series(ids).replace_strict(listed, range(len(places)), default=-1)
    return found.cast(pl.Int64).to_numpy()


def places_by_id(ids: Iterable[Id]) -> dict[Id, int]:
    """In rising order, which is how pycocotools breaks ties between images."""
    ordered = sorted(ids, key=lambda key: (isinstance(key, str), key))
    return {key: number for number, key in enumerate(ordered)}


def _columns(
    boxes: Sequence[Box], images: Mapping[Id, int], categories: Mapping[Id, int]
) -> tuple[Ints, Ints, Floats]:
    return (
        np.array([images[box.image_id] for box in boxes], np.int64),
        np.array([categories.get(box.category_id, -1) for box in boxes], np.int64),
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
