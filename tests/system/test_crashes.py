"""kill -9 at random moments, and a full disk.

The next command recovers, and no partial result remains.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from support.commands import (
    COMMAND,
    clone,
    edit,
    git,
    lesionscore,
    scores,
    shared_repository,
    shell,
)
from support.files import mark, nodule, write_package, write_submission
from support.released import cloned
from support.teams import files_holding

from lesionscore import api
from lesionscore.repository.records.history import history
from lesionscore.repository.storage.entries import (
    ScoreRecorded,
    SettingsPublished,
    SubmissionPushed,
)
from lesionscore.repository.syncing.checkout import Checkout

pytestmark = pytest.mark.slow
KILLS = 20 if "LESIONSCORE_SOAK" in os.environ else 2
CASES = [f"c{number}" for number in range(KILLS + 3)]


def started(root, *arguments):
    """The process, once it holds the repository: before that it has touched nothing."""
    process = subprocess.Popen(
        [COMMAND, *map(str, arguments)],
        cwd=root,
        start_new_session=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while process.poll() is None and not (root / ".lesionscore" / "busy").exists():
        time.sleep(0.005)
    return process


def duration(process):
    before = time.monotonic()
    assert process.wait() == 0
    return time.monotonic() - before


def kill(process, chance, within):
    time.sleep(chance.uniform(0, within))
    with suppress(ProcessLookupError):
        # The whole group, as a power cut would; or the parent alone, which leaves orphans.
        chance.choice([os.killpg, os.kill])(process.pid, signal.SIGKILL)
    process.wait()


def finding(folder, count):
    return write_submission(folder / f"finds-{count}", rows=[mark(case) for case in CASES[:count]])


def assert_the_remote_is_whole(folder):
    """All that the shared branch names is available, and every recorded score is right."""
    shutil.rmtree(folder / "witness", ignore_errors=True)
    witness = Checkout(clone(folder, "witness"))
    lesionscore("pull", cwd=witness.root)
    pushed = [entry.sha256 for entry in witness.ledger.find(SubmissionPushed)]
    for entry in witness.versions.ever_stored():
        objects = witness.store.listing(entry, use_cache=False).values()
        assert all(map(witness.store.remotes.open(entry.remote).has_sound, objects))
    for entry in witness.ledger.find(ScoreRecorded):
        assert entry.model_failures.false_positives == 0
        delivered = 1 + pushed.index(entry.submission_sha256)
        assert entry.model_failures.missed == len(CASES) - delivered
    return pushed, history(witness.git)


def test_push_and_run_survive_being_killed(tmp_path):
    root, chance = shared_repository(tmp_path, "--remote", tmp_path / "teams"), random.Random(5)
    lesionscore("push", write_package(tmp_path, rows=[nodule(case) for case in CASES]), cwd=root)
    pushing, running = (
        duration(started(root, "push", finding(tmp_path, 1))),
        duration(started(root, "run", "--direct")),
    )
    for count in range(2, KILLS + 2):
        submission = finding(tmp_path, count)
        kill(started(root, "push", submission), chance, pushing)
        assert len(assert_the_remote_is_whole(tmp_path)[0]) in (count - 1, count)
        lesionscore("push", submission, cwd=root)
        kill(started(root, "run", "--direct"), chance, running)
        assert scores(root)["counts"]["tp"] in (count - 1, count)
        shell(COMMAND, "run", "--direct", cwd=root)
        assert (
            scores(root)["counts"]["tp"] == count and git("status", "--porcelain", cwd=root) == ""
        )
    pushed, recorded = assert_the_remote_is_whole(tmp_path)
    assert len(pushed) == len(recorded) == KILLS + 1


KILLED_AT_A_STEP = """
import os, sys
from lesionscore.cli.main import main
left = iter(range(int(sys.argv.pop(1))))
def watch(event, details):
    moves = event == "subprocess.Popen" and {"push", "update-ref"} & set(map(str, details[1]))
    name = str(details[0]) if event == "os.remove" else ""
    deletes = "/teams/" in name and not name.endswith(".tmp") or name.endswith("held.json")
    if (moves or deletes and os.path.exists(name)) and next(left, None) is None:
        os.kill(os.getpid(), 9)
sys.addaudithook(watch)
main()
"""


def killed_at(step, root, *arguments):
    """Kill a command just before a step that pushes, moves the branch, or deletes for good."""
    shell(sys.executable, "-c", KILLED_AT_A_STEP, step, *arguments, cwd=root, status=-9)


@pytest.mark.parametrize("step", [0, 1, 4])
def test_erase_survives_being_killed(tmp_path, step):
    root = shared_repository(tmp_path, "--remote", tmp_path / "teams")
    rows = [nodule("kept"), nodule("case-gone")]
    model = write_submission(tmp_path / "s", rows=[mark("case-gone")])
    lesionscore("push", write_package(tmp_path, rows=rows), model, cwd=root)
    killed_at(step, root, "erase", "--case", "case-gone", "--reason", "asked", "--yes")
    lesionscore("pull", cwd=clone(tmp_path, "witness"))
    api.Repository(root).erase(case="case-gone", reason="asked")
    lesionscore("pull", cwd=tmp_path / "witness")
    assert not files_holding("case-gone", tmp_path / "teams", root, tmp_path / "witness")
    assert not api.Repository(root).verify().damaged


@pytest.mark.parametrize("step", [0, 1, 2])
def test_settings_publish_survives_being_killed(tmp_path, step):
    root = shared_repository(tmp_path)
    edit(root / "params.yaml", "seed: 2026", "seed: 7")
    killed_at(step, root, "settings", "publish")
    lesionscore("settings", "publish", cwd=root)
    assert "seed: 7" in git("show", "main:params.yaml", cwd=tmp_path / "origin.git")
    assert git("status", "--porcelain", cwd=root) == ""
    assert len(Checkout(root).ledger.find(SettingsPublished)) == 1


@pytest.mark.parametrize("step", [1, 2])
def test_upgrade_survives_being_killed(tmp_path, step):
    root = cloned("own", tmp_path)
    killed_at(step, root, "upgrade")
    lesionscore("upgrade", cwd=root)
    assert git("status", "--porcelain", cwd=root) == "" and not (root / "details.dvc").exists()
    assert not api.Repository(root).verify().damaged
    assert len(Checkout(root).ledger.find(SettingsPublished)) == 1


def test_a_kill_while_the_checkout_moves(tmp_path):
    root = shared_repository(tmp_path)
    package = write_package(tmp_path, rows=[nodule("a")])
    lesionscore("push", package, cwd=root)
    base, target = git("rev-parse", "HEAD~", "HEAD", cwd=root).split()
    git("reset", "--quiet", "--hard", base, cwd=root)
    (root / "params.yaml").write_text("")
    (root / ".lesionscore" / "moving").write_text(f'["{base}", "{target}"]')
    for leftover in (
        ".lesionscore/busy",
        ".git/index.lock",
        ".git/refs/heads/main.lock",
        ".dvc/tmp/rwlock",
    ):
        (root / leftover).touch()
    assert "already current" in lesionscore("push", package, cwd=root)
    assert git("status", "--porcelain", cwd=root) == "" and not (root / ".dvc/tmp/rwlock").exists()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk(small_disk, tmp_path):
    def fill(leaving):
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - leaving))

    root = shared_repository(small_disk, "--remote", small_disk / "teams")
    lesionscore("push", write_package(tmp_path, rows=[nodule(case) for case in CASES]), cwd=root)
    submission = finding(tmp_path, 1)
    for command, steps in ((["push", submission], (0, 12, 28, 48)), (["run", "--direct"], (120,))):
        for kilobytes in steps:
            fill(kilobytes * 1024)
            shell(COMMAND, *command, cwd=root, status=1) if command[0] == "run" else lesionscore(
                *command, cwd=root, status=1
            )
            (small_disk / "filler").unlink()
            assert not list(root.glob("results/**/scores.json"))
        shell(COMMAND, *command, cwd=root)
    assert scores(root)["counts"]["tp"] == 1
    assert len(assert_the_remote_is_whole(small_disk)[1]) == 1
