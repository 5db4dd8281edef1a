"""`quick`: loose files, with no package and no repository."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lesionscore.cli import options, task_options
from lesionscore.cli.terminal import deliver

app = options.new_app("Score loose files. The result is marked unversioned.")

Cases = Annotated[
    Path | None,
    Option(
        exists=True,
        dir_okay=False,
        help="A table of case_id, with patient_id and any columns to stratify by.",
    ),
]


@app.command()
def masks(
    reference_dir: Path,
    prediction_dir: Path,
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
    tolerance: Annotated[float, Option(min=0, help="The NSD tolerance in mm.")] = 1.0,
    spacing: options.PictureSpacing = None,
    common_spacing: options.CommonSpacing = None,
    colour: options.Colours = None,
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
    result = api.quick_masks(
        reference_dir,
        prediction_dir,
        labels=options.labels_of(labels) if labels else (),
        groups=groups,
        threshold=threshold,
        ignore=ignore,
        tolerance=tolerance,
        spacing=options.spacing_of(spacing),
        common_spacing=options.spacing_of(common_spacing),
        colours=options.colours_of(colour),
        cases=cases,
        encoding=encoding,
        bootstrap=bootstrap,
        workers=workers,
        scheduler=scheduler,
    )
    deliver(result, out, workbook=workbook)


@app.command(cls=task_options.WithOptionalClasses)
def lesions(
    reference: Annotated[
        Path, typer.Argument(help="A folder of label maps, or a table of lesions.")
    ],
    prediction: Annotated[Path, typer.Argument(help="The same, from the model.")],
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
    probabilities: options.Probabilities = None,
    spacing: options.PictureSpacing = None,
    colour: options.Colours = None,
    cases: Cases = None,
    encoding: options.Encoding = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    workbook: options.Workbook = False,
) -> None:
    """Lesion by lesion: masks, boxes, points or polygons, under a hit rule of your choice."""
    from lesionscore import api

    result = api.quick_lesions(
        reference,
        prediction,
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
        probabilities=probabilities,
        spacing=options.spacing_of(spacing),
        colours=options.colours_of(colour),
        cases=cases,
        encoding=encoding,
        bootstrap=bootstrap,
        workers=workers,
        scheduler=scheduler,
    )
    deliver(result, out, workbook=workbook)


@app.command()
def luna16(
    annotations: Path,
    results: Path,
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

    result = api.quick_luna16(
        annotations,
        results,
        excluded=excluded,
        series=series,
        cases=cases,
        bootstrap=bootstrap,
        encoding=encoding,
    )
    deliver(result, out, workbook=workbook)


@app.command()
def coco(
    reference: Path,
    detections: Path,
    out: options.Out,
    cases: Cases = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    encoding: options.Encoding = None,
    workbook: options.Workbook = False,
) -> None:
    """pycocotools' twelve box figures."""
    from lesionscore import api

    result = api.quick_coco(
        reference, detections, cases=cases, bootstrap=bootstrap, encoding=encoding
    )
    deliver(result, out, workbook=workbook)


@app.command()
def picai(
    label_dir: Path,
    detection_dir: Path,
    out: options.Out,
    cases: Cases = None,
    encoding: options.Encoding = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    workbook: options.Workbook = False,
) -> None:
    """picai_eval's AP, AUROC and score."""
    from lesionscore import api

    result = api.quick_picai(
        label_dir,
        detection_dir,
        cases=cases,
        encoding=encoding,
        bootstrap=bootstrap,
        workers=workers,
    )
    deliver(result, out, workbook=workbook)
