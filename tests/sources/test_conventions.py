"""Files in another convention: each gives the right value, or a refusal that names its cause."""

import gzip
import json
import struct
import sys

import nibabel
import numpy as np
import polars as pl
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image, ImageOps
from support import dicom, kinds
from support.files import write_image

from lesionscore import api
from lesionscore.errors import Rejected, Unusable
from lesionscore.formats.masks import read_labels
from lesionscore.formats.scans import read_scan

ARRAY = (np.arange(24, dtype=np.uint8).reshape(2, 3, 4) % 3).astype(np.uint8)


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
    return path


def lesions(*sides, **options):
    return api.quick_lesions(*sides, bootstrap=0, workers=1, **options)


@pytest.mark.parametrize("name", ["a.mhd", "a.nhdr", "a.hdr"])
def test_a_header_with_its_voxels_beside_it(tmp_path, name):
    write_image(tmp_path / "r/a.nii.gz", ARRAY, (0.5, 1, 5), (3, 4, 5))
    (tmp_path / "p").mkdir()
    sitk.WriteImage(sitk.ReadImage(tmp_path / "r/a.nii.gz"), tmp_path / "p" / name)
    assert api.quick_masks(tmp_path / "r", tmp_path / "p", bootstrap=0).values["mean_dice"] == 1
    submission = api.import_files(tmp_path / "p", model="m", out=tmp_path).path
    assert (read_labels(submission / "masks/a.nii.gz").to_array() == ARRAY).all()
    (data,) = (path for path in (tmp_path / "p").iterdir() if path.name != name)
    data.write_bytes(data.read_bytes()[:-1])
    with pytest.raises(Unusable, match="truncated"):
        read_labels(tmp_path / "p" / name)
    data.rename(tmp_path / data.name)
    if sys.platform != "win32":
        data.symlink_to(tmp_path / data.name)
        with pytest.raises(Unusable, match="not one file beside it"):
            read_labels(tmp_path / "p" / name)
    if name != "a.hdr":
        header = tmp_path / "p" / name
        header.write_text(header.read_text().replace(data.name, f"../{data.name}"))
        with pytest.raises(Unusable, match="not one file beside it"):
            read_labels(header)


@pytest.mark.parametrize(("unit", "mm"), [("microns", 0.001), ("cm", 10), ("mm", 1)])
def test_the_units_of_a_nrrd(tmp_path, unit, mm):
    header = "NRRD0004\ntype: uint8\ndimension: 3\nspace: left-posterior-superior\nsizes: 4 3 2\n"
    header += "space directions: (2,0,0) (0,3,0) (0,0,5)\nspace origin: (7,0,0)\nencoding: raw\n"
    (tmp_path / "a.nrrd").write_bytes(
        f'{header}space units: "{unit}" "{unit}" "{unit}"\n\n'.encode() + ARRAY.tobytes()
    )
    grid = read_labels(tmp_path / "a.nrrd").grid
    assert (*grid.spacing, grid.origin[0]) == pytest.approx(np.array([2, 3, 5, 7]) * mm)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_read_as_a_viewer_shows_it(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture = Image.fromarray(np.array([[1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]], np.uint8))
    picture.save(tmp_path / "shown.png", exif=exif)
    shown = np.array(ImageOps.exif_transpose(Image.open(tmp_path / "shown.png")))
    picture.save(tmp_path / f"a{suffix}", exif=exif)
    assert np.array_equal(read_labels(tmp_path / f"a{suffix}").to_array()[0], shown)
    assert np.array_equal(read_scan(tmp_path / f"a{suffix}").values[0], shown)


def test_nifti_as_itk_reads_it(tmp_path):
    write_image(tmp_path / "a.nii", ARRAY, (1, 2, 3))
    plain = (tmp_path / "a.nii").read_bytes()
    without_time = bytearray(plain)
    struct.pack_into("<h", without_time, 40, 4)
    struct.pack_into("<h", without_time, 48, 0)
    in_two = gzip.compress(plain[:360]) + gzip.compress(plain[360:])
    for data in (
        gzip.compress(plain) + b"left over",
        in_two + b"\0\0x",
        gzip.compress(without_time),
    ):
        (tmp_path / "b.nii.gz").write_bytes(data)
        assert (read_labels(tmp_path / "b.nii.gz").to_array() == ARRAY).all()
    (tmp_path / "b.nii.gz").write_bytes(gzip.compress(plain)[:-12])
    with pytest.raises(Unusable, match="truncated"):
        read_labels(tmp_path / "b.nii.gz")


@pytest.mark.parametrize(
    ("shape", "spacing", "cause"),
    [
        ((20, 30, 30), (1, 1, 1), "header looks lost"),
        ((30, 20, 16), (2, 2, 5), "axes look swapped"),
        ((80, 40, 60), (1, 1, 1), None),
    ],
)
def test_another_size_at_origin_zero(tmp_path, shape, spacing, cause):
    write_image(tmp_path / "r/a.nii.gz", np.ones((16, 20, 30), np.uint8), (2, 2, 5))
    write_image(tmp_path / "p/a.nii.gz", np.ones(shape, np.uint8), spacing)
    result = api.quick_masks(tmp_path / "r", tmp_path / "p", bootstrap=0)
    assert result.counts["invalid_cases"] == bool(cause)
    assert not cause or cause in result.notes[0]


def test_a_ct_series_as_scanners_write_it(tmp_path):
    array = np.arange(60).reshape(3, 4, 5)
    odd = {"SpacingBetweenSlices": -2, "RescaleIntercept": -10}
    dicom.write_series(
        tmp_path / "a", array, (1, 1, 2), of_slice=lambda z: odd | {"RescaleSlope": 1 + z / 2}
    )
    localiser = {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"], "SeriesInstanceUID": "1.2.5"}
    dicom.write_series(
        tmp_path / "a", np.zeros((1, 9, 9)), (1, 1, 1), series="1.2.6", of_slice=lambda _: localiser
    )
    scan = read_scan(tmp_path / "a")
    assert scan.grid.spacing == (1, 1, 2) and scan.grid.direction[-1] == 1
    assert (scan.values == array * np.array([1, 1.5, 2])[:, None, None] - 10).all()
    dicom.write_series(
        tmp_path / "a",
        array,
        (1, 1, 2),
        series="1.2.7",
        of_slice=lambda _: {"SeriesInstanceUID": "1.2.5"},
    )
    with pytest.raises(Unusable, match="two phases"):
        read_scan(tmp_path / "a")


@pytest.mark.parametrize("images", ["nifti", "dicom"])
def test_voxel_indices_and_ras(tmp_path, images):
    spacing, origin = (0.5, 0.8, 2.5), (-100.0, 30.0, -7.0)
    if images == "nifti":
        write_image(tmp_path / "images/a_0000.nii.gz", ARRAY, spacing, origin)
        ras = nibabel.load(tmp_path / "images/a_0000.nii.gz").affine @ [10, 20, 3, 1]
        assert ras[:3] == pytest.approx([95, -46, 0.5])
    else:
        dicom.write_series(tmp_path / "images/a", ARRAY, spacing, origin)
    reference = written(tmp_path / "r.csv", "case_id,x,y,z,diameter_mm\na,-95,46,0.5 mm,20.5 mm\n")
    for frame, point in (("ras", "95,-46,0.5"), ("voxel", "10,20,3")):
        marks = written(tmp_path / "p.csv", f"case_id,x,y,z,confidence\na,{point},61.5%\n")
        like = {"like": tmp_path / "images"} if frame == "voxel" else {}
        result = lesions(
            reference, marks, hit="distance=0.001", prediction_coordinates=frame, **like
        )
        assert result.counts["tp"] == 1
        assert result.outcomes.main.predictions["confidence"].item() == 0.615
        assert result.outcomes.main.reference["size"].item() == 20.5
        assert (
            lesions(
                marks, reference, hit="distance=0.001", reference_coordinates=frame, **like
            ).counts["tp"]
            == 1
        )


def test_what_a_table_must_not_be_taken_for(tmp_path):
    reference = written(tmp_path / "r.csv", "patient,study,x,y,z\n1,1,0,0,0\n1,2,0,0,0\n")
    result = lesions(reference, reference, hit="distance=1", columns={"case_id": "patient + study"})
    assert result.outcomes.cases["case_id"].to_list() == ["1_1", "1_2"]
    with pytest.raises(Rejected, match="the unit of x is cm"):
        lesions(
            written(tmp_path / "cm.csv", "case_id,x,y\n,cm,cm\na,1,2\n"),
            reference,
            hit="distance=1",
        )
    grades = written(tmp_path / "g.csv", "case_id;x;y;class\na;1,5;2;4,2\n")
    lesion = lesions(grades, grades, hit="distance=1", classes=True).outcomes.main.reference
    assert lesion.select("x", "attribute.class").row(0) == (1.5, "4,2")
    bare = written(tmp_path / "b.csv", "case_id,x,y,confidence\na,1.5,2,92\n")
    assert lesions(grades, bare, hit="distance=1").counts["invalid_cases"] == 1


def coco(boxes, ids=(1, 2), **more):
    images = [
        {"id": key, "file_name": f"{name}.png", "width": 100, "height": 100}
        for key, name in zip(ids, "ab", strict=True)
    ]
    entries = [
        {"image_id": key, "category_id": ids[0], "bbox": box, "score": 0.9, **more}
        for key, box in zip(ids, boxes, strict=True)
    ]
    return {
        "images": images,
        "categories": [{"id": ids[0], "name": "mass"}],
        "annotations": entries,
    }


@pytest.mark.parametrize("score", [api.quick_coco, lambda *sides: lesions(*sides, hit="iou=0.9")])
def test_coco_in_other_ways(tmp_path, score):
    boxes = [[50, 50, 20, 10], [60, 40, 10, 30]]
    reference = written(tmp_path / "r.json", coco(boxes))
    assert score(reference, written(tmp_path / "p.json", coco(boxes, ids=(2, 1)))).counts["tp"] == 2
    with pytest.raises(Rejected, match="two corners"):
        score(reference, written(tmp_path / "p.json", coco([[50, 50, 70, 60], [60, 40, 70, 70]])))
    with pytest.raises(Rejected, match="rotation of 30"):
        score(reference, written(tmp_path / "p.json", coco(boxes, attributes={"rotation": 30})))


def test_cvats_shapes(tmp_path):
    shapes = """<box label="a" xtl="0" ytl="4" xbr="10" ybr="6" rotation="90"/>
        <mask label="a" left="20" top="30" width="3" height="2" rle="1, 2, 2, 1"/>
        <polyline label="a" points="1,1;2,2"/>"""
    xml = written(
        tmp_path / "r.xml",
        f'<annotations><image name="a.png" width="50" height="50">{shapes}</image></annotations>',
    )
    outlines = [
        [[4, 0], [6, 0], [6, 10], [4, 10]],
        [[21, 30], [23, 30], [23, 32], [22, 32], [22, 31], [21, 31]],
    ]
    marks = pl.DataFrame({"case_id": "a", "polygon": map(json.dumps, outlines)})
    result = lesions(xml, marks, hit="iou=0.999")
    assert result.counts["tp"] == 2 and "1 points and lines" in " ".join(result.notes)


def test_a_later_labelme_shape_paints_over_an_earlier_one(tmp_path):
    shapes = [
        {"label": name, "shape_type": "rectangle", "points": points}
        for name, points in (("disc", [[0, 0], [4, 4]]), ("cup", [[1, 1], [3, 3]]))
    ]
    source = written(tmp_path / "a.json", {"shapes": shapes, "imageWidth": 5, "imageHeight": 5})
    package = api.import_files(
        source, track="masks", names={"disc": "1", "cup": "2"}, out=tmp_path
    ).path
    assert [mask.voxels for mask in read_labels(package / "masks/a.png").masks.values()] == [12, 4]


def test_yolo_as_ultralytics_lays_it_out(tmp_path):
    written(tmp_path / "set/data.yaml", "names:\n  0: 囊肿\n  1: mass\n")
    written(tmp_path / "set/labels/val/a.txt", "1 0.5 0.5 0.2 0.4\n")
    written(tmp_path / "run/labels/a.txt", "1 0.5 0.5 0.2 0.4 0.9\n")
    written(tmp_path / "run/labels/b.txt", "0 0.5 0.5 0.2 0.4 0.3\n")
    sides = tmp_path / "set/labels/val", tmp_path / "run"
    with pytest.raises(Rejected, match="--like"):
        lesions(*sides, hit="iou=0.5")
    (tmp_path / "set/images/val").mkdir(parents=True)
    for name in "abc":
        Image.new("RGB", (200, 100)).save(tmp_path / f"set/images/val/{name}.jpg")
    result = lesions(*sides, hit="iou=0.5", classes=True)
    assert [result.counts[name] for name in ("cases", "tp", "fp", "missing_cases")] == [3, 1, 1, 0]
    assert result.outcomes.main.predictions.select("size", "attribute.class").rows() == [
        (1600, "mass"),
        (1600, "囊肿"),
    ]


def test_a_report_drawn_on_slices(tmp_path):
    dicom.write_series(tmp_path / "p/a/ct", np.zeros((3, 40, 40)), (0.5, 0.5, 2.0), (10, 20, 30))
    circle = dicom.group("CIRCLE", [10.5, 20.5, 10.5, 26.5], score=0.7, image="1.2.5.3")
    dicom.write_report(tmp_path / "p/a/report", [circle])
    reference = pl.DataFrame({"case_id": ["a"], "x": [15], "y": [30], "z": [34]})
    assert lesions(reference, tmp_path / "p", hit="distance=0.001").counts["tp"] == 1
    flat = pl.DataFrame(
        {"case_id": ["a"], "x_min": [4.5], "y_min": [14.5], "x_max": [16.5], "y_max": [26.5]}
    )
    assert lesions(flat, tmp_path / "p", hit="iou=0.99", units="px").counts["tp"] == 1


def test_monais_two_corners_and_then_depth(tmp_path):
    source = written(tmp_path / "a.json", [{"image": "a.nii.gz", "box": [[1, 2, 11, 12, 3, 13]]}])
    box = pl.DataFrame(
        {"case_id": "a", "x_min": 1, "y_min": 2, "z_min": 3, "x_max": 11, "y_max": 12, "z_max": 13}
    )
    assert lesions(box, source, hit="iou=0.99", box_mode="xyxyzz").counts["tp"] == 1


def test_logits_are_never_cut_at_a_half():
    reference = ARRAY[0] > 0
    logits = np.where(reference, 0.3, -4.0)
    with pytest.raises(Rejected, match="logits"):
        api.score_arrays(reference, logits, (1, 1), threshold=0.5)
    assert api.score_arrays(reference, logits, (1, 1), threshold=0)["1"].dice == 1


def test_a_hospitals_sheet_meets_a_models_table(tmp_path):
    rows = "".join(f"{case},0,0,0,8,恶性\n" for case in ("P001", "P002", "P003", "病例3"))
    reference = written(
        tmp_path / "r.csv", f"检查号,x,y,z,直径,malignant\n\n{rows}".replace("\n病", "\n\n病")
    )
    marks = written(tmp_path / "p.csv", "case_id,x,y,z\n病例3,0,0,0\n")
    columns = {"case_id": "检查号", "diameter_mm": "直径"}
    assert lesions(reference, marks, hit="radius=1", columns=columns).values["sensitivity"] == 0.25
    assert (
        api.import_files(
            reference, track="lung", reviewed=True, columns=columns, out=tmp_path
        ).unsettled
        == []
    )


def test_indices_in_the_arrays_order(tmp_path):
    write_image(tmp_path / "image.nii.gz", np.zeros((5, 40, 40), np.uint8), (1, 1, 3))
    marks = written(tmp_path / "p.csv", "case_id,x,y,z\na,2,30,20\na,4,9,33\n")
    with pytest.raises(Rejected, match="in the order z, y, x"):
        lesions(
            marks,
            marks,
            hit="distance=1",
            prediction_coordinates="voxel",
            like=tmp_path / "image.nii.gz",
        )


def test_coco_results_by_name_and_one_class_off(tmp_path):
    images = [{"id": 100 + at, "file_name": f"p{at}.png"} for at in range(12)]
    boxes = [
        {"image_id": 100 + at, "category_id": 1 + at % 3, "bbox": [at, 5, 9, 9]} for at in range(12)
    ]
    classes = [{"id": at, "name": name} for at, name in enumerate(["cyst", "mass", "node"], 1)]
    reference = written(
        tmp_path / "r.json", {"images": images, "categories": classes, "annotations": boxes}
    )
    marks = [
        box | {"image_id": f"p{at}", "category_id": at % 3, "score": 0.5}
        for at, box in enumerate(boxes)
    ]
    with pytest.raises(Rejected, match=r"0=cyst .*1=mass .*2=node"):
        api.quick_coco(reference, written(tmp_path / "p.json", marks), bootstrap=0)


def test_coco_ids_that_are_numbers_in_file_names(tmp_path):
    images = [{"id": at, "file_name": f"{9 - at:06}.jpg"} for at in range(10)]
    boxes = [{"image_id": at, "category_id": 1, "bbox": [20 * at, 5, 9, 9]} for at in range(10)]
    reference = written(
        tmp_path / "r.json", {"images": images, "categories": [{"id": 1}], "annotations": boxes}
    )

    def found(marks):
        results = written(tmp_path / "p.json", [each | {"score": 0.5} for each in marks])
        return api.quick_coco(reference, results, bootstrap=0).counts["tp"]

    by_name = [box | {"image_id": 9 - box["image_id"]} for box in boxes]
    assert (
        found(boxes)
        == found([box | {"file_name": f"{box['image_id']:06}.jpg"} for box in by_name])
        == 10
    )
    with pytest.raises(Rejected, match="file names"):
        found(by_name)


@pytest.mark.needs_whole_product
def test_a_seg_of_thin_frames_on_every_slice_and_without_its_ending(tmp_path):
    path = kinds.dicom_seg({"a": [kinds.Box(1, 1, 4, 4, None)] * 2}, tmp_path / "s") / "a.dcm"
    seg = pydicom.dcmread(path)
    del seg.SegmentSequence[1]
    seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SliceThickness = 2.5
    for z, frame in enumerate(seg.PerFrameFunctionalGroupsSequence):
        frame.PlanePositionSequence[0].ImagePositionPatient = [0, 0, 5 * z]
        frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber = 1
    path.unlink()
    seg.save_as(path.with_suffix(""))
    mask = read_labels(api.import_files(path.parent, out=tmp_path).path / "masks/a.nii.gz").select()
    assert (mask.grid.size[2], mask.volume) == (4, 2 * 2 * 20)
