"""What a track decides. Shared code asks these questions and never which track it serves (GEN-12)."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from lesionscore.geometry.arrays import ROUNDING_SLACK
from lesionscore.matching import assignment
from lesionscore.matching.outcomes import ENOUGH_IOU, NEAR_ENOUGH, Outcomes
from lesionscore.metrics.detection import matched_metrics
from lesionscore.metrics.metric import Metric
from lesionscore.rules.model import Rules

if TYPE_CHECKING:
    from lesionscore.geometry.grid import Grid
    from lesionscore.geometry.mask import LabelMap, Mask

Frames = Sequence[int] | None  # the annotated frames of a video, from 0


class Track:
    """The defaults are those of 3-D masks under GEN-5 and MET-14."""

    name: ClassVar[str]
    limit_clause: ClassVar[str]  # says what a hit is
    pairing_clause: ClassVar[str]  # says who gets it
    clauses_by_reason: ClassVar[Mapping[str, str]] = {}
    reference_geometry: ClassVar[tuple[str, ...]] = ("mask",)
    predicted_geometry: ClassVar[tuple[str, ...]] = ("mask",)
    compared: ClassVar[tuple[str, ...]] = ()  # columns on which a pair must agree
    structures: ClassVar[tuple[str, ...]] = ()
    size_unit: ClassVar[str] = "mm"
    needs_mm: ClassVar[bool] = True
    has_authenticity: ClassVar[bool] = True
    repairs_confidence: ClassVar[bool] = False
    screens_empty_masks: ClassVar[bool] = False  # otherwise an empty mask makes its case invalid

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    @property
    def has_lesions(self) -> bool:
        return bool(self.reference_geometry)

    @property
    def bone(self) -> "Track | None":
        return None

    # What makes a delivery valid.

    def required_keys(self, reference: pl.DataFrame) -> list[str]:
        """Attributes that every predicted lesion must carry, if only as null."""
        return []

    def check_submitted(self, labels: "LabelMap") -> None:
        """Raise `Unusable` if a submitted mask makes its case invalid."""

    # How masks are measured.

    def place(self, labels: "LabelMap", grid: "Grid") -> "tuple[LabelMap, str]":
        from lesionscore.geometry.resampling import align

        return align(labels, grid, self.rules["min_shared_volume"])

    def common_spacing(self, requested: Sequence[float]) -> Sequence[float]:
        return requested

    def scored_part(self, mask: "Mask", frames: Frames) -> "Mask":
        return mask

    def spatial_axes(self, grid: "Grid") -> list[int]:
        return grid.spatial_axes

    def size_of(self, mask: "Mask") -> float:
        from lesionscore.geometry.diameters import max_diameter

        return max_diameter(mask)

    def overlap(self, reference: "Mask", prediction: "Mask") -> tuple[float, float]:
        """IoU and Dice (MET-1)."""
        shared, both = reference.shared(prediction), reference.voxels + prediction.voxels
        return shared / (both - shared), 2 * shared / both

    def surface(self, reference: "Mask", prediction: "Mask") -> tuple[float, float]:
        """HD95 and ASSD (MET-2)."""
        from lesionscore.metrics.segmentation import compare_masks

        scores = compare_masks(reference, prediction)
        return (scores.hd95_mm, scores.assd_mm) if scores else (reference.grid.diagonal,) * 2

    def region_rows(
        self, name: str, reference: "LabelMap", prediction: "LabelMap"
    ) -> list[dict[str, Any]]:
        """Scores of a structure, which do not depend on any match."""
        from lesionscore.metrics.segmentation import compare_regions

        return compare_regions(reference, prediction, {name: None}, tolerance=1.0)

    def named_regions(self) -> list[str]:
        """Regions that are reported even if no case has them."""
        return []

    # How lesions are matched.

    def limits(self) -> dict[str, pl.Expr]:
        """`iou_limit` and `distance_limit`, from the reference lesion alone (GEN-3)."""
        return {}

    def within_limit(self) -> pl.Expr:
        return ENOUGH_IOU | NEAR_ENOUGH

    def screen(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """Give a `reason` to predictions that take no part in matching."""
        return predictions

    def match(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The pairs that link up, each with its `reason`. `hit` says whether a pair is admissible."""
        return linked(hungarian(pairs.filter("hit")), "matched")

    # What is reported, beside the detection figures and the penalty graph's attributes.

    def metrics(self, outcomes: Outcomes) -> list[Metric]:
        return matched_metrics(outcomes.main, ("dice", "iou", "hd95_mm", "assd_mm"), outcomes.unit)

    def overall_metrics(self, outcomes: Outcomes) -> list[Metric]:
        """Those that are not repeated in each stratum."""
        return []

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        return {}

    def flags(self, outcomes: Outcomes) -> list[str]:
        return []

    def size_bounds(self, outcomes: Outcomes) -> tuple[list[float], str]:
        return self.rules["size_bounds"], self.size_unit


def hungarian(pairs: pl.DataFrame) -> pl.DataFrame:
    columns = (
        pairs[name].fill_null(0).to_numpy()
        for name in ("reference", "prediction", "iou", "distance")
    )
    return pairs.gather(assignment.hungarian(*columns))


def linked(pairs: pl.DataFrame, reason: str) -> pl.DataFrame:
    return pairs.select("reference", "prediction").with_columns(reason=pl.lit(reason))


def left_over(pairs: pl.DataFrame, taken: pl.DataFrame) -> pl.DataFrame:
    """The pairs whose two sides are both still free."""
    return pairs.filter(
        ~pl.col(side).is_in(taken[side].implode()) for side in ("reference", "prediction")
    )


def by_size(bounds: Sequence[float], values: Sequence[float]) -> pl.Expr:
    """The value for the reference's size. A size equal to a bound is above it."""
    tier = pl.sum_horizontal(
        (pl.col("size") >= bound - ROUNDING_SLACK).cast(pl.Int64) for bound in bounds
    )
    return tier.replace_strict(dict(enumerate(values)), return_dtype=pl.Float64)
