"""Tables as sheets show them, and messages that name the cause."""

import json

import numpy as np
import openpyxl
import polars as pl
import pytest
from support.commands import lesionscore
from support.files import nodule, write_package

from lesionscore import api
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import write_csv
from lesionscore.inputs.drafts.cases import read_cases_file


@pytest.mark.parametrize("header", ["case_id", "case_id,centre"])
@pytest.mark.parametrize(
    "footer",
    [
        "共4例",
        "Exported 2025-01-06",
        "\n合计：4 人\n制表人：甲\n",
        "Total: 4\n",
        "(4 rows)",
        "注：仅含增强扫描",
    ],
)
def test_a_footer_is_never_a_case(tmp_path, header, footer):
    rows = "".join(f"{case}{',南宁' * (',' in header)}\n" for case in "abcd")
    (tmp_path / "cases.csv").write_text(f"{header}\n{rows}{footer}", "utf-8")
    assert read_cases_file(tmp_path / "cases.csv", {})[0]["case_id"].to_list() == list("abcd")


@pytest.mark.parametrize(
    "text", ["case_id\na\nb\n\nchecked by radiology\n", "case_id,centre\na,x\nb,x\n影像科整理,\n"]
)
def test_a_footer_of_unknown_wording_is_refused(tmp_path, text):
    (tmp_path / "cases.csv").write_text(text, "utf-8")
    with pytest.raises(api.Rejected, match="a note under the table"):
        read_cases_file(tmp_path / "cases.csv", {})


def test_a_sheet_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (
        ["结节登记"],
        ["检查号", "x", "y", "z", "diameter_mm", "location"],
        [7, -1.5, 0, 0, 8, "2左中叶"],
        [None, 40, 0, 0, 9, "左中叶（2）"],
    ):
        sheet.append(row)
    sheet.merge_cells("A1:F1")
    sheet.merge_cells("A3:A4")
    sheet["A3"].number_format, sheet["E3"].number_format = '"CT"0000', '0"mm"'
    book.save(tmp_path / "t.xlsx")
    rows = read_table(tmp_path / "t.xlsx", ["检查号"]).frame
    assert rows.select("检查号", "diameter_mm").rows() == [("CT0007", "8"), ("CT0007", "9")]

    blocks = [
        {"blocks": [[0, 3, 0, 3, 0, 3]], "case_id": case, "location": text}
        for case, text in zip("ab", rows["location"], strict=True)
    ]
    package = api.check(write_package(tmp_path, "thyroid", blocks))
    assert package.lesions["attribute.location"].to_list() == ["2", "2"]


def test_a_long_polygon_is_read_and_a_scribble_is_refused(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 8000, endpoint=False)
    ring = 50 + 20 * np.column_stack([np.cos(angles), np.sin(angles)])
    scribble = np.random.default_rng(0).random((3000, 2))
    for name, points in (("ring", ring), ("scribble", scribble)):
        pl.DataFrame({"case_id": ["a"], "polygon": json.dumps(points.tolist())}).write_csv(
            tmp_path / f"{name}.csv"
        )
    paths = tmp_path / "ring.csv", tmp_path / "scribble.csv"
    assert api.quick_lesions(paths[0], paths[0], hit="iou=0.9", bootstrap=0).counts["tp"] == 1
    with pytest.raises(api.Rejected, match="crosses itself"):
        api.quick_lesions(paths[1], paths[0], hit="iou=0.9")


def test_a_negative_number_is_written_as_a_number(tmp_path):
    write_csv(tmp_path / "t.csv", pl.DataFrame({"x": ["-12.5", "-1e-3", "-1+1", "=A1"]}))
    assert (tmp_path / "t.csv").read_text().split() == ["x", "-12.5", "-1e-3", "'-1+1", "'=A1"]


@pytest.mark.parametrize("extra", [{"z_min": 0, "z_max": 4}, {"angle": 30}])
def test_columns_that_the_geometry_would_drop_are_refused(tmp_path, extra):
    box = {"x_min": 0, "y_min": 0, "x_max": 9, "y_max": 9, "finding": "Mass"}
    with pytest.raises(api.Rejected, match=r"these lesions are 2-D|scored upright"):
        write_package(tmp_path, "chest_xray", [box | extra])


def test_messages_name_the_cause(tmp_path):
    def said(*options, status=3):
        return lesionscore("import", *options, cwd=tmp_path, status=status)

    (tmp_path / "t.csv").write_text(
        "检查号,x,y,z,diameter_mm,status\n1,0,0,0,9,annotated\n", "utf-8"
    )
    table = "table", "t.csv", "--track", "lung"
    assert "--column case_id=THEIRS" in said(*table)
    against = said(*table, "--column", "case_id=检查号", "--column", "status=status", "--reviewed")
    assert "row 2" in against and "against --reviewed" in against
    assert "add --by label" not in said("masks", ".", "--by", "label", "--map", "1=mass", status=2)

    manifest = write_package(tmp_path, rows=[nodule("a")], sealed=False) / "package.yaml"
    manifest.write_text(manifest.read_text().replace("split: ", "split:\u00a0"), "utf-8")
    assert "row 5: it has a no-break" in lesionscore("seal", manifest.parent, status=3)
