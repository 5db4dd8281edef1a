"""`import competition` on a set of the size of the thyroid training set."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import COMMAND, cost_of, verdict

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.training_set import images_of, rows_of, write_mask, write_workbook

PATIENTS, STILL, VIDEO = 5400, (802, 1442), (215, 802, 1442)
EVERY = 16  # one patient in so many has a video: 338 of them


def write_set(folder, patients=PATIENTS):
    """Masks of one size are copies of each other, which the import does not know."""
    rows, made = [], {}
    for number in range(patients):
        patient, images = images_of(number, STILL, VIDEO, EVERY)
        rows += rows_of(number, patient, images)
        for image, shape in images.items():
            path = folder / patient / image / "M_1_mask.nii.gz"
            if made.setdefault(shape, path) == path:
                write_mask(path, shape)
            else:
                path.parent.mkdir(parents=True)
                shutil.copyfile(made[shape], path)
    write_workbook(folder, rows)


def main():
    with TemporaryDirectory() as scratch:
        write_set(Path(scratch, "annotation"))
        cost = cost_of(COMMAND, "import", "competition", "annotation", cwd=scratch)
    text = f"{cost.wall:.0f} s, {cost.cpu:.0f} CPU s, {cost.megabytes:.0f} MB"
    verdict(f"{PATIENTS} patients: {text}", cost.megabytes <= 2048)
