"""Uploads and drafts when something goes wrong, with the worker's steps called one by one."""

import os
import shutil

import pytest
from support.commands import new_repository, shared_repository
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api
from lesionscore.api.hosting import Hosting
from lesionscore.errors import Failure, WrongUsage
from lesionscore.repository.hosting import worker
from lesionscore.repository.hosting.database import NotFound
from lesionscore.repository.hosting.uploads import Options
from lesionscore.repository.storage.checkout import Checkout

pytestmark = pytest.mark.needs_whole_product
CASES = [{"case_id": "a"}, {"case_id": "b"}]


class Server:
    def __init__(self, root):
        self.root, self.repository = root, api.Repository(root)
        self.hosting = Hosting(self.repository)
        self.uploads = self.hosting.uploads
        for name, role in (("team", "team"), ("boss", "manager")):
            self.hosting.accounts.add(name, role)
        self.accounts = {each.name: each for each in self.hosting.accounts.all()}

    def sent(self, name, folder):
        upload = self.uploads.begin(self.accounts[name], folder.name, Options())
        shutil.copytree(folder, self.uploads.folder(upload) / folder.name)
        return self.checked(self.uploads.send(upload.id))

    def checked(self, upload):
        worker.check(self.root, self.uploads, upload.id)
        return self.uploads.get(upload.id)


@pytest.fixture
def server(tmp_path):
    return Server(new_repository(tmp_path / "study"))


@pytest.mark.parametrize(("spacing", "state"), [(None, "rejected"), (1, "confirm")])
def test_marks_in_pixels_do_not_show_which_test_cases_have_a_lesion(
    server, tmp_path, spacing, state
):
    cases = [CASES[0] | dict.fromkeys(("spacing_x", "spacing_y", "spacing_z"), spacing), CASES[1]]
    server.repository.push(write_package(tmp_path, rows=[nodule("a")], cases=cases, split="test"))
    on_lesion, on_none = (
        server.sent(
            "team", write_submission(tmp_path / case, rows=[mark(case)], set="test", units="px")
        )
        for case in "ab"
    )
    assert on_lesion.state == on_none.state == state
    assert on_lesion.problems == on_none.problems


def test_an_upload_outlasts_an_outage_and_restarts(tmp_path):
    server = Server(shared_repository(tmp_path, "--remote", tmp_path / "teams"))
    (remote,) = tmp_path.glob("*.git")
    away = remote.rename(tmp_path / "away")
    upload = server.sent("boss", write_package(tmp_path))
    assert (upload.state, upload.message) == ("waiting", worker.PUT_OFF)
    away.rename(remote)
    for _ in range(worker.MOST_ATTEMPTS):
        with server.uploads.changing(upload.id) as own:
            own.state, own.attempts = "checking", own.attempts + 1
        server.uploads.unfinish_checks()
    upload = server.checked(upload)
    assert (upload.state, upload.message) == ("queued", "")


def test_only_an_idle_upload_gives_way_to_a_sixth(server):
    def begun():
        return server.uploads.begin(server.accounts["team"], "model", Options())

    five = [begun() for _ in range(5)]
    with pytest.raises(Failure, match="not finished"):
        begun()
    os.utime(server.uploads.folder(five[2]), (0, 0))
    sixth = begun()
    assert server.uploads.find() == [*five[:2], *five[3:], sixth]


def test_a_draft_on_its_way_closes_its_queue_and_never_replaces_newer_labels(server, tmp_path):
    rows, reviews = [nodule("a"), nodule("b")], server.hosting.reviews
    server.repository.push(write_package(tmp_path, rows=rows))
    server.repository.push(write_submission(tmp_path / "s", rows=[mark("a")], cases=CASES))
    reviews.new("lung", source="models", reviewers=["r"], random_share=0)
    reviews.answer(1, 1, "r", {"answer": "not_a_lesion"})
    upload = server.hosting.push_draft(server.accounts["boss"], 1)
    with pytest.raises(WrongUsage, match="being pushed"):
        reviews.answer(1, 1, "r", {"answer": "correct"})

    server.repository.push(write_package(tmp_path, rows=rows, labels="v5"))
    assert "have changed since" in server.checked(upload).problems[0].cause


@pytest.mark.slow
def test_new_labels_are_scored_only_by_a_run_and_retired_ones_leave_no_details(
    server, tmp_path, monkeypatch
):
    replaced = server.sent("boss", write_package(tmp_path, rows=[nodule("a")]))
    server.repository.push(write_submission(tmp_path / "s", rows=[mark("a")]))
    upload = server.sent("boss", write_package(tmp_path, rows=[nodule("a", x=3)], labels="v2"))
    with monkeypatch.context() as patch:
        patch.setattr("lesionscore.repository.run.run_direct", lambda _: 1 / 0)
        worker.score(server.root, server.uploads)
    assert server.uploads.get(upload.id).state == "failed"
    assert server.uploads.get(replaced.id).state == "replaced"

    images = server.root / "images" / "lung" / "validation"
    images.mkdir(parents=True)
    (images / "a.nii.gz").symlink_to(tmp_path / "unmounted")
    worker.score(server.root, server.uploads)
    assert server.uploads.get(upload.id).state == "scored"
    assert list(server.root.glob("reports/teams/**/report.html"))

    checkout = Checkout(server.root)
    (details,) = (each for each in checkout.versions.catalog() if each.path.startswith("details/"))
    names = [details.listing, checkout.store.listing(details)["matches.csv"]]
    assert all(server.hosting.objects.path("team", name) for name in names)
    server.repository.retire("t1-lung_rules-v1_labels-v2", reason="these are test labels")
    report = server.hosting.report("t1-lung/validation/team/model", "reports/teams", "en")
    assert "shareable" in report.parts
    for name in names:
        with pytest.raises(NotFound):
            server.hosting.objects.path("team", name)
