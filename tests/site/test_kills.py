"""A killed server loses nothing that it had confirmed, and scores nothing twice."""

import socket

import pytest
from support.commands import new_repository, wait_until
from support.files import mark, nodule, write_package, write_submission
from support.site import Site

from lesionscore.repository.storage.entries import ScoreRecorded, SubmissionPushed
from lesionscore.repository.syncing.checkout import Checkout

pytestmark = pytest.mark.slow


@pytest.fixture
def site(tmp_path):
    site = Site(new_repository(tmp_path / "study"))
    yield site
    if site.process.poll() is None:
        site.kill()


def test_killed_during_an_upload_a_run_and_a_review(site, tmp_path):
    site.add("lab", "team")
    site.add("doctor", "reviewer")
    site.repository.push(write_package(tmp_path, rows=[nodule("a"), nodule("b")]))
    first, second = (
        write_submission(
            tmp_path / name, rows=[mark("a", x), mark("b", 50)], team="lab", model=name
        )
        for x, name in enumerate(("first", "second"))
    )
    site.start()

    # Half of one upload's file has arrived, and another upload has just been confirmed.
    broken, confirmed = site.upload("lab", second), site.upload("lab", first)
    with socket.create_connection(("127.0.0.1", site.port)) as connection:
        head = f"PUT {broken}/file HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 999\r\n"
        head += (
            f"Authorization: Bearer {site.logins['lab'].token}\r\nX-File-Name: second/x.csv\r\n\r\n"
        )
        connection.sendall(f"{head}half".encode())
        wait_until(lambda: list((site.root / "site").rglob(".*.partial")))
        site.client("lab").post(f"{confirmed}/send", json={}).raise_for_status()
        site.kill()
    site.start()
    assert site.settled("lab", confirmed, ("waiting",))["state"] == "checking"
    site.kill()
    site.start()
    assert site.settled("lab", confirmed, ("waiting", "checking", "queued"))["state"] == "scoring"
    wait_until((site.root / "work" / "match").exists)
    site.kill()
    site.start()
    assert site.settled("lab", confirmed)["state"] == "scored"
    assert site.client("lab").get(broken).json()["state"] == "receiving"

    review = site.repository.reviews.new("lung", source="models", reviewers=["doctor"])
    # The queue is shuffled, and one of its items is a false mark.
    number = next(item.number for item in review.items if item.lesion)
    cards = [{"lesion": 0, "finding": {"exists": True}}]
    form = {"seen": f"{review.queue.package.name}/0", "cards": cards}
    assert site.client("doctor").post(f"/queues/1/items/{number}", json=form).status_code == 200
    site.kill()
    with site:
        assert site.client("doctor").post(f"/queues/1/items/{number}", json=form).status_code == 200
        assert site.submit("lab", first, wait=True).message.endswith("already current.")
    kept = site.repository.reviews.get(review.queue.id).item(number)
    assert [each.finding for each in kept.answers] == [kept.as_labelled]
    ledger = Checkout(site.root).ledger
    assert len(ledger.find(SubmissionPushed)) == len(ledger.find(ScoreRecorded)) == 1
