"""Masks that are read wrongly without care give the right figure by every route, or a refusal."""

import bz2
import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from support import awkward
from support.awkward import AFFINE, PAIRS, block, nifti
from support.commands import lesionscore
from support.routes import imported, quick, quick_and_imported, through_the_pipeline

from lesionscore import api
from lesionscore.errors import Unusable
from lesionscore.formats.masks import read_labels
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.surface import surface_distances


@pytest.mark.parametrize("name", PAIRS)
def test_quick_and_import(tmp_path, name):
    write, import_options, options, dice = PAIRS[name]
    write(tmp_path)
    for result in quick_and_imported(tmp_path, *import_options, **options):
        assert (result.values["mean_dice"], result.counts["invalid_cases"]) == (
            pytest.approx(dice),
            0,
        )


@pytest.mark.needs_whole_product
def test_the_pipeline(tmp_path):
    pairs = []
    for number, (name, (write, options, *_)) in enumerate(PAIRS.items()):
        write(tmp_path / name)
        own = "--set", f"validation-{name}", "--labels", f"v{number}"
        pairs.append(imported(tmp_path / name, *options, *own))
    results = through_the_pipeline(tmp_path, pairs).items()
    found = {
        path.split("/")[1].removeprefix("validation-"): scores.values["mean_dice"]
        for path, scores in results
    }
    assert found == pytest.approx({name: pair[-1] for name, pair in PAIRS.items()})


@pytest.mark.parametrize("name", ["segment_order", "empty_slicer_file"])
def test_the_slicer_importer(tmp_path, name):
    PAIRS[name][0](tmp_path)
    result = api.score(*imported(tmp_path, kind="slicer"), bootstrap=0)
    assert result.values["mean_dice"] == pytest.approx(PAIRS[name][-1])


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("cropped_reference", (1, 2, 0)),
        ("second_transform", (4, 0, 0)),
        ("ignore_label", (1, 0, 2)),
    ],
)
def test_as_lesions(tmp_path, name, counts):
    write, import_options, options, _ = PAIRS[name]
    write(tmp_path)
    sides = tmp_path / "reference", tmp_path / "prediction"
    loose = api.quick_lesions(*sides, hit="iou=0.5", bootstrap=0, workers=1, **options)
    packaged = api.score(*imported(tmp_path, "--track", "kidney", *import_options), bootstrap=0)
    for result in (loose, packaged):
        assert tuple(result.counts[key] for key in ("tp", "fp", "ignored")) == counts
        assert (result.counts["fn"], result.values["matched_dice"]) == (0, 1)


@pytest.mark.parametrize("scale", [(1, 1, 1), (0.98, 0.98, 3)])
def test_a_lost_header_makes_the_case_invalid(tmp_path, scale):
    near_the_origin = np.diag([0.98, 0.98, 3, 1])
    near_the_origin[2, 3] = 3 * (scale[0] != 1)
    nifti(tmp_path / "reference/a.nii.gz", block(), near_the_origin)
    nifti(tmp_path / "prediction/a.nii.gz", block(), np.diag([*scale, 1]))
    for result in quick_and_imported(tmp_path):
        assert result.counts["invalid_cases"] == 1 and "header looks lost" in result.notes[0]


@given(st.integers(0, 10**6))
def test_the_cut_around_ignored_voxels_makes_no_boundary(seed):
    random, spacing = np.random.default_rng(seed), np.array([2.5, 0.9, 0.7])
    *sides, ignored = ndimage.uniform_filter(random.random((3, 5, 7, 8)), (1, 3, 3, 3)) > 0.52
    edges = [side & ~ignored & ~ndimage.binary_erosion(side | ignored) for side in sides]
    if all(edge.any() for edge in edges):
        grid = Grid((8, 7, 5), tuple(spacing[::-1]))
        first, second, cut = (Voxels.of_array(a, grid).labels().select() for a in (*sides, ignored))
        ours = surface_distances(first.without(cut), second.without(cut), cut)
        for own, source, target in zip(ours, edges, edges[::-1], strict=True):
            assert sorted(own) == pytest.approx(
                sorted(ndimage.distance_transform_edt(~target, spacing)[source])
            )
        assert (first.without(cut).labelled().to_array() == (sides[0] & ~ignored)).all()


@pytest.mark.parametrize(
    ("write", "said"),
    [(awkward.ignore_label, "--ignore 255"), (awkward.white_background, "fills its border")],
)
def test_a_value_that_is_no_anatomy_is_not_scored_unasked(tmp_path, write, said):
    write(tmp_path)
    for command in (
        ("quick", "masks", "reference", "prediction", "--out", "o"),
        ("quick", "lesions", "reference", "prediction", "--hit", "overlap", "--out", "o"),
        ("import", "masks", "reference"),
    ):
        assert said in lesionscore(*command, cwd=tmp_path, status=3)


def test_where_nothing_pairs_there_is_no_score(tmp_path):
    nifti(tmp_path / "reference/a.nii.gz", block())
    nifti(tmp_path / "prediction/a/liver.nii.gz", block())
    with pytest.raises(api.Rejected, match="nothing pairs"):
        quick(tmp_path)
    with pytest.raises(api.Rejected, match="nothing pairs"):
        api.score(*imported(tmp_path))


@pytest.mark.parametrize("name", ["b.mgz", "b.npz", "b.nii.bz2", "b.json", "b"])
def test_a_prediction_in_an_unread_format_is_not_missing(tmp_path, name):
    for path in ("reference/a.nii", "reference/b.nii", "prediction/a.nii"):
        nifti(tmp_path / path, block())
    (tmp_path / "prediction" / name).write_bytes(b"?")
    with pytest.raises(api.Rejected, match="not read in this format"):
        quick(tmp_path)


def test_a_selection_must_select_something(tmp_path):
    nifti(tmp_path / "reference/a.nii", block(label=255))
    nifti(tmp_path / "prediction/a.nii", block(3, 5, 255))
    assert quick(tmp_path, labels=[255]).values["label_255_dice"] == pytest.approx(2 / 3)
    for options in ({"labels": [255, 7]}, {"groups": {"mass": [2, 3]}}, {"threshold": 300}):
        with pytest.raises(api.Rejected, match=r"no mask|reaches 300"):
            quick(tmp_path, **options)
    for options in (("--only", "7"), ("--map", "7=1"), ("--ignore", "7"), ("--threshold", "300")):
        assert "no " in lesionscore(
            "import", "masks", "reference", *options, cwd=tmp_path, status=3
        )


def disc(radius=20, level=255):
    return (np.hypot(*np.indices((96, 96)) - 47.3) < radius).astype(np.uint8) * level


@pytest.mark.parametrize("size", [48, 32, 192, 100])
@pytest.mark.parametrize("smoothing", [Image.Resampling.BOX, Image.Resampling.BILINEAR])
@pytest.mark.parametrize("shape", [disc(), np.pad(np.full((41, 41), 255, np.uint8), (21, 34))])
def test_a_smoothed_picture_is_not_a_set_of_labels(tmp_path, size, smoothing, shape):
    picture = Image.fromarray(shape).resize((size, size), smoothing)
    picture.save(tmp_path / "a.png")
    if len(np.unique(picture)) > 2:
        with pytest.raises(Unusable, match="smoothed"):
            read_labels(tmp_path / "a.png")
    else:
        assert list(read_labels(tmp_path / "a.png").masks) == [255]


@pytest.mark.parametrize("levels", [(1, 1), (128, 255), (38, 75), (255, 100), (200, 255)])
def test_no_class_of_a_jpeg_vanishes(tmp_path, levels):
    Image.fromarray(np.where(disc(10), levels[1], disc(30, levels[0])).astype("u1")).save(
        tmp_path / "a.jpg"
    )
    with pytest.raises(Unusable, match="it is a JPEG"):
        read_labels(tmp_path / "a.jpg")


def test_valid_files_are_not_called_corrupt(tmp_path):
    nifti(tmp_path / "plain.nii", block(), AFFINE)
    data, voxels = (tmp_path / "plain.nii").read_bytes(), block().T.tobytes()
    nrrd = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 32 28 12\nencoding: bzip2\n\n"
    mha = b"NDims = 3\nDimSize = 32 28 12\nCompressedData = True\nElementType = MET_UCHAR\n"
    files = {
        "not_compressed.nii.gz": data,
        "compressed.nii": gzip.compress(data),
        "bzip2.nrrd": nrrd + bz2.compress(voxels),
        "gzip.mha": mha + b"ElementDataFile = LOCAL\n" + gzip.compress(voxels),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        assert (read_labels(tmp_path / name).to_array() == block().T).all(), name
    Image.fromarray(disc()).save(tmp_path / "a.png", "BMP")
    with pytest.raises(Unusable, match="it is a BMP picture"):
        read_labels(tmp_path / "a.png")
