"""Track 8: chest X-ray boxes. CXR-7 and CXR-9 are the rule file's graph and groups."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from types import MappingProxyType

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.geometry.boxes import BOX, extents
from lesionscore.matching.columns import ATTRIBUTE, PENALTY
from lesionscore.matching.outcomes import Matched, Outcomes, cases_of
from lesionscore.matching.penalties import forbidden_fields
from lesionscore.matching.rule import by_size, hungarian, left_over, linked
from lesionscore.messages import Message
from lesionscore.metrics import detection
from lesionscore.metrics.attribute_samples import Sample
from lesionscore.metrics.attributes import undelivered
from lesionscore.metrics.definition import Definition, coco_definition
from lesionscore.metrics.metric import Metric, Weights, not_tested
from lesionscore.metrics.summaries import spearman
from lesionscore.rules.task import Fault
from lesionscore.rules.values import Overlap, Size, Values, not_rising
from lesionscore.tracks.lesions import LesionTrack

FINDING = ATTRIBUTE + "finding"
DIAMETER = "max_diameter_mm"
MAP = Definition("map", "CXR-3")
MAP_BY_SIZE = [Definition(f"map_{size}", "CXR-3") for size in ("small", "medium", "large")]
FOCAL_IOU = Definition("localisation_iou_focal", "CXR-5")
DIFFUSE_IOU = Definition("localisation_iou_diffuse", "CXR-5")
ANY_CLASS_IOU = Definition("localisation_iou_any_class", "CXR-5")
DIAMETER_RANKING = Definition(f"{DIAMETER}_spearman_score", "CXR-6")
NO_CORRELATION = 0.5


class ChestXrayValues(Values, frozen=True, kw_only=True):
    """The chest X-ray track's settings in the rule file."""

    nms_iou: Overlap
    tier_bounds: tuple[Size, Size]
    tier_iou: tuple[Overlap, Overlap, Overlap]
    diffuse_iou: Overlap
    diffuse_findings: list[str]
    spearman_full_sample: Size
    spearman_least_sample: Size

    def faults(self) -> list[str]:
        return not_rising("tier_bounds", self.tier_bounds)


class ChestXray(LesionTrack):
    """The chest X-ray track, under the CXR clauses."""

    limit_clause = pairing_clause = "CXR-2"
    clauses_by_reason = MappingProxyType(
        dict.fromkeys(("suppressed", "hit_suppressed"), "CXR-1")
        | dict.fromkeys(("misnamed", "wrong_name"), "CXR-4")
    )
    reference_geometry = predicted_geometry = ("box",)
    values_type = ChestXrayValues
    values: ChestXrayValues
    dimensions = 2
    class_attribute = "finding"
    matched_figures = ("iou",)
    headlines = ("clinical_score", "map")
    size_unit = "mm²"

    @property
    def _findings(self) -> list[str]:
        return list(self.rules.attributes["finding"].classes)

    @property
    def _is_diffuse(self) -> pl.Expr:
        return pl.col(FINDING).is_in(self.values.diffuse_findings)

    def _numbered(self, rows: pl.DataFrame) -> Ints:
        return rows[FINDING].cast(pl.Enum(self._findings)).to_physical().cast(pl.Int64).to_numpy()

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        for name in self.values.diffuse_findings:
            if name not in self._findings:
                yield (
                    Message("the diffuse finding {name!r} is not a class of `finding`", name=name),
                    Message("correct it"),
                )

    def screen(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """CXR-1: NMS within each finding, before any threshold."""
        from lesionscore.matching.suppression import suppressors

        group = cases_of(predictions) * len(self._findings) + self._numbered(predictions)
        boxes = predictions.select(BOX).to_numpy()
        confidence = predictions["confidence"].to_numpy()
        is_suppressed = pl.Series(suppressors(boxes, confidence, group, self.values.nms_iou) >= 0)
        return predictions.with_columns(reason=pl.when(is_suppressed).then(pl.lit("suppressed")))

    def limits(self) -> dict[str, pl.Expr]:
        """CXR-2: one limit for diffuse findings. For focal ones, it goes by the box's area."""
        focal = by_size(self.values.tier_bounds, self.values.tier_iou)
        return {
            "iou_limit": pl.when(self._is_diffuse).then(self.values.diffuse_iou).otherwise(focal)
        }

    def match(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """CXR-2 within each finding, then CXR-4 on what is left, blind to the finding."""
        found = hungarian(pairs.filter("hit"))
        misnamed = hungarian(left_over(pairs.filter("within_limit", ~pl.col("on_ignored")), found))
        return pl.concat([linked(found, "matched"), linked(misnamed, "wrong_name")])

    def own_definitions(self) -> list[Definition]:
        return [
            *(MAP, *MAP_BY_SIZE, FOCAL_IOU, DIFFUSE_IOU, ANY_CLASS_IOU, DIAMETER_RANKING),
            *map(coco_definition, ("map", "map50")),
            *map(detection.class_definition, self._findings),
        ]

    def lesion_metrics(self, outcomes: Outcomes) -> list[Metric]:
        return [
            self._map_and_findings(outcomes)[0],
            *self._localisation(outcomes.main.lesions),
            self._diameter_ranking(outcomes.main),
        ]

    def whole_case_metrics(self, outcomes: Outcomes) -> list[Metric]:
        """CXR-3: `map` again by size, then each finding's own AP."""
        tiers = pairwise([0, *self.values.tier_bounds, math.inf])
        by_tier = [
            replace(self._map_and_findings(outcomes.of_size(*tier))[0], definition=definition)
            for definition, tier in zip(MAP_BY_SIZE, tiers, strict=True)
        ]
        return [*by_tier, *self._coco(outcomes.main), *self._map_and_findings(outcomes)[1]]

    def _map_and_findings(self, outcomes: Outcomes) -> tuple[Metric, list[Metric]]:
        def make() -> tuple[Metric, list[Metric]]:
            return detection.mean_average_precision(
                MAP, outcomes.main, FINDING, self._findings, outcomes.real_cases
            )

        return outcomes.once("map", make)

    def _localisation(self, lesions: pl.DataFrame) -> list[Metric]:
        """CXR-5: the mean IoU of the pairs."""
        samples = [
            (FOCAL_IOU, lesions.filter(~self._is_diffuse), ["matched"]),
            (DIFFUSE_IOU, lesions.filter(self._is_diffuse), ["matched"]),
            (ANY_CLASS_IOU, lesions, ["matched", "misnamed"]),
        ]
        metrics = []
        for definition, sample, reasons in samples:
            paired = sample.filter(pl.col("reason").is_in(reasons))
            iou = paired["iou"].to_numpy()
            metrics.append(detection.over_matches(definition, paired, iou, cases_of(sample)))
        return metrics

    def _diameter_ranking(self, matched: Matched) -> Metric:
        """CXR-6: (ρ + 1) / 2 over the masses that were correctly found."""
        masses = matched.reference.filter(pl.col(PENALTY + DIAMETER).is_not_null())
        if masses.is_empty():
            return not_tested(DIAMETER_RANKING)
        if DIAMETER in undelivered(self.rules, matched):
            definition = replace(DIAMETER_RANKING, clause="GEN-11")
            return Metric(definition, lambda weights: weights.constant(0.0), cases_of(masses))
        found = Sample(self.rules, DIAMETER, masses.filter(outcome="tp"), matched.predictions)
        correlation = spearman(found.case, found.truth[:, 0], found.answers[:, 0])

        def compute(weights: Weights) -> Floats:
            count = weights.total(found.case)
            score = np.nan_to_num((correlation(weights) + 1) / 2, nan=NO_CORRELATION)
            score = np.where(count < self.values.spearman_full_sample, NO_CORRELATION, score)
            return np.where(count < self.values.spearman_least_sample, np.nan, score)

        reason = Message("too few masses were found")
        return Metric(DIAMETER_RANKING, compute, found.case, reason, left_out_if_undefined=True)

    def _coco(self, matched: Matched) -> list[Metric]:
        """COCO's own protocol on the boxes as delivered, to compare with published figures."""
        from lesionscore.metrics.coco_figures import CocoFigures, Detections, Objects

        def corner_and_sides(rows: pl.DataFrame) -> Floats:
            corners = rows.select(BOX).to_numpy()
            sides = corners[:, 2:] - corners[:, :2]
            return np.ascontiguousarray(np.hstack([corners[:, :2], sides]))

        lesions = matched.reference.drop_nulls(FINDING)
        marks = matched.predictions.drop_nulls(FINDING).sort(BOX, maintain_order=True)
        objects = Objects(
            cases_of(lesions),
            self._numbered(lesions),
            corner_and_sides(lesions),
            extents(lesions.select(BOX).to_numpy()),
            lesions["ignore"].to_numpy(),
        )
        confidence = marks["confidence"].to_numpy()
        detections = Detections(
            cases_of(marks), self._numbered(marks), corner_and_sides(marks), confidence
        )
        return CocoFigures(objects, detections, len(self._findings)).metrics()[:2]

    def own_counts(self, outcomes: Outcomes) -> dict[str, int]:
        predictions = outcomes.main.predictions
        return {
            "suppressed": int((predictions["reason"] == "suppressed").sum()),
            "misclassified": int((predictions["reason"] == "wrong_name").sum()),
            "forbidden_fields": forbidden_fields(self.rules, predictions, "finding"),  # CXR-8
            **detection.false_positives_outside_map(outcomes.main, FINDING, self._findings),
        }
