"""The questions that the engine asks of a track, and the parts that answers are made of."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import polars as pl

from lesionscore.geometry.arrays import ROUNDING_SLACK
from lesionscore.matching import assignment
from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.rules.model import Rules

# A pair against its reference lesion's limits (GEN-2). A limit that is null admits nothing.
ENOUGH_IOU = (pl.col("iou") >= pl.col("iou_limit") - ROUNDING_SLACK).fill_null(False)
ENOUGH_DICE = (pl.col("dice") >= pl.col("dice_limit") - ROUNDING_SLACK).fill_null(False)
NEAR_ENOUGH = (pl.col("distance") <= pl.col("distance_limit") + ROUNDING_SLACK).fill_null(False)


class MatchingRule:
    """The defaults are for 3-D masks (GEN-5). The engine never asks which track (GEN-12)."""

    rules: Rules
    limit_clause = ""  # the clause that says what a hit is
    pairing_clause = ""  # the clause that says which prediction gets it
    clauses_by_reason: Mapping[str, str] = MappingProxyType({})

    reference_geometry: tuple[str, ...] = ("mask",)
    predicted_geometry: tuple[str, ...] = ("mask",)
    dimensions = 3  # of the coordinates in its tables
    class_attribute: str | None = None  # a pair must agree on it
    has_frames = False  # each lesion lies on one slice, and a pair must share it
    tests_inside = False  # the hit rule asks whether a predicted centre lies in the reference
    is_strict = False  # a distance that equals its limit is no hit
    least_size = 0.0  # of `volume` (TASK-6)

    @property
    def compared(self) -> list[str]:
        """The columns on which the two sides of a pair must agree."""
        names = [ATTRIBUTE + self.class_attribute] if self.class_attribute else []
        return [*names, "frame"] if self.has_frames else names

    def with_sizes(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Either side's rows, with `size` and `volume` as the limits and strata should see them."""
        return rows

    def limits(self) -> dict[str, pl.Expr]:
        """Some of `iou_limit`, `dice_limit` and `distance_limit`, from the reference (GEN-3)."""
        return {}

    def within_limit(self) -> pl.Expr:
        """Whether a pair is close enough to be a hit."""
        return ENOUGH_IOU | NEAR_ENOUGH

    def screen(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """Give a `reason` to each prediction that takes no part in matching."""
        return predictions

    def match(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The pairs that link up, each with its `reason`. `hit` marks the admissible ones."""
        return linked(hungarian(pairs.filter("hit")), "matched")


def hungarian(pairs: pl.DataFrame) -> pl.DataFrame:
    """The most pairs, then the largest total IoU, then the smallest total distance (GEN-5)."""
    names = ("reference", "prediction", "iou", "distance")
    return pairs.gather(assignment.hungarian(*(pairs[n].fill_null(0).to_numpy() for n in names)))


def greedy(pairs: pl.DataFrame, cost: pl.Expr) -> pl.DataFrame:
    """In falling confidence, each prediction takes the free lesion of the least `cost`."""
    table = pairs.select("reference", "prediction", "confidence", cost=cost)
    return pairs.gather(assignment.greedy(*(column.to_numpy() for column in table)))


def linked(pairs: pl.DataFrame, reason: str) -> pl.DataFrame:
    """Some pairs as links, all for one reason."""
    return pairs.select("reference", "prediction").with_columns(reason=pl.lit(reason))


def further_hits(hits: pl.DataFrame, matched: pl.DataFrame) -> pl.DataFrame:
    """Links for the predictions that hit a lesion but got no match, nearest first."""
    spare = hits.filter(~pl.col("prediction").is_in(matched["prediction"].implode()))
    return linked(spare.sort("distance", "reference"), "further_hit")


def left_over(pairs: pl.DataFrame, taken: pl.DataFrame) -> pl.DataFrame:
    """The pairs whose two sides are both still free."""
    sides = ("reference", "prediction")
    return pairs.filter(~pl.col(side).is_in(taken[side].implode()) for side in sides)


def by_size(bounds: Sequence[float], values: Sequence[float]) -> pl.Expr:
    """The value for the reference's size. A size that equals a bound is above it.

    >>> pl.DataFrame({"size": [29.0, 30.0]}).select(by_size([30], [0.3, 0.4])).to_series().to_list()
    [0.3, 0.4]
    """
    if not bounds:
        return pl.lit(values[0], pl.Float64)
    reached = ((pl.col("size") >= bound - ROUNDING_SLACK).cast(pl.Int64) for bound in bounds)
    tier = pl.sum_horizontal(reached)
    return tier.replace_strict(dict(enumerate(values)), return_dtype=pl.Float64)
