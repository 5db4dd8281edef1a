"""Inputs that could pass with a wrong number, a lost case or a patient's name."""

import gzip
import json

import nibabel
import numpy as np
import openpyxl
import polars as pl
import pytest
import SimpleITK as sitk
from support.commands import lesionscore
from support.files import write_image

from lesionscore import api
from lesionscore.formats.table_files import read_table

CUBE = np.pad(np.ones((4, 5, 6), np.uint8), 4)
SPACING = (1, 2, 3)


def test_an_import_keeps_the_voxels_and_no_header_text(tmp_path):
    (source := tmp_path / "source").mkdir()
    for name, kind in (("a.nii", nibabel.Nifti1Image), ("b.nii.gz", nibabel.Nifti2Image)):
        image = kind(CUBE, np.diag([*SPACING, 1]))
        image.header["descrip"] = image.header["aux_file"] = image.header["intent_name"] = (
            "ZHANGSAN"
        )
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"ZHANGSAN"))
        image.to_filename(source / name)
    for name in ("c.nrrd", "d.mha"):
        image = sitk.GetImageFromArray(CUBE)
        image.SetMetaData("PatientName", "ZHANGSAN")
        sitk.WriteImage(image, source / name)
    lesionscore("import", "masks", source, "--reviewed", cwd=tmp_path)
    masks = tmp_path / "t0-masks_rules-v1_labels-v1" / "masks"
    assert [b"ZHANGSAN" in gzip.decompress(path.read_bytes()) for path in masks.iterdir()] == [
        False
    ] * 4
    assert (
        api.quick_masks(source, masks).tables["cases"].select("dice", "action").rows()
        == [(1, "unchanged")] * 4
    )


def test_a_threshold_that_cannot_be_meant_is_refused(tmp_path):
    write_image(tmp_path / "reference" / "a.nii.gz", CUBE, SPACING)
    haze = np.random.default_rng(1).integers(0, 40, CUBE.shape, np.uint8)
    write_image(tmp_path / "soft" / "a.nii.gz", haze + 200 * CUBE, SPACING)
    scoring = "quick", "masks", "reference", "soft", "--out", "out", "--threshold"
    assert "takes nearly all" in lesionscore(*scoring, 0.5, cwd=tmp_path, status=3)
    assert "joins all labels" in lesionscore(
        *scoring, 128, "--group", "t=2+3", cwd=tmp_path, status=2
    )
    lesionscore(*scoring, 128, cwd=tmp_path)
    assert pl.read_csv(tmp_path / "out" / "cases.csv")["dice"].to_list() == [1]


def test_a_subfolder_of_cases_is_named(tmp_path):
    for name in ("a.nii.gz", "第二批/b.nii.gz"):
        write_image(tmp_path / "masks" / name, CUBE, SPACING)
    for command in (
        ["import", "masks", "masks"],
        ["quick", "masks", "masks", "masks", "--out", "out"],
    ):
        assert "第二批 is not read" in lesionscore(*command, cwd=tmp_path)


def test_a_formula_without_a_value_is_no_null(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["case_id", "malignant"])
    book.active.append(["a"])
    book.active["B2"].number_format = "0.0"
    book.save(path := tmp_path / "t.xlsx")
    assert len(read_table(path, ["case_id"]).frame) == 1
    book.active.append(["b", "=1=1"])
    book.save(path)
    with pytest.raises(api.Rejected, match="formula in B3 has no saved value"):
        read_table(path, ["case_id"])


def test_coco_masks_need_no_box_and_a_uid_keeps_its_end(tmp_path):
    image = {"id": 1, "file_name": "x\\1.2.840.7", "width": 8, "height": 8}
    (tmp_path / "truth.json").write_text(
        json.dumps({"images": [image], "categories": [{"id": 1}], "annotations": []})
    )
    found = {
        "image_id": 1,
        "category_id": 1,
        "score": 0.5,
        "segmentation": {"size": [8, 8], "counts": [9, 3, 52]},
    }
    (tmp_path / "found.json").write_text(json.dumps([found]))
    options = "--reference", "truth.json", "--track", "thyroid", "--model", "m"
    lesionscore("import", "coco", "found.json", *options, cwd=tmp_path)
    assert pl.read_csv(tmp_path / "thyroid_unnamed_m" / "lesions.csv")["case_id"].to_list() == [
        "1.2.840.7"
    ]
    with pytest.raises(api.Rejected, match="no bbox"):
        api.quick_coco(tmp_path / "truth.json", tmp_path / "found.json")
