"""Two teams under two Unix accounts, with the permissions of docs/teams.md."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

import pytest
from support.commands import BIN, COMMAND, ROOT, git, lesionscore, new_repository, shell
from support.files import mark, nodule, write_package, write_submission
from support.teams import run

pytestmark = pytest.mark.slow
GROUPS = {"study": 61000, "managers": 61001, "alpha": 61002, "beta": 61003}
# An interpreter in root's home is out of other users' reach. This shows it, to this process alone.
SHOWING_PYTHON = """
mount --bind "$PYTHON_HOME" "$SPARE"; mount -t tmpfs -o mode=755 tmpfs "$CLOSED"
mkdir -p "$PYTHON_HOME"; mount --bind "$SPARE" "$PYTHON_HOME"
"""


@pytest.fixture
def share():
    if os.getuid() or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("acting as other users needs root")
    folder = Path(mkdtemp(dir="/tmp"))
    folder.chmod(0o755)
    (folder / "spare").mkdir()
    yield folder
    shutil.rmtree(folder)


def as_team(team, share, script, status=0):
    home, account, python = share / team, GROUPS[team], Path(sys.base_prefix)
    closed = [folder for folder in python.parents if not folder.stat().st_mode & 1]
    become = f"--reuid={account} --regid={account} --groups={GROUPS['study']} --inh-caps=-all"
    start = f'{SHOWING_PYTHON if closed else ""} exec setpriv {become} sh -ec "umask 077; $SCRIPT"'
    env = {"HOME": home, "USER": team, "SCRIPT": script, "DVC_SITE_CACHE_DIR": home / "dvc"}
    env |= {"PYTHON_HOME": python, "SPARE": share / "spare", "CLOSED": closed[-1] if closed else ""}
    env["COVERAGE_PROCESS_START"] = ""  # these accounts could not write what it measures
    env = {name: str(value) for name, value in env.items()}
    return shell("unshare", "--mount", "sh", "-ec", start, cwd=home, status=status, env=env)


def test_neither_team_reads_the_others_work_and_each_reproduces_its_own(share):
    remotes = "--remote", share / "teams", "--hidden-remote", share / "hidden"
    manager = new_repository(share / "manager", *remotes)
    git(
        "clone",
        "--quiet",
        "--bare",
        "-c",
        "core.sharedRepository=group",
        manager,
        "origin.git",
        cwd=share,
    )
    git("remote", "add", "origin", share / "origin.git", cwd=manager)
    shell(
        "sh",
        "-ec",
        f"chgrp -R {GROUPS['study']} .; chmod -R g+rwX .; find . -type d | xargs chmod g+s",
        cwd=share / "origin.git",
    )

    manual = (ROOT / "docs" / "teams.md").read_text("utf-8")
    permissions, plain_route = re.findall(r"```sh\n(.*?)```", manual, re.S)[1:3]
    for name, number in GROUPS.items():
        permissions = permissions.replace(f"-g {name}", f"-g {number}")
    for place in ("/mnt/share", "/mnt/restricted"):
        permissions = permissions.replace(place, str(share))
    shell("sh", "-ec", permissions, cwd=manager)
    test = write_package(share / "manager-files", rows=[nodule("secret", 9)], split="test")
    lesionscore("push", write_package(test.parent / "v", rows=[nodule("a")]), test, cwd=manager)

    for team in ("alpha", "beta"):
        write_submission(share / team / "model", rows=[mark("a", len(team))], team=team)
        shell("chown", "-R", GROUPS[team], share / team, cwd=share)
        origin = share / "origin.git"
        steps = f"git config --global safe.directory {origin}; git clone -q {origin} study"
        as_team(team, share, f"{steps}; cd study; {COMMAND} push ../model")
    # A team's run comes first, while no scorer is stored and the other team has no score.
    assert "Recorded revision" in as_team("alpha", share, f"cd study; {COMMAND} run --direct")
    run(manager)
    assert "No result changed" in as_team("beta", share, f"cd study; {COMMAND} run --direct")
    revision = git("rev-parse", "HEAD", cwd=manager)

    for team, other in (("alpha", "beta"), ("beta", "alpha")):
        for closed in (f"teams/teams/{other}", "hidden"):
            assert "Permission denied" in as_team(team, share, f"ls ../{closed}", status=2)
        route = plain_route.replace("URL", str(origin)).replace("REV", revision)
        route = route.replace("alpha", team).replace(
            "dvc repro", f"rm results/*/*/{team}/*/*; dvc repro"
        )
        as_team(team, share, route)
        assert [path.name for path in (share / team).glob("past/data/*/submissions/*/*")] == [team]
    said = as_team("alpha", share, f"cd study; {BIN}/lesionscore pull --team beta", status=1)
    assert "permissions keep you out" in said
