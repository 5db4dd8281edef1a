"""The subgroups that a result is reported by: size, and each column of the cases (MET-12)."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import ROUNDING_SLACK, Bools, Ints
from lesionscore.inputs.tables.usual_headers import OF_A_PERSON
from lesionscore.matching.columns import STRATUM
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.messages import stored_text
from lesionscore.metrics.bootstrap import Panel
from lesionscore.metrics.detection import ppv_of
from lesionscore.scoring.groups.periods import periods
from lesionscore.tracks.base import Reported, Track
from lesionscore.tracks.regions import RegionTrack

MAX_STRATA = 50
LEAST_CASES_AMONG_MANY = 5
LEAST_SHARE_AMONG_MANY = 0.2
# A column of numbers is a quantity if it has many values, or several with few cases each.
MOST_VALUES = 8
FEW_VALUES = 4
LEAST_CASES_A_VALUE = 3
CUT_DIGITS = 4
NAMES_A_CODE = re.compile(
    r"(^|_)(id|code|no|number|cent(re|er)|site|hospital|scanner|vendor|reader|fold)$"
    r"|编号|代码|中心|医院|设备"
)
NAMES_A_SOURCE = re.compile(
    r"cent(re|er)|site|hospital|scanner|vendor|device|manufacturer|中心|医院|院区|设备|机型|厂商"
    r"|\.reader$"
)
# The commonest Chinese family names before a given name, a doctor's title, or DICOM's form.
PERSONAL_NAME = (
    "^(欧阳|司马|司徒|诸葛|上官|皇甫|令狐|东方|慕容|夏侯|"
    "[王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许韩邓冯曹彭曾肖田董潘"
    "袁蔡蒋余于杜叶程魏苏吕丁任卢姚沈钟姜崔谭陆范汪廖石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫段雷龙黎史"
    r"陶贺毛郝顾龚邵万覃武钱戴严莫孔向常汤])\p{Han}{1,2}$|^(?i:dr|prof)[. ]|\p{L}\^\p{L}"
)
CLINICAL_WORD = "血|[危度期级型癌瘤炎病症科区院]$"
NEARLY_ALL = 0.7
MOSTLY = 0.5
LONG_NUMBER = 8  # digits, such as those of a patient's card
SHORTEST_RECORD_NUMBER = 5
SIZE = "size"
PREDICTED_SIZE = "predicted_size"
OTHER_VALUES = stored_text("(other values)")


@dataclass(frozen=True)
class Subgroup:
    """One stratum: its cases, and the metrics to compute on it."""

    column: str
    value: str
    cases: Ints
    panel: Panel


def subgroups(track: Track, outcomes: Outcomes, reported: Reported) -> list[Subgroup]:
    """The size strata, then those of the cases table. An empty one is left out."""
    found = [*_by_size(track, outcomes), *_by_predicted_size(track, outcomes)]
    for column, value, members in _by_column(outcomes.cases):
        found.append(
            Subgroup(column, value, np.flatnonzero(members), Panel(reported.by_stratum, members))
        )
    return found


def size_label(low: float, high: float) -> str:
    """The name of a size stratum.

    >>> size_label(0, 6), size_label(6, 10), size_label(10, math.inf)
    ('under 6', '6 to 10', 'from 10')
    """
    if not low:
        return f"under {high:g}"
    return f"from {low:g}" if high == math.inf else f"{low:g} to {high:g}"


def _size_classes(track: Track, outcomes: Outcomes) -> Iterator[tuple[str, float, float]]:
    bounds, unit = track.size_bounds(outcomes)
    for low, high in pairwise([0, *bounds, math.inf] if bounds else []):
        yield f"{size_label(low, high)} {unit}", low, high


def _by_size(track: Track, outcomes: Outcomes) -> Iterator[Subgroup]:
    for label, low, high in _size_classes(track, outcomes):
        within = outcomes.of_size(low, high)
        rows = within.regions if isinstance(track, RegionTrack) else within.main.lesions
        if len(rows):
            yield Subgroup(SIZE, label, cases_of(rows), Panel(track.of_size(outcomes, low, high)))


def _by_predicted_size(track: Track, outcomes: Outcomes) -> Iterator[Subgroup]:
    """A false positive has no reference size, so PPV goes by the prediction's own."""
    if track.is_protocol:
        return
    marks = outcomes.main.predictions.select("case", "outcome", pl.col("size") + ROUNDING_SLACK)
    marks = marks.filter(pl.col("outcome").is_in(["tp", "fp"]))
    for label, low, high in _size_classes(track, outcomes):
        rows = marks.filter(pl.col("size").is_between(low, high, closed="left"))
        if len(rows):
            yield Subgroup(PREDICTED_SIZE, label, cases_of(rows), Panel([ppv_of(rows)]))


def column_groups(cases: pl.DataFrame) -> dict[str, dict[str, Ints]]:
    """The cases of each subgroup, by the column of the cases table and its value."""
    groups: dict[str, dict[str, Ints]] = {}
    for column, value, members in _by_column(cases):
        groups.setdefault(column, {})[value] = np.flatnonzero(members)
    return groups


def cases_in_no_group(cases: pl.DataFrame) -> dict[str, Ints]:
    """For each column of the cases table, the real cases that none of its subgroups holds."""
    is_left_out = {title: cases["real"].to_numpy() for title, _ in _columns(cases)}
    for title, _, members in _by_column(cases):
        is_left_out[title] = is_left_out[title] & ~members
    return {title: np.flatnonzero(each) for title, each in is_left_out.items() if each.any()}


def _columns(cases: pl.DataFrame) -> Iterator[tuple[str, pl.Series]]:
    for name in sorted(name for name in cases.columns if name.startswith(STRATUM)):
        column = name.removeprefix(STRATUM)
        # A column of the user's that is named `size` must not be taken for our size strata.
        yield f"case_{column}" if column in (SIZE, PREDICTED_SIZE) else column, cases[name]


def _names_people(cases: pl.DataFrame, column: str) -> bool:
    """It holds personal names, record numbers, or words of which most are one patient's own.

    Where the patients are not known, so many words are more likely theirs than any group's.
    """
    if NAMES_A_SOURCE.search(column):
        return False
    values = cases[column].drop_nulls().unique()
    are_names = values.str.contains(PERSONAL_NAME) & ~values.str.contains(CLINICAL_WORD)
    if len(values) > 2 and are_names.sum() >= NEARLY_ALL * len(values):
        return True
    if len(values) <= FEW_VALUES or periods(values) is not None:
        return False
    title = column.removeprefix(STRATUM)
    if quantity_in(title, cases[column]) is not None:
        return False
    if len(values) > MOST_VALUES and values.str.contains(rf"\d{{{SHORTEST_RECORD_NUMBER}}}").all():
        return True
    pairs = cases.select("patient_id", column).drop_nulls().unique()
    if pairs.is_empty():
        return len(values) > MAX_STRATA
    alone = pairs[column].is_unique().sum()
    return alone > FEW_VALUES and alone >= MOSTLY * len(pairs)


def _by_column(cases: pl.DataFrame) -> Iterator[tuple[str, str, Bools]]:
    for title, values in _columns(cases):
        if not _names_people(cases, values.name):
            yield from ((title, value, members) for value, members in groups_of(title, values))


def groups_of(title: str, values: pl.Series) -> Iterator[tuple[str, Bools]]:
    """One column's subgroups: periods of dates, quartiles of a quantity, or else its values."""
    if OF_A_PERSON.fullmatch(title):
        return iter(())
    if (dates := periods(values)) is not None:
        return _commonest(dates)
    if not NAMES_A_CODE.search(title) and _are_record_numbers(values):
        return iter(())
    if (numbers := quantity_in(title, values)) is not None:
        return _quartiles(numbers)
    return _commonest(values)


def _are_record_numbers(values: pl.Series) -> bool:
    """Whole numbers that are long, or many of one length. No quantity looks so.

    >>> [_are_record_numbers(pl.Series([str(low + n) for n in range(9)])) for low in (40, 88001)]
    [False, True]
    """
    distinct = values.drop_nulls().unique()
    digits = distinct.str.len_chars()
    is_uniform = len(distinct) > MOST_VALUES and digits.n_unique() == 1
    least = SHORTEST_RECORD_NUMBER if is_uniform else LONG_NUMBER
    return bool((distinct.str.contains(r"^\d+$") & (digits >= least)).all())


def quantity_in(title: str, values: pl.Series) -> pl.Series | None:
    """A column as numbers, unless those are codes or dates."""
    return None if NAMES_A_CODE.search(title) or periods(values) is not None else _quantity(values)


def as_numbers(values: pl.Series) -> pl.Series:
    """Null where a cell is no number. DICOM writes an age as 045Y."""
    plain = values.str.replace(",", ".").str.replace(r"(\d)\s*(Y|y|岁|mm|kg|cm)$", "$1")
    return plain.cast(pl.Float64, strict=False)


def _quantity(values: pl.Series) -> pl.Series | None:
    """The column as numbers, if it holds a quantity such as age."""
    numbers = as_numbers(values)
    if numbers.null_count() > values.null_count() or not numbers.is_finite().all():
        return None
    distinct = numbers.drop_nulls().n_unique()
    is_sparse = distinct > FEW_VALUES and numbers.count() < LEAST_CASES_A_VALUE * distinct
    return numbers if distinct > MOST_VALUES or is_sparse else None


def _quartiles(numbers: pl.Series) -> Iterator[tuple[str, Bools]]:
    """Up to four groups of about equal size.

    The names are shared, and a column may hold patient numbers. So the cuts are rounded,
    and neither end is named.

    >>> [name for name, _ in _quartiles(pl.Series([40.0, 41, 52, 55, 60, 61, 70, 88]))]
    ['up to 41', 'over 41 to 55', 'over 55 to 61', 'over 61']
    >>> list(_quartiles(pl.Series([70123400.0, 70123437, 70123474, 70123511])))
    []
    """
    values = numbers.to_numpy()
    exact = np.nanquantile(values, [0.25, 0.5, 0.75], method="lower")
    rounded = {float(f"{cut:.{CUT_DIGITS}g}") for cut in exact}
    cuts = sorted(cut for cut in rounded if np.nanmin(values) <= cut < np.nanmax(values))
    for low, high in pairwise([-math.inf, *cuts, math.inf] if cuts else []):
        start = "up" if low == -math.inf else f"over {low:.10g}"
        if (members := (low < values) & (values <= high)).any():
            yield (start if high == math.inf else f"{start} to {high:.10g}", members)


def _commonest(values: pl.Series) -> Iterator[tuple[str, Bools]]:
    """Among very many values, the rare ones form one group."""
    counts = values.drop_nulls().alias("value").value_counts()
    counts = counts.sort("count", "value", descending=[True, False])
    if len(counts) > MAX_STRATA:
        counts = counts.filter(pl.col("count") >= LEAST_CASES_AMONG_MANY).head(MAX_STRATA - 1)
        if counts["count"].sum() < LEAST_SHARE_AMONG_MANY * values.count():
            return  # they are ids, perhaps of patients
    for value in counts["value"].sort():
        yield value, values.eq_missing(value).to_numpy()
    is_rare = (~values.is_in(counts["value"].implode())).fill_null(False)
    if len(counts) and is_rare.any():
        yield OTHER_VALUES, is_rare.to_numpy()
