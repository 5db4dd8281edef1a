"""Track 5: prostate MRI. PRO-2 is the rule file's graph."""

import polars as pl

from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.regions import (
    empty_counts,
    region_definitions,
    region_metrics,
    region_rows,
)
from lesionscore.rules.model import Rules
from lesionscore.rules.values import Overlap, Values
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.region_rule import RegionRule

STRUCTURES = ("gland", "peripheral_zone")
STRUCTURE_FIGURES = ("dice", "hd95_mm", "assd_mm")


class ProstateValues(Values, frozen=True, kw_only=True):
    """The prostate track's settings in the rule file."""

    hit_iou: Overlap
    bone_iou: Overlap


class Bone(LesionTrack):
    """PRO-4: boxes on a slice, matched and counted on their own."""

    limit_clause = pairing_clause = "PRO-4"
    reference_geometry = predicted_geometry = ("box",)
    values_type = ProstateValues
    values: ProstateValues
    dimensions = 2
    has_frames = True
    size_unit = "mm²"

    def limits(self) -> dict[str, pl.Expr]:
        return {"iou_limit": pl.lit(self.values.bone_iou)}


class Prostate(LesionTrack):
    """The prostate track, under the PRO clauses. Bone lesions are a subtask."""

    limit_clause = pairing_clause = "PRO-1"
    values_type = ProstateValues
    values: ProstateValues

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.regions = RegionRule(STRUCTURES)
        self.subtasks = {"bone": Bone(rules.varied(attributes={}, graph=[]))}

    def limits(self) -> dict[str, pl.Expr]:
        """PRO-1: 3-D IoU alone."""
        return {"iou_limit": pl.lit(self.values.hit_iou)}

    def own_definitions(self) -> list[Definition]:
        parts = (region_definitions(f"{name}_", STRUCTURE_FIGURES) for name in STRUCTURES)
        return [definition for part in parts for definition in part.values()]

    def whole_case_metrics(self, outcomes: Outcomes) -> list[Metric]:
        """PRO-3: the gland and the peripheral zone do not depend on any match."""
        metrics = []
        for name in STRUCTURES:
            definitions = region_definitions(f"{name}_", STRUCTURE_FIGURES)
            metrics += region_metrics(
                region_rows(outcomes).filter(label=name), definitions, outcomes.units
            )
        return metrics

    def own_counts(self, outcomes: Outcomes) -> dict[str, int]:
        return empty_counts(outcomes.regions)
