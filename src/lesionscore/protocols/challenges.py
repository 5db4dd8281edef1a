"""Two folders of label maps, scored by a challenge's rule file."""

from pathlib import Path

from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.inputs.loose import (
    FolderLayout,
    LooseFolders,
    loose_cases,
    loose_package,
    loose_submission,
)
from lesionscore.inputs.reading import LooseReading
from lesionscore.rules.loading import load_rules
from lesionscore.rules.names import CHALLENGES
from lesionscore.scoring.result import Result
from lesionscore.scoring.steps import loose_provenance, score


def score_challenge(
    name: str,
    reference: Path,
    prediction: Path,
    layout: FolderLayout,
    cases_file: Path | None,
    encoding: str | None,
    runner: Runner,
    resamples: int,
) -> Result:
    """Files are paired by name. A reference without a prediction is scored against an empty one."""
    if name not in CHALLENGES:
        raise WrongUsage(f"There is no challenge {name!r}. Choose from {', '.join(CHALLENGES)}.")
    rules, folders = load_rules(name, "v1"), LooseFolders.read(reference, prediction, layout)
    cases, notes = loose_cases(folders.cases, cases_file, encoding, predicted=folders.unpaired)
    of_reference, of_prediction = LooseReading.for_both_sides(None, None)
    package = loose_package(rules, cases, None, folders.references, of_reference)
    submission = loose_submission(rules, masks=folders.paired, reading=of_prediction)
    provenance = loose_provenance(package.track, [reference, prediction])
    result = score(package, submission, runner, resamples=resamples, provenance=provenance)
    result.summary.counts |= folders.counts
    result.notes.extend(folders.notes + notes)
    return result
