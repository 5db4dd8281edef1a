"""pycocotools' box evaluation on COCO's own files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lesionscore.errors import refusal
from lesionscore.formats.coco import Box, Id, read_dataset, read_detections
from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.metrics.bootstrap import RESAMPLES
from lesionscore.metrics.coco_figures import CocoFigures, Detections, Objects
from lesionscore.protocols.loose import loose_result
from lesionscore.scoring.result import Result

HIT_RULE = (
    "Greedy by score at IoU 0.50 to 0.95, 100 detections an image and class; counts are at IoU 0.5."
)


def _numbers(ids: Iterable[Id]) -> dict[Id, int]:
    """In rising order, which is how pycocotools breaks ties between images."""
    return {
        key: number
        for number, key in enumerate(sorted(ids, key=lambda key: (isinstance(key, str), key)))
    }


def score_coco(
    reference: Path, detections: Path, resamples: int = RESAMPLES, encoding: str | None = None
) -> Result:
    dataset = read_dataset(reference, encoding)
    delivered = read_detections(detections, dataset, encoding)
    images, categories = (
        _numbers(image.id for image in dataset.images),
        _numbers(entry.id for entry in dataset.categories),
    )
    truth, marks = (
        [box for box in boxes if box.category_id in categories]
        for boxes in (dataset.annotations, delivered)
    )
    marks.sort(key=lambda box: images[box.image_id])
    if delivered and not marks:
        raise refusal(
            detections.name,
            "none of its category ids is the reference's",
            "use the reference's ids, and their type",
        )

    def columns(boxes: list[Box]) -> tuple[Ints, Ints, Floats]:
        return (
            np.array([images[box.image_id] for box in boxes], np.int64),
            np.array([categories[box.category_id] for box in boxes], np.int64),
            np.array([box.bbox for box in boxes], np.float64).reshape(-1, 4),
        )

    area = np.array(
        [box.bbox[2] * box.bbox[3] if box.area is None else box.area for box in truth], np.float64
    )
    objects = Objects(*columns(truth), area, np.array([box.iscrowd for box in truth], bool))
    figures = CocoFigures(
        objects,
        Detections(*columns(marks), np.array([box.score for box in marks], np.float64)),
        len(categories),
    )
    unknown = len(delivered) - len(marks) + len(dataset.annotations) - len(truth)
    counts = {"cases": len(images), **figures.counts(), "unknown_category": unknown}
    notes = [
        f"{unknown} boxes have a category that the reference does not list; like pycocotools, we leave them out"
    ] * bool(unknown)
    return loose_result(
        "coco",
        [reference, detections],
        HIT_RULE,
        counts,
        figures.metrics(),
        len(images),
        resamples,
        {},
        notes,
    )
