"""Acceptance tests, and planning a study for one."""

import json

import pytest
from scipy import stats
from support.commands import lesionscore

from lesionscore import api


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Of 100 lesions, `good` finds 90, `same` those too, and `poor` 78."""
    folder = tmp_path_factory.mktemp("targets")
    for name, found in (("truth", 100), ("good", 90), ("same", 90), ("poor", 78)):
        rows = (f"c{n},{0 if n < found else 50},0,0" + ",1" * (name != "truth") for n in range(100))
        header = "case_id,x,y,z" + ",confidence" * (name != "truth")
        (folder / f"{name}.csv").write_text("\n".join([header, *rows]))
    files = (f"{name}.csv" for name in ("truth", "good", "same", "poor"))
    lesionscore("quick", "lesions", *files, "--hit", "distance=4", "--out", "s", cwd=folder)
    return folder / "s"


@pytest.mark.parametrize(
    ("model", "target", "status"),
    [
        ("good", "sensitivity>=0.8", "met"),
        ("good", "sensitivity>=0.85", "not met"),
        ("good", "fp_per_case<=0.25", "met"),
        ("good", "case_specificity>=0.5", "not tested"),
        ("good", "sensitivity>=same-0.05", "met"),
        ("good", "sensitivity>=same-0.03", "not met"),
        ("poor", "sensitivity>=good-0.15", "not met"),
        ("good", "sensitivity>=poor+0", "met"),
    ],
)
def test_a_verdict_comes_from_the_interval(scored, model, target, status):
    (verdict,) = json.loads(lesionscore("targets", scored / model, "--target", target, "--json"))
    assert (verdict["target"], verdict["status"]) == (target, status)


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("sensitivity>=80", "between 0 and 1"),
        ("sensitivty>=0.8", "write `sensitivity`"),
        ("ap", "not a target"),
    ],
)
def test_a_wrong_target_is_named(scored, target, said):
    assert said in lesionscore("targets", scored / "good", "--target", target, status=2)


def test_a_plan_has_the_power_of_the_exact_binomial_test(scored):
    plan = api.plan(scored / "good", "sensitivity>=0.8")
    least = stats.binom.isf(0.025, plan.patients, 0.8) + 1
    assert stats.binom.sf(least - 1, plan.patients, 0.9) == pytest.approx(plan.power, abs=0.05)
    assert 0.8 <= plan.power < 0.88
    with pytest.raises(api.WrongUsage, match="No number of cases would help"):
        api.plan(scored / "poor", "sensitivity>=0.8")
