"""Commands for a team: losses and export."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from lesionscore.api.options import PlainFiles
from lesionscore.api.words import number
from lesionscore.cli import options
from lesionscore.cli.explaining import RESULT_HELP
from lesionscore.cli.scoring import PANEL
from lesionscore.cli.shared_options import taking
from lesionscore.cli.terminal import (
    metric_name,
    print_json,
    print_notes,
    print_table,
    print_wrapped,
    show,
)
from lesionscore.language import requested_words
from lesionscore.messages import Message

NOT_OF_A_MODEL = ("cases", "threshold", "reviewed", "labels", "guideline", "set_name", "team")

app = options.new_app()


@app.command(rich_help_panel=PANEL)
def losses(
    result: Annotated[str, typer.Argument(help=RESULT_HELP)], as_json: options.AsJson = False
) -> None:
    """Say where a score's points are lost, and why."""
    from lesionscore import api
    from lesionscore.api.titles import CAUSE_TITLES, largest_loss

    found = api.losses(result)
    if as_json:
        print_json(found)
        return
    print_wrapped(largest_loss(found, requested_words()))
    header = Message("metric"), Message("value"), Message("worth"), Message("Points lost")
    columns = "worth", "lost", *CAUSE_TITLES
    rows = [
        [
            metric_name(part.metric),
            number(part.value),
            *(f"{getattr(part, name):.2f}" for name in columns),
        ]
        for part in found.parts
    ]
    sums = (f"{sum(getattr(part, name) for part in found.parts):.2f}" for name in columns)
    rows.append([metric_name(found.score), f"{found.points:.2f}", *sums])
    show()
    print_table([*header, *CAUSE_TITLES.values()], rows, right=range(1, 7))


@app.command(rich_help_panel=PANEL)
@taking(PlainFiles, "plain", without=NOT_OF_A_MODEL)
def export(
    submission: Path,
    out: options.Out,
    package: Annotated[
        Path | None, Option(help=Message("Write a file for each case of this package."))
    ] = None,
    cases: Annotated[
        Path | None,
        Option(
            help=Message("Write a file for each case of this list, or of the organiser's folder.")
        ),
    ] = None,
    threshold: Annotated[
        float | None, Option(help=Message("Cut at this confidence; by default, the submission's."))
    ] = None,
    rules: options.RulesFolder = None,
    workers: options.Workers = None,
    *,
    plain: dict[str, Any],
) -> None:
    """Write a submission as the competition's files, cut at its threshold."""
    from lesionscore import api

    written = api.export(
        submission,
        out,
        package=package,
        cases=cases,
        threshold=threshold,
        rules=rules,
        workers=workers,
        **plain,
    )
    show(
        Message(
            "Wrote {cases} cases, with {count} lesions, to {out}.",
            cases=written.cases,
            count=written.findings,
            out=out,
        )
    )
    print_notes(written.notes)
