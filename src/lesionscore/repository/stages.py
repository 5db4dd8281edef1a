"""The entry point of the scripts in `stages/`. Every repository's past revisions import it."""

import sys
from importlib import import_module
from pathlib import Path

from lesionscore.errors import Failure
from lesionscore.installation import show_log, tune_process


def run_stage(name: str) -> None:
    """Run one stage in the repository that is the working directory."""
    tune_process()
    show_log()
    try:
        # Each stage imports only what it needs.
        import_module(f"lesionscore.repository.pipeline.{name}").run(Path.cwd())
    except (Failure, OSError) as error:
        sys.exit(f"{name}: {error}")
