"""Commands that explain a score, and keep a study honest."""

from contextlib import ExitStack
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lesionscore.cli import options
from lesionscore.cli.terminal import SHOWN_ALIKE, print_paragraph, print_table, printable
from lesionscore.errors import WrongUsage
from lesionscore.scoring.words import headline, interval_text, number

if TYPE_CHECKING:
    from lesionscore.repository.checkout import Checkout
    from lesionscore.scoring.result import Result

PANEL = "Explain"
RESULT_HELP = "A result's folder or, in a repository, the end of its path, such as team/model."
app = options.new_app()


class Language(StrEnum):
    en = "en"
    zh = "zh"


def _repository(*places: Path) -> "Checkout | None":
    from lesionscore.repository.checkout import Checkout, find_root

    roots = (find_root(place) for place in (*places, Path()))
    return next(
        (
            Checkout(root)
            for root in roots
            if root and (root / ".git").exists() and (root / "params.yaml").exists()
        ),
        None,
    )


def _result(name: str) -> "Result":
    from lesionscore.repository.reports import find_unit, result_of
    from lesionscore.scoring.result import Result

    checkout, folder = _repository(Path(name)), Path(name)
    if checkout and (not folder.is_dir() or folder.resolve().is_relative_to(checkout.root / "results")):
        return result_of(checkout, find_unit(checkout, name))
    return Result.read(folder)


def _print_json(document: Any) -> None:
    from lesionscore.formats.documents import json_text

    print(json_text(document), end="")


@app.command(rich_help_panel=PANEL)
def report(
    result: Annotated[
        str | None, typer.Argument(help=f"{RESULT_HELP} By default, all of a repository's.")
    ] = None,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="The HTML file to write.")] = None,
    lang: Annotated[Language, typer.Option(help="English or Chinese.")] = Language.en,
    images: Annotated[
        Path | None, typer.Option(help="A folder of the cases' images, to draw lesions over.")
    ] = None,
    shareable: Annotated[bool, typer.Option("--shareable", help="Leave out everything case-level.")] = False,
) -> None:
    """Write one self-contained HTML report that explains a score."""
    from lesionscore.formats.files import write_atomically
    from lesionscore.report.context import Context
    from lesionscore.report.page import Report
    from lesionscore.repository import reports
    from lesionscore.repository.checkout import Checkout

    if result is None and not (out or images or shareable):
        checkout = Checkout()
        with checkout.locked():
            reports.refresh_reports(checkout)
        index = checkout.root / "reports" / "index.html"
        print(f"Open {index}" if index.is_file() else "There is no score yet. Run `lesionscore run` first.")
        return
    scored, repository = _result(result or "?"), _repository(Path(result or "."))
    context = reports.context_of(repository, scored.scores) if repository else Context()
    name = "report" + ".shareable" * shareable + ".zh" * (lang is Language.zh) + ".html"
    in_repository = repository and Path(result or ".").resolve().parts[len(repository.root.parts) :][:1] in (
        ("results",),
        ("details",),
        ("hidden",),
    )
    out = out or (
        Path(result or ".") / name if Path(result or "?").is_dir() and not in_repository else Path(name)
    )
    write_atomically(out, Report(scored, context, images=images, shareable=shareable).html(lang))
    print(f"Wrote {out}" + ("" if shareable else ". It holds case-level data; --shareable leaves that out."))


@app.command(rich_help_panel=PANEL)
def compare(
    results: Annotated[list[str], typer.Argument(metavar="RESULT...", help=RESULT_HELP)],
    metric: Annotated[
        list[str] | None, typer.Option(help="A metric, or `all`; by default the headline one. Repeat it.")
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
        dict(zip(titles, loaded.values(), strict=True)) if len(set(titles)) == len(titles) else loaded,
        metric or (),
        bootstrap,
    )
    if as_json:
        return _print_json(found)
    print(
        f"{found['package']}: {found['patients']} patients, {found['resamples']} paired resamples, Holm's correction over {len(found['comparisons'])} comparisons\n"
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
    return None


@app.command(rich_help_panel=PANEL)
def diff(
    first: Annotated[str, typer.Argument(metavar="REV1")],
    second: Annotated[str, typer.Argument(metavar="REV2")],
    only: options.Only = "",
    as_json: options.AsJson = False,
) -> None:
    """Say why scores moved: labels, rules, submission or scorer, and which lesions."""
    from lesionscore.repository.checkout import Checkout
    from lesionscore.repository.difference import difference

    accounts = difference(Checkout(), (first, second), only)
    if as_json:
        return _print_json(accounts)
    for account in accounts:
        print(f"{printable(account['result'])}: changed {', '.join(account['changed']) or 'scorer'}")
        ordered = sorted(account["metrics"].items(), key=lambda item: item[0] != account["headline"])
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
                    row["lesion_id"],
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
    return None if accounts else print("No score moved.")


@app.command(rich_help_panel=PANEL)
def fragile(
    package: Path,
    submissions: Annotated[list[Path], typer.Argument(metavar="SUBMISSION...")],
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Also write fragile.csv into this folder.")
    ] = None,
    as_json: options.AsJson = False,
    rules: options.RulesFolder = None,
    workers: options.Workers = None,
) -> None:
    """List lesions that 1 mm would flip, and show what the assumed values do to score and ranking."""
    import polars as pl

    from lesionscore.api import rules_folder
    from lesionscore.execution import Runner
    from lesionscore.formats.tables import write_csv
    from lesionscore.packages.opening import opened_pair
    from lesionscore.scoring import pipeline
    from lesionscore.study.assumptions import vary_assumptions
    from lesionscore.study.fragile import fragile_lesions

    with ExitStack() as stack:
        runner = stack.enter_context(Runner(workers))
        pairs = [
            stack.enter_context(opened_pair(package, path, runner, rules_folder(rules, package)))
            for path in submissions
        ]
        names = [f"{own.manifest.team}/{own.manifest.model}" for _, own in pairs]
        names = names if len(set(names)) == len(names) else list(map(str, submissions))
        outcomes = [pipeline.outcomes_of(*pair, runner) for pair in pairs]
        metric = headline(
            *(pipeline.estimated_scores(*pair, own) for pair, own in zip(pairs, outcomes, strict=True))
        )
        if metric is None:
            raise WrongUsage("This package gives no score that could be at stake.")
        scored = list(zip(names, pairs, outcomes, strict=True))
        lesions = pl.concat(
            fragile_lesions(*pair, own, metric, runner).select(pl.lit(name).alias("model"), pl.all())
            for name, pair, own in scored
        )
        varied = vary_assumptions(
            pairs[0][0].rules, {name: (own, pair[1].manifest.threshold) for name, pair, own in scored}, metric
        )
    lesions = lesions.sort(-pl.col("at_stake").abs().round(12), maintain_order=True)
    if out:
        write_csv(out / "fragile.csv", lesions)
    if as_json:
        return _print_json({"metric": metric, "lesions": lesions.to_dicts(), "assumptions": varied})
    print(
        f"{len(lesions)} outcomes would flip with 1 mm of centre or contour. The stake is the change in {metric}."
    )
    rows = [
        (
            row["model"],
            row["case_id"],
            row["lesion_id"],
            f"{row['outcome']} → {row['becomes']}",
            "move ({move_x:.2f}, {move_y:.2f}, {move_z:.2f})".format_map(row)
            if row["change"] == "move"
            else row["change"],
            number(row["at_stake"], signed=True),
        )
        for row in lesions.head(SHOWN_ALIKE).iter_rows(named=True)
    ]
    if rows:
        print_table(("model", "case", "lesion", "outcome", "if the reference were to", "at stake"), rows)
    print(f"\nThe change in {metric} when one assumed value is varied:")
    cells = (
        (
            row["clause"],
            row["varied"],
            row["to"],
            *(number(change, signed=True) for change in row["changes"].values()),
            "changes" if row["ranking_changes"] else "holds",
        )
        for row in varied
    )
    return print_table(("clause", "varied", "to", *names, "ranking"), cells)


@app.command(rich_help_panel=PANEL)
def agreement(
    package: Path,
    bootstrap: options.Bootstrap = 1000,
    as_json: options.AsJson = False,
    rules: options.RulesFolder = None,
    workers: options.Workers = None,
) -> None:
    """Match a package's readers against each other, by the track's own rules."""
    from lesionscore.api import rules_folder
    from lesionscore.execution import Runner
    from lesionscore.packages.opening import opened
    from lesionscore.packages.package import read_package
    from lesionscore.study.agreement import agreement as agreed

    with Runner(workers) as runner, opened(package) as root:
        pairs = agreed(read_package(root, runner, rules_folder(rules, package)), runner, bootstrap)
    if as_json:
        return _print_json(pairs)
    for pair in pairs:
        print_paragraph(
            printable(f"{pair['first']} against {pair['second']}"),
            ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in pair["counts"].items()),
        )
        figures = {name: figure for name, figure in pair["metrics"].items() if figure["value"] is not None}
        print_table(
            ("metric", "value", "95% interval", "n"),
            ((name, number(own["value"]), interval_text(own), own["n"]) for name, own in figures.items()),
        )
        print()
    return None


@app.command(rich_help_panel=PANEL)
def register(
    track: options.Track,
    guideline: Annotated[str, typer.Option(help="The version of the annotation guideline.")],
    test_freeze: Annotated[
        datetime, typer.Option(formats=["%Y-%m-%d"], help="The last day on which test labels may change.")
    ],
    threshold_rule: Annotated[
        str, typer.Option(help="max_f1, max_clinical_score, fp_per_case=N or sensitivity=S.")
    ] = "max_f1",
    version: Annotated[str, typer.Option(help="The rule version.")] = "v1",
    reason: Annotated[str | None, typer.Option(help="Why an earlier registration is amended.")] = None,
) -> None:
    """Preregister a track's rules, guideline, test freeze and threshold rule."""
    from lesionscore.repository import registration
    from lesionscore.repository.checkout import Checkout
    from lesionscore.rulebook.model import shown
    from lesionscore.study.threshold import ThresholdRule
    from lesionscore.tracks.names import track_named

    entry = registration.register(
        Checkout(),
        track_named(track),
        version,
        guideline,
        test_freeze.date(),
        ThresholdRule.parse(threshold_rule),
        reason,
    )
    print(f"Registered {entry['track']} at {entry['time']}.")
    for key in registration.REGISTERED:
        print_paragraph(key, shown(entry[key]))


@app.command(rich_help_panel=PANEL)
def threshold(
    package: Path,
    submission: Path,
    rule: Annotated[
        str | None,
        typer.Option(
            help="max_f1, max_clinical_score, fp_per_case=N or sensitivity=S; by default the registered one."
        ),
    ] = None,
    as_json: options.AsJson = False,
    rules: options.RulesFolder = None,
    workers: options.Workers = None,
) -> None:
    """Choose the operating threshold on a validation package."""
    from lesionscore.api import rules_folder
    from lesionscore.execution import Runner
    from lesionscore.packages.opening import opened_pair
    from lesionscore.scoring.pipeline import outcomes_of
    from lesionscore.study.threshold import RULES, ThresholdRule, choose_threshold, refuse_test

    checkout = _repository(package)
    with (
        Runner(workers) as runner,
        opened_pair(package, submission, runner, rules_folder(rules, package)) as (reference, own),
    ):
        refuse_test(reference)
        registered = checkout and checkout.ledger.last("registration", track=reference.rules.track)
        if not (rule := rule or (registered and registered["threshold_rule"]) or None):
            raise WrongUsage(f"No rule is registered for this track. Register one, or give --rule: {RULES}.")
        parsed = ThresholdRule.parse(rule)
        chosen, rows = choose_threshold(reference, outcomes_of(reference, own, runner), parsed)
    if checkout and registered:
        facts = {
            "team": own.manifest.team,
            "model": own.manifest.model,
            "package_sha256": reference.sha256,
            "rule": str(parsed),
            "threshold": chosen,
        }
        with checkout.locked():
            checkout.record("Record a chosen threshold", "threshold", track=reference.rules.track, **facts)
    if as_json:
        return _print_json({"rule": str(parsed), "threshold": chosen, "rows": rows})
    print_table(
        (*rows[0], ""),
        ((*map(number, row.values()), "← chosen" * (row["threshold"] == chosen)) for row in rows),
    )
    return print(
        f"\nBy {parsed}, put this line in the test submission's submission.yaml:\nthreshold: {chosen!r}"
    )
