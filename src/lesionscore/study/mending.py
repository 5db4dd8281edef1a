"""A result's outcomes as they would be without one cause of lost points (TOT-7)."""

from dataclasses import replace

import polars as pl

from lesionscore.matching import columns
from lesionscore.matching.columns import CALL, PENALTY, SCORE, TRUTH, attribute_columns
from lesionscore.matching.outcomes import Matched, Outcomes
from lesionscore.matching.penalties import SCORED, with_penalties
from lesionscore.metrics.totals import FORGERY_SCORES
from lesionscore.rules.model import Rules
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import lesion_tasks

OVERLAPS = ("dice", "iou", "nsd", "surface_dice")
PERFECT = {
    "outcome": pl.lit("tp"),
    "iou": pl.lit(1.0),
    "dice": pl.lit(1.0),
    "distance": pl.lit(0.0),
}


def _right_answers(rules: Rules, lesions: pl.DataFrame) -> dict[str, pl.Expr]:
    """The reference's attributes in the columns of a prediction."""
    answers: dict[str, pl.Expr] = {}
    for name, field in rules.delivered.items():
        truths = attribute_columns(name, field, predicted=False)
        own = attribute_columns(name, field, predicted=True)
        if truths[0] not in lesions.columns:
            continue
        if field.kind in ("class", "grade"):
            values = [(pl.col(truths[0]) == label).cast(pl.Float64) for label in field.classes]
        else:
            values = [
                pl.col(each) if field.kind == "name" else pl.col(each).cast(pl.Float64)
                for each in truths
            ]
        answers |= dict(zip(own, values, strict=True))
    return answers


def _with_blanks_filled(rules: Rules, matched: Matched) -> Matched:
    """A lesion that was found, with no answer for an attribute, gets the right one (GEN-11)."""
    partners = matched.reference.gather(matched.predictions["partner"])
    right = partners.select(**_right_answers(rules, partners))
    given = columns.with_declared(matched.predictions, dict(right.schema))
    predictions = given.with_columns(given[each.name].fill_null(each) for each in right)
    reference = with_penalties(rules, matched.reference, predictions)
    return replace(matched, reference=reference, predictions=predictions)


def _with_found(rules: Rules, matched: Matched, wanted: pl.Expr) -> Matched:
    """Each wanted miss gets a perfect prediction. What a miss excludes stays excluded."""
    is_mended = (pl.col("outcome") == "fn") & wanted
    lesions = matched.reference.filter(is_mended)
    if lesions.is_empty():
        return matched
    first = len(matched.predictions)
    shape = [name for name in (*columns.LESION, *columns.SHAPE, "case") if name in lesions.columns]
    added = lesions.select(
        *dict.fromkeys(shape),
        index=pl.int_range(first, first + pl.len()),
        partner="index",
        confidence=pl.lit(2.0),  # above every other
        **PERFECT,
        **_right_answers(rules, lesions),
    )
    changes = PERFECT | {"partner": first - 1 + is_mended.cum_sum().cast(pl.Int64)}
    for name in (each for each in lesions.columns if each.startswith(PENALTY)):
        changes[name] = pl.col(name).replace({"zero": SCORED, "chance": SCORED})
    reference = matched.reference.with_columns(
        pl.when(is_mended).then(value).otherwise(name).alias(name)
        for name, value in changes.items()
    )
    gained = added.select("case", "confidence", prediction="index", reference="partner", tp=1, fp=0)
    earlier = matched.gains.filter(
        ~pl.col("reference").is_in(lesions["index"].implode()).fill_null(False)
    )
    return Matched(
        reference,
        pl.concat([matched.predictions, added], how="diagonal_relaxed"),
        matched.pairs,
        pl.concat([earlier, gained], how="diagonal_relaxed"),
    )


def _with_right_findings(rules: Rules, cases: pl.DataFrame, is_mended: pl.Series) -> pl.DataFrame:
    """Also wherever an answer is empty."""
    changes: dict[str, pl.Expr] = {}
    for name, finding in rules.findings.items():
        if TRUTH + name not in cases.columns:
            continue
        truth = pl.col(TRUTH + name)
        answer = (CALL if finding.classes else SCORE) + name
        right = {answer: truth}
        if finding.kind == "binary":
            # Beyond every other score, on its own side.
            scores = columns.with_declared(cases, {answer: pl.Float64})[answer]
            low, high = (
                scores.append(pl.Series([0.0, 1.0])).sort(nulls_last=True).drop_nulls()[at]
                for at in (0, -1)
            )
            right = {answer: pl.when(truth == 1).then(high).otherwise(low), CALL + name: truth}
        for place, label in enumerate(finding.classes):
            right[f"{SCORE}{name}.{label}"] = (truth == place).cast(pl.Float64)
        cases = columns.with_declared(cases, dict.fromkeys(right, pl.Float64))
        lacks = pl.lit(is_mended) | pl.col(answer).is_null()
        changes |= {own: pl.when(lacks).then(value).otherwise(own) for own, value in right.items()}
    return cases.with_columns(**changes)


def mended(track: Track, outcomes: Outcomes, *, also_misses: bool) -> Outcomes:
    """With all that was not delivered answered rightly and, if asked, each miss found."""
    cases = outcomes.cases
    is_undelivered = pl.Series(outcomes.is_undelivered)
    failed = cases.filter(is_undelivered)["case"].implode()
    tasks = {
        name: _with_found(
            task.rules,
            _with_blanks_filled(task.rules, outcomes.tasks[name]),
            pl.col("case").is_in(failed) | also_misses,
        )
        for name, task in lesion_tasks(track).items()
    }
    void = cases.filter(is_undelivered | cases["mask_problem"].is_not_null())["case"].implode()
    is_redrawn = pl.col("case").is_in(void) | (
        pl.col("empty").eq_missing("prediction") & also_misses
    )
    regions = outcomes.regions.with_columns(
        pl.when(is_redrawn).then(1.0).otherwise(name).alias(name)
        for name in OVERLAPS
        if name in outcomes.regions.columns
    )
    forgeries = {
        f"{task}_probability": pl.when(is_undelivered)
        .then(pl.col(task).cast(pl.Float64))
        .otherwise(f"{task}_probability")
        for task in FORGERY_SCORES
    }
    cases = _with_right_findings(track.rules, cases, is_undelivered).with_columns(
        **forgeries, delivery=pl.lit("delivered"), counts_as_wrong=False
    )
    main, *others = tasks.values() or [outcomes.main]
    subtasks = dict(zip(outcomes.subtasks, others, strict=True))
    return replace(outcomes, cases=cases, main=main, subtasks=subtasks, regions=regions)
