"""A thyroid training set in the organiser's form, and a model's table for it."""

import numpy as np
import SimpleITK as sitk
from openpyxl import Workbook

HEADER = [
    *("PatientId", "PatientName", "PatientBirthDate", "SeriesUid", "RoiName"),
    *("ANNOTATION->SliceIndex", "STUDY->CLINICAL->备注", "ROI->CLINICAL->良恶性"),
    *("ROI->CLINICAL->TI-RADS", "甲状腺 外侵犯", "主病灶位置", "临床T分期"),
]
GRADES = ("I类", "II类", "III类", "IV类", "V类")
FRAMES = {"开始": 2, "清晰帧1": 4, "结束": 6}


def write_mask(path, shape, start=5):
    array = np.zeros(shape, np.uint8)
    square = (slice(start, start + shape[-2] // 4),) * 2
    array[(*[[frame - 1 for frame in FRAMES.values()]] * (len(shape) == 3), *square)] = 1
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(sitk.GetImageFromArray(array), path, useCompression=True)


def images_of(number, still=(40, 60), video=(8, 40, 60), every=5):
    """Some patients have a video, and some a second still of another size."""
    patient = f"p{number:04d}"
    if number % every == 1:
        return patient, {patient: video}
    second = {f"2.25.{number}.2": (still[0] + 8, still[1])} if number % 4 == 0 else {}
    return patient, {f"2.25.{number}.1": still, **second}


def rows_of(number, patient, images):
    for image, shape in images.items():
        start = [patient, "张三", "19500101", image]
        is_malignant = number % 3 != 2
        labels = [
            "恶" if is_malignant else "良",
            GRADES[number % 5],
            ("1无", "2甲状腺包膜")[number % 2],
        ]
        yield [
            *start,
            "M",
            None,
            "无",
            *labels,
            ("1左上叶", "7峡部")[number % 2],
            ("0无", "1有")[number % 2],
        ]
        if len(shape) == 3:
            yield from ([*start, name, frame, "无"] for name, frame in FRAMES.items())


def write_workbook(folder, rows, remarks=()):
    book = Workbook()
    book.active.title = "检查级别"
    for row in (["患者信息"], ["PatientId", "STUDY->CLINICAL->备注"], *remarks):
        book.active.append(row)
    sheet = book.create_sheet("ROI级别")
    for row in (["患者信息"], HEADER, *rows):
        sheet.append(row)
    sheet.merge_cells("A1:C1")
    book.save(folder / "甲状腺_标注结果.xlsx")


def write_training_set(folder, patients=6):
    """Writes `annotation`, `output` and `validation.txt`. Returns the workbook's rows."""
    rows = []
    table = ["case_id,mask,confidence,malignant,ti_rads,extension,location,t_significant"]
    for number in range(patients):
        patient, images = images_of(number)
        rows += rows_of(number, patient, images)
        for image, shape in images.items():
            write_mask(folder / "annotation" / patient / image / "M_1_mask.nii.gz", shape)
            write_mask(folder / "output" / patient / image / "结节.nii.gz", shape, 6)
            table.append(
                f"{patient},{patient}/{image}/结节.nii.gz,{0.9 - number / 10:.1f},0.7,3,1,7,0.2"
            )
    write_workbook(folder / "annotation", rows)
    (folder / "output" / "nodules.csv").write_text("\n".join(table), "utf-8")
    (folder / "validation.txt").write_text("\n".join(f"p{n:04d}" for n in range(patients)))
    return rows
