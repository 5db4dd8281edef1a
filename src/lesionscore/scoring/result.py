"""A result, in memory and as a folder."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from lesionscore.errors import WrongUsage, refusal
from lesionscore.formats.bundles import INDEX, load_bundle, save_bundle
from lesionscore.formats.documents import read_json, write_json
from lesionscore.formats.tables import read_table, write_csv
from lesionscore.installation import scorer_version
from lesionscore.matching.outcomes import Matched, Outcomes
from lesionscore.rules.model import Rules

FORMAT = 1
DEFINITIONS = 1  # rises when a metric's meaning changes, so that `compare` can refuse
SCORES, OUTCOMES = "scores.json", "outcomes"
REPORTS = [
    f"report{form}{language}.html" for form in ("", ".shareable") for language in ("", ".zh")
]
OWN_FILES = (SCORES, f"{OUTCOMES}/{INDEX}", "matches.csv", "cases.csv", "scores.xlsx", *REPORTS)
Scores = dict[str, Any]


def new_scores(track: str, provenance: dict[str, Any], **parts: Any) -> Scores:
    """The start of `scores.json`. It never holds a case id, a clock time or a path."""
    return {
        "format": FORMAT,
        "track": track,
        "status": "scored",
        "provenance": provenance | {"scorer": scorer_version(), "definitions": DEFINITIONS},
        "hit_rule": None,
        "grid": None,
        "flags": [],
        "counts": {},
        "metrics": {},
    } | parts


@dataclass(frozen=True)
class Result:
    """`scores` holds aggregates only. `tables` and `outcomes` are case-level, and so may be `notes`."""

    scores: Scores
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    rules: Rules | None = None
    outcomes: Outcomes | None = None

    @property
    def counts(self) -> dict[str, int]:
        return dict(self.scores["counts"])

    @property
    def values(self) -> dict[str, float | None]:
        """Each metric's value, without its interval."""
        return {name: figure["value"] for name, figure in self.scores["metrics"].items()}

    def write(self, folder: Path | str) -> None:
        """`scores.json` goes last, so that it never stands beside another run's tables."""
        folder = Path(folder)
        standing = [name for name in OWN_FILES if (folder / name).exists()]
        if standing and not _holds_a_result(folder):
            raise WrongUsage(
                f"{folder / standing[0]} is not from an earlier result, and would be lost. Choose another folder."
            )
        for stale in OWN_FILES:
            (folder / stale).unlink(missing_ok=True)
        for name, table in self.tables.items():
            write_csv(folder / f"{name}.csv", table.with_columns(pl.col(pl.Float64).round(12)))
        if self.rules and self.outcomes:
            save_outcomes(folder / OUTCOMES, self.rules, self.outcomes)
        write_json(folder / SCORES, self.scores)

    @classmethod
    def read(cls, folder: Path) -> "Result":
        if not (folder / SCORES).is_file():
            raise refusal(folder, f"it holds no {SCORES}", "give the folder that --out named")
        scores = read_json(folder / SCORES)
        if not isinstance(scores, dict) or scores.get("format") not in range(1, FORMAT + 1):
            raise refusal(
                folder / SCORES, "it is not a result that this release reads", "upgrade lesionscore"
            )
        if not (folder / OUTCOMES / INDEX).is_file():
            return cls(scores, _stored_matches(folder / "matches.csv"))
        return cls(scores, {}, [], *load_outcomes(folder / OUTCOMES))


def save_outcomes(folder: Path, rules: Rules, outcomes: Outcomes) -> None:
    tables = {name: part for name, part in vars(outcomes).items() if isinstance(part, pl.DataFrame)}
    tables |= {
        f"{task}_{name}": table
        for task in ("main", "bone")
        for name, table in vars(getattr(outcomes, task)).items()
    }
    save_bundle(folder, rules, tables)


def load_outcomes(folder: Path) -> tuple[Rules, Outcomes]:
    rules, tables, _ = load_bundle(folder)
    main, bone = (
        Matched(*(tables.pop(f"{task}_{part.name}") for part in fields(Matched)))
        for task in ("main", "bone")
    )
    return msgspec.convert(rules, Rules), Outcomes(main=main, bone=bone, **tables)


def _stored_matches(path: Path) -> dict[str, pl.DataFrame]:
    if not path.is_file():
        return {}
    rows = read_table(path, ["case_id"]).frame.with_columns(pl.col(pl.String).replace("", None))
    figures = [
        name
        for name in rows.columns
        if name in ("confidence", "size") or name.startswith(("iou", "distance"))
    ]
    return {"matches": rows.with_columns(pl.col(figures).cast(pl.Float64, strict=False))}


def _holds_a_result(folder: Path) -> bool:
    return (folder / SCORES).is_file() and b'"scorer"' in (folder / SCORES).read_bytes()
