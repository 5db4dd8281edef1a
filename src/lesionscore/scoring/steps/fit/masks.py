"""The usual mistakes in masks. A mask is found if another has half of the Dice that luck leaves."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from lesionscore.errors import Rejected, Unusable
from lesionscore.formats.shading import white_as_one
from lesionscore.geometry.arrays import Ints
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.headers import shares_a_transform
from lesionscore.geometry.mask import Mask
from lesionscore.geometry.resampling import align, resample
from lesionscore.inputs.masks.case_files import WHOLE, CaseFiles, CaseSetting
from lesionscore.inputs.masks.case_masks import read_files, region_labels
from lesionscore.messages import Message
from lesionscore.scoring.steps.fit.probes import Probed
from lesionscore.scoring.steps.fit.slip import (
    LEAST_LESIONS,
    LEAST_MASKS,
    SUSPECT_BELOW,
    Slip,
    best_pairs,
    is_enough,
    renaming,
)

FOUND_DICE = 0.5
# Such a Dice needs a third of the mask inside the other. Chance never halves that share.
LEAST_PROBES_INSIDE = 1 / 6
NEARLY_EXACT_DICE = 0.9
SAME_STRUCTURE_DICE = 0.25  # where neither name has a partner, a poor outline is sign enough
MOST_MASKS = 300  # of one side of a case, the largest
Masks = dict[str, Mask]
# Each new axis as one of the array's, and which of them run backwards.
Turn = tuple[tuple[int, int, int], tuple[int, ...]]
AS_STORED: Turn = (0, 1, 2), ()
SAVE_AGAIN = Message("save each array as the image has it, with the image's header")


def masks_of(files: CaseFiles, setting: CaseSetting) -> Masks:
    """One side's labels, structures or lesions, as they are stored. An unreadable side has none."""
    try:
        stored = read_files(files, setting)
    except Rejected:
        return {}
    masks: Masks = {}
    ignore = setting.ignore_label
    for name in files.regions:
        labels = white_as_one(
            region_labels(files, name, stored, ignore).renumbered({ignore: 0} if ignore else {})
        )
        masks |= (
            {str(n): mask for n, mask in labels.masks.items()}
            if name == WHOLE
            else {name: labels.select()}
        )
    for number, (label, file) in enumerate(files.lesions):
        if source := file or files.label_map:
            masks[str(number)] = white_as_one(stored[source]).select([label] if label else None)
    largest = sorted(
        (name for name in masks if masks[name].voxels), key=lambda name: -masks[name].voxels
    )
    return {name: masks[name] for name in largest[:MOST_MASKS]}


def _could_meet(first: Mask, second: Mask, least: float = FOUND_DICE) -> bool:
    smaller, larger = sorted((first.voxels, second.voxels))
    return 2 * smaller >= least * (smaller + larger)


def _meet(truth: Mask, mask: Mask, least: float = FOUND_DICE) -> bool:
    both = truth.voxels + mask.voxels
    if not (mask.voxels and _could_meet(truth, mask, least)):
        return False
    by_luck = 2 * truth.voxels * mask.voxels / math.prod(truth.grid.size) / both
    return by_luck < 1 and 2 * truth.shared(mask) / both - by_luck >= least * (1 - by_luck)


def _turned(mask: Mask, turn: Turn, grid: Grid) -> Mask | None:
    """The array with its axes swapped or reversed, if it then has the size of `grid`."""
    order, backwards = turn
    if tuple(mask.grid.size[axis] for axis in order) != grid.size:
        return None
    signs = np.array([-1.0 if axis in backwards else 1.0 for axis in range(3)])
    origin = np.where(signs < 0, np.subtract(grid.size, 1), 0.0)
    axes = signs[:, None] * np.eye(3)[list(order)]
    source = Grid(
        mask.grid.size, origin=tuple(origin.tolist()), direction=tuple(axes.ravel().tolist())
    )
    return Mask(grid, resample(Mask(source, mask.runs).labelled(), Grid(grid.size)).runs)


def _moved(voxels: Ints, turn: Turn, step: int, grid: Grid) -> Ints:
    order, backwards = turn
    moved = voxels[:, list(order)]
    for axis in backwards:
        moved[:, axis] = grid.size[axis] - 1 - moved[:, axis]
    moved[:, 2] += step
    return moved


@dataclass
class SampledCase:
    """Both sides' masks. With `by_name`, only those of one name can find each other."""

    reference: Masks
    predicted: Masks
    by_name: bool
    least_if_turned: float = FOUND_DICE

    @cached_property
    def grid(self) -> Grid:
        return next(iter(self.reference.values())).grid

    @cached_property
    def placed(self) -> Masks:
        """The predictions on the reference's grid, where their headers allow it."""
        placed = {}
        for name, mask in self.predicted.items():
            with suppress(Unusable):
                is_there = shares_a_transform(mask.grid, self.grid)
                placed[name] = Mask(
                    self.grid, mask.runs if is_there else align(mask.labelled(), self.grid)[0].runs
                )
        return placed

    @cached_property
    def truth(self) -> Masks:
        """The reference's masks that share its first one's grid."""
        return {name: mask for name, mask in self.reference.items() if mask.grid.same_as(self.grid)}

    @cached_property
    def _probed(self) -> Callable[[Mask], Probed]:
        return cache(Probed)

    def found(self, masks: Masks, turn: Turn | None = None, step: int = 0) -> int:
        """How many of the reference's masks they find, if turned, or moved by some slices."""
        found = set()
        least = self.least_if_turned if turn and turn != AS_STORED else FOUND_DICE
        for name, mask in masks.items():
            rivals = [name] if self.by_name else list(self.truth)
            near = [
                each
                for each in rivals
                if each in self.truth and _could_meet(self.truth[each], mask)
            ]
            if near and (turn or step):
                voxels = _moved(self._probed(mask).voxels, turn or AS_STORED, step, self.grid)
                near = [
                    each
                    for each in near
                    if self._probed(self.truth[each]).share_of(voxels) >= LEAST_PROBES_INSIDE
                ]
            if not near:
                continue
            moved = mask.shifted(0, 0, step) if step else mask
            if changed := _turned(moved, turn, self.grid) if turn else moved:
                found |= {each for each in near if _meet(self.truth[each], changed, least)}
        return len(found)

    def found_by_background(self) -> int:
        """If what is not predicted were the prediction."""
        if not self.placed or (self.by_name and len(self.truth) > 1):
            return 0
        predicted = Mask.union(self.grid, self.placed.values())
        if math.prod(self.grid.size) - predicted.voxels > 3 * sum(
            each.voxels for each in self.truth.values()
        ):
            return 0
        background = predicted.complement()
        if self.by_name:
            return self.found(dict.fromkeys(self.truth, background))
        return self.found({str(n): mask for n, mask in background.components().masks.items()})

    def met(
        self, theirs: Collection[str], ours: Collection[str], least: float
    ) -> list[tuple[str, str]]:
        """The names of each predicted mask and reference mask that lie on each other."""
        return [
            (name, other)
            for name in self.placed.keys() & set(theirs)
            for other in self.truth.keys() & set(ours)
            if _meet(self.truth[other], self.placed[name], least)
        ]


def _trials() -> Iterator[tuple[Slip, Callable[[SampledCase], int]]]:
    def turning(turn: Turn) -> Callable[[SampledCase], int]:
        return lambda case: max(
            case.found(case.placed, turn),
            case.found(case.predicted, turn) if case.placed.keys() != case.predicted.keys() else 0,
        )

    cause = Message("the predicted masks are inverted: they mark the background")
    option = "--prediction-map 0=1 --prediction-map 1=0"
    yield (
        Slip(cause, Message("save the lesion as 1 and the background as 0"), option),
        SampledCase.found_by_background,
    )
    cause = Message("the predicted masks have lost their header, or have another image's")
    yield Slip(cause, SAVE_AGAIN), lambda case: case.found(case.predicted, AS_STORED)
    cause = Message("the predicted masks have x and y reversed, as in RAS where LPS is meant")
    yield Slip(cause, SAVE_AGAIN), turning(((0, 1, 2), (0, 1)))
    for axis, name in enumerate("xyz"):
        cause = Message("the predictions' {axis} axis runs the other way", axis=name)
        yield Slip(cause, SAVE_AGAIN), turning(((0, 1, 2), (axis,)))
    for order, first, second in (
        ((1, 0, 2), "x", "y"),
        ((2, 1, 0), "x", "z"),
        ((0, 2, 1), "y", "z"),
    ):
        cause = Message(
            "the predictions have {first} and {second} swapped", first=first, second=second
        )
        yield Slip(cause, SAVE_AGAIN), turning((order, ()))
    cause = Message("the predictions are one slice or frame off, as when those are counted from 1")
    for step in (-1, 1):
        yield (
            Slip(cause, Message("count slices and frames as the reference does")),
            partial(_found_beside, step=step),
        )


def _found_beside(case: SampledCase, step: int) -> int:
    return case.found(case.placed, step=step)


def misdrawn(cases: Sequence[SampledCase]) -> Slip | None:
    """The mistake that would find the most, if that is enough."""
    cases = [case for case in cases if case.reference]
    total = sum(len(case.truth) for case in cases)
    if not cases or sum(case.found(case.placed) for case in cases) >= SUSPECT_BELOW * total:
        return None
    # Where every case has its masks at one place, a steady miss could pass for a mirror.
    places = {tuple(next(iter(case.truth.values())).centre_index.round()) for case in cases}
    if len(places) < LEAST_MASKS:
        for case in cases:
            case.least_if_turned = NEARLY_EXACT_DICE
    slips = []
    for slip, find in _trials():
        found = list(map(find, cases))
        has_enough_masks = cases[0].by_name or sum(map(bool, found)) >= LEAST_MASKS
        if is_enough(sum(found), total, LEAST_MASKS if has_enough_masks else LEAST_LESIONS):
            slips.append((sum(found), slip))
    if cases[0].by_name:
        ours = {name for case in cases for name in case.truth}
        met = _pairs(cases, {name for case in cases for name in case.predicted}, ours)
        renamed = sum(met.values())
        if is_enough(renamed, total, LEAST_MASKS):
            # Left for right can look like a mirrored array. Another name is the likelier.
            slips.insert(0, (renamed, _other_names(dict(met.keys()), ours)))
    if not slips:
        return None
    most, slip = max(slips, key=lambda pair: pair[0])
    return slip.finding(most, total)


def _pairs(
    cases: Sequence[SampledCase],
    theirs: Collection[str],
    ours: Collection[str],
    least: float = FOUND_DICE,
) -> dict[tuple[str, str], int]:
    """Each predicted name with one of the reference's, and in how many cases the two meet."""
    counts = Counter(pair for case in cases for pair in case.met(theirs, ours, least))
    return {pair: counts[pair] for pair in best_pairs(counts).items()}


def _other_names(pairs: dict[str, str], reference_names: Collection[str]) -> Slip:
    cause = Message("the predictions name or number their labels in another way than the reference")
    return Slip(
        cause,
        Message("rename them; where a --map has given them these names, correct that map"),
        renaming(pairs, reference_names),
    )


def named_apart(
    cases: Sequence[SampledCase], theirs: Collection[str], ours: Collection[str]
) -> Slip | None:
    """Of the names that only one side has, those that are the same structure."""
    cases = [case for case in cases if case.reference]
    pairs = {
        name: meant
        for (name, meant), count in _pairs(cases, theirs, ours, SAME_STRUCTURE_DICE).items()
        if is_enough(count, sum(meant in case.truth for case in cases), 1)
    }
    if not pairs:
        return None
    name, meant = min(pairs.items())
    cause = Message(
        "the predictions' {name} lies on the reference's {meant}, but their names differ",
        name=name,
        meant=meant,
    )
    return Slip(cause, Message("give them one name, or leave one out"), renaming(pairs, ()))
