"""A row's sentences and picture give the true cause of its outcome."""

import json

import numpy as np
import pytest
from support.files import mark, nodule, write_image, write_package, write_submission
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


@pytest.mark.parametrize(
    ("marks", "said"),
    [
        (["0,0,3,0.9"], "3.00 mm apart, which is the limit itself"),
        (["0,0,1,0.1", *(f"{x},50,0,0.5" for x in range(100))], "within the limit was dropped"),
    ],
)
def test_a_mark_on_luna16s_radius_or_past_its_cap(first_row, tmp_path, marks, said):
    header = "seriesuid,coordX,coordY,coordZ"
    (tmp_path / "a.csv").write_text(f"{header},diameter_mm\n1.1,0,0,0,6\n")
    (tmp_path / "r.csv").write_text("\n1.1,".join([f"{header},probability", *marks]))
    (tmp_path / "s.csv").write_text("1.1\n1.2\n")
    files = (tmp_path / name for name in ("a.csv", "r.csv"))
    page = first_row(
        api.quick_luna16(*files, series=tmp_path / "s.csv", excluded=None, bootstrap=0)
    )
    assert said in page.inner_text("dialog") and "nothing valid" not in page.inner_text("header")


def test_an_unrelated_box_neither_explains_a_miss_nor_hides_a_near_one(first_row, tmp_path):
    def box(finding, x):
        return {"finding": finding, "x_min": x, "y_min": 0, "x_max": x + 20, "y_max": 20}

    package = write_package(tmp_path, "chest_xray", [box("Mass", 0), box("Cardiomegaly", 1)])
    marks = [box("Cardiomegaly", 1), box("Mass", 12), box("Nodule", 99)]
    page = first_row(api.score(package, write_submission(tmp_path / "s", "chest_xray", marks)))
    said = page.inner_text("dialog")
    assert "IoU is 0.250, which is under" in said and "calls it" not in said


def test_a_penalty_is_never_shown_as_a_measured_distance(first_row, tmp_path):
    organ = np.zeros((4, 30, 40), np.uint8)
    organ[1:3, 5:15, 5:15] = 1
    for case in range(6):
        write_image(tmp_path / "reference" / f"{case}.nii.gz", organ)
        write_image(
            tmp_path / "prediction" / f"{case}.nii.gz", np.roll(organ, 1, axis=1) * (case > 0)
        )
    result = api.quick_masks(tmp_path / "reference", tmp_path / "prediction", workers=1)
    page = first_row(result)
    assert "50.2 (penalty)" in page.inner_text("dialog")
    assert "penalties for empty masks. Without them: 1.000." in page.inner_text(".tiles")
    api.paper(result, tmp_path / "paper")
    table = (tmp_path / "paper" / "table.md").read_text("utf-8")
    assert "| Penalties | Mean without them |" in table and "| 1 | 1.00 |\n" in table
    assert "is a penalty" in (tmp_path / "paper/figures/distribution_hd95_mm.svg").read_text(
        "utf-8"
    )


def test_the_shareable_form_calls_no_subgroup_lowest_after_hiding_one(visit, tmp_path):
    centres = ["tiny"] * 2 + ["small"] * 6 + ["weak"] * 10 + ["good"] * 20
    cases = [{"case_id": f"c{at}", "centre": centre} for at, centre in enumerate(centres)]
    package = write_package(tmp_path, rows=[nodule(case["case_id"]) for case in cases], cases=cases)
    marks = [mark(f"c{at}") for at in (2, 8, 9, 10, *range(18, 38))]
    result = api.score(package, write_submission(tmp_path / "s", rows=marks), bootstrap=0)
    said = visit(api.report(result, tmp_path / "shared.html", shareable=True)).inner_text("body")
    assert "Of the subgroups that are shown, Sensitivity is lowest in “Centre weak”" in said
    assert "no patient can be singled out: 2." in said and "Centre small" not in said


@pytest.mark.parametrize("off", [{"x_min": 90, "x_max": 99}, {"frame": 31}])
def test_bone_boxes_beyond_their_image_get_a_notice_and_no_image(visit, tmp_path, off):
    lesions, box = (
        [{"blocks": [[1, 9, 1, 9, 1, 9]]}],
        {"frame": 3, "x_min": 1, "y_min": 1, "x_max": 9, "y_max": 9},
    )
    package = write_package(tmp_path, "prostate", lesions, bone=[box | off])
    result = api.score(package, write_submission(tmp_path / "s", "prostate", lesions), bootstrap=0)
    write_image(
        tmp_path / "images" / "a.nii.gz", np.arange(43200, dtype=np.int32).reshape(30, 36, 40)
    )
    page = visit(api.report(result, tmp_path / "report.html", images=tmp_path / "images"))
    assert "its bone boxes are shown without it" in page.locator("details.notice").text_content()
    assert page.evaluate("Object.keys(IMAGES.get('a'))") == ["lesion"]
