"""English and Chinese. Text is written in English, and looked up in a gettext catalogue.

Messages stay English inside the product, since results and the ledger store them, and one message
may have readers of both languages. They are translated where they are shown: see `Words.retold`.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from gettext import GNUTranslations
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from lesionscore.errors import WrongUsage

Language = Literal["en", "zh"]
LANGUAGES: tuple[Language, ...] = get_args(Language)
VARIABLE = "LESIONSCORE_LANG"
CATALOGUES = Path(__file__).with_name("locale")
BLANK = re.compile(r"\{(\w+)\}")
LONGEST_RETOLD = 3000  # characters; a longer text is a user's, or another program's
# Where a text may be cut into parts that the catalogue has, and what joins their translations.
JOINTS = (
    *(("\n", "\n"), (r"(?<=[.?]) (?=[A-Z`\d])", ""), ("; ", "；"), (": ", "：")),
    *((", or ", "，或"), (", ", "，"), (r" (?=\()", "")),
)
MOST_CUTS, LEAST_LETTERS = 4, 5
# As `errors.Problem` prints itself. Its file and its case are the user's own words.
PROBLEM = re.compile(r"\[(\w+)\] (.*?)(?:, row (\d+))?(?:, case (.*?))?: (.*)\. Fix: (.*)\.")
HAN = "[\u4e00-\u9fff]"
LATIN = re.compile("[A-Za-z]")
# The single words that messages put into their blanks.
FILLING_WORDS = (
    "added",
    "appeared",
    "changed",
    "ignored",
    "pixels",
    "predictions",
    "references",
    "removed",
    "vanished",
)


class _Template(NamedTuple):
    fixed_parts: list[str]
    blanks: list[str]
    translation: str
    letters: int  # in its fixed parts

    def facts_in(self, text: str) -> dict[str, str] | None:
        """What fills each blank, if the text is this template."""
        if not all(part in text for part in self.fixed_parts):
            return None
        found = re.fullmatch("(.*?)".join(map(re.escape, self.fixed_parts)), text, re.DOTALL)
        if not found:
            return None
        # One such as "{low} to {high}" would match half of all sentences, so it takes only names.
        is_vague = self.letters < LEAST_LETTERS
        if is_vague and not all(
            re.fullmatch(r"\S+(, \S+)*( \*)?", fact) for fact in found.groups()
        ):
            return None
        return dict(zip(self.blanks, found.groups(), strict=True))


@cache
def catalogue(language: str) -> dict[str, str]:
    """Each English text with its translation."""
    if language == "en":
        return {}
    with (CATALOGUES / f"{language}.mo").open("rb") as file:
        # gettext has no public way to list its entries.
        entries: dict[str, str] = vars(GNUTranslations(file))["_catalog"]
    return {text: translation for text, translation in entries.items() if text}


@cache
def _templates(language: str) -> list[_Template]:
    """The texts that have blanks. One with more fixed words is the safer match, and comes first."""
    found = []
    for text, translation in catalogue(language).items():
        parts = BLANK.split(text)
        if len(parts) > 1 and translation != text:
            letters = len(LATIN.findall("".join(parts[::2])))
            found.append(_Template(parts[::2], parts[1::2], translation, letters))
    return sorted(found, key=lambda template: -template.letters)


@lru_cache(maxsize=20_000)
def _retold(language: str, text: str) -> str:
    core = text.strip()
    # A single word may be a case's id or a column's name, and what is quoted is the user's own.
    if re.fullmatch("'[^']*'|`[^`]*`", core):
        return text
    if (" " not in core and core not in FILLING_WORDS) or len(core) > LONGEST_RETOLD:
        return text
    return text.replace(core, _retold_core(language, core))


def _retold_core(language: str, text: str) -> str:
    known = catalogue(language)
    if text in known:
        return known[text]
    if problem := PROBLEM.fullmatch(text):
        code, file, row, case, cause, fix = problem.groups()
        say = Words(language)
        place = [say(file) if " " in file else file]
        place += [say("row {number}", number=row)] * bool(row)
        place += [say("case {name}", name=case)] * bool(case)
        cause, fix = _retold(language, cause), _retold(language, fix)
        return f"[{code}] {'，'.join(place)}：{cause}。{say('Fix')}：{fix}。"
    # Messages are often joined, so every reading is tried. The best leaves the least English.
    return min(_readings(language, text), key=lambda reading: len(LATIN.findall(reading)))


def _by_template(language: str, text: str) -> str:
    if " " in text and text in catalogue(language):
        return catalogue(language)[text]
    for template in _templates(language):
        if facts := template.facts_in(text):
            retold = {name: _retold(language, fact) for name, fact in facts.items()}
            return filled(template.translation, retold)
    return text


def _readings(language: str, text: str) -> Iterator[str]:
    yield text
    yield _by_template(language, text)
    # A faulty cell is named by its column, and perhaps its value, before the cause.
    if cell := re.fullmatch(r"(\S+(?: '.*')?) (.+)", text):
        yield f"{cell[1]} {_by_template(language, cell[2])}"
    for joint, glue in JOINTS:
        cuts = list(re.finditer(joint, text))
        for cut in cuts if len(cuts) <= MOST_CUTS else [cuts[len(cuts) // 2]]:
            sides = text[: cut.start()], text[cut.end() :]
            yield glue.join(_retold(language, side) for side in sides)
    if text.endswith("."):
        yield _retold(language, text[:-1]) + "。"


def filled(template: str, facts: dict[str, str]) -> str:
    """A template with its blanks filled. Any other braces stay as they are.

    >>> filled("{count} of {a: 1}", {"count": "3"})
    '3 of {a: 1}'
    """
    text = BLANK.sub(lambda blank: f"\0{facts.get(blank[1], blank[0])}\0", template)
    # At a blank's edge, Chinese has a space beside letters and digits, and none within itself.
    text = re.sub(f"(?<={HAN})\0(?=[A-Za-z0-9])|(?<=[A-Za-z0-9])\0(?={HAN})", " ", text)
    return re.sub(f"(?<={HAN})( \0|\0 )(?={HAN})|\0", "", text)


class Words:
    """Says things in one language.

    >>> Words("zh")("Label {label}", label=2)
    '标签 2'
    """

    def __init__(self, language: str) -> None:
        if language not in LANGUAGES:
            raise WrongUsage(f"There is no text in {language!r}. Choose en or zh.")
        self.language = language
        self.space = "" if language == "zh" else " "  # between sentences

    def __call__(self, text: str, /, **facts: object) -> str:
        """A text of the catalogue, with its blanks filled."""
        said = catalogue(self.language).get(text, text)
        return filled(said, {name: str(fact) for name, fact in facts.items()}) if facts else said

    def counted(self, count: int, one: str, many: str) -> str:
        """A number with its noun.

        >>> Words("en").counted(1, "{count} case", "{count} cases")
        '1 case'
        """
        return self(one if count == 1 else many, count=f"{count:,}")

    def listed(self, parts: Iterable[object]) -> str:
        """Some names, one after the other."""
        return ("、" if self.language == "zh" else ", ").join(map(str, parts))

    def retold(self, message: object) -> str:
        """A finished English message, by the template that it was made from.

        What fills the blanks is kept, or retold in turn if it is a message too.

        >>> Words("zh").retold("Label 2")
        '标签 2'
        """
        return str(message) if self.language == "en" else _retold(self.language, str(message))


ENGLISH = Words("en")


def requested_words() -> Words:
    """Of the language that the user of a command asked for."""
    return Words("zh") if os.environ.get(VARIABLE, "").lower().startswith("zh") else ENGLISH
