"""Runs the cases in `cases/`."""

import re
from functools import reduce

import pytest
from ruamel.yaml import YAML
from support.commands import ROOT, edit
from support.files import site_rules, write_package, write_submission

from lesionscore import api
from lesionscore.rules.loading import load_rules
from lesionscore.rules.names import BUILT_IN
from lesionscore.scoring.examples.rule_cases import check_cases
from lesionscore.tracks.registry import Rulebook

FILES = {
    path.stem: YAML(typ="safe").load(path)
    for path in sorted((ROOT / "tests" / "cases").glob("*.yaml"))
}
CASES = [
    {"file": stem, "track": file["track"]} | case
    for stem, file in FILES.items()
    for case in file["cases"]
]


def scored(case, folder):
    track, version = case["track"], {"rules": "v2"} if "rules" in case else {}
    site = site_rules(folder / "rules", track, case["rules"]) if version else None
    if "task" in case:
        site = folder / "rules"
        api.declare_task(track, rules=site, **case["task"])
        for old, new in case.get("edits", {}).items():
            edit(site / track / "v1.yaml", old, new)
    package = write_package(
        folder, track, case.get("reference", []), site=site, **version, **case.get("package", {})
    )
    settings = {"grid": case.get("package", {}).get("grid")} | version | case.get("submission", {})
    submission = write_submission(
        folder / "submission", settings.pop("track", track), case.get("predictions", []), **settings
    )
    change = case.get("after_seal", {})
    if "delete" in change:
        (package / change["delete"]).unlink()
    if "write" in change:
        (package / change["write"]).write_text("new")
    package = package.rename(folder / change.get("rename", package.name))
    return api.score(package, submission, bootstrap=case.get("bootstrap", 0), rules=site)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['file']}: {case['name']}")
def test_case(case, tmp_path):
    if "rejected" in case:
        with pytest.raises(api.Rejected) as refusal:
            scored(case, tmp_path)
        assert refusal.value.codes == sorted(case["rejected"])
        return
    result = scored(case, tmp_path)
    assert not set(case.get("absent", [])) & result.values.keys()
    plain = result.counts | result.values | {"flags": result.scores["flags"]}
    found = {
        key: reduce(dict.get, key.split("/"), result.scores) if "/" in key else plain[key]
        for key in case["expect"]
    }
    assert found == {key: pytest.approx(value, abs=1e-6) for key, value in case["expect"].items()}


def test_every_clause_has_a_case():
    shared = set(
        re.findall(
            r"^\| ((?:GEN|MET|SAFE|TOT|TASK)-\d+) ",
            "".join(
                (ROOT / "docs" / page).read_text("utf-8") for page in ("scoring.md", "tasks.md")
            ),
            re.M,
        )
    )
    assert len(shared) == 13 + 23 + 6 + 7 + 8
    clauses = shared.union(*(load_rules(track, "v1").clauses for track in BUILT_IN))
    # MET-22 needs two results. Its cases are in study/test_swaps.py.
    # MET-23 needs a target. Its cases are in laws/test_failing_never_pays.py.
    # TOT-6 and TOT-7 are in inputs/test_strict_layouts.py and laws/test_lost_points.py.
    clauses -= {"MET-22", "MET-23", "TOT-6", "TOT-7"}
    assert {clause for case in CASES for clause in case.get("clauses", [])} == clauses


@pytest.mark.parametrize("track", BUILT_IN)
def test_every_track_has_a_hit_a_false_positive_and_an_invalid_format(track):
    shown = {case.get("shows") for case in CASES if case["track"] == track}
    assert shown >= {"true_positive", "false_positive", "invalid_format"}


@pytest.mark.parametrize("track", BUILT_IN)
def test_a_built_in_tracks_own_cases_hold(track):
    assert check_cases(Rulebook().track(track), ROOT / "rules" / track / "v1.cases.csv") >= 3
