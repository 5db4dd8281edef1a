"""What a track decides. Shared code asks these questions, and never which track it serves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal

import polars as pl

from lesionscore.matching.engine import matched_again
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.matching.rule import MatchingRule
from lesionscore.metrics import detection, totals
from lesionscore.metrics.attributes import attribute_figures, attribute_metrics
from lesionscore.metrics.case_level import CASE_LEVEL, CaseCalls, case_calls
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.mask_metrics import MASK_METRICS, measure_masks, with_usual
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.regions import Regions, RegionScores, matched_definition, score_regions
from lesionscore.rules.model import Rules
from lesionscore.rules.task import Fault
from lesionscore.rules.values import Values

if TYPE_CHECKING:
    from lesionscore.geometry.grid import Grid
    from lesionscore.geometry.mask import LabelMap, Mask

Frames = Sequence[int] | None  # the annotated frames of a video, from 0


@dataclass(frozen=True)
class Reported:
    """A result's metrics, in the order in which it lists them."""

    by_stratum: list[Metric]  # each stratum of the cases table repeats these
    overall: list[Metric] = field(default_factory=list)

    @property
    def all(self) -> list[Metric]:
        return [*self.by_stratum, *self.overall]


class Track(MatchingRule):
    """The defaults are those of 3-D masks under GEN-5 and MET-14."""

    values_type: type[Values] = Values  # its own values, beside the shared ones
    structures: tuple[str, ...] = ()  # a track without lesions takes any
    takes_structures = True
    subtasks: Mapping[str, "Track"] = MappingProxyType({})  # by the name of each one's table
    matched_figures: tuple[str, ...] = ("dice", "iou", "hd95_mm", "assd_mm")
    headlines: tuple[str, ...] = ("clinical_score", "cpm")  # the first that has a value leads
    units = "mm"  # of its coordinates and limits
    size_unit = "mm"
    needs_mm = True
    needs_diameters = True  # of reference points
    has_authenticity = True
    is_protocol = False  # another scorer's rules, with its own intervals and order of cases
    repairs_confidence = False
    screens_empty_masks = False  # otherwise an empty mask makes its case invalid

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.values = rules.typed(self.values_type)

    def __reduce__(self) -> tuple[type["Track"], tuple[Rules]]:
        return type(self), (self.rules,)

    @property
    def name(self) -> str:
        return self.rules.track

    @property
    def has_lesions(self) -> bool:
        return bool(self.reference_geometry)

    def with_dimensions(self, dimensions: Literal[2, 3]) -> "Track":
        """The track for tables of so many dimensions, if its rule file leaves them open."""
        return self

    def faults(self) -> Iterator[Fault]:
        """What is wrong with the rule file for this track in particular."""
        yield from ((cause, "correct it") for cause in self.values.faults())

    # What makes a delivery valid.

    def required_keys(self, reference: pl.DataFrame) -> list[str]:
        """The attributes that every predicted lesion must carry, if only as null."""
        return []

    def check_submitted(self, labels: "LabelMap") -> None:
        """Raise `Unusable` if a submitted mask makes its case invalid."""

    # How masks are measured.

    def place(self, labels: "LabelMap", grid: "Grid") -> "tuple[LabelMap, str]":
        """A prediction on the reference's grid, and what was done to it (MET-14)."""
        from lesionscore.geometry.resampling import align

        return align(labels, grid, self.rules.shared.min_shared_volume)

    def common_spacing(self, requested: Sequence[float]) -> Sequence[float]:
        """The spacing to resample both sides to. A track may replace the requested one."""
        return requested

    def scored_part(self, mask: "Mask", frames: Frames) -> "Mask":
        """The part of a mask that is scored. By default, it is the whole mask."""
        return mask

    def spatial_axes(self, grid: "Grid") -> list[int]:
        """The axes of the grid that measure space."""
        return grid.spatial_axes

    def volume_of(self, mask: "Mask") -> float:
        """The volume of a lesion, as this track measures it."""
        return mask.volume

    def size_of(self, mask: "Mask") -> float:
        """The size that selects a reference lesion's limit and stratum."""
        from lesionscore.geometry.diameters import max_diameter

        return max_diameter(mask)

    def overlap(self, reference: "Mask", prediction: "Mask") -> tuple[float, float]:
        """IoU and Dice (MET-1)."""
        values = measure_masks(reference, prediction, names=("iou", "dice"))
        return values["iou"], values["dice"]

    def surface(
        self, reference: "Mask", prediction: "Mask", ignored: "Mask | None" = None
    ) -> tuple[float, float]:
        """HD95 and ASSD (MET-2)."""
        values = measure_masks(reference, prediction, names=("hd95_mm", "assd_mm"), ignored=ignored)
        diagonal = reference.grid.diagonal
        return values.get("hd95_mm", diagonal), values.get("assd_mm", diagonal)

    def score_regions(
        self,
        name: str,
        reference: "LabelMap",
        prediction: "LabelMap | None",
        ignored: "Mask | None",
        named: Regions,
    ) -> list[RegionScores]:
        """The scores of a structure, which do not depend on any match.

        `named` holds the regions that the package names.
        """
        return score_regions(reference, prediction, {name: None}, {name: 1.0}, ignored)

    def as_undelivered(self, regions: list[RegionScores]) -> list[RegionScores]:
        """The scores of a missing or invalid case, from those of an empty prediction."""
        return regions

    def region_columns(self) -> dict[str, Definition]:
        """What is measured of each region in each case."""
        return {name: MASK_METRICS[name].definition for name in with_usual()}

    def region_prefix(self, label: str) -> str:
        """What the names of a region's metrics begin with."""
        return f"{label}_"

    def limits_of_any_label(self, name: str) -> dict[str, tuple[float, float]]:
        """The limits of a metric of this name, if it could be that of a label of a package."""
        return {}

    def means_over_labels(self, outcomes: Outcomes, columns: Sequence[str]) -> list[Metric]:
        """Each column's mean over the regions, for a track that does not report them all."""
        return []

    def case_figures(self, regions: pl.DataFrame) -> pl.DataFrame:
        """The regions' figures, as `cases.csv` shows them."""
        return regions.drop("size", "sketch", strict=False)

    def scored_labels(self, named: Regions) -> set[int]:
        """The only labels that a label map should hold. If there are none, it may hold any."""
        return set()

    def named_labels(self) -> set[int]:
        """The label values that the rules name."""
        return set()

    def named_regions(self, named: Regions | None = None) -> list[str]:
        """The regions that are reported even if no case has them."""
        return []

    def matched_again(self, outcomes: Outcomes, threshold: float | None) -> Outcomes:
        """Outcomes from other rules or another threshold, as this track would decide them."""
        return matched_again(self, self.subtasks, outcomes, threshold)

    # What the track reports beside the figures that all lesion tracks have.

    def own_definitions(self) -> list[Definition]:
        """Those of `lesion_metrics` and `whole_case_metrics`."""
        return []

    def lesion_metrics(self, outcomes: Outcomes) -> list[Metric]:
        """Those that size strata repeat too."""
        return []

    def whole_case_metrics(self, outcomes: Outcomes) -> list[Metric]:
        """Those that size strata leave out."""
        return []

    def own_counts(self, outcomes: Outcomes) -> dict[str, int]:
        """The counts that only this track reports, by name."""
        return {}

    def flags(self, outcomes: Outcomes) -> list[str]:
        """This track's warnings about a result, for a person to review."""
        return []

    def size_bounds(self, outcomes: Outcomes) -> tuple[list[float], str]:
        """Where the size strata are cut, and in what unit."""
        return self.rules.shared.size_bounds, self.size_unit

    def size_unit_of(self, outcomes: Outcomes) -> str:
        """The unit of a lesion's `size`."""
        return self.size_bounds(outcomes)[1]

    def cited_as(self, name: str) -> str:
        """The metric that a rule file means by a name."""
        return name

    # The whole of a lesion track's result.

    def definitions(self) -> list[Definition]:
        """Every metric that a result can hold. It needs no data, so it can check a rule file."""
        found = [*detection.DETECTION, detection.CPM, *self.own_definitions(), *CASE_LEVEL]
        found += map(matched_definition, self.matched_figures)
        found += [figure.definition for figure in attribute_figures(self.rules)]
        found += detection.level_definitions(self.rules.shared.fp_levels)
        for name in self.subtasks:
            found += [definition.prefixed(f"{name}_") for definition in detection.DETECTION]
        if self.rules.score:
            found += [
                totals.CLINICAL_SCORE,
                *(totals.AUTHENTICITY if self.has_authenticity else ()),
            ]
        return found

    def reported(self, outcomes: Outcomes) -> Reported:
        """Every metric, over all lesions."""
        metrics, levels = self._over_lesions(outcomes)
        metrics += self.whole_case_metrics(outcomes)
        cases = outcomes.real_cases
        for name, matched in outcomes.subtasks.items():
            curve = detection.curve_of(matched.gains, matched.lesions, cases)
            metrics += detection.counted_metrics(matched, cases, f"{name}_")
            metrics.append(detection.average_precision(curve, detection.AP.prefixed(f"{name}_")))
        metrics += self._case_calls(outcomes).metrics()
        return self._with_totals(metrics, levels, outcomes)

    def _with_totals(
        self, metrics: list[Metric], levels: list[Metric], outcomes: Outcomes
    ) -> Reported:
        if not self.rules.score:
            return Reported(metrics, levels)

        by_name = {metric.name: metric for metric in metrics + levels}
        cited = {name: self.cited_as(name) for group in self.rules.score for name in group.metrics}
        parts = {name: by_name[meant] for name, meant in cited.items() if meant in by_name}
        clinical = totals.clinical_score(self.rules.score, parts, outcomes.real_cases)
        if self.has_authenticity:
            levels += totals.authenticity_and_total(self.rules.shared, outcomes, clinical)
        return Reported([*metrics, clinical], levels)

    def of_size(self, outcomes: Outcomes, low: float, high: float) -> list[Metric]:
        """The metrics of one size stratum (MET-12)."""
        within = outcomes.of_size(low, high)
        cases = cases_of(within.main.lesions)
        metrics = self._over_lesions(within)[0]
        metrics = [each for each in metrics if each.definition not in detection.NOT_BY_SIZE]
        return [*metrics, *self._case_calls(outcomes).of_size(cases)]

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        """Every count but those of cases."""
        main = outcomes.main
        is_undelivered = main.reference["reason"].is_in(["missing_case", "invalid_case"])
        counts = detection.outcome_counts(main) | {
            "fn_undelivered": int(is_undelivered.sum()),
            "below_threshold": int((main.predictions["outcome"] == "below_threshold").sum()),
            "displaced_matches": detection.displaced_matches(main),
        }
        for name, matched in outcomes.subtasks.items():
            counts |= detection.outcome_counts(matched, f"{name}_")
        return counts | self.own_counts(outcomes)

    def _over_lesions(self, outcomes: Outcomes) -> tuple[list[Metric], list[Metric]]:
        """The metrics that every stratum has, and the levels of the FROC."""
        main, cases = outcomes.main, outcomes.real_cases
        curve = detection.curve_of(main.gains, main.lesions, cases)
        cpm, levels = detection.froc_metrics(curve, self.rules.shared.fp_levels)
        metrics = [
            *detection.counted_metrics(main, cases),
            detection.average_precision(curve),
            cpm,
            *self.lesion_metrics(outcomes),
            *detection.matched_metrics(main, self.matched_figures, outcomes.unit),
            *attribute_metrics(self.rules, main),
        ]
        return metrics, levels

    def _case_calls(self, outcomes: Outcomes) -> CaseCalls:
        return outcomes.once("case calls", lambda: case_calls(outcomes))
