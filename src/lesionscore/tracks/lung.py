"""Track 1: lung nodules on CT. LUNG-4 to LUNG-7 are the rule file's graph and groups."""

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from lesionscore.matching.assignment import greedy
from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.detection import curve_of, distance_only_hits
from lesionscore.metrics.metric import Metric
from lesionscore.tracks.base import Track, linked

if TYPE_CHECKING:
    from lesionscore.geometry.mask import Mask


class Lung(Track):
    name = "lung"
    limit_clause, pairing_clause = "LUNG-1", "LUNG-2"
    reference_geometry = predicted_geometry = ("mask", "point")

    def size_of(self, mask: "Mask") -> float:
        from lesionscore.geometry.diameters import mean_axial_diameter

        return mean_axial_diameter(mask)

    def limits(self) -> dict[str, pl.Expr]:
        """LUNG-1: a share of the mean diameter, between a floor and a ceiling."""
        reach = pl.col("size") * self.rules["hit_diameter_factor"]
        return {
            "distance_limit": reach.clip(lower_bound=self.rules["hit_floor_mm"]).clip(
                upper_bound=self.rules["hit_ceiling_mm"]
            )
        }

    def match(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """LUNG-2: the most confident hit finds the nodule, and further hits are ignored."""
        hits = pairs.filter("hit")
        found = hits.gather(
            greedy(
                *(
                    hits[name].to_numpy()
                    for name in ("reference", "prediction", "confidence", "distance")
                )
            )
        )
        further = hits.filter(~pl.col("prediction").is_in(found["prediction"].implode())).sort(
            "distance", "reference"
        )
        return pl.concat([linked(found, "matched"), linked(further, "further_hit")])

    def overall_metrics(self, outcomes: Outcomes) -> list[Metric]:
        """LUNG-3: CPM again, on the small nodules."""
        small = outcomes.of_size(0, self.rules["small_nodule_mm"]).main
        cpm = curve_of(small.gains, small.lesions, outcomes.real_cases).froc_metrics(
            self.rules["fp_levels"]
        )[0]
        return [replace(cpm, name="cpm_under_10mm", clause="LUNG-3")]

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        return {"distance_only_hits": distance_only_hits(outcomes.main)}
