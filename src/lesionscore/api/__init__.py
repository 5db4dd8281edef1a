"""The Python interface. Every command calls it.

Bad input raises `Rejected`, whose `problems` each give a code, file, row or case, cause and fix.
Any other `Failure` has a message for the user. The library logs to the logger `lesionscore`. It
never prints, changes directory or writes to the environment, and threads may call it at once.
"""

import logging
from importlib import import_module
from typing import TYPE_CHECKING

from lesionscore.api.repository import Repository
from lesionscore.errors import Failure, Frozen, Problem, Rejected, WrongUsage

__all__ = [
    "Accumulator", "Failure", "Frozen", "Problem", "Rejected", "Repository", "Result", "WrongUsage",
    "agreement", "check", "check_targets", "compare", "declare_task", "export", "fragile",
    "import_files", "losses",
    "paper", "plan", "quick_challenge", "quick_coco", "quick_diagnosis", "quick_lesions",
    "quick_luna16", "quick_masks", "quick_picai", "read_names", "read_result", "readers", "report",
    "score", "score_arrays", "seal", "shift", "submit", "threshold",
]  # fmt: skip

_LAZY_MODULES = (
    *("api.client", "api.scoring", "api.quick", "api.studies", "api.publishing", "api.evidence"),
    "api.competing",
    *("scoring.plain_files.accumulator", "formats.name_maps"),
)

if TYPE_CHECKING:
    from lesionscore.api.client import submit
    from lesionscore.api.competing import export, losses
    from lesionscore.api.evidence import readers, shift
    from lesionscore.api.publishing import check_targets, paper, plan
    from lesionscore.api.quick import (
        quick_challenge,
        quick_coco,
        quick_diagnosis,
        quick_lesions,
        quick_luna16,
        quick_masks,
        quick_picai,
    )
    from lesionscore.api.scoring import check, declare_task, import_files, score, score_arrays, seal
    from lesionscore.api.studies import agreement, compare, fragile, read_result, report, threshold
    from lesionscore.formats.name_maps import read_names
    from lesionscore.scoring.plain_files.accumulator import Accumulator
    from lesionscore.scoring.results.result import Result
else:

    def __getattr__(name: str) -> object:
        """The numerical libraries load on first use. Most of a repository's commands need none."""
        for module in _LAZY_MODULES if name in __all__ else ():
            if found := getattr(import_module(f"lesionscore.{module}"), name, None):
                globals()[name] = found
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


logging.getLogger("lesionscore").addHandler(logging.NullHandler())
