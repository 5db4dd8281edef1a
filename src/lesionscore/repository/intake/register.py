"""Preregistration: what was fixed before the test set was seen, and every departure from it."""

from datetime import date
from typing import Any

from lesionscore.errors import WrongUsage
from lesionscore.inputs.manifests import is_test
from lesionscore.repository.records.ledger import Entry, Ledger
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.git import Changes
from lesionscore.rules.loading import load_rules
from lesionscore.study.threshold import ThresholdRule

REGISTERED = (
    "rules",
    "rules_sha256",
    "penalties",
    "primary",
    "nulls",
    "guideline",
    "test_freeze",
    "threshold_rule",
)


def register(
    checkout: Checkout,
    track: str,
    version: str,
    guideline: str,
    test_freeze: date,
    rule: ThresholdRule,
    reason: str | None,
) -> Entry:
    """A later registration takes over, and is itself a departure, with its reason."""

    def plan() -> tuple[Changes, str]:
        ledger, rules = checkout.ledger, load_rules(track, version, checkout.root / "rules")
        fields = {
            "rules": version,
            "rules_sha256": rules.sha256,
            "penalties": {f"{edge.start} → {edge.end}": edge.miss for edge in rules.graph},
            **{key: rules.filled(rules.checklist[key]) for key in ("primary", "nulls")},
            "guideline": guideline,
            "test_freeze": test_freeze.isoformat(),
            "threshold_rule": str(rule),
        }
        earlier = ledger.last("registration", track=track)
        if earlier and all(earlier[key] == fields[key] for key in REGISTERED):
            return {}, ""
        if earlier and not reason:
            raise WrongUsage(
                f"{track} was registered on {earlier['time'][:10]}. An amendment needs --reason, "
                f"and the report will show it."
            )
        return ledger.appended(
            "registration", track=track, **fields, reason=reason
        ), f"Register {track}"

    with checkout.locked():
        checkout.publish(plan)
    return checkout.ledger.find("registration", track=track)[-1]


def departures(ledger: Ledger, scores: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Each departure's kind, and the facts to word it with."""
    source, track = scores["provenance"], scores["track"]
    registrations = ledger.find("registration", track=track)
    if not (registrations and source["versioned"]):
        return []
    registered = registrations[-1]
    found = [
        ("amended", {"time": entry["time"][:10], "reason": entry["reason"]})
        for entry in registrations[1:]
    ]
    for kind, key in (("rules", "rules_sha256"), ("guideline", "guideline")):
        if source[key] != registered[key]:
            found.append((kind, {"used": source[kind], "registered": registered[kind]}))
    if not is_test(source["set"]):
        return found
    pushed = ledger.find("package", sha256=source["package_sha256"])
    if pushed and pushed[0]["time"][:10] > registered["test_freeze"]:
        found.append(
            ("late_package", {"time": pushed[0]["time"][:10], "freeze": registered["test_freeze"]})
        )
    own = {"track": track, "team": source["team"], "model": source["model"]}
    runs = ledger.looks(**own, set=source["set"])
    if runs and runs[0]["id"] < registrations[0]["id"]:
        found.append(("early_run", {"time": runs[0]["time"][:10]}))
    # A choice made after the model's first look at the test set does not count.
    choices = ledger.find("threshold", **own, rule=registered["threshold_rule"])
    chosen = next(
        (choice for choice in reversed(choices) if not runs or choice["id"] < runs[0]["id"]), None
    )
    if "tp" in scores["counts"] and (chosen is None or chosen["threshold"] != source["threshold"]):
        found.append(
            (
                "threshold",
                {
                    "used": source["threshold"],
                    "chosen": chosen and chosen["threshold"],
                    "rule": registered["threshold_rule"],
                },
            )
        )
    return found
