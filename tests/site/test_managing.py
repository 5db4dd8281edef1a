"""A manager's and a lead's jobs, and an upload on a bad line, in a browser and in Chinese."""

import io
import re
import zipfile
from datetime import datetime, timedelta

import numpy as np
import pytest
from support import browsing, kinds
from support.browsing import (
    add_team,
    choose_files,
    press,
    send_labels,
    send_predictions,
    sign_in,
    wait_for,
)
from support.commands import git
from support.files import mark, nodule, write_image, write_package, write_submission

from lesionscore.hosting.uploads import Uploads
from lesionscore.repository.storage.entries import LookGranted, Registration
from lesionscore.repository.syncing.checkout import Checkout

pytestmark = pytest.mark.slow


@pytest.fixture
def signed_in(empty_site, new_page):
    def page_of(name, password=None):
        page = new_page()
        sign_in(page, name, password or empty_site.logins[name].password, "zh")
        return page

    return page_of


def submit(page, form, **fields):
    for name, value in fields.items():
        field = page.locator(f"{form} [name={name}]:enabled").first
        is_choice = field.evaluate("field => field.tagName") == "SELECT"
        (field.select_option if is_choice else field.fill)(value)
    with page.expect_navigation():
        page.click(f"{form} button")


def look_at(page, *addresses):
    for address in addresses:
        assert page.goto(address).ok, address
        browsing.check_page(page)


def downloaded(page, selector):
    with page.expect_download() as download:
        page.click(selector)
    return download.value.path().read_bytes()


def test_a_task_with_a_hidden_set_from_its_rules_to_an_erasure(empty_site, signed_in, tmp_path):
    site, boss = empty_site, signed_in("主任")
    site.add("组长", "lead")
    lead, team = signed_in("组长"), signed_in("甲组", add_team(boss, "甲组"))
    look_at(team, "/tracks", "/uploads", "/leaderboard", "/history", "/compare", "/account")
    look_at(lead, "/meeting")
    look_at(boss, "/uploads?what=labels&track=breast", "/uploads?what=images", "/tasks/new")
    boss.check("[value=iou]")
    submit(boss, "#task", name="肝转移", limit="40")
    assert "40%" in boss.inner_text(".aside:not([hidden])")

    truth, found = kinds.seeded_sides(2, cases=30)
    labels, marks = kinds.masks(truth, tmp_path / "标注"), kinds.masks(found, tmp_path / "预测")
    send_labels(boss, labels, "肝转移", "test", "confirm")
    press(boss, "#confirm button", "scored")
    manage = "/tracks/肝转移/test/manage"
    for case in list(truth)[:3]:
        write_image(tmp_path / "图像" / f"{case}.nii.gz", kinds.painted(truth[case]), kinds.SPACING)
    boss.goto(manage)
    submit(boss, "#link-images", folder=str(tmp_path / "图像"))
    assert re.findall(r"\d+", boss.inner_text("#images")) == ["30", "3"]
    assert "images" not in git("status", "--porcelain", cwd=site.root)

    look_at(team, "/tracks/肝转移/test")
    assert "3 / 3" in team.inner_text(".tiles") and not team.locator("[href$=labels]").count()
    example = tmp_path / "示例.zip"
    example.write_bytes(downloaded(team, "[href$=example]"))
    send_predictions(team, example, "肝转移/test", "示例", "rejected")
    browsing.check_page(team)
    send_predictions(team, marks, "肝转移/test", "模型一", "confirm")
    team.wait_for_selector(".view canvas")
    browsing.check_page(team)
    press(team, "#confirm button", "scored")
    upload, score = team.url, team.inner_text("#score b")

    boss.goto(manage)
    submit(boss, "#grant", team="甲组", reason="文件损坏")
    boss.reload()
    boss.click("summary:text('预注册研究')")
    submit(boss, "#register", test_freeze="2999-01-01", metric="sensitivity", bound="0.5")
    browsing.check_page(boss)
    ledger = Checkout(site.root).ledger
    assert len(ledger.find(LookGranted)) == 1
    assert ledger.last(Registration).targets == ("sensitivity>=0.5",)

    look_at(lead, "/meeting")
    (row,) = lead.locator("#setbacks tbody tr").all_inner_texts()
    in_shanghai = datetime.fromisoformat(Uploads(site.root).find("rejected")[0].time) + timedelta(
        hours=8
    )
    assert all(word in row for word in ("甲组", "示例", f"{in_shanghai:%Y-%m-%d %H:%M}"))
    assert "001" not in row
    look_at(
        lead, "/leaderboard", "/tracks/肝转移/test", "/compare?model=t10-肝转移/test/甲组/模型一"
    )
    assert (
        str(float(score)) in downloaded(lead, "#table").decode()
        and not lead.locator("#paper").count()
    )

    case = next(iter(truth))
    boss.goto(manage)
    submit(boss, "#erase", case=case, reason="撤回同意")
    browsing.check_page(boss)
    assert case in site.repository.result("甲组/模型一").outcomes.cases["case_id"]
    submit(boss, "main form")
    assert case not in boss.request.get("/tracks/肝转移/test/cases").text()
    assert (tmp_path / "图像" / f"{case}.nii.gz").exists() and case not in site.log.read_text()

    boss.goto(manage)
    submit(boss, "#retire-model", name="t10-肝转移/test/甲组/模型一", reason="用错了数据")
    submit(boss, "main form")
    team.goto(upload)
    assert team.inner_text("blockquote") == "用错了数据" and team.inner_text("#score b") == score
    browsing.check_page(team)
    boss.click("summary:text('停用当前版本')")
    submit(boss, "#retire-labels", reason="重新标注")
    submit(boss, "main form")
    assert not Checkout(site.root).params.packages


def test_accounts_failures_and_a_leads_downloads(empty_site, signed_in, tmp_path):
    site, boss = empty_site, signed_in("主任")
    add_team(boss, "Ab")
    boss.reload()
    assert not boss.locator("#password").count()
    submit(boss, "#new", name="小吴", new_team="ab")
    assert "Ab" in boss.inner_text("[role=alert]")
    browsing.check_page(boss)
    boss.goto("/accounts")
    submit(boss, "#new", name="小吴", team="Ab")
    look_at(boss, "/accounts", "/accounts/edit?name=小吴")
    submit(boss, "#edit", role="lead")
    boss.goto("/accounts/edit?name=小吴")
    boss.click("[value=reset]")
    boss.click("#sure")
    password = boss.inner_text("#password")
    boss.reload()

    cases = [f"病例{number}" for number in range(24)]
    listed = [
        {
            "case_id": case,
            "centre": "东西"[at % 2],
            **dict.fromkeys(("spacing_x", "spacing_y", "spacing_z"), 1),
        }
        for at, case in enumerate(cases)
    ]
    rows = [nodule(case) for case in cases]
    site.submit("主任", write_package(tmp_path, rows=rows, cases=listed))
    for model, count, units in (("一", 20, "mm"), ("二", 12, "mm"), ("三", 9, "px")):
        marks = [mark(case, confidence=at / 30) for at, case in enumerate(cases[:count])]
        site.repository.push(
            write_submission(tmp_path / model, rows=marks, team="Ab", model=model, units=units)
        )
    without_spacing = [{"case_id": each["case_id"], "centre": each["centre"]} for each in listed]
    site.submit(
        "主任", write_package(tmp_path, rows=rows, cases=without_spacing, labels="v2"), wait=True
    )
    boss.goto("/tracks/lung/validation/manage")
    boss.click("[href^='/failures/']")
    boss.wait_for_selector("#problems tbody tr")
    browsing.check_page(boss)
    assert site.client("主任").get(boss.url).is_success

    lead = signed_in("小吴", password)
    assert lead.request.get(boss.url).status == 403
    lead.goto("/compare")
    lead.click("main form button")
    browsing.check_page(lead)
    address = lead.url
    lead.click("[lang=en]")
    assert lead.url == address
    assert len(downloaded(lead, "#table").splitlines()) == 4
    boss.goto(address)
    papers = [zipfile.ZipFile(io.BytesIO(downloaded(page, "#paper"))) for page in (lead, boss)]
    has_subgroups = [any("subgroups" in name for name in each.namelist()) for each in papers]
    assert has_subgroups == [False, True] and "manuscript/figures/froc.pdf" in papers[0].namelist()

    lead.click("[action='/sign-out'] button")
    lead.goto(address)
    browsing.check_page(lead)
    submit(lead, "main form", name="小吴", password=password)
    assert lead.url == address


def test_an_upload_outlasts_a_cut_line_and_a_closed_page_and_can_be_cancelled(
    empty_site, signed_in, tmp_path
):
    site, boss = empty_site, signed_in("主任")
    noise = np.random.default_rng(0).integers(0, 2**15, (40, 512, 512), np.int16)
    image = write_image(tmp_path / "图像" / "a.nii.gz", noise)
    uploads, pieces = Uploads(site.root), []

    def cut_after_one_piece(route):
        pieces.append(route.request.headers["x-file-offset"])
        route.continue_() if len(pieces) == 1 else route.abort()

    def begin():
        boss.goto("/uploads?what=images&track=lung&set=validation")
        choose_files(boss, image.parent)
        boss.click("#send")

    boss.on("dialog", lambda dialog: dialog.accept())
    boss.route("**/file", cut_after_one_piece)
    begin()
    boss.wait_for_selector("#waiting")
    browsing.check_page(boss)
    boss.click("#stop")
    boss.wait_for_selector("[role=alert]")
    assert [each.state for each in uploads.find()] == ["cancelled"]

    pieces.clear()
    begin()
    boss.wait_for_selector("#waiting")
    look_at(boss, f"/uploads/{uploads.find()[-1].id}")
    site.kill()
    site.start()
    pieces.clear()
    begin()
    boss.wait_for_selector("#waiting")
    assert "0" not in pieces
    boss.unroute("**/file")
    wait_for(boss, "kept")
    browsing.check_page(boss)
    assert (site.root / "images/lung/validation/a.nii.gz").read_bytes() == image.read_bytes()
    assert [each.state for each in uploads.find()] == ["cancelled", "kept"]
