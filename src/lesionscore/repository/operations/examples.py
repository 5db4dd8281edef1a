"""A track's official example files: fetch them, check their format, and say what changed."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from lesionscore.errors import Problem, Rejected, refusal
from lesionscore.execution import Runner
from lesionscore.formats.archives import unpacked
from lesionscore.formats.documents import read_json
from lesionscore.formats.files import copy_files, listing
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import SUFFIXES
from lesionscore.inputs.mask_gates import submitted_mask_problems
from lesionscore.inputs.opening import submission_alone
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.layout import DATA, example_path
from lesionscore.repository.storage.store import below, listing_of

MAX_DOWNLOAD_BYTES = 2**31
TIMEOUT_SECONDS = 60
SHOWN_FIELDS = 20


class Outage(Exception):
    """A source cannot be reached. The text never quotes the URL, which may hold a token."""


def fetch_example(checkout: Checkout, source: str) -> Path:
    """A private copy of a folder, a zip, a file or a URL. Raises `Outage`."""
    source = os.path.expandvars(source)
    folder = checkout.scratch() / "example"
    try:
        path = _download(source, checkout.scratch()) if "://" in source else checkout.root / source
        if path.is_file() and path.suffix.lower() != ".zip":
            files = {path.name: path}
            copy_files(files, folder)
        else:
            with unpacked(path) as root:
                files = listing(root)
                copy_files(files, folder)
    except httpx.HTTPStatusError as error:
        raise Outage(f"The server answered {error.response.status_code}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Outage(f"The request failed ({type(error).__name__})") from None
    except (Rejected, PermissionError):
        raise Outage("The folder or zip is absent or unreadable") from None
    if not files:
        raise Outage("The folder is empty, as an unmounted share would be")
    return folder


def _download(url: str, folder: Path) -> Path:
    address = urlsplit(url)
    path = folder / (Path(address.path).name.lstrip(".") or "example.json")
    may_use_proxy = address.hostname not in ("127.0.0.1", "localhost")
    request = httpx.stream(
        "GET", url, timeout=TIMEOUT_SECONDS, follow_redirects=True, trust_env=may_use_proxy
    )
    with request as response, path.open("wb") as file:
        response.raise_for_status()
        for chunk in response.iter_bytes():
            file.write(chunk)
            if file.tell() > MAX_DOWNLOAD_BYTES:
                raise Outage(f"The download is over {MAX_DOWNLOAD_BYTES:,} bytes")
    return path


def stored_example(checkout: Checkout, track: str) -> Path:
    """A private copy of the example that was seen last."""
    folder = checkout.scratch() / "example"
    stored = example_path(checkout.rulebook.folder_of(track))
    checkout.store.fetch(
        DATA, below(checkout.store.current(DATA), DATA.inner(stored)), folder, checkout.scratch()
    )
    return folder


def format_problems(checkout: Checkout, track: str, example: Path) -> list[Problem]:
    """The example must be a submission for its track in which no case is invalid."""
    try:
        submission = submission_alone(example, checkout.rulebook)
        if submission.manifest.track != track:
            cause = f"it is for {submission.manifest.track}"
            raise refusal("example", cause, "correct `examples`", code="rule_mismatch")
        with Runner(1) as runner:
            example_track = checkout.rulebook.track(track, submission.manifest.rules)
            return submission.voiding + submitted_mask_problems(submission, example_track, runner)
    except Rejected as rejected:
        return rejected.problems


def describe_change(old: Path, new: Path) -> tuple[str, list[str]]:
    """A text that holds no case id, and then each changed file by name."""
    before, after = listing_of(old), listing_of(new)
    edited = {name for name in before.keys() & after.keys() if before[name] != after[name]}
    files = {
        "added": after.keys() - before.keys(),
        "removed": before.keys() - after.keys(),
        "changed": edited,
    }
    text = "Files: " + ", ".join(f"{len(names)} {what}" for what, names in files.items()) + "."
    old_fields, new_fields = _fields(old), _fields(new)
    for what, names in (("added", new_fields - old_fields), ("removed", old_fields - new_fields)):
        if names:
            text += f" Fields {what}: {', '.join(sorted(names)[:SHOWN_FIELDS])}."
    return text, [f"{what}: {name}" for what, names in files.items() for name in sorted(names)]


def _fields(folder: Path) -> set[str]:
    """Keys and columns, without any that could be an id."""
    fields = set[str]()
    for path in listing(folder).values():
        with suppress(Rejected, RecursionError):
            if path.suffix.lower() == ".json":
                fields.update(_keys(read_json(path)))
            elif path.suffix.lower() in SUFFIXES:
                fields.update(read_table(path, ["case_id"]).frame.columns)
    return {name for name in fields if re.fullmatch(r"[A-Za-z_.]{1,40}", name)}


def _keys(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _keys(inner)
