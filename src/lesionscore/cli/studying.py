"""Commands that keep a study honest: fragile, agreement, register and threshold."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from lesionscore.api.options import PlainFiles
from lesionscore.api.words import interval_text, number
from lesionscore.cli import options
from lesionscore.cli.shared_options import taking
from lesionscore.cli.terminal import (
    SHOWN_ALIKE,
    print_json,
    print_paragraph,
    print_table,
    printable,
    show,
)
from lesionscore.messages import Message

if TYPE_CHECKING:
    from lesionscore.api.types import Fragility

PANEL = Message("Study")
THRESHOLD_RULES = Message("max_f1, max_clinical_score, fp_per_case=N or sensitivity=S")
TARGET_HELP = Message(
    "In quotes: 'sensitivity>=0.8'; 'sensitivity[size<6]>=0.7' or 'sensitivity[centre=*]>=0.7' "
    "within subgroups; 'mean_dice>=team/model-0.03' for a margin. Repeat it."
)
MaxFailed = Annotated[
    str | None,
    Option(metavar="2%|3", help=Message("The most cases that may be missing or invalid.")),
]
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
    help=Message(
        "List lesions that 1 mm would flip, and show what the assumed values do to score and "
        "ranking."
    ),
)
def fragile(
    package: Path,
    submissions: Annotated[list[Path], typer.Argument(metavar="SUBMISSION...")],
    out: Annotated[
        Path | None,
        Option(file_okay=False, help=Message("Also write fragile.csv into this folder.")),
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
        show(Message("\nThe rules assume no value that could be varied."))
        return
    show(Message("\nThe change in {metric} when one assumed value is varied:", metric=found.metric))
    rows = []
    for row in found.assumptions:
        changes = (number(change, signed=True) for change in row.changes.values())
        rows.append(
            (
                row.clause,
                row.varied,
                row.to,
                *changes,
                Message("changes") if row.ranking_changes else Message("holds"),
            )
        )
    print_table(
        (
            Message("clause"),
            Message("varied"),
            Message("to"),
            *found.assumptions[0].changes,
            Message("ranking"),
        ),
        rows,
    )


def _print_fragile_lesions(found: "Fragility") -> None:
    show(
        Message(
            "{count} outcomes would flip with 1 mm (or 1 pixel) of centre or contour. The stake "
            "is the change in {metric}.",
            count=len(found.lesions),
            metric=found.metric,
        )
    )
    rows = []
    for row in found.lesions[:SHOWN_ALIKE]:
        change = Message(row.change)
        if change == "move":
            change = Message(
                "move ({move_x:.2f}, {move_y:.2f}, {move_z:.2f})",
                move_x=row.move_x,
                move_y=row.move_y,
                move_z=row.move_z,
            )
        outcome = f"{row.outcome} → {row.becomes}"
        stake = number(row.at_stake, signed=True)
        rows.append((row.model, row.case_id, row.lesion_id, outcome, change, stake))
    if rows:
        print_table(
            (
                Message("model"),
                Message("case"),
                Message("lesion"),
                Message("outcome"),
                Message("if the reference were to"),
                Message("at stake"),
            ),
            rows,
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
        print_paragraph(
            printable(Message("{first} against {second}", first=pair.first, second=pair.second)),
            counts,
        )
        rows = (
            (name, number(figure.value), interval_text(figure), figure.n)
            for name, figure in pair.metrics.items()
            if figure.value is not None
        )
        print_table((Message("metric"), Message("value"), Message("95% interval"), "n"), rows)
        show()
    if any(pair.saw_the_labels for pair in pairs):
        show(
            Message(
                "Some of these readers were reviewers, who saw the labels. What they left "
                "unchanged counts as their own, so they agree more than blind readers would."
            )
        )


@app.command(rich_help_panel=PANEL)
def register(
    track: options.Track,
    guideline: Annotated[str, Option(help=Message("The version of the annotation guideline."))],
    test_freeze: Annotated[
        datetime,
        Option(formats=["%Y-%m-%d"], help=Message("The last day on which test labels may change.")),
    ],
    threshold_rule: Annotated[str | None, Option(help=THRESHOLD_RULES)] = None,
    threshold: Annotated[
        list[str] | None,
        Option(
            metavar="X|FINDING=X",
            help=Message("A vendor's fixed threshold, in the place of a rule. Repeat it."),
        ),
    ] = None,
    target: Annotated[list[str] | None, Option(help=TARGET_HELP)] = None,
    max_failed: MaxFailed = None,
    baseline: Annotated[
        str | None,
        Option(
            metavar="COLUMN=PERIOD",
            help=Message("Raise an alert when a later month falls below this, as in date=2026-01."),
        ),
    ] = None,
    version: Annotated[str, Option(help=Message("The rule version."))] = "v1",
    reason: Annotated[
        str | None, Option(help=Message("Why an earlier registration is amended."))
    ] = None,
) -> None:
    """Preregister a track's rules, guideline, test freeze, threshold rule and targets."""
    from lesionscore.api.titles import shown

    entry = options.repository().register(
        track,
        guideline=guideline,
        test_freeze=test_freeze.date(),
        threshold_rule=threshold_rule,
        threshold=threshold or None,
        targets=target or (),
        max_failed=max_failed,
        baseline=baseline,
        version=version,
        reason=reason,
    )
    show(Message("Registered {track} at {time}.", track=entry.track, time=entry.time))
    for key in REGISTERED:
        print_paragraph(Message(key), shown(getattr(entry, key)))
    if entry.baseline:
        print_paragraph(Message("baseline"), entry.baseline)


@app.command(rich_help_panel=PANEL)
@taking(PlainFiles, "plain", without=("threshold", "reviewed", "labels", "guideline", "set_name"))
def threshold(
    package: Path,
    submission: Path,
    rule: Annotated[
        str | None,
        Option(
            help=Message(
                "max_f1, max_clinical_score, fp_per_case=N or sensitivity=S. By default, the "
                "registered one."
            )
        ),
    ] = None,
    write: Annotated[
        bool, Option("--write", help=Message("Write the choice into its submission.yaml."))
    ] = False,
    as_json: options.AsJson = False,
    rules: options.RulesFolder = None,
    workers: options.Workers = None,
    *,
    plain: dict[str, Any],
) -> None:
    """Choose the operating threshold on a validation package."""
    from lesionscore import api

    choice = api.threshold(
        package, submission, rule=rule, write=write, rules=rules, workers=workers, **plain
    )
    if as_json:
        print_json(choice)
        return
    titles = {
        "sensitivity": Message("Sensitivity"),
        "ppv": "PPV",
        "f1": "F1",
        "fp_per_case": Message("False positives per case"),
        "clinical_score": Message("Clinical score"),
        "downstream": Message("Attributes"),
    }
    if choice.rows[0].total_score is not None:
        titles["total_score"] = Message("Total score")
    rows = (
        (
            repr(row.threshold),  # rounded, it could cut elsewhere
            *(number(getattr(row, name)) for name in titles),
            Message("← chosen") if row.threshold == choice.threshold else "",
        )
        for row in choice.rows
    )
    print_table((Message("Threshold"), *titles.values(), ""), rows)
    show(
        Message(
            "Each row scores only the predictions from its threshold up, as `export` writes them."
        )
    )
    if write:
        show(Message("\nBy {rule}, its submission.yaml now has this line:", rule=choice.rule))
    else:
        show(
            Message(
                "\nBy {rule}, give this to `export` with --threshold, or put the line in the test "
                "submission's submission.yaml:",
                rule=choice.rule,
            )
        )
    show(f"threshold: {choice.threshold!r}")
    if choice.after_a_test_run:
        show(
            Message(
                "This model has had a test run. On that set, the report holds it to the choice "
                "made before that run."
            )
        )
