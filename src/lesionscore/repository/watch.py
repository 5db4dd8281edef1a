"""The watch on each track's official example files, and the freeze that a change brings."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from lesionscore.errors import Problem, Rejected, WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.archives import unpacked
from lesionscore.formats.documents import read_json
from lesionscore.formats.files import copy_files, folder_sha256, listing
from lesionscore.formats.tables import SUFFIXES, read_table
from lesionscore.inputs.opening import submission_alone
from lesionscore.repository.operations.alerts import bypass_proxy_for_loopback, deliver_alerts
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.store import DATA, below, listing_of, pointer_text, replacing
from lesionscore.rules.loading import load_rules
from lesionscore.rules.names import folder_of
from lesionscore.scoring.align import mask_problems

MAX_DOWNLOAD_BYTES = 2**31
TIMEOUT_SECONDS = 60


class Unreachable(Exception):
    """Its text names the kind of failure only, since a URL may hold a token."""


@dataclass
class Sighting:
    track: str
    state: str = "unchanged"
    change: str = ""
    files: list[str] = field(
        default_factory=list
    )  # may be case ids, so they go to the terminal alone
    problems: list[Problem] = field(default_factory=list)


def watch(root: Path) -> list[Sighting]:
    """Check every source once."""
    checkout = Checkout(root)
    bypass_proxy_for_loopback()
    with checkout.locked():
        checkout.sync()
        sightings = [
            _watch_one(checkout, track, source)
            for track, source in checkout.params.examples.items()
        ]
        deliver_alerts(checkout)
    return sightings


def _fetch(checkout: Checkout, source: str) -> Path:
    source, folder = os.path.expandvars(source), checkout.scratch() / "example"
    try:
        path = _download(source, checkout.scratch()) if "://" in source else checkout.root / source
        if path.is_file() and path.suffix.lower() != ".zip":
            files = {path.name: path}
            copy_files(files, folder)
        else:
            with unpacked(path) as root:
                copy_files(files := listing(root), folder)
    except httpx.HTTPStatusError as error:
        raise Unreachable(f"The server answered {error.response.status_code}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unreachable(f"The request failed ({type(error).__name__})") from None
    except (Rejected, PermissionError):
        raise Unreachable("The folder or zip is absent or unreadable") from None
    if not files:
        raise Unreachable("The folder is empty, as an unmounted share would be")
    return folder


def _download(url: str, folder: Path) -> Path:
    path = folder / (Path(urlsplit(url).path).name.lstrip(".") or "example.json")
    with (
        httpx.stream("GET", url, timeout=TIMEOUT_SECONDS, follow_redirects=True) as response,
        path.open("wb") as file,
    ):
        response.raise_for_status()
        for chunk in response.iter_bytes():
            file.write(chunk)
            if file.tell() > MAX_DOWNLOAD_BYTES:
                raise Unreachable(f"The download is over {MAX_DOWNLOAD_BYTES:,} bytes")
    return path


def _stored_example(checkout: Checkout, track: str) -> Path:
    folder = checkout.scratch() / "example"
    checkout.store.fetch(
        DATA,
        below(checkout.store.current(DATA), f"{folder_of(track)}/example"),
        folder,
        checkout.scratch(),
    )
    return folder


def format_problems(checkout: Checkout, track: str, example: Path) -> list[Problem]:
    """The example must be a submission for its track in which no case is invalid."""
    try:
        submission = submission_alone(example, checkout.root / "rules")
        if submission.manifest.track != track:
            raise refusal(
                "example",
                f"it is for {submission.manifest.track}",
                "correct `examples`",
                code="rule_mismatch",
            )
        with Runner(1) as runner:
            return submission.voiding + mask_problems(
                submission,
                runner,
                load_rules(track, submission.manifest.rules, checkout.root / "rules"),
            )
    except Rejected as rejected:
        return rejected.problems


def _fields(folder: Path) -> set[str]:
    """Keys and columns, without any that could be an id."""

    def keys(value: Any) -> Iterator[str]:
        yield from value if isinstance(value, dict) else ()
        for inner in (
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        ):
            yield from keys(inner)

    found = set[str]()
    for path in listing(folder).values():
        with suppress(Rejected, RecursionError):
            if path.suffix.lower() in SUFFIXES:
                found.update(
                    keys(read_json(path))
                    if path.suffix.lower() == ".json"
                    else read_table(path, ["case_id"]).frame.columns
                )
    return {name for name in found if re.fullmatch(r"[A-Za-z_.]{1,40}", name)}


def _describe(old: Path, new: Path) -> tuple[str, list[str]]:
    before, after = listing_of(old), listing_of(new)
    edited = {name for name in before.keys() & after.keys() if before[name] != after[name]}
    groups = {
        "added": after.keys() - before.keys(),
        "removed": before.keys() - after.keys(),
        "changed": edited,
    }
    text = "Files: " + ", ".join(f"{len(names)} {what}" for what, names in groups.items()) + "."
    was, now = _fields(old), _fields(new)
    for what, names in (("added", now - was), ("removed", was - now)):
        text += f" Fields {what}: {', '.join(sorted(names)[:20])}." if names else ""
    return text, [f"{what}: {name}" for what, names in groups.items() for name in sorted(names)]


def _watch_one(checkout: Checkout, track: str, source: str) -> Sighting:
    sighting, stored = Sighting(track), f"{folder_of(track)}/example"
    try:
        example: Path | None = _fetch(checkout, source)
    except Unreachable as error:
        example, sighting = None, Sighting(track, "unreachable", str(error))

    def plan() -> tuple[Changes, str]:
        ledger = checkout.ledger
        was_down = (ledger.last("unreachable", "reachable", track=track) or {}).get(
            "kind"
        ) == "unreachable"
        if example is None:
            return {} if was_down else ledger.appended(
                "unreachable", track=track, cause=sighting.change
            ), f"Record that the {track} example is unreachable"
        changes, last = (
            ledger.appended("reachable", track=track) if was_down else {},
            ledger.last("example", "freeze", track=track),
        )
        if last and last["sha256"] == folder_sha256(example):
            return changes, f"Record that the {track} example is reachable"
        sighting.state, sighting.problems = (
            "changed" if last else "first seen",
            format_problems(checkout, track, example),
        )
        if last:
            sighting.change, sighting.files = _describe(_stored_example(checkout, track), example)
        before, own = checkout.store.current(DATA), checkout.store.add(example)
        files = replacing(before, stored, own)
        checkout.store.upload(DATA, files, own, before)
        facts = {
            "change": sighting.change,
            "passes": not sighting.problems,
            "codes": Rejected(sighting.problems).codes,
        }
        changes |= ledger.appended(
            "freeze" if last else "example", track=track, sha256=folder_sha256(example), **facts
        )
        return changes | {
            DATA.pointer: pointer_text(DATA, files)
        }, f"Freeze {track}" if last else f"Record the {track} example"

    checkout.publish(plan)
    if example and sighting.state != "unchanged":
        shutil.rmtree(checkout.root / "data" / stored, ignore_errors=True)
        copy_files(listing(example), checkout.root / "data" / stored)
    return sighting


def unfreeze(checkout: Checkout, track: str, reason: str | None = None) -> float:
    """Lift a freeze, if the stored example passes the format check. Returns the downtime in seconds."""
    downtime = 0.0

    def plan() -> tuple[Changes, str]:
        nonlocal downtime
        ledger = checkout.ledger
        began = ledger.freeze(track)
        if began is None:
            raise WrongUsage(f"The {track} track is not frozen.")
        if problems := format_problems(checkout, track, _stored_example(checkout, track)):
            cause, fix = (
                "the stored example fails our format check",
                "once its source is mended, run `lesionscore watch`",
            )
            raise Rejected([*problems, Problem("policy", track, cause, fix)])
        downtime = round(
            (datetime.now(UTC) - datetime.fromisoformat(began["time"])).total_seconds()
        )
        return ledger.appended(
            "unfreeze", track=track, downtime_seconds=downtime, reason=reason
        ), f"Unfreeze {track}"

    with checkout.locked():
        checkout.publish(plan)
        deliver_alerts(checkout)
    return downtime
