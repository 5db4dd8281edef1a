"""Replacing someone's work, going back, and looks at the test set."""

import pytest
from support.commands import clone, lesionscore, new_repository
from support.files import mark, nodule, write_package, write_submission
from support.teams import CASES, alerts, two_teams  # noqa: F401 (a fixture)

from lesionscore.repository.storage.ledger import Ledger


def test_anothers_work_needs_a_reason_and_alerts(tmp_path, alerts):  # noqa: F811
    site = two_teams(tmp_path)
    copied, newcomer = site.submission("alpha", ["case-one"]), clone(tmp_path, "newcomer")
    for root in (site.beta, newcomer):
        assert "was pushed by alpha <" in lesionscore("push", copied, cwd=root, status=3)
    assert "validation/alpha/model, sent by beta <" in alerts[0]
    renamed = site.submission("alpha", model="second")
    assert "this clone works for beta" in lesionscore("push", renamed, cwd=site.beta, status=3)
    assert "--reason" in lesionscore("retire", "alpha/model", cwd=site.beta, status=2)
    lesionscore("push", copied, "--reason", "alpha asked", cwd=site.beta)
    assert "beta <beta@localhost> pushed validation/alpha/model" in alerts[-1]
    lesionscore("retire", "beta/model", cwd=site.beta)
    assert "overridden" not in " ".join(alerts[:-1]) and len(alerts) == 3

    second = write_package(tmp_path, rows=[nodule(case, 1) for case in CASES], labels="v2")
    assert "was pushed by" in lesionscore("push", second, cwd=site.beta, status=3)
    lesionscore("push", second, cwd=site.manager)
    first = tmp_path / "t1-lung_rules-v1_labels-v1"
    assert "back from labels v2 to v1" in lesionscore("push", first, cwd=site.manager, status=3)
    lesionscore("push", first, "--reason", "v2 is wrong", cwd=site.manager)
    assert "older ones" in alerts[-1] and "v2 is wrong" not in alerts[-1]
    assert all(entry.actor for entry in Ledger.read(site.manager))


@pytest.fixture
def root(tmp_path):
    root = new_repository(tmp_path / "study")
    test = write_package(tmp_path / "test", rows=[nodule("t", 7), nodule("u", 8)], split="test")
    lesionscore("push", write_package(tmp_path, rows=[nodule("a")]), test, cwd=root)
    return root


def test_a_test_push_without_the_registered_threshold_uses_no_look(root, tmp_path):
    def pushed(name, status, **threshold):
        folder = write_submission(tmp_path / name, rows=[mark("t")], set="test", **threshold)
        return lesionscore("push", folder, cwd=root, status=status)

    lesionscore("register", "lung", "--guideline", "1.0", "--test-freeze", "2999-01-01", cwd=root)
    assert "run `lesionscore threshold`" in pushed("1", 3)
    on_validation = write_submission(tmp_path / "v", rows=[mark("a", 0, 0.7)])
    lesionscore("threshold", tmp_path / "t1-lung_rules-v1_labels-v1", on_validation, cwd=root)
    assert "write `threshold: 0.7`" in pushed("2", 3, threshold=0.5)
    pushed("3", 0, threshold=0.7)
    assert [entry.look for entry in Ledger.read(root).looks()] == [1]


def test_names_that_windows_or_macos_cannot_keep_apart(root, tmp_path):
    lesionscore("push", write_submission(tmp_path / "first", team="Lab"), cwd=root)
    for number, (names, cause) in enumerate(
        [
            ({"team": "lab"}, "only in case"),
            ({"team": "Lab", "model": "MODEL"}, "only in case"),
            ({"team": "aux"}, "Windows"),
        ]
    ):
        folder = write_submission(tmp_path / str(number), **names)
        assert cause in lesionscore("push", folder, cwd=root, status=3)


def test_both_splits_may_be_labels_v1_and_are_retired_apart(root):
    name = "t1-lung_rules-v1_labels-v1"
    assert f"test/{name}" in lesionscore("retire", name, cwd=root, status=2)
    lesionscore("retire", f"test/{name}", cwd=root)
    assert name in (root / "data.dvc").read_text() and not (root / "hidden/packages.dvc").exists()
