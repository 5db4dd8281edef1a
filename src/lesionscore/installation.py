"""This copy of lesionscore: the files it carries and its fingerprint."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from lesionscore import __version__

SOURCE = Path(__file__).parent
# A wheel carries the repository's files inside the package; a checkout has them at its root.
TEMPLATE = SOURCE / "template" if (SOURCE / "template").is_dir() else SOURCE.parents[1]
NUMERICAL_LIBRARIES = ("numba", "numpy", "pillow", "polars", "scipy", "shapely", "simpleitk")


@cache
def scorer_version() -> str:
    """The release, and a hash of the code and libraries that could move a number."""
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("*.py")):
        if not name.startswith("template/"):
            digest.update(name.encode() + (SOURCE / name).read_bytes().replace(b"\r\n", b"\n"))
    digest.update(" ".join(map(version, NUMERICAL_LIBRARIES)).encode())
    return f"{__version__}+{digest.hexdigest()[:12]}"
