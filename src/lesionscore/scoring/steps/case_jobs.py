"""What a worker is given for one case, and what it gives back. This module is light."""

from dataclasses import dataclass
from functools import cached_property

import msgspec

from lesionscore.errors import Problem
from lesionscore.execution import content_key
from lesionscore.inputs.masks.case_files import CaseFiles, CaseSetting, Shape
from lesionscore.metrics.regions import RegionScores
from lesionscore.tracks.base import Track


class Overlap(msgspec.Struct, array_like=True):
    """Of two lesions, by their places in each side's `CaseFiles`."""

    reference: int
    prediction: int
    iou: float
    dice: float
    inside: bool


class AlignedCase(msgspec.Struct):
    """What the worker found in one case. Its last fields are `matching.columns.GRID_NOTES`."""

    problems: list[Problem] = []  # each makes the case invalid
    fatal: list[Problem] = []  # each stops the scoring
    void_masks: list[Problem] = []  # each makes its masks score 0, and no more (GLI-1)
    shapes: list[Shape] = []
    overlaps: list[Overlap] = []
    regions: list[RegionScores] | None = None
    white_as_one: bool = False  # both sides had only 255, which was read as label 1
    unlisted_labels: int = 0
    diagonal: float | None = None
    spacing: str | None = None
    prediction_spacing: str | None = None
    scored_spacing: str | None = None
    unit: str | None = None
    action: str | None = None
    beyond_grid: bool = False


@dataclass(frozen=True)
class AlignJob:
    """What a worker is given."""

    track: Track
    reference: CaseFiles
    prediction: CaseFiles
    setting: CaseSetting
    spacing: tuple[float, ...]
    sketch_characters: int

    @cached_property
    def key(self) -> str:
        """The cache key: a hash of the rules, both sides' masks and the settings."""
        sides = self.reference.content, self.prediction.content
        settings = self.setting, self.spacing, self.sketch_characters
        return content_key("align", self.track.rules.sha256, *sides, *settings)


class MeasuredCase(msgspec.Struct):
    """One case's surface distances, and the sketches of its lesions and predictions."""

    surfaces: list[tuple[float, float]]  # HD95 and ASSD of each match
    lesion_sketches: list[str | None]
    mark_sketches: list[str | None]


@dataclass(frozen=True)
class MeasureJob:
    """Lesions and predictions are numbered by their places in the case's `CaseFiles`."""

    source: AlignJob
    matches: list[tuple[int, int]]
    packed: bytes | None = None

    @property
    def key(self) -> str:
        """The cache key: a hash of the source's key and the pairs to measure."""
        return content_key("measure", self.source.key, self.matches)
