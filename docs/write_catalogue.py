"""Bring the catalogues up to date with the source, and compile them.

Run it after changing any text. It lists what is new; translate that in the .po file, and run it
again. To begin a language, give its code: `python docs/write_catalogue.py fr`.
"""

import ast
import sys
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import IO, Any

from babel.messages import Catalog, mofile, pofile
from babel.messages.extract import extract_from_dir

from lesionscore.language import CATALOGUES, DOMAIN
from lesionscore.rules.loading import load_rules

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "lesionscore"
EPOCH = datetime(2027, 1, 1, tzinfo=UTC)  # a fixed date keeps the files the same from run to run
KEYWORDS = {
    **dict.fromkeys(("Message", "stored_text", "say", "_")),
    "counted": (2, 3),
    "pgettext": ((1, "c"), 2),
}


def extract_python(file: IO[bytes], keywords: Collection[str], *_: Any, **__: Any) -> Iterator[Any]:
    """A Babel extractor for the calls of the `keywords`, and the docstrings of commands."""
    for node in ast.walk(ast.parse(file.read())):
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", getattr(node.func, "id", ""))
            for texts in product(*map(_texts_of, node.args)) if name in keywords else ():
                if any(texts):
                    yield node.lineno, name, texts, []
        elif _is_command(node) and (text := ast.get_docstring(node)):
            yield node.lineno, "say", " ".join(text.split()), []


def _texts_of(node: ast.AST) -> list[str | None]:
    """An argument may choose between two texts."""
    if isinstance(node, ast.IfExp):
        return _texts_of(node.body) + _texts_of(node.orelse)
    value = getattr(node, "value", None)
    return [value if isinstance(value, str) else None]


def _is_command(node: ast.AST) -> bool:
    """One whose docstring is its help."""
    decorators = list(map(ast.unparse, getattr(node, "decorator_list", ())))
    return any(".command" in each and "help=" not in each for each in decorators)


def _catalog(language: str | None = None) -> Catalog:
    catalog = Catalog(language, project=DOMAIN, creation_date=EPOCH, revision_date=EPOCH)
    catalog.fuzzy = False
    catalog.header_comment = "# docs/write_catalogue.py keeps the list of texts."
    catalog.last_translator = catalog.language_team = catalog.msgid_bugs_address = DOMAIN
    return catalog


def source_texts() -> Catalog:
    """Every text of the product, with the files that hold it."""
    methods = [("**.py", extract_python), ("**.html", "jinja2"), ("**.js", "javascript")]
    options = {
        "**.html": {"extensions": "jinja2.ext.do", "silent": "false"},
        "**.js": {"parse_template_string": True},
    }
    catalog = _catalog()
    for file, _, text, _, context in extract_from_dir(SOURCE, methods, options, KEYWORDS):
        catalog.add(text, locations=[(Path(file).as_posix(), None)], context=context)
    return catalog


def main_file(language: str) -> Path:
    return CATALOGUES / language / "LC_MESSAGES" / f"{DOMAIN}.po"


def wanted_texts(language: str) -> dict[Path, Catalog]:
    """By each .po file. A released rule file never changes, so its translation lies beside it."""
    wanted = {main_file(language): source_texts()}
    for path in sorted(ROOT.glob("rules/*/*.yaml")):
        rules = load_rules(path.parent.name, path.stem)
        checklist = (text for key, text in rules.checklist.items() if not key.endswith("_zh"))
        texts = [rules.source, *checklist, *(clause.text for clause in rules.clauses.values())]
        texts += [group.name for group in rules.score]
        catalog = _catalog()
        # A text that several tracks share is translated once, beside the first of them.
        for text in texts:
            if not any(text in earlier for earlier in wanted.values()):
                catalog.add(text)
        wanted[path.with_suffix(f".{language}.po")] = catalog
    return wanted


def translations(language: str) -> Catalog:
    """All that a language's .po files hold now."""
    known = _catalog(language)
    for path in [main_file(language), *ROOT.glob(f"rules/*/*.{language}.po")]:
        if path.is_file():
            with path.open("rb") as file:
                for message in pofile.read_po(file):
                    if message.id:
                        known.add(message.id, message.string, context=message.context)
    return known


def is_translated(message: Any) -> bool:
    return all(message.string) if message.pluralizable else bool(message.string)


def write(language: str, known: Catalog) -> list[Any]:
    """Write a language's .po files and compile them. Returns the texts that are not translated."""
    compiled = _catalog(language)
    main_file(language).parent.mkdir(parents=True, exist_ok=True)
    for path, texts in wanted_texts(language).items():
        catalog = _catalog(language)
        for message in (each for each in texts if each.id):
            earlier = known.get(message.id, message.context)
            translation = earlier.string if earlier else ""
            for target in (catalog, compiled):
                target.add(message.id, translation, message.locations, context=message.context)
        with path.open("wb") as file:
            pofile.write_po(file, catalog, width=0)
    with main_file(language).with_suffix(".mo").open("wb") as file:
        mofile.write_mo(file, compiled)
    return [message.id for message in compiled if message.id and not is_translated(message)]


if __name__ == "__main__":
    languages = sys.argv[1:] or [folder.name for folder in CATALOGUES.iterdir()]
    lacking = [text for each in languages for text in write(each, translations(each))]
    sys.exit("\n".join(map(repr, lacking)) or None)
