"""What every `quick` result shares: it is marked unversioned, and never enters a history."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lesionscore.metrics.bootstrap import SEED, evaluate
from lesionscore.metrics.metric import Metric
from lesionscore.scoring.result import Result, new_scores
from lesionscore.scoring.words import delivery_flags


def loose_result(
    protocol: str,
    inputs: Sequence[Path | None],
    hit_rule: str,
    counts: dict[str, int],
    metrics: Sequence[Metric],
    cases: int,
    resamples: int,
    tables: dict[str, pl.DataFrame],
    notes: Sequence[str] = (),
    **settings: Any,
) -> Result:
    provenance = {
        "versioned": False,
        "package": "unversioned",
        "inputs": [path.name for path in inputs if path],
        "rules": protocol,
        "assumed": [],
        **settings,
        "resamples": resamples,
        "seed": SEED,
    }
    figures = evaluate(metrics, np.arange(cases), resamples)
    flags = ["unversioned", *delivery_flags(counts)]
    scores = new_scores(
        protocol, provenance, hit_rule=hit_rule, flags=flags, counts=counts, metrics=figures
    )
    return Result(scores, tables, list(notes))
