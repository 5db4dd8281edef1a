"""The metrics of one pair of masks (MET-1 to MET-4).

To add one, write a function of a `MaskPair` under `@mask_metric`. It then appears in `cases.csv`,
in every mean and stratum, in the report, in `compare` and in `score_arrays`.

The examples below score one row of ten pixels against the same row with two more:

>>> pair = example_pair()
>>> pair.reference.voxels, pair.prediction.voxels
(10, 12)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats
from lesionscore.metrics.definition import LENGTH, SHARE, Definition, Direction

if TYPE_CHECKING:
    from lesionscore.geometry.mask import Mask


@dataclass
class MaskPair:
    """Two masks on one grid, neither empty. What is costly is worked out once, when asked for."""

    reference: "Mask"
    prediction: "Mask"
    tolerance: float = 1.0
    ignored: "Mask | None" = None  # voxels that were taken out of both (MET-18)

    @cached_property
    def shared(self) -> int:
        """How many voxels both masks hold."""
        return self.reference.shared(self.prediction)

    @cached_property
    def distances(self) -> tuple[Floats, Floats]:
        """From each boundary voxel to the other boundary: the reference's first. Each is sorted."""
        from lesionscore.geometry.surface import surface_distances

        directions = surface_distances(self.reference, self.prediction, self.ignored)
        for distances in directions:
            distances.sort()
        return directions

    @property
    def boundary_voxels(self) -> int:
        return sum(map(len, self.distances))


Measure = Callable[[MaskPair], float]
Side = Literal["reference", "prediction"]


@dataclass(frozen=True)
class MaskMetric:
    """A metric of masks: its definition, and the function that measures it."""

    definition: Definition
    measure: Measure
    needs: Side | None = None  # it is 0/0 where this side is empty


MASK_METRICS: dict[str, MaskMetric] = {}


def mask_metric(
    clause: str,
    unit: str = SHARE,
    direction: Direction = "higher",
    partner: str | None = None,
    needs: Side | None = None,
) -> Callable[[Measure], Measure]:
    """Declare a function as the metric of its name.

    If one mask is empty, the function is not called: a length is then the image's diagonal, and
    anything else is 0. If the empty side is the one that it `needs`, it has no value (MET-4).
    """

    def declare(measure: Measure) -> Measure:
        definition = Definition(measure.__name__, clause, unit, direction, partner)
        MASK_METRICS[definition.name] = MaskMetric(definition, measure, needs)
        return measure

    return declare


@mask_metric("MET-1", partner="hd95_mm")
def dice(pair: MaskPair) -> float:
    """Twice the shared voxels, over the voxels of the two masks added up.

    >>> round(dice(example_pair()), 4)
    0.9091
    """
    return 2 * pair.shared / (pair.reference.voxels + pair.prediction.voxels)


@mask_metric("MET-1")
def iou(pair: MaskPair) -> float:
    """The shared voxels, over those that either mask holds.

    >>> round(iou(example_pair()), 4)
    0.8333
    """
    return pair.shared / (pair.reference.voxels + pair.prediction.voxels - pair.shared)


@mask_metric("MET-2", LENGTH, "lower")
def hd_mm(pair: MaskPair) -> float:
    """The Hausdorff distance: the largest distance from either boundary to the other.

    >>> hd_mm(example_pair())
    1.0
    """
    return float(max(distances[-1] for distances in pair.distances))


@mask_metric("MET-2", LENGTH, "lower")
def hd95_mm(pair: MaskPair) -> float:
    """The linear 95th percentile of the distances of both directions pooled, as MedPy's.

    >>> hd95_mm(example_pair())
    0.475
    """
    # The pooled top twentieth lies within the top that many of each direction.
    top = pair.boundary_voxels // 20 + 2
    largest = np.sort(np.concatenate([distances[-top:] for distances in pair.distances]))
    return _percentile_95(largest, pair.boundary_voxels)


@mask_metric("MET-3", LENGTH, "lower")
def hd95_directed_mm(pair: MaskPair) -> float:
    """The larger of the two directions' 95th percentiles, as MONAI's.

    >>> hd95_directed_mm(example_pair())
    0.725
    """
    return max(_percentile_95(distances, len(distances)) for distances in pair.distances)


@mask_metric("MET-2", LENGTH, "lower")
def assd_mm(pair: MaskPair) -> float:
    """The average symmetric surface distance: the mean of both directions pooled, as MedPy's.

    >>> round(assd_mm(example_pair()), 4)
    0.0682
    """
    return float(sum(distances.sum() for distances in pair.distances)) / pair.boundary_voxels


@mask_metric("MET-3")
def nsd(pair: MaskPair) -> float:
    """The share of the pooled distances within the tolerance. It counts voxels, not area.

    >>> round(nsd(example_pair(tolerance=0.5)), 4)
    0.9545
    """
    limit = pair.tolerance + ROUNDING_SLACK
    within = sum(int(np.searchsorted(distances, limit, "right")) for distances in pair.distances)
    return within / pair.boundary_voxels


@mask_metric("MET-1", needs="reference")
def sensitivity(pair: MaskPair) -> float:
    """The share of the reference's voxels that the prediction holds.

    >>> sensitivity(example_pair())
    1.0
    """
    return pair.shared / pair.reference.voxels


@mask_metric("MET-1", needs="prediction")
def ppv(pair: MaskPair) -> float:
    """The share of the prediction's voxels that the reference holds.

    >>> round(ppv(example_pair()), 4)
    0.8333
    """
    return pair.shared / pair.prediction.voxels


def measure_masks(
    reference: "Mask",
    prediction: "Mask",
    tolerance: float = 1.0,
    names: tuple[str, ...] = (),
    ignored: "Mask | None" = None,
) -> dict[str, float]:
    """Every mask metric, or those named. One that would be 0/0 is left out.

    >>> pair = example_pair()
    >>> measure_masks(pair.reference, pair.reference.on_slices([]), names=("dice", "hd_mm"))
    {'dice': 0.0, 'hd_mm': 10.0}
    """
    if not reference.voxels and not prediction.voxels:
        return {}
    metrics = {name: MASK_METRICS[name] for name in names} if names else MASK_METRICS
    if not reference.voxels or not prediction.voxels:
        empty = "prediction" if reference.voxels else "reference"
        return {
            name: reference.grid.diagonal if metric.definition.unit == LENGTH else 0.0
            for name, metric in metrics.items()
            if metric.needs != empty
        }
    pair = MaskPair(reference, prediction, tolerance, ignored)
    return {name: metric.measure(pair) for name, metric in metrics.items()}


def example_pair(tolerance: float = 1.0) -> MaskPair:
    """The pair of this module's examples, on an image of 8 × 6 mm."""
    from lesionscore.geometry.grid import Grid
    from lesionscore.geometry.mask import Mask

    grid = Grid((16, 3, 1), (0.5, 2.0, 1.0))
    reference, prediction = (Mask.from_runs(grid, np.array([[0, 1, 0, end]])) for end in (10, 12))
    return MaskPair(reference, prediction, tolerance)


def _percentile_95(largest: Floats, count: int) -> float:
    """NumPy's linear percentile of `count` values, from the largest of them in rising order."""
    below, twentieths = divmod(19 * (count - 1), 20)
    low, high = largest[below - count], largest[min(below + 1, count - 1) - count]
    return float(low + (high - low) * twentieths / 20)
