"""Messages as a page says them: with the site's own settings and titles, and never a command."""

import re
from collections.abc import Callable
from functools import cache

from lesionscore.inputs.manifests import NAME
from lesionscore.language import Language, Words
from lesionscore.messages import Message
from lesionscore.report import vocabulary
from lesionscore.report.rewordings import REWORDED, SETTING_TITLES

FLAG = re.compile(r"(?<![A-Za-z0-9-])--(?:reference-(?=[a-z])|prediction-)?([a-z][a-z_-]*[a-z])")
COMMAND = re.compile(r"`(?:lesionscore|dvc|git|quick|import|check)\b[^`]*`")
CLAUSE_END = re.compile(r"((?<=[.;:]) (?![^`]*`(?:[ ,.;]|$))|(?<=[。；：]))")
OPERATORS_JOB = Message("whoever runs the server can do the rest")
OTHER_SETTING = Message("a setting that this site does not have")
TITLED_FACTS: dict[str, Callable[[str, Words], str]] = {
    **dict.fromkeys(("track", "other_track"), vocabulary.track_title),
    **dict.fromkeys(("set", "set_name", "sets"), vocabulary.set_in_a_sentence),
    **dict.fromkeys(("attributes", "class_column"), vocabulary.subject_title),
    "classes": vocabulary.known_class_title,
    **dict.fromkeys(("rule", "threshold_rule"), vocabulary.threshold_rule_title),
    "meant": vocabulary.meaning_title,
    "column": vocabulary.column_title,
    "frame": lambda frame, say: say("voxel indices") if frame == "voxel" else frame.upper(),
    "guideline": vocabulary.guideline_title,
    **dict.fromkeys(("shape", "geometry"), vocabulary.shape_title),
}


def flags_in(text: str) -> set[str]:
    """The options that a message names, without their dashes. A user's own words name none.

    >>> sorted(flags_in(Message("give {option}, or --as-given", option="--prediction-map 1=2")))
    ['as-given', 'map']
    >>> flags_in(Message("it has no column {theirs}", theirs="--map"))
    set()
    """
    if not isinstance(text, Message):
        return set()
    template = REWORDED.get(text.template, text.template)
    named = FLAG.findall(f"{text.template} {template} {text.facts.get('option', '')}")
    return set(named).union(*map(flags_in, text.facts.values()))


def _setting(flag: str, say: Words) -> str:
    if flag not in SETTING_TITLES:
        return say(OTHER_SETTING)
    return say("“{setting}”", setting=SETTING_TITLES[flag])


@cache
def _for_a_page(template: str, language: Language) -> str:
    say = Words(language)
    text = say.translation(REWORDED.get(template, template))
    if COMMAND.search(text):
        clauses = CLAUSE_END.split(text)
        text = "".join(_without_a_command(clause, say) for clause in clauses)
    return FLAG.sub(lambda flag: _setting(flag[1], say), text)


def _without_a_command(clause: str, say: Words) -> str:
    if not COMMAND.search(clause):
        return clause
    words = say(OPERATORS_JOB)
    is_a_sentence = clause[0].isupper() or (clause[0] == "`" and clause.endswith("."))
    stop = clause[-1] if clause[-1] in ".;:。；：" else ""
    return (words.capitalize() if is_a_sentence else words) + stop


class PageWords(Words):
    """For the site and the reports.

    >>> PageWords("en")(Message("the {set} set lacks --cases", set="test-north"))
    'the test (north) set lacks “Table of cases”'
    """

    def translation(self, template: str) -> str:
        return _for_a_page(str.__str__(template), self.language)

    def fact(self, name: str, text: str) -> str:
        if isinstance(text, Message):
            return self(text)
        if name == "option" and (flags := dict.fromkeys(FLAG.findall(text))):
            return self.listed(_setting(flag, self) for flag in flags)
        if name in TITLED_FACTS:
            return self.listed(TITLED_FACTS[name](part, self) for part in text.split(", "))
        return vocabulary.package_title(text, self) if NAME.fullmatch(text) else text
