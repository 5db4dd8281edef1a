"""Seeded files of any size for `interfaces`. `scale` 1 is the size of a usual study."""

import shutil

import numpy as np
import polars as pl
import SimpleITK as sitk

from benchmarks.clinical import simulated_ratings
from benchmarks.large_coco import write_coco

MASKS, COCO_IMAGES, DIAGNOSES, SCANS, READ_CASES = 30, 2000, 5000, 1000, 300
KINDS_OF_MASK = 6
MARKS_A_SCAN = 20


def _organs(random, error):
    """An organ with five lesions, on 512×512×120."""
    voxels = np.zeros((120, 512, 512), np.uint8)
    z, y, x = np.ogrid[20:100, 120:400, 100:380]
    balls = [
        (60, 260, 240, 130),
        *(random.uniform((45, 200, 180, 5), (75, 320, 300, 22)) for _ in range(5)),
    ]
    for number, ball in enumerate(balls):
        at_z, at_y, at_x, radius = ball + error.normal(0, 1.5, 4) if error else ball
        inside = 12 * (z - at_z) ** 2 + (y - at_y) ** 2 + (x - at_x) ** 2 < radius**2
        voxels[20:100, 120:400, 100:380][inside] = 1 + (number > 0)
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing((0.8, 0.8, 2.5))
    return image


def write_masks(folder, scale):
    for side in ("reference", "prediction"):
        (folder / side).mkdir()
        for case in range(MASKS * scale):
            path, kind = folder / side / f"{case}.nii.gz", case % KINDS_OF_MASK
            if case == kind:
                error = np.random.default_rng(99 + kind) if side == "prediction" else None
                sitk.WriteImage(_organs(np.random.default_rng(kind), error), path)
            else:
                shutil.copyfile(folder / side / f"{kind}.nii.gz", path)


def write_diagnoses(folder, scale, random):
    count = DIAGNOSES * scale
    truth = random.random((5, count)) < np.geomspace(0.03, 0.4, 5)[:, None]
    score = (1 / (1 + np.exp(-random.normal(2.5 * truth - 2, 1.3)))).round(6)
    about = {"date": [f"2026-{month:02d}-15" for month in random.integers(1, 13, count)]}
    for name, table, more in (("truth", truth.astype(int), about), ("scores", score, {})):
        findings = {f"finding_{at}": column for at, column in enumerate(table)}
        ids = [f"case{number}" for number in range(count)]
        pl.DataFrame({"case_id": ids, **findings, **more}).write_csv(folder / f"{name}.csv")


def write_nodules(folder, scale, random):
    scans = SCANS * scale
    ids = np.array([f"scan{number}" for number in range(scans)])
    place = random.uniform(-150, 150, (3, scans)).round(2)
    is_malignant = random.random(scans) < 0.3
    nodules = {"case_id": ids, **dict(zip("xyz", place, strict=True))}
    nodules |= {"diameter_mm": random.uniform(4, 25, scans).round(1), "malignant": is_malignant}
    pl.DataFrame(nodules).write_csv(folder / "nodules.csv")
    for model, error in (("unet", 2.0), ("resenc", 2.5)):
        marks = random.uniform(-150, 150, (3, MARKS_A_SCAN, scans))
        marks[:, 0] = place + random.normal(0, error, place.shape)
        confidence = random.beta(1, 6, marks.shape[1:])
        confidence[0] = random.beta(4, 2, scans)
        rows = dict(zip("xyz", marks.reshape(3, -1).round(2), strict=True))
        rows |= {"case_id": np.tile(ids, MARKS_A_SCAN), "confidence": confidence.ravel().round(5)}
        rows["malignant"] = np.tile(
            (0.3 * is_malignant + 0.7 * random.random(scans)).round(3), MARKS_A_SCAN
        )
        pl.DataFrame(rows).write_csv(folder / f"{model}.csv")


def write_ratings(folder, scale, random):
    is_positive, ratings = simulated_ratings(random, 8, READ_CASES * scale)
    pl.DataFrame({"case_id": range(len(is_positive)), "truth": is_positive}).write_csv(
        folder / "cases.csv"
    )
    condition, reader, case = np.indices(ratings.shape).reshape(3, -1)
    columns = {"reader": reader, "condition": condition, "case_id": case}
    pl.DataFrame(columns | {"rating": ratings.ravel().round(3)}).write_csv(folder / "ratings.csv")


def write_all(folder, scale):
    random = np.random.default_rng(scale)
    write_masks(folder, scale)
    write_coco(folder, COCO_IMAGES * scale, seed=scale)
    for write in (write_diagnoses, write_nodules, write_ratings):
        write(folder, scale, random)
