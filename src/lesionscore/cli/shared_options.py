"""Options of commands, made from the keywords that the API declares."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer

from lesionscore.cli import help_pages, options
from lesionscore.messages import Message
from lesionscore.offered import Offered

ANY_CLASS = "*"
READING_PANEL = Message("Reading plain files")
Command = Callable[..., None]


@dataclass(frozen=True)
class _Form:
    """How a keyword of some type is typed, and what is made of that."""

    typed: Any
    parse: Callable[[Any], Any] = lambda value: value


def _classes_of(text: str) -> bool | list[str]:
    return text == ANY_CLASS or text.replace("，", ",").split(",")


def _pairs_of(texts: list[str], offered: Offered) -> dict[str, str]:
    """The names of `--map` may come from files."""
    takes_files = (offered.flag or "").endswith("map")
    files = [text for text in texts if takes_files and "=" not in text and Path(text).is_file()]
    pairs: dict[str, str] = {}
    for file in files:
        from lesionscore.api.files import read_names

        pairs |= read_names(file)
    typed = [text for text in texts if text not in files]
    if offered.flag == "--column":
        return options.column_choices(typed)
    return pairs | options.assignments(typed, offered.form or "")


def _form_of(kind: Any, offered: Offered) -> _Form:
    forms = {
        Path | str | None: _Form(Path | None),
        Mapping[str, str] | None: _Form(list[str] | None, lambda texts: _pairs_of(texts, offered)),
        Mapping[tuple[int, int, int], int] | None: _Form(list[str] | None, options.colours_of),
        Sequence[int]: _Form(str | None, options.labels_of),
        Sequence[float]: _Form(str | None, options.spacing_of),
        str | Sequence[str]: _Form(list[str] | None),
        bool | Sequence[str]: _Form(str | None, _classes_of),
        bool: _Form(bool),
    }
    return forms.get(kind) or _Form(kind | None)


@cache
def _hints(keywords: type) -> dict[str, Any]:
    return get_type_hints(keywords, include_extras=True)


def taking(
    keywords: type, into: str, *, without: Collection[str] = (), panel: str | None = READING_PANEL
) -> Callable[[Command], Command]:
    """Give a command an option for each of some keywords.

    Those that the user gives arrive together, as the command's parameter `into`.
    """
    parameters = []
    forms = {}
    for name, hint in _hints(keywords).items():
        if name in without:
            continue
        kind = hint.__origin__
        offered = hint.__metadata__[0]
        forms[name] = _form_of(kind, offered)
        flag = offered.flag or f"--{name.replace('_', '-')}"
        option = typer.Option(flag, help=offered.help, metavar=offered.form, rich_help_panel=panel)
        default: object = False if kind is bool else None
        annotation: Any = Annotated[forms[name].typed, option]
        parameters.append(
            inspect.Parameter(
                f"{into}_{name}",
                inspect.Parameter.KEYWORD_ONLY,
                default=default,
                annotation=annotation,
            )
        )

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**arguments: Any) -> None:
            typed = {name: arguments.pop(f"{into}_{name}") for name in forms}
            given = {
                name: forms[name].parse(value)
                for name, value in typed.items()
                if value is not None and value is not False
            }
            command(**arguments, **{into: given})

        others = [
            each for each in inspect.signature(command).parameters.values() if each.name != into
        ]
        signature = inspect.Signature([*others, *parameters])
        with_options.__signature__ = signature  # type: ignore[attr-defined]
        with_options.__annotations__ = {
            each.name: each.annotation for each in (*others, *parameters)
        }
        return with_options

    return decorate


class WithOptionalClasses(help_pages.Command):
    """`--classes` may stand with its list, or alone."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Read `--classes` without a value as "any class"."""
        following = [*args[1:], "--"]
        filled = [
            f"--classes={ANY_CLASS}" if word == "--classes" and after.startswith("--") else word
            for word, after in zip(args, following, strict=False)
        ]
        return super().parse_args(ctx, filled)
