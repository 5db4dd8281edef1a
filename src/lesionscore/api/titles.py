"""What metrics, counts and settings are called."""

from lesionscore.report.metric_titles import meaning_of
from lesionscore.report.vocabulary import OVERALL_TITLES, count_title
from lesionscore.rules.model import shown
from lesionscore.study.targets import LATE, overall

__all__ = ["LATE", "OVERALL_TITLES", "count_title", "meaning_of", "overall", "shown"]
