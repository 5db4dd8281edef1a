"""`import`: other tools' files to a package or, with --model, to a submission."""

from pathlib import Path
from typing import Annotated

import typer

from lesionscore.api.options import Naming, Reading
from lesionscore.cli import options
from lesionscore.cli.scoring import PANEL
from lesionscore.cli.shared_options import taking
from lesionscore.cli.terminal import print_notes, show
from lesionscore.errors import WrongUsage
from lesionscore.messages import Message

app = options.new_app()


@app.command("import", rich_help_panel=PANEL)
@taking(Reading, "reading")
@taking(Naming, "naming", panel=None)
def import_files(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[KIND] SOURCE",
            help=Message(
                "A folder, a file or a zip. Its kind is found from its content, or comes first: "
                "competition, masks, table, coco, yolo, voc, cvat, labelme, slicer, markups, "
                "rtstruct, dicom-seg, dicom-sr, monai or luna16."
            ),
        ),
    ],
    out: Annotated[
        Path, typer.Option(file_okay=False, help=Message("The folder to make it in."))
    ] = Path(),
    rules: options.RulesFolder = None,
    workers: options.Workers = None,
    *,
    naming: Naming,
    reading: Reading,
) -> None:
    """Turn other tools' files into a package or, with --model, into a submission."""
    from lesionscore import api

    *kinds, source = words
    if len(kinds) + ("kind" in reading) > 1:
        raise WrongUsage(Message("Give one folder or file, and at most one kind."))
    if kinds:
        reading["kind"] = kinds[0]
    imported = api.import_files(source, out=out, rules=rules, workers=workers, **naming, **reading)
    show(Message("Wrote {path}", path=imported.path))
    print_notes(
        [
            *imported.notes,
            *(Message("Invalid case: {problem}", problem=each) for each in imported.invalid_cases),
        ]
    )
