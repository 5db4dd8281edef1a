"""Our streaming readers against SimpleITK."""

import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.files import write_image

from lesionscore.errors import Unusable
from lesionscore.formats import itk_paths
from lesionscore.formats.itk_volumes import write_labels
from lesionscore.formats.masks import read_labels
from lesionscore.formats.scans import read_scan

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
types = st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f4", "f8"])


def assert_same_as_simpleitk(path):
    image, ours = sitk.ReadImage(path), read_labels(path)
    assert np.array_equal(ours.to_array(), np.rint(sitk.GetArrayFromImage(image)))
    for index in ((0, 0, 0), image.GetSize()):
        assert ours.grid.to_world(np.array(index)) == pytest.approx(
            image.TransformIndexToPhysicalPoint(index), rel=1e-5, abs=2e-3
        )


def axes_of(random):
    turned = (
        Rotation.random(rng=random).as_matrix()
        if random.random() < 0.5
        else np.eye(3)[random.permutation(3)]
    )
    return turned * random.choice([-1, 1], 3)


@settings(max_examples=200)
@given(
    seeds,
    types,
    st.sampled_from("<>"),
    st.sampled_from([(1, 0), (2, 0), (1, 3)]),
    st.tuples(st.integers(0, 2), st.integers(0, 2)),
    st.sampled_from([".nii", ".nii.gz"]),
)
def test_nifti(random, dtype, order, scaling, codes, suffix):
    spacing, header = random.uniform(0.3, 4, 3), nibabel.Nifti1Header(endianness=order)
    header.set_data_dtype(dtype)
    image = nibabel.Nifti1Image(
        random.integers(0, 3, random.integers(2, 12, 3)).astype(order + dtype), None, header
    )
    # The two transforms differ, to show which one is taken.
    for setter, code in zip((image.header.set_qform, image.header.set_sform), codes, strict=True):
        setter(
            nibabel.affines.from_matvec(axes_of(random) * spacing, random.uniform(-200, 200, 3)),
            code,
        )
    image.header.set_slope_inter(*scaling)
    image.header.set_xyzt_units(random.choice(["mm", "unknown", "micron"]))
    with tempfile.TemporaryDirectory() as folder:
        image.to_filename(path := Path(folder, "mask" + suffix))
        assert_same_as_simpleitk(path)


@given(seeds, types, st.sampled_from([".nrrd", ".mha"]), st.booleans())
def test_nrrd_and_metaimage(random, dtype, suffix, compressed):
    array = random.integers(0, 3, random.integers(2, 12, 3)).astype(dtype)
    with tempfile.TemporaryDirectory() as folder:
        path = write_image(
            Path(folder, "mask" + suffix),
            array,
            random.uniform(0.3, 4, 3),
            random.uniform(-99, 99, 3),
            axes_of(random).flat,
        )
        sitk.WriteImage(sitk.ReadImage(path), path, useCompression=compressed)
        assert_same_as_simpleitk(path)


@pytest.mark.parametrize(
    ("name", "header", "voxels"),
    [
        (
            "big.nrrd",
            "NRRD0004\ntype: short\ndimension: 3\nsizes: 2 2 2\nendian: big\nencoding: raw\n\n",
            None,
        ),
        (
            "text.nrrd",
            "NRRD0004\ntype: short\ndimension: 3\nsizes: 2 2 2\nencoding: ascii\n\n",
            b"0 1 2 3 4 5 6 7\n",
        ),
        (
            "big.mha",
            "NDims = 3\nDimSize = 2 2 2\nBinaryData = True\nBinaryDataByteOrderMSB = True\n"
            "ElementType = MET_SHORT\nElementDataFile = LOCAL\n",
            None,
        ),
    ],
)
def test_other_encodings(tmp_path, name, header, voxels):
    (tmp_path / name).write_bytes(header.encode() + (voxels or np.arange(8, dtype=">i2").tobytes()))
    assert read_labels(tmp_path / name).to_array().ravel().tolist() == list(range(8))


def test_nifti_2_and_a_volume_of_many_pieces(tmp_path):
    array = (np.random.default_rng(0).random((131, 127, 70)) < 0.01).astype(np.uint8)
    nibabel.Nifti2Image(array, np.diag([-1, -2, 3, 1])).to_filename(tmp_path / "two.nii.gz")
    labels = read_labels(tmp_path / "two.nii.gz")
    assert np.array_equal(labels.to_array(), array.T)
    assert labels.grid.spacing == (1, 2, 3)


@pytest.mark.parametrize(
    ("name", "header"),
    [
        (
            "out.nrrd",
            "NRRD0004\ntype: uchar\ndimension: 2\nsizes: 1 1\n"
            "encoding: raw\ndata file: ../other\n\n",
        ),
        (
            "out.mha",
            "NDims = 2\nDimSize = 1 1\nElementType = MET_UCHAR\nElementDataFile = ../other\n",
        ),
    ],
)
def test_a_header_cannot_point_at_another_file(tmp_path, name, header):
    (tmp_path / name).write_text(header)
    with pytest.raises(Unusable, match="another file"):
        read_labels(tmp_path / name)


@pytest.mark.parametrize("ending", ["nrrd", "nhdr", "mha", "mhd", "hdr", "nii.gz"])
def test_itk_is_never_handed_a_chinese_path_where_it_cannot_open_one(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(itk_paths, "OPENS_ANY_PATH", False)
    opened, name_file = [], sitk.ImageFileReader.SetFileName
    monkeypatch.setattr(
        sitk.ImageFileReader,
        "SetFileName",
        lambda reader, name: (opened.append(name), name_file(reader, name)),
    )
    voxels = np.random.default_rng(0).integers(0, 3, (4, 5, 6), np.uint8)
    sitk.WriteImage(sitk.GetImageFromArray(voxels), tmp_path / f"病例一.{ending}")
    labels = read_labels(tmp_path / f"病例一.{ending}")
    write_labels(tmp_path / "副本" / "病例一.nrrd", labels)
    assert (read_scan(tmp_path / "副本" / "病例一.nrrd").values == voxels).all()
    assert opened and all(name.isascii() for name in opened)
