"""`quick`: loose files, with no package and no repository."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lesionscore.cli import options, task_options
from lesionscore.cli.several import deliver_each
from lesionscore.rules.names import CHALLENGES

app = options.new_app("Score loose files. The result is marked unversioned.")

Cases = Annotated[
    Path | None,
    Option(
        exists=True,
        dir_okay=False,
        help="A table of case_id, with patient_id and any columns to stratify by.",
    ),
]

Predictions = Annotated[
    list[Path],
    typer.Argument(help="The model's output. Give several to compare them; NAME=PATH names one."),
]
ReferenceName, PredictionName = (
    Option(metavar="{case}_seg", help=f"How the {side} are named, if not just by their case.")
    for side in ("references", "predictions")
)
PredictedOnly = Annotated[
    bool,
    Option("--predicted-only", help="Leave out the cases without a prediction, as for one fold."),
]


def _tolerances(texts: list[str]) -> tuple[float, dict[str, float]]:
    """The tolerance of all labels, and those of some."""
    found = {"": 1.0}
    for text in texts:
        label, _, value = text.rpartition("=")
        try:
            found[label] = float(value)
        except ValueError:
            found[label] = math.nan
        if not 0 <= found[label] < math.inf:
            raise typer.BadParameter(f"{text!r} is not a tolerance. Write it like 2, or liver=5.")
    return found.pop(""), found


@app.command()
def masks(
    reference_dir: Path,
    prediction_dir: Predictions,
    out: options.Out,
    labels: Annotated[
        str | None, Option(metavar="1,2", help="The labels to score; by default all.")
    ] = None,
    group: Annotated[
        list[str] | None,
        Option(metavar="tumour=2+3", help="Also score a union of labels. Repeat it."),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(help="Binarise: predictions from this value up, against all reference labels."),
    ] = None,
    ignore: options.IgnoreLabel = None,
    dataset: options.DatasetFile = None,
    metric: Annotated[
        list[str] | None,
        Option(help="Also surface_dice, surface_hd95_mm, surface_assd_mm or cldice. Repeat it."),
    ] = None,
    tolerance: Annotated[
        list[str] | None,
        Option(metavar="MM|LABEL=MM", help="Of nsd and surface_dice; by default 1. Repeat it."),
    ] = None,
    spacing: options.PictureSpacing = None,
    common_spacing: options.CommonSpacing = None,
    colour: options.Colours = None,
    reference_name: Annotated[str | None, ReferenceName] = None,
    prediction_name: Annotated[str | None, PredictionName] = None,
    predicted_only: PredictedOnly = False,
    cases: Cases = None,
    encoding: options.Encoding = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    workbook: options.Workbook = False,
) -> None:
    """Dice, IoU and surface distances of two folders of label maps, paired by name."""
    from lesionscore import api

    groups = {
        name: options.labels_of(text)
        for name, text in options.assignments(group, "tumour=2+3").items()
    }
    if not all(re.fullmatch(r"[^\W\d][\w-]*", name) for name in groups):
        raise typer.BadParameter(
            "A group's name begins with a letter, and holds letters, digits, _ and -."
        )
    for_all, for_some = _tolerances(tolerance or [])
    score = partial(
        api.quick_masks,
        reference_dir,
        labels=options.labels_of(labels) if labels else (),
        groups=groups,
        threshold=threshold,
        ignore=ignore,
        tolerance=for_all,
        tolerances=for_some,
        metrics=metric or (),
        dataset=dataset,
        spacing=options.spacing_of(spacing),
        common_spacing=options.spacing_of(common_spacing),
        colours=options.colours_of(colour),
        reference_name=reference_name,
        prediction_name=prediction_name,
        predicted_only=predicted_only,
        cases=cases,
        encoding=encoding,
        bootstrap=bootstrap,
        workers=workers,
        scheduler=scheduler,
    )
    deliver_each(score, prediction_dir, out, workbook=workbook)


@app.command(cls=task_options.WithOptionalClasses)
def lesions(
    reference: Annotated[
        Path, typer.Argument(help="A folder of label maps, or a table of lesions.")
    ],
    prediction: Predictions,
    hit: task_options.Hit,
    out: options.Out,
    geometry: Annotated[
        str | None,
        Option(metavar="mask|box|point|polygon", help="By default, it follows from the input."),
    ] = None,
    dimensions: task_options.Dimensions = None,
    units: task_options.Units = None,
    lesions: task_options.Lesions = "component",
    connectivity: task_options.Connectivity = 26,
    pairing: task_options.Pairing = "hungarian",
    extra_hits: task_options.ExtraHits = "fp",
    min_size: task_options.MinSize = 0.0,
    classes: task_options.Classes = None,
    threshold: Annotated[
        float | None,
        Option(
            help="Count predictions from this value up: "
            "a table's rows, or a probability map's voxels."
        ),
    ] = None,
    only: options.OnlyLabels = None,
    ignore: options.IgnoreLabel = None,
    probabilities: Annotated[
        list[Path] | None,
        Option(help="Probability maps or nnU-Net .npz files, for confidences: a folder a model."),
    ] = None,
    spacing: options.PictureSpacing = None,
    colour: options.Colours = None,
    reference_name: Annotated[str | None, ReferenceName] = None,
    prediction_name: Annotated[str | None, PredictionName] = None,
    predicted_only: PredictedOnly = False,
    cases: Cases = None,
    encoding: options.Encoding = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    workbook: options.Workbook = False,
) -> None:
    """Lesion by lesion: masks, boxes, points or polygons, under a hit rule of your choice."""
    from lesionscore import api

    score = partial(
        api.quick_lesions,
        reference,
        hit=hit,
        geometry=geometry,
        dimensions=dimensions,
        units=units,
        lesions=lesions,
        connectivity=connectivity,
        pairing=pairing,
        extra_hits=extra_hits,
        min_size=min_size,
        classes=task_options.classes_of(classes),
        threshold=threshold,
        only=options.labels_of(only) if only else (),
        ignore=ignore,
        spacing=options.spacing_of(spacing),
        colours=options.colours_of(colour),
        reference_name=reference_name,
        prediction_name=prediction_name,
        predicted_only=predicted_only,
        cases=cases,
        encoding=encoding,
        bootstrap=bootstrap,
        workers=workers,
        scheduler=scheduler,
    )
    if probabilities and len(probabilities) != len(prediction):
        raise typer.BadParameter("Give one --probabilities for each model, in the models' order.")
    maps = iter(probabilities or ())
    deliver_each(
        lambda path: score(path, probabilities=next(maps, None)), prediction, out, workbook=workbook
    )


@app.command()
def luna16(
    annotations: Path,
    results: Predictions,
    series: Annotated[Path, Option(help="seriesuids.csv: every scan.")],
    out: options.Out,
    excluded: Annotated[Path | None, Option(help="annotations_excluded.csv.")] = None,
    cases: Cases = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    encoding: options.Encoding = None,
    workbook: options.Workbook = False,
) -> None:
    """LUNA16's official FROC and CPM."""
    from lesionscore import api

    score = partial(
        api.quick_luna16,
        annotations,
        excluded=excluded,
        series=series,
        cases=cases,
        bootstrap=bootstrap,
        encoding=encoding,
    )
    deliver_each(score, results, out, workbook=workbook)


@app.command()
def coco(
    reference: Path,
    detections: Predictions,
    out: options.Out,
    cases: Cases = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    encoding: options.Encoding = None,
    workbook: options.Workbook = False,
) -> None:
    """pycocotools' twelve box figures."""
    from lesionscore import api

    score = partial(api.quick_coco, reference, cases=cases, bootstrap=bootstrap, encoding=encoding)
    deliver_each(score, detections, out, workbook=workbook)


@app.command()
def picai(
    label_dir: Path,
    detection_dir: Predictions,
    out: options.Out,
    cases: Cases = None,
    encoding: options.Encoding = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    workbook: options.Workbook = False,
) -> None:
    """picai_eval's AP, AUROC and score."""
    from lesionscore import api

    score = partial(
        api.quick_picai,
        label_dir,
        cases=cases,
        encoding=encoding,
        bootstrap=bootstrap,
        workers=workers,
    )
    deliver_each(score, detection_dir, out, workbook=workbook)


def _add_challenge(name: str) -> None:
    @app.command(name, help=f"The official figures of {name}, case by case.")
    def challenge(
        reference_dir: Path,
        prediction_dir: Predictions,
        out: options.Out,
        reference_name: Annotated[str | None, ReferenceName] = None,
        prediction_name: Annotated[str | None, PredictionName] = None,
        predicted_only: PredictedOnly = False,
        cases: Cases = None,
        encoding: options.Encoding = None,
        bootstrap: options.Bootstrap = 1000,
        workers: options.Workers = None,
        scheduler: options.Scheduler = None,
        workbook: options.Workbook = False,
    ) -> None:
        from lesionscore import api

        score = partial(
            api.quick_challenge,
            name,
            reference_dir,
            reference_name=reference_name,
            prediction_name=prediction_name,
            predicted_only=predicted_only,
            cases=cases,
            encoding=encoding,
            bootstrap=bootstrap,
            workers=workers,
            scheduler=scheduler,
        )
        deliver_each(score, prediction_dir, out, workbook=workbook)


for _name in CHALLENGES:
    _add_challenge(_name)
