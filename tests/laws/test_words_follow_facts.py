"""Law 6: each generated sentence is true of the tables behind it."""

import pytest
from support.commands import read_json
from support.sentences import check_opening, check_rows

from lesionscore import api
from lesionscore.rules.names import BUILT_IN

pytestmark = pytest.mark.needs_whole_product


@pytest.fixture
def checked(visit, tmp_path):
    def check(result):
        page = visit(api.report(result, tmp_path / "report.html"))
        check_opening(page, result)
        return set() if result.summary.has_findings else check_rows(page, result)

    return check


@pytest.mark.xdist_group("laws")
@pytest.mark.slow
def test_every_sentence_of_the_example(every_track, checked):
    assert every_track.pairs.keys() > set(BUILT_IN)
    reasons = set()
    for pairs in every_track.pairs.values():
        for pair in pairs:
            reasons |= checked(every_track.score(*pair, 100))
    assert {"misnamed", "too_far", "no_prediction", "missing_case", "further_hit"} <= reasons


@pytest.mark.slow
def test_every_sentence_of_luna16(public_data, checked):
    folder = public_data / "luna16"
    marks = read_json(folder / "expected.json")["submissions"]["deeplung_dpn26"]["file"]
    lists = {"excluded": folder / "annotations_excluded.csv", "series": folder / "seriesuids.csv"}
    result = api.quick_luna16(folder / "annotations.csv", folder / marks, **lists, bootstrap=0)
    assert result.counts["missing_cases"] == 0 and "over_the_cap" in checked(result)


@pytest.mark.parametrize("name", ["coco", "cxr_chestxdet", "breast_busi_boxes"])
def test_every_sentence_of_boxes(public_data, checked, name):
    (run,) = read_json(public_data / name / "expected.json")["runs"]
    files = (public_data / name / run[side] for side in ("reference", "detections"))
    assert "no_free_detection" in checked(api.quick_coco(*files, bootstrap=0))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["kits", "multi_lesion", "prostate_lesions", "prostate_zones", "thyroid_tn3k"]
)
def test_every_sentence_of_masks(public_data, checked, name):
    folders = public_data / name / "reference", public_data / name / "prediction"
    checked(api.quick_masks(*folders, bootstrap=100))
    assert "matched" in checked(api.quick_lesions(*folders, hit="iou=0.1", bootstrap=0))


@pytest.mark.slow
def test_every_sentence_of_picai(public_data, checked):
    folder = public_data / "prostate_lesions"
    assert "matched" in checked(api.quick_picai(folder / "reference", folder / "prediction"))
