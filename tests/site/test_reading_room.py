"""A radiologist finds a small lesion on an image of clinical size, and it reaches the labels."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from support.browsing import check_page, sign_in, wait_for
from support.clinical import LESION_HU, write_ct_series
from support.files import mark, nodule, write_image, write_package, write_submission

from lesionscore import api

pytestmark = pytest.mark.slow
CASE = "病例0001"
ON_SCREEN = """async (point) => {
    const { viewer } = await import("/static/review.js");
    const { frame, plane, pixel } = viewer.large;
    const { left, top, width, height } = frame.getBoundingClientRect();
    const centre = viewer.centreOf(plane);
    const along = (axis) => axis.reduce((sum, it, at) => sum + it * (point[at] - centre[at]), 0);
    const [x, y] = [plane.across, plane.down].map((axis) => along(axis) / pixel);
    return [left + width / 2 + x, top + height / 2 + y];
}"""
# The longest run of bright pixels in the row of the screen that goes through a point.
BRIGHT_RUN = """([x, y]) => {
    const canvas = document.querySelector(".large canvas");
    const { left, top } = canvas.getBoundingClientRect();
    const { data } = canvas.getContext("2d").getImageData(0, Math.round(y - top), canvas.width, 1);
    let [first, last] = [Math.round(x - left), Math.round(x - left)];
    const edge = (data[4 * first] + data[4 * (first - 90)]) / 2;
    while (data[4 * (first - 1)] > edge) first--;
    while (data[4 * (last + 1)] > edge) last++;
    return [left + first, left + last + 1];
}"""


class Room:
    def __init__(self, site, new_page):
        self.site, self.new_page, self.reviews = site, new_page, site.repository.reviews
        self.boss = self.signed_in("主任", "zh")

    def signed_in(self, name, language):
        page = self.new_page()
        page.set_viewport_size({"width": 1280, "height": 900})
        sign_in(page, name, self.site.logins[name].password, language)
        return page

    def images(self, track):
        folder = self.site.root / "images" / track / "validation"
        folder.mkdir(parents=True)
        return folder

    def opened(self, package, submission, language):
        """The page of a queue's only reviewer, on its first case."""
        self.site.submit("主任", package)
        self.site.submit("主任", submission, wait=True)
        self.before = self.score()
        self.site.add("医生", "reviewer")
        self.boss.goto("/queues")
        self.boss.check("[name=reviewer]")
        self.boss.click("#new button")
        self.boss.wait_for_selector("#answers")
        self.page = page = self.signed_in("医生", language)
        page.goto("/queues/1")
        check_page(page)
        page.click("#begin")
        self.wait()
        assert CASE not in page.content()
        return page

    def wait(self):
        self.page.wait_for_selector(".large .frame[aria-busy=false]")

    def go_to_slice(self, index):
        self.page.fill(".large figcaption input", str(index))
        self.wait()

    def find(self, point):
        """Zoom in on a lesion. Gives its value, and its two edges as the screen shows them."""
        mouse = self.page.mouse
        mouse.move(*self.page.evaluate(ON_SCREEN, point))
        self.page.keyboard.down("Control")
        for _ in range(11):
            mouse.wheel(0, -100)
        self.page.keyboard.up("Control")
        self.page.wait_for_timeout(300)
        x, y = self.page.evaluate(ON_SCREEN, point)
        mouse.move(x, y)
        value = self.page.inner_text(".large .readout").partition(" · ")[0]
        return value, *self.page.evaluate(BRIGHT_RUN, [x, y]), y

    def drag(self, start, end, button="left"):
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up(button=button)

    def save(self):
        if self.page.locator(".question .label.mark").count():
            self.page.check("#card-0-correct")
        self.page.click("#save")
        self.page.wait_for_selector("#cases")

    def score(self):
        return self.site.repository.result("team/model").summary.metrics["sensitivity"].value

    def published(self):
        self.boss.goto("/queues/1")
        check_page(self.boss)
        self.boss.click("#push")
        self.boss.click("button.grave")
        wait_for(self.boss, "scored")
        assert self.score() != self.before
        (package,) = self.reviews.sets()
        return api.check(self.site.root / package.path).lesions


@pytest.fixture
def room(empty_site, new_page):
    return Room(empty_site, new_page)


def test_a_ct_series(room, tmp_path):
    labelled, planted = (-84.0, 14.0, -240.0), (91.0, -35.0, 0.0)
    write_ct_series(room.images("lung") / CASE, 600, [(labelled, 12), (planted, 5)])
    facts = {"malignant": True, "t_stage": 1, "signs": ["Cavity"], "density": "PartSolid"}
    rows = [nodule(CASE, diameter=12, **facts) | dict(zip("xyz", labelled, strict=True))]
    marks = [mark(CASE) | dict(zip("xyz", planted, strict=True)) | {"z": 1.0, "confidence": 0.9}]
    package = write_package(tmp_path, rows=rows)
    # Two models, so that no place is marked by all of them.
    room.site.submit("主任", package)
    none = write_submission(tmp_path / "none", cases=[{"case_id": CASE}], model="none")
    room.site.submit("主任", none)
    page = room.opened(package, write_submission(tmp_path / "s", rows=marks), "zh")
    assert page.inner_text(".large .place").startswith("101/600") and "12.0" in page.inner_text(
        ".size"
    )
    assert page.input_value("[name=density]") == "PartSolid"
    page.wait_for_selector(".sagittal .frame[aria-busy=false]")
    check_page(page)

    page.check("[value=Lobulation]")
    page.select_option("[name=malignant]", "false")
    assert page.locator("[name=t_stage]").count() == 0
    x, y = page.evaluate(ON_SCREEN, labelled)
    room.drag((x, y), (x + 8, y))
    room.go_to_slice(500)
    value, left, right, y = room.find(planted)
    assert value == f"{LESION_HU} HU"
    page.check("[value=ruler]")
    room.drag((left, y), (right, y))
    assert float(page.text_content("text.ruler").split()[0]) == pytest.approx(5, abs=0.7)
    page.click("#mark")
    room.drag((left, y), (right, y))
    room.drag((300, 400), (400, 400), "right")
    assert float(page.input_value("[name=window]")) > 1500
    page.fill("[name=comment]", "右肺也要看")

    with closing(sqlite3.connect(room.site.root / "site" / "site.sqlite")) as database, database:
        database.execute("DELETE FROM sessions WHERE account = '医生'")
    page.click("#save")
    page.fill("[name=password]", room.site.logins["医生"].password)
    page.fill("[name=name]", "医生")
    page.click("button.main")
    page.wait_for_selector(".finding.found")
    assert page.input_value("[name=comment]") == "右肺也要看"
    room.save()

    old, new = room.published().sort("x").to_dicts()
    assert [new[name] for name in ("x", "y", "z", "diameter_mm")] == pytest.approx(
        [*planted, 5], abs=0.7
    )
    assert old["x"] > labelled[0] + 2 and old.get("attribute.t_stage") is None
    assert old["attribute.signs.Cavity"] and old["attribute.signs.Lobulation"]
    room.boss.goto("/moves/t1-lung/validation/team/model")
    assert "新增病灶：1" in room.boss.inner_text("blockquote")
    room.boss.goto("/results/t1-lung/validation/team/model")
    room.boss.locator(".open").first.click()
    room.boss.wait_for_selector(".large .place:has-text('101/600')")


def test_a_radiograph(room, tmp_path):
    values = np.random.default_rng(0).integers(1000, 1100, (3000, 3000), np.uint16)
    y, x = np.ogrid[:3000, :3000]
    values[np.hypot(x + 0.5 - 2500, y + 0.5 - 2200) * 0.14 < 2.5] = 3001
    values[300:500, 300:500] = 2500
    Image.fromarray(values).save(room.images("chest_xray") / f"{CASE}.png", compress_level=1)
    box = {"case_id": CASE, "x_min": 42, "y_min": 42, "x_max": 70, "y_max": 70, "finding": "Mass"}
    cases = [{"case_id": CASE, "spacing_x": 0.14, "spacing_y": 0.14}]
    package = write_package(tmp_path, "chest_xray", [box], cases=cases)
    small = {"x_min": 347.5, "x_max": 352.5, "y_min": 305.5, "y_max": 310.5, "finding": "Nodule"}
    room.site.submit("主任", package)
    none = write_submission(
        tmp_path / "none", "chest_xray", cases=[{"case_id": CASE}], model="none"
    )
    room.site.submit("主任", none)
    page = room.opened(package, write_submission(tmp_path / "s", "chest_xray", [box | small]), "en")
    check_page(page)
    room.drag(*(page.evaluate(ON_SCREEN, [x, 56, 0]) for x in (70, 80)))
    value, left, right, y = room.find([350, 308, 0])
    assert value == "3001"
    page.click("#mark")
    half = (right - left) / 2
    room.drag((left, y - half), (right, y + half))
    page.click("#save")
    assert "has no Finding" in page.inner_text("#said:visible")
    page.select_option(".found [name=finding]", "Nodule")
    room.save()
    old, new = room.published().sort("x_min").to_dicts()
    assert [new[name] for name in list(small)[:4]] == pytest.approx(
        list(small.values())[:4], abs=0.14
    )
    assert (old["x_min"], old["x_max"]) == pytest.approx((42, 80), abs=0.7)


def test_a_clip_and_its_drawn_mask(room, tmp_path):
    shape, spacing = (215, 802, 1442), (0.1, 0.1, 1)
    clip, labels, found = (np.zeros(shape, np.uint8) for _ in range(3))
    y, x = np.ogrid[:802, :1442]
    labels[10:13, 100:200, 100:220] = 1
    found[180, np.hypot(x - 1200, y - 600) < 25.1] = 1
    clip += 60 + 40 * labels + 141 * found
    write_image(room.images("thyroid") / f"{CASE}.nii", clip, spacing)
    package = write_package(tmp_path, "thyroid", [{"case_id": CASE, "label": 1}], sealed=False)
    write_image(package / "masks" / f"{CASE}.nii.gz", labels, spacing)
    api.seal(package)
    none = write_submission(tmp_path / "none", "thyroid", cases=[{"case_id": CASE}], model="none")
    model = write_submission(
        tmp_path / "s", "thyroid", [{"case_id": CASE, "label": 1, "confidence": 0.9}]
    )
    write_image(model / "masks" / f"{CASE}.nii.gz", found, spacing)
    room.site.submit("主任", package)
    room.site.submit("主任", none)
    page = room.opened(package, model, "en")
    assert page.inner_text(".place") == "frame 12"
    check_page(page)
    page.click("[name=play]")
    page.wait_for_selector(".place:has-text('frame 3')")
    page.click("[name=play]")
    room.go_to_slice(180)
    value, left, right, y = room.find([120, 60, 180])
    assert value == "201"
    page.click("#mark")
    room.drag((left, y), (right, y))
    assert float(page.inner_text(".found .size").split()[0]) == pytest.approx(5.1, abs=0.1)
    room.save()

    check_page(page)
    with page.expect_download() as download:
        page.click("#to-draw a.button")
    shutil.unpack_archive(download.value.path(), tmp_path, "zip")
    (marks,) = tmp_path.glob("queue-*/marks.nii.gz")
    drawn = sitk.ReadImage(marks)
    assert drawn[1200, 600, 180] == 1
    drawn[1200, 600, 180] = 0
    sitk.WriteImage(drawn, marks)
    page.set_input_files("#to-draw [type=file]", marks)
    page.click("#to-draw button")
    page.wait_for_selector("#to-draw .label.tp")
    assert room.published().select("x", "y", "z").row(1) == pytest.approx((120, 60, 180), abs=0.1)
