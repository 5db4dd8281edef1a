"""Batches of a training loop give what their files would."""

import numpy as np
import pytest
from scipy.special import softmax
from support.files import write_image

from lesionscore import api

SPACINGS = [(2.0, 1.0, 0.5), (3.0, 0.8, 0.8), (1.0, 1.0, 1.5)] * 2


@pytest.fixture
def batch():
    """Six label maps with some unannotated voxels, and a model's logits for three labels."""
    random = np.random.default_rng(2)
    reference = np.zeros((6, 4, 12, 12), np.uint8)
    reference[:, 1:3, 1:5, 1:5], reference[::2, 1:3, 7:11, 7:11], reference[:, 3, :3] = 1, 2, 255
    predicted = np.roll(np.where(reference == 255, 1, reference), 1, axis=3)
    logits = random.normal(0, 1, (6, 3, 4, 12, 12)) + 4 * np.moveaxis(np.eye(3)[predicted], -1, 1)
    return reference, logits


def as_files(folder, reference, logits):
    for case, spacing in enumerate(SPACINGS):
        sides = {
            "reference": reference[case],
            "prediction": logits[case].argmax(axis=0).astype(np.uint8),
            "probability": softmax(logits[case], axis=0)[1:].sum(axis=0).clip(0, 1),
        }
        for side, array in sides.items():
            write_image(folder / side / f"{case + 1:06}.nii.gz", array, spacing[::-1])
    return folder / "reference", folder / "prediction"


@pytest.mark.parametrize("task", [{}, {"hit": "iou=0.3"}])
@pytest.mark.parametrize("are_logits", [True, False])
def test_argmax_an_ignore_value_and_a_spacing_for_each_sample(tmp_path, batch, task, are_logits):
    reference, logits = batch
    outputs = logits if are_logits else softmax(logits, axis=1)
    epoch = api.Accumulator(argmax=True, ignore=255, **task)
    for part in (slice(4), slice(4, None)):
        epoch.add(reference[part, None], outputs[part], SPACINGS[part])
    folders = as_files(tmp_path, reference, logits)
    if task:
        of_files = api.quick_lesions(
            *folders, ignore=255, probabilities=tmp_path / "probability", **task
        )
    else:
        of_files = api.quick_masks(*folders, ignore=255)
    assert epoch.result(bootstrap=0).values == pytest.approx(of_files.values, abs=1e-6)
    epoch.reset()
    with pytest.raises(api.WrongUsage, match="Add a batch"):
        epoch.result()


def test_a_threshold_gives_confidences_and_matches_have_coordinates():
    reference = np.zeros((1, 8, 8), int)
    reference[0, 2:4, 4:6] = 1
    epoch = api.Accumulator(hit="overlap", threshold=0.5)
    epoch.add(reference, reference * 0.75, (2.0, 1.0))
    matches = epoch.result(bootstrap=0).tables["matches"]
    assert matches.select("outcome", "confidence", "x", "y").unique().rows() == [
        ("tp", 0.75, 4.5, 5)
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "give argmax=True"),
        ({"argmax": True}, "--ignore 255"),
        ({"argmax": True, "hit": "overlap"}, "255"),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(batch, options, cause):
    epoch = api.Accumulator(**options)
    with pytest.raises(api.Rejected, match=cause):
        epoch.add(*batch, SPACINGS)
        epoch.result(bootstrap=0)


def test_arrays_do_not_score_an_ignore_value_as_an_organ(tmp_path, batch):
    reference, logits = batch
    predicted = logits[0].argmax(axis=0)
    with pytest.raises(api.Rejected, match="ignore=255"):
        api.score_arrays(reference[0], predicted, SPACINGS[0])
    scores = api.score_arrays(reference[0], predicted, SPACINGS[0], ignore=255)
    rows = api.quick_masks(*as_files(tmp_path, *batch), ignore=255).tables["cases"]
    row = rows.filter(case_id="000001", label="1").row(0, named=True)
    assert set(scores) == {"1", "2"}
    assert (scores["1"].dice, scores["1"].hd95_mm) == pytest.approx((row["dice"], row["hd95_mm"]))


def test_a_slip_is_named_at_once():
    epoch, masks = api.Accumulator(), np.ones((1, 4, 4), int)
    epoch.add(masks, masks, (1, 1), case_ids=["a"])
    with pytest.raises(api.Rejected, match="comes twice"):
        epoch.add(masks, masks, (1, 1), case_ids=["a"])
    with pytest.raises(api.WrongUsage, match="is the path of a file"):
        epoch.result(cases=masks)
