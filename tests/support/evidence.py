"""A hospital's ordinary tables: diagnoses with dates and scanners, and readers' ratings."""

import numpy as np
import polars as pl
from openpyxl import Workbook


def save(frame, path):
    if path.suffix == ".csv":
        frame.write_csv(path)
    else:
        book = Workbook()
        for row in (frame.columns, *frame.rows()):
            book.active.append(row)
        book.save(path)
    return path


def diagnoses(cases=360, seed=0, last_month_gap=2.5):
    """Six months on two scanners. In the last, positive cases score only so much higher."""
    random = np.random.default_rng(seed)
    month = np.arange(cases) * 6 // cases + 1
    truth = random.random(cases) < 0.45
    logit = random.normal(truth * np.where(month == 6, last_month_gap, 2.5) - 1.2)
    ids = [f"检查{number:04d}" for number in range(cases)]
    reference = pl.DataFrame(
        {
            "case_id": ids,
            "Pneumonia": truth.astype(int),
            "date": [f"2026/{each}/{at % 28 + 1}" for at, each in enumerate(month)],
            "scanner": [("GE", "联影")[at % 2] for at in range(cases)],
            "age": random.integers(20, 90, cases),
        }
    )
    scores = (1 / (1 + np.exp(-logit))).round(4)
    return reference, pl.DataFrame({"case_id": ids, "pneumonia": scores})


def ratings(cases=60, readers=4, seed=0, gain=0.8):
    random = np.random.default_rng(seed)
    truth = np.arange(cases) % 2
    looks = random.normal(0, 0.6, cases)
    rows = [
        (f"c{case}", f"医生{reader}", condition, int(np.clip(round(rating), 1, 5)))
        for condition, gap in (("aided", 1.2 + gain), ("unaided", 1.2))
        for reader in range(readers)
        for case, rating in enumerate(random.normal(2.2 + looks + gap * truth, 0.7))
    ]
    listed = pl.DataFrame({"case_id": [f"c{case}" for case in range(cases)], "positive": truth})
    return listed, pl.DataFrame(rows, ["case_id", "reader", "condition", "rating"], orient="row")


def write_tables(folder):
    """Under the names that the manual uses."""
    names = "reference.xlsx", "model.csv", "cases.xlsx", "ratings.xlsx"
    for name, frame in zip(names, (*diagnoses(), *ratings()), strict=True):
        save(frame, folder / name)
