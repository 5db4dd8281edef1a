"""This copy of lesionscore: the files that it carries, and how its own processes start."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TextIO

from lesionscore.errors import Failure
from lesionscore.language import requested_words
from lesionscore.messages import Message
from lesionscore.progress import TITLE_OF_BAR
from lesionscore.proxies import proxy_environment

SOURCE = Path(__file__).parent
# A wheel carries a repository's files inside the package. A checkout has them at its root.
TEMPLATE = SOURCE / "template" if (SOURCE / "template").is_dir() else SOURCE.parents[1]

# These libraries report usage, unless they are told otherwise before their import.
NO_USAGE_REPORTS = {
    "DVC_NO_ANALYTICS": "1",
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "GX_ANALYTICS_ENABLED": "false",
}


def own_environment() -> Mapping[str, str]:
    """What every process of ours adds to its environment: no reports, and no proxy for loopback."""
    return NO_USAGE_REPORTS | proxy_environment()


def tune_process() -> None:
    """Set up a process of our own: a command, a stage or a worker. Never call it in a caller's."""
    os.environ.update(own_environment())
    # No sum here goes through BLAS, and its idle threads would spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    TITLE_OF_BAR.set(lambda title: requested_words().message(title))
    # The default makes the collector walk the large libraries again and again while they load,
    # and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def check_processor(description: Path = Path("/proc/cpuinfo")) -> None:
    """Stop with one line where polars would die of an instruction that the processor lacks."""
    if not description.is_file():
        return
    with description.open() as lines:
        flags = next((line.split() for line in lines if line.startswith("flags")), None)
    if flags and "avx2" not in flags and not find_spec("_polars_runtime_compat"):
        raise Failure(
            Message("This processor has no AVX2. Run `pip install 'polars[rtcompat]'` first.")
        )


def require_whole_product() -> None:
    """Stop with a clear message where only the light distribution is installed."""
    if not all(map(find_spec, ("dvc", "prefect", "great_expectations"))):
        raise Failure(
            Message(
                "This needs DVC, Prefect and Great Expectations, which lesionscore-core leaves "
                "out. In a clone of lesionscore, run `pip install .` to get the whole product."
            )
        )


def show_log() -> None:
    """In a process of our own, print the log: news to standard output, and warnings to errors."""
    logger = logging.getLogger("lesionscore")
    logger.setLevel(logging.INFO)
    logger.handlers = [PrintingHandler()]
    logger.propagate = False


class PrintingHandler(logging.Handler):
    """Prints the log in the language that was asked for: into a file, or else as a command does."""

    def __init__(self, file: TextIO | None = None) -> None:
        super().__init__()
        self._file = file

    def emit(self, record: logging.LogRecord) -> None:
        stream = sys.stdout if record.levelno < logging.WARNING else sys.stderr
        text = requested_words().message(record.getMessage())
        print(text, file=self._file or stream, flush=True)


def repository_around(place: Path) -> Path | None:
    """The root of the evaluation repository that holds a path, if one does."""
    here = place.resolve()
    for folder in (here, *here.parents):
        if (folder / "rules").is_dir() and (folder / "dvc.yaml").is_file():
            return folder
    return None


def template_paths(tracks: Iterable[str]) -> dict[str, Path]:
    """The files that `init` lays down, by their names in a repository, with these tracks' rules."""
    folders = ("flows", "stages", "validations", "layouts", *(f"rules/{track}" for track in tracks))
    paths = [
        TEMPLATE / "dvc.yaml",
        *(path for top in folders for path in (TEMPLATE / top).glob("*")),
    ]
    return {
        path.relative_to(TEMPLATE).as_posix(): path
        for path in sorted(paths)
        if path.suffix in (".py", ".yaml", ".csv")
    }
