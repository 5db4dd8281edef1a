"""The one road out of a hidden test set (HID-1).

All that anyone but a manager sees of a test result is built from `release_of` alone. It copies
what it names and nothing else, so a new field of a result stays hidden until it is named here.
"""

from collections.abc import Iterator, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from lesionscore.inputs.manifests import is_test
from lesionscore.messages import stored_text
from lesionscore.metrics.figure import Figure, Figures
from lesionscore.scoring.privacy.sharing import (
    LEAST_SHARED,
    by_subject,
    large_enough_figures,
    without_small_groups,
)
from lesionscore.scoring.results.scores import Provenance, Release, Scores, Verdict

LEAST_PATIENTS = 10
DECIMALS = 3
MOST_SUBGROUP_VERDICTS = 20
ONLY_FOR_MANAGERS = stored_text("only a manager sees the figures of a test set's subgroups")
COUNTS = ("cases", "missing_cases", "invalid_cases")
FLAGS = ("incomplete", "missing_cases")  # they only repeat the counts
BEFORE_ERASURE = "before_erasure"
# What was scored, and how. None of it is worked out from the labels, but for the package's hash.
SOURCES = (
    *("versioned", "synthetic", "package", "package_sha256", "set", "labels", "guideline", "rules"),
    *("rules_sha256", "assumed", "team", "model", "submission_sha256", "submission_rules"),
    *(
        "checkpoint_sha256",
        "threshold",
        "thresholds",
        "requested_spacing",
        "common_spacing",
        "regions",
    ),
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
    shown = large_enough_figures(_as_small_as_their_parts(scores.metrics), LEAST_PATIENTS)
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
        findings=scores.findings,
        flags=[flag for flag in scores.flags if flag in FLAGS],
        counts={name: scores.counts[name] for name in COUNTS if name in scores.counts},
        metrics={name: _released_figure(figure) for name, figure in shown.items()},
        release=Release(scores.has_lesions, list(_released_verdicts(verdicts, shown))),
    )


def _as_small_as_their_parts(figures: Figures) -> Figures:
    """A team knows its own calls and scores. With those, a finding's figures give each other away.

    So where one is too small, only those stay that rest on nothing else: a binary finding's
    sensitivity and specificity, or else its accuracy and kappa.
    """
    figures = dict(figures)
    for subject, own in by_subject(figures).items():
        defined = {name for name, figure in own.items() if figure.value is not None}
        if defined - large_enough_figures(own, LEAST_PATIENTS).keys():
            is_binary = f"{subject}_sensitivity" in own
            kept = ("sensitivity", "specificity") if is_binary else ("accuracy", "kappa")
            for name in own.keys() - {f"{subject}_{ending}" for ending in kept}:
                figures[name] = replace(own[name], patients=0)
    return figures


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


def _released_verdicts(verdicts: Sequence[Verdict], shown: Figures) -> Iterator[Verdict]:
    """Verdicts within subgroups could be used to ask about single patients, so they are limited."""
    of_subgroups = 0
    for verdict in verdicts:
        if "[" in verdict.metric:
            of_subgroups += 1
            is_small = (verdict.patients or 0) < LEAST_PATIENTS
            if is_small or verdict.is_late or of_subgroups > MOST_SUBGROUP_VERDICTS:
                verdict = replace(verdict, status="not tested")
        yield _released_verdict(verdict, shown)


def _released_verdict(verdict: Verdict, shown: dict[str, Figure]) -> Verdict:
    """It has its value only if the release has its metric."""
    released = Verdict(
        verdict.target,
        verdict.status,
        is_late=verdict.is_late,
        undelivered=round(verdict.undelivered, DECIMALS),
    )
    if verdict.metric in ("failed_share", "failed_cases"):
        return replace(released, value=_rounded(verdict.value))
    if verdict.metric not in shown:
        return replace(released, reason=ONLY_FOR_MANAGERS if "[" in verdict.metric else None)
    return replace(
        released,
        value=_rounded(verdict.value),
        ci_low=_rounded(verdict.ci_low),
        ci_high=_rounded(verdict.ci_high),
        reason=verdict.reason,
    )
