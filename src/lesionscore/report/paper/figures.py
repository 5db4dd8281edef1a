"""Which figures some results allow, and the points of each."""

import re
from collections.abc import Iterator
from functools import partial

import polars as pl

from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.report import charts
from lesionscore.report.curves import AXIS_TITLES, calibration_curve, detection_curves
from lesionscore.report.diagnosis import questions_of
from lesionscore.report.documents import Chart, p_phrase
from lesionscore.report.paper.tables import class_title, column_title, entry_title
from lesionscore.report.vocabulary import stratum_value, subject_title
from lesionscore.study.manuscript import Manuscript

CLASSES_IN_A_FIGURE = 30
CAPTIONS = {
    "froc": Message(
        "FROC curve: lesion sensitivity against false positives per case. The large marker is the "
        "operating point."
    ),
    "pr": Message(
        "Precision-recall curve of the lesions. The large marker is the operating point."
    ),
    "roc": Message("ROC curve, by case. The large marker is the operating point."),
    "decision": Message(
        "Decision curve. The dashed grey line treats all cases, and the line at 0 treats none."
    ),
    "calibration": Message(
        "Calibration: the share that is positive, in each tenth of the probability. The diagonal "
        "is perfect calibration."
    ),
}


def figures(study: Manuscript, subgroups: pl.DataFrame, say: Words) -> list[Chart]:
    """Every figure that applies. `subgroups` are the rows of `cohort.subgroup_table`."""
    found = [
        *_distributions(study, say),
        *_curves(study, say),
        *_forests(study, subgroups, say),
        *_bland_altman(study, say),
        *_rank_stability(study, say),
    ]
    return [chart._replace(name=re.sub(r"[^\w-]+", "_", chart.name)) for chart in found]


def _leading_title(study: Manuscript, say: Words) -> str:
    return entry_title(study, study.leading.metric, study.leading.class_name, say)


def _distributions(study: Manuscript, say: Words) -> Iterator[Chart]:
    for (metric,), points in study.case_values.partition_by("metric", as_dict=True).items():
        labels = points["class"].unique(maintain_order=True)
        for page, start in enumerate(range(0, len(labels), CLASSES_IN_A_FIGURE), 1):
            titles = {each: class_title(each, say) for each in labels[start:][:CLASSES_IN_A_FIGURE]}
            of_classes = points.filter(pl.col("class").is_in(list(titles)))
            shown = of_classes.with_columns(pl.col("class").replace(titles))
            title = entry_title(study, metric, None, say)
            caption = say(
                "{metric} of each case. A box shows the median and the quartiles.", metric=title
            )
            if of_classes["is_penalty"].any():
                title += "\n" + say("× is a penalty for an empty mask, and no measurement")
            draw = partial(charts.distributions, shown, [*study.results], title)
            yield Chart(
                f"distribution_{metric}" + (f"_{page}" if page > 1 else ""),
                of_classes,
                draw,
                caption,
            )


def _curves(study: Manuscript, say: Words) -> Iterator[Chart]:
    lines: dict[tuple[str, str], list[pl.DataFrame]] = {}
    subjects: dict[str, str] = {}
    for model, outcomes in study.outcomes.items():
        scores = study.results[model].summary
        of_models = {
            (kind, kind): rows
            for kind, rows in detection_curves(study.track, outcomes, scores).items()
        }
        for question in questions_of(study.track, outcomes, scores):
            ending = f"_{question.subject}" if scores.has_findings else ""
            if scores.has_findings:
                subject = subject_title(question.subject, say)
                subjects |= dict.fromkeys((f"roc{ending}", f"decision{ending}"), subject)
            of_models[f"roc{ending}", "roc"] = question.roc
            if question.decision is not None:
                of_models[f"decision{ending}", "decision"] = question.decision
        for name, figure in scores.metrics.items():
            if any(0 < each.probability < 1 for each in figure.reliability):
                subjects[f"calibration_{name}"] = subject_title(name.removesuffix("_ece"), say)
                of_models[f"calibration_{name}", "calibration"] = calibration_curve(
                    figure.reliability
                )
        for key, rows in of_models.items():
            lines.setdefault(key, []).append(rows.select(pl.lit(model).alias("model"), pl.all()))
    for (name, kind), parts in lines.items():
        points = pl.concat(parts, how="diagonal")
        (x_title, y_title) = map(say, AXIS_TITLES[kind])
        draw = partial(charts.curves, points, (x_title, y_title), kind, list(study.results))
        caption = [say(CAPTIONS[kind])]
        if name in subjects:
            caption.insert(0, say("{subject}.", subject=subjects[name]))
        if points["ci_low"].count() and len(parts) <= charts.MOST_WITH_BANDS:
            caption.append(
                say(
                    "A bar is Wilson's 95% interval."
                    if kind == "calibration"
                    else "A band is the 95% percentile interval."
                )
            )
        if "reader" in points.get_column("mark", default=pl.Series(dtype=pl.String)):
            caption.append(say("Each cross is a reader."))
        yield Chart(name, points, draw, say.sentences(caption))


def _forests(study: Manuscript, subgroups: pl.DataFrame, say: Words) -> Iterator[Chart]:
    leading = subgroups.filter(
        pl.col("class").eq_missing(study.leading.class_name), metric=study.leading.metric
    )
    title = _leading_title(study, say)
    for (column,), rows in leading.partition_by("column", as_dict=True).items():
        points = rows.drop("metric", "class")
        names = [
            f"{stratum_value(column, name, say)} ({n})"
            for name, n in points["subgroup", "n"].rows()
        ]
        # Models may differ in their n, as for a PPV. Each subgroup keeps one row of the chart.
        shown = points.with_columns(shown=pl.Series(names))
        shown = shown.with_columns(subgroup=pl.first("shown").over("subgroup"))
        tests = points["model", "p_of_difference"].drop_nulls().unique(maintain_order=True).rows()
        by = column_title(column, say)
        heading = [say("By {column} (n)", column=by)]
        heading += [f"{model}: " * (len(study.results) > 1) + p_phrase(p) for model, p in tests[:6]]
        draw = partial(charts.forest, shown, list(study.results), title, "\n".join(heading))
        caption = say("{metric} by {column}, with 95% intervals.", metric=title, column=by)
        yield Chart(f"subgroups_{column}", points, draw, caption)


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
            caption = say(
                "{subject}: Bland-Altman plot of the volumes. The thick line is the bias, and the "
                "thin lines are the limits of agreement.",
                subject=heading,
            )
            yield Chart(f"bland_altman_{label}", points, draw, caption)


def _rank_stability(study: Manuscript, say: Words) -> Iterator[Chart]:
    if study.comparison and study.comparison.ranked_by == study.leading.name:
        rows = [
            (place.model, rank, share)
            for place in study.comparison.ranking
            for rank, share in enumerate(place.rank_shares, 1)
        ]
        points = pl.DataFrame(rows, ["model", "rank", "share"], orient="row")
        title = say("Rank in the resamples, by {metric}", metric="\n" + _leading_title(study, say))
        caption = say("The share of the bootstrap resamples in which each model has each rank.")
        yield Chart(
            "rank_stability", points, partial(charts.rank_stability, points, title), caption
        )
