"""Finding and reading rule files: `rules/<track>/<version>.yaml`."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import get_args

import msgspec

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.documents import MAX_YAML_BYTES, parse_yaml
from lesionscore.formats.files import read_bytes
from lesionscore.installation import TEMPLATE, repository_around
from lesionscore.messages import Message, joined
from lesionscore.rules.checks import faults
from lesionscore.rules.defaults import with_defaults
from lesionscore.rules.model import FORMAT, FORMAT_WITHOUT_FINDINGS, Attribute, Edge, Rules, Setting
from lesionscore.rules.names import BUILT_IN, TRACK_NAME, VERSION
from lesionscore.rules.task import CLASS, Hit, Matching

RELEASED = TEMPLATE / "rules"


def site_rules(*places: Path) -> Path | None:
    """The `rules` folder of the repository around the first place that lies in one."""
    roots = filter(None, map(repository_around, places))
    return next((root / "rules" for root in roots), None)


def track_names(site: Path | None) -> list[str]:
    """The built-in tracks, then the site's own tasks."""
    declared = {path.parent.name for path in site.glob("*/*.yaml")} if site else set()
    return [*BUILT_IN, *sorted(declared - BUILT_IN.keys())]


def released_rules(track: str) -> Rules | None:
    """A built-in track's v1. Any other track has none."""
    if track not in BUILT_IN:
        return None
    return parse_rules((RELEASED / track / "v1.yaml").read_bytes(), f"rules/{track}/v1.yaml")


def load_rules(track: str, version: str, site: Path | None = None) -> Rules:
    """A site's rule file or a released one. A site's copy of a released version must equal it."""
    name = f"rules/{track}/{version}.yaml"
    is_safe = re.fullmatch(TRACK_NAME, track) and re.fullmatch(VERSION, version)
    folders = (site, RELEASED) if track in BUILT_IN else (site,)
    paths = [folder / track / f"{version}.yaml" for folder in folders if folder]
    paths = [path for path in paths if is_safe and path.is_file()]
    if not paths:
        raise refusal(name, *_absence(track, site), code="rule_mismatch")
    rules, *copies = (parse_rules(read_bytes(path, MAX_YAML_BYTES), name) for path in paths)
    if (rules.track, rules.version) != (track, version):
        cause = Message("it says it is {track} {version}", track=rules.track, version=rules.version)
        fix = Message("set `track: {track}` and `version: {version}`", track=track, version=version)
        raise refusal(name, cause, fix, code="rule_mismatch")
    if copies and copies[0].sha256 != rules.sha256:
        cause = Message("it differs from the released file of that version")
        fix = Message("restore it, and put the change in a new version")
        raise refusal(name, cause, fix, code="rule_mismatch")
    return completed(rules)


def completed(rules: Rules) -> Rules:
    """Parsed rules with their defaults, once they have passed the checks of every track."""
    released = released_rules(rules.track)
    rules = with_defaults(rules, released)
    found = faults(rules, released)
    Problems(Problem("rule_mismatch", rules.file, cause, fix) for cause, fix in found).raise_any()
    return rules


def _absence(track: str, site: Path | None) -> tuple[str, str]:
    outside = Message("outside a repository, name its rules folder with --rules")
    if track in track_names(site):
        return (
            Message("there is no such rule file"),
            Message("name an existing version, or add the file ({outside})", outside=outside),
        )
    fix = Message(
        "use one of {track_names}, or declare it with `lesionscore task`",
        track_names=", ".join(track_names(site)),
    )
    return Message("{track!r} is not a track", track=track), joined("", [fix, " (", outside, ")"])


@cache
def parse_rules(data: bytes, name: str) -> Rules:
    """A rule file as it is written, without defaults or checks."""
    document = parse_yaml(data, name)
    if isinstance(document, dict):
        if isinstance(stated := document.get("format"), int) and not 1 <= stated <= FORMAT:
            cause = Message(
                "its format is {stated}, and this release reads up to {format}",
                stated=stated,
                format=FORMAT,
            )
            raise refusal(name, cause, Message("upgrade lesionscore"), code="rule_mismatch")
        document.pop("stated_sha256", None)
    try:
        return msgspec.convert(document, Rules)
    except msgspec.ValidationError as error:
        fault = str(error).replace("`$.", "`")
        raise refusal(name, fault, _fix_of(fault), code="rule_mismatch") from None


def _fix_of(cause: str) -> str:
    """msgspec names the entry at fault, but not what it may hold."""
    if cause.startswith(r"Invalid enum value") or "`miss`" in cause:
        for entry in (Hit if "matching.hit" in cause else Attribute, Edge, Matching):
            for field in msgspec.structs.fields(entry):
                if re.search(rf"[.`]{field.encode_name}`", cause):
                    return Message(
                        "set `{field}` to one of {choices}",
                        field=field.encode_name,
                        choices=", ".join(_choices(field.type)),
                    )
    return Message("correct that entry")


def _choices(annotation: object) -> list[str]:
    if parts := get_args(annotation):
        return [choice for part in parts for choice in _choices(part)]
    return [str(annotation)] if isinstance(annotation, str | int) else []


def loose_mask_rules(
    labels: Sequence[int],
    groups: Mapping[str, Sequence[int]],
    tolerance: float,
    label_tolerances: Mapping[str, float] | None = None,
    costly_metrics: Sequence[str] = (),
) -> Rules:
    """The rules of `quick masks`: those of the `masks` track, with its options as their values."""
    options: dict[str, Setting] = {
        "labels": [float(label) for label in labels],
        "label_groups": {name: [*map(int, members)] for name, members in groups.items()},
        "nsd_tolerance_mm": float(tolerance),
    }
    if label_tolerances:
        options["label_tolerances_mm"] = {name: float(mm) for name, mm in label_tolerances.items()}
    if costly_metrics:
        options["costly_metrics"] = [*sorted(set(costly_metrics))]
    return load_rules("masks", "v1").with_values(options)


@cache
def protocol_rules(name: str, hit_rule: str) -> Rules:
    """The rules of a public protocol. Its numbers are another scorer's, so no file holds them."""
    checklist = {"matching": hit_rule}
    attributes = {CLASS: Attribute(kind="name")}
    return Rules(
        format=FORMAT_WITHOUT_FINDINGS,
        track=name,
        version=name,
        checklist=checklist,
        attributes=attributes,
    )
