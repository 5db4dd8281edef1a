"""Track 2: kidney lesions on CT. KID-3 and KID-4 are the rule file's graph."""

import math

import polars as pl

from lesionscore.matching.outcomes import Outcomes
from lesionscore.matching.penalties import calls
from lesionscore.metrics.detection import distance_only_hits
from lesionscore.tracks.base import Track


class Kidney(Track):
    name = "kidney"
    limit_clause, pairing_clause = "KID-1", "KID-2"

    def limits(self) -> dict[str, pl.Expr]:
        """KID-1: enough overlap, or a centre within a share of the equivalent sphere's radius."""
        radius = (pl.col("volume") * 3 / (4 * math.pi)).cbrt()
        return {
            "iou_limit": pl.lit(self.rules["hit_iou"]),
            "distance_limit": (radius * self.rules["hit_radius_factor"]).clip(
                lower_bound=self.rules["hit_floor_mm"]
            ),
        }

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        """KID-2: a pair on different sides of malignant is still a true positive, and is counted."""
        found = outcomes.main.found
        partners = outcomes.main.predictions.gather(found["partner"])
        called = partners.with_columns(called=calls(self.rules, partners, "malignant"))["called"]
        wrong = int((found["malignant"] != called).sum()) if "malignant" in found.columns else 0
        return {"misclassified": wrong, "distance_only_hits": distance_only_hits(outcomes.main)}
