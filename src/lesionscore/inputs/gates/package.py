"""The gates that an annotation package must pass. Every problem is listed at once."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from lesionscore.errors import Problem, Problems, Rejected, refusal
from lesionscore.execution import Runner
from lesionscore.formats.files import composed, file_hashes, listing
from lesionscore.inputs.contents import Package, file_table
from lesionscore.inputs.gates.package_tables import with_tables
from lesionscore.inputs.gates.sealing import seal_problems, write_seal
from lesionscore.inputs.manifests import (
    PACKAGE_FILE,
    SAYS_TEST,
    PackageManifest,
    PackageName,
    as_manifest,
    parse_name,
    read_fields,
    refuse_misnamed,
    unit_problems,
)
from lesionscore.inputs.tables.folders import Folder
from lesionscore.language import ENGLISH, Words
from lesionscore.messages import Message
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import Rulebook


def seal_package(root: Path, runner: Runner, rulebook: Rulebook, say: Words = ENGLISH) -> Package:
    """Check a package, then write its checklist and hashes."""
    package = read_package(root, runner, rulebook, sealed=False)
    write_seal(root, package.manifest, package.rules, say)
    return package


def read_package(
    root: Path, runner: Runner, rules: Rulebook | Track, *, sealed: bool = True
) -> Package:
    """Run every gate. Given a track in place of a rulebook, it reads the tables by that one."""
    if root.parent.name == "readers":
        cause = Message("a reader's version is never the reference")
        raise refusal(root.name, cause, Message("give the package itself"), code="policy")
    problems = Problems()
    files = listing(root)
    hashes = file_hashes(files)
    name = manifest = track = None
    with problems.gathering():
        name = parse_name(root.name)
    with problems.gathering():
        if PACKAGE_FILE not in files:
            refuse_misnamed(files)
            fix = Message("add it; `lesionscore template TRACK` writes one")
            raise refusal(PACKAGE_FILE, Message("it is missing"), fix)
        manifest = as_manifest(read_fields(files[PACKAGE_FILE]), PackageManifest, PACKAGE_FILE)
        track = rules if isinstance(rules, Track) else rules.track(manifest.track, manifest.rules)
    if name and manifest:
        problems += _name_problems(name, manifest, track)
    if sealed:
        problems += seal_problems(files, hashes, track.rules if track else None)
    if manifest and track:
        problems += unit_problems(manifest, track.units, PACKAGE_FILE)
        with problems.gathering():
            package = Package(
                root=root,
                files=file_table(root, files, hashes),
                name=composed(root.name),
                manifest=manifest,
                rules=track.rules,
                cases=pl.DataFrame(),
                lesions=pl.DataFrame(),
            )
            package = with_tables(
                package, Folder(files, manifest.encoding), runner, is_new=not sealed
            )
            if not problems:
                return package
    raise Rejected(problems)


def _name_problems(
    name: PackageName, manifest: PackageManifest, track: Track | None
) -> list[Problem]:
    problems = []
    for key in ("track", "rules", "labels"):
        if getattr(name, key) != getattr(manifest, key):
            cause = Message(
                "it says {key} {value}, but the name says {other_value}",
                key=key,
                value=getattr(manifest, key),
                other_value=getattr(name, key),
            )
            fix = Message("make them agree, then seal again")
            problems.append(Problem("rule_mismatch", PACKAGE_FILE, cause, fix))
    if track and name.track == track.name and name.folder != track.rules.folder:
        cause = Message("the name has another number than the task")
        fix = Message("begin it with {folder}", folder=track.rules.folder)
        problems.append(Problem("rule_mismatch", str(name), cause, fix))
    if manifest.split != "test" and SAYS_TEST.search(name.suffix or ""):
        cause = Message(
            "the name says test, but `split: validation` would hand these labels to every team"
        )
        fix = Message("write `split: test`, or choose another suffix")
        problems.append(Problem("policy", PACKAGE_FILE, cause, fix))
    return problems


def read_reader(package: Package, reader: str, runner: Runner) -> Package:
    """One reader's lesions and masks in place of the reference's. It is for agreement only."""
    prefix = f"readers/{reader}/"
    files = {
        name.removeprefix(prefix): file
        for name, file in package.files.items()
        if name.startswith(prefix)
    }
    paths = {name: package.root / file.path for name, file in files.items()}
    blank = replace(package, files=files, decoded={}, notes=[])
    try:
        return with_tables(blank, Folder(paths, package.manifest.encoding), runner, is_reader=True)
    except Rejected as rejected:
        problems = (replace(problem, file=prefix + problem.file) for problem in rejected.problems)
        raise Rejected(problems) from None
