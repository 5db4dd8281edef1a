"""Fetching a track's official example files."""

import os
import time
from pathlib import Path
from urllib.parse import urlsplit
from zipfile import is_zipfile

import httpx

from lesionscore.errors import Rejected
from lesionscore.formats.archives import unpacked
from lesionscore.formats.documents import read_json
from lesionscore.formats.files import copy_files, listing
from lesionscore.messages import Message
from lesionscore.repository.storage.layout import example_path
from lesionscore.repository.storage.store import Damaged
from lesionscore.repository.syncing.checkout import Checkout

MAX_DOWNLOAD_BYTES = 2**31
TIMEOUT_SECONDS = 60
LONGEST_DOWNLOAD_SECONDS = 1800


class Outage(Exception):
    """A source cannot be reached. The text never quotes the URL, which may hold a token."""


def fetch_example(checkout: Checkout, source: str) -> Path:
    """A private copy of a folder, a zip, a file or a URL. Raises `Outage`."""
    source = os.path.expandvars(source)
    folder = checkout.scratch() / "example"
    try:
        path = _download(source, checkout.scratch()) if "://" in source else checkout.root / source
        if path.is_file() and path.suffix.lower() == ".json":
            files = {path.name: path}
            copy_files(files, folder)
        else:
            with unpacked(path) as root:
                files = listing(root)
                copy_files(files, folder)
    except httpx.HTTPStatusError as error:
        raise Outage(
            Message("The server answered {status_code}", status_code=error.response.status_code)
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Outage(Message("The request failed ({name})", name=type(error).__name__)) from None
    except (Rejected, PermissionError):
        raise Outage(Message("The folder or zip is absent or unreadable")) from None
    if not files:
        raise Outage(Message("The folder is empty, as an unmounted share would be"))
    return folder


def _download(url: str, folder: Path) -> Path:
    """A zip or a JSON file, named for what it is and not for what its URL says."""
    address = urlsplit(url)
    path = folder / "example.zip"
    may_use_proxy = address.hostname not in ("127.0.0.1", "localhost")
    deadline = time.monotonic() + LONGEST_DOWNLOAD_SECONDS
    request = httpx.stream(
        "GET", url, timeout=TIMEOUT_SECONDS, follow_redirects=True, trust_env=may_use_proxy
    )
    with request as response, path.open("wb") as file:
        response.raise_for_status()
        for chunk in response.iter_bytes():
            file.write(chunk)
            if file.tell() > MAX_DOWNLOAD_BYTES or time.monotonic() > deadline:
                raise Outage(Message("The download is too large, or too slow"))
    if is_zipfile(path):
        return path
    try:
        read_json(path)
    except Rejected:
        raise Outage(
            Message("The server sent neither a zip nor JSON, perhaps a login page")
        ) from None
    name = Path(address.path).name.lstrip(".")
    return path.rename(folder / (name if name.lower().endswith(".json") else "example.json"))


def stored_example(checkout: Checkout, track: str) -> Path | None:
    """A private copy of the example that was seen last, if the storage still has it."""
    folder = checkout.scratch() / "example"
    try:
        checkout.versions.fetch(example_path(checkout.rulebook.folder_of(track)), folder)
    except Damaged:
        checkout.versions.check_mounted(None)
        return None
    return folder
