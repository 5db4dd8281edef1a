"""Which patient each case belongs to. Patients are what the bootstrap draws (MET-11)."""

import polars as pl

from lesionscore.geometry.arrays import Ints
from lesionscore.matching.columns import ATTRIBUTE, HAS_KEY, STRATUM
from lesionscore.matching.outcomes import Outcomes
from lesionscore.tracks.base import Track

PATIENT = pl.coalesce(
    "p" + pl.col("patient_id"), "c" + pl.col("case_id"), "n" + pl.col("case").cast(pl.String)
)

# The numbers that put patients in their order. Adding one would move every recorded interval.
ORDERED_BY = {
    *("x", "y", "z", "x_min", "y_min", "x_max", "y_max", "diameter_mm", "volume", "size"),
    *("primary", "ignore", "confidence", "repaired", "iou_limit", "distance_limit", "distance"),
    *(
        "dice",
        "iou",
        "hd_mm",
        "hd95_mm",
        "hd95_directed_mm",
        "assd_mm",
        "nsd",
        "sensitivity",
        "ppv",
    ),
    *("not_human", "stitched", "not_human_probability", "stitched_probability", "clipped", "real"),
}


def patients(track: Track, outcomes: Outcomes) -> Ints:
    """The number of each case's patient. A case without a `patient_id` is a patient of its own."""
    numbered = _in_order_of_cases if track.keeps_case_order else _by_content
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
    """By what each patient holds, so that renaming cases moves no interval."""
    cases, main = outcomes.cases.with_columns(patient=PATIENT), outcomes.main
    subtasks = (matched.reference for matched in outcomes.subtasks.values())
    keys = cases.select("patient").unique()
    for number, table in enumerate(
        [main.reference, main.predictions, outcomes.regions, *subtasks, cases]
    ):
        if table.is_empty():
            continue
        numeric = table.select(pl.selectors.float() | pl.selectors.boolean())
        names = [
            n for n in numeric.columns if n in ORDERED_BY or n.startswith((ATTRIBUTE, HAS_KEY))
        ]
        sums = numeric.select(names).cast(pl.Float64).sum_horizontal()
        rows = pl.DataFrame({"patient": cases["patient"].gather(table["case"]), "sum": sums})
        totals = (
            pl.len().alias(f"rows {number}"),
            pl.col("sum").sum().round(4).alias(f"sum {number}"),
        )
        keys = keys.join(rows.group_by("patient").agg(totals), "patient", "left")

    strata = pl.concat_str(
        pl.col("patient").str.head(0), pl.selectors.starts_with(STRATUM), ignore_nulls=True
    )
    first_stratum = (
        cases.with_columns(strata=strata).group_by("patient").agg(pl.col("strata").min())
    )
    keys = keys.join(first_stratum, "patient")
    ranked = keys.sort(*keys.columns[1:], "patient").select(
        "patient", number=pl.int_range(pl.len())
    )
    return (
        cases.select("patient").join(ranked, "patient", maintain_order="left")["number"].to_numpy()
    )
