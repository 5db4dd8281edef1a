"""Putting messages into a language, with gettext. A language is a catalogue under `locale/`."""

import gettext
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from lesionscore.errors import WrongUsage
from lesionscore.messages import BLANK, Message, written_facts

DOMAIN = "lesionscore"
CATALOGUES = Path(__file__).with_name("locale")
VARIABLE = "LESIONSCORE_LANG"
SOURCE_LANGUAGE = "en"
LANGUAGES = (SOURCE_LANGUAGE, *sorted(folder.name for folder in CATALOGUES.iterdir()))
Language = str  # one of `LANGUAGES`

HAN = "[\u4e00-\u9fff]"
FULL_STOPS = "[。！？；：]"
EDGE = "\0"  # marks where a fact meets its template


@cache
def _catalogue(language: Language) -> gettext.NullTranslations:
    return gettext.translation(DOMAIN, CATALOGUES, [language], fallback=language == SOURCE_LANGUAGE)


def _filled(template: str, facts: dict[str, str]) -> str:
    """Chinese has a space beside letters and digits, and none within itself."""
    text = BLANK.sub(lambda blank: EDGE + facts.get(blank["name"], blank[0]) + EDGE, template)
    if not text.isascii():
        text = re.sub(f"(?<={HAN}){EDGE}(?=[A-Za-z0-9])|(?<=[A-Za-z0-9]){EDGE}(?={HAN})", " ", text)
        text = re.sub(f"(?<={HAN}|{FULL_STOPS})({EDGE}+ {EDGE}*| {EDGE}+)(?={HAN})", "", text)
    return text.replace(EDGE, "")


class Words:
    """Says things in one language.

    >>> Words("zh")("Label {label}", label=2)
    '标签 2'
    """

    def __init__(self, language: Language) -> None:
        if language not in LANGUAGES:
            raise WrongUsage(
                Message(
                    "There is no text in {language!r}. Choose from {languages}.",
                    language=language,
                    languages=", ".join(LANGUAGES),
                )
            )
        self.language = language
        self._catalogue = _catalogue(language)

    def __call__(self, template: str, /, **facts: object) -> str:
        """A template of ours, with its blanks filled. Never give it a user's words."""
        texts = {}
        if isinstance(template, Message):
            texts = template.facts
            template = template.template
        return self._with_facts(self.translation(template), texts | written_facts(template, facts))

    def translation(self, template: str) -> str:
        """A template in this language, with its blanks still open."""
        return self._catalogue.gettext(template) if template else ""

    def fact(self, name: str, text: str) -> str:
        """What fills the blank of a name."""
        return self.message(text)

    def message(self, text: object) -> str:
        """A message in this language. Any other text is a user's or a program's, and stays.

        >>> Words("zh").message(Message("Label {label}", label=2)), Words("zh").message("Label 2")
        ('标签 2', 'Label 2')
        """
        text = str(text)
        return self(text) if isinstance(text, Message) else text

    def counted(self, count: int, one: str, many: str) -> str:
        """A number with its noun.

        >>> Words("en").counted(1, "{count} case", "{count} cases")
        '1 case'
        """
        return self._with_facts(self._catalogue.ngettext(one, many, count), {"count": f"{count:,}"})

    def listed(self, parts: Iterable[object]) -> str:
        """Some names, one after the other."""
        return self.pgettext("between names", ", ").join(map(self.message, parts))

    def sentences(self, parts: Iterable[str]) -> str:
        """Some sentences, one after the other."""
        # gettext takes an empty translation for none, so the space stands between two blanks.
        space = self(Message("{sentence} {next}", sentence="", next=""))
        return space.join(map(self.message, parts))

    def pgettext(self, context: str, text: str) -> str:
        """A text whose translation depends on where it stands."""
        return self._catalogue.pgettext(context, text)

    @property
    def own_name(self) -> str:
        """What its readers call the language."""
        return self.pgettext("the name of this catalogue's language", "English")

    def file_name(self, stem: str) -> str:
        """The name of a page in this language.

        >>> Words("en").file_name("report"), Words("zh").file_name("report")
        ('report.html', 'report.zh.html')
        """
        if self.language == SOURCE_LANGUAGE:
            return f"{stem}.html"
        return f"{stem}.{self.language}.html"

    def _with_facts(self, template: str, facts: dict[str, str]) -> str:
        if not facts:
            return template
        return _filled(template, {name: self.fact(name, fact) for name, fact in facts.items()})


ENGLISH = Words(SOURCE_LANGUAGE)


def nearest_language(wanted: str) -> Language:
    """Ours for a tag such as `zh-CN` or `zh_CN.UTF-8`. Where there is none, it is English."""
    tag = re.split("[-_.,;]", wanted.lower())[0]
    return tag if tag in LANGUAGES else SOURCE_LANGUAGE


def requested_words() -> Words:
    """Of the language that the user of a command asked for."""
    return Words(nearest_language(os.environ.get(VARIABLE, "")))
