"""`retire`: stop scoring a model, or take back a package. Its data and history stay."""

from lesionscore.errors import WrongUsage
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.params import FILE, CurrentPackage, with_current


def retire(checkout: Checkout, name: str, reason: str | None = None) -> str:
    """`name` is a package's name, or the end of a result's path, such as team/model. Returns what happened."""
    said = ""

    def plan() -> tuple[Changes, str]:
        nonlocal said
        params, ledger = checkout.params, checkout.ledger
        for package in params.packages:
            if package.name == name:
                changes = ledger.appended(
                    "retirement",
                    track=package.track,
                    name=name,
                    sha256=package.sha256,
                    reason=reason,
                )
                earlier = [
                    CurrentPackage(entry["track"], entry["set"], entry["name"], entry["sha256"])
                    for entry in ledger.find("package", track=package.track, set=package.set)
                    if all(
                        retired["id"] < entry["id"]
                        for retired in ledger.find("retirement", sha256=entry["sha256"])
                    )
                ][-1:]
                said = f"Retired {name}. " + (
                    f"{earlier[0].name} is current again."
                    if earlier
                    else "Its set now has no package."
                )
                kept = [other for other in params.packages if other != package]
                return changes | {
                    FILE: with_current(checkout.root, packages=kept + earlier)
                }, f"Retire {name}"
        models = [
            entry
            for entry in params.submissions
            if f"/results/{entry.unit}".endswith("/" + name.strip("/"))
        ]
        if len(models) != 1:
            choices = [entry.unit for entry in models] or [
                *(entry.name for entry in params.packages),
                *(entry.unit for entry in params.submissions),
            ]
            raise WrongUsage(
                "\n  ".join(
                    [f"{name!r} does not name one current package or model. Choose from:", *choices]
                )
            )
        said = f"Retired {models[0].unit}."
        changes = ledger.appended(
            "retirement",
            track=models[0].track,
            name=models[0].unit,
            sha256=models[0].sha256,
            reason=reason,
        )
        kept_models = [entry for entry in params.submissions if entry != models[0]]
        return changes | {
            FILE: with_current(checkout.root, submissions=kept_models)
        }, f"Retire {models[0].unit}"

    with checkout.locked():
        checkout.publish(plan)
    return said
