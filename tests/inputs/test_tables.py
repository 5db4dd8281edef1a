"""Tables, manifests and zips as people save them."""

import json
import sys
import unicodedata
import zipfile

import openpyxl
import polars as pl
import pytest
from support.commands import edit, lesionscore, shell
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api

ROWS = [
    [
        "case_id",
        "lesion_id",
        "status",
        "x",
        "y",
        "z",
        "diameter_mm",
        "malignant",
        "t_stage",
        "density",
    ],
    ["007", "1", "reviewed", "1.5", "0", "0", "10.25", "true", "2", "实性"],
    ["病例", "1", "reviewed", "-30", "0", "0", "8", "false", "", "GroundGlass"],
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)
MARKS = [
    mark("007", 7.6, malignant=0.9, t_stage=2, density="Solid"),
    mark("病例", -30, malignant=0.2, density="Solid"),
]


@pytest.fixture
def pair(tmp_path):
    package = write_package(tmp_path, cases=["007", "病例"], sealed=False)
    (package / "lesions.json").unlink()
    return package, write_submission(tmp_path / "s", rows=MARKS)


def assert_clean_result(package, submission):
    api.seal(package)
    result = api.score(package, submission, bootstrap=0)
    assert [
        result.values[name]
        for name in ("sensitivity", "malignant_auc", "t_stage_accuracy", "density_accuracy")
    ] == [1, 1, 1, 0.5]
    assert result.tables["matches"]["distance_limit"][0] == pytest.approx(6.15)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("1.5", '"1,5"').replace("10.25", '"10,250"'),
        "肺结节标注表,,,\n\n"
        + CLEAN.replace("case_id", " Case ID ").replace("diameter_mm", "Diameter-MM")
        + ",,,,\n\n",
        CLEAN.replace("\n", ",,\n").replace(",", ", "),
        CLEAN.replace("true", "是")
        .replace("false", "FALSE")
        .replace(",2,", ",2.0,")
        .replace("reviewed", "Reviewed"),
        CLEAN.replace("-30", "−３０").replace("GroundGlass", "ground glass"),
    ],
)
def test_a_saved_csv_gives_the_clean_result(pair, text):
    (pair[0] / "lesions.csv").write_bytes(text.encode())
    assert_clean_result(*pair)


def test_a_workbook_with_typed_cells(pair):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet("标注")
    for row in (
        ["title"],
        ROWS[0],
        [7, 1, "reviewed", 1.5, 0, 0, 10.25, True, 2.0, "实性"],
        ROWS[2],
    ):
        sheet.append(row)
    sheet["A3"].number_format = "000"
    book.save(pair[0] / "Lesions.XLSX")
    (pair[0] / "~$Lesions.XLSX").write_text("lock")
    assert_clean_result(*pair)


def test_parquet(pair):
    pl.read_csv(CLEAN.encode(), schema_overrides={"case_id": str}).write_parquet(
        pair[0] / "lesions.parquet"
    )
    assert_clean_result(*pair)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_another_encoding_is_read_once_it_is_named(pair, encoding):
    (pair[0] / "lesions.csv").write_bytes(CLEAN.encode(encoding))
    with pytest.raises(api.Rejected, match="encoding: gbk"):
        api.seal(pair[0])
    edit(pair[0] / "package.yaml", "split", f"encoding: {encoding}\nsplit")
    assert_clean_result(*pair)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("10.25", '"1,025"'),
            r"row 2, case 007: diameter_mm '1,025' could be a decimal or thousands",
        ),
        (CLEAN.replace("10.25", "10,25"), r"row 2: it has more cells"),
        (CLEAN.replace("10.25", "inf"), r"row 2.*not a finite number"),
        (CLEAN.replace(",2,", ",1.7,"), r"row 2.*t_stage '1.7' is unknown"),
        (CLEAN.replace("007", "7"), r"write '007' if that is meant"),
        (CLEAN.replace("density", "X"), r"column x appears twice"),
        (CLEAN[:-22], r"ends in the middle of a row"),
        (CLEAN.replace("diameter_mm", "d"), r"column diameter_mm is missing"),
        ("", r"no header row"),
    ],
)
def test_an_ambiguous_or_wrong_table_names_its_cause(pair, text, message):
    (pair[0] / "lesions.csv").write_bytes(text.encode())
    with pytest.raises(api.Rejected, match=message):
        api.seal(pair[0])


def test_panderas_own_switch_cannot_open_the_gate(tmp_path):
    package = write_package(tmp_path, rows=[nodule("a", diameter=-3)], sealed=False)
    assert "[schema]" in shell(
        *(sys.executable, "-m", "lesionscore"),
        "seal",
        package,
        cwd=tmp_path,
        env={"PANDERA_VALIDATION_ENABLED": "False"},
        status=3,
    )


def test_yaml_stays_as_typed(tmp_path):
    package = write_package(tmp_path, labels="007", sealed=False)
    manifest = "\ufefftrack: lung\r\nrules: v1\r\nlabels: 007\r\nguideline: 1.10\r\nsplit: test\r\n"
    (package / "package.yaml").write_bytes(manifest.encode())
    manifest = api.seal(package).manifest
    assert (manifest.labels, manifest.guideline) == ("007", "1.10")


def test_flat_probability_columns(tmp_path):
    package, submission = (
        write_package(tmp_path, rows=[nodule("a", density="PartSolid")]),
        write_submission(tmp_path / "s"),
    )
    (submission / "lesions.json").unlink()
    (submission / "lesions.csv").write_text(
        "case_id,lesion_id,confidence,x,y,z,Density.Solid,density.部分实性,note\na,1,1,0,0,0,,0.4,hi\n",
        "utf-8",
    )
    result = api.score(package, submission, bootstrap=0)
    assert result.values["density_accuracy"] == 1
    assert result.notes == ["lesions.csv: not used: note"]


def zipped(folder, path, prefix, spell=str):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("__MACOSX/._x", "litter")
        for file in filter(lambda file: file.is_file(), folder.rglob("*")):
            archive.write(file, spell(prefix + file.relative_to(folder).as_posix()))
    return path


def test_zips_with_chinese_member_names(tmp_path):
    rows = [{"case_id": "张é", "blocks": [[1, 4, 1, 4, 1, 4]]}]
    package, submission = (
        write_package(tmp_path, "kidney", rows),
        write_submission(tmp_path / "s", "kidney", rows),
    )
    from_mac = zipped(
        package,
        tmp_path / "上传.zip",
        package.name + "/",
        lambda name: unicodedata.normalize("NFD", name),
    )
    assert (
        api.score(from_mac, zipped(submission, tmp_path / "s.zip", ""), bootstrap=0).counts["tp"]
        == 1
    )
    from_windows = zipped(
        package, tmp_path / f"{package.name}.zip", "", lambda name: name.replace("张é", "NAME")
    )
    from_windows.write_bytes(from_windows.read_bytes().replace(b"NAME", "张é".encode("gbk")))
    assert "--zip-encoding gbk" in lesionscore("check", from_windows, status=3)
    assert "passes" in lesionscore("check", from_windows, "--zip-encoding", "gbk")


@pytest.mark.parametrize(
    ("exported", "cause"),
    [
        ((-12, -24, 36), "RAS"),
        ((2, 2, 2), "voxel indices"),
        ((36, 24, 12), "axes are swapped"),
        ((70, 70, 70), "no usual mistake"),
    ],
)
def test_a_centre_mismatch_names_its_likely_cause(tmp_path, exported, cause):
    row = {"blocks": [[1, 4, 1, 4, 1, 4]], **dict(zip("xyz", exported, strict=True))}
    with pytest.raises(api.Rejected, match=f"centre_mismatch.*{cause}"):
        write_package(
            tmp_path, "kidney", [row], grid={"spacing": [1, 2, 3], "origin": [10, 20, 30]}
        )


def test_check_prints_three_centres(tmp_path):
    rows = [
        {"blocks": [[9, 10, 9, 10, 9, 10]], "x": 9, "y": 9, "z": 9.5},
        {"blocks": [[0, 2, 5, 7, 5, 7]]},
        {"blocks": [[20, 25, 20, 25, 20, 25]], "primary": True},
    ]
    lines = lesionscore("check", write_package(tmp_path, "kidney", rows)).splitlines()[1:]
    assert (
        "smallest lesion: case a, lesion 1, "
        "recomputed (9.00, 9.00, 9.00), exported (9.00, 9.00, 9.50)" in lines[0]
    )
    assert "edge: case a, lesion 2" in lines[1] and "several lesions: case a, lesion 3" in lines[2]


def test_hostile_ids_stay_text(tmp_path):
    ids = ["=1+1", "<script>", "../x", "$(x)", "@a\x1b[2J"]
    package = write_package(tmp_path, rows=[nodule(case) for case in ids])
    submission = write_submission(tmp_path / "s", rows=[mark(case, confidence=9) for case in ids])
    assert "\x1b" not in lesionscore(
        "score", package, submission, "--out", tmp_path / "out", "--workbook", "--bootstrap", 0
    )
    assert set(pl.read_csv(tmp_path / "out" / "cases.csv")["case_id"]) == {
        "'=1+1",
        "<script>",
        "../x",
        "$(x)",
        "'@a\x1b[2J",
    }
    cells = [
        row[0]
        for row in openpyxl.load_workbook(tmp_path / "out" / "scores.xlsx")["cases"].iter_rows(
            min_row=2
        )
    ]
    assert {cell.data_type for cell in cells} == {"s"} and "=1+1" in [cell.value for cell in cells]
    assert not any(
        json.dumps(case)[1:-1] in (tmp_path / "out" / "scores.json").read_text() for case in ids
    )


def test_masks_in_the_wrong_folder_are_not_a_score_of_zero(tmp_path):
    submission = write_submission(tmp_path / "s", "masks", maps={"a": {1: [[0, 2, 0, 2, 0, 2]]}})
    assert "put label maps in masks/" in lesionscore("check", submission, status=3)
