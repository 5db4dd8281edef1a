"""This copy of lesionscore: the files it carries and its fingerprint, and how its processes start."""

import atexit
import gc
import hashlib
import os
from functools import cache
from pathlib import Path

from lesionscore import __version__

SOURCE = Path(__file__).parent
# A wheel carries the repository's files inside the package; a checkout has them at its root.
TEMPLATE = SOURCE / "template" if (SOURCE / "template").is_dir() else SOURCE.parents[1]
NUMERICAL_LIBRARIES = ("numba", "numpy", "pillow", "polars", "scipy", "shapely", "simpleitk")


def tune_process() -> None:
    """For our own processes, never a caller's."""
    # No sum here goes through BLAS, and its idle threads would spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The default makes the collector walk the large libraries again and again while they load,
    # and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


@cache
def scorer_version() -> str:
    """The release, and a hash of the code and libraries that could move a number."""
    from importlib.metadata import version

    digest = hashlib.sha256()
    for name in sorted(path.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("*.py")):
        if not name.startswith("template/"):
            digest.update(name.encode() + (SOURCE / name).read_bytes().replace(b"\r\n", b"\n"))
    digest.update(" ".join(map(version, NUMERICAL_LIBRARIES)).encode())
    return f"{__version__}+{digest.hexdigest()[:12]}"
