"""What a package must meet to be pushed, and what its push records."""

import msgspec

from lesionscore.errors import Problem, Problems
from lesionscore.packages.contents import Package
from lesionscore.packages.manifests import is_test
from lesionscore.packages.package import read_package
from lesionscore.repository import policy
from lesionscore.repository.git import Changes
from lesionscore.repository.params import FILE, CurrentPackage, with_current
from lesionscore.repository.staging import Pushed, Staging


def push_package(staging: Staging) -> None:
    package = read_package(staging.copy, staging.runner, staging.rules)
    entry = CurrentPackage(package.rules.track, package.set, package.name, package.sha256)
    staging.pushed = Pushed(entry.path, f"{entry.name} for the {entry.set} set", notes=package.notes)
    staging.checkout.publish(lambda: _plan_package(staging, package, entry))


def _plan_package(staging: Staging, package: Package, entry: CurrentPackage) -> tuple[Changes, str]:
    params, ledger, rules, figures = (
        staging.checkout.params,
        staging.checkout.ledger,
        package.rules,
        policy.figures_of(package),
    )
    problems = Problems()
    if any(pushed["sha256"] != entry.sha256 for pushed in ledger.find("package", name=entry.name)):
        problems.append(
            Problem(
                "policy",
                entry.name,
                "this version is already published with other content",
                "seal the change under a new label version",
            )
        )
    if any(
        pushed["rules_sha256"] != rules.sha256
        for pushed in ledger.find("package", track=entry.track, rules=rules.version)
    ):
        cause = "it has changed since a package was published under it"
        problems.append(
            Problem(
                "rule_mismatch",
                f"rules/{entry.track}/{rules.version}.yaml",
                cause,
                "restore it, and put the change in a new version",
            )
        )
    if package.cases["patient_id"].is_not_null().any():
        others = [
            other
            for other in params.packages
            if other.track == entry.track and is_test(other.set) != is_test(entry.set)
        ]
        problems += policy.shared_patients(package, list(filter(None, map(staging.current_package, others))))
    row = policy.inventory_row(entry, figures, problems, policy.previous_version(ledger, entry))
    problems += policy.judge(staging.checkout.root, [row])[0]
    problems.raise_any()
    changes = staging.stored(entry.path)
    if entry in params.packages and ledger.find("package", sha256=entry.sha256):
        staging.pushed.is_new = False
        return {}, ""
    kept = [other for other in params.packages if (other.track, other.set) != (entry.track, entry.set)]
    changes[FILE] = with_current(staging.checkout.root, packages=[*kept, entry])
    facts = {
        "rules": rules.version,
        "rules_sha256": rules.sha256,
        "guideline": package.manifest.guideline,
        "figures": figures,
    }
    return changes | ledger.appended("package", **msgspec.structs.asdict(entry), **facts), f"Push {entry.name}"
