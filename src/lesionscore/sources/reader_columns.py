"""Which columns of a sheet are readers' ratings, and whose (READ-1)."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from lesionscore.errors import refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.tables import ROW
from lesionscore.inputs.tables.finding_cells import read_answers
from lesionscore.messages import Message
from lesionscore.rules.model import Finding
from lesionscore.sources.inferring_findings import OF_THE_CASE
from lesionscore.spelling import column_name

ONLY_CONDITION = ""
BINARY = Finding(kind="binary")
ROWS_TRIED = 5
MEASURES = re.compile(
    r"(^|_)(size|diameter|thickness|volume|weight|height|bmi|dose|kvp)($|[_(])"
    r"|层厚|大小|[直长短]径|体积|体重|身高|剂量"
    r"|(^|_)(mean|average|median|total|consensus)($|[_(])|平均|均值|总分|合计|共识"
)
A_MODEL = re.compile(r"(ai|model|模型|算法)(_?(score|评分|分数|概率))?")
# Readers of the same cases agree in part. These are correlations of ranks, over enough cases.
AGREEING, UNRELATED, LEAST_CASES = 0.3, 0.1, 100


def reader_and_condition(headers: list[str], model: str | None) -> dict[str, tuple[str, str]]:
    """Headers such as r1_aided or r1(aided) name both, if every reader then has every condition."""
    of_readers = [name for name in headers if name != model]
    parts = {
        name: re.fullmatch(r"(.+?)_?[(\[【](.+)[)\]】]", name)
        or re.fullmatch(r"(.+)[_./](\D[^_./]*)", name)
        for name in of_readers
    }
    pairs = {name: (found[1], found[2]) for name, found in parts.items() if found}
    readers, conditions = ({pair[side] for pair in pairs.values()} for side in (0, 1))
    is_crossed = min(len(readers), len(conditions)) > 1 and len(pairs) == len(of_readers)
    if not (is_crossed and len(pairs) > len(readers)):
        pairs = {}
    return {name: pairs.get(name, (name, ONLY_CONDITION)) for name in headers}


def _unrelated(cells: Cells, headers: list[str]) -> list[str]:
    """The columns that go with no other, where most go with each other."""
    if len(headers) < 3 or len(cells.frame) < LEAST_CASES:
        return []
    stems = [re.sub(r"\d+", "", name) for name in headers]
    apart = Cells(cells.table)
    ranks = pl.DataFrame(apart.shares(name, lenient=True).rank().alias(name) for name in headers)
    with np.errstate(all="ignore"):
        between = np.corrcoef(ranks.fill_null(strategy="mean").to_numpy().T)
    others = np.nan_to_num(between[~np.eye(len(headers), dtype=bool)]).reshape(len(headers), -1)
    closest = np.abs(others).max(axis=1)
    limit = max(UNRELATED, 3 / len(ranks) ** 0.5)
    # One of a numbered row of headers is a reader, however weak.
    is_alone = np.array([stems.count(stem) == 1 for stem in stems])
    is_apart = is_alone & (closest < limit) & (np.median(closest) > AGREEING + limit)
    return [
        name
        for name, its in zip(headers, is_apart, strict=True)
        if its and ranks[name].drop_nulls().n_unique() > 1
    ]


def reader_headers(cells: Cells, free: list[str], model: str | None) -> list[str]:
    """Those of the `free` columns that hold ratings. Raises `Rejected` for one that is unclear."""
    frame = cells.frame
    headers = [name for name in free if not (OF_THE_CASE.search(name) or MEASURES.search(name))]
    # A column of names is no reader's ratings.
    for name in headers:
        apart = Cells(replace(cells.table, frame=frame.select(ROW, rating=name).head(ROWS_TRIED)))
        if not read_answers(apart, {"rating": BINARY})[0].count() and apart.problems:
            cause = Message("the column {column} holds no ratings", column=name)
            fix = Message(
                "if it is the reader, the condition or the patient, name it with --column; "
                "or delete it"
            )
            raise refusal(cells.table.name, cause, fix)
    for name in filter(A_MODEL.fullmatch, () if model else headers):
        cause = Message("the column {column} seems to be a model's, and no reader's", column=name)
        fix = Message("give --standalone {column}, or delete it", column=name)
        raise refusal(cells.table.name, cause, fix)
    for name in _unrelated(cells, [each for each in headers if each != column_name(model or "")]):
        cause = Message("the column {column} goes with no reader's ratings", column=name)
        fix = Message("delete it; or if it is a reader's, give a table with a row for each rating")
        raise refusal(cells.table.name, cause, fix)
    return headers
