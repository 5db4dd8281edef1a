"""Stores a small synthetic study, to keep as the sample of a release.

Run it with that release installed: `python make_sample.py COMMAND 0.2.0.tar.xz`, where COMMAND is
the release's `lesionscore`. It uses the command alone, so it works with later releases too.
"""

import os
import shutil
import socket
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openpyxl
import SimpleITK as sitk

COMMAND, TARGET = Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute()
CASES = [f"c{number:02d}" for number in range(12)]
RANDOM = np.random.default_rng(1)


def run(*arguments, cwd=".", status=0):
    program = "git" if arguments[0] == "git" else COMMAND
    own = arguments[1:] if arguments[0] == "git" else arguments
    assert subprocess.run([program, *map(str, own)], cwd=cwd).returncode == status


def write(path, *lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(lines) + "\n", "utf-8")


def replace_in(path, old, new):
    text = Path(path).read_text("utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new), "utf-8")


def case_ids(split):
    return [f"t{case}" for case in CASES] if split == "test" else CASES


def write_blocks(folder, slip):
    Path(folder).mkdir()
    for number, case in enumerate(CASES):
        array = np.zeros((8, 20, 24), np.uint8)
        x, y = RANDOM.integers(0, slip + 1, 2)
        if number % 4 != 3 or (slip and number % 8 == 3):
            array[2:5, 2 + y : 8 + y, 2 + x : 7 + x + number % 3] = 1
        if number % 3 == 0 and RANDOM.random() < 1 - slip / 8:
            array[4:7, 14:18, 16:22] = 2
        image = sitk.GetImageFromArray(array)
        image.SetSpacing((0.5, 0.8, 3.0))
        sitk.WriteImage(image, f"{folder}/{case}.nii.gz")


def write_lung_package(rules, labels, split):
    name = f"t1-lung_rules-{rules}_labels-{labels}"
    manifest = ["track: lung", f"rules: {rules}", f"labels: {labels}", "guideline: '1.0'"]
    write(f"{name}/package.yaml", *manifest, f"split: {split}", "synthetic: true")
    ids, z = case_ids(split), int(split == "test")
    cases = [f"{case},{split}{n // 2},{'北南'[n % 2]}" for n, case in enumerate(ids)]
    write(f"{name}/cases.csv", "case_id,patient_id,centre", *cases)
    rows = [
        f"{case},1,reviewed,0,0,{z},{4 + 2 * n},{n % 2},{('Solid', '磨玻璃')[n % 3 == 0]}"
        for n, case in enumerate(ids[:9])
    ]
    header = "case_id,lesion_id,status,x,y,z,diameter_mm,malignant,density"
    write(f"{name}/lesions.csv", header, *rows)
    run("seal", name, "--rules", "study/rules")
    return name


def write_lung_submission(model, set_name):
    name = f"{model}-{set_name}"
    manifest = ["track: lung", "rules: v1", "team: 甲组", f"model: {model}", f"set: {set_name}"]
    threshold = 0.59 if set_name == "test" else 0.2  # the registered rule chooses 0.59
    write(f"{name}/submission.yaml", *manifest, f"threshold: {threshold}")
    rows = [
        f"{case},{n},{RANDOM.random():.2f},{RANDOM.normal(0, 4):.1f},0,0,"
        f"{RANDOM.random():.2f},Solid"
        for case in case_ids(set_name)[1:]
        for n in (1, 2)
    ]
    write(f"{name}/lesions.csv", "case_id,lesion_id,confidence,x,y,z,malignant,density", *rows)
    return name


def store_loose_results():
    for model, slip in (("reference", 0), ("near", 1), ("far", 3)):
        write_blocks(model, slip)
    for model in ("near", "far"):
        run("quick", "masks", "reference", model, "--group", "all=1+2", "--out", f"results/{model}")
    run("quick", "picai", "reference", "far", "--out", "results/picai")
    write("series.csv", *CASES)
    nodules = (f"{case},0,0,0,8" for case in CASES[:8])
    write("nodules.csv", "seriesuid,coordX,coordY,coordZ,diameter_mm", *nodules)
    marks = (f"{case},{n},0,0,0.{n + 1}" for n, case in enumerate(CASES[2:9]))
    write("marks.csv", "seriesuid,coordX,coordY,coordZ,probability", *marks)
    series = ("--series", "series.csv")
    run("quick", "luna16", "nodules.csv", "marks.csv", *series, "--out", "results/luna16")


def store_review():
    """One item is decided and one is disputed. `first.xlsx` holds those that are left."""
    names = ("first", "second", "third")
    reviewers = [f"--reviewer={name}" for name in names]
    run("review", "new", "lung", "--from", "models", "--random", 6, *reviewers, cwd="study")
    for name, own_answer in (("first", "correct"), ("second", "not_a_lesion")):
        run("review", "export", 1, "--reviewer", name, "--out", f"../{name}-done.xlsx", cwd="study")
        book = openpyxl.load_workbook(f"{name}-done.xlsx")
        lesions = [row for row in list(book.worksheets[0].rows)[1:] if row[4].value]
        lesions[0][5].value, lesions[1][5].value = own_answer, "not_a_lesion"
        book.save(f"{name}-done.xlsx")
        run("review", "import", 1, f"../{name}-done.xlsx", "--reviewer", name, cwd="study")
    run("review", "export", 1, "--reviewer", "first", "--out", "../first.xlsx", cwd="study")


def store_site():
    roles = {"manager": ["manager"], "beta": ["team", "--team", "beta"]}
    roles |= {name: ["reviewer"] for name in ("first", "second", "third")}
    logins = [
        subprocess.check_output([COMMAND, "user", "add", name, "--role", *role], cwd="study")
        for name, role in roles.items()
    ]
    Path("logins.txt").write_bytes(b"".join(logins))
    upload = write_lung_submission("uploaded", "validation")
    replace_in(f"{upload}/submission.yaml", "甲组", "beta")
    replace_in(f"{upload}/submission.yaml", "rules: v1", "rules: v2")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve = [COMMAND, "serve", "--no-schedules", "--site-port", str(port)]
    with subprocess.Popen(serve, cwd="study") as server:
        while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
            time.sleep(0.2)
        os.environ["LESIONSCORE_TOKEN"] = logins[1].split()[-1].decode()
        try:
            run("submit", upload, "--site", f"http://127.0.0.1:{port}", "--wait")
        finally:
            server.terminate()
    store_review()
    shutil.copytree("study/site", "site")


def store_study():
    run("init", "study", "--remote", "teams", "--hidden-remote", "hidden")
    replace_in("study/.dvc/config", str(Path("teams").resolve()), "../../teams")
    replace_in("study/params.yaml", "resamples: 1000", "resamples: 200")
    # The sample must name no folder of the machine that made it.
    run("git", "commit", "--amend", "--no-edit", "--all", cwd="study")
    run("register", "lung", "--guideline", "1.0", "--test-freeze", "2030-01-01", cwd="study")
    package = write_lung_package("v1", "v1", "validation")
    models = [write_lung_submission(model, "validation") for model in ("first", "second")]
    for model in models:
        run("score", package, model, "--out", f"results/{model}")
    run("threshold", f"../{package}", f"../{models[0]}", cwd="study")
    run("push", *(f"../{name}" for name in (package, *models)), cwd="study")
    run("run", "--direct", cwd="study")

    # A site's own version: other numbers, and an attribute that v1 lacks.
    rules = "study/rules/lung/v2.yaml"
    shutil.copy("study/rules/lung/v1.yaml", rules)
    replace_in(rules, "version: v1", "version: v2")
    replace_in(rules, "hit_diameter_factor: {value: 0.6", "hit_diameter_factor: {value: 0.5")
    cited = "clause: LUNG-5, status: assumed}"
    new_attribute = f"  new: {{kind: binary, metrics: [auc], {cited}"
    replace_in(rules, "\nattributes:\n", f"\nattributes:\n{new_attribute}\n")
    new_edge = f"  - {{from: detection, to: new, miss: zero, {cited}"
    replace_in(rules, "\ngraph:\n", f"\ngraph:\n{new_edge}\n")
    later = [
        write_lung_package("v2", "v2", "validation"),
        write_lung_package("v1", "v3", "test"),
        write_lung_submission("first", "test"),
    ]
    run("import", "masks", "reference", "--track", "prostate", "--reviewed")
    run("import", "masks", "near", "--track", "prostate", "--model", "near")
    later += ["t5-prostate_rules-v1_labels-v1", "prostate_unnamed_near"]
    box = "case_id,lesion_id,frame,x_min,y_min,x_max,y_max"
    write(f"{later[-2]}/bone.csv", f"{box},status", "c00,1,3,0,0,9,9,reviewed")
    write(f"{later[-1]}/bone.csv", f"{box},confidence", "c00,1,3,1,0,9,9,0.7", "c01,1,3,0,0,9,9,1")
    run("seal", later[-2])
    run("push", *(f"../{name}" for name in later), cwd="study")
    run("push", "../reference", cwd="study", status=3)
    run("retire", "甲组/second", "--reason", "replaced", cwd="study")

    store_site()
    shutil.copytree(models[0], "example")
    replace_in("study/params.yaml", "examples: {}", "examples: {lung: ../example}")
    run("watch", cwd="study")
    write("example/notes.txt", "changed")
    run("watch", cwd="study")
    run("unfreeze", "lung", cwd="study")
    run("run", "--direct", cwd="study")
    run("git", "clone", "--bare", "--no-local", "--template=", "study", "study.git")
    run("git", "remote", "remove", "origin", cwd="study.git")


def without_owner(member):
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {
            f"GIT_{role}_NAME": "lesionscore",
            f"GIT_{role}_EMAIL": "lesionscore@localhost",
        }
    with TemporaryDirectory() as scratch, tarfile.open(TARGET, "w:xz") as archive:
        os.chdir(scratch)
        store_loose_results()
        store_study()
        for kept in ("study.git", "teams", "hidden", "results", "site", "logins.txt", "first.xlsx"):
            archive.add(kept, f"{TARGET.name.removesuffix('.tar.xz')}/{kept}", filter=without_owner)
