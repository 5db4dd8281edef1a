"""The `bootstrap` stage: the intervals and the case-level files, for every current model."""

import shutil
from pathlib import Path

from lesionscore.errors import Rejected
from lesionscore.formats import records
from lesionscore.formats.files import write_atomically
from lesionscore.repository.pipeline.each_model import Model, for_each_model
from lesionscore.repository.pipeline.plots import write_curves
from lesionscore.repository.pipeline.stage_folder import prune
from lesionscore.repository.storage.layout import DETAILS, TEST_DETAILS, details_of, problems_path
from lesionscore.repository.storage.params import load_params
from lesionscore.scoring.privacy.release import is_hidden
from lesionscore.scoring.results.result import SCORES
from lesionscore.scoring.results.stored_outcomes import load_outcomes
from lesionscore.scoring.results.stored_scores import parse_scores
from lesionscore.scoring.steps.in_order import finished


def run(root: Path) -> None:
    """Run the stage. A rejected or failed model gets a file of problems in place of its details."""
    settings = load_params(root).scoring
    index = for_each_model(
        root, "bootstrap", _finish, after="metrics", settings=settings, into_details=True
    )
    for result_path, item in index.items.items():
        if item.status in ("rejected", "failed"):
            shutil.rmtree(root / details_of(result_path), ignore_errors=True)
            write_atomically(
                root / problems_path(result_path),
                f"{item.error or Rejected(item.problems)}".rstrip() + "\n",
            )
        if item.status == "rejected":
            stored = (root / problems_path(result_path)).with_suffix(".json")
            write_atomically(stored, records.encode(item.problems))
    for area in (DETAILS, TEST_DETAILS):
        prune(root / area, index.items)


def _finish(model: Model, folder: Path) -> None:
    estimated = model.output_of("metrics")
    settings = model.params.scoring
    _, outcomes = load_outcomes(estimated)
    scores = parse_scores((estimated / SCORES).read_bytes(), SCORES)
    finished(model.package.track, outcomes, scores, settings.resamples, settings.seed).write(folder)
    shutil.rmtree(model.output_of("bootstrap"), ignore_errors=True)
    if not is_hidden(scores):
        write_curves(model.output_of("bootstrap"), model.package.track, outcomes, scores)
    if model.submission.withdrawn:
        write_atomically(
            folder / "withdrawn_cases.txt", "\n".join(model.submission.withdrawn) + "\n"
        )
