"""Help and usage errors in the language that was asked for. In English, they are Typer's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from lesionscore.errors import WrongUsage
from lesionscore.language import SOURCE_LANGUAGE, Words, requested_words
from lesionscore.messages import COLON, Message, joined

Sections = dict[str, list[tuple[str, str]]]  # by title: what is typed, and what it means
NAME_WIDTH = 32


class Command(TyperCommand):
    """One command."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        from rich.markup import escape

        if requested_words().language == SOURCE_LANGUAGE:
            # Typer would take an example in square brackets for a style, and drop it.
            explained: list[Any] = [self, *self.params]
            for each in explained:
                each.help = each.help and escape(each.help)
            super().format_help(ctx, formatter)
        else:
            _print_help(self, ctx)


class Group(TyperGroup):
    """Several commands."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        if requested_words().language == SOURCE_LANGUAGE:
            super().format_help(ctx, formatter)
        else:
            _print_help(self, ctx)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _translated_usage_errors(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _translated_usage_errors(ctx):
            return super().invoke(ctx)


class App(typer.Typer):
    """Its commands are `Command`s."""

    def command(self, name: str | None = None, **options: Any) -> Any:
        return super().command(name, **{"cls": Command, **options})


def _description(command: Any, say: Words) -> str:
    """Typer keeps a help as plain text, so that must be a template without facts."""
    return say(" ".join((command.help or "").split()))


def _sections(command: Any, context: Any, say: Words) -> Sections:
    sections: Sections = {}
    for parameter in command.params:
        meaning = [say(parameter.help or "")]
        if parameter.required:
            meaning.append(say("It is required."))
        elif parameter.default not in (None, False, "") and not callable(parameter.default):
            meaning.append(say("By default {value}.", value=parameter.default))
        typed, _ = parameter.get_help_record(context)
        title = say("Arguments")
        if isinstance(parameter, TyperOption):
            title = say(parameter.rich_help_panel or Message("Options"))
        sections.setdefault(title, []).append((typed, say.sentences(filter(None, meaning))))
    for name, below in getattr(command, "commands", {}).items():
        panel = below.rich_help_panel
        title = say(panel if isinstance(panel, str) else Message("Commands"))
        sections.setdefault(title, []).append((name, _description(below, say)))
    return sections


def _print_help(command: Any, context: Any) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    say = requested_words()
    console = Console(markup=False, highlight=False)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    console.print(say("Usage: {usage}", usage=usage), _description(command, say), sep="\n\n")
    for title, rows in _sections(command, context, say).items():
        # Chinese has no spaces to wrap at, so a long text is folded.
        names = Column(style="cyan", max_width=NAME_WIDTH, overflow="fold")
        table = Table(names, Column(overflow="fold"), box=None, show_header=False)
        for row in rows:
            table.add_row(*row)
        console.print(f"\n{title}", style="bold")
        console.print(table)


@contextmanager
def _translated_usage_errors(context: Any) -> Iterator[None]:
    try:
        yield
    except typer.TyperException as error:
        # A command without arguments has printed its help, and has nothing more to say.
        is_help = not isinstance(error, typer.BadParameter) and not str(error).strip()
        if requested_words().language == SOURCE_LANGUAGE or is_help:
            raise
        command = (getattr(error, "ctx", None) or context).command_path
        advice = Message("For help, run `{command} --help`.", command=command)
        raise WrongUsage(joined("\n", [_cause_of(error), advice])) from None


def _cause_of(error: Any) -> str:
    """Typer's errors are finished English, so ours is made from what they hold."""
    if hasattr(error, "option_name"):
        return Message("There is no option {name}, or it lacks its value.", name=error.option_name)
    if not isinstance(error, typer.BadParameter):
        return Message("The command is not written correctly: {cause}", cause=error.message)
    parameter: Any = error.param
    if parameter is None:
        return error.message
    name, _ = parameter.get_help_record(error.ctx)
    if not error.message:
        return Message("{name} is missing.", name=name)
    wanted = error.message if isinstance(error.message, Message) else _what_is_wanted(parameter)
    return joined(COLON, [Message("The value of {name} is not valid", name=name), wanted])


def _what_is_wanted(parameter: Any) -> Message:
    if parameter.max is not None:
        return Message(
            "give a number from {least} to {most}", least=parameter.min, most=parameter.max
        )
    if parameter.min is not None:
        return Message("give a number of at least {least}", least=parameter.min)
    if parameter.bare_type() == "Path":
        return Message("check that the path is there, and whether a file or a folder is wanted")
    return Message("write it in the form that is shown")
