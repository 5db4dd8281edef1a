"""Commands that explain recorded results: report, compare and diff."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lesionscore.cli import options
from lesionscore.cli.options import repository_near
from lesionscore.cli.terminal import SHOWN_ALIKE, print_json, print_table, printable
from lesionscore.scoring.words import interval_text, number

if TYPE_CHECKING:
    from lesionscore.scoring.result import Result

PANEL = "Explain"
RESULT_HELP = "A result's folder or, in a repository, the end of its path, such as team/model."
app = options.new_app()


class Language(StrEnum):
    en = "en"
    zh = "zh"


def _result(name: str) -> "Result":
    from lesionscore.repository.records.reports import find_unit, result_of
    from lesionscore.scoring.result import Result

    checkout, folder = repository_near(Path(name)), Path(name)
    if checkout and (
        not folder.is_dir() or folder.resolve().is_relative_to(checkout.root / "results")
    ):
        return result_of(checkout, find_unit(checkout, name))
    return Result.read(folder)


@app.command(rich_help_panel=PANEL)
def report(
    result: Annotated[
        str | None, typer.Argument(help=f"{RESULT_HELP} By default, all of a repository's.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="The HTML file to write.")
    ] = None,
    lang: Annotated[Language, typer.Option(help="English or Chinese.")] = Language.en,
    images: Annotated[
        Path | None, typer.Option(help="A folder of the cases' images, to draw lesions over.")
    ] = None,
    shareable: Annotated[
        bool, typer.Option("--shareable", help="Leave out everything case-level.")
    ] = False,
) -> None:
    """Write one self-contained HTML report that explains a score."""
    from lesionscore.formats.files import write_atomically
    from lesionscore.report.context import Context
    from lesionscore.report.page import Report
    from lesionscore.repository.records import reports
    from lesionscore.repository.storage.checkout import Checkout

    if result is None and not (out or images or shareable):
        checkout = Checkout()
        with checkout.locked():
            reports.refresh_reports(checkout)
        index = checkout.root / "reports" / "index.html"
        print(
            f"Open {index}"
            if index.is_file()
            else "There is no score yet. Run `lesionscore run` first."
        )
        return
    scored, repository = _result(result or "?"), repository_near(Path(result or "."))
    context = reports.context_of(repository, scored.scores) if repository else Context()
    name = "report" + ".shareable" * shareable + ".zh" * (lang is Language.zh) + ".html"
    in_repository = repository and Path(result or ".").resolve().parts[
        len(repository.root.parts) :
    ][:1] in (("results",), ("details",), ("hidden",))
    out = out or (
        Path(result or ".") / name
        if Path(result or "?").is_dir() and not in_repository
        else Path(name)
    )
    write_atomically(out, Report(scored, context, images=images, shareable=shareable).html(lang))
    is_case_level = not shareable and bool(scored.outcomes or scored.tables)
    print(
        f"Wrote {out}" + ". It holds case-level data; --shareable leaves that out." * is_case_level
    )


@app.command(rich_help_panel=PANEL)
def compare(
    results: Annotated[list[str], typer.Argument(metavar="RESULT...", help=RESULT_HELP)],
    metric: Annotated[
        list[str] | None,
        typer.Option(help="A metric, or `all`; by default the headline one. Repeat it."),
    ] = None,
    bootstrap: Annotated[
        int, typer.Option(min=200, max=100_000, help="The least number of resamples.")
    ] = 1000,
    as_json: options.AsJson = False,
) -> None:
    """Compare models on one package: paired differences, verdicts and the ranking's stability."""
    from lesionscore.study.compare import compare as compared

    loaded = {name: _result(name) for name in results}
    titles = [
        "{team}/{model}".format_map({"team": "", "model": ""} | result.scores["provenance"])
        for result in loaded.values()
    ]
    found = compared(
        dict(zip(titles, loaded.values(), strict=True))
        if len(set(titles)) == len(titles)
        else loaded,
        metric or (),
        bootstrap,
    )
    if as_json:
        print_json(found)
        return
    print(
        f"{found['package']}: {found['patients']} patients, {found['resamples']} paired resamples, "
        f"Holm's correction over {len(found['comparisons'])} comparisons\n"
    )
    rows = (
        (
            row["metric"],
            f"{row['first']} − {row['second']}",
            number(row["difference"], signed=True),
            interval_text(row),
            f"{row['p_adjusted']:.3f}",
            row["verdict"],
        )
        for row in found["comparisons"]
    )
    print_table(("metric", "models", "difference", "95% interval", "adjusted p", "verdict"), rows)
    print()
    ranks = (
        (
            row["rank"],
            row["model"],
            number(row["value"]),
            f"{row['keeps_rank']:.0%}",
            f"{row['comes_first']:.0%}",
        )
        for row in found["ranking"]
    )
    print_table(("rank", "model", found["ranked_by"], "keeps its rank", "comes first"), ranks)
    print(f"The whole ranking holds in {found['same_ranking']:.0%} of the resamples.")
    if found["patients"] < 30:
        print("With under 30 patients, a verdict of better is wrong more often than 1 time in 20.")


@app.command(rich_help_panel=PANEL)
def diff(
    first: Annotated[str, typer.Argument(metavar="REV1")],
    second: Annotated[str, typer.Argument(metavar="REV2")],
    only: options.Only = "",
    as_json: options.AsJson = False,
) -> None:
    """Say why scores moved: labels, rules, submission or scorer, and which lesions."""
    from lesionscore.repository.records.diff import difference
    from lesionscore.repository.storage.checkout import Checkout

    accounts = difference(Checkout(), (first, second), only)
    if as_json:
        print_json(accounts)
        return
    for account in accounts:
        print(
            f"{printable(account['result'])}: changed {', '.join(account['changed']) or 'scorer'}"
        )
        ordered = sorted(
            account["metrics"].items(), key=lambda item: item[0] != account["headline"]
        )
        rows = (
            (
                name,
                number(row["before"]),
                number(row["after"]),
                *(number(value, signed=True) for value in (row["change"], *row["parts"].values())),
            )
            for name, row in ordered
        )
        print_table(
            ("metric", "before", "after", "change", "labels", "rules", "submission", "scorer"),
            rows,
            right=range(1, 8),
        )
        if not account["readable"]:
            print("This clone cannot read those labels, so it cannot split the change.")
        if lesions := account["lesions"]:
            print()
            cells = (
                (
                    row["case_id"],
                    row["side"],
                    " → ".join(dict.fromkeys(filter(None, (row["earlier_id"], row["lesion_id"])))),
                    row["before"],
                    row["after"] + ", at another cost" * (row["before"] == row["after"]),
                    ", ".join(row["due_to"]),
                )
                for row in lesions[:SHOWN_ALIKE]
            )
            print_table(("case", "side", "lesion", "before", "after", "due to"), cells)
            print(
                f"and {len(lesions) - SHOWN_ALIKE} more; --json lists them all.\n"
                * (len(lesions) > SHOWN_ALIKE),
                end="",
            )
        print()
    if not accounts:
        print("No score moved.")
