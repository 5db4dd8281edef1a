import json

import pytest
from support.commands import lesionscore

from lesionscore import api

MODES = {
    "cccwhd": [-10, 20, -100, 4, 6, 8],
    "xyzxyz": [-12, 17, -104, -8, 23, -96],
    "xxyyzz": [-12, -8, 17, 23, -104, -96],
    "xyzwhd": [-12, 17, -104, 4, 6, 8],
}


def imported(folder, images, *options, status=0):
    (folder / "boxes.json").write_text(json.dumps({"training": [], "validation": images}))
    own = ("--track", "nodules", "--rules", "rules", "--out", "out")
    return lesionscore("import", "monai", "boxes.json", *own, *options, cwd=folder, status=status)


@pytest.fixture
def folder(tmp_path):
    api.declare_task("nodules", rules=tmp_path / "rules", geometry="box", hit="iou=0.99")
    images = [
        {"image": "scans/1.2.3.nii.gz", "box": [MODES["cccwhd"]], "label": [0]},
        {"image": "scans/健康.nii.gz", "box": [], "label": []},
    ]
    imported(tmp_path, images, "--reviewed", "--box-mode", "cccwhd")
    return tmp_path


@pytest.mark.parametrize(
    ("box", "options"),
    [
        *((box, ["--box-mode", mode]) for mode, box in MODES.items()),
        ([10, -20, -100, 4, 6, 8], ["--box-mode", "cccwhd", "--ras"]),
    ],
)
def test_every_box_mode_is_the_same_box(folder, box, options):
    found = [{"image": "D:\\ct\\1.2.3.nii.gz", "box": [box], "label": [0], "score": [0.7]}]
    imported(folder, found, "--model", "retina", *options)
    package, submission = (next(folder.glob(f"out/{name}*")) for name in ("t10", "nodules"))
    result = api.score(package, submission, rules=folder / "rules", bootstrap=0)
    assert (result.counts["cases"], result.values["matched_iou"]) == (2, 1)


def test_numbers_that_fit_two_modes_are_not_guessed(folder):
    found = [{"image": "1.2.3.nii.gz", "box": [[1, 2, 3, 4, 5, 6]], "score": [0.7]}]
    assert "give --box-mode" in imported(folder, found, "--model", "retina", status=3)
