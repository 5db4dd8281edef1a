"""What the public protocols share. Each is a track whose rules are another scorer's."""

from collections.abc import Sequence

import polars as pl

from lesionscore.inputs.drafts.cases import reference_cases
from lesionscore.matching import columns
from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.case_level import case_calls, case_metrics
from lesionscore.metrics.metric import Metric
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.steps.estimate import estimate
from lesionscore.scoring.steps.in_order import finished, loose_provenance
from lesionscore.tracks.base import Reported
from lesionscore.tracks.lesions import LesionTrack


class Protocol(LesionTrack):
    """Its figures for lesions are its own scorer's, and no others."""

    has_authenticity = False
    is_protocol = True

    def with_case_level(self, metrics: list[Metric], outcomes: Outcomes) -> Reported:
        """Beside its own figures, ours for whole cases (DIAG-3 to DIAG-5). One AUC is enough."""
        by_stratum, overall = case_metrics(case_calls(outcomes), self.rules.shared)
        has_its_auc = any(metric.ranking for metric in metrics)
        return Reported(metrics, (by_stratum[1:] if has_its_auc else by_stratum) + overall)


def protocol_cases(
    ids: Sequence[str], delivered: Sequence[bool], checked: pl.DataFrame | None, unit: str = "mm"
) -> pl.DataFrame:
    """The cases in the protocol's order, with their columns from a checked cases table."""
    facts = {
        "case": pl.int_range(len(ids), eager=True),
        "real": [True] * len(ids),
        "unit": [unit] * len(ids),
        "delivery": ["delivered" if is_there else "missing" for is_there in delivered],
        "counts_as_wrong": [not is_there for is_there in delivered],
    }
    cases = reference_cases(ids, checked).hstack(pl.DataFrame(facts))
    return columns.with_declared(cases, columns.CASE)


def protocol_result(
    protocol: Protocol,
    outcomes: Outcomes,
    inputs: Sequence[str],
    resamples: int,
    counts: dict[str, int],
    notes: Sequence[str] = (),
) -> Result:
    """Estimate as for any track. `counts` are of what the protocol left out before matching."""
    scores = estimate(protocol, outcomes, loose_provenance(protocol, inputs))
    scores.counts |= counts
    return finished(protocol, outcomes, scores, resamples, notes=notes)
