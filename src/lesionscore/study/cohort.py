"""Who a study's patients are, and how its models do in each subgroup of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.geometry.arrays import Bools
from lesionscore.matching.columns import STRATUM, TRUTH
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.messages import Message, stored_text
from lesionscore.metrics.figure import Figure
from lesionscore.metrics.metric import Metric
from lesionscore.scoring.groups.patients import patients_by_id
from lesionscore.scoring.groups.strata import (
    SIZE,
    as_numbers,
    column_groups,
    quantity_in,
    size_label,
)
from lesionscore.spelling import column_name
from lesionscore.study.conditions import EACH, FORM, Condition, SizeClass
from lesionscore.study.manuscript import Entry, Manuscript
from lesionscore.study.subgroups import difference_p

CASES = stored_text("Cases")
WITH_A_LESION = stored_text("Cases with a lesion")
LESIONS = stored_text("Lesions")
LESION_SIZE = stored_text("Lesion size")
WITH_THE_CLASS = stored_text("Cases that hold the class")
POSITIVE = stored_text("positive")
NOT_STATED = stored_text("not stated")
OURS = (CASES, WITH_A_LESION, LESIONS, LESION_SIZE, WITH_THE_CLASS, POSITIVE, NOT_STATED)
OPPOSITES = {">=": "<", "<=": ">", ">": "<=", "<": ">="}
COHORT = {
    **dict.fromkeys(("characteristic", "value"), pl.String),
    **dict.fromkeys(("n", "patients"), pl.Int64),
    **dict.fromkeys(("share", "median", "q1", "q3"), pl.Float64),
    "unit": pl.String,
}
SUBGROUPS = {
    **dict.fromkeys(("metric", "class", "column", "subgroup", "model"), pl.String),
    **dict.fromkeys(("n", "patients"), pl.Int64),
    **dict.fromkeys(("value", "ci_low", "ci_high", "p_of_difference"), pl.Float64),
    "method": pl.String,
}
Row = dict[str, object]


class Split(NamedTuple):
    """The subgroups by one column. Those by size hold lesions, and the others hold cases."""

    column: str
    groups: dict[str, Bools]
    sizes: dict[str, Condition | SizeClass]


def splits_of(study: Manuscript) -> list[Split]:
    """Those that the author chose, or else one for each column of the cases table."""
    outcomes = next(iter(study.outcomes.values()))
    every = np.arange(len(outcomes.cases))
    known = {
        column: Split(column, {name: np.isin(every, cases) for name, cases in groups.items()}, {})
        for column, groups in column_groups(outcomes.cases).items()
    }
    chosen = [_split(text, known, study, outcomes) for text in study.choices.subgroups]
    return chosen or list(known.values())


def _split(text: str, known: dict[str, Split], study: Manuscript, outcomes: Outcomes) -> Split:
    condition = Condition.parse(text) if FORM.fullmatch(text) else None
    column = condition.column if condition else column_name(text)
    bounds, unit = study.track.size_bounds(outcomes)
    names = [
        each.removeprefix(STRATUM) for each in outcomes.cases.columns if each.startswith(STRATUM)
    ]
    names = [*known, *names, *[SIZE] * bool(bounds)]
    if column not in names or not (condition or column in (*known, SIZE)):
        raise WrongUsage(
            Message(
                "There is no {what} {name!r}. Choose from {names}.",
                what=Message("subgroup"),
                name=text,
                names=", ".join(dict.fromkeys(names)) or Message("none"),
            )
        )
    if condition is None or condition.value == EACH:
        if column != SIZE:
            return known[column]
        sizes = Condition(SIZE, "=", EACH).each(study.track, outcomes)
        titles = (
            f"{size_label(low, high)} {unit}"
            for low, high in zip([0, *bounds], [*bounds, np.inf], strict=True)
        )
        return Split(SIZE, {}, dict(zip(titles, sizes, strict=True)))
    if condition.sign == "=":
        members = condition.members(outcomes.cases)
        is_stated = outcomes.cases[STRATUM + column].is_not_null().to_numpy()
        groups = {condition.value: members, f"≠ {condition.value}": is_stated & ~members}
        return Split(column, groups, {})
    sides: dict[str, Condition | SizeClass] = {
        f"{sign.replace('>=', '≥').replace('<=', '≤')} {condition.value}": Condition(
            column, sign, condition.value
        )
        for sign in sorted([condition.sign, OPPOSITES[condition.sign]])
    }
    if column == SIZE:
        return Split(SIZE, {}, sides)
    return Split(column, {name: each.members(outcomes.cases) for name, each in sides.items()}, {})


def cohort_table(study: Manuscript) -> pl.DataFrame:
    """The reference's cases: what they hold, and each column of the cases table."""
    outcomes = next(iter(study.outcomes.values()))
    cases = outcomes.cases
    real = cases["real"].to_numpy()
    patient = patients_by_id(outcomes)

    def counted(characteristic: str, value: str | None, members: Bools) -> Row:
        members = members & real
        return {
            "characteristic": characteristic,
            "value": value,
            "n": int(members.sum()),
            "patients": len(np.unique(patient[members])),
            "share": members.sum() / real.sum(),
        }

    def holding(rows: pl.DataFrame) -> Bools:
        return np.isin(np.arange(len(cases)), cases_of(rows))

    rows = [counted(CASES, None, real) | {"share": None}]
    if len(lesions := outcomes.main.lesions):
        rows.append(counted(WITH_A_LESION, None, holding(lesions)))
        rows.append({"characteristic": LESIONS, "n": len(lesions)})
        rows += _spread(LESION_SIZE, lesions["size"], study.track.size_bounds(outcomes)[1])
    held = outcomes.regions.filter(pl.col("size") > 0).partition_by("label", as_dict=True)
    rows += [counted(WITH_THE_CLASS, str(label), holding(own)) for (label,), own in held.items()]
    for name, finding in study.track.rules.findings.items():
        truths = cases.get_column(
            TRUTH + name, default=pl.Series([None] * len(cases), dtype=pl.Float64)
        )
        if finding.kind == "binary":
            rows.append(
                counted(name, POSITIVE, truths.cast(pl.Boolean).fill_null(False).to_numpy())
            )
        elif finding.classes:
            rows += [
                counted(name, each, truths.eq_missing(place).to_numpy())
                for place, each in enumerate(finding.classes)
            ]
        else:
            rows += _spread(name, truths.filter(real), None)
        if (is_absent := truths.is_null().to_numpy())[real].any():
            rows.append(counted(name, NOT_STATED, is_absent))
    for column, groups, _ in splits_of(study):
        values = cases.get_column(STRATUM + column, default=None)
        if groups and values is not None and quantity_in(column, values) is not None:
            rows += _spread(column, as_numbers(values).filter(real), None)
        rows += [counted(column, name, members) for name, members in groups.items()]
        if groups and (rest := ~np.any(list(groups.values()), axis=0))[real].any():
            rows.append(counted(column, NOT_STATED, rest))
    return pl.DataFrame(rows, COHORT)


def _spread(characteristic: str, values: pl.Series, unit: str | None) -> Iterator[Row]:
    if len(known := values.cast(pl.Float64).drop_nulls().drop_nans()):
        quartiles = np.quantile(known.to_numpy(), [0.5, 0.25, 0.75]).tolist()
        row: Row = {"characteristic": characteristic, "n": len(known), "unit": unit}
        yield row | dict(zip(("median", "q1", "q3"), quartiles, strict=True))


def subgroup_table(study: Manuscript) -> pl.DataFrame:
    """Of the leading entry and, where the author chose the metrics, of each of those too."""
    others = [each for each in study.entries if study.choices.metrics and not each.label]
    metrics = {model: study.metrics_of(of_model) for model, of_model in study.outcomes.items()}
    splits = splits_of(study)
    rows = [
        row
        for entry in dict.fromkeys([study.leading, *others])
        for split in splits
        for row in _by_subgroup(study, entry, split, metrics)
    ]
    return pl.DataFrame(rows, SUBGROUPS, orient="row")


def _by_subgroup(
    study: Manuscript, entry: Entry, split: Split, metrics: dict[str, dict[str, Metric]]
) -> Iterator[tuple[object, ...]]:
    """The subgroups by size share their cases, so they get no test."""
    figures: dict[tuple[str, str], Figure] = {}
    tests: dict[str, float | None] = {}
    for model, outcomes in study.outcomes.items():
        if (metric := metrics[model].get(entry.name)) is None:
            continue
        for name, size in split.sizes.items():
            if of_size := size.metric(metric, study.track, outcomes):
                figures[name, model] = study.evaluated(model, [of_size])[of_size.name]
        if len(split.groups) > 1:
            for name, members in split.groups.items():
                figures[name, model] = study.evaluated(model, [metric], members)[metric.name]
            groups = list(map(np.flatnonzero, split.groups.values()))
            tests[model] = difference_p(metric, groups, patients_by_id(outcomes))
    for name in [*split.groups, *split.sizes] if any(each.n for each in figures.values()) else ():
        for model in study.outcomes:
            if figure := figures.get((name, model)):
                yield (
                    *(entry.metric, entry.class_name, split.column, name, model),
                    *(figure.n, figure.patients or 0, figure.value, figure.ci_low, figure.ci_high),
                    tests.get(model),
                    figure.method,
                )
