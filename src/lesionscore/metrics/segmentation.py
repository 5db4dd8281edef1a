"""Overlap and surface metrics of one pair of masks (MET-1 to MET-4)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.geometry.surface import surface_distances


@dataclass(frozen=True)
class MaskScores:
    """Distances are in the grid's unit. With one side empty, shares are 0 and distances the image's diagonal."""

    dice: float
    iou: float
    hd_mm: float
    hd95_mm: float  # of both directions pooled, as MedPy
    hd95_directed_mm: float  # the larger of the two directions', as MONAI
    assd_mm: float
    nsd: float
    sensitivity: float
    ppv: float


def compare_masks(
    reference: Mask, prediction: Mask, *, tolerance: float = 1.0
) -> MaskScores | None:
    """Score two masks on one grid; None if both are empty."""
    if not reference.voxels and not prediction.voxels:
        return None
    if not reference.voxels or not prediction.voxels:
        diagonal = reference.grid.diagonal
        return MaskScores(0.0, 0.0, diagonal, diagonal, diagonal, diagonal, 0.0, 0.0, 0.0)
    shared, both = reference.shared(prediction), reference.voxels + prediction.voxels
    there, back = surface_distances(reference, prediction)
    there.sort()
    back.sort()
    count = len(there) + len(back)
    # The pooled top twentieth lies within the top that many of each direction.
    top = count // 20 + 2
    pooled_top = np.sort(np.concatenate([there[-top:], back[-top:]]))
    within = sum(
        int(np.searchsorted(side, tolerance + ROUNDING_SLACK, "right")) for side in (there, back)
    )
    return MaskScores(
        dice=2 * shared / both,
        iou=shared / (both - shared),
        hd_mm=float(pooled_top[-1]),
        hd95_mm=_percentile_95(pooled_top, count),
        hd95_directed_mm=max(_percentile_95(there, len(there)), _percentile_95(back, len(back))),
        assd_mm=float(there.sum() + back.sum()) / count,
        nsd=within / count,
        sensitivity=shared / reference.voxels,
        ppv=shared / prediction.voxels,
    )


def _percentile_95(largest: Floats, count: int) -> float:
    """NumPy's linear percentile of `count` values, from the largest of them in rising order."""
    below, twentieths = divmod(19 * (count - 1), 20)
    low, high = largest[below - count], largest[min(below + 1, count - 1) - count]
    return float(low + (high - low) * twentieths / 20)


def compare_regions(
    reference: LabelMap,
    prediction: LabelMap,
    regions: Mapping[str, Sequence[int] | None],
    tolerance: float,
) -> list[dict[str, Any]]:
    """A row for each region that either side has. A region is some labels, or with None all of them."""
    rows = []
    for name, labels in regions.items():
        first, second = reference.select(labels), prediction.select(labels)
        if scores := compare_masks(first, second, tolerance=tolerance):
            empty = "reference" if not first.voxels else "prediction" if not second.voxels else None
            size = first.voxels * math.prod(
                first.grid.spacing[axis] for axis in first.grid.spatial_axes
            )
            rows.append({"label": name, **vars(scores), "empty": empty, "size": size})
    return rows


def regions_of(
    reference: LabelMap,
    prediction: LabelMap,
    labels: Sequence[int],
    groups: Mapping[str, Sequence[int]],
) -> dict[str, Sequence[int] | None]:
    """The named labels, or every label found, then the groups."""
    return {
        **{
            str(label): [label] for label in labels or sorted({*reference.masks, *prediction.masks})
        },
        **groups,
    }
