"""A changed table differs from the old one only in the changed rows."""

import json

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lesionscore.formats.table_edits import Edits, edit_table
from lesionscore.formats.table_files import read_table

ROWS = [{"Case ID": f"00{at}", "X": at + 0.5, "备注": "甲, 乙"} for at in range(5)]


def written(path, encoding):
    if path.suffix == ".json":
        path.write_text(json.dumps(ROWS))
    elif path.suffix == ".parquet":
        pl.DataFrame(ROWS).write_parquet(path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in (["标注"], list(ROWS[0]), *(list(row.values()) for row in ROWS), ["共5例"]):
            book.active.append(row)
        book.save(path)
    else:
        lines = [f'"{row["Case ID"]}"; {at},50;"甲, 乙"' for at, row in enumerate(ROWS)]
        path.write_bytes("\r\n".join(["标注", "Case ID;X;备注", *lines, "共5例"]).encode(encoding))


@pytest.mark.parametrize("name", ["t.csv", "t.json", "t.parquet", "t.xlsx"])
@settings(max_examples=10, deadline=None)
@given(st.lists(st.sampled_from(["keep", "change", "remove"]), min_size=5, max_size=5))
def test_only_the_edited_rows_differ(tmp_path_factory, name, fates):
    path = tmp_path_factory.mktemp("edits[1]") / name
    encoding = "gbk" if name == "t.csv" else None
    written(path, encoding)
    before, old = read_table(path, ["case_id"], encoding).frame.rows(), path.read_bytes()
    edits = Edits(added=[{"case_id": "007", "x": 9.25, "primary": True}])
    for row, fate in zip(before, fates, strict=True):
        edits.changed |= {row[0]: {"x": 7.75}} if fate == "change" else {}
        edits.removed |= {row[0]} if fate == "remove" else set()
    edit_table(path, edits, encoding)

    point = "," if name == "t.csv" else "."
    wanted = [
        (case, x if fate == "keep" else f"7{point}75", note, "")
        for (_, case, x, note), fate in zip(before, fates, strict=True)
        if fate != "remove"
    ]
    after = read_table(path, ["case_id"], encoding).frame.fill_null("").rows()
    assert [row[1:] for row in after] == [*wanted, ("007", f"9{point}25", "", "true")]
    if name == "t.csv":
        gone = set(old.splitlines()) - set(path.read_bytes().splitlines())
        assert len(gone) == 1 + len(fates) - fates.count("keep")
