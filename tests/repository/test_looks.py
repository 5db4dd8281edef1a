"""HID-2 to HID-4, for teams that push with Git."""

import json
from datetime import date

import pytest
from support.commands import clone, edit, git, lesionscore, scores, shared_repository
from support.files import mark, nodule, write_package, write_submission
from support.teams import run

from lesionscore import api

CASES = [f"c{number}" for number in range(20)]


class Study:
    def __init__(self, folder):
        remotes = "--remote", folder / "teams", "--hidden-remote", folder / "hidden"
        self.folder, self.manager = folder, shared_repository(folder, *remotes)
        package = write_package(folder, rows=list(map(nodule, CASES)), split="test")
        lesionscore("push", package, cwd=self.manager)
        self.team = clone(folder, "alpha")

    def push(self, model, found=15, *options, status=0, by=None, **more):
        folder = self.folder / f"{model}-{found}-{len(more)}"
        if not folder.exists():
            rows = [mark(case, 0 if at < found else 90) for at, case in enumerate(CASES)]
            write_submission(
                folder, **({"rows": rows, "team": "alpha"} | more), model=model, set="test"
            )
        return lesionscore("push", folder, *options, cwd=by or self.team, status=status)

    def forge(self, change):
        """What a team could do with plain Git."""
        lesionscore("pull", cwd=self.team)
        change(self.team)
        git("add", "--all", cwd=self.team)
        git("commit", "--quiet", "-m", "By hand", cwd=self.team)
        git("push", "--quiet", cwd=self.team)

    def statuses(self):
        results = api.Repository(self.manager).run(direct=True)
        return {unit.rpartition("/")[2]: each.status for unit, each in results.items()}


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def test_a_team_has_three_looks_under_any_names_until_a_manager_grants_one(study):
    for number, model in enumerate(("a", "renamed", "again"), 1):
        assert f"look {number} of the 3" in study.push(model)
    assert "used all its 3 looks" in study.push("fourth", 15, "--reason", "please", status=3)
    assert "looks belong to the team" in study.push("fourth", team="alpha2", status=3)
    grant = "grant", "alpha", "--track", "lung", "--reason", "a broken export"
    assert "hidden remote" in lesionscore(*grant, cwd=study.team, status=2)
    assert "has left: 1" in lesionscore(*grant, cwd=study.manager)
    assert "look 4 of the 4" in study.push("fourth")
    assert "look 5 of the 5" in study.push("fifth", 15, "--reason", "agreed", by=study.manager)
    assert set(study.statuses().values()) == {"scored"}


def without_pushes(root):
    for path in root.glob("ledger/*-submission-*.json"):
        path.unlink()


def with_own_grant(root):
    grant = {
        "kind": "grant",
        "format": 3,
        "id": "0000900-grant-0",
        "time": "2027-01-01T00:00:00+00:00",
    }
    grant |= {
        "track": "lung",
        "set": "test",
        "team": "alpha",
        "reason": "",
        "nonce": "0",
        "signature": "0",
    }
    (root / "ledger" / "0000900-grant-0.json").write_text(json.dumps(grant))


def with_more_looks(root):
    edit(root / "params.yaml", "looks: 3", "looks: 30")


@pytest.mark.parametrize("change", [without_pushes, with_own_grant, with_more_looks])
@pytest.mark.slow
def test_the_scoring_clone_keeps_the_limit_whatever_was_pushed(study, change):
    for model in "abc":
        study.push(model)
    run(study.manager)
    study.forge(change)
    study.push("d")
    assert study.statuses() == dict.fromkeys("abc", "scored") | {"d": "rejected"}
    if change is with_more_looks:
        assert "+looks: 30" in lesionscore("settings", "approve", "--yes", cwd=study.manager)
        assert study.statuses()["d"] == "scored"


def test_too_small_a_delivery_uses_no_look(study):
    listed = [{"case_id": case} for case in CASES[:17]]
    assert "under 90%" in study.push("few", rows=[], cases=listed, status=3)
    bad = [mark(case, confidence=87) for case in CASES]
    assert "20 are invalid" in study.push("bad", rows=bad, status=3)
    # Only the labels show that a case has no spacing, or that a listed id is no case of theirs.
    wrong_ids = [{"case_id": f"x{case}"} for case in CASES]
    study.push("other", rows=[], cases=wrong_ids)
    assert study.statuses() == {"other": "rejected"}
    assert "look 1 of the 3" in study.push("good")


def test_the_scoring_clone_counts_what_only_the_labels_show(study, tmp_path):
    rows = [{"case_id": case, "blocks": [[1, 9, 1, 9, 1, 9]]} for case in CASES[:10]]
    lesionscore("push", write_package(tmp_path, "kidney", rows, split="test"), cwd=study.manager)
    study.push("far", track="kidney", rows=rows, grid={"origin": [900, 0, 0]})
    assert study.statuses() == {"far": "rejected"}
    assert "look 1 of the 3" in study.push("near", track="kidney", rows=rows)


@pytest.mark.slow
def test_the_latest_look_stands(study):
    unit = "t1-lung/test/alpha/m"
    study.push("m", 18)
    run(study.manager)
    first = git("rev-parse", "HEAD", cwd=study.manager)
    study.push("m", 12)
    run(study.manager)
    assert "the latest look stands" in study.push("m", 18, "--reason", "it was better", status=3)
    study.forge(lambda root: git("checkout", first, "--", "params.yaml", "teams", cwd=root))
    assert study.statuses() == {"m": "rejected"}
    study.forge(lambda root: git("checkout", "HEAD~2", "--", "params.yaml", "teams", cwd=root))
    study.push("m", 18, "--reason", "the second was the wrong file", by=study.manager)
    run(study.manager)
    assert scores(study.manager, unit)["metrics"]["sensitivity"]["value"] == 0.9


def test_a_team_gets_the_verdicts_and_nothing_else_of_the_labels(study):
    repository = api.Repository(study.manager)
    targets = ["sensitivity>=0.4", "sensitivity>=0.9"]
    repository.register("lung", guideline="1.0", test_freeze=date(2999, 1, 1), targets=targets)
    study.push("m", 15, "--reason", "it has no threshold")
    run(study.manager)
    lesionscore("pull", cwd=study.team)
    verdicts = json.loads(lesionscore("targets", "alpha/m", "--json", cwd=study.team))
    assert [(each["status"], each["value"]) for each in verdicts] == [
        ("met", 0.75),
        ("not met", 0.75),
    ]
    assert not list(study.team.glob("results/plots/*/*/test/**/*.csv"))
    (pushed,) = study.team.glob("ledger/*-package-*.json")
    assert json.loads(pushed.read_bytes())["figures"]["lesions"] == 0
    assert "were reproduced" in lesionscore("reproduce", "HEAD", cwd=study.manager)


def test_the_policy_still_compares_test_labels_with_their_last_version(study, tmp_path):
    fewer = write_package(tmp_path, rows=[nodule("c0")], cases=CASES, split="test", labels="v2")
    assert "lesions_ratio" in lesionscore("push", fewer, cwd=study.manager, status=3)


@pytest.mark.slow
def test_a_manager_goes_back_and_forth_between_looks(study):
    for found in (10, 15):
        study.push("m", found)
        study.statuses()
    for found in (10, 15):
        study.push("m", found, "--reason", "as agreed", by=study.manager)
        (result,) = api.Repository(study.manager).run(direct=True).values()
        assert result.values["sensitivity"] == found / 20


def test_a_teams_clone_states_no_count_that_it_cannot_know(study):
    said = study.push("m")
    assert "cannot see the test set" in said and "0 are missing" not in said


def test_predictions_for_one_patient_release_no_figure(study):
    said = study.push("m", by=study.manager, rows=[mark("c0")])
    assert "19 of the cases have no row" in said and "It will get no figure" in said
    (result,) = api.Repository(study.manager).run(direct=True).values()
    assert result.is_scored and not result.metrics
    assert "nfiles" not in (study.manager / "hidden" / "packages.dvc").read_text()


@pytest.mark.slow
def test_an_erasure_does_not_give_the_patients_labels_away(study):
    study.push("m")
    manager = api.Repository(study.manager)
    (before,) = manager.run(direct=True).values()
    for case in ("c0", "c19"):
        manager.erase(case=case, reason="asked")
        for _ in range(2):
            (after,) = manager.run(direct=True).values()
            assert (after.metrics, after.counts) == (before.metrics, before.counts)
    assert "before_erasure" in after.flags
    assert manager.result("alpha/m").values["sensitivity"] == pytest.approx(14 / 18)
    assert manager.reproduce("HEAD").holds
    assert "already current" in study.push("m")
