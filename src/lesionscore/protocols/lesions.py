"""`quick lesions`: two folders of label maps, or two tables, scored as a declared task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from lesionscore.errors import WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.mask_names import PICTURES, suffix_of
from lesionscore.formats.nnunet import ignore_label_beside
from lesionscore.inputs import loose_label_maps, loose_tables
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.loose import FolderLayout, LooseFolders, loose_cases
from lesionscore.inputs.reading import Colour, LooseReading, Splitting
from lesionscore.rules.loading import completed, parse_rules
from lesionscore.rules.model import Rules
from lesionscore.rules.names import FIRST_TASK_NUMBER
from lesionscore.rules.task import Matching
from lesionscore.rules.task_options import TaskOptions, task_file
from lesionscore.scoring.result import Result
from lesionscore.scoring.steps import loose_provenance, score

NAME = "lesions"


@dataclass(frozen=True, kw_only=True)
class LesionFiles:
    """How to read the two inputs. All but the first three apply to label maps only."""

    cases: Path | None = None
    encoding: str | None = None
    # For tables, the operating threshold. For label maps, where to cut a probability map.
    threshold: float | None = None
    only: Sequence[int] = ()
    ignore: int | None = None
    probabilities: Path | None = None
    spacing: Sequence[float] = ()
    colours: Mapping[Colour, int] | None = None
    layout: FolderLayout = field(default_factory=FolderLayout)


def score_lesions(
    reference: Path,
    prediction: Path,
    task: TaskOptions,
    files: LesionFiles,
    runner: Runner,
    resamples: int,
) -> Result:
    """The rules are those that `lesionscore task` would write from the same options."""
    for path in (reference, prediction):
        if not path.exists():
            raise refusal(path, "there is no such folder or table", "check the path")
        if path.is_file() and suffix_of(path.name):
            raise WrongUsage(f"{path.name} is one mask. Give the folder that holds it.")
    if reference.is_dir() != prediction.is_dir():
        raise WrongUsage(
            "Give two folders of label maps, or two tables of lesions, not one of each."
        )
    counts, flags = dict[str, int](), []
    if reference.is_dir():
        folders = LooseFolders.read(reference, prediction, files.layout)
        files = replace(files, ignore=files.ignore or ignore_label_beside(reference))
        package, submission = _of_folders(folders, task, files, runner)
        counts = folders.counts
    else:
        package, submission = _of_tables(reference, prediction, task, files, runner)
        flags = [] if files.cases else ["cases_from_tables"]

    provenance = loose_provenance(package.track, [reference, prediction])
    provenance.threshold, provenance.ignore_label = files.threshold, files.ignore
    result = score(package, submission, runner, resamples=resamples, provenance=provenance)
    result.summary.counts |= counts
    result.summary.flags += flags
    result.notes.extend(package.notes)
    return result


def _rules(task: TaskOptions, matching: Matching) -> Rules:
    text = task_file(NAME, FIRST_TASK_NUMBER, matching, list(task.class_labels()))
    return completed(parse_rules(text.encode(), "the options"))


def _of_folders(
    folders: LooseFolders, task: TaskOptions, files: LesionFiles, runner: Runner
) -> tuple[Package, Submission]:
    if task.stated_geometry()[0] not in (None, "mask"):
        raise WrongUsage(f"Folders hold masks. For --geometry {task.geometry}, give two tables.")
    if task.stated_geometry()[1]:
        raise WrongUsage("A mask's own file says whether it is 2-D or 3-D. Leave out --dimensions.")
    if files.threshold is not None and (files.probabilities or task.classes):
        raise WrongUsage(
            "--threshold cuts probability maps, "
            "which have no classes and are their own confidences. "
            "Leave out --probabilities and --classes, or give label maps without --threshold."
        )
    ids = list(folders.references)
    cases, notes = loose_cases(ids, files.cases, files.encoding, files.spacing, folders.unpaired)
    are_pictures = all(suffix_of(path.name) in PICTURES for path in folders.references.values())
    units: Literal["mm", "px"] = (
        "px" if are_pictures and cases["spacing_x"].is_null().all() else "mm"
    )
    matching = task.matching("mask", None, units)
    splitting = Splitting.of(matching, tuple(map(int, files.only)))
    readings = LooseReading.for_both_sides(files.threshold, files.colours, splitting, files.ignore)
    package, submission = loose_label_maps.as_inputs(
        _rules(task, matching), folders, cases, readings, files.probabilities, runner
    )
    if matching.class_labels:
        listed = ", ".join(f"{label} is {name}" for name, label in matching.class_labels.items())
        notes.append(f"In the label maps, {listed}.")
    package.notes.extend(folders.notes + notes)
    return package, submission


def _of_tables(
    reference: Path, prediction: Path, task: TaskOptions, files: LesionFiles, runner: Runner
) -> tuple[Package, Submission]:
    if files.only or files.probabilities or files.spacing or files.colours or files.ignore:
        raise WrongUsage(
            "--only, --ignore, --probabilities, --spacing and --colour apply to label maps only."
        )
    if files.layout != FolderLayout():
        raise WrongUsage("Name patterns and --predicted-only apply to folders only.")
    if files.threshold is not None and not 0 <= files.threshold <= 1:
        raise WrongUsage("With tables, --threshold is a confidence from 0 to 1.")
    tables = loose_tables.LooseTables.read(reference, prediction, files.encoding)
    geometry, dimensions = task.stated_geometry()
    if geometry == "mask":
        raise WrongUsage("For masks, give two folders of label maps.")
    rules = _rules(task, task.matching(geometry or tables.geometry(), dimensions))
    return tables.as_inputs(rules, files.cases, files.threshold, runner)
