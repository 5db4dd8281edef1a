"""Label review by workbook, with no server."""

from io import BytesIO

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.commands import lesionscore, new_repository
from support.files import mark, nodule, painted, write_image, write_package, write_submission
from support.teams import files_holding

from lesionscore import api
from lesionscore.errors import Unusable
from lesionscore.formats.masks import read_labels
from lesionscore.review.queues import Answer, decision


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
    last, decided = list(dict(given_answers).values()), decision(answers, "abc")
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
    assert decision(answers[:2], "abc") is None
    assert decision(answers, "abc").diameter == 8


def test_a_reviewer_who_was_taken_off_does_not_decide_alone():
    answers = [Answer(item=1, reviewer="li", verdict="not_a_lesion")]
    assert decision(answers, ["li"]) and not decision(answers, ["wang"])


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


def queued(tmp_path, track, rows, marks=(), cases=({"case_id": "a"},), split="validation"):
    """A queue of what one model misses or marks, for one reviewer."""
    repository = api.Repository(new_repository(tmp_path / "study"))
    repository.push(write_package(tmp_path, track, rows, cases=list(cases), split=split))
    named = [{"case_id": case["case_id"]} for case in cases]
    repository.push(write_submission(tmp_path / "s", track, list(marks), cases=named, set=split))
    reviews = repository.reviews
    reviews.new(track, set_name=split, source="models", reviewers=["r"], random_share=0)
    return reviews, {(item.case_id, item.lesion_id): item.number for item in reviews.get(1).items}


def test_a_missed_lesion_needs_a_whole_place_outside_the_labelled_ones(tmp_path):
    cases = [{"case_id": "a", "positive": "true"}, {"case_id": "b", "positive": "true"}]
    reviews, items = queued(tmp_path, "lung", [nodule("a"), nodule("b")], cases=cases)
    missed = {"answer": "missed_lesion", "diameter": "6", "y": "0"}
    with pytest.raises(Unusable, match="x, y and z"):
        reviews.answer(1, items["a", "1"], "r", missed | {"x": "40"})
    with pytest.raises(Unusable, match="labelled already"):
        reviews.answer(1, items["a", "1"], "r", missed | {"x": "4", "z": "0"})

    book = openpyxl.load_workbook(BytesIO(reviews.workbook(1, "r")))
    book.worksheets[0].append([None, "a note below the rows"])
    book.save(tmp_path / "noted.xlsx")
    assert reviews.read_workbook(1, "r", tmp_path / "noted.xlsx") == 0

    reviews.answer(1, items["a", "1"], "r", missed | {"x": "6", "z": "0"})
    reviews.answer(1, items["b", "2"], "r", {"answer": "not_a_lesion"})
    _, changes = reviews.draft(1, tmp_path / "next")
    actions = {(change.item.case_id, change.action) for change in changes}
    assert actions == {("a", "added"), ("b", "removed"), ("b", "to_check")}


def test_a_small_finding_in_a_large_one_is_kept_and_a_models_box_is_no_test_label(tmp_path):
    def box(x, **more):
        return {"x_min": x, "x_max": x + 20, "y_min": 0, "y_max": 20, "finding": "Nodule", **more}

    rows, marks = [box(0), box(30)], [box(300, confidence=0.9)]
    reviews, items = queued(tmp_path, "chest_xray", rows, marks, split="test")
    for lesion, value, size in (
        ("1", "Consolidation", "100"),
        ("2", "Nodule", "8"),
        (None, "Nodule", ""),
    ):
        typed = {"answer": "missed_lesion", "x": "150", "y": "150", "diameter": size}
        reviews.answer(1, items["a", lesion], "r", typed | {"value": value})
    actions = {change.item.lesion_id: change.action for change in reviews.changes(reviews.get(1))}
    assert actions == {"1": "added", "2": "added", None: "to_draw"}


def test_a_package_of_masks_gets_no_point_and_loses_a_removed_lesions_file(tmp_path):
    package = write_package(tmp_path, "lung", [{"case_id": "a"}], sealed=False)
    lines = ["case_id,lesion_id,status,mask"]
    for number, x in ((1, 2), (2, 20)):
        voxels = painted((32, 32, 16), [(1, [[x, x + 6, 2, 8, 2, 8]])])
        write_image(package / "masks" / f"own-{number}.nii.gz", voxels)
        lines.append(f"a,{number},reviewed,masks/own-{number}.nii.gz")
    (package / "lesions.json").unlink()
    (package / "lesions.csv").write_text("\n".join(lines))
    api.seal(package)
    repository = api.Repository(new_repository(tmp_path / "study"))
    repository.push(package)
    repository.push(write_submission(tmp_path / "s", cases=[{"case_id": "a"}]))
    review = repository.reviews.new("lung", source="models", reviewers=["r"])
    missed = {"answer": "missed_lesion", "x": "50", "y": "0", "z": "0", "diameter": "6"}
    for item in review.items:
        typed = missed if item.lesion_id == "1" else {"answer": "not_a_lesion"}
        repository.reviews.answer(1, item.number, "r", typed)
    draft, changes = repository.reviews.draft(1, tmp_path / "next")
    assert {change.action for change in changes} == {"to_draw", "removed"}
    assert api.seal(draft).lesions["lesion_id"].to_list() == ["1"]


def test_a_missed_lesion_goes_back_into_pixels_and_must_lie_in_the_image(tmp_path):
    repository = api.Repository(new_repository(tmp_path / "study"))
    box = {"x_min": 130, "x_max": 150, "y_min": 150, "y_max": 170, "finding": "Nodule"}
    cases = [{"case_id": "a", "spacing_x": 0.5, "spacing_y": 0.25}]
    repository.push(write_package(tmp_path, "chest_xray", [box], cases=cases, units="px"))
    repository.push(write_submission(tmp_path / "s", "chest_xray", cases=[{"case_id": "a"}]))
    images = repository.root / "images" / "chest_xray" / "validation"
    images.mkdir(parents=True)
    Image.new("L", (200, 200)).save(images / "a.png")
    reviews = repository.reviews
    reviews.new("chest_xray", source="models", reviewers=["r"])
    sheet = openpyxl.load_workbook(BytesIO(reviews.workbook(1, "r"))).worksheets[0]
    assert sheet["D2"].value == "x 70.0, y 40.0 mm (x 140.0, y 160.0 px)"

    missed = {"answer": "missed_lesion", "y": "20", "diameter": "10", "value": "Mass"}
    with pytest.raises(Unusable, match="outside the case's image"):
        reviews.answer(1, 1, "r", missed | {"x": "110"})
    reviews.answer(1, 1, "r", missed | {"x": "30"})
    draft, _ = reviews.draft(1, tmp_path / "next")
    in_mm = api.seal(draft).lesions.sort("x_min").select("x_min", "x_max", "y_min", "y_max")
    assert in_mm.row(0) == (25, 35, 15, 25)
