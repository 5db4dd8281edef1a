"""Options that several commands share, and their parsers."""

import math
import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lesionscore import language

if TYPE_CHECKING:
    from lesionscore.api import Repository


class Language(StrEnum):
    """The languages that the output can be written in."""

    en = "en"
    zh = "zh"


def language_of(chosen: Language | None) -> language.Language:
    """That of a command's own `--lang`, or else that of all output."""
    return "zh" if (chosen or language.requested_words().language) == "zh" else "en"


def _outside_managed(out: Path) -> Path:
    from lesionscore.api.places import managed_folder

    if folder := managed_folder(out):
        raise typer.BadParameter(
            f"A run rewrites and publishes {folder}. Choose a folder outside it."
        )
    return out


Out = Annotated[
    Path,
    typer.Option(
        "--out", help="The folder to write to.", file_okay=False, callback=_outside_managed
    ),
]
Bootstrap = Annotated[
    int, typer.Option(min=0, max=100_000, help="Resamples for the intervals; 0 for none.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Processes for per-case work; by default, every core.")
]
Scheduler = Annotated[
    str | None, typer.Option(help="The address of a Dask scheduler for per-case work.")
]
RulesFolder = Annotated[
    Path | None,
    typer.Option(
        "--rules",
        exists=True,
        file_okay=False,
        help="A site's rules folder, outside its repository.",
    ),
]
Encoding = Annotated[
    str | None, typer.Option(help="The text files' encoding, such as gbk; by default UTF-8.")
]
CommonSpacing = Annotated[
    str | None, typer.Option(metavar="X,Y,Z", help="Resample both sides to this spacing in mm.")
]
Lang = Annotated[Language | None, typer.Option(help="English or Chinese.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Only = Annotated[str, typer.Option(help="Only the results whose path holds this, such as t1-lung.")]
Workbook = Annotated[bool, typer.Option("--workbook", help="Also write the result as scores.xlsx.")]
Track = Annotated[
    str,
    typer.Argument(
        help="masks, lung, kidney, aneurysm, prostate, breast, thyroid, chest_xray, "
        "a challenge such as kits23, or your task."
    ),
]


def new_app(text: str | None = None) -> typer.Typer:
    """A group of commands with the shared settings. `text` is its help."""
    return typer.Typer(
        help=text, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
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
        raise typer.BadParameter(f"{text!r} is not a spacing. Write it like 0.7,0.7,2.5.")
    return steps * 3 if len(steps) == 1 else steps


def assignments(texts: list[str] | None, example: str) -> dict[str, str]:
    """Options written as KEY=VALUE. `example` is shown if one is written wrongly."""
    pairs = [text.partition("=") for text in texts or []]
    if not all(key and equals for key, equals, _ in pairs):
        raise typer.BadParameter(f"Write it like {example}.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def labels_of(text: str) -> list[int]:
    """The labels in a text such as `2+3` or `2,3`."""
    if not re.fullmatch(r"[0-9]{1,9}([+,][0-9]{1,9})*", text):
        raise typer.BadParameter(f"{text!r} is not a list of labels. Write it like 2+3.")
    return [int(part) for part in re.split("[+,]", text)]


def colours_of(texts: list[str] | None) -> dict[tuple[int, int, int], int] | None:
    """The label of each RGB colour, from texts such as `#ff0000=1`. None if none is given."""
    colours = {}
    for colour, label in assignments(texts, "'#ff0000=1'").items():
        if not re.fullmatch("#?[0-9a-fA-F]{6}", colour) or not re.fullmatch("[0-9]{1,5}", label):
            raise typer.BadParameter(
                f"{colour}={label} is not a colour and a label. Write it like '#ff0000=1'."
            )
        red, green, blue = bytes.fromhex(colour.lstrip("#"))
        colours[red, green, blue] = int(label)
    return colours or None


def repository() -> "Repository":
    """The repository around the working directory."""
    from lesionscore.api import Repository

    return Repository()
