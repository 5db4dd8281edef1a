"""The manual, the report's words and the root's example stay true."""

import re
import runpy
import shlex

import pytest
from support.commands import ROOT, lesionscore
from support.evidence import write_tables

from lesionscore.demo.generator import generate
from lesionscore.demo.walkthrough import stored_entries
from lesionscore.formats.files import folder_sha256
from lesionscore.repository.storage.catalog import Catalog
from lesionscore.repository.storage.params import load_params
from lesionscore.rules.loading import load_rules
from lesionscore.rules.names import BUILT_IN

PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


@pytest.mark.parametrize("track", BUILT_IN)
def test_a_tracks_page_is_its_rule_file(track):
    page = runpy.run_path(ROOT / "docs" / "write_track_pages.py")["page"]
    assert (ROOT / "docs" / "tracks" / f"{track}.md").read_text("utf-8") == page(track)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)
            if anchor:
                headings = re.findall(
                    r"^#+ (.*)", (page.parent / target if target else page).read_text("utf-8"), re.M
                )
                assert anchor in [
                    heading.lower().replace("'", "").replace(".", "").replace(" ", "-")
                    for heading in headings
                ], (page, anchor)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("diagnosis", "report.html"),
        ("readers", "paper/figures/roc.png"),
        ("acceptance", "acceptance.html"),
        ("shift", "drift/shift.html"),
    ],
)
def test_a_clinical_job_takes_three_commands_at_most(name, written, tmp_path):
    write_tables(tmp_path)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / f"{name}.md").read_text("utf-8"), re.S)
    assert len(blocks[0].splitlines()) <= 3
    for line in "".join(blocks).splitlines():
        lesionscore(*shlex.split(line)[1:], cwd=tmp_path)
    assert (tmp_path / written).stat().st_size > 5000


def test_the_python_example_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.S)
    exec(code, names := {})
    assert names["scores"]["1"].iou == pytest.approx(2 / 3)


def test_the_root_describes_exactly_the_example(tmp_path):
    example = generate(tmp_path)
    pointers = Catalog(stored_entries(example.first + example.later).values()).pointer_files()
    assert pointers == {name: (ROOT / name).read_bytes() for name in pointers}
    params = load_params(ROOT)
    assert {entry.sha256 for entry in params.packages + params.submissions} == set(
        map(folder_sha256, example.first[1:] + example.later)
    )
    assert not params.git_push


def test_released_rule_files_never_change():
    recorded = dict(
        line.split()
        for line in (ROOT / "tests" / "released" / "rule_hashes.txt").read_text().splitlines()
    )
    assert {
        f"{path.parent.name}/{path.stem}": load_rules(path.parent.name, path.stem).sha256
        for path in ROOT.glob("rules/*/*.yaml")
    } == recorded
