"""Results and problems for a person to read."""

import re
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from lesionscore.api.words import SHARE, flag_texts, interval_text, number
from lesionscore.errors import Failure, Problem, Rejected
from lesionscore.language import SOURCE_LANGUAGE, requested_words
from lesionscore.messages import COLON, Message, joined

if TYPE_CHECKING:
    from lesionscore.api.types import Result, Scores

SHOWN_ALIKE = 50
WIDTH = 100
MOST_OF_FINDINGS = 40
MAIN = re.compile(r"(_auc|(?<!\d)_sensitivity|(?<!\d)_specificity|_kappa|_error)$|^[^.]+_accuracy$")


def show(*lines: object, sep: str = " ", file: TextIO | None = None) -> None:
    """Print messages in the language that was asked for."""
    say = requested_words()
    print(*(say.message(line) for line in lines), sep=sep, file=file)


def printable(text: object) -> str:
    """Text in the reader's language. Other people's ids and cells must not steer the terminal."""
    said = requested_words().message(text)
    return "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in said)


def problem_lines(problems: Sequence[Problem]) -> list[str]:
    """Every kind of problem in every file, with long runs of one kind cut short."""
    seen = Counter[tuple[str, str, str]]()
    lines = []
    for problem in problems:
        kind = problem.code, problem.file, problem.fix
        seen[kind] += 1
        if seen[kind] <= SHOWN_ALIKE:
            lines.append(f"  {printable(problem)}")
    return lines + [
        Message(
            "  [{code}] {file}: and {number:,} more like those.",
            code=code,
            file=printable(file),
            number=count - SHOWN_ALIKE,
        )
        for (code, file, _), count in seen.items()
        if count > SHOWN_ALIKE
    ]


def print_failure(failure: Failure) -> None:
    """Print why a command failed, or every problem of a rejection, to standard error."""
    lines = (
        [Message("Rejected:"), *problem_lines(failure.problems)]
        if isinstance(failure, Rejected)
        else [failure]
    )
    show(*lines, sep="\n", file=sys.stderr)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()
) -> None:
    """Print aligned columns. `right` holds the positions of the right-aligned ones."""
    from rich.cells import cell_len

    lines = [[printable("" if cell is None else cell) for cell in row] for row in (header, *rows)]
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


def print_wrapped(text: str) -> None:
    """Print a text over several lines."""
    from rich.cells import cell_len

    line = printable(text)
    width = WIDTH * len(line) // cell_len(line)  # a Chinese character is as wide as two letters
    print(textwrap.fill(line, width, subsequent_indent="  ", break_on_hyphens=False))


def print_paragraph(title: str, text: str) -> None:
    """Print a title and its text, wrapped over several lines."""
    print_wrapped(joined(COLON, [title, text]))


def print_notes(notes: Sequence[str]) -> None:
    """Print the first few notes, and say how many more there are."""
    for note in notes[:SHOWN_ALIKE]:
        show(f"  {printable(note)}")
    if len(notes) > SHOWN_ALIKE:
        show(Message("  and {number:,} more.", number=len(notes) - SHOWN_ALIKE))


def metric_name(name: str) -> str:
    """The name that options take. In another language, its title stands before it."""
    say = requested_words()
    if say.language == SOURCE_LANGUAGE:
        return name
    from lesionscore.api.titles import meaning_of

    return f"{meaning_of(name, say).title} [{name}]"


def _count_name(name: str) -> str:
    say = requested_words()
    if say.language == SOURCE_LANGUAGE:
        return name
    from lesionscore.api.titles import count_title

    return count_title(name, say)


def _print_setting(scores: "Scores") -> None:
    """What was scored, and how."""
    source = scores.provenance
    subject = (
        Message(
            "{team}/{model} on {package}",
            team=source.team,
            model=source.model,
            package=source.package,
        )
        if source.versioned
        else Message("{track}, unversioned", track=scores.track)
    )
    show(printable(subject) + (Message(" (synthetic data)") if source.synthetic else ""))
    title = Message("Rule") if scores.has_findings else Message("Hit rule")
    print_paragraph(title, scores.hit_rule_message)
    if source.threshold is not None:
        print_paragraph(Message("Threshold"), f"{source.threshold:g}")
    for name, value in (source.thresholds or {}).items():
        print_paragraph(Message("Threshold"), f"{name} {value:g}")
    if scores.grid and scores.grid.spacing:
        unit = Message("pixels") if scores.grid.unit == "px" else "mm"
        resampled = scores.counts["resampled_cases"]
        print_paragraph(
            Message("Grid"),
            Message(
                "distances in {unit}; spacing {spacing}; {resampled} cases resampled",
                unit=unit,
                spacing=Message("mixed") if scores.grid.spacing == "mixed" else scores.grid.spacing,
                resampled=resampled,
            ),
        )
    always = ("cases", "tp", "fp", "fn", "missing_cases", "invalid_cases")
    shown = {name: count for name, count in scores.counts.items() if count or name in always}
    counts = (f"{_count_name(name)} {count}" for name, count in shown.items())
    print_paragraph(Message("Counts"), ", ".join(counts))


def print_scores(scores: "Scores") -> None:
    """Print a result: its setting, and each tested metric with its interval."""
    _print_setting(scores)
    rows = []
    is_crowded = sum(bool(each.subject) for each in scores.metrics.values()) > MOST_OF_FINDINGS
    for name, figure in scores.metrics.items():
        # With many findings or classes, each shows only its main figures.
        is_minor = figure.subject and is_crowded and not MAIN.search(name)
        if figure.is_tested and not is_minor:
            mark = " *" if figure.caution and figure.ci_low is not None else ""
            unit = "" if figure.unit == SHARE else Message(figure.unit)
            rows.append(
                (
                    metric_name(name),
                    number(figure.value),
                    (interval_text(figure) or Message(figure.interval_reason or "")) + mark,
                    figure.n,
                    Message(figure.reason) if figure.reason else unit,
                )
            )
    show()
    print_table(
        (Message("metric"), Message("value"), Message("95% interval"), "n", ""), rows, right=(1, 3)
    )
    if is_crowded:
        show(Message("scores.json and the report have further figures of each finding."))
    if any(row[2].endswith("*") for row in rows):
        show(Message("* Under 30 patients, or near 0 or 1: the interval covers less than 95%."))
    show()
    if untested := [name for name, figure in scores.metrics.items() if not figure.is_tested]:
        print_paragraph(Message("Not tested"), ", ".join(map(metric_name, untested)))
    if assumed := scores.provenance.assumed:
        print_paragraph(
            Message("Assumed"),
            Message(
                "{assumed} (see `lesionscore rules {track}`)",
                assumed=", ".join(assumed),
                track=scores.track,
            ),
        )
    for text in flag_texts(scores):
        print_paragraph(Message("Note"), text)


def deliver(result: "Result", out: Path, *, workbook: bool = False) -> None:
    """Write a result, and show it."""
    result.write(out, workbook=workbook)
    print_scores(result.summary)
    print_notes(result.notes)
    show(Message("Written to {out}", out=out))


def print_json(document: object) -> None:
    """Print a document as JSON."""
    from lesionscore.api.files import json_text

    # JSON is UTF-8, also where redirected text takes the machine's code page.
    sys.stdout.flush()
    sys.stdout.buffer.write(json_text(document).encode())
    sys.stdout.buffer.flush()
