"""Two folders of label maps, scored as the `masks` track."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from lesionscore.errors import WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.inputs.label_names import names_note
from lesionscore.inputs.loose import LooseFolders, loose_cases, loose_package, loose_submission
from lesionscore.inputs.reading import Colour, LooseReading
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
    if options.threshold is not None and options.named - {1}:
        raise WrongUsage(
            "A threshold joins all labels into label 1. Leave it out, or the labels and groups."
        )
    if options.ignore in {0, *options.named}:
        raise WrongUsage(f"The value {options.ignore} cannot be ignored: it is scored, or is 0.")
    rules = loose_mask_rules(options.labels, options.groups, options.tolerance)
    folders = LooseFolders.read(reference, prediction, with_structures=True)
    if folders.structures and options.named:
        raise WrongUsage("Each file here is one structure. Leave out the labels and groups.")
    cases, notes = loose_cases(
        folders.cases, options.cases, options.encoding, options.spacing, folders.unpaired
    )
    of_reference, of_prediction = LooseReading.for_both_sides(
        options.threshold, options.colours, None, options.ignore, names_labels=bool(options.named)
    )
    package = loose_package(rules, cases, None, folders.references, of_reference)
    submission = loose_submission(rules, masks=folders.paired, reading=of_prediction)
    if folders.structures:
        package, submission = folders.with_structures(package, submission)
    package = replace(package, notes=names_note(package))

    provenance = loose_provenance(package.track, [reference, prediction], options.common_spacing)
    provenance.groups = {name: [*map(int, labels)] for name, labels in options.groups.items()}
    provenance.threshold, provenance.nsd_tolerance = options.threshold, float(options.tolerance)
    provenance.ignore_label = options.ignore
    result = score(
        package,
        submission,
        runner,
        resamples=resamples,
        spacing=options.common_spacing,
        provenance=provenance,
    )
    result.summary.counts["predictions_without_reference"] = len(folders.unpaired)
    result.notes.extend(package.notes + folders.notes + notes)
    assert result.outcomes
    if not result.counts["invalid_cases"]:
        _refuse_misread_labels(result.outcomes.regions, options)
    return result


def _refuse_misread_labels(regions: pl.DataFrame, options: MaskOptions) -> None:
    """What only the whole set can show: that the options, or their absence, do not fit it."""

    def labels_unless_empty(side: str) -> set[str]:
        return set(regions.filter(~pl.col("empty").is_in(["both", side]).fill_null(False))["label"])

    annotated, predicted = labels_unless_empty("reference"), labels_unless_empty("prediction")
    for name in (*map(str, options.labels), *options.groups):
        if name not in annotated | predicted:
            cause = f"no mask of either side has the label {name}"
            raise refusal("the options", cause, "correct --labels or --group")
    if options.threshold is not None and not predicted:
        cause = f"no predicted voxel of any case reaches {options.threshold:g}"
        raise refusal("the options", cause, "give a threshold within the maps' values")
    if options.named:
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
