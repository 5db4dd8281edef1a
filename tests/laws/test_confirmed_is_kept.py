"""Law 8: what was accepted survives kills and outages, and the newest decision stands."""

import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from support.commands import shared_repository
from support.files import mark, nodule, write_package, write_submission
from support.kinds import lines
from support.server import Server

from lesionscore.hosting import storing
from lesionscore.hosting.upload_record import Options
from lesionscore.repository.syncing.checkout import Checkout

pytestmark = pytest.mark.needs_whole_product
MODELS, VERSIONS = ("one", "unet.partial"), range(3)


@contextmanager
def moved_away(path, leaving_a_folder):
    """An unmounted share is an empty folder."""
    away = path.rename(path.with_name("away"))
    if leaving_a_folder:
        path.mkdir()
    yield
    if leaving_a_folder:
        path.rmdir()
    away.rename(path)


@contextmanager
def in_a_merge(root):
    (root / ".git" / "MERGE_HEAD").touch()
    yield
    (root / ".git" / "MERGE_HEAD").unlink()


class Rules:
    """What should be current, by model."""

    def __init__(self):
        self.current, self.retired, self.overruled, self.sent = {}, set(), set(), set()

    def takes(self, sender, model, version):
        if self.current.get(model) == version:
            return True
        if sender == "team" and (model in self.retired or (model, version) in self.overruled):
            return False
        if sender == "boss":
            self.overruled |= {each for each in self.sent if each[0] == model}
            self.retired.discard(model)
        self.overruled.discard((model, version))
        self.sent.add((model, version))
        self.current[model] = version
        return True

    def retire(self, model):
        self.retired.add(model)
        del self.current[model]


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_random_uploads_faults_and_decisions(tmp_path, seed):
    server = Server(shared_repository(tmp_path, "--remote", tmp_path / "teams"))
    server.repository.push(write_package(tmp_path, rows=[nodule("a", x) for x in (0, 50, 100)]))
    zips = {}
    for model in MODELS:
        for version in VERSIONS:
            marks = [mark("a", 50 * at) for at in range(version + 1)]
            folder = write_submission(tmp_path / f"{model}{version}", rows=marks, model=model)
            zips[model, version] = tmp_path / shutil.make_archive(folder, "zip", folder)
    faults = [
        lambda: moved_away(tmp_path / "teams", leaving_a_folder=True),
        lambda: moved_away(tmp_path / "teams", leaving_a_folder=False),
        lambda: moved_away(tmp_path / "origin.git", leaving_a_folder=False),
        lambda: in_a_merge(server.root),
    ]
    random, rules, refused = np.random.default_rng(seed), Rules(), 0
    for _ in range(24):
        model, version = str(random.choice(MODELS)), int(random.choice(VERSIONS))
        if model in rules.current and random.random() < 0.15:
            server.hosting.acting_as(server.accounts["boss"]).retire(f"team/{model}", reason="why")
            rules.retire(model)
            continue
        sender = "boss" if random.random() < 0.3 else "team"
        options = {"reason": "a manager's decision"} if sender == "boss" else {}
        with faults[random.integers(len(faults))]():
            upload = server.sent(sender, zips[model, version], **options)
            server.uploads.tidy()
        if upload.state != "rejected":
            assert upload.state == "waiting" and upload.server_fault
            with server.uploads.changing(upload.id) as killed:
                killed.state = "checking"
            server.uploads.unfinish_checks(was_killed=True)
            upload = server.checked(upload)
        assert upload.state == ("queued" if rules.takes(sender, model, version) else "rejected")
        refused += upload.state == "rejected"

    with faults[2]():
        assert not storing.score(server.root, server.uploads)
    assert not server.uploads.find("failed") and storing.score(server.root, server.uploads)
    assert refused and not server.uploads.find("waiting", "queued", "scoring", "failed")
    recorded = Checkout(server.root).git.files("origin/main", "results")
    found = {
        unit.rpartition("/")[2]: each.counts["tp"] - 1
        for unit, each in server.repository.scores().items()
    }
    assert found == rules.current
    assert sum(name.endswith("/scores.json") for name in recorded) == len(rules.current)


@pytest.mark.slow
def test_an_upload_outlasts_a_full_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        server = Server(shared_repository(disk))
        marks = [mark("a", x) for x in range(9000)]
        server.repository.push(write_package(tmp_path, rows=[nodule("a")]))
        folder = write_submission(tmp_path / "model", rows=marks)
        upload = server.uploads.begin(server.accounts["team"], "model.zip", Options())
        shutil.make_archive(server.uploads.folder(upload) / "model", "zip", folder)
        server.uploads.send(upload.id)
        for leaving in (500_000, 200_000, 100_000, 50_000):
            (disk / "filler").unlink(missing_ok=True)
            (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - leaving))
            upload = server.checked(upload)
            assert upload.state == "waiting" and "space" in upload.server_fault
        (disk / "filler").unlink()
        assert server.scored(server.checked(upload)).state == "scored"
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_an_upload_that_was_put_off_does_not_replace_a_later_one(tmp_path):
    root = shared_repository(tmp_path, "--remote", tmp_path / "teams")
    server = Server(root)
    server.sent("boss", write_package(tmp_path, rows=[nodule("a")]))
    with moved_away(tmp_path / "teams", leaving_a_folder=True):
        earlier = server.sent("team", write_submission(tmp_path / "earlier", rows=[mark("a", 90)]))
    later = server.sent("team", write_submission(tmp_path / "later", rows=[mark("a")]))
    assert (earlier.state, server.checked(earlier).state) == ("waiting", "replaced")
    assert [each.sha256 for each in Checkout(root).params.submissions] == [later.sha256]


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_previews_are_stored_in_the_order_of_their_senders_decisions(tmp_path, seed):
    server = Server(shared_repository(tmp_path, "--remote", tmp_path / "teams"))
    server.repository.push(write_package(tmp_path, rows=[nodule("a", x) for x in (0, 50, 100)]))
    random = np.random.default_rng(seed)
    for turn in range(2):
        ready = []
        for version in VERSIONS:
            rows = [("a", 50 * version + turn, 0, 0, 0.9)]
            table = lines(tmp_path / f"{turn}{version}.csv", "case_id,x,y,z,confidence", rows)
            upload = server.previewed("team", table, "lung", model="m")
            ready.append(server.answered(upload, {"coordinates": "lps"}))
        first, last, dropped = (ready[at] for at in random.permutation(3))
        with moved_away(tmp_path / "teams", leaving_a_folder=True):
            for upload in (first, last, dropped):
                assert server.agreed(upload).state == "waiting"
        server.uploads.cancel(dropped.id)
        for at in random.permutation(3):
            server.checked(ready[at])
        standing = [each.sha256 for each in Checkout(server.root).params.submissions]
        assert standing == [last.sha256] and server.uploads.get(dropped.id).state == "cancelled"
