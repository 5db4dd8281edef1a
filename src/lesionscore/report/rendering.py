"""Templates and their words, in English and Chinese."""

import json
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lesionscore.rules.model import Rules
from lesionscore.scoring.scores import Scores
from lesionscore.scoring.words import number, score_rows

ASSETS = Path(__file__).with_name("assets")


class Words:
    """Text is written in English, and looked up by that."""

    def __init__(self, language: str) -> None:
        self.language = language
        self.space = "" if language == "zh" else " "  # between sentences
        self.known: dict[str, str] = (
            {} if language == "en" else json.loads((ASSETS / f"{language}.json").read_bytes())
        )

    def __call__(self, text: str, **facts: object) -> str:
        said = self.known.get(text, text)
        return said.format(**facts) if facts else said

    def checklist(self, rules: Rules, entry: str) -> str:
        """An entry of a rule file's checklist, in the file's own translation if it has one."""
        translated = rules.checklist.get(f"{entry}_{self.language}")
        return (
            rules.filled(translated) if translated else self(rules.filled(rules.checklist[entry]))
        )


@cache
def environment() -> Environment:
    """The shared Jinja environment. It escapes HTML, and an undefined name is an error."""
    templates = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": number}
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return templates


def index_page(
    results: dict[str, Scores], files: dict[str, str], rejections: dict[str, str]
) -> str:
    """The page that lists every current result. The other two name each language's page."""
    tracks: dict[str, list[dict[str, str]]] = {}
    for row in score_rows(results):
        tracks.setdefault(row["result"].partition("/")[0], []).append(row)
    return (
        environment()
        .get_template("index.html")
        .render(tracks=tracks, files=files, rejections=rejections)
    )


def rejections_page(rates: object, language: str) -> str:
    """The charts of how often pushes were rejected."""
    template = environment().get_template("rejections.html")
    return template.render(rates=rates, language=language, _=Words(language))
