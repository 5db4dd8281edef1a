"""From a scene to outcomes, by a track's own limits and one-to-one method."""

from dataclasses import replace

import polars as pl

from lesionscore.matching.outcomes import REASONS, Matched, Outcomes, Scene
from lesionscore.matching.penalties import with_fates
from lesionscore.tracks.base import Track, linked

NO_LIMITS = {"iou_limit": pl.lit(None, pl.Float64), "distance_limit": pl.lit(None, pl.Float64)}


def with_limits(track: Track, reference: pl.DataFrame) -> pl.DataFrame:
    return reference.with_columns(**(NO_LIMITS | track.limits()))


def match_scene(track: Track, scene: Scene, threshold: float | None) -> Matched:
    reference = with_limits(track, scene.reference)
    predictions = track.screen(scene.predictions.with_columns(reason=pl.lit(None, pl.String)))
    pairs = _judged(track, scene.pairs, reference, predictions)
    contenders = pairs.filter(pl.col("active"), pl.col("within_limit") | (pl.col("iou") > 0))
    active = predictions.filter(pl.col("reason").is_null())
    links = _links(track, contenders)
    if track.rules["curve_matching"] == "per_threshold":
        gains = _gains_per_threshold(track, active, contenders)
    else:
        gains = _gains(active, links)
    if threshold is not None:
        below = pl.col("confidence") < threshold
        links = _links(track, contenders.filter(~below))
        keeps_reason = ~below | pl.col("reason").eq_missing("suppressed")
        predictions = predictions.with_columns(
            reason=pl.when(keeps_reason).then("reason").otherwise(pl.lit("below_threshold"))
        )
    predictions = _explained_predictions(track, predictions, pairs, links)
    reference = _explained_reference(track, reference, predictions, pairs, links)
    return Matched(with_fates(track.rules, reference, predictions), predictions, pairs, gains)


def rematched(track: Track, outcomes: Outcomes, threshold: float | None) -> Outcomes:
    """The same scenes under other rules or another threshold. Surface distances are not measured again."""

    def again(own: Track, matched: Matched) -> Matched:
        decided = (
            "reason",
            "outcome",
            "clause",
            "partner",
            "nearest",
            "iou",
            "dice",
            "distance",
            *NO_LIMITS,
            "^fate\\..*$",
        )
        reference, predictions = (
            rows.drop(decided) for rows in (matched.reference, matched.predictions)
        )
        return match_scene(own, Scene(reference, predictions, matched.pairs), threshold)

    main = again(track, outcomes.main) if track.has_lesions else outcomes.main
    return replace(
        outcomes, main=main, bone=again(track.bone, outcomes.bone) if track.bone else outcomes.bone
    )


def _judged(
    track: Track, pairs: pl.DataFrame, reference: pl.DataFrame, predictions: pl.DataFrame
) -> pl.DataFrame:
    lesion = reference.select("case", "ignore", *NO_LIMITS, *track.compared).gather(
        pairs["reference"]
    )
    mark = predictions.select("confidence", "reason", *track.compared).gather(pairs["prediction"])
    agree = [pl.lit((lesion[name] == mark[name]).fill_null(True)) for name in track.compared]
    return (
        pairs.select("reference", "prediction", "iou", "dice", "distance")
        .hstack(lesion.drop(track.compared))
        .with_columns(
            mark["confidence"], active=mark["reason"].is_null(), within_limit=track.within_limit()
        )
        .with_columns(hit=pl.all_horizontal("within_limit", *agree))
    )


def _links(track: Track, pairs: pl.DataFrame) -> pl.DataFrame:
    """At most one link for each prediction."""
    on_ignored = _closest(pairs.filter("ignore", "hit"), "prediction")
    real = pairs.filter(~pl.col("ignore"))
    links = track.match(
        real.with_columns(on_ignored=pl.col("prediction").is_in(on_ignored["prediction"].implode()))
    )
    return pl.concat([links, linked(on_ignored, "on_ignored")]).unique(
        "prediction", keep="first", maintain_order=True
    )


def _closest(pairs: pl.DataFrame, side: str) -> pl.DataFrame:
    order = "hit", "active", pl.col("iou").round(9), -pl.col("distance").round(9), "confidence"
    ranked = pairs.sort(*order, descending=True, nulls_last=True, maintain_order=True)
    return ranked.unique(side, keep="first", maintain_order=True)


def _gains(predictions: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    rows = predictions.select("case", "confidence", prediction="index").join(
        links, "prediction", "left", maintain_order="left"
    )
    true = pl.col("reason").eq_missing("matched")
    false = pl.col("reason").is_null() | pl.col("reason").eq_missing("wrong_name")
    return rows.filter(true | false).select(
        "case",
        "confidence",
        "prediction",
        pl.when(true).then("reference"),
        tp=true.cast(pl.Int64),
        fp=false.cast(pl.Int64),
    )


def _gains_per_threshold(
    track: Track, predictions: pl.DataFrame, pairs: pl.DataFrame
) -> pl.DataFrame:
    """What changes at each confidence, when those at or above it are matched alone (GEN-9).

    Cases are independent, so every case's nth confidence is matched in the same pass.
    """
    contends = pl.col("index").is_in(pairs["prediction"].implode())
    ranked = predictions.filter(contends).with_columns(
        step=pl.col("confidence").rank("dense", descending=True).over("case")
    )
    gains = [_gains(predictions.filter(~contends), _links(track, pairs.clear()))]
    before = gains[0].clear()
    for step in ranked["step"].unique().sort():
        levels = ranked.filter(step=step).select("case", "confidence").unique()
        present = ranked.filter(
            pl.col("step") <= step, pl.col("case").is_in(levels["case"].implode())
        )
        now = _gains(
            present,
            _links(track, pairs.filter(pl.col("prediction").is_in(present["index"].implode()))),
        )
        change = (
            pl.concat([now, before.with_columns(-pl.col("tp", "fp"))])
            .drop("confidence")
            .join(levels, "case")
        )
        net = change.group_by("case", "confidence", "prediction", "reference").sum()
        gains.append(net.filter((pl.col("tp") != 0) | (pl.col("fp") != 0)))
        before = now
    return pl.concat(gains).sort("prediction", "confidence", "reference", "tp")


def _beside(
    rows: pl.DataFrame, side: str, pairs: pl.DataFrame, links: pl.DataFrame
) -> pl.DataFrame:
    """Each row with its link, and the figures of the linked pair or else the closest one."""
    other = "prediction" if side == "reference" else "reference"
    chosen = links.rename({"reason": "link"}).join(pairs, ["reference", "prediction"])
    closest = _closest(
        pairs.filter(~pl.col("ignore"), ~pl.col(side).is_in(chosen[side].implode())), side
    )
    own_limits = [name for name in NO_LIMITS if name not in rows.columns]
    both = pl.concat([chosen, closest], how="diagonal").select(
        "link", "hit", "iou", "dice", "distance", *own_limits, index=side, nearest=other
    )
    return rows.join(both, "index", "left", maintain_order="left")


def _first(*cases: tuple[pl.Expr, str], otherwise: str) -> pl.Expr:
    return pl.coalesce(
        *(pl.when(applies).then(pl.lit(reason)) for applies, reason in cases), pl.lit(otherwise)
    )


def _explained_predictions(
    track: Track, predictions: pl.DataFrame, pairs: pl.DataFrame, links: pl.DataFrame
) -> pl.DataFrame:
    unlinked = _first(
        (pl.col("nearest").is_null(), "no_lesion"), (pl.col("hit"), "spare"), otherwise="off_target"
    )
    rows = _beside(predictions, "prediction", pairs, links)
    return with_outcome(
        track, rows.with_columns(reason=pl.coalesce("reason", "link", unlinked))
    ).drop("link", "hit")


def _explained_reference(
    track: Track,
    reference: pl.DataFrame,
    predictions: pl.DataFrame,
    pairs: pl.DataFrame,
    links: pl.DataFrame,
) -> pl.DataFrame:
    rows = _beside(
        reference,
        "reference",
        pairs,
        links.filter(pl.col("reason").is_in(["matched", "wrong_name"])),
    )
    hit, its_reason = pl.col("hit"), pl.lit(predictions["reason"].gather(rows["nearest"]))
    reason = _first(
        (pl.col("ignore"), "marked_ignore"),
        (pl.col("link") == "matched", "matched"),
        (pl.col("link") == "wrong_name", "misnamed"),
        (pl.col("delivery") == "missing", "missing_case"),
        (pl.col("delivery") == "invalid", "invalid_case"),
        (pl.col("nearest").is_null(), "no_prediction"),
        (hit & (its_reason == "below_threshold"), "hit_below_threshold"),
        (hit & (its_reason == "suppressed"), "hit_suppressed"),
        (hit, "taken"),
        otherwise="too_far",
    )
    return with_outcome(track, rows.with_columns(reason=reason)).drop("link", "hit")


def with_outcome(track: Track, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the outcome, the deciding clause and the partner that each row's reason implies."""
    clauses = {reason: clause or track.limit_clause for reason, (_, clause, _) in REASONS.items()}
    clauses |= dict.fromkeys(("taken", "spare", "further_hit"), track.pairing_clause) | dict(
        track.clauses_by_reason
    )
    reason = pl.col("reason")
    return rows.with_columns(
        outcome=reason.replace_strict(
            {reason: outcome for reason, (outcome, _, _) in REASONS.items()}, return_dtype=pl.String
        ),
        clause=reason.replace_strict(clauses, return_dtype=pl.String),
        partner=pl.when(reason == "matched").then("nearest"),
    )
