"""What an erasure takes out of the reviews. The ledger keeps no id, so the labels tell."""

from collections.abc import Collection
from pathlib import Path

from lesionscore.formats.files import listing
from lesionscore.inputs.manifests import PACKAGE_FILE, read_fields
from lesionscore.inputs.tables.folders import Folder
from lesionscore.repository.storage.versions import Erased
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.review.queues import Queues


class ReviewKeeper:
    """See `storage.keepers.Keeper`. A queue holds only cases that are stored."""

    def forget_erased(self, root: Path, folders: Collection[str]) -> None:
        """Remove each item, with its answers, whose case the queue's package no longer has."""
        queues = Queues(root)
        for review in queues.all():
            if review.queue.package.path in folders:
                remaining = _remaining_cases(Checkout(root), review.queue.package.path)
                gone = [item.number for item in review.items if item.case_id not in remaining]
                queues.remove(review.queue.id, gone if remaining else None)
                queues.drop_comments(review.queue.id)  # one on another case may name the erased one

    def tracks_waiting_with(self, root: Path, case: str) -> set[str]:
        return set()

    def mentions(self, root: Path, case: str) -> bool:
        return False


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
