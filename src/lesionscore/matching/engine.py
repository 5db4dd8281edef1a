"""From a scene to outcomes, by a rule's own limits and one-to-one method."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from lesionscore.matching import columns
from lesionscore.matching.links import gains_of, gains_per_threshold, links_of
from lesionscore.matching.outcomes import Matched, Outcomes, Scene
from lesionscore.matching.penalties import with_penalties
from lesionscore.matching.reasons import decided_predictions, decided_reference, telling_pairs
from lesionscore.matching.rule import MatchingRule


def with_limits(rule: MatchingRule, reference: pl.DataFrame) -> pl.DataFrame:
    """Reference lesions with their limits. A limit that the rule does not have is null."""
    no_limits = {name: pl.lit(None, pl.Float64) for name in columns.LIMITS}
    return reference.with_columns(**(no_limits | rule.limits()))


def match_scene(rule: MatchingRule, scene: Scene, threshold: float | None) -> Matched:
    """Give every row its outcome. The curves ignore the `threshold` (GEN-10)."""
    reference = with_limits(rule, scene.reference)
    is_ignored = (
        pl.col("is_ignored") if "is_ignored" in scene.predictions.columns else pl.lit(False)
    )
    screened = pl.when(is_ignored).then(pl.lit("on_ignored_voxels"))
    predictions = rule.screen(scene.predictions.with_columns(reason=screened))
    pairs = _judged(rule, scene.pairs, reference, predictions)
    contenders = pairs.filter("active", pl.col("within_limit") | (pl.col("iou") > 0))
    active = predictions.filter(pl.col("reason").is_null())

    links = links_of(rule, contenders)
    if rule.rules.shared.curve_matching == "per_threshold":
        gains = gains_per_threshold(rule, active, contenders)
    else:
        gains = gains_of(rule, active, links)

    if threshold is not None:
        is_below = pl.col("confidence") < threshold
        links = links_of(rule, contenders.filter(~is_below))
        keeps_reason = ~is_below | pl.col("reason").is_in(["suppressed", "on_ignored_voxels"])
        reason = pl.when(keeps_reason).then("reason").otherwise(pl.lit("below_threshold"))
        predictions = predictions.with_columns(reason=reason)

    telling = telling_pairs(rule, predictions, pairs, links)
    predictions = decided_predictions(rule, predictions, telling, links)
    reference = decided_reference(rule, reference, predictions, telling, links)
    reference = with_penalties(rule.rules, reference, predictions)
    return Matched.declared(reference=reference, predictions=predictions, pairs=pairs, gains=gains)


def matched_again(
    rule: MatchingRule,
    subtasks: Mapping[str, MatchingRule],
    outcomes: Outcomes,
    threshold: float | None,
) -> Outcomes:
    """The same scenes under other rules or another threshold. No surface is measured again."""

    def again(own_rule: MatchingRule, matched: Matched) -> Matched:
        decided = pl.selectors.by_name(*columns.DECISION) | pl.selectors.starts_with(
            columns.PENALTY
        )
        reference = matched.reference.drop(decided)
        predictions = matched.predictions.drop(decided)
        return match_scene(own_rule, Scene(reference, predictions, matched.pairs), threshold)

    return replace(
        outcomes,
        main=again(rule, outcomes.main),
        subtasks={
            name: again(subtask, outcomes.subtasks[name]) for name, subtask in subtasks.items()
        },
        threshold=threshold,
    )


def _judged(
    rule: MatchingRule, pairs: pl.DataFrame, reference: pl.DataFrame, predictions: pl.DataFrame
) -> pl.DataFrame:
    """Each pair with its limits, and whether it is a hit."""
    lesion = reference.select("case", "ignore", *columns.LIMITS, *rule.compared)
    lesion = lesion.gather(pairs["reference"])
    mark = predictions.select("confidence", "reason", *rule.compared).gather(pairs["prediction"])
    # An ignored finding may have no class, and then it covers every class.
    agree = [pl.lit((lesion[name] == mark[name]).fill_null(True)) for name in rule.compared]
    return (
        pairs.select(*columns.PAIR)
        .hstack(lesion.drop(rule.compared))
        .with_columns(mark["confidence"], active=mark["reason"].is_null())
        .with_columns(within_limit=rule.within_limit(), agrees=pl.all_horizontal(True, *agree))
        .with_columns(hit=pl.col("within_limit") & pl.col("agrees"))
    )
