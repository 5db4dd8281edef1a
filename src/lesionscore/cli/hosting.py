"""Commands for the site: its accounts, and sending to it."""

import os
import signal
import sys
import threading
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from lesionscore.api.options import PlainFiles
from lesionscore.cli import options
from lesionscore.cli.shared_options import taking
from lesionscore.cli.terminal import print_notes, print_table, printable, problem_lines, show
from lesionscore.errors import Failure
from lesionscore.messages import Message

if TYPE_CHECKING:
    from lesionscore.api import Repository
    from lesionscore.api.types import Login

PANEL = Message("Site")
Name = Annotated[str, typer.Argument(help=Message("The account's name."))]
SitePort = Annotated[int, Option(min=1, max=65535, help=Message("The site's port."))]

app = options.new_app()
user = options.new_app(Message("Look after the site's accounts."))
app.add_typer(user, name="user", rich_help_panel=PANEL)


class Role(StrEnum):
    """What an account may do."""

    team = "team"
    reviewer = "reviewer"
    lead = "lead"
    manager = "manager"


def _print_login(login: "Login") -> None:
    show(
        Message("The password of {login} is: {password}", login=login.name, password=login.password)
    )
    show(Message("Neither it nor the token can be shown again. The token is:"))
    print(login.token)


@user.command()
def add(
    name: Name,
    role: Annotated[Role, Option(help=Message("What the account may do."))],
    team: Annotated[
        str | None, Option(help=Message("For the role team; by default, the name."))
    ] = None,
) -> None:
    """Make an account. Its token is the last line that is printed."""
    _print_login(options.repository().accounts.add(name, role.value, team))


@user.command("list")
def list_accounts() -> None:
    """List the accounts."""
    rows = [
        (each.name, each.role, each.team, "" if each.is_open else Message("Closed"))
        for each in options.repository().accounts.all()
    ]
    print_table((Message("account"), Message("role"), Message("team"), ""), rows)


@user.command()
def reset(name: Name) -> None:
    """Give an account a new password and token. It opens a closed account again."""
    _print_login(options.repository().accounts.reset(name))


@user.command()
def revoke(name: Name) -> None:
    """End an account's token."""
    options.repository().accounts.revoke(name)
    show(Message("The token is revoked."))


@user.command()
def close(name: Name) -> None:
    """End an account's password, token and sessions."""
    options.repository().accounts.close(name)
    show(Message("The account is closed."))


@app.command(rich_help_panel=PANEL)
@taking(PlainFiles, "plain")
def submit(
    path: Path,
    site: Annotated[
        str, Option(help=Message("The site's address. The token is in LESIONSCORE_TOKEN."))
    ],
    reason: Annotated[
        str | None, Option(help=Message("As for push. Only a manager may give one."))
    ] = None,
    wait: Annotated[bool, Option("--wait", help=Message("Wait until it is scored."))] = False,
    yes: Annotated[bool, Option("--yes", "-y", help=Message("Do not ask."))] = False,
    *,
    plain: PlainFiles,
) -> None:
    """Send what push takes to a site. It needs no clone, and exits as push does."""
    from lesionscore.api import client
    from lesionscore.api.words import interval_text, number

    def confirm_look(news: str) -> bool:
        if sys.stdin.isatty() and not yes:
            return ask_for_the_look(news)
        show(news)
        return True

    sent = client.submit(
        path,
        site=site,
        token=os.environ.get("LESIONSCORE_TOKEN", ""),
        confirm_look=confirm_look,
        wait=wait,
        reason=reason,
        **plain,
    )
    show(sent.message or Message("Pushed {title}.", title=sent.title))
    if sent.voiding:
        show(Message("These cases are invalid, and will count as missed (GEN-7):"))
        show(*problem_lines(sent.voiding), sep="\n")
    print_notes(sent.notes)
    if wait and sent.state != "scored":
        raise Failure(Message("It was pushed, but has no score. See {page}", page=sent.page))
    if sent.score and (metric := sent.score["headline"]):
        figure = SimpleNamespace(**sent.score["metrics"][metric])
        cells = metric, number(figure.value), interval_text(figure)
        print_table((Message("metric"), Message("value"), Message("95% interval")), [cells])
    show(
        Message("Its score is at {page}", page=sent.page)
        if wait
        else Message("Its score will be at {page}", page=sent.page)
    )


def ask_for_the_look(news: str) -> bool:
    """Show what a test submission would use up, and ask in the terminal."""
    show(news)
    return typer.confirm(printable(Message("Use the look")))


def until_stopped() -> None:
    """Wait for Ctrl-C, or for the service manager."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()


def serve_demo(repository: "Repository", port: int) -> None:
    """Open the demo in the site, with a fresh login for each role."""
    import webbrowser

    from lesionscore.api.hosting import Hosting
    from lesionscore.site.server import Address, serving

    logins = repository.demo_logins()
    address = Address(port=port)
    with serving(Hosting(repository), address):
        print_table(
            (Message("account"), Message("password")),
            [(each.name, each.password) for each in logins],
        )
        show(Message("Sign in at {url} with one of these. Ctrl-C stops the site.", url=address.url))
        sys.stdout.flush()
        if sys.stdout.isatty() and (sys.platform != "linux" or os.environ.get("DISPLAY")):
            webbrowser.open(address.url)
        until_stopped()
