"""Timing in fresh processes, so that no tool warms another's caches."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "RAYON_NUM_THREADS",
        "POLARS_MAX_THREADS",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    ],
    "1",
)
# Some peers need older libraries than our pins. Both sides then run in the peer tests' environment.
PEERS = "build/peers/bin/python"
ANSWER = "answer: "
COMMAND = str(Path(sys.executable).with_name("lesionscore"))


def public_data():
    if "LESIONSCORE_PUBLIC_DATA" not in os.environ:
        sys.exit("Set LESIONSCORE_PUBLIC_DATA to the folder of the sets in docs/benchmarks.md.")
    return Path(os.environ["LESIONSCORE_PUBLIC_DATA"]).resolve()


def repeated_kits(folder, cases):
    for side in ("reference", "prediction"):
        files = sorted((public_data() / "kits" / side).glob("*.nii.gz"))
        (folder / side).mkdir(parents=True)
        for number in range(cases):
            shutil.copyfile(files[number % len(files)], folder / side / f"case{number:04d}.nii.gz")
    return folder


@dataclass
class Cost:
    status: int
    wall: float
    cpu: float
    megabytes: float  # the peak of the largest process
    output: str


def cost_of(*command, cwd=None, env=None, may_fail=False):
    """Of a whole process, with its children."""
    said = subprocess.check_output(
        [sys.executable, Path(__file__).with_name("meter.py"), *map(str, command)],
        cwd=cwd,
        env=os.environ | (env or {}),
        stderr=subprocess.DEVNULL if may_fail else None,
        text=True,
    )
    output, _, measured = said.rpartition("\n")
    cost = Cost(*json.loads(measured), output)
    if cost.status and not may_fail:
        sys.exit(f"{command} failed:\n{output}")
    return cost


def quickest(times, *command, **options):
    return min((cost_of(*command, **options) for _ in range(times)), key=lambda cost: cost.wall)


def cpu_of(function, arguments, warm_up=None, times=1, patience=0, python=sys.executable):
    """The least CPU seconds of a call on one thread, and its value. A first call is not counted.

    With `patience`, a call that outlasts so many seconds, or fails, counts as infinite, and its
    value says which.
    """
    paths = [list(map(str, given)) for given in (warm_up or arguments, arguments)]
    job = json.dumps([function.__module__, function.__name__, *paths, times, patience])
    cost = cost_of(python, "-m", "benchmarks.harness", job, env=ONE_THREAD, may_fail=patience > 0)
    if cost.status:
        return math.inf, f"over {patience} s" if cost.status == -signal.SIGALRM else "fails"
    return json.loads(cost.output.partition(ANSWER)[2])


def verdict(text, met):
    print(f"{'met' if met else 'MISSED'}: {text}", flush=True)


if __name__ == "__main__":
    module, name, first, timed, repeats, limit = json.loads(sys.argv[1])
    call, seconds = getattr(import_module(module), name), []
    call(*map(Path, first))
    signal.alarm(limit)
    for _ in range(repeats):
        before = time.process_time()
        value = call(*map(Path, timed))
        seconds.append(time.process_time() - before)
    print(ANSWER + json.dumps([min(seconds), value]))
