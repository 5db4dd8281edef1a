"""The reading room on 512×512×600 DICOM series: the first slice, the next, and ten reviewers."""

import os
import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

from benchmarks.harness import COMMAND, cost_of, verdict
from benchmarks.site import served
from lesionscore import api

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.browsing import sign_in
from support.clinical import write_ct_series

REVIEWERS, SLICES = 10, 600
# From a key to the frame in which the next slice is on the screen.
STEPS = """async ([count, key]) => {
    const frame = document.querySelector(".large .frame");
    const times = [];
    for (let step = 0; step < count; step++) {
        const started = performance.now();
        frame.dispatchEvent(new KeyboardEvent("keydown", { key }));
        do await new Promise(requestAnimationFrame);
        while (frame.ariaBusy === "true");
        times.push(performance.now() - started);
        await new Promise((resume) => setTimeout(resume, 30));
    }
    return times;
}"""


def repository_in(scratch):
    """Each case has a series of its own. They share their files' bytes, to spare the disk."""
    cost_of(COMMAND, "init", scratch / "repository")
    repository = api.Repository(scratch / "repository")
    cases = [f"case{number}" for number in range(REVIEWERS + 3)]
    place = {"x": -84.0, "y": 14.0, "z": -240.0}
    pl.DataFrame([{"case_id": case, **place, "diameter_mm": 12} for case in cases]).write_csv(
        scratch / "labels.csv"
    )
    pl.DataFrame({"case_id": cases, **dict.fromkeys(place)}).write_csv(scratch / "none.csv")
    repository.push(scratch / "labels.csv", track="lung", reviewed=True, set_name="validation")
    repository.push(scratch / "none.csv", track="lung", team="team", model="none")
    write_ct_series(scratch / "series", SLICES, [(tuple(place.values()), 12)])
    for case in cases:
        images = repository.root / "images" / "lung" / "validation" / case
        shutil.copytree(scratch / "series", images, copy_function=os.link)
    logins = [repository.accounts.add(f"r{number}", "reviewer") for number in range(REVIEWERS)]
    names = [f"r{number}" for number in range(REVIEWERS)]
    repository.reviews.new("lung", source="models", reviewers=names, random_share=0)
    return repository, logins


def in_a_browser(url, login):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        page = browser.new_page(base_url=url, viewport={"width": 1920, "height": 1080})
        sign_in(page, "r0", login.password, "en")
        firsts, sides, steps = [], [], []
        for item in range(REVIEWERS + 1, REVIEWERS + 4):
            started = time.perf_counter()
            page.goto(f"/queues/1/items/{item}")
            page.wait_for_selector(".large .frame[aria-busy=false]")
            firsts.append(time.perf_counter() - started)
            steps += page.evaluate(STEPS, [40, "ArrowUp"])
            page.wait_for_selector(".sagittal .frame[aria-busy=false]")
            sides.append(time.perf_counter() - started)
            steps += page.evaluate(STEPS, [100, "ArrowUp"])
    verdict(f"the first slice: {', '.join(f'{each:.2f}' for each in firsts)} s", max(firsts) <= 1.5)
    slow = np.percentile(steps, 95)
    verdict(
        f"the next: {statistics.median(steps):.0f} ms, and {slow:.0f} ms at the 95th", slow <= 50
    )
    print(f"the side views: after {statistics.median(sides):.1f} s")


def read_a_case(url, login, item):
    client = httpx.Client(
        base_url=f"{url}/queues/1/items/{item}",
        headers={"Authorization": f"Bearer {login.token}"},
        timeout=120,
    )
    client.get("picture").raise_for_status()
    seconds = []
    for axis, index in [*((2, index) for index in range(0, SLICES, 4)), (1, 256), (0, 256)]:
        started = time.perf_counter()
        while (
            client.get("slice", params={"axis": axis, "index": index})
            .raise_for_status()
            .status_code
            == 202
        ):
            pass
        seconds += [time.perf_counter() - started] * (axis == 2)
        time.sleep(0.1)
    return seconds


def main():
    with TemporaryDirectory() as scratch:
        repository, logins = repository_in(Path(scratch))
        with served(repository.root) as (url, server), ThreadPoolExecutor(REVIEWERS) as pool:
            time.sleep(10)  # until the workers have started
            in_a_browser(url, logins[0])
            before = peak = server.memory_info().rss
            readers = [pool.submit(read_a_case, url, it, at) for at, it in enumerate(logins, 1)]
            while not all(each.done() for each in readers):
                peak = max(peak, server.memory_info().rss)
                time.sleep(0.1)
        seconds = [each for reader in readers for each in reader.result()]
    verdict(
        f"{REVIEWERS} reviewers at once add {(peak - before) / 1e6:.0f} MB", peak - before < 2e9
    )
    print(
        f"each of their slices is served in {1000 * np.percentile(seconds, 95):.0f} ms at the 95th"
    )
