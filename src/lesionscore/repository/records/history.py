"""Recorded scores: those that stand now, and every earlier one."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from lesionscore.errors import Rejected
from lesionscore.metrics.figure import Figures
from lesionscore.repository.storage.git import Git
from lesionscore.repository.storage.layout import (
    OWN_SCORES,
    RESULT_DEPTH,
    RESULTS,
    result_path_of,
    scores_path,
)
from lesionscore.repository.storage.places import ResultPlace
from lesionscore.scoring.privacy.release import is_hidden, release_of
from lesionscore.scoring.results.scores import Scores
from lesionscore.scoring.results.stored_scores import parse_scores


class RecordedScore(msgspec.Struct, kw_only=True):
    """A score, as of the revision that recorded it."""

    rev: str
    time: str
    result_path: str = msgspec.field(name="unit")
    track: str
    set: str | None
    package: str | None
    rules: str | None
    team: str | None
    model: str | None
    scorer: str | None
    package_sha256: str | None
    rules_sha256: str | None
    submission_sha256: str | None
    headline: str | None
    counts: dict[str, int]
    metrics: Figures
    is_before_erasure: bool = False  # a test figure stays, or its change would show the case

    @property
    def place(self) -> ResultPlace:
        return ResultPlace.at(self.result_path)

    def changes_since(self, earlier: "RecordedScore") -> list[str]:
        """What differs from an earlier score of the same model."""
        same_rules = self.rules_sha256 == earlier.rules_sha256
        labels = [re.search("_labels-(.*)", each.package or "") for each in (self, earlier)]
        same_version = len({found and found[1] for found in labels}) == 1
        differs = {
            # A package is sealed again for other rules, which changes its hash and not its labels.
            "labels": self.package_sha256 != earlier.package_sha256
            and (same_rules or not same_version),
            "rules": not same_rules,
            "submission": self.submission_sha256 != earlier.submission_sha256,
            "scorer": self.scorer != earlier.scorer,
        }
        return [name for name, is_changed in differs.items() if is_changed]


def current_scores(root: Path) -> dict[str, Scores]:
    """The scores in this clone's files, by the path of each result."""
    found = {}
    for path in sorted(root.glob(scores_path("/".join("*" * RESULT_DEPTH)))):
        name = path.relative_to(root).as_posix()
        found[result_path_of(name) or name] = parse_scores(path.read_bytes(), name)
    return found


def scores_of_last_run(root: Path) -> dict[str, Scores]:
    """The current scores or, if the last run could not record its own, those."""
    if (root / OWN_SCORES).is_file():
        return msgspec.json.decode((root / OWN_SCORES).read_bytes(), type=dict[str, Scores])
    return current_scores(root)


def scores_at(git: Git, revision: str) -> dict[str, bytes]:
    """The bytes of each result's scores at a revision."""
    return {
        result_path: data
        for name, data in git.files(revision, RESULTS).items()
        if (result_path := result_path_of(name))
    }


def scoring_revision(git: Git, revision: str) -> str:
    """The commit that recorded the scores which stand at a revision."""
    git.require_whole_history()
    commit = git.resolve(revision)
    return git("log", "-1", "--format=%H", commit, "--", RESULTS) or commit


def parsed(data: bytes | None) -> Scores | None:
    """None for a file that is absent, or that someone has made unreadable."""
    try:
        return parse_scores(data or b"", "scores.json")
    except Rejected:
        return None


def as_released(scores: Scores) -> Scores:
    """Before 0.3.0, whole test results went to Git. No page repeats more than HID-1 allows."""
    return release_of(scores) if is_hidden(scores) else scores


def history(
    git: Git, *, paths: Sequence[str] = (RESULTS,), released: bool = False
) -> list[RecordedScore]:
    """Every recorded score under some `paths`, newest first. See `as_released` for `released`."""
    git.require_whole_history()
    options = (
        "--topo-order",
        "--no-renames",
        "--diff-filter=AM",
        "--name-only",
        "--format=%x00%H %cI",
    )
    commits = (
        block.split("\n") for block in git("log", *options, "HEAD", "--", *paths).split("\0")[1:]
    )
    changes = [
        (*title.split(), result_path)
        for title, *names in commits
        for result_path in map(result_path_of, names)
        if result_path
    ]
    files = git.read(
        [f"{revision}:{scores_path(result_path)}" for revision, _, result_path in changes]
    )
    recorded = []
    for (revision, time, result_path), data in zip(changes, files, strict=True):
        scores = parsed(data)
        if scores and scores.is_scored:
            scores = as_released(scores) if released else scores
            keys = ["set", "package", "rules", "team", "model", "scorer"]
            keys += ["package_sha256", "rules_sha256", "submission_sha256"]
            entry = RecordedScore(
                rev=revision,
                time=time,
                result_path=result_path,
                track=scores.track,
                **{key: getattr(scores.provenance, key) for key in keys},
                headline=scores.headline,
                counts=scores.counts,
                metrics=scores.metrics,
                is_before_erasure="before_erasure" in scores.flags,
            )
            recorded.append(entry)
    return recorded
