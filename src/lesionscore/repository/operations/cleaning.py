"""Checking the remotes, and freeing a clone's space where a remote has a whole copy."""

import logging
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lesionscore.messages import Message
from lesionscore.repository.storage import layout, membership
from lesionscore.repository.storage.entries import PackagePushed, SubmissionPushed
from lesionscore.repository.storage.purge import WORKED_OUT, remove

if TYPE_CHECKING:
    from lesionscore.repository.storage.catalog import Stored
    from lesionscore.repository.syncing.checkout import Checkout

log = logging.getLogger(__name__)


@dataclass
class Verified:
    """What was found on the remotes."""

    objects: int = 0
    repaired: int = 0
    damaged: list[str] = field(default_factory=list)  # folders that this clone could not repair


def _verified(checkout: "Checkout", entries: "list[Stored]") -> tuple[Verified, set[str]]:
    """The findings, and the objects of which a remote has a sound copy."""
    from lesionscore.repository.storage.store import Damaged

    store = checkout.store
    found = Verified()
    seen = dict[tuple[str | None, str], bool]()
    for remote_name in {entry.remote for entry in entries}:
        checkout.versions.check_mounted(remote_name)
    for entry in entries:
        try:
            names = [entry.listing, *store.listing(entry).values()]
        except Damaged:
            names = [entry.listing]
        with store.remote(entry.remote) as remote:
            for name in (name for name in names if (entry.remote, name) not in seen):
                is_sound = remote.has_sound(name)
                if not is_sound and store.cache.has_sound(name):
                    remote.put(store.cache.path(name), name)
                    found.repaired += 1
                    is_sound = True
                seen[entry.remote, name] = is_sound
        if not all(seen[entry.remote, name] for name in names):
            found.damaged.append(entry.path)
    found.objects = len(seen)
    found.damaged = sorted(set(found.damaged))
    return found, {name for (_, name), is_sound in seen.items() if is_sound}


def _own_entries(checkout: "Checkout") -> "list[Stored]":
    scope = membership.Scope(checkout)
    return [entry for entry in checkout.versions.still_stored() if entry.path in scope]


def verify(checkout: "Checkout") -> Verified:
    """Hash the stored objects of every revision, and repair what this clone's cache can."""
    with checkout.locked():
        checkout.sync()
        return _verified(checkout, _own_entries(checkout))[0]


def clean(checkout: "Checkout") -> int:
    """Free this clone's space, where a remote has a whole copy. Returns the bytes freed."""
    from lesionscore.repository.storage.params import CurrentPackage
    from lesionscore.repository.syncing.fetching import has_content

    with checkout.locked():
        checkout.sync()
        root = checkout.root
        ledger = checkout.ledger
        cache = checkout.store.cache
        here = [entry for entry in checkout.versions.still_stored() if cache.has(entry.listing)]
        found, safe = _verified(checkout, [e for e in here if checkout.versions.reaches(e.path)])
        for folder_name in found.damaged:
            log.warning(
                Message(
                    "{folder_name} is damaged on the remote, so its copy here stays.",
                    folder_name=folder_name,
                )
            )
        pushed = {
            CurrentPackage.of(entry).path: entry.sha256 for entry in ledger.find(PackagePushed)
        }
        for entry in ledger.find(SubmissionPushed):
            for folder in root.glob(f"{layout.DATA}/*/submissions/*/*/*/{entry.sha256[:12]}"):
                pushed[folder.relative_to(root).as_posix()] = entry.sha256
        current = checkout.params.current_paths
        spare = [
            root / path
            for path, sha256 in pushed.items()
            if path not in current and not found.damaged and has_content(root / path, sha256)
        ]
        spare += [*(root / path for path in WORKED_OUT), *map(cache.path, safe)]
        files = (file for path in spare for file in (path, *path.rglob("*")) if file.is_file())
        freed = sum(file.stat().st_size for file in files)
        for path in spare:
            remove(path)
        return freed
