"""Law 2: every row, file, slice and case that was given is used, or is named as not used."""

import random

import numpy as np
import openpyxl
import pytest
import tifffile
from support import kinds

from lesionscore import api
from lesionscore.errors import Rejected
from lesionscore.formats.masks import read_labels
from lesionscore.formats.scans import read_scan
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import ROW

HEADER = ["case_id", "lesion_id", "x", "y", "z", "diameter_mm"]
ODD_IDS = [
    "SD",
    "Mean",
    "sum",
    "total",
    "std",
    "平均",
    "page 3",
    "Note: 1",
    "date:7",
    "n=4",
    "共4例",
]
LINES = [
    ["共4例"],
    ["Exported 2025-01-06"],
    ["导出时间：", "2025-01-06"],
    ["```"],
    ["Mean", "", "1.5"],
]
TASKS = {
    "mask": {"geometry": "mask", "hit": "iou=0.4"},
    "box": {"geometry": "box", "hit": "iou=0.4", "units": "px"},
    "point": {"geometry": "point", "hit": "distance=1"},
}
EVERY_KIND = [(geometry, kind) for geometry, writers in kinds.WRITERS.items() for kind in writers]


def saved(path, rows):
    if path.suffix == ".csv":
        path.write_text("\n".join(",".join(row) for row in rows) + "\n", "utf-8")
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_each_line_of_a_table_is_a_row_or_is_named(tmp_path, suffix):
    for seed in range(60):
        chance = random.Random(seed)
        ids = ["a", "b", *chance.sample(ODD_IDS, chance.randrange(3))]
        data = [[case, "1", "1.5", "2", "3", "10"] for case in ids]
        above = chance.sample([["肺结节 2025"], ["```csv"]], chance.randrange(3))
        units = [["", "", "mm", "mm", "mm", "(mm)"]] * chance.randrange(2)
        rows = [*above, HEADER, *units, *data, *chance.sample(LINES, chance.randrange(3))]
        table = read_table(saved(tmp_path / f"t{suffix}", rows), ["case_id"])
        named = {int(note.facts["row"]) for note in table.notes}
        used = set(table.frame[ROW])
        assert used | named == set(range(1, len(rows) + 1)) - {len(above) + 1}, seed
        assert {rows.index(row) + 1 for row in data} <= used, seed
        assert set(table.frame["case_id"]) <= set(ids), seed


@pytest.mark.parametrize("case", ["SD", "Mean", "sum", "total"])
def test_a_last_case_with_the_name_of_a_summary_is_a_case(tmp_path, case):
    rows = [[name, "1", "0", "0", "0", "10"] for name in ("a", "b", case)]
    reference = saved(tmp_path / "r.csv", [HEADER, *rows])
    marks = saved(tmp_path / "p.csv", [HEADER, *rows[:2]])
    result = api.quick_lesions(reference, marks, hit="radius=1", bootstrap=0)
    assert result.values["sensitivity"] == pytest.approx(2 / 3)
    assert any(case in note for note in result.notes)
    package = api.import_files(reference, track="lung", reviewed=True, out=tmp_path).path
    assert case in api.check(package).cases["case_id"]


def test_a_row_that_may_be_a_summary_is_refused(tmp_path):
    rows = [HEADER, ["a", "1", "0", "0", "0", "10"], ["Mean", "", "0", "0", "0", "10"]]
    with pytest.raises(Rejected, match="row 3: 'Mean' may be a case, or a summary"):
        api.import_files(saved(tmp_path / "r.csv", rows), track="lung", out=tmp_path)


@pytest.mark.needs_whole_product
@pytest.mark.parametrize(("geometry", "kind"), EVERY_KIND)
def test_each_lesion_and_case_of_every_source_is_scored_or_named(tmp_path, geometry, kind):
    reference, prediction = kinds.seeded_sides(3)
    prediction["多余的"] = [kinds.Box(1, 4, 5, 5, 0.5)]
    reference["SD"] = [kinds.Box(1, 4, 5, 5, None)]
    write = kinds.WRITERS[geometry][kind]
    cases = kinds.lines(tmp_path / "cases.csv", "case_id", [[case] for case in reference])
    options = TASKS[geometry] | ({"box_mode": "xyxy"} if kind == "monai" else {})
    labels = write(reference, tmp_path / "r", is_prediction=False)

    def scored(name):
        marks = write(prediction, tmp_path / name, is_prediction=True)
        return api.quick_lesions(labels, marks, cases=cases, bootstrap=0, workers=1, **options)

    if kind != "coco":  # its results name no case
        try:
            said = " ".join(scored("with a stray case").notes)
        except Rejected as rejected:
            said = str(rejected)
        assert "多余的" in said
    del prediction["多余的"]
    counts = scored("p").counts
    assert counts["cases"] == len(reference)
    assert counts["tp"] + counts["fn"] == len(kinds.rows_of(reference))
    assert counts["tp"] + counts["fp"] == len(kinds.rows_of(prediction))


@pytest.mark.parametrize("options", [{"imagej": True, "truncate": True}, {"truncate": True}, {}])
def test_each_slice_of_a_tiff_is_read(tmp_path, options):
    array = np.random.default_rng(1).integers(0, 2, (7, 6, 5), np.uint8)
    axes = {"metadata": {"axes": "ZYX"}}
    tifffile.imwrite(tmp_path / "a.tif", array, photometric="minisblack", **options, **axes)
    assert (read_labels(tmp_path / "a.tif").to_array() == array).all()
    assert (read_scan(tmp_path / "a.tif").values == array).all()


@pytest.mark.parametrize(("name", "x"), [("Total", "60"), ("Mean", "20.0"), ("SD", "26.46")])
def test_a_row_that_sums_up_the_others_is_never_a_case(tmp_path, name, x):
    rows = [
        [case, "1", at, "0", "0", "10"]
        for case, at in (("a", "0"), ("b", "10"), ("c", "50"), (name, x))
    ]
    with pytest.raises(Rejected, match=f"row 5: '{name}' may be a case"):
        api.import_files(saved(tmp_path / "r.csv", [HEADER, *rows]), track="lung", out=tmp_path)
