"""Commands that explain recorded results: report, compare and diff."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from lesionscore.api.places import managed_folder
from lesionscore.api.words import interval_text, number, p_text
from lesionscore.cli import options
from lesionscore.cli.terminal import (
    SHOWN_ALIKE,
    print_json,
    print_paragraph,
    print_table,
    printable,
    show,
)
from lesionscore.language import Words
from lesionscore.messages import COMMA, Message, joined

if TYPE_CHECKING:
    from lesionscore.api.types import Account, Comparison

PANEL = Message("Explain")
RESULT_HELP = Message(
    "A result's folder or, in a repository, the end of its path, such as team/model."
)

app = options.new_app()


@app.command(rich_help_panel=PANEL)
def report(
    result: Annotated[
        str | None,
        typer.Argument(
            help=Message(
                "A result's folder, or the end of its path. By default, all of a repository's."
            )
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(dir_okay=False, help=Message("The HTML file to write."))
    ] = None,
    lang: options.Lang = None,
    images: Annotated[
        Path | None,
        Option(help=Message("A folder of the cases' images or DICOM series, to draw over.")),
    ] = None,
    shareable: Annotated[
        bool, Option("--shareable", help=Message("Leave out everything case-level."))
    ] = False,
) -> None:
    """Write one self-contained HTML report that explains a score."""
    from lesionscore import api

    if result is None and not (out or images or shareable):
        index = api.Repository().refresh_reports()
        show(
            Message("Open {index}", index=index)
            if index
            else Message("There is no score yet. Run `lesionscore run` first.")
        )
        return
    # Without a name, the error lists the results to choose from.
    result = result or "?"
    if out is None:
        stem = "report.shareable" if shareable else "report"
        is_own_folder = Path(result).is_dir() and not managed_folder(Path(result))
        out = Path(
            result if is_own_folder else "", Words(options.language_of(lang)).file_name(stem)
        )
    api.report(result, out, lang=options.language_of(lang), images=images, shareable=shareable)
    show(
        Message("Wrote {out}", out=out)
        if shareable
        else Message(
            "Wrote {out}. It may hold case-level data; --shareable leaves that out.", out=out
        )
    )


@app.command(rich_help_panel=PANEL)
def compare(
    results: Annotated[list[str], typer.Argument(metavar="RESULT...", help=RESULT_HELP)],
    metric: Annotated[
        list[str] | None,
        Option(help=Message("A metric, or `all`; by default the headline one. Repeat it.")),
    ] = None,
    bootstrap: Annotated[
        int, Option(min=200, max=100_000, help=Message("Resamples for the intervals."))
    ] = 1000,
    as_json: options.AsJson = False,
) -> None:
    """Compare models on one reference: paired differences, verdicts and the ranking's stability."""
    from lesionscore import api

    found = api.compare(results, metrics=metric or (), bootstrap=bootstrap)
    if as_json:
        print_json(found)
    else:
        print_comparison(found)


def print_comparison(found: "Comparison") -> None:
    """The paired differences, then the ranking."""
    show(
        Message(
            "{package}: p-values from swaps within patients, Holm's correction over {count} "
            "comparisons\n",
            package=found.package or Message("Unversioned"),
            count=len(found.comparisons),
        )
    )
    rows = (
        (
            row.metric,
            f"{row.first} − {row.second}",
            number(row.difference, signed=True),
            interval_text(row),
            row.patients,
            p_text(row.p_adjusted),
            row.verdict,
        )
        for row in found.comparisons
    )
    print_table(
        (
            Message("metric"),
            Message("models"),
            Message("difference"),
            Message("95% interval"),
            Message("patients"),
            Message("adjusted p"),
            Message("verdict"),
        ),
        rows,
    )
    for row in (row for row in found.comparisons if row.delong_p is not None):
        show(
            Message(
                "{metric}, {first} − {second}: DeLong's p is {p}, without a correction.",
                metric=row.metric,
                first=printable(row.first),
                second=printable(row.second),
                p=p_text(row.delong_p or 0),
            )
        )
    show()
    ranks = (
        (row.rank, row.model, number(row.value), f"{row.keeps_rank:.0%}", f"{row.comes_first:.0%}")
        for row in found.ranking
    )
    print_table(
        (
            Message("rank"),
            Message("model"),
            found.ranked_by,
            Message("keeps its rank"),
            Message("comes first"),
        ),
        ranks,
    )
    show(
        Message(
            "The whole ranking holds in {same_ranking:.0%} of the resamples.",
            same_ranking=found.same_ranking,
        )
    )
    for model, count in found.undelivered.items():
        print_paragraph(
            Message("Note"),
            Message(
                "{model} has {count} missing or invalid cases, which hold no false positive. That "
                "may lift its rank. It is called better only where it wins without that help.",
                model=printable(model),
                count=count,
            ),
        )


@app.command(rich_help_panel=PANEL)
def diff(
    first: Annotated[str, typer.Argument(metavar="REV1")],
    second: Annotated[str, typer.Argument(metavar="REV2")],
    only: options.Only = "",
    as_json: options.AsJson = False,
) -> None:
    """Say why scores moved: labels, rules, submission or scorer, and which lesions."""
    from lesionscore import api

    accounts = api.Repository().diff(first, second, only=only)
    if as_json:
        print_json(accounts)
        return
    for account in accounts:
        _print_account(account)
        show()
    if not accounts:
        show(Message("No score moved."))


def _print_account(account: "Account") -> None:
    show(
        Message(
            "{result}: changed {changed}",
            result=printable(account.result),
            changed=joined(COMMA, map(Message, account.changed or ["scorer"])),
        )
    )
    rows = []
    for name in sorted(account.metrics, key=lambda name: name != account.headline):
        moved = account.metrics[name]
        changes = (number(value, signed=True) for value in (moved.change, *moved.parts.values()))
        rows.append((name, number(moved.before), number(moved.after), *changes))
    header = (
        Message("metric"),
        Message("before"),
        Message("after"),
        Message("change"),
        Message("labels"),
        Message("rules"),
        Message("submission"),
        Message("scorer"),
    )
    print_table(header, rows, right=range(1, len(header)))
    if not account.readable:
        show(Message("This clone cannot read those labels, so it cannot split the change."))
    if not account.lesions:
        return

    show()
    lesions = []
    for lesion in account.lesions[:SHOWN_ALIKE]:
        ids = " → ".join(dict.fromkeys(filter(None, (lesion.earlier_id, lesion.lesion_id))))
        after = Message(lesion.after)
        if lesion.relabelled:
            after += Message(", relabelled: {relabelled}", relabelled=", ".join(lesion.relabelled))
        elif lesion.before == lesion.after:
            after += Message(", at another cost")
        lesions.append(
            (
                lesion.case_id,
                Message(lesion.side),
                ids,
                Message(lesion.before),
                after,
                joined(COMMA, map(Message, lesion.due_to)),
            )
        )
    print_table(
        (
            Message("case"),
            Message("side"),
            Message("lesion"),
            Message("before"),
            Message("after"),
            Message("due to"),
        ),
        lesions,
    )
    if len(account.lesions) > SHOWN_ALIKE:
        show(
            Message(
                "and {number} more; --json lists them all.",
                number=len(account.lesions) - SHOWN_ALIKE,
            )
        )
