"""What the public protocols share. Each is a track whose rules are another scorer's."""

from collections.abc import Sequence

import polars as pl

from lesionscore.inputs.drafts.cases import reference_cases
from lesionscore.matching import columns
from lesionscore.matching.outcomes import Outcomes
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.steps.estimate import estimate
from lesionscore.scoring.steps.in_order import finished, loose_provenance
from lesionscore.tracks.lesions import LesionTrack


class Protocol(LesionTrack):
    """It reports its own scorer's figures, and no others."""

    has_authenticity = False
    is_protocol = True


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
