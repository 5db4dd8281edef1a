"""Masks as people bring them."""

import nibabel
import numpy as np
import polars as pl
import pytest
import SimpleITK as sitk
from PIL import Image
from support.commands import lesionscore, read_json
from support.files import write_image

from lesionscore import api

SPACING = (0.5, 0.8, 3)


@pytest.fixture
def folders(tmp_path):
    for name in ("参考 labels", "prediction"):
        (tmp_path / name).mkdir()
    return tmp_path / "参考 labels", tmp_path / "prediction"


def block(shape=(6, 10, 12), value=1, dtype=np.uint8):
    array = np.zeros(shape, dtype)
    array[..., 1:4, 2:7] = value
    array[..., 4, 2] = value
    if len(shape) == 3:
        array[3:] = 0
    return array


def scored(folders, **options):
    return api.quick_masks(*folders, bootstrap=0, **options)


def pixels(shape, *spots):
    array = np.zeros(shape, np.uint8)
    for spot in spots:
        array[spot] = 1
    return array


@pytest.mark.parametrize(
    ("reference", "prediction", "spacing", "expected"),
    [
        (pixels((30, 40)), pixels((30, 40), (3, 3)), (1, 1), {"dice": 0, "hd95_mm": 50}),
        (
            pixels((3, 50), np.s_[1, 1:21]),
            pixels((3, 50), np.s_[1, 1:21], np.s_[1, 40:42]),
            (1, 1),
            {"hd_mm": 21, "hd95_mm": 0, "hd95_directed_mm": 19},
        ),
        (pixels((3, 12), (1, 1)), pixels((3, 12), np.s_[1, 1:10]), (1, 1), {"assd_mm": 3.6}),
        (
            pixels((5, 5), ...),
            pixels((5, 5), np.s_[1:4, 1:4]),
            (1, 1),
            {"hd_mm": 1.41421, "assd_mm": 1.06904},
        ),
        (
            pixels((4, 3, 3), (1, 1, 1)),
            pixels((4, 3, 3), np.s_[1:3, 1, 1]),
            (5, 0.5, 0.7),
            {"hd_mm": 5, "assd_mm": 5 / 3},
        ),
    ],
)
def test_values_that_peers_get_wrong(reference, prediction, spacing, expected):
    scores = vars(api.score_arrays(reference, prediction, spacing)["1"])
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_a_total_miss_stays_in_the_mean_and_strays_are_named(folders, tmp_path):
    for name in ("a", "b"):
        write_image(folders[0] / f"{name}.nii.gz", block((30, 40)))
    for name in ("a", "stray"):
        write_image(folders[1] / f"{name}.nii.gz", block((30, 40)))
    said = lesionscore("quick", "masks", *folders, "--out", tmp_path / "out", "--group", "all=1+2")
    scores = read_json(tmp_path / "out" / "scores.json")
    assert [
        scores["metrics"]["label_1_dice"][key] for key in ("value", "n", "ci_low", "ci_high")
    ] == [0.5, 2, None, None]
    assert scores["metrics"]["label_all_hd95_mm"]["value"] == 25
    assert scores["counts"]["missing_cases"] == 1 and not scores["provenance"]["versioned"]
    assert "stray.nii.gz has no reference" in said


def test_names_formats_and_litter(folders):
    write_image(folders[0] / "x.nii.gz", block(), SPACING).rename(folders[0] / "病例 一.NII.GZ")
    write_image(folders[1] / "x.mha", block(value=255), SPACING).rename(folders[1] / "病例 一.MHA")
    for litter in (".DS_Store", "._病例 一.nii.gz", "Thumbs.db", "plans.json"):
        (folders[1] / litter).write_text("x")
    assert scored(folders).tables["cases"].select("case_id", "label", "dice", "action").rows() == [
        ("病例 一", "1", 1, "unchanged")
    ]


@pytest.mark.parametrize("orientation", ["RAS", "SAL", "IRP"])
def test_flips_and_swaps_lose_nothing(folders, orientation):
    stored = sitk.ReadImage(write_image(folders[0] / "a.nii.gz", block(), SPACING, (10, -20, 30)))
    sitk.WriteImage(sitk.DICOMOrient(stored, orientation), folders[1] / "a.nrrd")
    assert scored(folders).tables["cases"].select("dice", "hd_mm", "action").rows() == [
        (1, 0, "reoriented")
    ]


def test_ras_for_lps_is_named(folders):
    write_image(folders[0] / "a.nii.gz", block(), SPACING, (100, 100, 0))
    write_image(
        folders[1] / "a.nii.gz", block(), SPACING, (-100, -100, 0), (-1, 0, 0, 0, -1, 0, 0, 0, 1)
    )
    result = scored(folders)
    assert (result.counts["invalid_cases"], result.values["label_1_dice"]) == (1, 0)
    assert "RAS written for LPS" in result.notes[0]


def test_a_common_spacing_and_the_flag_without_one(folders):
    for folder in folders:
        write_image(folder / "a.nii.gz", block(), (1, 1, 2))
        write_image(folder / "b.nii.gz", block(), (1, 2, 4))
    assert "mixed_spacings" in scored(folders).scores["flags"]
    common = scored(folders, common_spacing=(1, 1, 2))
    assert common.tables["cases"].select("scored_spacing", "action", "dice").rows() == [
        ("1x1x2", "unchanged", 1),
        ("1x1x2", "resampled", 1),
    ]
    assert "mixed_spacings" not in common.scores["flags"]


@pytest.mark.parametrize(
    ("array", "shear"),
    [(block(), 0.001), (block(value=0.9999, dtype=np.float32), 0), (block()[..., None], 0)],
)
def test_slight_shear_rounded_floats_and_a_fourth_axis(folders, array, shear):
    affine = np.diag([*SPACING, 1.0])
    affine[0, 1] = shear
    nibabel.Nifti1Image(block(), affine).to_filename(folders[0] / "a.nii.gz")
    nibabel.Nifti1Image(array, affine).to_filename(folders[1] / "a.nii.gz")
    assert scored(folders).values["label_1_dice"] == 1


def test_every_bad_file_is_named_in_one_run(folders, tmp_path):
    for name in ("sheared", "soft", "cut", "colour", "flipped_bit"):
        whole = write_image(folders[0] / f"{name}.nii.gz", block()).read_bytes()
    nibabel.Nifti1Image(block(), np.eye(4) + 0.2 * np.eye(4, k=1)).to_filename(
        folders[1] / "sheared.nii.gz"
    )
    write_image(folders[1] / "soft.nii.gz", block(value=0.7, dtype=np.float32))
    (folders[1] / "cut.nii.gz").write_bytes(whole[:-12])
    (folders[1] / "flipped_bit.nii.gz").write_bytes(
        whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:]
    )
    Image.new("RGB", (4, 4), "red").save(folders[1] / "colour.png")
    lines = lesionscore(
        "quick", "masks", *folders, "--out", tmp_path / "out", status=3
    ).splitlines()
    for name, cause in {
        "sheared": "shear",
        "soft": "probability map",
        "cut": "truncated",
        "colour": "colour picture",
        "flipped_bit": "corrupt",
    }.items():
        assert any(
            f"case {name}:" in line and cause in line.partition(f"case {name}:")[2]
            for line in lines
        )
    assert not (tmp_path / "out").exists()


def test_a_threshold_binarises(folders):
    write_image(folders[0] / "a.nii.gz", block(value=2))
    write_image(folders[1] / "a.nii.gz", block(value=0.4, dtype=np.float32) + 0.2)
    assert scored(folders, threshold=0.5).values["label_1_dice"] == 1


def test_pictures(folders):
    grey, palette = block((16, 24), 255), Image.fromarray(block((16, 24), 2)).convert("P")
    palette.putpalette([0, 0, 0, 9, 9, 9, 200, 30, 30])
    Image.fromarray(grey).save(folders[0] / "jpeg.jpg", quality=85, dpi=(96, 96))
    Image.fromarray(np.roll(grey, 2, axis=1)).convert("RGB").save(
        folders[1] / "jpeg.png", dpi=(300, 300)
    )
    palette.save(folders[0] / "palette.png")
    Image.fromarray(block((16, 24), 2)).save(folders[1] / "palette.tif")
    rows = scored(folders).tables["cases"].drop_nulls("dice")
    assert rows.select("case_id", "label", "hd_mm", "unit").rows() == [
        ("jpeg", "1", 2, "px"),
        ("palette", "2", 0, "px"),
    ]
    assert scored(folders, spacing=(0.25, 1)).values["label_1_hd_mm"] == 0.5


def test_colours_with_a_map(folders, tmp_path):
    Image.fromarray(block((8, 8), 3)).save(folders[0] / "a.png")
    Image.fromarray(block((8, 8))[..., None] * np.uint8([0, 128, 0])).save(folders[1] / "a.png")
    lesionscore("quick", "masks", *folders, "--out", tmp_path / "out", "--colour", "#008000=3")
    assert pl.read_csv(tmp_path / "out" / "cases.csv").select("label", "dice").rows() == [(3, 1)]


def test_pixels_are_never_averaged_with_mm(folders):
    for folder in folders:
        write_image(folder / "a.nii.gz", block((8, 8)))
        Image.fromarray(block((8, 8))).save(folder / "b.png")
    with pytest.raises(api.Rejected, match="pixels would be averaged with mm"):
        scored(folders)


def test_300_labels(folders):
    for folder in folders:
        Image.fromarray(np.arange(1, 301, dtype=np.uint16).reshape(15, 20)).save(folder / "a.png")
    assert scored(folders).tables["cases"]["dice"].to_list() == [1] * 300


def test_a_common_spacing_never_makes_a_label_vanish(folders):
    for folder in folders:
        write_image(folder / "a.nii.gz", pixels((9, 9, 9), (2, 2, 2)))
    assert scored(folders, common_spacing=(3, 3, 3)).tables["cases"].select(
        "dice", "scored_spacing"
    ).rows() == [(1, "1x1x1")]


def test_a_threshold_on_the_wrong_scale_is_named(folders):
    shaded = (250 * np.exp(-((np.indices((40, 40)) - 20) ** 2).sum(axis=0) / 90)).astype(np.uint8)
    Image.fromarray(shaded >= 128).save(folders[0] / "a.png")
    Image.fromarray(shaded).save(folders[1] / "a.jpg", quality=100)
    assert scored(folders, threshold=128).values["label_1_dice"] > 0.98
    (folders[1] / "a.jpg").unlink()
    for array, threshold, message in (
        (shaded, None, "grey levels"),
        (shaded, 0.5, "takes nearly all"),
        (shaded > 99, 128, "none could reach"),
    ):
        Image.fromarray(array).save(folders[1] / "a.png")
        with pytest.raises(api.Rejected, match=message):
            scored(folders, threshold=threshold)


def test_out_replaces_an_earlier_result_and_nothing_else(folders, tmp_path):
    for folder in folders:
        write_image(folder / "a.nii.gz", block())
    for options in (["--workbook"], []):
        lesionscore("quick", "masks", *folders, "--out", tmp_path / "out", *options)
    assert not (tmp_path / "out" / "scores.xlsx").exists()
    (tmp_path / "cases.csv").write_text("mine")
    lesionscore("quick", "masks", *folders, "--out", tmp_path, status=2)
    assert (tmp_path / "cases.csv").read_text() == "mine"
