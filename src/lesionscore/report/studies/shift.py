"""A shift in words, tables and charts."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.report.citations import Citations
from lesionscore.report.documents import (
    ABSENT,
    Chart,
    Document,
    Table,
    decimals_for,
    interval,
    number,
    p_phrase,
)
from lesionscore.report.metric_titles import title_of
from lesionscore.report.vocabulary import stratum_value
from lesionscore.scoring.results.words import p_text
from lesionscore.study.shift.results import Change, Shift, Side
from lesionscore.study.shift.sides import COPIES, ORIGINALS, in_order

MOST_SENTENCES = 8
MOST_SERIES = 5
TITLES = {
    "sets": Message("One model on two sets"),
    "values": Message("One model, by {column}"),
    "perturbed": Message("One model on perturbed copies"),
    "periods": Message("One model over time"),
}
VERDICTS = {
    "worse": Message(
        "{metric} is worse in {other}: {value}, against {before} in {baseline} ({p})."
    ),
    "better": Message(
        "{metric} is better in {other}: {value}, against {before} in {baseline} ({p})."
    ),
    "changed": Message(
        "{metric} has changed in {other}: {value}, against {before} in {baseline} ({p})."
    ),
}
VERDICT_TITLES = {
    "worse": Message("worse"),
    "better": Message("better"),
    "changed": Message("changed"),
    "not distinguishable": Message("not distinguishable"),
    "not tested": Message("not tested"),
}
POINTS = {
    **dict.fromkeys(("series", "period"), pl.String),
    **dict.fromkeys(("value", "ci_low", "ci_high"), pl.Float64),
    **dict.fromkeys(("is_baseline", "is_alarm"), pl.Boolean),
}


def shift_document(shift: Shift, say: Words) -> Document:
    """The alarms come first."""
    writer = _Writer(shift, say)
    return Document(
        title=say(TITLES[shift.kind], column=shift.by or ""),
        findings=list(writer.findings()),
        tables=[writer.table(metric) for metric in writer.by_metric],
        charts=lambda: [chart for metric in writer.by_metric for chart in writer.charts(metric)],
        methods=list(writer.methods()),
        citations=writer.cite,
    )


def _percent(share: float | None) -> str:
    return ABSENT if share is None else f"{number(100 * share, 1)}%"


class _Writer:
    def __init__(self, shift: Shift, say: Words) -> None:
        self.shift = shift
        self.say = say
        self.cite = Citations()
        self.by_metric: dict[str, list[Change]] = {}
        for change in shift.changes:
            self.by_metric.setdefault(change.metric, []).append(change)

    def name(self, side: Side) -> str:
        if side.name in (ORIGINALS, COPIES):
            return self.say(side.name)
        return stratum_value("", side.name, self.say)

    def decimals(self, metric: str) -> int:
        return decimals_for(each.baseline.value for each in self.by_metric[metric])

    def sides(self, metric: str) -> Iterator[tuple[str | None, Side, Change | None]]:
        """Each baseline, and after it what is compared with it."""
        last = None
        for change in self.by_metric[metric]:
            if last != (change.within, change.baseline):
                yield change.within, change.baseline, None
            last = change.within, change.baseline
            yield change.within, change.other, change

    def findings(self) -> Iterator[str]:
        say = self.say
        shift = self.shift
        found = [*shift.alarms, *(each for each in shift.changes if each.verdict == "better")]
        tested = [each for each in shift.changes if each.verdict != "not tested"]
        if not tested:
            yield say("Nothing could be tested: no metric has a value on both sides.")
        elif not found:
            yield say(
                "No fall was found. A small one, or one among few patients, may have been missed."
                if shift.kind == "periods" and shift.has_labels
                else "No difference was found. A small one, or one among few patients, may have "
                "been missed."
            )
        for change in found[:MOST_SENTENCES]:
            assert change.p_adjusted is not None
            within = f" ({change.within})" if change.within else ""
            yield say(
                VERDICTS[change.verdict],
                metric=title_of(change.metric, None, say),
                other=self.name(change.other) + within,
                value=number(change.other.value, self.decimals(change.metric)),
                before=number(change.baseline.value, self.decimals(change.metric)),
                baseline=self.name(change.baseline),
                p=say("adjusted {p}", p=p_phrase(change.p_adjusted)),
            )
        if len(found) > MOST_SENTENCES:
            yield say("The tables show {count} more.", count=len(found) - MOST_SENTENCES)
        if shift.inputs:
            yield say("Of: {inputs}.", inputs=say.listed(shift.inputs))
        if not shift.has_labels:
            yield say(
                "There are no labels. So this shows whether the model's output has changed, and "
                "not whether it is right."
            )
        if any(each.baseline.undelivered + each.other.undelivered for each in shift.changes):
            yield say("Some cases are missing or invalid. The tables count them.")
        if shift.left_out_cases:
            yield say(
                "{count} cases are on neither side of any comparison.", count=shift.left_out_cases
            )

    def table(self, metric: str) -> Table:
        say = self.say
        digits = self.decimals(metric)
        sides = list(self.sides(metric))
        has_failures = any(side.undelivered for _, side, _ in sides)
        rows = []
        for within, side, change in sides:
            row = [within or say("All")] if self.shift.within else []
            row += [
                self.name(side),
                str(side.cases),
                str(side.patients),
                *[str(side.undelivered)] * has_failures,
            ]
            row += [number(side.value, digits), interval(side, say, digits)]
            if change is None:
                rows.append([*row, *[""] * 5, say("baseline")])
                continue
            drop = _percent(change.relative_drop)
            if change.drop_ci_low is not None:
                ends = {"low": _percent(change.drop_ci_low), "high": _percent(change.drop_ci_high)}
                drop += f" ({say('{low} to {high}', **ends)})"
            row += [
                number(change.difference, digits, signed=True),
                interval(change, say, digits),
                drop,
            ]
            row += [ABSENT if p is None else p_text(p) for p in (change.p, change.p_adjusted)]
            rows.append([*row, say(VERDICT_TITLES[change.verdict])])
        names = [self.shift.within] if self.shift.within else []
        names.append(say("Set") if self.shift.kind == "sets" else self.shift.by or say("Images"))
        header = [
            *(*names, say("Cases"), say("Patients"), *[say("Not delivered")] * has_failures),
            *(say("Value"), say("95% CI"), say("Difference"), say("95% CI"), say("Relative drop")),
            *("p", say("Adjusted p"), say("Verdict")),
        ]
        return Table(title_of(metric, None, say), header, rows, len(names))

    def charts(self, metric: str) -> Iterator[Chart]:
        from lesionscore.report import charts

        say = self.say
        title = title_of(metric, None, say)
        rows = [
            (
                *(within or say("All"), self.name(side), side.value, side.ci_low, side.ci_high),
                *(change is None, bool(change and change.is_alarm)),
            )
            for within, side, change in self.sides(metric)
        ]
        if self.shift.kind == "periods":
            rows.sort(key=lambda row: in_order(row[1]))
        every = pl.DataFrame(rows, POINTS, orient="row").unique(maintain_order=True)
        names = list(dict.fromkeys(each.within or say("All") for each in self.by_metric[metric]))
        for start in range(0, len(names), MOST_SERIES):
            series = names[start:][:MOST_SERIES]
            points = every.filter(pl.col("series").is_in(series))
            if self.shift.kind == "periods":
                draw = partial(charts.over_periods, points, series, title)
                text = say(
                    "{metric} in each period, with its 95% interval. A thin line is the baseline, "
                    "and a ring is an alarm."
                )
            else:
                # Copies of several kinds may each have their own originals.
                once = points.unique(["series", "period"], keep="first", maintain_order=True)
                shown = once.rename({"period": "subgroup", "series": "model"})
                draw = partial(charts.forest, shown, series, title, "")
                text = say("{metric}, with its 95% interval. The first row is the baseline.")
            yield Chart(metric, points, draw, say(text, metric=title))

    def methods(self) -> Iterator[str]:
        say = self.say
        cite = self.cite
        shift = self.shift
        text = say(
            "95% intervals rest on {count} bootstrap resamples of whole patients, so a patient may "
            "be on both sides.",
            count=shift.resamples,
        )
        yield cite(text, "bootstrap", "clusters")
        if shift.kind == "perturbed":
            yield say("Each copy was paired with its original.")
        text = say(
            "The p-values come from shuffling the patients between the two sides. The cases of a "
            "patient on both sides were swapped with each other."
        )
        yield cite(text, "permutation", "sequential")
        if shift.kind == "periods" and shift.has_labels:
            yield say("Over time, the test is one-sided: it looks only for a fall.")
        text = say(
            "Holm's correction over all {count} comparisons keeps the chance of any false verdict "
            "at 5% or less.",
            count=sum(each.p is not None for each in shift.changes),
        )
        yield cite(text, "holm")
        yield say("Each row counts the patients whom its metric rests on.")
        yield say("The relative drop is how much worse a value is, as a share of the baseline's.")
        yield say("The analysis was made with lesionscore {scorer}.", scorer=shift.scorer)
