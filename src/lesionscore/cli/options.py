"""Options that several commands share, and their parsers."""

import math
import os
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lesionscore.cli.help_pages import App, Group
from lesionscore.language import LANGUAGES, VARIABLE, Language, Words, requested_words
from lesionscore.messages import Message

if TYPE_CHECKING:
    from lesionscore.api import Repository


def language_of(chosen: str | None) -> Language:
    """That of a command's own `--lang`, or else that of all output."""
    return Words(chosen).language if chosen else requested_words().language


def _speak(ctx: typer.Context, chosen: str | None) -> str | None:
    if chosen:
        ctx.call_on_close(partial(os.environ.__setitem__, VARIABLE, os.environ.get(VARIABLE, "")))
        os.environ[VARIABLE] = language_of(chosen)
    return chosen


def outside_managed(out: Path | None) -> Path | None:
    """Refuses a place that a repository's run rewrites."""
    from lesionscore.api.places import managed_folder

    if out and (folder := managed_folder(out)):
        raise typer.BadParameter(
            Message(
                "A run rewrites and publishes {folder}. Choose a folder outside it.", folder=folder
            )
        )
    return out


Out = Annotated[
    Path,
    typer.Option(
        "--out", help=Message("The folder to write to."), file_okay=False, callback=outside_managed
    ),
]
Bootstrap = Annotated[
    int, typer.Option(min=0, max=100_000, help=Message("Resamples for the intervals; 0 for none."))
]
Workers = Annotated[
    int | None,
    typer.Option(min=1, help=Message("Processes for per-case work; by default, every core.")),
]
Scheduler = Annotated[
    str | None, typer.Option(help=Message("The address of a Dask scheduler for per-case work."))
]
RulesFolder = Annotated[
    Path | None,
    typer.Option(
        "--rules",
        exists=True,
        file_okay=False,
        help=Message("A site's rules folder, outside its repository."),
    ),
]
CommonSpacing = Annotated[
    str | None,
    typer.Option(metavar="X,Y,Z", help=Message("Resample both sides to this spacing in mm.")),
]
LANGUAGE_CHOICES = "|".join(LANGUAGES)
Lang = Annotated[
    str | None, typer.Option(metavar=LANGUAGE_CHOICES, help=Message("The language to write in."))
]
# Where the terminal shows the result itself.
LangOfAll = Annotated[
    str | None,
    typer.Option(
        metavar=LANGUAGE_CHOICES, callback=_speak, help=Message("The language to write in.")
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help=Message("Print JSON."))]
Only = Annotated[
    str, typer.Option(help=Message("Only the results whose path holds this, such as t1-lung."))
]
Workbook = Annotated[
    bool, typer.Option("--workbook", help=Message("Also write the result as scores.xlsx."))
]
Track = Annotated[
    str,
    typer.Argument(
        help=Message(
            "masks, lung, kidney, aneurysm, glioma, prostate, breast, thyroid, chest_xray, a "
            "challenge such as kits23, or your task."
        )
    ),
]


def new_app(text: str | None = None) -> typer.Typer:
    """A group of commands with the shared settings. `text` is its help."""
    return App(
        cls=Group,
        help=text,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )


def spacing_of(text: str | None) -> tuple[float, ...]:
    """One number stands for every axis."""
    if text is None:
        return ()
    try:
        steps = tuple(map(float, re.split("[,x×]", text)))
    except ValueError:
        steps = ()
    if not 1 <= len(steps) <= 3 or not all(1e-6 < step < math.inf for step in steps):
        raise typer.BadParameter(
            Message("{text!r} is not a spacing. Write it like 0.7,0.7,2.5.", text=text)
        )
    return steps * 3 if len(steps) == 1 else steps


def assignments(texts: list[str] | None, example: str) -> dict[str, str]:
    """Options written as KEY=VALUE. `example` is shown if one is written wrongly."""
    pairs = [text.partition("=") for text in texts or []]
    if not all(key and equals for key, equals, _ in pairs):
        raise typer.BadParameter(Message("Write it like {example}.", example=example))
    return {key.strip(): value.strip() for key, _, value in pairs}


def column_choices(texts: list[str] | None) -> dict[str, str]:
    """As `assignments`. A column that is named twice has one header in each table.

    >>> column_choices(["case_id=ID", "case_id=检查号"])
    {'case_id': 'ID|检查号'}
    """
    headers: dict[str, list[str]] = {}
    for text in texts or []:
        ((ours, theirs),) = assignments([text], "OURS=THEIRS").items()
        headers.setdefault(ours, []).append(theirs)
    return {ours: "|".join(theirs) for ours, theirs in headers.items()}


def labels_of(text: str) -> list[int]:
    """The labels in a text such as `2+3` or `2,3`."""
    if not re.fullmatch(r"[0-9]{1,9}([+,][0-9]{1,9})*", text):
        raise typer.BadParameter(
            Message("{text!r} is not a list of labels. Write it like 2+3.", text=text)
        )
    return [int(part) for part in re.split("[+,]", text)]


def colours_of(texts: list[str] | None) -> dict[tuple[int, int, int], int] | None:
    """The label of each RGB colour, from texts such as `#ff0000=1`. None if none is given."""
    colours = {}
    for colour, label in assignments(texts, "'#ff0000=1'").items():
        if not re.fullmatch("#?[0-9a-fA-F]{6}", colour) or not re.fullmatch("[0-9]{1,5}", label):
            raise typer.BadParameter(
                Message(
                    "{colour}={label} is not a colour and a label. Write it like '#ff0000=1'.",
                    colour=colour,
                    label=label,
                )
            )
        red, green, blue = bytes.fromhex(colour.lstrip("#"))
        colours[red, green, blue] = int(label)
    return colours or None


def repository() -> "Repository":
    """The repository around the working directory."""
    from lesionscore.api import Repository

    return Repository()
