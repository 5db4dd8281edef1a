"""Finding and loading rule files: `rules/<track>/<version>.yaml`."""

import re
from functools import cache
from pathlib import Path

import msgspec

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.documents import MAX_YAML_BYTES, parse_yaml
from lesionscore.formats.files import read_bytes
from lesionscore.installation import TEMPLATE
from lesionscore.rules.checks import faults
from lesionscore.rules.model import Rules

RELEASED = TEMPLATE / "rules"
VERSION = r"v?\d[0-9A-Za-z.]*"


def site_rules(*places: Path) -> Path | None:
    """The `rules` folder of the evaluation repository around the first place that has one."""
    for place in places:
        for folder in (place.resolve(), *place.resolve().parents):
            if (folder / "rules").is_dir() and (folder / "dvc.yaml").is_file():
                return folder / "rules"
    return None


def load_rules(track: str, version: str, site: Path | None = None) -> Rules:
    """A site's rule file or a released one. A site's copy of a released version must equal it."""
    name = f"rules/{track}/{version}.yaml"
    paths = [folder / track / f"{version}.yaml" for folder in (site, RELEASED) if folder]
    paths = [path for path in paths if re.fullmatch(VERSION, version) and path.is_file()]
    if not paths:
        fix = "name an existing version, or add the file to your repository (outside one, give --rules)"
        raise refusal(name, "there is no such rule file", fix, code="rule_mismatch")
    rules, *released = (parse_rules(read_bytes(path, MAX_YAML_BYTES), name) for path in paths)
    if (rules.track, rules.version) != (track, version):
        cause = f"it says it is {rules.track} {rules.version}"
        raise refusal(
            name, cause, f"set `track: {track}` and `version: {version}`", code="rule_mismatch"
        )
    if released and released[0].sha256 != rules.sha256:
        fix = "restore it, and put the change in a new version"
        raise refusal(
            name, "it differs from the released file of that version", fix, code="rule_mismatch"
        )
    first = parse_rules((RELEASED / track / "v1.yaml").read_bytes(), name)
    Problems(
        Problem("rule_mismatch", name, cause, fix) for cause, fix in faults(rules, first)
    ).raise_any()
    return rules


@cache
def parse_rules(data: bytes, name: str) -> Rules:
    try:
        return msgspec.convert(parse_yaml(data, name), Rules)
    except msgspec.ValidationError as error:
        fix = "give every entry its clause and status, and every edge a `miss` of zero, chance or excluded"
        raise refusal(name, str(error).replace("`$.", "`"), fix, code="rule_mismatch") from None
