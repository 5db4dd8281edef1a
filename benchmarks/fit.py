"""What the fit check adds to a score that passes it: for a good model, and for a useless one."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import public_data, verdict
from lesionscore import api
from lesionscore.scoring.steps import in_order

CASES = 500


def share_of_the_check(score):
    spent = []
    check = in_order.fit_of

    def timed(*arguments):
        before = time.process_time()
        fit = check(*arguments)
        spent.append(time.process_time() - before)
        return fit

    in_order.fit_of = timed
    score()
    before = time.process_time()
    score()
    whole = time.process_time() - before
    in_order.fit_of = check
    return spent[-1] / (whole - spent[-1])


def points(centres):
    rows = pl.DataFrame(centres, ["x", "y", "z"], orient="row")
    number = pl.int_range(pl.len())
    return rows.with_columns(case_id=number % CASES, diameter_mm=8, confidence=number % 97 / 97)


def main():
    random = np.random.default_rng(1)
    lesions, strays = (
        random.uniform(-150, 150, (2 * CASES, 3)),
        random.uniform(-150, 150, (20 * CASES, 3)),
    )
    masks = public_data() / "kits"
    with TemporaryDirectory() as scratch:
        files = sorted((masks / "prediction").glob("*.nii.gz"))
        for path in files:
            write_moved(path, Path(scratch, path.name))
        scores = {
            "points, good": lambda: api.quick_lesions(
                points(lesions), points(np.vstack([lesions, strays])), hit="radius=1"
            ),
            "points, useless": lambda: api.quick_lesions(
                points(lesions), points(strays), hit="radius=1"
            ),
            "masks, good": lambda: api.quick_masks(
                masks / "reference", masks / "prediction", workers=1
            ),
            "masks, useless": lambda: api.quick_masks(masks / "reference", scratch, workers=1),
        }
        for name, score in scores.items():
            share = share_of_the_check(score)
            verdict(f"{name}: it adds {share:.1%}", share < 0.05)


def write_moved(source, target):
    """The same prediction, far from where it was."""
    import SimpleITK as sitk

    image = sitk.ReadImage(source)
    moved = sitk.GetImageFromArray(np.roll(sitk.GetArrayFromImage(image), 60, axis=2))
    moved.CopyInformation(image)
    sitk.WriteImage(moved, target)
