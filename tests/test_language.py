"""All that a reader meets has its Chinese."""

import re
import runpy

import pytest
from support.commands import COMMAND, ROOT, lesionscore, shell
from support.files import mark, nodule, write_package, write_submission

from lesionscore.errors import Problem
from lesionscore.language import BLANK, VARIABLE, Words, catalogue

ENGLISH_RUN = re.compile(r"\b[A-Za-z]+ [a-z]+ [a-z]{2,}\b")


def english_in(text):
    return ENGLISH_RUN.findall(re.sub(r"`[^`]*`|lesionscore[ a-z]*", "", text))


def test_the_catalogue_is_complete_and_compiled():
    tool = runpy.run_path(ROOT / "docs" / "write_catalogue.py")
    known = tool["translations"]()
    wanted = {text for texts in tool["wanted_texts"]().values() for text in texts}
    assert [text for text in wanted if not known.get(text)] == [], "run docs/write_catalogue.py"
    assert catalogue("zh") == {text: known[text] for text in wanted}, "run docs/write_catalogue.py"
    assert all(set(BLANK.findall(text)) == set(BLANK.findall(known[text])) for text in wanted)
    assert len(wanted) > 2000


def test_every_message_is_recognised_once_it_is_filled_in():
    say = Words("zh")
    templates = [
        text
        for text, chinese in catalogue("zh").items()
        if ENGLISH_RUN.search(text) and not ENGLISH_RUN.search(chinese)
    ]
    filled = (BLANK.sub("7", text) for text in templates)
    assert [text for text in filled if ENGLISH_RUN.search(say.retold(text))] == []


def test_an_id_is_never_translated():
    problem = Problem(
        "schema", "is empty.csv", "x 'leave it out' is empty", "leave it out", 2, "All cases"
    )
    said = Words("zh").retold(problem)
    assert re.findall("[A-Za-z][ -~]*[a-z']", said)[1:] == ["All cases", "x 'leave it out'"]
    assert said.startswith("[schema] is empty.csv")


@pytest.fixture
def chinese(monkeypatch):
    monkeypatch.setenv(VARIABLE, "zh")
    monkeypatch.setattr("lesionscore.cli.main.translate_help", lambda command: None)


def test_scores_rejections_rules_and_the_checklist_are_in_chinese(tmp_path, chinese):
    package = write_package(tmp_path, rows=[nodule("a"), nodule("b")])
    good = write_submission(tmp_path / "good", rows=[mark("a"), mark("b", confidence=87)])
    bad = write_submission(tmp_path / "bad", rows=[mark("nobody")])
    said = [
        lesionscore("seal", package),
        (package / "CHECKLIST.md").read_text(),
        lesionscore("score", package, good, "--out", tmp_path / "out", "--bootstrap", 0),
        lesionscore("score", package, bad, "--out", tmp_path / "out", status=3),
        lesionscore("rules", "kidney"),
    ]
    assert [english_in(text.replace(str(tmp_path), "")) for text in said] == [[]] * 5
    assert "敏感度 [sensitivity]" in said[2] and "[unknown_case]" in said[3] and "nobody" in said[3]


def test_help_and_usage_errors_are_in_chinese(tmp_path):
    text = shell(COMMAND, "--lang", "zh", "score", "--help", cwd=tmp_path)
    assert "选项" in text and english_in(text) == []
    assert "缺少" in shell(COMMAND, "score", cwd=tmp_path, status=2, env={VARIABLE: "zh"})
