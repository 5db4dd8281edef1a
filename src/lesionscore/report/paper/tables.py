"""The table of results and the table of tests, as CSV, workbook, Markdown and LaTeX."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.report.metric_titles import title_of
from lesionscore.scoring.results.words import p_text
from lesionscore.study.compare import SAME
from lesionscore.study.manuscript import MEAN, Manuscript
from lesionscore.tracks.challenges import FOREGROUND

ABSENT = "–"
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
}


class Table(NamedTuple):
    """A table in words. Its first `text_columns` are aligned left."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int


def class_title(label: str | None, say: Words) -> str:
    """A class as a manuscript names it."""
    if label is None or label == MEAN:
        return say("Mean over classes") if label else ""
    if label == FOREGROUND:
        return say("Foreground")
    return say("Label {label}", label=label) if label.isdecimal() else label.replace("_", " ")


def _number(value: float | None, decimals: int) -> str:
    return ABSENT if value is None else f"{value:z.{decimals}f}".replace("-", "−")


def _range(row: dict[str, Any], low: str, high: str, decimals: int, say: Words) -> str:
    if row[low] is None:
        return ABSENT
    ends = {"low": _number(row[low], decimals), "high": _number(row[high], decimals)}
    return say("{low} to {high}", **ends)


def _decimals(rows: pl.DataFrame) -> int:
    largest = max(map(abs, rows["mean"].drop_nulls()), default=0)
    return 3 if largest <= 1 else 2 if largest < 100 else 1


def worded(study: Manuscript, say: Words) -> Iterator[Table]:
    """A table for each metric that has classes, one for all the others, and then the tests."""
    by_metric = study.table.partition_by("metric", as_dict=True)
    titles = {
        metric: title_of(metric, rows["unit"].drop_nulls().first(), say)  # type: ignore[arg-type]
        for (metric,), rows in by_metric.items()
    }
    decimals = {metric: _decimals(rows) for (metric,), rows in by_metric.items()}
    overall = []
    for (metric,), part in by_metric.items():
        lines = []
        digits = decimals[metric]
        has_penalties = part["penalties"].count() > 0
        for row in part.iter_rows(named=True):
            first_cells = [row["model"], str(row["n"]), _number(row["mean"], digits)]
            interval = _range(row, "ci_low", "ci_high", digits, say)
            if row["class"] is None:
                overall.append([titles[metric], *first_cells, interval])
                continue
            spread = [_number(row[name], digits) for name in ("sd", "median")]
            quartiles = _range(row, "q1", "q3", digits, say)
            lines.append(
                [class_title(row["class"], say), *first_cells, interval, *spread, quartiles]
            )
            if has_penalties:
                measured = row["mean_without_penalties"] if row["penalties"] else row["mean"]
                lines[-1] += [str(row["penalties"] or 0), _number(measured, digits)]
        if lines:
            header = [
                Message("Class"),
                Message("Model"),
                "n",
                Message("Mean"),
                Message("95% CI"),
                Message("SD"),
                Message("Median"),
                Message("IQR"),
            ]
            caption = titles[metric]
            if has_penalties:
                header += ["Penalties", Message("Mean without them")]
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
            Message("95% CI"),
        )
        yield Table(say("Results"), list(map(say, header_of_all)), overall, 2)
    if len(study.tests):
        lines = [
            [
                " ".join(filter(None, [titles[row["metric"]], class_title(row["class"], say)])),
                f"{row['first']} − {row['second']}",
                _number(row["difference"], decimals[row["metric"]]),
                _range(row, "ci_low", "ci_high", decimals[row["metric"]], say),
                p_text(row["p"]),
                p_text(row["p_adjusted"]) + ("" if row["verdict"] == SAME else "*"),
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


def _without_repeats(rows: Sequence[list[str]]) -> Iterator[list[str]]:
    for above, row in zip([[""], *rows], rows, strict=False):
        yield ["" if row[0] == above[0] else row[0], *row[1:]]


def markdown(tables: Sequence[Table]) -> str:
    """Each table under its caption."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(re.sub(r"([|*_<\\])", r"\\\1", cell) for cell in cells) + " |"

    lines = []
    for caption, header, rows, left in tables:
        rule = "|---" * left + "|---:" * (len(header) - left) + "|"
        lines += [f"**{caption}**", "", line(header), rule, *map(line, _without_repeats(rows)), ""]
    return "\n".join(lines)


def latex(tables: Sequence[Table]) -> str:
    """Tables for the packages booktabs and, where one is longer than a page, longtable."""

    def text(cell: str) -> str:
        return "".join(LATEX.get(mark, mark) for mark in cell)

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs,longtable}; for Chinese, also ctex under XeLaTeX."]
    for caption, header, rows, left in tables:
        columns = "l" * left + "r" * (len(header) - left)
        title = rf"\caption{{{text(caption)}}}"
        top = [r"\toprule", line(header), r"\midrule"]
        body = map(line, _without_repeats(rows))
        if len(rows) > ROWS_ON_A_PAGE:
            lines += [rf"\begin{{longtable}}{{{columns}}}", title + r" \\", *top, r"\endfirsthead"]
            lines += [*top, r"\endhead", *body, r"\bottomrule", r"\end{longtable}", ""]
        else:
            lines += [r"\begin{table*}", r"\centering\small", title]
            lines += [rf"\begin{{tabular}}{{{columns}}}", *top, *body, r"\bottomrule"]
            lines += [r"\end{tabular}", r"\end{table*}", ""]
    return "\n".join(lines)
