"""`erase`, `verify` and `clean`."""

import json
import os
import shutil

import openpyxl
import pytest
from support.commands import clone, git, lesionscore, new_repository, scores
from support.competition import LUNG, THYROID
from support.files import mark, nodule, painted, write_image, write_package, write_submission
from support.teams import CASES, files_holding, run, stored_object, two_teams

from lesionscore import api
from lesionscore.inputs.gates.opening import submission_alone
from lesionscore.inputs.redaction import Redaction
from lesionscore.tracks.registry import Rulebook

GONE = CASES[1]


@pytest.mark.slow
def test_a_case_leaves_every_version_and_every_clone(tmp_path):
    site = two_teams(tmp_path)
    boxes = [{"case_id": case, "blocks": [[1, 5 + n, 1, 5, 1, 5]]} for n, case in enumerate(CASES)]
    kidney = (
        write_package(tmp_path, "kidney", boxes),
        write_submission(tmp_path / "k", "kidney", boxes),
    )
    box = {"finding": "Mass", "x_min": 0, "y_min": 0, "x_max": 9, "y_max": 9}
    chest = (
        write_package(tmp_path, "chest_xray", [box]),
        write_submission(tmp_path / "c", "chest_xray", [box]),
    )
    second = write_package(tmp_path, rows=[nodule(case, 1) for case in CASES], labels="v2")
    lesionscore("push", *kidney, *chest, second, cwd=site.manager)
    run(site.manager)
    before = git("rev-parse", "HEAD", cwd=site.manager)
    for root in (site.alpha, site.beta):
        lesionscore("pull", cwd=root)
    lesionscore("report", cwd=site.alpha)
    (left_by_a_kill := tmp_path / "teams/files/md5/00" / ("0" * 30)).parent.mkdir(exist_ok=True)
    left_by_a_kill.write_text(f"case_id\n{GONE}\n")

    erasing = "erase", "--case", GONE, "--yes", "--reason"
    assert "must not hold" in lesionscore(*erasing, f"{GONE} asked", cwd=site.manager, status=2)
    lesionscore(*erasing, "consent withdrawn", cwd=site.manager)
    lesionscore("pull", cwd=site.alpha)
    lesionscore("status", cwd=site.beta)
    fresh = clone(tmp_path, "fresh")
    lesionscore("pull", cwd=fresh)
    places = [tmp_path / name for name in ("teams", "hidden", "manager", "alpha", "beta", "fresh")]
    assert not files_holding(GONE, *places)
    assert GONE not in git("log", "--all", "--patch", cwd=tmp_path / "origin.git")
    mask = (kidney[0] / "masks" / f"{GONE}.nii.gz").read_bytes()
    assert not any(p.is_file() and p.read_bytes() == mask for top in places for p in top.rglob("*"))

    assert "No result changed" in run(fresh)
    for unit in ("t1-lung/validation/beta/model", "t2-kidney/validation/team/model"):
        assert [scores(fresh, unit)["counts"][name] for name in ("cases", "tp", "fp")] == [1, 1, 0]
    said = lesionscore("reproduce", before, cwd=site.manager, status=1)
    assert (
        said.count("consent withdrawn") == 3
        and "chest_xray/validation/team/model: the same" in said
    )
    assert "was erased" in lesionscore("push", second, cwd=site.manager, status=3)
    assert "labels-v1 is current again" in lesionscore("retire", second.name, cwd=site.manager)
    lesionscore("pull", cwd=site.manager)
    assert (
        api.check(site.manager / "data/t1-lung/packages/t1-lung_rules-v1_labels-v1").cases.height
        == 1
    )
    assert "repaired 0" in lesionscore("verify", cwd=site.manager)


@pytest.mark.slow
def test_a_version_leaves_and_the_one_before_stands(tmp_path):
    root = new_repository(tmp_path / "study")
    wrong = write_package(tmp_path, rows=[nodule("a"), nodule("not-ours", 3)], labels="v2")
    model = write_submission(tmp_path / "s", rows=[mark("a")])
    lesionscore("push", write_package(tmp_path, rows=[nodule("a")]), model, wrong, cwd=root)
    run(root)
    found = api.Repository(root).erase(wrong.name, reason="wrong export", dry_run=True)
    assert len(found.folders) == 2 and files_holding("not-ours", root / ".storage")
    lesionscore("erase", wrong.name, "--reason", "wrong export", "--yes", cwd=root)
    assert not files_holding("not-ours", root) and scores(root)["provenance"]["labels"] == "v1"
    assert "No stored version" in lesionscore(
        "erase", "--case", "typo", "--reason", "x", "-y", cwd=root, status=2
    )


def test_redaction_of_each_form_of_file(tmp_path):
    package = write_package(
        tmp_path, rows=[nodule("007"), nodule("0071", 2.5)], sealed=False, encoding="gbk"
    )
    (package / "cases.json").unlink()
    (package / "cases.csv").write_bytes(
        "case_id;城市;spacing_x;spacing_y\n007;南宁;0,5;1\n0071;柳州;0,25;1\n".encode("gbk")
    )
    (package / "readers" / "one").mkdir(parents=True)
    book = openpyxl.Workbook()
    for row in (["case_id", "x"], ["007", 1], ["0071", 2]):
        book.active.append(row)
    book.save(package / "readers/one/lesions.xlsx")
    (package / "notes.txt").write_text("private")
    api.seal(package)
    assert not Redaction(package, "lung").apply({"00"})
    assert Redaction(package, "lung").apply({"007"})
    read = api.check(package)
    assert read.cases.select("case_id", "spacing_x", "by.城市").rows() == [("0071", 0.25, "柳州")]
    assert read.lesions["x"].to_list() == [2.5] and not (package / "notes.txt").exists()
    assert (package / "readers/one/lesions.csv").read_text() == "case_id,x\n0071,2\n"

    for track, document in (("lung", LUNG), ("thyroid", THYROID)):
        for patient, case in (("张三", "gone"), ("李四", "kept")):
            write_image(
                tmp_path / track / patient / "n1.nii.gz", painted([4] * 3, [(1, [[1, 3] * 3])])
            )
            (tmp_path / track / patient / "prediction.json").write_text(
                json.dumps(document | {"StudyUID": case})
            )
        pair = {"StudyUID": "kept", "StudyUID_dup": "gone", "PairProb": 0.5}
        (tmp_path / track / "duplicate_pairs.jsonl").write_text(json.dumps(pair) + "\n")
        assert Redaction(tmp_path / track, track).apply({"gone"})
        assert not files_holding("gone", tmp_path / track) and not list(
            (tmp_path / track / "张三").iterdir()
        )
        assert submission_alone(tmp_path / track, Rulebook()).lesions["case_id"].to_list() == [
            "kept"
        ]


@pytest.mark.parametrize("mend", ["push", "verify", "clean"])
def test_an_object_damaged_at_its_own_size_is_repaired(tmp_path, mend):
    root, package = new_repository(tmp_path / "study"), write_package(tmp_path, rows=[nodule("a")])
    lesionscore("push", package, cwd=root)
    stored = stored_object(root / ".storage", package / "lesions.json")
    stored.write_bytes(os.urandom(stored.stat().st_size))
    lesionscore(mend, *([package] if mend == "push" else []), cwd=root)
    assert stored.read_bytes() == (package / "lesions.json").read_bytes()


def test_clean_frees_only_what_a_remote_has(tmp_path):
    root = new_repository(tmp_path / "study")
    packages = [write_package(tmp_path, rows=[nodule("a", n)], labels=f"v{n}") for n in (1, 2, 3)]
    lesionscore("push", *packages, cwd=root)
    (root / "data/t1-lung/packages" / packages[0].name / "mine.txt").touch()
    shutil.move(root / ".storage", tmp_path / "away")
    assert "mounted" in lesionscore("clean", cwd=root, status=1)
    shutil.move(tmp_path / "away", root / ".storage")
    lesionscore("clean", cwd=root)
    assert sorted(path.name[-2:] for path in root.glob("data/*/packages/*")) == ["v1", "v3"]
    assert not any(path.is_file() for path in (root / ".dvc" / "cache").rglob("*"))
    assert packages[1].name in lesionscore("pull", cwd=root)
