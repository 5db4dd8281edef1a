"""The `metrics` stage: the `measure` step and the estimates, for every current model."""

from pathlib import Path

from lesionscore.formats.documents import write_json
from lesionscore.repository.pipeline.each_model import Model, for_each_model
from lesionscore.scoring.results.result import SCORES
from lesionscore.scoring.results.stored_outcomes import load_outcomes, save_outcomes
from lesionscore.scoring.steps.align import Aligned
from lesionscore.scoring.steps.estimate import estimate
from lesionscore.scoring.steps.fit.check import fit_of
from lesionscore.scoring.steps.in_order import provenance_of
from lesionscore.scoring.steps.measure import measure


def run(root: Path) -> None:
    """Measure the lesions and estimate the metrics, for every current model."""
    for_each_model(root, "metrics", _measure_and_estimate, after="match")


def _measure_and_estimate(model: Model, folder: Path) -> None:
    package = model.package
    submission = model.submission
    spacing = model.params.spacing
    aligned = Aligned.load(model.output_of("resample"))
    (_, matched) = load_outcomes(model.output_of("match"))
    outcomes = measure(package, submission, aligned, matched, model.runner, spacing)
    save_outcomes(folder, package.rules, outcomes)
    scores = estimate(package.track, outcomes, provenance_of(package, submission, spacing))
    fit_of(package, submission, outcomes, model.runner).flag(scores)
    write_json(folder / SCORES, scores)
