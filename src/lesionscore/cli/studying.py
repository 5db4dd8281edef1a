"""Commands that keep a study honest: fragile, agreement, register and threshold."""

from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from lesionscore.cli import options
from lesionscore.cli.options import repository_near
from lesionscore.cli.terminal import (
    SHOWN_ALIKE,
    print_json,
    print_paragraph,
    print_table,
    printable,
)
from lesionscore.errors import WrongUsage
from lesionscore.scoring.words import headline, interval_text, number

PANEL = "Study"
app = options.new_app()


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
    from lesionscore.inputs.opening import opened_pair
    from lesionscore.scoring import steps as pipeline
    from lesionscore.study.assumptions import vary_assumptions
    from lesionscore.study.fragile import fragile_lesions

    checkout = repository_near(package)
    stored = checkout.ledger.stored_submissions() if checkout else set()
    with ExitStack() as stack:
        runner = stack.enter_context(Runner(workers))
        pairs = [
            stack.enter_context(
                opened_pair(package, path, runner, rules_folder(rules, package), stored=stored)
            )
            for path in submissions
        ]
        names = [f"{own.manifest.team}/{own.manifest.model}" for _, own in pairs]
        names = names if len(set(names)) == len(names) else list(map(str, submissions))
        outcomes = [pipeline.outcomes_of(*pair, runner) for pair in pairs]
        metric = headline(
            *(
                pipeline.estimated_scores(*pair, own)
                for pair, own in zip(pairs, outcomes, strict=True)
            )
        )
        if metric is None:
            raise WrongUsage("This package gives no score that could be at stake.")
        scored = list(zip(names, pairs, outcomes, strict=True))
        lesions = pl.concat(
            fragile_lesions(*pair, own, metric, runner).select(
                pl.lit(name).alias("model"), pl.all()
            )
            for name, pair, own in scored
        )
        varied = vary_assumptions(
            pairs[0][0].rules,
            {name: (own, pair[1].manifest.threshold) for name, pair, own in scored},
            metric,
        )
    lesions = lesions.sort(-pl.col("at_stake").abs().round(12), maintain_order=True)
    if out:
        write_csv(out / "fragile.csv", lesions)
    if as_json:
        print_json({"metric": metric, "lesions": lesions.to_dicts(), "assumptions": varied})
        return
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
        print_table(
            ("model", "case", "lesion", "outcome", "if the reference were to", "at stake"), rows
        )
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
    print_table(("clause", "varied", "to", *names, "ranking"), cells)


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
    from lesionscore.inputs.opening import opened
    from lesionscore.inputs.package import read_package
    from lesionscore.study.agreement import agreement as agreed

    with Runner(workers) as runner, opened(package) as root:
        pairs = agreed(read_package(root, runner, rules_folder(rules, package)), runner, bootstrap)
    if as_json:
        print_json(pairs)
        return
    for pair in pairs:
        print_paragraph(
            printable(f"{pair['first']} against {pair['second']}"),
            ", ".join(
                f"{name.replace('_', ' ')} {count}" for name, count in pair["counts"].items()
            ),
        )
        figures = {
            name: figure for name, figure in pair["metrics"].items() if figure["value"] is not None
        }
        print_table(
            ("metric", "value", "95% interval", "n"),
            (
                (name, number(own["value"]), interval_text(own), own["n"])
                for name, own in figures.items()
            ),
        )
        print()


@app.command(rich_help_panel=PANEL)
def register(
    track: options.Track,
    guideline: Annotated[str, typer.Option(help="The version of the annotation guideline.")],
    test_freeze: Annotated[
        datetime,
        typer.Option(formats=["%Y-%m-%d"], help="The last day on which test labels may change."),
    ],
    threshold_rule: Annotated[
        str, typer.Option(help="max_f1, max_clinical_score, fp_per_case=N or sensitivity=S.")
    ] = "max_f1",
    version: Annotated[str, typer.Option(help="The rule version.")] = "v1",
    reason: Annotated[
        str | None, typer.Option(help="Why an earlier registration is amended.")
    ] = None,
) -> None:
    """Preregister a track's rules, guideline, test freeze and threshold rule."""
    from lesionscore.repository.intake import register as registration
    from lesionscore.repository.storage.checkout import Checkout
    from lesionscore.rules.model import shown
    from lesionscore.rules.names import track_named
    from lesionscore.study.threshold import ThresholdRule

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
    from lesionscore.inputs.opening import opened_pair
    from lesionscore.scoring.steps import outcomes_of
    from lesionscore.study.threshold import RULES, ThresholdRule, choose_threshold, refuse_test

    if (checkout := repository_near(package)) and checkout.params.git_push:
        with checkout.locked():
            checkout.sync()
    stored = checkout.ledger.stored_submissions() if checkout else set()
    with (
        Runner(workers) as runner,
        opened_pair(package, submission, runner, rules_folder(rules, package), stored=stored) as (
            reference,
            own,
        ),
    ):
        refuse_test(reference)
        registered = checkout and checkout.ledger.last("registration", track=reference.rules.track)
        if not (rule := rule or (registered and registered["threshold_rule"]) or None):
            raise WrongUsage(
                f"No rule is registered for this track. Register one, or give --rule: {RULES}."
            )
        parsed = ThresholdRule.parse(rule)
        chosen, rows = choose_threshold(reference, outcomes_of(reference, own, runner), parsed)
    model = {"track": reference.rules.track, "team": own.manifest.team, "model": own.manifest.model}
    if checkout and registered:
        facts = {
            "package_sha256": reference.sha256,
            "submission_sha256": own.sha256,
            "rule": str(parsed),
            "threshold": chosen,
        }
        with checkout.locked():
            checkout.record("Record a chosen threshold", "threshold", **model, **facts)
    is_late = bool(checkout and registered and checkout.ledger.looks(**model))
    if as_json:
        print_json(
            {"rule": str(parsed), "threshold": chosen, "after_a_test_run": is_late, "rows": rows}
        )
        return
    print_table(
        (*rows[0], ""),
        ((*map(number, row.values()), "← chosen" * (row["threshold"] == chosen)) for row in rows),
    )
    print(
        f"\nBy {parsed}, put this line in the test submission's submission.yaml:\nthreshold: {chosen!r}"
    )
    if is_late:
        print(
            "This model has had a test run. On that set, the report holds it to the choice made before that run."
        )
