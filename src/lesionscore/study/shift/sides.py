"""Which cases are compared with which: two sets, a column's values, copies, or periods."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.geometry.arrays import Bools
from lesionscore.matching.columns import STRATUM
from lesionscore.messages import Message, stored_text
from lesionscore.scoring.groups.periods import periods
from lesionscore.scoring.groups.strata import groups_of
from lesionscore.spelling import column_name, folded
from lesionscore.study.shift.results import Kind
from lesionscore.study.shift.samples import Sample

MOST_MONTHS = 36
PERIOD_KINDS = {"month": "months", "quarter": "quarters", "year": "years"}
NAMES_A_PERIOD = re.compile(r"(^|_)(month|quarter|year|week|period)$|月份?$|季度$|年份$|周次?$")
YEAR_AND_MONTH = r"^((?:19|20)\d\d)(?:[-/.年](\d\d?)月?|(0[1-9]|1[0-2]))$"
ORIGINALS = stored_text("originals")
COPIES = stored_text("perturbed copies")


class NothingToCompare(WrongUsage):
    """The cases form only one group."""


class Group(NamedTuple):
    """Some cases, by the name that they are shown under."""

    name: str
    members: Bools


class Pairing(NamedTuple):
    """One comparison. `within` is a value of the second column."""

    baseline: Group
    other: Group
    within: str | None = None


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The options of `shift`. Each is explained in docs/shift.md."""

    by: str | None = None
    within: str | None = None
    baseline: str | None = None
    period: str | None = None


def column_of(cases: pl.DataFrame, name: str) -> pl.Series:
    """A column of the cases table. Raises `WrongUsage` with those that there are."""
    if STRATUM + column_name(name) not in cases.columns:
        known = [each.removeprefix(STRATUM) for each in cases.columns if each.startswith(STRATUM)]
        raise WrongUsage(
            Message(
                "The cases have no column {name!r}. They have: {known}. Give further ones with "
                "--cases when you score.",
                name=name,
                known=", ".join(known) or Message("none"),
            )
        )
    return cases[STRATUM + column_name(name)].alias(column_name(name))


def periods_of(values: pl.Series, period: str | None = None) -> pl.Series | None:
    """Each case's period, if the column holds dates, or months and the like by their names."""
    if period not in (None, *PERIOD_KINDS):
        raise WrongUsage(Message("--period is month, quarter or year."))
    days = values.str.replace(YEAR_AND_MONTH, "${1}-${2}${3}-01")
    found = periods(days, MOST_MONTHS, PERIOD_KINDS.get(period or "", ""))
    if (
        found is not None
        and found.name == "years"
        and period != "year"
        and found.drop_nulls().n_unique() < 4
    ):
        raise WrongUsage(
            Message(
                "The dates of {column} do not show which number is the month. Write them as "
                "2026-03-05.",
                column=values.name,
            )
        )
    return values if found is None and NAMES_A_PERIOD.search(values.name) else found


def is_dated(cases: pl.DataFrame, column: str, period: str | None) -> bool:
    """Whether a column of the cases table gives periods."""
    return periods_of(column_of(cases, column), period) is not None


def in_order(name: str) -> list[int | str]:
    """A key that puts week 9 before week 10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]


def _baseline_periods(names: list[str], stated: str | None) -> list[str]:
    """One period; all of a year; or a range, as in 2026-01..2026-03."""
    if stated is None:
        return names[:1]
    first, _, last = stated.partition("..")
    ends = in_order(first.strip()), in_order((last or first).strip())
    chosen = [
        name
        for name in names
        if ends[0] <= in_order(name) <= ends[1] or name.startswith(f"{stated}-")
    ]
    if not chosen:
        raise _no_such_baseline(stated, names)
    return chosen


def _no_such_baseline(stated: str, names: list[str]) -> WrongUsage:
    return WrongUsage(
        Message(
            "There is no {what} {name!r}. Choose from {names}.",
            what=Message("baseline"),
            name=stated,
            names=", ".join(names),
        )
    )


def _over_periods(period: pl.Series, stated: str | None, among: Bools) -> Iterator[Pairing]:
    """A device that came into use later has its own first period for a baseline."""
    names = sorted(period.drop_nulls().unique(), key=in_order)
    own = sorted(period.filter(among).drop_nulls().unique(), key=in_order)
    chosen = [name for name in _baseline_periods(names, stated) if name in own] or own[:1]
    if not chosen:
        return
    title = chosen[0] if len(chosen) == 1 else f"{chosen[0]}..{chosen[-1]}"
    baseline = Group(title, among & period.is_in(chosen).fill_null(False).to_numpy())
    for name in own[own.index(chosen[-1]) + 1 :]:
        yield Pairing(baseline, Group(name, among & period.eq_missing(name).to_numpy()))


def _over_values(groups: list[Group], stated: str | None) -> list[Pairing]:
    """Against the named value, or else the one with the most cases."""
    named = [each for each in groups if stated is None or folded(each.name) == folded(stated)]
    if stated and not named:
        raise _no_such_baseline(stated, [each.name for each in groups])
    baseline = max(named, key=lambda each: int(each.members.sum()), default=None)
    return [Pairing(baseline, each) for each in groups if baseline and each is not baseline]


def _with_originals(cases: pl.DataFrame, copies: Group, among: Bools) -> Pairing:
    """SHIFT-2: only the originals that have such a copy."""
    named = cases["perturbed_of"].filter(copies.members)
    is_original = among & cases["case_id"].is_in(named.implode()).to_numpy()
    known = cases["case_id"].filter(is_original).implode()
    if len(unknown := named.filter(~named.is_in(known))):
        raise WrongUsage(
            Message(
                "A copy names the original {case!r}, which is not among the cases. Give the "
                "originals' result first, or correct perturbed_of.",
                case=unknown[0],
            )
        )
    return Pairing(Group(ORIGINALS, is_original), copies)


def _groups(cases: pl.DataFrame, column: str, among: Bools) -> list[Group]:
    values = column_of(cases, column)
    groups = (Group(name, members & among) for name, members in groups_of(values.name, values))
    return [group for group in groups if group.members.any()]


def kind_of(sample: Sample, choices: Choices) -> Kind:
    """What is compared follows from the cases' own columns."""
    if choices.by and is_dated(sample.cases, choices.by, choices.period):
        return "periods"
    if choices.period:
        raise WrongUsage(Message("--period needs a column of dates under --by."))
    is_copy = sample.cases["perturbed_of"].is_not_null()
    # A column that originals have too, such as the centre, does not tell the kinds of copy apart.
    of_originals = (
        choices.by and column_of(sample.cases, choices.by).filter(~is_copy).n_unique() > 1
    )
    if is_copy.any() and not of_originals:
        return "perturbed"
    if not (sample.sets or choices.by):
        raise WrongUsage(Message("Say what to compare: give a second result, or --by COLUMN."))
    return "sets" if sample.sets else "values"


def pairings(sample: Sample, kind: Kind, choices: Choices) -> list[Pairing]:
    """Every comparison, over all cases and then within each value of the second column."""
    cases = sample.cases
    is_copy = cases["perturbed_of"].is_not_null().to_numpy()

    def among_some(among: Bools) -> list[Pairing]:
        if kind == "periods":
            period = periods_of(column_of(cases, choices.by or ""), choices.period)
            assert period is not None
            return list(_over_periods(period, choices.baseline, among & ~is_copy))
        if kind == "perturbed":
            copies = [Group(COPIES, among & is_copy)]
            if choices.by:
                copies = _groups(cases, choices.by, among & is_copy)
            return [_with_originals(cases, each, ~is_copy) for each in copies if each.members.any()]
        if kind == "sets":
            sets = [Group(name, members & among) for name, members in sample.sets.items()]
            return _over_values(sets, choices.baseline or sets[0].name)
        groups = _groups(cases, choices.by or "", among & ~is_copy)
        if choices.baseline and not among[real].all():
            # Within one value of the second column, the baseline may have no case.
            names = [folded(each.name) for each in groups]
            groups = groups if folded(choices.baseline) in names else []
        return _over_values(groups, choices.baseline) if groups else []

    real = cases["real"].to_numpy()
    found = among_some(np.array(real))
    second = choices.within or (choices.by if kind == "sets" else None)
    for name, members in _groups(cases, second, real) if second else ():
        found += [each._replace(within=name) for each in among_some(members)]
    return found
