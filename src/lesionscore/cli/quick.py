"""`quick`: loose files, with no package and no repository."""

import re
from pathlib import Path
from typing import Annotated

import typer

from lesionscore.cli import options
from lesionscore.cli.terminal import deliver

app = options.new_app("Score loose files. The result is marked unversioned.")


@app.command()
def masks(
    reference_dir: Path,
    prediction_dir: Path,
    out: options.Out,
    labels: Annotated[
        str | None, typer.Option(metavar="1,2", help="The labels to score; by default all.")
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="tumour=2+3", help="Also score a union of labels. Repeat it."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            help="Binarise: predictions from this value up, against all reference labels."
        ),
    ] = None,
    tolerance: Annotated[float, typer.Option(min=0, help="The NSD tolerance in mm.")] = 1.0,
    spacing: options.PictureSpacing = None,
    common_spacing: options.CommonSpacing = None,
    colour: options.Colours = None,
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
        tolerance=tolerance,
        spacing=options.spacing_of(spacing),
        common_spacing=options.spacing_of(common_spacing),
        colours=options.colours_of(colour),
        bootstrap=bootstrap,
        workers=workers,
        scheduler=scheduler,
    )
    deliver(result, out, workbook=workbook)


@app.command()
def luna16(
    annotations: Path,
    results: Path,
    series: Annotated[Path, typer.Option(help="seriesuids.csv: every scan.")],
    out: options.Out,
    excluded: Annotated[Path | None, typer.Option(help="annotations_excluded.csv.")] = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    encoding: options.Encoding = None,
    workbook: options.Workbook = False,
) -> None:
    """LUNA16's official FROC and CPM."""
    from lesionscore import api

    deliver(
        api.quick_luna16(
            annotations,
            results,
            excluded=excluded,
            series=series,
            bootstrap=bootstrap,
            encoding=encoding,
        ),
        out,
        workbook=workbook,
    )


@app.command()
def coco(
    reference: Path,
    detections: Path,
    out: options.Out,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    encoding: options.Encoding = None,
    workbook: options.Workbook = False,
) -> None:
    """pycocotools' twelve box figures."""
    from lesionscore import api

    deliver(
        api.quick_coco(reference, detections, bootstrap=bootstrap, encoding=encoding),
        out,
        workbook=workbook,
    )


@app.command()
def picai(
    label_dir: Path,
    detection_dir: Path,
    out: options.Out,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    workbook: options.Workbook = False,
) -> None:
    """picai_eval's AP, AUROC and score."""
    from lesionscore import api

    deliver(
        api.quick_picai(label_dir, detection_dir, bootstrap=bootstrap, workers=workers),
        out,
        workbook=workbook,
    )
