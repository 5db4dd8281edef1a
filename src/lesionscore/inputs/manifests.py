"""Package names, `package.yaml` and `submission.yaml`."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.documents import as_model, read_yaml
from lesionscore.formats.files import composed
from lesionscore.messages import Message
from lesionscore.rules.names import BUILT_IN, FIRST_TASK_NUMBER, TRACK_NAME, VERSION, folder_of
from lesionscore.rules.task import Units

PACKAGE_FILE = "package.yaml"
SUBMISSION_FILE = "submission.yaml"
# Format 2 adds `ignore_label`, `label_names`, and the masks track's `regions` and structures.
# It also has `has_images` and `thresholds`.
# A folder without them stays at format 1, which earlier releases read.
FORMAT = 2
UNVERSIONED = "unversioned"  # in place of a package's name, for plain files
NAME = re.compile(
    rf"t(?P<number>\d+)-(?P<track>{TRACK_NAME})_rules-(?P<rules>{VERSION})"
    r"_labels-(?P<labels>v?\d(?:[0-9A-Za-z.-]*[0-9A-Za-z])?)(?:_(?P<suffix>\w(?:[\w.-]{0,38}\w)?))?"
)
SET_NAME = re.compile(r"(validation|test)(-\w([\w.-]{0,38}\w)?)?")
SAYS_TEST = re.compile(r"(?<![a-z])test(ing|set)?(?![a-z])|测试", re.IGNORECASE)
FOLDER_NAME = re.compile(r"\w(?:[\w .+-]{0,58}[\w+])?")


class PackageManifest(msgspec.Struct, frozen=True, kw_only=True):
    """What a package says about itself in `package.yaml`."""

    track: str
    rules: str
    labels: str
    guideline: str
    split: Literal["validation", "test"]
    units: Units | None = None  # by default, the track's
    encoding: str | None = None
    synthetic: bool = False
    ignore_label: Annotated[int, msgspec.Meta(gt=0)] | None = None
    label_names: dict[int, str] = {}
    regions: dict[str, list[int]] = {}  # the masks track scores these, in place of each label
    left_out: list[str] = []  # the `case_digest` of each case that its import left out
    has_images: bool = False  # the cases table names each case's images (THY-10)
    format: int = 1


class SubmissionManifest(msgspec.Struct, frozen=True, kw_only=True):
    track: str
    rules: str
    team: str
    model: str
    set: str = "validation"
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    # Of single findings, on the scale of their scores. They come before `threshold`.
    thresholds: dict[str, Annotated[float, msgspec.Meta(ge=-1e300, le=1e300)]] = {}
    checkpoint_sha256: str | None = None
    trained_at: str | None = None
    units: Units | None = None  # by default, the track's
    encoding: str | None = None
    label_names: dict[int, str] = {}
    format: int = 1


Manifest = TypeVar("Manifest", PackageManifest, SubmissionManifest)


@dataclass(frozen=True)
class PackageName:
    """The parts of a name such as `t1-lung_rules-v1_labels-v3`."""

    track: str
    rules: str
    labels: str
    suffix: str | None = None
    number: int | None = None  # of a declared task

    @property
    def folder(self) -> str:
        return folder_of(self.track, self.number)

    def __str__(self) -> str:
        name = f"{self.folder}_rules-{self.rules}_labels-{self.labels}"
        return f"{name}_{self.suffix}" if self.suffix else name


def parse_name(name: str) -> PackageName:
    """Split a package's name into its parts. A wrong form or track number is rejected."""
    parts = NAME.fullmatch(composed(name))
    if not parts:
        raise refusal(
            name,
            Message("the name lacks the track number, track, rule version or label version"),
            Message("name it like t1-lung_rules-v1_labels-v3, with an optional _suffix"),
            code="unversioned_name",
        )
    track = parts["track"]
    number = int(parts["number"][:9])
    is_known = BUILT_IN[track] == number if track in BUILT_IN else number >= FIRST_TASK_NUMBER
    if not is_known or str(number) != parts["number"]:
        cause = Message("the name's track and number are not a known pair")
        fix = Message(
            "begin it with one of {built_in}, or with a task's own",
            built_in=", ".join(map(folder_of, BUILT_IN)),
        )
        raise refusal(name, cause, fix, code="rule_mismatch")
    task_number = None if track in BUILT_IN else number
    return PackageName(track, parts["rules"], parts["labels"], parts["suffix"], task_number)


def unit_problems(
    manifest: PackageManifest | SubmissionManifest, track_units: str, file: str
) -> list[Problem]:
    """Pixels can be scaled to mm, but a task in pixels has no spacing to go back with."""
    if manifest.units == "mm" and track_units == "px":
        cause = Message("it says `units: mm`, but the task is in pixels")
        return [
            Problem(
                "rule_mismatch", file, cause, Message("give pixel coordinates, and `units: px`")
            )
        ]
    return []


def set_of(name: str, split: str) -> str:
    """The set that a package is for: its split, and the suffix of its name if it has one."""
    parts = NAME.fullmatch(name)
    return f"{split}-{parts['suffix']}" if parts and parts["suffix"] else split


def is_test(set_name: str) -> bool:
    """Whether a set is a test set, with or without a suffix."""
    return set_name.partition("-")[0] == "test"


def refuse_misnamed(files: Iterable[str]) -> None:
    """A manifest under a slightly wrong name must not count as absent.

    Examples are Notepad's `.txt`, `.yml`, and other capital letters.
    """
    for name in files:
        found = re.fullmatch(r"(package|submission)\.ya?ml(\.txt)?", name.lower())
        if found and name not in (PACKAGE_FILE, SUBMISSION_FILE):
            raise refusal(
                name,
                Message("a manifest is not read under this name"),
                Message("rename it to {found}.yaml", found=found[1]),
            )


def read_fields(path: Path) -> dict[str, object]:
    """A manifest's entries as typed, without the empty ones."""
    document = read_yaml(path, as_typed=True)
    if not isinstance(document, dict):
        raise refusal(
            path.name,
            Message("it is not a list of `key: value` lines"),
            Message("use an ASCII colon and a space"),
        )
    return {
        str(key).strip().lower(): composed(value).strip() if isinstance(value, str) else value
        for key, value in document.items()
        if value not in ("", "null", "~")
    }


def as_manifest(fields: Mapping[str, object], model: type[Manifest], file: str) -> Manifest:
    """Check the fields and build a manifest. Missing or misspelt entries are rejected."""
    import difflib

    known = msgspec.structs.fields(model)
    names = [field.name for field in known]
    problems = Problems(
        Problem(
            "schema", file, Message("`{field}` is missing", field=field.name), Message("add it")
        )
        for field in known
        if field.required and field.name not in fields
    )
    # Notes of one's own are welcome, but a misspelt `threshold` would change the score unseen.
    for key in sorted(fields.keys() - set(names)):
        for meant in difflib.get_close_matches(key, names, 1, 0.8):
            problems.append(
                Problem(
                    "schema",
                    file,
                    Message("`{key}` is not an entry", key=key),
                    Message("write `{meant}`", meant=meant),
                )
            )
    problems.raise_any()
    if isinstance(threshold := fields.get("threshold"), str):
        fields = {**fields, "threshold": re.sub(r"^0?[.,](?=\d)", "0.", threshold)}
    manifest = as_model(fields, model, file)
    if manifest.format > FORMAT:
        raise refusal(
            file,
            Message(
                "its format is {format}, and this release reads {other_format}",
                format=manifest.format,
                other_format=FORMAT,
            ),
            Message("upgrade lesionscore"),
        )

    if isinstance(manifest, SubmissionManifest):
        _check_submission(manifest, file)
    return manifest


def _check_submission(manifest: SubmissionManifest, file: str) -> None:
    fix = Message("use up to 60 letters of any script, digits, spaces and . + - _")
    problems = Problems(
        Problem(
            "schema",
            file,
            Message("{key} {value!r} cannot name a folder", key=key, value=getattr(manifest, key)),
            fix,
        )
        for key in ("team", "model", "set")
        if not FOLDER_NAME.fullmatch(getattr(manifest, key))
    )
    if manifest.set.partition("-")[0] not in ("validation", "test"):
        problems.append(
            Problem(
                "schema",
                file,
                Message("{set!r} is not a set", set=manifest.set),
                Message("write validation or test, with any -suffix"),
            )
        )
    try:
        trained_at(manifest)
    except ValueError:
        fix = Message("write it as 2026-03-01 or 2026-03-01T08:00:00+08:00")
        problems.append(
            Problem(
                "schema",
                file,
                Message("trained_at {trained_at!r} is not a date", trained_at=manifest.trained_at),
                fix,
            )
        )
    problems.raise_any()


def trained_at(manifest: SubmissionManifest) -> datetime | None:
    """A time without a zone is this machine's."""
    return (
        datetime.fromisoformat(manifest.trained_at).astimezone(UTC) if manifest.trained_at else None
    )


def case_digest(case: str) -> str:
    """It tells a known id, and does not name it."""
    return hashlib.sha256(case.encode()).hexdigest()[:16]


def model_named_after(path: Path) -> str:
    """A name for the model of some files, where none is given.

    >>> model_named_after(Path("unet (final).v2.csv"))
    'unet_final'
    """
    return re.sub(r"[^\w-]+", "_", path.name.partition(".")[0]).strip("-_")[:60] or "model"
