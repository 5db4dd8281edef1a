"""The templates of the pages, and what every one of them may use."""

import re
from base64 import b64encode
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lesionscore.language import LANGUAGES, Words
from lesionscore.report import leaderboard, vocabulary
from lesionscore.report.figures import axis_of
from lesionscore.report.metric_titles import mask_meaning, meaning_of, target_title

ASSETS = Path(__file__).with_name("assets")


@cache
def environment(*more_folders: Path) -> Environment:
    """A Jinja environment. It escapes HTML, and an undefined name is an error."""
    templates = Environment(
        loader=FileSystemLoader([*more_folders, ASSETS]),
        extensions=["jinja2.ext.do"],
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": vocabulary.rounded, "column_title": vocabulary.column_title}
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return templates


@cache
def script_texts(folder: Path) -> list[str]:
    """All that the scripts of a folder say."""
    scripts = (path.read_text("utf-8") for path in sorted(folder.glob("*.js")))
    return [text for script in scripts for text in re.findall(r'\bsay\(\s*"([^"]+)"', script)]


@cache
def _embedded_modules() -> dict[str, dict[str, str]]:
    """An import map that holds the scripts themselves, so that a report is one file."""
    addresses = {}
    for path in sorted(ASSETS.glob("scripts/*.js")):
        # A data: address has no folder that ./ could mean.
        source = path.read_bytes().replace(b'from "./', b'from "lesionscore/')
        addresses[f"lesionscore/{path.name}"] = (
            f"data:text/javascript;base64,{b64encode(source).decode()}"
        )
    return {"imports": addresses}


def page_words(say: Words) -> dict[str, object]:
    """What templates put things into words with."""
    titles = (
        *(vocabulary.track_title, vocabulary.subject_title, vocabulary.count_title),
        *(vocabulary.label_title, vocabulary.set_title, vocabulary.package_title),
        *(vocabulary.guideline_title, vocabulary.threshold_rule_title, target_title),
        *(vocabulary.code_title, vocabulary.stratum_title, meaning_of, mask_meaning),
    )
    return {
        "_": say,
        "language": say.language,
        "other_languages": {
            each: Words(each).own_name for each in LANGUAGES if each != say.language
        },
        "outcome_titles": vocabulary.OUTCOME_TITLES,
        "mark_titles": leaderboard.MARK_TITLES,
        "standing_titles": leaderboard.STANDING_TITLES,
        "axis_of": axis_of,
        "embedded_modules": _embedded_modules,
        "script_words": lambda: {text: say(text) for text in script_texts(ASSETS / "scripts")},
        **{title.__name__: partial(title, say=say) for title in titles},
    }


def rendered(template: str, say: Words, /, **parts: object) -> str:
    """A page, in one language."""
    return environment().get_template(template).render(page_words(say) | parts)
