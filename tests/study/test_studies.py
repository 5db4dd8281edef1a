"""compare, diff, fragile, agreement and threshold."""

import json
import shutil

import pytest
from support.commands import lesionscore
from support.files import mark, nodule, site_rules, write_package, write_submission

from lesionscore import api
from lesionscore.study.changes import changed_lesions

CASES = [f"c{number}" for number in range(40)]


def answer(*arguments):
    return json.loads(lesionscore(*arguments, "--json"))


def test_compare_tells_a_real_difference_from_noise(tmp_path):
    package = write_package(tmp_path, rows=[nodule(case) for case in CASES])
    for model, found in {"good": CASES[:34], "alike": CASES[7:], "poor": CASES[:12]}.items():
        submission = write_submission(
            tmp_path / "in" / model, rows=[mark(case) for case in found], model=model
        )
        api.score(package, submission, bootstrap=0).write(tmp_path / model)
    found = answer("compare", tmp_path / "good", tmp_path / "alike", tmp_path / "poor")
    assert [row["verdict"] for row in found["comparisons"]] == [
        "not distinguishable",
        "team/good is better",
        "team/alike is better",
    ]
    assert found["comparisons"][1]["difference"] == pytest.approx(22 / 40)
    assert [row["keeps_rank"] > 0.99 for row in found["ranking"]] == [False, False, True]
    assert "not distinguishable" in lesionscore(
        "compare", tmp_path / "good", tmp_path / "alike", "--metric", "all"
    )
    site = site_rules(tmp_path / "rules", "lung", {"value: 0.6": "value: 0.5"})
    other = write_package(tmp_path, rows=[nodule(case) for case in CASES], rules="v2", site=site)
    api.score(
        other, write_submission(tmp_path / "in" / "v2", rules="v2"), bootstrap=0, rules=site
    ).write(tmp_path / "v2")
    assert "in its rules" in lesionscore("compare", tmp_path / "good", tmp_path / "v2", status=3)


def test_diff_follows_lesions_that_were_numbered_anew(tmp_path):
    def numbered(make, places):
        return [make("a", x, lesion_id=str(number)) for number, x in enumerate(places, 1)]

    packages = [
        write_package(tmp_path, rows=numbered(nodule, places), labels=labels)
        for labels, places in (("v1", (0, 50, 100, 150)), ("v2", (50, 100, 150)))
    ]
    submissions = [
        write_submission(tmp_path / name, rows=numbered(mark, places))
        for name, places in (("old", (100, 300)), ("new", (300, 100, 150)))
    ]
    results = {
        frozenset(mix): api.score(
            packages["labels" in mix], submissions["submission" in mix], bootstrap=0
        )
        for mix in ((), ("labels",), ("submission",), ("labels", "submission"))
    }
    assert [
        (row.side, row.earlier_id, row.lesion_id, row.before, row.after, row.due_to)
        for row in changed_lesions(results, ["labels", "submission"])
    ] == [
        ("reference", "1", "1", "fn", "absent", ["labels"]),
        ("reference", "4", "3", "fn", "tp", ["submission"]),
        ("prediction", None, "3", "absent", "tp", ["submission"]),
    ]


def test_moving_a_fragile_nodule_flips_it(tmp_path):
    truth = [nodule("safe"), nodule("near", density="Solid"), nodule("just_missed"), nodule("far")]
    marks = [
        mark("safe", 1),
        mark("near", 5.5, density="Solid"),
        mark("just_missed", 6.8),
        mark("far", 9),
    ]
    submission = write_submission(tmp_path / "s", rows=marks)
    listed = answer("fragile", write_package(tmp_path, rows=truth), submission)["lesions"]
    assert {row["case_id"]: (row["becomes"], row["downstream"]) for row in listed} == {
        "near": ("fn", "density: zero"),
        "just_missed": ("tp", ""),
    }
    for number, row in enumerate(listed, 2):
        moved = [
            lesion | {"x": row["move_x"]} if lesion["case_id"] == row["case_id"] else lesion
            for lesion in truth
        ]
        matches = api.score(
            write_package(tmp_path, rows=moved, labels=f"v{number}"), submission, bootstrap=0
        ).tables["matches"]
        assert (
            matches.filter(case_id=row["case_id"], side="reference")["outcome"].item()
            == row["becomes"]
        )


def test_a_fragile_mask_and_an_assumption_that_turns_the_ranking(tmp_path):
    cube, tenth = [[5, 15, 5, 15, 5, 15]], [[13, 23, 5, 15, 5, 15]]
    package = write_package(
        tmp_path, "prostate", [{"case_id": case, "blocks": cube} for case in "abc"]
    )
    loose = write_submission(
        tmp_path / "loose",
        "prostate",
        [{"case_id": case, "blocks": tenth} for case in "ab"],
        model="loose",
    )
    exact = write_submission(tmp_path / "exact", "prostate", [{"blocks": cube}], model="exact")
    found = answer("fragile", package, loose, exact)
    assert [(row["model"], row["case_id"], row["move_x"]) for row in found["lesions"]] == [
        ("team/loose", "a", -1),
        ("team/loose", "b", -1),
    ]
    top = found["assumptions"][0]
    assert (top["varied"], top["to"], top["ranking_changes"], top["changes"]["team/exact"]) == (
        "hit_iou",
        "0.125",
        True,
        0,
    )


def test_agreement_uses_the_tracks_matching_and_a_reader_is_no_reference(tmp_path):
    small, large = (
        {"blocks": [[1, 3, 1, 3, 1, 3]], "shape": "saccular"},
        {"blocks": [[20, 28, 20, 28, 20, 28]], "shape": "saccular"},
    )
    package = write_package(tmp_path, "aneurysm", [large], sealed=False)
    for name, rows in {"甲": [large], "乙": [small, large | {"shape": "fusiform"}]}.items():
        shutil.move(
            write_package(tmp_path / name, "aneurysm", rows, sealed=False),
            package / "readers" / name,
        )
    api.seal(package)
    pair = answer("agreement", package)[0]
    assert (pair["first"], pair["counts"]) == (
        "乙",
        {"cases": 1, "both": 1, "only_first": 1, "only_second": 0},
    )
    assert [pair["metrics"][name]["value"] for name in ("matched_dice", "shape_agreement")] == [
        1,
        0,
    ]
    assert "never the reference" in lesionscore("check", package / "readers" / "甲", status=3)


@pytest.mark.parametrize(
    ("rule", "expected"), [("max_f1", 0.7), ("fp_per_case=0", 0.9), ("sensitivity=1", 0.1)]
)
def test_threshold_follows_its_rule(tmp_path, rule, expected):
    marks = [
        mark("a", 0, 0.9),
        mark("a", 50, 0.8),
        mark("b", 0, 0.7),
        *(mark("b", 20 * n, 0.5) for n in range(1, 5)),
        mark("c", 0, 0.1),
    ]
    package, submission = (
        write_package(tmp_path, rows=[nodule(case) for case in "abc"]),
        write_submission(tmp_path / "s", rows=marks),
    )
    assert answer("threshold", package, submission, "--rule", rule)["threshold"] == expected
    hidden = write_package(
        tmp_path, rows=[nodule(case) for case in "abc"], labels="v2", split="test"
    )
    assert "test package" in lesionscore("threshold", hidden, submission, "--rule", rule, status=3)
