"""Other tools' files, to a package or a submission."""

import json
import shutil

import jsonschema
import numpy as np
import polars as pl
import pydicom
import pytest
from support.commands import lesionscore, read_json
from support.files import painted, write_image

from lesionscore import api
from lesionscore.authoring.templates import csv_text, example_tables
from lesionscore.formats.masks import read_labels
from lesionscore.rules.names import BUILT_IN
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.registry import Rulebook


def imported(out, *arguments):
    return out / lesionscore("import", *arguments, "--out", out).splitlines()[0].removeprefix(
        "Wrote "
    )


def voxels_of_each(folder):
    return [
        read_labels(folder / name).select().voxels
        for name in pl.read_csv(folder / "lesions.csv")["mask"]
    ]


@pytest.fixture
def recorded(public_data):
    return {
        public_data / "formats" / name: entry
        for name, entry in read_json(public_data / "formats" / "expected.json")["files"].items()
    }


def test_label_maps_by_component_with_confidences(tmp_path):
    array = painted(
        [12, 9, 6], [(2, [[0, 2, 0, 2, 0, 2], [6, 10, 4, 8, 2, 5]]), (1, [[3, 5, 0, 9, 0, 6]])]
    )
    write_image(tmp_path / "maps" / "a.nii.gz", array, (1, 2, 3))
    soft = np.where(array == 2, np.linspace(0.5, 0.94, 12), 0.01)
    write_image(tmp_path / "soft" / "a.nii.gz", soft, (1, 2, 3))
    (tmp_path / "npz").mkdir()
    np.savez(tmp_path / "npz" / "a.npz", probabilities=np.array([1 - soft, 0 * soft, soft]))
    common = "masks", tmp_path / "maps", "--track", "aneurysm", "--only", 2
    for source in ("soft", "npz"):
        submission = imported(
            tmp_path, *common, "--model", source, "--probabilities", tmp_path / source
        )
        assert pl.read_csv(submission / "lesions.csv")["confidence"].to_list() == pytest.approx(
            [0.86, 0.54]
        )
    assert (
        api.score(imported(tmp_path, *common, "--reviewed"), submission, bootstrap=0).counts["tp"]
        == 2
    )


def test_nothing_is_reviewed_unless_told_or_ever_overwritten(tmp_path):
    write_image(tmp_path / "maps" / "a.nii.gz", np.ones((2, 2, 2), np.uint8))
    with pytest.raises(api.Rejected, match="unreviewed_lesion"):
        api.seal(imported(tmp_path, "masks", tmp_path / "maps", "--track", "kidney"))
    assert "already exists" in lesionscore(
        "import", "masks", tmp_path / "maps", "--track", "kidney", "--out", tmp_path, status=2
    )


def test_a_spreadsheet_through_a_mapping(tmp_path):
    table = "检查号;姓名;医院;X;Y;Z;直径;病理\n007;张三;南宁;1,5;0;0;9,500;恶性\n"
    table += "007;张三;南宁;50;0;0;4;非结节\n=1+1;李四;柳州;;;;;\n"
    (tmp_path / "t.csv").write_bytes(table.encode("gbk"))
    (tmp_path / "m.yaml").write_text(
        "columns: {diameter_mm: 直径, malignant: 病理}\ncase_columns: {centre: 医院}\nvalues: "
        "{malignant: {恶性: true, 非结节: drop}}\n",
        "utf-8",
    )
    options = (
        "--track",
        "lung",
        "--mapping",
        tmp_path / "m.yaml",
        "--column",
        "case_id=检查号",
        "--encoding",
        "gbk",
        "--reviewed",
    )
    folder = imported(tmp_path, "table", tmp_path / "t.csv", *options)
    package = api.check(folder)
    assert package.lesions.select("case_id", "x", "diameter_mm", "attribute.malignant").rows() == [
        ("007", 1.5, 9.5, True)
    ]
    assert package.cases.select("case_id", "by.centre").rows() == [
        ("007", "南宁"),
        ("=1+1", "柳州"),
    ]
    assert not any("张三" in path.read_text("utf-8") for path in folder.iterdir())


def test_cocos_run_lengths_and_polygons(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 1]}
    # The string packs the lengths 11, 3, 7, 2 and 57.
    shapes = [
        {"size": [10, 8], "counts": ";37Ob1"},
        {"size": [10, 8], "counts": [8, 4, 68]},
        [[4, 4, 8, 4, 8, 7, 4, 7]],
    ]
    images, names = (
        [{"id": 1, "file_name": "dir/a.jpg", "width": 8, "height": 10}],
        [{"id": 1, "name": "nodule"}],
    )
    (tmp_path / "c.json").write_text(
        json.dumps(
            {
                "images": images,
                "categories": names,
                "annotations": [box | {"segmentation": shape} for shape in shapes],
            }
        )
    )
    folder = imported(tmp_path, "coco", tmp_path / "c.json", "--track", "thyroid")
    assert voxels_of_each(folder) == [5, 4, 12]
    assert np.argwhere(read_labels(folder / "lesion_masks/a/2.png").to_array()[0]).tolist() == [
        [0, 1],
        [1, 1],
        [8, 0],
        [9, 0],
    ]


def test_slicer(recorded, tmp_path):
    for number, (path, entry) in enumerate(
        item for item in recorded.items() if item[0].parent.name == "slicer"
    ):
        folder = imported(
            tmp_path, "slicer", path, "--track", "kidney", "--labels", number, "--reviewed"
        )
        assert voxels_of_each(folder) == [segment["voxels"] for segment in entry["segments"]]
    assert "'overlapping sphere' overlaps" in lesionscore(
        "import", "slicer", path, "--out", tmp_path, status=3
    )


def test_dicom_seg(recorded, tmp_path):
    for number, (path, entry) in enumerate(
        item for item in recorded.items() if item[0].suffix == ".dcm"
    ):
        folder = imported(
            tmp_path, "dicom-seg", path, "--track", "thyroid", "--labels", number, "--reviewed"
        )
        assert voxels_of_each(folder) == [
            segment["nonzero_pixels"] for segment in entry["segments"].values()
        ]
        stored, written = (
            pydicom.dcmread(path),
            b"".join(file.read_bytes() for file in folder.glob("*.*")),
        )
        assert not any(
            str(value).encode() in written
            for value in (stored.PatientName, stored.StudyInstanceUID)
        )
    (tmp_path / "twin").mkdir()
    shutil.copy(path.with_name("liver_seg.nrrd"), tmp_path / "twin" / "liver.nrrd")
    package, twin = (
        imported(tmp_path, "dicom-seg", path.with_name("liver.dcm"), "--reviewed"),
        imported(tmp_path, "masks", tmp_path / "twin", "--model", "m"),
    )
    assert api.score(package, twin, bootstrap=0).values["label_Liver_dice"] == 1
    stored.PatientName = "Zhang^San"
    stored.save_as(tmp_path / "ZhangSan_CT.dcm")
    assert "holds the patient's name" in lesionscore(
        "import", "dicom-seg", tmp_path / "ZhangSan_CT.dcm", "--out", tmp_path / "named", status=3
    )


def test_labelme(recorded, tmp_path):
    for number, (path, entry) in enumerate(
        item for item in recorded.items() if item[0].parent.name == "labelme"
    ):
        areas = {}
        for place, shape in enumerate(entry["shapes"]):
            if shape["shape_type"] not in ("line", "point", "linestrip"):
                areas.setdefault(place if shape["group_id"] is None else shape["label"], []).append(
                    shape.get("shoelace_area", np.nan)
                )
        expected = np.array([sum(parts) for parts in areas.values()])
        found = np.array(
            voxels_of_each(
                imported(tmp_path, "labelme", path, "--track", "thyroid", "--labels", number)
            )
        )
        assert len(found) == len(expected)
        assert (np.abs(found - expected) < 4 * np.sqrt(expected))[~np.isnan(expected)].all()


def test_chestx_det_reaches_a_chest_xray_score(public_data, tmp_path):
    reference, common = (
        public_data / "cxr_chestxdet" / "reference.coco.json",
        ["--track", "chest_xray", "--spacing", 0.35],
    )
    assert "--map 'Fracture=CLASS'" in lesionscore(
        "import", "coco", reference, *common, "--out", tmp_path, status=3
    )
    common += [
        "--map",
        "Effusion=PleuralEffusion",
        "--map",
        "Fracture=drop",
        "--map",
        "Diffuse Nodule=Nodule",
    ]
    package = imported(tmp_path, "coco", reference, *common, "--reviewed")
    submission = imported(
        tmp_path,
        "coco",
        reference.with_name("detections.coco.json"),
        "--reference",
        reference,
        *common,
        "--model",
        "m",
    )
    result = api.score(package, submission, bootstrap=0)
    kept = [box for box in read_json(reference)["annotations"] if box["category_id"] != 9]
    assert (
        result.counts["cases"],
        result.counts["tp"] + result.counts["fn"],
        result.counts["invalid_cases"],
    ) == (553, len(kept), 0)
    assert result.values["map"] > 0.4


@pytest.mark.parametrize("track", BUILT_IN)
def test_a_template_filled_with_its_example_scores(tmp_path, track):
    lesionscore("template", track, "--out", tmp_path)
    package, submission = next(tmp_path.glob("t?-*")), tmp_path / f"{track}_my-team_my-model"
    for folder in (package, submission):
        for stem, row in example_tables(
            Rulebook().track(track), predicted=folder is submission
        ).items():
            header = (folder / f"{stem}.csv").read_text().strip().split(",")
            (folder / f"{stem}.csv").write_text(csv_text(header, row))
        if (folder / "masks").is_dir():
            write_image(folder / "masks" / "001.nii.gz", np.ones((2, 3, 4), np.uint8))
    api.seal(package)
    values = api.score(package, submission, bootstrap=0).values
    assert (
        next(
            values[name]
            for name in ("sensitivity", "mean_dice", "dice", "tumour_sensitivity")
            if name in values
        )
        == 1
    )
    if isinstance(Rulebook().track(track), LesionTrack):
        schema = json.loads(lesionscore("template", track, "--schema"))
        jsonschema.validate([row], schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate([row | {"confidence": 87}], schema)


def test_labels_are_renumbered_or_dropped(tmp_path):
    write_image(tmp_path / "maps" / "a.nii.gz", np.uint8([[[1, 2, 2, 3]], [[0, 0, 0, 0]]]))
    folder = imported(tmp_path, "masks", tmp_path / "maps", "--map", "1=drop", "--map", "3=2")
    assert read_labels(folder / "masks" / "a.nii.gz").to_array()[0].tolist() == [[0, 2, 2, 2]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,p,0,0,0,eight,reviewed", "t.csv, row 5, case b: diameter_mm 'eight'"),
        ("b,p,0,0,0,8,pending", "row 5: its status is pending, against --reviewed"),
        ("b,p,,,,8,", "row 5, case b: it describes a lesion, but has no geometry"),
        ("a,q,9,9,9,8,", "disagree on patient_id"),
        ("Total,,3,3,3,8,\nb,p,0,0,0,8,", "is a total, a header"),
    ],
)
def test_a_spreadsheets_fault_is_named_in_its_own_terms(tmp_path, row, message):
    (tmp_path / "t.csv").write_text(
        f"title\ncase_id,patient_id,x,y,z,diameter_mm,status\nfree,p,,,,,\na,p,0,0,0,8,\n{row}\n"
    )
    assert message in lesionscore(
        "import", "table", "t.csv", "--track", "lung", "--reviewed", cwd=tmp_path, status=3
    )


def test_a_spreadsheets_classes_and_its_list_of_cases(tmp_path):
    (tmp_path / "t.csv").write_text(
        "id,finding,x_min,y_min,x_max,y_max\na,Lump,0,0,9,9\na,Rib,0,0,9,9\na,Tube,0,0,9,9\n"
    )
    (tmp_path / "c.csv").write_text("case_id,patient_id\na,p\nb,p\n")
    options = (
        "--column",
        "case_id=id",
        "--cases",
        tmp_path / "c.csv",
        "--map",
        "Lump=Mass",
        "--map",
        "Rib=ignore",
        "--map",
        "*=drop",
    )
    package = api.check(
        imported(
            tmp_path, "table", tmp_path / "t.csv", "--track", "chest_xray", "--reviewed", *options
        )
    )
    assert package.lesions.select("attribute.finding", "ignore").rows() == [
        ("Mass", False),
        (None, True),
    ]
    assert package.cases["patient_id"].to_list() == ["p", "p"]
