"""Each feature by each way that users call it, at a usual size and at ten times that."""

import shlex
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from benchmarks.harness import COMMAND, cost_of, verdict
from benchmarks.ordinary_files import write_all
from benchmarks.site import served
from lesionscore import api

SCALES = (1, 10)
LABELS = "t1-lung_rules-v1_labels-v1"
TARGET = "sensitivity>=0.5"
# A command, and the same in Python. Later ones read what earlier commands have written.
FEATURES = {
    "masks": (
        "quick masks reference prediction --out masks",
        "quick_masks('reference', 'prediction').write('py')",
    ),
    "lesions in masks": (
        "quick lesions reference prediction --only 2 --hit iou=0.1 --out lesions",
        "quick_lesions('reference', 'prediction', only=[2], hit='iou=0.1').write('py')",
    ),
    "report of masks": ("report masks", "report('masks', 'py.html')"),
    "COCO": (
        "quick coco instances.json detections.json --out coco",
        "quick_coco('instances.json', 'detections.json').write('py')",
    ),
    "diagnosis": (
        "quick diagnosis truth.csv scores.csv --out diagnosis",
        "quick_diagnosis('truth.csv', 'scores.csv').write('py')",
    ),
    "shift": ("shift diagnosis --by date --out shift", "shift('diagnosis', by='date', out='py')"),
    "readers": (
        "readers cases.csv ratings.csv --out readers",
        "readers('cases.csv', 'ratings.csv', out='py')",
    ),
    "import": (
        "import nodules.csv --track lung --reviewed",
        "import_files('nodules.csv', track='lung', reviewed=True, out='py')",
    ),
    "check": (f"check unet.csv --package {LABELS}", f"check('unet.csv', package='{LABELS}')"),
    "score": (f"score {LABELS} unet.csv --out unet", f"score('{LABELS}', 'unet.csv').write('py')"),
    "report": ("report unet", "report('unet', 'py.html')"),
    "losses": ("losses unet", "losses('unet')"),
    "threshold": (
        f"threshold {LABELS} unet.csv --rule max_f1",
        f"threshold('{LABELS}', 'unet.csv', rule='max_f1')",
    ),
    "export": (
        "export unet.csv --track lung --threshold 0.3 --out answer",
        "export('unet.csv', 'py', track='lung', threshold=0.3)",
    ),
    "check of an export": ("check answer", "check('answer')"),
    "targets": (
        f"targets unet --target '{TARGET}' --out targets.html",
        f"check_targets('unet', ['{TARGET}'], out='py.html')",
    ),
    "compare": ("compare unet resenc", "compare(['unet', 'resenc'])"),
    "paper": ("paper unet resenc --out paper", "paper(['unet', 'resenc'], 'py')"),
}


def by_command(line, folder):
    cost = cost_of(COMMAND, *shlex.split(line), cwd=folder)
    return cost.wall, cost.megabytes


def in_python(call, folder):
    cost = cost_of(sys.executable, "-c", f"from lesionscore import api; api.{call}", cwd=folder)
    shutil.rmtree(folder / "py", ignore_errors=True)
    return cost.wall, cost.megabytes


def on_the_site(server, work):
    """The wait, and the most memory that one of the site's processes had meanwhile."""
    started, most = time.perf_counter(), 0
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        while True:
            for process in (server, *server.children(recursive=True)):
                with suppress(psutil.Error):
                    most = max(most, process.memory_info().rss / 2**20)
            if done.done():
                done.result()
                return time.perf_counter() - started, most
            time.sleep(0.05)


def of_a_repository(folder):
    root = folder / "study"
    cost_of(COMMAND, "init", root)
    cost_of(COMMAND, "push", f"../{LABELS}", cwd=root)
    push = "push ../{0}.csv --track lung --team lab --model {0}"
    yield "push", "command", by_command(push.format("unet"), root)
    yield "run", "command", by_command("run --direct", root)
    push = "Repository().push('../resenc.csv', track='lung', team='lab', model='resenc')"
    yield "push", "Python", in_python(push, root)
    yield "run", "Python", in_python("Repository().run(direct=True)", root)
    yield "reproduce", "command", by_command("reproduce HEAD --only unet", root)
    yield "reproduce", "Python", in_python("Repository().reproduce('HEAD', only='unet')", root)

    accounts = api.Repository(root).accounts
    team, manager = accounts.add("site", "team").token, accounts.add("boss", "manager").token
    headers = {"Authorization": f"Bearer {manager}"}
    with served(root) as (url, server), httpx.Client(base_url=url, headers=headers) as client:

        def upload():
            options = {"track": "lung", "model": "sent", "wait": True}
            api.submit(folder / "unet.csv", site=url, token=team, **options)

        def fetching(page):
            return lambda: client.get(page, timeout=600).raise_for_status()

        report = "/results/t1-lung/validation/site/sent"
        yield "run", "site", on_the_site(server, upload)
        while client.get(report).is_error:
            time.sleep(0.2)
        yield "report", "site", on_the_site(server, fetching(report))
        pair = "&".join(f"model=t1-lung/validation/lab/{name}" for name in ("unet", "resenc"))
        yield "compare", "site", on_the_site(server, fetching(f"/compare?{pair}"))
        yield "paper", "site", on_the_site(server, fetching(f"/compare/paper?{pair}"))


def measured(folder):
    for name, (line, call) in FEATURES.items():
        if name == "compare":
            by_command(f"score {LABELS} resenc.csv --out resenc", folder)
        yield name, "command", by_command(line, folder)
        yield name, "Python", in_python(call, folder)
    yield from of_a_repository(folder)


def main():
    costs = {}
    for scale in SCALES:
        with TemporaryDirectory() as scratch:
            write_all(Path(scratch), scale)
            for name, way, cost in measured(Path(scratch)):
                print(f"×{scale} {name}, {way}: {cost[0]:.1f} s, {cost[1]:.0f} MB", flush=True)
                costs.setdefault(name, {}).setdefault(way, []).append(cost)
    for name, ways in costs.items():
        cells = (
            "; ".join(f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in ways.get(way, ()))
            for way in ("command", "Python", "site")
        )
        print(f"| {name} | {' | '.join(cells)} |")
    growth, name = max(
        (large / usual, f"{name}, {way}")
        for name, ways in costs.items()
        for way, pair in ways.items()
        for usual, large in zip(*pair, strict=True)
    )
    verdict(f"ten times the input costs at most {growth:.1f} times as much ({name})", growth <= 10)
