"""The `lesionscore` command."""

import codecs
import os
import sys
from typing import Annotated

import typer

from lesionscore import __version__
from lesionscore.cli import (
    competing,
    declaring,
    evidence,
    explaining,
    hosting,
    importing,
    keeping,
    operating,
    publishing,
    quick,
    reviewing,
    scoring,
    studying,
    versioning,
)
from lesionscore.cli.options import LANGUAGE_CHOICES, language_of, new_app
from lesionscore.cli.patterns import expanded
from lesionscore.cli.terminal import show
from lesionscore.errors import Failure, describe
from lesionscore.installation import check_processor, show_log, tune_process
from lesionscore.language import VARIABLE, requested_words
from lesionscore.messages import Message

PLAIN_SIGNS = str.maketrans({"−": "-", "²": "^2", "³": "^3", "µ": "u"})

app = new_app(
    Message(
        "Score medical-imaging AI under versioned rules. Exit status: 0 done, 1 failed, 2 "
        "wrong usage, 3 input rejected, 4 frozen, 5 not passed."
    )
)
app.add_typer(scoring.app)
app.add_typer(quick.app, name="quick", rich_help_panel=scoring.PANEL)
app.add_typer(importing.app)
app.add_typer(competing.app)
app.add_typer(declaring.app)
app.add_typer(versioning.app)
app.add_typer(operating.app)
app.add_typer(hosting.app)
app.add_typer(reviewing.app, name="review", rich_help_panel=hosting.PANEL)
app.add_typer(keeping.app)
app.add_typer(explaining.app)
app.add_typer(studying.app)
app.add_typer(evidence.app)
app.add_typer(publishing.app)


def _choose_language(language: str | None) -> None:
    if language:
        # Through the environment, the stages' own processes hear of it too.
        os.environ[VARIABLE] = language_of(language)


def _print_version(asked: bool) -> None:
    if asked:
        show(f"lesionscore {__version__}")
        raise typer.Exit


@app.callback()
def options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help=Message("Show the version.")
        ),
    ] = False,
    lang: Annotated[
        str | None,
        typer.Option(
            callback=_choose_language,
            metavar=LANGUAGE_CHOICES,
            is_eager=True,
            help=Message(
                "The language of the output. LESIONSCORE_LANG=zh sets it for every command."
            ),
        ),
    ] = None,
) -> None:
    """Prepare the process and the log, before any command runs."""
    tune_process()
    check_processor()
    show_log()


def _plain_signs(error: UnicodeError) -> tuple[str, int]:
    """For what a code page lacks. GBK has no minus sign and no powers."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(PLAIN_SIGNS)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def main() -> None:
    """Run the command line. An expected error becomes a message and an exit status."""
    codecs.register_error("plain_signs", _plain_signs)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="plain_signs")  # type: ignore[union-attr]
    try:
        app(expanded(sys.argv[1:]) if os.name == "nt" else None)
    except Failure as failure:
        from lesionscore.cli.terminal import print_failure

        print_failure(failure)
        sys.exit(failure.exit_status)
    except (MemoryError, OSError) as error:
        sys.exit(requested_words().message(describe(error)))
