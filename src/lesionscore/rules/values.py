"""The types of a rule file's values, and the values that all tracks share."""

import math
from typing import Annotated, Literal

import msgspec

from lesionscore.messages import Message

Size = Annotated[float, msgspec.Meta(ge=0, le=1e300)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Overlap = Annotated[float, msgspec.Meta(gt=0, le=1)]


class Values(msgspec.Struct, frozen=True, kw_only=True):
    """The base of every group of values."""

    def faults(self) -> list[str]:
        """What is wrong across values, where their types alone cannot say."""
        return []


def not_rising(name: str, bounds: "list[float] | tuple[float, ...]") -> list[str]:
    """A fault if some bounds do not rise.

    >>> not_rising("size_bounds", [10, 6]), not_rising("size_bounds", [])
    (['`size_bounds` does not rise'], [])
    """
    rises = list(bounds) == sorted(set(bounds)) and all(map(math.isfinite, bounds))
    return [] if rises else [Message("`{name}` does not rise", name=name)]


class SharedValues(Values, frozen=True, kw_only=True):
    """A default stands for a value in rule files that are already in use, so it never changes."""

    curve_matching: Literal["single", "per_threshold"] = "single"
    binary_cut: Share = 0.5
    fp_levels: Annotated[list[Size], msgspec.Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: [0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0]
    )
    size_bounds: list[Size] = []
    min_shared_volume: Share = 0.9
    keypoint_tolerance_mm: Size = 2.0
    crowded_fp_per_case: Size = 8.0
    forgery_recall_range: tuple[Share, Share] = (0.05, 0.5)
    authenticity_weight: Share = 0.2
    authenticity_penalty: Share = 0.2
    most_pairs_per_case: Annotated[int, msgspec.Meta(ge=1)] = 200  # TOT-6
    # DIAG-3: where the sensitivity is read off the ROC curve, and where the specificity is.
    specificity_levels: list[Overlap] = msgspec.field(default_factory=lambda: [0.9])
    sensitivity_levels: list[Overlap] = msgspec.field(default_factory=lambda: [0.9])
    # The metric to show where there is room for one. Empty leaves the choice to the track.
    headline: str = ""

    def faults(self) -> list[str]:
        return [
            *not_rising("size_bounds", self.size_bounds),
            *not_rising("forgery_recall_range", self.forgery_recall_range),
        ]
