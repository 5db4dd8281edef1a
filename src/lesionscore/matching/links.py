"""Which prediction serves which lesion, and what each one adds to the curves."""

import polars as pl

from lesionscore.geometry.arrays import ROUNDING_SLACK
from lesionscore.matching.rule import MatchingRule, linked


def is_too_small(rule: MatchingRule) -> pl.Expr:
    """Whether a row is under the rule's least size (TASK-6). One without a size is not."""
    if not rule.least_size:
        return pl.lit(False)
    return (pl.col("volume") < rule.least_size - ROUNDING_SLACK).fill_null(False)


def closest(pairs: pl.DataFrame, side: str) -> pl.DataFrame:
    """For each row of one side, the pair that best explains it: a hit before a near miss."""
    closeness = pl.col("iou").round(9), -pl.col("distance").round(9)
    order = "hit", "within_limit", "active", *closeness, "confidence"
    ranked = pairs.sort(*order, descending=True, nulls_last=True, maintain_order=True)
    return ranked.unique(side, keep="first", maintain_order=True)


def links_of(rule: MatchingRule, pairs: pl.DataFrame) -> pl.DataFrame:
    """Every match, and for each other prediction at most one link that excuses or explains it."""
    on_ignored = closest(pairs.filter("ignore", "hit"), "prediction")
    hits_ignored = pl.col("prediction").is_in(on_ignored["prediction"].implode())
    chosen = rule.match(pairs.filter(~pl.col("ignore")).with_columns(on_ignored=hits_ignored))
    links = pl.concat([chosen, linked(on_ignored, "on_ignored")])
    return links.filter((pl.col("reason") == "matched") | pl.col("prediction").is_first_distinct())


def gains_of(rule: MatchingRule, predictions: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """The true or false positive that each prediction adds, under one matching (GEN-9)."""
    rows = predictions.select("case", "confidence", prediction="index", is_small=is_too_small(rule))
    rows = rows.join(links, "prediction", "left", maintain_order="left")
    is_true = pl.col("reason").eq_missing("matched")
    is_unmatched = pl.col("reason").is_null() | pl.col("reason").eq_missing("wrong_name")
    is_false = is_unmatched & ~pl.col("is_small")
    return rows.filter(is_true | is_false).select(
        "case",
        "confidence",
        "prediction",
        pl.when(is_true).then("reference"),
        tp=is_true.cast(pl.Int64),
        fp=is_false.cast(pl.Int64),
    )


def gains_per_threshold(
    rule: MatchingRule, predictions: pl.DataFrame, pairs: pl.DataFrame
) -> pl.DataFrame:
    """What changes at each confidence, when the predictions at or above it are matched alone.

    Cases are independent, so the nth confidence of every case is matched in the same pass.
    """
    contends = pl.col("index").is_in(pairs["prediction"].implode())
    step_in_case = pl.col("confidence").rank("dense", descending=True).over("case")
    ranked = predictions.filter(contends).with_columns(step=step_in_case)
    gains = [gains_of(rule, predictions.filter(~contends), links_of(rule, pairs.clear()))]
    before = gains[0].clear()
    for step in ranked["step"].unique().sort():
        levels = ranked.filter(step=step).select("case", "confidence").unique()
        has_this_step = pl.col("case").is_in(levels["case"].implode())
        present = ranked.filter(pl.col("step") <= step, has_this_step)
        present_pairs = pairs.filter(pl.col("prediction").is_in(present["index"].implode()))
        now = gains_of(rule, present, links_of(rule, present_pairs))

        undone = before.with_columns(-pl.col("tp", "fp"))
        change = pl.concat([now, undone]).drop("confidence").join(levels, "case")
        net = change.group_by("case", "confidence", "prediction", "reference").sum()
        gains.append(net.filter((pl.col("tp") != 0) | (pl.col("fp") != 0)))
        before = now
    return pl.concat(gains).sort("prediction", "confidence", "reference", "tp")
