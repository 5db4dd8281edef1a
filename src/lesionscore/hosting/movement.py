"""Why one model's score moved, from one recorded score to the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from lesionscore.repository.records.history import RecordedScore
from lesionscore.repository.storage import entries, layout
from lesionscore.repository.syncing.checkout import Checkout


class Decision(NamedTuple):
    """Something that a person did between the two scores. `kind` is its entry's, in the ledger."""

    time: str
    kind: str
    name: str
    actor: str
    reason: str | None


@dataclass(frozen=True)
class Movement:
    """`is_open` says whether the labels of both scores are still ones that teams may have."""

    before: RecordedScore
    after: RecordedScore
    changed: list[str]
    decisions: list[Decision]
    is_open: bool


def _decisions(
    news: list[entries.Entry], score: RecordedScore, names: set[str | None]
) -> Iterator[Decision]:
    for entry in news:
        name = None
        if isinstance(entry, entries.PackagePushed) and (entry.track, entry.set) == (
            score.track,
            score.set,
        ):
            name = entry.name
        elif (
            isinstance(entry, entries.SubmissionPushed) and entry.sha256 == score.submission_sha256
        ):
            name = ""
        elif isinstance(entry, entries.Retirement) and entry.name in names:
            name = entry.name
        elif (
            isinstance(entry, entries.Erasure)
            and any(
                layout.track_folder_of(folder) == score.place.board.track_folder
                for folder in entry.folders
            )
        ) or (
            isinstance(entry, entries.SettingsPublished)
            and not all(file.startswith(f"{layout.RULES}/") for file in entry.files)
        ):
            name = ""
        if name is not None:
            kind = str(entry.__struct_config__.tag)
            actor = entry.actor.removesuffix(" (site)").partition(" <")[0]
            yield Decision(entry.time, kind, name, actor, getattr(entry, "reason", None))


def movement_of(checkout: Checkout, before: RecordedScore, after: RecordedScore) -> Movement:
    """It reads only what Git holds, which every team can clone."""
    ledger = checkout.ledger
    added = checkout.git.changed(before.rev, after.rev, layout.LEDGER, only="A")
    ids = {name.removeprefix(f"{layout.LEDGER}/").removesuffix(".json") for name in added}
    news = [entry for entry in ledger if entry.id in ids]
    standing = {each.sha256 for each in ledger.standing_packages(track=after.track, set=after.set)}
    hashes = {ledger.last_hash_of(each.package_sha256 or "") for each in (before, after)}
    return Movement(
        before,
        after,
        after.changes_since(before),
        list(_decisions(news, after, {before.package})),
        is_open=not after.place.board.is_test and hashes <= standing,
    )
