"""A reader study in words, tables and charts."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from lesionscore.formats.records import with_messages
from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.metrics.many_readers import Estimate
from lesionscore.report.citations import Citations
from lesionscore.report.curves import AXIS_TITLES, POINTS
from lesionscore.report.documents import ABSENT, Chart, Document, Table, interval, number, p_phrase
from lesionscore.report.plain_rules import CLAUSE_CODES
from lesionscore.scoring.results.words import p_text
from lesionscore.study.readers.results import Analysis, Difference, ReaderStudy

FIGURE_TITLES = {
    "wafroc": Message("wAFROC area"),
    "case_auc": Message("AUC, by case"),
    "case_sensitivity": Message("Sensitivity, by case"),
    "case_specificity": Message("Specificity, by case"),
    "sensitivity": Message("Sensitivity, by lesion"),
}
VERDICTS = {
    "higher": Message("{first} is higher than {second}."),
    "lower": Message("{first} is lower than {second}."),
    "not distinguishable": Message("This study cannot tell {first} from {second}."),
}
NON_INFERIORITY = {
    True: Message("{tried} is non-inferior to {standard}, at a margin of {margin:g}."),
    False: Message(
        "{tried} is not shown to be non-inferior to {standard}, at a margin of {margin:g}."
    ),
}
FLATTERED = Message("These readers helped to make the reference, so their figures flatter them.")
DIFFERENCE = ("difference", "se", "df", "ci_low", "ci_high", "p")


def readers_document(study: ReaderStudy, say: Words) -> Document:
    """The first figure of merit leads."""
    writer = _Writer(study, say)
    return Document(
        title=say("Reader study"),
        findings=list(writer.findings()),
        tables=[table for table in writer.tables() if table.rows],
        charts=lambda: list(writer.charts()),
        methods=list(writer.methods()),
        citations=writer.cite,
    )


def readers_sheets(study: ReaderStudy) -> dict[str, pl.DataFrame]:
    """The numbers of the tables. A row without a reader is the mean of a condition's readers."""
    rows: list[tuple[object, ...]] = []
    tests: list[tuple[object, ...]] = []
    for each in study.analyses:
        for name, condition in each.conditions.items():
            rows.append((each.figure, name, None, *_with_ends(condition.mean)))
            rows += [(each.figure, name, *own, None, None) for own in condition.readers.items()]
        if each.model:
            rows.append((each.figure, None, study.model, *_with_ends(each.model)))
        for row in (*each.differences, *each.against_model):
            found = row.estimate
            numbers = found.value, found.se, found.df, found.ci_low, found.ci_high, found.p
            tests.append(
                (each.figure, row.first, row.second, *numbers, row.verdict, row.is_non_inferior)
            )
    of_rows = {
        **dict.fromkeys(("figure", "condition", "reader"), pl.String),
        **dict.fromkeys(("value", "ci_low", "ci_high"), pl.Float64),
    }
    of_tests = {
        **dict.fromkeys(("figure", "first", "second"), pl.String),
        **dict.fromkeys(DIFFERENCE, pl.Float64),
        "verdict": pl.String,
        "is_non_inferior": pl.Boolean,
    }
    return {
        "table": pl.DataFrame(rows, of_rows, orient="row"),
        "tests": pl.DataFrame(tests, of_tests, orient="row"),
    }


def _with_ends(estimate: Estimate) -> tuple[float, float | None, float | None]:
    return estimate.value, estimate.ci_low, estimate.ci_high


class _Writer:
    def __init__(self, study: ReaderStudy, say: Words) -> None:
        self.study = study
        self.say = say
        self.cite = Citations()
        self.main = study.analyses[0]

    def title(self, analysis: Analysis) -> str:
        return self.say(FIGURE_TITLES[analysis.figure])

    def name(self, condition: str) -> str:
        return condition or self.say("Readers")

    def side(self, condition: str) -> str:
        """The readers of a condition, within a sentence."""
        if not condition:
            return self.say("the readers' mean")
        return self.say("the readers' mean in “{condition}”", condition=condition)

    def findings(self) -> Iterator[str]:
        say = self.say
        main = self.main
        model = say("the model “{model}”", model=self.study.model or "")
        for row in main.differences:
            first, second = self.side(row.first), self.side(row.second)
            of_second = main.conditions[row.second].mean.value
            yield self.compared(row, (first, second), of_second, (first, second))
        for row in main.against_model:
            assert main.model
            first = self.side(row.first)
            yield self.compared(row, (first, model), main.model.value, (model, first))
        if not (main.differences or main.against_model):
            (only,) = main.conditions.values()
            yield say(
                "{figure}: the readers' mean is {value} (95% CI {interval}). There is no second "
                "condition, and no model, to compare it with.",
                figure=self.title(main),
                value=number(only.mean.value),
                interval=interval(only.mean, say),
            )
        yield self.design()
        yield from [say(FLATTERED)] * self.study.are_annotators

    def compared(
        self, row: Difference, sides: tuple[str, str], of_second: float, trial: tuple[str, str]
    ) -> str:
        say = self.say
        found = row.estimate
        sentences = [say(VERDICTS[row.verdict], first=sides[0], second=sides[1])]
        facts = {
            "figure": self.title(self.main),
            "first": number(self.main.conditions[row.first].mean.value),
            "second": number(of_second),
            "difference": number(found.value, signed=True),
        }
        if found.p is None:
            text = say("{figure}: {first} against {second}. Nothing varies, so there is no test.")
            sentences.append(say(text, **facts))
        else:
            text = say(
                "{figure}: {first} against {second}, a difference of {difference} "
                "(95% CI {interval}; {p})."
            )
            sentences.append(say(text, **facts, interval=interval(found, say), p=p_phrase(found.p)))
        if row.is_non_inferior is not None:
            verdict = NON_INFERIORITY[row.is_non_inferior]
            sentences.append(
                say(verdict, tried=trial[0], standard=trial[1], margin=self.study.margin)
            )
        return say.sentences(each[0].upper() + each[1:] for each in sentences)

    def design(self) -> str:
        study = self.study
        sentences = [
            self.say(
                "{readers} readers read {cases} cases of {patients} patients. {positive} cases "
                "were positive.",
                readers=len(study.readers),
                cases=study.cases,
                patients=study.patients,
                positive=study.positive_cases,
            )
        ]
        if study.lesions is not None:
            sentences.append(self.say("They held {count} lesions.", count=study.lesions))
        if len(study.conditions) > 1:
            names = self.say.listed(study.conditions)
            text = self.say("Each reader read each case in each condition: {names}.", names=names)
            sentences.append(text)
        return self.say.sentences(sentences)

    def tables(self) -> Iterator[Table]:
        yield self.means()
        yield self.differences()
        yield self.each_reader()
        yield self.sizes()

    def means(self) -> Table:
        say = self.say
        rows = []
        for each in self.study.analyses:
            means = [(self.name(name), own.mean) for name, own in each.conditions.items()]
            means += [(self.study.model or "", each.model)] if each.model else []
            rows += [
                [self.title(each), name, number(mean.value), interval(mean, say)]
                for name, mean in means
            ]
        header = [say("Figure of merit"), say("Read by"), say("Value"), say("95% CI")]
        return Table(say("Figures of merit, as the mean of the readers."), header, rows, 2)

    def differences(self) -> Table:
        say = self.say
        header = [say("Figure of merit"), say("Comparison"), say("Difference"), say("95% CI"), "p"]
        rows = [
            [
                self.title(each),
                f"{self.name(row.first)} − {row.second}",
                number(row.estimate.value, signed=True),
                interval(row.estimate, say),
                ABSENT if row.estimate.p is None else p_text(row.estimate.p),
            ]
            for each in self.study.analyses
            for row in (*each.differences, *each.against_model)
        ]
        return Table(say("Differences, with random readers and random cases."), header, rows, 2)

    def each_reader(self) -> Table:
        rows = [
            [
                self.title(each),
                reader,
                *(number(own.readers[reader]) for own in each.conditions.values()),
            ]
            for each in self.study.analyses
            for reader in self.study.readers
        ]
        conditions = [name or self.say("Value") for name in self.study.conditions]
        header = [self.say("Figure of merit"), self.say("Reader"), *conditions]
        return Table(self.say("Each reader."), header, rows, 2)

    def sizes(self) -> Table:
        say = self.say
        sizing = self.study.sizing
        rows = [
            [
                str(size.readers),
                say("no number is enough") if size.patients is None else str(size.patients),
                ABSENT if size.power is None else f"{size.power:.1%}",
            ]
            for size in (sizing.sizes if sizing else ())
        ]
        caption = say(
            "The size of a study like this one, if the true gain in {figure} is {effect}."
            if self.study.margin is None
            else "The size of a non-inferiority study like this one, if the true gain in {figure} "
            "is {effect}.",
            figure=self.title(self.main),
            effect=number(sizing.effect if sizing else None, signed=True),
        )
        return Table(caption, [say("Readers"), say("Patients"), say("Power")], rows, 0)

    def charts(self) -> Iterator[Chart]:
        from lesionscore.report import charts

        say = self.say
        study = self.study
        curves = {self.name(name): curve for name, curve in study.curves.items()}
        if study.model and study.model_curve:
            curves[study.model] = study.model_curve
        if curves:
            kind = "roc" if study.lesions is None else "afroc"
            points = pl.concat(_line(name, curve) for name, curve in curves.items())
            x_title, y_title = map(say, AXIS_TITLES[kind])
            caption = say(
                "ROC curves. The readers' curve is the mean of their sensitivities."
                if kind == "roc"
                else "Weighted AFROC curves. The readers' curve is the mean of their sensitivities."
            )
            draw = partial(charts.curves, points, (x_title, y_title), kind, list(curves))
            yield Chart(kind, points, draw, caption)
        rows: list[tuple[object, ...]] = []
        for name, condition in self.main.conditions.items():
            rows += [
                (reader, self.name(name), value, None, None)
                for reader, value in condition.readers.items()
            ]
        for name, condition in self.main.conditions.items():
            rows.append((say("Mean of the readers"), self.name(name), *_with_ends(condition.mean)))
        if self.main.model:
            rows.append((study.model, study.model, *_with_ends(self.main.model)))
        columns = {"subgroup": pl.String, "model": pl.String}
        points = pl.DataFrame(
            rows,
            {**columns, **dict.fromkeys(("value", "ci_low", "ci_high"), pl.Float64)},
            orient="row",
        )
        series = points["model"].unique(maintain_order=True).to_list()
        title = self.title(self.main)
        caption = say("Each reader: {figure}. A bar is a 95% interval.", figure=title)
        named = points.rename({"subgroup": "reader", "model": "condition"})
        yield Chart("readers", named, partial(charts.forest, points, series, title, ""), caption)

    def methods(self) -> Iterator[str]:
        say = self.say
        cite = self.cite
        study = self.study
        yield self.design()
        yield say("The main figure of merit was: {figure}.", figure=self.title(self.main))
        if study.analysis("wafroc"):
            text = say(
                "The wAFROC area compares each lesion's rating with the highest false mark of each "
                "negative case, and gives each positive case the same weight."
            )
            yield cite(text, "wafroc")
        if study.analysis("case_auc"):
            yield cite(say("The AUC is Wilcoxon's statistic, in which a tie counts half."), "auc")
        if study.lesions is not None:
            yield say("A case's rating was that of its highest mark.")
        if study.hit_rule:
            yield CLAUSE_CODES.sub("", say.message(with_messages(study.hit_rule)))
        if study.threshold is not None:
            yield say("A rating of {value:g} or more counted as positive.", value=study.threshold)
        if study.model_threshold not in (None, study.threshold):
            yield say("The model's threshold was {value:g}.", value=study.model_threshold)
        text = say(
            "Intervals and tests follow Obuchowski and Rockette, with random readers and cases, "
            "jackknife covariances over patients, and Hillis's degrees of freedom."
        )
        yield cite(text, "obuchowski", "hillis")
        if len(study.conditions) > 2 and (overall := self.main.overall) and overall.p is not None:
            yield say(
                "The test that all conditions are alike gave F({ndf}, {ddf:.1f}) = {f:.2f}, {p}.",
                ndf=overall.ndf,
                ddf=overall.ddf,
                f=overall.f,
                p=p_phrase(overall.p),
            )
        if study.model:
            yield say(
                "The model was compared with the readers through each one's difference from it."
            )
        if study.margin is not None:
            text = say(
                "Non-inferiority held if the 95% interval left out every loss of {margin:g} or "
                "more.",
                margin=study.margin,
            )
            yield cite(text, "non_inferiority")
        if sum(len(each.differences + each.against_model) for each in study.analyses) > 1:
            yield say("The p-values are two-sided, and not corrected for multiple tests.")
        if study.sizing:
            text = say(
                "Power was worked out from this study's variance components, for the same share "
                "of positive patients."
            )
            yield cite(text, "power")
        yield from [say(FLATTERED)] * study.are_annotators
        yield say("The analysis was made with lesionscore {scorer}.", scorer=study.scorer)


def _line(name: str, curve: list[float]) -> pl.DataFrame:
    """A curve starts at the origin, though it may rise straight up from there."""
    steps = np.linspace(0, 1, len(curve)).tolist()
    rows = [(x, y, None, None, False) for x, y in zip([0, *steps], [0, *curve], strict=True)]
    return pl.DataFrame(rows, POINTS, orient="row").select(pl.lit(name).alias("model"), pl.all())
