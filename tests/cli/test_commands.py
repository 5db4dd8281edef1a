"""What each command prints, where no other test reads it."""

import json

import pytest
from support.commands import lesionscore
from support.files import mark, nodule, write_package, write_submission

from lesionscore.language import VARIABLE


@pytest.fixture
def result(tmp_path):
    cases = [f"case{number}" for number in range(12)]
    package = write_package(tmp_path, rows=[nodule(case) for case in cases], cases=cases)
    submission = write_submission(tmp_path / "model", rows=[mark(case) for case in cases[:11]])
    lesionscore("score", package, submission, "--out", tmp_path / "out", "--bootstrap", 200)
    return tmp_path / "out"


def test_targets_as_a_table_and_as_json(result):
    targets = "--target", "sensitivity>=0.3", "--target", "sensitivity>=0.9"
    verdicts = json.loads(lesionscore("targets", result, *targets, "--json"))
    assert [verdict["status"] for verdict in verdicts] == ["met", "not met"]
    rows = lesionscore("targets", result, *targets).splitlines()[1:3]
    assert ["0.9167" in row for row in rows] == [True, True] and "not met" in rows[1]


def test_a_plan_is_for_every_target(result):
    said = lesionscore("plan", result, "--target", "sensitivity>=0.5")
    assert "simulated studies" in said and "the pilot's 12 patients" in said
    two = "--target", "sensitivity>=0.5", "--target", "ppv>=0.7"
    both = json.loads(lesionscore("plan", result, *two, "--json"))
    assert both["patients"] > int(said.split()[0])
    assert 0.8 <= both["power"] <= min(each["power"] for each in both["targets"])


def test_a_template_and_its_schema(tmp_path):
    assert lesionscore("template", "lung", "--out", tmp_path).count("Wrote") == 2
    assert "already exists" in lesionscore("template", "lung", "--out", tmp_path, status=2)
    schema = json.loads(lesionscore("template", "lung", "--schema"))
    assert "confidence" in schema["items"]["required"]
    assert "has no lesions" in lesionscore("template", "masks", "--schema", status=2)


@pytest.mark.parametrize(
    ("option", "value", "hint"),
    [
        ("--spacing", "0,1", "not a spacing"),
        ("--labels", "1,,2", "not a list of labels"),
        ("--group", "tumour", "tumour=2+3"),
        ("--group", "2nd=2", "begins with a letter"),
        ("--tolerance", "liver=far", "not a tolerance"),
        ("--colour", "red=1", "not a colour"),
    ],
)
def test_a_value_in_the_wrong_form_shows_the_right_one(tmp_path, option, value, hint):
    said = lesionscore("quick", "masks", "a", "b", "--out", tmp_path, option, value, status=2)
    assert hint in " ".join(said.replace("│", "").split())


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["score", "a", "b"], "缺少 --out"),
        (["score", "a", "b", "--out", "c", "--workers", "0"], "不小于 1"),
        (["score", "a", "b", "--out", "c", "--bootstrap", "many"], "0 到 100000"),
        (["score", "a", "b", "--out", "c", "--rules", "nowhere"], "路径是否存在"),
        (["score", "a", "b", "--out", "c", "--spacing", "0"], "0.7,0.7,2.5"),
        (["score", "--oops"], "没有选项 --oops"),
        (["review", "new", "lung", "--from", "x", "--reviewer", "a"], "fragile|readers|models"),
    ],
)
def test_a_usage_error_in_chinese_names_its_option(words, named, monkeypatch):
    monkeypatch.setenv(VARIABLE, "zh")
    said = lesionscore(*words, status=2)
    assert named in said and "--help" in said and "Invalid" not in said


def test_help_keeps_an_example_in_square_brackets(monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    assert "sensitivity[centre=*]>=0.7" in lesionscore("targets", "--help")
