"""Which column of a user's table holds which finding (DIAG-1)."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from lesionscore.rules.case_task import finding_name
from lesionscore.rules.model import Finding
from lesionscore.spelling import folded, spelt

LIST_MARKS = r"\s*[;；、,，|]\s*"
MOST_CLASSES = 200
MOST_LISTS = 5000  # different cells, in a column of lists
# What programs put before or after the name of a finding or a class, for its score.
_WORDS = "p|probs?|proba|probability|scores?|pred|predicted|prediction|conf|confidence|logit|ai"
_CHINESE = "(?:ai|模型|预测)?(?:概率|评分|得分|分数|置信度)"
AFFIX = re.compile(
    rf"^(?:(?:{_WORDS})[_.])+|(?:_(?:{_WORDS}))+$|_?{_CHINESE}$|^(?:ai|预测)(?![a-z])"
)


def without_affix(header: str) -> str:
    """What a score's column is of.

    >>> [without_affix(each) for each in ("prob_mel", "edema_score", "肺炎概率", "airway")]
    ['mel', 'edema', '肺炎', 'airway']
    """
    return AFFIX.sub("", header) or header


def column_of(name: str, headers: Collection[str], *, predicted: bool) -> str | None:
    """The header that names a finding. A prediction's may add a word such as `score`."""
    exact = [header for header in headers if finding_name(header) == name]
    scored = [header for header in headers if finding_name(without_affix(header)) == name]
    return next(iter(exact or (scored if predicted and len(scored) == 1 else ())), None)


def class_columns(name: str, finding: Finding, headers: Collection[str]) -> dict[str, str]:
    """For each class, the header of its score: `type.mel`, `type_mel`, `prob_mel` or `mel`."""
    spellings = finding.spellings()
    with_name = {}
    bare = {}
    for header in headers:
        plain = without_affix(header)
        rest = plain[len(name) + 1 :] if finding_name(plain[: len(name) + 1]) == name else ""
        if label := spelt(without_affix(rest), spellings):
            with_name[label] = header
        elif label := spelt(plain, spellings):
            bare[label] = header
    return with_name or bare


def listed_items(cells: pl.Series) -> set[str]:
    """All that a column of short lists names. A column of free text or of numbers gives nothing."""
    distinct = cells.replace("", None).drop_nulls().unique()
    if len(distinct) > MOST_LISTS or distinct.cast(pl.Float64, strict=False).count():
        return set()
    items = {item for cell in distinct for item in re.split(LIST_MARKS, cell) if item}
    return items if len(items) <= MOST_CLASSES else set()


def is_listed(cells: pl.Series, name: str) -> pl.Series:
    """1 where a list names the finding, and 0 where it does not. An empty cell stays empty."""
    digits = {
        cell: str(int(folded(name) in map(_plain, re.split(LIST_MARKS, cell))))
        for cell in cells.replace("", None).drop_nulls().unique()
    }
    return cells.replace_strict(digits, default="", return_dtype=pl.String)


def _plain(item: str) -> str:
    return folded(finding_name(item))


def list_column(table: pl.DataFrame, names: Collection[str]) -> str | None:
    """The column whose lists name the most of some binary findings."""
    wanted = set(map(folded, names))
    counts = {each.name: len(wanted & set(map(_plain, listed_items(each)))) for each in table}
    return max((name for name in counts if counts[name]), key=counts.__getitem__, default=None)


def finding_headers(
    findings: Mapping[str, Finding], headers: Collection[str], *, predicted: bool
) -> dict[str, str]:
    """The header of each of our columns: `finding` and, in a prediction, `finding.class`."""
    found = {name: column_of(name, headers, predicted=predicted) for name in findings}
    ours = {name: header for name, header in found.items() if header}
    free = [header for header in headers if header not in ours.values()]
    of_classes = {
        f"{name}.{label}": header
        for name, finding in findings.items()
        if predicted and finding.classes
        for label, header in class_columns(name, finding, free).items()
    }
    # A header that two findings could have is of neither.
    uses = list(of_classes.values())
    return ours | {name: header for name, header in of_classes.items() if uses.count(header) == 1}
