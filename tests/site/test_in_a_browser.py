"""From upload to leaderboard, and from a disputed lesion to a moved score."""

import shutil

import numpy as np
import pytest
from support.commands import new_repository
from support.files import mark, nodule, write_image, write_package, write_submission
from support.pages import cut_off, english_in, view_pixels
from support.site import Site

from lesionscore import api

pytestmark = pytest.mark.slow
CASES = [f"病例{number}" for number in range(6)]
PATIENCE_MS = 180_000


@pytest.fixture
def people(browser, tmp_path):
    """The site, and a way to sign someone in. A request to another address fails the test."""
    site, faults = Site(new_repository(tmp_path / "study")), []
    site.add("boss", "manager")

    def signed_in(name, password=None, locale="en"):
        page = browser.new_context(locale=locale, base_url=site.url).new_page()
        page.set_default_timeout(PATIENCE_MS)
        own = site.url, "data:", "blob:"
        page.on(
            "request", lambda request: request.url.startswith(own) or faults.append(request.url)
        )
        page.on(
            "console",
            lambda message: "Content Security" in message.text and faults.append(message.text),
        )
        page.on("pageerror", faults.append)
        page.goto("/")
        page.fill("[name=name]", name)
        page.fill("[name=password]", password or site.logins[name].password)
        page.click("button.main")
        page.wait_for_selector("[action='/sign-out']")
        return page

    with site:
        yield site, signed_in
    assert faults == []


def upload(page, path, state):
    page.goto("/uploads")
    page.set_input_files("[name=zip]" if path.is_file() else "[name=folder]", path)
    page.click("button.main")
    page.wait_for_selector(f"#state[data-state={state}]")


def shown_score(page):
    page.goto("/leaderboard")
    return float(page.inner_text(".board .value"))


def check_pages(page, *addresses):
    page.set_viewport_size({"width": 390, "height": 800})
    for address in addresses or [None]:
        assert address is None or page.goto(address).ok
        assert (cut_off(page), english_in(page)) == ([], []), address


def test_from_upload_to_leaderboard_to_review_to_a_moved_score(people, tmp_path):
    site, signed_in = people
    boss, chinese_boss = signed_in("boss"), signed_in("boss", locale="zh-CN")
    every = "/leaderboard", "/compare", "/history", "/meeting", "/uploads", "/queues", "/accounts"
    check_pages(chinese_boss, *every)
    boss.goto("/accounts")
    boss.fill("#new [name=name]", "<b>x")
    boss.click("#new button")
    assert "'<b>x' cannot be a name" in boss.inner_text("[role=alert]")
    boss.goto("/accounts")
    boss.fill("#new [name=name]", "甲组")
    boss.click("#new button")
    team = signed_in("甲组", boss.inner_text("#password"), "zh-CN")

    upload(boss, write_package(tmp_path, rows=[nodule(case) for case in CASES]), "scored")
    wrong = write_submission(tmp_path / "wrong", rows=[mark("nobody")], team="甲组")
    upload(team, wrong, "rejected")
    assert team.locator("#problems td").all_inner_texts()[:3] == ["lesions.json", "1", "nobody"]
    check_pages(team)
    good = write_submission(
        tmp_path / "提交",
        rows=[mark(case) for case in CASES[1:]],
        cases=[{"case_id": case} for case in CASES],
        team="甲组",
    )
    upload(team, tmp_path / shutil.make_archive(str(good), "zip", good), "scored")
    check_pages(team)
    before = shown_score(team)
    team.click(".board a")
    team.wait_for_selector(f"#lesions tbody :text('{CASES[0]}')")

    image = np.zeros((21, 21, 21), np.int16)
    image[8:13, 8:13, 8:13] = 100
    folder = site.root / "images" / "lung" / "validation"
    write_image(folder / f"{CASES[0]}.nii.gz", image, origin=(-10, -10, -10))
    for name in ("li", "wang", "zhao"):
        site.add(name, "reviewer")
    boss.goto("/queues")
    for box in boss.locator("[name=reviewer]").all():
        box.check()
    with boss.expect_navigation():
        boss.click("#new button")
    assert boss.locator("#answers tr").count() == 2

    for name, verdict, waiting in (
        ("li", "not_a_lesion", 2),
        ("wang", "correct", 2),
        ("zhao", "not_a_lesion", 1),
    ):
        page = signed_in(name, locale="zh-CN")
        page.goto("/queues/1")
        page.click("#begin")
        for _ in range(waiting):
            page.wait_for_selector(".frame")
            is_disputed = CASES[0] in page.inner_text("h1")
            assert (view_pixels(page, "axial")[192, 192, 0] > 150) == is_disputed
            check_pages(page)
            page.check("[value=missed_lesion]")
            page.click(".view.axial .frame", position={"x": 30, "y": 30})
            assert float(page.input_value("[name=x]")) < 0
            assert page.locator(".view.axial .mark.prediction").count() == 1
            page.check(f"[value={verdict if is_disputed else 'correct'}]")
            with page.expect_navigation():
                page.click("#answer button")
        assert page.locator("#begin").count() == 0

    boss.reload()
    assert "Removed" in boss.inner_text("#changes") and "wang: Correct" in boss.inner_text(
        "#answers"
    )
    check_pages(chinese_boss, "/queues/1")
    boss.click("#push")
    boss.wait_for_selector("#state[data-state=scored]")
    assert shown_score(boss) > before and "labels-v2" in boss.inner_text("main")
    check_pages(chinese_boss, *every, "/queues/1", "/account")
    boss.goto("/api/docs")
    boss.wait_for_selector("[data-path='/api/results']")


def test_plain_labels_and_predictions_of_a_hidden_set(people, public_data, tmp_path):
    site, signed_in = people
    site.add("alpha", "team")
    labels, masks = (public_data / "prostate_lesions" / s for s in ("reference", "prediction"))
    cases = [path.name.removesuffix(".nii.gz") for path in sorted(labels.iterdir())]
    table = tmp_path / "病例.csv"
    table.write_text("case_id,centre\n" + "".join(f"{case},北\n" for case in cases), "utf-8")

    def send(page, folder, state, set_name="test"):
        page.set_input_files("[name=folder]", folder)
        page.select_option("[name=track]", "masks")
        page.fill("[name=set]", set_name)
        page.click("button.main")
        page.wait_for_selector(f"#state[data-state={state}]")

    boss, team = signed_in("boss"), signed_in("alpha", locale="zh-CN")
    for set_name, state in (("", "rejected"), ("test", "scored")):
        boss.goto("/uploads")
        boss.check("[name=reviewed]")
        boss.set_input_files("[name=cases]", table)
        send(boss, labels, state, set_name)
    team.goto("/uploads")
    send(team, masks, "confirm")
    assert not any(case in team.content() for case in cases)
    team.click("button.main")
    team.wait_for_selector("#state[data-state=scored]")
    whole = site.repository.result("alpha/prediction")
    assert whole.values == api.quick_masks(labels, masks, bootstrap=0).values
    assert set(whole.summary.strata["centre"]) == {"北"}


def test_a_slip_is_mended_in_the_page(people, tmp_path):
    site, signed_in = people
    site.add("alpha", "team")
    rows = [nodule(case, x=30 + 20 * at) for at, case in enumerate(CASES)]
    site.repository.push(write_package(tmp_path, rows=rows))
    lines = "".join(f"{row['case_id']},{-row['x']},0,0,90%\n" for row in rows)
    (tmp_path / "结果.csv").write_text(f"case_id,x,y,z,score\n{lines}", "utf-8")
    team = signed_in("alpha", locale="zh-CN")
    for frame, state in (("", "rejected"), ("ras", "scored")):
        team.goto("/uploads")
        team.set_input_files("[name=zip]", tmp_path / "结果.csv")
        team.select_option("[name=track]", "lung")
        team.click("summary")
        team.fill("[name=columns]", "confidence ＝ score\n")
        team.fill("[name=threshold]", "0.5")
        team.select_option("[name=coordinates]", frame)
        team.click("button.main")
        team.wait_for_selector(f"#state[data-state={state}]")
        assert ("把 RAS 当成了 LPS" in team.content()) == (state == "rejected")
    assert site.repository.result("alpha/结果").counts["tp"] == len(CASES)
