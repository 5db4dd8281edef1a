"""Track 2: kidney lesions on CT. KID-3 and KID-4 are the rule file's graph."""

import math

import polars as pl

from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.matching.outcomes import Outcomes
from lesionscore.matching.penalties import calls
from lesionscore.metrics.detection import distance_only_hits
from lesionscore.rules.values import Overlap, Size, Values
from lesionscore.tracks.lesions import LesionTrack


class KidneyValues(Values, frozen=True, kw_only=True):
    """The kidney track's settings in the rule file."""

    hit_iou: Overlap
    hit_floor_mm: Size
    hit_radius_factor: Size


class Kidney(LesionTrack):
    """The kidney track, under the KID clauses."""

    limit_clause = "KID-1"
    pairing_clause = "KID-2"
    values_type = KidneyValues
    values: KidneyValues

    def limits(self) -> dict[str, pl.Expr]:
        """KID-1: enough overlap, or a centre within a share of the equivalent sphere's radius."""
        radius = (pl.col("volume") * 3 / (4 * math.pi)).cbrt()
        reach = radius * self.values.hit_radius_factor
        return {
            "iou_limit": pl.lit(self.values.hit_iou),
            "distance_limit": reach.clip(lower_bound=self.values.hit_floor_mm),
        }

    def own_counts(self, outcomes: Outcomes) -> dict[str, int]:
        """KID-2: count pairs that disagree on malignancy. They are still true positives."""
        found = outcomes.main.found
        misclassified = 0
        if ATTRIBUTE + "malignant" in found.columns:
            partners = outcomes.main.predictions.gather(found["partner"])
            differs = found[ATTRIBUTE + "malignant"] != calls(self.rules, partners, "malignant")
            misclassified = int(differs.sum())
        return {
            "misclassified": misclassified,
            "distance_only_hits": distance_only_hits(outcomes.main),
        }
