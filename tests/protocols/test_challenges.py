"""The case-by-case protocols, and the metrics that came with them."""

import numpy as np
import polars as pl
import pytest
import SimpleITK as sitk
import surface_distance
from scipy import ndimage
from skimage.morphology import skeletonize
from support.commands import lesionscore, read_json
from support.files import write_image
from support.official import SETTINGS, brats

from lesionscore import api
from lesionscore.geometry import surface

SURFACE = ["surface_dice", "surface_hd95_mm", "surface_assd_mm"]


def blobs(random, shape, share, smooth=1.5):
    noise = ndimage.gaussian_filter(random.random(shape), smooth)
    return noise > np.quantile(noise, 1 - share)


def write_pairs(folder, pairs, spacing=(1, 1, 1)):
    for case, arrays in enumerate(pairs):
        for side, array in zip(("reference", "prediction"), arrays, strict=True):
            write_image(folder / side / f"c{case:02}.nii.gz", array.astype(np.uint8), spacing)
    return folder / "reference", folder / "prediction"


def has_lesion(folder, case):
    (path,) = (folder / "reference").glob(f"{case}.*")
    return bool(sitk.GetArrayFromImage(sitk.ReadImage(path)).any())


def test_autopets_means_leave_out_the_cases_without_a_lesion(tmp_path):
    lesion, nothing = np.ones((3, 4, 5)), np.zeros((3, 4, 5))
    result = api.quick_challenge(
        "autopet",
        *write_pairs(tmp_path, [(lesion, lesion), (nothing, lesion), (lesion, nothing)]),
        workers=1,
    )
    assert result.values == {"dice": 0.5, "false_positive_ml": 0.02, "false_negative_ml": 0.03}
    assert result.tables["cases"]["dice"].to_list() == [1, 0, 0]
    assert "clean_cases_left_out" in result.summary.flags


@pytest.mark.parametrize("data", ["kits", "multi_lesion", "prostate_lesions"])
def test_every_official_value(public_data, data, tmp_path):
    official, folder = read_json(public_data / data / "official.json"), public_data / data
    for name in official.keys() - {"scorers"}:
        out = tmp_path / name
        lesionscore(
            *("quick", name, folder / "reference", folder / "prediction"),
            *("--out", out, "--workers", 1, "--bootstrap", 0),
        )
        rows = pl.read_csv(out / "cases.csv", schema_overrides={"case_id": pl.String})
        ours = rows.rows_by_key("case_id", named=True, unique=True)
        assert len(rows) == len(official[name])
        for case, figures in official[name].items():
            for key, value in figures.items():
                assert ours[case][key] == (value and pytest.approx(value, 1e-6)), (case, key)
        metrics = read_json(out / "scores.json")["metrics"]
        for key in figures:
            values = pl.Series([case[key] for case in official[name].values()], dtype=pl.Float64)
            if name == "autopet" and key != "false_positive_ml":
                values = values.filter([has_lesion(folder, case) for case in official[name]])
            assert metrics[key]["value"] == pytest.approx(values.mean()), (name, key)


@pytest.mark.parametrize("name", SETTINGS)
def test_brats_equals_the_plain_version_of_its_clause(tmp_path, name):
    random, shape, spacing = np.random.default_rng(len(name)), (20, 34, 40), (0.75, 1.25, 2.0)
    pairs = []
    for share in (0, 0.004, 0.01, 0.02, 0.05):
        truth = blobs(random, shape, share) * random.integers(1, 4, shape)
        moved = np.roll(truth, random.integers(-3, 4, 3), (0, 1, 2))
        pairs.append((truth, np.maximum(moved, 3 * blobs(random, shape, share / 3))))
    result = api.quick_challenge(name, *write_pairs(tmp_path, pairs, spacing), workers=1)
    for row, pair in zip(result.tables["cases"].iter_rows(named=True), pairs, strict=True):
        expected = brats(*pair, spacing[::-1], name)
        assert {key: row[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(9, 12, 14), (30, 40)])
@pytest.mark.parametrize("seed", range(5))
def test_surface_metrics_equal_deepminds_on_every_pattern(shape, seed):
    random = np.random.default_rng(seed)
    masks = [blobs(random, shape, random.uniform(0.02, 0.6), seed / 3) for _ in range(2)]
    spacing, tolerance = random.uniform(0.4, 3, len(shape)), random.uniform(0, 2 + seed)
    ours = api.score_arrays(*masks, spacing, tolerance=tolerance, metrics=SURFACE)["1"]
    theirs = surface_distance.compute_surface_distances(*masks, spacing)
    distances, areas = (
        np.concatenate([theirs[key] for key in keys])
        for keys in (
            ("distances_gt_to_pred", "distances_pred_to_gt"),
            ("surfel_areas_gt", "surfel_areas_pred"),
        )
    )
    assert [getattr(ours, name) for name in SURFACE] == pytest.approx(
        [
            surface_distance.compute_surface_dice_at_tolerance(theirs, tolerance),
            surface_distance.compute_robust_hausdorff(theirs, 95),
            np.average(distances, weights=areas),
        ]
    )


def test_the_cut_around_ignored_voxels_is_no_surface(tmp_path):
    truth, predicted = np.zeros((2, 10, 10, 10))
    truth[2:8, 2:8, 2:8] = predicted[2:8, 2:8, 2:8] = 1
    predicted[5, :, :], truth[5, :, :] = 0, 9
    predicted[5, 0, 0] = 1
    folders = write_pairs(tmp_path, [(truth, predicted)])
    values = api.quick_masks(*folders, ignore=9, tolerance=0, metrics=SURFACE, workers=1).values
    assert [values[f"label_1_{name}"] for name in SURFACE] == [1, 0, 0]


@pytest.mark.parametrize("seed", range(6))
def test_the_sweep_gives_the_distances_of_a_full_transform(seed, monkeypatch):
    monkeypatch.setattr(surface, "CELLS_PER_SEARCH", 10**9)
    random, shape = np.random.default_rng(seed), (30, 50, 60) if seed % 2 else (200, 150)
    small, spacing = np.zeros(shape, bool), random.uniform(0.5, 2, len(shape))
    small[(slice(3, 14),) * len(shape)] = blobs(random, (11,) * len(shape), 0.3)
    large = blobs(random, shape, 0.9 if seed < 2 else 0.1, seed)
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in (small, large)]
    distances = np.concatenate(
        [
            ndimage.distance_transform_edt(~one, spacing)[other]
            for one, other in (edges, edges[::-1])
        ]
    )
    ours = api.score_arrays(small, large, spacing)["1"]
    assert (ours.assd_mm, ours.hd_mm) == pytest.approx((distances.mean(), distances.max()), 1e-12)


def test_cldice_is_measured_only_when_asked_for():
    random = np.random.default_rng(0)
    for shape in ((40, 50), (16, 20, 24)):
        first = blobs(random, shape, 0.2)
        second = np.roll(first, 2, 0)
        lines = [
            skeletonize(mask.T).T if len(shape) == 3 else skeletonize(mask)
            for mask in (first, second)
        ]
        recall, precision = second[lines[0]].mean(), first[lines[1]].mean()
        assert api.score_arrays(first, second, [1] * len(shape))["1"].cldice is None
        ours = api.score_arrays(first, second, [1] * len(shape), metrics=["cldice"])["1"].cldice
        assert ours == pytest.approx(2 * recall * precision / (recall + precision))


def test_volumes_agree_as_bland_altman_and_the_analysis_of_variance_say(tmp_path):
    voxels = np.array([[10, 14], [50, 45], [0, 8], [80, 100], [30, 0], [60, 66]])
    pairs = [[(np.arange(125) < count).reshape(5, 5, 5) for count in row] for row in voxels]
    result = api.quick_masks(*write_pairs(tmp_path, pairs, (2, 2, 5)), workers=1)
    volumes, count = voxels * 0.02, len(voxels)
    errors = volumes[:, 1] - volumes[:, 0]
    rows, sides = 2 * volumes.mean(axis=1).var(ddof=1), count * volumes.mean(axis=0).var(ddof=1)
    rest = (volumes.var() * volumes.size - rows * (count - 1) - sides) / (count - 1)
    expected = {
        "volume_error_ml": errors.mean(),
        "volume_lower_limit_ml": errors.mean() - 1.96 * errors.std(ddof=1),
        "volume_upper_limit_ml": errors.mean() + 1.96 * errors.std(ddof=1),
        "volume_icc": (rows - rest) / (rows + rest + 2 * (sides - rest) / count),
    }
    assert {name: result.values[f"label_1_{name}"] for name in expected} == pytest.approx(expected)
    bias = result.summary.metrics["label_1_volume_error_ml"]
    assert bias.ci_low < 0 < bias.value < bias.ci_high and bias.unit == "ml"


def test_the_numbering_of_an_earlier_brats_is_refused_or_flagged(tmp_path):
    new, old = (np.pad(np.full((4, 4, 4), label), 2) for label in (3, 4))
    folders = write_pairs(tmp_path, [(new, old)])
    assert "unlisted_labels" in api.quick_challenge("brats23-gli", *folders).summary.flags
    with pytest.raises(api.Rejected, match="label 4, which no region has"):
        api.quick_challenge("brats23-gli", *folders[::-1])


@pytest.mark.parametrize("name", ["kits23", "brats23-met", "autopet"])
def test_a_challenge_is_a_track_that_packages_can_name(tmp_path, name):
    random = np.random.default_rng(1)
    pairs = [[2 * blobs(random, (12, 12, 12), 0.2) for _ in range(2)] for _ in range(5)]
    reference, prediction = write_pairs(tmp_path, pairs)
    lesionscore("import", "masks", reference, "--track", name, "--reviewed", cwd=tmp_path)
    lesionscore("import", "masks", prediction, "--track", name, "--model", "m", cwd=tmp_path)
    scored = api.score(tmp_path / f"t9-{name}_rules-v1_labels-v1", tmp_path / f"{name}_unnamed_m")
    assert (
        scored.summary.metrics == api.quick_challenge(name, reference, prediction).summary.metrics
    )
    assert "<svg" in api.report(scored, tmp_path / "report.html", lang="zh").read_text("utf-8")
