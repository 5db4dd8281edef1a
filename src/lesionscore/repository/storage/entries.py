"""The kinds of entry in the ledger. None ever holds a case id."""

from typing import Literal

import msgspec

from lesionscore.scoring.results.scores import InputKind, Scores

# Format 2 added `actor`, erasures, settings and failed models; 3, granted looks, falls
# and `by_manager`.
FORMAT = 3
# What an action did to other people's work or scores. Each is alerted.
Override = Literal["someone_elses", "other_team", "older_labels", "older_rules", "unchecked_split"]


class Entry(msgspec.Struct, kw_only=True, tag_field="kind"):
    """The ledger fills in `id`, `time` and `actor`. The id orders entries, as clocks differ."""

    format: int = FORMAT
    id: str = ""
    time: str = ""
    actor: str = ""


class TrackEntry(Entry, kw_only=True):
    """A ledger entry about one track."""

    track: str


class PackageFigures(msgspec.Struct, frozen=True):
    """What is kept of a package, to compare its next version with."""

    cases: int = 0
    patients: int = 0
    lesions: int = 0
    median_size: float = 0.0
    centres: int = 0
    smallest_centre: int = 0
    cases_sha256: str = ""

    def of_hidden_set(self) -> "PackageFigures":
        """The part that may go to Git, if these are of test labels (HID-1)."""
        return PackageFigures(cases=self.cases, cases_sha256=self.cases_sha256)


class PackagePushed(TrackEntry, kw_only=True, tag="package"):
    """A package was pushed."""

    set: str
    name: str
    sha256: str
    rules: str
    rules_sha256: str
    guideline: str
    figures: PackageFigures
    reason: str | None
    overrides: list[Override] = []


class SubmissionPushed(TrackEntry, kw_only=True, tag="submission"):
    """A submission was pushed."""

    set: str
    team: str
    model: str
    sha256: str
    pushed_for: str
    checkpoint_sha256: str | None
    trained_at: str | None
    look: int | None  # which of its team's looks at a test set it is
    reason: str | None
    overrides: list[Override] = []
    by_manager: bool = False
    source_sha256: str | None = None  # of the folder as it was given, with all its files


class Rejection(TrackEntry, kw_only=True, tag="rejection"):
    """A package or a submission was rejected."""

    of: InputKind
    sha256: str
    codes: list[str]
    by: str = ""
    sender: str = ""
    name: str = ""  # a package's without its suffix, or set/team/model, if it could be read
    team: str = ""
    upload: str = ""  # its id, if it came through a site


class Retirement(TrackEntry, kw_only=True, tag="retirement"):
    """A package or a submission was retired."""

    name: str
    sha256: str
    reason: str | None
    overrides: list[Override] = []
    team: str = ""
    by_manager: bool = False


class LookGranted(TrackEntry, kw_only=True, tag="grant"):
    """A manager gave a team one more look at a test set, or brought an earlier one back."""

    set: str
    team: str
    reason: str
    looks: int = 1  # more, for a team that was past the limit before there was one
    restores: str = ""  # the hash of that earlier look's submission
    nonce: str
    signature: str = ""  # anyone can write to the ledger, but only a manager can sign

    @property
    def signed_parts(self) -> tuple[str, ...]:
        return "grant", self.track, self.set, self.team, str(self.looks), self.restores, self.nonce


class Erasure(Entry, kw_only=True, tag="erasure"):
    """A version or a case was taken out of storage. Nothing here derives from the case's id."""

    name: str | None  # of the version; None for a case
    reason: str
    folders: list[str]  # each stored folder that held it
    # By the hash of each such package or submission, and of each listing: what remains, if any.
    contents: dict[str, str | None]
    listings: dict[str, str | None]
    cases: int = 1  # of an erased case: it, and its duplicates


class ErasureFinished(Entry, kw_only=True, tag="swept"):
    """The remotes no longer hold what an erasure names."""

    erasure: str


class SettingsPublished(Entry, kw_only=True, tag="settings"):
    """The shared settings were changed."""

    files: list[str]
    reason: str | None


class ModelFailed(TrackEntry, kw_only=True, tag="failure"):
    """A model could not be scored, though nothing in it was rejected."""

    result_path: str = msgspec.field(name="unit")
    team: str


class DeliveryFailures(msgspec.Struct):
    """Counts of the cases that were not delivered, or were invalid."""

    missing_cases: int
    invalid_cases: int


class ModelFailures(msgspec.Struct):
    """Counts of the model's own errors: missed lesions and false positives."""

    missed: int
    false_positives: int


class ScoreRecorded(TrackEntry, kw_only=True, tag="score"):
    """A model's score was recorded."""

    result_path: str = msgspec.field(name="unit")
    package: str | None
    submission_sha256: str | None
    values_sha256: str
    changed: bool
    metric: str | None
    value: float | None
    before: float | None
    delivery_failures: DeliveryFailures
    model_failures: ModelFailures | None  # None on a test set


class Registration(TrackEntry, kw_only=True, tag="registration"):
    """A track's rules and analysis plan were registered."""

    rules: str
    rules_sha256: str
    penalties: dict[str, str]
    primary: str
    nulls: str
    guideline: str
    test_freeze: str
    threshold_rule: str
    reason: str | None
    targets: tuple[str, ...] = ()
    baseline: str | None = None  # COLUMN=PERIOD: later periods are watched against it (SHIFT-3)


class Fall(TrackEntry, kw_only=True, tag="fall"):
    """A model did worse in a period than in the registered baseline."""

    result_path: str = msgspec.field(name="unit")
    team: str
    metric: str
    baseline: str
    period: str
    before: float | None
    value: float | None


class ThresholdChosen(TrackEntry, kw_only=True, tag="threshold"):
    """A model's threshold was chosen by a rule."""

    team: str
    model: str
    package_sha256: str
    submission_sha256: str
    rule: str
    threshold: float


class ExampleSeen(TrackEntry, kw_only=True, tag="example"):
    """A track's example was read and checked."""

    sha256: str
    change: str
    passes: bool
    codes: list[str]
    read_before: list[str] = []  # what the last accepted example gave, by our names


class Freeze(ExampleSeen, kw_only=True, tag="freeze"):
    """An example that differs from the one before."""


class Unfreeze(TrackEntry, kw_only=True, tag="unfreeze"):
    """A track's freeze ended."""

    downtime_seconds: float
    reason: str | None


class Reachability(TrackEntry, kw_only=True):
    """The source of a track's example went down, or came back."""


class Unreachable(Reachability, kw_only=True, tag="unreachable"):
    """The source of a track's example could not be reached."""

    cause: str


class Reachable(Reachability, kw_only=True, tag="reachable"):
    """The source of a track's example can be reached again."""


class AlertsDelivered(Entry, kw_only=True, tag="delivery"):
    """Alerts were sent."""

    alerts: list[str]  # each is an entry's id, @, and a channel


AnyEntry = (
    PackagePushed
    | SubmissionPushed
    | Rejection
    | Retirement
    | ScoreRecorded
    | Registration
    | ThresholdChosen
    | ExampleSeen
    | Freeze
    | Unfreeze
    | Unreachable
    | Reachable
    | AlertsDelivered
    | Erasure
    | ErasureFinished
    | SettingsPublished
    | ModelFailed
    | LookGranted
    | Fall
)


def failures_of(scores: Scores) -> tuple[DeliveryFailures, ModelFailures | None]:
    """What was not delivered, apart from what the model got wrong. A release has only the first."""
    counts = scores.counts
    delivery = DeliveryFailures(counts.get("missing_cases", 0), counts.get("invalid_cases", 0))
    if scores.release:
        return delivery, None
    missed = counts.get("fn", 0) - counts.get("fn_undelivered", 0)
    return delivery, ModelFailures(missed, counts.get("fp", 0))
