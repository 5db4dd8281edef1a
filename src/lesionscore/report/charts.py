"""Every chart, for the report and for a manuscript. Each is drawn from a table of its points."""

import textwrap
from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from rich.cells import cell_len

from lesionscore.report.canvas import look, new_axes

ROW_INCHES = 0.16
MARGIN_INCHES = 0.65
FP_TICKS = {0.125: "1/8", 0.25: "1/4", 0.5: "1/2", 1: "1", 2: "2", 4: "4", 8: "8"}
GREY = "#777777"
OPERATING = "#b4451f"
NAME_WIDTH = 20
MOST_TICKS = 13
MOST_WITH_BANDS = 3


def _wrapped(name: str) -> str:
    # A Chinese character is as wide as two letters.
    return textwrap.fill(name, NAME_WIDTH * len(name) // max(cell_len(name), 1) or 1)


def _legend(axes: Axes, models: Sequence[str], *, has_lines: bool = True) -> None:
    """Above the chart, which grows to make room. One model needs none."""
    figure = axes.get_figure(root=True)
    if len(models) < 2 or figure is None:
        return
    plain = {} if has_lines else {"linestyle": ""}
    handles = [Line2D([], [], **look(number, **plain)) for number in range(len(models))]
    columns = min(len(models), max(1, 50 // (max(map(cell_len, models)) + 7)))
    figure.set_figheight(figure.get_figheight() + ROW_INCHES * -(-len(models) // columns))
    figure.legend(handles, models, loc="outside upper center", ncols=columns, columnspacing=1)


def curves(points: pl.DataFrame, titles: tuple[str, str], kind: str, models: Sequence[str]) -> Axes:
    """A curve for each model, of a kind that `curves.AXIS_TITLES` names.

    The columns are model, x, y, the band's ci_low and ci_high, and `operating` for that one point.
    A row that has a `mark` is no part of a curve: a reader's point, or the line of treating all.
    A calibration point has its `n`.
    """
    axes = new_axes()
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=titles[0], ylabel=titles[1])
    if kind == "froc":
        axes.set_xscale("log", base=2)
        axes.minorticks_off()
        axes.set_xticks(list(FP_TICKS), list(FP_TICKS.values()))
        axes.set_xlim(1 / 16, 16)
    if kind in ("roc", "calibration"):
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
    if "mark" in points.columns:
        _marks(axes, points.drop_nulls("mark").unique(["mark", "x", "y"], maintain_order=True))
        points = points.filter(pl.col("mark").is_null())
    for number, model in enumerate(models):
        style = look(number)
        of_model = points.filter(model=model)
        line = of_model.filter(~pl.col("operating"))
        point = of_model.filter("operating")
        edges = line.drop_nulls("ci_low")["x", "ci_low", "ci_high"].to_numpy().T
        if kind == "calibration" and len(models) <= MOST_WITH_BANDS:
            axes.vlines(*edges, color=style["color"], linewidth=0.7, alpha=0.6)
        elif len(models) <= MOST_WITH_BANDS:
            axes.fill_between(*edges, color=style["color"], alpha=0.12, linewidth=0)
        if kind == "calibration" and len(models) == 1:
            _counts(axes, line)
        every = None if kind == "calibration" else (0.04 * number, 0.2)
        marks = {"markevery": every} if len(models) > 1 or not every else {"marker": ""}
        axes.plot(line["x"], line["y"], **(style | marks))
        face = OPERATING if len(models) == 1 else "white"
        axes.plot(point["x"], point["y"], **style, markersize=6.5, markerfacecolor=face)
    axes.grid()
    _legend(axes, models)
    return axes


def _marks(axes: Axes, points: pl.DataFrame) -> None:
    readers = points.filter(mark="reader")
    axes.plot(readers["x"], readers["y"], "x", color="black", markersize=4.5, zorder=3)
    if len(everyone := points.filter(mark="treat all")):
        axes.plot(everyone["x"], everyone["y"], color=GREY, linewidth=0.9, linestyle="--")
        axes.axhline(0, color="black", linewidth=0.6)
        top = everyone["y"][0] or 1.0  # no model can do better than the prevalence
        axes.set_ylim(-0.25 * top, 1.1 * top)


def _counts(axes: Axes, points: pl.DataFrame) -> None:
    """Above the chart, over the middle of each bin."""
    axes.set_ylim(-0.02, 1.1)
    axes.set_yticks(np.linspace(0, 1, 6))
    for x, count in points["x", "n"].iter_rows():
        text = f"{count / 1000:.0f}k" if count >= 10_000 else str(count)
        middle = (min(int(x * 10 + 1e-9), 9) + 0.5) / 10
        axes.text(middle, 1.06, text, fontsize=6, color=GREY, ha="center", va="center")


def _rows(names: Sequence[str], models: Sequence[str]) -> tuple[Axes, list[float], float]:
    """A chart with a row for each name: each model's offset within a row, and its height."""
    lines = max(_wrapped(name).count("\n") + 1 for name in names)
    inches = ROW_INCHES * (max(len(models), lines) + 0.5) * (0.7 if len(names) > 12 else 1.3)
    axes = new_axes(MARGIN_INCHES + max(inches, 0.14 * lines + 0.04) * len(names))
    axes.set_yticks(range(len(names)), list(map(_wrapped, names)))
    axes.set_yticks(np.arange(len(names) - 1) + 0.5, minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(axis="y", which="minor")
    axes.grid(axis="x")
    axes.set_ylim(len(names) - 0.5, -0.5)
    height = 0.85 / len(models)
    _legend(axes, models, has_lines=False)
    return axes, [(n - (len(models) - 1) / 2) * height for n in range(len(models))], height


def distributions(points: pl.DataFrame, models: Sequence[str], title: str) -> Axes:
    """Each case as a dot, over its class's median and quartiles. A penalty is a cross.

    Columns: class, model, value, is_penalty.
    """
    names = points["class"].unique(maintain_order=True).to_list()
    random = np.random.default_rng(0)
    axes, offsets, height = _rows(names, models)
    for (name, model), of_group in points.partition_by("class", "model", as_dict=True).items():
        number = models.index(model)
        values = of_group["value"].to_numpy()
        middle = names.index(name) + offsets[number]
        style = look(number, linestyle="")
        jitter = random.uniform(-0.3, 0.3, len(values)) * height
        is_penalty = of_group["is_penalty"].to_numpy()
        y = middle + jitter
        dots = values[~is_penalty], y[~is_penalty]
        axes.plot(*dots, **style, markersize=2.2, markeredgewidth=0, alpha=0.6)
        axes.plot(values[is_penalty], y[is_penalty], "x", color=style["color"], markersize=4)
        first, median, third = np.quantile(values, [0.25, 0.5, 0.75])
        top = middle - 0.42 * height
        bottom = middle + 0.42 * height
        box = [first, third, third, first, first], [top, top, bottom, bottom, top]
        axes.plot(*box, color="black", linewidth=0.5)
        axes.plot([median, median], [top, bottom], color="black", solid_capstyle="butt")
    axes.set_xlabel(title)
    return axes


def forest(points: pl.DataFrame, models: Sequence[str], title: str, heading: str) -> Axes:
    """Each subgroup's value and interval. Columns: subgroup, model, value, ci_low, ci_high."""
    names = points["subgroup"].unique(maintain_order=True).to_list()
    axes, offsets, _ = _rows(names, models)
    for row in points.drop_nulls("value").iter_rows(named=True):
        number = models.index(row["model"])
        y = names.index(row["subgroup"]) + offsets[number]
        style = look(number)
        if row["ci_low"] is not None:
            axes.plot([row["ci_low"], row["ci_high"]], [y, y], color=style["color"])
        axes.plot(row["value"], y, **style)
    axes.set(xlabel=title, title=heading)
    return axes


def over_periods(points: pl.DataFrame, series: Sequence[str], title: str) -> Axes:
    """Each period's value and interval. An alarm is ringed, and each baseline is a thin line.

    Columns: series, period, value, ci_low, ci_high, is_baseline and is_alarm, in order of time.
    """
    periods = points["period"].unique(maintain_order=True).to_list()
    axes = new_axes()
    for number, name in enumerate(series):
        own = points.filter(series=name).drop_nulls("value")
        style = look(number)
        x = np.array([periods.index(each) for each in own["period"]], float)
        x += (number - (len(series) - 1) / 2) * 0.5 / len(series)
        axes.vlines(x, *own["ci_low", "ci_high"].to_numpy().T, color=style["color"], linewidth=0.7)
        axes.plot(x, own["value"], **style)
        for value in own.filter("is_baseline")["value"]:
            axes.axhline(value, color=style["color"], linewidth=0.5, alpha=0.6)
        alarms = x[own["is_alarm"].to_numpy()], own.filter("is_alarm")["value"]
        axes.plot(*alarms, "o", color=OPERATING, markersize=9, markerfacecolor="none")
    step = -(-len(periods) // MOST_TICKS)
    axes.set_xticks(range(0, len(periods), step), periods[::step], rotation=45, ha="right")
    axes.set_ylabel(textwrap.fill(title, 36))
    axes.grid(axis="y")
    _legend(axes, series)
    return axes


def bland_altman(
    points: pl.DataFrame, models: Sequence[str], titles: tuple[str, str], heading: str
) -> Axes:
    """Columns: model, mean, difference, and that model's bias, lower_limit and upper_limit."""
    axes = new_axes()
    axes.axhline(0, color=GREY, linewidth=0.5)
    for number, model in enumerate(models):
        of_model = points.filter(model=model)
        dots = look(number, linestyle="", markerfacecolor="none", markeredgewidth=0.7)
        axes.plot(of_model["mean"], of_model["difference"], **dots)
        for column, width in (("bias", 1.3), ("lower_limit", 0.6), ("upper_limit", 0.6)):
            if of_model[column].count():
                axes.axhline(of_model[column][0], **look(number, marker="", linewidth=width))
    axes.set(xlabel=titles[0], ylabel=titles[1], title=heading)
    _legend(axes, models)
    return axes


def rank_stability(points: pl.DataFrame, title: str) -> Axes:
    """How often each model has each rank. Columns: model, rank, share."""
    models = points["model"].unique(maintain_order=True).to_list()
    axes, _, _ = _rows(models, [""])
    largest = min(17.0, 130 / len(models))
    for model, rank, share in points.filter(pl.col("share") > 0).iter_rows():
        y = models.index(model)
        axes.plot(rank, y, "o", markersize=largest * share**0.5, color="#b9cfdd")
        if len(models) <= 6:
            text = f"{share:.0%}" if share >= 0.005 else "<1%"
            axes.text(rank, y, text, fontsize=7, ha="center", va="center")
    axes.set_xticks(range(1, len(models) + 1, -(-len(models) // 10)))
    axes.set(xlim=(0.5, len(models) + 0.5), xlabel=title)
    return axes
