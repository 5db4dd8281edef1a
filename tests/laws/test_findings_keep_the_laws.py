"""The laws, for tasks that are scored case by case."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import lesionscore
from support.evidence import diagnoses, save

from lesionscore import api
from lesionscore.scoring.privacy.release import release_of
from lesionscore.study.cohort import cohort_table
from lesionscore.study.manuscript import Manuscript

SEEDS = st.integers(0, 10**6)
GRADES = np.array(["低", "中", "高"])
FINDINGS = ["pneumonia", "stage:grade:低,中,高", "size:measurement"]


def tables(seed, cases=40):
    random = np.random.default_rng(seed)
    reference, model = diagnoses(cases, seed)
    grade, size = random.integers(3, size=cases), random.uniform(5, 30, cases).round(1)
    called = np.clip(grade + random.integers(-1, 2, cases), 0, 2)
    return (
        reference.with_columns(stage=pl.Series(GRADES[grade]), size=size),
        model.with_columns(
            stage=pl.Series(GRADES[called]), size=size + random.normal(0, 2, cases).round(1)
        ),
    )


def scored(reference, model, **options):
    return api.quick_diagnosis(
        reference, model, findings=FINDINGS, bootstrap=0, as_given=True, **options
    )


def test_every_way_in_gives_one_answer(tmp_path):
    reference, model = tables(0)
    expected = scored(reference, model).values
    words = pl.col("Pneumonia").replace_strict({0: "阴性", 1: "阳性"})
    files = (
        save(reference.with_columns(words), tmp_path / "金标准.xlsx"),
        save(model.reverse(), tmp_path / "模型.csv"),
    )
    assert scored(*files).values == expected
    rules = tmp_path / "rules"
    api.declare_task("triage", rules=rules, geometry="case", findings=FINDINGS)
    naming = {"track": "triage", "rules": rules, "out": tmp_path}
    package = api.import_files(files[0], reviewed=True, **naming).path
    submission = api.import_files(files[1], model="m", **naming).path
    for given_model in (submission, files[1]):
        assert api.score(package, given_model, rules=rules, bootstrap=0).values == expected


@settings(max_examples=15)
@given(SEEDS, st.booleans())
def test_failing_never_pays(seed, is_absent):
    reference, model = tables(seed)
    fails = pl.Series(np.random.default_rng(seed).random(len(model)) < 0.2)
    emptied = model.with_columns(pl.when(~fails).then(pl.exclude("case_id")).name.keep())
    before = scored(reference, model).summary.metrics
    after = scored(reference, model.filter(~fails) if is_absent else emptied).values
    for name in (
        "pneumonia_auc",
        "pneumonia_sensitivity",
        "pneumonia_specificity",
        "pneumonia_accuracy",
        "pneumonia_brier",
        "stage_accuracy",
        "stage_macro_auc",
        "size_absolute_error",
    ):
        sign = 1 if before[name].direction == "higher" else -1
        assert sign * (after[name] - before[name].value) <= 1e-9, name


@settings(max_examples=10)
@given(SEEDS)
def test_only_the_order_of_scores_counts(seed):
    reference, model = tables(seed)
    plain = scored(reference, model).values
    stretched = scored(
        reference, model.with_columns(pl.col("pneumonia") * 40 - 20), threshold=0
    ).values
    names = [name for name in plain if name.startswith("pneumonia") and stretched[name] is not None]
    assert {name: stretched[name] for name in names} == {name: plain[name] for name in names}
    assert {
        name.removeprefix("pneumonia_")
        for name in plain
        if name.startswith("pneumonia") and name not in names
    } == {"brier", "ece", "calibration_slope", "calibration_intercept"}


def test_scores_that_run_the_wrong_way_are_named(tmp_path):
    reference, model = diagnoses()
    files = (
        save(reference, tmp_path / "a.csv"),
        save(model.with_columns(pneumonia=1 - pl.col("pneumonia")), tmp_path / "b.csv"),
    )
    said = lesionscore("quick", "diagnosis", *files, "--out", tmp_path / "out", status=3)
    assert "run the wrong way" in said


def test_a_release_has_no_matrix_threshold_or_bin():
    scores = scored(*tables(0, 200)).summary
    assert any(each.confusion for each in scores.metrics.values())
    released = release_of(scores, [])
    assert released.metrics and not released.strata
    assert not any(
        each.confusion or each.reliability or each.threshold or each.n
        for each in released.metrics.values()
    )


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_report_shows_the_errors_and_its_shareable_form_names_no_case(tmp_path, lang):
    from PIL import Image

    reference, model = tables(0, 60)
    for case in reference["case_id"]:
        Image.new("L", (40, 30), 128).save(tmp_path / f"{case}.png")
    result = scored(reference, model)
    joined = reference.join(model, "case_id")
    worst = joined.sort((pl.col("Pneumonia") - pl.col("pneumonia")).abs())["case_id"][-1]
    whole = api.report(result, tmp_path / "a.html", lang=lang, images=tmp_path).read_text("utf-8")
    assert f'alt="{worst}"' in whole
    shared = api.report(result, tmp_path / "b.html", lang=lang, shareable=True).read_text("utf-8")
    assert "检查0" not in shared


@pytest.mark.parametrize(
    ("header", "patients"), [("患者ID", 30), ("病人姓名(中文)", 30), ("编码", 400)]
)
def test_no_header_puts_a_patient_into_a_shareable_report(tmp_path, header, patients):
    reference, model = diagnoses(900)
    who = [f"P{each:04d}" for each in np.random.default_rng(0).integers(patients, size=900)]
    reference = reference.with_columns(pl.Series(header, who)).rename({"case_id": "检查号"})
    result = api.quick_diagnosis(save(reference, tmp_path / "金标准.csv"), model, bootstrap=0)
    assert result.summary.patients == (patients if header == "患者ID" else 900)
    page = api.report(result, tmp_path / "a.html", shareable=True).read_text("utf-8")
    assert not re.search(r"P0\d{3}", page + str(result.scores))


def test_the_cohort_counts_each_class():
    reference, model = tables(0)
    rows = cohort_table(Manuscript.of({"m": scored(reference, model)})).filter(
        characteristic="stage"
    )
    assert dict(rows["value", "n"].rows()) == dict(reference["stage"].value_counts().rows())


def with_people(seed, **columns):
    """Sixty patients with many cases each. A column's form takes the patient's number."""
    reference, model = diagnoses(900)
    who = np.random.default_rng(seed).integers(60, size=900)
    added = (pl.Series(header, [form.format(n) for n in who]) for header, form in columns.items())
    return reference.with_columns(added), model


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("header", ["Patient's Name", "联系人", "报告医生", "Reported by", "备用"])
@pytest.mark.parametrize("form", ["何某{:02d}", "8800{:02d}"])
def test_no_column_of_people_makes_a_subgroup(tmp_path, header, form, has_ids):
    reference, model = with_people(0, **{header: form}, **{"患者ID": "P{}"} if has_ids else {})
    result = api.quick_diagnosis(save(reference, tmp_path / "r.csv"), model, bootstrap=0)
    shown = [result.scores["strata"], cohort_table(Manuscript.of({"m": result})).rows()]
    assert not re.search(r"何某|\b8800\d\d\b", str(shown))
    assert header == "备用" or not re.search(r"何某|'8800", str(result.outcomes.cases.rows()))


@pytest.mark.parametrize("seed", range(3))
def test_any_columns_of_patients_ids_group_the_cases(tmp_path, seed):
    random = np.random.default_rng(seed)
    forms = {
        "患者ID": "P{}",
        "住院号": "70{:03d}",
        "病案号": "B{}",
        "身份证号": "1101011950{:07d}X",
    }
    for count in (1, 2, 4):
        chosen = {header: forms[header] for header in random.permutation(list(forms))[:count]}
        reference, model = with_people(seed, **chosen)
        result = api.quick_diagnosis(save(reference, tmp_path / "r.csv"), model, bootstrap=0)
        assert result.summary.patients == 60
        assert "1101011950" not in str(result.outcomes.cases.rows())


@pytest.mark.parametrize("none", ["", "门诊", "0", "000000", "999999", "无"])
@pytest.mark.parametrize("other", ["病案号", "证件号"])
def test_a_gap_in_one_id_splits_no_patient_and_joins_none(tmp_path, none, other):
    reference, model = with_people(1, **{"患者ID": "P7{:03d}", other: "88{:04d}"})
    is_kept = pl.Series(np.random.default_rng(2).random(900) < 0.6)
    reference = reference.with_columns(pl.when(is_kept).then("患者ID").otherwise(pl.lit(none)))
    result = api.quick_diagnosis(save(reference, tmp_path / "r.csv"), model, bootstrap=0)
    assert result.summary.patients == 60


@pytest.mark.parametrize(
    ("values", "is_shown"),
    [
        (["王建国", "李娜", "欧阳雪梅", "冼明"], False),
        (["Dr. Ames", "Dr Bell", "COLE^ANN"], False),
        ([f"B26-8800{n:02d}" for n in range(30)], False),
        (["高血压", "高血脂", "高血糖"], True),
        (["高危", "中危", "低危"], True),
        (["呼吸科", "急诊", "体检", "胸外科"], True),
    ],
)
def test_names_are_known_by_their_look(tmp_path, values, is_shown):
    reference, model = diagnoses(300)
    reference = reference.with_columns(一审=np.random.default_rng(0).choice(values, 300))
    path = save(reference, tmp_path / "r.csv")
    assert ("一审" in api.quick_diagnosis(path, model, bootstrap=0).summary.strata) == is_shown
    if len(values) < 30:
        asked = api.quick_diagnosis(path, model, bootstrap=0, columns={"reader": "一审"})
        assert len(asked.summary.strata["reader"]) == len(values)


def test_inpatients_and_outpatients_have_numbers_of_their_own(tmp_path):
    reference, model = with_people(0, 住院号="{}", 门诊号="{}")
    is_in = pl.int_range(pl.len()) < 450
    reference = reference.with_columns(
        pl.when(is_in).then("住院号"), pl.when(~is_in).then("门诊号")
    )
    result = api.quick_diagnosis(save(reference, tmp_path / "r.csv"), model, bootstrap=0)
    assert result.summary.patients == 120


def test_a_manuscript_has_each_kind_of_finding():
    reference, model = (side.with_columns(ef=pl.int_range(pl.len()) / 7) for side in diagnoses(60))
    result = api.quick_diagnosis(reference, model.with_columns(pl.col("ef") + 1), bootstrap=0)
    assert "ef_absolute_error" in Manuscript.of({"m": result}).table["metric"]
