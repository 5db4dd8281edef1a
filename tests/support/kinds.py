"""One set of lesions, written as each kind of file that can hold it."""

import json
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from pydicom import FileMetaDataset
from pydicom.pixels import pack_bits
from pydicom.uid import ExplicitVRLittleEndian, SegmentationStorage

from support import dicom
from support.dicom import item
from support.files import write_image

SIDE, SLICES, SPACING = 40, 2, (0.5, 0.5, 2.0)
YOLO_SIDE = 64  # its fractions are exact
WITHOUT_CONFIDENCES = ("markups",)


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    confidence: float | None


def seeded_sides(seed, cases=12):
    """Each case's boxes, which never touch. Some cases have none, on either side."""
    random, sides = np.random.default_rng(seed), ({}, {})
    for number in range(cases):
        for is_prediction, side in enumerate(sides):
            side[f"病例{number:02}"] = [
                Box(
                    *(int(each) for each in (x + random.integers(3), 4, *random.integers(4, 9, 2))),
                    round(random.random(), 2) if is_prediction else None,
                )
                for x in (1, 14, 27)
                if random.random() < 0.5 and number % 5
            ]
    return sides


def painted(boxes):
    array = np.zeros((SLICES, SIDE, SIDE), np.uint8)
    for box in boxes:
        array[:, box.y : box.y + box.height, box.x : box.x + box.width] = 1
    return array


def rows_of(side):
    return [(case, box) for case, boxes in side.items() for box in boxes]


def lines(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]), "utf-8")
    return path


def masks(side, path, **_):
    for case, boxes in side.items():
        write_image(path / f"{case}.nii.gz", painted(boxes), SPACING)
    return path


def slicer(side, path, **_):
    """Each lesion is a segment, on a layer of its own."""
    path.mkdir()
    for case, boxes in side.items():
        layers = np.stack([painted(boxes[at : at + 1]) for at in range(3)], axis=-1)
        image = sitk.GetImageFromArray(layers, isVector=True)
        image.SetSpacing(SPACING)
        image.SetMetaData("Segmentation_MasterRepresentation", "Binary labelmap")
        for at in range(len(boxes)):
            for key, value in {"Name": "lesion", "Layer": at, "LabelValue": 1}.items():
                image.SetMetaData(f"Segment{at}_{key}", str(value))
        sitk.WriteImage(image, path / "new.seg.nrrd")
        (path / "new.seg.nrrd").rename(path / f"{case}.seg.nrrd")
    return path


def dicom_seg(side, path, **_):
    path.mkdir()
    code = [item(CodeValue="85756007", CodingSchemeDesignator="SCT", CodeMeaning="Tissue")]
    for case, boxes in side.items():
        segments = [[box] for box in boxes] or [[]]
        frames = np.concatenate([painted(segment) for segment in segments])
        measures = item(PixelSpacing=list(SPACING[:2]), SliceThickness=SPACING[2])
        seg = item(
            SOPClassUID=SegmentationStorage,
            SOPInstanceUID="1.2.3",
            Modality="SEG",
            FrameOfReferenceUID="1.2.4",
            SegmentationType="BINARY",
            SegmentSequence=[
                item(
                    SegmentNumber=number,
                    SegmentLabel="lesion",
                    SegmentAlgorithmType="MANUAL",
                    SegmentedPropertyCategoryCodeSequence=code,
                    SegmentedPropertyTypeCodeSequence=code,
                )
                for number in range(1, len(segments) + 1)
            ],
            SharedFunctionalGroupsSequence=[
                item(
                    PixelMeasuresSequence=[measures],
                    PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
                )
            ],
            PerFrameFunctionalGroupsSequence=[
                item(
                    PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z * SPACING[2]])],
                    SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
                )
                for number in range(1, len(segments) + 1)
                for z in range(SLICES)
            ],
            NumberOfFrames=len(frames),
            Rows=SIDE,
            Columns=SIDE,
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
            PixelRepresentation=0,
            PixelData=pack_bits(frames),
        )
        seg.file_meta = FileMetaDataset()
        seg.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        seg.save_as(path / f"{case}.dcm", enforce_file_format=True)
    return path


def corners(box):
    return [box.x, box.y, box.x + box.width, box.y + box.height]


def table(side, path, *, is_prediction):
    rows = [[case, *corners(box), *[box.confidence] * is_prediction] for case, box in rows_of(side)]
    header = "case_id,x_min,y_min,x_max,y_max" + ",confidence" * is_prediction
    return lines(path.with_suffix(".csv"), header, rows)


def coco(side, path, *, is_prediction):
    number_of = {case: number for number, case in enumerate(side, 1)}
    boxes = [
        {"image_id": number_of[case], "category_id": 1, "bbox": box[:4], "score": box.confidence}
        for case, box in rows_of(side)
    ]
    images = [
        {"id": number, "file_name": f"{case}.png", "width": SIDE, "height": SIDE}
        for case, number in number_of.items()
    ]
    dataset = {"images": images, "categories": [{"id": 1, "name": "lesion"}], "annotations": boxes}
    path.with_suffix(".json").write_text(json.dumps(boxes if is_prediction else dataset))
    return path.with_suffix(".json")


def labelme(side, path, **_):
    path.mkdir()
    for case, boxes in side.items():
        shapes = [
            {"label": "lesion", "shape_type": "rectangle", "score": box.confidence}
            | {"points": [corners(box)[:2], corners(box)[2:]]}
            for box in boxes
        ]
        picture = {"shapes": shapes, "imageWidth": SIDE, "imageHeight": SIDE}
        (path / f"{case}.json").write_text(json.dumps(picture))
    return path


def monai(side, path, *, is_prediction):
    images = [
        {"image": f"{case}.png", "box": list(map(corners, boxes))}
        | ({"score": [box.confidence for box in boxes]} if is_prediction else {})
        for case, boxes in side.items()
    ]
    path.with_suffix(".json").write_text(json.dumps({"validation": images}))
    return path.with_suffix(".json")


def points(side, path, header, is_prediction):
    rows = [
        [case, box.x, box.y, 0, box.confidence if is_prediction else box.width]
        for case, box in rows_of(side)
    ]
    return lines(path.with_suffix(".csv"), header, rows)


def table_of_points(side, path, *, is_prediction):
    last = "confidence" if is_prediction else "diameter_mm"
    return points(side, path, f"case_id,x,y,z,{last}", is_prediction)


def luna16(side, path, *, is_prediction):
    last = "probability" if is_prediction else "diameter_mm"
    return points(side, path, f"seriesuid,coordX,coordY,coordZ,{last}", is_prediction)


def voc(side, path, **_):
    path.mkdir()
    for case, boxes in side.items():
        objects = "".join(
            "<object><name>lesion</name><bndbox>"
            + "".join(map("<{0}>{1}</{0}>".format, ("xmin", "ymin", "xmax", "ymax"), corners(box)))
            + "</bndbox>"
            + f"<confidence>{box.confidence}</confidence>" * (box.confidence is not None)
            + "</object>"
            for box in boxes
        )
        size = f"<size><width>{SIDE}</width><height>{SIDE}</height></size>"
        (path / f"{case}.xml").write_text(f"<annotation>{size}{objects}</annotation>", "utf-8")
    return path


def cvat(side, path, *, is_prediction):
    def shape(box):
        sides = " ".join(map('{}="{}"'.format, ("xtl", "ytl", "xbr", "ybr"), corners(box)))
        score = f'<attribute name="score">{box.confidence}</attribute>' * is_prediction
        return f'<box label="lesion" {sides}>{score}</box>'

    images = "".join(
        f'<image name="a/{case}.png" width="{SIDE}" height="{SIDE}">'
        + "".join(map(shape, boxes))
        + "</image>"
        for case, boxes in side.items()
    )
    path.with_suffix(".xml").write_text(f"<annotations>{images}</annotations>", "utf-8")
    return path.with_suffix(".xml")


def yolo(side, path, *, is_prediction):
    path.mkdir()
    sizes = [(case, YOLO_SIDE, YOLO_SIDE) for case in side]
    lines(path / "image_sizes.csv", "case_id,width,height", sizes)
    for case, box in rows_of(side):
        numbers = box.x + box.width / 2, box.y + box.height / 2, box.width, box.height
        cells = [0, *(number / YOLO_SIDE for number in numbers), *[box.confidence] * is_prediction]
        with (path / f"{case}.txt").open("a") as file:
            print(*cells, file=file)
    return path


def markups(side, path, **_):
    """A ruler gives a point its size. Markups hold no confidence."""
    path.mkdir()
    for case, boxes in side.items():
        ends = [[[-box.x - sign * box.width / 2, -box.y, 0] for sign in (1, -1)] for box in boxes]
        rulers = [
            {
                "type": "Line",
                "coordinateSystem": "RAS",
                "controlPoints": [{"position": end} for end in both],
            }
            for both in ends
        ]
        (path / f"{case}.mrk.json").write_text(json.dumps({"markups": rulers}))
    return path


def rtstruct(side, path, **_):
    """A folder for each case, with its CT."""
    for case, boxes in side.items():
        dicom.write_series(path / case / "CT", np.zeros((SLICES, SIDE, SIDE)), SPACING)
        structures = {
            f"lesion {number}": [
                dicom.rectangle(*((np.array(corners(box)) - 0.5) * SPACING[0]), z * SPACING[2])
                for z in range(SLICES)
            ]
            for number, box in enumerate(boxes)
        }
        dicom.write_rtstruct(path / case / "RS.1.2.3", structures)
    return path


def dicom_sr(side, path, **_):
    for case, boxes in side.items():
        groups = [
            dicom.group("POINT", [box.x, box.y, 0], box.width, box.confidence) for box in boxes
        ]
        dicom.write_report(path / f"{case}.dcm", groups)
    return path


# By geometry, the writer of each kind.
WRITERS = {
    "mask": {"masks": masks, "slicer": slicer, "dicom-seg": dicom_seg, "rtstruct": rtstruct},
    "box": {
        "table": table,
        "coco": coco,
        "labelme": labelme,
        "monai": monai,
        "voc": voc,
        "cvat": cvat,
        "yolo": yolo,
    },
    "point": {"table": table_of_points, "luna16": luna16, "dicom-sr": dicom_sr, "markups": markups},
}
