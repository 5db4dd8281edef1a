"""What became of each lesion and prediction. Every metric is computed from these tables."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import polars as pl

from lesionscore.geometry.arrays import ROUNDING_SLACK, Ints

Made = TypeVar("Made")
ENOUGH_IOU = (pl.col("iou") >= pl.col("iou_limit") - ROUNDING_SLACK).fill_null(False)
NEAR_ENOUGH = (pl.col("distance") <= pl.col("distance_limit") + ROUNDING_SLACK).fill_null(False)

# Each reason's outcome, its clause if it is not the track's own, and its words.
REASONS = {
    "matched": ("tp", None, "within the limit, and chosen by the one-to-one method"),
    "no_prediction": ("fn", None, "the case has no prediction"),
    "too_far": ("fn", None, "no prediction is within the limit"),
    "taken": ("fn", None, "the prediction within the limit serves another lesion"),
    "hit_below_threshold": (
        "fn",
        "GEN-10",
        "the prediction within the limit is below the operating threshold",
    ),
    "hit_suppressed": ("fn", None, "the prediction within the limit was suppressed"),
    "misnamed": ("fn", None, "found in the right place under another name"),
    "missing_case": ("fn", "GEN-6", "nothing was delivered for the case"),
    "invalid_case": ("fn", "GEN-7", "the case is invalid"),
    "no_lesion": ("fp", None, "the case has no lesion"),
    "off_target": ("fp", None, "within no lesion's limit"),
    "spare": ("fp", None, "the lesion it hits has another match"),
    "wrong_name": ("fp", None, "the right place with the wrong name"),
    "further_hit": ("ignored", None, "a further hit on a lesion already found"),
    "on_ignored": ("ignored", "GEN-13", "it hits a finding marked ignore"),
    "marked_ignore": ("ignored", "GEN-13", "marked ignore in the reference"),
    "unannotated": ("ignored", None, "it has no pixel on an annotated frame"),
    "suppressed": ("suppressed", None, "a more confident box of its finding covers it"),
    "below_threshold": ("below_threshold", "GEN-10", "below the operating threshold"),
    "discarded": ("discarded", "GEN-7", "the case is invalid"),
    "forged": ("not_scored", "TOT-2", "the reference marks the image as forged"),
}


@dataclass(frozen=True)
class Scene:
    """Lesions and predictions, each numbered by `index` in order of case and geometry, and their pairs."""

    reference: pl.DataFrame
    predictions: pl.DataFrame
    pairs: pl.DataFrame  # reference, prediction, iou, dice, distance


@dataclass(frozen=True)
class Matched(Scene):
    """A scene with each row's `outcome`, `reason` and `partner` at the operating point (GEN-10)."""

    gains: (
        pl.DataFrame
    )  # the curve's steps: case, confidence, prediction, reference, tp, fp (GEN-9)

    @classmethod
    def of_nothing(cls, like: Scene) -> "Matched":
        """Empty tables, for a task that a track does not have."""
        blank = {name: pl.lit(None, pl.String) for name in ("outcome", "reason", "clause")}
        blank |= {name: pl.lit(None, pl.Int64) for name in ("partner", "nearest")}
        sides = (rows.clear().with_columns(**blank) for rows in (like.reference, like.predictions))
        return cls(
            next(sides), next(sides), like.pairs.clear(), like.pairs.select("reference").clear()
        )

    @property
    def lesions(self) -> pl.DataFrame:
        return self.reference.filter(~pl.col("ignore"))

    @property
    def found(self) -> pl.DataFrame:
        return self.reference.filter(outcome="tp")

    def only(self, wanted: pl.Expr) -> "Matched":
        """Some reference lesions: predictions matched to others are ignored, and all false positives count."""
        reference = self.reference.filter(wanted)
        kept = reference["index"].implode()
        elsewhere = (pl.col("outcome") == "tp") & ~pl.col("partner").is_in(kept)
        predictions = self.predictions.with_columns(
            outcome=pl.when(elsewhere).then(pl.lit("ignored")).otherwise("outcome")
        )
        gains = self.gains.filter(pl.col("reference").is_null() | pl.col("reference").is_in(kept))
        return Matched(reference, predictions, self.pairs, gains)


@dataclass(frozen=True)
class Outcomes:
    cases: pl.DataFrame
    main: Matched
    bone: Matched
    regions: pl.DataFrame
    duplicates: pl.DataFrame  # case, other, probability
    unscored: pl.DataFrame  # rows of forged and invalid cases
    _made: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def real_cases(self) -> Ints:
        return self.cases.filter("real")["case"].to_numpy()

    @property
    def unit(self) -> str:
        return "px" if (self.cases["unit"] == "px").any() else "mm"

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Work that several figures share. On a million predictions, repeating it costs minutes."""
        if key not in self._made:
            self._made[key] = make()
        made: Made = self._made[key]
        return made

    def of_size(self, low: float, high: float) -> "Outcomes":
        size = pl.col("size") + ROUNDING_SLACK
        wanted = (size >= low) & (size < high)
        return self.once(
            (low, high),
            lambda: replace(self, main=self.main.only(wanted), regions=self.regions.filter(wanted)),
        )


def cases_of(rows: pl.DataFrame) -> Ints:
    return rows["case"].to_numpy()
