"""`init`: the files that a repository starts with."""

import logging
from pathlib import Path

from lesionscore.errors import WrongUsage
from lesionscore.fingerprint import scorer_version
from lesionscore.formats.documents import json_text
from lesionscore.formats.files import write_atomically
from lesionscore.installation import template_paths
from lesionscore.messages import Message
from lesionscore.repository.storage.approval import approve
from lesionscore.repository.storage.git import Git
from lesionscore.repository.storage.layout import (
    HIDDEN,
    MANAGED,
    MARKED,
    PARAMS,
    STORAGE,
    TEMPLATE_LOCK,
)
from lesionscore.repository.storage.objects import OBJECTS, make_like_parent
from lesionscore.repository.storage.params import DEFAULTS
from lesionscore.repository.storage.remotes import address_mark, check_apart, folder_at
from lesionscore.rules.names import BUILT_IN

FORMAT = 1  # of template.lock
DVC_CONFIG = """\
[core]
    analytics = False
    check_update = False
    remote = teams
[cache]
    type = "reflink,copy"
"""
IGNORED = """\
# Case-level data goes to DVC, never to Git. So Git ignores everything here but what is named.
/*
!/.dvc/
!/.dvcignore
!/.gitattributes
!/.gitignore
!/README.md
!/data.dvc
!/dvc.lock
!/dvc.yaml
!/flows/
!/hidden/
!/layouts/
!/ledger/
!/params.yaml
!/results/
!/rules/
!/scorer.dvc
!/stages/
!/teams/
!/template.lock
!/validations/
/results/**
!/results/**/
!/results/plots/**/*.csv
!/results/quality.json
!/results/summary.json
!/results/t*/*/*/*/scores.json
/hidden/*
!/hidden/*.dvc
/teams/*
!/teams/*.dvc
/flows/__pycache__/
/stages/__pycache__/
.*.partial
"""


IGNORED_BY_DVC = """\
/flows/__pycache__/
/stages/__pycache__/
.*.partial
/.lesionscore/
/.storage/
# DVC need not look through these. Each stage's index holds the hash of its items' files.
/ledger/
/reports/
/work/*/*/
"""


def template_files() -> dict[str, str]:
    """The text of each file that `init` writes and `upgrade` refreshes, by its path."""
    files = {name: path.read_text("utf-8") for name, path in template_paths(BUILT_IN).items()}
    return files | {
        ".gitignore": IGNORED,
        ".gitattributes": "* -text\n",
        ".dvcignore": IGNORED_BY_DVC,
    }


def lock_text(files: dict[str, str]) -> str:
    """`template.lock`: the files as they were laid down. A rule file is never refreshed."""
    return json_text(
        {
            "format": FORMAT,
            "files": {name: text for name, text in files.items() if not name.startswith("rules/")},
        }
    )


def _address(url: str | None, default: Path) -> str:
    """A folder is named by its whole path, so that every clone means the same one."""
    if url and "://" in url:
        if ":" in url.partition("://")[2].partition("/")[0].rpartition("@")[0]:
            raise WrongUsage(
                Message(
                    "The remote's URL holds a password, which would reach Git. Set it in the "
                    "environment."
                )
            )
        return url
    return str((Path(url) if url else default).expanduser().resolve())


def _remote_section(name: str, url: str) -> str:
    quote = "'" if '"' in url else '"'
    return f"['remote \"{name}\"']\n    url = {quote}{url}{quote}\n    verify = True\n"


def init(root: Path, remote: str | None = None, hidden_remote: str | None = None) -> None:
    """Make an evaluation repository in `root`, with its DVC remotes and a first commit."""
    from dvc.repo import Repo

    root = root.resolve()
    files = template_files()
    if existing := [name for name in (PARAMS, ".dvc", *files, *MANAGED) if (root / name).exists()]:
        raise WrongUsage(
            Message(
                "{root} already has {existing}. Choose an empty folder, or run `lesionscore "
                "upgrade` in a repository.",
                root=root,
                existing=existing[0],
            )
        )
    teams = _address(remote, root / STORAGE / "teams")
    hidden = _address(hidden_remote, root / STORAGE / "hidden")
    check_apart(teams, hidden)
    root.mkdir(parents=True, exist_ok=True)
    git = Git(root)
    if not (root / ".git").exists():
        git("init", "--quiet")
        git("symbolic-ref", "HEAD", "refs/heads/main")
    # This lets a clone of this folder push to it.
    git("config", "receive.denyCurrentBranch", "updateInstead")
    logging.getLogger("dvc").setLevel(logging.WARNING)
    Repo.init(str(root)).close()
    # Written here because DVC can read a Chinese path in these files, but cannot write one.
    write_atomically(root / ".dvc" / "config", DVC_CONFIG + _remote_section("teams", teams))
    # Its address stays out of Git, so a clone has the hidden remote only if someone gives it one.
    write_atomically(
        root / ".dvc" / "config.local",
        _remote_section(HIDDEN, hidden if hidden_remote else f"../{STORAGE}/hidden"),
    )
    marks = ""
    for address, mode in ((teams, 0o777), (hidden, 0o700)):
        if folder := folder_at(address):
            folder.mkdir(mode, parents=True, exist_ok=True)
            # An unmounted share has no such folder, so a push can tell it from the real one.
            make_like_parent(folder / OBJECTS)
            marks += f"{address_mark(address)}\n"
    params = DEFAULTS.replace("scorer: null", f'scorer: "{scorer_version()}"')
    initial_files = files | {PARAMS: params, TEMPLATE_LOCK: lock_text(files), MARKED: marks}
    for name, text in initial_files.items():
        write_atomically(root / name, text)
    content = {
        name: (root / name).read_bytes()
        for name in (*initial_files, ".dvc/config", ".dvc/.gitignore")
    }
    parents = list(filter(None, [git.commit_of("HEAD")]))
    git("reset", "--quiet", git.commit(parents, content, "Start the evaluation repository"))
    approve(git, "HEAD")
