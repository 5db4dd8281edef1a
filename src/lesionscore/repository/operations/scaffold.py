"""`init` and `upgrade`: the files that a repository starts with."""

import json
import logging
from pathlib import Path

from lesionscore.errors import WrongUsage
from lesionscore.formats.documents import json_text
from lesionscore.formats.files import write_atomically
from lesionscore.installation import template_paths
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.git import Git
from lesionscore.repository.storage.layout import HIDDEN, MANAGED, PARAMS, STORAGE, TEMPLATE_LOCK
from lesionscore.repository.storage.params import DEFAULTS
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
!/details.dvc
!/dvc.lock
!/dvc.yaml
!/flows/
!/hidden/
!/ledger/
!/params.yaml
!/results/
!/rules/
!/scorer.dvc
!/stages/
!/template.lock
!/validations/
/results/**
!/results/**/
!/results/quality.json
!/results/t*/*/*/*/scores.json
/hidden/*
!/hidden/*.dvc
__pycache__/
*.partial
"""


def template_files() -> dict[str, str]:
    """The text of each file that `init` writes and `upgrade` refreshes, by its path."""
    files = {name: path.read_text("utf-8") for name, path in template_paths(BUILT_IN).items()}
    return files | {
        ".gitignore": IGNORED,
        ".gitattributes": "* -text\n",
        ".dvcignore": "__pycache__/\n*.partial\n",
    }


def _lock_text(files: dict[str, str]) -> str:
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
                "The remote's URL holds a password, which would reach Git. "
                "Set it in the environment."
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
            f"{root} already has {existing[0]}. Choose an empty folder, "
            "or run `lesionscore upgrade` in a repository."
        )
    teams = _address(remote, root / STORAGE / "teams")
    hidden = _address(hidden_remote, root / STORAGE / "hidden")
    if f"{hidden}/".startswith(teams.rstrip("/") + "/"):
        raise WrongUsage(
            "The hidden remote lies within the teams' remote, where they could read it. "
            "Give it a place of its own."
        )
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
    for url, mode in ((teams, 0o777), (hidden, 0o700)):
        if "://" not in url:
            Path(url).mkdir(mode, parents=True, exist_ok=True)
    initial_files = files | {PARAMS: DEFAULTS, TEMPLATE_LOCK: _lock_text(files)}
    for name, text in initial_files.items():
        write_atomically(root / name, text)
    content = {
        name: (root / name).read_bytes()
        for name in (*initial_files, ".dvc/config", ".dvc/.gitignore")
    }
    git(
        "reset",
        "--quiet",
        git.commit(git.commit_of("HEAD"), content, "Start the evaluation repository"),
    )


def upgrade(checkout: Checkout) -> dict[str, str]:
    """Refresh the template's files, and keep the site's edits.

    Returns what happened to each file that changed: an empty dict if none did.
    """
    root = checkout.root
    new = template_files()
    outcomes = {}
    with checkout.locked():
        checkout.sync()
        base = (
            json.loads((root / TEMPLATE_LOCK).read_bytes())["files"]
            if (root / TEMPLATE_LOCK).is_file()
            else {}
        )
        for name, text in new.items():
            site_text = (root / name).read_text("utf-8") if (root / name).is_file() else None
            # A released rule file never changes, so one that is there is never touched.
            if site_text is not None and name.startswith("rules/"):
                continue
            if site_text == text or (site_text is not None and base.get(name) == text):
                continue
            merged: str | None = text
            if site_text not in (None, base.get(name)):
                merged = _merged(checkout, site_text or "", base.get(name, ""), text)
            if merged is None:
                write_atomically(root / f"{name}.new", text)
                outcomes[name] = f"kept, as your edits clash; see {name}.new"
            else:
                write_atomically(root / name, merged)
                outcomes[name] = "refreshed" if merged == text else "merged with your edits"

        for name in sorted(base.keys() - new.keys()):
            if (
                (root / name).is_file()
                and (root / name).resolve().is_relative_to(root)
                and (root / name).read_text("utf-8") == base[name]
            ):
                (root / name).unlink()
                outcomes[name] = "removed"
        write_atomically(root / TEMPLATE_LOCK, _lock_text(new))
        checkout.commit_site_edits("Upgrade the repository's files")
        checkout.publish(lambda: ({}, ""))
    return outcomes


def _merged(checkout: Checkout, site_text: str, base: str, new: str) -> str | None:
    paths = [checkout.scratch() / "version" for _ in range(3)]
    for path, text in zip(paths, (site_text, base, new), strict=True):
        path.write_bytes(text.encode())
    done = checkout.git.call("merge-file", "--stdout", *paths)
    return None if done.returncode else done.stdout.decode()
