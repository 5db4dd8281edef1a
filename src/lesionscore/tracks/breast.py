"""Track 6: breast lesions as boxes, polygons or 2-D masks.

BRE-3 to BRE-5 are the rule file's graph.
"""

from typing import TYPE_CHECKING

import polars as pl

from lesionscore.errors import Unusable
from lesionscore.geometry.arrays import ROUNDING_SLACK
from lesionscore.matching.outcomes import Outcomes
from lesionscore.matching.penalties import forbidden_fields
from lesionscore.matching.rule import by_size, hungarian, left_over, linked
from lesionscore.messages import Message
from lesionscore.rules.values import Overlap, Size, Values, not_rising
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.mask_rule import Frames, MaskRule

if TYPE_CHECKING:
    from lesionscore.geometry.mask import Mask


class BreastValues(Values, frozen=True, kw_only=True):
    """The breast track's settings in the rule file."""

    tier_bounds: tuple[Size, Size]
    tier_iou: tuple[Overlap, Overlap, Overlap]

    def faults(self) -> list[str]:
        return not_rising("tier_bounds", self.tier_bounds)


class FlatMasks(MaskRule):
    """A lesion lies on one picture, and its size is its area."""

    def scored_part(self, mask: "Mask", frames: Frames) -> "Mask":
        if mask.grid.size[2] > 1:
            raise Unusable(
                Message("it has {size} slices, and this track is 2-D", size=mask.grid.size[2]),
                Message("save one image"),
            )
        return mask

    def size_of(self, mask: "Mask") -> float:
        return mask.voxels * mask.grid.spacing[0] * mask.grid.spacing[1]


class Breast(LesionTrack):
    """The breast track, under the BRE clauses."""

    limit_clause = "BRE-1"
    pairing_clause = "BRE-2"
    reference_geometry = predicted_geometry = ("mask", "polygon", "box")
    mask_rule = FlatMasks
    values_type = BreastValues
    values: BreastValues
    dimensions = 2
    # BRE-3 keeps Dice to outlines, so there is no `matched_dice` over all shapes.
    matched_figures = ("iou", "hd95_mm", "assd_mm")
    size_unit = "mm²"

    def limits(self) -> dict[str, pl.Expr]:
        """BRE-1: the limit adapts to the reference's area."""
        return {"iou_limit": by_size(self.values.tier_bounds, self.values.tier_iou)}

    def match(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """BRE-2: mutual bests are kept, even where crossing them would match more."""
        best = (
            pl.col("iou") >= pl.col("iou").max().over(side) - ROUNDING_SLACK
            for side in ("reference", "prediction")
        )
        mutual = hungarian(pairs.filter("hit", *best))
        return linked(
            pl.concat([mutual, hungarian(left_over(pairs.filter("hit"), mutual))]), "matched"
        )

    def own_counts(self, outcomes: Outcomes) -> dict[str, int]:
        """BRE-6: a field on the wrong kind is counted, and the case stays valid."""
        return {"forbidden_fields": forbidden_fields(self.rules, outcomes.main.predictions, "kind")}
