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
    """Fetch the folders that this clone lacks. The hash gate checks those that exist."""
    listings: dict[Tracked, Listing] = {}
    for path in paths:
        folder = checkout.root / path
        if folder.exists():
            continue
        area = tracked_for(path)
        if checkout.store.reaches(area):
            listings[area] = listings.get(area) or checkout.store.current(area)
            files = below(listings[area], area.inner(path))
            checkout.store.fetch(area, files, folder, checkout.scratch())


def fetch_revision(
    checkout: Checkout, revision: str, paths: Iterable[str], into: Path, *, use_cache: bool
) -> None:
    """Fetch folders as they were at a Git revision. Those already in `into` are skipped."""
    listings: dict[Tracked, Listing] = {}
    for path in paths:
        area = tracked_for(path)
        if not (into / path).exists():
            if area not in listings:
                pointer = checkout.git.read([f"{revision}:{area.pointer}"])[0]
                listings[area] = checkout.store.listing(area, pointer, use_cache=use_cache)
            checkout.store.fetch(
                area,
                below(listings[area], area.inner(path)),
                into / path,
                into / ".partial",
                use_cache=use_cache,
            )


def pull(checkout: Checkout, track: str | None = None) -> list[str]:
    """Fetch each stored version that this clone may read, of one track or of all.

    Returns the folders that were fetched: an empty list if all were up to date.
    """
    fetched = []
    with checkout.locked():
        checkout.sync()
        track_folder = track and checkout.rulebook.folder_of(checkout.rulebook.named(track))
        for area in filter(checkout.store.reaches, TRACKED):
            files = checkout.store.current(area)
            for version in sorted({version_of(area, name) for name in files}):
                folder = checkout.root / area.folder / version
                wanted = below(files, version)
                if track_folder and not version.startswith(track_folder + "/"):
                    continue
                if folder.is_dir() and listing_of(folder) == wanted:
                    continue
                if folder.exists() and (
                    area not in (DATA, TEST_PACKAGES) or folder.name == "example"
                ):
                    shutil.rmtree(folder)  # a newer run or example has replaced it
                elif folder.exists():
                    checkout.keep_aside(folder)
                checkout.store.fetch(area, wanted, folder, checkout.scratch())
                fetched.append(f"{area.folder}/{version}")
    return fetched
