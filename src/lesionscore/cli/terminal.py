"""Results and problems for a person to read."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lesionscore.errors import Problem

if TYPE_CHECKING:
    from lesionscore.scoring.result import Result

SHOWN_ALIKE = 50
WIDTH = 100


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


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()
) -> None:
    from rich.cells import cell_len

    lines = [
        list(header),
        *([printable("" if cell is None else cell) for cell in row] for row in rows),
    ]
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


def print_rows(rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows])


def print_paragraph(title: str, text: str) -> None:
    print(
        textwrap.fill(
            f"{title}: {printable(text)}", WIDTH, subsequent_indent="  ", break_on_hyphens=False
        )
    )


def print_notes(notes: Sequence[str]) -> None:
    for note in notes[:SHOWN_ALIKE]:
        print(f"  {printable(note)}")
    if len(notes) > SHOWN_ALIKE:
        print(f"  and {len(notes) - SHOWN_ALIKE:,} more.")


def print_scores(scores: dict[str, Any]) -> None:
    from lesionscore.metrics.metric import NOT_TESTED, SHARE
    from lesionscore.scoring.words import flag_text, interval_text, number

    source = scores["provenance"]
    subject = (
        f"{source['team']}/{source['model']} on {source['package']}"
        if source["versioned"]
        else f"{scores['track']}, unversioned"
    )
    print(printable(subject) + (" (synthetic data)" if source.get("synthetic") else ""))
    print_paragraph("Hit rule", scores["hit_rule"])
    if source.get("threshold") is not None:
        print_paragraph("Threshold", f"{source['threshold']:g}")
    if (grid := scores["grid"]) and grid["spacing"]:
        unit = "pixels, since no spacing was given" if grid["unit"] == "px" else "mm"
        print_paragraph(
            "Grid",
            f"distances in {unit}; spacing {grid['spacing']}; {scores['counts']['resampled_cases']} cases resampled",
        )
    always = ("cases", "tp", "fp", "fn", "missing_cases", "invalid_cases")
    print_paragraph(
        "Counts",
        ", ".join(
            f"{name} {count}" for name, count in scores["counts"].items() if count or name in always
        ),
    )
    tested = {
        name: figure
        for name, figure in scores["metrics"].items()
        if figure.get("reason") != NOT_TESTED
    }
    rows = [
        (
            name,
            number(figure["value"]),
            interval_text(figure) + " *" * ("caution" in figure and figure["ci_low"] is not None),
            figure["n"],
            figure.get("reason") or figure["unit"].replace(SHARE, ""),
        )
        for name, figure in tested.items()
    ]
    print()
    print_table(("metric", "value", "95% interval", "n", ""), rows, right=(1, 3))
    if any(row[2].endswith("*") for row in rows):
        print("* Under 30 patients, or near 0 or 1: the interval covers less than 95%.")
    print()
    if untested := [name for name in scores["metrics"] if name not in tested]:
        print_paragraph("Not tested", ", ".join(untested))
    if source["assumed"]:
        print_paragraph(
            "Assumed", f"{', '.join(source['assumed'])} (see `lesionscore rules {scores['track']}`)"
        )
    for flag in scores["flags"]:
        print_paragraph("Note", flag_text(flag))


def deliver(result: "Result", out: Path, *, workbook: bool = False) -> None:
    result.write(out)
    if workbook:
        from lesionscore.scoring.workbook import write_workbook

        write_workbook(out / "scores.xlsx", result)
    print_scores(result.scores)
    print_notes(result.notes)
    print(f"Written to {out}")


def print_json(document: Any) -> None:
    from lesionscore.formats.documents import json_text

    print(json_text(document), end="")
