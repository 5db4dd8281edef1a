"""Which patient each case belongs to. Patients are what the bootstrap draws (MET-11)."""

import math

import polars as pl

from lesionscore.geometry.arrays import Ints
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.matching.columns import ATTRIBUTE, CALL, CASE_ANSWERS, SCORE, STRATUM, TRUTH
from lesionscore.matching.outcomes import Outcomes
from lesionscore.tracks.base import Track

PATIENT = pl.coalesce(
    "p" + pl.col("patient_id"),
    "c" + pl.coalesce("perturbed_of", "case_id"),
    "n" + pl.col("case").cast(pl.String),
)
PLACE = (*POINT, *BOX_3D)
# Scores count by their rank, so that another scale draws the same resamples.
PLACE_AND_CONFIDENCE = pl.sum_horizontal(*PLACE, pl.col("confidence").rank("dense"))


def patients(track: Track, outcomes: Outcomes) -> Ints:
    """The number of each case's patient. A case without a `patient_id` is a patient of its own."""
    numbered = _in_order_of_cases if track.is_protocol else _by_content
    return outcomes.once("patients", lambda: numbered(outcomes))


def patients_by_id(outcomes: Outcomes) -> Ints:
    """A numbering that is the same for every model on one package."""
    return outcomes.cases.select(PATIENT.rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()


def _in_order_of_cases(outcomes: Outcomes) -> Ints:
    cases = outcomes.cases
    if cases["patient_id"].null_count() == len(cases):
        return cases["case"].to_numpy()
    first_case = pl.col("case").min().over(PATIENT)
    return cases.select(first_case.rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()


def _by_content(outcomes: Outcomes) -> Ints:
    """By what each patient holds, so that renaming cases moves no interval.

    What a submission may leave out comes last. It then orders only patients who are alike in all
    else, so adding it moves no other figure's interval.
    """
    cases = outcomes.cases.with_columns(patient=PATIENT)
    main = outcomes.main
    attributes = pl.selectors.starts_with(ATTRIBUTE) & ~pl.selectors.string()
    traits = [
        (cases, pl.col("real", "not_human", "stitched", "positive")),
        (main.reference, pl.col(*PLACE, "size")),
        (outcomes.regions, pl.col("size")),
        (main.predictions, PLACE_AND_CONFIDENCE),
        (outcomes.regions, pl.selectors.by_name("dice", "assd_mm", require_all=False)),
        *((matched.reference, pl.col(PLACE)) for matched in outcomes.subtasks.values()),
        (main.reference, attributes),
        *_mixed(cases, TRUTH, ranked=False),
    ]
    optional = [
        *((cases, pl.col(answer).rank("dense")) for answer in CASE_ANSWERS),
        *((task.predictions, PLACE_AND_CONFIDENCE) for task in outcomes.subtasks.values()),
        (main.predictions, attributes.as_expr().rank("dense")),
        *_mixed(cases, SCORE, ranked=True),
        *_mixed(cases, CALL, ranked=False),
    ]
    strata = pl.concat_str(
        pl.col("patient").str.head(0), pl.selectors.starts_with(STRATUM), ignore_nulls=True
    )
    first_stratum = cases.with_columns(key=strata).group_by("patient").agg(pl.col("key").min())
    keys = [
        *(_totals(cases, *trait) for trait in traits if len(trait[0])),
        first_stratum,
        *(_totals(cases, *trait) for trait in optional if len(trait[0])),
    ]
    table = cases.select("patient").unique()
    for number, key in enumerate(keys):
        table = table.join(key.rename({"key": str(number)}), "patient", "left")
    ranked = table.sort(*table.columns[1:], "patient").select(
        "patient", number=pl.int_range(pl.len())
    )
    numbered = cases.select("patient").join(ranked, "patient", maintain_order="left")
    return numbered["number"].to_numpy()


def _mixed(cases: pl.DataFrame, prefix: str, *, ranked: bool) -> list[tuple[pl.DataFrame, pl.Expr]]:
    """The findings' columns as one trait. Each has its own factor, so that the sums differ."""
    names = sorted(name for name in cases.columns if name.startswith(prefix))
    values = (pl.col(name).rank("dense") if ranked else pl.col(name) for name in names)
    parts = [each.fill_null(-1) * math.pi ** (1 / at) for at, each in enumerate(values, 1)]
    return [(cases, pl.sum_horizontal(parts))] if parts else []


def _totals(cases: pl.DataFrame, rows: pl.DataFrame, numbers: pl.Expr) -> pl.DataFrame:
    """For each patient, one number that sums up their rows."""
    sums = rows.select(
        key=pl.sum_horizontal(pl.lit(1.0), numbers.cast(pl.Float64), pl.col("case") * 0)
    )
    sums = sums.with_columns(patient=cases["patient"].gather(rows["case"]))
    return sums.group_by("patient").agg(pl.col("key").sum().round(4))
