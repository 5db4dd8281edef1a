"""Commands that keep a study honest: fragile, agreement, register and threshold."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from typer import Option

from lesionscore.api.words import interval_text, number
from lesionscore.cli import options
from lesionscore.cli.terminal import (
    SHOWN_ALIKE,
    print_json,
    print_paragraph,
    print_table,
    printable,
    show,
)

if TYPE_CHECKING:
    from lesionscore.api.types import Fragility

PANEL = "Study"
THRESHOLD_RULES = "max_f1, max_clinical_score, fp_per_case=N or sensitivity=S"
TARGET_HELP = "In quotes: 'sensitivity>=0.8', or 'mean_dice>=team/model-0.03' for a margin."
REGISTERED = (
    "rules",
    "rules_sha256",
    "penalties",
    "primary",
    "nulls",
    "guideline",
    "test_freeze",
    "threshold_rule",
    "targets",
)

app = options.new_app()


@app.command(
    rich_help_panel=PANEL,
    help="List lesions that 1 mm would flip, "
    "and show what the assumed values do to score and ranking.",
)
def fragile(
    package: Path,
    submissions: Annotated[list[Path], typer.Argument(metavar="SUBMISSION...")],
    out: Annotated[
        Path | None, Option(file_okay=False, help="Also write fragile.csv into this folder.")
    ] = None,
    as_json: options.AsJson = False,
    rules: options.RulesFolder = None,
    workers: options.Workers = None,
) -> None:
    """The `fragile` command. Its help is above, since a line break here would show in it."""
    from lesionscore import api
    from lesionscore.api.files import write_csv

    found = api.fragile(package, submissions, rules=rules, workers=workers)
    if out:
        write_csv(out / "fragile.csv", found.table())
    if as_json:
        print_json(found)
        return
    _print_fragile_lesions(found)
    if not found.assumptions:
        show("\nThe rules assume no value that could be varied.")
        return
    show(f"\nThe change in {found.metric} when one assumed value is varied:")
    rows = []
    for row in found.assumptions:
        changes = (number(change, signed=True) for change in row.changes.values())
        rows.append(
            (
                row.clause,
                row.varied,
                row.to,
                *changes,
                "changes" if row.ranking_changes else "holds",
            )
        )
    print_table(("clause", "varied", "to", *found.assumptions[0].changes, "ranking"), rows)


def _print_fragile_lesions(found: "Fragility") -> None:
    show(
        f"{len(found.lesions)} outcomes would flip with 1 mm (or 1 pixel) of centre or contour. "
        f"The stake is the change in {found.metric}."
    )
    rows = []
    for row in found.lesions[:SHOWN_ALIKE]:
        change = row.change
        if change == "move":
            change = f"move ({row.move_x:.2f}, {row.move_y:.2f}, {row.move_z:.2f})"
        outcome, stake = f"{row.outcome} → {row.becomes}", number(row.at_stake, signed=True)
        rows.append((row.model, row.case_id, row.lesion_id, outcome, change, stake))
    if rows:
        print_table(
            ("model", "case", "lesion", "outcome", "if the reference were to", "at stake"), rows
        )


@app.command(rich_help_panel=PANEL)
def agreement(
    package: Path,
    bootstrap: options.Bootstrap = 1000,
    as_json: options.AsJson = False,
    rules: options.RulesFolder = None,
    workers: options.Workers = None,
) -> None:
    """Match a package's readers against each other, by the track's own rules."""
    from lesionscore import api

    pairs = api.agreement(package, bootstrap=bootstrap, rules=rules, workers=workers)
    if as_json:
        print_json(pairs)
        return
    for pair in pairs:
        counts = ", ".join(
            f"{name.replace('_', ' ')} {count}" for name, count in pair.counts.items()
        )
        print_paragraph(printable(f"{pair.first} against {pair.second}"), counts)
        rows = (
            (name, number(figure.value), interval_text(figure), figure.n)
            for name, figure in pair.metrics.items()
            if figure.value is not None
        )
        print_table(("metric", "value", "95% interval", "n"), rows)
        show()


@app.command(rich_help_panel=PANEL)
def register(
    track: options.Track,
    guideline: Annotated[str, Option(help="The version of the annotation guideline.")],
    test_freeze: Annotated[
        datetime, Option(formats=["%Y-%m-%d"], help="The last day on which test labels may change.")
    ],
    threshold_rule: Annotated[str, Option(help=f"{THRESHOLD_RULES}.")] = "max_f1",
    target: Annotated[list[str] | None, Option(help=f"{TARGET_HELP} Repeat it.")] = None,
    version: Annotated[str, Option(help="The rule version.")] = "v1",
    reason: Annotated[str | None, Option(help="Why an earlier registration is amended.")] = None,
) -> None:
    """Preregister a track's rules, guideline, test freeze, threshold rule and targets."""
    from lesionscore.api.titles import shown

    entry = options.repository().register(
        track,
        guideline=guideline,
        test_freeze=test_freeze.date(),
        threshold_rule=threshold_rule,
        targets=target or (),
        version=version,
        reason=reason,
    )
    show(f"Registered {entry.track} at {entry.time}.")
    for key in REGISTERED:
        print_paragraph(key, shown(getattr(entry, key)))


@app.command(rich_help_panel=PANEL)
def threshold(
    package: Path,
    submission: Path,
    rule: Annotated[
        str | None, Option(help=f"{THRESHOLD_RULES}; by default the registered one.")
    ] = None,
    as_json: options.AsJson = False,
    rules: options.RulesFolder = None,
    workers: options.Workers = None,
) -> None:
    """Choose the operating threshold on a validation package."""
    from lesionscore import api

    choice = api.threshold(package, submission, rule=rule, rules=rules, workers=workers)
    if as_json:
        print_json(choice)
        return
    rows = (
        (
            *map(number, msgspec.structs.astuple(row)),
            "← chosen" if row.threshold == choice.threshold else "",
        )
        for row in choice.rows
    )
    print_table((*choice.rows[0].__struct_fields__, ""), rows)
    show(f"\nBy {choice.rule}, put this line in the test submission's submission.yaml:")
    show(f"threshold: {choice.threshold!r}")
    if choice.after_a_test_run:
        show(
            "This model has had a test run. "
            "On that set, the report holds it to the choice made before that run."
        )
