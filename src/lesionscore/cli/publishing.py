"""Commands at the two ends of a study: plan, targets and paper."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from lesionscore.api.words import interval_text, number
from lesionscore.cli import options
from lesionscore.cli.explaining import RESULT_HELP
from lesionscore.cli.studying import PANEL, TARGET_HELP, MaxFailed
from lesionscore.cli.terminal import print_json, print_paragraph, print_table, printable, show
from lesionscore.messages import Message

if TYPE_CHECKING:
    from lesionscore.api.types import Verdict

NOT_PASSED = 5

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
    subgroup: Annotated[
        list[str] | None,
        Option(
            help=Message("Show only these subgroups, such as centre, size or 'age>=65'. Repeat it.")
        ),
    ] = None,
    name: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help=Message("What the manuscript calls a model. Repeat it.")),
    ] = None,
    percentile: Annotated[
        bool, Option("--percentile", help=Message("Give plain percentile intervals."))
    ] = False,
    lang: options.Lang = None,
) -> None:
    """Write a manuscript's tables, figures, captions and methods."""
    from lesionscore import api

    files = api.paper(
        results,
        out,
        metrics=metric or (),
        subgroups=subgroup or (),
        names=options.assignments(name, "unet=nnU-Net"),
        percentile=percentile,
        lang=options.language_of(lang),
    )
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
    target: Annotated[list[str] | None, Option(help=TARGET_HELP)] = None,
    max_failed: MaxFailed = None,
    out: Annotated[
        Path | None,
        Option(
            dir_okay=False,
            callback=options.outside_managed,
            help=Message("Also write the document for a committee, as this HTML file."),
        ),
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help=Message("Exit with status 5 unless every target is met."))
    ] = False,
    lang: options.LangOfAll = None,
    as_json: options.AsJson = False,
) -> None:
    """Say whether a result meets its targets; by default, the registered ones."""
    from lesionscore import api
    from lesionscore.api.titles import OVERALL_TITLES, overall

    verdicts = api.check_targets(
        result, target or (), max_failed=max_failed, out=out, lang=options.language_of(lang)
    )
    if as_json:
        print_json(verdicts)
    else:
        _print_verdicts([part for each in verdicts for part in (each, *each.subgroups)])
        print_paragraph(Message("Verdict"), OVERALL_TITLES[overall(verdicts)])
        if out:
            show(Message("Written to {out}", out=out))
    if strict and overall(verdicts) != "met":
        raise typer.Exit(NOT_PASSED)


def _print_verdicts(verdicts: "list[Verdict]") -> None:
    from lesionscore.api.titles import LATE

    header = (
        Message("target"),
        Message("value or difference"),
        Message("95% interval"),
        "n",
        Message("verdict"),
        Message("missing or invalid"),
    )
    rows = (
        (
            each.target,
            "" if each.subgroups else number(each.value),
            interval_text(each),
            each.n,
            Message(each.status),
            f"{each.undelivered:.1%}",
        )
        for each in verdicts
    )
    print_table(header, rows)
    for verdict in verdicts:
        for remark in filter(None, [verdict.reason, LATE if verdict.is_late else None]):
            show(
                printable(
                    Message("{target}: {remark}.", target=verdict.target, remark=Message(remark))
                )
            )


@app.command(rich_help_panel=PANEL)
def plan(
    target: Annotated[list[str], Option(help=TARGET_HELP)],
    pilot: Annotated[str | None, typer.Argument(help=RESULT_HELP)] = None,
    claim: Annotated[
        list[str] | None,
        Option(
            help=Message(
                "Without a pilot, the value to take as true: sensitivity=0.9, or "
                "mean_dice=0.85+-0.1 with its SD. Repeat it."
            )
        ),
    ] = None,
    prevalence: Annotated[
        float | None, Option(help=Message("With claims, the share of patients that is positive."))
    ] = None,
    power: Annotated[
        float, Option(help=Message("The wanted chance of meeting every target."))
    ] = 0.8,
    as_json: options.AsJson = False,
) -> None:
    """Say how many patients a study needs to meet its targets, from a pilot or a claimed value."""
    from lesionscore import api

    found = api.plan(pilot, target, claims=claim or (), prevalence=prevalence, power=power)
    if as_json:
        print_json(found)
        return
    show(
        Message(
            "{patients} patients (about {cases} cases): {power:.0%} of {studies} simulated "
            "studies of that size met every target.",
            patients=found.patients,
            cases=found.cases,
            power=found.power,
            studies=found.studies,
        )
    )
    print_table(
        (Message("target"), Message("taken as true"), Message("power")),
        ((each.target, number(each.value), f"{each.power:.0%}") for each in found.targets),
    )
    if found.pilot_patients:
        show(
            Message(
                "Those values come from the pilot's {count} patients.", count=found.pilot_patients
            )
        )
    elif found.prevalence:
        show(
            Message("{share:.1%} of the patients are taken to be positive.", share=found.prevalence)
        )
    else:
        show(
            Message(
                "These are only the patients that the metric rests on, such as the positive ones "
                "for a sensitivity. For all patients, give --prevalence."
            )
        )
    show(Message("If the truth is worse, more patients are needed."))
