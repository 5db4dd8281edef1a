"""Reports: the time to build, open and filter LUNA16's, and the size of one for 1,000 masks."""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from benchmarks.harness import COMMAND, cost_of, public_data, quickest, repeated_kits, verdict

FILTERING = """(outcome) => new Promise((done) => {
    const [field, start] = [document.querySelector("[name=outcome]"), performance.now()];
    field.value = outcome;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)));
})"""


def seconds_of(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def opened(page, report):
    page.goto(report.as_uri())
    page.wait_for_selector(".open")


def main():
    data = public_data() / "luna16"
    with TemporaryDirectory() as scratch, sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tables = data / "annotations.csv", data / "submissions" / "deeplung_dpn26.csv"
        lists = "--series", data / "seriesuids.csv", "--excluded", data / "annotations_excluded.csv"
        cost_of(COMMAND, "import", "luna16", tables[0], *lists, "--reviewed", cwd=scratch)
        cost_of(COMMAND, "import", "luna16", tables[1], *lists[:2], "--model", "m", cwd=scratch)
        inputs = "t1-lung_rules-v1_labels-v1", "lung_unnamed_m"
        cost_of(COMMAND, "score", *inputs, "--out", "luna", cwd=scratch)
        built = quickest(2, COMMAND, "report", "luna", cwd=scratch).cpu
        report = Path(scratch, "luna", "report.html")
        verdict(f"LUNA16: {built:.1f} CPU s, {report.stat().st_size / 1e6:.1f} MB", built <= 10)
        opening = seconds_of(lambda: opened(page, report))
        verdict(f"it opens in {opening:.2f} s", opening <= 2)
        filtering = max(page.evaluate(FILTERING, outcome) for outcome in ("fp", "fn", ""))
        verdict(f"it filters in {filtering:.3f} s", filtering <= 0.2)

        folder = repeated_kits(Path(scratch, "kits"), 1000)
        cost_of(COMMAND, "quick", "masks", "reference", "prediction", "--out", "out", cwd=folder)
        built = cost_of(COMMAND, "report", "out", cwd=folder).cpu
        size = (folder / "out" / "report.html").stat().st_size / 1e6
        opening = seconds_of(lambda: opened(page, folder / "out" / "report.html"))
        verdict(
            f"1,000 masks: {size:.1f} MB, {built:.1f} CPU s, opens in {opening:.1f} s", size < 30
        )
