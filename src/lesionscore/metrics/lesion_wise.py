"""Figures of one region in one case that go lesion by lesion, as challenges define them.

Unlike the mask metrics, each is defined where a mask is empty.

>>> case = example_case()
>>> len(case.touching.is_found), len(case.touching.is_false)
(2, 1)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from lesionscore.geometry.arrays import Bools
from lesionscore.metrics.definition import LENGTH, PER_CASE, SHARE, VOLUME, Definition, Direction
from lesionscore.metrics.mask_metrics import MaskPair, dice, surface_dice, surface_hd95_mm

if TYPE_CHECKING:
    from lesionscore.geometry.components import Touching


@dataclass
class CaseRegion:
    """A pair of masks, either of which may be empty, and the rule file's settings."""

    pair: MaskPair
    connectivity: int = 26
    dilations: int = 0
    least_volume: float = 0.0  # a reference lesion must be larger
    missed_distance: float = 0.0

    @cached_property
    def touching(self) -> "Touching":
        from lesionscore.geometry.components import Touching

        pair = self.pair
        return Touching.of(pair.reference, pair.prediction, self.connectivity, self.dilations)

    @cached_property
    def is_counted(self) -> Bools:
        """For each reference lesion, whether it is large enough to be scored."""
        volumes = self.touching.reference_voxels * self.pair.reference.grid.voxel_volume
        return np.asarray(volumes > self.least_volume)

    @cached_property
    def found(self) -> list[MaskPair]:
        """Each counted lesion that was found, with its partner."""
        touching = self.touching
        numbers = np.flatnonzero(touching.is_found & self.is_counted) + 1
        return [
            MaskPair(
                touching.reference.masks[number],
                touching.partner_of(number),
                ignored=self.pair.ignored,
            )
            for number in numbers.tolist()
        ]

    def whole(self, measure: Callable[[MaskPair], float], worst: float, best: float) -> float:
        """A mask metric, with `worst` if one side is empty and `best` if both are."""
        sides = bool(self.pair.reference.voxels) + bool(self.pair.prediction.voxels)
        return measure(self.pair) if sides == 2 else (best, worst)[sides]

    def by_lesion(self, measure: Callable[[MaskPair], float], worst: float, best: float) -> float:
        """Its mean over lesions, with `worst` for a missed or false one; `best` without any."""
        values = [*map(measure, self.found), *[worst] * int(fn(self) + fp(self))]
        return fmean(values or [best])

    def millilitres(self, voxels: int) -> float:
        return voxels * self.pair.reference.grid.voxel_volume / 1000


Measure = Callable[[CaseRegion], float]
CASE_FIGURES: dict[str, tuple[Definition, Measure]] = {}


def _figure(
    unit: str = SHARE, direction: Direction = "higher", name: str = ""
) -> Callable[[Measure], Measure]:
    def declare(measure: Measure) -> Measure:
        definition = Definition(name or measure.__name__, "PROTOCOL", unit, direction)
        CASE_FIGURES[definition.name] = definition, measure
        return measure

    return declare


@_figure(name="dice")
def whole_dice(case: CaseRegion) -> float:
    """MET-1, and 1 if both masks are empty.

    >>> whole_dice(example_case())
    0.5
    """
    return case.whole(dice, 0.0, 1.0)


@_figure(name="surface_dice")
def whole_surface_dice(case: CaseRegion) -> float:
    """MET-15, and 1 if both masks are empty.

    >>> round(whole_surface_dice(example_case()), 2)
    0.68
    """
    return case.whole(surface_dice, 0.0, 1.0)


@_figure(LENGTH, "lower", "hd95_mm")
def whole_hd95_mm(case: CaseRegion) -> float:
    """MET-15's HD95; the missed distance if one mask is empty, and 0 if both are.

    >>> whole_hd95_mm(example_case())
    80.0
    """
    return case.whole(surface_hd95_mm, case.missed_distance, 0.0)


@_figure()
def lesion_dice(case: CaseRegion) -> float:
    """The mean Dice of the lesions, with 0 for a missed or false one. It is 1 without any.

    >>> round(lesion_dice(example_case()), 4)
    0.3333
    """
    return case.by_lesion(dice, 0.0, 1.0)


@_figure(LENGTH, "lower")
def lesion_hd95_mm(case: CaseRegion) -> float:
    """The mean HD95 of the lesions, with the missed distance for a missed or false one.

    It is 0 without any.

    >>> lesion_hd95_mm(example_case())
    192.0
    """
    return case.by_lesion(surface_hd95_mm, case.missed_distance, 0.0)


@_figure(PER_CASE)
def tp(case: CaseRegion) -> float:
    """How many counted reference lesions a prediction touches.

    >>> tp(example_case())
    1
    """
    return int((case.touching.is_found & case.is_counted).sum())


@_figure(PER_CASE, "lower")
def fp(case: CaseRegion) -> float:
    """How many predicted lesions touch no reference lesion, counted or not.

    >>> fp(example_case())
    0
    """
    return int(case.touching.is_false.sum())


@_figure(PER_CASE, "lower")
def fn(case: CaseRegion) -> float:
    """How many counted reference lesions no prediction touches.

    >>> fn(example_case())
    1
    """
    return int((~case.touching.is_found & case.is_counted).sum())


@_figure()
def lesion_f1(case: CaseRegion) -> float:
    """2 TP / (2 TP + FP + FN). It is 1 without any lesion.

    >>> round(lesion_f1(example_case()), 4)
    0.6667
    """
    total = 2 * tp(case) + fp(case) + fn(case)
    return 2 * tp(case) / total if total else 1.0


@_figure(PER_CASE, "lower")
def lesion_count_difference(case: CaseRegion) -> float:
    """The absolute difference between the two sides' numbers of lesions.

    >>> lesion_count_difference(example_case())
    1
    """
    return abs(len(case.touching.is_found) - len(case.touching.is_false))


@_figure(VOLUME, "lower")
def volume_difference_ml(case: CaseRegion) -> float:
    """The absolute difference between the two volumes.

    >>> volume_difference_ml(example_case())
    0.0
    """
    return case.millilitres(abs(case.pair.reference.voxels - case.pair.prediction.voxels))


@_figure(VOLUME, "lower")
def false_positive_ml(case: CaseRegion) -> float:
    """The volume of the predicted lesions that touch no reference lesion.

    >>> false_positive_ml(example_case())
    0.0
    """
    return case.millilitres(int(case.touching.predicted_voxels[case.touching.is_false].sum()))


@_figure(VOLUME, "lower")
def false_negative_ml(case: CaseRegion) -> float:
    """The volume of the counted reference lesions that no prediction touches.

    >>> false_negative_ml(example_case())
    1.0
    """
    is_missed = ~case.touching.is_found & case.is_counted
    return case.millilitres(int(case.touching.reference_voxels[is_missed].sum()))


def example_case() -> CaseRegion:
    """Two lesions of one voxel of 1 ml each. The prediction holds one, and the voxel beside it."""
    from lesionscore.geometry.grid import Grid
    from lesionscore.geometry.mask import Mask

    grid = Grid((10, 2, 2), (10.0, 10.0, 10.0))
    reference = Mask.from_runs(grid, np.array([[0, 0, 0, 1], [0, 0, 9, 10]]))
    prediction = Mask.from_runs(grid, np.array([[0, 0, 0, 2]]))
    return CaseRegion(MaskPair(reference, prediction), missed_distance=374.0)
