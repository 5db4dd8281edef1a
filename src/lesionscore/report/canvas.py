"""Matplotlib, set up for figures that stay legible in one column and in grey."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lesionscore.errors import Failure
from lesionscore.messages import Message

COLUMN_INCHES = 3.5
DOTS_PER_INCH = 300
FORMATS: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}
CHINESE_FONTS = (
    *("Noto Sans CJK SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC", "SimHei"),
    *("WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Noto Sans CJK JP", "Droid Sans Fallback"),
)
# Colours that colour-blind readers can tell apart. In grey, the marker and the dashes do that.
COLOURS = ("#00517e", "#d55e00", "#009e73", "#000000", "#cc79a7", "#56b4e9", "#e69f00")
MARKERS = "os^Dv<>PX*"
DASHES = ("-", "--", ":", "-.")
SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "svg.hashsalt": "lesionscore",
    "text.parse_math": False,
}
# Matplotlib's settings are global, so one thread draws at a time.
_DRAWING = threading.RLock()


def look(number: int, **changes: object) -> dict[str, Any]:
    """The colour, marker and dashes of the model with this number."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": DASHES[number % len(DASHES)],
        **changes,
    }


@contextmanager
def drawing(text: str = "", *, is_for_a_page: bool = False) -> Iterator[None]:
    """The settings for figures that hold this `text`. A user's own settings do not apply.

    A page is shown in its reader's fonts, so ours only measure its text.
    """
    fonts = ["DejaVu Sans"]
    if re.search("[\u2e80-\uffef]", text):
        fonts += _chinese_fonts(required=not is_for_a_page)[:1]
    # Journals prefer TrueType, but Chinese fonts often have outlines of another kind.
    chosen: dict[Any, Any] = {"font.family": fonts, "pdf.fonttype": 42 if len(fonts) == 1 else 3}
    with _DRAWING, matplotlib.rc_context(), warnings.catch_warnings():
        if is_for_a_page:
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(SETTINGS | chosen)
        yield


def _chinese_fonts(*, required: bool) -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    if (found := [name for name in CHINESE_FONTS if name in installed]) or not required:
        return found
    raise Failure(
        Message(
            "The figures hold Chinese text, and no Chinese font is installed. Install one, such "
            "as Noto Sans CJK SC; then delete {folder}, and run this again.",
            folder=matplotlib.get_cachedir(),
        )
    )


def new_axes(inches: float = 2.8) -> Axes:
    """One chart, one column wide and so high."""
    return Figure((COLUMN_INCHES, inches), layout="constrained").add_subplot()


def file_of(axes: Axes, kind: str) -> bytes:
    """The chart as an SVG, PDF or PNG file. The same chart gives the same bytes."""
    figure = axes.get_figure(root=True)
    file = BytesIO()
    assert figure
    figure.savefig(file, format=kind, dpi=DOTS_PER_INCH, metadata=FORMATS[kind])
    return file.getvalue()


def with_fixed_margins(axes: Axes) -> Axes:
    """Far quicker than fitting them, for a chart that has only numbers along its axes."""
    figure = axes.get_figure(root=True)
    assert figure
    figure.set_layout_engine(None)
    figure.subplots_adjust(0.14, 0.15, 0.97, 0.97)
    return axes


def svg_element(axes: Axes) -> str:
    """The chart for a web page. Its text stays text, in the page's font."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        text = file_of(axes, "svg").decode()
    box, body = re.search(r'<svg[^>]*(viewBox="[^"]*")[^>]*>(.*)', text, re.DOTALL).groups()  # type: ignore[union-attr]
    body = re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"|font-family:[^;"]*;?', "", body)
    return f'<svg class="chart" role="img" {box}>{" ".join(body.split())}'
