"""Label review by workbook, with no server."""

import pytest
from support.commands import lesionscore
from support.files import mark, nodule, write_package
from support.reviewing import Book, numbers, queued
from support.teams import files_holding

from lesionscore import api
from lesionscore.errors import Rejected

LABELS = {"density": "Solid", "malignant": True, "signs": ["Cavity"], "t_stage": 1}


@pytest.mark.slow
def test_what_people_type_reaches_test_labels_and_leaves_a_departure(tmp_path):
    rows = [nodule(case, **LABELS) for case in ("gone-1", "=kind", "benign", "extra", "fine")]
    package = write_package(tmp_path, rows=rows, split="test")
    repository = queued(
        tmp_path, package, [mark("fine"), mark("extra"), mark("extra", x=60)], "甲b"
    )
    root, reviews = repository.root, repository.reviews
    lesionscore("run", "--direct", cwd=root)

    def imported(book, reviewer, status=0):
        path = book.save(tmp_path / "复核.xlsx")
        return lesionscore(
            "review", "import", 1, path, "--reviewer", reviewer, cwd=root, status=status
        )

    book = Book(reviews, 1, "甲", "zh")
    malignant, signs, stage = (book.titles[at] for at in (-5, -3, -2))
    offered = {rule.formula1 for rule in book.sheet.data_validations.dataValidation}
    assert '"不是病灶,漏标的病灶"' in offered and not any("勾画" in each for each in offered)
    book.fill("gone-1", {"答案": "不是病灶"}).fill("benign", {malignant: "良性"})
    book.fill("=kind", {"答案": "需要更正", signs: "分叶、毛刺", stage: "T2", "直径": "1.2cm"})
    book.fill("extra", {"答案": "漏标的病灶", "直径": "7mm"})
    book.add({"病例": "benign", "直径": "6 毫米", "x": 40, "y": 0, "z": "０"})
    said = imported(book.add({book.titles[0]: "签名：王医生", "病例": "2027.1.2"}), "甲")
    assert "Row 7 is not used" in said and "workbook: 5." in said
    assert "another reviewer" in imported(book, "b", status=3)

    book = Book(reviews, 1, "b")
    book.fill("gone-1", {"Answer": "Not a lesion", "Comment": "as gone-1"})
    book.fill("benign", {"Answer": "To be corrected", "Malignancy": "Benign", "T stage": None})
    book.fill("=kind", {"Signs": "spiculation, lobulation", "T stage": 2, "Diameter": 13})
    book.fill("extra", {"Answer": "A missed lesion", "Diameter": 8})
    imported(book.add({"Case": "benign", "Diameter": 6, "x": 41, "y": 0, "z": 0}), "b")

    said = lesionscore("review", "draft", 1, "--out", tmp_path / "next", cwd=root)
    assert all(word in said for word in ("Removed", "Added", "Corrected"))
    draft = tmp_path / "next" / "t1-lung_rules-v1_labels-v2"
    lesions = api.seal(draft).lesions.sort("case_id", "x")
    shown = (
        "case_id",
        "x",
        "diameter_mm",
        "attribute.t_stage",
        "attribute.signs.Lobulation",
        "primary",
    )
    assert lesions.select(shown).rows() == [
        ("=kind", 0, 12, "2", True, True),
        ("benign", 0, 10, None, False, True),
        ("benign", 40, 6, None, None, False),
        ("extra", 0, 10, "1", False, True),
        ("extra", 60, 7, None, None, False),
        ("fine", 0, 10, "1", False, True),
    ]
    pairs = api.agreement(draft, bootstrap=0)
    assert {(each.first, each.counts["both"]) for each in pairs} == {("甲", 5), ("b", 5)}
    assert all(each.saw_the_labels for each in pairs)
    lesionscore("push", draft, cwd=root)
    lesionscore("run", "--direct", cwd=root)
    report = root / "reports" / "shareable" / "t1-lung" / "test" / "team" / "model" / "report.html"
    assert "after a model was scored on them" in report.read_text()
    assert "closed" in imported(book, "b", status=2)

    assert files_holding("gone-1", root / "site")
    lesionscore("erase", "--case", "gone-1", "--reason", "consent", "--yes", cwd=root)
    assert not files_holding("gone-1", root / "site")
    assert len(reviews.get(1).items) == 4


def test_every_fault_is_named_and_an_old_workbook_undoes_nothing(tmp_path):
    rows = [nodule(case, **LABELS) for case in "abcd"]
    reviews = queued(tmp_path, write_package(tmp_path, rows=rows)).reviews
    book = Book(reviews, 1, "r").fill("a", {"Answer": "Correct", "Density": "Calcified"})
    book.fill("b", {"Diameter": 1200}).fill("c", {"Malignancy": "Benign", "T stage": "T3"})
    with pytest.raises(Rejected) as refused:
        reviews.read_workbook(1, "r", book.fill("d", {"Signs": "x"}).save(tmp_path / "bad.xlsx"))
    assert len({each.row for each in refused.value.problems}) == 4
    assert not any(item.history for item in reviews.get(1).items)

    def read(path):
        notes = []
        return reviews.read_workbook(1, "r", path, notes.append), " ".join(notes)

    book = Book(reviews, 1, "r").fill("a", {"Diameter": 20}).fill("b", {"Diameter": 20})
    first = book.save(tmp_path / "first.xlsx")
    reviews.answer(1, numbers(reviews)["b", "2"], "r", {"answer": "correct"})
    count, said = read(first)
    assert count == 1 and "answered after" in said and "have no answer" in said
    assert read(book.fill("a", {"Diameter": 30}).save(tmp_path / "second.xlsx"))[0] == 1
    count, said = read(first)
    assert count == 0 and "a later copy" in said
    assert [each.finding.outline.diameter for each in reviews.changes(reviews.get(1))] == [30]
