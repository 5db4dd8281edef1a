"""The remotes that DVC's settings name, and the checks that keep data in the right one."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from lesionscore.errors import Failure, Passing, WrongUsage
from lesionscore.messages import Message
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.objects import OBJECTS, CloudObjects, FolderObjects, Objects

TEAM_REMOTE = f"{layout.TEAMS}."  # followed by a team's key
# Some providers' S3 refuses the checksum that botocore adds by default. We check hashes ourselves.
FEW_CHECKSUMS = dict.fromkeys(
    ("request_checksum_calculation", "response_checksum_validation"), "when_required"
)


def folder_at(address: str) -> Path | None:
    """The folder that an address names, or None if it is a cloud's."""
    if address.startswith("file://"):
        return Path(unquote(urlsplit(address).path))
    return None if "://" in address else Path(address)


def _parts(address: str) -> list[str]:
    """Windows and macOS take names that differ in case, or in Unicode's form, for one."""
    folder = folder_at(address)
    text = os.path.realpath(folder) if folder else address
    text = unicodedata.normalize("NFC", text).casefold().replace("\\", "/")
    return [part for part in text.split("/") if part]


def check_apart(shared: str, hidden: str) -> None:
    """Refuse a hidden remote that lies within the shared one, however the two are spelt."""
    outer = _parts(shared)
    if _parts(hidden)[: len(outer)] == outer:
        raise WrongUsage(
            Message(
                "The hidden remote lies within the teams' remote, where they could read it. Give "
                "it a place of its own."
            )
        )


def address_mark(address: str) -> str:
    """Stands for an address in Git, where the hidden remote's must not be."""
    return hashlib.sha256("/".join(_parts(address)).encode()).hexdigest()


def team_section(name: str) -> str:
    """A team's remote in DVC's settings. It follows the shared one, wherever that moves."""
    key = name.removeprefix(TEAM_REMOTE)
    return f"['remote \"{name}\"']\n    url = remote://{layout.TEAMS}/{layout.TEAMS}/{key}\n"


def with_team_sections(config: bytes, names: Iterable[str | None]) -> bytes:
    """DVC's settings, with a section for each team's remote that they lack."""
    for name in sorted({name for name in names if name and name.startswith(TEAM_REMOTE)}):
        if f'remote "{name}"'.encode() not in config:
            config = config.rstrip(b"\n") + b"\n" + team_section(name).encode()
    return config


def read_config(root: Path) -> Any:
    """DVC's settings at every level. DVC itself would read them in the machine's code page."""
    from dvc.config import Config, ConfigError

    class Utf8Files:
        def open(self, path: str) -> Any:
            return Path(path).open(encoding="utf-8-sig")

    class Utf8Config(Config):  # type: ignore[misc]
        def _get_fs(self, level: str) -> Any:
            return Utf8Files()

    try:
        return Utf8Config(str(root / ".dvc"))
    except ConfigError as error:
        raise Failure(
            Message(
                "DVC cannot read {dvc_config} or config.local: {error}",
                dvc_config=layout.DVC_CONFIG,
                error=error,
            )
        ) from None


def names_hidden_remote(root: Path) -> bool:
    """Whether a clone's settings have the hidden remote. Without DVC, nothing can reach it."""
    return find_spec("dvc") is not None and layout.HIDDEN in read_config(root)["remote"]


class Remotes:
    """A clone's remotes and cache. The shared remote has the name None."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._config = read_config(root)
        self._opened: dict[str | None, Objects] = {}
        self.cache = FolderObjects(Path(self._config["cache"].get("dir") or root / ".dvc/cache"))
        self.has_hidden = layout.HIDDEN in self._config["remote"]

    def reaches(self, name: str | None) -> bool:
        """Whether this clone has the address of a remote."""
        return name != layout.HIDDEN or self.has_hidden

    def _settings(self, name: str | None) -> dict[str, Any]:
        sections = self._config["remote"]
        name = name or self._config["core"].get("remote") or layout.TEAMS
        section = dict(sections.get(name, {}))
        if name.startswith(TEAM_REMOTE) and section.get("url", "remote://").startswith("remote://"):
            shared = self._settings(None)
            url = f"{shared['url'].rstrip('/')}/{layout.TEAMS}/{name.removeprefix(TEAM_REMOTE)}"
            return shared | section | {"url": url}
        if "url" not in section:
            raise Failure(
                Message("DVC's settings give the remote {name} no url. Add it.", name=name)
            )
        return section

    def address(self, name: str | None) -> str:
        """A remote's folder or URL."""
        return str(self._settings(name)["url"])

    def open(self, name: str | None) -> Objects:
        """The objects of a remote."""
        if name not in self._opened:
            if self.has_hidden:
                check_apart(self.address(None), self.address(layout.HIDDEN))
            address = self.address(name)
            if folder := folder_at(address):
                self._opened[name] = FolderObjects(folder)
            else:
                from dvc.fs import get_cloud_fs

                kind, options, top = get_cloud_fs(self._config, **self._settings(name))
                file_system = kind(**options)
                if file_system.protocol == "s3":
                    file_system.fs_args.setdefault("config_kwargs", {}).update(FEW_CHECKSUMS)
                self._opened[name] = CloudObjects(file_system, top, address)
        return self._opened[name]

    def check_mounted(self, name: str | None, known_listings: Iterable[str]) -> None:
        """Refuse the shared or the hidden remote unless it is the one that was used before.

        An unmounted share is an absent or empty folder, and a push would fill the local disk.
        """
        remote = self.open(name)
        known = list(known_listings)
        if known:
            is_right = any(map(remote.has, known))
        elif isinstance(remote, FolderObjects):
            marks = self._root / layout.MARKED
            was_prepared = marks.is_file() and address_mark(remote.address) in marks.read_text()
            is_right = (remote.folder / OBJECTS if was_prepared else remote.folder).is_dir()
        else:
            is_right = True
        if not is_right:
            raise Passing(
                Message(
                    "The DVC remote at {address} is absent, or lacks what was put there before. "
                    "Check that it is mounted. If it has moved, correct its url in .dvc/.",
                    address=remote.address,
                )
            )
