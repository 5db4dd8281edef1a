"""A reference and a prediction in plain files, from their sources to a result."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import UNSET

from lesionscore.errors import Problems, WrongUsage
from lesionscore.execution import Runner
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
        problems = Problems()
        drafts = []
        sides = (self.reference, self.of_reference), (self.prediction, self.of_prediction)
        for is_reference, (given, reading) in zip((True, False), sides, strict=True):
            folder = self.scratch / ("reference" if is_reference else "prediction")
            folder.mkdir(exist_ok=True)
            with problems.gathering():
                draft = Draft(track, reading, folder, is_reference=is_reference, is_stored=False)
                drafts.append(filled(draft, given))
        problems.raise_any()

        reference, prediction = drafts
        if self.prediction.source is label_maps.SOURCE:
            unpredicted = reference.cases.keys() - prediction.cases.keys()
            label_maps.refuse_overlooked(
                self.prediction.content, unpredicted, predicted_only=self.predicted_only
            )
        pair_cases(reference, prediction, predicted_only=self.predicted_only)
        return reference, prediction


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
) -> Result:
    """The result of two paired drafts, with all that their sources have noted and counted."""
    package, submission = contents_of(reference, prediction, runner)
    provenance = loose_provenance(package.track, [reference.name, prediction.name], spacing)
    provenance.threshold = prediction.reading.get("threshold")
    provenance.ignore_label = reference.mask_reading.ignore
    provenance.regions = package.manifest.regions or UNSET
    result = score(
        package, submission, runner, resamples=resamples, spacing=spacing, provenance=provenance
    )
    result.summary.counts |= prediction.counts | reference.counts
    by_name = names_note(package) if isinstance(package.track, RegionTrack) else []
    result.notes.extend([*by_name, *package.notes, *reference.notes, *prediction.notes])
    return result
