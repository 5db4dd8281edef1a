"""Commands that keep a shared repository safe: settings, grant, erase, team, verify and clean."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from lesionscore.cli import options
from lesionscore.cli.terminal import print_notes, printable, show
from lesionscore.errors import Failure, WrongUsage
from lesionscore.messages import Message, joined

if TYPE_CHECKING:
    from lesionscore.api.types import Erased, SettingsChange

PANEL = Message("Keep safe")
Yes = Annotated[bool, Option("--yes", "-y", help=Message("Do not ask."))]

app = options.new_app()
settings = options.new_app(Message("Share edits to the settings, or approve changed code."))
app.add_typer(settings, name="settings", rich_help_panel=PANEL)


def _print_change(change: "SettingsChange") -> None:
    print(*map(printable, change.difference.expandtabs().splitlines()), sep="\n")


@settings.command()
def publish(
    reason: Annotated[str | None, Option(help=Message("For the ledger."))] = None, yes: Yes = False
) -> None:
    """Show this clone's edits to the settings, check them, and share them with everyone."""
    repository = options.repository()
    asks = not yes and sys.stdin.isatty()
    change = repository.publish_settings(reason=reason, dry_run=asks)
    if not change.files:
        show(Message("This clone has no edits to the settings."))
        return
    _print_change(change)
    if asks:
        typer.confirm(printable(Message("Publish this for everyone?")), abort=True)
        change = repository.publish_settings(reason=reason)
    show(Message("Published {files}.", files=", ".join(change.files)))


@settings.command()
def approve(
    scorer: Annotated[
        str | None, Option(help=Message("Only this stored scorer, for `reproduce`."))
    ] = None,
    yes: Yes = False,
) -> None:
    """Show the changed code, and let this clone run it beside the test labels."""
    repository = options.repository()
    change = repository.approve_settings(scorer=scorer, dry_run=True)
    if not change.files:
        show(Message("No changed code is waiting in this clone."))
        return
    _print_change(change)
    if not yes and sys.stdin.isatty():
        typer.confirm(printable(Message("Run this code with the test labels at hand?")), abort=True)
    repository.approve_settings(change.commit, scorer=scorer)
    show(Message("Approved {files}.", files=", ".join(change.files)))


@app.command(rich_help_panel=PANEL)
def grant(
    team: Annotated[str, typer.Argument(help=Message("As in its submission.yaml."))],
    track: Annotated[str, Option(help=Message("The track of the test set."))],
    reason: Annotated[str, Option(help=Message("For the ledger."))],
    set_name: Annotated[
        str, Option("--set", help=Message("The test set, such as test-nanning."))
    ] = "test",
) -> None:
    """Give a team one more look at a test set."""
    left = options.repository().grant_look(team, track=track, set_name=set_name, reason=reason)
    show(Message("Granted. Looks that {team} has left: {left}.", team=printable(team), left=left))


def _print_erasure(erased: "Erased", heading: str) -> None:
    show(heading)
    print_notes(erased.folders)
    if erased.copies:
        show(
            Message(
                "Its duplicates go with it: {copies}", copies=printable(", ".join(erased.copies))
            )
        )


@app.command(rich_help_panel=PANEL)
def erase(
    reason: Annotated[str, Option(help=Message("For the ledger. It must not name the patient."))],
    name: Annotated[
        str | None,
        typer.Argument(help=Message("A package, a model, or one submission as team/model/HASH.")),
    ] = None,
    case: Annotated[
        str | None, Option(help=Message("A case's id, to erase from every version."))
    ] = None,
    track: Annotated[
        str | None,
        Option(help=Message("With --case: this track alone, if others use that id too.")),
    ] = None,
    yes: Yes = False,
) -> None:
    """Remove a version, or a case from every version, from storage. It cannot be undone."""
    repository = options.repository()
    if not yes:
        found = repository.erase(name, case=case, reason=reason, track=track, dry_run=True)
        _print_erasure(found, Message("It is in these stored folders:"))
        try:
            typer.confirm(printable(Message("Erase it for ever?")), abort=True)
        except typer.Abort:
            raise WrongUsage(
                Message("Nothing was erased. To go on without the question, add --yes.")
            ) from None
    erased = repository.erase(name, case=case, reason=reason, track=track)
    if erased.is_only_remembered:
        show(
            Message(
                "No stored version has that case, so nothing was erased. It is refused from now on."
            )
        )
        return
    _print_erasure(
        erased,
        Message("Erased from:") if erased.folders else Message("The erasure is now finished."),
    )
    if erased.is_named_in_git:
        show(
            Message(
                "Someone has typed that id into a reason or a setting. Git's history still holds "
                "it."
            )
        )
    show(
        Message("Other clones follow at their next command. Backups and users' own copies do not.")
    )
    try:
        repository.run(direct=True)
    except Failure as failure:
        show(
            Message(
                "The erasure is done, but scoring what remains failed: {failure}", failure=failure
            ),
            file=sys.stderr,
        )


@app.command(rich_help_panel=PANEL)
def team(name: Annotated[str, typer.Argument(help=Message("As in its submission.yaml."))]) -> None:
    """Print where a team's data is stored, for setting the permissions of that place."""
    print(options.repository().team_storage(name))


@app.command(rich_help_panel=PANEL)
def verify() -> None:
    """Check every stored object by its hash, and repair those that this clone has a copy of."""
    found = options.repository().verify()
    show(
        Message(
            "Checked {objects:,} objects, and repaired {repaired:,}.",
            objects=found.objects,
            repaired=found.repaired,
        )
    )
    if found.damaged:
        advice = Message(
            "Run `lesionscore verify` in the clone that pushed them, or restore a backup."
        )
        raise Failure(
            joined("\n  ", [Message("These are still damaged:"), *found.damaged]) + f"\n{advice}"
        )


@app.command(rich_help_panel=PANEL)
def clean() -> None:
    """Free this clone's disk space. Only what a remote has whole, or a run makes again, goes."""
    show(Message("Freed {number:,.1f} MB.", number=options.repository().clean() / 1e6))
