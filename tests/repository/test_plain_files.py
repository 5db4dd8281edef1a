"""Pushing files that are not in our format."""

import pytest
from support.commands import lesionscore, new_repository
from support.files import mark, nodule, write_package, write_submission
from support.server import Server
from support.teams import files_holding

from lesionscore.hosting.upload_record import Options

CASES = [f"case-{number}" for number in range(12)]


def marks(folder, cases=CASES):
    path = folder / "标记.csv"
    path.write_text(
        "标题\ncase_id,x,y,z,confidence\n" + "".join(f"{c},0,0,0,0.9\n" for c in cases), "utf-8"
    )
    return path


@pytest.fixture
def root(tmp_path):
    root = new_repository(tmp_path / "study")
    for split in ("validation", "test"):
        rows = [nodule(case + "v" * (split == "validation"), x=len(split) - 4) for case in CASES]
        lesionscore("push", write_package(tmp_path / split, rows=rows, split=split), cwd=root)
    return root


def test_nothing_is_taken_for_labels_or_shown_to_teams_by_a_guess(root, tmp_path):
    for options, cause in {
        (): "give --track",
        ("--track", "lung"): "predictions or labels",
        ("--track", "lung", "--reviewed"): "--set test",
        ("--track", "lung", "--model", "m"): "标记.csv, row 3, case case-0",
    }.items():
        assert cause in lesionscore("push", marks(tmp_path), *options, cwd=root, status=3)
    own = write_submission(tmp_path / "s", rows=[mark("case-0v")])
    assert "--map is for plain files" in lesionscore(
        "push", own, "--map", "a=b", cwd=root, status=2
    )


def test_packages_go_before_their_submissions(tmp_path):
    paths = (
        write_submission(tmp_path / "a", rows=[mark("a")]),
        write_package(tmp_path, rows=[nodule("a")]),
    )
    assert lesionscore("push", *paths, cwd=new_repository(tmp_path / "study")).count("Pushed") == 2


def test_the_site_reads_only_what_was_uploaded_and_rejects_unfit_options(root, tmp_path):
    server = Server(root)
    for options in ({"cases": str(root / "params.yaml")}, {"cases": "../x"}, {"only": [1]}):
        upload = server.sent("team", marks(tmp_path), plain={"track": "lung", **options})
        assert (upload.state, upload.server_fault) == ("rejected", "")
        assert "format" not in str(upload.problems)


def test_a_case_is_erased_from_plain_files_that_wait(root, tmp_path):
    server = Server(root)
    upload = server.sent("team", marks(tmp_path), plain={"track": "lung"}, set="test")
    assert upload.state == "confirm" and upload.options != Options()
    server.repository.erase(case="case-11", reason="asked")
    assert not files_holding("case-11,", root / "site")
    upload = server.agreed(server.uploads.get(upload.id))
    assert (upload.state, upload.result_path) == ("queued", "t1-lung/test/team/标记")
