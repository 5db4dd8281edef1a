"""Commands that compare readers, devices and months: readers and shift."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from lesionscore.api.options import PlainFiles
from lesionscore.cli import options
from lesionscore.cli.shared_options import taking
from lesionscore.cli.studying import PANEL
from lesionscore.cli.terminal import print_json, print_table, print_wrapped, printable, show
from lesionscore.language import Words
from lesionscore.messages import Message

if TYPE_CHECKING:
    from lesionscore.api.types import ReaderStudy, Shift

OF_TABLES = {"columns", "encoding"}
OF_MARKS = {*OF_TABLES, "coordinates", "as_given", "names", "kind"}
Out = Annotated[
    Path | None,
    Option(
        file_okay=False,
        callback=options.outside_managed,
        help=Message("Also write a report, and its numbers, into this folder."),
    ),
]

app = options.new_app()


def _size_of(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d{1,4})[x×,*](\d{1,7})", text)):
        raise typer.BadParameter(Message("Write it like {example}.", example="10x200"))
    return int(found[1]), int(found[2])


def _deliver(study: "ReaderStudy | Shift", name: str, out: Path | None, say: Words) -> None:
    from lesionscore.api.evidence import document_of

    document = document_of(study, say)
    for table in document.tables:
        show(printable(table.caption))
        numbers = range(table.text_columns, len(table.header))
        print_table(table.header, table.shown_rows, right=numbers)
        show()
    for sentence in document.findings:
        print_wrapped(sentence)
    if out:
        show(Message("Written to {out}", out=out / say.file_name(name)))


@app.command(rich_help_panel=PANEL)
@taking(PlainFiles, "reading", without=PlainFiles.__optional_keys__ - OF_MARKS)
def readers(
    cases: Annotated[
        Path,
        Argument(help=Message("A table of the cases, with case_id and positive; or a package.")),
    ],
    ratings: Annotated[
        Path | None,
        Argument(help=Message("A table of the ratings or marks; by default, the same one.")),
    ] = None,
    lesions: Annotated[
        Path | None, Option(help=Message("A table of the lesions that the marks name."))
    ] = None,
    standalone: Annotated[
        str | None, Option(metavar="READER", help=Message("This reader is a model on its own."))
    ] = None,
    baseline: Annotated[
        str | None,
        Option(metavar="CONDITION", help=Message("Compare the other conditions with this one.")),
    ] = None,
    margin: Annotated[
        float | None, Option(help=Message("Test non-inferiority at this margin, such as 0.05."))
    ] = None,
    threshold: Annotated[
        float | None,
        Option(help=Message("The least positive rating, for sensitivity and specificity.")),
    ] = None,
    model_threshold: Annotated[
        float | None, Option(help=Message("The model's threshold, if it has a scale of its own."))
    ] = None,
    figure: Annotated[
        str | None,
        Option(
            metavar="case_auc|wafroc|case_sensitivity|case_specificity|sensitivity",
            help=Message("The main figure of merit."),
        ),
    ] = None,
    power: Annotated[
        float | None,
        Option(help=Message("Take this as a pilot, and give the sizes that reach this power.")),
    ] = None,
    size: Annotated[
        list[str] | None,
        Option(metavar="10x200", help=Message("Give the power of so many readers and patients.")),
    ] = None,
    effect: Annotated[
        float | None, Option(help=Message("The true gain to plan for; by default, the pilot's."))
    ] = None,
    out: Out = None,
    lang: options.LangOfAll = None,
    as_json: options.AsJson = False,
    rules: options.RulesFolder = None,
    workers: options.Workers = None,
    *,
    reading: dict[str, Any],
) -> None:
    """A reader study: aided against unaided, or a model against the readers."""
    from lesionscore import api

    say = Words(options.language_of(lang))
    study = api.readers(
        cases,
        ratings,
        lesions=lesions,
        standalone=standalone,
        baseline=baseline,
        margin=margin,
        threshold=threshold,
        model_threshold=model_threshold,
        figure=figure,
        power=power,
        effect=effect,
        sizes=list(map(_size_of, size or ())),
        out=out,
        lang=say.language,
        rules=rules,
        workers=workers,
        **reading,
    )
    if as_json:
        print_json(study)
    else:
        _deliver(study, "readers", out, say)


@app.command(rich_help_panel=PANEL)
@taking(PlainFiles, "reading", without=PlainFiles.__optional_keys__ - OF_TABLES)
def shift(
    result: Annotated[
        str, Argument(help=Message("A result; or, without labels, the model's own table."))
    ],
    other: Annotated[
        str | None, Argument(help=Message("The same model's result on another set."))
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help=Message("A column of the cases, such as scanner or date.")),
    ] = None,
    within: Annotated[
        str | None,
        Option(metavar="COLUMN", help=Message("Also compare within each value of this column.")),
    ] = None,
    baseline: Annotated[
        str | None,
        Option(help=Message("The value or period to compare with, such as 2026-01..2026-03.")),
    ] = None,
    period: Annotated[
        str | None, Option(metavar="month|quarter|year", help=Message("How dates are grouped."))
    ] = None,
    metric: Annotated[
        list[str] | None, Option(help=Message("A metric to follow. Repeat it."))
    ] = None,
    cases: Annotated[
        Path | None, Option(help=Message("Without labels: a table of every case, with its date."))
    ] = None,
    threshold: Annotated[
        float | None, Option(help=Message("Without labels: the least score that counts."))
    ] = None,
    bootstrap: options.Bootstrap = 1000,
    out: Out = None,
    lang: options.LangOfAll = None,
    as_json: options.AsJson = False,
    *,
    reading: dict[str, Any],
) -> None:
    """One model on two sets, on each scanner or centre, on perturbed copies, or over time."""
    from lesionscore import api

    say = Words(options.language_of(lang))
    found = api.shift(
        result,
        other,
        by=by,
        within=within,
        baseline=baseline,
        period=period,
        metrics=metric or (),
        bootstrap=bootstrap,
        cases=cases,
        threshold=threshold,
        out=out,
        lang=say.language,
        **reading,
    )
    if as_json:
        print_json(found)
    else:
        _deliver(found, "shift", out, say)
