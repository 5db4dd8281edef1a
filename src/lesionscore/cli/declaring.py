"""Commands about rules: task, rules and template."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lesionscore.api.options import DeclaredChoices
from lesionscore.cli import options
from lesionscore.cli.shared_options import WithOptionalClasses, taking
from lesionscore.cli.terminal import print_json, print_paragraph, show
from lesionscore.messages import Message

PANEL = Message("Define")
Version = Annotated[str, Option(help=Message("The rule version."))]

app = options.new_app()


@app.command(rich_help_panel=PANEL, cls=WithOptionalClasses)
@taking(DeclaredChoices, "choices", panel=None)
def task(
    name: Annotated[
        str, typer.Argument(help=Message("Lower-case letters of any script, digits, _ and -."))
    ],
    rules: Annotated[
        Path | None,
        Option(
            file_okay=False, help=Message("Outside a repository, the rules folder to write into.")
        ),
    ] = None,
    *,
    choices: DeclaredChoices,
) -> None:
    """Declare a task of your own: write its rule file, and its first cases."""
    from lesionscore import api

    if rules:
        declared = api.declare_task(name, rules=rules, **choices)
    else:
        declared = api.Repository().task(name, **choices)
    folder = (rules or Path("rules")) / name
    show(
        Message(
            "Declared {folder}. Its rules are {path},",
            folder=declared.folder,
            path=folder / "v1.yaml",
        )
    )
    show(Message("and the cases that they must meet are {path}.", path=folder / "v1.cases.csv"))
    print_paragraph(
        Message("Rule") if declared.findings else Message("Hit rule"), declared.hit_rule
    )
    show(
        Message("Use it with --track {name}", name=name) + (f" --rules {rules}." if rules else ".")
    )
    if not rules:
        show(
            Message(
                "In a shared repository, run `lesionscore settings publish` before you push to it."
            )
        )


@app.command("rules", rich_help_panel=PANEL)
def show_rules(
    track: options.Track, version: Version = "v1", rules: options.RulesFolder = None
) -> None:
    """Run a rule file's cases, then show its checklist, penalty graph, clauses and vocabulary."""
    from rich.console import Console
    from rich.markdown import Markdown

    from lesionscore.api.rules import describe_rules

    page = describe_rules(track, version=version, rules=rules, lang=options.language_of(None))
    console = Console()
    if console.is_terminal:
        console.print(Markdown(page))
    else:
        print(page, end="")


@app.command(rich_help_panel=PANEL)
def template(
    track: options.Track,
    out: Annotated[Path, Option(help=Message("The folder to write them into."))] = Path(),
    version: Version = "v1",
    schema: Annotated[
        bool,
        Option(
            "--schema", help=Message("Only print the JSON Schema of a submission's lesions.json.")
        ),
    ] = False,
    rules: options.RulesFolder = None,
) -> None:
    """Write a package and a submission to fill in, with the track's vocabularies."""
    from lesionscore.api.rules import lesions_schema, write_templates

    if schema:
        print_json(lesions_schema(track, version=version, rules=rules))
        return
    for folder in write_templates(track, out, version=version, rules=rules):
        show(Message("Wrote {folder}. Its README.md says how to fill it in.", folder=folder))
