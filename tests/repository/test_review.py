"""Label review by workbook, with no server."""

from io import BytesIO

import openpyxl
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from support.commands import lesionscore, new_repository
from support.files import mark, nodule, write_package, write_submission
from support.teams import files_holding

from lesionscore import api
from lesionscore.formats.masks import read_labels
from lesionscore.repository.review.queues import Answer, decision


def answered(root, reviewer, answers, lang="en", status=0):
    """`answers` has the cells from Answer on, by case. Every other row is correct."""
    path = root.parent / f"{reviewer}-{status}.xlsx"
    lesionscore(
        "review", "export", 1, "--reviewer", reviewer, "--out", path, "--lang", lang, cwd=root
    )
    book = openpyxl.load_workbook(path)
    for row in list(book.worksheets[0].rows)[1:]:
        for cell, value in zip(row[5:], answers.get(row[1].value, ["correct"]), strict=False):
            cell.value = value
    book.save(path)
    return lesionscore("review", "import", 1, path, "--reviewer", reviewer, cwd=root, status=status)


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from(["correct", "redraw", "not_a_lesion"]))
    )
)
def test_two_who_agree_always_prevail_and_one_never_decides(given_answers):
    answers = [Answer(item=1, reviewer=name, verdict=verdict) for name, verdict in given_answers]
    last, decided = list(dict(given_answers).values()), decision(answers, 3)
    agreed = [verdict for verdict in last if last.count(verdict) > 1]
    if agreed:
        assert decided.verdict == agreed[0]
    else:
        assert (decided and decided.verdict) == (last[2] if len(last) == 3 else None)


def test_test_labels_go_out_come_back_and_leave_a_departure(tmp_path):
    root = new_repository(tmp_path / "study")
    rows = [nodule(case, density="Solid") for case in ("gone-1", "=kind", "drawn", "extra", "fine")]
    marks = [mark("fine"), mark("extra"), mark("extra", x=60)]
    cases = [{"case_id": row["case_id"]} for row in rows]
    lesionscore("push", write_package(tmp_path, rows=rows, split="test"), cwd=root)
    lesionscore(
        "push", write_submission(tmp_path / "s", rows=marks, cases=cases, set="test"), cwd=root
    )
    lesionscore("run", "--direct", cwd=root)
    new = "review", "new", "lung", "--set", "test", "--reviewer", "甲", "--reviewer", "b"
    assert "nothing to review" in lesionscore(*new, "--from", "fragile", cwd=root, status=2)
    assert "Items: 4" in lesionscore(*new, "--from", "models", "--random", 0, cwd=root)

    said = answered(
        root, "b", {"extra": ["redraw"], "=kind": ["Another attribute", "density", "x"]}, status=3
    )
    assert "not an answer for this item" in said and "not a value of density" in said
    chinese = {
        "gone-1": ["不是病灶"],
        "=kind": ["属性不同", "密度", "钙化"],
        "drawn": ["需要重新勾画"],
    }
    answered(root, "甲", chinese | {"extra": ["漏标的病灶", None, None, 7]}, "zh")
    english = {"gone-1": ["Not a lesion"], "=kind": ["other_attribute", "Density", "calcified"]}
    answered(
        root, "b", english | {"extra": ["A missed lesion", None, None, 8, *[None] * 3, "as gone-1"]}
    )
    said = lesionscore(
        "review", "import", 1, tmp_path / "b-0.xlsx", "--reviewer", "甲", cwd=root, status=3
    )
    assert "another reviewer" in said
    lesionscore("review", "assign", 1, *(f"--reviewer={name}" for name in "甲bc"), cwd=root)
    assert "workbook: 1." in answered(root, "c", {"drawn": ["To be redrawn"]})

    said = lesionscore("review", "draft", 1, "--out", tmp_path / "next", cwd=root)
    assert all(
        word in said for word in ("Removed", "Added", "Attribute changed", "has to be drawn")
    )
    draft = tmp_path / "next" / "t1-lung_rules-v1_labels-v2"
    lesions = api.seal(draft).lesions.sort("case_id", "x")
    assert lesions.select("case_id", "x", "diameter_mm", "attribute.density", "primary").rows() == [
        ("=kind", 0, 10, "Calcified", True),
        ("drawn", 0, 10, "Solid", True),
        ("extra", 0, 10, "Solid", True),
        ("extra", 60, 7.5, None, False),
        ("fine", 0, 10, "Solid", True),
    ]
    lesionscore("push", draft, cwd=root)
    lesionscore("run", "--direct", cwd=root)
    report = root / "reports" / "shareable" / "t1-lung" / "test" / "team" / "model" / "report.html"
    assert "after a model was scored on them" in report.read_text()
    assert "closed" in lesionscore(
        "review", "import", 1, tmp_path / "c-0.xlsx", "--reviewer", "c", cwd=root, status=2
    )

    assert files_holding("gone-1", root / "site")
    lesionscore("erase", "--case", "gone-1", "--reason", "consent", "--yes", cwd=root)
    assert not files_holding("gone-1", root / "site")
    review = api.Repository(root).reviews.get(1)
    assert len(review.items) == len(review.answers) == 3


def test_readers_who_disagree_on_a_mask(tmp_path):
    blocks = [[2, 12, 2, 12, 2, 12]], [[20, 30, 20, 30, 2, 10]]
    rows = [{"blocks": own} for own in blocks]
    package = write_package(tmp_path, "kidney", rows, sealed=False)
    for name, count in (("one", 2), ("two", 1)):
        reader = write_package(
            tmp_path / name, "kidney", [{"blocks": own} for own in blocks[:count]], sealed=False
        )
        (reader / "package.yaml").unlink()
        (package / "readers").mkdir(exist_ok=True)
        reader.rename(package / "readers" / name)
    api.seal(package)
    repository = api.Repository(new_repository(tmp_path / "study"))
    repository.push(package)
    review = repository.reviews.new("kidney", source="readers", reviewers=["a"])
    assert {item.lesion_id: item.is_random for item in review.items} == {"1": True, "2": False}
    (item,) = (item for item in review.items if not item.is_random)
    repository.reviews.answer(1, item.number, "a", {"answer": "not_a_lesion"})
    draft, _ = repository.reviews.draft(1, tmp_path / "next")
    assert api.seal(draft).lesions.select(pl.col("lesion_id")).item() == "1"
    assert list(read_labels(draft / "masks" / "a.nii.gz").masks) == [1]


def test_sizes_that_differ_go_to_a_third():
    answers = [
        Answer(item=1, reviewer=name, verdict="missed_lesion", place=[0, 0, 0], diameter=size)
        for name, size in (("a", 6), ("b", 30), ("c", 8))
    ]
    assert decision(answers[:2], 3) is None
    assert decision(answers, 3).diameter == 8


def test_two_queues_share_no_item_and_one_draft(tmp_path):
    repository = api.Repository(new_repository(tmp_path / "study"))
    repository.push(write_package(tmp_path, rows=[nodule(case) for case in "abc"]))
    cases = [{"case_id": case} for case in "abc"]
    repository.push(write_submission(tmp_path / "s", rows=[mark("c")], cases=cases))
    for queue in (1, 2):
        repository.reviews.new("lung", source="models", reviewers=["r"], most=1, random_share=0)
        repository.reviews.answer(queue, 1, "r", {"answer": "not_a_lesion"})
    draft, _ = repository.reviews.draft(1, tmp_path / "next")
    assert api.seal(draft).lesions["case_id"].to_list() == ["c"]


def test_a_workbook_gives_the_pixel_of_a_picture(tmp_path):
    repository = api.Repository(new_repository(tmp_path / "study"))
    box = {"x_min": 130, "x_max": 150, "y_min": 150, "y_max": 170, "finding": "Nodule"}
    cases = [{"case_id": "a", "spacing_x": 0.5, "spacing_y": 0.5}]
    repository.push(write_package(tmp_path, "chest_xray", [box], cases=cases, units="px"))
    repository.push(write_submission(tmp_path / "s", "chest_xray", cases=[{"case_id": "a"}]))
    repository.reviews.new("chest_xray", source="models", reviewers=["r"])
    sheet = openpyxl.load_workbook(BytesIO(repository.reviews.workbook(1, "r"))).worksheets[0]
    assert sheet["D2"].value == "x 70.0, y 80.0 mm (x 140.0, y 160.0 px)"
