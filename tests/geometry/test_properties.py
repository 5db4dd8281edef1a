"""The run-based geometry against dense, brute-force versions."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from lesionscore import api
from lesionscore.geometry.diameters import max_diameter
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.resampling import resample

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def blobs(random, shape):
    kind = random.integers(4)
    if kind == 0:
        return random.random(shape) < random.choice([0.002, 0.3, 0.97])
    if kind == 1:
        array = np.zeros(shape, bool)
        array[
            tuple(
                slice(start := random.integers(side), start + 1 + random.integers(side))
                for side in shape
            )
        ] = True
        return array
    smooth = ndimage.gaussian_filter(random.random(shape), 2)
    return smooth > np.quantile(smooth, random.uniform(0.2, 0.98))


def faces(array, spacing):
    return np.argwhere(array & ~ndimage.binary_erosion(array)) * spacing


def mask_of(array, spacing=(1.0, 1.0, 1.0)):
    return Voxels.of_array(array, Grid(array.shape[::-1], spacing[::-1])).labels().select()


@given(seeds, st.sampled_from([(9, 14, 11), (30, 25, 60), (40, 70), (2, 3, 90)]))
def test_every_metric_equals_brute_force(random, shape):
    first, second, spacing = (
        blobs(random, shape),
        blobs(random, shape),
        random.uniform(0.3, 5, len(shape)),
    )
    first.flat[0] = second.flat[-1] = True
    sides = faces(first, spacing), faces(second, spacing)
    there, back = cKDTree(sides[1]).query(sides[0])[0], cKDTree(sides[0]).query(sides[1])[0]
    pooled, shared = np.append(there, back), (first & second).sum()
    amount = spacing.prod() / (1000 if len(shape) == 3 else 1)
    assert vars(api.score_arrays(first, second, spacing, tolerance=2)["1"]) == pytest.approx(
        {
            "dice": 2 * shared / (first.sum() + second.sum()),
            "iou": shared / (first | second).sum(),
            "hd_mm": pooled.max(),
            "hd95_mm": np.percentile(pooled, 95),
            "hd95_directed_mm": max(np.percentile(there, 95), np.percentile(back, 95)),
            "assd_mm": pooled.mean(),
            "nsd": (pooled <= 2).mean(),
            "sensitivity": shared / first.sum(),
            "ppv": shared / second.sum(),
            "reference_ml": first.sum() * amount,
            "prediction_ml": second.sum() * amount,
            "volume_error_ml": (second.sum() - first.sum()) * amount,
            **dict.fromkeys(
                ("surface_dice", "surface_hd95_mm", "surface_assd_mm", "added_path_mm", "cldice")
            ),
        },
        abs=1e-9,
    )


@given(seeds, st.permutations(range(3)))
def test_a_single_slice_is_flat_along_any_axis(random, order):
    first, second = (blobs(random, (12, 17)) for _ in range(2))
    first[0, 0] = second[-1, -1] = True
    volumes = (np.ascontiguousarray(array[None].transpose(order)) for array in (first, second))
    flat = api.score_arrays(first, second, (0.7, 1.9))["1"]
    assert vars(api.score_arrays(*volumes, np.array([5, 0.7, 1.9])[order])["1"]) == pytest.approx(
        vars(flat)
    )


@given(seeds, st.integers(1, 3))
def test_components_equal_scipys(random, axes):
    array = random.random((7, 9, 13)) < random.uniform(0.02, 0.25)
    expected, count = ndimage.label(array, ndimage.generate_binary_structure(3, axes))
    found = mask_of(array).components((6, 18, 26)[axes - 1]).to_array()
    assert found.max() == count == len(set(zip(found[array], expected[array], strict=True)))
    assert (np.diff(np.bincount(found[array])[1:]) <= 0).all()


@given(seeds)
def test_centre_and_diameter_equal_brute_force(random):
    array, spacing = blobs(random, (6, 7, 8)), tuple(random.uniform(0.3, 3, 3))
    array[3, 3, 3] = True
    padded = np.pad(array, 1)
    exposed = [np.argwhere(np.diff(padded, axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3)]
    mask = mask_of(array, spacing)
    assert max_diameter(mask) == pytest.approx(pdist(np.vstack(exposed) * spacing).max())
    assert mask.centre[::-1] == pytest.approx(np.argwhere(array).mean(axis=0) * spacing)


@given(seeds)
def test_resampling_equals_simpleitks(random):
    def grid():
        axes = Rotation.random(rng=random).as_matrix()
        size, spacing = random.integers(6, 14, 3), random.uniform(0.6, 2, 3)
        return Grid(
            tuple(size.tolist()),
            tuple(spacing),
            tuple(-axes @ (size * spacing / 2)),
            tuple(axes.flat),
        )

    own, target = grid(), grid()
    array = random.integers(0, 4, own.size[::-1]).astype(np.uint8)
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(own.spacing), image.SetOrigin(own.origin), image.SetDirection(own.direction)
    expected = sitk.Resample(
        image,
        target.size,
        sitk.Transform(),
        sitk.sitkNearestNeighbor,
        target.origin,
        target.spacing,
        target.direction,
    )
    found = resample(Voxels.of_array(array, own).labels(), target).to_array()
    # A centre within 1e-4 of a voxel's face may go either way.
    assert (found != sitk.GetArrayFromImage(expected)).sum() <= 2
