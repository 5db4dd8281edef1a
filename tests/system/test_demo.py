"""The demo, then its report in a browser.

It runs from a wheel, outside the checkout, and every connection is watched.
"""

import json
import sys
import zipfile
from collections import Counter

import polars as pl
import pytest
from support.commands import ROOT, git, lesionscore, read_json, shell
from support.drawings import agreements
from support.pages import cut_off, english_in, open_first

from lesionscore.matching.outcomes import REASONS

pytestmark = [pytest.mark.xdist_group("demo"), pytest.mark.slow]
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


def has_viewer(report):
    """A diagnosis has no shape to draw."""
    return "t11-triage" not in report.parts


def test_the_demo_stays_on_loopback(demo):
    hosts = set((demo.parent / "hosts").read_text().split())
    assert "127.0.0.1" in hosts and hosts <= {"127.0.0.1", "localhost", "b'127.0.0.1'"}


def test_status_counts_missed_lesions_only_where_there_are_lesions(demo):
    rows = [line.split() for line in lesionscore("status", cwd=demo).splitlines()]
    after_interval = {row[2]: row[7:] for row in rows if row[5:6] == ["to"]}
    assert len(after_interval["mean_dice"]) == 1
    assert len(after_interval["clinical_score"]) == 3


def test_every_track_is_scored_and_every_outcome_appears(demo):
    results = [read_json(path) for path in demo.glob("results/*/*/*/*/scores.json")]
    assert len(results) == 22 and all(scores["provenance"]["synthetic"] for scores in results)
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


def test_filtering_and_opening_a_lesion(visit, demo):
    unit = "t1-lung/validation/synthetic/improved"
    page = visit(demo / "reports" / "index.html")
    assert "Behind the leader" in page.inner_text("body")
    page.click(f"a[href='{unit}/report.html']")
    page.select_option("[name=outcome]", label="Missed")
    missed = read_json(demo / "results" / unit / "scores.json")["counts"]["fn"]
    assert page.inner_text(".shown").endswith(f"/ {missed}")
    page.fill("[name=case]", "057")
    open_first(page)
    facts = page.inner_text("#facts")
    assert all(text in facts for text in ("LUNG-1", "5.87 mm apart, beyond", "Malignancy: counts"))
    assert "The labels" in page.text_content("#history")


def test_every_drawing_agrees_with_its_verdict(visit, demo):
    checked = Counter()
    for path in filter(has_viewer, sorted(demo.glob("reports/t*/*/*/*/report.html"))):
        for row in visit(path).evaluate((ROOT / "tests/support/drawings.js").read_text()):
            checked.update(agreements(row))
    assert min(checked[kind] for kind in ("distance", "outlines", "masks", "hit")) > 150


def test_the_miss_table_adds_up(visit, demo):
    page = visit(demo / "reports/t6-breast/validation/synthetic/improved/report.html")
    counts = read_json(demo / "results/t6-breast/validation/synthetic/improved/scores.json")[
        "counts"
    ]
    rows = page.locator("#graph tbody tr").all()
    for row in rows:
        numbers = list(map(int, row.locator(".count").all_inner_texts()))
        assert sum(numbers) == counts["tp"] + counts["fn"] and 0 <= numbers[1] <= counts["fn"]
        assert min(numbers) >= 0
    assert len(rows) > 4


def test_every_page_fits_a_phone_and_the_chinese_is_chinese(visit, demo):
    pages = [*demo.glob("reports/t*/*/*/baseline/report*.html"), *demo.glob("reports/*.html")]
    for path in pages:
        page = visit(path, width=390)
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        if "report" in path.name and has_viewer(path):
            open_first(page)
        assert cut_off(page) == [], path
        if ".zh." in path.name:
            assert english_in(page) == [], path


def test_an_unversioned_report_is_not_for_release(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 1}
    (tmp_path / "r.json").write_text(
        json.dumps({"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": [box]})
    )
    lesionscore("quick", "coco", "r.json", "r.json", "--out", "out", cwd=tmp_path)
    lesionscore("report", "out", cwd=tmp_path)
    assert "Not for release" in (tmp_path / "out" / "report.html").read_text()
