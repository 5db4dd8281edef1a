"""The report's templates, scripts and words, which the site's pages share."""

from lesionscore.hosting.column_roles import TITLES as COLUMN_TITLES
from lesionscore.report.cases.lesions import WITHIN_THE_LIMIT
from lesionscore.report.page_words import PageWords
from lesionscore.report.plain_rules import cost_of_a_miss, hit_rule
from lesionscore.report.rendering import ASSETS, environment, page_words, script_texts
from lesionscore.report.rewordings import SETTING_TITLES
from lesionscore.report.vocabulary import (
    THRESHOLD_RULES,
    class_title,
    known_class_title,
    subject_title,
)

__all__ = [
    "ASSETS", "COLUMN_TITLES", "SETTING_TITLES", "THRESHOLD_RULES", "WITHIN_THE_LIMIT", "PageWords",
    "class_title", "cost_of_a_miss", "environment", "hit_rule", "known_class_title", "page_words",
    "script_texts", "subject_title",
]  # fmt: skip
