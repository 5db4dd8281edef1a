"""Track 3: intracranial aneurysms. ANE-5 to ANE-7 are the rule file's graph."""

from typing import TYPE_CHECKING, Literal

import polars as pl

from lesionscore.errors import Unusable
from lesionscore.geometry.arrays import ROUNDING_SLACK
from lesionscore.matching.outcomes import Outcomes
from lesionscore.matching.penalties import carries
from lesionscore.matching.rule import ENOUGH_IOU, NEAR_ENOUGH
from lesionscore.messages import Message
from lesionscore.metrics.detection import distance_only_hits
from lesionscore.rules.values import Overlap, Size, Values, not_rising
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.mask_rule import MaskRule

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap


class AneurysmValues(Values, frozen=True, kw_only=True):
    """The aneurysm track's settings in the rule file."""

    tier_bounds: tuple[Size, Size]
    tier_iou: tuple[Overlap, Overlap, Overlap]
    tier_distance_mm: tuple[Size, Size, Size]
    tier_combination: Literal["or", "and"]
    split_review_count: Size
    split_review_share: Size

    def faults(self) -> list[str]:
        return not_rising("tier_bounds", self.tier_bounds)


class RankedMasks(MaskRule):
    """A submitted mask numbers its lesions by their volume."""

    def check_submitted(self, labels: "LabelMap") -> None:
        """ANE-4: each component's value is its rank by falling volume."""
        components = len(labels.select().components().masks)
        volumes = [mask.voxels for mask in labels.masks.values()]
        if (
            list(labels.masks) != list(range(1, components + 1))
            or volumes != sorted(volumes, reverse=True)
            or any(len(mask.components().masks) > 1 for mask in labels.masks.values())
        ):
            raise Unusable(
                Message(
                    "its {components} connected components do not each hold their rank (ANE-4)",
                    components=components,
                ),
                Message("number the 26-connected components from 1, largest first"),
            )


class Aneurysm(LesionTrack):
    """The aneurysm track, under the ANE clauses."""

    limit_clause = "ANE-2"
    pairing_clause = "ANE-3"
    mask_rule = RankedMasks
    values_type = AneurysmValues
    values: AneurysmValues

    def required_keys(self, reference: pl.DataFrame) -> list[str]:
        """ANE-8: null is not absence."""
        keys = [
            name
            for name, field in self.rules.attributes.items()
            if field.kind in ("measurement", "keypoint")
        ]
        return (
            keys
            if any(carries(self.rules, reference, key, predicted=False).any() for key in keys)
            else []
        )

    def limits(self) -> dict[str, pl.Expr]:
        """ANE-1 and ANE-2: three tiers by the reference's maximum diameter.

        The middle tier includes both its ends.
        """
        low, high = self.values.tier_bounds

        def tiered(small: float, middle: float, large: float) -> pl.Expr:
            size = pl.col("size")
            return (
                pl.when(size < low - ROUNDING_SLACK)
                .then(small)
                .when(size <= high + ROUNDING_SLACK)
                .then(middle)
                .otherwise(large)
            )

        return {
            "iou_limit": tiered(*self.values.tier_iou),
            "distance_limit": tiered(*self.values.tier_distance_mm),
        }

    def within_limit(self) -> pl.Expr:
        return (
            ENOUGH_IOU | NEAR_ENOUGH
            if self.values.tier_combination == "or"
            else ENOUGH_IOU & NEAR_ENOUGH
        )

    def _fragments(self, outcomes: Outcomes) -> pl.Series:
        """How many predictions overlap each lesion that any does."""
        pairs = outcomes.main.pairs.filter(pl.col("iou") > 0, ~pl.col("ignore"))
        counted = (
            outcomes.main.predictions["outcome"].gather(pairs["prediction"]) != "below_threshold"
        )
        return pairs.filter(counted)["reference"].unique_counts()

    def own_counts(self, outcomes: Outcomes) -> dict[str, int]:
        """ANE-3: a lesion may not be split."""
        split = int((self._fragments(outcomes) > 1).sum())
        return {"split_lesions": split, "distance_only_hits": distance_only_hits(outcomes.main)}

    def flags(self, outcomes: Outcomes) -> list[str]:
        fragments = self._fragments(outcomes)
        split = int((fragments > 1).sum())
        over_share = split > self.values.split_review_share * len(fragments) + ROUNDING_SLACK
        return ["split_review"] if split >= self.values.split_review_count and over_share else []
