"""From upload to leaderboard."""

import shutil

import pytest
from support.browsing import add_team, press, send_labels, send_predictions, sign_in
from support.files import mark, nodule, write_package, write_submission
from support.pages import cut_off, english_in

pytestmark = pytest.mark.slow
CASES = [f"病例{number}" for number in range(6)]


@pytest.fixture
def people(empty_site, new_page):
    """The site, and a way to sign someone in."""

    def signed_in(name, password=None, language="en"):
        page = new_page()
        sign_in(page, name, password or empty_site.logins[name].password, language)
        return page

    return empty_site, signed_in


def shown_score(page):
    page.goto("/leaderboard")
    return float(page.inner_text(".board .value"))


def check_pages(page, *addresses):
    page.set_viewport_size({"width": 390, "height": 800})
    for address in addresses or [None]:
        assert address is None or page.goto(address).ok
        assert (cut_off(page), english_in(page)) == ([], []), address


def test_from_upload_to_leaderboard(people, tmp_path):
    _, signed_in = people
    boss, chinese_boss = signed_in("主任"), signed_in("主任", language="zh")
    every = "/leaderboard", "/compare", "/history", "/meeting", "/uploads", "/queues", "/accounts"
    check_pages(chinese_boss, *every)
    boss.goto("/accounts")
    boss.fill("#new [name=name]", "<b>x")
    boss.fill("#new [name=new_team]", "x")
    boss.click("#new button")
    assert "'<b>x' cannot be a name" in boss.inner_text("[role=alert]")
    team = signed_in("甲组", add_team(boss, "甲组"), "zh")

    package = write_package(tmp_path, rows=[nodule(case) for case in CASES])
    send_labels(boss, package, "lung", "validation", "confirm")
    press(boss, "#confirm button", "scored")
    wrong = write_submission(tmp_path / "wrong", rows=[mark("nobody")], team="甲组")
    send_predictions(team, wrong, "lung/validation", "model", "rejected")
    assert team.locator("#problems td").all_inner_texts()[:3] == ["lesions.json", "1", "nobody"]
    check_pages(team)
    good = write_submission(
        tmp_path / "提交",
        rows=[mark(case) for case in CASES[1:]],
        cases=[{"case_id": case} for case in CASES],
        team="甲组",
    )
    zipped = tmp_path / shutil.make_archive(str(good), "zip", good)
    send_predictions(team, zipped, "lung/validation", "model", "confirm")
    press(team, "#confirm button", "scored")
    check_pages(team)
    before = shown_score(team)
    team.click(".board a")
    team.wait_for_selector(f"#lesions tbody :text('{CASES[0]}')")
    team.click("#site a")
    assert team.url.endswith("/tracks/lung/validation")

    assert 0 < before < 1
    check_pages(chinese_boss, *every, "/account")
    boss.goto("/api/docs")
    boss.wait_for_selector("[data-path='/api/results']")
