"""`retire`: stop scoring a model, or take back a package. Its data and history stay."""

from dataclasses import dataclass

from lesionscore.errors import WrongUsage
from lesionscore.messages import SEMICOLON, Message, joined
from lesionscore.repository.alerts.delivering import deliver_alerts
from lesionscore.repository.intake import overrides
from lesionscore.repository.storage.entries import Retirement
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.layout import PARAMS, RESULTS
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.params import CurrentPackage, CurrentSubmission, with_current
from lesionscore.repository.syncing.checkout import Checkout


@dataclass
class Retired:
    """What `retire` removed, and what became current in its place."""

    name: str = ""
    is_package: bool = False
    current_again: str | None = None  # the package that stood before a retired one


def names(full_name: str, typed: str) -> bool:
    """Whether a user's text is the end of a path.

    >>> names("test/t1-lung_rules-v1_labels-v1", "t1-lung_rules-v1_labels-v1"), names("a/bc", "c")
    (True, False)
    """
    return f"/{RESULTS}/{full_name}".endswith("/" + typed.strip("/"))


def not_one(typed: str, what: str, matches: list[str], everything: list[str]) -> WrongUsage:
    """The error for a name that fits nothing, or too much."""
    first_line = Message("{typed!r} does not name one {what}. Choose from:", typed=typed, what=what)
    return WrongUsage(joined("\n  ", [first_line, *(matches or everything)]))


def successor(ledger: Ledger, package: CurrentPackage) -> list[CurrentPackage]:
    """The package that is current once this one is gone, if there is one."""
    standing = ledger.standing_packages(track=package.track, set=package.set)
    return [CurrentPackage.of(pushed) for pushed in standing if pushed.name != package.name][-1:]


def retire(checkout: Checkout, name: str, reason: str | None = None) -> Retired:
    """Retire a package by its name or set/name, or a model by the end of its path."""
    retired = Retired()
    with checkout.locked():
        checkout.publish(lambda: _plan(checkout, name, (reason or "").strip() or None, retired))
        deliver_alerts(checkout)
    return retired


def _plan(
    checkout: Checkout, name: str, reason: str | None, retired: Retired
) -> tuple[Changes, str]:
    params = checkout.params
    ledger = checkout.ledger
    current: dict[str, CurrentPackage | CurrentSubmission] = {
        **{f"{entry.set}/{entry.name}": entry for entry in params.packages},
        **{entry.result_path: entry for entry in params.submissions},
    }
    matches = [full_name for full_name in current if names(full_name, name)]
    if len(matches) != 1:
        raise not_one(name, Message("current package or model"), matches, list(current))
    entry = current[matches[0]]
    causes = overrides.of_removing(checkout, entry)
    if causes and not reason:
        raise WrongUsage(
            Message(
                "To retire it, record why with --reason: {causes}.",
                causes=joined(SEMICOLON, causes.values()),
            )
        )
    if isinstance(entry, CurrentPackage):
        earlier = successor(ledger, entry)
        retired.name = entry.name
        retired.is_package = True
        retired.current_again = earlier[0].name if earlier else None
        if earlier:
            causes["older_labels"] = ""
        others = [other for other in params.packages if other != entry]
        text = with_current(checkout.root, packages=others + earlier)
    else:
        retired.name = entry.result_path
        models = [other for other in params.submissions if other != entry]
        text = with_current(checkout.root, submissions=models)
    record = Retirement(
        track=entry.track,
        name=retired.name,
        sha256=entry.sha256,
        reason=reason,
        overrides=list(causes),
        team=entry.team if isinstance(entry, CurrentSubmission) else "",
        by_manager=checkout.is_managers,
    )
    unlisted = checkout.versions.changes(checkout.versions.editable().without(entry.path))
    return {PARAMS: text, **unlisted, **ledger.appended(record)}, f"Retire {retired.name}"
