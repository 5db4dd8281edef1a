"""pycocotools' twelve box figures, for `quick coco` and for the track that also reports them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints, stable_order
from lesionscore.matching.coco_greedy import (
    FALSE,
    IGNORED,
    MAX_DETECTIONS,
    CocoMatches,
    candidates,
    coco_matches,
)
from lesionscore.metrics.coco_curves import ALWAYS_FALSE, LEFT_OUT, precision_and_recall
from lesionscore.metrics.definition import coco_definition
from lesionscore.metrics.metric import Metric, Tally, Weights

ALL_AREAS = ""
AREAS = {
    ALL_AREAS: (0, 1e10),
    "_small": (0, 32**2),
    "_medium": (32**2, 96**2),
    "_large": (96**2, 1e10),
}
PRECISION = 0
RECALL = 1
AT_IOU_50 = slice(0, 1)
AT_IOU_75 = slice(5, 6)


@dataclass(frozen=True)
class Objects:
    """COCO objects as arrays, with one row for each object."""

    case: Ints
    category: Ints
    boxes: Floats  # x, y, width, height
    area: Floats
    crowd: Bools


@dataclass(frozen=True)
class Detections:
    """Their order decides between equal scores."""

    case: Ints
    category: Ints
    boxes: Floats
    score: Floats

    def take(self, places: Ints) -> "Detections":
        """Those at some places, in that order."""
        return Detections(
            self.case[places], self.category[places], self.boxes[places], self.score[places]
        )


def _by_falling_score(scores: Floats) -> Ints:
    rough = np.argsort(-scores)
    in_order = scores[rough]
    rank = np.zeros(len(scores), np.int64)
    rank[rough[1:]] = np.cumsum(in_order[1:] != in_order[:-1])
    return stable_order(rank)


def _is_outside(area: Floats, size: str) -> Bools:
    low, high = AREAS[size]
    return (area < low) | (area > high)


class CocoFigures:
    """Mean precision at 101 recalls, and mean recall, over classes and IoU 0.50 to 0.95.

    A figure is undefined where no object has its size.

    >>> first, box = np.array([0]), np.array([[0.0, 0, 10, 10]])
    >>> objects = Objects(first, first, box, np.array([100.0]), np.array([False]))
    >>> detections = Detections(first, first, box * [1, 1, 1, 0.62], np.array([0.9]))
    >>> coco_map = CocoFigures(objects, detections, 1).metrics()[0]
    >>> coco_map(Weights.once_each(1)).round(6).tolist()
    [0.3]
    """

    def __init__(self, objects: Objects, detections: Detections, categories: int) -> None:
        self._objects = objects
        self._categories = categories
        object_group = objects.case * categories + objects.category
        order = self._object_order = np.argsort(object_group, kind="stable")
        self._sorted_objects = objects.boxes[order], objects.crowd[order]

        # By class, and then in falling score over all images.
        ranked = _by_falling_score(detections.score)
        ranked = self._ranked = ranked[stable_order(detections.category[ranked])]
        self._case = detections.case[ranked]
        counts = np.bincount(detections.category, minlength=categories)
        self._class_starts = np.append(0, np.cumsum(counts))

        boxes = detections.boxes
        self._rank, self._near, *self._competed_for = candidates(
            *self._sorted_objects,
            object_group[order],
            boxes,
            detections.case * categories + detections.category,
            ranked[stable_order(self._case)],
        )
        self._near_boxes = boxes[self._near]
        self._area = boxes[:, 2] * boxes[:, 3]
        row_of_outcomes = np.full(len(boxes), ALWAYS_FALSE, np.int32)
        row_of_outcomes[self._near] = np.arange(len(self._near))
        self._in_ranking = row_of_outcomes[ranked], self._area[ranked], self._rank[ranked]
        self._matches = cache(self._match)

    def counted(self, size: str = ALL_AREAS) -> Bools:
        """Which objects are to be found."""
        return ~(self._objects.crowd | _is_outside(self._objects.area, size))

    def _match(self, size: str) -> CocoMatches:
        return coco_matches(
            *self._sorted_objects,
            ~self.counted(size)[self._object_order],
            self._near_boxes,
            _is_outside(self._area[self._near], size),
            *self._competed_for,
        )

    def _curves(self, size: str, limit: int) -> Callable[[Weights], tuple[Floats, Floats]]:
        objects = Tally(
            self._objects.category, self._categories, self._objects.case, self.counted(size)
        )
        outcomes = self._matches(size)[0]
        rows, area, rank = self._in_ranking
        is_left_out = (rank >= limit) | ((rows == ALWAYS_FALSE) & _is_outside(area, size))
        # A branch for each detection would cost several times as much as this sum.
        rows = rows + is_left_out * (LEFT_OUT - rows)

        def compute(weights: Weights) -> tuple[Floats, Floats]:
            cases = np.ascontiguousarray(weights.cases)
            return precision_and_recall(
                outcomes, rows, self._case, self._class_starts, objects(weights), cases
            )

        return compute

    def metrics(self) -> list[Metric]:
        """The twelve, in pycocotools' order. Each is matched only once it is asked for."""
        curves = cache(self._curves)

        def figure(
            name: str,
            side: int,
            size: str = ALL_AREAS,
            limit: int = MAX_DETECTIONS,
            levels: slice = slice(None),
        ) -> Metric:
            def compute(weights: Weights) -> Floats:
                return np.asarray(weights.once(curves(size, limit))[side][levels].mean(axis=0))

            return Metric(
                coco_definition(name + size), compute, self._objects.case[self.counted(size)]
            )

        sizes = list(AREAS)[1:]
        return [
            figure("map", PRECISION),
            figure("map50", PRECISION, levels=AT_IOU_50),
            figure("map75", PRECISION, levels=AT_IOU_75),
            *(figure("map", PRECISION, size) for size in sizes),
            *(figure(f"ar{limit}", RECALL, limit=limit) for limit in (1, 10, MAX_DETECTIONS)),
            *(figure("ar", RECALL, size) for size in sizes),
        ]

    def at_iou_50(self) -> tuple[Ints, Ints, Floats]:
        """Each detection's outcome, object and IoU. Past the cap, all three are negative."""
        outcomes, partners, overlaps = self._matches(ALL_AREAS)
        outcome = np.where(_is_outside(self._area, ALL_AREAS), IGNORED, FALSE)
        outcome[self._rank >= MAX_DETECTIONS] = -1
        partner = np.full(len(outcome), -1)
        iou = np.full(len(outcome), -1.0)
        outcome[self._near] = outcomes[:, 0]
        iou[self._near] = overlaps
        partner[self._near] = np.append(self._object_order, -1)[partners]
        return outcome, partner, iou
