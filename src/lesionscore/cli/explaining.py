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

if TYPE_CHECKING:
    from lesionscore.api.types import Account, Comparison

PANEL = "Explain"
RESULT_HELP = "A result's folder or, in a repository, the end of its path, such as team/model."

app = options.new_app()


@app.command(rich_help_panel=PANEL)
def report(
    result: Annotated[
        str | None, typer.Argument(help=f"{RESULT_HELP} By default, all of a repository's.")
    ] = None,
    out: Annotated[Path | None, Option(dir_okay=False, help="The HTML file to write.")] = None,
    lang: options.Lang = None,
    images: Annotated[
        Path | None, Option(help="A folder of the cases' images or DICOM series, to draw over.")
    ] = None,
    shareable: Annotated[
        bool, Option("--shareable", help="Leave out everything case-level.")
    ] = False,
) -> None:
    """Write one self-contained HTML report that explains a score."""
    from lesionscore import api

    if result is None and not (out or images or shareable):
        index = api.Repository().refresh_reports()
        show(f"Open {index}" if index else "There is no score yet. Run `lesionscore run` first.")
        return
    # Without a name, the error lists the results to choose from.
    result = result or "?"
    if out is None:
        parts = ["report"]
        if shareable:
            parts.append("shareable")
        if options.language_of(lang) == "zh":
            parts.append("zh")
        is_own_folder = Path(result).is_dir() and not managed_folder(Path(result))
        out = Path(result if is_own_folder else "", ".".join([*parts, "html"]))
    api.report(result, out, lang=options.language_of(lang), images=images, shareable=shareable)
    show(
        f"Wrote {out}"
        if shareable
        else f"Wrote {out}. It may hold case-level data; --shareable leaves that out."
    )


@app.command(rich_help_panel=PANEL)
def compare(
    results: Annotated[list[str], typer.Argument(metavar="RESULT...", help=RESULT_HELP)],
    metric: Annotated[
        list[str] | None, Option(help="A metric, or `all`; by default the headline one. Repeat it.")
    ] = None,
    bootstrap: Annotated[
        int, Option(min=200, max=100_000, help="Resamples for the intervals.")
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
        f"{found.package or 'Unversioned'}: p-values from swaps within patients, "
        f"Holm's correction over {len(found.comparisons)} comparisons\n"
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
        ("metric", "models", "difference", "95% interval", "patients", "adjusted p", "verdict"),
        rows,
    )
    show()
    ranks = (
        (row.rank, row.model, number(row.value), f"{row.keeps_rank:.0%}", f"{row.comes_first:.0%}")
        for row in found.ranking
    )
    print_table(("rank", "model", found.ranked_by, "keeps its rank", "comes first"), ranks)
    show(f"The whole ranking holds in {found.same_ranking:.0%} of the resamples.")
    for model, count in found.undelivered.items():
        print_paragraph(
            "Note",
            f"{printable(model)} has {count} missing or invalid cases, which hold no false "
            "positive. That may lift its rank. It is called better only where it wins without "
            "that help.",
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
        show("No score moved.")


def _print_account(account: "Account") -> None:
    show(f"{printable(account.result)}: changed {', '.join(account.changed) or 'scorer'}")
    rows = []
    for name in sorted(account.metrics, key=lambda name: name != account.headline):
        moved = account.metrics[name]
        changes = (number(value, signed=True) for value in (moved.change, *moved.parts.values()))
        rows.append((name, number(moved.before), number(moved.after), *changes))
    header = ("metric", "before", "after", "change", "labels", "rules", "submission", "scorer")
    print_table(header, rows, right=range(1, len(header)))
    if not account.readable:
        show("This clone cannot read those labels, so it cannot split the change.")
    if not account.lesions:
        return

    show()
    lesions = []
    for lesion in account.lesions[:SHOWN_ALIKE]:
        ids = " → ".join(dict.fromkeys(filter(None, (lesion.earlier_id, lesion.lesion_id))))
        after = lesion.after
        if lesion.relabelled:
            after += f", relabelled: {', '.join(lesion.relabelled)}"
        elif lesion.before == lesion.after:
            after += ", at another cost"
        lesions.append(
            (lesion.case_id, lesion.side, ids, lesion.before, after, ", ".join(lesion.due_to))
        )
    print_table(("case", "side", "lesion", "before", "after", "due to"), lesions)
    if len(account.lesions) > SHOWN_ALIKE:
        show(f"and {len(account.lesions) - SHOWN_ALIKE} more; --json lists them all.")
