"""What a metric is called and how to read it, before any data. This module is light."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from lesionscore.messages import stored_text

Direction = Literal["higher", "lower", "neither"]
# COCO's figures and the SAFE ones are shown apart from the rest (MET-6).
Family = Literal["main", "coco", "safe"]

SHARE = "share"
KAPPA = "kappa"
ERROR = stored_text("relative error")
PER_CASE = stored_text("per case")
POINTS = "points"
LENGTH = "mm"  # a result in pixels says px in its place
VOLUME = "ml"  # a result in 2-D has areas in its place
PATH = "mm of outline"  # shown as a length, but no distance: an empty mask has one too
AMOUNTS = (VOLUME, PATH)
CORRELATION = "correlation"
COEFFICIENT = stored_text("coefficient")
AS_MEASURED = stored_text("as measured")  # the unit of the user's own column
CASE = "case"  # the subject of MET-20: whether a case has any lesion
RESAMPLES = 1000  # behind an interval (MET-11)
NOT_TESTED = stored_text("not tested")
# Endings of the names of figures beside a mean.
NONEMPTY = "_nonempty"
MEDIAN = "_median"
UNLIMITED = -math.inf, math.inf
LIMITS = {SHARE: (0.0, 1.0), KAPPA: (-1.0, 1.0), CORRELATION: (-1.0, 1.0), POINTS: (0.0, 100.0)}


@dataclass(frozen=True)
class Definition:
    """`direction` is the better one. `partner` is the metric to show beside it (MET-13)."""

    name: str
    clause: str
    unit: str = SHARE
    direction: Direction = "higher"
    partner: str | None = None
    family: Family = "main"
    # A count out of a count, unlike a mean or an area. It has an interval with any few patients.
    is_proportion: bool = False
    is_signed: bool = False  # a difference, with no limit on either side
    ideal: float = 0.0  # the best value of a signed one
    subject: str | None = None  # the finding whose scores and calls it is worked out from

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest value that it can have."""
        return LIMITS.get(self.unit, UNLIMITED if self.is_signed else (0.0, math.inf))

    def prefixed(self, prefix: str) -> "Definition":
        """The same metric for one label or sub-task.

        >>> Definition("sensitivity", "MET-5", partner="ppv").prefixed("bone_").partner
        'bone_ppv'
        """
        partner = self.partner and prefix + self.partner
        return replace(self, name=prefix + self.name, partner=partner)

    def in_unit(self, unit: str, volume: str = VOLUME) -> "Definition":
        """The same metric where lengths are in `unit`, and volumes in `volume`."""
        return replace(
            self, unit={LENGTH: unit, PATH: unit, VOLUME: volume}.get(self.unit, self.unit)
        )

    @property
    def fits_a_score(self) -> bool:
        """Whether it can be turned into points from 0 to 1 (TOT-1)."""
        return self.unit in (SHARE, KAPPA, ERROR)


def coco_definition(name: str) -> Definition:
    """COCO's figures never share a name or a table with ours (MET-6)."""
    return Definition(f"coco_{name}", "coco", family="coco")
