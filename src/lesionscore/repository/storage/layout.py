"""Where a repository keeps each thing. Every path is spelt here, and nowhere else."""

import hashlib
import re
from pathlib import Path

from lesionscore.inputs.manifests import is_test
from lesionscore.repository.storage.places import Board, ResultPlace

PARAMS = "params.yaml"
PIPELINE = "dvc.yaml"
PIPELINE_LOCK = "dvc.lock"
# The files as they were laid down: the base for merging an upgrade with the site's edits.
TEMPLATE_LOCK = "template.lock"
RULES = "rules"
VALIDATIONS = "validations"
LAYOUTS = "layouts"
FLOWS = "flows"
STAGES = "stages"
DVC_CONFIG = ".dvc/config"
MARKED = ".dvc/marked"  # a hash of the address of each remote that `init` prepared
LEDGER = "ledger"
RESULTS = "results"
REPORTS = "reports"
WORK = "work"
QUALITY = f"{RESULTS}/quality.json"
SUMMARY = f"{RESULTS}/summary.json"
PLOTS = f"{RESULTS}/plots"
STATE = ".lesionscore"  # this clone's own lock, journals and caches
CACHE = f"{STATE}/cache"
LEDGER_COPY = f"{STATE}/ledger-copy"
LISTINGS = f"{STATE}/listings.json"
LAST_RUN = f"{STATE}/last-run"  # the key of all that the last whole run rested on
STANDINGS = f"{STATE}/standings"  # who cannot be told from each leader
IMAGES = "images"  # the cases' images, by track and set; they stay in this clone
SITE = "site"  # the site's own records, which stay in this clone
SITE_DATABASE = f"{SITE}/site.sqlite"
UPLOADS = f"{SITE}/uploads"
RUN_REQUEST = f"{SITE}/run"
SETBACKS = f"{STATE}/setbacks.json"
WORKING_ON = f"{STATE}/working-on"
TERMS = f"{STATE}/terms.json"  # what a run tells its stages of the test sets
OWN_SCORES = f"{STATE}/own-scores.json"  # of a run that recorded nothing, for its scorer
STORAGE = ".storage"  # the remotes of a repository that was given none
HIDDEN = "hidden"  # the name of the test labels' folder, and of their remote
TEAMS = "teams"  # the name of the shared remote, and of the folders that hold each team's part
DATA = "data"
DETAILS = "details"
SCORERS = "scorer"
TEST_PACKAGES = f"{HIDDEN}/packages"
TEST_DETAILS = f"{HIDDEN}/details"
TEST_REPORTS = f"{HIDDEN}/reports"
STUDIES = "studies"  # under the reports; only the demo writes it
SHAREABLE = f"{REPORTS}/shareable"
TEAM_REPORTS = f"{REPORTS}/teams"  # what a site shows each team of its own validation results
IN_DETAILS = (
    "scores.json",
    "cases.csv",
    "matches.csv",
    "outcomes",
    "problems.txt",
    "problems.json",
)
TRACK_FOLDERS = "t[0-9]*-*"
RESULT_DEPTH = 4  # a result's path is track/set/team/model

# DVC versions what lies below these. Release 0.1.0 listed each of them as one folder.
STORED = (DATA, DETAILS, SCORERS, TEST_PACKAGES, TEST_DETAILS)
POINTERS = (*(f"{folder}.dvc" for folder in STORED), TEAMS)
# A run rewrites these folders, so nothing of the user's may live in them.
MANAGED = (DATA, DETAILS, SCORERS, HIDDEN, TEAMS, LEDGER, REPORTS, RESULTS, WORK)
# A clone with the test labels runs these only once they are approved there.
CODE = (PIPELINE, STAGES, FLOWS)
SETTINGS = (
    *(*CODE, PARAMS, TEMPLATE_LOCK, RULES, VALIDATIONS, LAYOUTS),
    *(DVC_CONFIG, ".gitignore", ".gitattributes", ".dvcignore"),
)
SETTING_SUFFIXES = (".yaml", ".py", ".cases.csv", ".cases.xlsx")
# Only lesionscore writes these, so they are only ever what a commit says.
GENERATED = (*POINTERS, PIPELINE_LOCK, RESULTS, LEDGER)
IS_GENERATED = re.compile(
    r"dvc\.lock|.*\.dvc|ledger/.*\.json|results/plots/.*\.csv"
    r"|results/(quality|summary|t\d+-[\w-]+/.*/scores)\.json"
)


def is_setting(name: str) -> bool:
    """Whether a file is one that the site edits.

    >>> is_setting("rules/lung/v2.yaml"), is_setting("rules/patients.xlsx"), is_setting("a.yaml")
    (True, False, False)
    """
    is_below = name.partition("/")[0] in SETTINGS
    return name in SETTINGS or (is_below and name.endswith(SETTING_SUFFIXES))


def belongs_in_git(name: str) -> bool:
    """Whether a file is a setting, or one that lesionscore writes.

    >>> belongs_in_git("data.dvc"), belongs_in_git("rules/patients.csv")
    (True, False)
    """
    is_laid_down = name in ("README.md", ".dvc/.gitignore")
    return is_laid_down or is_setting(name) or bool(IS_GENERATED.fullmatch(name))


def package_path(track_folder: str, set_name: str, name: str) -> str:
    """Where a package is stored. Test labels are hidden.

    >>> package_path("t1-lung", "test-nanning", "NAME")
    'hidden/packages/t1-lung/NAME'
    """
    if is_test(set_name):
        return f"{TEST_PACKAGES}/{track_folder}/{name}"
    return f"{DATA}/{track_folder}/packages/{name}"


def submission_path(place: ResultPlace, sha256: str) -> str:
    """Where one version of a model's submission is stored."""
    board = place.board
    return f"{DATA}/{board.track_folder}/submissions/{board.set}/{place.model_name}/{sha256[:12]}"


def place_of(path: str) -> ResultPlace | None:
    """The result that a stored submission or a folder of details belongs to.

    >>> place_of("data/t1-lung/submissions/test/lab/unet/0a1b").path
    't1-lung/test/lab/unet'
    """
    match path.removeprefix(f"{HIDDEN}/").split("/"):
        case ["details", track, set_name, team, model, *_] | [
            "data",
            track,
            "submissions",
            set_name,
            team,
            model,
            *_,
        ]:
            return ResultPlace(Board(track, set_name), team, model)
    return None


def example_path(track_folder: str) -> str:
    """Where a track's official example is stored."""
    return f"{DATA}/{track_folder}/example"


def area_of(path: str) -> str:
    """The one of `STORED` that a path lies in."""
    return next(area for area in STORED if f"{path}/".startswith(f"{area}/"))


def version_of(path: str) -> str:
    """The folder that a stored file belongs to, and that is fetched whole.

    >>> version_of("data/t1-lung/packages/NAME/masks/a.png")
    'data/t1-lung/packages/NAME'
    """
    area = area_of(path)
    parts = path.removeprefix(f"{area}/").split("/")
    depths = {DETAILS: RESULT_DEPTH, TEST_DETAILS: RESULT_DEPTH, SCORERS: 1, TEST_PACKAGES: 2}
    depth = depths.get(area) or {"packages": 3, "submissions": 6}.get(parts[1], 2)
    return "/".join([area, *parts[:depth]])


def is_pushed(version: str) -> bool:
    """Whether a stored folder is a package or a submission."""
    area = area_of(version)
    return area == TEST_PACKAGES or (area == DATA and version.split("/")[2] != "example")


def track_folder_of(path: str) -> str:
    """The track's folder in a stored path."""
    return path.removeprefix(f"{area_of(path)}/").partition("/")[0]


def team_of(path: str) -> str | None:
    """The team whose own work a stored folder is: its predictions, or its validation details.

    >>> team_of("details/t1-lung/validation/lab/unet"), team_of("data/t1-lung/example")
    ('lab', None)
    """
    match path.split("/"):
        case ["details", _, _, team, *_] | ["data", _, "submissions", _, team, *_]:
            return team
    return None


def team_key(team: str) -> str:
    """A team's name in ASCII, since DVC reads its settings in each machine's own code page.

    >>> team_key("lab-2"), team_key("Lab 2"), team_key("甲组")
    ('lab-2', 'lab-2-6edfda0f', 'team-5a23a6a8')
    """
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]*", team):
        return team
    letters = "-".join(re.findall(r"[a-z0-9]+", team.lower())) or "team"
    return f"{letters}-{hashlib.sha256(team.encode()).hexdigest()[:8]}"


def pointer_of(path: str) -> str:
    """The `.dvc` file that lists a stored folder."""
    team = team_of(path)
    return f"{TEAMS}/{team_key(team)}.dvc" if team else f"{area_of(path)}.dvc"


def team_remote(team: str) -> str:
    """The name of the remote that holds a team's own work."""
    return f"{TEAMS}.{team_key(team)}"


def remote_of(path: str) -> str | None:
    """The name of the remote that a folder is stored on. None is the shared one."""
    if team := team_of(path):
        return team_remote(team)
    return HIDDEN if path.startswith(f"{HIDDEN}/") else None


def details_of(result_path: str) -> str:
    """Where a result's case-level files live. A test set's are as secret as its labels."""
    return f"{TEST_DETAILS if ResultPlace.at(result_path).board.is_test else DETAILS}/{result_path}"


def problems_path(result_path: str) -> str:
    """Why a model has no score."""
    return f"{details_of(result_path)}/problems.txt"


def scores_path(result_path: str) -> str:
    """A result's aggregates, which go to Git."""
    return f"{RESULTS}/{result_path}/scores.json"


def result_path_of(path: str) -> str | None:
    """The result that a path in Git holds the scores of, if any.

    >>> result_path_of("results/t1-lung/test/lab/unet/scores.json")
    't1-lung/test/lab/unet'
    >>> result_path_of("results/quality.json")
    """
    found = re.fullmatch(rf"{RESULTS}/(.+)/scores\.json", path)
    return found[1] if found else None


def stage_folder(root: Path, stage: str) -> Path:
    """A stage's output."""
    return root / WORK / stage
