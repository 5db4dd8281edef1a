"""The memory of `check` on inputs that are just inside the limits, and past them, under a cap."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np
import polars as pl
from PIL import Image

from benchmarks.harness import COMMAND, cost_of, verdict
from lesionscore.formats import documents, pictures, tables
from lesionscore.geometry.encoding import MAX_RUNS

CAP_BYTES = 2 * 10**9
ROWS = 5_000_000


def marks(rows, **more):
    random = np.random.default_rng(0)
    numbers = {name: random.uniform(1, 300, rows).round(2) for name in "xyz"}
    frame = pl.DataFrame(
        {"lesion_id": np.arange(rows), **numbers, "confidence": random.random(rows).round(4)}
    )
    return frame.with_columns(case_id="scan-" + (pl.col("lesion_id") // 50).cast(pl.String), **more)


def five_million_marks(folder):
    marks(ROWS).write_csv(folder / "lesions.csv")


def five_million_boxes(folder):
    corners = {f"{axis}_max": pl.col(axis) + 9 for axis in "xy"}
    boxes = marks(ROWS, finding=pl.lit("PleuralEffusion"), **corners).drop("z")
    boxes.rename({"x": "x_min", "y": "y_min"}).write_csv(folder / "lesions.csv", float_precision=2)
    return "chest_xray"


def the_most_cells(folder):
    spare = {f"note_{n}": pl.lit("a") for n in range(94)}
    marks(tables.MAX_CELLS // 100 - 1, **spare).write_csv(folder / "lesions.csv")


def the_most_text(folder):
    marks(ROWS, note=pl.lit("n" * (tables.MAX_TABLE_BYTES // ROWS - 50))).write_csv(
        folder / "lesions.csv"
    )


def classes_of_many_marks(folder):
    classes = {"density": pl.lit("Solid"), "signs": pl.lit("Spiculation")}
    marks(ROWS // 5, **classes).write_csv(folder / "lesions.csv")


def classes_of_too_many_marks(folder):
    classes = {"density": pl.lit("Solid"), "signs": pl.lit("Spiculation")}
    marks(ROWS, **classes).write_csv(folder / "lesions.csv")


def every_cell_wrong(folder):
    marks(ROWS, x=pl.lit("left")).write_csv(folder / "lesions.csv")


def five_million_in_parquet(folder):
    marks(ROWS).write_parquet(folder / "lesions.parquet")


def repeated_text_in_parquet(folder):
    text = pl.Series(["n" * 2000], dtype=pl.Categorical).new_from_index(0, 10**6)
    marks(10**6).with_columns(note=text).write_parquet(folder / "lesions.parquet")


def the_largest_json(folder):
    marks(documents.MAX_JSON_VALUES // 7 - 1).write_json(folder / "lesions.json")


def a_large_cases_table(folder):
    marks(1).write_csv(folder / "lesions.csv")
    pl.DataFrame({"case_id": np.arange(ROWS)}).write_csv(folder / "cases.csv")


def long_ids(folder):
    uid = "1.3.6.1.4.1.14519.5.2.1.6279.6001.100225287222365663678666" + pl.col("case_id")
    marks(ROWS).with_columns(case_id=uid).write_csv(folder / "lesions.csv")


def empty_json_objects(folder):
    (folder / "lesions.json").write_text("[" + "{}," * (documents.MAX_JSON_VALUES // 2 - 2) + "{}]")


def a_wide_header(folder):
    header = ",".join(["case_id", *(f"c{n}" for n in range(995))])
    (folder / "lesions.csv").write_text(header + "\n" + "a\n" * 200_000)


def a_scribble(folder):
    points = json.dumps(np.random.default_rng(0).random((100_000, 2)).round(5).tolist())
    marks(1, kind=pl.lit("mass"), polygon=pl.lit(points)).drop("z").write_csv(
        folder / "lesions.csv"
    )
    return "breast"


def the_most_runs(folder):
    array = np.zeros((1024, 1024, MAX_RUNS // (1024 * 512)), np.uint8, order="F")
    array[::2] = 1
    nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), folder / "masks" / "a.nii.gz")
    return "masks"


def the_largest_picture(folder):
    side = int((pictures.MAX_PAGE_BYTES / 4) ** 0.5)
    picture = Image.new("RGBA", (side, side), (0, 0, 0, 0))
    picture.paste((255, 255, 255, 255), (9, 9, 900, 900))
    picture.save(folder / "masks" / "a.png")
    return "masks"


INPUTS = [
    *(five_million_marks, five_million_boxes, the_most_cells, the_most_text, classes_of_many_marks),
    *(classes_of_too_many_marks, every_cell_wrong, five_million_in_parquet),
    *(repeated_text_in_parquet, the_largest_json, empty_json_objects, a_wide_header, a_scribble),
    *(a_large_cases_table, long_ids, the_most_runs, the_largest_picture),
]


def main():
    for write in INPUTS:
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "masks").mkdir()
            track = write(folder) or "lung"
            (folder / "submission.yaml").write_text(
                f"track: {track}\nrules: v1\nteam: a\nmodel: b\n"
            )
            cost = cost_of(
                shutil.which("prlimit"),
                f"--data={CAP_BYTES}",
                COMMAND,
                "check",
                folder,
                may_fail=True,
            )
        outcome = {0: "passes", 3: "is refused"}.get(cost.status, "fails")
        name = write.__name__.replace("_", " ")
        text = f"{name}: {outcome} in {cost.wall:.0f} s, {cost.megabytes:.0f} MB"
        verdict(text, cost.status in (0, 3))
