"""The report of one result."""

from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.report.browser import browser_data, lesion_rows
from lesionscore.report.context import Context
from lesionscore.report.curves import detection_lines
from lesionscore.report.figures import Column, metric_families, pair_tables
from lesionscore.report.graph import branches
from lesionscore.report.rendering import Words, environment
from lesionscore.rules.model import shown
from lesionscore.scoring.result import Result
from lesionscore.scoring.sharing import without_small_strata
from lesionscore.scoring.words import FLAGS, UNDELIVERED, headline
from lesionscore.tracks.registry import track_for

DEPARTURES = {
    "amended": "The registration was amended on {time}: {reason}",
    "rules": "The rules are {used}, which differ from the registered {registered}.",
    "guideline": "The guideline is {used}, not the registered {registered}.",
    "late_package": "The test labels were pushed on {time}, after the freeze of {freeze}.",
    "early_run": "The model first ran on the test set on {time}, before the registration.",
    "threshold": "The threshold is {used}, but {rule} chose {chosen}.",
}
SAFE_COUNTS = {"distance_only_hits": "SAFE-5", "displaced_matches": "SAFE-6"}


class Report:
    """Everything is worked out once, and can then be written in either language."""

    def __init__(
        self,
        result: Result,
        context: Context,
        *,
        images: Path | None = None,
        shareable: bool = False,
    ) -> None:
        if not result.scores["metrics"]:
            raise WrongUsage(
                f"This result has no score to report: it is {result.scores['status']}."
            )
        scores, rules, outcomes = (
            without_small_strata(result.scores) if shareable else result.scores,
            result.rules,
            result.outcomes,
        )
        rows, lead = lesion_rows(result), headline(scores)
        track = track_for(rules) if rules else None
        if images and (shareable or rows is None or not outcomes):
            raise WrongUsage(
                "--images draws lesions, so it needs a lesion track's full result, and not --shareable."
            )
        self._parts: dict[str, Any] = {
            "scores": scores,
            "source": scores["provenance"],
            "context": context,
            "rules": rules,
            "shareable": shareable,
            "withheld": not scores["provenance"]["versioned"]
            or any(kind in ("rules", "guideline") for kind, _ in context.departures),
            "lead": lead,
            "tiles": list(
                dict.fromkeys(
                    name
                    for name in (
                        lead,
                        "total_score",
                        "map" if "map" in scores["metrics"] else "cpm",
                        "sensitivity",
                        "ppv",
                        (lead or "").replace("dice", "hd95_mm"),
                    )
                    if result.values.get(name or "") is not None
                )
            ),
            "reasons": [] if rows is None else _reasons(rows),
            "lines": detection_lines(result),
            "pairs": pair_tables(scores),
            "families": metric_families(scores["metrics"]),
            "graph": branches(rules, outcomes.main.reference) if rules and outcomes else [],
            "versions": Column(
                lead or "", [entry["metrics"].get(lead) for entry in context.versions]
            ),
            "runs_by_team": Counter(entry["team"] for entry in context.test_runs),
            "browser": None if shareable or rows is None else browser_data(result, rows, images),
            "size_unit": track.size_bounds(outcomes)[1] if track and outcomes else "mm",
        }

    def html(self, language: str) -> str:
        say, rules, scores = Words(language), self._parts["rules"], self._parts["scores"]
        own_rule = rules and rules.checklist.get(f"matching_{language}")
        flags = [
            say(FLAGS[flag])
            if flag in FLAGS
            else say(UNDELIVERED, name=flag.removeprefix("undelivered_"))
            for flag in scores["flags"]
        ]
        departures = [
            say(
                DEPARTURES[kind],
                **{key: say("none") if value is None else value for key, value in facts.items()},
            )
            for kind, facts in self._parts["context"].departures
        ]
        chinese = {
            name: text
            for field in (rules.attributes.values() if rules and language == "zh" else ())
            for name, text in field.classes.items()
            if text and not name.isdigit()
        }
        return (
            environment()
            .get_template("report.html")
            .render(
                **self._parts,
                language=language,
                _=say,
                shown=shown,
                flags=flags,
                departures=departures,
                safe_counts=SAFE_COUNTS,
                hit_rule=rules.filled(own_rule) if own_rule else say(scores["hit_rule"]),
                words=say.known | chinese,
            )
        )


def _reasons(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """How many rows each reason decided."""
    keys = ["task", "side", "outcome", "reason", "clause"]
    known = rows if "reason" in rows.columns else rows.with_columns(reason=pl.lit(""))
    counts = known.with_columns(pl.col("reason").fill_null("")).group_by(keys).len()
    return counts.sort(
        "task", "side", "len", "reason", descending=[True, True, True, False]
    ).to_dicts()
