"""Our figures against those that other scorers gave on public data."""

import polars as pl
import pytest
from support.commands import read_json

from lesionscore import api

DEEPMIND = {
    "hd95": "surface_hd95_mm",
    "assd_area_weighted": "surface_assd_mm",
    "surface_dice": "surface_dice",
}
KITS_TOLERANCES = {
    "kidney_and_mass": 1.0330772532390826,
    "mass": 1.1328796488598762,
    "tumor": 1.1498198361434828,
}
MEDPY = {
    "dice": "dice",
    "iou": "iou",
    "sensitivity": "sensitivity",
    "ppv": "ppv",
    "hd": "hd_mm",
    "hd95": "hd95_mm",
    "assd": "assd_mm",
}


@pytest.mark.parametrize(
    ("name", "groups"),
    [
        (
            "kits",
            {
                "kidney_and_mass": [1, 2, 3],
                "mass": [2, 3],
                "tumor": [2],
                "label_1": [1],
                "label_3": [3],
            },
        ),
        ("prostate_zones", {"whole_gland": [1, 2], "peripheral_zone": [1], "transition_zone": [2]}),
        ("prostate_lesions", {"all": [1, 2, 3, 4, 5]}),
        ("thyroid_tn3k", {"all": [1]}),
    ],
)
def test_every_case_equals_medpy_and_surface_distance(public_data, name, groups):
    folder = public_data / name
    result = api.quick_masks(
        folder / "reference",
        folder / "prediction",
        groups=groups,
        bootstrap=0,
        metrics=list(DEEPMIND.values()),
        tolerances=KITS_TOLERANCES if name == "kits" else {},
    )
    assert result.tables["cases"]["action"].unique().to_list() == ["unchanged"]
    rows = result.tables["cases"].rows_by_key(["case_id", "label"], named=True, unique=True)
    for case, recorded in read_json(folder / "expected.json")["cases"].items():
        for region, values in recorded.get("regions", {"all": recorded}).items():
            assert rows[case, region]["empty"] == values.get("empty")
            if "empty" not in values:
                expected = {MEDPY[key]: values["medpy"][key] for key in MEDPY}
                expected["hd95_directed_mm"] = values["from_medpy_distances"][
                    "hd95_max_of_directed"
                ]
                theirs = values["surface_distance"]
                expected |= {ours: theirs[key] for key, ours in DEEPMIND.items()}
                assert {key: rows[case, region][key] for key in expected} == pytest.approx(
                    expected, rel=1e-6
                )


def test_luna16_equals_the_official_script(public_data):
    folder = public_data / "luna16"
    recorded = read_json(folder / "expected.json")["submissions"]["deeplung_dpn26"]
    result = api.quick_luna16(
        folder / "annotations.csv",
        folder / recorded["file"],
        excluded=folder / "annotations_excluded.csv",
        series=folder / "seriesuids.csv",
    )
    counts = ("tp", "fp", "fn", "ignored_on_excluded", "ignored_double_detections")
    assert [result.counts[name] for name in counts] == [
        recorded["cap_100"][name] for name in counts
    ]
    assert result.values["cpm"] == pytest.approx(recorded["cap_100"]["cpm_interpolated"], abs=1e-9)
    levels = [
        figure
        for name, figure in result.scores["metrics"].items()
        if name.startswith("sensitivity_at")
    ]
    for ours, theirs in (("ci_low", "lower"), ("ci_high", "upper")):
        assert [figure[ours] for figure in levels] == pytest.approx(
            recorded["bootstrap"][theirs], abs=0.006
        )


@pytest.mark.parametrize("name", ["coco", "cxr_chestxdet", "breast_busi_boxes"])
def test_coco_equals_pycocotools(public_data, name):
    (run,) = read_json(public_data / name / "expected.json")["runs"]
    result = api.quick_coco(
        public_data / name / run["reference"], public_data / name / run["detections"], bootstrap=20
    )
    assert list(result.values.values())[:12] == pytest.approx(
        [None if value == -1 else value for value in run["stats"].values()], abs=1e-9
    )
    assert {key: result.counts[key] for key in run["counts_iou50"]} == run["counts_iou50"]


@pytest.mark.parametrize(
    ("name", "sides"),
    [("picai_eval_maps", ("", "")), ("prostate_lesions", ("reference", "prediction"))],
)
def test_picai_equals_picai_eval(public_data, name, sides):
    recorded = read_json(public_data / name / "expected.json")
    recorded = recorded.get("picai_eval", recorded)
    result = api.quick_picai(*(public_data / name / side for side in sides), bootstrap=20)
    assert [result.values[key] for key in ("ap", "auroc", "picai_score")] == pytest.approx(
        [recorded[key] for key in ("AP", "auroc", "score")], abs=1e-9
    )
    assert [result.counts[key] for key in ("tp", "fp", "fn")] == [
        recorded[key] for key in ("tp", "fp", "fn")
    ]
    found = (
        result.tables["matches"].filter(pl.col("outcome") == "tp", side="reference")["iou"].sort()
    )
    assert found.to_list() == pytest.approx(
        sorted(row[2] for rows in recorded["lesion_results"].values() for row in rows if row[2])
    )


def test_quick_lesions_equals_picai_eval(public_data):
    folder = public_data / "prostate_lesions"
    recorded = read_json(folder / "expected.json")["picai_eval"]
    sides = folder / "reference", folder / "prediction"
    result = api.quick_lesions(*sides, hit="iou=0.1", extra_hits="ignore", bootstrap=0)
    assert all(result.counts[name] == recorded[name] for name in ("tp", "fp", "fn"))
    assert result.values["case_auc"] == recorded["auroc"]
