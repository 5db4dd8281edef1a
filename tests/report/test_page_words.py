"""A page names no command or option, and says each rule in plain words that are true."""

import re

import pytest
from babel.messages.pofile import read_po
from support.commands import ROOT

from lesionscore.language import LANGUAGES
from lesionscore.messages import BLANK
from lesionscore.report.page_words import PageWords
from lesionscore.report.plain_rules import cost_of_a_miss, hit_rule
from lesionscore.report.rewordings import REWORDED
from lesionscore.report.vocabulary import class_title
from lesionscore.rules.loading import load_rules
from lesionscore.rules.names import BUILT_IN

pytestmark = pytest.mark.needs_whole_product
COMMAND_OR_OPTION = re.compile(r"(?<![A-Za-z0-9-])--[a-z]+|`lesionscore [a-z]+")


@pytest.fixture(scope="module")
def catalogue():
    with (ROOT / "src/lesionscore/locale/zh/LC_MESSAGES/lesionscore.po").open("rb") as file:
        return [each for each in read_po(file) if each.id and not each.pluralizable]


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_message_names_a_command_or_an_option_on_a_page(catalogue, language):
    say = PageWords(language)
    assert sum(bool(COMMAND_OR_OPTION.search(each.id)) for each in catalogue) > 100
    assert [text for each in catalogue if COMMAND_OR_OPTION.search(text := say(each.id))] == []


def test_each_rewording_is_of_a_message_that_is_still_used(catalogue):
    places = {each.id: {file for file, _ in each.locations} for each in catalogue}
    for template, reworded in REWORDED.items():
        assert places[template] - {"report/rewordings.py"}, template
        blanks = (
            {blank["name"] for blank in BLANK.finditer(text)} for text in (template, reworded)
        )
        assert next(blanks) >= next(blanks)


@pytest.mark.parametrize("track", BUILT_IN)
def test_a_tracks_words_are_plain_and_follow_its_values(track):
    rules = load_rules(track, "v1")
    for say in map(PageWords, LANGUAGES):
        text = hit_rule(rules, say) + cost_of_a_miss(rules, say)
        assert "≥" not in text and not re.search(r"[A-Z]{3}-\d", text)
        titles = [
            class_title(rules, name, each, say)
            for name, attribute in rules.attributes.items()
            for each in attribute.classes
        ]
        assert not any(title.isdecimal() for title in titles)
        if say.language == "zh":
            assert set(re.findall("[A-Za-z]*[a-z]{3}", text + " ".join(titles))) <= {"Dice"}

    say = PageWords("en")
    for name in re.findall(r"\{(\w+)\}", rules.checklist["matching"]):
        value = rules.values[name].value
        if isinstance(value, list):
            changed = [*value[:-1], value[-1] * 1.1]
        else:
            changed = "and" if value == "or" else value if isinstance(value, dict) else value * 1.1
        if changed != value and isinstance(changed, float | list | str) and rules.graph:
            assert hit_rule(rules.with_values({name: changed}), say) != hit_rule(rules, say), name


def test_the_tiers_of_mammography():
    assert hit_rule(load_rules("breast", "v1"), PageWords("en")).startswith(
        "A lesion counts as found if it meets the limit for its size: for one under 30 mm², the "
        "overlap is at least 30%; for one from 30 mm² to under 300 mm², the overlap is at least "
        "40%; for one of 300 mm² or more, the overlap is at least 50%. The overlap (IoU) is"
    )
