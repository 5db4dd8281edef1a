"""What the repository asks of the reviews: to forget erased cases, and whether a draft is old."""

from collections.abc import Collection
from pathlib import Path

from msgspec.json import decode, encode

from lesionscore.formats.files import listing
from lesionscore.inputs.contents import Package
from lesionscore.inputs.manifests import PACKAGE_FILE, read_fields
from lesionscore.inputs.tables.folders import Folder
from lesionscore.repository.storage.versions import Erased
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.review.changes import overtaken
from lesionscore.review.queues import Queues, queues_in
from lesionscore.review.records import FORMAT
from lesionscore.tracks.lesions import as_lesion_track


class ReviewKeeper:
    """See `storage.keepers.Keeper`. A queue holds only cases that are stored."""

    def forget_erased(self, root: Path, folders: Collection[str]) -> None:
        """The ledger keeps no id, so each item goes whose case the queue's package has lost."""
        with queues_in(root) as queues:
            heads = queues.heads()
        for number, head in heads.items():
            if head.package.path in folders:
                remaining = _remaining_cases(Checkout(root), head.package.path)
                with queues_in(root, writes=True) as queues:
                    _keep_only(queues, number, remaining)

    def tracks_waiting_with(self, root: Path, case: str) -> set[str]:
        return set()

    def mentions(self, root: Path, case: str) -> bool:
        return False

    def overtaken_cases(self, root: Path, draft: Package, last_answer: int) -> list[str]:
        with queues_in(root) as queues:
            if any(head.format != FORMAT for head in queues.heads().values()):
                return []  # no draft was made from these
            reviews = queues.of_set(draft.rules.track, draft.set)
        track = as_lesion_track(draft.track)
        return overtaken(reviews[-1], track, last_answer) if reviews else []


def _keep_only(queues: Queues, queue: int, cases: set[str]) -> None:
    """It reads the records as they are, since they may be of format 1."""
    if not cases:
        queues.remove(queue)
    for number, record in queues.rows("SELECT number, record FROM items WHERE queue = ?", queue):
        if decode(record)["case_id"] not in cases:
            queues.remove_item(queue, number)
    # A comment on another case may name the erased one.
    for key, record in queues.rows("SELECT id, record FROM answers WHERE queue = ?", queue):
        bare = encode(decode(record) | {"comment": ""})
        queues.rows("UPDATE answers SET record = ? WHERE id = ?", bare, key)


def _remaining_cases(checkout: Checkout, path: str) -> set[str]:
    if not checkout.versions.catalog().holding(path):
        return set()
    with checkout.scratch_beside() as scratch:
        try:
            checkout.versions.fetch(path, scratch / "package")
        except Erased:
            return set()
        files = listing(scratch / "package")
        encoding = read_fields(files[PACKAGE_FILE]).get("encoding")
        return set(Folder(files, str(encoding) if encoding else None).cells("cases").ids("case_id"))
