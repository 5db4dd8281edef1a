"""Why each lesion and prediction got its outcome, and which clause decided."""

import polars as pl

from lesionscore.matching.columns import LIMITS
from lesionscore.matching.links import closest, is_too_small
from lesionscore.matching.outcomes import REASONS
from lesionscore.matching.rule import MatchingRule

DECIDED_BY_PAIRING = ("taken", "spare", "further_hit")


def telling_pairs(
    rule: MatchingRule, predictions: pl.DataFrame, pairs: pl.DataFrame, links: pl.DataFrame
) -> pl.DataFrame:
    """The pairs that can explain an outcome.

    One of two classes can only if it is within the limit, and neither side has anything better:
    a rightly found effusion says nothing of a missed consolidation at the same place.
    """
    if not rule.class_attribute:
        return pairs.filter("agrees")
    taken = links.filter(pl.col("reason") != "wrong_name")
    counted = predictions.filter(pl.col("reason").is_null())["index"].implode()
    is_misnamed = (
        pl.col("within_limit")
        & pl.col("prediction").is_in(counted)
        & ~pl.col("prediction").is_in(taken["prediction"].implode())
        & ~pl.col("reference").is_in(taken.filter(reason="matched")["reference"].implode())
    )
    return pairs.filter(pl.col("agrees") | is_misnamed)


def decided_predictions(
    rule: MatchingRule, predictions: pl.DataFrame, pairs: pl.DataFrame, links: pl.DataFrame
) -> pl.DataFrame:
    """Each prediction with its reason, its outcome and the figures of its pair."""
    rows = _beside_its_pair(predictions, "prediction", pairs, links)
    is_unmatched = pl.col("link").is_null() | (pl.col("link") == "wrong_name")
    dropped = pl.when(is_too_small(rule) & is_unmatched).then(pl.lit("too_small"))
    unlinked = _first_that_applies(
        (pl.col("nearest").is_null(), "no_lesion"), (pl.col("hit"), "spare"), otherwise="off_target"
    )
    rows = rows.with_columns(reason=pl.coalesce("reason", dropped, "link", unlinked))
    return with_outcome(rule, rows).drop("link", "hit")


def decided_reference(
    rule: MatchingRule,
    reference: pl.DataFrame,
    predictions: pl.DataFrame,
    pairs: pl.DataFrame,
    links: pl.DataFrame,
) -> pl.DataFrame:
    """Each reference row with its reason, its outcome and the figures of its pair."""
    serving = links.filter(pl.col("reason").is_in(["matched", "wrong_name"]))
    rows = _beside_its_pair(reference, "reference", pairs, serving)
    is_hit = pl.col("hit")
    reason_of_nearest = pl.lit(predictions["reason"].gather(rows["nearest"]))
    reason = _first_that_applies(
        (pl.col("ignore") & is_too_small(rule), "small_lesion"),
        (pl.col("ignore"), "marked_ignore"),
        (pl.col("link") == "matched", "matched"),
        (pl.col("link") == "wrong_name", "misnamed"),
        (pl.col("delivery") == "missing", "missing_case"),
        (pl.col("delivery") == "invalid", "invalid_case"),
        (pl.col("nearest").is_null(), "no_prediction"),
        (is_hit & (reason_of_nearest == "below_threshold"), "hit_below_threshold"),
        (is_hit & (reason_of_nearest == "suppressed"), "hit_suppressed"),
        (is_hit & (reason_of_nearest == "over_the_cap"), "hit_dropped"),
        (is_hit, "taken"),
        otherwise="too_far",
    )
    return with_outcome(rule, rows.with_columns(reason=reason)).drop("link", "hit")


def with_outcome(rule: MatchingRule, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the outcome, the deciding clause and the partner that each row's reason implies."""
    outcomes = {name: reason.outcome for name, reason in REASONS.items()}
    clauses = {name: reason.clause or rule.limit_clause for name, reason in REASONS.items()}
    clauses |= dict.fromkeys(DECIDED_BY_PAIRING, rule.pairing_clause)
    clauses |= rule.clauses_by_reason
    return rows.with_columns(
        outcome=pl.col("reason").replace_strict(outcomes, return_dtype=pl.String),
        clause=pl.col("reason").replace_strict(clauses, return_dtype=pl.String),
        partner=pl.when(pl.col("reason") == "matched").then("nearest"),
    )


def _beside_its_pair(
    rows: pl.DataFrame, side: str, pairs: pl.DataFrame, links: pl.DataFrame
) -> pl.DataFrame:
    """Each row with its link, and the figures of the linked pair or else of the closest one."""
    other_side = "prediction" if side == "reference" else "reference"
    # A prediction may serve several lesions. Its row shows the first.
    first_links = links.rename({"reason": "link"}).filter(pl.col(side).is_first_distinct())
    chosen = first_links.join(pairs, ["reference", "prediction"])
    is_unlinked = ~pl.col(side).is_in(chosen[side].implode())
    nearest = closest(pairs.filter(~pl.col("ignore"), is_unlinked), side)
    limits = [name for name in LIMITS if name not in rows.columns]
    shown = pl.concat([chosen, nearest], how="diagonal").select(
        "link", "hit", "iou", "dice", "distance", *limits, index=side, nearest=other_side
    )
    return rows.join(shown, "index", "left", maintain_order="left")


def _first_that_applies(*choices: tuple[pl.Expr, str], otherwise: str) -> pl.Expr:
    reasons = (pl.when(applies).then(pl.lit(reason)) for applies, reason in choices)
    return pl.coalesce(*reasons, pl.lit(otherwise))
