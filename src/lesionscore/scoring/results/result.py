"""A result, in memory and as a folder."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import polars as pl

from lesionscore.errors import WrongUsage, refusal
from lesionscore.formats.bundles import INDEX
from lesionscore.formats.documents import write_json
from lesionscore.formats.files import remove_together
from lesionscore.formats.tables import write_csv
from lesionscore.language import LANGUAGES, Words
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message, in_english
from lesionscore.metrics.case_level import case_calls
from lesionscore.rules.model import Rules
from lesionscore.scoring.results import exports
from lesionscore.scoring.results.explanation import cases_table, matches_table, net_benefit_table
from lesionscore.scoring.results.scores import Scores
from lesionscore.scoring.results.stored_outcomes import load_outcomes, save_outcomes
from lesionscore.scoring.results.stored_quick import outcomes_of_format_1
from lesionscore.scoring.results.stored_scores import parse_scores
from lesionscore.tracks.registry import track_for

if TYPE_CHECKING:
    import pandas as pd

SCORES = "scores.json"
OUTCOMES = "outcomes"
WORKBOOK = "scores.xlsx"
REPORTS = [
    Words(language).file_name(stem)
    for stem in ("report", "report.shareable")
    for language in LANGUAGES
]
OWN_FILES = (
    SCORES,
    f"{OUTCOMES}/{INDEX}",
    "matches.csv",
    "cases.csv",
    "net_benefit.csv",
    WORKBOOK,
    *REPORTS,
)


@dataclass(frozen=True)
class Result:
    """`summary` holds aggregates only. `outcomes` and `tables` are case-level, and so are `notes`.

    A result that was read from Git alone has no rules and no outcomes.
    """

    summary: Scores
    rules: Rules | None = None
    outcomes: Outcomes | None = None
    notes: list[str] = field(default_factory=list)

    @cached_property
    def scores(self) -> Any:
        """All of `scores.json`, as plain dictionaries and lists."""
        return msgspec.to_builtins(self.summary, enc_hook=in_english)

    @property
    def counts(self) -> dict[str, int]:
        """Cases, true positives, misses and the other counts, by name."""
        return dict(self.summary.counts)

    @property
    def values(self) -> dict[str, float | None]:
        """Each metric's value, without its interval. An undefined one is None."""
        return self.summary.values

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """`cases`; with lesions, `matches`; and with probabilities by case, `net_benefit`."""
        if not (self.rules and self.outcomes):
            return {}
        tables = {"cases": cases_table(self.rules, self.outcomes)}
        if self.summary.has_lesions:
            tables["matches"] = matches_table(self.rules, self.outcomes)
        if self.rules.findings:
            questions = track_for(self.rules).calls(self.outcomes)
        else:
            questions = [case_calls(self.outcomes)] if "case_brier" in self.values else []
        if len(benefits := net_benefit_table(questions)):
            tables["net_benefit"] = benefits
        return tables

    def to_pandas(
        self, table: Literal["metrics", "strata", "cases", "matches", "net_benefit"] = "metrics"
    ) -> "pd.DataFrame":
        """One of the result's tables as a pandas frame. `metrics` is indexed by name."""
        tables = {**exports.figure_tables(self.summary), **self.tables}
        if table not in tables:
            raise WrongUsage(
                Message(
                    "This result has no table {table!r}. It has {tables}.",
                    table=table,
                    tables=", ".join(tables),
                )
            )
        frame = exports.as_pandas(tables[table])
        return frame.set_index("metric") if table == "metrics" else frame

    def flat(self, prefix: str = "", *, intervals: bool = False) -> dict[str, float]:
        """Counts and metrics as plain numbers, for a logger. An undefined metric is left out."""
        return exports.flat_values(self.summary, prefix, intervals=intervals)

    def write(self, folder: Path | str, *, workbook: bool = False) -> None:
        """Write the result's files. They replace an earlier result's, and nothing else."""
        folder = Path(folder)
        standing = [name for name in OWN_FILES if (folder / name).exists()]
        if standing and not _holds_a_result(folder):
            raise WrongUsage(
                Message(
                    "{path} is not from an earlier result, and would be lost. Choose another "
                    "folder.",
                    path=folder / standing[0],
                )
            )
        remove_together(folder / name for name in standing)
        for name, table in self.tables.items():
            write_csv(folder / f"{name}.csv", table, decimals=12)
        if self.rules and self.outcomes:
            save_outcomes(folder / OUTCOMES, self.rules, self.outcomes)
        # It goes after the tables, so that it never stands beside those of another run.
        write_json(folder / SCORES, self.summary)
        if workbook:
            from lesionscore.scoring.results.workbook import write_workbook

            write_workbook(folder / WORKBOOK, self.summary, self.tables)

    @classmethod
    def read(cls, folder: Path | str) -> "Result":
        """A folder that `write` made, in this release or an earlier one."""
        folder = Path(folder)
        if not (folder / SCORES).is_file():
            raise refusal(
                folder,
                Message("it holds no {scores}", scores=SCORES),
                Message("give the folder that --out named"),
            )
        summary = parse_scores((folder / SCORES).read_bytes(), str(folder / SCORES))
        if (folder / OUTCOMES / INDEX).is_file():
            return cls(summary, *load_outcomes(folder / OUTCOMES, summary.provenance.threshold))
        is_old_quick = summary.format == 1 and not summary.provenance.versioned
        if is_old_quick and (found := outcomes_of_format_1(folder, summary)):
            return cls(summary, *found)
        return cls(summary)


def _holds_a_result(folder: Path) -> bool:
    return (folder / SCORES).is_file() and b'"scorer"' in (folder / SCORES).read_bytes()
