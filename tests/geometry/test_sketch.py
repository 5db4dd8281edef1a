import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.sketch import masks_of, sketch_of


@given(st.integers(0, 999), st.integers(1, 900))
def test_a_sketch_is_exact_within_what_it_kept(seed, most_runs):
    arrays = (np.random.default_rng(seed).random((2, 9, 10, 11)) < 0.3).astype(np.uint8)
    grid = Grid((11, 10, 9), (1.0, 2.0, 0.5))
    masks = [Voxels.of_array(array, grid).labels().select() for array in arrays]
    drawn, kept = masks_of(sketch_of(masks, max(most_runs, 2)))
    low, high = ([0, 0, 0], [10, 9, 8]) if kept is None else kept
    inside = np.zeros(arrays.shape[1:], bool)
    inside[low[2] : high[2] + 1, low[1] : high[1] + 1, low[0] : high[0] + 1] = True
    assert sum(len(mask.runs) for mask in drawn) <= max(most_runs, 2)
    assert (arrays[0] != arrays[1])[inside].any()
    for mask, array in zip(drawn, arrays, strict=True):
        assert (mask.labelled().to_array() == array * inside).all()
