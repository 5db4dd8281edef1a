"""Several clones, a bare Git remote, a real Prefect server, and hidden test labels."""

import json
import subprocess

import httpx
import pytest
from support.commands import (
    COMMAND,
    clone,
    edit,
    free_port,
    git,
    lesionscore,
    scores,
    shared_repository,
    shell,
    wait_until,
)
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api
from lesionscore.repository.storage.ledger import Ledger

BOX = {"finding": "Mass", "x_min": 0, "y_min": 0, "x_max": 9, "y_max": 9}


@pytest.mark.slow
def test_two_push_at_once_the_server_scores_both_and_a_third_reproduces(tmp_path):
    server = shared_repository(tmp_path, "--remote", tmp_path / "teams")
    edit(server / "params.yaml", '"0 * * * *"', "10")
    lesionscore("settings", "publish", cwd=server)
    pushes = {
        "first": [
            write_package(tmp_path, rows=[nodule("a")]),
            write_submission(tmp_path / "lung", rows=[mark("a")]),
        ],
        "second": [
            write_package(tmp_path, "chest_xray", [BOX]),
            write_submission(tmp_path / "chest", "chest_xray", [BOX]),
        ],
    }
    clones = {name: clone(tmp_path, name) for name in pushes}
    pushing = [
        subprocess.Popen([COMMAND, "push", *paths], cwd=clones[name])
        for name, paths in pushes.items()
    ]
    assert [process.wait() for process in pushing] == [0, 0]

    api = f"http://127.0.0.1:{(port := free_port())}/api"
    with (
        (tmp_path / "serve.log").open("w") as log,
        subprocess.Popen(
            [COMMAND, "serve", "--port", str(port)], cwd=server, stdout=log, stderr=log
        ) as serving,
    ):
        try:
            wait_until(
                lambda: serving.poll() is not None or (server / "reports" / "index.html").exists()
            )
            login = tuple((server / ".lesionscore/prefect/login").read_text().split(":"))

            def listed(kind):
                return httpx.post(f"{api}/{kind}/filter", auth=login).json()

            assert httpx.post(f"{api}/flow_runs/filter").status_code == 401
            assert len(listed("deployments")) == 2
            stages = {"validate", "resample", "match", "metrics", "bootstrap", "quality"}
            wait_until(
                lambda: stages <= {run["name"].partition("-")[0] for run in listed("task_runs")}, 60
            )
            assert "t8-chest_xray/validation/team/model" in listed("artifacts")[0]["data"]
            wait_until(lambda: "match: recomputed 2 of 2" in str(listed("logs")), 60)
        finally:
            serving.terminate()

    third = clone(tmp_path, "third")
    history = json.loads(lesionscore("history", "--json", cwd=third))
    assert sorted(entry["track"] for entry in history) == ["chest_xray", "lung"]
    for revision in {entry["rev"] for entry in history}:
        assert lesionscore("reproduce", revision, cwd=third).count("byte for byte") == 2
    assert git("status", "--porcelain", cwd=third) == "" and not (third / "data").exists()
    lesionscore("pull", "lung", cwd=third)
    assert [path.name for path in (third / "data").iterdir()] == ["t1-lung"]

    edit(third / "results/t1-lung/validation/team/model/scores.json", '"tp": 1', '"tp": 2')
    git("commit", "--quiet", "-am", "Improve a score", cwd=third)
    assert "counts.tp: recorded 2, recomputed 1" in lesionscore(
        "reproduce", "HEAD", "--only", "lung", cwd=third, status=1
    )
    labels = (pushes["first"][0] / "lesions.json").read_bytes()
    (stored,) = [
        path
        for path in (tmp_path / "teams").rglob("*")
        if path.is_file() and path.read_bytes() == labels
    ]
    stored.write_bytes(labels.replace(b"10", b"11"))
    assert "is damaged on the DVC remote" in lesionscore("reproduce", "HEAD~", cwd=third, status=1)


def test_a_team_gets_its_test_score_and_no_test_label(tmp_path):
    manager = shared_repository(
        tmp_path, "--remote", tmp_path / "teams", "--hidden-remote", tmp_path / "hidden"
    )
    lesionscore(
        "register", "lung", "--guideline", "2.0", "--test-freeze", "2020-01-01", cwd=manager
    )
    cases = [{"case_id": case, "patient_id": f"p-{case}"} for case in ("found", "secret-case")]
    hidden = write_package(
        tmp_path, rows=[nodule("found"), nodule("secret-case", 123.456)], cases=cases, split="test"
    )
    lesionscore("push", hidden, cwd=manager)
    assert "in the test set too" in lesionscore(
        "push", write_package(tmp_path, cases=cases, labels="v2"), cwd=manager, status=3
    )

    team, unit = clone(tmp_path, "team"), "t1-lung/test/team/model"
    assert "cannot tell whether they share" in lesionscore(
        "push", write_package(tmp_path, cases=cases, labels="v3"), cwd=team, status=3
    )
    # The server refuses this one, so it is no look at the test set.
    unchosen = "--reason", "no threshold"
    typo = write_submission(tmp_path / "typo", rows=[mark("fuond")], set="test")
    lesionscore("push", typo, *unchosen, cwd=team)
    assert "unknown_case" in shell(COMMAND, "run", "--direct", cwd=manager)
    lesionscore("push", write_submission(tmp_path / "one", set="test"), *unchosen, cwd=team)
    second = write_submission(tmp_path / "two", rows=[mark("found")], set="test")
    assert "look 2 of the 3" in lesionscore("push", second, *unchosen, cwd=team)
    shell(COMMAND, "run", "--direct", cwd=manager)
    lesionscore("pull", cwd=team)
    shell(COMMAND, "run", "--direct", cwd=team)
    assert (scores(team, unit)["status"], scores(team, unit)["metrics"]) == ("scored", {})
    assert api.Repository(manager).result(unit).values["sensitivity"] == 0.5
    assert [entry.look for entry in Ledger.read(team).looks(track="lung")] == [1, 2]

    readable = [
        path.read_bytes()
        for top in (team, tmp_path / "teams")
        for path in top.rglob("*")
        if path.is_file()
    ]
    everything = b"".join(readable) + git("log", "--all", "--patch", cwd=team).encode()
    assert b"secret-case" not in everything and b"123.456" not in everything
    assert any(
        b"secret-case,lesion,reference" in path.read_bytes()
        for path in (tmp_path / "hidden").rglob("*")
        if path.is_file()
    )
    report = (team / "reports" / unit / "report.html").read_text()
    for text in ("Not for release", "not the registered 2.0", "after the freeze"):
        assert text in report
    assert "no threshold" in (manager / "hidden/reports" / unit / "report.html").read_text()
