"""Folders into and out of DVC's cache and remotes.

`dvc pull` accepts a damaged object, and `dvc push` leaves one. Here each is checked by its hash.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from lesionscore.errors import Failure, Passing
from lesionscore.formats.archives import inner_path
from lesionscore.formats.files import listing
from lesionscore.messages import Message
from lesionscore.progress import tracked
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.catalog import Stored
from lesionscore.repository.storage.journal import scratch_in
from lesionscore.repository.storage.objects import LISTING_SUFFIX, Objects, is_sound, md5_of
from lesionscore.repository.storage.remotes import Remotes

TRANSFERS = 8
Listing = dict[str, str]  # each file's MD5, by its path in the stored folder


class NoAccess(Failure):
    """The storage's permissions keep this user out."""


class Damaged(Failure):
    """One stored folder cannot be had. Others may be whole."""


def below(files: Listing, prefix: str) -> Listing:
    """The files under a folder, with paths relative to it.

    >>> below({"a/x.csv": "1", "b/y.csv": "2"}, "a")
    {'x.csv': '1'}
    """
    return {
        name.removeprefix(prefix + "/"): md5
        for name, md5 in files.items()
        if name.startswith(prefix + "/")
    }


def by_version(folder: str, files: Listing) -> dict[str, Listing]:
    """The files of a stored folder, grouped by the versions that it holds."""
    versions: dict[str, Listing] = {}
    for name, md5 in files.items():
        version = layout.version_of(f"{folder}/{name}")
        versions.setdefault(version, {})[f"{folder}/{name}".removeprefix(f"{version}/")] = md5
    return versions


def listing_of(folder: Path) -> Listing:
    """The MD5 of each file in a folder."""
    return {name: md5_of(path) for name, path in listing(folder).items()}


def _listing_bytes(files: Listing) -> bytes:
    return json.dumps([{"md5": files[name], "relpath": name} for name in sorted(files)]).encode()


def entry_of(path: str, files: Listing) -> Stored:
    """How the catalog names some files at a path."""
    md5 = hashlib.md5(_listing_bytes(files), usedforsecurity=False).hexdigest()
    return Stored(path, md5 + LISTING_SUFFIX, len(files), layout.remote_of(path))


def _each(work: Callable[[str], None], names: Collection[str], description: str) -> None:
    with ThreadPoolExecutor(TRANSFERS) as pool:
        list(tracked(pool.map(work, names), len(names), description))


class Store:
    """A repository's DVC cache and remotes."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.remotes = Remotes(root)
        self.cache = self.remotes.cache

    @contextmanager
    def remote(self, name: str | None) -> Iterator[Objects]:
        """A remote, whose errors become messages."""
        remote = self.remotes.open(name)
        try:
            yield remote
        except Failure:
            raise
        except PermissionError:
            raise NoAccess(
                Message(
                    "The storage's permissions keep you out of {address}. If it is yours to use, "
                    "ask whoever looks after it.",
                    address=remote.address,
                )
            ) from None
        except Exception as error:  # each kind of storage has exceptions of its own
            raise Passing(
                Message(
                    "The DVC remote at {address} failed: {error}. Check its space and access, "
                    "then try again.",
                    address=remote.address,
                    error=error,
                )
            ) from None

    def _keep(self, source: Path, name: str) -> None:
        if not self.cache.has_sound(name):
            self.cache.put(source, name)

    def add(self, folder: Path) -> Listing:
        """Copy a folder's files into the cache."""
        files = {}
        for name, path in listing(folder).items():
            files[name] = md5_of(path)
            self._keep(path, files[name])
        return files

    def upload(self, entry: Stored, files: Listing, *, only_listing: bool = False) -> None:
        """Put a folder's objects on its remote, and then its listing. Damaged ones are replaced."""
        with scratch_in(self._root) as scratch:
            Path(scratch, "listing").write_bytes(_listing_bytes(files))
            self._keep(Path(scratch, "listing"), entry.listing)
        with self.remote(entry.remote) as remote:

            def send(name: str) -> None:
                if remote.has_sound(name):
                    return
                if not self.cache.has_sound(name):
                    raise Damaged(
                        Message(
                            "Neither the remote nor this clone has the object {name} of {path}. "
                            "Push it again, or restore it from a backup.",
                            name=name,
                            path=entry.path,
                        )
                    )
                remote.put(self.cache.path(name), name)

            _each(send, () if only_listing else sorted(set(files.values())), "Uploading")
            send(entry.listing)

    def _download(self, remote: Objects, name: str, target: Path, owner: str) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        mend = Message(
            "Push it again, run `lesionscore verify` in a clone that has it, or restore a backup."
        )
        if not remote.has(name):
            raise Damaged(
                Message(
                    "The DVC remote lacks the object {name} of {owner}. {mend}",
                    name=name,
                    owner=owner,
                    mend=mend,
                )
            )
        remote.get(name, target)
        if not is_sound(target, name):
            raise Damaged(
                Message(
                    "The object {name} of {owner} is damaged on the DVC remote. {mend}",
                    name=name,
                    owner=owner,
                    mend=mend,
                )
            )

    def listing(self, entry: Stored, *, use_cache: bool = True) -> Listing:
        """The files of a stored folder."""
        with scratch_in(self._root) as scratch:
            path = self.cache.path(entry.listing)
            if not (use_cache and is_sound(path, entry.listing)):
                path = Path(scratch, "listing")
                with self.remote(entry.remote) as remote:
                    self._download(remote, entry.listing, path, entry.path)
                if use_cache:
                    self._keep(path, entry.listing)
            files = {item["relpath"]: item["md5"] for item in json.loads(path.read_bytes())}
        if any(inner_path(name) is None or not md5.isalnum() for name, md5 in files.items()):
            raise Damaged(
                Message(
                    "The listing of {path} names a path outside it. Push it again.", path=entry.path
                )
            )
        return files

    def cached(self, entry: Stored, name: str) -> Path:
        """One of an entry's objects in this clone's cache. It is fetched if it is not there."""
        if not self.cache.has_sound(name):
            with scratch_in(self._root) as scratch, self.remote(entry.remote) as remote:
                self._download(remote, name, Path(scratch, "object"), entry.path)
                self._keep(Path(scratch, "object"), name)
        return self.cache.path(name)

    def fetch(
        self,
        entry: Stored,
        files: Mapping[str, str],
        target: Path,
        scratch: Path,
        *,
        use_cache: bool = True,
    ) -> None:
        """Make the folder `target` from an entry's objects. It appears whole or not at all."""
        building = scratch / target.name
        building.mkdir(parents=True)
        missing = {
            name for name, md5 in files.items() if not (use_cache and self.cache.has_sound(md5))
        }
        if missing:
            with self.remote(entry.remote) as remote:
                _each(
                    lambda name: self._download(remote, files[name], building / name, entry.path),
                    missing,
                    "Downloading",
                )
        for name, md5 in files.items():
            if name not in missing:
                (building / name).parent.mkdir(parents=True, exist_ok=True)
                self.cache.get(md5, building / name)
            elif use_cache:
                self._keep(building / name, md5)
        target.parent.mkdir(parents=True, exist_ok=True)
        building.rename(target)
