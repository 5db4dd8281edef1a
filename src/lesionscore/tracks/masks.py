"""Track 0: a site's own segmentation task (SEG). It has label maps and no lesions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.regions import empty_counts, label_metrics
from lesionscore.tracks.base import Track

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap


class Masks(Track):
    name = "masks"
    limit_clause = pairing_clause = "SEG"
    reference_geometry = predicted_geometry = ()
    needs_mm = False
    has_authenticity = False

    def common_spacing(self, requested: Sequence[float]) -> Sequence[float]:
        return self.rules["common_spacing_mm"] or requested

    def region_rows(
        self, name: str, reference: "LabelMap", prediction: "LabelMap"
    ) -> list[dict[str, Any]]:
        from lesionscore.metrics.segmentation import compare_regions, regions_of

        labels = [int(label) for label in self.rules["labels"]]
        regions = regions_of(reference, prediction, labels, self.rules["label_groups"])
        return compare_regions(reference, prediction, regions, self.rules["nsd_tolerance_mm"])

    def named_regions(self) -> list[str]:
        return [*(str(int(label)) for label in self.rules["labels"]), *self.rules["label_groups"]]

    def metrics(self, outcomes: Outcomes) -> list[Metric]:
        return label_metrics(outcomes.regions, outcomes.unit)

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        return empty_counts(outcomes.regions)

    def size_bounds(self, outcomes: Outcomes) -> tuple[list[float], str]:
        return self.rules["size_bounds"], f"{outcomes.unit}³"
