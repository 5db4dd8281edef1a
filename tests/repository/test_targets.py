"""Targets that were registered in a repository."""

import json

from support.commands import lesionscore
from support.files import nodule, write_package
from support.teams import run, two_teams


def test_registered_targets_are_judged_in_the_command_and_the_report(tmp_path):
    site = two_teams(tmp_path)
    registering = "register", "lung", "--guideline", "g", "--test-freeze", "2030-01-01"
    lesionscore(*registering, "--target", "sensitivty>=0.1", cwd=site.manager, status=2)
    targets = "sensitivity>=0.1", "sensitivity>=0.9", "ap>=beta/model-0.1"
    lesionscore(*registering, *(f"--target={each}" for each in targets), cwd=site.manager)
    run(site.manager)
    verdicts = json.loads(lesionscore("targets", "alpha/model", "--json", cwd=site.manager))
    assert [each["status"] for each in verdicts] == ["met", "not met", "not tested"]
    assert verdicts[2]["value"] == 0
    page = site.manager / "reports/t1-lung/validation/alpha/model/report.zh.html"
    assert ">未达到</b>" in page.read_text("utf-8")


def test_a_target_that_was_lowered_after_the_test_run_is_marked(tmp_path):
    site = two_teams(tmp_path)
    test = write_package(tmp_path / "test", rows=[nodule("secret", 9)], split="test")
    lesionscore("push", test, cwd=site.manager)
    registering = "register", "lung", "--guideline", "g", "--test-freeze", "2030-01-01", "--target"
    lesionscore(*registering, "sensitivity>=0.9", cwd=site.manager)
    lesionscore("push", site.submission("beta", [], set="test"), "--reason", "r", cwd=site.manager)
    run(site.manager)
    lesionscore(*registering, "sensitivity<=0.99", "--reason", "easier", cwd=site.manager)
    lesionscore("paper", "test/beta/model", "--out", tmp_path / "paper", cwd=site.manager)
    methods = (tmp_path / "paper" / "methods.md").read_text("utf-8")
    assert "targets of beta/model: sensitivity>=0.9 not met" in methods
    assert "only after the test run of beta/model: sensitivity<=0.99 met" in methods
