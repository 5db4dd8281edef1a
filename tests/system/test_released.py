"""What an earlier release stored opens whole, and gives the figures that it recorded."""

import json
import re
import sqlite3
from contextlib import closing

import openpyxl
import pytest
from support.commands import lesionscore, read_json
from support.released import cloned, logins, unpacked
from support.site import Site
from support.teams import files_holding

from lesionscore import api
from lesionscore.api.hosting import Hosting

SAMPLES = ["own", pytest.param("larger", marks=[pytest.mark.released_sample, pytest.mark.slow])]
RELEASES = ["0.1.0", "0.2.0"]
KEPT = ("value", "n", "threshold")  # MET-11 has changed every interval


def figures(root):
    """Every count and value of a repository's whole results, by a path of names."""
    found = {}
    for folder in ("results", "details", "hidden/details"):  # Git's may leave groups out
        for path in (root / folder).glob("*/*/*/*/scores.json"):
            scores, result = read_json(path), path.parent.relative_to(root / folder).as_posix()
            found |= {(result, "counts", name): n for name, n in scores["counts"].items()}
            panels = {"all": scores["metrics"]}
            for column, strata in scores["strata"].items():
                panels |= {f"{column} {value}": part["metrics"] for value, part in strata.items()}
            for panel, metrics in panels.items():
                for name, each in metrics.items():
                    found |= {(result, panel, name, key): each[key] for key in KEPT if key in each}
    return found


def is_redefined_in_2(result, panel, name, *_):
    """The lines of the changelog that the samples meet."""
    is_voxel_share = "t0-masks" in result and name.endswith(("_sensitivity", "_ppv"))
    is_by_size = panel.startswith("size") and (name in ("ppv", "f1") or "t0-masks" in result)
    return is_voxel_share or is_by_size or name == "clipped_cases"


def is_redefined_in_3(result, panel, name, *_):
    is_autopet_mean = "autopet" in result and name in ("dice", "false_negative_ml")
    return is_autopet_mean or name in ("missing_cases", "fn_undelivered")


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_released_repository_keeps_its_figures(name, release, tmp_path):
    root = cloned(name, tmp_path, release)
    recorded, entries = figures(root), set(root.glob("ledger/*.json"))
    past = {entry["rev"] for entry in json.loads(lesionscore("history", "--json", cwd=root))}
    lesionscore("pull", cwd=root)
    lesionscore("report", cwd=root)
    assert "awaiting" not in lesionscore("status", cwd=root)

    said = lesionscore("upgrade", cwd=root)
    tested = {f"{path.parent.name}/{path.name}" for path in root.glob("results/*/test*")}
    assert tested and set(re.findall(r"(\S+): exposed to", said)) == tested
    assert "remote: teams." in next(root.glob("teams/*.dvc")).read_text("utf-8")
    lesionscore("run", "--direct", cwd=root)
    again = figures(root)
    recorded = {
        key: value
        for key, value in recorded.items()
        if not is_redefined_in_3(*key) and not (release == "0.1.0" and is_redefined_in_2(*key))
    }
    assert len(recorded) > 400 and {key: again.get(key, "absent") for key in recorded} == recorded
    added = [read_json(path) for path in set(root.glob("ledger/*.json")) - entries]
    assert {entry["track"] for entry in added if entry.get("changed")} <= {"masks", "autopet"}
    assert len(past) >= 2
    for revision in past:
        assert "were reproduced" in lesionscore("reproduce", revision, cwd=root)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.slow
def test_the_accounts_upload_and_review_of_a_released_site_go_on(name, tmp_path):
    root = cloned(name, tmp_path, "0.2.0")
    lesionscore("upgrade", cwd=root)
    lesionscore("run", "--direct", cwd=root)
    with closing(sqlite3.connect(root / "site" / "site.sqlite")) as database:
        stored = [json.loads(row[0]) for row in database.execute("SELECT record FROM answers")]
    site = Site(root)
    site.logins = logins(root.parent)
    (upload,) = Hosting(site.repository).uploads.find("scored")
    with site:
        for person in site.logins:
            assert site.signed_in(person).answer.status_code == 303
        seen = site.client("beta").get(f"/api/uploads/{upload.id}").json()
        assert seen["state"] == "scored"
        assert site.signed_in("beta").get(f"/uploads/{upload.id}").status_code == 200
        assert site.signed_in("third").get("/queues/1", follow_redirects=True).status_code == 200

    reviews = site.repository.reviews
    book = openpyxl.load_workbook(root.parent / "first.xlsx")
    book.worksheets[0]["F2"] = "Correct"
    book.save(tmp_path / "answered.xlsx")
    assert reviews.read_workbook(1, "first", tmp_path / "answered.xlsx", print) == 1
    review = reviews.get(1)
    (disputed,) = [item.number for item in review.items if review.disputed(item)]
    kept = {(it.number, each.reviewer, each.time) for it in review.items for each in it.standing}
    assert len(stored) > 2 and {(it["item"], it["reviewer"], it["time"]) for it in stored} <= kept
    reviews.answer(1, disputed, "third", {"answer": "not_a_lesion"})
    draft, changes = reviews.draft(1, tmp_path / "next")
    assert len(changes) >= 2
    api.seal(draft, rules=root / "rules")
    assert "Pushed" in lesionscore("push", draft, "--reason", "reviewed", cwd=root)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", SAMPLES)
def test_released_results_open(name, release, tmp_path):
    results = unpacked(name, tmp_path, release) / "results"
    for folder in results.iterdir():
        lesionscore("report", folder)
        first = next(iter(read_json(folder / "scores.json")["metrics"].values()))
        assert f"{first['value']:.3f}" in (folder / "report.html").read_text("utf-8")

    models = ("baseline", "improved")
    if name == "own":
        models = ("first-validation", "second-validation")
    said = lesionscore(
        "compare", *(results / model for model in models), "--metric", "cpm", "--json"
    )
    values = [read_json(results / model / "scores.json")["metrics"]["cpm"] for model in models]
    difference = json.loads(said)["comparisons"][0]["difference"]
    assert difference == pytest.approx(values[0]["value"] - values[1]["value"])


@pytest.mark.parametrize("release", RELEASES)
def test_a_case_is_erased_from_what_the_release_stored(release, tmp_path):
    root = cloned("own", tmp_path, release)
    repository, first = api.Repository(root), api.Repository(root).history()[0].rev
    repository.pull()
    case = api.check(next(root.glob("data/t5-*/packages/*"))).cases["case_id"][0]
    repository.erase(case=case, track="prostate", reason="asked")
    repository.pull()
    assert not files_holding(case, root / "data" / "t5-prostate")
    assert files_holding(case, root / "data" / "t1-lung") and not repository.verify().damaged
    results = repository.reproduce(first).results
    assert {bool(result.differences) for result in results} == {True, False}
    assert all("asked" in cause for result in results for cause in result.differences)
