"""The competition's own prediction files."""

import json

import pytest
from support.commands import lesionscore, new_repository
from support.competition import CHEST_XRAY, LUNG, THYROID
from support.files import GRID, nodule, painted, write_image, write_package

from lesionscore import api
from lesionscore.repository.storage.params import load_params


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(document if isinstance(document, str) else json.dumps(document))


@pytest.mark.needs_whole_product
def test_lung_with_one_unreadable_file(tmp_path):
    truth = nodule(
        "1.2.3",
        malignant=True,
        density="Solid",
        location="LeftUpperLobe/Anterior",
        signs=["Spiculation"],
        t_stage=2,
    )
    package = write_package(tmp_path, rows=[truth, nodule("4.5.6")])
    write(tmp_path / "out/p1/1.2.3/prediction.json", LUNG)
    write(tmp_path / "out/p2/4.5.6/prediction.json", json.dumps(LUNG)[:50])
    result = api.score(package, tmp_path / "out", bootstrap=0)
    assert [result.counts[name] for name in ("tp", "fn", "invalid_cases")] == [1, 1, 1]
    assert [
        result.values[name]
        for name in ("density_accuracy", "location_accuracy", "signs_f1", "t_stage_accuracy")
    ] == [1] * 4
    assert "p2/4.5.6/prediction.json" in result.notes[0]
    root = new_repository(tmp_path / "repository")
    assert "case 4.5.6" in lesionscore(
        "push", package, tmp_path / "out", "--team", "甲队", cwd=root
    )
    assert [entry.result_path for entry in load_params(root).submissions] == [
        "t1-lung/validation/甲队/out"
    ]


@pytest.mark.parametrize(("files", "tp"), [(["n1.nii.gz"], 1), (["n1.nii.gz", "n2.nii.gz"], 0)])
def test_thyroid_masks_must_pair_with_nodules(tmp_path, files, tp):
    blocks = [[2, 9, 2, 9, 0, 30]]
    package = write_package(tmp_path, "thyroid", [{"case_id": "study", "blocks": blocks}])
    write(
        tmp_path / "out/patient/prediction.json",
        THYROID | {"Prediction": THYROID["Prediction"] | {"MaskFiles": files}},
    )
    write_image(tmp_path / "out/patient/n1.nii.gz", painted(GRID["size"], [(1, blocks)]))
    result = api.score(package, tmp_path / "out", bootstrap=0)
    assert (result.counts["tp"], result.counts["invalid_cases"]) == (tp, 1 - tp)
    if tp:
        assert result.outcomes.main.predictions.select(
            "attribute.malignant", "attribute.location.7"
        ).row(0) == pytest.approx((0.9, 0.9))


def test_chest_xray_with_duplicate_pairs(tmp_path):
    truth = {
        "case_id": "007",
        "finding": "Mass",
        "x_min": 0,
        "y_min": 0,
        "x_max": 30,
        "y_max": 30,
        "max_diameter_mm": 30,
    }
    package = write_package(
        tmp_path,
        "chest_xray",
        [truth],
        cases=["007", {"case_id": "008", "duplicate_of": "007"}, "009"],
    )
    write(tmp_path / "out/007.json", CHEST_XRAY)
    write(
        tmp_path / "out/duplicate_pairs.jsonl",
        {"AccessionNumber": "008", "AccessionNumber_dup": "007", "PairProb": 0.6},
    )
    values = api.score(package, tmp_path / "out", bootstrap=0).values
    assert [
        values[name] for name in ("map", "max_diameter_mm_error", "duplicate_score")
    ] == pytest.approx([1, 0.1, 1])


@pytest.mark.parametrize(
    "name",
    [
        "submission.yml",
        "submission.yaml.txt",
        pytest.param("Submission.YAML", marks=pytest.mark.needs_linux),
    ],
)
def test_a_misnamed_manifest_is_not_passed_over(tmp_path, name):
    write(tmp_path / "p1/1.2.3/prediction.json", LUNG)
    write(tmp_path / name, "track: lung\nrules: v1\nteam: a\nmodel: b\nthreshold: 0.99\n")
    with pytest.raises(api.Rejected, match=r"rename it to submission\.yaml"):
        api.check(tmp_path)


@pytest.mark.parametrize(("of_benign", "auc_pr"), [(0.12, 1.0), (0.95, 0.5)])
def test_thyroids_confidence_is_of_malignancy_whatever_the_call(tmp_path, of_benign, auc_pr):
    """A model that gives its confidence in the call is ranked backwards, as the organiser would."""
    blocks, said = [[2, 9, 2, 9, 0, 30]], {"bad": (True, 0.8), "good": (False, of_benign)}
    rows = [
        {"case_id": case, "blocks": blocks, "malignant": call} for case, (call, _) in said.items()
    ]
    package = write_package(tmp_path, "thyroid", rows)
    for case, (call, confidence) in said.items():
        (nodule,) = THYROID["Prediction"]["Nodules"]
        nodules = [nodule | {"Malignancy": {"predicted": call, "confidence": confidence}}]
        document = {"StudyUID": case, "Prediction": THYROID["Prediction"] | {"Nodules": nodules}}
        write(tmp_path / "out" / case / "prediction.json", document)
        write_image(tmp_path / "out" / case / "n1.nii.gz", painted(GRID["size"], [(1, blocks)]))
    assert api.score(package, tmp_path / "out", bootstrap=0).values["malignant_auc_pr"] == auc_pr
