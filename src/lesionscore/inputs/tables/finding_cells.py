"""The findings of a cases table (DIAG), as the numbers that `matching.columns` declares."""

from collections.abc import Mapping

import polars as pl

from lesionscore.formats.cells import NO, OF_MALIGNANCY, YES, Cells
from lesionscore.inputs.tables import schemas
from lesionscore.inputs.tables.attribute_cells import given_columns, read_attribute
from lesionscore.matching.columns import CALL, SCORE, TRUTH
from lesionscore.messages import Message
from lesionscore.rules.model import Finding
from lesionscore.spelling import spelt

OF_A_FINDING = OF_MALIGNANCY | {
    **dict.fromkeys(("abnormal", "present", "pos", "异常", "恶", "阳"), True),
    **dict.fromkeys(("normal", "absent", "neg", "正常", "良", "阴"), False),
}


def yes_or_no(name: str) -> dict[str, bool]:
    """The words for a binary finding. In a column `normal`, that word does not mean no."""
    words = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
    return words if OF_A_FINDING.get(name) is False else words | OF_A_FINDING


def _with_digits_for_words(cells: Cells, name: str) -> None:
    text = cells.text(name)
    if text.cast(pl.Float64, strict=False).null_count() > text.null_count():
        digits = {word: str(int(is_true)) for word, is_true in yes_or_no(name).items()}
        plain = text.str.normalize("NFKC").str.to_lowercase()
        cells.frame = cells.frame.with_columns(plain.replace_strict(digits, default=text))


def _places(names: pl.Series, finding: Finding) -> pl.Series:
    places = {label: float(place) for place, label in enumerate(finding.classes)}
    return names.replace_strict(places, default=None, return_dtype=pl.Float64)


def read_truths(cells: Cells, findings: Mapping[str, Finding]) -> list[pl.Series]:
    """A reference's. Each bad cell is left in `cells.problems`."""
    truths = []
    for name, finding in findings.items():
        if name not in cells:
            continue
        if finding.kind == "binary":
            _with_digits_for_words(cells, name)
            values = cells.flags(name).cast(pl.Float64)
        elif finding.kind == "measurement":
            values = cells.numbers(name)
        else:
            names = cells.classes(name, finding.spellings())
            checks = {name: schemas.one_of(finding.classes)}
            schemas.validate(cells, names.to_frame(), checks)
            values = _places(names, finding)
        truths.append(values.alias(TRUTH + name))
    return truths


def read_answers(cells: Cells, findings: Mapping[str, Finding]) -> list[pl.Series]:
    """A model's. Each bad cell is left in `cells.problems`, and makes its case invalid."""
    answers = []
    for name, finding in findings.items():
        if not given_columns(cells, name):
            continue
        if finding.kind == "binary":
            _with_digits_for_words(cells, name)
            answers.append(cells.shares(name).alias(SCORE + name))
        elif finding.kind == "measurement":
            answers.append(cells.numbers(name).alias(SCORE + name))
        else:
            answers += _class_answers(cells, name, finding)
    return answers


def _class_answers(cells: Cells, name: str, finding: Finding) -> list[pl.Series]:
    """MET-9: the most probable class. The first listed wins a tie, and all zero is no answer."""
    other = _other_classes(cells, name, finding)
    if len(given_columns(cells, name)) > 1 and name in cells:
        # Beside the classes' scores, the class that they come to says nothing more.
        has_scores = pl.any_horizontal(pl.col(given_columns(cells, name)).exclude(name) != "")
        is_plain = ~cells.frame.select(has_scores.fill_null(False)).to_series()
        other = other.set(~is_plain, None)
        cells.frame = cells.frame.with_columns(cells.text(name).set(~is_plain, None))
    scores = pl.DataFrame(read_attribute(cells, name, finding, predicted=True))
    best = pl.concat_list(pl.all()).list.arg_max().cast(pl.Float64)
    called = scores.select(pl.when(pl.any_horizontal(pl.all() != 0)).then(best)).to_series()
    return [
        *(column.alias(SCORE + column.name) for column in scores),
        called.fill_null(other).alias(CALL + name),
    ]


def _other_classes(cells: Cells, name: str, finding: Finding) -> pl.Series:
    """The place of each plain class that is not listed. Such cells are then emptied."""
    text = cells.text(name)
    places = {}
    if finding.takes_other_classes:
        spellings = finding.spellings()
        unknown = (cell for cell in text.drop_nulls().unique() if not spelt(cell, spellings))
        places = {cell: _place_of_other(cell, finding) for cell in unknown if cell[0] != "{"}
        places = {cell: place for cell, place in places.items() if place is not None}
    other = text.replace_strict(places, default=None, return_dtype=pl.Float64)
    if places:
        cells.frame = cells.frame.with_columns(text.set(other.is_not_null(), None))
    return other


def _place_of_other(cell: str, finding: Finding) -> float | None:
    """A grade beyond the reference's lies so far along the scale. Other text is no grade."""
    if finding.kind == "class":
        return float(len(finding.classes))
    first = next(iter(finding.classes))
    whole = cell.removesuffix(".0")
    return float(int(whole) - int(first)) if whole.isdecimal() and first.isdecimal() else None


def threshold_fault(findings: Mapping[str, Finding], name: str) -> tuple[str, str] | None:
    """The cause and the fix, unless a threshold of this name belongs to a binary finding."""
    binary = [key for key, finding in findings.items() if finding.kind == "binary"]
    if name in binary:
        return None
    cause = Message("a threshold names {name!r}, which is no binary finding", name=name)
    return cause, Message("choose from {known}", known=", ".join(binary))
