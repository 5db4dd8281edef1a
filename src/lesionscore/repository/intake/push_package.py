"""What a package must meet to be pushed, and what its push records."""

from collections.abc import Iterator

import msgspec

from lesionscore.errors import Problem, Problems
from lesionscore.inputs.contents import Package
from lesionscore.inputs.manifests import is_test
from lesionscore.inputs.package import read_package
from lesionscore.repository.intake import policy
from lesionscore.repository.intake.staging import Pushed, Staging
from lesionscore.repository.records.entries import PackagePushed
from lesionscore.repository.records.ledger import Ledger
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.layout import PARAMS, tracked_for
from lesionscore.repository.storage.params import CurrentPackage, with_current


def push_package(staging: Staging) -> None:
    """Check and publish the staged package. The outcome is left in `staging.pushed`."""
    package = read_package(staging.copy, staging.runner, staging.checkout.rulebook)
    entry = CurrentPackage(package.rules.track, package.set, package.name, package.sha256)
    staging.pushed = Pushed(
        entry.path, f"{entry.name} for the {entry.set} set", notes=package.notes
    )
    staging.checkout.publish(lambda: _plan_package(staging, package, entry))


def _plan_package(staging: Staging, package: Package, entry: CurrentPackage) -> tuple[Changes, str]:
    params = staging.checkout.params
    ledger = staging.checkout.ledger
    rules = package.rules
    figures = policy.figures_of(package)
    problems = Problems(
        [*_immutability_problems(ledger, entry, package), *_split_problems(staging, package)]
    )
    row = policy.inventory_row(entry, figures, problems, policy.previous_version(ledger, entry))
    problems += policy.judge(staging.checkout.root, [row])[0]
    problems.raise_any()
    changes = staging.stored(entry.path)
    if entry in params.packages and ledger.find(PackagePushed, sha256=entry.sha256):
        staging.pushed.is_new = False
        return {}, ""
    kept = [
        other for other in params.packages if (other.track, other.set) != (entry.track, entry.set)
    ]
    changes[PARAMS] = with_current(staging.checkout.root, packages=[*kept, entry])
    pushed = PackagePushed(
        **msgspec.structs.asdict(entry),
        rules=rules.version,
        rules_sha256=rules.sha256,
        guideline=package.manifest.guideline,
        figures=figures,
        reason=staging.reason,
    )
    return changes | ledger.appended(pushed), f"Push {entry.name}"


def _immutability_problems(
    ledger: Ledger, entry: CurrentPackage, package: Package
) -> Iterator[Problem]:
    for pushed in ledger.find(PackagePushed, name=entry.name):
        if pushed.sha256 != entry.sha256:
            cause = (
                f"this version is already published, for the {pushed.set} set, with other content"
            )
            yield Problem("policy", entry.name, cause, "seal this under a new label version")
    rules = package.rules
    if any(
        pushed.rules_sha256 != rules.sha256
        for pushed in ledger.find(PackagePushed, track=rules.track, rules=rules.version)
    ):
        cause = "it has changed since a package was published under it"
        fix = "restore it, and put the change in a new version"
        yield Problem("rule_mismatch", f"rules/{rules.track}/{rules.version}.yaml", cause, fix)


def _split_problems(staging: Staging, package: Package) -> Iterator[Problem]:
    """Teams keep every validation version ever published, so a test package must avoid them all."""
    if package.cases["patient_id"].is_null().all():
        return
    checkout = staging.checkout
    track = package.rules.track
    published = (
        CurrentPackage(track, pushed.set, pushed.name, pushed.sha256)
        for pushed in checkout.ledger.find(PackagePushed, track=track)
    )
    for other in dict.fromkeys(published if is_test(package.set) else checkout.params.packages):
        if other.track != track or is_test(other.set) == is_test(package.set):
            continue
        if checkout.store.reaches(tracked_for(other.path)):
            if other_package := staging.current_package(other):
                yield from policy.shared_patients(package, [other_package])
        elif not staging.reason:
            cause = (
                f"this clone cannot read the {other.set} set, "
                "so it cannot tell whether they share patients"
            )
            yield Problem(
                "policy",
                package.name,
                cause,
                "push from a clone with the hidden remote, or vouch for it with --reason",
            )
