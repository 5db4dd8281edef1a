"""Track 7: thyroid ultrasound, stills and video.

THY-5, THY-6 and THY-8 are the rule file's graph and groups.
"""

from collections.abc import Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from lesionscore.errors import Unusable
from lesionscore.geometry.boxes import iou_and_dice
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.rules.values import Overlap, Size, Values, not_rising
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.mask_rule import Frames, MaskRule

if TYPE_CHECKING:
    from lesionscore.geometry.grid import Grid
    from lesionscore.geometry.mask import LabelMap, Mask


class ThyroidValues(Values, frozen=True, kw_only=True):
    """The thyroid track's settings in the rule file."""

    hit_iou: Overlap
    pixel_size_bounds: list[Size]

    def faults(self) -> list[str]:
        return not_rising("pixel_size_bounds", self.pixel_size_bounds)


class VideoMasks(MaskRule):
    """The third axis is time. A still is a video of one frame."""

    needs_mm = False
    has_images = True  # THY-10
    screens_empty_masks = True  # THY-3

    def place(self, labels: "LabelMap", grid: "Grid") -> "tuple[LabelMap, str]":
        """THY-4: nothing is resampled.

        Pixels that are stored flipped, with a header that says so, are flipped back.
        """
        from lesionscore.geometry import resampling

        stored = labels.grid
        if (
            stored.placed
            and grid.placed
            and not stored.same_as(grid)
            and resampling.has_same_voxels(stored, grid)
        ):
            return resampling.resample(labels, grid), resampling.REORIENTED
        if stored.size != grid.size:
            raise Unusable(
                Message(
                    "its width, height and frames are {size_text}, but the reference's are "
                    "{other_size_text} (THY-4)",
                    size_text=stored.size_text,
                    other_size_text=grid.size_text,
                ),
                Message("save the mask at the size of its image or video"),
            )
        return labels.on_grid(grid), resampling.UNCHANGED

    def common_spacing(self, requested: Sequence[float]) -> Sequence[float]:
        return ()

    def scored_part(self, mask: "Mask", frames: Frames) -> "Mask":
        """THY-3: unannotated frames are not scored."""
        return mask if frames is None else mask.on_slices(frames)

    def spatial_axes(self, grid: "Grid") -> list[int]:
        return [0, 1]

    def size_of(self, mask: "Mask") -> float:
        """The longest diameter on the frame where the nodule is largest."""
        return super().size_of(mask.slice(int(mask.per_slice().argmax())))

    def overlap(self, reference: "Mask", prediction: "Mask") -> tuple[float, float]:
        """THY-2: plain means over the frames where either side has a pixel."""
        areas = np.array(
            [reference.shared_per_slice(prediction), reference.per_slice(), prediction.per_slice()],
            float,
        )
        iou, dice = iou_and_dice(*areas[:, areas.any(axis=0)])
        return float(iou.mean()), float(dice.mean())

    def surface(
        self, reference: "Mask", prediction: "Mask", ignored: "Mask | None" = None
    ) -> tuple[float, float]:
        """Frame by frame too, since time is no distance."""
        frames = np.flatnonzero(reference.per_slice() + prediction.per_slice()).tolist()
        hd95, assd = np.mean(
            [
                MaskRule.surface(
                    self, reference.slice(z), prediction.slice(z), ignored and ignored.slice(z)
                )
                for z in frames
            ],
            axis=0,
        )
        return float(hd95), float(assd)


class Thyroid(LesionTrack):
    """The thyroid track, under the THY clauses."""

    mask_rule = VideoMasks
    values_type = ThyroidValues
    values: ThyroidValues
    limit_clause = pairing_clause = "THY-1"
    clauses_by_reason = MappingProxyType({"unannotated": "THY-3"})
    has_authenticity = False  # THY-8
    repairs_confidence = True  # THY-7

    def limits(self) -> dict[str, pl.Expr]:
        """THY-1: mask IoU alone."""
        return {"iou_limit": pl.lit(self.values.hit_iou)}

    def screen(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """THY-3: a prediction with no pixel on an annotated frame is ignored."""
        return predictions.with_columns(
            reason=pl.when(pl.col("volume") == 0).then(pl.lit("unannotated"))
        )

    def own_counts(self, outcomes: Outcomes) -> dict[str, int]:
        return {"repaired_confidences": int(outcomes.main.predictions["repaired"].sum())}

    def size_bounds(self, outcomes: Outcomes) -> tuple[list[float], str]:
        if outcomes.unit == "px":
            return self.values.pixel_size_bounds, "px"
        return self.rules.shared.size_bounds, "mm"
