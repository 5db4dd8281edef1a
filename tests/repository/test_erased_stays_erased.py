"""An erased case leaves every corner of a clone, and does not come back."""

import shutil
import subprocess
from contextlib import suppress

import httpx
import pytest
from support.commands import (
    COMMAND,
    clone,
    edit,
    free_port,
    git,
    lesionscore,
    new_repository,
    scores,
    wait_until,
)
from support.files import mark, nodule, write_package, write_submission
from support.server import Server
from support.teams import CASES, files_holding, run, two_teams

from lesionscore import api
from lesionscore.formats import archives
from lesionscore.hosting.upload_record import Options

KEPT, GONE = CASES
LISTED = [{"case_id": case} for case in CASES]
ERASE = "erase", "--case", GONE, "--yes", "--reason", "consent withdrawn"


def stores_of(site):
    return [site.folder / name for name in ("teams", "hidden", "manager")]


@pytest.mark.slow
def test_a_shallow_clone_erases_from_every_revision_and_nothing_else(tmp_path):
    site = two_teams(tmp_path)
    boxes = [{"case_id": case, "blocks": [[1, 5 + n, 1, 5, 1, 5]]} for n, case in enumerate(CASES)]
    lesionscore("push", write_package(tmp_path, "kidney", boxes), cwd=site.manager)
    for number, rows in enumerate((boxes, boxes[:1])):
        lesionscore(
            "push", write_submission(tmp_path / str(number), "kidney", rows), cwd=site.manager
        )
    git(
        "clone", "--quiet", "--depth=1", (tmp_path / "origin.git").as_uri(), "shallow", cwd=tmp_path
    )
    shutil.copy(site.manager / ".dvc" / "config.local", tmp_path / "shallow" / ".dvc")
    lesionscore(*ERASE, cwd=tmp_path / "shallow")
    assert not files_holding(GONE, tmp_path / "teams")
    assert not api.Repository(tmp_path / "shallow").verify().damaged


def test_a_shallow_clone_that_cannot_fetch_its_history_erases_nothing(tmp_path):
    site = two_teams(tmp_path)
    edit(site.manager / "params.yaml", "git_push: true", "git_push: false")
    git("commit", "--quiet", "-am", "Alone", cwd=site.manager)
    git("clone", "--quiet", "--depth=1", site.manager.as_uri(), "shallow", cwd=tmp_path)
    git("remote", "remove", "origin", cwd=tmp_path / "shallow")
    assert "shallow clone" in lesionscore(*ERASE, cwd=tmp_path / "shallow", status=1)
    assert files_holding(GONE, tmp_path / "teams")


@pytest.mark.slow
def test_old_files_neither_bring_a_case_back_nor_fail_for_it(tmp_path):
    site = two_teams(tmp_path)
    lesionscore(*ERASE, cwd=site.manager)
    again = write_package(tmp_path, rows=[nodule(case, 1) for case in CASES], labels="v2")
    said = lesionscore("push", again, "--reason", "any", cwd=site.manager, status=3)
    assert f"case {GONE}: it was erased" in said
    lesionscore("push", write_package(tmp_path, "kidney", cases=[GONE[:-1]]), cwd=site.manager)

    for root, team in ((site.manager, "gamma"), (clone(tmp_path, "delta"), "delta")):
        folder = write_submission(
            tmp_path / f"{team}-files", rows=list(map(mark, CASES)), cases=LISTED, team=team
        )
        assert "Cases that were erased" in lesionscore("push", folder, cwd=root)
    typo = write_submission(tmp_path / "typo", rows=[mark("case-tow")], team="delta")
    assert "unknown_case" in lesionscore("push", typo, cwd=tmp_path / "delta", status=3)
    run(site.manager)
    assert scores(site.manager, "t1-lung/validation/delta/model")["counts"]["tp"] == 1
    assert not files_holding(GONE, *stores_of(site), tmp_path / "delta")


@pytest.mark.slow
def test_a_case_that_a_team_pushed_unknowingly_is_erased_again(tmp_path):
    site, test_cases = two_teams(tmp_path), ["test-one", "test-two"]
    test = write_package(
        tmp_path / "test", rows=[nodule(case, 7) for case in test_cases], split="test"
    )
    lesionscore("push", test, cwd=site.manager)
    lesionscore("erase", "--case", "test-two", "--yes", "--reason", "asked", cwd=site.manager)
    old_list = write_submission(
        tmp_path / "old", rows=[mark(case, 7) for case in test_cases], team="alpha", set="test"
    )
    lesionscore("push", old_list, cwd=site.alpha)
    run(site.manager)
    assert scores(site.manager, "t1-lung/test/alpha/model")["status"] == "scored"
    lesionscore("pull", cwd=site.alpha)
    assert not files_holding("test-two", *stores_of(site), site.alpha)


def test_images_go_in_every_clone_and_originals_behind_a_link_stay(tmp_path):
    site, archive = two_teams(tmp_path), tmp_path / "archive"
    for root in (site.manager, site.alpha):
        lesionscore("pull", cwd=root)
        images = root / "images" / "lung" / "validation"
        (images / GONE).mkdir(parents=True)
        for name in (f"{GONE}/1.dcm", f"{GONE}.nii.gz", f"{KEPT}.nii.gz"):
            (images / name).touch()
    archive.mkdir()
    (archive / f"{GONE}.png").touch()
    (site.manager / "images" / "lung" / "test").symlink_to(archive)
    assert "Nothing is deleted there" in lesionscore(*ERASE, cwd=site.manager)
    lesionscore("pull", cwd=site.alpha)
    for root in (site.manager, site.alpha):
        assert [path.name for path in root.glob("images/lung/validation/*")] == [f"{KEPT}.nii.gz"]
    assert (archive / f"{GONE}.png").exists()


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.slow
def test_the_site_keeps_no_trace_in_waiting_uploads_or_later_refusals(tmp_path, is_zipped):
    def sent(name, folder, **options):
        path = tmp_path / shutil.make_archive(folder, "zip", folder) if is_zipped else folder
        return server.sent(name, path, **options)

    server = Server(new_repository(tmp_path / "study"))
    server.repository.push(write_package(tmp_path, rows=list(map(nodule, CASES)), split="test"))
    waiting = sent(
        "team", write_submission(tmp_path / "s", rows=list(map(mark, CASES)), set="test")
    )
    assert waiting.state == "confirm"
    # What a killed server leaves of an upload that it was unpacking.
    with server.hosting.scratch() as scratch:
        shutil.copytree(tmp_path / "s", left := scratch.with_name(f"{scratch.name}x"))
    server.repository.erase(case=GONE, reason="asked")
    assert not left.exists()

    second = write_package(tmp_path, rows=list(map(nodule, CASES)), split="test", labels="v2")
    (problem,) = sent("boss", second).problems
    assert (problem.file, problem.row) == ("cases.json", 2) and "was erased" in problem.cause
    unreviewed = write_package(
        tmp_path, rows=[nodule(GONE, status="pending")], labels="v3", sealed=False
    )
    assert sent("boss", unreviewed, seal=True).state == "rejected"
    assert not files_holding(GONE, server.root)
    assert server.scored(server.agreed(waiting)).state == "scored"


def test_a_zip_is_unpacked_inside_the_clone(tmp_path, monkeypatch):
    server, opened = Server(new_repository(tmp_path / "study")), []
    package = write_package(tmp_path, rows=[nodule(GONE)], split="test", sealed=False)
    real_extract = archives._extract
    monkeypatch.setattr(
        archives, "_extract", lambda *given: (opened.append(given[2]), real_extract(*given))
    )
    archive = tmp_path / shutil.make_archive(package, "zip", package)
    assert server.sent("boss", archive, seal=True).state == "queued"
    server.sent("boss", archive)
    assert len(opened) == 3 and all(path.is_relative_to(server.root) for path in opened)


@pytest.mark.slow
def test_prefects_logs_are_cleared_while_it_runs(tmp_path):
    root, port = new_repository(tmp_path / "study"), free_port()
    lesionscore("push", write_package(tmp_path, rows=list(map(nodule, CASES))), cwd=root)
    line = {
        "name": "run",
        "level": 40,
        "message": f"{GONE} is bad",
        "timestamp": "2027-01-01T00:00Z",
    }

    def answer(path, body):
        with suppress(httpx.TransportError, OSError):
            login = tuple((root / ".lesionscore/prefect/login").read_text().split(":"))
            return httpx.post(f"http://127.0.0.1:{port}/api/{path}", json=body, auth=login)

    with subprocess.Popen([COMMAND, "serve", "--port", str(port)], cwd=root) as serving:
        try:
            wait_until(lambda: answer("logs/", [line])).raise_for_status()
            assert GONE in answer("logs/filter", {}).text
            api.Repository(root).erase(case=GONE, reason="asked")
            assert GONE not in answer("logs/filter", {}).raise_for_status().text
        finally:
            serving.terminate()
    assert not files_holding(GONE, root)


def test_a_case_that_only_waits_in_an_upload_is_erased(tmp_path):
    server = Server(new_repository(tmp_path / "study"))
    upload = server.uploads.begin(server.accounts["boss"], "labels", Options())
    package = write_package(tmp_path, rows=list(map(nodule, CASES)))
    shutil.copytree(package, server.uploads.folder(upload) / "labels")
    server.uploads.send(upload.id)
    server.repository.erase(case=GONE, reason="asked")
    assert server.uploads.get(upload.id).state == "rejected"
    assert not files_holding(GONE, server.root)
    assert "it was erased" in lesionscore("push", package, cwd=server.root, status=3)


def test_every_channel_of_an_image_goes_and_a_users_own_file_stays(tmp_path):
    root = new_repository(tmp_path / "study")
    lesionscore("push", write_package(tmp_path, rows=list(map(nodule, CASES))), cwd=root)
    images = root / "images" / "lung" / "validation"
    for path in (
        *(images / f"{c}_000{n}.nii.gz" for c in CASES for n in (0, 1)),
        root / "reports/a",
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    api.Repository(root).erase(case=GONE, reason="asked")
    assert {path.name.rpartition("_")[0] for path in images.iterdir()} == {KEPT}
    assert (root / "reports" / "a").exists()


def test_a_teams_old_list_is_taken_after_later_labels(tmp_path):
    site = two_teams(tmp_path)
    lesionscore(*ERASE, cwd=site.manager)
    later = write_package(tmp_path, rows=[nodule(KEPT), nodule("new")], labels="v2")
    lesionscore("push", later, cwd=site.manager)
    said = lesionscore("push", site.submission("alpha", model="next"), cwd=site.alpha)
    assert "taken for erased" in said and not files_holding(GONE, site.folder / "teams")


def test_an_id_that_only_a_refusal_holds_is_erased(tmp_path):
    server = Server(new_repository(tmp_path / "study"))
    server.sent("boss", write_package(tmp_path, rows=[nodule(KEPT)]))
    refused = server.sent("team", write_submission(tmp_path / "s", rows=[mark(GONE)]))
    assert GONE in str(refused.problems)
    server.repository.erase(case=GONE, reason="asked")
    assert not files_holding(GONE, server.root)
