"""A row's sentences and picture give the true cause of its outcome."""

import json

import numpy as np
import pytest
from support.files import write_image, write_package, write_submission
from support.pages import open_first

from lesionscore import api
from lesionscore.language import Words
from lesionscore.report.metric_titles import title_of

pytestmark = pytest.mark.needs_whole_product


@pytest.fixture
def first_row(visit, tmp_path):
    def opened(result):
        page = visit(api.report(result, tmp_path / "report.html"))
        open_first(page)
        return page

    return opened


def test_a_near_miss_in_luna16_gives_its_distance(first_row, tmp_path):
    header = "seriesuid,coordX,coordY,coordZ"
    (tmp_path / "a.csv").write_text(f"{header},diameter_mm\n1.1,0,0,0,6\n")
    (tmp_path / "r.csv").write_text(f"{header},probability\n1.1,0,0,3.5,0.99996\n")
    (tmp_path / "s.csv").write_text("1.1\n")
    files = (tmp_path / name for name in ("a.csv", "r.csv"))
    page = first_row(
        api.quick_luna16(*files, series=tmp_path / "s.csv", excluded=None, bootstrap=0)
    )
    assert "3.50 mm apart, beyond the limit of 3 mm" in page.inner_text("dialog")
    assert "0.999960" in page.inner_text("#lesions")


@pytest.mark.parametrize(
    ("x", "category", "said"),
    [(4, 1, "IoU is 0.429, which is under the limit"), (0, 2, "“mass”, and the prediction “cyst”")],
)
def test_a_miss_in_coco_names_the_box_that_it_overlaps(first_row, tmp_path, x, category, said):
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10], "area": 100}
    classes = [{"id": 1, "name": "mass"}, {"id": 2, "name": "cyst"}]
    truth = {"images": [{"id": 1}], "annotations": [box], "categories": classes}
    found = [
        box | {"bbox": [at, 0, 10, 10], "category_id": category, "score": 0.5} for at in (9, x)
    ]
    for name, content in (("truth", truth), ("found", found)):
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    page = first_row(api.quick_coco(tmp_path / "truth.json", tmp_path / "found.json", bootstrap=0))
    assert said in page.inner_text("dialog")
    assert "Misses of the commonest kind: 1 of 1" in page.inner_text("body")


def test_the_centre_that_decides_is_drawn(first_row, tmp_path):
    ring = np.zeros((5, 15, 15), np.uint8)
    ring[1:4, 2:13, 2:13] = 1
    ring[:, 4:11, 4:11] = 0
    for side in "rp":
        write_image(tmp_path / side / "a.nii.gz", ring)
    page = first_row(api.quick_lesions(tmp_path / "r", tmp_path / "p", hit="inside", bootstrap=0))
    assert "lies outside the reference" in page.inner_text("dialog")
    assert page.locator(".view.axial .mark.prediction").count() == 1


def test_a_box_is_the_partner_of_a_polygon(first_row, tmp_path):
    polygon = {"polygon": [[0, 0], [20, 0], [20, 20], [0, 18]]}
    box = {"x_min": 0, "x_max": 20, "y_min": 0, "y_max": 20}
    sides = (
        write_package(tmp_path, "breast", [polygon]),
        write_submission(tmp_path / "s", "breast", [box]),
    )
    page = first_row(api.score(*sides))
    assert page.locator("dialog .prediction.partner").count()


def test_a_picture_saved_with_niftis_identity_has_no_sides(first_row, tmp_path):
    for side in "rp":
        direction = np.diag([-1.0, -1, 1]).ravel()
        write_image(tmp_path / side / "a.nii.gz", np.ones((1, 6, 6), np.uint8), direction=direction)
    page = first_row(api.quick_masks(tmp_path / "r", tmp_path / "p", bootstrap=0))
    assert page.locator(".view.image").count() == 1


def test_a_users_label_takes_no_meaning_from_a_track():
    titles = [
        title_of(f"label_{name}_dice", None, Words("en")) for name in ("bone", "liver_lesion")
    ]
    assert titles == ["bone: Dice", "liver lesion: Dice"]
