"""Each upload or push that was rejected or failed, for the weekly meeting. None names a case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lesionscore.errors import Frozen, Unreadable
from lesionscore.hosting.upload_record import About, Upload, about_place
from lesionscore.messages import Message
from lesionscore.report.vocabulary import CODE_TITLES
from lesionscore.repository.storage.entries import ModelFailed, Rejection
from lesionscore.repository.storage.ledger import Ledger

# By exit status. The ledger has none of these.
OTHER_CAUSES = {
    Frozen.exit_status: Message("The track was frozen"),
    Unreadable.exit_status: Message("The files could not be read as they were described"),
    1: Message("The server could not check it"),
}


@dataclass(frozen=True)
class Setback:
    """`sender` stands in where there is no team, as for labels."""

    time: str
    about: About
    sender: str
    causes: list[str]
    is_rejection: bool = True
    upload: str = ""
    result_path: str = ""


def _of_rejection(entry: Rejection, upload: Upload | None) -> Setback:
    causes = [CODE_TITLES.get(code, code) for code in entry.codes]
    about = About(entry.track, team=entry.team)
    if entry.of == "submission" and entry.name.count("/") == 2:
        about = About(entry.track, *entry.name.split("/"))
    if upload:
        about = about if about.model else upload.about
        return Setback(upload.time, about, upload.sender.name, causes, upload=upload.id)
    return Setback(entry.time, about, entry.sender.removesuffix(" (site)"), causes)


def _setbacks(ledger: Ledger, uploads: Sequence[Upload]) -> Iterator[Setback]:
    by_id = {each.id: each for each in uploads}
    recorded = ledger.find(Rejection)
    known = {entry.upload for entry in recorded}
    waiting = (e for each in uploads for e in each.unrecorded if e.upload not in known)
    for entry in (*recorded, *waiting):
        yield _of_rejection(entry, by_id.get(entry.upload.partition("-")[0]))
    for failure in ledger.find(ModelFailed):
        path = failure.result_path
        causes: list[str] = [Message("Scoring failed")]
        yield Setback(failure.time, about_place(path), "", causes, False, result_path=path)
    for each in (each for each in uploads if each.state in ("rejected", "failed")):
        if cause := OTHER_CAUSES.get(each.exit_status or 0):
            is_rejection = each.state == "rejected"
            yield Setback(each.time, each.about, each.sender.name, [cause], is_rejection, each.id)


def setbacks_in(ledger: Ledger, uploads: Sequence[Upload]) -> list[Setback]:
    """Newest first."""
    return sorted(_setbacks(ledger, uploads), key=lambda each: each.time)[::-1]
