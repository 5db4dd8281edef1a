"""The entry point of the scripts in `stages/`. Each stage imports only what it needs."""

import sys
from importlib import import_module
from pathlib import Path

from lesionscore.errors import Failure
from lesionscore.installation import tune_process

MODULES = {
    "fingerprint": "fingerprint",
    "validate": "validate",
    "resample": "each_model",
    "match": "each_model",
    "metrics": "each_model",
    "bootstrap": "each_model",
    "quality": "quality",
}


def run_stage(name: str) -> None:
    """Run one stage in the repository that is the working directory."""
    tune_process()
    try:
        getattr(import_module(f"lesionscore.repository.pipeline.{MODULES[name]}"), name)(Path.cwd())
    except (Failure, OSError) as error:
        sys.exit(f"{name}: {error}")
