"""A rule file that would give a wrong figure does not load."""

import pytest
from support.commands import edit, lesionscore
from support.files import mark, nodule, site_rules, write_package, write_submission

from lesionscore import api
from lesionscore.tracks.registry import Rulebook

DICE = "dice: {kind: overlap, measure: dice, clause: MET-1}"
EDGE = "- {from: detection, to: dice, miss: zero, clause: MET-1}"


@pytest.fixture
def site(tmp_path):
    api.declare_task("liver", rules=tmp_path / "rules", geometry="mask", hit="iou=0.1")
    return tmp_path / "rules"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("headline: {value: f1}", "headline: {value: sensitivty}", "sensitivity"),
        ("# score:", "score: [{name: all, weight: 1, metrics: [dcie]}]", "dcie"),
        ("# score:", "score: [{name: all, weight: 1, metrics: [fp_per_case]}]", "from 0 to 1"),
        (EDGE, EDGE.replace("detection", "detecton"), "detecton"),
        (EDGE, EDGE.replace("to: dice", "to: dise"), "dise"),
        (EDGE, EDGE.replace("miss: zero", "miss: zero, only: {malignant: true}"), "malignant"),
        (DICE, f"{DICE}\n  nsd: {{kind: overlap}}", "measure"),
        (DICE, f"{DICE}\n  grade: {{kind: binary, metrics: [acuracy]}}", "acuracy"),
        ("limit: 0.1}", "limit: 10}", "at most 1"),
        ("limit: 0.1}", "limit: [0.1, 0.2]}", "tiers"),
        ("pairing: hungarian", "paring: hungarian", "paring"),
        ("binary_cut:", "binary_cutt:", "binary_cut"),
        (DICE, DICE.replace("measure: dice", "measure: nsd"), "one of dice, iou"),
        ("miss: zero, clause", "clause", "one of zero, chance, excluded"),
        ("connectivity: 26", "connectivity: 8", "one of 6, 18, 26"),
        ("number: 10", "number: 4", "10"),
    ],
)
def test_a_slip_is_named(site, old, new, said):
    edit(site / "liver" / "v1.yaml", old, new)
    with pytest.raises(api.Rejected, match=said) as refusal:
        Rulebook(site).track("liver")
    assert "liver/v1.yaml" in str(refusal.value)


def test_an_overlap_attribute_reports_the_measure_that_it_names(site, tmp_path):
    edit(site / "liver" / "v1.yaml", DICE, f"{DICE}\n  rim: {{kind: overlap, measure: iou}}")
    edit(site / "liver" / "v1.yaml", EDGE, f"{EDGE}\n  {EDGE.replace('dice', 'rim')}")
    package = write_package(tmp_path, "liver", [{"blocks": [[0, 4, 0, 4, 0, 4]]}], site=site)
    moved = write_submission(tmp_path / "s", "liver", [{"blocks": [[1, 5, 0, 4, 0, 4]]}])
    values = api.score(package, moved, rules=site, bootstrap=0).values
    assert (values["dice"], values["rim"]) == (0.75, 0.6)


def test_a_metrics_name_follows_its_limit(tmp_path):
    site = site_rules(
        tmp_path / "rules", "lung", {"small_nodule_mm: {value: 10": "small_nodule_mm: {value: 6"}
    )
    lesions = [nodule("a", 0, 5), nodule("a", 50, 8)]
    package = write_package(tmp_path, rows=lesions, rules="v2", site=site)
    submission = write_submission(tmp_path / "s", rows=[mark("a", 0)], rules="v2")
    values = api.score(package, submission, rules=site, bootstrap=0).values
    assert values["cpm_under_6mm"] == 1 and "cpm_under_10mm" not in values


def test_a_version_whose_cases_fail_cannot_be_used(site, tmp_path):
    package = write_package(tmp_path, "liver", [{"blocks": [[0, 4, 0, 4, 0, 4]]}], site=site)
    cases = site / "liver" / "v1.cases.csv"
    edit(cases, "prediction,hit,0,0,0,10,10,10", "prediction,hit,9,0,0,19,10,10")
    said = lesionscore("check", package, "--rules", site, status=3)
    assert "v1.cases.csv" in said and "row 3" in said
    assert "it expects hit, but the rules give false_positive" in said


@pytest.mark.parametrize("name", ["lung", "Liver", "../up", "luna16", "1st", ""])
def test_a_name_that_cannot_be_a_tasks(site, name):
    with pytest.raises(api.WrongUsage, match="cannot name a task"):
        api.declare_task(name, rules=site, geometry="box", hit="iou=0.1")


def test_tasks_take_the_next_free_number_and_are_never_overwritten(site):
    assert api.declare_task("细胞", rules=site, geometry="point", hit="distance=4").number == 11
    with pytest.raises(api.WrongUsage, match="already exists"):
        api.declare_task("liver", rules=site, geometry="box", hit="iou=0.5")


@pytest.mark.parametrize(("name", "measure"), [("tumour_overlap", "dice"), ("nsd", None)])
def test_format_1_had_no_measure(tmp_path, name, measure):
    attribute = f"  {name}: {{kind: overlap, clause: MET-1, status: given}}\n"
    edge = f"  - {{from: detection, to: {name}, miss: zero, clause: MET-1, status: given}}\n"
    added = {"  dice: {kind": attribute + "  dice: {kind", "graph:\n": "graph:\n" + edge}
    rulebook = Rulebook(site_rules(tmp_path, "kidney", added))
    if measure:
        assert rulebook.track("kidney", "v2").rules.attributes[name].measure == measure
    else:
        with pytest.raises(api.Rejected, match="add `measure: dice`"):
            rulebook.track("kidney", "v2")
