"""Results and problems for a person to read."""

import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from lesionscore.api.words import SHARE, flag_texts, interval_text, number
from lesionscore.errors import Failure, Problem, Rejected
from lesionscore.language import requested_words

if TYPE_CHECKING:
    from lesionscore.api.types import Result, Scores

SHOWN_ALIKE = 50
WIDTH = 100
# These columns hold other people's names, which are never translated.
NAME_COLUMNS = {
    "case",
    "lesion",
    "model",
    "models",
    "result",
    "set",
    "team",
    "account",
    "password",
    "reader",
    "readers",
}


def show(*lines: object, sep: str = " ", file: TextIO | None = None) -> None:
    """Print messages in the language that was asked for."""
    say = requested_words()
    print(*(say.retold(say(str(line))) for line in lines), sep=sep, file=file)


def printable(text: object) -> str:
    """Ids and cells are other people's text, and must not steer the terminal."""
    return "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in str(text))


def problem_lines(problems: Sequence[Problem]) -> list[str]:
    """Every kind of problem in every file, with long runs of one kind cut short."""
    seen, lines = Counter[tuple[str, str, str]](), []
    for problem in problems:
        kind = problem.code, problem.file, problem.fix
        seen[kind] += 1
        if seen[kind] <= SHOWN_ALIKE:
            lines.append(f"  {printable(problem)}")
    return lines + [
        f"  [{code}] {printable(file)}: and {count - SHOWN_ALIKE:,} more like those."
        for (code, file, _), count in seen.items()
        if count > SHOWN_ALIKE
    ]


def print_failure(failure: Failure) -> None:
    """Print why a command failed, or every problem of a rejection, to standard error."""
    lines = (
        [requested_words()("Rejected") + ":", *problem_lines(failure.problems)]
        if isinstance(failure, Rejected)
        else [failure]
    )
    show(*lines, sep="\n", file=sys.stderr)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()
) -> None:
    """Print aligned columns. `right` holds the positions of the right-aligned ones."""
    from rich.cells import cell_len

    say = requested_words()

    def worded(title: str, cell: object) -> str:
        text = printable("" if cell is None else cell)
        return text if title in NAME_COLUMNS else say.retold(say(text))

    lines = [[say(title) for title in header], *(list(map(worded, header, row)) for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (
            (cell, " " * (width - cell_len(cell))) for cell, width in zip(line, widths, strict=True)
        )
        print(
            "  ".join(
                gap + cell if at in right else cell + gap for at, (cell, gap) in enumerate(padded)
            ).rstrip()
        )


def print_rows(rows: Sequence[dict[str, str]]) -> None:
    """Print rows as a table, with their keys as the header. Without rows, print nothing."""
    if rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows])


def print_paragraph(title: str, text: str) -> None:
    """Print a title and its text, wrapped over several lines."""
    say = requested_words()
    indent = title.removesuffix(title.lstrip())
    line = f"{indent}{say.retold(say(title.strip()))}: {say.retold(printable(text))}"
    # A Chinese character is as wide as two letters.
    width = WIDTH if say.language == "en" else WIDTH * 2 // 3
    print(textwrap.fill(line, width, subsequent_indent="  ", break_on_hyphens=False))


def print_notes(notes: Sequence[str]) -> None:
    """Print the first few notes, and say how many more there are."""
    for note in notes[:SHOWN_ALIKE]:
        show(f"  {printable(note)}")
    if len(notes) > SHOWN_ALIKE:
        show(f"  and {len(notes) - SHOWN_ALIKE:,} more.")


def metric_name(name: str) -> str:
    """The name that options take. In Chinese, its title stands before it."""
    say = requested_words()
    if say.language == "en":
        return name
    from lesionscore.api.titles import meaning_of

    return f"{meaning_of(name, say).title} [{name}]"


def _count_name(name: str) -> str:
    say = requested_words()
    if say.language == "en":
        return name
    from lesionscore.api.titles import count_title

    return count_title(name, say)


def _print_setting(scores: "Scores") -> None:
    """What was scored, and how."""
    source = scores.provenance
    subject = (
        f"{source.team}/{source.model} on {source.package}"
        if source.versioned
        else f"{scores.track}, unversioned"
    )
    show(printable(subject) + (" (synthetic data)" if source.synthetic else ""))
    print_paragraph("Hit rule", scores.hit_rule or "")
    if source.threshold is not None:
        print_paragraph("Threshold", f"{source.threshold:g}")
    if scores.grid and scores.grid.spacing:
        unit = "pixels" if scores.grid.unit == "px" else "mm"
        resampled = scores.counts["resampled_cases"]
        print_paragraph(
            "Grid",
            f"distances in {unit}; spacing {scores.grid.spacing}; {resampled} cases resampled",
        )
    always = ("cases", "tp", "fp", "fn", "missing_cases", "invalid_cases")
    shown = {name: count for name, count in scores.counts.items() if count or name in always}
    counts = (f"{_count_name(name)} {count}" for name, count in shown.items())
    print_paragraph("Counts", ", ".join(counts))


def print_scores(scores: "Scores") -> None:
    """Print a result: its setting, and each tested metric with its interval."""
    _print_setting(scores)
    rows = []
    for name, figure in scores.metrics.items():
        if figure.is_tested:
            mark = " *" if figure.caution and figure.ci_low is not None else ""
            unit = "" if figure.unit == SHARE else figure.unit
            rows.append(
                (
                    metric_name(name),
                    number(figure.value),
                    (interval_text(figure) or figure.interval_reason or "") + mark,
                    figure.n,
                    figure.reason or unit,
                )
            )
    show()
    print_table(("metric", "value", "95% interval", "n", ""), rows, right=(1, 3))
    if any(row[2].endswith("*") for row in rows):
        show("* Under 30 patients, or near 0 or 1: the interval covers less than 95%.")
    show()
    if untested := [name for name, figure in scores.metrics.items() if not figure.is_tested]:
        print_paragraph("Not tested", ", ".join(map(metric_name, untested)))
    if assumed := scores.provenance.assumed:
        print_paragraph("Assumed", f"{', '.join(assumed)} (see `lesionscore rules {scores.track}`)")
    for text in flag_texts(scores):
        print_paragraph("Note", text)


def deliver(result: "Result", out: Path, *, workbook: bool = False) -> None:
    """Write a result, and show it."""
    result.write(out, workbook=workbook)
    print_scores(result.summary)
    print_notes(result.notes)
    show(f"Written to {out}")


def print_json(document: object) -> None:
    """Print a document as JSON."""
    from lesionscore.api.files import json_text

    print(json_text(document), end="")
