"""The metrics of one pair of masks (MET-1 to MET-4, and MET-15 to MET-17).

To add one, write a function of a `MaskPair` under `@mask_metric`. It then appears in `cases.csv`,
in every mean and stratum, in the report, in `compare` and in `score_arrays`.

The examples below score one row of ten pixels against the same row with two more:

>>> pair = example_pair()
>>> pair.reference.voxels, pair.prediction.voxels
(10, 12)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats
from lesionscore.messages import Message
from lesionscore.metrics.definition import (
    AMOUNTS,
    LENGTH,
    PATH,
    SHARE,
    VOLUME,
    Definition,
    Direction,
)

if TYPE_CHECKING:
    from lesionscore.geometry.elements import Elements, Surfaces
    from lesionscore.geometry.mask import Mask

SHARE_SLACK = 1e-12  # for a sum of areas that is 95% but for its last bits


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

    @cached_property
    def surfaces(self) -> "Surfaces":
        from lesionscore.geometry.elements import Surfaces

        return Surfaces(self.reference, self.prediction, self.ignored)

    @cached_property
    def elements(self) -> "list[Elements]":
        """Both surfaces' areas and distances (MET-15): the reference's first."""
        return self.surfaces.elements()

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
    is_costly: bool = False  # it is measured only when asked for


MASK_METRICS: dict[str, MaskMetric] = {}


def mask_metric(
    clause: str,
    unit: str = SHARE,
    direction: Direction = "higher",
    partner: str | None = None,
    needs: Side | None = None,
    *,
    is_costly: bool = False,
    is_signed: bool = False,
) -> Callable[[Measure], Measure]:
    """Declare a function as the metric of its name.

    If one mask is empty, only a volume or a path is measured. A distance is then the image's
    diagonal, and anything else is 0. If the empty side is the one that it `needs`, it has no value
    (MET-4).
    """

    def declare(measure: Measure) -> Measure:
        definition = Definition(
            measure.__name__, clause, unit, direction, partner, is_signed=is_signed
        )
        MASK_METRICS[definition.name] = MaskMetric(definition, measure, needs, is_costly)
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


def _amount(mask: "Mask") -> float:
    """In ml; in 2-D, the area. Without a spacing, it counts voxels."""
    is_volume = mask.grid.flat_axis < 0 and mask.grid.unit == "mm"
    return mask.extent / 1000 if is_volume else mask.extent


@mask_metric("MET-16", VOLUME, "neither")
def reference_ml(pair: MaskPair) -> float:
    """The reference's volume or, in 2-D, its area.

    >>> reference_ml(example_pair())
    10.0
    """
    return _amount(pair.reference)


@mask_metric("MET-16", VOLUME, "neither")
def prediction_ml(pair: MaskPair) -> float:
    """The prediction's volume or, in 2-D, its area.

    >>> prediction_ml(example_pair())
    12.0
    """
    return _amount(pair.prediction)


@mask_metric("MET-16", VOLUME, "neither", is_signed=True)
def volume_error_ml(pair: MaskPair) -> float:
    """The prediction's volume minus the reference's. Its mean over cases is the bias.

    >>> volume_error_ml(example_pair())
    2.0
    """
    return prediction_ml(pair) - reference_ml(pair)


@mask_metric("MET-15", is_costly=True)
def surface_dice(pair: MaskPair) -> float:
    """The share of both surfaces' area that lies within the tolerance of the other, as DeepMind's.

    >>> round(surface_dice(example_pair(tolerance=0.5)), 4)
    0.927
    """
    sides = pair.surfaces.elements(pair.tolerance)
    limit = pair.tolerance + ROUNDING_SLACK
    within = sum(areas[distances <= limit].sum() for areas, distances in sides)
    return float(within / sum(areas.sum() for areas, _ in sides))


@mask_metric("MET-15", LENGTH, "lower", is_costly=True)
def surface_hd95_mm(pair: MaskPair) -> float:
    """The least distance within which 95% of each surface's area lies, as DeepMind's.

    >>> surface_hd95_mm(example_pair())
    1.0
    """
    largest = 0.0
    for areas, distances in pair.elements:
        order = np.argsort(distances)
        shares = areas[order].cumsum() / areas.sum()
        largest = max(largest, distances[order[np.searchsorted(shares, 0.95 - SHARE_SLACK)]])
    return float(largest)


@mask_metric("MET-15", LENGTH, "lower", is_costly=True)
def surface_assd_mm(pair: MaskPair) -> float:
    """The mean distance over both surfaces, weighted by area.

    >>> round(surface_assd_mm(example_pair()), 4)
    0.0907
    """
    weighted = sum((areas * distances).sum() for areas, distances in pair.elements)
    return float(weighted / sum(areas.sum() for areas, _ in pair.elements))


@mask_metric("MET-17", is_costly=True)
def cldice(pair: MaskPair) -> float:
    """The harmonic mean of the shares of each mask's centreline that lie in the other mask.

    Thinning can take all of a small, even block away. Such a mask is its own centreline.

    >>> round(cldice(example_pair()), 4)
    0.9091
    """
    from lesionscore.geometry.skeletons import skeleton

    shares = []
    for mask, other in ((pair.reference, pair.prediction), (pair.prediction, pair.reference)):
        line = thinned if (thinned := skeleton(mask)).voxels else mask
        shares.append(line.shared(other) / line.voxels)
    return 2 * shares[0] * shares[1] / sum(shares) if sum(shares) else 0.0


@mask_metric("MET-3", PATH, "lower", is_costly=True)
def added_path_mm(pair: MaskPair) -> float:
    """The length of the reference's outline that is not within the tolerance of the prediction's.

    >>> added_path_mm(example_pair(tolerance=0))
    0.0
    """
    from lesionscore.geometry.path_length import added_path

    return added_path(pair.reference, pair.prediction, pair.tolerance, pair.ignored)


def with_usual(costly: Sequence[str] = ()) -> tuple[str, ...]:
    """The names of the metrics that are always measured, and of these others.

    >>> with_usual(["cldice"])[-2:]
    ('volume_error_ml', 'cldice')
    """
    return tuple(
        name for name, metric in MASK_METRICS.items() if not metric.is_costly or name in costly
    )


def metric_faults(names: Sequence[str]) -> list[str]:
    """Why some of these metrics cannot be measured."""
    costly = ", ".join(name for name, metric in MASK_METRICS.items() if metric.is_costly)
    faults: list[str] = [
        Message(
            "there is no mask metric `{name}` (those that must be asked for are {costly})",
            name=name,
            costly=costly,
        )
        for name in names
        if name not in MASK_METRICS
    ]
    if "cldice" in names and not find_spec("skimage"):
        faults.append(Message("`cldice` needs the library scikit-image, which is not installed"))
    return faults


def measure_masks(
    reference: "Mask",
    prediction: "Mask",
    tolerance: float = 1.0,
    names: tuple[str, ...] = (),
    ignored: "Mask | None" = None,
) -> dict[str, float]:
    """The usual mask metrics, or those named. One that would be 0/0 is left out.

    >>> pair = example_pair()
    >>> measure_masks(pair.reference, pair.reference.on_slices([]), names=("dice", "hd_mm"))
    {'dice': 0.0, 'hd_mm': 10.0}
    """
    if not reference.voxels and not prediction.voxels:
        return {}
    metrics = {name: MASK_METRICS[name] for name in names or with_usual()}
    pair = MaskPair(reference, prediction, tolerance, ignored)
    if reference.voxels and prediction.voxels:
        return {name: metric.measure(pair) for name, metric in metrics.items()}
    empty = "prediction" if reference.voxels else "reference"
    worst = {LENGTH: reference.grid.diagonal}
    return {
        name: metric.measure(pair)
        if metric.definition.unit in AMOUNTS
        else worst.get(metric.definition.unit, 0.0)
        for name, metric in metrics.items()
        if metric.needs != empty
    }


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
    low = largest[below - count]
    high = largest[min(below + 1, count - 1) - count]
    return float(low + (high - low) * twentieths / 20)
