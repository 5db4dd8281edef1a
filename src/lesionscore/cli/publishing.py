"""Commands at the two ends of a study: plan, targets and paper."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lesionscore.api.words import interval_text, number
from lesionscore.cli import options
from lesionscore.cli.explaining import RESULT_HELP
from lesionscore.cli.studying import PANEL, TARGET_HELP
from lesionscore.cli.terminal import print_json, print_paragraph, print_table, show
from lesionscore.messages import Message

app = options.new_app()


@app.command(rich_help_panel=PANEL)
def paper(
    results: Annotated[list[str], typer.Argument(metavar="RESULT...", help=RESULT_HELP)],
    out: options.Out,
    metric: Annotated[
        list[str] | None,
        Option(
            help=Message(
                "A metric for the table, such as dice. The first ranks the models. Repeat it."
            )
        ),
    ] = None,
    lang: options.Lang = None,
) -> None:
    """Write a manuscript's tables, figures and methods paragraph."""
    from lesionscore import api

    files = api.paper(results, out, metrics=metric or (), lang=options.language_of(lang))
    print_paragraph(
        Message("In {out}", out=out), ", ".join(path.name for path in files if path.parent == out)
    )
    if figures := [path.stem for path in files if path.suffix == ".png"]:
        print_paragraph(
            Message("In {path}, as SVG, PDF, PNG and CSV", path=Path(out, "figures")),
            ", ".join(figures),
        )
        show(Message("The figures' CSV files may name cases."))


@app.command(rich_help_panel=PANEL)
def targets(
    result: Annotated[str, typer.Argument(help=RESULT_HELP)],
    target: Annotated[
        list[str] | None,
        Option(
            help=Message("In quotes, such as 'sensitivity>=0.8'. By default, the registered ones.")
        ),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Say whether a result meets its targets, from its intervals."""
    from lesionscore import api
    from lesionscore.api.titles import LATE

    verdicts = api.check_targets(result, target or ())
    if as_json:
        print_json(verdicts)
        return
    rows = (
        (
            each.target,
            number(each.value),
            interval_text(each),
            Message(each.status),
            f"{each.undelivered:.1%}",
        )
        for each in verdicts
    )
    print_table(
        (
            Message("target"),
            Message("value or difference"),
            Message("95% interval"),
            Message("verdict"),
            Message("not delivered"),
        ),
        rows,
    )
    for verdict in verdicts:
        for remark in filter(None, [verdict.reason, LATE if verdict.is_late else None]):
            show(Message("{target}: {remark}.", target=verdict.target, remark=Message(remark)))


@app.command(rich_help_panel=PANEL)
def plan(
    pilot: Annotated[str, typer.Argument(help=RESULT_HELP)],
    target: Annotated[list[str], Option(help=TARGET_HELP)],
    power: Annotated[float, Option(help=Message("The wanted chance of meeting the target."))] = 0.8,
    as_json: options.AsJson = False,
) -> None:
    """Say how many cases a study needs to meet a target, by simulation from a pilot result."""
    from lesionscore import api

    if len(target) > 1:
        raise typer.BadParameter(
            Message("Plan for one target at a time, and take the largest size.")
        )
    found = api.plan(pilot, target[0], power=power)
    if as_json:
        print_json(found)
        return
    show(
        Message(
            "{patients} patients (about {cases} cases): {power:.0%} of {studies} simulated "
            "studies of that size met {target}.\nThis takes the pilot's {pilot_value}, from "
            "{pilot_patients} patients, to be the true value. If the truth is worse, more are "
            "needed.",
            patients=found.patients,
            cases=found.cases,
            power=found.power,
            studies=found.studies,
            target=found.target,
            pilot_value=number(found.pilot_value),
            pilot_patients=found.pilot_patients,
        )
    )
