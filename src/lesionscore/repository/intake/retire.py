"""`retire`: stop scoring a model, or take back a package. Its data and history stay."""

from dataclasses import dataclass

from lesionscore.errors import WrongUsage
from lesionscore.repository.records.entries import PackagePushed, Retirement
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.layout import PARAMS, RESULTS
from lesionscore.repository.storage.params import CurrentPackage, with_current


@dataclass
class Retired:
    """What `retire` removed, and what became current in its place."""

    name: str = ""
    is_package: bool = False
    current_again: str | None = None  # the package that stood before a retired one


def retire(checkout: Checkout, name: str, reason: str | None = None) -> Retired:
    """Retire a package by its name, or a model by the end of its path, such as team/model."""
    retired = Retired()

    def plan() -> tuple[Changes, str]:
        package = next((entry for entry in checkout.params.packages if entry.name == name), None)
        if package:
            changes = _without_package(checkout, package, reason, retired)
        else:
            changes = _without_model(checkout, name, reason, retired)
        return changes, f"Retire {retired.name}"

    with checkout.locked():
        checkout.publish(plan)
    return retired


def _without_package(
    checkout: Checkout, package: CurrentPackage, reason: str | None, retired: Retired
) -> Changes:
    ledger = checkout.ledger
    changes = ledger.appended(
        Retirement(track=package.track, name=package.name, sha256=package.sha256, reason=reason)
    )
    # A version that was pushed again after its retirement stands again.
    standing = [
        CurrentPackage(entry.track, entry.set, entry.name, entry.sha256)
        for entry in ledger.find(PackagePushed, track=package.track, set=package.set)
        if all(
            retirement.id < entry.id for retirement in ledger.find(Retirement, sha256=entry.sha256)
        )
    ]
    retired.name = package.name
    retired.is_package = True
    retired.current_again = standing[-1].name if standing else None
    others = [entry for entry in checkout.params.packages if entry != package]
    return changes | {PARAMS: with_current(checkout.root, packages=others + standing[-1:])}


def _without_model(checkout: Checkout, name: str, reason: str | None, retired: Retired) -> Changes:
    params = checkout.params
    ending = "/" + name.strip("/")
    models = [entry for entry in params.submissions if f"/{RESULTS}/{entry.unit}".endswith(ending)]
    if len(models) != 1:
        everything = [
            *(entry.name for entry in params.packages),
            *(entry.unit for entry in params.submissions),
        ]
        choices = [entry.unit for entry in models] or everything
        raise WrongUsage(
            "\n  ".join(
                [f"{name!r} does not name one current package or model. Choose from:", *choices]
            )
        )
    (model,) = models
    retired.name = model.unit
    changes = checkout.ledger.appended(
        Retirement(track=model.track, name=model.unit, sha256=model.sha256, reason=reason)
    )
    others = [entry for entry in params.submissions if entry != model]
    return changes | {PARAMS: with_current(checkout.root, submissions=others)}
