"""A layout file: where another program's per-case JSON keeps each of our values."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

import msgspec

from lesionscore.errors import refusal
from lesionscore.formats.documents import read_yaml
from lesionscore.installation import TEMPLATE
from lesionscore.messages import Message

FORMAT = 1
FOLDER = "layouts"
OWN_FILE = "layout.yaml"  # in a stored submission: the layout that it was pushed under
STEP = re.compile(r"(?P<key>[^.\[\]]+)(?:\[(?P<where>[^.\[\]=]+)=(?P<is>[^.\[\]]+)\])?")
FieldPath = Annotated[str, msgspec.Meta(min_length=1)]


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One field of the file, and how its value is read."""

    path: FieldPath
    out_of: Annotated[float, msgspec.Meta(gt=0)] | None = None
    call: str | None = None  # the inner key of the class that was called
    probabilities: str | None = None  # the inner key of each class's probability
    confidence: str | None = None  # the inner key of a binary call's confidence
    without_prefix: str = ""
    order: str | None = None  # the names of a list's items, or of an object's keys
    listed_in: str | None = None  # for a mask: the list that must name each file once

    @property
    def inner_keys(self) -> dict[str, str]:
        """The keys that are read inside the field, by their roles."""
        roles = ("call", "probabilities", "confidence")
        return {role: getattr(self, role) for role in roles if getattr(self, role)}


Sources = FieldPath | Source | list[FieldPath | Source]  # of several, the first that is there


def sources_of(written: Sources) -> list[Source]:
    """An entry of the file, in its fullest form."""
    listed = written if isinstance(written, list) else [written]
    return [Source(each) if isinstance(each, str) else each for each in listed]


class Layout(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The paths of a case's values, of its list of findings, and of each finding's values."""

    format: Annotated[int, msgspec.Meta(ge=1, le=FORMAT)]
    version: int
    case: dict[str, Sources]
    findings: FieldPath
    finding: dict[str, Sources]
    ignore: list[FieldPath] = []

    def __post_init__(self) -> None:
        for part, key in ((self.case, "case_id"), (self.finding, "lesion_id")):
            if key not in part:
                raise ValueError(Message("it gives no path for `{key}`", key=key))
        for path in [self.findings, *self.ignore, *(source.path for *_, source in self.sources())]:
            if not all(map(STEP.fullmatch, path.split("."))):
                raise ValueError(
                    Message(
                        "{path!r} is not a path such as Key.Inner or List[key=value].Key", path=path
                    )
                )

    def sources(self) -> Iterator[tuple[str, str, Source]]:
        """Each column with each of its sources, after the path of the object that holds it."""
        for holder, part in (("", self.case), (self.findings, self.finding)):
            for column, written in part.items():
                yield from ((holder, column, source) for source in sources_of(written))


def read_layout_file(path: Path, name: str) -> Layout:
    """Raises `Rejected` if the file cannot be used."""
    try:
        return msgspec.convert(read_yaml(path), Layout)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`")
        raise refusal(name, cause, Message("correct that entry; see docs/layouts.md")) from None


def layout_files(rules_folder: Path | None) -> dict[str, Path]:
    """Each track's file: the site's, which lies beside its rules, or else the released one."""
    folders = [TEMPLATE / FOLDER, *([rules_folder.parent / FOLDER] if rules_folder else [])]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def layout_for(track: str, files: Mapping[str, Path], rules_folder: Path | None) -> Layout | None:
    """The layout that a submission's files are read by, if its track has one."""
    if OWN_FILE in files:
        return read_layout_file(files[OWN_FILE], OWN_FILE)
    path = layout_files(rules_folder).get(track)
    return read_layout_file(path, f"{FOLDER}/{track}.yaml") if path else None
