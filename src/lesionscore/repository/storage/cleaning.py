"""Taking data out of a clone: to free space, or because it was erased. And checking the remotes."""

import logging
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from lesionscore.formats.files import write_atomically
from lesionscore.repository.storage import journal, layout, membership
from lesionscore.repository.storage.entries import Erasure, PackagePushed, SubmissionPushed
from lesionscore.repository.storage.ledger import Ledger

if TYPE_CHECKING:
    from lesionscore.repository.storage.catalog import Stored
    from lesionscore.repository.storage.checkout import Checkout

log = logging.getLogger(__name__)

HEEDED = f"{layout.STATE}/erasures"
# A run makes these again.
WORKED_OUT = (
    layout.WORK,
    layout.CACHE,
    f"{layout.STATE}/{layout.PIPELINE_LOCK}",
    layout.OWN_SCORES,
)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _heeded(root: Path) -> set[str]:
    return set((journal.content_of(root / HEEDED) or b"").decode().split())


def has_unheeded_erasure(root: Path) -> bool:
    """Whether the ledger has an erasure that this clone has not carried out."""
    heeded = _heeded(root)
    files = (root / layout.LEDGER).glob("*.json")
    return any(Ledger.is_erasure_file(path.name) and path.stem not in heeded for path in files)


def purge_erased(checkout: "Checkout", *, is_forced: bool = False) -> None:
    """Remove every copy of what was erased, and all that was worked out from it."""
    root = checkout.root
    if not (is_forced or has_unheeded_erasure(root)):
        return
    from lesionscore.repository.operations import traces

    erasures, heeded = checkout.ledger.find(Erasure), _heeded(root)
    folders = {path for entry in erasures if entry.id not in heeded for path in entry.folders}
    traces.remove_images(checkout, folders)
    traces.clear_prefect_logs(checkout.state)
    for path in (*folders, layout.DETAILS, layout.TEST_DETAILS, *WORKED_OUT):
        _remove(root / path)
    for reports in (layout.REPORTS, layout.TEST_REPORTS):
        for page in list((root / reports).rglob("*.html")):
            _remove(page)
    names = {Path(path).name for path in folders}
    kept = (path for path in (root / journal.KEPT).glob("*/*") if path.name in names)
    left_by_killed = checkout.state.glob(f"{journal.SCRATCH_PREFIX}*")
    for copy in (*kept, *root.glob("report*.html"), *left_by_killed):
        _remove(copy)
    traces.clear_site(checkout, folders)
    if (root / ".dvc" / "tmp").is_dir() or (root / ".dvc" / "cache").is_dir():
        _purge_dvc(checkout, {name for entry in erasures for name in entry.listings})
    write_atomically(root / HEEDED, "\n".join(entry.id for entry in erasures))


def _purge_dvc(checkout: "Checkout", erased_listings: set[str]) -> None:
    from lesionscore.repository.storage.catalog import Stored
    from lesionscore.repository.storage.dvc_calls import site_cache_of

    store = checkout.store

    def objects_of(listings: set[str]) -> set[str]:
        cached = [Stored("", name, 0, None) for name in listings if store.cache.has_sound(name)]
        return listings.union(*(store.listing(entry).values() for entry in cached))

    needed = objects_of({entry.listing for entry in checkout.versions.catalog()})
    # A cache outside the clone may serve other projects, so only what is known goes from it.
    is_own = store.cache.folder.is_relative_to(checkout.root)
    for name in (set(store.cache.names()) if is_own else objects_of(erased_listings)) - needed:
        store.cache.remove(name)
    # DVC's own index holds the names of the files that it has checked out.
    shutil.rmtree(site_cache_of(checkout.root), ignore_errors=True)


@dataclass
class Verified:
    """What was found on the remotes."""

    objects: int = 0
    repaired: int = 0
    damaged: list[str] = field(default_factory=list)  # folders that this clone could not repair


def _verified(checkout: "Checkout", entries: "list[Stored]") -> tuple[Verified, set[str]]:
    """The findings, and the objects of which a remote has a sound copy."""
    from lesionscore.repository.storage.store import Damaged

    store, found, seen = checkout.store, Verified(), dict[tuple[str | None, str], bool]()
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
    found.objects, found.damaged = len(seen), sorted(set(found.damaged))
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
    from lesionscore.repository.storage.fetching import has_content
    from lesionscore.repository.storage.params import CurrentPackage

    with checkout.locked():
        checkout.sync()
        root, ledger, cache = checkout.root, checkout.ledger, checkout.store.cache
        here = [entry for entry in checkout.versions.still_stored() if cache.has(entry.listing)]
        found, safe = _verified(checkout, [e for e in here if checkout.versions.reaches(e.path)])
        for folder_name in found.damaged:
            log.warning("%s is damaged on the remote, so its copy here stays.", folder_name)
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
            _remove(path)
        return freed
