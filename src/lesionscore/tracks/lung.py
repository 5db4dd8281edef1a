"""Track 1: lung nodules on CT. LUNG-4 to LUNG-7 are the rule file's graph and groups."""

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from lesionscore.matching.outcomes import Outcomes
from lesionscore.matching.rule import further_hits, greedy, linked
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.detection import curve_of, distance_only_hits, froc_metrics
from lesionscore.metrics.metric import Metric
from lesionscore.rules.values import Size, Values
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.mask_rule import MaskRule

if TYPE_CHECKING:
    from lesionscore.geometry.mask import Mask


class LungValues(Values, frozen=True, kw_only=True):
    """The lung track's settings in the rule file."""

    hit_diameter_factor: Size
    hit_floor_mm: Size
    hit_ceiling_mm: Size
    small_nodule_mm: Size


class NoduleMasks(MaskRule):
    """A nodule's size is its mean diameter on its largest axial slice."""

    def size_of(self, mask: "Mask") -> float:
        from lesionscore.geometry.diameters import mean_axial_diameter

        return mean_axial_diameter(mask)


class Lung(LesionTrack):
    """The lung track, under the LUNG clauses."""

    limit_clause = "LUNG-1"
    pairing_clause = "LUNG-2"
    reference_geometry = predicted_geometry = ("mask", "point")
    mask_rule = NoduleMasks
    values_type = LungValues
    values: LungValues

    def limits(self) -> dict[str, pl.Expr]:
        """LUNG-1: a share of the mean diameter, between a floor and a ceiling."""
        reach = pl.col("size") * self.values.hit_diameter_factor
        reach = reach.clip(lower_bound=self.values.hit_floor_mm)
        return {"distance_limit": reach.clip(upper_bound=self.values.hit_ceiling_mm)}

    def match(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """LUNG-2: the most confident hit finds the nodule, and further hits are ignored."""
        hits = pairs.filter("hit")
        found = greedy(hits, cost=pl.col("distance"))
        return pl.concat([linked(found, "matched"), further_hits(hits, found)])

    @property
    def _small_nodule_cpm(self) -> Definition:
        return Definition(f"cpm_under_{self.values.small_nodule_mm:g}mm", "LUNG-3")

    def own_definitions(self) -> list[Definition]:
        return [self._small_nodule_cpm]

    def cited_as(self, name: str) -> str:
        """A copy of v1 may change the size, and leave v1's name for the figure in its score."""
        return self._small_nodule_cpm.name if name == "cpm_under_10mm" else name

    def whole_case_metrics(self, outcomes: Outcomes) -> list[Metric]:
        """LUNG-3: CPM again, on the small nodules."""
        small = outcomes.of_size(0, self.values.small_nodule_mm).main
        curve = curve_of(small.gains, small.lesions, outcomes.real_cases)
        cpm, _ = froc_metrics(curve, self.rules.shared.fp_levels)
        return [replace(cpm, definition=self._small_nodule_cpm)]

    def own_counts(self, outcomes: Outcomes) -> dict[str, int]:
        return {"distance_only_hits": distance_only_hits(outcomes.main)}
