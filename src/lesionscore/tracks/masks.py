"""Track 0: a site's own segmentation task (SEG). It has label maps and no lesions."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import msgspec
import polars as pl

from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.regions import (
    MEANS_OF_LABELS,
    Regions,
    RegionScores,
    empty_counts,
    label_metrics,
    mean_over_labels,
    region_definitions,
    score_regions,
)
from lesionscore.rules.task import Fault
from lesionscore.rules.values import Size, Values
from lesionscore.tracks.base import Reported, Track

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap, Mask


class MasksValues(Values, frozen=True, kw_only=True):
    """The masks track's settings in the rule file."""

    labels: list[int]  # empty for every label found
    label_groups: dict[str, list[int]]
    common_spacing_mm: list[Annotated[float, msgspec.Meta(gt=0, le=1e9)]]
    nsd_tolerance_mm: Size

    def faults(self) -> list[str]:
        if len(self.common_spacing_mm) not in (0, 3):
            return ["`common_spacing_mm` is neither x, y and z, nor []"]
        return []


class Masks(Track):
    """The track that scores whole label maps and has no lesions, under the SEG clauses."""

    limit_clause = pairing_clause = "SEG"
    reference_geometry = predicted_geometry = ()
    values_type = MasksValues
    values: MasksValues
    headlines = ("clinical_score", "mean_dice")
    needs_mm = False
    has_authenticity = False

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.rules.attributes or self.rules.graph:
            yield "this track has no lesions to carry attributes", "declare a task for those"
        headline = self.rules.shared.headline
        if headline and headline not in [each.name for each in self.definitions()]:
            fix = "list its label under `labels`, and write it like label_2_dice"
            yield f"the headline `{headline}` is not a metric of this track", fix

    def common_spacing(self, requested: Sequence[float]) -> Sequence[float]:
        return self.values.common_spacing_mm or requested

    def score_regions(
        self,
        name: str,
        reference: "LabelMap",
        prediction: "LabelMap | None",
        ignored: "Mask | None",
    ) -> list[RegionScores]:
        """MET-1 to MET-4, for a structure, or for each label and group of a label map."""
        regions: Regions = {name: None}
        if not name:
            labels = self.values.labels or self._labels_found(reference, prediction)
            regions = {str(label): [label] for label in labels} | self.values.label_groups
        return score_regions(reference, prediction, regions, self.values.nsd_tolerance_mm, ignored)

    def _labels_found(self, reference: "LabelMap", prediction: "LabelMap | None") -> list[int]:
        from lesionscore.formats.shading import WHITE

        found = {*reference.masks, *(prediction.masks if prediction else ())}
        # Where 0 is a shape, the background is white.
        return sorted({0, *found} - {WHITE} if 0 in self.named_labels() else found)

    def named_labels(self) -> set[int]:
        return set(self.values.labels).union(*self.values.label_groups.values())

    def named_regions(self) -> list[str]:
        return [*map(str, self.values.labels), *self.values.label_groups]

    def definitions(self) -> list[Definition]:
        labels = self.named_regions()
        if not self.values.labels:
            # Every label that is found is scored, so a rule file may cite any.
            cited = [self.rules.shared.headline]
            cited += [name for group in self.rules.score for name in group.metrics]
            parts = (name.split("_", 2) for name in cited)
            labels += {part[1] for part in parts if len(part) == 3 and part[1].isdigit()}
        definitions = [region_definitions(f"label_{label}_").values() for label in labels]
        return [*MEANS_OF_LABELS.values(), *(each for part in definitions for each in part)]

    def reported(self, outcomes: Outcomes) -> Reported:
        return self._with_totals(self._means(outcomes), [], outcomes)

    def _means(self, outcomes: Outcomes) -> list[Metric]:
        rows, groups = outcomes.regions, list(self.values.label_groups)
        labels = rows.filter(~pl.col("label").is_in(groups))
        has_labels = labels["size"].sum() > 0
        overall = mean_over_labels(labels if has_labels else rows, outcomes.unit)
        return [*overall, *label_metrics(rows, outcomes.unit)]

    def of_size(self, outcomes: Outcomes, low: float, high: float) -> list[Metric]:
        return self._means(outcomes.of_size(low, high))

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        return empty_counts(outcomes.regions, "label_")

    def size_bounds(self, outcomes: Outcomes) -> tuple[list[float], str]:
        return self.rules.shared.size_bounds, f"{outcomes.unit}³"
