"""Public protocols that score case by case. Each is a rule file for this one track."""

from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import numpy as np
import polars as pl

from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics.case_means import CaseValues
from lesionscore.metrics.definition import LENGTH, PER_CASE, SHARE, VOLUME, Definition
from lesionscore.metrics.lesion_wise import CASE_FIGURES, CaseRegion
from lesionscore.metrics.mask_metrics import MaskPair
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.regions import Regions, RegionScores, empty_counts, region_masks
from lesionscore.metrics.summaries import mean_of_defined
from lesionscore.rules.checks import suggestion
from lesionscore.rules.model import Rules
from lesionscore.rules.values import Size, Values
from lesionscore.tracks.region_rule import RegionRule
from lesionscore.tracks.regions import RegionTrack

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap, Mask

FOREGROUND = "foreground"  # the one region of a rule file that names none
NEED_A_LESION = ("dice", "false_negative_ml")
NO_LESION = Message("no reference has a lesion")
UNITS = LENGTH, VOLUME


class ChallengeValues(Values, frozen=True, kw_only=True):
    """What to measure in each case."""

    figures: Annotated[list[str], msgspec.Meta(min_length=1)]
    regions: dict[str, list[int]] = msgspec.field(default_factory=dict)
    surface_tolerances_mm: dict[str, Size] = msgspec.field(default_factory=dict)
    connectivity: Size = 26
    dilations: Annotated[int, msgspec.Meta(ge=0, le=10)] = 0
    least_lesion_mm3: Size = 0.0
    missed_distance_mm: Size = 374.0
    # With "null", as in autoPET, the means of `NEED_A_LESION` leave out an empty reference.
    dice_if_both_empty: Literal["one", "null"] = "one"

    def faults(self) -> list[str]:
        found: list[str] = [
            Message(
                "`figures` names `{name}`, which is unknown ({suggestion})",
                name=name,
                suggestion=suggestion(name, CASE_FIGURES),
            )
            for name in self.figures
            if name not in CASE_FIGURES
        ]
        if "dice" not in self.figures:
            found.append(Message("`figures` lacks `dice`"))
        if self.connectivity not in (6, 18, 26):
            found.append(Message("`connectivity` is not 6, 18 or 26"))
        regions = self.regions.keys() or {FOREGROUND}
        if "surface_dice" in self.figures and regions != self.surface_tolerances_mm.keys():
            found.append(
                Message("`surface_tolerances_mm` does not give one tolerance for each region")
            )
        return found


class ChallengeRegions(RegionRule):
    """The regions that the rule file names, or else the whole foreground."""

    takes_structures = False

    def __init__(self, values: ChallengeValues) -> None:
        super().__init__(structures=None)
        self.values = values

    def scored_labels(self, named: Regions) -> set[int]:
        return self.named_labels()

    def named_labels(self) -> set[int]:
        return set[int]().union(*self.values.regions.values())

    def named_regions(self, named: Regions | None = None) -> list[str]:
        return list(self.values.regions) or [FOREGROUND]

    def prefix(self, label: str) -> str:
        return f"{label}_" if self.values.regions else ""

    def columns(self) -> dict[str, Definition]:
        return {name: CASE_FIGURES[name][0] for name in self.values.figures if name in CASE_FIGURES}

    def score(
        self,
        name: str,
        reference: "LabelMap",
        prediction: "LabelMap | None",
        ignored: "Mask | None",
        named: Regions,
    ) -> list[RegionScores]:
        values = self.values
        rows = []
        for region in self.named_regions():
            labels = values.regions.get(region)
            truth, predicted = region_masks(reference, prediction, labels, ignored)
            case = CaseRegion(
                MaskPair(truth, predicted, values.surface_tolerances_mm.get(region, 0.0), ignored),
                int(values.connectivity),
                values.dilations,
                values.least_lesion_mm3,
                values.missed_distance_mm,
            )
            figures = {name: float(CASE_FIGURES[name][1](case)) for name in values.figures}
            if values.dice_if_both_empty == "null" and not truth.voxels + predicted.voxels:
                figures.pop("dice", None)
            rows.append(RegionScores.of(region, figures, truth, predicted))
        return rows

    def as_undelivered(self, regions: list[RegionScores]) -> list[RegionScores]:
        """An empty mask is right for an empty reference. A case that was not delivered is not."""
        worst = {SHARE: 0.0, LENGTH: self.values.missed_distance_mm}
        units = {name: definition.unit for name, definition in self.columns().items()}
        return [
            msgspec.structs.replace(
                row,
                values={name: worst.get(units[name], value) for name, value in row.values.items()},
            )
            for row in regions
        ]

    def case_figures(self, regions: pl.DataFrame) -> pl.DataFrame:
        """One row a case, as the challenges' own scripts give it."""
        columns = {
            self.prefix(region) + column: pl.col(column)
            .filter(pl.col("label") == region)
            .first()
            .cast(pl.Int64 if definition.unit == PER_CASE else pl.Float64)
            for region in self.named_regions()
            for column, definition in self.columns().items()
        }
        return regions.group_by("case", maintain_order=True).agg(**columns)


class Challenge(RegionTrack):
    """Every case has a value for every figure, and the metrics are their means."""

    values_type = ChallengeValues
    values: ChallengeValues

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.regions = ChallengeRegions(self.values)

    def _averaged(self) -> dict[str, Definition]:
        """The figures that have a mean over the regions too."""
        return {
            column: definition.prefixed("mean_")
            for column, definition in self.regions.columns().items()
            if len(self.values.regions) > 1 and definition.unit != PER_CASE
        }

    def definitions(self) -> list[Definition]:
        of_regions = [
            definition.prefixed(self.regions.prefix(region))
            for region in self.regions.named_regions()
            for definition in self.regions.columns().values()
        ]
        return [*self._averaged().values(), *of_regions]

    def _case_values(self, outcomes: Outcomes, region: str, column: str) -> CaseValues:
        rows = outcomes.regions.filter(label=region).drop_nulls(column)
        if self.values.dice_if_both_empty == "null" and column in NEED_A_LESION:
            rows = rows.filter(pl.col("size") > 0)
        return CaseValues.of(
            rows.with_columns(missed_distance=self.values.missed_distance_mm), column
        )

    def means(self, outcomes: Outcomes) -> list[Metric]:
        by_column: dict[str, list[Metric]] = {column: [] for column in self.regions.columns()}
        of_regions = []
        for region in self.regions.named_regions():
            for column, definition in self.regions.columns().items():
                values = self._case_values(outcomes, region, column)
                named = definition.prefixed(self.regions.prefix(region))
                by_column[column].append(values.mean(named, UNITS, NO_LESION))
                of_regions.append(by_column[column][-1])
                if definition.unit == LENGTH:
                    if not values.is_whole.all():
                        of_regions.append(values.nonempty_mean(named, UNITS))
                    of_regions.append(values.median(named, UNITS, NO_LESION))
        overall = [
            Metric(
                definition,
                mean_of_defined([part.compute for part in by_column[column]]),
                np.unique(np.concatenate([part.sample for part in by_column[column]])),
                worst=by_column[column][0].worst,
            )
            for column, definition in self._averaged().items()
        ]
        return [*overall, *of_regions]

    def flags(self, outcomes: Outcomes) -> list[str]:
        has_clean_cases = outcomes.regions["size"].fill_null(0).eq(0).any()
        is_left_out = self.values.dice_if_both_empty == "null" and has_clean_cases
        return ["clean_cases_left_out"] if is_left_out else []

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        return empty_counts(outcomes.regions)
