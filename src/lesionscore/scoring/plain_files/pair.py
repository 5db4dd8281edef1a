"""A reference and a prediction in plain files, from their sources to a result."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import UNSET

from lesionscore.errors import Problems, WrongUsage
from lesionscore.execution import Runner
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.drafts.contents import contents_of
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.drafts.pairing import pair_cases
from lesionscore.inputs.masks.label_names import names_note
from lesionscore.inputs.options import OF_THE_PREDICTION, OF_THE_REFERENCE, Pairs, Reading, stated
from lesionscore.messages import Message
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.steps.in_order import loose_provenance, score
from lesionscore.sources import label_maps
from lesionscore.sources.drafting import Given, filled, opened_source, refuse_unused
from lesionscore.tracks.base import Track
from lesionscore.tracks.regions import RegionTrack


@dataclass(frozen=True)
class PlainPair:
    """Both sides, each with its source and the options that apply to it."""

    reference: Given
    prediction: Given
    of_reference: Reading
    of_prediction: Reading
    predicted_only: bool
    scratch: Path

    def drafts(self, track: Track) -> tuple[Draft, Draft]:
        """Both sides under a track's rules, with only the cases that are scored."""
        reference = self._draft(track, self.of_reference, is_reference=True)
        prediction = self._draft(track, self.of_prediction, is_reference=False)
        sides = [(reference, self.reference), (prediction, self.prediction)]
        # Contours are filled on the grid of the other side's masks, so those are listed first.
        if self.prediction.source is label_maps.SOURCE and self.reference.takes("like"):
            sides.reverse()
        (first, first_files), (second, second_files) = sides
        problems = Problems()
        with problems.gathering():
            filled(first, first_files)
        second.grid_of_other_side = first.grid_of
        second.class_names_of_other_side = first.class_names
        if track.rules.matching:
            second.class_ids_of_other_side = first.mapped_class_ids
        if len(first.cases) == 1:
            second.only_case_of_other_side = next(iter(first.cases))
        with problems.gathering():
            filled(second, second_files)
        problems.raise_any()

        if self.prediction.source is label_maps.SOURCE:
            unpredicted = reference.cases.keys() - prediction.cases.keys()
            label_maps.refuse_overlooked(
                self.prediction.content, unpredicted, predicted_only=self.predicted_only
            )
        pair_cases(reference, prediction, predicted_only=self.predicted_only)
        return reference, prediction

    def _draft(self, track: Track, reading: Reading, *, is_reference: bool) -> Draft:
        folder = self.scratch / ("reference" if is_reference else "prediction")
        folder.mkdir(exist_ok=True)
        return Draft(track, reading, folder, is_reference=is_reference, is_stored=False)


@contextmanager
def opened_plain_pair(
    reference: object, prediction: object, options: Mapping[str, Any]
) -> Iterator[PlainPair]:
    """The `options` are those of `Reading` and `Pairs`. Each applies to the sides that take it."""
    pairs = {name: options.get(name) for name in Pairs.__optional_keys__}
    reading = stated({name: value for name, value in options.items() if name not in pairs})
    if "name" in reading:
        raise WrongUsage(
            Message("Say which side is named so: --reference-name or --prediction-name.")
        )
    with (
        opened_source(reference, reading, Message("the reference")) as labels,
        opened_source(prediction, reading, Message("the prediction")) as predictions,
        TemporaryDirectory(prefix="lesionscore-") as scratch,
    ):
        refuse_unused(reading, labels, predictions)
        of_reference = _named(
            labels, labels.reading(reading, OF_THE_PREDICTION), pairs["reference_name"]
        )
        of_prediction = _named(
            predictions, predictions.reading(reading, OF_THE_REFERENCE), pairs["prediction_name"]
        )
        if predictions.takes("annotations") and labels.source is predictions.source:
            of_prediction.setdefault("annotations", labels.content)
        if "columns" in of_reference and "columns" in of_prediction:
            from lesionscore.sources.table_mapping import own_columns

            sides = (labels.content, of_reference), (predictions.content, of_prediction)
            of_reference["columns"], of_prediction["columns"] = own_columns(sides)
        predicted_only = bool(pairs["predicted_only"])
        yield PlainPair(
            labels, predictions, of_reference, of_prediction, predicted_only, Path(scratch)
        )


def _named(given: Given, reading: Reading, pattern: str | None) -> Reading:
    if not pattern:
        return reading
    refuse_unused({"name": pattern}, given)
    return reading | Reading(name=pattern)


def score_drafts(
    reference: Draft,
    prediction: Draft,
    runner: Runner,
    resamples: int,
    spacing: Sequence[float] = (),
    choose: Callable[[Package, Submission], Package] | None = None,
) -> Result:
    """The result of two paired drafts, with all that their sources have noted and counted.

    `choose` gives the package with only what is to be scored.
    """
    package, submission = contents_of(reference, prediction, runner)
    package = choose(package, submission) if choose else package
    provenance = loose_provenance(package.track, [reference.name, prediction.name], spacing)
    provenance.threshold = prediction.reading.get("threshold")
    provenance.thresholds = submission.manifest.thresholds or UNSET
    provenance.folds = prediction.folds or UNSET
    provenance.ignore_label = reference.mask_reading.ignore
    provenance.regions = package.manifest.regions or UNSET
    result = score(
        package,
        submission,
        runner,
        resamples=resamples,
        spacing=spacing,
        provenance=provenance,
        refuses_slips_of=None if prediction.reading.get("as_given") else prediction.name,
    )
    result.summary.counts |= prediction.counts | reference.counts
    by_name = names_note(package) if isinstance(package.track, RegionTrack) else []
    result.notes.extend(
        dict.fromkeys([*by_name, *package.notes, *reference.notes, *prediction.notes])
    )
    return result
