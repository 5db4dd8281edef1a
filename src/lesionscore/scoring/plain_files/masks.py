"""Plain files scored label by label: as the `masks` track, or by a challenge's rule file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from lesionscore.errors import WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.mask_names import structure_name
from lesionscore.formats.nnunet import Dataset, region_name
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.masks.label_names import titles_of
from lesionscore.inputs.options import Reading, place
from lesionscore.matching.outcomes import has_region
from lesionscore.messages import Message
from lesionscore.metrics.mask_metrics import MASK_METRICS, metric_faults
from lesionscore.rules.loading import load_rules, loose_mask_rules
from lesionscore.rules.names import CHALLENGES
from lesionscore.scoring.plain_files.chosen_regions import (
    Label,
    as_numbers,
    names_in,
    with_chosen_structures,
)
from lesionscore.scoring.plain_files.pair import PlainPair, score_drafts
from lesionscore.scoring.results.result import Result
from lesionscore.spelling import folded
from lesionscore.tracks.registry import track_for

USUAL_IGNORE_LABEL = "255"
# Over so many cases, two sides that never share a label have numbered them differently.
LEAST_CASES_TO_TELL = 3


@dataclass(frozen=True, kw_only=True)
class MaskOptions:
    """What `quick masks` scores."""

    labels: Sequence[Label] = ()  # empty for every label found
    groups: Mapping[str, Sequence[Label]] = field(default_factory=dict)
    tolerance: float = 1.0
    tolerances: Mapping[str, float] = field(default_factory=dict)  # by a label's number or name
    metrics: Sequence[str] = ()  # the costly ones to measure too
    common_spacing: Sequence[float] = ()

    @property
    def named(self) -> set[Label]:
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
    reference, prediction = pair.drafts(track_for(loose_mask_rules((), {}, options.tolerance)))
    choose = None
    titles = {}
    if any(mask.structure for side in (reference, prediction) for mask in side.masks):
        choose = partial(with_chosen_structures, options.labels, options.groups)
        options = _for_structures(options, reference)
    else:
        names = names_in(reference)
        options = _by_numbers(options, names, reading)
        titles = {} if "dataset" in reading else titles_of(names, options.groups)
    if (ignore := reference.mask_reading.ignore) in options.named:
        raise WrongUsage(
            Message("The value {ignore} cannot be ignored: it is scored, or is 0.", ignore=ignore)
        )
    if options.named:
        reference.mask_reading = replace(reference.mask_reading, states_labels=True)

    groups = {name: [*map(int, labels)] for name, labels in options.groups.items()}
    costly = [name for name in options.metrics if MASK_METRICS[name].is_costly]
    rules = loose_mask_rules(
        [*map(int, options.labels)], groups, options.tolerance, options.tolerances, costly
    )
    reference.track = prediction.track = track_for(rules)
    result = score_drafts(reference, prediction, runner, resamples, options.common_spacing, choose)
    provenance = result.summary.provenance
    provenance.groups = groups
    provenance.nsd_tolerance = float(options.tolerance)
    assert result.outcomes
    if not result.counts["invalid_cases"]:
        numbers = {title: label for label, title in titles.items()}
        regions = result.outcomes.regions.with_columns(pl.col("label").replace(numbers))
        _refuse_misread_labels(regions, options, reading)
    return result


def _by_numbers(options: MaskOptions, names: Mapping[int, str], reading: Reading) -> MaskOptions:
    """The options with each label's name as its number."""
    numbers_of = {name: [label] for label, name in names.items()}
    if dataset := place(reading, "dataset"):
        numbers_of = Dataset.read(dataset).regions
    labels = {} if dataset else {folded(name): str(label) for label, name in names.items()}
    return replace(
        options,
        labels=as_numbers(options.labels, numbers_of),
        groups={name: as_numbers(members, numbers_of) for name, members in options.groups.items()},
        tolerances={labels.get(folded(name), name): mm for name, mm in options.tolerances.items()},
    )


def _for_structures(options: MaskOptions, reference: Draft) -> MaskOptions:
    """The rules know only the groups' names, since structures have no numbers."""
    reference_names = [
        *(mask.structure for mask in reference.masks),
        *map(structure_name, names_in(reference).values()),
    ]
    spelt = {folded(name): name for name in reference_names if name}
    return replace(
        options,
        labels=(),
        groups=dict.fromkeys(options.groups, ()),
        tolerances={spelt.get(folded(name), name): mm for name, mm in options.tolerances.items()},
    )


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
    if (
        is_telling
        and annotated
        and predicted
        and not annotated & predicted
        and not reading.get("as_given")
    ):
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
