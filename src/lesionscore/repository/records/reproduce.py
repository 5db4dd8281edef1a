"""`reproduce`: a past revision's scores, recomputed from the remote's objects, past every cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from lesionscore.errors import Failure
from lesionscore.installation import scorer_version
from lesionscore.repository.records.history import Scores, parsed, scores_at, scoring_revision
from lesionscore.repository.storage import dvc_calls
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.fetching import fetch_revision
from lesionscore.repository.storage.git import Git
from lesionscore.repository.storage.params import load_params
from lesionscore.repository.storage.store import tracked_for


@dataclass
class Reproduced:
    unit: str
    differences: list[str] = field(default_factory=list)
    same_bytes: bool = False
    other_scorer: str | None = None


@contextmanager
def scratch_clone(checkout: Checkout, revision: str) -> Iterator[Path]:
    """A revision's files in a folder of their own. The user's files, index and refs are not touched."""
    checkout.state.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="past-", dir=checkout.state) as scratch:
        root = Path(scratch, "tree")
        checkout.git("clone", "--quiet", "--shared", "--no-checkout", checkout.root, root)
        Git(root)("checkout", "--quiet", "--detach", revision)
        yield root


def reproduce(checkout: Checkout, revision: str, only: str = "") -> tuple[str, list[Reproduced]]:
    """The commit that recorded the scores, and how each compares. `only` is part of a result's path."""
    commit = scoring_revision(checkout.git, revision)
    recorded = {
        unit: data for unit, data in scores_at(checkout.git, commit).items() if only in unit
    }
    recorded = {
        unit: data
        for unit, data in recorded.items()
        if (parsed(data) or {"metrics": True})["metrics"]
    }
    if not recorded:
        raise Failure(
            f"Revision {commit[:10]} holds no such score. `lesionscore history` lists the revisions that do."
        )
    with scratch_clone(checkout, commit) as root:
        params, paths, hidden = load_params(root), [], set()
        for entry in params.submissions:
            if entry.unit in recorded and (package := params.package(entry.track, entry.set)):
                if checkout.store.reaches(tracked_for(package.path)):
                    paths += [package.path, entry.path]
                else:
                    hidden.add(entry.unit)
        fetch_revision(checkout, commit, paths, root, use_cache=False)
        for old in [*root.glob("results/**/scores.json"), root / "dvc.lock"]:
            old.unlink(missing_ok=True)
        dvc_calls.repro(
            root, "--force", env={"DVC_SITE_CACHE_DIR": str(root.parent / "dvc")}, quiet=True
        )
        again = {
            unit: path.read_bytes()
            if (path := root / "results" / unit / "scores.json").is_file()
            else None
            for unit in recorded
        }
    no_access = [
        "its test labels are on the hidden remote, which this clone lacks; use --only /validation"
    ]
    return commit, [
        Reproduced(unit, no_access) if unit in hidden else _compared(unit, data, again[unit])
        for unit, data in recorded.items()
    ]


def _compared(unit: str, recorded: bytes, again: bytes | None) -> Reproduced:
    old, new = parsed(recorded), parsed(again)
    if old is None:
        return Reproduced(unit, ["the recorded file is not a result"])
    if new is None or new["status"] != "scored":
        why = (
            ", ".join(new.get("codes", [new["status"]])) if new else "params.yaml does not list it"
        )
        return Reproduced(unit, [f"its stored inputs give no score: {why}"])
    scorer = old["provenance"].get("scorer")
    first, second = _figures(old), _figures(new)
    # A later scorer may add figures. With the same one, a figure that is absent was removed.
    names = first.keys() | second.keys() if scorer == scorer_version() else first.keys()
    differences = [
        f"{name}: recorded {first.get(name, 'nothing')}, recomputed {second.get(name, 'nothing')}"
        for name in sorted(names)
        if first.get(name, "nothing") != second.get(name, "nothing")
    ]
    return Reproduced(
        unit, differences, recorded == again, None if scorer == scorer_version() else scorer
    )


def _figures(scores: Scores) -> dict[str, object]:
    def flat(prefix: str, value: object) -> Iterator[tuple[str, object]]:
        if not isinstance(value, dict):
            yield prefix, value
            return
        for key, inner in value.items():
            if key not in ("clause", "reason", "caution", "unit"):
                yield from flat(f"{prefix}.{key}".lstrip("."), inner)

    source = {
        key: scores["provenance"].get(key)
        for key in ("package", "package_sha256", "submission_sha256", "rules_sha256")
    }
    return dict(
        flat(
            "",
            {
                "provenance": source,
                **{key: scores.get(key, {}) for key in ("counts", "metrics", "strata")},
            },
        )
    )
