"""All that a reader meets has its Chinese, and a user's own words are never translated."""

import ast
import gettext
import pickle
import re
import runpy
import shutil

import pytest
from babel.messages.pofile import read_po
from support.commands import COMMAND, ROOT, lesionscore, shell
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api
from lesionscore.errors import Problem
from lesionscore.formats import records
from lesionscore.language import CATALOGUES, DOMAIN, LANGUAGES, VARIABLE, Words
from lesionscore.messages import BLANK, Message

ENGLISH_RUN = re.compile(r"\b[A-Za-z]+ [a-z]+ [a-z]{2,}\b")
SOURCE = ROOT / "src" / "lesionscore"


def english_in(text):
    return ENGLISH_RUN.findall(re.sub(r"`[^`]*`|lesionscore[ a-z]*", "", text))


def blanks(text):
    return {blank["name"] for blank in BLANK.finditer(text)}


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_the_catalogue_is_complete_and_compiled(language):
    tool = runpy.run_path(ROOT / "docs" / "write_catalogue.py")
    known = tool["translations"](language)
    compiled = gettext.translation(DOMAIN, CATALOGUES, [language])
    wanted = [text for part in tool["wanted_texts"](language).values() for text in part if text.id]
    assert len(wanted) > 2000
    for text in wanted:
        entry = known.get(text.id, text.context)
        assert entry and tool["is_translated"](entry), f"run docs/write_catalogue.py: {text.id}"
        if text.context:
            assert compiled.pgettext(text.context, text.id) == entry.string
        elif text.pluralizable:
            assert compiled.ngettext(*text.id, 2) == entry.string[-1]
        else:
            assert compiled.gettext(text.id) == entry.string
            assert blanks(text.id) == blanks(entry.string)


def calls_in_the_source():
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args:
                yield f"{path.name}:{node.lineno}", node.func.id, node


def test_no_error_is_raised_as_finished_text():
    with_words = {"Failure", "WrongUsage", "Unusable", "NotFound", "Problem", "refusal", "show"}
    for place, name, call in calls_in_the_source():
        for argument in call.args if name in with_words else ():
            if isinstance(argument, ast.Constant | ast.JoinedStr):
                text = re.sub(r"{.*?}", "", ast.unparse(argument))
                assert not re.search("[a-z]{2} [a-z]{2}", text), place


def test_each_fact_of_a_message_has_its_blank():
    for place, name, call in calls_in_the_source():
        if name == "Message":
            assert not isinstance(call.args[0], ast.JoinedStr), place
            if isinstance(call.args[0], ast.Constant):
                facts = {keyword.arg for keyword in call.keywords} - {None}
                assert facts <= blanks(call.args[0].value), place


@pytest.mark.parametrize(
    "carried",
    [
        lambda problem: problem,
        lambda problem: pickle.loads(pickle.dumps(problem)),
        lambda problem: records.decode(records.encode(problem), Problem),
    ],
)
def test_a_users_words_stay_even_where_they_are_ours_too(carried):
    cause = Message("it has no column {theirs!r}", theirs="leave it out")
    problem = Problem("schema", "the source", cause, Message("leave it out"), 2, "is empty")
    said = Words("zh").message(carried(problem))
    assert re.findall("[a-z]+(?: [a-z]+)+", said) == ["the source", "is empty", "leave it out"]
    assert str(carried(problem)) == str(problem)


def test_what_an_earlier_release_stored_stays_english():
    stored = b'{"code": "schema", "file": "a.csv", "cause": "is empty", "fix": "fill it in"}'
    said = Words("zh").message(records.decode(stored, Problem))
    assert "is empty" in said and "fill it in" in said


def test_a_third_language_needs_only_a_catalogue(tmp_path):
    from babel.messages import Catalog, mofile

    shutil.copytree(SOURCE, tmp_path / "lesionscore")
    shutil.copytree(ROOT / "rules", tmp_path / "lesionscore" / "template" / "rules")
    folder = tmp_path / "lesionscore" / "locale" / "fr" / "LC_MESSAGES"
    folder.mkdir(parents=True)
    catalog = Catalog("fr")
    catalog.add("Checklist", "Liste de contrôle")
    with (folder / f"{DOMAIN}.mo").open("wb") as file:
        mofile.write_mo(file, catalog)
    env = {"PYTHONPATH": str(tmp_path)}
    assert "Liste de contrôle" in shell(
        COMMAND, "--lang", "fr", "rules", "lung", cwd=tmp_path, env=env
    )


@pytest.fixture
def chinese(monkeypatch):
    monkeypatch.setenv(VARIABLE, "zh")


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


def test_a_stored_result_gives_its_invalid_cases_in_either_language(tmp_path):
    package = write_package(tmp_path, rows=[nodule("a"), nodule("b")])
    submission = write_submission(tmp_path / "model", rows=[mark("a"), mark("b", confidence=87)])
    api.seal(package)
    api.score(package, submission, bootstrap=0).write(tmp_path / "out")
    for lang, fix in (("en", "Fix: give a probability"), ("zh", "解决办法：")):
        page = api.report(tmp_path / "out", tmp_path / f"{lang}.html", lang=lang).read_text("utf-8")
        (row,) = re.findall('<td class="name lines">(.*?)</td>', page)
        assert fix in row and bool(english_in(row)) == (lang == "en")


def test_the_help_of_every_command_is_in_chinese(chinese):
    from typer.main import get_command

    from lesionscore.cli.main import app

    def paths(command):
        yield ()
        for name, below in getattr(command, "commands", {}).items():
            yield from ((name, *rest) for rest in paths(below))

    for path in paths(get_command(app)):
        assert english_in(lesionscore(*path, "--help")) == [], path


def test_no_translation_is_just_its_english():
    with (ROOT / "src/lesionscore/locale/zh/LC_MESSAGES/lesionscore.po").open("rb") as file:
        same = [each.id for each in read_po(file) if each.id and each.id == each.string]
    words = {
        word
        for text in same
        for word in re.findall(r"[a-z]{2,}", re.sub(r"\{.*?\}|[A-Z]\w*", "", text))
    }
    assert not words
