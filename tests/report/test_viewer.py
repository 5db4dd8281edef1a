"""The viewer, in a real browser."""

import json
import locale

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation
from support.commands import lesionscore
from support.files import mark, nodule, write_image, write_package, write_submission
from support.pages import open_first, tinted, view_pixels

from lesionscore import api
from lesionscore.errors import Unusable
from lesionscore.formats.scans import read_scan

pytestmark = pytest.mark.needs_whole_product
DIRECTIONS = {
    "LPS": np.eye(3),
    "RAS": np.diag([-1.0, -1, 1]),
    "LAS": np.diag([1.0, -1, 1]),
    "slice first": np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]]),
    "oblique": Rotation.from_euler("xz", [20, 30], degrees=True).as_matrix(),
}


def phantom(folder, direction):
    """A bright block. The model adds a part on the patient's left, and one towards the head."""
    index = np.stack(np.indices((56,) * 3)[::-1], axis=-1) - 27.5
    x, y, z = np.moveaxis(0.75 * index @ direction.T, -1, 0)

    def box(*ends):
        return np.all(
            [(low < v) & (v < high) for v, (low, high) in zip((x, y, z), ends, strict=True)], 0
        )

    reference = box((-12, 0), (-9, 3), (-9, 3))
    prediction = reference | box((0, 12), (-9, -3), (-9, -3)) | box((-6, 0), (-9, -3), (3, 12))
    image = 100 * reference + 200 * box((-18, 18), (9, 15), (-18, 18))
    origin = -0.75 * 27.5 * direction.sum(axis=1)
    for name, array in (("r", reference), ("p", prediction), ("images", image)):
        path = folder / name / "病例.nii.gz"
        write_image(
            path, array.astype(np.uint8), [0.75] * 3, origin.tolist(), direction.ravel().tolist()
        )
    return folder


def reported(folder, *options, kind=("masks",)):
    lesionscore("quick", *kind, "r", "p", "--out", "out", "--bootstrap", 0, cwd=folder)
    lesionscore("report", "out", *options, cwd=folder)
    return folder / "out" / "report.html"


def middle(where):
    """Of some pixels, as (right, down)."""
    return np.argwhere(where).mean(axis=0)[::-1]


def test_every_axis_order_gives_the_same_views(visit, tmp_path):
    seen = {}
    for name, direction in DIRECTIONS.items():
        page = visit(reported(phantom(tmp_path / name, direction), "--images", "images"))
        open_first(page)
        sides = page.locator(".side").all_inner_texts()
        assert "".join(sides) == "RLAP" + "RLSI" + "APSI"
        # Each file opens on one of several slices with the same error.
        page.evaluate("viewer.cursor = [-3.4, -6.4, -6.4]; viewer.width = 37")
        page.evaluate("viewer.middle = [0.01, 0.01, 0.01]")  # no pixel lies between two voxels
        page.evaluate("viewer.setWindow([100, 200])")
        seen[name] = [view_pixels(page, view) for view in ("axial", "coronal", "sagittal")]
        axial, coronal, sagittal = seen[name]
        blue, orange = tinted(axial)
        assert middle(orange)[0] > middle(blue)[0] + 50  # the patient's left is on the right
        assert middle(axial.min(axis=2) > 200)[1] > 250  # the back is at the bottom
        blue, orange = tinted(sagittal)
        assert (middle(orange) < middle(blue) - [5, 40]).all()  # the head is up, the front left
        assert tinted(coronal)[1].any()
    for name, views in seen.items():
        for view, expected in zip(views, seen["LPS"], strict=True):
            differs = np.abs(view - expected).max(axis=2) > 60
            assert differs.mean() < (0.06 if name == "oblique" else 0.004), name


def test_a_mask_opens_on_its_largest_error_or_its_farthest(visit, tmp_path):
    reference = np.zeros((40, 30, 30), np.uint8)
    reference[5:12, 5:20, 5:20] = 1
    prediction = reference.copy()
    prediction[9, 5:20, 5:12] = 0
    prediction[35, 25, 25] = 1
    write_image(tmp_path / "r" / "a.nii.gz", reference, [1, 1, 2])
    write_image(tmp_path / "p" / "a.nii.gz", prediction, [1, 1, 2])
    page = visit(reported(tmp_path))
    open_first(page)
    assert page.inner_text(".axial .place") == "z = 18.0 mm"
    assert tinted(view_pixels(page, "axial"))[0].sum() > 1000
    page.focus(".axial .frame")
    page.keyboard.press("ArrowUp")
    assert page.inner_text(".axial .place") == "z = 20.0 mm"
    page.keyboard.press("Escape")
    page.click("th >> text=Hausdorff")
    open_first(page)
    assert page.inner_text(".axial .place") == "z = 70.0 mm"
    assert tinted(view_pixels(page, "axial"))[1].any()


@pytest.fixture
def lung(tmp_path):
    rows = [nodule("a", diameter=7), nodule("b", diameter=20), nodule("=c")]
    marks = [mark("a", x=150), mark("b", confidence=0.6), mark("=c", confidence=87)]
    package = write_package(tmp_path, rows=rows)
    api.score(package, write_submission(tmp_path / "s", rows=marks), bootstrap=0).write(
        tmp_path / "o"
    )
    return api.report(tmp_path / "o", tmp_path / "report.html")


def test_the_address_holds_the_filters_and_the_open_row(visit, lung):
    page = visit(lung)
    page.fill("[name=under]", "8")
    assert page.locator(".listing .label").all_inner_texts()[:2] == ["Missed", "False positive"]
    assert "no size" in page.inner_text(".sizeless")
    page.select_option("[name=outcome]", "fn")
    page.click("nav >> text=All metrics")
    page.focus(".open")
    page.keyboard.press("Enter")
    page.wait_for_selector("dialog[open]")
    page.reload()
    page.wait_for_selector("dialog[open]")
    # A far mark neither shrinks the lesion nor lends it a confidence.
    assert "150.00 mm apart" in page.inner_text("#facts") and "0.8" not in page.inner_text("#facts")
    assert page.evaluate("import('lesionscore/browser.js').then((it) => it.viewer.width)") < 20
    page.keyboard.press("Enter")
    page.wait_for_timeout(200)
    assert page.locator("dialog[open]").count() == 0
    assert page.evaluate("document.activeElement.className") == "open"
    for _ in range(3):
        page.go_back()
    assert page.input_value("[name=outcome]") == "" and page.input_value("[name=under]") == "8"
    assert page.inner_text(".shown") == "1–4 / 4"


def test_sorting_downloading_and_an_invalid_case(visit, lung):
    page = visit(lung)
    page.select_option("[name=side]", "reference")
    page.click("th >> text=Size")
    page.click("th >> text=Size")
    assert page.locator(".open").all_inner_texts() == ["b", "=c", "a"]
    with page.expect_download() as download:
        page.click(".download")
    lines = download.value.path().read_text("utf-8-sig").splitlines()
    assert [line.split(",")[0] for line in lines] == ["case_id", '"b"', '"\'=c"', '"a"']
    page.locator(".open").nth(1).click()
    page.wait_for_selector("dialog[open]")
    assert "confidence" in page.inner_text("#facts") and "87" in page.inner_text("#facts")


def test_html_in_an_id_stays_text(visit, tmp_path):
    case = "</script><img src=x onerror=alert(1)>"
    cases = [{"case_id": case, "centre": "<b>张三"}]
    package = write_package(tmp_path, rows=[nodule(case)], cases=cases)
    result = api.score(package, write_submission(tmp_path / "s", rows=[mark(case)]), bootstrap=10)
    page = visit(api.report(result, tmp_path / "report.html"))
    open_first(page)
    assert page.inner_text("#case-title").startswith(case)
    assert "<b>张三" in page.inner_text("#subgroups") and page.locator("img").count() == 0


def chest(folder, scale=1, name="Mass"):
    """Two cases, with a bright patch under each box. Only that of `b` is near the edge."""
    boxes = [
        {"case_id": case, "finding": "Mass", "x_min": x, "y_min": 10, "x_max": x + 10, "y_max": 20}
        for case, x in (("a", 10), ("b", 45))
    ]
    cases = [{"case_id": case, "spacing_x": 0.5, "spacing_y": 0.25} for case in "ab"]
    package = write_package(folder, "chest_xray", boxes, cases=cases)
    marks = write_submission(folder / "s", "chest_xray", [box | {"finding": name} for box in boxes])
    api.score(package, marks, bootstrap=0).write(folder / "out")
    (folder / "images").mkdir()
    for box in boxes:
        picture = np.zeros((160, 120), np.uint8)
        picture[40:80, 2 * box["x_min"] : 2 * box["x_max"]] = 200
        Image.fromarray(picture[::scale, ::scale]).save(folder / "images" / f"{box['case_id']}.png")


def test_a_box_lies_on_its_patch_and_a_misnamed_one_gives_both_names(visit, tmp_path):
    chest(tmp_path, name="Nodule")
    assert "Used 2 of the 2" in lesionscore("report", "out", "--images", "images", cwd=tmp_path)
    page = visit(tmp_path / "out" / "report.html")
    open_first(page)
    assert "calls it “Mass”, and the prediction “Nodule”" in page.inner_text("#facts")
    assert "100 mm²" in page.inner_text("#facts")
    bright = view_pixels(page, "image")[..., 0] > 128
    side = 384 * 10 / page.evaluate("viewer.width")
    assert np.allclose(middle(bright), 191.5, atol=1.5)
    assert bright.sum() == pytest.approx(side**2, rel=0.1)


def test_half_size_pictures_are_refused(tmp_path):
    chest(tmp_path, scale=2)
    said = lesionscore("report", "out", "--images", "images", cwd=tmp_path, status=3)
    assert "b.png" in said and "lies beyond it" in said and "a.png" in said

    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 1}
    images = [{"id": 1, "width": 120, "height": 160}]
    coco = {"images": images, "categories": [{"id": 1}], "annotations": [box]}
    (tmp_path / "r.json").write_text(json.dumps(coco))
    (tmp_path / "images" / "a.png").rename(tmp_path / "images" / "1.png")
    lesionscore("quick", "coco", "r.json", "r.json", "--out", "coco", cwd=tmp_path)
    said = lesionscore("report", "coco", "--images", "images", cwd=tmp_path, status=3)
    assert "it is 60x80x1, but the case is 120x160x1" in said


def write_series(folder, image, tilt=0):
    folder.mkdir(parents=True)
    own_locale, writer = locale.setlocale(locale.LC_ALL), sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for z in range(image.GetDepth()):
        one = image[:, :, z]
        position = "\\".join(
            map(str, image.TransformContinuousIndexToPhysicalPoint((0, tilt * z, z)))
        )
        tags = {"0008|0060": "CT", "0020|000e": "1.2.3.4", "0020|0032": position}
        for tag, value in (tags | {"0020|0037": "1\\0\\0\\0\\1\\0"}).items():
            one.SetMetaData(tag, value)
        writer.SetFileName(str(folder / f"{(7 * z) % 30}.dcm"))
        writer.Execute(one)
    locale.setlocale(locale.LC_ALL, own_locale)  # GDCM's writer leaves the C locale behind


def test_dicom_and_mhd_and_errors_get_their_images_first(visit, tmp_path, monkeypatch):
    values = np.full((30, 40, 40), -900, np.int16)
    values[13:18, 18:23, 18:23] = 50
    image = sitk.GetImageFromArray(values)
    image.SetOrigin((-20, -20, -15))
    write_series(tmp_path / "images" / "missed", image)
    for case in ("false", "found", "ignored"):
        sitk.WriteImage(image, tmp_path / "images" / f"{case}.mhd")
    rows = [nodule("found"), nodule("ignored", ignore=True), nodule("missed")]
    cases = [{"case_id": case} for case in ("false", "found", "ignored", "missed")]
    marks = write_submission(tmp_path / "s", rows=[mark("found"), mark("false")])
    result = api.score(write_package(tmp_path, rows=rows, cases=cases), marks, bootstrap=0)
    monkeypatch.setattr("lesionscore.report.cases.images.MOST_ROWS", 2)
    page = visit(api.report(result, tmp_path / "report.html", images=tmp_path / "images"))
    assert sorted(page.evaluate("[...IMAGES.keys()]")) == ["false", "missed"]
    open_first(page)
    for view in ("axial", "coronal", "sagittal"):
        assert np.allclose(middle(view_pixels(page, view)[..., 0] > 190), 191.5, atol=2)


def test_unfitting_images_are_named_beside_the_others(visit, tmp_path):
    mask = np.ones((30, 8, 8), np.uint8)
    for case in ("fits", "gap", "half"):
        for side in "rp":
            write_image(tmp_path / side / f"{case}.nii.gz", mask)
    write_image(tmp_path / "images" / "fits.nrrd", mask)
    write_image(tmp_path / "images" / "half.nii.gz", mask[::2, ::2, ::2])
    write_series(tmp_path / "images" / "gap", sitk.GetImageFromArray(mask.astype(np.int16)))
    (tmp_path / "images" / "gap" / "7.dcm").unlink()
    text = visit(reported(tmp_path, "--images", "images")).text_content("#regions")
    assert "1 of 3" in text and "not evenly spaced" in text and "does not cover" in text


def test_a_box_of_another_class_is_not_called_too_far(visit, tmp_path):
    head = "case_id,class,x_min,y_min,x_max,y_max"
    (tmp_path / "r.csv").write_text(f"{head}\na,cyst,0,0,9,9\nb,mass,0,0,9,9\n")
    (tmp_path / "p.csv").write_text(f"{head}\na,mass,0,0,9,9\n")
    options = "--hit", "iou=0.3", "--classes", "--out", "out", "--bootstrap", 0
    lesionscore("quick", "lesions", "r.csv", "p.csv", *options, cwd=tmp_path)
    page = visit(api.report(tmp_path / "out", tmp_path / "report.html"))
    assert "under another name" in page.inner_text("#outcomes")
    assert "have no value" in page.inner_text(".opening")


def test_a_series_with_a_tilted_gantry_is_not_drawn(tmp_path):
    write_series(tmp_path / "head", sitk.Image(8, 8, 30, sitk.sitkInt16), tilt=0.3)
    with pytest.raises(Unusable, match="tilted gantry"):
        read_scan(tmp_path / "head")
