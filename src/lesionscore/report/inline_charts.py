"""The charts of a report, as SVG within its page."""

from functools import lru_cache

import polars as pl
from markupsafe import Markup, escape

from lesionscore.language import Words
from lesionscore.matching.columns import with_declared
from lesionscore.report.curves import AXIS_TITLES, POINTS

# A chart is drawn once with these for titles, and then serves every language.
STAND_INS = "@x@", "@y@"
DRAWN = {**POINTS, "mark": pl.String, "n": pl.Int64}


def curve_chart(points: pl.DataFrame, kind: str, say: Words) -> Markup:
    """One model's curve of a kind that `charts.curves` knows."""
    text = _drawn(tuple(with_declared(points, DRAWN).select(*DRAWN).rows()), kind)
    titles = [escape(say(title)) for title in AXIS_TITLES[kind]]
    for stand_in, title in zip(STAND_INS, titles, strict=True):
        text = text.replace(stand_in, title)
    return Markup(
        text.replace(' role="img"', f' role="img" aria-label="{titles[1]} / {titles[0]}"')
    )


@lru_cache(maxsize=256)
def _drawn(rows: tuple[tuple[object, ...], ...], kind: str) -> str:
    from lesionscore.report import canvas, charts

    points = pl.DataFrame(rows, DRAWN, orient="row").with_columns(model=pl.lit(""))
    with canvas.drawing():
        axes = charts.curves(points, STAND_INS, kind, [""])
        return canvas.svg_element(canvas.with_fixed_margins(axes))
