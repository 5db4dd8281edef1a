"""A lesion task that a site declares. Its rule file's `matching` block decides everything."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

import msgspec
import polars as pl
from msgspec.structs import replace

from lesionscore.errors import Unusable
from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.matching.outcomes import Outcomes
from lesionscore.matching.rule import (
    ENOUGH_DICE,
    ENOUGH_IOU,
    NEAR_ENOUGH,
    by_size,
    further_hits,
    greedy,
    hungarian,
    linked,
)
from lesionscore.messages import Message
from lesionscore.metrics import detection
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.metric import Metric
from lesionscore.rules.model import Rules
from lesionscore.rules.task import CLASS, Fault, Hit
from lesionscore.rules.values import Size, Values, not_rising
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.mask_rule import Frames, MaskRule

if TYPE_CHECKING:
    from lesionscore.geometry.mask import Mask

MAP = Definition("map", "TASK-7")
# A polygon with a hole can only be given as a mask, and a rectangle is a polygon too.
GEOMETRIES = {"polygon": ("mask", "polygon", "box")}
MATCHED_FIGURES = {"point": (), "box": ("iou",), "polygon": ("dice", "iou")}
# TASK-4: the best lesion is the one of the most overlap, and then the nearest.
RANK_OF_PAIR = (
    pl.struct(-pl.col("iou").fill_null(0).round(9), pl.col("distance").round(9))
    .rank("dense")
    .cast(pl.Float64)
)


class TaskValues(Values, frozen=True, kw_only=True):
    """A declared task's settings in the rule file."""

    # The bounds of the size strata in 2-D. `size_bounds` are those for volumes.
    area_bounds: list[Size] = msgspec.field(default_factory=list)

    def faults(self) -> list[str]:
        return not_rising("area_bounds", self.area_bounds)


class TaskMasks(MaskRule):
    """TASK-1: sizes are volumes, or areas in 2-D."""

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        assert rules.matching, "the registry sends only declared tasks here"
        self.matching = block = rules.matching
        # A picture without a spacing can be scored in pixels, if that changes no hit.
        self.needs_mm = block.units == "mm" and (block.geometry != "mask" or block.depends_on_scale)

    def common_spacing(self, requested: Sequence[float]) -> Sequence[float]:
        return requested if self.matching.units == "mm" else ()

    def scored_part(self, mask: "Mask", frames: Frames) -> "Mask":
        if self.matching.geometry == "polygon" and mask.grid.size[2] > 1:
            raise Unusable(
                Message("it has {size} slices, and this task is 2-D", size=mask.grid.size[2]),
                Message("save one"),
            )
        return mask

    def volume_of(self, mask: "Mask") -> float:
        return mask.extent

    def size_of(self, mask: "Mask") -> float:
        return mask.extent


class DeclaredTask(LesionTrack):
    """A track that a site declares in a rule file, under the TASK clauses."""

    limit_clause = "TASK-3"
    pairing_clause = "TASK-4"
    mask_rule = TaskMasks
    values_type = TaskValues
    values: TaskValues

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        assert rules.matching, "the registry sends only declared tasks here"
        self.matching = block = rules.matching
        self.reference_geometry = GEOMETRIES.get(block.geometry, (block.geometry,))
        self.predicted_geometry = self.reference_geometry
        self.matched_figures = MATCHED_FIGURES.get(block.geometry, self.matched_figures)
        self.dimensions = 2 if block.geometry == "polygon" else block.dimensions or 3
        self.class_attribute = CLASS if block.classes else None
        self.clauses_by_reason = dict.fromkeys(("spare", "further_hit"), "TASK-5")
        self.headlines = ("clinical_score", "map", "f1")
        self.tests_inside = block.uses("inside") and block.geometry != "point"
        self.least_size = block.min_size
        self.units = block.units
        self.needs_diameters = block.needs_diameters
        self.has_authenticity = block.authenticity

    def with_dimensions(self, dimensions: Literal[2, 3]) -> LesionTrack:
        if self.matching.dimensions or self.matching.geometry not in ("box", "point"):
            return self
        # The rules keep their hash, since the file is the same.
        matching = replace(self.matching, dimensions=dimensions)
        return DeclaredTask(replace(self.rules, matching=matching))

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        for name, attribute in self.rules.attributes.items():
            if attribute.kind == "keypoint" and self.dimensions == 2:
                yield (
                    Message("the keypoint `{name}` has x, y and z, but the task is 2-D", name=name),
                    Message("remove it"),
                )

    # TASK-1: sizes are volumes, or areas in 2-D. A point's size is its diameter.

    def with_sizes(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(pl.col("dimensions").fill_null(self.dimensions))
        if self.matching.geometry == "point":
            radius = pl.col("size") / 2
            ball = math.pi * radius**2 if self.dimensions == 2 else 4 / 3 * math.pi * radius**3
            return rows.with_columns(volume=ball)
        size = pl.coalesce("size", "volume")
        return rows.with_columns(size=size, volume=size)

    # TASK-3: any one of the hit rules is enough.

    def _radius(self) -> pl.Expr:
        """That of the ball, or in 2-D the disc, that is as large as the reference."""
        size = pl.col("size")
        if self.matching.geometry == "point":
            return size / 2
        of_ball = (size * 3 / (4 * math.pi)).cbrt()
        of_disc = (size / math.pi).sqrt()
        return pl.when(pl.col("dimensions") == 2).then(of_disc).otherwise(of_ball)

    def _limit(self, hit: Hit) -> pl.Expr:
        limit = by_size(hit.tiers, hit.limits)
        if hit.measure == "radius":
            limit = limit * self._radius()
        return limit.clip(hit.floor, hit.ceiling)

    def limits(self) -> dict[str, pl.Expr]:
        def of(*measures: str) -> list[pl.Expr]:
            return [self._limit(hit) for hit in self.matching.hit if hit.measure in measures]

        distances = of("distance", "radius")
        if self.matching.geometry == "point" and self.matching.uses("inside"):
            distances.append(self._radius())
        absent = pl.lit(None, pl.Float64)
        return {
            "iou_limit": pl.min_horizontal(absent, *of("iou")),
            "dice_limit": pl.min_horizontal(absent, *of("dice")),
            "distance_limit": pl.max_horizontal(absent, *distances),
        }

    def within_limit(self) -> pl.Expr:
        is_hit = ENOUGH_IOU | ENOUGH_DICE | NEAR_ENOUGH
        if self.matching.uses("overlap"):
            is_hit |= pl.col("iou") > 0
        if self.tests_inside:
            is_hit |= pl.col("inside")
        return is_hit

    def match(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """TASK-4 chooses the pairs, and TASK-5 says what a spare hit is."""
        hits = pairs.filter("hit")
        pairing = self.matching.pairing
        if pairing == "hungarian":
            found = hungarian(hits)
        elif pairing == "greedy":
            found = greedy(hits, RANK_OF_PAIR)
        else:
            # Each lesion takes its most confident hit, which may serve other lesions too.
            ranked = hits.sort(-pl.col("confidence"), RANK_OF_PAIR, "prediction", "reference")
            found = ranked.unique("reference", keep="first", maintain_order=True)
        links = linked(found, "matched")
        if pairing == "any" or self.matching.extra_hits == "ignore":
            return pl.concat([links, further_hits(hits, found)])
        return links

    # The result shows only what applies to the task.

    @property
    def _has_extent(self) -> bool:
        return self.matching.geometry != "point"

    def own_definitions(self) -> list[Definition]:
        definitions = [detection.SQ, detection.PQ] if self._has_extent else []
        if self.class_attribute:
            classes = self.rules.attributes[CLASS].classes
            definitions += [MAP, *map(detection.class_definition, classes)]
        return definitions

    def _classes(self, outcomes: Outcomes) -> list[str]:
        """Those that the rule file lists or, if it takes any, those that occur."""
        if listed := self.rules.attributes[CLASS].classes:
            return list(listed)
        sides = outcomes.main.reference, outcomes.main.predictions
        return sorted({name for rows in sides for name in rows[ATTRIBUTE + CLASS].drop_nulls()})

    def _map_and_classes(self, outcomes: Outcomes) -> tuple[Metric, list[Metric]]:
        def make() -> tuple[Metric, list[Metric]]:
            return detection.mean_average_precision(
                MAP, outcomes.main, ATTRIBUTE + CLASS, self._classes(outcomes), outcomes.real_cases
            )

        return outcomes.once("map", make)

    def lesion_metrics(self, outcomes: Outcomes) -> list[Metric]:
        metrics = [self._map_and_classes(outcomes)[0]] if self.class_attribute else []
        if self._has_extent:
            metrics += detection.panoptic_metrics(outcomes.main)
        return metrics

    def whole_case_metrics(self, outcomes: Outcomes) -> list[Metric]:
        return self._map_and_classes(outcomes)[1] if self.class_attribute else []

    def own_counts(self, outcomes: Outcomes) -> dict[str, int]:
        main = outcomes.main
        counts = {}
        if self.least_size:
            counts["small_lesions"] = int((main.reference["reason"] == "small_lesion").sum())
            counts["dropped"] = int((main.predictions["outcome"] == "dropped").sum())
        if self._has_extent and self.matching.uses("distance", "radius", "inside"):
            counts["distance_only_hits"] = detection.distance_only_hits(main)
        if self.class_attribute:
            classes = self._classes(outcomes)
            counts |= detection.false_positives_outside_map(main, ATTRIBUTE + CLASS, classes)
        return counts

    def size_bounds(self, outcomes: Outcomes) -> tuple[list[float], str]:
        bounds = self.rules.shared.size_bounds
        unit = outcomes.unit
        if self.matching.geometry == "point":
            return bounds, unit
        sides = outcomes.main.reference, outcomes.main.predictions
        if any((rows["dimensions"] == 3).any() for rows in sides):
            return bounds, f"{unit}³"
        return self.values.area_bounds, f"{unit}²"
