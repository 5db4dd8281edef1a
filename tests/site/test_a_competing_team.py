"""The organiser's folder and a team's answer, through the site; and the entry gates."""

import pytest
from support.commands import edit, lesionscore, new_repository
from support.files import mark, nodule, write_package, write_submission
from support.site import Site
from support.training_set import write_training_set

from lesionscore import api

pytestmark = pytest.mark.slow


def test_the_site_scores_the_organisers_own_files(tmp_path):
    write_training_set(tmp_path)
    answer = api.export(
        tmp_path / "output" / "nodules.csv", tmp_path / "answer", track="thyroid"
    ).path
    expected = api.score(tmp_path / "annotation", answer, bootstrap=0).values
    site = Site(new_repository(tmp_path / "study"))
    site.add("manager", "manager")
    site.add("alpha", "team")
    with site:
        site.submit(
            "manager",
            tmp_path / "annotation",
            track="thyroid",
            reviewed=True,
            set_name="validation",
        )
        sent = site.submit("alpha", answer, wait=True)
    assert sent.state == "scored"
    assert (
        site.repository.result("alpha/answer").values == expected and expected["sensitivity"] == 1
    )


def test_the_leaderboard_ranks_by_the_total_and_shows_who_is_under_a_gate(tmp_path):
    root = new_repository(tmp_path / "study")
    forged = [
        {"case_id": "b", "not_human": True},
        {"case_id": "c", "stitched": True},
        {"case_id": "d", "duplicate_of": "a"},
    ]
    labels = {"malignant": True, "density": "Solid", "pathology": "Other"}
    lesionscore(
        "push",
        write_package(tmp_path, rows=[nodule("a", **labels)], cases=[{"case_id": "a"}, *forged]),
        cwd=root,
    )
    for model, stitched in (("sharp", "c"), ("blunt", "a")):
        cases = [
            {"case_id": case, "not_human": int(case == "b"), "stitched": int(case == stitched)}
            for case in "abcd"
        ]
        pairs = [{"case_id": "a", "duplicate_of": "d", "probability": 1}]
        rows = [mark("a", **labels | {"malignant": 1})]
        lesionscore(
            "push",
            write_submission(tmp_path / model, rows=rows, cases=cases, pairs=pairs, model=model),
            cwd=root,
        )
    edit(
        root / "params.yaml",
        "entry_gates: {}",
        "entry_gates: {lung: {stitched_recall_at_10_fpr: 0.5}}",
    )
    lesionscore("run", "--direct", cwd=root)
    page = (root / "reports" / "index.html").read_text("utf-8")
    assert "Total score" in page and page.count("Under an entry gate") == 1
    assert page.index("team/sharp") < page.index("team/blunt") < page.index("Under an entry gate")
