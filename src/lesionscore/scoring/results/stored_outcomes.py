"""Outcome tables as a folder of Parquet files, of this format and of every earlier one."""

from dataclasses import fields
from pathlib import Path

import msgspec
import polars as pl

from lesionscore.formats.bundles import load_bundle, save_bundle
from lesionscore.matching import columns
from lesionscore.matching.outcomes import MAIN_TASK, Matched, Outcomes
from lesionscore.rules.defaults import with_defaults
from lesionscore.rules.model import Rules

CASE_TABLES = ("cases", "regions", "duplicates", "unscored")
MATCHED_TABLES = tuple(part.name for part in fields(Matched))


class Note(msgspec.Struct):
    """What is stored beside the tables of outcomes: the rules, subtasks and threshold."""

    rules: Rules
    subtasks: list[str]
    threshold: float | None


def save_outcomes(folder: Path, rules: Rules, outcomes: Outcomes) -> None:
    """Keep the tables with the rules that made them, so that they open without a repository."""
    tables = {name: getattr(outcomes, name) for name in CASE_TABLES}
    for task, matched in outcomes.tasks.items():
        tables |= {f"{task}_{name}": getattr(matched, name) for name in MATCHED_TABLES}
    save_bundle(folder, Note(rules, list(outcomes.subtasks), outcomes.threshold), tables)


def load_outcomes(folder: Path, threshold: float | None = None) -> tuple[Rules, Outcomes]:
    """Format 1 did not keep the operating `threshold`, so the caller gives the result's."""
    stored, tables, version = load_bundle(folder)
    if version == 1:
        note, tables = _from_format_1(stored, tables, threshold)
    else:
        note = msgspec.convert(stored, Note)

    def matched(task: str) -> Matched:
        return Matched.declared(**{name: tables[f"{task}_{name}"] for name in MATCHED_TABLES})

    return note.rules, Outcomes(
        cases=columns.with_declared(tables["cases"], columns.CASE),
        main=matched(MAIN_TASK),
        subtasks={name: matched(name) for name in note.subtasks},
        regions=tables["regions"],
        duplicates=tables["duplicates"],
        unscored=tables["unscored"],
        threshold=note.threshold,
    )


def _from_format_1(
    stored: object, tables: dict[str, pl.DataFrame], threshold: float | None
) -> tuple[Note, dict[str, pl.DataFrame]]:
    """In format 1, attributes had no prefix, and every track had tables for prostate's bone."""
    from lesionscore.scoring.results.stored_sketches import with_current_sketches

    rules = with_defaults(msgspec.convert(stored, Rules), None)
    tables = {name.replace("main_", f"{MAIN_TASK}_"): table for name, table in tables.items()}
    for side, schema in (("reference", columns.REFERENCE), ("predictions", columns.PREDICTION)):
        rows = tables[f"{MAIN_TASK}_{side}"]
        attributes = [name for name in rows.columns if name.partition(".")[0] in rules.delivered]
        rows = rows.with_columns(
            pl.col(name).alias(columns.ATTRIBUTE + name) for name in attributes
        )
        rows = rows.drop(name for name in attributes if name not in schema)
        rows = with_current_sketches(rows, tables["cases"])
        tables[f"{MAIN_TASK}_{side}"] = rows.rename(
            lambda name: name.replace("fate.", columns.PENALTY)
        )
    answers = {f"said_{task}": f"{task}_probability" for task in ("not_human", "stitched")}
    tables["cases"] = tables["cases"].rename(answers)
    subtasks = ["bone"] if "bone_iou" in rules.values else []
    return Note(rules, subtasks, threshold), tables
