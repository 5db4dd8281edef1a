"""A result's figures in words. This module is light, so that `--help` is instant."""

from lesionscore.metrics.definition import SHARE
from lesionscore.scoring.results.words import (
    flag_texts,
    headline_cells,
    interval_text,
    number,
    p_text,
    score_rows,
)

__all__ = [
    "SHARE",
    "flag_texts",
    "headline_cells",
    "interval_text",
    "number",
    "p_text",
    "score_rows",
]
