"""The public protocols' quirks, and the faults that are not copied."""

import json

import numpy as np
import pytest
from support.files import write_image

from lesionscore import api

BOX = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 40, 40]}


@pytest.mark.parametrize(
    ("detections", "expected"),
    [([BOX | {"score": 0.5}], 1), ([], 0), ({"predictions": [BOX | {"score": 1}]}, 1)],
)
def test_coco_with_annotation_id_0(tmp_path, detections, expected):
    reference = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": [BOX | {"id": 0}]}
    (tmp_path / "r.json").write_text(json.dumps(reference))
    (tmp_path / "d.json").write_text(json.dumps(detections))
    values = api.quick_coco(tmp_path / "r.json", tmp_path / "d.json", bootstrap=5).values
    assert (values["coco_map"], values["coco_map_small"]) == (pytest.approx(expected), None)


def test_luna16s_quirks(tmp_path):
    header = "seriesuid,coordX,coordY,coordZ,"
    marks = [
        "a,2,0,0,0.9",
        "a,55,0,0,0.9",
        "a,104,0,0,0.9",
        "elsewhere,0,0,0,1",
        *(f"b,{x},0,0,{0.5 + (x < 3) / 4}" for x in range(101)),
    ]
    files = {
        "truth": header + "diameter_mm\na,0,0,0,10\na,4,0,0,10\na,50,0,0,10\n",
        "excluded": header + "diameter_mm\na,100,0,0,-1\n",
        "marks": header + "probability\n" + "\n".join(marks) + "\n",
        "series": "a\nb\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    counts = api.quick_luna16(
        tmp_path / "truth",
        tmp_path / "marks",
        excluded=tmp_path / "excluded",
        series=tmp_path / "series",
    ).counts
    expected = {
        "tp": 2,
        "fn": 1,
        "fp": 4,
        "ignored_on_excluded": 1,
        "over_the_cap": 98,
        "outside_the_list": 1,
    }
    assert {name: counts[name] for name in expected} == expected


def test_picai_refuses_a_softmax_volume(tmp_path):
    write_image(tmp_path / "a_label.nii.gz", np.ones((2, 3, 3), np.uint8))
    write_image(tmp_path / "a_detection_map.nii.gz", np.linspace(0.1, 0.9, 18).reshape(2, 3, 3))
    with pytest.raises(api.Rejected, match="softmax"):
        api.quick_picai(tmp_path, tmp_path)


def test_coco_detections_that_number_the_classes_differently(tmp_path):
    for name, classes in (("r", ["mass", "cyst"]), ("d", ["cyst", "mass"])):
        categories = [{"id": number, "name": label} for number, label in enumerate(classes, 1)]
        (tmp_path / f"{name}.json").write_text(
            json.dumps(
                {
                    "images": [{"id": 1}],
                    "categories": categories,
                    "annotations": [BOX | {"score": 1}],
                }
            )
        )
    counts = api.quick_coco(tmp_path / "r.json", tmp_path / "d.json").counts
    assert (counts["tp"], counts["fp"], counts["fn"]) == (0, 1, 1)  # a cyst is no mass
