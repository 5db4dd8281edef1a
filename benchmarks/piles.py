"""Law 9: an idle run, a push and the run after it, with 4 models and with 400 and a long ledger."""

import secrets
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import COMMAND, cost_of, verdict
from benchmarks.site import write_model, write_package
from lesionscore import api
from lesionscore.repository.storage.entries import AlertsDelivered, Rejection
from lesionscore.repository.storage.ledger import BY_PUSH
from lesionscore.repository.syncing.checkout import Checkout

SIZES = (4, 0), (400, 20_000)
REPEATS = 3


def pile_up(folder, models, entries):
    """Beyond the models' own, the entries are rejected pushes and their alerts' deliveries."""
    root = folder / "repository"
    cost_of(COMMAND, "init", root)
    repository = api.Repository(root)
    repository.push(write_package(folder))
    for number in range(models):
        repository.push(write_model(folder, number), reason="benchmark")
    checkout = Checkout(root)
    ledger, files = checkout.ledger, {}
    for _ in range(max(entries - 2 * models, 0) // 2):
        sha256 = secrets.token_hex(32)
        refused = Rejection(track="lung", of="submission", sha256=sha256, codes=["schema"])
        refused.by = BY_PUSH
        files |= ledger.appended(refused)
        files |= ledger.appended(AlertsDelivered(alerts=[f"{sha256[:24]}@manager"]))
    with checkout.locked():
        checkout.publish(lambda: (files, "Fill the ledger"))
    return root


def costs_in(root):
    """The least of a few, in CPU seconds of all processes."""
    found = {"an idle run": [], "a push": [], "the run after it": []}
    for _ in range(REPEATS):
        found["an idle run"].append(cost_of(COMMAND, "run", "--direct", cwd=root))
        model = write_model(root.parent, 1000 + len(list(root.parent.iterdir())))
        found["a push"].append(cost_of(COMMAND, "push", model, "--reason", "benchmark", cwd=root))
        found["the run after it"].append(cost_of(COMMAND, "run", "--direct", cwd=root))
    return {name: min(cost.cpu for cost in costs) for name, costs in found.items()}


def main():
    costs = []
    for models, entries in SIZES:
        with TemporaryDirectory() as scratch:
            root = pile_up(Path(scratch), models, entries)
            first = cost_of(COMMAND, "run", "--direct", cwd=root)
            print(f"scoring {models} models: {first.wall:.0f} s, {first.cpu:.0f} CPU s")
            costs.append(costs_in(root))
    for name, few in costs[0].items():
        many = costs[1][name]
        verdict(
            f"{name}: {few:.2f} and {many:.2f} CPU s, {many / few:.1f} times", many <= 1.5 * few
        )
