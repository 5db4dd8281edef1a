"""DVC's cache and remotes, a folder at a time.

`dvc add` would rewrite a listing from whatever this checkout holds, and `dvc pull` accepts a
damaged object. So listings are edited as data, and every object is checked against its hash.
"""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML

from lesionscore.errors import Failure
from lesionscore.formats.archives import inner_path
from lesionscore.formats.files import listing
from lesionscore.progress import tracked
from lesionscore.repository.storage.layout import HIDDEN, Tracked

TRANSFERS = 8
Listing = dict[str, str]  # each file's MD5, by its path in the tracked folder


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


def replacing(files: Listing, prefix: str, own: Listing) -> Listing:
    """The listing with everything under a folder replaced by the files in `own`.

    >>> replacing({"a/x.csv": "1", "b/y.csv": "2"}, "a", {"z.csv": "3"})
    {'b/y.csv': '2', 'a/z.csv': '3'}
    """
    others = {name: md5 for name, md5 in files.items() if not name.startswith(prefix + "/")}
    return others | {f"{prefix}/{name}": md5 for name, md5 in own.items()}


def md5_of(path: Path) -> str:
    """A file's MD5, which is DVC's name for its content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def listing_of(folder: Path) -> Listing:
    """The MD5 of each file in a folder."""
    return {name: md5_of(path) for name, path in listing(folder).items()}


def _tree(files: Listing) -> Any:
    from dvc_data.hashfile.tree import Tree

    tree = Tree.from_list([{"md5": md5, "relpath": name} for name, md5 in files.items()])
    tree.digest()
    return tree


def pointer_text(own: Tracked, files: Listing) -> bytes:
    """The content of the `.dvc` file that names these files."""
    fields = {
        "md5": _tree(files).oid,
        "nfiles": len(files),
        "hash": "md5",
        "path": PurePosixPath(own.folder).name,
        "remote": own.remote,
    }
    lines = [f"{key}: {value}" for key, value in fields.items() if value is not None]
    return ("outs:\n- " + "\n  ".join(lines) + "\n").encode()


class Store:
    """A repository's DVC cache and remotes."""

    def __init__(self, root: Path) -> None:
        from dvc.exceptions import DvcException
        from dvc.repo import Repo

        try:
            self._repo = Repo(str(root))
        except DvcException as error:
            raise Failure(f"DVC cannot open this repository: {error}") from None
        self._root = root
        self._cache = self._repo.cache.local
        self._remotes: dict[str | None, Any] = {}

    def has_remote(self, name: str) -> bool:
        """Whether this clone's DVC settings name the remote."""
        return name in self._repo.config["remote"]

    def reaches(self, own: Tracked) -> bool:
        """Whether this clone has the remote that stores a tracked folder."""
        return own.remote is None or self.has_remote(own.remote)

    @contextmanager
    def _remote(self, name: str | None) -> Iterator[Any]:
        try:
            if name not in self._remotes:
                self._check_apart()
                self._remotes[name] = self._repo.cloud.get_remote_odb(name)
            yield self._remotes[name]
        except Failure:
            raise
        except Exception as error:  # each kind of storage has exceptions of its own
            raise Failure(
                f"The {name or 'teams’'} DVC remote failed: {error}. "
                "Check its space and access, then try again."
            ) from None

    def _check_apart(self) -> None:
        config = self._repo.config
        urls = [
            config["remote"].get(name, {}).get("url", "").rstrip("/") + "/"
            for name in (HIDDEN, config["core"].get("remote"))
        ]
        if "/" not in urls and urls[0].startswith(urls[1]):
            raise Failure(
                "The hidden remote lies within the teams' remote, where they could read it. "
                "Give it a place of its own."
            )

    def _cached(self, md5: str) -> Path:
        return Path(self._cache.oid_to_path(md5))

    def _is_sound(self, path: Path, md5: str) -> bool:
        return path.is_file() and md5_of(path) == md5.removesuffix(".dir")

    def _keep(self, source: Path, md5: str) -> None:
        if not self._is_sound(self._cached(md5), md5):
            self._cache.fs.put_file(str(source), str(self._cached(md5)))
            self._cache.protect(str(self._cached(md5)))

    def add(self, folder: Path) -> Listing:
        """Copy a folder's files into the cache."""
        files = listing_of(folder)
        for name, path in listing(folder).items():
            self._keep(path, files[name])
        return files

    def _add_listing(self, files: Listing) -> str:
        tree = _tree(files)
        with TemporaryDirectory(prefix="lesionscore-") as scratch:
            Path(scratch, "listing").write_bytes(tree.as_bytes())
            self._keep(Path(scratch, "listing"), tree.oid)
        return str(tree.oid)

    def upload(self, own: Tracked, files: Listing, new: Listing, before: Listing) -> None:
        """Put the objects of `new`, then the listing of `files`, on the remote.

        A remote that lacks the listing `before` is the wrong one, and is refused.
        """
        listed = self._add_listing(files)
        with self._remote(own.remote) as remote:

            def send(md5: str) -> None:
                remote_path = remote.oid_to_path(md5)
                cached_path = self._cached(md5)
                if remote.fs.exists(remote_path) and (
                    not cached_path.is_file()
                    or remote.fs.size(remote_path) == cached_path.stat().st_size
                ):
                    return
                if not self._is_sound(cached_path, md5):
                    raise Failure(
                        f"Neither the remote nor this clone has the object {md5}. "
                        f"Check the remote's address and that it is mounted."
                    )
                remote.fs.put_file(str(cached_path), remote_path)

            if before and not remote.exists(_tree(before).oid):
                raise Failure(
                    f"The DVC remote at {remote.path} lacks what was pushed before. "
                    "Check that it is mounted. "
                    "If it has moved, use `dvc remote modify`; "
                    "if it is new, fill it with `dvc push`."
                )
            wanted = sorted(set(new.values()))
            with ThreadPoolExecutor(TRANSFERS) as pool:
                list(tracked(pool.map(send, wanted), len(wanted), "Uploading"))
            send(listed)

    def _download(self, remote: Any, md5: str, target: Path, owner: str) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        remote_path = remote.oid_to_path(md5)
        if not remote.fs.exists(remote_path):
            raise Failure(
                f"The DVC remote lacks the object {md5} of {owner}. Check that it is mounted, "
                f"or restore it from a backup."
            )
        remote.fs.get_file(remote_path, str(target))
        if not self._is_sound(target, md5):
            raise Failure(
                f"The object {md5} of {owner} is damaged on the DVC remote: its hash differs. "
                f"Restore it from a backup or another clone's cache."
            )

    def listing(self, own: Tracked, pointer: bytes | None, *, use_cache: bool = True) -> Listing:
        """What a `.dvc` file names."""
        if pointer is None:
            return {}
        md5 = YAML(typ="base").load(pointer)["outs"][0]["md5"]
        with TemporaryDirectory(prefix="lesionscore-") as scratch:
            path = self._cached(md5)
            if not (use_cache and self._is_sound(path, md5)):
                path = Path(scratch, "listing")
                with self._remote(own.remote) as remote:
                    self._download(remote, md5, path, own.pointer)
                if use_cache:
                    self._keep(path, md5)
            files = {entry["relpath"]: entry["md5"] for entry in json.loads(path.read_bytes())}
        if any(inner_path(name) is None or not md5.isalnum() for name, md5 in files.items()):
            raise Failure(f"{own.pointer} names a path outside its folder. Restore it from Git.")
        return files

    def current(self, own: Tracked) -> Listing:
        """The listing that the `.dvc` file on disk names. Empty if there is no such file."""
        pointer = self._root / own.pointer
        return self.listing(own, pointer.read_bytes() if pointer.is_file() else None)

    def fetch(
        self,
        own: Tracked,
        files: Mapping[str, str],
        target: Path,
        scratch: Path,
        *,
        use_cache: bool = True,
    ) -> None:
        """Make the folder `target` from stored objects. It appears whole or not at all."""
        if not files:
            raise Failure(
                f"{own.pointer} does not list {target.name}. Push it again, or retire it."
            )
        building = scratch / target.name
        missing = {
            name
            for name, md5 in files.items()
            if not (use_cache and self._is_sound(self._cached(md5), md5))
        }
        if missing:
            with self._remote(own.remote) as remote, ThreadPoolExecutor(TRANSFERS) as pool:
                done = pool.map(
                    lambda name: self._download(remote, files[name], building / name, target.name),
                    missing,
                )
                list(tracked(done, len(missing), "Downloading"))
        for name, md5 in files.items():
            if name not in missing:
                (building / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self._cached(md5), building / name)
            elif use_cache:
                self._keep(building / name, md5)
        target.parent.mkdir(parents=True, exist_ok=True)
        building.rename(target)
