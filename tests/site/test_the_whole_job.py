"""From an empty repository to a scored model and corrected labels, with a browser alone."""

import shutil

import numpy as np
import pytest
from openpyxl import Workbook
from support import browsing
from support.browsing import add_team, answer, press, send_labels, send_predictions, sign_in
from support.files import write_image
from support.firefox import firefox_page

from lesionscore import api

pytestmark = pytest.mark.slow
CASES = [f"病例{number:02}" for number in range(12)]
REASON = "第二位医师复核后修正"


@pytest.fixture
def page(request, empty_site, tmp_path):
    if request.param == "chromium":
        yield request.getfixturevalue("new_page")()
    elif not shutil.which("firefox-esr"):
        pytest.skip("firefox-esr is not installed")
    else:
        with firefox_page(empty_site.url, tmp_path / "firefox") as opened:
            yield opened


def write_sheet(path, *rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def write_cases(folder):
    rows = ([case, f"患者{at}", "东院" if at % 2 else "西院"] for at, case in enumerate(CASES))
    return write_sheet(folder / "病例表.xlsx", ["检查号", "姓名", "医院"], *rows)


def write_masks(folder, shifts):
    for case, shift in shifts.items():
        voxels = np.zeros((12, 40, 40), np.uint8)
        voxels[3:9, 10:22, 10 + shift : 22 + shift] = 1
        write_image(folder / f"{case}.nii.gz", voxels, spacing=(0.8, 0.8, 2.5))
    return folder


def has_no_names(site):
    stored = (path for path in site.root.rglob("*") if path.is_file() and path.suffix != ".xlsx")
    return not any("患者3".encode() in path.read_bytes() for path in stored)


def check_every_page(page, set_address):
    for address in ("/tracks", set_address, "/leaderboard", "/history", "/compare", "/uploads"):
        page.goto(address)
        browsing.check_page(page)


@pytest.mark.parametrize(
    ("page", "language"), [("chromium", "zh"), ("firefox", "en")], indirect=["page"]
)
def test_with_a_folder_of_masks(empty_site, page, language, tmp_path):
    site, cases = empty_site, write_cases(tmp_path)
    labels = write_masks(tmp_path / "标注", dict.fromkeys(CASES, 0))
    marks = write_masks(tmp_path / "预测", dict.fromkeys(CASES[1:], 3))
    sign_in(page, "主任", site.logins["主任"].password, language)
    browsing.check_page(page)
    password = add_team(page, "甲组")
    send_labels(page, labels, "masks", "validation", "unclear", cases=cases)
    browsing.check_page(page)
    answer(page, {}, "confirm")
    page.fill("[name='map:1']", "肝脏")
    answer(page, {}, "confirm")
    page.wait_for_selector(".view canvas")
    assert "肝脏" in page.inner_text("#drawn") and "12" in page.inner_text("#counts")
    browsing.check_page(page)
    assert not site.repository.status()
    press(page, "#confirm button", "scored")

    sign_in(page, "甲组", password, language)
    send_predictions(page, marks, "masks/validation", "模型一", "confirm")
    page.wait_for_selector(".view canvas")
    assert CASES[0] in page.inner_text("main > .notice")
    browsing.check_page(page)
    press(page, "#confirm button", "scored")
    upload = page.url.removeprefix(site.url)
    first = api.quick_masks(labels, marks, bootstrap=0).values["mean_dice"]
    assert page.inner_text("#score b") == f"{first:.3f}"
    browsing.check_page(page)

    sign_in(page, "主任", site.logins["主任"].password, language)
    write_masks(labels, {CASES[5]: 3})
    send_labels(page, labels, "masks", "validation", "confirm", cases=cases, reason=REASON)
    assert [case for case in CASES if case in page.inner_text("#changes")] == [CASES[5]]
    browsing.check_page(page)
    press(page, "#confirm button", "scored")

    sign_in(page, "甲组", password, language)
    page.goto(upload)
    second = api.quick_masks(labels, marks, bootstrap=0).values["mean_dice"]
    assert second > first and all(f"{v:.3f}" in page.inner_text("#score") for v in (first, second))
    page.click("#why")
    assert page.inner_text("blockquote") == REASON
    assert f"+{second - first:.3f}" in page.inner_text("#parts")
    assert [case for case in CASES if case in page.inner_text("#masks")] == [CASES[5]]
    browsing.check_page(page)
    check_every_page(page, "/tracks/masks/validation")
    assert set(site.repository.result("甲组/模型一").summary.strata["centre"]) == {"东院", "西院"}
    assert has_no_names(site)


def write_nodules(path, places):
    header = [
        "检查号",
        "姓名",
        "X坐标(mm)",
        "Y坐标(mm)",
        "Z坐标(mm)",
        "直径(mm)",
        "结节类型",
        "征象",
    ]
    rows = [
        [case, f"患者{at}", x, 40 + at, -90, 8, "磨玻璃结节" if at % 2 else "实性", "分叶征、毛刺"]
        for at, (case, x) in enumerate(places.items())
    ]
    return write_sheet(path, ["肺结节标注表"], header, *rows)


@pytest.mark.parametrize(
    ("page", "language"), [("chromium", "en"), ("firefox", "zh")], indirect=["page"]
)
def test_with_a_spreadsheet_in_chinese(empty_site, page, language, tmp_path):
    site, cases = empty_site, write_cases(tmp_path)
    places = {case: 30 + 7 * at for at, case in enumerate(CASES[:10])}
    # The model is right but for one nodule. It writes RAS, and Excel has saved it as GBK.
    found = places | {CASES[4]: 150}
    lines = [f"{case},{-x},{-40 - at},-90,0.9\n" for at, (case, x) in enumerate(found.items())]
    marks = tmp_path / "结果.csv"
    marks.write_text("".join(["病例号,x,y,z,概率\n", *lines]), "gbk")

    sign_in(page, "主任", site.logins["主任"].password, language)
    password = add_team(page, "甲组")
    labels = write_nodules(tmp_path / "结节.xlsx", places)
    send_labels(page, labels, "lung", "validation", "unclear", cases=cases)
    browsing.check_page(page)
    answer(page, {"coordinates": "lps"}, "confirm")
    page.wait_for_selector(".view canvas")
    browsing.check_page(page)
    press(page, "#confirm button", "scored")

    sign_in(page, "甲组", password, language)
    send_predictions(page, marks, "lung/validation", "模型一", "unclear")
    browsing.check_page(page)
    answer(page, {}, "unclear")
    answer(page, {"coordinates": "lps"}, "unclear")
    assert "RAS" in page.inner_text("#problems")
    browsing.check_page(page)
    answer(page, {"coordinates": "ras"}, "confirm")
    browsing.check_page(page)
    press(page, "#confirm button", "scored")
    upload = page.url.removeprefix(site.url)
    assert site.repository.result("甲组/模型一").counts["tp"] == 9
    send_predictions(page, marks, "lung/validation", "模型二", "confirm")
    press(page, "#cancel", "cancelled")

    sign_in(page, "主任", site.logins["主任"].password, language)
    send_labels(
        page,
        write_nodules(labels, found),
        "lung",
        "validation",
        "confirm",
        cases=cases,
        reason=REASON,
    )
    assert [case for case in CASES if case in page.inner_text("#changes")] == [CASES[4]]
    press(page, "#confirm button", "scored")

    sign_in(page, "甲组", password, language)
    page.goto(upload)
    page.click("#why")
    assert page.inner_text("blockquote") == REASON
    assert [case for case in CASES if case in page.inner_text("#lesions")] == [CASES[4]]
    browsing.check_page(page)
    check_every_page(page, "/tracks/lung/validation")
    result = site.repository.result("甲组/模型一")
    assert (result.counts["tp"], result.counts["cases"]) == (10, 12)
    assert result.outcomes.main.reference["attribute.density"].value_counts().height == 2
    assert has_no_names(site)
