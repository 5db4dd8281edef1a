"""What `push`, `retire` and `upgrade` do. Git and DVC are real, but no pipeline runs."""

import json

import pytest
from support.commands import clone, edit, git, lesionscore, new_repository, shared_repository
from support.files import mark, nodule, site_rules, write_package, write_submission

from lesionscore import api
from lesionscore.execution import Runner
from lesionscore.inputs.gates.opening import read_pair
from lesionscore.repository.intake.register import departures
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.params import load_params
from lesionscore.scoring.steps.in_order import outcomes_of
from lesionscore.tracks.registry import Rulebook


@pytest.fixture
def root(tmp_path):
    return new_repository(tmp_path / "研究, #1")


def current(root):
    return [entry.name[-2:] for entry in load_params(root).packages]


def test_init_has_no_data_and_reports_no_usage(root):
    config = (root / ".dvc" / "config").read_text()
    assert (
        "analytics = False" in config
        and "check_update = False" in config
        and "hidden" not in config
    )
    assert not (root / "data.dvc").exists() and "Nothing has been pushed" in lesionscore(
        "status", cwd=root
    )
    (root / "patients.csv").write_text("case_id\n")
    assert git("status", "--porcelain", cwd=root) == ""


def test_a_published_version_is_immutable_even_after_retiring_it(root, tmp_path):
    lesionscore(
        "push",
        write_package(tmp_path),
        write_package(tmp_path, labels="v2", rows=[nodule("a")]),
        cwd=root,
    )
    assert "labels-v1 is current again" in lesionscore(
        "retire", "t1-lung_rules-v1_labels-v2", cwd=root
    )
    changed = write_package(tmp_path / "again", labels="v2", rows=[nodule("a", 1)])
    assert "[policy]" in lesionscore("push", changed, cwd=root, status=3)
    assert current(root) == ["v1"] and (root / "data/t1-lung/packages" / changed.name).is_dir()


def test_a_rule_version_is_immutable(root, tmp_path):
    site = site_rules(root / "rules", "lung", {"value: 0.6": "value: 0.5"})
    first = write_package(tmp_path, rules="v2", site=site)
    lesionscore("push", first, cwd=root)
    edit(site / "lung" / "v2.yaml", "format: 1", "# A comment is no change.\nformat: 1")
    assert "passes" in lesionscore("check", first, cwd=root)
    edit(site / "lung" / "v2.yaml", "factor: {value: 0.5", "factor: {value: 0.4")
    assert "[rule_mismatch]" in lesionscore("check", first, cwd=root, status=3)
    assert "[rule_mismatch]" in lesionscore(
        "push", write_package(tmp_path, rules="v2", labels="v2", site=site), cwd=root, status=3
    )
    edit(site / "kidney" / "v1.yaml", "hit_floor_mm: {value: 5", "hit_floor_mm: {value: 6")
    assert "differs from the released" in lesionscore("rules", "kidney", cwd=root, status=3)


def test_the_suite_is_binding_in_push(root, tmp_path):
    def package(labels, diameter):
        return write_package(
            tmp_path, labels=labels, rows=[nodule(f"c{n}", diameter=diameter) for n in range(20)]
        )

    lesionscore("push", package("v1", 10), cwd=root)
    assert "size_ratio is 0.1" in lesionscore("push", package("v2", 1), cwd=root, status=3)
    edit(root / "validations" / "acceptance.yaml", "column: size_ratio", "column: no_such_column")
    assert "cannot judge rows" in lesionscore("push", package("v3", 10), cwd=root, status=1)
    assert current(root) == ["v1"]


def test_each_failure_of_the_suite_is_a_rejection_with_its_code(root, tmp_path):
    def by_the_suite(package):
        with pytest.raises(api.Rejected) as refused:
            api.Repository(root).push(package)
        return {each.code for each in refused.value.problems if "validations/" in each.file}

    unnamed, renamed, edited, bare = (write_package(tmp_path / name) for name in "abcd")
    (edited / "cases.json").write_text('[{"case_id": "b"}]')
    (bare / "CHECKLIST.md").unlink()
    assert by_the_suite(unnamed.rename(tmp_path / "labels")) == {"unversioned_name"}
    assert by_the_suite(renamed.rename(f"{renamed}0")) == {"rule_mismatch"}
    assert by_the_suite(edited) == {"hash_mismatch"}
    assert by_the_suite(bare) == {"missing_checklist"}
    (root / "validations" / "ours.yaml").write_text(
        "expectations:\n- {type: expect_column_values_to_be_in_set, meta: {code: rule_mismatch},\n"
        "   kwargs: {column: checklist_rules, value_set: [v2]}}\n"
    )
    assert by_the_suite(write_package(tmp_path)) == {"rule_mismatch"}


def test_a_partial_checkout_drops_nothing_and_settings_merge(tmp_path):
    manager = shared_repository(tmp_path, "--remote", tmp_path / "teams")
    other = clone(tmp_path, "other")
    lesionscore("push", write_package(tmp_path), cwd=manager)
    edit(other / "params.yaml", "timezone: UTC", "timezone: Asia/Shanghai  # ours")
    lesionscore("push", write_package(tmp_path, "kidney"), cwd=other)
    lesionscore("settings", "publish", cwd=other)
    assert not (other / "data" / "t1-lung").exists()
    third = clone(tmp_path, "third")
    lesionscore("pull", cwd=third)
    assert sorted(path.name for path in (third / "data").iterdir()) == ["t1-lung", "t2-kidney"]
    assert all(
        text in (third / "params.yaml").read_text()
        for text in ("resamples: 100", "Shanghai  # ours")
    )


def test_git_never_names_what_the_remote_lacks(root, tmp_path):
    (root / ".storage" / "teams" / "files" / "md5").write_text("not a folder")
    assert "failed" in lesionscore("push", write_package(tmp_path), cwd=root, status=1)
    assert current(root) == [] and not (root / "data.dvc").exists()


def test_a_secret_is_never_committed(root):
    with (root / ".dvc" / "config").open("a") as config:
        config.write("    secret_access_key = dummy\n")
    assert "holds a secret" in lesionscore("pull", cwd=root, status=2)
    assert "dummy" not in git("log", "--patch", cwd=root)


def test_a_model_is_versioned_by_content_and_can_be_retired(root, tmp_path):
    submission = write_submission(tmp_path / "s", rows=[mark("a")], model="1.10", team="甲 队")
    assert "has no package" in lesionscore("push", submission, cwd=root, status=3)
    lesionscore("push", write_package(tmp_path), submission, cwd=root)
    assert "already current" in lesionscore("push", submission, cwd=root)
    assert [entry.result_path for entry in load_params(root).submissions] == [
        "t1-lung/validation/甲 队/1.10"
    ]
    lesionscore("retire", "甲 队/1.10", cwd=root)
    assert load_params(root).submissions == []


def test_upgrade_keeps_the_sites_edits(root):
    """To imitate an earlier release, change both a file and the record of how it was written."""
    lock = json.loads((root / "template.lock").read_text())
    for name, old, new in (
        ("stages/match.py", "Pair", "Old"),
        ("flows/rescore.py", "Pull new", "Old"),
        ("stages/metrics.py", "Measure", "Old"),
    ):
        lock["files"][name] = lock["files"][name].replace(old, new)
        edit(root / name, old, new)
    (root / "template.lock").write_text(json.dumps(lock))
    edit(root / "flows/rescore.py", "The current scores", "Our scores")
    edit(root / "stages/metrics.py", "Old", "Ours")
    edit(root / "validations/acceptance.yaml", "min_value: 0.25", "min_value: 0.9")
    lesionscore("upgrade", cwd=root)
    kept = {
        "stages/match.py": ["Pair"],
        "flows/rescore.py": ["Pull new", "Our scores"],
        "stages/metrics.py": ["Ours"],
        "stages/metrics.py.new": ["Measure"],
        "validations/acceptance.yaml": ["0.9"],
    }
    assert all(text in (root / name).read_text() for name, texts in kept.items() for text in texts)


def test_one_changed_mask_recomputes_one_case(tmp_path, monkeypatch):
    rows = [{"case_id": f"c{n}", "blocks": [[1, 5 + n, 1, 5, 1, 5]]} for n in range(6)]
    package = write_package(tmp_path, "kidney", rows)
    first, second = (
        write_submission(tmp_path / name, "kidney", own)
        for name, own in (
            ("first", rows),
            ("second", [rows[0] | {"blocks": [[2, 5, 1, 5, 1, 5]]}, *rows[1:]]),
        )
    )

    def computed(submission):
        with Runner(1, cache=tmp_path / "cache") as runner:
            outcomes_of(*read_pair(package, submission, runner, Rulebook()), runner)
        return runner.computed

    assert [computed(first), computed(first), computed(second)] == [18, 0, 2]
    monkeypatch.setattr("lesionscore.execution.scorer_version", lambda: "another")
    assert computed(second) == 18


def test_nothing_is_written_amid_a_merge_or_on_a_past_revision(tmp_path):
    manager = shared_repository(tmp_path, "--remote", tmp_path / "teams")
    other = clone(tmp_path, "other")
    lesionscore("push", write_package(tmp_path), cwd=manager)
    for root in (manager, other):
        (root / "README.md").write_text(root.name)
        git("add", "README.md", cwd=root)
        git("commit", "--quiet", "-m", "Describe", cwd=root)
    git("push", "--quiet", "origin", "main", cwd=manager)
    assert "conflict in README.md" in lesionscore("pull", cwd=other, status=1)
    git("pull", "--quiet", "--no-rebase", "--no-commit", "--strategy-option=theirs", cwd=other)
    for command in (["pull"], ["run", "--direct"]):
        assert "middle of a merge" in lesionscore(*command, cwd=other, status=2)
    git("commit", "--quiet", "--no-edit", cwd=other)
    assert "1 versions downloaded" in lesionscore("pull", cwd=other)
    git("rm", "--quiet", "-r", "ledger", cwd=other)
    git("commit", "--quiet", "-m", "Tidy", cwd=other)
    assert "ledger entries" in lesionscore(
        "push", write_package(tmp_path, "kidney"), cwd=other, status=1
    )
    git("checkout", "--quiet", "HEAD~", cwd=manager)
    assert "past revision" in lesionscore(
        "push", write_package(tmp_path, "breast"), cwd=manager, status=2
    )


def test_init_leaves_a_folder_of_other_results_alone(tmp_path):
    (tmp_path / "results").mkdir()
    assert "already has results" in lesionscore("init", tmp_path, status=2)


def test_an_unmounted_remote_is_not_made_anew(root, tmp_path):
    lesionscore("push", write_package(tmp_path), cwd=root)
    (root / ".storage" / "teams").rename(tmp_path / "away")
    assert "mounted" in lesionscore("push", write_submission(tmp_path / "s"), cwd=root, status=1)
    assert load_params(root).submissions == [] and not (root / ".storage" / "teams").exists()


def test_a_typo_in_a_rule_file_is_not_published(root):
    (root / "rules" / "lung" / "v2.yaml").write_text("format: [")
    assert "not valid YAML" in lesionscore("pull", cwd=root, status=3)
    assert "v2.yaml" not in git("ls-files", cwd=root)


def test_a_threshold_choice_cannot_be_redone_after_a_look(root, tmp_path):
    lesionscore("register", "lung", "--guideline", "1.0", "--test-freeze", "2999-01-01", cwd=root)
    validation, test = (
        write_package(tmp_path, rows=[nodule(case, x)], labels=labels, split=split)
        for case, x, labels, split in (("a", 0, "v1", "validation"), ("b", 1, "v2", "test"))
    )
    own = {"set": "test", "threshold": 0.6, "checkpoint_sha256": "abc"}
    lesionscore(
        "threshold",
        validation,
        write_submission(tmp_path / "early", rows=[mark("a", 0, 0.5)]),
        cwd=root,
    )
    submission = write_submission(tmp_path / "s", **own)
    lesionscore("push", test, submission, "--reason", "another threshold", cwd=root)
    late = write_submission(tmp_path / "late", rows=[mark("a", 0, 0.6)])
    assert "has had a test run" in lesionscore("threshold", validation, late, cwd=root)
    assert departures(Ledger.read(root), api.score(test, submission, bootstrap=0).summary) == [
        ("threshold", {"used": 0.6, "chosen": 0.5, "rule": "max_f1"})
    ]


@pytest.mark.parametrize(
    ("suffix", "status"), [("test-liuzhou", 3), ("柳州测试集", 3), ("latest", 0)]
)
def test_labels_named_test_never_go_to_the_teams(root, tmp_path, suffix, status):
    package = write_package(tmp_path)
    said = lesionscore("push", package.rename(f"{package}_{suffix}"), cwd=root, status=status)
    assert (
        ("every team" in said)
        == (not any((root / ".storage/teams/files").iterdir()))
        == bool(status)
    )


def test_studies_take_a_stored_submission_under_later_labels_and_rules(root, tmp_path):
    submission = write_submission(tmp_path / "s", rows=[mark("a", 0, 0.7), mark("withdrawn")])
    site = site_rules(root / "rules", "lung", {"value: 0.6": "value: 0.5"})
    later = write_package(tmp_path, rows=[nodule("a")], rules="v2", labels="v2", site=site)
    choosing = "threshold", later, submission, "--rule", "max_f1"
    assert "[rule_mismatch]" in lesionscore(*choosing, cwd=root, status=3)
    lesionscore(
        "push",
        write_package(tmp_path, rows=[nodule("a"), nodule("withdrawn")]),
        submission,
        cwd=root,
    )
    assert "threshold: 0.7" in lesionscore(*choosing, cwd=root)
    assert "outcomes would flip" in lesionscore("fragile", later, submission, cwd=root)
