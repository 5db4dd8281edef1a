"""Recorded scores: those that stand now, and every earlier one."""

import json
from pathlib import Path
from typing import Any

from lesionscore.repository.storage.git import Git
from lesionscore.scoring.words import headline, interval_text, number

Scores = dict[str, Any]


def unit_of(path: str) -> str:
    return path.removeprefix("results/").removesuffix("/scores.json")


def current_scores(root: Path) -> dict[str, Scores]:
    paths = sorted(root.glob("results/*/*/*/*/scores.json"))
    return {
        unit_of(path.relative_to(root).as_posix()): json.loads(path.read_bytes()) for path in paths
    }


def scores_at(git: Git, revision: str) -> dict[str, bytes]:
    return {
        unit_of(name): data
        for name, data in git.files(revision, "results").items()
        if name.endswith("/scores.json")
    }


def scoring_revision(git: Git, revision: str) -> str:
    """The commit that recorded the scores which stand at a revision."""
    commit = git.resolve(revision)
    return git("log", "-1", "--format=%H", commit, "--", "results") or commit


def parsed(data: bytes | None) -> Scores | None:
    """None for a file that someone has made unreadable."""
    try:
        scores = json.loads(data or b"")
    except ValueError:
        return None
    return (
        scores
        if isinstance(scores, dict) and {"provenance", "counts", "metrics"} <= scores.keys()
        else None
    )


def history(git: Git) -> list[dict[str, Any]]:
    """Each score as of the revision that recorded it, newest first."""
    log = git(
        "log",
        "--topo-order",
        "--no-renames",
        "--diff-filter=AM",
        "--name-only",
        "--format=%x00%H %cI",
        "HEAD",
        "--",
        "results",
    )
    commits = (block.split("\n") for block in log.split("\0")[1:])
    found = [
        (*title.split(), path)
        for title, *paths in commits
        for path in paths
        if path.endswith("/scores.json")
    ]
    entries = []
    for (revision, time, path), data in zip(
        found, git.read([f"{revision}:{path}" for revision, _, path in found]), strict=True
    ):
        if (scores := parsed(data)) and scores["metrics"]:
            source = {
                key: scores["provenance"].get(key)
                for key in ("set", "package", "rules", "team", "model", "scorer")
            }
            entries.append(
                {
                    "rev": revision,
                    "time": time,
                    "unit": unit_of(path),
                    "track": scores["track"],
                    **source,
                    "counts": scores["counts"],
                    "metrics": scores["metrics"],
                }
            )
    return entries


def headline_cells(scores: Scores) -> dict[str, str]:
    metric = headline(scores)
    if metric is None:
        state = scores.get("status", "scored") + (
            f" {scores['rejected']}: {', '.join(scores['codes'])}" if "codes" in scores else ""
        )
        return {"metric": state, "value": "", "95% interval": ""}
    figure = scores["metrics"][metric]
    return {
        "metric": metric,
        "value": number(figure["value"]),
        "95% interval": interval_text(figure),
    }


def score_rows(by_unit: dict[str, Scores]) -> list[dict[str, Any]]:
    return [
        {"result": unit, "labels": scores["provenance"].get("labels", ""), **headline_cells(scores)}
        for unit, scores in by_unit.items()
    ]
