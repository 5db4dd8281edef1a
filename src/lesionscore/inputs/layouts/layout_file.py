"""A layout file: where another program's per-case JSON keeps each of our values."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from lesionscore.errors import refusal
from lesionscore.formats.documents import read_yaml
from lesionscore.installation import TEMPLATE
from lesionscore.messages import Message

FORMAT = 2  # it adds what a strict check and an export need, and tracks without lesions
FOLDER = "layouts"
OWN_FILE = "layout.yaml"  # in a stored submission: the layout that it was pushed under
EARLIER = Path(__file__).with_name("format_1")  # for those that were stored without one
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
    # What a strict layout requires, and an export writes.
    type: Literal["boolean", "integer"] | None = None  # of the call
    plain: bool = False  # the call stands alone, without its object
    optional: bool = False
    when: dict[str, bool | str] = {}  # it applies only where these values are so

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
    strict: bool = False
    file: Annotated[str, msgspec.Meta(pattern=r"\{case\}.*\.json$")] = "{case}/prediction.json"
    sum_tolerance: Annotated[float, msgspec.Meta(ge=0)] = 0.01
    case: dict[str, Sources]
    findings: str = ""
    finding: dict[str, Sources] = {}
    structures: dict[str, Sources] = {}  # the masks of a whole case
    ignore: list[FieldPath] = []

    def __post_init__(self) -> None:
        needed = [(self.case, "case_id"), *[(self.finding, "lesion_id")] * bool(self.findings)]
        if self.finding and not self.findings:
            raise ValueError(Message("it gives no path for `{key}`", key="findings"))
        for part, key in needed:
            if key not in part:
                raise ValueError(Message("it gives no path for `{key}`", key=key))
        paths = [self.findings, *self.ignore, *(source.path for *_, source in self.sources())]
        for path in filter(None, paths):
            if not all(map(STEP.fullmatch, path.split("."))):
                raise ValueError(
                    Message(
                        "{path!r} is not a path such as Key.Inner or List[key=value].Key", path=path
                    )
                )

    def sources(self) -> Iterator[tuple[str, str, Source]]:
        """Each column with each of its sources, after the path of the object that holds it."""
        for holder, part in (("", self.case), ("", self.structures), (self.findings, self.finding)):
            for column, written in part.items():
                yield from ((holder, column, source) for source in sources_of(written))

    @property
    def telling_path(self) -> str:
        """What a file of this layout has, and one of another track's lacks."""
        paths = (source.path for *_, source in self.sources())
        return self.findings or next((path for path in paths if "." in path), "")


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


def layout_for(
    track: str, files: Mapping[str, Path], rules_folder: Path | None, *, is_stored: bool = False
) -> Layout | None:
    """The layout that a submission's files are read by, if its track has one."""
    if OWN_FILE in files:
        return read_layout_file(files[OWN_FILE], OWN_FILE)
    path = EARLIER / f"{track}.yaml" if is_stored else layout_files(rules_folder).get(track)
    return read_layout_file(path, f"{FOLDER}/{track}.yaml") if path and path.is_file() else None
