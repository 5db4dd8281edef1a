"""Two folders of label maps, scored as the `masks` track."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl
from msgspec import UNSET

from lesionscore.errors import WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.nnunet import Dataset, ignore_label_beside, region_name
from lesionscore.inputs.label_names import names_note
from lesionscore.inputs.loose import (
    FolderLayout,
    LooseFolders,
    loose_cases,
    loose_package,
    loose_submission,
)
from lesionscore.inputs.reading import Colour, LooseReading
from lesionscore.metrics.mask_metrics import MASK_METRICS, metric_faults
from lesionscore.rules.loading import loose_mask_rules
from lesionscore.scoring.result import Result
from lesionscore.scoring.steps import loose_provenance, score

USUAL_IGNORE_LABEL = "255"
# Over so many cases, two sides that never share a label have numbered them differently.
LEAST_CASES_TO_TELL = 3


@dataclass(frozen=True, kw_only=True)
class MaskOptions:
    """The options of `quick masks`."""

    labels: Sequence[int] = ()  # empty for every label found
    groups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    threshold: float | None = None  # binarises the predictions, and joins the reference's labels
    ignore: int | None = None
    tolerance: float = 1.0
    tolerances: Mapping[str, float] = field(default_factory=dict)  # by a label's number or name
    metrics: Sequence[str] = ()  # the costly ones to measure too
    dataset: Path | None = None
    layout: FolderLayout = field(default_factory=FolderLayout)
    spacing: Sequence[float] = ()  # of pictures, which have none of their own
    common_spacing: Sequence[float] = ()
    colours: Mapping[Colour, int] | None = None
    cases: Path | None = None
    encoding: str | None = None

    @property
    def named(self) -> set[int]:
        """Every label that the user has named."""
        return set(self.labels).union(*self.groups.values())


def score_mask_folders(
    reference: Path, prediction: Path, options: MaskOptions, runner: Runner, resamples: int
) -> Result:
    """Files are paired by name. A reference without a prediction is a miss."""
    options, regions = _with_dataset(options, reference)
    if faults := metric_faults(options.metrics):
        raise refusal("the options", faults[0], "correct --metric")
    if options.threshold is not None and options.named - {1}:
        raise WrongUsage(
            "A threshold joins all labels into label 1. Leave it out, or the labels and groups."
        )
    if options.ignore in {0, *options.named}:
        raise WrongUsage(f"The value {options.ignore} cannot be ignored: it is scored, or is 0.")
    costly = [name for name in options.metrics if MASK_METRICS[name].is_costly]
    rules = loose_mask_rules(
        options.labels, options.groups, options.tolerance, options.tolerances, costly
    )
    folders = LooseFolders.read(reference, prediction, options.layout, with_structures=True)
    if folders.structures and (options.named or regions):
        raise WrongUsage("Each file here is one structure. Leave out all that names labels.")
    cases, notes = loose_cases(
        folders.cases, options.cases, options.encoding, options.spacing, folders.unpaired
    )
    of_reference, of_prediction = LooseReading.for_both_sides(
        options.threshold,
        options.colours,
        None,
        options.ignore,
        names_labels=bool(options.named or regions),
    )
    package = loose_package(rules, cases, None, folders.references, of_reference, regions)
    submission = loose_submission(rules, masks=folders.paired, reading=of_prediction)
    if folders.structures:
        package, submission = folders.with_structures(package, submission)
    package = replace(package, notes=names_note(package))

    provenance = loose_provenance(package.track, [reference, prediction], options.common_spacing)
    provenance.groups = {name: [*map(int, labels)] for name, labels in options.groups.items()}
    provenance.threshold, provenance.nsd_tolerance = options.threshold, float(options.tolerance)
    provenance.ignore_label, provenance.regions = options.ignore, regions or UNSET
    result = score(
        package,
        submission,
        runner,
        resamples=resamples,
        spacing=options.common_spacing,
        provenance=provenance,
    )
    result.summary.counts |= folders.counts
    result.notes.extend(package.notes + folders.notes + notes)
    assert result.outcomes
    if not result.counts["invalid_cases"]:
        _refuse_misread_labels(result.outcomes.regions, options)
    return result


def _with_dataset(
    options: MaskOptions, reference: Path
) -> tuple[MaskOptions, dict[str, list[int]]]:
    """The options with the data set's ignore label; and its regions, if it was given."""
    if not options.dataset:
        ignore = ignore_label_beside(reference) if options.ignore is None else options.ignore
        return replace(options, ignore=ignore), {}
    dataset = Dataset.read(options.dataset)
    if options.labels or options.threshold is not None:
        raise WrongUsage("--dataset names the labels. Leave out --labels and --threshold.")
    if options.ignore is not None and dataset.ignore not in (None, options.ignore):
        raise WrongUsage(f"The data set's ignore label is {dataset.ignore}. Leave out --ignore.")
    if shared := dataset.regions.keys() & options.groups.keys():
        raise WrongUsage(f"The data set has a label {min(shared)} too. Rename that group.")
    # A label's tolerance may be given by its number too.
    names = {str(own[0]): name for name, own in dataset.regions.items() if len(own) == 1}
    tolerances = {
        names.get(label, region_name(label)): mm for label, mm in options.tolerances.items()
    }
    ignore = dataset.ignore or options.ignore
    return replace(options, ignore=ignore, tolerances=tolerances), dataset.regions


def _refuse_misread_labels(regions: pl.DataFrame, options: MaskOptions) -> None:
    """What only the whole set can show: that the options, or their absence, do not fit it."""

    def labels_unless_empty(side: str) -> set[str]:
        return set(regions.filter(~pl.col("empty").is_in(["both", side]).fill_null(False))["label"])

    annotated, predicted = labels_unless_empty("reference"), labels_unless_empty("prediction")
    for name in (*map(str, options.labels), *options.groups):
        if name not in annotated | predicted:
            cause = f"no mask of either side has the label {name}"
            raise refusal("the options", cause, "correct --labels or --group")
    if unknown := options.tolerances.keys() - set(regions["label"]):
        cause = f"--tolerance names {min(unknown)}, which is no label"
        raise refusal("the options", cause, f"choose from {', '.join(sorted(annotated))}")
    if options.threshold is not None and not predicted:
        cause = f"no predicted voxel of any case reaches {options.threshold:g}"
        raise refusal("the options", cause, "give a threshold within the maps' values")
    if options.named or options.dataset:
        return
    if USUAL_IGNORE_LABEL in annotated - predicted and min(map(len, annotated)) == 1:
        cause = "it holds 255 beside small labels, and no prediction does"
        fix = "if 255 marks unannotated voxels, give --ignore 255; if not, name it with --labels"
        raise refusal("the reference", cause, fix)
    is_telling = regions["case"].n_unique() >= LEAST_CASES_TO_TELL
    if is_telling and annotated and predicted and not annotated & predicted:
        ours, theirs = (", ".join(sorted(side)) for side in (annotated, predicted))
        cause = f"it has the labels {theirs}, and the reference has only {ours}"
        fix = "if they mean the same, join them with --group; if not, name them with --labels"
        raise refusal("the prediction", cause, fix)
