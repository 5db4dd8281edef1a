"""A manager's clone with the test labels, and a clone for each of two teams."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.commands import clone, git, lesionscore, shared_repository, web_server
from support.files import mark, nodule, write_package, write_submission

CASES = ("case-one", "case-two")


@dataclass
class Site:
    folder: Path
    manager: Path
    alpha: Path
    beta: Path

    def submission(self, team, found=CASES, model="model", name=None, **manifest):
        """Each team marks a place of its own, so that its files can be told from the other's."""
        rows = [mark(case, 1.25 if team == "alpha" else 2.75) for case in found]
        folder = self.folder / (name or f"{team}-{model}-{len(found)}")
        return write_submission(folder, rows=rows, team=team, model=model, **manifest)

    def published(self, name):
        return git("show", f"main:{name}", cwd=self.folder / "origin.git")


def two_teams(folder):
    """Each has pushed a model for one validation package."""
    remotes = "--remote", folder / "teams", "--hidden-remote", folder / "hidden"
    site = Site(
        folder, shared_repository(folder, *remotes), *(clone(folder, n) for n in ("alpha", "beta"))
    )
    lesionscore("push", write_package(folder, rows=list(map(nodule, CASES))), cwd=site.manager)
    for team in ("alpha", "beta"):
        lesionscore("push", site.submission(team), cwd=folder / team)
    return site


def run(root, status=0):
    return lesionscore("run", "--direct", cwd=root, status=status)


def files_holding(text, *folders):
    return [
        path
        for folder in folders
        for path in folder.rglob("*")
        if text in path.name or (path.is_file() and text.encode() in path.read_bytes())
    ]


def stored_object(remote, source):
    (path,) = [
        p for p in remote.rglob("*") if p.is_file() and p.read_bytes() == source.read_bytes()
    ]
    path.chmod(0o644)
    return path


@pytest.fixture
def alerts(monkeypatch):
    """The title and text of each alert that is sent."""
    received = []

    def answer(body):
        received.append("{title}: {message}".format_map(json.loads(body)))
        return 200, b""

    with web_server(answer) as address:
        monkeypatch.setenv("LESIONSCORE_ALERTS", f"json://{address}")
        yield received
