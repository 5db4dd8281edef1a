"""Files that other tools wrote, against the figures that other readers give."""

import json

import numpy as np
import polars as pl
import pytest

from lesionscore import api
from lesionscore.formats.dicom_files import read_header
from lesionscore.formats.masks import read_labels
from lesionscore.formats.rtstruct import rois_of
from lesionscore.formats.structured_reports import groups_of
from lesionscore.geometry import contours
from lesionscore.geometry.grid import Grid


def sample(public_data, name):
    folder = public_data / "formats" / name
    return folder, json.loads((folder / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", ["phantom/rt.dcm", "phantom/mim.dcm"])
def test_structures_on_their_ct(public_data, tmp_path, name):
    folder, expected = sample(public_data, "rtstruct")
    imported = api.import_files(folder / name, like=folder / "phantom/ct", out=tmp_path)
    for structure, known in expected["files"][name]["structures"].items():
        (path,) = (imported.path / "structures" / structure.lower()).iterdir()
        assert read_labels(path).select().voxels == known["voxel_centres"]
    assert ("beyond the image" in " ".join(imported.notes)) == ("mim" in name)


def test_a_clinical_plan(public_data):
    folder, expected = sample(public_data, "rtstruct")
    known = expected["files"]["breast/rtss.dcm"]["structures"]
    grid = Grid((512, 512, 98), (1.074219, 1.074219, 3.0), (-275.0, -524.0, 168.5593 - 3 * 97))
    rois = rois_of(read_header(folder / "breast/rtss.dcm"))
    assert {roi.name: contours.filled(roi.contours, grid).voxels for roi in rois} == {
        name: figures.get("voxel_centres", 0) for name, figures in known.items()
    }


@pytest.mark.parametrize("name", ["breast/rtss.dcm", "pydicom_rtstruct.dcm"])
def test_structures_without_images(public_data, name):
    folder, expected = sample(public_data, "rtstruct")
    result = api.quick_masks(folder / name, folder / name, bootstrap=0, workers=1)
    assert result.values["mean_dice"] == 1 and "grid of 0.5 mm" in " ".join(result.notes)
    for structure, known in expected["files"][name]["structures"].items():
        volume = result.values.get(f"label_{structure.lower().replace(' ', '_')}_reference_ml")
        if "volume_ml" in known:
            assert volume == pytest.approx(known["volume_ml"], rel=0.002, abs=0.02)
        else:
            assert volume is None and structure in " ".join(result.notes)


@pytest.mark.parametrize("name", ["sr_document_with_multiple_groups.dcm", "qiicr/sr.dcm"])
def test_measurement_groups(public_data, name):
    folder, expected = sample(public_data, "dicom_sr")
    groups = groups_of(read_header(folder / name))
    for group, known in zip(groups, expected["files"][name]["groups"], strict=True):
        assert [(each.shape, each.points.tolist()) for each in group.regions] == [
            (each["graphic_type"], each["points"]) for each in known["regions"]
        ]
        assert list(group.measurements.values()) == [
            each["value"] for each in known["measurements"]
        ]


@pytest.mark.needs_whole_product
def test_a_report_that_refers_to_a_segment(public_data, tmp_path):
    folder, expected = sample(public_data, "dicom_sr")
    api.declare_task("pet", rules=tmp_path / "rules", geometry="mask", hit="overlap")
    package = api.import_files(
        folder / "qiicr", track="pet", rules=tmp_path / "rules", out=tmp_path
    ).path
    (row,) = pl.read_csv(package / "lesions.csv").to_dicts()
    assert (
        read_labels(package / row["mask"]).select().voxels
        == expected["files"]["qiicr/sr.dcm"]["seg"]["voxels"]
    )
    assert row["volume_ml"] == 33.5824 and row["suvbw_mean"] == 6.01529


@pytest.mark.parametrize(
    "reference", ["reference.coco.json", "voc", "reference.cvat.xml", "yolo/labels"]
)
def test_the_same_boxes_in_four_formats(public_data, reference):
    folder, expected = sample(public_data, "boxes")
    found = api.quick_coco(folder / reference, folder / "yolo/detections", bootstrap=0)
    own = api.quick_coco(
        folder / "reference.coco.json", folder / "detections.coco.json", bootstrap=0
    )
    assert found.values == pytest.approx(own.values) and len(own.values) >= 12
    assert found.values["coco_map"] == pytest.approx(expected["from_yolo_files"]["ap"])


@pytest.mark.parametrize("name", ["afids_nhp.fcsv", "afids_nhp.mrk.json"])
def test_markups(public_data, tmp_path, name):
    folder, expected = sample(public_data, "slicer_markups")
    api.declare_task(
        "marks", rules=tmp_path / "rules", geometry="point", hit="distance=1", classes=True
    )
    imported = api.import_files(
        folder / name, track="marks", model="m", rules=tmp_path / "rules", out=tmp_path
    )
    rows = pl.read_csv(imported.path / "lesions.csv")
    assert rows.select("x", "y", "z").to_numpy() == pytest.approx(
        np.array(expected["files"][name]["positions_lps"])
    )
    assert list(map(str, rows["class"])) == expected["files"][name]["labels"]
