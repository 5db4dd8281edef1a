"""The help and the usage errors of the commands, in the language that was asked for."""

from typing import Any

from lesionscore.language import Words, requested_words

# Typer's own words, by the name under which it keeps each.
TYPER_WORDS = {
    "ARGUMENTS_PANEL_TITLE": "Arguments",
    "COMMANDS_PANEL_TITLE": "Commands",
    "OPTIONS_PANEL_TITLE": "Options",
    "ERRORS_PANEL_TITLE": "Error",
    "DEFAULT_STRING": "[default: {}]",
    "REQUIRED_LONG_STRING": "[required]",
    "RICH_HELP": "Try [blue]'{command_path} {help_option}'[/] for help.",
}
# They are listed so that the catalogue has them.
USAGE_ERRORS = (
    *("Missing argument {name}.", "Missing option {name}.", "No such option: {name}"),
    *("No such command {name}.", "Invalid value for {name}: {cause}", "Invalid value: {cause}"),
    *("Option {name} requires an argument.", "{value} is not one of {choices}."),
    *("{value} is not in the range {limits}.", "{value} is not a valid {kind}."),
    *("(Possible options: {names})", "file {path} is a directory."),
    "Input should be a valid integer, unable to parse string as an integer",
    *("Did you mean {name}?", "Path {path} does not exist.", "File {path} does not exist."),
    *("Directory {path} does not exist.",),
)


def translate_help(command: Any) -> None:
    """Translate a command of Typer's in place, with all the commands below it."""
    say = requested_words()
    if say.language == "en":
        return
    from rich.table import Table
    from typer import rich_utils

    for name, text in TYPER_WORDS.items():
        setattr(rich_utils, name, say(text))

    class FoldingTable(Table):
        """Chinese has no spaces to wrap at, so a long text would be cut off."""

        def add_row(self, *cells: Any, **options: Any) -> None:
            super().add_row(*cells, **options)
            for column in self.columns:
                column.overflow = "fold"

    vars(rich_utils)["Table"] = FoldingTable
    print_error = rich_utils.rich_format_error

    def print_translated(self: Any) -> None:
        message = say.retold(self.format_message())
        self.format_message = lambda: message
        print_error(self)

    rich_utils.rich_format_error = print_translated
    _translate(command, say)


def _translate(command: Any, say: Words) -> None:
    find_help_option = command.get_help_option

    def help_option(context: Any) -> Any:
        if option := find_help_option(context):
            option.help = say("Show this message and exit.")
        return option

    command.get_help_option = help_option
    for part in (command, *command.params):
        for name in ("help", "rich_help_panel"):
            if isinstance(text := getattr(part, name, None), str):
                setattr(part, name, say.retold(say(text) if say(text) != text else _one_line(text)))
    for below in getattr(command, "commands", {}).values():
        _translate(below, say)


def _one_line(text: str) -> str:
    return " ".join(text.split())
