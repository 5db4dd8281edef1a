"""Each `lesionscore` command that the manual shows is run, on ordinary files."""

import json
import re
import shlex
import shutil

import numpy as np
import openpyxl
import pytest
import typer
from support.commands import ROOT, git, lesionscore, new_repository
from support.files import mark, nodule, write_image, write_package, write_submission
from support.reviewing import Book

from lesionscore import api
from lesionscore.cli.main import app

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("manual")]

RUN_BY = {
    **dict.fromkeys(("acceptance", "diagnosis", "readers", "shift"), "tests/test_docs.py"),
    **dict.fromkeys(("competition", "competition.zh"), "tests/sources/test_training_set.py"),
    "paper": "tests/report/test_paper.py",
}
# These need an address or never end. Here only their options are checked; tests/site runs them.
ONLY_PARSED = ("serve", "submit")
BLOCK = re.compile(r"```sh\n(.*?)```", re.S)
PAGES = [
    page
    for page in [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]
    if page.stem not in RUN_BY and "lesionscore " in "".join(BLOCK.findall(page.read_text("utf-8")))
]
CASES = [f"case{number}" for number in range(6)]


def write_plain_files(folder):
    voxels = np.zeros((8, 24, 24), np.uint8)
    voxels[1:7, 4:20, 4:20], voxels[2:5, 6:12, 6:12], voxels[2:5, 13:17, 6:12] = 1, 2, 3
    for case in CASES:
        for name in ("reference", "labels", "scans", "标注"):
            write_image(folder / name / f"{case}.nii.gz", voxels, (1, 1, 2))
        write_image(folder / "labelsTs" / f"new_{case}.nii.gz", voxels[::-1].copy(), (1, 1, 2))
        for name in ("prediction", "predictions", "预测"):
            write_image(folder / name / f"{case}.nii.gz", np.roll(voxels, 1, 2), (1, 1, 2))
    header = "case_id,x_min,y_min,x_max,y_max,class,confidence\n"
    for name in ("boxes.csv", "found.csv"):
        (folder / name).write_text(header + "".join(f"{c},1,1,9,9,mass,0.9\n" for c in CASES))
    (folder / "cases.csv").write_text("\n".join(["case_id", *CASES]))
    names = ["Effusion", "Fracture", "Diffuse Nodule"]
    boxes = [{"image_id": 1, "category_id": n, "bbox": [90 * n, 9, 80, 80]} for n in range(3)]
    dataset = {
        "images": [{"id": 1, "file_name": "a.png", "width": 400, "height": 400}],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "annotations": boxes,
    }
    for labels, found in (("labels", "found"), ("reference", "detections")):
        (folder / f"{labels}.json").write_text(json.dumps(dataset))
        (folder / f"{found}.json").write_text(json.dumps([box | {"score": 0.9} for box in boxes]))
    book = openpyxl.Workbook()
    for row in [["case_id", "x", "y", "z", "confidence"], *([c, 0, 0, 0, 0.9] for c in CASES)]:
        book.active.append(row)
    book.save(folder / "marks.xlsx")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """Plain files; and a repository with a history, which has those files too."""
    top = tmp_path_factory.mktemp("desk")
    root = new_repository(top / "repository")
    for folder in (top / "plain", root):
        write_plain_files(folder)
    models = [
        write_submission(
            root / name, rows=[mark(case) for case in CASES[missed:]], team="lab", model=name
        )
        for name, missed in (("unet", 1), ("resenc", 2))
    ]
    packages = []
    for number in (1, 2, 3):
        rows = [nodule(case, diameter=9 + number) for case in CASES]
        packages.append(write_package(root, rows=rows, labels=f"v{number}", sealed=False))
        (packages[-1] / "readers" / "li").mkdir(parents=True)
        shutil.copy(packages[-1] / "lesions.json", packages[-1] / "readers" / "li")
        shutil.copytree(packages[-1] / "readers" / "li", packages[-1] / "readers" / "wang")
    hidden = write_package(top / "test", rows=[nodule("hidden", 50)], split="test")
    names = {"PACKAGE": packages[1].name, "SUBMISSION": "unet", "ID": CASES[-1]}
    for number, package in enumerate(packages[:2], 1):
        lesionscore("seal", package, cwd=root)
        lesionscore("push", package, *models, hidden, cwd=root)
        lesionscore("run", "--direct", cwd=root)
        names[f"REV{number}"] = git("rev-parse", "HEAD", cwd=root)
    lesionscore("quick", "masks", "reference", "prediction", "--out", "result", cwd=root)
    lesionscore("import", "masks", "reference", "--reviewed", cwd=root)
    lesionscore("import", "masks", "prediction", "--team", "lab", "--model", "unet", cwd=root)
    return top, names


def commands_in(block):
    for line in block.replace(" && ", "\n").splitlines():
        if line.startswith("MAP=("):
            options = line.removeprefix("MAP=(").removesuffix(")")
        elif '"${MAP[@]}"' in line:
            yield shlex.split(line.replace('"${MAP[@]}"', options))
        elif words := shlex.split(line, comments=True):
            yield words


def answer_the_queue(root):
    """Two reviewers remove the lesion that every model has missed."""
    reviews = api.Repository(root).reviews
    for reviewer in ("li", "wang"):
        book = Book(reviews, 1, reviewer)
        for row in (each for each in book.rows if each[book.titles[1]].value == CASES[0]):
            row["Answer"].value = "Not a lesion"
        book.save(root / f"{reviewer}.xlsx")
    lesionscore("review", "import", 1, "wang.xlsx", "--reviewer", "wang", cwd=root)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_commands(desk, page, tmp_path, monkeypatch):
    top, names = desk
    monkeypatch.setenv("LESIONSCORE_LANG", "en")
    here, count = shutil.copytree(top / "repository", tmp_path / "repository"), 0
    for settings in here.glob(".dvc/config*"):
        settings.write_text(settings.read_text().replace(str(top), str(tmp_path)))
    for number, block in enumerate(BLOCK.findall(page.read_text("utf-8"))):
        starts_afresh = re.search(r"lesionscore (init|template|import)", block)
        folder = shutil.copytree(top / "plain", tmp_path / str(number)) if starts_afresh else here
        if page.stem.startswith("tutorial") and number:
            folder = tmp_path / "0" / "study"
        if "lesionscore push marks" in block:
            folder = here
            shutil.rmtree(here / "masks_lab_unet")
        for program, *given in commands_in(block.replace("/mnt/", f"{tmp_path}/")):
            arguments = [names.get(each, each) for each in given]
            if program == "cd" and (folder / given[0]).is_dir():
                folder /= given[0]
            elif program == "lesionscore" and arguments[0] in ONLY_PARSED:
                command = typer.main.get_command(app).commands[arguments[0]]
                command.make_context(arguments[0], arguments[1:])
                count += 1
            elif program == "lesionscore":
                # Starting Prefect is tests/system/test_versions.py's work.
                arguments += {"run": ["--direct"], "erase": ["--yes"]}.get(arguments[0], [])
                lesionscore(*arguments, cwd=folder)
                count += 1
                if arguments[:2] == ["review", "export"]:
                    answer_the_queue(folder)
    assert count
