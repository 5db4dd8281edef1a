"""Where we reach into a library. Each test fails if that breaks, or is no longer needed."""

import json
import sys

import pytest
from support.commands import free_port, shell, wait_until, web_server

STAGES = """stages:
  first: {cmd: echo 1 > one, outs: [one]}
  second: {cmd: cp one two, deps: [one], outs: [two]}
  third: {cmd: cp two three, deps: [two], outs: [three]}
"""
COUNTING_WRITES = """
import runpy, sys

writes = []
sys.addaudithook(
    lambda event, given: event == "open"
    and str(given[0]).endswith("dvc.lock")
    and "w" in str(given[1])
    and writes.append(given)
)
try:
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
finally:
    print(len(writes))
"""


def test_dvc_writes_the_same_lock_once_and_not_after_each_stage(tmp_path):
    writes, locks = {}, set()
    for module in ("dvc", "lesionscore.repository.storage.dvc_command"):
        root = tmp_path / module
        root.mkdir()
        shell("dvc", "init", "--no-scm", "--quiet", cwd=root)
        (root / "dvc.yaml").write_text(STAGES)
        command = sys.executable, "-c", COUNTING_WRITES, module, "repro", "--quiet"
        writes[module] = int(shell(*command, cwd=root))
        locks.add((root / "dvc.lock").read_text())
    assert list(writes.values()) == [3, 1] and len(locks) == 1


def test_dvc_alone_cannot_read_a_chinese_remote_in_another_code_page(tmp_path):
    (tmp_path / ".dvc").mkdir()
    (tmp_path / ".dvc" / "config").write_text("""['remote "a"']\nurl = /数据\n""", "utf-8")
    program = """
import json, pathlib
from dvc.config import Config
from lesionscore.repository.storage.remotes import read_config
try:
    theirs = Config(".dvc")["remote"]["a"]["url"]
except Exception:
    theirs = None
print(json.dumps([theirs, read_config(pathlib.Path())["remote"]["a"]["url"]]))
"""
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    theirs, ours = json.loads(shell(sys.executable, "-c", program, cwd=tmp_path, env=ascii_only))
    assert ours == "/数据" and theirs != ours


def test_apprise_alone_takes_a_login_page_for_wecoms_answer(tmp_path):
    """tests/repository/test_alerts.py shows that we do not."""
    with web_server(lambda _: (200, b"<html>login</html>")) as address:
        program = f"""
import apprise, apprise.plugins.wecombot
apprise.plugins.wecombot.NotifyWeComBot.notify_url = "http://{address}/"
print(bool(apprise.Apprise("wecombot://abcd-1234").notify(body="body")))
"""
        assert shell(sys.executable, "-c", program, cwd=tmp_path).strip() == "True"


@pytest.mark.slow
def test_prefects_own_app_answers_without_its_command(tmp_path):
    import os
    import subprocess

    import httpx

    port = free_port()
    module = "lesionscore.repository.operations.prefect_server"
    command = sys.executable, "-m", module, str(os.getpid()), str(port), "embedded"

    def answers():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/api/health", trust_env=False).json()
        except httpx.TransportError:
            return False

    with subprocess.Popen(command, env=os.environ | {"PREFECT_HOME": str(tmp_path)}) as server:
        try:
            wait_until(answers)
            assert httpx.get(f"http://127.0.0.1:{port}/", trust_env=False).status_code == 404
        finally:
            server.terminate()
