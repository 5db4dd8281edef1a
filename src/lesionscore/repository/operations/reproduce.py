"""`reproduce`: a past revision's scores, recomputed from the remote's objects, past every cache."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lesionscore.errors import Failure
from lesionscore.fingerprint import scorer_version
from lesionscore.messages import Message
from lesionscore.metrics.figure import Figures
from lesionscore.repository.operations.revision import CODE_TRAILER
from lesionscore.repository.operations.stage_worker import stage_worker
from lesionscore.repository.records import scorers
from lesionscore.repository.records.definitions import INTERVAL, has_changed
from lesionscore.repository.records.history import parsed, scores_at, scoring_revision
from lesionscore.repository.records.results import whole_scores_at
from lesionscore.repository.storage import approval, dvc_calls, journal, layout
from lesionscore.repository.storage.git import Git
from lesionscore.repository.storage.params import CurrentPackage, CurrentSubmission, load_params
from lesionscore.repository.storage.store import Damaged, NoAccess
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.privacy.release import BEFORE_ERASURE, release_of
from lesionscore.scoring.results.scores import Scores

log = logging.getLogger(__name__)

ScorerSource = Literal["given", "stored", "installed"]
NO_ACCESS = Message(
    "its test labels are on the hidden remote, which this clone lacks; use --only "
    "/validation/YOUR_TEAM/"
)
INPUTS = ("package", "package_sha256", "submission_sha256", "rules_sha256")
NUMBERS = ("value", "ci_low", "ci_high", "n", "threshold", "undefined_resamples")


@dataclass
class Reproduced:
    """How one recorded result compares with what was recomputed."""

    result_path: str
    differences: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)  # their definition has changed since
    same_bytes: bool = False
    source: ScorerSource | None = None
    recorded_by: str | None = None
    recomputed_by: str | None = None
    libraries: list[str] = field(default_factory=list)  # each that differs from the recorded one
    unverified_intervals: list[str] = field(default_factory=list)  # their method has changed

    @property
    def is_verified_whole(self) -> bool:
        return not (self.unverified or self.unverified_intervals)


@dataclass
class Reproduction:
    """The results of computing a revision's scores again."""

    revision: str  # the commit that recorded the scores
    results: list[Reproduced]

    @property
    def holds(self) -> bool:
        return not any(result.differences for result in self.results)


@contextmanager
def scratch_clone(checkout: Checkout, revision: str) -> Iterator[Path]:
    """A revision's files in a folder of their own. The user's files and refs are not touched."""
    with checkout.scratch_beside() as scratch:
        root = scratch / "tree"
        checkout.git("clone", "--quiet", "--shared", "--no-checkout", checkout.root, root)
        Git(root)("checkout", "--quiet", "--detach", revision)
        yield root


def reproduce(
    checkout: Checkout, revision: str, only: str = "", scorer: Path | None = None
) -> Reproduction:
    """`only` is a part of the results' paths. `scorer` is a wheel or a checkout to score with."""
    commit = scoring_revision(checkout.git, revision)
    by_scorer: dict[str | None, dict[str, bytes]] = {}
    for result_path, data in scores_at(checkout.git, commit).items():
        scores = parsed(data)
        if only in result_path and (scores is None or scores.is_scored):
            # A test set's score may come from another machine than the others of its revision.
            recorded_by = scores.provenance.scorer if scores else None
            by_scorer.setdefault(recorded_by, {})[result_path] = data
    if not by_scorer:
        raise Failure(
            Message(
                "Revision {commit} holds no such score. `lesionscore history` lists the revisions "
                "that do.",
                commit=commit[:10],
            )
        )
    results = [
        result
        for recorded_by, recorded in by_scorer.items()
        for result in _recomputed(checkout, commit, recorded, recorded_by, scorer)
    ]
    return Reproduction(commit, sorted(results, key=lambda result: result.result_path))


def _recomputed(
    checkout: Checkout,
    commit: str,
    recorded: dict[str, bytes],
    recorded_by: str | None,
    scorer: Path | None,
) -> list[Reproduced]:
    with scratch_clone(checkout, commit) as root:
        stored = root.parent / "stored"
        is_stored = bool(recorded_by) and _fetch_scorer(checkout, commit, recorded_by or "", stored)
        source, code = _scorer_code(
            checkout, scorer, recorded_by, stored if is_stored else None, root
        )
        libraries = scorers.differing_libraries(stored) if is_stored else []
        params = load_params(root)
        obstacles = dict[str, str]()
        for entry in params.submissions:
            package = params.package(entry.track, entry.set)
            if not (package and entry.result_path in recorded):
                continue
            if obstacle := fetch_inputs(checkout, commit, package, entry, root, use_cache=False):
                obstacles[entry.result_path] = obstacle
        if obstacles.keys() != recorded.keys():
            _use_allowed_code(checkout, commit, root)
            _run_pipeline(root, code)

        results = []
        for result_path, data in recorded.items():
            if result_path in obstacles:
                results.append(Reproduced(result_path, [obstacles[result_path]]))
            else:
                results.append(
                    _compared(
                        result_path, *_both_sides(checkout, commit, result_path, data, root), source
                    )
                )
                results[-1].libraries = libraries
        return results


def fetch_inputs(
    checkout: Checkout,
    commit: str,
    package: CurrentPackage,
    model: CurrentSubmission,
    root: Path,
    *,
    use_cache: bool,
) -> str | None:
    """Put a result's inputs of some revision under `root`. Returns why not, if that cannot be."""
    if erasure := checkout.ledger.erasure_of(package.sha256, model.sha256):
        what = erasure.name or Message("one of its cases")
        return Message(
            "{what} was erased on {time}, for this reason: {reason}",
            what=what,
            time=erasure.time[:10],
            reason=erasure.reason,
        )
    if not checkout.versions.reaches(package.path):
        return NO_ACCESS
    try:
        for path in (package.path, model.path):
            if not (root / path).exists():
                checkout.versions.fetch(path, root / path, commit, use_cache=use_cache)
    except NoAccess:
        return Message("the storage's permissions keep you from its inputs; use --only /YOUR_TEAM/")
    except Damaged as damage:
        return str(damage)
    return None


def _use_allowed_code(checkout: Checkout, commit: str, root: Path) -> None:
    """The pipeline that made the scores; but beside test labels, never one that is not approved."""
    trailer = f"--format=%(trailers:key={CODE_TRAILER},valueonly)"
    source = checkout.git("log", "-1", trailer, commit).strip() or commit
    approved = approval.approved_commit(checkout)
    if approved and not checkout.git.contains(approved, source):
        source = approved
    journal.restore(Git(root), checkout.git.changed(commit, source, *layout.CODE), source)


def _run_pipeline(root: Path, code: Path | None) -> None:
    for old in [*(root / layout.RESULTS).rglob("scores.json"), root / layout.PIPELINE_LOCK]:
        old.unlink(missing_ok=True)
    env = {"DVC_SITE_CACHE_DIR": str(root.parent / "dvc")}
    if code:
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(code), os.environ.get("PYTHONPATH")]))
    with nullcontext(env) if code else stage_worker(root, env) as environment:
        # Another scorer's code hides ours, and may not have our way to start DVC.
        module = "dvc" if code else dvc_calls.DVC
        dvc_calls.repro(root, "--force", env=environment, quiet=True, module=module)


def _fetch_scorer(checkout: Checkout, commit: str, scorer: str, target: Path) -> bool:
    try:
        return scorers.fetch_scorer(checkout, scorer, target, commit)
    except Failure as failure:
        log.warning(
            Message("The scorer {scorer} is not at hand: {failure}", scorer=scorer, failure=failure)
        )
        return False


def _scorer_code(
    checkout: Checkout, given: Path | None, recorded_by: str | None, stored: Path | None, root: Path
) -> tuple[ScorerSource, Path | None]:
    """Which scorer is used, and the folder to import it from unless it is the installed one."""
    unpacked = root.parent / "scorer"
    if given:
        return "given", scorers.importable(given, unpacked)
    wheel = next(stored.glob("*.whl"), None) if stored else None
    if wheel and scorers.is_approved(checkout, scorers.files_of_wheel(wheel)):
        return "stored", scorers.importable(wheel, unpacked)
    if wheel and recorded_by != scorer_version():
        log.warning(
            Message(
                "This clone has the test labels, and has not approved the scorer {recorded_by}. "
                "So the installed one is used. To approve it, run `lesionscore settings approve "
                "--scorer {recorded_by}`.",
                recorded_by=recorded_by,
            )
        )
    return "installed", None


def _both_sides(
    checkout: Checkout, commit: str, result_path: str, recorded: bytes, root: Path
) -> tuple[Scores | None, Scores | None, bool]:
    """The recorded and the new scores, and whether their files are the same.

    Git has only a part of a result. So where the two parts agree, or were cut by different rules,
    the whole results are compared.
    """
    again = journal.content_of(root / layout.scores_path(result_path))
    old = parsed(recorded)
    new = parsed(again)
    whole = parsed(journal.content_of(root / layout.details_of(result_path) / "scores.json"))
    if old and new and whole and old.provenance.definitions != new.provenance.definitions:
        new = whole
    if not (old and new and whole and old.release):
        return old, new, recorded == again
    if new is whole or BEFORE_ERASURE in old.flags or _figures(old) == _figures(new):
        recorded_whole = whole_scores_at(checkout, commit, result_path)
        old, new = (recorded_whole, whole) if recorded_whole else (old, release_of(new))
    return old, new, recorded == again


def _compared(
    result_path: str, old: Scores | None, new: Scores | None, same_bytes: bool, source: ScorerSource
) -> Reproduced:
    if old is None:
        return Reproduced(result_path, [Message("the recorded file is not a result")])
    if new is None or new.status != "scored":
        why = (
            ", ".join(new.codes or [new.status]) if new else Message("params.yaml does not list it")
        )
        return Reproduced(result_path, [Message("its stored inputs give no score: {why}", why=why)])
    before = _figures(old)
    after = _figures(new)
    scored_by = old.provenance.scorer, new.provenance.scorer
    # A later scorer may add figures. With the same one, a figure that is absent was removed.
    names = before.keys() | after.keys() if scored_by[0] == scored_by[1] else before.keys()
    differences: list[str] = []
    unverified: dict[str, None] = {}
    intervals: dict[str, None] = {}
    for name in sorted(names):
        was = before.get(name, "nothing")
        now = after.get(name, "nothing")
        if was == now:
            continue
        if has_changed(name, old, new):
            what = ".".join(name[:-1] if name[-1] in NUMBERS else name)
            if name[-1] in INTERVAL:
                intervals[what] = None
            else:
                unverified[what] = None
        else:
            differences.append(
                Message(
                    "{name}: recorded {was}, recomputed {now}",
                    name=".".join(name),
                    was=was,
                    now=now,
                )
            )
    return Reproduced(
        result_path,
        differences,
        list(unverified),
        same_bytes,
        source,
        *scored_by,
        unverified_intervals=list(intervals),
    )


def _figures(scores: Scores) -> dict[tuple[str, ...], object]:
    """Every number of a result, and what it was scored on, by its path in `scores.json`."""
    found: dict[tuple[str, ...], object] = {
        ("provenance", key): getattr(scores.provenance, key) for key in INPUTS
    }
    found |= {("counts", name): count for name, count in scores.counts.items()}
    panels: dict[tuple[str, ...], Figures] = {("metrics",): scores.metrics}
    for column, strata in scores.strata.items():
        for value, stratum in strata.items():
            found["strata", column, value, "patients"] = stratum.patients
            panels["strata", column, value, "metrics"] = stratum.metrics
    for panel, figures in panels.items():
        for name, figure in figures.items():
            found |= {(*panel, name, key): getattr(figure, key) for key in NUMBERS}
    return found
