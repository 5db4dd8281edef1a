"""The lesions that explain a change in a score.

Importers number lesions again, so an id alone cannot follow a lesion across versions.
"""

from collections.abc import Mapping

import msgspec
import polars as pl

from lesionscore.matching.candidates import geometry_keys
from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.matching.outcomes import MAIN_TASK
from lesionscore.scoring.results.result import Result
from lesionscore.study.attribution import Mix

WHERE = ["case_id", "task", "side"]
STATE = ("outcome", "downstream")
PAIRED_BY = (["place", "lesion_id"], ["place"], ["lesion_id"])


class ChangedLesion(msgspec.Struct):
    """A lesion or prediction whose outcome or downstream cost changed, and why."""

    case_id: str
    task: str
    side: str
    lesion_id: str
    earlier_id: str | None
    before: str
    after: str
    downstream_before: str
    downstream_after: str
    due_to: list[str]
    relabelled: list[str] = []  # the attributes of a reference lesion whose labels changed


def _placed(result: Result) -> pl.DataFrame:
    """Each row of `matches`, with its geometry and class as one text, if the row was scored."""
    assert result.outcomes, "a result with matches has outcomes"
    places = pl.concat(
        rows.select(
            "case_id",
            "lesion_id",
            task=pl.lit(task),
            side=pl.lit(side),
            place=pl.concat_str(geometry_keys(rows), separator=" ", ignore_nulls=True),
        )
        for task, matched in result.outcomes.tasks.items()
        for side, rows in (("reference", matched.reference), ("prediction", matched.predictions))
    )
    rows = (
        result.tables["matches"]
        .join(places, [*WHERE, "lesion_id"], "left")
        .sort("confidence", "lesion_id")
    )
    return rows.select(
        *WHERE, "lesion_id", place=pl.col("place") + pl.col("class").cast(pl.String).fill_null("")
    )


def _followed(earlier: Result, later: Result) -> pl.DataFrame:
    """A `number` for each lesion, with its id in either result or both.

    Lesions are paired by place first, and then by id.
    """
    sides = [_placed(earlier), _placed(later)]
    found = []
    ids = "earlier_id", "later_id"
    for names in PAIRED_BY:
        keys = [*WHERE, *names]
        first, second = (
            rows.select(
                *keys, pl.col("lesion_id").alias(name), nth=pl.int_range(pl.len()).over(keys)
            )
            for rows, name in zip(sides, ids, strict=True)
        )
        found.append(pairs := first.join(second, [*keys, "nth"]).select(*WHERE, *ids))
        sides = [
            rows.join(
                pairs,
                how="anti",
                left_on=[*WHERE, "lesion_id"],
                right_on=[*WHERE, name],
                maintain_order="left",
            )
            for rows, name in zip(sides, ids, strict=True)
        ]
    found += [
        rows.select(*WHERE, pl.col("lesion_id").alias(name))
        for rows, name in zip(sides, ids, strict=True)
    ]
    return pl.concat(found, how="diagonal").with_row_index("number")


def _relabelled(earlier: Result, later: Result, lesions: pl.DataFrame) -> dict[int, list[str]]:
    """By each reference lesion's `number`: the attributes that are labelled differently."""
    assert earlier.outcomes and later.outcomes, "a result with matches has outcomes"
    first = earlier.outcomes.main.reference
    second = later.outcomes.main.reference
    columns = [name for name in first.columns if name.startswith(ATTRIBUTE) and name in second]
    pairs = lesions.filter(side="reference", task=MAIN_TASK)
    for rows, ids in ((first, "earlier_id"), (second, "later_id")):
        labels = rows.select("case_id", pl.col("lesion_id").alias(ids), *columns)
        pairs = pairs.join(labels, ["case_id", ids], suffix=" later")
    changed: dict[int, dict[str, None]] = {}
    for name in columns:
        before, after = (pl.col(each).cast(pl.String) for each in (name, f"{name} later"))
        for number in pairs.filter(before.ne_missing(after))["number"]:
            changed.setdefault(number, {})[name.removeprefix(ATTRIBUTE).partition(".")[0]] = None
    return {number: list(names) for number, names in changed.items()}


def changed_lesions(results: Mapping[Mix, Result], factors: list[str]) -> list[ChangedLesion]:
    """Lesions and predictions whose outcome, cost or attributes differ, and the factors why."""
    start = frozenset[str]()
    end = frozenset(factors)
    if not all(mix in results and "matches" in results[mix].tables for mix in (start, end)):
        return []
    lesions = _followed(results[start], results[end])

    def states(mix: Mix) -> pl.DataFrame:
        # A side that did not change keeps its ids, but may gain rows when a case returns.
        is_later = pl.when(side="reference").then("labels" in mix).otherwise("submission" in mix)
        is_later |= (
            pl.col("earlier_id").is_null()
            & (pl.col("side") == "prediction")
            & ("submission" not in factors)
        )
        named = lesions.with_columns(
            lesion_id=pl.when(is_later).then("later_id").otherwise("earlier_id")
        )
        return named.join(results[mix].tables["matches"], [*WHERE, "lesion_id"]).select(
            "number", *STATE
        )

    tables = {mix: states(mix) for mix in results}

    relabelled = _relabelled(results[start], results[end], lesions) if "labels" in factors else {}

    def differing(earlier: Mix, later: Mix) -> pl.DataFrame:
        joined = tables[earlier].join(
            tables[later], "number", "full", coalesce=True, suffix="_after"
        )
        changes = [pl.col(name).ne_missing(pl.col(f"{name}_after")) for name in STATE]
        if "labels" in later - earlier:
            changes.append(pl.col("number").is_in(list(relabelled)))
        return joined.filter(pl.any_horizontal(changes))

    movers = {
        factor: {
            number
            for mix in tables
            if factor not in mix and mix | {factor} in tables
            for number in differing(mix, mix | {factor})["number"]
        }
        for factor in factors
    }
    rows = (
        differing(start, end)
        .join(lesions, "number")
        .with_columns(lesion_id=pl.coalesce("later_id", "earlier_id"))
    )
    return [
        ChangedLesion(
            **{key: row[key] for key in (*WHERE, "lesion_id", "earlier_id")},
            before=row["outcome"] or "absent",
            after=row["outcome_after"] or "absent",
            downstream_before=row["downstream"] or "",
            downstream_after=row["downstream_after"] or "",
            due_to=[factor for factor in factors if row["number"] in movers[factor]],
            relabelled=relabelled.get(row["number"], []),
        )
        for row in rows.sort(
            pl.col("side") != "reference", *WHERE, "lesion_id", "earlier_id"
        ).iter_rows(named=True)
    ]


class ChangedMask(msgspec.Struct):
    """One label of one case, whose Dice changed. It has none where it was not scored."""

    case_id: str
    label: str
    before: float | None
    after: float | None


def changed_masks(results: Mapping[Mix, Result], factors: list[str]) -> list[ChangedMask]:
    """The largest change comes first."""
    sides = []
    for mix in (frozenset[str](), frozenset(factors)):
        outcomes = results[mix].outcomes if mix in results else None
        if outcomes is None or "dice" not in outcomes.regions.columns:
            return []
        rows = outcomes.regions.join(outcomes.cases.select("case", "case_id"), "case")
        sides.append(rows.select("case_id", "label", "dice"))
    both = sides[0].join(sides[1], ["case_id", "label"], "full", coalesce=True)
    changed = both.filter(pl.col("dice").ne_missing(pl.col("dice_right")))
    size = (pl.col("dice") - pl.col("dice_right")).abs().fill_null(1)
    return [ChangedMask(*row) for row in changed.sort(-size, "case_id", "label").iter_rows()]
