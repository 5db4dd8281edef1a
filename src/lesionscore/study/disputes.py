"""Places where the labels may be wrong, by what the models or the readers made of them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lesionscore.execution import Runner
from lesionscore.geometry.boxes import POINT
from lesionscore.inputs.contents import Package
from lesionscore.matching.columns import attribute_columns
from lesionscore.matching.outcomes import Outcomes
from lesionscore.study.agreement import readers_against_reference

SAME_PLACE = 5.0  # in the track's unit; a larger mark reaches as far as its own radius
# A model that had no chance, or that did mark the lesion, says nothing against its label.
TRUE_MISSES = ("no_prediction", "too_far", "no_free_detection", "misnamed")
UNLABELLED = ("no_lesion", "off_target")
Mark = dict[str, Any]  # a row of predictions


class Dispute(NamedTuple):
    """A reference lesion by its id, or a mark where the reference has nothing."""

    case_id: str
    lesion_id: str | None = None
    mark: Mark | None = None


def unlabelled_marks(outcomes: Outcomes) -> list[Mark]:
    """The false positives that lie on no lesion, the most confident first."""
    marks = outcomes.main.predictions.filter(pl.col("reason").is_in(UNLABELLED))
    return marks.sort("confidence", descending=True).drop("sketch", "outline").to_dicts()


def is_same_place(first: Mark, second: Mark) -> bool:
    """Whether two marks of one case point at one thing."""
    reach = SAME_PLACE
    if first["x_min"] is not None:
        reach = max(
            reach, min(first["x_max"] - first["x_min"], first["y_max"] - first["y_min"]) / 2
        )
    apart = np.linalg.norm([(first[axis] or 0) - (second[axis] or 0) for axis in POINT])
    return bool(first["case_id"] == second["case_id"] and apart <= reach)


def _by_case(marks: Sequence[Mark]) -> dict[str, list[Mark]]:
    grouped: dict[str, list[Mark]] = {}
    for mark in marks:
        grouped.setdefault(mark["case_id"], []).append(mark)
    return grouped


def distinct(marks: Sequence[Mark]) -> Iterator[Dispute]:
    """The first mark of each place."""
    seen: dict[str, list[Mark]] = {}
    for mark in marks:
        earlier = seen.setdefault(mark["case_id"], [])
        if not any(is_same_place(mark, other) for other in earlier):
            earlier.append(mark)
            yield Dispute(mark["case_id"], mark=mark)


def by_every_model(models: Sequence[Outcomes]) -> list[Dispute]:
    """The lesions that every model misses, and the places that every model marks."""
    misses = [
        set(
            of_model.main.reference.filter(pl.col("reason").is_in(TRUE_MISSES))[
                "case_id", "lesion_id"
            ].rows()
        )
        for of_model in models
    ]
    first, *others = map(unlabelled_marks, models)
    of_others = list(map(_by_case, others))
    shared = [
        mark
        for mark in first
        if all(
            any(is_same_place(mark, other) for other in of_model.get(mark["case_id"], ()))
            for of_model in of_others
        )
    ]
    return [*(Dispute(*key) for key in sorted(set.intersection(*misses))), *distinct(shared)]


def between_readers(package: Package, runner: Runner) -> list[Dispute]:
    """The lesions that a reader missed or labelled otherwise, and what only readers marked."""
    disputed: set[tuple[str, str]] = set()
    marks: list[Mark] = []
    for _, reader, outcomes in readers_against_reference(package, runner):
        disputed |= set(outcomes.main.reference.filter(outcome="fn")["case_id", "lesion_id"].rows())
        marks += unlabelled_marks(outcomes)
        found = outcomes.main.found
        partners = outcomes.main.predictions.gather(found["partner"]).select("row")
        theirs = partners.join(reader.lesions, "row", maintain_order="left")
        for name, attribute in package.rules.delivered.items():
            is_exact = attribute.kind not in ("measurement", "keypoint")
            for column in attribute_columns(name, attribute, predicted=False) if is_exact else ():
                if column in found.columns and column in theirs.columns:
                    differing = found.filter(found[column] != theirs[column])
                    disputed |= set(differing["case_id", "lesion_id"].rows())
    return [*(Dispute(*key) for key in sorted(disputed)), *distinct(marks)]
