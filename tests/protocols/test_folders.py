"""Folders as other tools leave them."""

import json
import shutil

import numpy as np
import pytest
from support.commands import lesionscore
from support.files import write_image
from support.nnunet import write_study

from lesionscore import api

REGIONS = {"background": 0, "whole tumor": [1, 2], "核心": 2, "ignore": 3}


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path, ("a", "b", "c"), 10, {"unet": 1.5})


def scored(study, prediction="results/unet", **options):
    return api.quick_masks(study / "Dataset001/labelsTr", study / prediction, workers=1, **options)


def test_a_data_set_gives_one_result_through_quick_and_import(study):
    dataset = study / "Dataset001" / "dataset.json"
    dataset.write_text(json.dumps({"labels": REGIONS}))
    quick = scored(study, dataset=dataset, cases=study / "centres.xlsx")
    plain = scored(study, groups={"whole": [1, 2]})
    assert quick.tables["cases"]["label"].unique(maintain_order=True).to_list() == [
        "whole_tumor",
        "核心",
    ]
    assert quick.values["label_whole_tumor_dice"] == plain.values["label_whole_dice"]
    # The ignore label is no anatomy, even if the file was not named.
    assert "label_3_dice" not in plain.values and plain.summary.provenance.ignore_label == 3

    options = "--dataset", dataset, "--cases", "centres.xlsx", "--reviewed"
    lesionscore("import", "masks", "Dataset001/labelsTr", *options, cwd=study)
    lesionscore("import", "masks", "results/unet", "--model", "m", cwd=study)
    versioned = api.score(study / "t0-masks_rules-v1_labels-v1", study / "masks_unnamed_m")
    assert versioned.summary.metrics == quick.summary.metrics
    assert versioned.summary.strata == quick.summary.strata and "centre" in quick.summary.strata


def test_the_decathlons_labels_and_a_tolerance_for_each(study):
    dataset = study / "old.json"
    dataset.write_text(json.dumps({"labels": {"0": "background", "1": "a", "2": "b", "3": "c"}}))
    values = scored(
        study, dataset=dataset, tolerances={"a": 50, 2: 0}, metrics=["surface_dice"]
    ).values
    assert values["label_a_surface_dice"] == values["label_a_nsd"] == 1
    assert values["label_b_nsd"] == scored(study, tolerance=0).values["label_2_nsd"]
    with pytest.raises(api.Rejected, match="names liver, which is no label"):
        scored(study, tolerances={"liver": 2})


def test_one_fold_does_not_count_the_other_folds_cases_as_missed(study):
    with pytest.raises(api.Rejected, match="--predicted-only"):
        scored(study, "results/unet/fold_0")
    counts = scored(study, "results/unet/fold_0", predicted_only=True).counts
    assert (counts["cases"], counts["references_left_out"], counts["missing_cases"]) == (2, 8, 0)
    shutil.copytree(study / "results/unet/fold_0", study / "results/unet/fold_5")
    with pytest.raises(api.Rejected, match="is the same case"):
        scored(study)


@pytest.mark.parametrize(
    "pattern", ["{case}_seg", "gt_{case}", "{case}/label", "{case}/{case}-seg"]
)
def test_names_with_a_prefix_a_suffix_or_a_folder(study, pattern):
    for path in (study / "Dataset001/labelsTr").iterdir():
        case = path.name.removesuffix(".nii.gz")
        copy = study / "renamed" / f"{pattern.format(case=case)}.nii.gz"
        write_image(copy.with_name(f"image{case}.nii.gz"), np.ones((2, 2, 2), np.uint8))
        shutil.copy(path, copy)
    folders = study / "renamed", study / "results/unet"
    assert api.quick_masks(*folders, reference_name=pattern).values == scored(study).values
    with pytest.raises(api.Rejected):
        api.quick_masks(*folders)
    said = lesionscore("import", "masks", "renamed", "--name", pattern, cwd=study)
    assert "10 cases." in said


def test_totalsegmentators_data_set_beside_its_output(tmp_path):
    organ = np.pad(np.ones((3, 3, 3), np.uint8), 1)
    for name in ("gt/s1/ct", "gt/s1/segmentations/liver", "out/s1/liver"):
        write_image(tmp_path / f"{name}.nii.gz", organ)
    result = api.quick_masks(tmp_path / "gt", tmp_path / "out")
    assert result.tables["cases"]["label", "dice"].rows() == [("liver", 1.0)]
