"""What the site keeps of one upload."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, Literal

import msgspec

from lesionscore.errors import Problem
from lesionscore.hosting.accounts import Account
from lesionscore.hosting.questions import Question
from lesionscore.messages import with_changed_facts
from lesionscore.metrics.figure import Figure
from lesionscore.repository.storage.entries import Rejection

State = Literal[
    "receiving",  # its files are still arriving
    "waiting",  # all of it is on the disk. It waits for the gates, or to be stored
    "checking",
    "unclear",  # its sender has to say how it is read
    "confirm",  # it passed, and waits for its sender: it has a preview, or would use up a look
    "rejected",
    "queued",  # it is pushed
    "scoring",
    "scored",
    "failed",
    "replaced",  # by a later push, before it was scored
    "cancelled",
    "kept",  # of images, which need no score
]
WITH_FILES: tuple[State, ...] = ("receiving", "waiting", "checking", "unclear", "confirm")
ON_ITS_WAY: tuple[State, ...] = ("waiting", "checking", "queued", "scoring")


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """As those of `push`. Only a manager may give a `reason` or a `team`, or have it sealed."""

    reason: str | None = None
    team: str | None = None
    model: str | None = None
    set: str | None = None
    zip_encoding: str | None = None
    seal: bool = False
    plain: dict[str, Any] = {}  # the options for plain files, as JSON
    source: str | None = None  # where those lie in the upload, if options name further files
    drafted_from: str | None = None  # the hash of the only package that it may replace
    preview: bool = False  # its sender is asked what is unclear, and then sees what was read
    images: bool = False  # it holds a set's images
    fingerprint: str | None = None  # the same for the same files, so that a cut upload goes on


class About(msgspec.Struct, frozen=True):
    """What an upload is for, as far as that is known. Labels and images have no model."""

    track: str = ""
    set: str = ""
    team: str = ""
    model: str = ""


class EarlyScore(msgspec.Struct, frozen=True):
    """A validation submission's headline, worked out before a run has recorded it."""

    metric: str
    figure: Figure


class Upload(msgspec.Struct, kw_only=True):
    """One upload. `exit_status` is what `push` would have ended with."""

    id: str
    time: str
    sender: Account
    name: str  # of its zip or folder
    options: Options
    state: State = "receiving"
    bytes: int = 0
    files: int = 0
    sent_ns: int = 0  # when its sender last decided on it
    is_large: bool = False

    lane: str = ""  # the worker that took it last
    attempts: int = 0  # the checks that its worker did not outlive
    retry_at: float = 0
    server_fault: str = ""  # for managers only, since it may speak of the server's own files
    has_passed: bool = False  # the gates have let it through, and so it is to be stored
    may_be_stored: bool = False  # storing it began, and came to no verdict
    unrecorded: list[Rejection] = []  # its rejections that the ledger has not got yet

    kind: str = ""  # of its plain files. Answers are remembered for each kind
    questions: list[Question] = []
    answers: dict[str, str] = {}  # by each question's id
    look: int | None = None
    about_look: list[str] = []  # what its sender is told before that look is used
    is_confirmed: bool = False

    exit_status: int | None = None
    message: str = ""
    problems: list[Problem] = []  # why it was rejected, or which of its cases are invalid
    notes: list[str] = []
    title: str = ""
    read_as: About | None = None
    result_path: str | None = msgspec.field(default=None, name="unit")  # of a submission
    sha256: str = ""
    place: str = ""  # once it is stored, what it replaces: its model, or the package of its set
    is_new: bool = True  # otherwise the same was current already
    early_score: EarlyScore | None = None

    @property
    def has_files(self) -> bool:
        """They stay after a fault of the server's, and while a reading can be mended."""
        can_be_tried_again = self.state == "failed" and bool(self.exit_status)
        can_be_read_again = self.state == "rejected" and bool(self.questions)
        return self.state in WITH_FILES or can_be_tried_again or can_be_read_again

    @property
    def codes_patients(self) -> bool:
        """A hospital's table has real numbers or names, and teams download validation labels."""
        return self.options.preview and not self.answers.get("patient-ids")

    @property
    def is_put_off(self) -> bool:
        """Whether a fault of the server's holds it up."""
        return bool(self.server_fault) and self.state in ON_ITS_WAY

    @property
    def can_be_cancelled(self) -> bool:
        return self.has_files and not (self.state == "checking" and self.has_passed)

    @property
    def about(self) -> About:
        """What the gates found it to be or, until then, what its sender said."""
        if self.read_as:
            return self.read_as
        if place := self.place or self.result_path:
            return about_place(place)
        sent = self.options
        return About(
            sent.plain.get("track") or "",
            sent.set or sent.plain.get("set_name") or "",
            self.sender.team or sent.team or sent.plain.get("team") or "",
            sent.model or sent.plain.get("model") or "",
        )


def about_place(place: str) -> About:
    """From a result's path, or from a package's track and set.

    >>> about_place("t1-lung/test/lab/unet").track, about_place("lung/test").set
    ('lung', 'test')
    """
    track, *rest = place.split("/")
    return About(track.partition("-")[2] if len(rest) > 1 else track, *rest)


def without_ids(problems: Iterable[Problem], erased: Collection[str]) -> list[Problem]:
    """The site keeps a refusal, so it must not hold the id of an erased case."""

    def cleared(text: str) -> str:
        for case in erased:
            text = re.sub(rf"(?<![0-9A-Za-z]){re.escape(case)}(?![0-9A-Za-z])", "…", text)
        return text

    return [
        replace(
            each,
            file=with_changed_facts(each.file, cleared),
            cause=with_changed_facts(each.cause, cleared),
            fix=with_changed_facts(each.fix, cleared),
            case=cleared(each.case),
        )
        for each in problems
    ]
