"""A manuscript's tables in words, and as Markdown and LaTeX."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.report.documents import ABSENT, Table, decimals_for, number, span
from lesionscore.report.metric_titles import title_of
from lesionscore.report.vocabulary import stratum_value
from lesionscore.scoring.groups.strata import OTHER_VALUES, SIZE
from lesionscore.scoring.results.words import p_text
from lesionscore.study import cohort
from lesionscore.study.compare import SAME
from lesionscore.study.manuscript import MEAN, Manuscript
from lesionscore.tracks.challenges import FOREGROUND

ROWS_ON_A_PAGE = 45
LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "−": "$-$",
    "–": "--",
    "<": "$<$",
    ">": "$>$",
    "²": "$^2$",
    "³": "$^3$",
    "[": "{[}",
    "]": "{]}",
    "|": "$|$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "≠": r"$\neq$",
}


def class_title(label: str | None, say: Words) -> str:
    """A class as a manuscript names it."""
    if label is None or label == MEAN:
        return say("Mean over classes") if label else ""
    if label == FOREGROUND:
        return say("Foreground")
    return say("Label {label}", label=label) if label.isdecimal() else label.replace("_", " ")


def entry_title(study: Manuscript, metric: str, label: str | None, say: Words) -> str:
    """A metric with its unit and, where there are several, its class."""
    units = study.table.filter(metric=metric)["unit"].drop_nulls()
    of_class = "" if study.table["class"].n_unique() == 1 else class_title(label, say)
    return " · ".join(filter(None, [title_of(metric, next(iter(units), None), say), of_class]))


def interval_title(study: Manuscript) -> str:
    """The head of a column of intervals."""
    return Message("95% percentile CI") if study.choices.has_percentiles else Message("95% CI")


def _p(p: float | None) -> str:
    return ABSENT if p is None else p_text(p)


def cohort_words(rows: pl.DataFrame, say: Words) -> Table:
    """From `cohort.cohort_table`."""
    has_patients = (rows["patients"] != rows["n"]).any()
    lines = []
    for row in rows.iter_rows(named=True):
        name, value = (
            say(text) if text in (*cohort.OURS, OTHER_VALUES) else text
            for text in (row["characteristic"], row["value"] or "")
        )
        figure = str(row["n"]) + ("" if row["share"] is None else f" ({row['share']:.1%})")
        if row["characteristic"] == cohort.WITH_THE_CLASS:
            value = class_title(value, say)
        elif row["median"] is not None:
            digits = decimals_for([row["median"]]) if row["median"] <= 1 else 1
            figure = f"{number(row['median'], digits)} ({span(row['q1'], row['q3'], say, digits)})"
            value = say("median (IQR)") + (f", {row['unit']}" if row["unit"] else "")
        elif row["characteristic"] not in cohort.OURS:
            value = stratum_value(name, value, say)
        lines.append([name, value, figure, *[str(row["patients"] or "")] * has_patients])
    header = [say("Characteristic"), "", say("n (%)"), *[say("Patients")] * has_patients]
    return Table(say("The cohort. Shares are of all cases."), header, lines, 2)


def subgroup_words(study: Manuscript, rows: pl.DataFrame, say: Words) -> Iterator[Table]:
    """From `cohort.subgroup_table`: one for each metric."""
    has_models = len(study.results) > 1
    for (metric, label), part in rows.partition_by("metric", "class", as_dict=True).items():
        digits = decimals_for(part["value"])
        is_first = part.select(pl.struct("column", "model").is_first_distinct()).to_series()
        lines = [
            [
                *(
                    column_title(row["column"], say),
                    stratum_value(row["column"], row["subgroup"], say),
                ),
                *[row["model"]] * has_models,
                *(str(row["n"]), number(row["value"], digits)),
                span(row["ci_low"], row["ci_high"], say, digits),
                _p(row["p_of_difference"]) if has_p else "",
            ]
            for row, has_p in zip(part.iter_rows(named=True), is_first, strict=True)
        ]
        names = [say("By"), say("Subgroup"), *[say("Model")] * has_models]
        caption = say(
            "{metric}, by subgroup. Each p-value tests whether the subgroups of one column differ.",
            metric=entry_title(study, metric, label, say),
        )
        header = [*names, "n", say("Value"), say(interval_title(study)), "p"]
        yield Table(caption, header, lines, len(names))


def column_title(column: str, say: Words) -> str:
    """A column of the cases table goes by its own name."""
    return say(cohort.LESION_SIZE) if column == SIZE else column


def worded(study: Manuscript, say: Words) -> Iterator[Table]:
    """A table for each metric that has classes, one for all the others, and then the tests."""
    by_metric = study.table.partition_by("metric", as_dict=True)
    titles = {
        metric: title_of(metric, rows["unit"].drop_nulls().first(), say)  # type: ignore[arg-type]
        for (metric,), rows in by_metric.items()
    }
    decimals = {metric: decimals_for(rows["mean"]) for (metric,), rows in by_metric.items()}
    overall = []
    for (metric,), part in by_metric.items():
        lines = []
        digits = decimals[metric]
        has_penalties = part["penalties"].count() > 0
        for row in part.iter_rows(named=True):
            first_cells = [row["model"], str(row["n"]), number(row["mean"], digits)]
            interval = span(row["ci_low"], row["ci_high"], say, digits)
            if row["class"] is None:
                overall.append([titles[metric], *first_cells, interval])
                continue
            spread = [number(row[name], digits) for name in ("sd", "median")]
            quartiles = span(row["q1"], row["q3"], say, digits)
            lines.append(
                [class_title(row["class"], say), *first_cells, interval, *spread, quartiles]
            )
            if has_penalties:
                measured = row["mean_without_penalties"] if row["penalties"] else row["mean"]
                lines[-1] += [str(row["penalties"] or 0), number(measured, digits)]
        if lines:
            header = [
                Message("Class"),
                Message("Model"),
                "n",
                Message("Mean"),
                interval_title(study),
                Message("SD"),
                Message("Median"),
                Message("IQR"),
            ]
            caption = titles[metric]
            if has_penalties:
                header += [Message("Penalties"), Message("Mean without them")]
                caption = say(
                    "{title}. An empty mask has no distance, so it gets a penalty, "
                    "which the mean includes.",
                    title=caption,
                )
            yield Table(caption, list(map(say, header)), lines, 2)
    if overall:
        header_of_all = (
            Message("Metric"),
            Message("Model"),
            "n",
            Message("Value"),
            interval_title(study),
        )
        yield Table(
            say("Results. n is the size of each metric's sample."),
            list(map(say, header_of_all)),
            overall,
            2,
        )
    if len(study.tests):
        has_delong = study.tests["delong_p"].count() > 0
        lines = [
            [
                " ".join(filter(None, [titles[row["metric"]], class_title(row["class"], say)])),
                f"{row['first']} − {row['second']}",
                number(row["difference"], decimals[row["metric"]]),
                span(row["ci_low"], row["ci_high"], say, decimals[row["metric"]]),
                p_text(row["p"]),
                p_text(row["p_adjusted"]) + ("" if row["verdict"] == SAME else "*"),
                *[_p(row["delong_p"])] * has_delong,
            ]
            for row in study.tests.iter_rows(named=True)
        ]
        header_of_tests = (
            Message("Metric"),
            Message("Models"),
            Message("Difference"),
            Message("95% CI"),
            "p",
            Message("Adjusted p"),
            *[Message("DeLong's p")] * has_delong,
        )
        caption = say(
            "Paired tests. A star marks a difference that holds after Holm's correction, "
            "and whose interval does not hold 0."
        )
        if study.comparison and study.comparison.undelivered:
            counts = (f"{model} {count}" for model, count in study.comparison.undelivered.items())
            caption = say.sentences(
                [
                    caption,
                    say(
                        "Missing or invalid cases: {counts}. No star comes from those.",
                        counts=say.listed(counts),
                    ),
                ]
            )
        yield Table(caption, list(map(say, header_of_tests)), lines, 2)


def markdown(tables: Sequence[Table], say: Words) -> str:
    """Each table under its number and caption."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(re.sub(r"([|*_<\\])", r"\\\1", cell) for cell in cells) + " |"

    lines = []
    for place, table in enumerate(tables, 1):
        caption, header, _, left = table
        caption = say("Table {number}. {caption}", number=place, caption=caption)
        rule = "|---" * left + "|---:" * (len(header) - left) + "|"
        lines += [f"**{caption}**", "", line(header), rule, *map(line, table.shown_rows), ""]
    return "\n".join(lines)


def latex(tables: Sequence[Table]) -> str:
    """Tables for the packages booktabs and, where one is longer than a page, longtable."""

    def text(cell: str) -> str:
        return "".join(LATEX.get(mark, mark) for mark in cell)

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs,longtable}; for Chinese, also ctex under XeLaTeX."]
    for table in tables:
        caption, header, rows, left = table
        columns = "l" * left + "r" * (len(header) - left)
        title = rf"\caption{{{text(caption)}}}"
        top = [r"\toprule", line(header), r"\midrule"]
        body = map(line, table.shown_rows)
        if len(rows) > ROWS_ON_A_PAGE:
            lines += [rf"\begin{{longtable}}{{{columns}}}", title + r" \\", *top, r"\endfirsthead"]
            lines += [*top, r"\endhead", *body, r"\bottomrule", r"\end{longtable}", ""]
        else:
            lines += [r"\begin{table*}", r"\centering\small", title]
            lines += [rf"\begin{{tabular}}{{{columns}}}", *top, *body, r"\bottomrule"]
            lines += [r"\end{tabular}", r"\end{table*}", ""]
    return "\n".join(lines)
