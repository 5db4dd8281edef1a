"""Only the repository's scorer records, and a clone with test labels runs only what it approved."""

import shutil
import sys

import pytest
from support.commands import ROOT, clone, edit, git, lesionscore, scores, shell
from support.teams import run, two_teams

from lesionscore import api
from lesionscore.fingerprint import scorer_version
from lesionscore.installation import SOURCE
from lesionscore.repository.syncing.checkout import Checkout

ALPHA = "t1-lung/validation/alpha/model"


@pytest.fixture
def site(tmp_path):
    site = two_teams(tmp_path)
    run(site.manager)
    return site


@pytest.fixture
def edited(tmp_path):
    """Runs a copy of lesionscore that halves every CPM, and leaves a file where it has run."""
    copy = tmp_path / "edited" / "src" / "lesionscore"
    shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("flows", "stages", "validations", "layouts", "rules"):
        shutil.copytree(ROOT / name, copy.parents[1] / name)
    shutil.copy(ROOT / "dvc.yaml", copy.parents[1])
    edit(
        copy / "metrics" / "detection.py",
        "once(table).mean(axis=0)",
        "once(table).mean(axis=0) / 2",
    )
    with (copy / "__init__.py").open("a") as file:
        file.write(f"open({str(tmp_path / 'has-run')!r}, 'w').close()\n")

    def command(*arguments, cwd, status=0):
        start = sys.executable, "-c", "from lesionscore.cli.main import main; main()"
        return shell(
            *start, *arguments, cwd=cwd, status=status, env={"PYTHONPATH": str(copy.parent)}
        )

    return command


def test_an_edited_copy_scores_for_itself_and_records_nothing(site, edited):
    recorded = site.published(f"results/{ALPHA}/scores.json")
    head = git("rev-parse", "main", cwd=site.folder / "origin.git")
    said = edited("run", "--direct", cwd=site.alpha)
    assert "Nothing was recorded" in said and scorer_version() in said and "0.5000" in said
    assert "lacks the hidden remote" in edited("upgrade", cwd=site.alpha, status=2)
    assert "no edits" in edited("settings", "publish", "--yes", cwd=site.alpha)
    edit(site.alpha / "params.yaml", scorer_version(), "0.3.0+other")
    assert "bind every team" in edited("settings", "publish", "--yes", cwd=site.alpha, status=3)
    assert git("rev-parse", "main", cwd=site.folder / "origin.git") == head
    assert site.published(f"results/{ALPHA}/scores.json") == recorded
    assert scores(site.alpha, ALPHA)["metrics"]["cpm"]["value"] == 1


@pytest.mark.slow
def test_a_stored_scorer_runs_beside_test_labels_only_once_it_is_approved(site, edited, tmp_path):
    other = tmp_path / "other-manager"
    git("clone", "--quiet", "origin.git", other, cwd=tmp_path)
    shutil.copy(site.manager / ".dvc" / "config.local", other / ".dvc")
    assert "+scorer:" in edited("settings", "publish", "--yes", cwd=other)
    assert "Recorded revision" in edited("run", "--direct", cwd=other)
    assert "Nothing was recorded" in run(site.manager)
    scorer = scores(site.manager, ALPHA)["provenance"]["scorer"]

    (tmp_path / "has-run").unlink()
    said = lesionscore("reproduce", "HEAD", cwd=site.manager, status=1)
    assert "has not approved" in said and "metrics.cpm.value: recorded 0.5, recomputed 1.0" in said
    assert not (tmp_path / "has-run").exists()
    said = lesionscore("settings", "approve", "--scorer", scorer, "--yes", cwd=site.manager)
    assert "lesionscore/metrics/detection.py" in said
    assert "the revision's own scorer" in lesionscore("reproduce", "HEAD", cwd=site.manager)
    assert (tmp_path / "has-run").exists()

    assert scorer_version() in lesionscore("upgrade", cwd=site.manager)
    run(site.manager)
    assert scores(site.manager, ALPHA)["metrics"]["cpm"]["value"] == 1


def test_reproduce_names_each_library_that_differs(site, tmp_path, monkeypatch):
    about = tmp_path / "newer" / "rich-99.0.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: rich\nVersion: 99.0\n")
    monkeypatch.syspath_prepend(about.parent)
    (line,) = api.Repository(site.manager).reproduce("HEAD", only="/alpha/").results[0].libraries
    assert line.startswith("rich: recorded ") and line.endswith("installed 99.0")


def test_a_newcomers_clone_is_no_managers_even_without_a_test_set(tmp_path):
    site = two_teams(tmp_path)
    newcomer = Checkout(clone(tmp_path, "newcomer"))
    assert Checkout(site.manager).is_managers and not newcomer.is_managers
    edit(newcomer.root / "params.yaml", "looks: 3", "looks: 30")
    assert "ask a manager" in lesionscore(
        "settings", "publish", "--yes", cwd=newcomer.root, status=3
    )
