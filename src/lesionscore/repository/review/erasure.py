"""What an erasure takes out of the site's records. The ledger keeps no id, so the labels tell."""

from collections.abc import Collection

from lesionscore.formats.files import listing
from lesionscore.inputs.folders import Folder
from lesionscore.inputs.manifests import PACKAGE_FILE, read_fields
from lesionscore.repository.review.queues import Queues
from lesionscore.repository.site_records.uploads import Uploads
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.versions import Erased


def forget_erased(checkout: Checkout, folders: Collection[str]) -> None:
    """Remove each item, with its answers, whose case the queue's package no longer has."""
    Uploads(checkout.root).forget_cases()
    queues = Queues(checkout.root)
    for review in queues.all():
        if review.queue.package.path in folders:
            remaining = _remaining_cases(checkout, review.queue.package.path)
            gone = [item.number for item in review.items if item.case_id not in remaining]
            queues.remove(review.queue.id, gone if remaining else None)
            queues.drop_comments(review.queue.id)  # one on another case may name the erased one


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
