"""What metrics, counts and settings are called."""

from lesionscore.report.metric_titles import meaning_of
from lesionscore.report.vocabulary import count_title
from lesionscore.rules.model import shown
from lesionscore.study.targets import LATE

__all__ = ["LATE", "count_title", "meaning_of", "shown"]
