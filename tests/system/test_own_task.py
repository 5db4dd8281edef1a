"""A site's own task, from two folders of masks to a reported score, and then under other code."""

import re
import shutil
import sys
from zipfile import ZipFile

import pytest
from support.commands import COMMAND, ROOT, edit, git, lesionscore, read_json, scores, shell
from support.files import painted, write_image

from lesionscore import api

UNIT = "t10-liver_mets/validation/unnamed/unet"


def write_masks(folder):
    for case in range(4):
        lesions = [(1, [[1, 5, 1, 5, 1, 5], [10, 14, 10, 14, 10, 14]])]
        found = [(1, [[1, 5, 1, 5, 1, 2 + case]])]
        write_image(folder / "labels" / f"病例{case}.nii.gz", painted([16] * 3, lesions))
        write_image(folder / "predictions" / f"病例{case}.nii.gz", painted([16] * 3, found))


def changed_copy(folder):
    """A checkout whose source can be edited."""
    for name in ("src", "rules", "flows", "stages", "validations", "layouts"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "dvc.yaml", folder)
    return folder / "src" / "lesionscore", {"PYTHONPATH": str(folder / "src")}


@pytest.mark.slow
def test_the_manuals_seven_commands_and_the_stored_scorer(tmp_path):
    write_masks(tmp_path)
    page = (ROOT / "docs" / "tasks.md").read_text("utf-8")
    script = re.search(r"## A versioned score.*?```sh\n(.*?)```", page, re.S)[1]
    assert script.count("lesionscore ") <= 7
    shell("bash", "-ec", script, cwd=tmp_path)
    root = tmp_path / "study"
    recorded = scores(root, UNIT)
    assert (
        recorded["provenance"]["versioned"] and recorded["metrics"]["sensitivity"]["value"] == 0.5
    )
    assert "TASK-3" in (root / "reports" / UNIT / "report.html").read_text("utf-8")
    assert not re.search(
        r"病例\W?\d", git("-c", "core.quotepath=off", "log", "--all", "--patch", cwd=root)
    )

    stored = root / "scorer" / recorded["provenance"]["scorer"]
    assert "numpy==" in (stored / "requirements.txt").read_text()
    assert "lesionscore/template/dvc.yaml" in ZipFile(next(stored.glob("*.whl"))).namelist()
    source, later = changed_copy(tmp_path / "later")
    edit(source / "metrics" / "mask_metrics.py", "return 2 * pair.shared", "return 1 * pair.shared")
    shutil.rmtree(root / "scorer")
    assert "were reproduced" in shell(COMMAND, "reproduce", "HEAD", cwd=root, env=later)
    (source / "repository" / "storage" / "dvc_command.py").unlink()  # as in 0.1.0
    said = shell(COMMAND, "reproduce", "HEAD", "--scorer", tmp_path / "later", cwd=root, status=1)
    assert "metrics.matched_dice.value" in said


def test_the_manuals_new_mask_metric(tmp_path):
    write_masks(tmp_path)
    lesionscore("quick", "masks", "labels", "predictions", "--out", "before", cwd=tmp_path)
    source, later = changed_copy(tmp_path / "later")
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "developing.md").read_text("utf-8"), re.S
    )
    edit(
        source / "metrics" / "mask_metrics.py",
        '@mask_metric("MET-1")\ndef iou',
        f'{example}\n@mask_metric("MET-1")\ndef iou',
    )

    shell(COMMAND, "quick", "masks", "labels", "labels", "--out", "after", cwd=tmp_path, env=later)
    figure = read_json(tmp_path / "after" / "scores.json")["metrics"]["label_1_volume_similarity"]
    assert (figure["value"], figure["n"]) == (1, 4)
    assert "mean_dice" in shell(COMMAND, "compare", "after", "before", cwd=tmp_path, env=later)
    shell(COMMAND, "report", "after", cwd=tmp_path, env=later)
    assert "volume_similarity" in (tmp_path / "after" / "report.html").read_text("utf-8")
    program = (
        "from lesionscore import api; "
        "print(api.score_arrays([[1, 1, 1]], [[1, 0, 0]], (1, 1))['1'].volume_similarity)"
    )
    assert float(shell(sys.executable, "-c", program, cwd=tmp_path, env=later)) == 0.5


def test_the_studies_work_on_a_declared_task(tmp_path):
    write_masks(tmp_path)
    own = ("--track", "liver", "--rules", "rules")
    api.declare_task("liver", rules=tmp_path / "rules", geometry="mask", hit="iou=0.25")
    lesionscore("import", "masks", "labels", *own, "--reviewed", cwd=tmp_path)
    lesionscore("import", "masks", "predictions", *own, "--model", "unet", cwd=tmp_path)
    package, submission = next(tmp_path.glob("t10-*")), next(tmp_path.glob("liver_*"))
    for reader, source in (("first", package), ("second", submission)):
        shutil.copytree(source / "masks", package / "readers" / reader / "masks")
        shutil.copy(source / "lesions.csv", package / "readers" / reader)
    api.seal(package, rules=tmp_path / "rules")

    fragile = api.fragile(package, submission, rules=tmp_path / "rules")
    assert "病例0" in {lesion.case_id for lesion in fragile.lesions}
    pair, _ = api.agreement(package, rules=tmp_path / "rules", bootstrap=20)
    assert pair.metrics["f1"].value == pytest.approx(2 / 3)
