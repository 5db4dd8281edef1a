"""Reader studies (READ), from every form of input."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import lesionscore, read_json
from support.evidence import ratings, save
from support.files import nodule, write_package

from lesionscore import api
from lesionscore.errors import Rejected
from lesionscore.metrics.readings import Scored, Truth, area


def weighted_area(positives, weights, negatives):
    wins = (positives[:, None] > negatives) + (positives[:, None] == negatives) / 2
    return (weights @ wins).sum() / (weights.sum() * len(negatives))


@given(st.integers(0, 10**6))
def test_the_jackknife_is_the_figure_without_each_patient(seed):
    random = np.random.default_rng(seed)
    patient = np.append([0, 1, 2, 3, 4, 5], random.integers(6, size=10))
    is_positive = np.append([True] * 3 + [False] * 3, random.random(10) < 0.5)
    case = np.repeat(np.flatnonzero(is_positive), random.integers(1, 4, is_positive.sum()))
    weight = 1 / np.bincount(case)[case]
    levels = [-np.inf, 1, 2, 3]
    positives, negatives = (random.choice(levels, n) for n in (len(case), (~is_positive).sum()))
    merit = area(
        Truth(patient, is_positive, case, weight), Scored(positives, case, weight, negatives)
    )
    kept = [(patient[case] != each, patient[~is_positive] != each) for each in range(6)]
    plain = [weighted_area(positives[a], weight[a], negatives[b]) for a, b in kept]
    assert merit.left_out == pytest.approx(plain)


def main_estimate(study):
    (row,) = study.analyses[0].differences
    return row.first, row.estimate.value, row.estimate.p


@pytest.mark.parametrize("header", ["{}（{}）", "{} ({})", "{}【{}】", "{}/{}"])
@pytest.mark.parametrize("seed", range(2))
def test_a_sheet_of_readers_may_hold_other_numbers(header, seed):
    cases, rows = ratings(400, seed=seed)
    wide = rows.with_columns(name=pl.format(header, "reader", "condition"))
    sheet = cases.join(wide.pivot("name", index="case_id", values="rating"), "case_id")
    noise = pl.Series(np.random.default_rng(seed + 9).integers(1, 6, len(sheet)))
    expected = main_estimate(api.readers(cases, rows))
    assert main_estimate(api.readers(sheet.with_columns(层厚=noise))) == pytest.approx(expected)
    assert main_estimate(api.readers(sheet.with_columns(平均分=noise))) == pytest.approx(expected)
    with pytest.raises(Rejected, match="--standalone"):
        api.readers(sheet.with_columns(AI=noise))
    with pytest.raises(Rejected, match="批次 goes with no reader"):
        api.readers(sheet.with_columns(批次=noise))


def test_every_form_of_the_tables_gives_one_answer(tmp_path):
    cases, rows = ratings()
    first, *expected = main_estimate(api.readers(cases, rows))
    assert first == "aided" and expected[0] > 0
    wide = rows.with_columns(name=pl.col("reader") + "_" + pl.col("condition"))
    theirs = {"case_id": "检查号", "reader": "医生", "condition": "方式", "rating": "评分"}
    studies = [
        api.readers(cases.reverse(), rows.sample(fraction=1, shuffle=True, seed=1)),
        api.readers(cases, rows.with_columns(pl.col("rating").exp())),
        api.readers(save(rows.join(cases, "case_id"), tmp_path / "一张表.xlsx")),
        api.readers(cases.join(wide.pivot("name", index="case_id", values="rating"), "case_id")),
        api.readers(cases, rows.rename(theirs), columns=theirs),
        api.readers(cases.rename({"positive": "金标准"}), rows.rename(theirs)),
    ]
    for study in studies:
        assert main_estimate(study) == ("aided", *map(pytest.approx, expected))


def test_a_patient_who_is_there_twice_adds_no_certainty():
    cases, rows = ratings()
    again = pl.col("case_id") + "b"
    cases = cases.with_columns(patient_id="case_id")
    twice = api.readers(*(pl.concat([each, each.with_columns(again)]) for each in (cases, rows)))
    assert main_estimate(twice)[1:] == pytest.approx(main_estimate(api.readers(cases, rows))[1:])


def test_gaps_are_named():
    cases, rows = ratings()
    with pytest.raises(api.Rejected, match=r"医生0 has no reading in the condition aided.*c0"):
        api.readers(cases, rows[1:])
    with pytest.raises(api.Rejected, match="医生1 has read nothing"):
        api.readers(cases, rows.remove(reader="医生1", condition="aided"))


@pytest.mark.parametrize(("gain", "is_non_inferior"), [(0.8, True), (-0.8, False)])
def test_a_margin_is_on_the_side_that_is_on_trial(gain, is_non_inferior):
    cases, rows = ratings(200, gain=gain)
    (row,) = api.readers(cases, rows, margin=0.05).analyses[0].differences
    assert row.is_non_inferior == is_non_inferior
    model = rows.filter(condition="aided", reader="医生0").with_columns(reader=pl.lit("AI"))
    alone = pl.concat([rows.filter(condition="unaided"), model]).drop("condition")
    (row,) = api.readers(cases, alone, standalone="ai", margin=0.05).analyses[0].against_model
    assert (row.is_non_inferior, row.estimate.value < 0) == (is_non_inferior, is_non_inferior)


def test_marks_that_the_rule_matches_give_what_named_marks_give(tmp_path):
    random = np.random.default_rng(0)
    ids = [f"c{number}" for number in range(12)]
    lesions = [nodule(case, x, lesion_id=f"at{x}") for case in ids[:6] for x in (0, 50)]
    listed = [{"case_id": case, "status": "reviewed"} for case in ids]
    package = write_package(tmp_path, rows=lesions, cases=listed)
    marks = pl.DataFrame(
        {"case_id": case, "reader": reader, "condition": condition, "x": x + 1, "y": 0, "z": 0}
        | {
            "rating": int(random.integers(1, 101)),
            "lesion_id": f"at{x}" if case in ids[:6] and x < 99 else None,
        }
        for condition in ("unaided", "aided")
        for reader in "abc"
        for case in ids
        for x in (0, 50, 100)
        if random.random() < 0.6
    )
    matched = api.readers(package, save(marks.drop("lesion_id"), tmp_path / "marks.csv"), workers=1)
    known = pl.DataFrame(lesions)["case_id", "lesion_id"]
    named = api.readers(pl.DataFrame({"case_id": ids}), marks.drop("x", "y", "z"), lesions=known)
    assert matched.analyses[0].figure == "wafroc"
    assert main_estimate(matched)[1:] == pytest.approx(main_estimate(named)[1:])


def test_the_command_says_what_its_numbers_show(tmp_path):
    for name, frame in zip(("cases.csv", "ratings.csv"), ratings(120), strict=True):
        save(frame, tmp_path / name)
    arguments = "readers", "cases.csv", "ratings.csv", "--out", "study"
    said = " ".join(lesionscore(*arguments, cwd=tmp_path).split())
    (row,) = read_json(tmp_path / "study" / "readers.json")["analyses"][0]["differences"]
    assert "in “aided” is higher than" in said and f"{row['estimate']['value']:+.3f}" in said
    lesionscore(*arguments, "--lang", "zh", "--threshold", "3", cwd=tmp_path)
    assert [path.name for path in (tmp_path / "study").glob("*.html")] == ["readers.zh.html"]
    assert "高于" in (tmp_path / "study" / "readers.zh.html").read_text("utf-8")
