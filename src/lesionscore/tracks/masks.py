"""Track 0: a site's own segmentation task (SEG). It has label maps and no lesions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import msgspec
import polars as pl

from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.mask_metrics import MASK_METRICS, metric_faults, with_usual
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.regions import (
    Regions,
    RegionScores,
    empty_counts,
    label_metrics,
    mean_definition,
    mean_over_labels,
    region_definitions,
    region_rows,
    score_regions,
    volume_definitions,
)
from lesionscore.rules.model import Rules
from lesionscore.rules.values import Size, Values
from lesionscore.tracks.mask_rule import MaskRule
from lesionscore.tracks.region_rule import RegionRule
from lesionscore.tracks.regions import RegionTrack

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap, Mask


class MasksValues(Values, frozen=True, kw_only=True):
    """The masks track's settings in the rule file."""

    labels: list[int]  # empty for every label found
    label_groups: dict[str, list[int]]
    common_spacing_mm: list[Annotated[float, msgspec.Meta(gt=0, le=1e9)]]
    nsd_tolerance_mm: Size
    # By a label's number or name.
    label_tolerances_mm: dict[str, Size] = msgspec.field(default_factory=dict)
    costly_metrics: list[str] = msgspec.field(default_factory=list)

    def faults(self) -> list[str]:
        found = metric_faults(self.costly_metrics)
        if len(self.common_spacing_mm) not in (0, 3):
            found.append(Message("`common_spacing_mm` is neither x, y and z, nor []"))
        return found


class CommonSpacing(MaskRule):
    """The rule file may ask for one spacing. Without a spacing, distances are in pixels."""

    needs_mm = False

    def common_spacing(self, requested: Sequence[float]) -> Sequence[float]:
        return self.rules.typed(MasksValues).common_spacing_mm or requested


class Labels(RegionRule):
    """Each label, each group of labels and each structure is a region."""

    def __init__(self, values: MasksValues) -> None:
        super().__init__(structures=None)
        self.values = values

    def columns(self) -> dict[str, Definition]:
        names = with_usual(self.values.costly_metrics)
        return {name: MASK_METRICS[name].definition for name in names}

    def prefix(self, label: str) -> str:
        return f"label_{label}_"

    def score(
        self,
        name: str,
        reference: "LabelMap",
        prediction: "LabelMap | None",
        ignored: "Mask | None",
        named: Regions,
    ) -> list[RegionScores]:
        """For a structure, or for each label and group of a label map."""
        values = self.values
        regions: Regions = {name: None}
        if not name:
            if values.labels or not named:
                labels = values.labels or self._labels_found(reference, prediction)
                named = {str(label): [label] for label in labels}
            regions = {**named, **values.label_groups}
        tolerances = {
            region: values.label_tolerances_mm.get(region, values.nsd_tolerance_mm)
            for region in regions
        }
        columns = tuple(self.columns())
        return score_regions(reference, prediction, regions, tolerances, ignored, columns)

    def _labels_found(self, reference: "LabelMap", prediction: "LabelMap | None") -> list[int]:
        from lesionscore.formats.shading import WHITE

        found = {*reference.masks, *(prediction.masks if prediction else ())}
        # Where 0 is a shape, the background is white.
        return sorted({0, *found} - {WHITE} if 0 in self.named_labels() else found)

    def named_labels(self) -> set[int]:
        return set(self.values.labels).union(*self.values.label_groups.values())

    def scored_labels(self, named: Regions) -> set[int]:
        if self.values.labels or not named:
            return set()
        return self.named_labels().union(*filter(None, named.values()))

    def named_regions(self, named: Regions | None = None) -> list[str]:
        return [*map(str, self.values.labels or named or ()), *self.values.label_groups]

    def limits_of_any_label(self, name: str) -> dict[str, tuple[float, float]]:
        of_a_label = [*self.columns().values(), *volume_definitions("")]
        known = [each for each in of_a_label if name.endswith(f"_{each.name}")]
        return {name: known[-1].limits} if known and name.startswith("label_") else {}


class Masks(RegionTrack):
    """The track that scores label maps label by label, under the SEG clauses."""

    mask_rule = CommonSpacing
    values_type = MasksValues
    values: MasksValues
    headlines = ("clinical_score", "mean_dice")

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.regions = Labels(self.values)

    def _averaged(self) -> list[str]:
        names = dict.fromkeys(["dice", "hd95_mm", *self.values.costly_metrics])
        # `faults` names an unknown one.
        return [name for name in names if name in MASK_METRICS]

    def definitions(self) -> list[Definition]:
        labels = self.regions.named_regions()
        columns = list(self.regions.columns())
        if not self.values.labels:
            # Every label that is found is scored, so a rule file may cite any.
            cited = [self.rules.shared.headline]
            cited += [name for group in self.rules.score for name in group.metrics]
            parts = (name.split("_", 2) for name in cited)
            labels += {part[1] for part in parts if len(part) == 3 and part[1].isdigit()}
        found = list(map(mean_definition, self._averaged()))
        for prefix in map(self.regions.prefix, labels):
            found += [*volume_definitions(prefix), *region_definitions(prefix, columns).values()]
        return found

    def means(self, outcomes: Outcomes) -> list[Metric]:
        overall = self.means_over_labels(outcomes, self._averaged())
        return [*overall, *label_metrics(region_rows(outcomes), outcomes.units)]

    def means_over_labels(self, outcomes: Outcomes, columns: Sequence[str]) -> list[Metric]:
        rows = region_rows(outcomes)
        labels = rows.filter(~pl.col("label").is_in(list(self.values.label_groups)))
        has_labels = labels["size"].sum() > 0
        return mean_over_labels(labels if has_labels else rows, columns, outcomes.units)

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        return empty_counts(outcomes.regions, "label_")
