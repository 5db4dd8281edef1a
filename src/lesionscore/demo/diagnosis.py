"""A case task in the example, and the tables of a reader study. Its last months are worse."""

import math
from dataclasses import replace
from pathlib import Path

import polars as pl

from lesionscore.authoring.new_task import declare_task
from lesionscore.demo.authors import (
    MODELS,
    Dice,
    Row,
    Side,
    package_folder,
    seal_synthetic,
    write_header,
)
from lesionscore.formats.tables import write_csv
from lesionscore.rules.task_choices import DeclaredChoices

NAME = "triage"
OPTIONS = DeclaredChoices(
    geometry="case", findings=["pneumonia", "severity:grade:none,mild,severe"]
)
GRADES = ("none", "mild", "severe")
MONTHS = 6
FIRST_POOR_MONTH = 5
CASES_A_MONTH = 100
READERS = 5
READ_CASES = 120
AIDED_GAIN = 0.6


def triage_folders(out: Path, site: Path) -> list[Path]:
    """Declare the task, and write its package and each model's submission."""
    rules = declare_task(site, NAME, OPTIONS).rules
    dice = Dice(NAME)
    truth: list[Row] = []
    for number in range(MONTHS * CASES_A_MONTH):
        month = number // CASES_A_MONTH + 1
        grade = dice.choice((0, 0, 0, 1, 1, 2))
        truth.append(
            {
                "case_id": f"synthetic-{number + 1:03d}",
                "status": "reviewed",
                "date": f"2026-{month:02d}-{number % 28 + 1:02d}",
                "scanner": "AB"[number % 2],
                "pneumonia": int(grade > 0),
                "severity": GRADES[grade],
                "_faintness": 2.2 * (month >= FIRST_POOR_MONTH and grade > 0),
            }
        )
    package = package_folder(out, rules, "v1")
    Side(truth).write(package)
    seal_synthetic(package, rules, "v1")
    folders = [package]
    for model in MODELS:
        answers: list[Row] = []
        for case in truth:
            grade = GRADES.index(case["severity"])
            logit = dice.near(model.skill * (-2.4, 2.0, 3.0)[grade] - case["_faintness"], 1.4)
            answers.append(
                {
                    "case_id": case["case_id"],
                    "pneumonia": round(1 / (1 + math.exp(-logit)), 3),
                    "severity": GRADES[(logit > 0) + (logit > 2.4)],
                }
            )
        folders.append(out / f"{NAME}_{model.name}")
        Side(answers).write(folders[-1])
        write_header(folders[-1], rules, replace(model, threshold=None))
    return folders


def write_reader_tables(folder: Path) -> tuple[Path, Path]:
    """The cases and the ratings, from 1 to 5, of simulated readers with and without aid."""
    dice = Dice("readers")
    cases = {f"synthetic-{number + 1:03d}": int(dice.chance(0.4)) for number in range(READ_CASES)}
    looks = {case: dice.near(0, 0.7) for case in cases}
    ratings = []
    for reader in range(1, READERS + 1):
        skill = dice.near(1.4, 0.2)
        for condition, gain in (("unaided", 0), ("aided", dice.near(AIDED_GAIN, 0.15))):
            for case, positive in cases.items():
                seen = dice.near(2.1 + looks[case] + positive * (skill + gain), 0.7)
                ratings.append((case, f"reader {reader}", condition, min(max(round(seen), 1), 5)))
    paths = folder / "cases.csv", folder / "ratings.csv"
    write_csv(paths[0], pl.DataFrame({"case_id": list(cases), "positive": list(cases.values())}))
    columns = ["case_id", "reader", "condition", "rating"]
    write_csv(paths[1], pl.DataFrame(ratings, columns, orient="row"))
    return paths
