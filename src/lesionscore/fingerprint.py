"""The scorer's fingerprint: a hash of all that can move a number, and of nothing else.

A new fingerprint makes a repository score everything again, so help texts, reports, comments and
docstrings are kept out of it.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

from lesionscore import __version__
from lesionscore.installation import SOURCE, TEMPLATE

NUMERICAL_CODE = (
    *("geometry", "formats", "rules", "matching", "metrics", "tracks", "inputs", "scoring"),
    *("protocols", "repository/pipeline", "execution.py", "spelling.py"),
)
# These only put rules and finished results into words.
WORDS_ONLY = (
    *("rules/wording.py", "rules/task_wording.py"),
    *("scoring/words.py", "scoring/workbook.py", "scoring/exports.py"),
)
NUMERICAL_LIBRARIES = ("numba", "numpy", "pillow", "polars", "scipy", "shapely", "simpleitk")

# Python's own tokenizer differs between its versions, and would give each another fingerprint.
# Strings are matched too, so that a # inside one is not taken for a comment.
_DOCSTRING_STRING_OR_COMMENT = re.compile(
    r'^ *"""(?s:.*?)"""$'
    r'|("""(?s:.*?)"""'
    r'|"(?:[^"\\\n]|\\.)*"'
    r"|'(?:[^'\\\n]|\\.)*')"
    r"| *#.*",
    re.MULTILINE,
)


def without_prose(source: str) -> str:
    r"""Python source without its docstrings, comments and blank lines.

    >>> without_prose('size = "#1"  # why\n\n')
    'size = "#1"'
    """
    code = _DOCSTRING_STRING_OR_COMMENT.sub(r"\1", source)
    return "\n".join(filter(None, code.splitlines()))


def code_sha256(package: Path) -> str:
    """The hash of the numerical code in a copy of the package."""
    digest = hashlib.sha256()
    for part in NUMERICAL_CODE:
        paths = [package / part] if part.endswith(".py") else (package / part).glob("*.py")
        for name in sorted(path.relative_to(package).as_posix() for path in paths):
            if name not in WORDS_ONLY:
                digest.update(
                    f"{name}\n{without_prose((package / name).read_text('utf-8'))}".encode()
                )
    return digest.hexdigest()


@cache
def scorer_version() -> str:
    """The release, and a hash of the code and libraries that could move a number."""
    from importlib.metadata import version

    layouts = (path.read_text("utf-8") for path in sorted(TEMPLATE.glob("layouts/*.yaml")))
    parts = " ".join(
        [code_sha256(SOURCE), *map(without_prose, layouts), *map(version, NUMERICAL_LIBRARIES)]
    )
    return f"{__version__}+{hashlib.sha256(parts.encode()).hexdigest()[:12]}"
