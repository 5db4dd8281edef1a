"""One model's failure is its own, and nothing waits for ever."""

import os
import socket
import sys

import pytest
from support.commands import BIN, edit, git, lesionscore, new_repository, scores, shell
from support.files import mark, nodule, write_package, write_submission
from support.teams import alerts, run, stored_object, two_teams  # noqa: F401 (a fixture)

from lesionscore import api
from lesionscore.execution import Runner
from lesionscore.repository.alerts import health
from lesionscore.repository.run import Run
from lesionscore.repository.syncing.checkout import Checkout

ALPHA, BETA = (f"t1-lung/validation/{team}/model" for team in ("alpha", "beta"))
KILLING_ALPHA = """\
import os
from lesionscore.repository.pipeline import match
plain = match._match
def _match(model, folder):
    if model.entry.team == "alpha" and os.path.exists("../kill"):
        os.kill(os.getpid(), 9)
    plain(model, folder)
match._match = _match
if __name__"""


@pytest.mark.slow
def test_a_damaged_object_or_a_kill_fails_one_model_until_the_cause_has_gone(tmp_path, alerts):  # noqa: F811
    site = two_teams(tmp_path)
    edit(site.manager / "stages/match.py", "if __name__", KILLING_ALPHA)
    git("commit", "--quiet", "-am", "Stand in for the kernel", cwd=site.manager)
    git("pull", "--quiet", "--no-rebase", "--no-edit", "origin", "main", cwd=site.manager)
    git("push", "--quiet", "origin", "main", cwd=site.manager)
    lesionscore("settings", "approve", cwd=site.manager)
    lesionscore("push", site.submission("beta", ["case-one"], "sound"), cwd=site.beta)
    stored_object(tmp_path / "teams", tmp_path / "beta-model-2" / "lesions.json").write_text("[")
    (tmp_path / "kill").touch()

    said = run(site.manager, status=1)
    assert f"failed for {ALPHA}: Its process was killed" in said
    assert f"failed for {BETA}: The object" in said
    assert "is damaged" in (site.manager / "details" / BETA / "problems.txt").read_text()
    assert scores(site.manager, "t1-lung/validation/beta/sound")["counts"]["tp"] == 1
    assert sum("could not be scored" in alert for alert in alerts) == len(alerts) == 2

    (tmp_path / "kill").unlink()
    lesionscore("verify", cwd=site.beta)
    run(site.manager)
    assert [scores(site.manager, unit)["counts"]["tp"] for unit in (ALPHA, BETA)] == [2, 2]


def test_a_run_publishes_although_pushes_keep_arriving(tmp_path):
    site = two_teams(tmp_path)
    with Run(site.manager) as steps:
        steps.pull()
        steps.repro()
        lesionscore("push", site.submission("alpha", ["case-one"]), cwd=site.alpha)
        steps.publish()
        assert steps.published
    (revision,) = {entry.rev for entry in api.Repository(site.manager).history()}
    assert scores(site.manager, ALPHA)["counts"]["tp"] == 2
    assert "awaiting a run" in lesionscore("status", cwd=site.manager)
    assert api.Repository(site.beta).pull() and api.Repository(site.beta).reproduce(revision).holds
    assert "details/t1-lung/validation/alpha" in site.published("teams/alpha.dvc")
    assert Checkout(site.manager).params.submissions[0].path in site.published("teams/alpha.dvc")


def test_a_damaged_cache_record_is_computed_again(tmp_path):
    def doubled(runner):
        return runner.cached(lambda n: ([2 * n], b"bulk"), list[int], ["ab" * 32], lambda _: 21, "")

    with Runner(1, cache=tmp_path) as runner:
        doubled(runner)
        for path in tmp_path.glob("ab/*"):
            path.write_bytes(path.read_bytes().replace(b"[42]", b"[43]").replace(b"bulk", b"balk"))
        assert runner.bulk("ab" * 32) is None
        assert doubled(runner) == [[42]] and runner.computed == 2


def test_a_silent_git_remote_fails_the_run_and_alerts_once(tmp_path, alerts, monkeypatch):  # noqa: F811
    monkeypatch.setattr("lesionscore.repository.storage.upstream.ANSWER_SECONDS", 0.3)
    root = new_repository(tmp_path / "study")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        git("remote", "add", "origin", f"git://127.0.0.1:{silent.getsockname()[1]}/x", cwd=root)
        for _ in range(2):
            said = run(root, status=1)
            assert "no answer in 0.3 seconds" in said and "Nothing was" not in said
    (alert,) = alerts
    assert "a run failed: A remote did not answer" in alert

    git("remote", "remove", "origin", cwd=root)
    (live_lock := root / ".git" / "packed-refs.lock").touch()
    lesionscore("pull", cwd=root)
    assert live_lock.exists()


def test_an_overdue_run_alerts_in_chinese(tmp_path, alerts):  # noqa: F811
    root = new_repository(tmp_path / "study")
    edit(root / "params.yaml", "alert_language: en", "alert_language: zh")
    health.expect_runs(Checkout(root))
    lesionscore("watch", cwd=root)
    assert not alerts
    state = root / ".lesionscore" / "runs.json"
    state.write_text('{"since": "2020-01-01T00:00:00Z"}')
    for _ in range(2):
        lesionscore("watch", cwd=root)
    assert alerts == [
        "lesionscore: 运行已逾期: 自 2020-01-01T00:00:00+00:00 起没有成功的运行。请检查服务器。"
    ]


@pytest.fixture
def only_python3(tmp_path):
    """An environment like ours, whose interpreter has no other name."""
    (home := tmp_path / "env" / "bin").mkdir(parents=True)
    (home / "python3").symlink_to(os.path.realpath(sys.executable))
    for name in ("pyvenv.cfg", "lib"):
        (home.parent / name).symlink_to(BIN.parent / name)
    return home / "python3"


def test_a_run_with_only_python3_a_chinese_path_and_an_ascii_code_page(tmp_path, only_python3):
    root = new_repository(tmp_path / "study", "--remote", tmp_path / "共享盘")
    inputs = (
        write_package(tmp_path, rows=[nodule("a")]),
        write_submission(tmp_path / "s", rows=[mark("a")]),
    )
    lesionscore("push", *inputs, cwd=root)
    (tmp_path / "path").mkdir()
    (tmp_path / "path" / "git").symlink_to(shell("which", "git", cwd=root).strip())
    # Text files open as cp936, as on Windows in China, unless Python is in its UTF-8 mode.
    (tmp_path / "path" / "sitecustomize.py").write_text(
        "import builtins, sys\nplain = builtins.open\n"
        "def cp936(file, mode='r', buffering=-1, encoding=None, *more, **options):\n"
        "    if 'b' not in mode and not encoding and not sys.flags.utf8_mode:\n"
        "        encoding = 'cp936'\n"
        "    return plain(file, mode, buffering, encoding, *more, **options)\n"
        "builtins.open = cp936\n"
    )
    env = dict.fromkeys(("PATH", "PYTHONPATH"), str(tmp_path / "path"))
    program = "from lesionscore.cli.main import main; main()"
    shell(only_python3, "-c", program, "run", "--direct", cwd=root, env=env)
    assert scores(root)["counts"]["tp"] == 1
