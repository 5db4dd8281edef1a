"""Track 5: prostate MRI. PRO-2 is the rule file's graph."""

from functools import cached_property

import polars as pl
from msgspec.structs import replace

from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.detection import detection_metrics, outcome_counts
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.regions import empty_counts, region_metrics
from lesionscore.tracks.base import Track


class Bone(Track):
    """PRO-4: boxes on a slice, matched on their own."""

    name = "prostate"
    limit_clause = pairing_clause = "PRO-4"
    reference_geometry = predicted_geometry = ("box",)
    compared = ("frame",)

    def limits(self) -> dict[str, pl.Expr]:
        return {"iou_limit": pl.lit(self.rules["bone_iou"])}


class Prostate(Track):
    name = "prostate"
    limit_clause = pairing_clause = "PRO-1"
    structures = ("gland", "peripheral_zone")

    @cached_property
    def bone(self) -> Track:
        return Bone(replace(self.rules, attributes={}, graph=[]))

    def limits(self) -> dict[str, pl.Expr]:
        """PRO-1: 3-D IoU alone."""
        return {"iou_limit": pl.lit(self.rules["hit_iou"])}

    def overall_metrics(self, outcomes: Outcomes) -> list[Metric]:
        """PRO-3 and PRO-4: neither depends on a lesion's match."""
        columns = ("dice", "hd95_mm", "assd_mm")
        zones = [
            region_metrics(outcomes.regions, name, name, outcomes.unit, columns)
            for name in self.structures
        ]
        return [
            *zones[0],
            *zones[1],
            *detection_metrics(outcomes.bone, outcomes.real_cases, prefix="bone_"),
        ]

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        return outcome_counts(outcomes.bone, "bone_") | empty_counts(outcomes.regions)
