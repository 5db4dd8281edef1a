"""The Python interface. Every command calls it.

Bad input raises `Rejected`, whose `problems` each give a code, file, row or case, cause and fix.
Any other `Failure` has a message for the user. The library logs to the logger `lesionscore`. It
never prints, changes directory or writes to the environment, and threads may call it at once.
"""

import logging

from lesionscore.api.quick import quick_coco, quick_lesions, quick_luna16, quick_masks, quick_picai
from lesionscore.api.repository import Repository
from lesionscore.api.scoring import check, declare_task, score, score_arrays, seal
from lesionscore.api.studies import agreement, compare, fragile, read_result, report, threshold
from lesionscore.errors import Failure, Frozen, Problem, Rejected, WrongUsage
from lesionscore.scoring.result import Result

__all__ = [
    "Failure", "Frozen", "Problem", "Rejected", "Repository", "Result", "WrongUsage", "agreement",
    "check", "compare", "declare_task", "fragile", "quick_coco", "quick_lesions", "quick_luna16",
    "quick_masks", "quick_picai", "read_result", "report", "score", "score_arrays", "seal",
    "threshold",
]  # fmt: skip

logging.getLogger("lesionscore").addHandler(logging.NullHandler())
