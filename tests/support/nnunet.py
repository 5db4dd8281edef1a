"""A small nnU-Net data set, with trained models' folds and a spreadsheet of centres."""

import json

import numpy as np
from openpyxl import Workbook

from support.files import write_image

MODELS = {"unet": 2.2, "resenc": 0.5, "swin": 1.2}  # how far each one's boxes are off


def write_study(folder, names=("kidney", "tumour"), cases=20, models=MODELS, centres="ABC"):
    random, book = np.random.default_rng(0), Workbook()
    book.active.append(["case_id", "patient_id", "centre"])
    for case in range(cases):
        book.active.append([f"case_{case:03}", f"p{case}", centres[case % len(centres)]])
        sizes = random.integers(5, 13, (len(names), 3))
        for model, error in {"": 0, **models}.items():
            array = np.zeros((16, 16, 16 * len(names)), np.uint8)
            for label, size in enumerate(sizes):
                z, y, x = (size + random.normal(0, error, 3).round()).clip(1, 14).astype(int)
                array[1 : z + 1, 1 : y + 1, 16 * label + 1 : 16 * label + 1 + x] = label + 1
            place = (
                f"results/{model}/fold_{case % 5}/validation" if model else "Dataset001/labelsTr"
            )
            write_image(folder / place / f"case_{case:03}.nii.gz", array, (1, 1, 2))
    labels = {"background": 0} | {name: label for label, name in enumerate(names, 1)}
    (folder / "Dataset001" / "dataset.json").write_text(json.dumps({"labels": labels}))
    book.save(folder / "centres.xlsx")
    return folder
