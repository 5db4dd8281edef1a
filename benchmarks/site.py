"""The site: 20 uploads at once during a run, pages with 200 models, and a 2 GB upload's memory."""

import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl
import psutil
import SimpleITK as sitk

from benchmarks.harness import COMMAND, cost_of, verdict
from lesionscore import api

TEAMS, MODELS, CASES = 20, 200, 200
PAGES = (
    "/tracks",
    "/tracks/lung/validation",
    "/leaderboard",
    "/compare",
    "/history",
    "/meeting",
    "/uploads",
    "/api/results",
)


@contextmanager
def served(root):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = COMMAND, "serve", "--no-schedules", "--site-port", str(port)
    server = subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL)
    try:
        while True:
            with suppress(httpx.TransportError):
                httpx.get(f"http://127.0.0.1:{port}/sign-in")
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}", psutil.Process(server.pid)
    finally:
        server.send_signal(signal.SIGTERM)
        server.wait()


def lesions():
    place = np.random.default_rng(0).uniform(-100, 100, (3, CASES))
    cases = [f"case{number}" for number in range(CASES)]
    return pl.DataFrame({"case_id": cases, **dict(zip("xyz", place, strict=True))})


def write_package(parent, version=1):
    folder = parent / f"t1-lung_rules-v1_labels-v{version}"
    folder.mkdir()
    manifest = f"track: lung\nrules: v1\nlabels: v{version}\nguideline: '1'\nsplit: validation\n"
    (folder / "package.yaml").write_text(manifest)
    lesions().select("case_id").write_csv(folder / "cases.csv")
    lesions().with_row_index("lesion_id").with_columns(
        diameter_mm=9 + version, status=pl.lit("reviewed")
    ).write_csv(folder / "lesions.csv")
    api.seal(folder)
    return folder


def write_model(parent, number):
    folder, random = parent / f"model{number}", np.random.default_rng(number)
    folder.mkdir()
    manifest = f"track: lung\nrules: v1\nteam: team{number % TEAMS}\nmodel: model{number}\n"
    (folder / "submission.yaml").write_text(manifest)
    lesions().with_row_index("lesion_id").with_columns(
        x=pl.col("x") + random.normal(0, 3, CASES), confidence=random.random(CASES)
    ).write_csv(folder / "lesions.csv")
    return folder


def crowd_and_pages(scratch):
    root = scratch / "repository"
    cost_of(COMMAND, "init", root)
    repository = api.Repository(root)
    tokens = [repository.accounts.add(f"team{number}", "team").token for number in range(TEAMS)]
    manager = {"Authorization": f"Bearer {repository.accounts.add('manager', 'manager').token}"}
    repository.push(write_package(scratch))
    for number in range(TEAMS, MODELS):
        repository.push(write_model(scratch, number))

    with served(root) as (url, _), httpx.Client(base_url=url, headers=manager) as client:

        def send(number):
            folder = write_model(scratch, number)
            return api.submit(folder, site=url, token=tokens[number], wait=True).state

        client.post("/run")
        while not (root / "work").exists():
            time.sleep(0.1)
        started = time.perf_counter()
        with ThreadPoolExecutor(TEAMS) as pool:
            scored = list(pool.map(send, range(TEAMS))).count("scored")
        seconds, listed = time.perf_counter() - started, len(client.get("/api/results").json())
        verdict(
            f"{scored} of {TEAMS} uploads are scored after {seconds:.0f} s; {listed} models",
            (scored, listed) == (TEAMS, MODELS),
        )
        for page in (*PAGES, "/results/t1-lung/validation/team0/model0"):
            times = [client.get(page).raise_for_status().elapsed.total_seconds() for _ in range(40)]
            slow = np.percentile(times, 95) * 1000
            verdict(f"{page}: {slow:.0f} ms; the first took {times[0] * 1000:.0f} ms", slow <= 300)


def large_upload(scratch):
    """A real package of 2 GB, in masks that are not compressed."""
    root, masks = scratch / "large", scratch / "masks"
    masks.mkdir()
    for number in range(77):
        voxels = np.zeros((100, 512, 512), np.uint8)
        voxels[40:60, 200:260, 100 + number : 200] = 1
        sitk.WriteImage(sitk.GetImageFromArray(voxels), masks / f"case{number}.nii")
    cost_of(COMMAND, "init", root)
    cost_of(COMMAND, "import", "masks", masks, "--reviewed", cwd=scratch)
    package = scratch / "t0-masks_rules-v1_labels-v1"
    for path in list((package / "masks").iterdir()):
        name = path.name.removesuffix(".gz")
        path.unlink()
        (masks / name).rename(package / "masks" / name)
    api.seal(package)
    size = sum(path.stat().st_size for path in (package / "masks").iterdir())
    token = api.Repository(root).accounts.add("manager", "manager").token

    with served(root) as (url, server), ThreadPoolExecutor(1) as pool:

        def megabytes():
            used = [server.memory_info().rss]
            for child in server.children(recursive=True):
                with suppress(psutil.Error):
                    used.append(child.memory_full_info().pss)
            return np.array([used[0], sum(used)]) / 1e6

        time.sleep(10)  # until the worker has started
        fresh = megabytes()
        api.submit(write_package(scratch), site=url, token=token, wait=True)
        idle = peak = megabytes()
        sending = pool.submit(api.submit, package, site=url, token=token)
        while not sending.done():
            peak = np.maximum(peak, megabytes())
            time.sleep(0.05)
        sending.result()
    receiving, checking = peak - idle
    verdict(
        f"an upload of {size / 1e9:.1f} GB adds {receiving:.0f} MB to the site", receiving < 200
    )
    print(f"a small first upload loads the gates' libraries: {(idle - fresh)[1]:.0f} MB")
    verdict(f"with the gates and the push, the large one adds {checking:.0f} MB", checking < 200)


def main():
    for measure in (large_upload, crowd_and_pages):
        with TemporaryDirectory() as scratch:
            measure(Path(scratch))
