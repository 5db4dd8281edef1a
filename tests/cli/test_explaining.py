"""What `diff` prints."""

import pytest
from support.commands import git, lesionscore, new_repository
from support.files import mark, nodule, write_package, write_submission

pytestmark = pytest.mark.needs_whole_product


def test_diff_gives_the_change_to_the_labels_and_names_the_lesion(tmp_path):
    root = new_repository(tmp_path / "study")
    revisions = []
    for labels, place in (("v1", 0), ("v2", 40)):
        package = write_package(tmp_path, rows=[nodule("甲"), nodule("乙", x=place)], labels=labels)
        lesionscore("push", package, cwd=root)
        lesionscore(
            "push", write_submission(tmp_path / labels, rows=[mark("甲"), mark("乙")]), cwd=root
        )
        lesionscore("run", "--direct", cwd=root)
        revisions.append(git("rev-parse", "HEAD", cwd=root).strip())
    rows = [line.split() for line in lesionscore("diff", *revisions, cwd=root).splitlines()]
    assert ["sensitivity", "1.0000", "0.5000", "-0.5000", "-0.5000"] in [row[:5] for row in rows]
    assert {row[0] for row in rows if row[-1:] == ["labels"]} >= {"乙"}
    assert not any("甲" in row for row in rows)
    assert "No score moved" in lesionscore("diff", revisions[1], revisions[1], cwd=root)
