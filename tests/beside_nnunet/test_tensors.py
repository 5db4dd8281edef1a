"""Runs where nnU-Net and PyTorch are installed: see core/check.sh."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from nnunetv2.evaluation.evaluate_predictions import compute_metrics_on_folder, compute_tp_fp_fn_tn
from nnunetv2.imageio.simpleitk_reader_writer import SimpleITKIO

from lesionscore import api


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_training_steps_tensors(dtype):
    torch.manual_seed(0)
    target = torch.randint(0, 3, (2, 1, 6, 7, 8))
    predicted = torch.randint(0, 3, (2, 6, 7, 8))
    channels = torch.nn.functional.one_hot(predicted).movedim(-1, 1).to(dtype).requires_grad_()

    scores = api.score_arrays(target, channels, torch.tensor([2.0, 1, 1]), labels=torch.tensor([2]))

    for sample, labels in enumerate(scores):
        sides = (target[sample, 0] == 2).numpy(), (predicted[sample] == 2).numpy()
        tp, fp, fn, _ = compute_tp_fp_fn_tn(*sides)
        assert labels["2"].dice == pytest.approx(2 * tp / (2 * tp + fp + fn))
    assert len(scores) == 2


def test_regions_and_an_ignore_label_equal_the_evaluator(tmp_path):
    random, regions = np.random.default_rng(0), {"whole": (1, 2, 3), "core": (2, 3), "rim": 3}
    for side, labels in (("reference", 5), ("prediction", 4)):
        (tmp_path / side).mkdir()
        for case in range(4):
            array = random.integers(0, labels, (6, 7, 8)).astype(np.uint8)
            array[array == 3] = 3 * (case > (side == "reference"))
            sitk.WriteImage(sitk.GetImageFromArray(array), tmp_path / side / f"{case}.nii.gz")
    dataset = tmp_path / "dataset.json"
    dataset.write_text(json.dumps({"labels": {"background": 0, **regions, "ignore": 4}}))
    folders = str(tmp_path / "reference"), str(tmp_path / "prediction")

    theirs = compute_metrics_on_folder(
        *folders, None, SimpleITKIO(), ".nii.gz", list(regions.values()), 4, 1
    )
    ours = api.quick_masks(*folders, dataset=dataset, workers=1).values

    for name, labels in regions.items():
        assert ours[f"label_{name}_dice"] == pytest.approx(theirs["mean"][labels]["Dice"])
    assert ours["mean_dice"] == pytest.approx(theirs["foreground_mean"]["Dice"])
