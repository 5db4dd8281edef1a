"""Plain files scored label by label: as the `masks` track, or by a challenge's rule file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from lesionscore.errors import WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.nnunet import Dataset, region_name
from lesionscore.inputs.options import Reading, place
from lesionscore.matching.outcomes import has_region
from lesionscore.messages import Message
from lesionscore.metrics.mask_metrics import MASK_METRICS, metric_faults
from lesionscore.rules.loading import load_rules, loose_mask_rules
from lesionscore.rules.names import CHALLENGES
from lesionscore.scoring.plain_files.pair import PlainPair, score_drafts
from lesionscore.scoring.results.result import Result
from lesionscore.tracks.registry import track_for

USUAL_IGNORE_LABEL = "255"
# Over so many cases, two sides that never share a label have numbered them differently.
LEAST_CASES_TO_TELL = 3


@dataclass(frozen=True, kw_only=True)
class MaskOptions:
    """What `quick masks` scores."""

    labels: Sequence[int] = ()  # empty for every label found
    groups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    tolerance: float = 1.0
    tolerances: Mapping[str, float] = field(default_factory=dict)  # by a label's number or name
    metrics: Sequence[str] = ()  # the costly ones to measure too
    common_spacing: Sequence[float] = ()

    @property
    def named(self) -> set[int]:
        """Every label that the user has named."""
        return set(self.labels).union(*self.groups.values())


def score_masks(pair: PlainPair, options: MaskOptions, runner: Runner, resamples: int) -> Result:
    """Cases are paired by name. A reference without a prediction is a miss."""
    reading = pair.of_reference
    options = _with_dataset(options, reading)
    if faults := metric_faults(options.metrics):
        raise refusal(Message("the options"), faults[0], Message("correct --metric"))
    if "threshold" in reading and options.named - {1}:
        raise WrongUsage(
            Message(
                "A threshold joins all labels into label 1. Leave it out, or the labels and groups."
            )
        )
    costly = [name for name in options.metrics if MASK_METRICS[name].is_costly]
    rules = loose_mask_rules(
        options.labels, options.groups, options.tolerance, options.tolerances, costly
    )
    reference, prediction = pair.drafts(track_for(rules))
    if (ignore := reference.mask_reading.ignore) in options.named:
        raise WrongUsage(
            Message("The value {ignore} cannot be ignored: it is scored, or is 0.", ignore=ignore)
        )
    if options.named:
        if any(mask.structure for mask in reference.masks):
            raise WrongUsage(
                Message("Each file here is one structure. Leave out all that names labels.")
            )
        reference.mask_reading = replace(reference.mask_reading, states_labels=True)

    result = score_drafts(reference, prediction, runner, resamples, options.common_spacing)
    provenance = result.summary.provenance
    provenance.groups = {name: [*map(int, labels)] for name, labels in options.groups.items()}
    provenance.nsd_tolerance = float(options.tolerance)
    assert result.outcomes
    if not result.counts["invalid_cases"]:
        _refuse_misread_labels(result.outcomes.regions, options, reading)
    return result


def score_challenge(name: str, pair: PlainPair, runner: Runner, resamples: int) -> Result:
    """A reference without a prediction is scored against an empty one."""
    if name not in CHALLENGES:
        raise WrongUsage(
            Message(
                "There is no challenge {name!r}. Choose from {challenges}.",
                name=name,
                challenges=", ".join(CHALLENGES),
            )
        )
    return score_drafts(*pair.drafts(track_for(load_rules(name, "v1"))), runner, resamples)


def _with_dataset(options: MaskOptions, reading: Reading) -> MaskOptions:
    """A data set names its labels, and a tolerance may still be given by a label's number."""
    if not (path := place(reading, "dataset")):
        return options
    regions = Dataset.read(path).regions
    if options.labels or "threshold" in reading:
        raise WrongUsage(Message("--dataset names the labels. Leave out --labels and --threshold."))
    if shared := regions.keys() & options.groups.keys():
        raise WrongUsage(
            Message("The data set has a label {shared} too. Rename that group.", shared=min(shared))
        )
    names = {str(labels[0]): name for name, labels in regions.items() if len(labels) == 1}
    tolerances = {
        names.get(label, region_name(label)): mm for label, mm in options.tolerances.items()
    }
    return replace(options, tolerances=tolerances)


def _refuse_misread_labels(regions: pl.DataFrame, options: MaskOptions, reading: Reading) -> None:
    """What only the whole set can show: that the options, or their absence, do not fit it."""

    def labels_unless_empty(side: str) -> set[str]:
        return set(regions.filter(has_region(side))["label"])

    annotated = labels_unless_empty("reference")
    predicted = labels_unless_empty("prediction")
    for name in (*map(str, options.labels), *options.groups):
        if name not in annotated | predicted:
            cause = Message("no mask of either side has the label {name}", name=name)
            raise refusal(Message("the options"), cause, Message("correct --labels or --group"))
    if unknown := options.tolerances.keys() - set(regions["label"]):
        cause = Message("--tolerance names {unknown}, which is no label", unknown=min(unknown))
        raise refusal(
            Message("the options"),
            cause,
            Message("choose from {annotated}", annotated=", ".join(sorted(annotated))),
        )
    if (threshold := reading.get("threshold")) is not None and not predicted:
        cause = Message("no predicted voxel of any case reaches {threshold:g}", threshold=threshold)
        raise refusal(
            Message("the options"), cause, Message("give a threshold within the maps' values")
        )
    if options.named or reading.keys() & {"dataset", "only"}:
        return
    if USUAL_IGNORE_LABEL in annotated - predicted and min(map(len, annotated)) == 1:
        cause = Message("it holds 255 beside small labels, and no prediction does")
        fix = Message(
            "if 255 marks unannotated voxels, give --ignore 255; if not, name it with --labels"
        )
        raise refusal(Message("the reference"), cause, fix)
    is_telling = regions["case"].n_unique() >= LEAST_CASES_TO_TELL
    if is_telling and annotated and predicted and not annotated & predicted:
        ours, theirs = (", ".join(sorted(side)) for side in (annotated, predicted))
        cause = Message(
            "it has the labels {theirs}, and the reference has only {ours}",
            theirs=theirs,
            ours=ours,
        )
        fix = Message(
            "if they mean the same, join them with --group; if not, name them with --labels"
        )
        raise refusal(Message("the prediction"), cause, fix)
