"""`score_arrays` gives one answer, however the labels are laid out."""

import numpy as np
import pytest

from lesionscore import api

SPACING = (2.0, 0.7, 0.9)
RANDOM = np.random.default_rng(0)
REFERENCE, PREDICTION = RANDOM.integers(0, 3, (2, 4, 5, 6, 7))


def one_hot(labels):
    return np.moveaxis(np.eye(3)[labels], -1, -4)


@pytest.mark.parametrize("first", [np.asarray, one_hot, lambda labels: labels[:, None]])
@pytest.mark.parametrize("second", [one_hot, lambda labels: labels[:, None]])
def test_a_batch_is_its_samples(first, second):
    alone = [api.score_arrays(*pair, SPACING) for pair in zip(REFERENCE, PREDICTION, strict=True)]
    assert api.score_arrays(first(REFERENCE), second(PREDICTION), SPACING) == alone


def test_channels_without_a_batch_and_numpy_labels():
    expected = api.score_arrays(REFERENCE[0], PREDICTION[0], SPACING, labels=[2])
    channels = one_hot(REFERENCE[0]), one_hot(PREDICTION[0])
    scores = api.score_arrays(*channels, np.array(SPACING), labels=np.array([2]))
    assert scores == expected and list(scores) == ["2"]


def test_an_axis_that_could_be_anything_is_not_guessed():
    with pytest.raises(api.Rejected, match="batch=True or channels=True"):
        api.score_arrays(REFERENCE > 0, PREDICTION > 0, SPACING)
    assert len(api.score_arrays(REFERENCE > 0, PREDICTION > 0, SPACING, batch=True)) == 4


def test_a_frame_and_flat_values():
    scores = api.score_arrays(REFERENCE, PREDICTION, SPACING)
    frame = scores.to_pandas()
    assert frame.loc[(3, "2"), "dice"] == scores[3]["2"].dice
    mean = frame.xs("1", level="label")["hd95_mm"].mean()
    assert scores.flat("val/")["val/label_1_hd95_mm"] == pytest.approx(mean)
