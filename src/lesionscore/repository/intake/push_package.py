"""What a package must meet to be pushed, and what its push records."""

from collections.abc import Iterator

import msgspec

from lesionscore.errors import Problem, Problems, Rejected, refusal
from lesionscore.formats.portable_names import name_problems
from lesionscore.inputs.contents import Package
from lesionscore.inputs.gates import format_files
from lesionscore.inputs.gates.package import read_package
from lesionscore.inputs.manifests import is_test
from lesionscore.messages import Message
from lesionscore.repository.acceptance import inventory, policy
from lesionscore.repository.intake import overrides, review_drafts
from lesionscore.repository.intake.splits import split_problems
from lesionscore.repository.intake.staging import Staging
from lesionscore.repository.storage.entries import PackagePushed, Retirement
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.layout import PARAMS
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.params import CurrentPackage, with_current


def push_package(staging: Staging) -> None:
    """Check and publish the staged package. The outcome is left in `staging.pushed`."""
    checkout = staging.checkout
    try:
        package = read_package(staging.copy, staging.runner, checkout.rulebook)
    except Rejected as rejected:
        facts = inventory.facts_of(staging.copy, checkout.rulebook)
        row = inventory.row_of(facts, None, rejected.problems, None)
        (verdict,) = policy.judge(checkout.root, [row])
        raise Rejected(policy.joined(rejected.problems, verdict)) from None
    staging.refuse_if_erased(package.sha256)
    # A version that 0.1.0 stored with other files in it keeps its hash.
    if not checkout.ledger.find(PackagePushed, sha256=package.sha256):
        package = staging.with_only(package, format_files.of_package(package))
    entry = CurrentPackage(package.rules.track, package.set, package.name, package.sha256)
    staging.pushed.path = entry.path
    staging.pushed.sha256 = entry.sha256
    staging.pushed.title = Message("{entry} for the {set} set", entry=entry.name, set=entry.set)
    staging.pushed.notes = package.notes
    if staging.trial:
        staging.trial.package = package
    staging.take_place(f"{entry.track}/{entry.set}")
    checkout.publish(lambda: _plan_package(staging, package, entry))


def _plan_package(staging: Staging, package: Package, entry: CurrentPackage) -> tuple[Changes, str]:
    checkout = staging.checkout
    params = checkout.params
    ledger = checkout.ledger
    staging.refuse_if_erased(entry.sha256)
    if entry in params.packages and entry in map(CurrentPackage.of, ledger.stored_packages()):
        staging.pushed.is_new = False
        return staging.stored(entry.path, []), f"Store {entry.name} again"

    current = params.package(entry.track, entry.set)
    causes = overrides.Causes()
    reason = staging.reason
    base = staging.sender and staging.sender.drafted_from
    if base and not (current and current.sha256 == base):
        cause = Message("the labels have changed since this draft was made")
        raise refusal(
            entry.name, cause, Message("make the draft again, or a new queue"), code="policy"
        )
    if current and current != entry:
        causes |= overrides.of_removing(checkout, current)
        causes |= overrides.of_going_back(checkout, entry, current)
    problems = Problems(_immutability_problems(ledger, entry, package))
    if current and (note := review_drafts.own_note(checkout, package, current)):
        problems += review_drafts.draft_problems(checkout, package, current, note)
        reason = reason or review_drafts.REASON
    retired = ledger.last(Retirement, sha256=entry.sha256)
    if retired and overrides.is_by_manager(retired) and not staging.is_by_manager:
        problems.append(
            Problem(
                "policy",
                entry.name,
                Message("a manager has retired it"),
                Message("ask a manager to send it"),
            )
        )
    problems += split_problems(staging, package, causes)
    if not staging.reason:
        fix = Message("if you mean it, record why with --reason")
        problems += [Problem("policy", entry.name, cause, fix) for cause in causes.values()]
    figures = inventory.figures_of(package)
    facts = inventory.facts_of(staging.copy, checkout.rulebook)
    previous = inventory.with_hidden_figures(checkout, inventory.previous_version(ledger, entry))
    row = inventory.row_of(facts, figures, problems, previous)
    problems += policy.judge(checkout.root, [row])[0]
    problems.raise_any()

    kept = [other for other in params.packages if other != current]
    pushed = PackagePushed(
        **msgspec.structs.asdict(entry),
        rules=package.rules.version,
        rules_sha256=package.rules.sha256,
        guideline=package.manifest.guideline,
        figures=figures.of_hidden_set() if is_test(entry.set) else figures,
        reason=reason,
        overrides=list(causes),
    )
    changes = {
        **staging.stored(entry.path, []),
        PARAMS: with_current(checkout.root, packages=[*kept, entry]),
        **ledger.appended(pushed),
    }
    if is_test(entry.set) and not staging.trial:
        inventory.keep_hidden_figures(checkout, entry.sha256, figures)
    return changes, f"Push {entry.name}"


def _immutability_problems(
    ledger: Ledger, entry: CurrentPackage, package: Package
) -> Iterator[Problem]:
    for pushed in ledger.find(PackagePushed, set=entry.set, name=entry.name):
        if ledger.content_now(pushed) != entry.sha256:
            cause = Message(
                "this version of the {set} set is already published with other content",
                set=pushed.set,
            )
            yield Problem(
                "policy", entry.name, cause, Message("seal this under a new label version")
            )
    of_track = ledger.find(PackagePushed, track=entry.track)
    yield from name_problems(entry.name, "set", entry.set, (pushed.set for pushed in of_track))
    names = (pushed.name for pushed in of_track if pushed.set == entry.set)
    yield from name_problems(entry.name, "package", entry.name, names)
    rules = package.rules
    if any(each.rules == rules.version and each.rules_sha256 != rules.sha256 for each in of_track):
        cause = Message("it has changed since a package was published under it")
        fix = Message("restore it, and put the change in a new version")
        yield Problem("rule_mismatch", f"rules/{rules.track}/{rules.version}.yaml", cause, fix)
