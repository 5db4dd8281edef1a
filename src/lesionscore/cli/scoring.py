"""Commands that need no repository: seal, check and score."""

from pathlib import Path
from typing import Annotated

import typer

from lesionscore.api.options import PlainFiles
from lesionscore.cli import options
from lesionscore.cli.shared_options import taking
from lesionscore.cli.terminal import deliver, print_notes, problem_lines, show
from lesionscore.errors import WrongUsage
from lesionscore.messages import Message

PANEL = Message("Score")
app = options.new_app()


@app.command(rich_help_panel=PANEL)
def seal(package: Path, rules: options.RulesFolder = None, workers: options.Workers = None) -> None:
    """Check a package, then write its checklist and hashes."""
    from lesionscore import api

    sealed = api.seal(package, rules=rules, workers=workers, lang=options.language_of(None))
    lesion_count = int((~sealed.lesions["ignore"]).sum())
    show(
        Message(
            "Sealed {sealed}: {count} cases, {lesion_count} lesions.",
            sealed=sealed.name,
            count=len(sealed.cases),
            lesion_count=lesion_count,
        )
    )
    print_notes(sealed.notes)


@app.command(rich_help_panel=PANEL)
@taking(PlainFiles, "plain")
def check(
    path: Path,
    package: Annotated[
        Path | None,
        typer.Option(help=Message("Also check a submission's cases and grids against this.")),
    ] = None,
    rules: options.RulesFolder = None,
    workers: options.Workers = None,
    *,
    plain: PlainFiles,
) -> None:
    """Run the gates on a package, a submission, or plain files with --track."""
    from lesionscore import api
    from lesionscore.api.contents import Package

    checked = api.check(path, package=package, rules=rules, workers=workers, **plain)
    if isinstance(checked, Package):
        lesion_count = int((~checked.lesions["ignore"]).sum())
        show(
            Message(
                "{checked} passes: {count} cases, {lesion_count} lesions.",
                checked=checked.name,
                count=len(checked.cases),
                lesion_count=lesion_count,
            )
        )
    else:
        invalid = len({problem.case for problem in checked.voiding})
        verdict = (
            Message(
                ", but {invalid} of its cases are invalid and will count as missed (GEN-7):",
                invalid=invalid,
            )
            if invalid
            else "."
        )
        if checked.missing_cases:
            missing = Message(
                ", but {count} cases are missing and will count as missed (GEN-6)",
                count=checked.missing_cases,
            )
            verdict = missing + (
                Message(", and {invalid} are invalid (GEN-7):", invalid=invalid) if invalid else "."
            )
        show(
            Message(
                "{team}/{model} can be scored{verdict}",
                team=checked.manifest.team,
                model=checked.manifest.model,
                verdict=verdict,
            ),
            *problem_lines(checked.voiding),
            sep="\n",
        )
    print_notes(checked.notes)


@app.command(rich_help_panel=PANEL)
@taking(PlainFiles, "plain", without=("reviewed", "labels", "guideline", "set_name"))
def score(
    package: Path,
    submission: Path,
    out: options.Out,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    common_spacing: options.CommonSpacing = None,
    workbook: options.Workbook = False,
    rules: options.RulesFolder = None,
    scheduler: options.Scheduler = None,
    *,
    plain: PlainFiles,
) -> None:
    """Gate a package and a submission, then score them."""
    from lesionscore import api

    if any(out.resolve().is_relative_to(source.resolve()) for source in (package, submission)):
        raise WrongUsage(
            Message(
                "--out lies inside an input, whose own files it could replace. Choose another "
                "folder."
            )
        )
    spacing = options.spacing_of(common_spacing)
    result = api.score(
        package,
        submission,
        bootstrap=bootstrap,
        workers=workers,
        common_spacing=spacing,
        rules=rules,
        scheduler=scheduler,
        **plain,
    )
    deliver(result, out, workbook=workbook)
