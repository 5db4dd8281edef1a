"""What a reader study has found, as `readers.json` holds it. It names no case."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from lesionscore.formats.documents import as_model, read_json
from lesionscore.metrics.many_readers import Components, Estimate, Overall
from lesionscore.scoring.results.result import SCORES

FILE = "readers.json"
FORMAT = 1
Finding = Literal["higher", "lower", "not distinguishable"]


class Difference(msgspec.Struct, kw_only=True):
    """`first` less `second`: two conditions, or a condition's readers and the model (READ-4)."""

    first: str
    second: str
    estimate: Estimate
    verdict: Finding  # of the first
    # With a margin: whether the first condition, or else the model, is shown to be no worse.
    is_non_inferior: bool | None = None
    components: Components | None = None  # of the readers' differences from the model


class Condition(msgspec.Struct):
    """Each reader's figure, and their mean."""

    readers: dict[str, float]
    mean: Estimate
    components: Components


class Analysis(msgspec.Struct, kw_only=True):
    """Of one figure of merit."""

    figure: str
    conditions: dict[str, Condition]
    components: Components | None = None
    overall: Overall | None = None
    differences: list[Difference] = []
    model: Estimate | None = None
    against_model: list[Difference] = []


class Size(msgspec.Struct):
    """`patients` is None where no number of them would be enough for so few readers."""

    readers: int
    patients: int | None
    power: float | None


class Sizing(msgspec.Struct, kw_only=True):
    """READ-5, for the first figure of merit."""

    effect: float
    wanted_power: float | None
    sizes: list[Size]


class ReaderStudy(msgspec.Struct, kw_only=True):
    """The first analysis is the main one."""

    format: int = FORMAT
    scorer: str
    inputs: list[str]
    cases: int
    patients: int
    positive_cases: int
    lesions: int | None
    readers: list[str]
    conditions: list[str]
    model: str | None = None
    threshold: float | None = None
    model_threshold: float | None = None
    margin: float | None = None
    analyses: list[Analysis]
    # The readers' mean curve in each condition, and the model's, at each hundredth from 0 to 1.
    curves: dict[str, list[float]] = {}
    model_curve: list[float] = []
    sizing: Sizing | None = None
    hit_rule: dict[str, Any] | str | None = None  # by which marks were matched, as a stored message
    are_annotators: bool = False  # the readers helped to make the reference

    def analysis(self, figure: str) -> Analysis | None:
        """That of one figure of merit."""
        return next((each for each in self.analyses if each.figure == figure), None)


def study_in(place: Path) -> ReaderStudy | None:
    """That of a folder which `readers` has written, or of its JSON file."""
    path = place if place.name == FILE else place / FILE
    if not path.is_file() or (place / SCORES).is_file():
        return None
    return as_model(read_json(path), ReaderStudy, path)
