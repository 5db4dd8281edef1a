"""What metrics, counts and settings are called."""

from lesionscore.report.losses import CAUSE_TITLES, largest_loss
from lesionscore.report.metric_titles import meaning_of
from lesionscore.report.vocabulary import OVERALL_TITLES, count_title
from lesionscore.rules.model import shown
from lesionscore.study.targets import LATE, overall

__all__ = [
    "CAUSE_TITLES",
    "LATE",
    "OVERALL_TITLES",
    "count_title",
    "largest_loss",
    "meaning_of",
    "overall",
    "shown",
]
