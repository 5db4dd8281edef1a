"""What release 0.1.0 stored opens whole, and gives the figures that it recorded."""

import json

import pytest
from support.commands import lesionscore, read_json
from support.released import cloned, unpacked
from support.teams import files_holding

from lesionscore import api

SAMPLES = ["own", pytest.param("larger", marks=[pytest.mark.released_sample, pytest.mark.slow])]
KEPT = ("value", "n", "threshold")  # MET-11 has changed every interval


def figures(root):
    """Every count, value and interval of a repository's results, by a path of names."""
    found = {}
    for path in root.glob("results/*/*/*/*/scores.json"):
        scores, result = read_json(path), path.parent.relative_to(root).as_posix()
        found |= {(result, "counts", name): count for name, count in scores["counts"].items()}
        panels = {"all": scores["metrics"]}
        for column, strata in scores["strata"].items():
            panels |= {f"{column} {value}": part["metrics"] for value, part in strata.items()}
        for panel, metrics in panels.items():
            for name, figure in metrics.items():
                found |= {(result, panel, name, key): figure[key] for key in KEPT if key in figure}
    return found


def is_redefined(result, panel, name, *_):
    """The lines of the changelog that the samples meet."""
    is_voxel_share = "t0-masks" in result and name.endswith(("_sensitivity", "_ppv"))
    is_by_size = panel.startswith("size") and (name in ("ppv", "f1") or "t0-masks" in result)
    return is_voxel_share or is_by_size or name == "clipped_cases"


@pytest.mark.parametrize("name", SAMPLES)
def test_a_released_repository_keeps_its_figures(name, tmp_path):
    root = cloned(name, tmp_path)
    recorded, entries = figures(root), set(root.glob("ledger/*.json"))
    past = {entry["rev"] for entry in json.loads(lesionscore("history", "--json", cwd=root))}
    lesionscore("pull", cwd=root)
    lesionscore("report", cwd=root)
    assert "awaiting" not in lesionscore("status", cwd=root)

    lesionscore("upgrade", cwd=root)
    assert "remote: teams." in next(root.glob("teams/*.dvc")).read_text("utf-8")
    lesionscore("run", "--direct", cwd=root)
    again = figures(root)
    recorded = {key: value for key, value in recorded.items() if not is_redefined(*key)}
    assert len(recorded) > 400 and {key: again.get(key, "absent") for key in recorded} == recorded
    added = [read_json(path) for path in set(root.glob("ledger/*.json")) - entries]
    assert not any(entry.get("changed") for entry in added if entry.get("track") != "masks")
    assert len(past) == 2
    for revision in past:
        assert "were reproduced" in lesionscore("reproduce", revision, cwd=root)


@pytest.mark.parametrize("name", SAMPLES)
def test_released_results_open(name, tmp_path):
    results = unpacked(name, tmp_path) / "results"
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


def test_a_case_is_erased_from_what_the_release_stored(tmp_path):
    root = cloned("own", tmp_path)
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
