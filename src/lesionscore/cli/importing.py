"""`import`: other tools' files to a package or, with --model, to a submission."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from lesionscore.cli import options
from lesionscore.cli.terminal import print_notes, show
from lesionscore.errors import WrongUsage

if TYPE_CHECKING:
    from lesionscore.execution import Runner
    from lesionscore.importers.draft import Draft, Target

app = options.new_app("Turn other tools' files into a package or, with --model, into a submission.")
Like = Annotated[
    Path | None, Option(help="A folder of the cases' images, whose grids the masks take.")
]
Threshold = Annotated[float | None, Option(help="Binarise probabilities from this value up.")]


class Units(StrEnum):
    """The unit of lengths: millimetres or pixels."""

    mm = "mm"
    px = "px"


StatedUnits = Annotated[
    Units | None, Option(help="The unit of the coordinates; by default, the track's.")
]


class By(StrEnum):
    """What one lesion is in a label map: a connected component, or a label."""

    component = "component"
    label = "label"


@dataclass(frozen=True, kw_only=True)
class Shared:
    """The options of every importer."""

    track: Annotated[str, Option(help="The track to import for.")]
    out: Annotated[Path, Option(file_okay=False, help="The folder to make it in.")] = Path()
    model: Annotated[str | None, Option(help="Make a submission, of this model.")] = None
    team: Annotated[str | None, Option(help="A submission's team.")] = None
    labels: Annotated[str, Option(help="A package's label version.")] = "v1"
    guideline: Annotated[str, Option(help="The version of a package's annotation guideline.")] = (
        "unstated"
    )
    set_name: Annotated[str, Option("--set", help="validation or test, with any -suffix.")] = (
        "validation"
    )
    reviewed: Annotated[
        bool,
        Option("--reviewed", help="State that every lesion was reviewed, and seal the package."),
    ] = False
    spacing: options.PictureSpacing = None
    names: Annotated[
        list[str] | None,
        Option(
            "--map",
            metavar="THEIRS=OURS",
            help="A class or segment name to a class, a label, drop or ignore; * is any other.",
        ),
    ] = None
    into: Annotated[
        str | None,
        Option(help="The attribute that those classes fill; by default finding or kind."),
    ] = None
    constant: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="A value for every lesion.")
    ] = None
    version: Annotated[str, Option(help="The rule version.")] = "v1"
    rules: options.RulesFolder = None
    workers: options.Workers = None

    def target(self) -> "Target":
        """What these options ask the importer to make."""
        from lesionscore.api.places import rulebook_near
        from lesionscore.importers.draft import Target

        if self.team and not self.model:
            raise WrongUsage("A submission needs --model too.")
        rulebook = rulebook_near(self.out, self.rules)
        return Target(
            rulebook.track(rulebook.named(self.track), self.version),
            self.out,
            self.model,
            self.team or "unnamed",
            self.labels,
            self.guideline,
            self.set_name,
            self.reviewed,
            options.spacing_of(self.spacing),
            options.assignments(self.names, "Effusion=PleuralEffusion"),
            self.into,
            options.assignments(self.constant, "kind=mass"),
            rulebook,
        )


def importer(
    name: str, *, track: str | None = None, units: Units = Units.mm, needs: tuple[str, ...] = ()
) -> Callable[[Callable[..., None]], None]:
    """Make an `import` command from a function of a draft, a runner and its own options.

    The command takes the `Shared` options too. The track must accept a geometry in `needs`.
    """

    def register(fill: Callable[..., None]) -> None:
        shared = dict(inspect.signature(Shared).parameters)
        if track:
            shared["track"] = shared["track"].replace(default=track)

        def command(**arguments: Any) -> None:
            from lesionscore.execution import Runner
            from lesionscore.formats.mask_names import passed_over
            from lesionscore.importers.draft import drafting

            common = Shared(**{key: arguments.pop(key) for key in shared})
            target = common.target()
            if not set(needs) & set(target.track.reference_geometry or ["labels"]):
                raise WrongUsage(
                    f"The {target.track.name} track does not take this source's geometry. "
                    "Choose another --track."
                )
            if arguments.get("units") is Units.mm and target.track.units == "px":
                raise WrongUsage("This task is in pixels, and mm cannot be turned into those.")
            source = arguments.get("source") or arguments["folder"]
            unread = [] if arguments.get("name") else passed_over(source)
            with (
                Runner(common.workers) as runner,
                drafting(target, runner, str(arguments.get("units") or units)) as draft,
            ):
                fill(draft, runner, **arguments)
            show(f"Wrote {draft.result}")
            print_notes(draft.notes)
            print_notes(unread)

        specific = list(inspect.signature(fill).parameters.values())[2:]
        command.__signature__ = inspect.Signature([*specific, *shared.values()])  # type: ignore[attr-defined]
        command.__annotations__ = {
            parameter.name: parameter.annotation for parameter in (*specific, *shared.values())
        }
        app.command(name, help=fill.__doc__)(command)

    return register


def _images(like: Path | None) -> dict[str, Path] | None:
    from lesionscore.formats.mask_names import masks_in

    if not like:
        return None
    images = masks_in(like)
    # nnU-Net ends an image's name with its channel number.
    return {case.removesuffix("_0000"): path for case, path in images.items()} | images


@importer("masks", track="masks", needs=("mask", "labels"))
def masks(
    draft: "Draft",
    runner: "Runner",
    folder: Path,
    by: Annotated[
        By | None, Option(help="What one lesion is; by default, as the task says, or a component.")
    ] = None,
    only: options.OnlyLabels = None,
    ignore: options.IgnoreLabel = None,
    probabilities: options.Probabilities = None,
    threshold: Threshold = None,
    colour: options.Colours = None,
    dataset: options.DatasetFile = None,
    name: Annotated[
        str | None,
        Option(metavar="{case}_seg", help="How the files are named, if not just by their case."),
    ] = None,
    cases: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="A table of case_id and what is known of each."),
    ] = None,
    encoding: options.Encoding = None,
) -> None:
    """A folder of label maps, one a case; or nnU-Net's folds; or a folder for each case."""
    from lesionscore.formats.masks import Reading
    from lesionscore.importers.case_columns import add_case_columns
    from lesionscore.importers.label_maps import MapOptions, import_label_maps
    from lesionscore.inputs.reading import Splitting

    reading = Reading(threshold, colours=options.colours_of(colour))
    splitting = Splitting.of(
        draft.target.track.rules.matching, tuple(options.labels_of(only)) if only else ()
    )
    if by:
        splitting = replace(splitting, by_label=by is By.label)
    chosen = MapOptions(reading, splitting, probabilities, ignore, dataset=dataset, pattern=name)
    import_label_maps(draft, folder, chosen, runner)
    if cases:
        add_case_columns(draft, cases, encoding)


@importer("luna16", track="lung", needs=("point",))
def luna16(
    draft: "Draft",
    _: "Runner",
    source: Annotated[
        Path, typer.Argument(help="annotations.csv or, with --model, a results file.")
    ],
    series: Annotated[Path, Option(help="seriesuids.csv: every scan.")],
    excluded: Annotated[Path | None, Option(help="annotations_excluded.csv.")] = None,
    encoding: options.Encoding = None,
) -> None:
    """LUNA16's own files."""
    from lesionscore.importers.luna16 import import_luna16

    import_luna16(draft, source, series, excluded, encoding)


@importer("coco", units=Units.px, needs=("box", "mask", "labels"))
def coco(
    draft: "Draft",
    _: "Runner",
    source: Path,
    reference: Annotated[
        Path | None,
        Option(help="For a results file, the annotations that name its images and classes."),
    ] = None,
    encoding: options.Encoding = None,
) -> None:
    """COCO annotations or results: boxes, polygons and run lengths."""
    from lesionscore.importers.coco import import_coco

    import_coco(draft, source, reference, encoding)


@importer("labelme", units=Units.px, needs=("box", "mask", "labels"))
def labelme(draft: "Draft", _: "Runner", source: Path) -> None:
    """A LabelMe JSON file, or a folder of them."""
    from lesionscore.importers.labelme import import_labelme

    import_labelme(draft, source)


@importer("slicer", track="masks", needs=("mask", "labels"))
def slicer(draft: "Draft", _: "Runner", source: Path, like: Like = None) -> None:
    """A 3D Slicer .seg.nrrd file, or a folder of them. Each segment is a lesion or a label."""
    from lesionscore.importers.slicer import import_slicer

    import_slicer(draft, source, _images(like))


@importer("dicom-seg", track="masks", needs=("mask", "labels"))
def dicom_seg(
    draft: "Draft", _: "Runner", source: Path, threshold: Threshold = None, like: Like = None
) -> None:
    """A DICOM SEG file, or a folder of .dcm files. Each segment is a lesion or a label."""
    from lesionscore.importers.dicom_seg import import_dicom_seg

    import_dicom_seg(draft, source, threshold, _images(like))


@importer("monai", needs=("box",))
def monai(
    draft: "Draft",
    _: "Runner",
    source: Annotated[
        Path, typer.Argument(help="A dataset's JSON file or, with --model, a result's.")
    ],
    section: Annotated[
        str | None, Option(help="Which of the file's lists to take; by default validation.")
    ] = None,
    box_mode: Annotated[
        str | None, Option(help="MONAI's name for it, such as cccwhd or xyzxyz.")
    ] = None,
    ras: Annotated[
        bool, Option("--ras", help="The world coordinates are RAS, and not LPS.")
    ] = False,
    units: StatedUnits = None,
) -> None:
    """2-D or 3-D boxes, as MONAI's detection code writes them."""
    from lesionscore.importers.monai import import_monai

    import_monai(draft, source, section, box_mode, is_ras=ras)


@importer("table", needs=("point", "box", "mask"))
def table(
    draft: "Draft",
    _: "Runner",
    source: Path,
    column: Annotated[
        list[str] | None,
        Option(metavar="OURS=THEIRS", help="Where one of our columns is. Repeat it."),
    ] = None,
    mapping: Annotated[
        Path | None, Option(help="A YAML file of `columns`, `case_columns` and `values`.")
    ] = None,
    cases: Annotated[
        Path | None, Option(help="A table of every case, lesion-free ones too.")
    ] = None,
    units: StatedUnits = None,
    encoding: options.Encoding = None,
) -> None:
    """Any spreadsheet with one row a lesion."""
    from lesionscore.importers.spreadsheet import TableMapping, import_table

    plan = TableMapping.read(mapping) if mapping else TableMapping()
    plan.columns |= options.assignments(column, "case_id=检查号")
    import_table(draft, source, plan, cases, encoding)
