"""Bringing stored packages and submissions into a folder."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.layout import (
    DATA,
    TEST_PACKAGES,
    TRACKED,
    Tracked,
    tracked_for,
    version_of,
)
from lesionscore.repository.storage.store import Listing, below, listing_of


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


def pull(checkout: Checkout, track: str | None = None) -> list[str]:
    """Every stored version of one track, or of all, that this clone may read. Returns what it brought."""
    brought = []
    with checkout.locked():
        checkout.sync()
        track_folder = track and checkout.rulebook.folder_of(checkout.rulebook.named(track))
        for own in filter(checkout.store.reaches, TRACKED):
            files = checkout.store.current(own)
            for version in sorted({version_of(own, name) for name in files}):
                folder, wanted = checkout.root / own.folder / version, below(files, version)
                if (track_folder and not version.startswith(track_folder + "/")) or (
                    folder.is_dir() and listing_of(folder) == wanted
                ):
                    continue
                if folder.exists() and (
                    own not in (DATA, TEST_PACKAGES) or folder.name == "example"
                ):
                    shutil.rmtree(folder)  # a newer run or example has replaced it
                elif folder.exists():
                    checkout.keep_aside(folder)
                checkout.store.fetch(own, wanted, folder, checkout.scratch())
                brought.append(f"{own.folder}/{version}")
    return brought
