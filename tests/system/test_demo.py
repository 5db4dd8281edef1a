"""The demo, then its report in a browser.

It runs from a wheel, outside the checkout, and every connection is watched.
"""

import json
import shutil
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from PIL import Image
from support.commands import ROOT, git, lesionscore, read_json, shell
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api
from lesionscore.matching.outcomes import REASONS

pytestmark = pytest.mark.xdist_group("demo")
WATCHER = """
import sys
def watch(event, arguments):
    address = arguments if event == "socket.getaddrinfo" else None
    if event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
    if isinstance(address, tuple):
        with open({log!r}, "a") as log:
            print(address[0], file=log)
        if address[0] not in ("127.0.0.1", "localhost", b"127.0.0.1"):
            raise OSError("beyond loopback")
sys.addaudithook(watch)
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shell(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    assert {path.name.partition("-")[0] for path in (folder / "site").iterdir()} == {"lesionscore"}
    (folder / "site" / "sitecustomize.py").write_text(WATCHER.format(log=str(folder / "hosts")))
    start = (
        "import lesionscore.cli.main as cli; assert 'site' in cli.__file__.split('/'); cli.main()"
    )
    shell(
        sys.executable,
        "-c",
        start,
        "demo",
        "演示 repository",
        cwd=folder,
        env={"PYTHONPATH": str(folder / "site")},
    )
    return folder / "演示 repository"


def test_the_demo_stays_on_loopback(demo):
    hosts = set((demo.parent / "hosts").read_text().split())
    assert "127.0.0.1" in hosts and hosts <= {"127.0.0.1", "localhost", "b'127.0.0.1'"}


def test_every_track_is_scored_and_every_outcome_appears(demo):
    results = [read_json(path) for path in demo.glob("results/*/*/*/*/scores.json")]
    assert len(results) == 18 and all(scores["provenance"]["synthetic"] for scores in results)
    figures = [
        figure
        for scores in results
        for figure in scores["metrics"].values()
        if figure["ci_low"] is not None
    ]
    assert len(figures) > 300
    assert all(figure["ci_low"] <= figure["ci_high"] for figure in figures)
    outcomes = {
        outcome
        for path in demo.glob("details/**/matches.csv")
        for outcome in pl.read_csv(path, infer_schema=False)["outcome"]
    }
    assert outcomes == {reason.outcome for reason in REASONS.values()}
    assert read_json(demo / "results" / "quality.json")["by_code"] == {"unreviewed_lesion": 1}
    assert (demo / "data.dvc").read_bytes() == (ROOT / "data.dvc").read_bytes()


def test_no_case_id_ever_reaches_git(demo):
    assert "synthetic-0" not in git("log", "--all", "--patch", cwd=demo)
    assert git("status", "--porcelain", cwd=demo) == ""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium,
            args=["--disable-background-networking", "--disable-component-update"],
        )


@pytest.fixture
def visit(browser):
    """Opens a file. Any request or console error fails the test."""
    page, faults = browser.new_page(), []
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url),
    )
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    yield lambda path: (page.goto(path.as_uri()), page)[1]
    page.close()
    assert faults == []


def test_filtering_and_opening_a_lesion(visit, demo):
    unit = "t1-lung/validation/synthetic/improved"
    page = visit(demo / "reports" / "index.html")
    page.click(f"a[href='{unit}/report.html']")
    page.select_option("[name=outcome]", label="fn")
    assert page.inner_text("#shown").endswith(
        f"/ {read_json(demo / 'results' / unit / 'scores.json')['counts']['fn']}"
    )
    page.fill("[name=under]", "10")
    page.select_option("[name=class]", label="Solid")
    small = pl.read_csv(demo / "details" / unit / "matches.csv").filter(
        pl.col("size") < 10, outcome="fn", **{"class": "Solid"}
    )
    assert page.locator("#rows tr").count() == len(small) > 0
    page.locator("#rows tr").last.click()
    assert all(text in page.inner_text("#facts") for text in ("LUNG-1", " > ", "malignant: zero"))
    assert page.locator("#drawing path").count() == 3
    assert page.locator("#history tr").count() == 3


def test_every_report_draws_and_fits_a_phone(visit, demo):
    for path in demo.glob("reports/*/*/*/baseline/report*.html"):
        page = visit(path)
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert page.inner_text("#metrics h2") == ("指标" if ".zh." in path.name else "Metrics")
        if "t0-" not in str(path):
            page.select_option("[name=outcome]", label="真阳性" if ".zh." in path.name else "tp")
            page.locator("#rows tr").first.click()
            assert (
                page.locator("#drawing path.reference[d^=M]").count()
                and page.locator("#drawing path.prediction[d^=M]").count()
            )


def test_html_in_an_id_stays_text_and_the_shareable_form_has_none(visit, tmp_path):
    case = "</script><img src=x onerror=alert(1)>"
    package = write_package(
        tmp_path, rows=[nodule(case)], cases=[{"case_id": case, "name": "<b>张三"}]
    )
    api.score(package, write_submission(tmp_path / "s", rows=[mark(case)]), bootstrap=10).write(
        tmp_path / "out"
    )
    lesionscore("report", tmp_path / "out")
    page = visit(tmp_path / "out" / "report.html")
    page.locator("#rows tr").first.click()
    assert page.inner_text("#lesion-title").startswith(case) and "<b>张三" in page.inner_text(
        "#metrics"
    )
    assert page.locator("img").count() == 0
    lesionscore("report", tmp_path / "out", "--shareable")
    text = (tmp_path / "out" / "report.shareable.html").read_text()
    assert "onerror" not in text and "张三" not in text and "sensitivity" in text


def test_outlines_over_the_users_image(visit, tmp_path):
    box = {"finding": "Mass", "x_min": 20, "y_min": 10, "x_max": 30, "y_max": 20}
    package = write_package(
        tmp_path, "chest_xray", [box], cases=[{"case_id": "a", "spacing_x": 0.5, "spacing_y": 0.25}]
    )
    api.score(package, write_submission(tmp_path / "s", "chest_xray", [box]), bootstrap=0).write(
        tmp_path / "out"
    )
    picture = np.zeros((160, 120), np.uint8)
    picture[40:80, 40:60] = 200
    (tmp_path / "images").mkdir()
    Image.fromarray(picture).save(tmp_path / "images" / "a.png")
    lesionscore("report", tmp_path / "out", "--images", tmp_path / "images")
    page = visit(tmp_path / "out" / "report.html")
    page.locator("#rows tr").first.click()
    page.locator("#drawing").screenshot(path=tmp_path / "shot.png")
    shot = np.array(Image.open(tmp_path / "shot.png").convert("L").resize((10, 10), Image.NEAREST))
    assert (shot[3:7, 3:7] > 200).all() and (shot > 200).sum() == 16


def test_an_unversioned_report_is_not_for_release(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 1}
    (tmp_path / "r.json").write_text(
        json.dumps({"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": [box]})
    )
    lesionscore("quick", "coco", "r.json", "r.json", "--out", "out", cwd=tmp_path)
    lesionscore("report", "out", cwd=tmp_path)
    assert "Not for release" in (tmp_path / "out" / "report.html").read_text()
