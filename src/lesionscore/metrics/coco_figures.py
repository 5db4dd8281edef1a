"""pycocotools' twelve box figures, for `quick coco` and for the track that also reports them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.matching.coco_greedy import IGNORED, CocoMatches, coco_matches
from lesionscore.metrics.coco_curves import precision_and_recall
from lesionscore.metrics.definition import coco_definition
from lesionscore.metrics.metric import Metric, Tally, Weights

ALL_AREAS = ""
AREAS = {
    ALL_AREAS: (0, 1e10),
    "_small": (0, 32**2),
    "_medium": (32**2, 96**2),
    "_large": (96**2, 1e10),
}
MAX_DETECTIONS = 100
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
        self._count = len(detections.case)
        object_group = objects.case * categories + objects.category
        self._object_order = np.argsort(object_group, kind="stable")
        sorted_groups = object_group[self._object_order]

        # Within each image and class, the best detections in falling score.
        group = detections.case * categories + detections.category
        order = np.lexsort((-detections.score, group))
        rank = np.arange(len(order)) - np.searchsorted(group[order], group[order])
        order = order[rank < MAX_DETECTIONS]
        rank = rank[rank < MAX_DETECTIONS]
        self._order = order
        self._boxes = detections.boxes[order]
        self._first_object = np.searchsorted(sorted_groups, group[order], "left")
        self._end_object = np.searchsorted(sorted_groups, group[order], "right")

        # The same detections by class, and then in falling score over all images.
        self._by_score = np.lexsort((order, -detections.score[order], detections.category[order]))
        ranked = order[self._by_score]
        self._rank = rank[self._by_score]
        self._case = detections.case[ranked]
        self._class_starts = np.searchsorted(detections.category[ranked], np.arange(categories + 1))
        self._matches = cache(self._match)

    def counted(self, size: str = ALL_AREAS) -> Bools:
        """Which objects are to be found."""
        low, high = AREAS[size]
        return ~self._objects.crowd & (self._objects.area >= low) & (self._objects.area <= high)

    def _match(self, size: str) -> CocoMatches:
        (low, high) = AREAS[size]
        order = self._object_order
        area = self._boxes[:, 2] * self._boxes[:, 3]
        objects = self._objects.boxes[order], self._objects.crowd[order], ~self.counted(size)[order]
        is_outside = (area < low) | (area > high)
        return coco_matches(*objects, self._boxes, is_outside, self._first_object, self._end_object)

    def _curves(self, size: str, limit: int) -> Callable[[Weights], tuple[Floats, Floats]]:
        objects = Tally(
            self._objects.category, self._categories, self._objects.case, self.counted(size)
        )
        outcomes = self._matches(size)[0][self._by_score]
        if limit < MAX_DETECTIONS:
            outcomes[self._rank >= limit] = IGNORED

        def compute(weights: Weights) -> tuple[Floats, Floats]:
            cases = np.ascontiguousarray(weights.cases)
            return precision_and_recall(
                outcomes, self._case, self._class_starts, objects(weights), cases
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
        outcome = np.full(self._count, -1)
        partner = np.full(self._count, -1)
        iou = np.full(self._count, -1.0)
        outcome[self._order] = outcomes[:, 0]
        iou[self._order] = overlaps
        partner[self._order] = np.append(self._object_order, -1)[partners]
        return outcome, partner, iou
