"""Package names, `package.yaml` and `submission.yaml`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.documents import as_model, read_yaml
from lesionscore.formats.files import composed
from lesionscore.rules.names import NUMBERS, folder_of

PACKAGE_FILE, SUBMISSION_FILE = "package.yaml", "submission.yaml"
FORMAT = 1
VERSION = r"v?\d[0-9A-Za-z.]*"
NAME = re.compile(
    rf"t(?P<number>\d+)-(?P<track>[a-z_]+?)_rules-(?P<rules>{VERSION})"
    r"_labels-(?P<labels>v?\d(?:[0-9A-Za-z.-]*[0-9A-Za-z])?)(?:_(?P<suffix>\w(?:[\w.-]{0,38}\w)?))?"
)
SAYS_TEST = re.compile(r"(?<![a-z])test(ing|set)?(?![a-z])|测试", re.IGNORECASE)
FOLDER_NAME = re.compile(r"\w(?:[\w .+-]{0,58}[\w+])?")
Units = Literal["mm", "px"]


class PackageManifest(msgspec.Struct, frozen=True, kw_only=True):
    track: str
    rules: str
    labels: str
    guideline: str
    split: Literal["validation", "test"]
    units: Units = "mm"
    encoding: str | None = None
    synthetic: bool = False
    format: int = FORMAT


class SubmissionManifest(msgspec.Struct, frozen=True, kw_only=True):
    track: str
    rules: str
    team: str
    model: str
    set: str = "validation"
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    checkpoint_sha256: str | None = None
    trained_at: str | None = None
    units: Units = "mm"
    encoding: str | None = None
    format: int = FORMAT


Manifest = TypeVar("Manifest", PackageManifest, SubmissionManifest)


@dataclass(frozen=True)
class PackageName:
    track: str
    rules: str
    labels: str
    suffix: str | None = None

    def __str__(self) -> str:
        name = f"{folder_of(self.track)}_rules-{self.rules}_labels-{self.labels}"
        return f"{name}_{self.suffix}" if self.suffix else name


def parse_name(name: str) -> PackageName:
    parts = NAME.fullmatch(composed(name))
    if not parts:
        raise refusal(
            name,
            "the name lacks the track number, track, rule version or label version",
            "name it like t1-lung_rules-v1_labels-v3, with an optional _suffix",
            code="unversioned_name",
        )
    if str(NUMBERS.get(parts["track"])) != parts["number"]:
        fix = f"begin it with one of {', '.join(map(folder_of, NUMBERS))}"
        raise refusal(
            name, "the name's track and number are not a known pair", fix, code="rule_mismatch"
        )
    return PackageName(parts["track"], parts["rules"], parts["labels"], parts["suffix"])


def set_of(name: str, split: str) -> str:
    parts = NAME.fullmatch(name)
    return f"{split}-{parts['suffix']}" if parts and parts["suffix"] else split


def is_test(set_name: str) -> bool:
    return set_name.partition("-")[0] == "test"


def refuse_misnamed(files: Iterable[str]) -> None:
    """Where the manifest is missing: Notepad's `.txt`, `.yml` or other capitals must not pass for its absence."""
    for name in files:
        found = re.fullmatch(r"(package|submission)\.ya?ml(\.txt)?", name.lower())
        if found and name not in (PACKAGE_FILE, SUBMISSION_FILE):
            raise refusal(
                name, "a manifest is not read under this name", f"rename it to {found[1]}.yaml"
            )


def read_fields(path: Path) -> dict[str, Any]:
    """A manifest's entries as typed, without the empty ones."""
    document = read_yaml(path, as_typed=True)
    if not isinstance(document, dict):
        raise refusal(
            path.name, "it is not a list of `key: value` lines", "use an ASCII colon and a space"
        )
    return {
        str(key).strip().lower(): composed(value).strip() if isinstance(value, str) else value
        for key, value in document.items()
        if value not in ("", "null", "~")
    }


def as_manifest(fields: dict[str, Any], model: type[Manifest], file: str) -> Manifest:
    import difflib

    known = msgspec.structs.fields(model)
    names = [field.name for field in known]
    problems = Problems(
        Problem("schema", file, f"`{field.name}` is missing", "add it")
        for field in known
        if field.required and field.name not in fields
    )
    # Notes of one's own are welcome, but a misspelt `threshold` would change the score unseen.
    for key in sorted(fields.keys() - set(names)):
        for meant in difflib.get_close_matches(key, names, 1, 0.8):
            problems.append(Problem("schema", file, f"`{key}` is not an entry", f"write `{meant}`"))
    problems.raise_any()
    if isinstance(fields.get("threshold"), str):
        fields = {**fields, "threshold": re.sub(r"^0?[.,](?=\d)", "0.", fields["threshold"])}
    manifest = as_model(fields, model, file)
    if manifest.format > FORMAT:
        raise refusal(
            file,
            f"its format is {manifest.format}, and this release reads {FORMAT}",
            "upgrade lesionscore",
        )
    if manifest.track not in NUMBERS:
        raise refusal(
            file,
            f"{manifest.track!r} is not a track",
            f"use one of {', '.join(NUMBERS)}",
            code="rule_mismatch",
        )
    if isinstance(manifest, SubmissionManifest):
        _check_submission(manifest, file)
    return manifest


def _check_submission(manifest: SubmissionManifest, file: str) -> None:
    fix = "use up to 60 letters of any script, digits, spaces and . + - _"
    problems = Problems(
        Problem("schema", file, f"{key} {getattr(manifest, key)!r} cannot name a folder", fix)
        for key in ("team", "model", "set")
        if not FOLDER_NAME.fullmatch(getattr(manifest, key))
    )
    if manifest.set.partition("-")[0] not in ("validation", "test"):
        problems.append(
            Problem(
                "schema",
                file,
                f"{manifest.set!r} is not a set",
                "write validation or test, with any -suffix",
            )
        )
    try:
        trained_at(manifest)
    except ValueError:
        fix = "write it as 2026-03-01 or 2026-03-01T08:00:00+08:00"
        problems.append(
            Problem("schema", file, f"trained_at {manifest.trained_at!r} is not a date", fix)
        )
    problems.raise_any()


def trained_at(manifest: SubmissionManifest) -> datetime | None:
    """A time without a zone is this machine's."""
    return (
        datetime.fromisoformat(manifest.trained_at).astimezone(UTC) if manifest.trained_at else None
    )
