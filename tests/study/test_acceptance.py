"""Targets within subgroups, plans from claims, and the document that is signed."""

import re

import polars as pl
import pytest
from scipy import stats
from support.commands import lesionscore
from support.evidence import diagnoses

from lesionscore import api

SENSITIVITY = "pneumonia_sensitivity"


@pytest.fixture(scope="module")
def result():
    reference, model = diagnoses(last_month_gap=0.3)
    return api.quick_diagnosis(reference, model[3:], threshold=0.4, bootstrap=200)


def test_a_subgroups_verdict_rests_on_its_own_cases(result):
    reference, model = diagnoses(last_month_gap=0.3)
    old = reference.filter(pl.col("age") >= 65)
    alone = api.quick_diagnosis(
        old, model[3:].join(old, "case_id", "semi"), threshold=0.4, bootstrap=0
    )
    of_old, of_each = api.check_targets(
        result, [f"{SENSITIVITY}[age>=65]>=0.5", f"{SENSITIVITY}[date=*]>=0.5"]
    )
    assert of_old.value == pytest.approx(alone.values[SENSITIVITY])
    assert of_each.status == "not met"
    assert [each.status for each in of_each.subgroups] == ["met"] * 5 + ["not met"]
    with pytest.raises(api.WrongUsage, match="no column 'centre'"):
        api.check_targets(result, [f"{SENSITIVITY}[centre=*]>=0.5"])


@pytest.mark.parametrize(("limit", "status"), [("3", 0), ("2", 5), ("1%", 0), ("0.5%", 5)])
def test_the_exit_status_can_follow_the_verdict(result, tmp_path, limit, status):
    result.write(tmp_path)
    arguments = "targets", tmp_path, "--target", "pneumonia_auc>=0.7", "--max-failed", limit
    assert ("Not passed" if status else "Passed") in lesionscore(*arguments)
    lesionscore(*arguments, "--strict", status=status)


@pytest.mark.parametrize(("lang", "verdict"), [("en", "Not passed"), ("zh", "未通过")])
@pytest.mark.needs_whole_product
def test_the_document_has_two_pages_at_most_and_its_verdict_first(
    result, tmp_path, visit, lang, verdict
):
    targets = [
        f"pneumonia_{name}[{column}=*]>=0.5"
        for name in ("sensitivity", "specificity")
        for column in ("date", "age", "scanner")
    ]
    api.check_targets(result, targets, max_failed=5, out=tmp_path / "验收.html", lang=lang)
    page = visit(tmp_path / "验收.html")
    text = page.inner_text("body")
    assert verdict in text[:150] and "2026-06" in text and "检查0" not in text and "0.4" in text
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 2


def test_a_plan_from_a_claim_is_near_the_exact_binomial_one():
    found = api.plan(None, "sensitivity>=0.8", claims=["sensitivity=0.9"])
    needed = stats.binom.isf(0.025, found.patients, 0.8)
    assert stats.binom.sf(needed, found.patients, 0.9) == pytest.approx(0.8, abs=0.08)
    with pytest.raises(api.WrongUsage, match="No number of cases would help"):
        api.plan(None, "sensitivity>=0.8", claims=["sensitivity=0.8"])


def test_failed_negatives_cost_no_sensitivity():
    reference, model = diagnoses(600)
    kept = model.filter((reference["Pneumonia"] == 1) | (pl.int_range(600, eager=True) % 4 > 0))
    whole, failed = (
        api.check_targets(api.quick_diagnosis(reference, each), [f"{SENSITIVITY}>=0.8"])[0]
        for each in (model, kept)
    )
    assert (whole.status, failed.status, failed.value) == ("met", "met", whole.value)


def test_an_empty_answer_is_a_failed_case():
    reference, model = diagnoses(100)
    blank = pl.when(pl.int_range(pl.len()) >= 5).then("pneumonia")
    tables = (
        each.with_columns(size=pl.int_range(pl.len()) + 0.5)
        for each in (reference, model.with_columns(blank))
    )
    result = api.quick_diagnosis(*tables, findings=["pneumonia", "size:measurement"], bootstrap=0)
    (verdict,) = api.check_targets(result, max_failed="1%")
    assert (verdict.status, verdict.value) == ("not met", 0.05)
