"""The one road out of a hidden test set (HID-1).

All that anyone but a manager sees of a test result is built from `release_of` alone. It copies
what it names and nothing else, so a new field of a result stays hidden until it is named here.
"""

from collections.abc import Sequence

from msgspec import UNSET
from msgspec.structs import replace

from lesionscore.inputs.manifests import is_test
from lesionscore.metrics.figure import Figure
from lesionscore.scoring.privacy.sharing import (
    BY_CASE,
    LEAST_SHARED,
    large_enough_figures,
    without_small_groups,
)
from lesionscore.scoring.results.scores import Provenance, Release, Scores, Verdict

LEAST_PATIENTS = 10
DECIMALS = 3
COUNTS = ("cases", "missing_cases", "invalid_cases")
FLAGS = ("incomplete", "missing_cases")  # they only repeat the counts
FOLLOW_FROM_THE_CALLS = ("case_ppv", "case_npv", "case_auc", "case_brier", "case_ece")
BEFORE_ERASURE = "before_erasure"
# What was scored, and how. None of it is worked out from the labels, but for the package's hash.
SOURCES = (
    *("versioned", "synthetic", "package", "package_sha256", "set", "labels", "guideline", "rules"),
    *("rules_sha256", "assumed", "team", "model", "submission_sha256", "submission_rules"),
    *("checkpoint_sha256", "threshold", "requested_spacing", "common_spacing", "regions"),
    *("ignore_label", "scorer", "definitions", "resamples", "seed"),
)


def is_hidden(scores: Scores) -> bool:
    """Whether a result is on a test set."""
    return is_test(scores.provenance.set or "")


def would_release(patients: int, predicted_patients: int) -> bool:
    """Whether any figure can be shown. With predictions for a few patients, all are about those.

    >>> would_release(100, 1), would_release(100, 0), would_release(9, 9), would_release(10, 5)
    (False, True, False, True)
    """
    return patients >= LEAST_PATIENTS and not 0 < predicted_patients < LEAST_SHARED


def for_everyone(scores: Scores, verdicts: Sequence[Verdict] = ()) -> Scores:
    """A result as it goes to Git: a test result's release, and any other without small groups."""
    return release_of(scores, verdicts) if is_hidden(scores) else without_small_groups(scores)


def release_of(scores: Scores, verdicts: Sequence[Verdict] = ()) -> Scores:
    """The overall metrics to three decimals, the verdicts, and the numbers of cases.

    A figure that rests on under 10 patients is absent. So is one without a value, since its reason
    speaks of the labels.
    """
    if scores.release:
        return scores
    shown = large_enough_figures(scores.metrics, LEAST_PATIENTS)
    # A team knows its own calls and scores. With those, these figures give the hidden ones away.
    defined = {name for name in BY_CASE if scores.values.get(name) is not None}
    if defined - shown.keys():
        shown = {name: each for name, each in shown.items() if name not in FOLLOW_FROM_THE_CALLS}
    if not would_release(LEAST_PATIENTS, scores.predicted_patients or 0):
        shown = {}
    source = {name: getattr(scores.provenance, name) for name in SOURCES}
    return Scores(
        track=scores.track,
        status=scores.status,
        rejected=scores.rejected,
        codes=scores.codes,
        provenance=Provenance(**source, withdrawn_cases=UNSET),
        headline=scores.headline if scores.headline in shown else None,
        hit_rule=scores.hit_rule,
        stored_hit_rule=scores.stored_hit_rule,
        flags=[flag for flag in scores.flags if flag in FLAGS],
        counts={name: scores.counts[name] for name in COUNTS if name in scores.counts},
        metrics={name: _released_figure(figure) for name, figure in shown.items()},
        release=Release(scores.has_lesions, [_released_verdict(v, shown) for v in verdicts]),
    )


def kept_over_erasure(standing: Scores, fresh: Scores) -> Scores:
    """The earlier release, for the inputs that are left. Two would give the erased patient away."""
    flags = list(dict.fromkeys([*standing.flags, BEFORE_ERASURE]))
    return replace(standing, provenance=fresh.provenance, flags=flags)


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, DECIMALS) + 0.0


def _released_figure(figure: Figure) -> Figure:
    return Figure(
        value=_rounded(figure.value),
        ci_low=_rounded(figure.ci_low),
        ci_high=_rounded(figure.ci_high),
        n=None,
        unit=figure.unit,
        clause=figure.clause,
        direction=figure.direction,
        partner=figure.partner,
        family=figure.family,
    )


def _released_verdict(verdict: Verdict, shown: dict[str, Figure]) -> Verdict:
    """It has its value only if the release has its metric."""
    released = Verdict(
        verdict.target,
        verdict.status,
        is_late=verdict.is_late,
        undelivered=round(verdict.undelivered, DECIMALS),
    )
    if verdict.metric not in shown:
        return released
    return replace(
        released,
        value=_rounded(verdict.value),
        ci_low=_rounded(verdict.ci_low),
        ci_high=_rounded(verdict.ci_high),
        reason=verdict.reason,
    )
