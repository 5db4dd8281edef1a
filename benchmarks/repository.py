"""Re-scoring after one mask of 1,000 changes; the demo; and a run with nothing to do."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import COMMAND, cost_of, quickest, repeated_kits, verdict
from lesionscore.demo.walkthrough import FIRST_RESULT
from lesionscore.repository.storage.recovery import RUN_MARK

PER_CASE_STAGES = ("resample", "match", "metrics")


def per_case_stages(root):
    """The three stages' processes, as DVC starts them."""
    env = {RUN_MARK: "benchmark"}
    for stage in ("fingerprint", "validate"):
        cost_of(sys.executable, f"stages/{stage}.py", cwd=root, env=env)
    costs = [
        cost_of(sys.executable, f"stages/{stage}.py", cwd=root, env=env)
        for stage in PER_CASE_STAGES
    ]
    print("".join(cost.output for cost in costs), end="")
    return sum(cost.wall for cost in costs)


def push_leaving_the_cache(root, submission):
    """Push, and leave the cache as it was.

    A push reads the masks to report invalid cases. That would do `resample`'s work too early.
    """
    cache = root / ".lesionscore" / "cache"
    before = set(cache.rglob("*"))
    cost_of(COMMAND, "push", submission, cwd=root)
    for path in set(cache.rglob("*")) - before:
        if path.is_file():
            path.unlink()


def main():
    with TemporaryDirectory() as scratch:
        folder, root = repeated_kits(Path(scratch), 1000), Path(scratch, "repository")
        cost_of(COMMAND, "init", root)
        cost_of(COMMAND, "import", "masks", "reference", "--reviewed", cwd=folder)
        cost_of(COMMAND, "import", "masks", "prediction", "--model", "second", cwd=folder)
        submission = folder / "masks_unnamed_second"
        cost_of(COMMAND, "push", folder / "t0-masks_rules-v1_labels-v1", cwd=root)
        push_leaving_the_cache(root, submission)
        full = per_case_stages(root)
        shutil.copyfile(
            folder / "reference" / "case0001.nii.gz", submission / "masks" / "case0001.nii.gz"
        )
        push_leaving_the_cache(root, submission)
        again = per_case_stages(root)
        verdict(
            f"per-case stages: {full:.1f} s in full, "
            f"{again:.1f} s after one mask changes: {again / full:.3f}",
            again <= full / 10,
        )
        time_the_demo(Path(scratch))


def time_the_demo(scratch):
    root, fresh = scratch / "demo", {"NUMBA_CACHE_DIR": os.fspath(scratch / "uncompiled")}
    started = time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(cost_of, COMMAND, "demo", root, env=fresh)
        while not (running.done() or (root / "reports" / FIRST_RESULT / "report.html").exists()):
            time.sleep(0.2)
        first = time.perf_counter() - started
    verdict(f"the demo's first report is there after {first:.0f} s", first <= 30)
    wall = running.result().wall
    size = subprocess.check_output(["du", "-sm", root], text=True).split()[0]
    verdict(f"the demo takes {wall:.0f} s with the first compilation, and {size} MB", wall <= 120)
    unchanged = quickest(3, COMMAND, "run", "--direct", cwd=root).wall
    verdict(f"`run --direct` on its unchanged tracks takes {unchanged:.1f} s", unchanged <= 5)
