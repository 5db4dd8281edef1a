"""Two folders of label maps as a package and a submission of lesions (TASK-2)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import polars as pl

from lesionscore.errors import Problem, Problems, blaming, refusal
from lesionscore.execution import Runner, content_key
from lesionscore.formats.mask_names import probability_files
from lesionscore.formats.segment_names import Numbering, segment_names
from lesionscore.inputs.case_files import case_settings
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.loose import LooseFolders, loose_name, loose_package, loose_submission
from lesionscore.inputs.package_tables import finished
from lesionscore.inputs.reading import LooseReading, class_of_label
from lesionscore.matching import columns
from lesionscore.rules.model import Rules
from lesionscore.rules.task import CLASS, Matching

FOUND: columns.Schema = {
    "case_id": pl.String,
    "label": pl.Int64,
    columns.ATTRIBUTE + CLASS: pl.String,
    "confidence": pl.Float64,
}


class FoundInFile(msgspec.Struct):
    """Each lesion's label, class and confidence."""

    lesions: list[tuple[int, str | None, float]] = []
    labels: list[int] = []  # those that were taken
    problems: list[Problem] = []


@dataclass(frozen=True)
class FindJob:
    """The work of finding the lesions in one case's label map."""

    case: str
    path: Path
    probabilities: Path | None
    spacing: tuple[float, ...] | None
    reading: LooseReading
    matching: Matching
    by_name: dict[int, int]  # the changes of label that give one segment name one label

    @property
    def key(self) -> str:
        return content_key("find", str(self.path), self.reading)

    def run(self) -> tuple[FoundInFile, bytes]:
        """The only reading of the file: its lesions are kept in their compact form."""
        from lesionscore.formats.compact import pack
        from lesionscore.formats.probabilities import confidences_of

        problems, name = Problems(), loose_name(self.path)
        with problems.gathering():
            with blaming(name, self.case):
                lesions, source, sources = self.reading.lesions(
                    self.path, self.spacing, self.by_name
                )
                has_classes = self.matching.classes
                classes = {
                    n: class_of_label(self.matching, was)
                    for n, was in sources.items()
                    if has_classes
                }
            confidences = dict.fromkeys(sources, 1.0)
            if self.probabilities:
                with blaming(loose_name(self.probabilities), self.case):
                    confidences = confidences_of(
                        lesions, self.probabilities, source, by_class=has_classes
                    )
            rows = [(label, classes.get(label), confidences[label]) for label in sources]
            return FoundInFile(rows, [*map(int, source.masks)]), pack({name: lesions})
        return FoundInFile(problems=list(problems)), b""


def as_inputs(
    rules: Rules,
    folders: LooseFolders,
    cases: pl.DataFrame,
    readings: tuple[LooseReading, LooseReading],
    probabilities: Path | None,
    runner: Runner,
) -> tuple[Package, Submission]:
    """Without probabilities, every confidence is 1. Raises `Rejected` with each unreadable file."""
    assert rules.matching
    matching, problems, (of_reference, of_prediction) = rules.matching, Problems(), readings
    spacings = {case: setting.spacing for case, setting in case_settings(cases)}
    maps = folders.paired if of_prediction.threshold is not None else {}
    if probabilities:
        maps = probability_files(probabilities, folders.paired)

    names = {
        path: segment_names(path)
        for path in (*folders.references.values(), *folders.paired.values())
    }
    numbering, taken = Numbering(names[path] for path in folders.references.values()), set[int]()
    if matching.classes or (of_reference.splitting and of_reference.splitting.only):
        with blaming("the prediction"):
            numbering.add_predictions([names[path] for path in folders.paired.values()])

    def lesions_in(
        paths: Mapping[str, Path], reading: LooseReading, confidences: Mapping[str, Path]
    ) -> tuple[pl.DataFrame, dict[str, str]]:
        jobs = [
            FindJob(
                case,
                path,
                confidences.get(case),
                spacings[case],
                reading,
                matching,
                numbering.changes(names[path]),
            )
            for case, path in paths.items()
        ]
        keys, rows = [job.key for job in jobs], []
        found = runner.cached(FindJob.run, FoundInFile, keys, jobs.__getitem__, "Finding lesions")
        for case, own in zip(paths, found, strict=True):
            problems.extend(own.problems)
            taken.update(own.labels)
            rows += [(case, *lesion) for lesion in own.lesions]
        table = pl.DataFrame(rows, FOUND, orient="row").with_columns(
            row=pl.int_range(pl.len()),
            lesion_id=pl.col("label").cast(pl.String),
            geometry=pl.lit("mask"),
        )
        return columns.with_declared(table, columns.LESION), dict(zip(paths, keys, strict=True))

    lesions, decoded_references = lesions_in(folders.references, of_reference, {})
    marks, decoded_predictions = lesions_in(folders.paired, of_prediction, maps)
    problems.raise_any()
    only = set(of_reference.splitting.only if of_reference.splitting else ())
    if absent := sorted(only - taken - {0}):
        cause = f"no mask has the label {' or '.join(map(str, absent))}"
        raise refusal("the options", cause, "correct --only")
    if marks.is_empty() and of_prediction.threshold is not None:
        cause = f"no predicted voxel of any case reaches {of_prediction.threshold:g}"
        raise refusal("the options", cause, "give a threshold within the maps' values")

    lesions = lesions.drop("confidence").with_columns(primary=False, ignore=False)
    package = loose_package(rules, cases.drop("grid"), lesions, folders.references, of_reference)
    package = finished(
        replace(package, decoded=decoded_references), runner, problems, "the reference"
    )
    submission = loose_submission(rules, marks, folders.paired, of_prediction)
    return package, replace(submission, decoded=decoded_predictions)
