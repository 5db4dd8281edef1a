"""`scores.json`, as a type. It never holds a case id, a clock time or a path."""

import re
from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from lesionscore.formats.records import with_messages
from lesionscore.metrics.figure import Figure, Figures

FORMAT = 3
DEFINITIONS = 3  # rises when a metric's meaning changes, so that `compare` can refuse
Status = Literal["scored", "rejected", "failed", "pending"]
InputKind = Literal["package", "submission"]


class Provenance(msgspec.Struct, kw_only=True):
    """What was scored, under which rules, and by which scorer."""

    versioned: bool = True
    synthetic: bool = False
    package: str | None = None
    package_sha256: str | None = None
    set: str | None = None
    labels: str | None = None
    guideline: str | None = None
    rules: str | None = None
    rules_sha256: str | None = None
    assumed: list[str] = []
    team: str | None = None
    model: str | None = None
    submission_sha256: str | None = None
    submission_rules: str | None = None
    checkpoint_sha256: str | None = None
    threshold: float | None = None
    thresholds: dict[str, float] | UnsetType = UNSET  # those that single findings have
    withdrawn_cases: int | UnsetType = 0  # a release has no such count
    requested_spacing: list[float] = []
    common_spacing: list[float] | None = None
    # Of a `quick` result only.
    inputs: list[str] | UnsetType = UNSET
    groups: dict[str, list[int]] | UnsetType = UNSET
    regions: dict[str, list[int]] | UnsetType = UNSET
    ignore_label: int | None = None
    nsd_tolerance: float | UnsetType = UNSET
    folds: int | UnsetType = UNSET  # of a cross-validation, whose predictions were joined
    scorer: str | None = None
    definitions: int | None = None
    resamples: int | None = None
    seed: int | None = None

    def is_same_scoring(self, other: "Provenance") -> bool:
        """Whether both are of one result, though one of them may be of its release."""
        return replace(self, withdrawn_cases=0) == replace(other, withdrawn_cases=0)


class GridSummary(msgspec.Struct):
    """MET-13: the unit and spacing behind the distances."""

    unit: str
    spacing: str | None


class Stratum(msgspec.Struct):
    """The figures of one subgroup, and its number of patients."""

    patients: int
    metrics: Figures


class LeftOut(msgspec.Struct):
    """What the subgroups of one column do not show (MET-12)."""

    cases: int = 0  # in no subgroup: they have no value, or one that too few cases share
    patients: int = 0  # of those cases
    hidden_groups: int = 0  # too small to share, or hidden so that the total gives no other away


class Verdict(msgspec.Struct):
    """On one target (MET-23). With a rival, the value is the difference from that model's."""

    target: str
    status: Literal["met", "not met", "not tested"]
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    reason: str | None = None
    is_late: bool = False  # it was registered only after this model had run on the test set
    undelivered: float = 0.0  # the share of the cases that is missing or invalid

    n: int | None = None  # the size of its sample. A release has none
    patients: int | None = None  # likewise
    subgroups: list["Verdict"] = []  # of a target that holds for each value of a column

    @property
    def metric(self) -> str:
        """The name that the target begins with, and any subgroup in its brackets."""
        return re.split(r"[<>]=(?![^[]*\])", self.target)[0]


class Release(msgspec.Struct):
    """Marks scores as the part of a test result that everyone may see (HID-1)."""

    has_lesions: bool
    verdicts: list[Verdict] = []  # on the registered targets


class Scores(msgspec.Struct, kw_only=True):
    """A result's aggregates. One that is not `scored` has no metrics."""

    format: int = FORMAT
    track: str
    status: Status = "scored"
    rejected: InputKind | UnsetType = UNSET
    codes: list[str] | UnsetType = UNSET
    provenance: Provenance
    headline: str | None = None  # the metric to show where there is room for one
    hit_rule: str | None = None
    stored_hit_rule: dict[str, Any] | None = None  # as its template and facts, for other languages
    grid: GridSummary | None = None
    flags: list[str] = []
    findings: list[str] | UnsetType = UNSET  # what is scored on whole cases (DIAG)
    undelivered: list[str] = []  # the labelled attributes that no prediction carries (GEN-11)
    counts: dict[str, int] = {}
    metrics: Figures = {}
    patients: int | UnsetType = UNSET
    predicted_patients: int | UnsetType = UNSET  # those of them who have any prediction
    strata: dict[str, dict[str, Stratum]] = {}
    left_out: dict[str, LeftOut] = {}  # by column
    release: Release | UnsetType = UNSET

    @property
    def values(self) -> dict[str, float | None]:
        return {name: figure.value for name, figure in self.metrics.items()}

    @property
    def headline_figure(self) -> Figure | None:
        return self.metrics[self.headline] if self.headline else None

    @property
    def is_scored(self) -> bool:
        """The release of a very small test set is scored, and has no metrics."""
        return self.status == "scored"

    @property
    def has_lesions(self) -> bool:
        return self.release.has_lesions if self.release else "tp" in self.counts

    @property
    def has_findings(self) -> bool:
        return bool(self.findings)

    @property
    def has_default_cut(self) -> bool:
        """Whether some binary finding has calls, and no threshold of its own."""
        own = self.provenance.thresholds or {}
        called = (name for name in self.findings or () if f"{name}_sensitivity" in self.metrics)
        return self.provenance.threshold is None and any(name not in own for name in called)

    @property
    def hit_rule_message(self) -> str:
        """The hit rule in a form that can be translated, unless an earlier release stored it."""
        return with_messages(self.stored_hit_rule) or self.hit_rule or ""

    @property
    def undelivered_cases(self) -> int:
        """How many cases are missing or invalid."""
        return self.counts.get("missing_cases", 0) + self.counts.get("invalid_cases", 0)


def shared_metrics(*results: Scores) -> list[str]:
    """The metrics that have a value in every result, in the order of the first."""
    values = [scores.values for scores in results]
    return [name for name in values[0] if all(each.get(name) is not None for each in values)]


def shared_headline(*results: Scores) -> str | None:
    """The first result's headline, if all results have it. Otherwise the first metric all have."""
    shared = shared_metrics(*results)
    return results[0].headline if results[0].headline in shared else next(iter(shared), None)
