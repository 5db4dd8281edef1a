"""Reading and changing the stored versions of a clone's revisions."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lesionscore.messages import Message
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.catalog import Catalog, Stored
from lesionscore.repository.storage.clone import Clone
from lesionscore.repository.storage.params import CurrentPackage, parse_params
from lesionscore.repository.storage.remotes import with_team_sections
from lesionscore.repository.storage.store import Damaged, Listing, below, by_version, entry_of


class Erased(Damaged):
    """The folder was removed from storage on purpose."""


class Versions:
    """The catalog of any revision, joined to the store that holds its objects."""

    def __init__(self, clone: Clone) -> None:
        self._clone = clone
        self._store = clone.store
        self._catalogs: dict[str, Catalog] = {}

    def catalog(self, commit: str | None = None) -> Catalog:
        """That of a commit; by default, of HEAD."""
        commit = commit or self._clone.head
        if commit not in self._catalogs:
            files = self._clone.git.files(commit, *layout.POINTERS)
            self._catalogs[commit] = Catalog.parse(files)
        return self._catalogs[commit]

    def ever_stored(self) -> set[Stored]:
        """The entries of every revision."""
        self._clone.git.require_whole_history()
        log = ("log", "--full-history", "--format=%H", "HEAD", "--", *layout.POINTERS)
        commits = self._clone.git(*log).split()
        return {entry for commit in commits for entry in self.catalog(commit)}

    def still_stored(self) -> list[Stored]:
        """The entries of every revision, each with the listing that erasures have left it."""
        ledger = self._clone.ledger
        standing = set(self.catalog())
        for entry in self.ever_stored() - standing:
            if remaining := ledger.listing_now(entry.listing):
                standing.add(replace(entry, listing=remaining))
        return sorted(standing, key=lambda entry: (entry.path, entry.listing))

    def remote_names(self) -> list[str | None]:
        """Every remote that any revision has used."""
        return sorted({None, *(entry.remote for entry in self.ever_stored())}, key=str)

    def in_use(self, commit: str | None = None) -> Callable[[str], bool]:
        """The test of whether a version is still to be listed. A replaced or retired one is not."""
        text = self._clone.git.output("show", f"{commit or 'HEAD'}:{layout.PARAMS}")
        standing = map(CurrentPackage.of, self._clone.ledger.standing_packages())
        paths = {*parse_params(text).current_paths, *(entry.path for entry in standing)}
        return lambda path: path in paths or not layout.is_pushed(path)

    def reaches(self, path: str) -> bool:
        """Whether this clone has the address of the remote that a folder is on."""
        return self._store.remotes.reaches(layout.remote_of(path))

    def files_of(
        self, path: str, commit: str | None = None, *, use_cache: bool = True
    ) -> tuple[Stored, Listing]:
        """A version's entry and files at a commit, without what has been erased since."""
        entry = self.catalog(commit).holding(path)
        if entry is None:
            raise Damaged(
                Message("No .dvc file lists {path}. Push it again, or retire it.", path=path)
            )
        remaining = entry.listing
        if commit:
            remaining = self._clone.ledger.listing_now(entry.listing) or ""
        files = {}
        if remaining:
            entry = replace(entry, listing=remaining)
            files = self._store.listing(entry, use_cache=use_cache)
        if entry.path != path:
            files = below(files, path.removeprefix(f"{entry.path}/"))
        if not files:
            raise Erased(Message("{path} is no longer in storage.", path=path))
        return entry, files

    def fetch(
        self, path: str, target: Path, commit: str | None = None, *, use_cache: bool = True
    ) -> None:
        """Make the folder `target` from a stored version."""
        entry, files = self.files_of(path, commit, use_cache=use_cache)
        with self._clone.scratch_beside() as scratch:
            self._store.fetch(entry, files, target, scratch, use_cache=use_cache)

    def check_mounted(self, remote: str | None, apart_from: str = "") -> None:
        """Refuse to go on if a remote is not the one that the catalog speaks of."""
        base = remote if remote == layout.HIDDEN else None
        known = {entry.listing for entry in self.catalog() if entry.remote == base}
        with self._store.remote(base):
            self._store.remotes.check_mounted(base, known - {apart_from})

    def upload(self, path: str, folder: Path) -> Stored:
        """Store a folder as the version at `path`. Git does not name it yet."""
        files = self._store.add(folder)
        entry = entry_of(path, files)
        self.check_mounted(entry.remote, entry.listing)
        self._store.upload(entry, files)
        return entry

    def editable(self, commit: str | None = None) -> Catalog:
        """The catalog with an entry for each version. Those of 0.1.0 are split, and stay put."""
        catalog = self.catalog(commit)
        for whole in [entry for entry in catalog if entry.path in layout.STORED]:
            if not self._store.remotes.reaches(whole.remote):
                continue
            self.check_mounted(whole.remote)
            is_in_use = self.in_use(commit)
            catalog = catalog.without(whole.path)
            for path, files in by_version(whole.path, self._store.listing(whole)).items():
                if is_in_use(path):
                    entry = replace(entry_of(path, files), remote=whole.remote)
                    self._store.upload(entry, files, only_listing=True)
                    catalog = catalog.plus(entry)
        return catalog

    def in_their_places(self, catalog: Catalog) -> Catalog:
        """The catalog, once each team's versions are copied under that team's own prefix."""
        for entry in [entry for entry in catalog if entry.remote != layout.remote_of(entry.path)]:
            files = self._store.listing(entry)
            # A damaged version stays where it is, and fails alone in the next run.
            with suppress(Damaged), self._clone.scratch_beside() as scratch:
                self._store.fetch(entry, files, scratch / "copy", scratch / "partial")
                catalog = catalog.plus(self.upload(entry.path, scratch / "copy"))
        return catalog

    def changes(self, catalog: Catalog, commit: str | None = None) -> dict[str, bytes | None]:
        """The files to commit, so that a commit's catalog becomes this one."""
        commit = commit or self._clone.head
        changes = catalog.changes_from(self.catalog(commit))
        config = self._clone.git.read([f"{commit}:{layout.DVC_CONFIG}"])[0] or b""
        completed = with_team_sections(config, (entry.remote for entry in catalog))
        if completed != config:
            changes[layout.DVC_CONFIG] = completed
        return changes
