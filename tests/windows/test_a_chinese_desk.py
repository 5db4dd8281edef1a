"""What only Windows can show. `core/wine.sh` runs these, in code page 936."""

import json
import locale
import os
import shutil
import subprocess
import sys
import winreg
from zipfile import ZipFile

import numpy as np
import pytest

from lesionscore.errors import Rejected
from lesionscore.formats.archives import unpacked
from lesionscore.formats.files import file_hashes, listing
from lesionscore.formats.itk_volumes import write_volume
from lesionscore.geometry.grid import Grid
from lesionscore.proxies import INTERNET_SETTINGS, proxy_environment

GRID = Grid((9, 8, 7), (1.0, 1.0, 2.0), (0.0, 0.0, 0.0), (1.0, 0, 0, 0, 1.0, 0, 0, 0, 1.0))


def output_of(*arguments, cwd):
    """Its temporary folder has a Chinese user's name in it."""
    (cwd / "张三").mkdir(exist_ok=True)
    command = sys.executable, "-m", "lesionscore", *arguments
    env = os.environ | dict.fromkeys(("TEMP", "TMP"), str(cwd / "张三"))
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode("cp936")
    return done.stdout


def test_masks_are_scored_and_reported_and_json_stays_utf8(tmp_path):
    assert locale.getpreferredencoding() == "cp936"
    for side, depth, ending in (("标注", 4, "nrrd"), ("预测", 2, "mha")):
        (tmp_path / side).mkdir()
        voxels = np.zeros((7, 8, 9), np.uint8)
        voxels[1 : 1 + depth, 2:5, 2:5] = 1
        for case in "甲乙丙":
            write_volume(tmp_path / side / f"病例{case}.{ending}", voxels, GRID)
    output_of("quick", "masks", "标注", "预测", "--workers", "2", "--out", "结果", cwd=tmp_path)
    scores = json.loads((tmp_path / "结果" / "scores.json").read_bytes())
    shutil.copytree(tmp_path / "结果", tmp_path / "对照")
    compared = output_of("compare", "结果", "对照", "--json", cwd=tmp_path)
    assert "对照" in str(json.loads(compared.decode("utf-8")))
    assert scores["provenance"]["inputs"] == ["标注", "预测"]
    assert scores["metrics"]["mean_dice"]["value"] == pytest.approx(2 / 3)
    assert "病例甲" in (tmp_path / "结果" / "cases.csv").read_text("utf-8")
    said = output_of("--lang", "zh", "report", "结果", "--out", "报告.html", cwd=tmp_path)
    assert "报告.html" in said.decode("cp936")
    assert "标注" in (tmp_path / "报告.html").read_text("utf-8")


def test_the_systems_proxy_stays_with_its_exceptions(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "pacs")
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, INTERNET_SETTINGS) as key:
        winreg.SetValueEx(key, "ProxyServer", 0, winreg.REG_SZ, "127.0.0.1:3128")
        winreg.SetValueEx(key, "ProxyOverride", 0, winreg.REG_SZ, "*.example;10.*;<local>")
        winreg.SetValueEx(key, "ProxyEnable", 0, winreg.REG_DWORD, 1)
        try:
            found = proxy_environment()
        finally:
            winreg.SetValueEx(key, "ProxyEnable", 0, winreg.REG_DWORD, 0)
    assert found["https_proxy"] == "http://127.0.0.1:3128"
    assert found["NO_PROXY"] == "pacs,.example,10.0.0.0/8,127.0.0.1,localhost"


def test_a_result_stays_whole_while_its_workbook_is_open(tmp_path):
    (tmp_path / "标注").mkdir()
    write_volume(tmp_path / "标注" / "甲.nrrd", np.ones((7, 8, 9), np.uint8), GRID)
    command = "quick", "masks", "标注", "标注", "--out", "结果", "--workbook"
    output_of(*command, cwd=tmp_path)
    before = file_hashes(listing(tmp_path / "结果"))
    with (
        (tmp_path / "结果" / "scores.xlsx").open("rb"),
        pytest.raises(AssertionError, match="close it"),
    ):
        output_of(*command, cwd=tmp_path)
    assert file_hashes(listing(tmp_path / "结果")) == before


def test_square_brackets_are_part_of_a_name(tmp_path):
    for side, depth in (("标注", 4), ("模型[v2]", 4), ("模型v", 2)):
        (tmp_path / side).mkdir()
        voxels = np.zeros((7, 8, 9), np.uint8)
        voxels[1 : 1 + depth, 2:5, 2:5] = 1
        write_volume(tmp_path / side / "甲.nrrd", voxels, GRID)
    (tmp_path / "结果2").mkdir()
    output_of("quick", "masks", "标注", "模型[v2]", "--out", "结果[v2]", cwd=tmp_path)
    scores = json.loads((tmp_path / "结果[v2]" / "scores.json").read_bytes())
    assert scores["metrics"]["mean_dice"]["value"] == 1


@pytest.mark.parametrize(
    "other",
    ["CT01/a.nrrd", "CT01/b.nrrd", "ct01/A.nrrd", "ct01./b.nrrd", "NUL.nrrd", "CON/a", "ab:c"],
)
def test_a_zip_is_unpacked_whole_or_refused(tmp_path, other):
    with ZipFile(tmp_path / "掩膜.zip", "w") as archive:
        for name in ("ct01/a.nrrd", other):
            archive.writestr(name, name)
    with pytest.raises(Rejected, match=f"cannot unpack {other}"), unpacked(tmp_path / "掩膜.zip"):
        pass
