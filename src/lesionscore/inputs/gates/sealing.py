"""A package's front page and hashes."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from lesionscore.errors import Problem
from lesionscore.formats.files import composed, file_hashes, listing, write_atomically
from lesionscore.inputs.manifests import PackageManifest
from lesionscore.language import ENGLISH, Words
from lesionscore.messages import Message
from lesionscore.rules.model import Rules
from lesionscore.rules.wording import checklist_lines

CHECKLIST = "CHECKLIST.md"
SUMS = "SHA256SUMS"
RESEAL = Message("restore the sealed files, or seal the change under a new label version")


def _title(rules: Rules) -> str:
    return Message("# {folder}, rules {version}", folder=rules.folder, version=rules.version)


def write_seal(folder: Path, manifest: PackageManifest, rules: Rules, say: Words = ENGLISH) -> None:
    """Write the package's checklist, and then the hashes of all its files."""
    lines = [
        _title(rules),
        "",
        *([f"**{say('Synthetic data. No patient is behind it.')}**", ""] * manifest.synthetic),
        say(
            "Labels {labels}, guideline {guideline}, {split} split, package format {format}.",
            labels=manifest.labels,
            guideline=manifest.guideline,
            split=say(manifest.split),
            format=manifest.format,
        ),
        "",
        *checklist_lines(rules, say),
        "",
        f"{say('Rule file')} SHA-256: `{rules.sha256}`",
    ]
    write_atomically(folder / CHECKLIST, "\n".join(lines) + "\n")
    write_sums(folder)


def write_sums(folder: Path) -> None:
    """Write the hashes of all the folder's files."""
    hashes = file_hashes(listing(folder))
    write_atomically(
        folder / SUMS,
        "".join(f"{digest}  {name}\n" for name, digest in hashes.items() if name != SUMS),
    )


def _lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        return file.read(2**27).decode("utf-8-sig", "replace").replace("\r\n", "\n").split("\n")


def sealed_hashes(sums: Path) -> dict[str, str]:
    """Each file's hash, as the seal gives it."""
    entries = (re.fullmatch(r"([0-9a-f]{64}) [ *](.+)", line) for line in _lines(sums))
    return {composed(entry[2]): entry[1] for entry in entries if entry and entry[2] != SUMS}


def stated_versions(checklist: Path) -> tuple[str | None, str | None, str | None]:
    """The track, the rule version and the rule file's hash that a front page states."""
    lines = _lines(checklist)
    title = re.fullmatch(r"# t\d+-(.+), rules (.+)", lines[0].strip())
    digest = re.search(r"SHA-256: `([0-9a-f]{64})`", "\n".join(lines))
    track, rules = title.groups() if title else (None, None)
    return track, rules, digest[1] if digest else None


def seal_problems(
    files: Mapping[str, Path], hashes: Mapping[str, str], rules: Rules | None
) -> Iterator[Problem]:
    """Each way in which a package differs from its seal, or lacks one."""
    if CHECKLIST not in files:
        yield Problem(
            "missing_checklist",
            CHECKLIST,
            Message("the package has no front page"),
            Message("run `lesionscore seal`"),
        )
    elif rules:
        lines = _lines(files[CHECKLIST])
        if lines[0].strip() != _title(rules):
            cause = Message(
                "it begins {lines!r}, but the package says {title}",
                lines=lines[0][:60],
                title=_title(rules)[2:],
            )
            yield Problem(
                "rule_mismatch",
                CHECKLIST,
                cause,
                Message("run `lesionscore seal` under the right rules"),
            )
        elif not any(rules.sha256 in line for line in lines):
            cause = Message(
                "the rule file {version} has changed since the package was sealed, or is another "
                "site's of that name",
                version=rules.version,
            )
            yield Problem(
                "rule_mismatch",
                CHECKLIST,
                cause,
                Message("restore the rule file, and put the change in a new version"),
            )
    if SUMS not in files:
        yield Problem(
            "hash_mismatch",
            SUMS,
            Message("the package is not sealed"),
            Message("run `lesionscore seal`"),
        )
        return
    sealed = sealed_hashes(files[SUMS])
    for name in sorted((sealed.keys() | hashes.keys()) - {SUMS}):
        if sealed.get(name) != hashes.get(name) and (name in hashes or name != CHECKLIST):
            if name not in sealed:
                change = Message("appeared")
            elif name not in hashes:
                change = Message("vanished")
            else:
                change = Message("changed")
            yield Problem(
                "hash_mismatch",
                name,
                Message("it has {change} since sealing", change=change),
                RESEAL,
            )
