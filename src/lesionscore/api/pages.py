"""The report's templates and scripts, which the site's pages share."""

from lesionscore.report.rendering import ASSETS, environment, page_words

__all__ = ["ASSETS", "environment", "page_words"]
