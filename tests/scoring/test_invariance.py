"""Row order, ids, worker count and how a mask is stored change no result, intervals included."""

import json
import random
import shutil

import numpy as np
import polars as pl
import pytest
import SimpleITK as sitk
from support.files import site_rules

from lesionscore import api
from lesionscore.demo.anatomy import ANATOMY
from lesionscore.demo.authors import MODELS
from lesionscore.demo.cohort import Cohort
from lesionscore.execution import Runner
from lesionscore.inputs.gates.opening import read_pair
from lesionscore.metrics.detection import outcome_counts
from lesionscore.scoring.steps.in_order import outcomes_of
from lesionscore.tracks.registry import Rulebook


def example(folder, track):
    cohort = Cohort(Rulebook().track(track), ANATOMY[track])
    return cohort.package(folder, "v1", cohort.truth), cohort.submission(folder, MODELS[0])


def figures(package, submission, **options):
    scores = api.score(package, submission, bootstrap=20, **options).scores
    return json.loads(
        json.dumps(
            [scores["counts"] | {"reoriented_cases": 0}, scores["metrics"], scores["strata"]]
        ),
        parse_float=lambda text: round(float(text), 5),
    )


def scrambled(folder, seed):
    """Shuffle every table, and rename cases, patients and lesions so that their order reverses."""
    shutil.rmtree(folder / "readers", ignore_errors=True)
    for path in folder.glob("*.csv"):
        rows = pl.read_csv(path, infer_schema=False).sample(fraction=1, shuffle=True, seed=seed)
        ids = [
            name
            for name in ("case_id", "duplicate_of", "patient_id", "lesion_id")
            if name in rows.columns
        ]
        rows.with_columns(
            ("甲" + (999 - pl.col(name).str.extract(r"(\d+)").cast(int)).cast(str)).alias(name)
            for name in ids
        ).write_csv(path)
    for path in folder.rglob("*.nii"):
        path.rename(path.with_stem(f"甲{999 - int(path.stem[-3:])}"))


def stored_otherwise(submission, choose):
    """Other orientations, types and formats, and each lesion in a file of its own."""
    rows = pl.read_csv(submission / "lesions.csv", infer_schema=False)
    for path in sorted(submission.rglob("*.nii")):
        image = sitk.DICOMOrient(sitk.ReadImage(path), choose(["RAS", "LPI", "SLA", "PIR"]))
        path.unlink()
        if path.parent.name != "masks":
            sitk.WriteImage(
                sitk.Cast(image, sitk.sitkFloat32), path.with_suffix(choose([".mha", ".nrrd"]))
            )
        for label in (
            np.unique(sitk.GetArrayViewFromImage(image))[1:] if path.parent.name == "masks" else ()
        ):
            sitk.WriteImage(
                sitk.Cast(image == int(label), sitk.sitkInt16),
                path.with_name(f"{path.stem}-{label}.nrrd"),
            )
    rows.with_columns(mask=pl.format("masks/{}-{}.nrrd", "case_id", "label")).drop(
        "label"
    ).write_csv(submission / "lesions.csv")


@pytest.mark.parametrize("track", ANATOMY)
def test_only_content_matters(track, tmp_path):
    package, submission = example(tmp_path, track)
    expected = figures(package, submission, workers=1)
    assert (
        expected[0]["tp"]
        and expected[0]["fp"]
        and expected[0]["fn"]
        and expected[0]["invalid_cases"] == 1
    )
    scrambled(package, 1), scrambled(submission, 2)
    api.seal(package)
    if ANATOMY[track].grid:
        stored_otherwise(submission, random.Random(3).choice)
    assert figures(package, submission, workers=2 if track == "prostate" else 1) == expected


@pytest.mark.parametrize("track", ["lung", "breast", "chest_xray"])
def test_each_per_threshold_point_is_what_that_threshold_scores_alone(track, tmp_path):
    site = site_rules(tmp_path / "rules", track, {"value: single": "value: per_threshold"})
    rulebook = Rulebook(site)
    with Runner(1) as runner:
        outcomes = outcomes_of(*read_pair(*example(tmp_path, track), runner, rulebook), runner)
    gains = rulebook.track(track, "v2").matched_again(outcomes, None).main.gains
    for threshold in (0.2, 0.35, 0.5, 0.65, 0.8):
        alone = outcome_counts(rulebook.track(track).matched_again(outcomes, threshold).main)
        assert gains.filter(pl.col("confidence") >= threshold).select("tp", "fp").sum().row(0) == (
            alone["tp"],
            alone["fp"],
        )
