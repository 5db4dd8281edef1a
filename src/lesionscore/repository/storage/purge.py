"""Carrying out erasures in one clone: every copy goes, and all that was worked out from it."""

import shutil
from pathlib import Path

from lesionscore.formats.files import write_atomically
from lesionscore.repository.storage import journal, layout
from lesionscore.repository.storage.clone import Clone
from lesionscore.repository.storage.entries import Erasure
from lesionscore.repository.storage.keepers import keepers_in
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.ledger_files import has_erasures

HEEDED = f"{layout.STATE}/erasures"
# A run makes these again.
WORKED_OUT = (
    layout.WORK,
    layout.CACHE,
    f"{layout.STATE}/{layout.PIPELINE_LOCK}",
    layout.OWN_SCORES,
    layout.LAST_RUN,
    layout.LISTINGS,
)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _heeded(root: Path) -> set[str]:
    return set((journal.content_of(root / HEEDED) or b"").decode().split())


def has_unheeded_erasure(root: Path) -> bool:
    """Whether the ledger has an erasure that this clone has not carried out."""
    if not has_erasures(root):
        return False
    heeded = _heeded(root)
    files = (root / layout.LEDGER).glob("*.json")
    return any(Ledger.is_erasure_file(path.name) and path.stem not in heeded for path in files)


def purge_erased(clone: Clone, *, is_forced: bool = False) -> None:
    """Remove every copy of what was erased, and all that was worked out from it."""
    root = clone.root
    if not (is_forced or has_unheeded_erasure(root)):
        return
    from lesionscore.repository.storage import traces

    erasures = clone.ledger.find(Erasure)
    heeded = _heeded(root)
    folders = {path for entry in erasures if entry.id not in heeded for path in entry.folders}
    traces.remove_images(clone, folders)
    traces.clear_prefect_logs(clone.state)
    for path in (*folders, layout.DETAILS, layout.TEST_DETAILS, *WORKED_OUT):
        remove(root / path)
    for reports in (layout.REPORTS, layout.TEST_REPORTS):
        for page in list((root / reports).rglob("*.html")):
            remove(page)
    names = {Path(path).name for path in folders}
    kept = (path for path in (root / journal.KEPT).glob("*/*") if path.name in names)
    left_by_killed = clone.state.glob(f"{journal.SCRATCH_PREFIX}*")
    for copy in (*kept, *root.glob("report*.html"), *left_by_killed):
        remove(copy)
    for keeper in keepers_in(clone.root):
        keeper.forget_erased(clone.root, folders)
    if (root / ".dvc" / "tmp").is_dir() or (root / ".dvc" / "cache").is_dir():
        _purge_dvc(clone, {name for entry in erasures for name in entry.listings})
    write_atomically(root / HEEDED, "\n".join(entry.id for entry in erasures))


def _purge_dvc(clone: Clone, erased_listings: set[str]) -> None:
    from lesionscore.repository.storage.catalog import Stored
    from lesionscore.repository.storage.dvc_calls import site_cache_of
    from lesionscore.repository.storage.versions import Versions

    store = clone.store

    def objects_of(listings: set[str]) -> set[str]:
        cached = [Stored("", name, 0, None) for name in listings if store.cache.has_sound(name)]
        return listings.union(*(store.listing(entry).values() for entry in cached))

    needed = objects_of({entry.listing for entry in Versions(clone).catalog()})
    # A cache outside the clone may serve other projects, so only what is known goes from it.
    is_own = store.cache.folder.is_relative_to(clone.root)
    for name in (set(store.cache.names()) if is_own else objects_of(erased_listings)) - needed:
        store.cache.remove(name)
    # DVC's own index holds the names of the files that it has checked out.
    shutil.rmtree(site_cache_of(clone.root), ignore_errors=True)
