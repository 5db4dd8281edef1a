"""100,000 synthetic chest X-rays with a million predicted boxes, and 1000 resamples."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import COMMAND, cost_of, verdict
from lesionscore.geometry.boxes import BOX
from lesionscore.rules.loading import load_rules

FINDINGS = np.array(list(load_rules("chest_xray", "v1").attributes["finding"].classes))


def write(folder, cases):
    random = np.random.default_rng(1)

    def boxes(count):
        corner = random.uniform(0, 300, (count, 2))
        return np.hstack(
            [
                corner,
                corner
                + np.exp(random.uniform(1.2, 4.4, (count, 1)))
                * random.uniform(0.7, 1.3, (count, 2)),
            ]
        )

    def table(case, corners, finding, **more):
        ids = {"case_id": case, "lesion_id": np.arange(len(case)), "finding": FINDINGS[finding]}
        return pl.DataFrame({**ids, **dict(zip(BOX, corners.round(2).T, strict=True)), **more})

    case, truth, finding = (
        random.integers(cases, size=2 * cases),
        boxes(2 * cases),
        random.integers(17, size=2 * cases),
    )
    seen, false = random.integers(2 * cases, size=3 * cases), 7 * cases
    near = truth[seen] + random.uniform(-0.2, 0.2, (len(seen), 4)) * np.tile(
        truth[seen, 2:] - truth[seen, :2], 2
    )
    confidence = np.append(random.beta(4, 2, len(seen)), random.beta(2, 4, false))
    marks = table(
        np.append(case[seen], random.integers(cases, size=false)),
        np.vstack([near, boxes(false)]),
        np.append(finding[seen], random.integers(17, size=false)),
        confidence=confidence,
    )
    package, submission = folder / "t8-chest_xray_rules-v1_labels-v1", folder / "submission"
    for own, rows in (
        (package, table(case, truth, finding, status="reviewed")),
        (submission, marks),
    ):
        own.mkdir(parents=True)
        mass, effusion = pl.col("finding") == "Mass", pl.col("finding") == "PleuralEffusion"
        rows.with_columns(
            max_diameter_mm=pl.when(mass).then(pl.col("x_max") - pl.col("x_min")),
            effusion_grade=pl.when(effusion).then(pl.col("lesion_id") % 3 + 1),
        ).write_csv(own / "lesions.csv")
        pl.DataFrame({"case_id": np.arange(cases)}).write_csv(own / "cases.csv")
    (package / "package.yaml").write_text(
        "track: chest_xray\nrules: v1\nlabels: v1\nguideline: 1\nsplit: validation\n"
    )
    (submission / "submission.yaml").write_text(
        "track: chest_xray\nrules: v1\nteam: synthetic\nmodel: random\n"
    )
    cost_of(COMMAND, "seal", package)
    return package, submission


def main():
    with TemporaryDirectory() as scratch:
        _, small, large = (
            cost_of(
                COMMAND,
                "score",
                *write(Path(scratch, str(cases)), cases),
                "--out",
                Path(scratch, "out"),
            )
            for cases in (100, 10_000, 100_000)
        )
    verdict(
        f"100,000 cases: {large.wall:.0f} s and {large.megabytes:.0f} MB",
        large.wall <= 120 and large.megabytes <= 4000,
    )
    growth = large.wall / small.wall
    verdict(
        f"10,000 cases: {small.wall:.1f} s, "
        f"so ten times the cases costs {growth:.1f} times the time",
        large.wall <= 12 * small.wall,
    )
