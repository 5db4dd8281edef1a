"""One clone's edits to the settings never reach another by accident."""

import pytest
from support.commands import edit, git, lesionscore, scores
from support.files import site_rules, write_package
from support.teams import alerts, run, two_teams  # noqa: F401 (a fixture)

from lesionscore.repository.storage.entries import SettingsPublished
from lesionscore.repository.storage.ledger import Ledger


@pytest.fixture
def site(tmp_path):
    return two_teams(tmp_path)


def test_edits_stay_in_their_clone_whatever_it_does(site):
    edit(site.alpha / "params.yaml", "resamples: 100", "resamples: 5")
    edit(site.alpha / "rules/lung/v1.yaml", "value: 0.6", "value: 0.1")
    edit(site.alpha / "stages/match.py", "run_stage(", "run_stage((")
    said = lesionscore("push", site.submission("alpha", ["case-one"]), cwd=site.alpha)
    assert "stay in this clone" in said
    lesionscore("push", site.submission("alpha", ["unknown"], "other"), cwd=site.alpha, status=3)
    run(site.alpha)
    assert scores(site.alpha, "t1-lung/validation/alpha/model")["provenance"]["resamples"] == 100
    assert "resamples: 100" in site.published("params.yaml")
    assert "value: 0.6" in site.published("rules/lung/v1.yaml")
    assert "((" not in site.published("stages/match.py")
    assert "resamples: 5\n" in (site.alpha / "params.yaml").read_text()
    assert len(git("status", "--porcelain", cwd=site.alpha).splitlines()) == 3

    git("commit", "--quiet", "-am", "Mine", cwd=site.alpha)
    lesionscore("push", site.submission("alpha", [], "third"), cwd=site.alpha)
    assert "Mine" not in git("log", cwd=site.folder / "origin.git")
    assert "resamples: 5\n" in (site.alpha / "params.yaml").read_text()


def test_publish_shows_checks_records_and_alerts(site, alerts):  # noqa: F811
    def refused(name, old, new):
        edit(site.alpha / name, old, new)
        said = lesionscore("settings", "publish", cwd=site.alpha, status=(1, 3))
        git("checkout", "--", name, cwd=site.alpha)
        return said

    rules = site_rules(site.alpha / "rules", "lung", {"value: 0.6": "value: 0.5"})
    package = write_package(site.folder, rules="v2", labels="v2", site=rules)
    assert "settings publish` first" in lesionscore("push", package, cwd=site.alpha, status=3)
    edit(site.alpha / "params.yaml", "resamples: 100", "resamples: 2000")
    assert "+  resamples: 2000" in lesionscore("settings", "publish", cwd=site.alpha)
    assert git("status", "--porcelain", cwd=site.alpha) == ""
    entry = Ledger.read(site.alpha).last(SettingsPublished)
    assert (entry.files, entry.actor) == (
        ["params.yaml", "rules/lung/v2.yaml"],
        "alpha <alpha@localhost>",
    )
    assert "alpha <alpha@localhost> published params.yaml" in alerts[-1]

    lesionscore("push", package, cwd=site.manager)
    lesionscore("pull", cwd=site.alpha)
    assert "at least 1000" in refused("params.yaml", "resamples: 2000", "resamples: 999")
    assert "in use" in refused("rules/lung/v2.yaml", "factor: {value: 0.5", "factor: {value: 0.4")
    assert "by hand" in refused("params.yaml", 'team: "beta"', 'team: "gamma"')
    assert "schedule" in refused("params.yaml", "0 6 * * *", "0 66 * * *")
    assert "not valid Python" in refused("stages/match.py", "run_stage(", "run_stage((")
    assert "mtach" in refused("stages/match.py", '"match"', '"mtach"')
    assert len(Ledger.read(site.alpha).find(SettingsPublished)) == 1


def test_a_clash_with_a_published_edit_loses_neither(site):
    edit(site.alpha / "params.yaml", "seed: 2026", "seed: 1")
    edit(site.beta / "params.yaml", "seed: 2026", "seed: 2")
    lesionscore("settings", "publish", cwd=site.beta)
    assert "clashes" in lesionscore("pull", cwd=site.alpha)
    assert "seed: 2\n" in (site.alpha / "params.yaml").read_text()
    assert "seed: 1\n" in next(site.alpha.glob(".lesionscore/kept/*/params.yaml")).read_text()


@pytest.mark.slow
def test_the_server_runs_the_approved_code_meanwhile(site, alerts):  # noqa: F811
    trace = site.folder / "ran"
    edit(site.beta / "stages/quality.py", "if __name__", f"open({str(trace)!r}, 'w')\nif __name__")
    git("commit", "--quiet", "-am", "By plain Git", cwd=site.beta)
    git("push", "--quiet", cwd=site.beta)
    assert "settings approve" in run(site.manager)
    assert scores(site.manager, "t1-lung/validation/beta/model")["counts"]["tp"] == 2
    assert "were reproduced" in lesionscore("reproduce", "HEAD", cwd=site.manager)
    assert not trace.exists() and git("status", "--porcelain", cwd=site.manager) == ""
    assert any("changed code is waiting" in alert for alert in alerts)

    assert "+open(" in lesionscore("settings", "approve", cwd=site.manager)
    assert "settings approve" not in run(site.manager) and trace.exists()


def test_gits_own_merge_settings_and_hooks_do_not_stop_a_sync(site):
    (site.alpha / "README.md").write_text("ours")
    git("add", "README.md", cwd=site.alpha)
    git("commit", "--quiet", "-m", "Describe", cwd=site.alpha)
    for setting in (("merge.ff", "only"), ("commit.gpgsign", "true")):
        git("config", *setting, cwd=site.alpha)
    hook = site.alpha / ".git" / "hooks" / "pre-merge-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    lesionscore("push", site.submission("alpha", []), cwd=site.alpha)
    assert site.published("README.md") == "ours"
