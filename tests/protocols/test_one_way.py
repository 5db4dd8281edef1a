"""Every `quick` command takes a cases table, and gives outcomes, strata, report and comparison."""

import json

import pytest
from support.commands import lesionscore, read_json
from support.files import painted, write_image, write_package, write_submission

from lesionscore import api

CASES = ["1", "2", "3", "4"]
BLOCK = [2, 6, 2, 6, 2, 6]


def folders(root, found):
    for side, cases in (("reference", CASES), (found, CASES[: len(found)])):
        for case in CASES:
            blocks = [(1, [BLOCK])] if case in cases else []
            write_image(root / side / f"{case}.nii.gz", painted([8, 8, 8], blocks))
    return ["reference", found]


def luna16(root, found):
    header = "seriesuid,coordX,coordY,coordZ"
    (root / "series.csv").write_text("\n".join(CASES))
    (root / "nodules.csv").write_text(
        f"{header},diameter_mm\n" + "".join(f"{c},0,0,0,9\n" for c in CASES)
    )
    marks = "".join(f"{case},0,0,0,0.9\n" for case in CASES[: len(found)])
    (root / f"{found}.csv").write_text(f"{header},probability\n{marks}")
    return ["nodules.csv", f"{found}.csv", "--series", "series.csv"]


def coco(root, found):
    boxes = [{"image_id": int(case), "category_id": 1, "bbox": [0, 0, 9, 9]} for case in CASES]
    dataset = {
        "images": [{"id": int(case)} for case in CASES],
        "categories": [{"id": 1, "name": "mass"}],
        "annotations": [box | {"id": box["image_id"], "area": 81} for box in boxes],
    }
    (root / "reference.json").write_text(json.dumps(dataset))
    (root / f"{found}.json").write_text(
        json.dumps([box | {"score": 0.9} for box in boxes[: len(found)]])
    )
    return ["reference.json", f"{found}.json"]


COMMANDS = {
    "masks": (folders, [], "label_1_dice"),
    "lesions": (folders, ["--hit", "overlap"], "sensitivity"),
    "picai": (folders, [], "ap"),
    "luna16": (luna16, [], "cpm"),
    "coco": (coco, [], "coco_ar100"),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_quick_result_is_a_whole_result(tmp_path, command):
    make, options, metric = COMMANDS[command]
    (tmp_path / "cases.csv").write_text(
        "case_id,patient_id,centre\n1,p,南宁\n2,p,南宁\n3,q,柳州\n4,r,柳州\n", "utf-8"
    )
    # A model's name is as long as the number of cases that it gets right.
    for model in ("ab", "abcd"):
        inputs = make(tmp_path, model)
        lesionscore(
            "quick",
            command,
            *inputs,
            *options,
            "--cases",
            "cases.csv",
            "--out",
            f"out/{model}",
            cwd=tmp_path,
        )
    folder = tmp_path / "out" / "ab"
    strata = read_json(folder / "scores.json")["strata"]["centre"]
    assert {
        name: (part["patients"], part["metrics"][metric]["value"]) for name, part in strata.items()
    } == {"南宁": (1, 1), "柳州": (2, 0)}
    assert (folder / "outcomes").is_dir()
    lesionscore("report", folder)
    assert "柳州" in (folder / "report.html").read_text("utf-8")
    said = lesionscore("compare", "out/abcd", "out/ab", "--metric", metric, "--json", cwd=tmp_path)
    assert json.loads(said)["comparisons"][0]["difference"] == pytest.approx(0.5)


def test_quick_masks_equals_the_masks_track(tmp_path):
    cases = [{"case_id": case, "status": "reviewed"} for case in CASES]
    truth = {f"masks/{case}": {1: [BLOCK], int(case): [[9, 12, 9, 12, 9, 12]]} for case in CASES}
    found = {f"masks/{case}": {1: [[2, 3 + int(case), 2, 6, 2, 6]]} for case in CASES[:3]}
    package = write_package(tmp_path, "masks", cases=cases, maps=truth)
    submission = write_submission(tmp_path / "s", "masks", maps=found)
    packaged = api.score(package, submission, bootstrap=50)
    loose = api.quick_masks(package / "masks", submission / "masks", bootstrap=50)
    assert (
        loose.scores["metrics"] == packaged.scores["metrics"]
        and loose.counts.items() >= packaged.counts.items()
    )
