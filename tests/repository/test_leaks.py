"""Nothing reaches a place where it does not belong."""

import json
import shutil

import pytest
from support.commands import clone, git, lesionscore, new_repository, read_json, scores, shell
from support.competition import CHEST_XRAY
from support.files import mark, nodule, write_package, write_submission
from support.teams import files_holding, run, two_teams

from lesionscore import api


def test_a_team_gets_packages_and_its_own_work_and_reports_stay_apart(tmp_path):
    site = two_teams(tmp_path)
    retired = write_package(tmp_path, rows=[nodule("taken-back", 5)], suffix="_extra")
    test = write_package(tmp_path / "test", rows=[nodule("secret-case", 9)], split="test")
    lesionscore("push", retired, test, cwd=site.manager)
    lesionscore("retire", retired.name, cwd=site.manager)
    on_test = site.submission("beta", [], set="test")
    lesionscore("push", on_test, cwd=site.beta)
    run(site.manager)

    lesionscore("pull", cwd=site.alpha)
    run(site.alpha)
    shell("dvc", "pull", cwd=site.alpha)
    assert (site.alpha / "details/t1-lung/validation/alpha/model/matches.csv").is_file()
    for secret in ('"x": 2.75', "taken-back", "secret-case"):
        assert not files_holding(secret, site.alpha)
    assert scores(site.alpha, "t1-lung/validation/beta/model")["counts"]["tp"] == 2
    (prefix,) = {path.parts[-5] for path in files_holding('"x": 2.75', tmp_path / "teams")}
    assert lesionscore("team", "beta", cwd=site.alpha).strip().endswith(f"/teams/{prefix}")

    fresh = clone(tmp_path, "fresh")
    assert "submissions" not in lesionscore("pull", cwd=fresh)
    assert "validation/beta/model" in lesionscore("pull", "--team", "beta", cwd=fresh)

    assert not files_holding("secret-case", site.manager / "reports")
    assert files_holding("secret-case", site.manager / "hidden" / "reports")
    shareable = site.manager / "reports" / "shareable"
    assert len(list(shareable.rglob("report*.html"))) == 6 and not files_holding(
        "case-one", shareable
    )


def test_only_files_of_the_format_are_stored(tmp_path):
    root = new_repository(tmp_path / "study")
    box = {"case_id": "007", "finding": "Mass", "x_min": 0, "y_min": 0, "x_max": 30, "y_max": 30}
    package = write_package(tmp_path, "chest_xray", [box], sealed=False)
    (package / "readers" / "one").mkdir(parents=True)
    shutil.copy(package / "lesions.json", package / "readers" / "one")
    (layout := tmp_path / "model").mkdir()
    (layout / "007.json").write_text(json.dumps(CHEST_XRAY))
    for folder in (package, package / "readers" / "one", layout):
        (folder / "张三病理.pdf").write_text("张三")
        (folder / "patients.json").write_text('["张三"]')
    api.seal(package)
    said = lesionscore("push", package, layout, cwd=root)
    assert said.count("张三病理.pdf") == said.count("  patients.json") + 1 == 3
    assert not files_holding("张三", root)
    stored = root / "data/t8-chest_xray/packages" / package.name
    assert (stored / "readers/one/lesions.json").is_file() and api.check(stored)
    assert lesionscore("push", package, layout, cwd=root).count("already current") == 2


@pytest.mark.parametrize(
    ("ids", "shift", "cause", "can_be_vouched_for"),
    [
        ("ab", 0, "with the same labels", False),
        ("ab", 1, "its id is", True),
        ("xy", 0, "under another id", True),
    ],
)
def test_the_test_set_never_goes_to_the_teams(tmp_path, ids, shift, cause, can_be_vouched_for):
    def package(ids, shift, **more):
        rows = [
            {"case_id": case, "blocks": [[shift, 9, 1, 5 + n, 1, 5]]} for n, case in enumerate(ids)
        ]
        return write_package(tmp_path, "kidney", rows, **more)

    root = new_repository(tmp_path / "study")
    lesionscore("push", package("ab", 0, split="test"), cwd=root)
    again = package(ids, shift, labels="v2")
    assert cause in lesionscore("push", again, cwd=root, status=3)
    assert not any(path.is_file() for path in (root / ".storage" / "teams").rglob("*"))
    lesionscore(
        "push", again, "--reason", "others", cwd=root, status=0 if can_be_vouched_for else 3
    )


@pytest.mark.parametrize("leaves_a_mount_point", [False, True])
def test_the_first_push_to_an_unmounted_share(tmp_path, leaves_a_mount_point):
    share = tmp_path / "share"
    root = new_repository(tmp_path / "study", "--remote", share)
    share.rename(tmp_path / "away")
    if leaves_a_mount_point:
        share.mkdir()
    assert "mounted" in lesionscore("push", write_package(tmp_path), cwd=root, status=1)
    assert not list(share.glob("*"))


def test_the_hidden_remote_lies_apart_however_it_is_spelt(tmp_path):
    (tmp_path / "teams").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "teams")
    for hidden in (tmp_path / "link" / "x", tmp_path / "TEAMS" / "x", f"file://{tmp_path}/teams/x"):
        remotes = "--remote", tmp_path / "teams", "--hidden-remote", hidden
        assert "lies within" in lesionscore("init", tmp_path / "study", *remotes, status=2)
    new_repository(
        tmp_path / "study", "--remote", tmp_path / "teams", "--hidden-remote", tmp_path / "teams2"
    )


def test_a_typed_reason_never_reaches_the_shareable_form(tmp_path):
    root = new_repository(tmp_path / "study")
    registering = "register", "lung", "--test-freeze", "2999-01-01", "--guideline"
    lesionscore(*registering, "0.9", cwd=root)
    lesionscore(*registering, "1.0", "--reason", "patient-77 was misread", cwd=root)
    inputs = (
        write_package(tmp_path, rows=[nodule("a")]),
        write_submission(tmp_path / "s", rows=[mark("a")]),
    )
    api.score(*inputs, bootstrap=0).write(root / "out")
    for options in ([], ["--shareable"]):
        lesionscore("report", "out", *options, cwd=root)
    assert [path.name for path in files_holding("patient-77", root / "out")] == ["report.html"]
    assert "was amended" in (root / "out" / "report.shareable.html").read_text()
    assert read_json(root / "out" / "scores.json")["counts"]["tp"] == 1


def test_a_file_committed_by_hand_never_leaves_and_nothing_is_uploaded(tmp_path):
    site = two_teams(tmp_path)
    (site.alpha / "rules" / "patients.csv").write_text("a-patients-name")
    git("add", "--all", cwd=site.alpha)
    git("commit", "-m", "work", cwd=site.alpha)
    git("revert", "--no-edit", "HEAD", cwd=site.alpha)
    package = write_package(tmp_path / "new", rows=[nodule("a-new-case", 9)], labels="v2")

    said = lesionscore("push", package, "--reason", "new", cwd=site.alpha, status=2)
    assert "rules/patients.csv" in said and "git reset" in said
    assert not git("log", "--all", "-Sa-patients-name", cwd=tmp_path / "origin.git")
    assert not files_holding("a-new-case", tmp_path / "teams")


def test_pull_keeps_a_users_own_files(tmp_path):
    site = two_teams(tmp_path)
    run(site.manager)
    lesionscore("pull", cwd=site.alpha)
    for name in ("details/t1-lung/validation/alpha/model/notes.txt", "ledger/notes.json"):
        (site.alpha / name).write_text('"my-notes"')
    lesionscore("pull", cwd=site.alpha)
    assert len(files_holding("my-notes", site.alpha / ".lesionscore" / "kept")) == 2
