"""Bringing stored packages and submissions into a folder."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.params import Params
from lesionscore.repository.storage.store import (
    DETAILS,
    TEST_DETAILS,
    TEST_PACKAGES,
    TRACKED,
    Listing,
    Tracked,
    below,
    listing_of,
    tracked_for,
)
from lesionscore.rules.names import folder_of

# How many parts of a stored path name one version.
DEPTHS = {"packages": 3, "submissions": 6, "example": 2}


def current_paths(params: Params) -> list[str]:
    return [
        *(entry.path for entry in params.packages),
        *(entry.path for entry in params.submissions),
    ]


def fetch_absent(checkout: Checkout, paths: Iterable[str]) -> None:
    """A folder that is there is left as it is, for the hash gate to judge."""
    listings: dict[Tracked, Listing] = {}
    for path in paths:
        if not (checkout.root / path).exists() and checkout.store.reaches(own := tracked_for(path)):
            listings[own] = listings.get(own) or checkout.store.current(own)
            checkout.store.fetch(
                own, below(listings[own], own.inner(path)), checkout.root / path, checkout.scratch()
            )


def fetch_revision(
    checkout: Checkout, revision: str, paths: Iterable[str], into: Path, *, use_cache: bool
) -> None:
    listings: dict[Tracked, Listing] = {}
    for path in paths:
        own = tracked_for(path)
        if not (into / path).exists():
            if own not in listings:
                pointer = checkout.git.read([f"{revision}:{own.pointer}"])[0]
                listings[own] = checkout.store.listing(own, pointer, use_cache=use_cache)
            checkout.store.fetch(
                own,
                below(listings[own], own.inner(path)),
                into / path,
                into / ".partial",
                use_cache=use_cache,
            )


def _versions(own: Tracked, files: Listing) -> list[str]:
    split = (name.split("/") for name in files)
    depth = {TEST_PACKAGES: 2, DETAILS: 4, TEST_DETAILS: 4}.get(own)
    return sorted({"/".join(parts[: depth or DEPTHS.get(parts[1], 2)]) for parts in split})


def pull(checkout: Checkout, track: str | None = None) -> list[str]:
    """Every stored version of one track, or of all, that this clone may read. Returns what it brought."""
    brought = []
    with checkout.locked():
        checkout.sync()
        for own in filter(checkout.store.reaches, TRACKED):
            files = checkout.store.current(own)
            for version in _versions(own, files):
                folder, wanted = checkout.root / own.folder / version, below(files, version)
                if (track and not version.startswith(folder_of(track) + "/")) or (
                    folder.is_dir() and listing_of(folder) == wanted
                ):
                    continue
                if folder.exists() and (own in (DETAILS, TEST_DETAILS) or folder.name == "example"):
                    shutil.rmtree(folder)  # a newer run or sighting has replaced it
                elif folder.exists():
                    checkout.keep_aside(folder)
                checkout.store.fetch(own, wanted, folder, checkout.scratch())
                brought.append(f"{own.folder}/{version}")
    return brought
