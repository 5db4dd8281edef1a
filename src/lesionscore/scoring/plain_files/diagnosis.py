"""Two tables with a row for each case, scored finding by finding (DIAG)."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.formats.cells import Cells
from lesionscore.formats.tables import ROW
from lesionscore.inputs.drafts.draft import mapped_name
from lesionscore.inputs.options import Reading, of_one_side
from lesionscore.messages import Message
from lesionscore.rules.case_task import CASE_GEOMETRY, QUICK_NAME, Stated
from lesionscore.rules.loading import completed
from lesionscore.rules.model import FORMAT, Finding, Rules, Setting
from lesionscore.rules.names import FIRST_TASK_NUMBER
from lesionscore.scoring.plain_files.pair import PlainPair, score_drafts
from lesionscore.scoring.results.result import Result
from lesionscore.sources.drafting import Given
from lesionscore.sources.inferring_findings import Side, infer_findings
from lesionscore.sources.table_mapping import IDS, TableMapping
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import checked_track


def _side(given: Given, reading: Reading, *, is_reference: bool) -> tuple[Given, Side]:
    """The table is read once. Its ids are in the column `#id` too, for the inference."""
    if CASE_GEOMETRY not in given.source.geometries:
        raise WrongUsage(
            Message("{name} is no table. Give one with a row for each case.", name=given.name)
        )
    mapping = TableMapping.of(reading, IDS)
    table = mapping.read(given.content, reading.get("encoding"))
    ids = mapping.headers.get("case_id", "case_id")
    Cells(table).require(ids)
    renaming = {theirs: ours for ours, theirs in mapping.headers.items() if ours != "case_id"}
    rows = table.frame.with_columns(pl.col(ids).alias("#id")).drop(ids)
    rows = rows.drop(renaming.values() - renaming.keys(), strict=False).rename(
        renaming, strict=False
    )
    names = of_one_side(reading, is_reference=is_reference).get("names") or {}
    side = Side(
        replace(table, frame=rows),
        [name for name in rows.columns if name not in (ROW, "#id")],
        lambda cell: mapped_name(names, cell),
    )
    return replace(given, content=table), side


def _track(findings: dict[str, Finding], levels: dict[str, Sequence[float]]) -> Track:
    if not all(0 < level <= 1 for of_kind in levels.values() for level in of_kind):
        raise WrongUsage(Message("Write a sensitivity or a specificity as a share, such as 0.9."))
    rules = Rules(
        format=FORMAT, track=QUICK_NAME, version="v1", number=FIRST_TASK_NUMBER, findings=findings
    )
    chosen: dict[str, Setting] = {
        name: [*sorted(set(each))] for name, each in levels.items() if each
    }
    return checked_track(completed(rules).with_values(chosen))


def _with_columns(reading: Reading, found: dict[str, str]) -> Reading:
    """A finding may have been found under the name that --column gave it."""
    stated = reading.get("columns") or {}
    columns = {ours: stated.get(theirs, theirs) for ours, theirs in found.items()}
    others = {ours: theirs for ours, theirs in stated.items() if ours not in found.values()}
    return reading | Reading(columns=others | columns)


def score_diagnosis(
    pair: PlainPair,
    findings: Sequence[str],
    levels: dict[str, Sequence[float]],
    runner: Runner,
    resamples: int,
) -> Result:
    """`findings` are stated as on the command line. Without any, each shared column is one."""
    reference, labels = _side(pair.reference, pair.of_reference, is_reference=True)
    prediction, answers = _side(pair.prediction, pair.of_prediction, is_reference=False)
    inferred = infer_findings(labels, answers, list(map(Stated.parse, findings)))
    pair = replace(
        pair,
        reference=reference,
        prediction=prediction,
        of_reference=_with_columns(pair.of_reference, inferred.of_reference),
        of_prediction=_with_columns(pair.of_prediction, inferred.of_prediction),
    )
    result = score_drafts(*pair.drafts(_track(inferred.findings, levels)), runner, resamples)
    result.notes[:0] = inferred.notes
    return result
