"""Uploads and drafts when something goes wrong, with the worker's steps called one by one."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.commands import edit, new_repository, shared_repository
from support.files import mark, nodule, write_package, write_submission
from support.server import Server

from lesionscore.api.hosting import ResultPlace
from lesionscore.errors import Failure, NotFound, WrongUsage
from lesionscore.hosting import accounts, pushing, storing
from lesionscore.hosting.overview import Overviews
from lesionscore.hosting.upload_record import Options
from lesionscore.repository.syncing.checkout import Checkout

pytestmark = pytest.mark.needs_whole_product
CASES = [{"case_id": "a"}, {"case_id": "b"}]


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
    assert (upload.state, upload.message) == ("waiting", pushing.PUT_OFF)
    away.rename(remote)
    for _ in range(pushing.MOST_ATTEMPTS):
        with server.uploads.changing(upload.id) as own:
            own.state = "checking"
        server.uploads.unfinish_checks(was_killed=False)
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
    assert server.uploads.find("receiving") == [*five[:2], *five[3:], sixth]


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
        storing.score(server.root, server.uploads)
    assert server.uploads.get(upload.id).is_put_off
    assert server.uploads.get(replaced.id).state == "replaced"

    images = server.root / "images" / "lung" / "validation"
    images.mkdir(parents=True)
    (images / "a.nii.gz").symlink_to(tmp_path / "unmounted")
    storing.score(server.root, server.uploads)
    assert server.uploads.get(upload.id).state == "scored"
    assert list(server.root.glob("reports/teams/**/report.html"))

    checkout = Checkout(server.root)
    (details,) = (each for each in checkout.versions.catalog() if each.path.startswith("details/"))
    names = [details.listing, checkout.store.listing(details)["matches.csv"]]
    assert all(server.hosting.objects.path("team", name) for name in names)
    server.repository.retire("t1-lung_rules-v1_labels-v2", reason="these are test labels")
    report = server.hosting.report(ResultPlace.at("t1-lung/validation/team/model"), "team", "en")
    assert "shareable" in report.parts
    for name in names:
        with pytest.raises(NotFound):
            server.hosting.objects.path("team", name)


def test_an_upload_that_kills_the_worker_is_kept_for_a_manager(server, tmp_path):
    upload = server.uploads.begin(server.accounts["boss"], write_package(tmp_path).name, Options())
    shutil.copytree(tmp_path / upload.name, server.uploads.folder(upload) / upload.name)
    for _ in range(pushing.MOST_ATTEMPTS):
        with server.uploads.changing(upload.id) as own:
            own.state = "checking"
        server.uploads.unfinish_checks(was_killed=True)
    upload = server.checked(upload)
    assert upload.state == "failed" and "memory" in upload.server_fault
    server.uploads.tidy()
    server.uploads.try_again(upload.id)
    assert server.checked(upload).state == "queued"


@pytest.fixture
def with_test_masks(server, tmp_path):
    """Twenty cases, of which the first ten have a lesion and a mask."""
    rows = [{"case_id": f"c{number}", "blocks": [[1, 9, 1, 9, 1, 9]]} for number in range(10)]
    cases = [f"c{number}" for number in range(20)]
    server.repository.push(write_package(tmp_path, "kidney", rows, cases=cases, split="test"))

    def submission(name, listed=20, **more):
        listed = [{"case_id": case} for case in cases[:listed]]
        return write_submission(
            tmp_path / name, "kidney", rows, cases=listed, set="test", model=name, **more
        )

    return submission


def test_a_team_is_told_what_it_delivers_before_a_look_is_used(server, with_test_masks):
    upload = server.sent("team", with_test_masks("most", listed=18))
    assert upload.state == "confirm" and "2 are missing and 0 are invalid" in upload.about_look[1]
    far_away = server.sent("team", with_test_masks("far", grid={"origin": [900, 0, 0]}))
    (problem,) = far_away.problems
    assert far_away.state == "rejected" and "10 are invalid" in problem.cause and not problem.case
    assert server.agreed(upload).look == 1


def test_the_number_of_invalid_cases_cannot_be_had_without_end(server, with_test_masks):
    edit(server.root / "params.yaml", "looks: 3", "looks: 1")
    states = []
    for number in range(5):
        upload = server.sent("team", with_test_masks(f"try{number}"))
        states.append(upload.state)
        if upload.state == "confirm":
            server.uploads.cancel(upload.id)
    assert states == ["confirm"] * 4 + ["rejected"]


def test_only_two_passwords_are_hashed_at_once(server, monkeypatch):
    running, most, real = [], [], accounts.HASHER

    class Counting:
        hash = real.hash

        def verify(self, *given):
            running.append(1)
            most.append(len(running))
            try:
                return real.verify(*given)
            finally:
                running.pop()

    monkeypatch.setattr(accounts, "HASHER", Counting())
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(server.hosting.accounts.with_password, ["team"] * 12, ["wrong"] * 12))
    assert (len(most), max(most)) == (12, 2)


def test_the_meeting_counts_a_refused_seal_and_praises_no_retired_model(server, tmp_path):
    unreviewed = write_package(tmp_path / "new", rows=[nodule("a", status="pending")], sealed=False)
    assert server.sent("boss", unreviewed, seal=True).state == "rejected"
    server.repository.push(write_package(tmp_path, rows=[nodule("a")]))
    for model, place in (("good", 0), ("poor", 50)):
        server.repository.push(
            write_submission(tmp_path / model, rows=[mark("a", x=place)], model=model)
        )
    server.repository.run(direct=True)

    def best():
        (by_week,) = Overviews(server.repository.root).current().best_by_week.values()
        return by_week[max(by_week)].model

    assert best() == "good"
    server.repository.retire("t1-lung/validation/team/good", reason="it was trained on these cases")
    assert best() == "poor"
    total = Overviews(server.repository.root).current().rates.total
    assert (total.attempts, total.rejected) == (4, 1)
