"""`run --direct` after one of 2,000 small masks changes, and what each push adds to the storage.

LESIONSCORE_EARLIER names the `lesionscore` command of release 0.1.0, to run beside this one.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.harness import COMMAND, cost_of, verdict

CASES, CHANGES = 2000, 3


def write_mask(path, random):
    mask = np.zeros((64, 64), np.uint8)
    x, y = random.integers(8, 20, 2)
    mask[x : x + random.integers(20, 30), y : y + random.integers(20, 30)] = 1
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(mask).save(path)


def stored_bytes(root):
    return sum(path.stat().st_size for path in (root / ".storage").rglob("*") if path.is_file())


def measured(command, folder):
    """The least CPU seconds of a run, and the bytes that a tiny model's push adds."""
    random, root = np.random.default_rng(0), folder / "study"
    for side in ("reference", "prediction"):
        for case in range(CASES):
            write_mask(folder / side / f"case{case:04d}.png", random)
    write_mask(folder / "tiny" / "case0000.png", random)
    cost_of(command, "init", root)
    cost_of(command, "import", "masks", "reference", "--reviewed", cwd=folder)
    for model in ("prediction", "tiny"):
        cost_of(command, "import", "masks", model, "--model", model, cwd=folder)
    submission, costs = folder / "masks_unnamed_prediction", []
    cost_of(command, "push", folder / "t0-masks_rules-v1_labels-v1", submission, cwd=root)
    cost_of(command, "run", "--direct", cwd=root)
    for case in range(CHANGES):
        write_mask(submission / "masks" / f"case{case:04d}.png", random)
        cost_of(command, "push", submission, cwd=root)
        costs.append(cost_of(command, "run", "--direct", cwd=root).cpu)
    before = stored_bytes(root)
    cost_of(command, "push", folder / "masks_unnamed_tiny", cwd=root)
    return min(costs), stored_bytes(root) - before


def main():
    with TemporaryDirectory() as scratch:
        seconds, added = measured(COMMAND, Path(scratch))
    print(f"this release: {seconds:.2f} CPU s; a push of one mask stores {added:,} bytes")
    if earlier := os.environ.get("LESIONSCORE_EARLIER"):
        with TemporaryDirectory() as scratch:
            before, added = measured(earlier, Path(scratch))
        print(f"0.1.0: {before:.2f} CPU s; a push of one mask stores {added:,} bytes")
        verdict(f"a run costs {seconds / before:.2f} of what it did", seconds <= before / 2)
