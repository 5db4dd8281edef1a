"""The pairs that a model calls duplicates: the columns `case`, `other` and `probability`."""

import polars as pl


def once_each(pairs: pl.DataFrame) -> pl.DataFrame:
    """TOT-3: each pair at its highest probability. `case` is the lower of the two."""
    pairs = pairs.filter(pl.col("case") != pl.col("other"))
    return pairs.group_by("case", "other").max().sort("case", "other")


def within_the_cap(pairs: pl.DataFrame, most: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """TOT-6: those that are among the `most` probable of both their cases, and the others."""
    pairs = pairs.sort("probability", descending=True, maintain_order=True).with_row_index("pair")
    ends = pairs.unpivot(["case", "other"], index="pair").sort("pair")
    past = ends.filter(pl.int_range(pl.len()).over("value") >= most)["pair"]
    is_past = pl.col("pair").is_in(past.implode())
    return pairs.filter(~is_past).drop("pair").sort("case", "other"), pairs.filter(is_past)
