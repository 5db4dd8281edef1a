"""The description of an organiser's annotations: a workbook's columns, and its masks' names."""

import re
from pathlib import Path
from typing import Annotated

import msgspec

from lesionscore.errors import WrongUsage
from lesionscore.formats.documents import as_model, read_yaml
from lesionscore.inputs.layouts.layout_file import FOLDER
from lesionscore.installation import TEMPLATE
from lesionscore.messages import Message

ANNOTATIONS = f"{FOLDER}/annotations"


class Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An unknown key is an error."""


class Skipped(Part, frozen=True):
    """The remark that marks a case which nobody annotated."""

    column: str
    ends_with: str


class Frames(Part, frozen=True):
    """The rows that are no lesions, and give a video's annotated frames."""

    rows: str
    column: str


class Labels(Part, frozen=True):
    """One attribute's column, and what its cells mean."""

    column: str
    values: dict[str, str] = {}
    numbered: bool = False


class Annotations(Part, frozen=True, kw_only=True):
    """`patient`, `image` and `lesion` are columns of the `sheet`."""

    format: Annotated[int, msgspec.Meta(ge=1, le=1)]
    sheet: str
    other_sheets: list[str] = []
    patient: str
    image: str
    lesion: str
    mask_file: str
    primary: str = ""
    skipped: Skipped | None = None
    frames: Frames | None = None
    no_label: list[str] = []
    attributes: dict[str, Labels] = {}

    def __post_init__(self) -> None:
        try:
            re.compile(self.frames.rows if self.frames else "")
            re.compile(self.mask_file).groupindex["lesion"]
        except (re.error, KeyError):
            raise ValueError(
                Message("a pattern is wrong, or `mask_file` lacks (?P<lesion>…)")
            ) from None


def annotation_files(rules_folder: Path | None) -> dict[str, Path]:
    """Each track's file: the site's, which lies beside its rules, or else the released one."""
    tops = [TEMPLATE, *([rules_folder.parent] if rules_folder else [])]
    return {path.stem: path for top in tops for path in sorted((top / ANNOTATIONS).glob("*.yaml"))}


def annotations_for(track: str, rules_folder: Path | None) -> Annotations:
    """Raises `WrongUsage` if nothing describes the track's."""
    name = f"{ANNOTATIONS}/{track}.yaml"
    if path := annotation_files(rules_folder).get(track):
        return as_model(read_yaml(path), Annotations, name)
    raise WrongUsage(
        Message(
            "The organiser's annotations for {track} are not known. Describe them in {name}.",
            track=track,
            name=name,
        )
    )
