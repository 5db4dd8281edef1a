"""One model on other devices, on copies and in later months (SHIFT)."""

import polars as pl
import pytest
from support.commands import lesionscore, new_repository
from support.evidence import diagnoses, save

from lesionscore import api
from lesionscore.repository.storage.entries import Fall
from lesionscore.repository.syncing.checkout import Checkout

AUC = "pneumonia_auc"


def scored(reference, model):
    return api.quick_diagnosis(reference, model, bootstrap=0)


def alarms(shift):
    return {(each.metric, each.other.name, each.within) for each in shift.alarms}


def test_only_the_month_that_fell_raises_an_alarm():
    assert not api.shift(scored(*diagnoses()), by="date").alarms
    reference, model = diagnoses(600, last_month_gap=0.3)
    # Some patients of the first month come back in the last.
    returning = reference.with_columns(patient_id=pl.int_range(pl.len()) % 580)
    found = api.shift(scored(returning, model), by="date", metrics=[AUC])
    assert alarms(found) == {(AUC, "2026-06", None)}
    last = found.changes[-1]
    assert last.shared_patients == 20
    assert last.relative_drop == pytest.approx(1 - last.other.value / last.baseline.value)
    assert last.drop_ci_low < last.relative_drop < last.drop_ci_high


def test_two_sets_give_what_a_column_gives():
    reference, model = diagnoses()
    parts = [reference.filter(scanner=name) for name in ("GE", "联影")]
    sets = [scored(part, model.join(part, "case_id", "semi")) for part in parts]
    (of_sets,) = api.shift(*sets, metrics=[AUC]).changes
    (of_column,) = api.shift(
        scored(reference, model), by="scanner", metrics=[AUC], baseline="GE"
    ).changes
    assert of_sets.difference == pytest.approx(sets[1].values[AUC] - sets[0].values[AUC])
    assert of_sets.difference == pytest.approx(of_column.difference)


def test_pairs_show_a_fall_that_two_samples_would_hide():
    reference, model = diagnoses(200)
    copy = pl.col("case_id") + "-noise"
    worse = pl.col("pneumonia") - 0.03 * reference["Pneumonia"]
    models = pl.concat([model, model.with_columns(copy, worse.clip(0))])
    copies = reference.with_columns(copy, perturbed_of="case_id", kind=pl.lit("noise"))
    both = pl.concat([reference.with_columns(kind=pl.lit("none")), copies], how="diagonal")
    paired = api.shift(scored(both, models), metrics=[AUC])
    unpaired = api.shift(scored(both.drop("perturbed_of"), models), by="kind", metrics=[AUC])
    assert (paired.kind, len(paired.alarms), len(unpaired.alarms)) == ("perturbed", 1, 0)


def test_without_labels_it_follows_the_calls(tmp_path):
    reference, model = diagnoses(900, last_month_gap=-1)
    table = model.rename({"pneumonia": "score"}).with_columns(reference["date"])
    found = api.shift(save(table, tmp_path / "输出.csv"), by="date", out=tmp_path)
    assert alarms(found) == {("called_positive", "2026-06", None)}
    page = (tmp_path / "shift.html").read_text("utf-8")
    assert (
        "has changed in 2026-06" in page and "There are no labels" in page and "检查0" not in page
    )


@pytest.mark.slow
@pytest.mark.needs_whole_product
def test_a_registered_baseline_records_each_fall_once(tmp_path):
    root = new_repository(tmp_path / "study")
    reference, model = diagnoses(600, last_month_gap=0.3)
    labels = save(reference, tmp_path / "reference.xlsx")
    for command in (
        "task triage --geometry case --finding pneumonia",
        "register triage --guideline 1.0 --test-freeze 2030-01-01 --baseline date=2026-01..2026-02",
        f"push {labels} --track triage --reviewed --guideline 1.0 --set validation",
        f"push {save(model, tmp_path / 'model.csv')} --track triage --model resnet",
        "run --direct",
        "run --direct",
    ):
        lesionscore(*command.split(), cwd=root)
    falls = [(each.metric, each.period) for each in Checkout(root).ledger.find(Fall)]
    assert sorted(falls) == [(AUC, "2026-06"), ("pneumonia_sensitivity", "2026-06")]
