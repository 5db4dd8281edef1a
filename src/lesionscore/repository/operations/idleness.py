"""Whether a run would find all as the last one left it, and so need not start DVC (law 9)."""

import os
from collections.abc import Mapping
from pathlib import Path

from lesionscore.execution import content_key
from lesionscore.formats.files import write_atomically
from lesionscore.installation import TEMPLATE
from lesionscore.repository.operations.reports import pictures_key, report_code
from lesionscore.repository.pipeline.fingerprint import found_in, read_inputs
from lesionscore.repository.storage import approval, journal, layout, membership
from lesionscore.repository.storage.site_database import has_site
from lesionscore.repository.syncing.checkout import Checkout

MADE = (layout.DETAILS, layout.TEST_DETAILS, layout.REPORTS, layout.TEST_REPORTS)


def _stamps_below(folder: Path | str) -> list[tuple[str, int, int]]:
    """A file's time of change cannot be set back, except on Windows."""
    stamps = []
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            stamps += _stamps_below(entry.path)
        else:
            status = entry.stat(follow_symlinks=False)
            stamps.append((ascii(entry.path), status.st_mtime_ns, status.st_ctime_ns))
    return stamps


def _key(checkout: Checkout, found: Mapping[str, str | None]) -> bytes:
    root = checkout.root
    return content_key(
        checkout.head,
        found,
        approval.approved_commit(checkout),
        membership.joined_teams(checkout),
        journal.content_of(root / f"{layout.DVC_CONFIG}.local"),
        has_site(root),
        report_code(),
        [pictures_key(folder) for folder in sorted(root.glob(f"{layout.IMAGES}/*/*/"))],
        [sorted(_stamps_below(root / top)) for top in MADE if (root / top).is_dir()],
        sorted(path.parent.name for path in root.glob(f"{layout.WORK}/*/index.json")),
    ).encode()


def is_idle(checkout: Checkout) -> bool:
    """The bytes of all current labels and predictions are hashed for it, as on every run."""
    last = journal.content_of(checkout.root / layout.LAST_RUN)
    if last is None or not last.startswith(checkout.head.encode()):
        return False
    return last.endswith(_key(checkout, found_in(checkout.root, checkout.params)))


def remember_run(checkout: Checkout, commit: str) -> None:
    """After a run that has scored all of a commit, unless a further one could do more."""
    root = checkout.root
    found = read_inputs(root).found
    scope = membership.Scope(checkout, is_scoring=True)
    is_whole = all(sha256 or path not in scope for path, sha256 in found.items())
    # A stage that the site has added may depend on anything.
    is_ours = (root / layout.PIPELINE).read_bytes() == (TEMPLATE / layout.PIPELINE).read_bytes()
    if is_whole and is_ours and checkout.head == commit:
        write_atomically(root / layout.LAST_RUN, commit.encode() + _key(checkout, found))
