"""From the paths that a user gives, folders or zips, to gated packages and submissions."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lesionscore.errors import Problems, Rejected, WrongUsage
from lesionscore.execution import Runner
from lesionscore.formats.archives import unpacked
from lesionscore.formats.files import folder_sha256
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.gates.admission import admit, rule_problems
from lesionscore.inputs.gates.package import read_package
from lesionscore.inputs.gates.sealing import SUMS
from lesionscore.inputs.gates.submission import read_submission, submission_manifest
from lesionscore.inputs.manifests import NAME, PACKAGE_FILE, SUBMISSION_FILE
from lesionscore.messages import Message
from lesionscore.tracks.registry import Rulebook


@contextmanager
def opened(
    path: Path, zip_encoding: str | None = None, scratch: Path | None = None
) -> Iterator[Path]:
    """A folder to read. A zip's versioned name stands in for a wrapping folder without one."""
    with unpacked(path, zip_encoding, scratch) as root:
        if path.is_file() and NAME.fullmatch(path.stem) and not NAME.fullmatch(root.name):
            root = root.rename(root.with_name(path.stem))
        yield root


def is_package(root: Path) -> bool:
    """Whether a folder looks like a package, and not like a submission."""
    if (root / SUBMISSION_FILE).is_file():
        return False
    return bool(NAME.fullmatch(root.name)) or any(
        (root / name).is_file() for name in (PACKAGE_FILE, SUMS)
    )


def submission_alone(
    root: Path,
    rulebook: Rulebook,
    defaults: Mapping[str, str] | None = None,
    *,
    is_stored: bool = False,
) -> Submission:
    """Read a submission without a package, under the rules that its manifest names."""
    manifest = submission_manifest(root, defaults, rulebook.site)
    track = rulebook.track(manifest.track, manifest.rules)
    return read_submission(root, manifest, track, rulebook.site, is_stored=is_stored)


def read_pair(
    package_root: Path,
    root: Path,
    runner: Runner,
    rulebook: Rulebook,
    stored: Collection[tuple[str, str, str]] = (),
) -> tuple[Package, Submission]:
    """Both folders, gated and fit for each other, or every problem of both.

    A submission whose track, set and hash are among `stored` is scored under later labels and
    rules, as in the pipeline.
    """
    if (package_root / SUBMISSION_FILE).is_file() and (root / PACKAGE_FILE).is_file():
        raise WrongUsage(Message("Give the package first, then the submission."))
    problems = Problems()
    package = submission = None
    first_time = True
    with problems.gathering():
        package = read_package(package_root, runner, rulebook)
    with problems.gathering():
        defaults = {"rules": package.rules.version} if package else None
        manifest = submission_manifest(root, defaults, rulebook.site)
        if package and stored:
            first_time = (package.rules.track, package.set, folder_sha256(root)) not in stored
        if package and first_time:
            rules = package.rules
            Problems(rule_problems(manifest, rules.track, rules.version)).raise_any()
        track = rulebook.track(manifest.track, package.rules.version if package else manifest.rules)
        # A stored submission is read as in the pipeline, whatever the site's layout is now.
        submission = read_submission(root, manifest, track, rulebook.site, is_stored=not first_time)
    if not (package and submission):
        raise Rejected(problems)
    return package, admit(submission, package, first_time=first_time)
