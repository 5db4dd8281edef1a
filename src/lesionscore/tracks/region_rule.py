"""How a track scores regions: the labels of a label map, or structures such as an organ."""

from typing import TYPE_CHECKING

import polars as pl

from lesionscore.metrics.definition import Definition
from lesionscore.metrics.mask_metrics import MASK_METRICS, with_usual
from lesionscore.metrics.regions import Regions, RegionScores, score_regions

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap, Mask


class RegionRule:
    """By default, each region is one structure in a binary mask of its own."""

    takes_structures = True

    def __init__(self, structures: tuple[str, ...] | None = ()) -> None:
        self.structures = structures  # None takes any

    def score(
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

    def columns(self) -> dict[str, Definition]:
        """What is measured of each region in each case."""
        return {name: MASK_METRICS[name].definition for name in with_usual()}

    def prefix(self, label: str) -> str:
        """What the names of a region's metrics begin with."""
        return f"{label}_"

    def limits_of_any_label(self, name: str) -> dict[str, tuple[float, float]]:
        """The limits of a metric of this name, if it could be that of a label of a package."""
        return {}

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
