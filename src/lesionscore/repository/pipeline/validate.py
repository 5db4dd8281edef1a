"""The `validate` stage: a verdict on each current package and submission. One rejection stops nothing else."""

import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import msgspec

from lesionscore.errors import Problem, Problems, Rejected
from lesionscore.execution import Runner, content_key
from lesionscore.formats.documents import write_json
from lesionscore.inputs.contents import Package
from lesionscore.inputs.manifests import is_test, parse_name
from lesionscore.repository.intake import policy
from lesionscore.repository.pipeline.stage_folder import Item, StageFolder
from lesionscore.repository.records.ledger import Ledger
from lesionscore.repository.storage.params import (
    CurrentPackage,
    CurrentSubmission,
    Params,
    load_params,
)


def runner_for(root: Path, params: Params) -> Runner:
    return Runner(
        params.execution.workers, params.execution.scheduler, root / ".lesionscore" / "cache"
    )


def package_loader(root: Path) -> Callable[[CurrentPackage], Package]:
    return cache(
        lambda entry: Package.load(
            root / "work" / "validate" / "packages" / entry.name, root / entry.path
        )
    )


def _changed(entry: CurrentPackage | CurrentSubmission, found: str) -> Problems:
    """Also catches a package that was edited and sealed again."""
    cause, fix = (
        "its files differ from those that were pushed",
        "run `lesionscore pull` to restore them",
    )
    return Problems(
        [Problem("hash_mismatch", entry.path, cause, fix)] if found != entry.sha256 else []
    )


def _verdict(problems: list[Problem], of: str, found: str) -> Item:
    if not problems:
        return {"status": "ready"}
    return {
        "status": "rejected",
        "of": of,
        "sha256": found,
        "codes": Rejected(problems).codes,
        "problems": msgspec.to_builtins(problems[:1000]),
    }


def validate(root: Path) -> None:
    params, inputs = load_params(root), json.loads((root / "work" / "inputs.json").read_bytes())
    suites = [path.read_bytes() for path in policy.suite_files(root)]
    stage, load = StageFolder(root, "validate", [inputs, suites]), package_loader(root)

    def key_of(entry: CurrentPackage | CurrentSubmission, version: str) -> str:
        return content_key(
            entry, inputs["found"][entry.path], inputs["rules"].get(f"{entry.track}/{version}.yaml")
        )

    present = [entry for entry in params.packages if inputs["found"][entry.path]]
    with runner_for(root, params) as runner:
        for entry in present:
            gate = partial(_gate_package, root, entry, inputs["found"][entry.path], runner)
            stage.make(f"packages/{entry.name}", key_of(entry, parse_name(entry.name).rules), gate)
    verdicts = _apply_policy(root, stage, present, load)
    for submission in params.submissions:
        package, found = (
            params.package(submission.track, submission.set),
            inputs["found"][submission.path],
        )
        if package and package.name in verdicts and verdicts[package.name]["status"] != "ready":
            stage.items[submission.unit] = verdicts[package.name]
        elif package and package.name in verdicts and found:
            key = content_key(stage.items[f"packages/{package.name}"]["key"], submission, found)
            stage.make(
                submission.unit,
                key,
                partial(_gate_submission, root, submission, found, package, load),
            )
        else:
            stage.items[submission.unit] = {"status": "absent"}
    for name, verdict in verdicts.items():
        stage.items[f"verdicts/{name}"] = verdict | {"track": parse_name(name).track}
        if verdict["status"] == "rejected":
            print(f"validate: {name} is rejected ({', '.join(verdict['codes'])})")
    stage.close()


def _gate_package(
    root: Path, entry: CurrentPackage, found: str, runner: Runner, folder: Path
) -> Item:
    from lesionscore.inputs.package import read_package

    problems, figures = _changed(entry, found), None
    with problems.gathering():
        package = read_package(root / entry.path, runner, root / "rules")
        package.save(folder)
        figures = policy.figures_of(package)
    return _verdict(problems, "package", found) | {"sha256": found, "figures": figures}


def _apply_policy(
    root: Path,
    stage: StageFolder,
    entries: list[CurrentPackage],
    load: Callable[[CurrentPackage], Package],
) -> dict[str, Item]:
    ledger, items = (
        Ledger.read(root),
        {entry: stage.items[f"packages/{entry.name}"] for entry in entries},
    )
    problems = {
        entry: msgspec.convert(item.get("problems", []), list[Problem])
        for entry, item in items.items()
    }
    readable = [entry for entry in entries if not problems[entry]]
    for entry in filter(lambda entry: is_test(entry.set), readable):
        problems[entry] += policy.shared_patients(
            load(entry), [load(other) for other in readable if other.track == entry.track]
        )
    inventory = [
        policy.inventory_row(
            entry, items[entry]["figures"], problems[entry], policy.previous_version(ledger, entry)
        )
        for entry in entries
    ]
    write_json(stage.folder / "inventory.json", inventory)
    failures = policy.judge(root, inventory)
    # What the suite says of a package that could not be read would only be noise.
    return {
        entry.name: _verdict(problems[entry] or own, "package", items[entry]["sha256"])
        for entry, own in zip(entries, failures, strict=True)
    }


def _gate_submission(
    root: Path,
    entry: CurrentSubmission,
    found: str,
    current: CurrentPackage,
    load: Callable[[CurrentPackage], Package],
    folder: Path,
) -> Item:
    from lesionscore.inputs.admission import admit
    from lesionscore.inputs.submission import read_submission, submission_manifest
    from lesionscore.tracks.registry import track_for

    problems, package = _changed(entry, found), load(current)
    with problems.gathering():
        submission = read_submission(
            root / entry.path, submission_manifest(root / entry.path), track_for(package.rules)
        )
        admit(submission, package, first_time=entry.pushed_for == current.sha256).save(folder)
    return _verdict(problems, "submission", found)
