"""`upgrade`: a repository's files and storage as this release lays them out, in one commit."""

import json

from lesionscore.errors import WrongUsage
from lesionscore.fingerprint import scorer_version
from lesionscore.formats.files import write_atomically
from lesionscore.messages import Message
from lesionscore.repository.alerts.delivering import deliver_alerts
from lesionscore.repository.operations.scaffold import lock_text, template_files
from lesionscore.repository.records.history import history
from lesionscore.repository.records.scorers import store_scorer
from lesionscore.repository.storage import approval, layout
from lesionscore.repository.storage.entries import SettingsPublished
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.journal import content_of
from lesionscore.repository.storage.params import with_scorer
from lesionscore.repository.syncing.checkout import Checkout


def upgrade(checkout: Checkout) -> dict[str, str]:
    """Refresh the template's files, and keep the site's edits.

    The installed scorer becomes the repository's. Returns what happened to each file that changed,
    and names each test set that an earlier release has exposed.
    """
    outcomes: dict[str, str] = {}

    def plan() -> tuple[Changes, str]:
        outcomes.clear()
        changes = _refreshed(checkout, outcomes)
        versions = checkout.versions
        catalog = versions.in_their_places(versions.editable())
        if versions.changes(catalog):
            outcomes["storage"] = Message("each team's data now lies under its own prefix")
        if checkout.params.scorer is None:
            outcomes.update(_exposed_sets(checkout))
        if checkout.params.scorer != scorer_version():
            params = (checkout.root / layout.PARAMS).read_bytes()
            changes[layout.PARAMS] = with_scorer(params, scorer_version())
            outcomes[layout.PARAMS] = Message(
                "the scorer is now {scorer_version}", scorer_version=scorer_version()
            )
            catalog = catalog.plus(store_scorer(checkout))
        if changes:
            record = SettingsPublished(files=sorted(changes), reason="upgrade")
            changes |= checkout.ledger.appended(record)
        changes |= versions.changes(catalog)
        return changes, "Upgrade the repository's files"

    with checkout.locked():
        # This takes in the team's changes, and refuses any of our own that are not published.
        checkout.publish(lambda: ({}, ""))
        if not checkout.is_managers and checkout.params.scorer != scorer_version():
            raise WrongUsage(
                Message(
                    "This would change the scorer of every team's results, and this clone lacks "
                    "the hidden remote. Ask a manager to run it."
                )
            )
        checkout.publishes_settings = True
        with approval.approving_own_change(checkout, outcomes.keys):
            checkout.publish(plan)
        deliver_alerts(checkout)
    return outcomes


def _exposed_sets(checkout: Checkout) -> dict[str, str]:
    """Releases before 0.3.0 put whole test results into Git, whose history cannot be cleaned."""
    teams: dict[str, set[str]] = {}
    for score in history(checkout.git):
        if score.place.board.is_test and any(each.n is not None for each in score.metrics.values()):
            teams.setdefault(score.place.board.path, set()).add(score.team or "")
    return {
        name: Message(
            "exposed to {exposed} by an earlier release; for a hidden test, use new cases",
            exposed=", ".join(sorted(exposed)),
        )
        for name, exposed in sorted(teams.items())
    }


def _refreshed(checkout: Checkout, outcomes: dict[str, str]) -> dict[str, bytes | None]:
    root = checkout.root
    new = template_files()
    lock = content_of(root / layout.TEMPLATE_LOCK)
    laid_down = (
        {name: text.encode() for name, text in json.loads(lock)["files"].items()} if lock else {}
    )
    changes: dict[str, bytes | None] = {}
    for name, text in new.items():
        ours = text.encode()
        theirs = content_of(root / name)
        base = laid_down.get(name)
        # A released rule file never changes, so one that is there is never touched.
        is_settled = name.startswith(f"{layout.RULES}/") or ours in (theirs, base)
        if theirs is not None and is_settled:
            continue
        if theirs is None or theirs == base:
            changes[name] = ours
            outcomes[name] = "refreshed"
        elif merged := checkout.git.merged_text(theirs, base, ours):
            changes[name] = merged
            outcomes[name] = Message("merged with your edits")
        else:
            write_atomically(root / f"{name}.new", ours)
            outcomes[name] = Message("kept, as your edits clash; see {name}.new", name=name)
    for name in sorted(filter(layout.is_setting, laid_down.keys() - new.keys())):
        if content_of(root / name) == laid_down[name]:
            changes[name] = None
            outcomes[name] = "removed"
    if lock != lock_text(new).encode():
        changes[layout.TEMPLATE_LOCK] = lock_text(new).encode()
    return changes
