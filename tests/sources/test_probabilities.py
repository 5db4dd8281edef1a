"""Confidences come only from probabilities that give the mask."""

import numpy as np
import polars as pl
import pytest
from support.commands import lesionscore
from support.files import write_image

FIRST, SECOND, CORE = np.s_[1:3, 2:6, 3:7], np.s_[6:9, 12:16, 20:27], np.s_[1:3, 3:5, 4:6]


def confidences(folder, mask, channels, *options, status=0):
    write_image(folder / "in" / "a.nii.gz", mask)
    np.savez(folder / "in" / "a.npz", probabilities=channels.astype(np.float32))
    own = "--track", "kidney", "--model", "m", "--probabilities", "in"
    said = lesionscore("import", "masks", "in", *own, *options, cwd=folder, status=status)
    if status:
        return said
    return sorted(pl.read_csv(folder / "kidney_unnamed_m" / "lesions.csv")["confidence"])


def softmax():
    channels = np.zeros((3, 10, 20, 30))
    channels[1][FIRST], channels[2][FIRST], channels[2][SECOND] = 0.7, 0.25, 0.6
    channels[0] = 1 - channels.sum(axis=0)
    return channels.argmax(axis=0).astype(np.uint8), channels


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), [0.6, 0.95]),
        (("--only", "1"), [0.7]),
        (("--map", "2=drop"), [0.7]),
        (("--by", "label", "--map", "2=drop"), [0.7]),
    ],
)
def test_a_dropped_class_adds_nothing(tmp_path, options, expected):
    assert confidences(tmp_path, *softmax(), *options) == pytest.approx(expected)


@pytest.mark.parametrize(("options", "expected"), [((), [0.6, 0.95]), (("--only", "2"), [0.8])])
def test_a_region_model_has_no_background_channel(tmp_path, options, expected):
    channels, mask = np.zeros((2, 10, 20, 30)), np.zeros((10, 20, 30), np.uint8)
    channels[0][FIRST], channels[0][SECOND], channels[1][FIRST], channels[1][CORE] = (
        0.95,
        0.6,
        0.03,
        0.8,
    )
    mask[channels[0] > 0.5], mask[channels[1] > 0.5] = 1, 2
    assert confidences(tmp_path, mask, channels, *options) == expected


@pytest.mark.parametrize("turn", [lambda a: a[:, ::-1, ::-1], lambda a: a.transpose(2, 0, 1)[::-1]])
def test_a_mask_that_was_turned_back(tmp_path, turn):
    mask, channels = softmax()
    assert confidences(tmp_path, turn(mask).copy(), channels) == pytest.approx([0.6, 0.95])


def test_probabilities_of_another_mask_are_refused(tmp_path):
    mask, channels = softmax()
    assert "in no orientation" in confidences(
        tmp_path, np.roll(mask, 4, axis=2), channels, status=3
    )


@pytest.mark.parametrize("wrong", [lambda p: 1 - p, lambda p: p[::-1], lambda p: p[::-1] + 0.01])
def test_so_is_a_map_that_cannot_give_the_mask(tmp_path, wrong):
    mask, channels = softmax()
    write_image(tmp_path / "in" / "a.nii.gz", mask)
    write_image(tmp_path / "maps" / "a.nii.gz", wrong(1 - channels[0]))
    own = "--track", "kidney", "--model", "m", "--probabilities", "maps"
    assert "was made from" in lesionscore("import", "masks", "in", *own, cwd=tmp_path, status=3)
