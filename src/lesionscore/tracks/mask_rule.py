"""How a track puts masks on a grid, and how it measures a lesion that is a mask."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lesionscore.metrics.mask_metrics import measure_masks
from lesionscore.rules.model import Rules

if TYPE_CHECKING:
    from lesionscore.geometry.grid import Grid
    from lesionscore.geometry.mask import LabelMap, Mask

Frames = Sequence[int] | None  # the annotated frames of a video, from 0


class MaskRule:
    """The defaults are those of 3-D masks under MET-14."""

    needs_mm = True
    screens_empty_masks = False  # otherwise an empty mask makes its case invalid
    voids_masks_alone = False  # a bad mask scores 0, and leaves the rest of its case valid
    has_images = False  # a case may have several images, each with its own grid

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def check_submitted(self, labels: "LabelMap") -> None:
        """Raise `Unusable` if a submitted mask makes its case invalid."""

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
