"""The `validate` stage: a verdict on each current package and submission.

One rejection stops nothing else.
"""

import logging
from functools import partial
from pathlib import Path

import msgspec

from lesionscore.errors import Problem, Problems
from lesionscore.execution import Runner, content_key
from lesionscore.formats.documents import write_json
from lesionscore.inputs.contents import Submission
from lesionscore.inputs.manifests import is_test, parse_name
from lesionscore.messages import Message
from lesionscore.repository.acceptance import inventory, policy
from lesionscore.repository.intake import admitted
from lesionscore.repository.intake.delivery import Delivered
from lesionscore.repository.intake.splits import shared_patients
from lesionscore.repository.pipeline.each_model import ValidatedPackages, package_item
from lesionscore.repository.pipeline.fingerprint import Inputs, read_inputs
from lesionscore.repository.pipeline.stage_folder import Item, Job, StageFolder, runner_for
from lesionscore.repository.pipeline.terms import Terms
from lesionscore.repository.storage.layout import RULES
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.params import CurrentPackage, CurrentSubmission, load_params
from lesionscore.scoring.steps.align import check_delivery

log = logging.getLogger(__name__)
FACTS = "facts.json"


def run(root: Path) -> None:
    """Check each current package and submission, and store the verdicts."""
    params = load_params(root)
    inputs = read_inputs(root)
    suites = [path.read_bytes() for path in policy.suite_files(root)]
    stage = StageFolder(root, "validate", [inputs, suites])
    packages = ValidatedPackages(root)
    stage.index.retry = inputs.retry
    verdicts = dict[CurrentPackage, Item]()
    gated = dict[CurrentPackage, Item]()
    with runner_for(root, params) as runner:
        for entry in params.packages:
            if entry.path in inputs.setbacks:
                verdicts[entry] = Item(status="failed", error=inputs.setbacks[entry.path])
            elif found := inputs.found[entry.path]:
                gate = partial(_gate_package, root, entry, found)
                job = Job(package_item(entry), entry.path, _key_of(entry, inputs), gate)
                item = stage.make(job, runner)
                (verdicts if item.status == "failed" else gated)[entry] = item
    verdicts |= _apply_policy(root, stage, gated, inputs, packages)

    terms = inputs.terms or Terms()
    first_looks = {each.result_path: each for each in terms.first_looks}
    looks_left = dict(terms.looks_left)
    by_result = {submission.result_path: submission for submission in params.submissions}
    jobs = []
    with runner_for(root, params) as runner:
        for result_path in dict.fromkeys([*first_looks, *by_result]):
            submission = by_result[result_path]
            look = first_looks.get(result_path)
            package = params.package(submission.track, submission.set)
            delivered = inputs.found[submission.path]
            refusal = terms.refused.get(result_path)
            if look and looks_left[look.team] <= 0:
                refusal = look.refusal
            if package and submission.path in inputs.setbacks:
                item = Item(status="failed", error=inputs.setbacks[submission.path])
            elif not (package in verdicts and delivered):
                item = Item(status="absent")
            elif verdicts[package].status != "ready":
                item = verdicts[package]
            elif refusal:
                item = Item.verdict([refusal], "submission", submission.track, delivered)
            else:
                has_terms = is_test(submission.set) and inputs.terms is not None
                key = content_key(_key_of(package, inputs), submission, delivered, has_terms)
                gate_model = partial(
                    _gate_submission, root, submission, delivered, package, packages, bool(look)
                )
                job = Job(result_path, submission.path, key, gate_model)
                if not look:
                    jobs.append(job)
                    continue
                # Whether the next has a look left depends on this one.
                item = stage.make(job, runner)
                looks_left[look.team] -= item.status == "ready"
            stage.index.items[result_path] = item
        stage.make_all(jobs, runner, has_case_work=False)

    for entry, verdict in verdicts.items():
        if rejection := verdict.rejection:
            stage.index.rejected_packages.append(
                msgspec.structs.replace(rejection, name=entry.name)
            )
            log.info(
                Message(
                    "validate: {entry} is rejected ({codes})",
                    entry=entry.name,
                    codes=", ".join(rejection.codes),
                )
            )
            # These name no case, and may point to another package.
            for cause in {each.cause for each in verdict.problems if each.code == "policy"}:
                log.info("validate: " + cause)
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
    cause = Message("its files differ from those that were pushed")
    fix = Message("run `lesionscore pull` to restore them")
    return Problems([Problem("hash_mismatch", entry.path, cause, fix)])


def _gate_package(
    root: Path, entry: CurrentPackage, found: str, runner: Runner, folder: Path
) -> Item:
    from lesionscore.inputs.gates.package import read_package
    from lesionscore.scoring.examples.rule_cases import CheckedRulebook

    problems = _changed(entry, found)
    figures = None
    rulebook = CheckedRulebook(root / RULES)
    write_json(folder / FACTS, inventory.facts_of(root / entry.path, rulebook))
    with problems.gathering():
        package = read_package(root / entry.path, runner, rulebook)
        package.save(folder)
        figures = inventory.figures_of(package)
    item = Item.verdict(problems, "package", entry.track, found)
    item.figures = figures
    return item


def _apply_policy(
    root: Path,
    stage: StageFolder,
    items: dict[CurrentPackage, Item],
    inputs: Inputs,
    packages: ValidatedPackages,
) -> dict[CurrentPackage, Item]:
    ledger = Ledger.read(root)
    problems = {entry: list(item.problems) for entry, item in items.items()}
    readable = [entry for entry in items if not problems[entry]]
    for entry in (entry for entry in readable if is_test(entry.set)):
        of_its_track = [packages.load(other) for other in readable if other.track == entry.track]
        problems[entry] += shared_patients(packages.load(entry), of_its_track)

    rows = []
    for entry, item in items.items():
        stated = (stage.folder / package_item(entry) / FACTS).read_bytes()
        facts = msgspec.json.decode(stated, type=inventory.Facts)
        previous = inventory.previous_version(ledger, entry)
        if previous and inputs.terms and previous.sha256 in inputs.terms.figures:
            previous = msgspec.structs.replace(
                previous, figures=inputs.terms.figures[previous.sha256]
            )
        rows.append(inventory.row_of(facts, item.figures, problems[entry], previous))
    write_json(stage.folder / "inventory.json", rows)
    verdicts = {}
    for entry, failed in zip(items, policy.judge(root, rows), strict=True):
        every = (
            problems[entry] + failed
            if items[entry].figures
            else policy.joined(problems[entry], failed)
        )
        verdicts[entry] = Item.verdict(
            every, "package", entry.track, inputs.found[entry.path] or ""
        )
    return verdicts


def _gate_submission(
    root: Path,
    entry: CurrentSubmission,
    found: str,
    current: CurrentPackage,
    packages: ValidatedPackages,
    is_first_look: bool,
    runner: Runner,
    folder: Path,
) -> Item:
    """A first look at a test set must deliver enough (HID-3)."""
    problems = _changed(entry, found)
    source = root / entry.path
    if problems or not admitted.recall(root, current.sha256, found, folder):
        from lesionscore.inputs.gates.admission import admit
        from lesionscore.inputs.gates.submission import read_submission, submission_manifest

        package = packages.load(current)
        with problems.gathering():
            submission = read_submission(
                source, submission_manifest(source), package.track, is_stored=True
            )
            admit(submission, package, first_time=entry.pushed_for == current.sha256).save(folder)
    if is_first_look and not problems:
        with problems.gathering():
            pair = packages.load(current), Submission.load(folder, source)
            counted = check_delivery(*pair, runner)
            problems += Delivered(counted.cases, counted.missing, counted.invalid).problems()
    return Item.verdict(problems, "submission", entry.track, found)
