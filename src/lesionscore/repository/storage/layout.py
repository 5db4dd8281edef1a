"""Where a repository keeps each thing. Every path is spelt here, and nowhere else."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from lesionscore.inputs.manifests import is_test

PARAMS = "params.yaml"
PIPELINE, PIPELINE_LOCK = "dvc.yaml", "dvc.lock"
# The files as they were laid down: the base for merging an upgrade with the site's edits.
TEMPLATE_LOCK = "template.lock"
RULES, VALIDATIONS = "rules", "validations"
LEDGER, RESULTS, REPORTS, WORK = "ledger", "results", "reports", "work"
QUALITY = f"{RESULTS}/quality.json"
STATE = ".lesionscore"  # this clone's own lock, journal and caches
CACHE = f"{STATE}/cache"
STORAGE = ".storage"  # the remotes of a repository that was given none
HIDDEN = "hidden"  # the name of the test labels' folder, and of their remote
TRACK_FOLDERS = "t[0-9]*-*"
UNIT_DEPTH = 4  # a result's path, or "unit", is track/set/team/model


@dataclass(frozen=True)
class Tracked:
    """A folder that DVC versions, and the remote that it lives on."""

    folder: str
    remote: str | None = None

    @property
    def pointer(self) -> str:
        return f"{self.folder}.dvc"

    def inner(self, path: str) -> str:
        """A path of the repository, from this folder down."""
        return path.removeprefix(self.folder + "/")


DATA, DETAILS, SCORERS = Tracked("data"), Tracked("details"), Tracked("scorer")
TEST_PACKAGES = Tracked(f"{HIDDEN}/packages", HIDDEN)
TEST_DETAILS = Tracked(f"{HIDDEN}/details", HIDDEN)
TRACKED = (DATA, DETAILS, SCORERS, TEST_PACKAGES, TEST_DETAILS)

# A run rewrites these folders, so nothing of the user's may live in them.
MANAGED = (DATA.folder, DETAILS.folder, SCORERS.folder, HIDDEN, LEDGER, REPORTS, RESULTS, WORK)
# The site edits these, and the next command commits them.
SITE_FILES = (
    *(PARAMS, PIPELINE, TEMPLATE_LOCK, RULES, VALIDATIONS, "flows", "stages"),
    *(".dvc/config", ".gitignore", ".gitattributes", ".dvcignore"),
)
SITE_SUFFIXES = (".yaml", ".py", ".cases.csv", ".cases.xlsx")
# Only lesionscore writes these, so they are only ever what a commit says.
GENERATED = (DATA.pointer, DETAILS.pointer, SCORERS.pointer, HIDDEN, PIPELINE_LOCK, RESULTS, LEDGER)
IS_GENERATED = re.compile(
    r"dvc\.lock|.*\.dvc|ledger/.*\.json|results/(quality|t\d+-[\w-]+/.*/scores)\.json"
)


def tracked_for(path: str) -> Tracked:
    """The versioned folder that a path lies in."""
    return next(tracked for tracked in TRACKED if path.startswith(tracked.folder + "/"))


def unit_path(track_folder: str, set_name: str, team: str, model: str) -> str:
    """One model's folder under `results`, `details`, `reports` and each stage of `work`."""
    return f"{track_folder}/{set_name}/{team}/{model}"


def package_path(track_folder: str, set_name: str, name: str) -> str:
    """Where a package is stored. Test labels are hidden.

    >>> package_path("t1-lung", "test-nanning", "NAME")
    'hidden/packages/t1-lung/NAME'
    """
    if is_test(set_name):
        return f"{TEST_PACKAGES.folder}/{track_folder}/{name}"
    return f"{DATA.folder}/{track_folder}/packages/{name}"


def submission_path(unit: str, sha256: str) -> str:
    """Where one version of a model's submission is stored."""
    track_folder, _, model = unit.partition("/")
    return f"{DATA.folder}/{track_folder}/submissions/{model}/{sha256[:12]}"


def example_path(track_folder: str) -> str:
    """Where a track's official example is stored."""
    return f"{DATA.folder}/{track_folder}/example"


def version_of(tracked: Tracked, name: str) -> str:
    """The folder that a stored file belongs to, and that is fetched whole."""
    parts = name.split("/")
    depths = {DETAILS: UNIT_DEPTH, TEST_DETAILS: UNIT_DEPTH, SCORERS: 1, TEST_PACKAGES: 2}
    depth = depths.get(tracked) or {"packages": 3, "submissions": 6}.get(parts[1], 2)
    return "/".join(parts[:depth])


def details_of(unit: str) -> str:
    """Where a result's case-level files live. A test set's are as secret as its labels."""
    tracked = TEST_DETAILS if is_test(PurePosixPath(unit).parts[1]) else DETAILS
    return f"{tracked.folder}/{unit}"


def problems_path(unit: str) -> str:
    """Why a model has no score."""
    return f"{details_of(unit)}/problems.txt"


def scores_path(unit: str) -> str:
    """A result's aggregates, which go to Git."""
    return f"{RESULTS}/{unit}/scores.json"


def unit_of(path: str) -> str | None:
    """The result that a path in Git holds the scores of, if any.

    >>> unit_of("results/t1-lung/test/lab/unet/scores.json"), unit_of("results/quality.json")
    ('t1-lung/test/lab/unet', None)
    """
    found = re.fullmatch(rf"{RESULTS}/(.+)/scores\.json", path)
    return found[1] if found else None


def stage_folder(root: Path, stage: str) -> Path:
    """A stage's output."""
    return root / WORK / stage
