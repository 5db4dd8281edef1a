"""KiTS23 and BraTS, from files to figures, beside plain versions and BraTS's own package."""

import math
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from benchmarks.harness import PEERS, cpu_of, public_data, repeated_kits, verdict

KITS = {
    "kidney_and_mass": ((1, 2, 3), 1.0330772532390826),
    "mass": ((2, 3), 1.1328796488598762),
    "tumor": ((2,), 1.1498198361434828),
}
BRATS_SHAPE, BRATS_CASES = (155, 240, 240), 3
# A large tumour and two small ones, as (z, y, x, radius). The prediction misses one, and adds one.
TUMOURS = [(80, 110, 90, 30), (60, 170, 160, 9), (110, 70, 170, 5), (40, 60, 120, 4)]


def _pairs(folder):
    for path in sorted((folder / "reference").glob("*.nii.gz")):
        images = [sitk.ReadImage(each) for each in (path, folder / "prediction" / path.name)]
        yield *map(sitk.GetArrayFromImage, images), images[0].GetSpacing()[::-1]


def _ours(name, folder):
    from lesionscore import api

    folders = folder / "reference", folder / "prediction"
    return api.quick_challenge(name, *folders, bootstrap=0, workers=1).tables["cases"].to_dicts()


def our_kits(folder):
    return _ours("kits23", folder)


def our_brats(folder):
    return _ours("brats23-gli", folder)


def plain_kits(folder):
    import surface_distance as peer

    rows = []
    for reference, prediction, spacing in _pairs(folder):
        rows.append({})
        for region, (labels, tolerance) in KITS.items():
            masks = [
                np.logical_or.reduce([side == label for label in labels])
                for side in (reference, prediction)
            ]
            distances = peer.compute_surface_distances(*masks, spacing)
            rows[-1][f"{region}_dice"] = float(peer.compute_dice_coefficient(*masks))
            rows[-1][f"{region}_surface_dice"] = float(
                peer.compute_surface_dice_at_tolerance(distances, tolerance)
            )
    return rows


def plain_brats(folder):
    oracle = runpy.run_path(Path(__file__).parents[1] / "tests" / "support" / "official.py")
    return [oracle["brats"](*pair, "brats23-gli") for pair in _pairs(folder)]


def official_brats(folder):
    """It matches lesions as the challenges since 2025 do, so only whole regions can be compared."""
    from brats_evaluation import config_path, evaluate_single_exam
    from panoptica import Panoptica_Evaluator

    evaluator = Panoptica_Evaluator.load_from_config(str(config_path("gli")))
    regions, rows = ("wt", "tc", "et"), []
    for path in sorted((folder / "reference").glob("*.nii.gz")):
        prediction = folder / "prediction" / path.name
        found = evaluate_single_exam(str(prediction), str(path), path.name, evaluator)
        rows.append({f"{name}_dice": float(found[name]["global_bin_dsc"]) for name in regions})
    return rows


def write_brats(folder, cases, step=1):
    random, axes = np.random.default_rng(0), np.ogrid[tuple(slice(0, n, step) for n in BRATS_SHAPE)]
    for case in range(cases):
        for side, tumours in (
            ("reference", TUMOURS[:3]),
            ("prediction", TUMOURS[:2] + TUMOURS[3:]),
        ):
            depth = np.minimum.reduce(
                [
                    np.sqrt(sum((axis - at) ** 2 for axis, at in zip(axes, centre, strict=True)))
                    / r
                    for *centre, r in tumours
                ]
            )
            depth += (
                0.06
                * (noise := ndimage.gaussian_filter(random.normal(size=depth.shape), 4))
                / noise.std()
            )
            labels = np.array([1, 3, 2, 0], np.uint8)[np.digitize(depth, [0.4, 0.7, 1])]
            (folder / side).mkdir(parents=True, exist_ok=True)
            sitk.WriteImage(sitk.GetImageFromArray(labels), folder / side / f"{case}.nii.gz")
    return folder


def race(title, ours, theirs, folder, small, target, python=sys.executable):
    (our_time, our_rows), (their_time, their_rows) = (
        cpu_of(tool, [folder], [small], times=3 if tool is ours else 1, python=python)
        for tool in (ours, theirs)
    )
    agree = all(
        math.isclose(mine[key], value, rel_tol=1e-6)
        for mine, other in zip(our_rows, their_rows, strict=True)
        for key, value in other.items()
    )
    verdict(
        f"{title}: {our_time:.3f} s against {their_time:.1f} s, "
        f"{their_time / our_time:.0f} times; the target is {target}",
        agree and their_time >= target * our_time,
    )


def main():
    with TemporaryDirectory() as scratch:
        small = repeated_kits(Path(scratch, "kits"), 1)
        race("kits23, ten pairs", our_kits, plain_kits, public_data() / "kits", small, 8)
        small, full = (
            write_brats(Path(scratch, "a"), 1, 3),
            write_brats(Path(scratch, "b"), BRATS_CASES),
        )
        race(f"brats23-gli, {BRATS_CASES} pairs", our_brats, plain_brats, full, small, 50)
        subprocess.run(["make", "--silent", "peers"], check=True)
        race("beside brats-evaluation", our_brats, official_brats, full, small, 2, PEERS)
