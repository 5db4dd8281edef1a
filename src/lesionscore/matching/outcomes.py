"""What became of each lesion and prediction. Every metric is computed from these tables."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import NamedTuple, TypeVar, cast

import polars as pl

from lesionscore.geometry.arrays import ROUNDING_SLACK, Bools, Ints
from lesionscore.matching import columns

Made = TypeVar("Made")

MAIN_TASK = "lesion"
SCHEMAS = {
    "cases": columns.CASE,
    "reference": columns.REFERENCE,
    "predictions": columns.PREDICTION,
    "pairs": columns.JUDGED_PAIR,
    "gains": columns.GAIN,
    "regions": columns.REGION,
    "duplicates": columns.DUPLICATE,
    "unscored": columns.UNSCORED,
}


class Reason(NamedTuple):
    """Why a row got its outcome."""

    outcome: str
    clause: str | None  # None where the track's own clause decides
    words: str


REASONS = {
    "matched": Reason("tp", None, "within the limit, and chosen by the one-to-one method"),
    "no_prediction": Reason("fn", None, "the case has no prediction that could match it"),
    "too_far": Reason("fn", None, "no prediction is within the limit"),
    "taken": Reason("fn", None, "the prediction within the limit serves another lesion"),
    "hit_below_threshold": Reason(
        "fn", "GEN-10", "the prediction within the limit is below the operating threshold"
    ),
    "hit_suppressed": Reason("fn", None, "the prediction within the limit was suppressed"),
    "hit_dropped": Reason("fn", None, "the prediction within the limit is past the cap"),
    "misnamed": Reason("fn", None, "found in the right place under another name"),
    "missing_case": Reason("fn", "GEN-6", "nothing was delivered for the case"),
    "invalid_case": Reason("fn", "GEN-7", "the case is invalid"),
    "no_lesion": Reason("fp", None, "the case has no lesion that it could match"),
    "off_target": Reason("fp", None, "within no lesion's limit"),
    "spare": Reason("fp", None, "the lesion it hits has another match"),
    "wrong_name": Reason("fp", None, "the right place with the wrong name"),
    "further_hit": Reason("ignored", None, "a further hit on a lesion already found"),
    "on_ignored": Reason("ignored", "GEN-13", "it hits a finding marked ignore"),
    "marked_ignore": Reason("ignored", "GEN-13", "marked ignore in the reference"),
    "small_lesion": Reason("ignored", "TASK-6", "smaller than the task's least size"),
    "unannotated": Reason("ignored", None, "it has no pixel on an annotated frame"),
    "on_ignored_voxels": Reason("ignored", "MET-18", "all its voxels are unannotated"),
    "too_small": Reason("dropped", "TASK-6", "it has no match, and is under the least size"),
    "no_free_detection": Reason("fn", None, "no free detection of its class is within the limit"),
    "no_free_object": Reason("fp", None, "no free object of its class is within the limit"),
    "over_the_cap": Reason("dropped", None, "it is past the most detections that are scored"),
    "suppressed": Reason("suppressed", None, "a more confident box of its finding covers it"),
    "below_threshold": Reason("below_threshold", "GEN-10", "below the operating threshold"),
    "discarded": Reason("discarded", "GEN-7", "the case is invalid"),
    "forged": Reason("not_scored", "TOT-2", "the reference marks the image as forged"),
}


@dataclass(frozen=True)
class Scene:
    """Lesions and predictions, each numbered by `index`, and the pairs that are worth judging."""

    reference: pl.DataFrame
    predictions: pl.DataFrame
    pairs: pl.DataFrame


@dataclass(frozen=True)
class Matched(Scene):
    """A scene with each row's outcome at the operating point (GEN-10), and the curves' steps."""

    gains: pl.DataFrame

    @classmethod
    def declared(cls, **tables: pl.DataFrame) -> "Matched":
        """From tables that may lack some declared columns, or be absent."""
        whole = {name: columns.with_declared(rows, SCHEMAS[name]) for name, rows in tables.items()}
        return cls(*(whole.get(part.name, _no_rows(part.name)) for part in fields(cls)))

    @property
    def lesions(self) -> pl.DataFrame:
        """The reference rows that are not ignored."""
        return self.reference.filter(~pl.col("ignore"))

    @property
    def found(self) -> pl.DataFrame:
        return self.reference.filter(outcome="tp")

    def only(self, wanted: pl.Expr) -> "Matched":
        """Some reference lesions (MET-12).

        Predictions matched to the others are ignored, and all false positives count.
        """
        reference = self.reference.filter(wanted)
        kept = reference["index"].implode()
        matched_elsewhere = (pl.col("outcome") == "tp") & ~pl.col("partner").is_in(kept)
        outcome = pl.when(matched_elsewhere).then(pl.lit("ignored")).otherwise("outcome")
        gains = self.gains.filter(pl.col("reference").is_null() | pl.col("reference").is_in(kept))
        return Matched(reference, self.predictions.with_columns(outcome=outcome), self.pairs, gains)


@cache
def _no_rows(table: str) -> pl.DataFrame:
    return pl.DataFrame(schema=SCHEMAS[table])


@dataclass(frozen=True)
class Outcomes:
    """All that a result rests on. `matching.columns` declares each table."""

    cases: pl.DataFrame
    main: Matched = field(default_factory=Matched.declared)
    # Lesions that are matched and counted on their own, by the name of their table.
    subtasks: Mapping[str, Matched] = field(default_factory=dict)
    regions: pl.DataFrame = field(default_factory=lambda: _no_rows("regions"))
    duplicates: pl.DataFrame = field(default_factory=lambda: _no_rows("duplicates"))
    unscored: pl.DataFrame = field(default_factory=lambda: _no_rows("unscored"))
    threshold: float | None = None
    _made: dict[Hashable, object] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @property
    def tasks(self) -> dict[str, Matched]:
        return {MAIN_TASK: self.main, **self.subtasks}

    @property
    def real_cases(self) -> Ints:
        """The cases that are scored clinically (TOT-2)."""
        return cases_of(self.cases.filter("real"))

    @property
    def is_undelivered(self) -> Bools:
        """For each case, whether it is missing (GEN-6) or invalid (GEN-7)."""
        return self.cases["delivery"].is_in(["missing", "invalid"]).fill_null(False).to_numpy()

    @property
    def unit(self) -> str:
        """The unit of every length: mm, or px."""
        return "px" if (self.cases["unit"] == "px").any() else "mm"

    @property
    def units(self) -> tuple[str, str]:
        """The unit of lengths, and that of volumes. In 2-D, those are areas."""
        if self.cases["scored_spacing"].str.count_matches("x").max() == 1:
            return self.unit, f"{self.unit}²"
        return self.unit, "ml" if self.unit == "mm" else "px³"

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Share work between figures. On a million predictions, repeating it costs minutes."""
        if key not in self._made:
            self._made[key] = make()
        return cast(Made, self._made[key])

    def of_size(self, low: float, high: float) -> "Outcomes":
        """The lesions and regions whose reference size is from `low` to under `high`."""
        size = pl.col("size") + ROUNDING_SLACK
        wanted = (size >= low) & (size < high)

        def filtered() -> Outcomes:
            regions = self.regions.filter(wanted, pl.col("empty").ne_missing("reference"))
            return replace(self, main=self.main.only(wanted), regions=regions)

        return self.once((low, high), filtered)


def cases_of(rows: pl.DataFrame) -> Ints:
    """The number of each row's case."""
    return rows["case"].to_numpy()


def has_region(side: str) -> pl.Expr:
    """For each row of regions, whether the `reference` or the `prediction` has it."""
    return ~pl.col("empty").is_in(["both", side]).fill_null(False)
