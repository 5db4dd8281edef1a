"""What a sender is asked, what is remembered, and what a preview shows."""

import numpy as np
import pytest
from PIL import Image
from support import kinds
from support.commands import new_repository
from support.files import mark, nodule, painted, write_image, write_package, write_submission
from support.server import Server
from support.teams import files_holding

from lesionscore import api
from lesionscore.errors import Rejected, WrongUsage
from lesionscore.formats import records
from lesionscore.hosting import checking, storing
from lesionscore.hosting.upload_record import Options
from lesionscore.repository.storage.entries import Rejection
from lesionscore.repository.syncing.checkout import Checkout

pytestmark = pytest.mark.needs_whole_product
PLACES = {f"c{number:02}": 30 + 9 * number for number in range(12)}


@pytest.fixture
def server(tmp_path):
    return Server(new_repository(tmp_path / "study"))


def with_nodules(server, folder, split="validation"):
    rows = [nodule(f"{split}-{case}", x + len(split), y=50) for case, x in PLACES.items()]
    server.repository.push(write_package(folder / split, rows=rows, split=split))


def in_ras(folder, split="validation"):
    rows = [(f"{split}-{case}", -x - len(split), -50, 0, 0.9) for case, x in PLACES.items()]
    return kinds.lines(folder / f"{split}.csv", "检查号,x,y,z,概率", rows)


def test_nothing_is_stored_before_its_sender_agrees_and_the_test_set_is_read_alike(
    server, tmp_path
):
    with_nodules(server, tmp_path)
    with_nodules(server, tmp_path, "test")
    head = Checkout(server.root).head
    upload = server.previewed("team", in_ras(tmp_path), "lung", model="m")
    assert upload.state == "unclear"
    with pytest.raises(WrongUsage, match="one of its choices"):
        server.uploads.answer(upload.id, {"coordinates": "other"})
    assert server.answered(upload, {"coordinates": "lps"}).state == "unclear"
    upload = server.answered(upload, {"coordinates": "ras"})
    assert upload.state == "confirm" and Checkout(server.root).head == head
    assert server.agreed(upload).state == "queued"

    hidden = server.previewed("team", in_ras(tmp_path, "test"), "lung", "test", model="m")
    assert {each.id for each in hidden.questions if each.is_remembered} >= {"coordinates"}
    assert hidden.early_score is None and server.scored(server.agreed(hidden)).state == "scored"
    assert server.repository.result("test/team/m").counts["tp"] == len(PLACES)
    recorded = server.repository.result("validation/team/m").summary
    assert upload.early_score.figure == recorded.metrics[upload.early_score.metric]


@pytest.mark.parametrize(
    ("header", "answers", "said"),
    [
        ("检查号,x,y,z,直径(cm)", {}, "is not in mm"),
        ("检查号,x,y,z,直径", {"column:检查号": "-"}, "which one has the cases' ids"),
        ("检查号,x,y,z,直径", {"column:直径": "case_id"}, "have one meaning"),
    ],
)
def test_a_doubtful_column_is_never_read(server, tmp_path, header, answers, said):
    table = kinds.lines(
        tmp_path / "t.csv", header, [(case, x, 0, 0, 1) for case, x in PLACES.items()]
    )
    upload = server.answered(
        server.previewed("boss", table, "lung"), {"coordinates": "lps"} | answers
    )
    assert upload.state in ("unclear", "rejected") and said in upload.message
    assert upload.has_files


def test_a_versions_reason_does_not_let_test_cases_into_validation(server, tmp_path):
    with_nodules(server, tmp_path, "test")
    rows = [(f"test-{case}", x + 20, 9, 0, 8) for case, x in PLACES.items()]
    table = kinds.lines(tmp_path / "t.csv", "case_id,x,y,z,diameter_mm", rows)
    upload = server.previewed("boss", table, "lung", reason="a new version")
    upload = server.answered(upload, {"coordinates": "lps"})
    assert upload.state == "unclear" and "in the test set too" in upload.problems[0].cause
    assert server.answered(upload, {"vouch": "yes"}).state == "confirm"


def test_a_preview_of_labels_never_replaces_a_version_that_it_has_not_shown(server, tmp_path):
    def previewed(name, x):
        table = kinds.lines(tmp_path / name, "case_id,x,y,z,diameter_mm", [("a", x, 0, 0, 8)])
        upload = server.previewed("boss", table, "lung", reason="why")
        return server.answered(upload, {"coordinates": "lps"})

    server.agreed(previewed("first.csv", 1))
    second, third = previewed("second.csv", 2), previewed("third.csv", 3)
    assert [each.change for each in server.hosting.preview_of(second).changes] == ["lesions"]
    assert "labels-v2" in server.agreed(second).title
    late = server.agreed(third)
    assert late.state == "rejected"
    assert "labels-v3" in server.agreed(server.answered(late)).title


@pytest.mark.parametrize("track", ["masks", "kidney"])
def test_a_teams_preview_of_a_test_set_owes_nothing_to_its_labels(tmp_path, track):
    """Law 7."""
    sides = kinds.seeded_sides(3)
    marks = kinds.masks(sides[1], tmp_path / "预测")
    seen = []
    for world, labels in enumerate((sides[0], kinds.seeded_sides(4)[0])):
        server = Server(new_repository(tmp_path / str(world)))
        folder = kinds.masks(labels, tmp_path / f"标注{world}")
        server.repository.push(folder, track=track, reviewed=True, set_name="test")
        upload = server.previewed("team", marks, track, "test", model="m")
        preview = server.hosting.preview_of(upload)
        assert preview.drawing.rows and not preview.drawing.has_reference
        told = (
            upload.notes,
            upload.problems,
            upload.about_look,
            upload.questions,
            upload.early_score,
        )
        seen.append(records.encode([preview, told]))
    assert seen[0] == seen[1]


def test_the_gates_answer_while_a_run_has_the_lock(server, tmp_path):
    with_nodules(server, tmp_path)
    wrong = write_submission(tmp_path / "wrong", rows=[mark("nobody")])
    right = write_submission(tmp_path / "right", rows=[mark("validation-c00", 40, y=50)])
    with Checkout(server.root).locked():
        sent = [server.arrived("team", folder) for folder in (wrong, right)]
        for upload in sent:
            checking.check(server.root, server.uploads, upload.id)
        refused, passed = (server.uploads.get(upload.id) for upload in sent)
        assert (refused.state, passed.state, passed.has_passed) == ("rejected", "waiting", True)
        assert passed.early_score and len(server.hosting.setbacks()) == 1
    for _ in range(2):  # as if the worker were killed before it noted that
        with server.uploads.changing(refused.id) as again:
            again.unrecorded = refused.unrecorded
        storing.record_rejections(server.root, server.uploads)
    assert len(Checkout(server.root).ledger.find(Rejection)) == len(server.hosting.setbacks()) == 1
    assert server.checked(passed).state == "queued"


def test_a_submission_is_not_refused_for_labels_that_are_still_on_their_way(server, tmp_path):
    labels = server.arrived("boss", write_package(tmp_path, rows=[nodule("a")]))
    model = server.arrived("team", write_submission(tmp_path / "m", rows=[mark("a")]))
    checking.check(server.root, server.uploads, model.id)
    assert [server.checked(each).state for each in (labels, model)] == ["queued"] * 2


def test_an_erasure_reaches_previews_questions_and_images(server, tmp_path):
    gone = "validation-c00"
    with_nodules(server, tmp_path)
    write_image(tmp_path / "图像" / f"{gone}.nii.gz", kinds.painted([]))
    write_image(tmp_path / "图像" / "validation-c01.nii.gz", kinds.painted([]))
    images = {"images": True, "plain": {"track": "lung"}, "set": "validation"}
    assert server.sent("boss", tmp_path / "图像", **images).state == "kept"
    unclear = server.previewed("team", in_ras(tmp_path), "lung", model="a")
    ready = server.previewed("team", in_ras(tmp_path), "lung", model="b")
    ready = server.answered(ready, {"coordinates": "ras"})
    server.repository.erase(case=gone, reason="asked")
    assert server.uploads.get(unclear.id).state == "cancelled"
    assert server.hosting.preview_of(server.checked(ready)).cases == len(PLACES) - 1
    server.sent("boss", tmp_path / "图像", **images)
    files = [path for path in server.root.rglob("*") if path.is_file()]
    assert not [path for path in files if gone in path.name or gone.encode() in path.read_bytes()]
    assert Checkout(server.root).git("status", "--porcelain") == ""


def test_a_file_in_pieces_arrives_whole_whatever_is_repeated(server):
    random = np.random.default_rng(5)
    upload = server.uploads.begin(server.accounts["team"], "folder", Options())
    files = {f"folder/{at}": random.bytes(size) for at, size in enumerate((0, 1, 50, 999))}
    for name, data in files.items():
        offset = 0
        while True:
            piece = data[offset : offset + int(random.integers(1, 200))]
            for _ in range(random.integers(1, 4)):
                with server.uploads.room_for(upload.id, len(piece)) as partial:
                    partial.write_bytes(piece)
                    server.uploads.keep(upload.id, name, partial, offset, len(data))
            if (offset := offset + len(piece)) >= len(data):
                break
            with pytest.raises(WrongUsage, match="did not arrive whole"):
                server.uploads.send(upload.id)
    upload = server.uploads.send(upload.id)
    assert {name: (server.uploads.folder(upload) / name).read_bytes() for name in files} == files
    assert (upload.files, upload.bytes) == (len(files), sum(map(len, files.values())))


def published(server, upload, answers=None):
    upload = server.answered(upload, answers or {})
    assert server.agreed(upload).state == "queued", (upload.message, upload.problems)
    (package,) = (
        each for each in Checkout(server.root).params.packages if each.set == upload.about.set
    )
    return server.root / package.path


def of_patients(path, patients, x=0):
    rows = [
        (f"{path.stem}{at}", patient, x + 9 * at, 0, 0, 6) for at, patient in enumerate(patients)
    ]
    return kinds.lines(path, "检查号,住院号,x,y,z,长径(mm)", rows)


def test_patients_get_codes_that_still_keep_the_splits_apart(server, tmp_path):
    table = of_patients(tmp_path / "v.csv", ["张三", "ZY1000", "张三", "NA"])
    folder = published(server, server.previewed("boss", table, "lung"), {"coordinates": "lps"})
    assert not files_holding("张三", folder) + files_holding("ZY1000", folder)
    first, second, third, fourth = api.check(folder).cases["patient_id"]
    assert first == third != second and fourth is None

    again = server.previewed(
        "boss", of_patients(tmp_path / "t.csv", ["ZY1000"], 50), "lung", "test"
    )
    assert "its patient is in" in again.problems[0].cause
    cases = [{"case_id": "t", "patient_id": "ZY1000"}]
    with pytest.raises(Rejected, match="its patient is in"):
        server.repository.push(
            write_package(tmp_path, rows=[nodule("t")], cases=cases, split="test")
        )

    bare = kinds.lines(tmp_path / "w.csv", "检查号,x,y,z,直径", [("v0", 1, 0, 0, 6)])
    preview = server.hosting.preview_of(server.answered(server.previewed("boss", bare, "lung"), {}))
    assert (preview.lost_columns, preview.change_counts["removed"]) == (["patient_id"], 3)


def test_no_question_shows_a_row_of_an_erased_case(server, tmp_path):
    table = of_patients(tmp_path / "case.csv", ["欧阳志英", "李四", "王五"])
    published(server, server.previewed("boss", table, "lung"), {"coordinates": "lps"})
    server.repository.erase(case="case0", reason="consent")
    examples = str(server.previewed("boss", table, "lung").questions)
    assert "李四" in examples and "欧阳志英" not in examples and "case0" not in examples


@pytest.mark.parametrize(("role", "least"), [("_min", [10, 20]), ("", [7, 16])])
def test_a_box_may_be_given_by_its_sides(server, tmp_path, role, least):
    table = kinds.lines(
        tmp_path / "t.csv", "检查号,病变名称,x,y,宽,高", [("a", "结节", 10, 20, 6, 8)]
    )
    upload = server.previewed("boss", table, "chest_xray")
    assert {each.suggested for each in upload.questions if each.subject in ("x", "y")} == {""}
    answers = {"column:x": f"x{role}", "column:y": f"y{role}", "coordinates": "lps"}
    lesions = api.check(published(server, upload, answers)).lesions
    box = lesions.select("x_min", "y_min", "x_max", "y_max", "attribute.finding").row(0)
    assert box == (*least, least[0] + 6, least[1] + 8, "Nodule")


def organs(folder, labels, ending=""):
    for case in "abc":
        blocks = [(label, [[4 * at, 4 * at + 3, 0, 4, 0, 4]]) for at, label in enumerate(labels)]
        write_image(folder / f"{case}{ending}.nii.gz", painted((12, 4, 4), blocks))
    return folder


def test_a_swap_is_pointed_out_and_never_reaches_another_model(server, tmp_path):
    published(server, server.previewed("boss", organs(tmp_path / "r", [1, 2, 3]), "masks"))
    swapped = server.previewed("team", organs(tmp_path / "s", [2, 1, 3]), "masks", model="s")
    assert server.hosting.preview_of(swapped).drawing.unmet == ["1", "2"]
    swapped = server.answered(swapped, {"map": "1=2\n2=1"})
    assert swapped.early_score.figure.value == 1 and server.agreed(swapped).state == "queued"

    right = server.previewed("team", organs(tmp_path / "p", [1, 2, 3], "_pred"), "masks", model="p")
    assert right.state == "unclear"
    assert server.answered(right, {}).early_score.figure.value == 1


def test_pictures_that_come_with_yolo_labels_serve_the_teams(server, tmp_path):
    server.repository.task("wrist", geometry="box", units="px", dimensions=2, hit="iou=0.5")
    server.repository.publish_settings()
    for folder, line in (("set/labels", "0 0.5 0.5 0.2 0.2"), ("model", "0 0.5 0.5 0.2 0.2 0.9")):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.txt").write_text(line)
    (tmp_path / "set" / "images").mkdir()
    Image.new("L", (200, 100)).save(tmp_path / "set" / "images" / "a.png")
    published(server, server.previewed("boss", tmp_path / "set", "wrist"))
    upload = server.previewed("team", tmp_path / "model", "wrist", model="m")
    assert upload.early_score.figure.value == 1
