"""pycocotools' twelve box figures, for `quick coco` and for the track that also reports them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.matching.coco_greedy import FALSE, IGNORED, TRUE, coco_outcomes
from lesionscore.metrics.coco_curves import precision_and_recall
from lesionscore.metrics.metric import Metric, Tally, Weights

AREAS = {"": (0, 1e10), "_small": (0, 32**2), "_medium": (32**2, 96**2), "_large": (96**2, 1e10)}
MAX_DETECTIONS = 100


@dataclass(frozen=True)
class Objects:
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
    def __init__(self, objects: Objects, detections: Detections, categories: int) -> None:
        self._objects, self._categories = objects, categories
        object_group = objects.case * categories + objects.category
        self._object_order = np.argsort(object_group, kind="stable")
        group = detections.case * categories + detections.category
        order = np.lexsort((-detections.score, group))
        rank = np.arange(len(order)) - np.searchsorted(group[order], group[order])
        order, rank = order[rank < MAX_DETECTIONS], rank[rank < MAX_DETECTIONS]
        self._boxes = detections.boxes[order]
        sides = ("left", "right")
        self._span = [
            np.searchsorted(object_group[self._object_order], group[order], side) for side in sides
        ]  # type: ignore[call-overload]
        self._by_score = np.lexsort((order, -detections.score[order], detections.category[order]))
        self._rank, ranked = rank[self._by_score], order[self._by_score]
        self._case = detections.case[ranked]
        self._class_starts = np.searchsorted(detections.category[ranked], np.arange(categories + 1))
        self._outcomes = cache(self._match)

    def _counted(self, size: str) -> Bools:
        low, high = AREAS[size]
        return ~self._objects.crowd & (self._objects.area >= low) & (self._objects.area <= high)

    def _match(self, size: str) -> np.ndarray:
        (low, high), order = AREAS[size], self._object_order
        area = self._boxes[:, 2] * self._boxes[:, 3]
        objects = (
            self._objects.boxes[order],
            self._objects.crowd[order],
            ~self._counted(size)[order],
        )
        return coco_outcomes(*objects, self._boxes, (area < low) | (area > high), *self._span)[
            self._by_score
        ]

    def _curves(self, size: str, limit: int) -> Callable[[Weights], tuple[Floats, Floats]]:
        counted = self._counted(size)
        objects = Tally(self._objects.category, self._categories, self._objects.case, counted)

        def compute(weights: Weights) -> tuple[Floats, Floats]:
            outcomes = self._outcomes(size)
            if limit < MAX_DETECTIONS:
                outcomes = np.where(self._rank[:, None] < limit, outcomes, np.uint8(IGNORED))
            cases = np.ascontiguousarray(weights.cases)
            return precision_and_recall(
                outcomes, self._case, self._class_starts, objects(weights), cases
            )

        return compute

    def metrics(self) -> list[Metric]:
        curves = cache(self._curves)

        def figure(
            name: str, side: int, size: str = "", limit: int = 100, levels: slice = slice(None)
        ) -> Metric:
            return Metric(
                f"coco_{name}{size}",
                lambda weights: weights.once(curves(size, limit))[side][levels].mean(axis=0),
                self._objects.case[self._counted(size)],
                "coco",
            )

        sizes = list(AREAS)[1:]
        return [
            figure("map", 0),
            figure("map50", 0, levels=slice(0, 1)),
            figure("map75", 0, levels=slice(5, 6)),
            *(figure("map", 0, size) for size in sizes),
            *(figure(f"ar{limit}", 1, limit=limit) for limit in (1, 10, 100)),
            *(figure("ar", 1, size) for size in sizes),
        ]

    def counts(self) -> dict[str, int]:
        """At IoU 0.5, over all areas."""
        found = np.bincount(self._outcomes("")[:, 0], minlength=3).tolist()
        missed = int(self._counted("").sum()) - found[TRUE]
        return {"tp": found[TRUE], "fp": found[FALSE], "fn": missed, "ignored": found[IGNORED]}
