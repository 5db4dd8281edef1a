"""What a study says, once, for the terminal, a page and a manuscript."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

import polars as pl
from markupsafe import Markup

from lesionscore.language import Words
from lesionscore.report.citations import Citations

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ABSENT = "–"


class Table(NamedTuple):
    """A table in words. Its first `text_columns` are aligned left."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int

    @property
    def shown_rows(self) -> list[list[str]]:
        """A first cell that repeats the one above it is left empty."""
        pairs = zip([[""], *self.rows], self.rows, strict=False)
        return [["" if row[0] == above[0] else row[0], *row[1:]] for above, row in pairs]


class Chart(NamedTuple):
    """A figure's file name without its ending, its points, how to draw it, and what it shows."""

    name: str
    points: pl.DataFrame
    draw: "Callable[[], Axes]"
    caption: str

    @property
    def text(self) -> str:
        """Enough of its words to tell which fonts it needs."""
        names = self.points.select(pl.col(pl.String).exclude("case_id").unique().str.join())
        return "".join([*(names.row(0) if names.width else ()), self.name, self.caption])


@dataclass(kw_only=True)
class Document:
    """In one language. `charts` is called only where they are drawn, since that takes time."""

    title: str = ""
    findings: list[str] = field(default_factory=list)
    tables: list[Table]
    charts: Callable[[], list[Chart]]
    methods: list[str]
    citations: Citations


class HasInterval(Protocol):
    """A value's 95% interval, if it has one."""

    ci_low: float | None
    ci_high: float | None


def number(value: float | None, decimals: int = 3, *, signed: bool = False) -> str:
    """As journals print it.

    >>> number(-0.25), number(0.25, signed=True), number(None)
    ('−0.250', '+0.250', '–')
    """
    if value is None:
        return ABSENT
    return f"{value:{'+' * signed}z.{decimals}f}".replace("-", "−")


def span(low: float | None, high: float | None, say: Words, decimals: int = 3) -> str:
    """An interval, or a range of quartiles."""
    if low is None or high is None:
        return ABSENT
    return say("{low} to {high}", low=number(low, decimals), high=number(high, decimals))


def interval(figure: HasInterval, say: Words, decimals: int = 3) -> str:
    """The interval of a figure."""
    return span(figure.ci_low, figure.ci_high, say, decimals)


def decimals_for(values: Iterable[float | None]) -> int:
    """Fewer for larger values."""
    largest = max((abs(value) for value in values if value is not None), default=0)
    return 3 if largest <= 1 else 2 if largest < 100 else 1


def p_phrase(p: float) -> str:
    """A p-value within a sentence.

    >>> p_phrase(0.0004), p_phrase(0.05)
    ('p < 0.001', 'p = 0.050')
    """
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def page_of(document: Document, say: Words) -> str:
    """One HTML file, which needs no other."""
    from lesionscore.report import canvas
    from lesionscore.report.rendering import rendered

    drawn = []
    for chart in document.charts():
        with canvas.drawing(chart.text, is_for_a_page=True):
            drawn.append((Markup(canvas.svg_element(chart.draw())), chart.caption))
    return rendered("document.html", say, document=document, drawn=drawn)
