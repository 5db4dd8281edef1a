"""Scoring two RTSTRUCT files of 50 structures on a 512×512×300 CT, beside rt-utils filling one."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import cpu_of, verdict

PEERS = "build/peers/bin/python"
SHAPE, SPACING, ORIGIN = (300, 512, 512), (0.98, 0.98, 2.0), (-250.0, -250.0, -300.0)


def organs(wobble):
    """A body, two lungs, and 47 organs of 10 to 90 mm. A contour has a point every 1.5 mm."""
    random = np.random.default_rng(1)
    shapes = [((0, 0, 0), (170, 120, 2000))] + [((x, 0, 60), (55, 75, 110)) for x in (-80, 80)]
    shapes += [
        (random.uniform((-110, -70, -240), (110, 70, 240)), random.uniform(5, 45, 3))
        for _ in range(47)
    ]
    structures = {}
    for number, (centre, radii) in enumerate(shapes):
        contours = structures[f"organ {number}"] = []
        for z in ORIGIN[2] + SPACING[2] * np.arange(SHAPE[0]):
            if (share := 1 - ((z - centre[2]) / radii[2]) ** 2) > 0.02:
                turn = np.linspace(0, 2 * np.pi, int(4 * radii[0] * share**0.5) + 8, endpoint=False)
                reach = share**0.5 * (1 + wobble * np.sin(5 * turn + z))
                x, y = (
                    centre[0] + radii[0] * reach * np.cos(turn),
                    centre[1] + radii[1] * reach * np.sin(turn),
                )
                contours.append(np.column_stack([x, y, np.full(len(turn), z)]))
    return structures


def write_case(folder):
    sys.path.insert(0, "tests")
    from support import dicom

    study = {"StudyInstanceUID": "1.2.9"}
    dicom.write_series(
        folder / "ct", np.zeros(SHAPE, np.int16), SPACING, ORIGIN, of_slice=lambda _: study
    )
    slices = {ORIGIN[2] + SPACING[2] * z: f"1.2.5.{z + 1}" for z in range(SHAPE[0])}
    for side, wobble in (("reference", 0.01), ("prediction", 0.05)):
        dicom.write_rtstruct(folder / side / "a.dcm", organs(wobble), slices=slices)


def lesionscore(folder):
    from lesionscore import api

    result = api.quick_masks(
        folder / "reference", folder / "prediction", like=folder / "ct", workers=1
    )
    return result.values["label_organ_0_reference_ml"]


def rt_utils(folder):
    from rt_utils import RTStructBuilder

    plan = RTStructBuilder.create_from(str(folder / "ct"), str(folder / "reference/a.dcm"))
    voxels = [np.count_nonzero(plan.get_roi_mask_by_name(name)) for name in plan.get_roi_names()]
    return float(voxels[0] * np.prod(SPACING) / 1000)


def main():
    subprocess.run(["make", "--silent", "peers"], check=True)
    with TemporaryDirectory() as scratch:
        write_case(folder := Path(scratch))
        ours, our_volume = cpu_of(lesionscore, [folder], python=PEERS)
        theirs, their_volume = cpu_of(rt_utils, [folder], python=PEERS)
    verdict(
        f"{ours:.1f} s, rt-utils {theirs:.1f} s: {theirs / ours:.1f} times as fast. "
        f"The body has {our_volume:.0f} ml, and {their_volume:.0f} ml there",
        2 * ours <= theirs,
    )
