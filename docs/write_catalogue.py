"""Bring the Chinese catalogues up to date with the source, and compile them.

Run it after changing any text. It lists what is new; translate that in the .po file, and run it
again. A text that no reader sees, such as a commit's title, is its own translation.
"""

import ast
import io
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from babel.messages import Catalog, mofile, pofile

from lesionscore.language import CATALOGUES
from lesionscore.rules.loading import load_rules

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "lesionscore"
MAIN, COMPILED = CATALOGUES / "zh.po", CATALOGUES / "zh.mo"
EPOCH = datetime(2027, 1, 1, tzinfo=UTC)  # a fixed date keeps the files the same from run to run
SAYING = re.compile(r"""\b(?:_|say)\(\s*"((?:[^"\\]|\\.)+)\"""")
PROSE = re.compile(r"[A-Za-z]{2}[,.:;?)'`]* | [(`']?[A-Za-z]{2}")
FOR_PROGRAMS = re.compile(
    r"[\u4e00-\u9fff]|^--\S+$|\b(SELECT|INSERT|UPDATE|DELETE|PRAGMA|WHERE|CREATE|BEGIN)\b|-src '"
)
# Every word that these calls are given is shown, even one that stands alone.
SHOWING_CALLS = ("say", "counted", "print_table", "print_paragraph", "show", "Option", "Argument")
SHOWN_NAMES = re.compile(
    r"(WORDS|TITLES|PANEL|^header(_of_\w+)?)$"
)  # and so is every word in these
NOT_SHOWN_CALLS = ("compile", "fullmatch", "match", "search", "sub", "findall", "finditer", "split")


def _template(node: ast.AST) -> str | None:
    """A string's text, with a numbered blank for each value that goes into it."""
    blanks = (f"{{{number}}}" for number in count())
    if isinstance(node, ast.JoinedStr):
        parts = (p.value if isinstance(p, ast.Constant) else next(blanks) for p in node.values)
        return "".join(parts)
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return re.sub(r"%(?:[sd]|\.\df)", lambda _: next(blanks), node.value)
    return None


def _texts(node: ast.AST, is_shown: bool = False) -> Iterator[str]:
    if isinstance(node, ast.Assert) or (isinstance(node, ast.Expr) and _template(node.value)):
        return
    if (text := _template(node)) is not None:
        is_word = is_shown and re.fullmatch(r"\W*[A-Za-z][\w'-]*\W*", text.strip())
        if (PROSE.search(text) or is_word) and not FOR_PROGRAMS.search(text):
            yield text.strip()
        for part in getattr(node, "values", ()):
            if isinstance(part, ast.FormattedValue):
                yield from _texts(part.value)
        return
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func).rpartition(".")[2]
        if name in NOT_SHOWN_CALLS and ast.unparse(node.func).startswith("re."):
            children = node.args[1:]
        is_shown = name in SHOWING_CALLS
    elif isinstance(node, ast.Subscript | ast.Compare | ast.keyword):
        is_shown = False
    elif isinstance(node, ast.Dict):
        yield from (text for key in node.keys if key for text in _texts(key))
        children = list(node.values)
    elif isinstance(node, ast.Assign | ast.AnnAssign):
        target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
        is_shown = bool(SHOWN_NAMES.search(ast.unparse(target)))
    elif isinstance(node, ast.FunctionDef) and any(
        ".command" in ast.unparse(each) for each in node.decorator_list
    ):
        yield " ".join((ast.get_docstring(node) or "").split())
    for child in children:
        yield from _texts(child, is_shown)


def source_texts() -> dict[str, list[str]]:
    """Every text of the product, with the files that hold it."""
    found: dict[str, list[str]] = {}
    for path in sorted([*SOURCE.rglob("*.*"), *ROOT.glob("flows/*.py")]):
        if path.suffix == ".py":
            texts = list(_texts(ast.parse(path.read_bytes())))
        elif path.suffix in (".html", ".js"):
            texts = SAYING.findall(path.read_text("utf-8"))
        else:
            continue
        name = path.relative_to(SOURCE if path.is_relative_to(SOURCE) else ROOT).as_posix()
        for text in dict.fromkeys(filter(None, texts)):
            found.setdefault(text, []).append(name)
    return found


def wanted_texts() -> dict[Path, dict[str, list[str]]]:
    """By each .po file. A released rule file never changes, so its translation lies beside it."""
    wanted = {MAIN: source_texts()}
    seen = set(wanted[MAIN])
    for path in sorted(ROOT.glob("rules/*/*.yaml")):
        rules = load_rules(path.parent.name, path.stem)
        checklist = (text for key, text in rules.checklist.items() if not key.endswith("_zh"))
        texts = [rules.source, *checklist, *(clause.text for clause in rules.clauses.values())]
        texts += [group.name for group in rules.score]
        # A text that several tracks share is translated once, beside the first of them.
        wanted[path.with_suffix(".zh.po")] = {text: [] for text in texts if text not in seen}
        seen.update(texts)
    return wanted


def translations() -> dict[str, str]:
    """All that the .po files hold now."""
    found = {}
    for path in [MAIN, *ROOT.glob("rules/*/*.zh.po")]:
        with path.open("rb") as file:
            found |= {each.id: each.string for each in pofile.read_po(file) if each.id}
    return found


def _catalog(texts: dict[str, list[str]], known: dict[str, str]) -> Catalog:
    catalog = Catalog("zh", project="lesionscore", creation_date=EPOCH, revision_date=EPOCH)
    catalog.fuzzy = False
    catalog.header_comment = "# Chinese for lesionscore. docs/write_catalogue.py keeps the list."
    catalog.last_translator = catalog.language_team = catalog.msgid_bugs_address = "lesionscore"
    for text, files in texts.items():
        catalog.add(text, known.get(text, ""), [(name, None) for name in files]).flags.clear()
    return catalog


def write(known: dict[str, str]) -> list[str]:
    """Write the .po files and the compiled catalogue. Returns the texts that lack Chinese."""
    every: dict[str, list[str]] = {}
    for path, texts in wanted_texts().items():
        with path.open("wb") as file:
            pofile.write_po(file, _catalog(texts, known), width=0)
        every |= texts
    compiled = io.BytesIO()
    mofile.write_mo(compiled, _catalog({text: [] for text in every if known.get(text)}, known))
    COMPILED.write_bytes(compiled.getvalue())
    return [text for text in every if not known.get(text)]


if __name__ == "__main__":
    sys.exit("\n".join(write(translations())) or None)
