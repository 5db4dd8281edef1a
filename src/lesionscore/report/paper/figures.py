"""Which figures some results allow, and the points of each."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import polars as pl
from matplotlib.axes import Axes

from lesionscore.language import Words
from lesionscore.report import charts
from lesionscore.report.curves import AXIS_TITLES, calibration_curve, detection_curves, roc_curve
from lesionscore.report.metric_titles import title_of
from lesionscore.report.paper.tables import class_title
from lesionscore.scoring.groups.patients import patients_by_id
from lesionscore.scoring.groups.strata import column_groups
from lesionscore.scoring.results.words import p_text
from lesionscore.study.manuscript import Manuscript
from lesionscore.study.subgroups import difference_p

CLASSES_IN_A_FIGURE = 30
FOREST = {
    **dict.fromkeys(("column", "subgroup", "model"), pl.String),
    "patients": pl.Int64,
    **dict.fromkeys(("value", "ci_low", "ci_high", "p_of_difference"), pl.Float64),
}


class Chart(NamedTuple):
    """A figure's file name without its ending, its points, and how to draw it."""

    name: str
    points: pl.DataFrame
    draw: Callable[[], Axes]


def figures(study: Manuscript, say: Words) -> list[Chart]:
    """Every figure that applies."""
    kinds = (_distributions, _curves, _forests, _bland_altman, _rank_stability)
    return [
        chart._replace(name=re.sub(r"[^\w-]+", "_", chart.name))
        for kind in kinds
        for chart in kind(study, say)
    ]


def _title(study: Manuscript, metric: str, say: Words) -> str:
    units = study.table.filter(metric=metric)["unit"].drop_nulls()
    return title_of(metric, next(iter(units), None), say)


def _leading_title(study: Manuscript, say: Words) -> str:
    entry = study.leading
    is_only_class = study.table["class"].n_unique() == 1
    of_class = "" if is_only_class else class_title(entry.class_name, say)
    return " · ".join(filter(None, [_title(study, entry.metric, say), of_class]))


def _distributions(study: Manuscript, say: Words) -> Iterator[Chart]:
    for (metric,), points in study.case_values.partition_by("metric", as_dict=True).items():
        labels = points["class"].unique(maintain_order=True)
        for page, start in enumerate(range(0, len(labels), CLASSES_IN_A_FIGURE), 1):
            titles = {each: class_title(each, say) for each in labels[start:][:CLASSES_IN_A_FIGURE]}
            of_classes = points.filter(pl.col("class").is_in(list(titles)))
            shown = of_classes.with_columns(pl.col("class").replace(titles))
            title = _title(study, metric, say)
            if of_classes["is_penalty"].any():
                title += "\n" + say("× is a penalty for an empty mask, and no measurement")
            draw = partial(charts.distributions, shown, [*study.results], title)
            yield Chart(
                f"distribution_{metric}" + (f"_{page}" if page > 1 else ""), of_classes, draw
            )


def _curves(study: Manuscript, say: Words) -> Iterator[Chart]:
    lines: dict[tuple[str, str], list[pl.DataFrame]] = {}
    for model, outcomes in study.outcomes.items():
        scores = study.results[model].summary
        of_models = {
            (kind, kind): rows
            for kind, rows in detection_curves(study.track, outcomes, scores).items()
        }
        if (roc := roc_curve(outcomes, scores)) is not None:
            of_models["roc", "roc"] = roc
        for name, figure in scores.metrics.items():
            if figure.reliability:
                of_models[f"calibration_{name}", "calibration"] = calibration_curve(
                    figure.reliability
                )
        for key, rows in of_models.items():
            lines.setdefault(key, []).append(rows.select(pl.lit(model).alias("model"), pl.all()))
    for (name, kind), parts in lines.items():
        points = pl.concat(parts)
        (x_title, y_title) = map(say, AXIS_TITLES[kind])
        draw = partial(charts.curves, points, (x_title, y_title), kind, list(study.results))
        yield Chart(name, points, draw)


def _forests(study: Manuscript, say: Words) -> Iterator[Chart]:
    name = study.leading.name
    first = next(iter(study.outcomes.values()))
    groups = column_groups(first.cases)
    patient = patients_by_id(first)
    metrics = {
        model: study.metrics_of(of_model).get(name) for model, of_model in study.outcomes.items()
    }
    for column, members in groups.items():
        rows = []
        tests = []
        for model, metric in metrics.items():
            if metric is None or len(members) < 2:
                continue
            p = difference_p(metric, list(members.values()), patient)
            if p is not None:
                sign = "" if p < 0.001 else "="
                tests.append(f"{model}: " * (len(metrics) > 1) + f"p{sign}{p_text(p)}")
            for value, figure in study.by_subgroup(model, metric, members).items():
                count = figure.patients or 0
                ends = figure.ci_low, figure.ci_high
                rows.append((column, value, model, count, figure.value, *ends, p))
        points = pl.DataFrame(rows, FOREST, orient="row")
        if points["value"].count():
            shown = points.with_columns(subgroup=pl.format("{} ({})", "subgroup", "patients"))
            lead = say("By {column} (patients)", column=column)
            heading = "\n".join(
                [
                    lead,
                    *(
                        tests
                        or [say("No test: the groups share patients,\nor only one has a value")]
                    )[:6],
                ]
            )
            title = _leading_title(study, say)
            draw = partial(charts.forest, shown, list(study.results), title, heading)
            yield Chart(f"subgroups_{column}", points, draw)


def _bland_altman(study: Manuscript, say: Words) -> Iterator[Chart]:
    labels = dict.fromkeys(entry.label for entry in study.entries if entry.label)
    for label in labels:
        parts = []
        unit = ""
        prefix = study.track.regions.prefix(label)
        for model, of_model in study.outcomes.items():
            known = study.results[model].summary.metrics
            if not (bias := known.get(f"{prefix}volume_error_ml")):
                continue
            rows = of_model.regions.filter(label=label).drop_nulls("volume_error_ml")
            unit = bias.unit
            lines = {"bias": bias} | {
                f"{end}_limit": known[f"{prefix}volume_{end}_limit_ml"]
                for end in ("lower", "upper")
            }
            parts.append(
                rows.select(
                    model=pl.lit(model),
                    case_id=of_model.cases["case_id"].gather(rows["case"]),
                    mean=pl.mean_horizontal("reference_ml", "prediction_ml"),
                    difference="volume_error_ml",
                    **{name: pl.lit(figure.value, pl.Float64) for name, figure in lines.items()},
                )
            )
        if parts:
            titles = (
                say("Mean of the two ({unit})", unit=unit),
                say("Prediction − reference ({unit})", unit=unit),
            )
            points = pl.concat(parts)
            heading = class_title(label, say)
            draw = partial(charts.bland_altman, points, list(study.results), titles, heading)
            yield Chart(f"bland_altman_{label}", points, draw)


def _rank_stability(study: Manuscript, say: Words) -> Iterator[Chart]:
    if study.comparison and study.comparison.ranked_by == study.leading.name:
        rows = [
            (place.model, rank, share)
            for place in study.comparison.ranking
            for rank, share in enumerate(place.rank_shares, 1)
        ]
        points = pl.DataFrame(rows, ["model", "rank", "share"], orient="row")
        title = say("Rank in the resamples, by {metric}", metric="\n" + _leading_title(study, say))
        yield Chart("rank_stability", points, partial(charts.rank_stability, points, title))
