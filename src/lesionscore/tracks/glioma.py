"""Track 4: glioma MRI. It is scored case by case, with two masks that have their own grids."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl
from msgspec.structs import replace

from lesionscore.errors import Unusable
from lesionscore.matching.columns import TRUTH, with_declared
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.mask_metrics import MASK_METRICS, with_usual
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.regions import (
    Regions,
    RegionScores,
    empty_counts,
    region_definitions,
    region_metrics,
    region_rows,
    score_regions,
)
from lesionscore.rules.model import Rules
from lesionscore.rules.values import Size, Values
from lesionscore.tracks.cases import CaseTask
from lesionscore.tracks.mask_rule import MaskRule
from lesionscore.tracks.region_rule import RegionRule

if TYPE_CHECKING:
    from lesionscore.geometry.grid import Grid
    from lesionscore.geometry.mask import LabelMap, Mask

STRUCTURES = ("core", "flair")
FIGURES = ("dice", "hd95_mm", "nsd")
TUMOUR = "tumour"


class GliomaValues(Values, frozen=True, kw_only=True):
    """The glioma track's settings in the rule file."""

    nsd_tolerance_mm: Size


class ExactGrids(MaskRule):
    """GLI-1."""

    voids_masks_alone = True

    def check_submitted(self, labels: "LabelMap") -> None:
        if others := labels.masks.keys() - {1}:
            cause = Message(
                "it holds the value {value}, so the case's masks score 0 (GLI-1)", value=min(others)
            )
            raise Unusable(cause, Message("save it as 0 and 1"))

    def place(self, labels: "LabelMap", grid: "Grid") -> "tuple[LabelMap, str]":
        from lesionscore.geometry.resampling import UNCHANGED

        if not labels.grid.same_as(grid):
            raise Unusable(
                Message(
                    "its {part} is not its image's, so the case's masks score 0 (GLI-1)",
                    part=Message("affine") if labels.grid.size == grid.size else Message("shape"),
                ),
                Message("save the core on the contrast T1's grid, and flair on the FLAIR's"),
            )
        return labels.on_grid(grid), UNCHANGED

    def common_spacing(self, requested: Sequence[float]) -> Sequence[float]:
        return ()


class TumourMasks(RegionRule):
    """GLI-2."""

    def __init__(self, tolerance: float) -> None:
        super().__init__(STRUCTURES)
        self._tolerance = tolerance

    def columns(self) -> dict[str, Definition]:
        return {name: MASK_METRICS[name].definition for name in with_usual(["nsd"])}

    def score(
        self,
        name: str,
        reference: "LabelMap",
        prediction: "LabelMap | None",
        ignored: "Mask | None",
        named: Regions,
    ) -> list[RegionScores]:
        tolerances = {name: self._tolerance}
        rows = score_regions(
            reference, prediction, {name: None}, tolerances, ignored, tuple(self.columns())
        )
        return rows or [RegionScores(name, {}, "both", None)]

    def as_undelivered(self, regions: list[RegionScores]) -> list[RegionScores]:
        """An empty mask is right for an empty reference. One that cannot be used is not."""
        wrong = {"values": {"dice": 0.0, "nsd": 0.0}, "empty": "reference", "size": 0.0}
        return [replace(row, **wrong) if row.empty == "both" else row for row in regions]


class Glioma(CaseTask):
    """The glioma track, under the GLI clauses. GLI-3 and GLI-5 are the rule file's groups."""

    mask_rule = ExactGrids
    values_type = GliomaValues
    values: GliomaValues
    has_authenticity = True

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.regions = TumourMasks(self.values.nsd_tolerance_mm)
        self.headlines = ("total_score", "clinical_score", f"{TUMOUR}_auc")

    def with_scored_truths(self, cases: pl.DataFrame) -> pl.DataFrame:
        """GLI-4: the other findings count only where the reference has a tumour."""
        cases = with_declared(cases, {TRUTH + TUMOUR: pl.Float64})
        others = pl.selectors.starts_with(TRUTH) - pl.selectors.by_name(TRUTH + TUMOUR)
        return cases.with_columns(pl.when(pl.col(TRUTH + TUMOUR) == 1).then(others))

    def expected_answers(self) -> list[str]:
        return [TUMOUR]

    def mask_metrics(self, outcomes: Outcomes) -> list[Metric]:
        rows = with_declared(region_rows(outcomes), dict.fromkeys(FIGURES, pl.Float64))
        return [
            metric
            for name in STRUCTURES
            for metric in region_metrics(
                rows.filter(label=name), region_definitions(f"{name}_", FIGURES), outcomes.units
            )
        ]

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        void = {"void_segmentations": outcomes.cases["mask_problem"].count()}
        return super().counts(outcomes) | empty_counts(outcomes.regions) | void
