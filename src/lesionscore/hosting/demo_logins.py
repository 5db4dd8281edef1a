"""The demo's accounts, and a review queue to try them on."""

from pathlib import Path

from lesionscore.hosting.accounts import ROLES, Accounts, Login
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.review.choosing import new_queue
from lesionscore.review.queues import queues_in

TEAM = "synthetic"


def fresh_logins(root: Path) -> list[Login]:
    """One for each role. An earlier demo's passwords end."""
    accounts = Accounts(root)
    logins = []
    known = {account.name for account in accounts.all()}
    for role in ROLES:
        name = f"demo-{role}"
        team = TEAM if role == "team" else None
        logins.append(accounts.reset(name) if name in known else accounts.add(name, role, team))
    with queues_in(root) as queues:
        has_a_queue = bool(queues.heads())
    if not has_a_queue:
        new_queue(Checkout(root), "chest_xray", "validation", "models", ["demo-reviewer"], 5, 1.0)
    return logins
