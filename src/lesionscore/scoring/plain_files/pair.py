"""A reference and a prediction in plain files, from their sources to a result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import UNSET

from lesionscore.errors import Problems, WrongUsage
from lesionscore.execution import Runner
from lesionscore.inputs.drafts.contents import contents_of
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.drafts.pairing import pair_cases
from lesionscore.inputs.masks.label_names import names_note
from lesionscore.inputs.options import OF_THE_PREDICTION, OF_THE_REFERENCE, Reading, reading_in
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.steps.in_order import loose_provenance, score
from lesionscore.sources import label_maps
from lesionscore.sources.drafting import Given, filled, opened_source, refuse_unused
from lesionscore.tracks.base import Track
from lesionscore.tracks.regions import RegionTrack


@dataclass(frozen=True)
class Pairing:
    """How the two sides name their files, as patterns with {case}; and which cases to take."""

    reference_name: str | None = None
    prediction_name: str | None = None
    predicted_only: bool = False  # a reference without a prediction is left out, and not missed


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
        problems, drafts = Problems(), []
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
    reference: object, prediction: object, reading: Reading, pairing: Pairing
) -> Iterator[PlainPair]:
    """A reading option applies to each side whose source takes it."""
    if "name" in reading:
        raise WrongUsage("Say which side is named so: --reference-name or --prediction-name.")
    with (
        opened_source(reference, reading, "the reference") as labels,
        opened_source(prediction, reading, "the prediction") as predictions,
        TemporaryDirectory(prefix="lesionscore-") as scratch,
    ):
        refuse_unused(reading, labels, predictions)
        of_reference = _of_side(labels, reading, OF_THE_PREDICTION, pairing.reference_name)
        of_prediction = _of_side(predictions, reading, OF_THE_REFERENCE, pairing.prediction_name)
        if predictions.takes("annotations") and labels.source is predictions.source:
            of_prediction.setdefault("annotations", labels.content)
        yield PlainPair(
            labels, predictions, of_reference, of_prediction, pairing.predicted_only, Path(scratch)
        )


def _of_side(given: Given, reading: Reading, of_other: Sequence[str], name: str | None) -> Reading:
    options = {k: v for k, v in reading.items() if given.takes(k) and k not in of_other}
    if name:
        refuse_unused({"name": name}, given)
        options["name"] = name
    return reading_in(options)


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
