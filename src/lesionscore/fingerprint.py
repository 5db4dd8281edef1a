"""The scorer's fingerprint: a hash of all that can move a number, and of nothing else.

A repository records results only with the scorer that it names. So help texts, reports, comments,
docstrings and the wording of messages are kept out of it. A text of several words that is data,
such as a placeholder that a table may hold, is written as a raw string, which does count.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

from lesionscore import __version__
from lesionscore.installation import SOURCE, TEMPLATE

NUMERICAL_CODE = (
    *("geometry", "formats", "rules", "matching", "metrics", "tracks", "inputs", "scoring"),
    *(
        "sources",
        "protocols",
        "repository/pipeline",
        "repository/intake/admitted.py",
        "execution.py",
        "spelling.py",
    ),
    # The verdicts on targets are part of a test result's release.
    *("study/targets.py", "study/conditions.py", "study/failures.py"),
    "repository/records/verdicts.py",
)
# These only put rules and finished results into words.
WORDS_ONLY = (
    *("rules/wording.py", "rules/task_wording.py"),
    *("scoring/results/words.py", "scoring/results/workbook.py", "scoring/results/exports.py"),
)
NUMERICAL_LIBRARIES = (
    *("imagecodecs", "numba", "numpy", "openpyxl", "pillow", "polars", "scikit-image", "scipy"),
    *("shapely", "simpleitk", "tifffile"),
)

# Python's own tokenizer differs between its versions, and would give each another fingerprint.
_STRING_OR_COMMENT = re.compile(r'"""(?s:.*?)"""|"(?:[^"\\\n]|\\.)*"|' r"'(?:[^'\\\n]|\\.)*'|#.*")
_TWO_WORDS = re.compile(r"[A-Za-z]{2}\S* +\S|\S +\S*[A-Za-z]{2}")
_BLANK = re.compile(r"\{[^{}]*\}")
_ONE_KIND_OF_BRACKET = str.maketrans("[{]}", "(())")
WORDING = "?"  # it is no part of Python
_MESSAGE = re.compile(r"\?(?:\?|f?'[0-9a-f]*')*")


def is_wording(literal: str, prefix: str) -> bool:
    """Whether a string of the source, with its quotes, is a message or a part of one."""
    if "r" in prefix or " " not in literal:
        return False
    text = literal[1:-1]
    return _TWO_WORDS.search(_BLANK.sub("x", text) if "f" in prefix else text) is not None


def _without_words(found: re.Match[str]) -> str:
    """A string is kept as hex digits, so that no bracket in it is counted."""
    literal = found[0]
    start = found.start()
    if literal[0] == "#":
        return ""
    line = found.string[found.string.rfind("\n", 0, start) + 1 : start]
    if literal.startswith('"""') and line.strip() in ("", "r"):
        return ""
    prefix = line[len(line.rstrip("rbf")) :]
    return WORDING if is_wording(literal, prefix) else f"'{literal.encode().hex()}'"


def without_prose(source: str) -> str:
    r"""Python source without docstrings, comments and messages, and however its lines are wrapped.

    >>> without_prose('fix = (\n    "save it "\n    "again"\n)  # why\n\n')
    'fix=?'
    """
    code = _STRING_OR_COMMENT.sub(_without_words, source).replace(f"f{WORDING}", WORDING)
    parts = []
    depth = 0
    brackets = code.translate(_ONE_KIND_OF_BRACKET)
    for line, its_brackets in zip(code.split("\n"), brackets.split("\n"), strict=True):
        if text := line.lstrip():
            parts.append(text if depth else "\n" + "\t" * (len(line) - len(text)) + text)
            depth += its_brackets.count("(") - its_brackets.count(")")
    code = "".join(parts).replace(" ", "").strip()
    # A long message is written in parts, within brackets of its own.
    code = _MESSAGE.sub(WORDING, code).replace(",)", ")")
    return code.replace(f"({WORDING})", WORDING)


def code_sha256(package: Path) -> str:
    """The hash of the numerical code in a copy of the package."""
    digest = hashlib.sha256()
    for part in NUMERICAL_CODE:
        paths = [package / part] if part.endswith(".py") else (package / part).rglob("*.py")
        for name in sorted(path.relative_to(package).as_posix() for path in paths):
            if name not in WORDS_ONLY:
                code = without_prose((package / name).read_text("utf-8"))
                digest.update(f"{name}\n{code}".encode())
    return digest.hexdigest()


def imported_version(library: str) -> str | None:
    """Of the copy that comes first on Python's path, and so is imported. None if there is none."""
    from importlib import metadata

    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


@cache
def scorer_version() -> str:
    """The release, and a hash of the code and libraries that could move a number."""
    layouts = (path.read_text("utf-8") for path in sorted(TEMPLATE.glob("layouts/*.yaml")))
    parts = [
        code_sha256(SOURCE),
        *(re.sub(r"(?m)^#.*\n", "", text) for text in layouts),
        *(imported_version(name) or "absent" for name in NUMERICAL_LIBRARIES),
    ]
    return f"{__version__}+{hashlib.sha256(' '.join(parts).encode()).hexdigest()[:12]}"
