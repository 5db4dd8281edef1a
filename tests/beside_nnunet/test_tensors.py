"""Runs where nnU-Net and PyTorch are installed: see core/check.sh."""

import pytest
import torch
from nnunetv2.evaluation.evaluate_predictions import compute_tp_fp_fn_tn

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
