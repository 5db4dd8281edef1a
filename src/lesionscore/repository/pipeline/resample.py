"""The `resample` stage: the `align` step, for every current model."""

from pathlib import Path

from lesionscore.repository.pipeline.each_model import Model, for_each_model
from lesionscore.repository.storage.params import load_params
from lesionscore.scoring.steps.align import align


def run(root: Path) -> None:
    """Align the predictions with the reference, for every current model."""
    for_each_model(root, "resample", _align, after="validate", settings=load_params(root).spacing)


def _align(model: Model, folder: Path) -> None:
    align(model.package, model.submission, model.runner, model.params.spacing).save(folder)
