"""What a repository knows about a result, beyond the result itself."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from lesionscore.metrics.figure import Figures
from lesionscore.scoring.results.scores import Scores, Verdict

SHAREABLE_FACTS = ("time", "used", "registered", "freeze", "chosen", "rule")


class PastScore(NamedTuple):
    """A model's score at one revision."""

    rev: str
    time: str
    package: str | None
    counts: dict[str, int]
    metrics: Figures
    changed: list[str]  # since the revision before: labels, rules, submission or scorer


class Registered(NamedTuple):
    """What was registered for a track, and when."""

    time: str
    rules: str
    guideline: str
    test_freeze: str
    threshold_rule: str
    baseline: str | None = None


class Departure(NamedTuple):
    """A way in which a result departs from its registration, and the facts to word it with."""

    kind: Literal[
        "amended",
        "amended_quietly",
        "rules",
        "guideline",
        "late_package",
        "changed_labels",
        "early_run",
        "threshold",
        "fixed_threshold",
    ]
    facts: dict[str, str | float | None]


class TestRun(NamedTuple):
    """One run of a model on a test set. `look` says which of its team's looks it is."""

    time: str
    set: str
    team: str
    model: str
    look: int
    reason: str | None


def _without_subgroup_figures(verdict: Verdict) -> Verdict:
    """A subgroup's figure, beside the total, would also give those of the other cases."""
    if "[" not in verdict.metric:
        return verdict
    return Verdict(
        verdict.target, verdict.status, is_late=verdict.is_late, undelivered=verdict.undelivered
    )


@dataclass(frozen=True)
class Context:
    """What a repository adds to a report: past scores, rejections, registration and test runs."""

    is_stale: bool = False  # the labels, the submission or the settings have changed since
    versions: list[PastScore] = field(default_factory=list)  # of this model, oldest first
    is_of_the_track: bool = True  # or else its rejections and test runs are only this model's
    rejections: dict[str, int] = field(default_factory=dict)  # by code
    registration: Registered | None = None
    departures: list[Departure] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)  # on the registered targets
    test_runs: list[TestRun] = field(default_factory=list)

    @property
    def is_unregistered(self) -> bool:
        """Whether the result rests on other rules or another guideline than were registered."""
        return any(departure.kind in ("rules", "guideline") for departure in self.departures)

    def shareable(self) -> "Context":
        """Only what is named here may be shared. A reason that someone typed may name a case."""
        departures = [
            Departure(
                "amended_quietly" if kind == "amended" else kind,
                {name: fact for name, fact in facts.items() if name in SHAREABLE_FACTS},
            )
            for kind, facts in self.departures
        ]
        return Context(
            is_stale=self.is_stale,
            versions=self.versions,
            is_of_the_track=self.is_of_the_track,
            rejections=self.rejections,
            registration=self.registration,
            departures=departures,
            verdicts=list(map(_without_subgroup_figures, self.verdicts)),
            test_runs=[
                TestRun(run.time, run.set, run.team, run.model, run.look, None)
                for run in self.test_runs
            ],
        )

    def of_release(self, release: Scores) -> "Context":
        """For a test result's release. Its verdicts and its past are those that were released."""
        assert release.release
        return replace(self.shareable(), verdicts=release.release.verdicts)
