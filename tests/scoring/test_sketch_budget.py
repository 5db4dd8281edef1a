import numpy as np
import polars as pl
from support.files import write_image

from lesionscore import api
from lesionscore.geometry.sketch import masks_of
from lesionscore.scoring.steps import sketch_budget


def test_a_large_set_keeps_its_worst_cases_whole_and_a_part_of_the_others(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    truth = (random.random((20, 20, 20)) < 0.5).astype(np.uint8)
    for case in range(8):
        predicted = truth * (random.random(truth.shape) > (0.5 if case == 5 else 0.02))
        write_image(tmp_path / "reference" / f"{case}.nii.gz", truth)
        write_image(tmp_path / "prediction" / f"{case}.nii.gz", predicted)

    def regions():
        sides = tmp_path / "reference", tmp_path / "prediction"
        return api.quick_masks(*sides, bootstrap=0).outcomes.regions

    whole = regions()
    monkeypatch.setattr(sketch_budget, "ALL_CHARACTERS", 16_000)
    monkeypatch.setattr(sketch_budget, "WHOLE_CASES", 1)
    limited = regions()

    assert limited.drop("sketch").equals(whole.drop("sketch"))
    assert limited["sketch"][5] == whole["sketch"][5]
    others = limited.filter(pl.col("case") != 5)["sketch"]
    assert others.str.len_bytes().sum() < 20_000 < whole["sketch"].str.len_bytes().sum() / 2
    for text in others:
        (reference, prediction), kept = masks_of(text)
        assert kept is not None
        assert reference.without(prediction).voxels
