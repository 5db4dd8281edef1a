"""Two folders of label maps, scored as the `masks` track."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.inputs.loose import LooseFolders, loose_cases, loose_package, loose_submission
from lesionscore.inputs.reading import Colour, LooseReading
from lesionscore.rules.loading import loose_mask_rules
from lesionscore.scoring.result import Result
from lesionscore.scoring.steps import loose_provenance, score


@dataclass(frozen=True, kw_only=True)
class MaskOptions:
    """The options of `quick masks`."""

    labels: Sequence[int] = ()  # empty for every label found
    groups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    threshold: float | None = None  # binarises the predictions, and joins the reference's labels
    tolerance: float = 1.0
    spacing: Sequence[float] = ()  # of pictures, which have none of their own
    common_spacing: Sequence[float] = ()
    colours: Mapping[Colour, int] | None = None
    cases: Path | None = None
    encoding: str | None = None


def score_mask_folders(
    reference: Path, prediction: Path, options: MaskOptions, runner: Runner, resamples: int
) -> Result:
    """Files are paired by name. A reference without a prediction is a miss."""
    if options.threshold is not None and set(options.labels).union(*options.groups.values()) - {1}:
        raise WrongUsage(
            "A threshold joins all labels into label 1. Leave it out, or the labels and groups."
        )
    rules = loose_mask_rules(options.labels, options.groups, options.tolerance)
    folders = LooseFolders.read(reference, prediction)
    cases, notes = loose_cases(
        list(folders.references), options.cases, options.encoding, options.spacing, folders.unpaired
    )
    of_reference, of_prediction = LooseReading.for_both_sides(options.threshold, options.colours)
    package = loose_package(rules, cases, masks=folders.references, reading=of_reference)
    submission = loose_submission(rules, masks=folders.paired, reading=of_prediction)

    provenance = loose_provenance(package.track, [reference, prediction], options.common_spacing)
    provenance.groups = {name: [*map(int, labels)] for name, labels in options.groups.items()}
    provenance.threshold, provenance.nsd_tolerance = options.threshold, float(options.tolerance)
    result = score(
        package,
        submission,
        runner,
        resamples=resamples,
        spacing=options.common_spacing,
        provenance=provenance,
    )
    result.summary.counts["predictions_without_reference"] = len(folders.unpaired)
    result.notes.extend(folders.notes + notes)
    assert result.outcomes
    empty = result.outcomes.regions["empty"]
    if {"reference", "prediction"} <= set(empty) and empty.null_count() == 0:
        result.notes.append(
            "The two sides never use the same label. "
            "If they mean the same, join them with --group or --threshold."
        )
    return result
