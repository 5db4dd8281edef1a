"""The `validate` stage: a verdict on each current package and submission.

One rejection stops nothing else.
"""

import logging
from functools import partial
from pathlib import Path

from lesionscore.errors import Problem, Problems
from lesionscore.execution import Runner, content_key
from lesionscore.formats.documents import write_json
from lesionscore.inputs.manifests import is_test, parse_name
from lesionscore.repository.intake import policy
from lesionscore.repository.pipeline.each_model import ValidatedPackages, package_item, runner_for
from lesionscore.repository.pipeline.fingerprint import Inputs, read_inputs
from lesionscore.repository.pipeline.stage_folder import Item, StageFolder
from lesionscore.repository.records.ledger import Ledger
from lesionscore.repository.storage.layout import RULES
from lesionscore.repository.storage.params import CurrentPackage, CurrentSubmission, load_params

log = logging.getLogger(__name__)


def run(root: Path) -> None:
    """Check each current package and submission, and store the verdicts."""
    params, inputs = load_params(root), read_inputs(root)
    suites = [path.read_bytes() for path in policy.suite_files(root)]
    stage, packages = StageFolder(root, "validate", [inputs, suites]), ValidatedPackages(root)
    present = {entry: found for entry in params.packages if (found := inputs.found[entry.path])}
    with runner_for(root, params) as runner:
        for entry, found in present.items():
            gate = partial(_gate_package, root, entry, found, runner)
            stage.make(package_item(entry), _key_of(entry, inputs), gate)

    verdicts = _apply_policy(root, stage, present, packages)
    for submission in params.submissions:
        package, delivered = (
            params.package(submission.track, submission.set),
            inputs.found[submission.path],
        )
        if package in verdicts and verdicts[package].status != "ready":
            stage.index.items[submission.unit] = verdicts[package]
        elif package in verdicts and delivered:
            key = content_key(_key_of(package, inputs), submission, delivered)
            gate_model = partial(_gate_submission, root, submission, delivered, package, packages)
            stage.make(submission.unit, key, gate_model)
        else:
            stage.index.items[submission.unit] = Item(status="absent")
    for entry, verdict in verdicts.items():
        if verdict.rejection:
            stage.index.rejected_packages.append(verdict.rejection)
            log.info(
                "validate: %s is rejected (%s)", entry.name, ", ".join(verdict.rejection.codes)
            )
    stage.close()


def _key_of(entry: CurrentPackage, inputs: Inputs) -> str:
    """A package's verdict depends on its files, its rule file and that file's cases."""
    stem = f"{entry.track}/{parse_name(entry.name).rules}"
    rules = [inputs.rules.get(stem + suffix) for suffix in (".yaml", ".cases.csv", ".cases.xlsx")]
    return content_key(entry, inputs.found[entry.path], rules)


def _changed(entry: CurrentPackage | CurrentSubmission, found: str) -> Problems:
    """It also catches a package that was edited and sealed again."""
    if found == entry.sha256:
        return Problems()
    cause, fix = (
        "its files differ from those that were pushed",
        "run `lesionscore pull` to restore them",
    )
    return Problems([Problem("hash_mismatch", entry.path, cause, fix)])


def _gate_package(
    root: Path, entry: CurrentPackage, found: str, runner: Runner, folder: Path
) -> Item:
    from lesionscore.inputs.package import read_package
    from lesionscore.scoring.rule_cases import CheckedRulebook

    problems, figures = _changed(entry, found), None
    with problems.gathering():
        package = read_package(root / entry.path, runner, CheckedRulebook(root / RULES))
        package.save(folder)
        figures = policy.figures_of(package)
    item = Item.verdict(problems, "package", entry.track, found)
    item.figures = figures
    return item


def _apply_policy(
    root: Path, stage: StageFolder, present: dict[CurrentPackage, str], packages: ValidatedPackages
) -> dict[CurrentPackage, Item]:
    ledger = Ledger.read(root)
    items = {entry: stage.index.items[package_item(entry)] for entry in present}
    problems = {entry: list(item.problems) for entry, item in items.items()}
    readable = [entry for entry in present if not problems[entry]]
    for entry in (entry for entry in readable if is_test(entry.set)):
        of_its_track = [packages.load(other) for other in readable if other.track == entry.track]
        problems[entry] += policy.shared_patients(packages.load(entry), of_its_track)

    inventory = [
        policy.inventory_row(
            entry, item.figures, problems[entry], policy.previous_version(ledger, entry)
        )
        for entry, item in items.items()
    ]
    write_json(stage.folder / "inventory.json", inventory)
    # What the suite says of a package that could not be read would only be noise.
    return {
        entry: Item.verdict(problems[entry] or failed, "package", entry.track, present[entry])
        for entry, failed in zip(present, policy.judge(root, inventory), strict=True)
    }


def _gate_submission(
    root: Path,
    entry: CurrentSubmission,
    found: str,
    current: CurrentPackage,
    packages: ValidatedPackages,
    folder: Path,
) -> Item:
    from lesionscore.inputs.admission import admit
    from lesionscore.inputs.submission import read_submission, submission_manifest

    problems, package, source = _changed(entry, found), packages.load(current), root / entry.path
    with problems.gathering():
        submission = read_submission(source, submission_manifest(source), package.track)
        admit(submission, package, first_time=entry.pushed_for == current.sha256).save(folder)
    return Item.verdict(problems, "submission", entry.track, found)
