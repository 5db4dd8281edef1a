"""`quick`: plain files, with no package and no repository."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from lesionscore.api.options import CHALLENGES, PairOptions, TaskChoices
from lesionscore.cli import options
from lesionscore.cli.several import deliver_each
from lesionscore.cli.shared_options import WithOptionalClasses, taking
from lesionscore.messages import Message

app = options.new_app(Message("Score plain files. The result is marked unversioned."))

Predictions = Annotated[
    list[Path],
    typer.Argument(
        help=Message("The model's output. Give several to compare them; NAME=PATH names one.")
    ),
]
Reference = Annotated[Path, typer.Argument(help=Message("The labels: a folder, a file or a zip."))]
# Each side has a pattern of its own. The others say something of lesions alone.
NOT_FOR_WHOLE_MAPS = (
    *("name", "probabilities", "by", "into", "constants", "units", "columns", "mapping"),
    *("series", "excluded", "section", "box_mode", "ras", "thresholds", "readers"),
    *("coordinates", "reference_coordinates", "prediction_coordinates"),
)
FOR_LUNA16 = (
    "cases",
    "encoding",
    "as_given",
    "like",
    "coordinates",
    "reference_coordinates",
    "prediction_coordinates",
)
FOR_DIAGNOSIS = (
    *("cases", "case_columns", "columns", "mapping", "encoding", "zip_encoding", "as_given"),
    *("names", "reference_names", "prediction_names", "threshold", "thresholds", "readers"),
    "predicted_only",
)
FOR_COCO = (
    *("kind", "cases", "encoding", "zip_encoding", "as_given", "like", "columns", "mapping"),
    *("names", "reference_names", "prediction_names", "annotations"),
)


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
            raise typer.BadParameter(
                Message("{text!r} is not a tolerance. Write it like 2, or liver=5.", text=text)
            )
    return found.pop(""), found


def _labels_or_names(text: str) -> list[int | str]:
    parts = [part.strip() for part in re.split("[+,，]", text)]
    if not all(parts):
        raise typer.BadParameter(
            Message("{text!r} is not a list of labels. Write it like 2+3.", text=text)
        )
    return [int(part) if re.fullmatch("[0-9]{1,9}", part) else part for part in parts]


def _all_but(kept: tuple[str, ...]) -> set[str]:
    return set(PairOptions.__optional_keys__).difference(kept)


@app.command()
@taking(PairOptions, "reading", without=NOT_FOR_WHOLE_MAPS)
def masks(
    reference: Reference,
    prediction: Predictions,
    out: options.Out,
    labels: Annotated[
        str | None,
        Option(
            metavar="1,2", help=Message("The labels to score, by number or name; by default all.")
        ),
    ] = None,
    group: Annotated[
        list[str] | None,
        Option(metavar="tumour=2+3", help=Message("Also score a union of labels. Repeat it.")),
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(
            help=Message(
                "Also surface_dice, surface_hd95_mm, surface_assd_mm, added_path_mm or cldice. "
                "Repeat it."
            )
        ),
    ] = None,
    tolerance: Annotated[
        list[str] | None,
        Option(
            metavar="MM|LABEL=MM",
            help=Message("Of nsd, surface_dice and added_path_mm; by default 1. Repeat it."),
        ),
    ] = None,
    common_spacing: options.CommonSpacing = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    workbook: options.Workbook = False,
    *,
    reading: PairOptions,
) -> None:
    """Dice, IoU and surface distances of two folders of label maps, paired by name."""
    from lesionscore import api

    groups = {
        name: _labels_or_names(text)
        for name, text in options.assignments(group, "tumour=2+3").items()
    }
    if not all(re.fullmatch(r"[^\W\d][\w-]*", name) for name in groups):
        raise typer.BadParameter(
            Message("A group's name begins with a letter, and holds letters, digits, _ and -.")
        )
    for_all, for_some = _tolerances(tolerance or [])
    score = partial(
        api.quick_masks,
        reference,
        labels=_labels_or_names(labels) if labels else (),
        groups=groups,
        tolerance=for_all,
        tolerances=for_some,
        metrics=metric or (),
        common_spacing=options.spacing_of(common_spacing),
        bootstrap=bootstrap,
        workers=workers,
        scheduler=scheduler,
        **reading,
    )
    deliver_each(score, prediction, out, workbook=workbook)


@app.command(cls=WithOptionalClasses)
@taking(
    PairOptions,
    "reading",
    without=("name", "probabilities", "by", "units", "thresholds", "readers"),
)
@taking(TaskChoices, "task", panel=None)
def lesions(
    reference: Reference,
    prediction: Predictions,
    out: options.Out,
    probabilities: Annotated[
        list[Path] | None,
        Option(
            help=Message(
                "Probability maps or nnU-Net .npz files, for confidences: a folder a model."
            )
        ),
    ] = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    workbook: options.Workbook = False,
    *,
    task: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Lesion by lesion: masks, boxes, points or polygons, under a hit rule of your choice."""
    from lesionscore import api

    if probabilities and len(probabilities) != len(prediction):
        raise typer.BadParameter(
            Message("Give one --probabilities for each model, in the models' order.")
        )
    maps = iter(probabilities or ())

    def score(path: Path) -> api.Result:
        return api.quick_lesions(
            reference,
            path,
            bootstrap=bootstrap,
            workers=workers,
            scheduler=scheduler,
            **{**task, **reading, "probabilities": next(maps, None)},
        )

    deliver_each(score, prediction, out, workbook=workbook)


@app.command()
@taking(PairOptions, "reading", without=_all_but(FOR_DIAGNOSIS))
def diagnosis(
    reference: Annotated[Path, typer.Argument(help=Message("A table with a row for each case."))],
    out: options.Out,
    prediction: Annotated[
        list[Path] | None,
        typer.Argument(
            help=Message(
                "The model's table; by default, the same one. Give several to compare them."
            )
        ),
    ] = None,
    finding: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[=COLUMN][:KIND[:A,B]]",
            help=Message(
                "Score only these, such as pneumonia, truth=score or stage:grade:I,II,III. "
                "Repeat it."
            ),
        ),
    ] = None,
    specificity: Annotated[
        list[float] | None,
        Option(help=Message("Give the sensitivity at this specificity; by default 0.9.")),
    ] = None,
    sensitivity: Annotated[
        list[float] | None,
        Option(help=Message("Give the specificity at this sensitivity; by default 0.9.")),
    ] = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    workbook: options.Workbook = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Case by case: binary findings, classes, grades and measurements, from two tables."""
    from lesionscore import api

    if not prediction and not (finding and all("=" in each for each in finding)):
        raise typer.BadParameter(
            Message("Give the model's table too; or, with one table, --finding TRUTH=SCORE.")
        )
    score = partial(
        api.quick_diagnosis,
        reference,
        findings=finding or (),
        specificities=specificity or (),
        sensitivities=sensitivity or (),
        bootstrap=bootstrap,
        **reading,
    )
    deliver_each(score, prediction or [reference], out, workbook=workbook)


@app.command()
@taking(PairOptions, "reading", without=_all_but(FOR_LUNA16))
def luna16(
    annotations: Path,
    results: Predictions,
    series: Annotated[Path, Option(help=Message("seriesuids.csv: every scan."))],
    out: options.Out,
    excluded: Annotated[Path | None, Option(help="annotations_excluded.csv.")] = None,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    workbook: options.Workbook = False,
    *,
    reading: dict[str, Any],
) -> None:
    """LUNA16's official FROC and CPM."""
    from lesionscore import api

    score = partial(
        api.quick_luna16,
        annotations,
        excluded=excluded,
        series=series,
        bootstrap=bootstrap,
        **reading,
    )
    deliver_each(score, results, out, workbook=workbook)


@app.command()
@taking(PairOptions, "reading", without=_all_but(FOR_COCO))
def coco(
    reference: Path,
    detections: Predictions,
    out: options.Out,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    workbook: options.Workbook = False,
    *,
    reading: dict[str, Any],
) -> None:
    """pycocotools' twelve box figures."""
    from lesionscore import api

    score = partial(api.quick_coco, reference, bootstrap=bootstrap, **reading)
    deliver_each(score, detections, out, workbook=workbook)


@app.command()
@taking(PairOptions, "reading", without=_all_but(("cases", "encoding", "as_given")))
def picai(
    label_dir: Path,
    detection_dir: Predictions,
    out: options.Out,
    bootstrap: options.Bootstrap = 1000,
    workers: options.Workers = None,
    workbook: options.Workbook = False,
    *,
    reading: dict[str, Any],
) -> None:
    """picai_eval's AP, AUROC and score."""
    from lesionscore import api

    score = partial(api.quick_picai, label_dir, bootstrap=bootstrap, workers=workers, **reading)
    deliver_each(score, detection_dir, out, workbook=workbook)


def _add_challenge(name: str) -> None:
    @app.command(name, help=Message("The official figures of this challenge, case by case."))
    @taking(PairOptions, "reading", without=(*NOT_FOR_WHOLE_MAPS, "dataset"))
    def challenge(
        reference: Reference,
        prediction: Predictions,
        out: options.Out,
        bootstrap: options.Bootstrap = 1000,
        workers: options.Workers = None,
        scheduler: options.Scheduler = None,
        workbook: options.Workbook = False,
        *,
        reading: dict[str, Any],
    ) -> None:
        from lesionscore import api

        score = partial(
            api.quick_challenge,
            name,
            reference,
            bootstrap=bootstrap,
            workers=workers,
            scheduler=scheduler,
            **reading,
        )
        deliver_each(score, prediction, out, workbook=workbook)


for _name in CHALLENGES:
    _add_challenge(_name)
