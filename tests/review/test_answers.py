"""From answers to labels."""

import pytest
from PIL import Image
from support.files import mark, nodule, write_package
from support.reviewing import Book, ball, numbers, page_of, pushed_draft, queued, send

from lesionscore import api
from lesionscore.errors import NotFound, Unusable, WrongUsage
from lesionscore.repository.storage.entries import PackagePushed
from lesionscore.repository.syncing.checkout import Checkout


def test_a_nodule_that_both_marked_reaches_the_third_and_the_labels(tmp_path):
    repository = queued(tmp_path, write_package(tmp_path, rows=[nodule("a")]), reviewers="abc")
    reviews = repository.reviews
    for reviewer, marks in (("a", [ball(50, 5), ball(90, 8)]), ("b", [ball(51, 7)])):
        page = page_of(reviews, 1, 1, reviewer)
        assert len(page["cards"]) == 1  # the second does not see what the first has found
        page["cards"][0]["finding"] = {"exists": True}
        send(
            reviews,
            1,
            1,
            reviewer,
            page | {"cards": page["cards"] + [{"finding": it} for it in marks]},
        )
    assert reviews.get(1).open_for("b") == []

    page = page_of(reviews, 1, 1, "c")
    _, both, one = page["cards"]
    assert (both["disputed"], one["disputed"]) == ("its size or place", "whether there is a lesion")
    assert (both["agreed"], one["agreed"]) == ("A missed lesion", "")
    assert both["finding"] is None and "outline" not in both
    both["finding"] = one["finding"] = {"exists": False}
    send(reviews, 1, 1, "c", page)
    with pytest.raises(WrongUsage, match="has changed"):
        send(reviews, 1, 1, "c", page | {"cards": [one | {"finding": ball(90, 8)}]})
    package = pushed_draft(repository, tmp_path / "next")
    second = reviews.reader_name(reviews.get(1), "b")
    assert package.lesions.select("x", "diameter_mm").rows() == [(0, 10), (50, 5)]
    assert (package.root / "readers" / second / "lesions.csv").read_text().count("51,0,0,7") == 1


def test_answers_add_up_and_meet_the_gates(tmp_path):
    stage = {"malignant": True, "t_stage": 1}
    rows = [nodule("a", primary=True, **stage), nodule("a", 30), nodule("b", **stage)]
    cases = [{"case_id": case, "positive": "true"} for case in "ab"]
    reviews = queued(tmp_path, write_package(tmp_path, rows=rows, cases=cases)).reviews
    items = numbers(reviews)
    missed = {"answer": "missed_lesion", "diameter": "6", "y": "0", "z": "0"}
    for typed, said in (
        (missed | {"x": "60", "z": ""}, "not whole"),
        (missed | {"x": "33"}, "labelled already"),
        (missed | {"x": "60", "diameter": "1200"}, "cannot measure"),
        (missed | {"x": "60", "malignant": "no", "t_stage": "2"}, "does not apply"),
        ({"answer": "changed", "x": "30", "y": "0", "z": "0"}, "labelled already"),
    ):
        with pytest.raises(Unusable, match=said):
            reviews.answer(1, items["a", "1"], "r", typed)
    for typed in (
        {"answer": "other_attribute", "attribute": "density", "value": "Calcified"},
        {"answer": "changed", "diameter": "12"},
        missed | {"x": "60"},
        missed | {"x": "90"},
    ):
        reviews.answer(1, items["a", "1"], "r", typed)
    page = page_of(reviews, 1, items["a", "1"], "r")
    assert (
        page["cards"][0]["finding"]["values"] == {"density": "Calcified"}
        and len(page["cards"]) == 4
    )
    page["cards"][0]["finding"] = {"exists": False}
    with pytest.raises(Unusable, match="one primary"):
        send(reviews, 1, items["a", "1"], "r", page)
    page["cards"][3]["finding"]["is_primary"] = True
    send(reviews, 1, items["a", "1"], "r", page)
    reviews.answer(1, items["b", "3"], "r", {"answer": "not_a_lesion"})
    draft, changes = reviews.draft(1, tmp_path / "next")
    assert [each.item.case_id for each in changes if each.action == "to_check"] == ["b"]
    assert api.seal(draft).lesions.select("x", "primary").rows() == [
        (30, False),
        (60, False),
        (90, True),
    ]


def test_two_queues_share_a_nodule_and_what_is_confirmed_stays_so(tmp_path):
    rows = [nodule("a", x) for x in (0, 30, 120)]
    repository = queued(tmp_path, write_package(tmp_path, rows=rows), [mark("a", 120)], most=1)
    reviews = repository.reviews
    reviews.new("lung", source="models", reviewers=["s"], random_share=0)
    for queue, reviewer, x in ((1, "r", 60), (2, "s", 62)):
        typed = {"answer": "missed_lesion", "x": x, "y": 0, "z": 0, "diameter": 6}
        reviews.answer(queue, 1, reviewer, typed)
    reviews.assign(1, ["r", "t"])
    assert reviews.get(1).undecided == []
    reviews.delete(1)
    with pytest.raises(NotFound):
        reviews.get(1)
    assert pushed_draft(repository, tmp_path / "next", 2).lesions["x"].to_list() == [0, 30, 120, 62]
    assert not reviews.is_open(reviews.get(2))
    again = reviews.new("lung", source="models", reviewers=["s"])
    assert len([item for item in again.items if not item.is_random]) == 1  # the deleted queue's


def test_a_label_that_someone_else_changes_is_asked_again(tmp_path):
    repository = queued(tmp_path, write_package(tmp_path, rows=[nodule("a"), nodule("b")]))
    reviews, old = repository.reviews, Book(repository.reviews, 1, "r")
    for number in (1, 2):
        reviews.answer(1, number, "r", {"answer": "changed", "diameter": 20})
    rows = [nodule("b", diameter=14), nodule("a")]
    repository.push(write_package(tmp_path, rows=rows, labels="v2"))
    review = reviews.get(1)
    assert [item.case_id for item in review.open_for("r")] == ["b"]
    path = old.fill("b", {"Answer": "Not a lesion"}).save(tmp_path / "old.xlsx")
    with pytest.warns(UserWarning, match="has changed since|no answer"):
        assert reviews.read_workbook(1, "r", path) == 0
    assert pushed_draft(repository, tmp_path / "next").lesions["diameter_mm"].to_list() == [14, 20]


def test_boxes_go_back_into_pixels_and_a_models_box_is_no_test_label(tmp_path):
    box = {"x_min": 130, "x_max": 150, "y_min": 150, "y_max": 170, "finding": "Nodule"}
    cases = [{"case_id": "a", "spacing_x": 0.5, "spacing_y": 0.25}]
    package = write_package(tmp_path, "chest_xray", [box], cases=cases, units="px", split="test")
    repository = queued(
        tmp_path, package, [box | {"x_min": 80, "x_max": 90, "y_min": 1, "y_max": 9}]
    )
    images = repository.root / "images" / "chest_xray" / "test"
    images.mkdir(parents=True)
    Image.new("L", (200, 200)).save(images / "a.png")
    reviews = repository.reviews
    items = numbers(reviews)
    places = [row["Where"].value for row in Book(reviews, 1, "r").rows]
    assert "x 70.0, y 40.0 mm (x 140.0, y 160.0 px); 10.0 × 5.0 mm" in places

    missed = {"answer": "missed_lesion", "y": "20"}
    with pytest.raises(Unusable, match="outside the case's image"):
        reviews.answer(1, items["a", "1"], "r", missed | {"x": 110, "diameter": 9, "value": "Mass"})
    for size, finding in ((30, "Mass"), (4, "Nodule")):
        reviews.answer(
            1, items["a", "1"], "r", missed | {"x": 30, "diameter": size, "value": finding}
        )
    reviews.answer(1, items["a", None], "r", {"answer": "missed_lesion", "value": "Nodule"})
    draft, changes = reviews.draft(1, tmp_path / "next")
    assert sorted(each.action for each in changes) == ["added", "added", "to_draw"]
    in_mm = api.seal(draft).lesions.sort("x_min").select("x_min", "x_max", "y_min", "y_max")
    assert in_mm.rows()[:2] == [(15, 45, 5, 35), (28, 32, 18, 22)]


def test_a_chinese_table_stays_chinese_and_differs_only_in_the_changed_rows(tmp_path):
    package = write_package(tmp_path, rows=[nodule("a"), nodule("b")], sealed=False)
    (package / "lesions.json").unlink()
    lines = [
        "case_id,lesion_id,status,x,y,z,diameter_mm,primary,malignant,signs",
        "a,1,已审核,0.0,0,0,10.50,是,恶性,空洞",
        "b,1,已审核,0.0,0,0,10.50,是,恶性,空洞",
    ]
    (package / "lesions.csv").write_text("\n".join(lines))
    api.seal(package)
    repository = queued(tmp_path, package)
    reviews = repository.reviews
    items = numbers(reviews)
    reviews.answer(1, items["a", "1"], "r", {"malignant": "benign", "signs": "Cavity;HaloSign"})
    missed = {"answer": "missed_lesion", "x": 50, "y": 0, "z": 0, "diameter": 6}
    reviews.answer(1, items["b", "1"], "r", missed)
    new = (pushed_draft(repository, tmp_path / "next").root / "lesions.csv").read_text().split()
    assert new[:3] == [lines[0], "a,1,已审核,0.0,0,0,10.50,是,良性,空洞、晕征", lines[2]]
    assert new[3].endswith("已审核,50,0,0,6,,,")
    assert Checkout(repository.root).ledger.find(PackagePushed)[-1].reason == "Label review"


def test_a_third_is_not_recorded_against_what_they_were_not_asked(tmp_path):
    package = write_package(tmp_path, rows=[nodule("a", density="Solid", signs=["Cavity"])])
    repository = queued(tmp_path, package, reviewers="abc")
    for reviewer, typed in (
        ("a", {"density": "Calcified", "signs": "Cavity"}),
        ("b", {"density": "Calcified", "signs": "Cavity;HaloSign"}),
        ("c", {"signs": "Cavity;HaloSign"}),
    ):
        repository.reviews.answer(1, 1, reviewer, typed)
    pairs = api.agreement(pushed_draft(repository, tmp_path / "next").root, bootstrap=0)
    assert {each.metrics["density_agreement"].value for each in pairs} == {1}
    assert sorted(each.metrics["signs_agreement"].value for each in pairs) == [0] * 4 + [1] * 2
