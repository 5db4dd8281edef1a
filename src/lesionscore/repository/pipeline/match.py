"""The `match` stage: the `match` step, for every current model."""

from pathlib import Path

from lesionscore.repository.pipeline.each_model import Model, for_each_model
from lesionscore.scoring.results.stored_outcomes import save_outcomes
from lesionscore.scoring.steps.align import Aligned
from lesionscore.scoring.steps.match import match


def run(root: Path) -> None:
    """Match predictions to reference lesions, for every current model."""
    for_each_model(root, "match", _match, after="resample")


def _match(model: Model, folder: Path) -> None:
    outcomes = match(model.package, model.submission, Aligned.load(model.output_of("resample")))
    save_outcomes(folder, model.package.rules, outcomes)
