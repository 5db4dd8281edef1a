"""The options that say how to read plain files. Every command and function takes them from here.

This module is light, since the commands load it to list their options.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, cast, get_type_hints

from lesionscore.errors import WrongUsage
from lesionscore.messages import Message
from lesionscore.offered import Offered
from lesionscore.rules.task_choices import WithUnits
from lesionscore.spelling import folded

Colour = tuple[int, int, int]
Place = Path | str
Coordinates = Literal["lps", "ras", "voxel"]
FRAMES = "lps|ras|voxel"


class Reading(WithUnits, total=False):
    """How to read plain files, where they do not say it themselves."""

    kind: Annotated[
        str | None,
        Offered(
            Message("The kind of files; by default, it is found from their content."), flag="--from"
        ),
    ]
    cases: Annotated[
        Place | None,
        Offered(
            Message("A table of every case_id, with patient_id and any columns to stratify by.")
        ),
    ]
    case_columns: Annotated[
        Mapping[str, str] | None,
        Offered(
            Message("Where a column of that table is. Repeat it; others are then left out."),
            "OURS=THEIRS",
            "--case-column",
        ),
    ]
    names: Annotated[
        Mapping[str, str] | None,
        Offered(
            Message(
                "A class, segment or label to a class, a label, drop or ignore; * is any other. "
                "Or a file of such lines."
            ),
            "THEIRS=OURS",
            "--map",
        ),
    ]
    reference_names: Annotated[
        Mapping[str, str] | None,
        Offered(Message("As --map, for the labels alone."), "THEIRS=OURS", "--reference-map"),
    ]
    prediction_names: Annotated[
        Mapping[str, str] | None,
        Offered(Message("As --map, for the predictions alone."), "THEIRS=OURS", "--prediction-map"),
    ]
    coordinates: Annotated[
        Coordinates | None,
        Offered(Message("A table's frame: mm in LPS, the default; mm in RAS; or indices."), FRAMES),
    ]
    reference_coordinates: Annotated[
        Coordinates | None, Offered(Message("As --coordinates, for the labels alone."), FRAMES)
    ]
    prediction_coordinates: Annotated[
        Coordinates | None, Offered(Message("As --coordinates, for the predictions alone."), FRAMES)
    ]
    as_given: Annotated[
        bool,
        Offered(Message("Score them as they are, though they seem to be in another convention.")),
    ]
    into: Annotated[
        str | None,
        Offered(Message("The attribute that those classes fill; by default finding or kind.")),
    ]
    constants: Annotated[
        Mapping[str, str] | None,
        Offered(Message("A value for every lesion."), "COLUMN=VALUE", "--constant"),
    ]
    threshold: Annotated[
        float | None,
        Offered(
            Message("Count predictions from this value up: a map's voxels, or else whole lesions.")
        ),
    ]
    thresholds: Annotated[
        Mapping[str, str] | None,
        Offered(
            Message("The threshold of one finding, on its scores' scale. Repeat it."),
            "FINDING=VALUE",
            "--threshold-of",
        ),
    ]
    readers: Annotated[
        Place | None,
        Offered(Message("A folder with a table of each reader's own findings, for the ROC curve.")),
    ]
    patients: Annotated[
        Place | None,
        Offered(Message("Of the competition's annotations, take only these patients.")),
    ]
    leave_out: Annotated[
        bool, Offered(Message("Of those, leave out each case that cannot be read, and name it."))
    ]
    spacing: Annotated[
        Sequence[float],
        Offered(Message("The pixel size in mm of pictures, which have none."), "X,Y"),
    ]
    encoding: Annotated[
        str | None, Offered(Message("The text files' encoding, such as gbk; by default UTF-8."))
    ]
    zip_encoding: Annotated[
        str | None, Offered(Message("The encoding of a zip's member names, such as gbk."))
    ]

    by: Annotated[
        Literal["component", "label"] | None,
        Offered(Message("What one lesion is; by default, as the task says, or a component.")),
    ]
    only: Annotated[Sequence[int], Offered(Message("Take only these labels."), "2,3")]
    ignore: Annotated[
        int | None,
        Offered(Message("The reference's value for unannotated voxels, which are not scored.")),
    ]
    probabilities: Annotated[
        Place | None,
        Offered(Message("A folder of probability maps or nnU-Net .npz files, for confidences.")),
    ]
    colours: Annotated[
        Mapping[Colour, int] | None,
        Offered(Message("A colour's label. Repeat it."), "#RRGGBB=LABEL", "--colour"),
    ]
    dataset: Annotated[
        Place | None,
        Offered(Message("nnU-Net's dataset.json, for its names, regions and ignore label.")),
    ]
    name: Annotated[
        str | None,
        Offered(Message("How the files are named, if not just by their case."), "{case}_seg"),
    ]
    like: Annotated[
        Place | None,
        Offered(
            Message(
                "A folder of the cases' images, in NIfTI, DICOM or as pictures, for their geometry."
            )
        ),
    ]

    columns: Annotated[
        Mapping[str, str] | None,
        Offered(Message("Where one of our columns is. Repeat it."), "OURS=THEIRS", "--column"),
    ]
    mapping: Annotated[
        Place | None, Offered(Message("A YAML file of `columns`, `case_columns` and `values`."))
    ]
    annotations: Annotated[
        Place | None,
        Offered(
            Message("For COCO results, the annotations that name their images and classes."),
            flag="--reference",
        ),
    ]
    series: Annotated[Place | None, Offered(Message("LUNA16's seriesuids.csv: every scan."))]
    excluded: Annotated[Place | None, Offered(Message("LUNA16's annotations_excluded.csv."))]
    section: Annotated[
        str | None,
        Offered(Message("Which of a MONAI file's lists to take; by default validation.")),
    ]
    box_mode: Annotated[
        str | None, Offered(Message("MONAI's name for it, such as cccwhd or xyzxyz."))
    ]
    ras: Annotated[bool, Offered(Message("MONAI's world coordinates are RAS, and not LPS."))]


class Naming(TypedDict, total=False):
    """What plain files are, since they have no manifest. With a `model`, they are a submission."""

    track: Annotated[str | None, Offered(Message("The track that they are for."))]
    model: Annotated[str | None, Offered(Message("They are the predictions of this model."))]
    team: Annotated[str | None, Offered(Message("That model's team."))]
    set_name: Annotated[
        str | None, Offered(Message("validation or test, with any -suffix."), flag="--set")
    ]
    reviewed: Annotated[bool, Offered(Message("They are labels, and every lesion was reviewed."))]
    labels: Annotated[str | None, Offered(Message("The version of those labels; by default v1."))]
    guideline: Annotated[str | None, Offered(Message("The version of their annotation guideline."))]
    version: Annotated[
        str | None, Offered(Message("The rule version; by default, the current one or v1."))
    ]


class Pairs(TypedDict, total=False):
    """Which file of the predictions goes with which of the references."""

    reference_name: Annotated[
        str | None,
        Offered(Message("How the references are named, if not just by their case."), "{case}_seg"),
    ]
    prediction_name: Annotated[
        str | None,
        Offered(Message("How the predictions are named, if not just by their case."), "{case}_seg"),
    ]
    predicted_only: Annotated[
        bool, Offered(Message("Leave out the cases without a prediction, as for one fold."))
    ]


class PlainFiles(Reading, Naming, total=False):
    """All that makes a package or a submission of plain files."""


# Every source takes these. Each names the others that it takes.
OF_EVERY_SOURCE = (
    *("kind", "cases", "names", "into", "constants", "threshold", "spacing", "encoding"),
    *("zip_encoding", "as_given", "reference_names", "prediction_names", "case_columns"),
)
OF_POSITIONS = ("coordinates", "reference_coordinates", "prediction_coordinates", "like")
# Our own format takes these too.
OF_ANY_FILES = ("zip_encoding", "as_given")
# Where one set of options serves both sides, these apply to one alone.
OF_FINDINGS = ("thresholds", "readers")
OF_THE_REFERENCE = (
    *("cases", "case_columns", "excluded", "readers"),
    *("reference_names", "reference_coordinates"),
)
OF_THE_PREDICTION = (
    *("probabilities", "annotations", "thresholds"),
    *("prediction_names", "prediction_coordinates"),
)
_HINTS = get_type_hints(PlainFiles, include_extras=True)
# The options that name a further file or folder.
PLACES = tuple(name for name, hint in _HINTS.items() if hint.__origin__ == Place | None)


def flag_of(option: str) -> str:
    """An option as the command line writes it.

    >>> flag_of("names"), flag_of("box_mode")
    ('--map', '--box-mode')
    """
    return str(_HINTS[option].__metadata__[0].flag or f"--{option.replace('_', '-')}")


def stated(options: Mapping[str, Any]) -> PlainFiles:
    """The options that have a value, with each place as a path. Raises `WrongUsage` for a slip."""
    if unknown := sorted(options.keys() - _HINTS.keys()):
        raise WrongUsage(
            Message(
                "There is no option {unknown!r}. Choose from {hints}.",
                unknown=unknown[0],
                hints=", ".join(_HINTS),
            )
        )
    if isinstance(spacing := options.get("spacing"), str):
        raise WrongUsage(
            Message(
                "Give a spacing as numbers, such as (0.5, 0.5), and not as {spacing!r}.",
                spacing=spacing,
            )
        )
    if options.get("units") not in (None, "mm", "px"):
        raise WrongUsage(Message("--units is mm or px."))
    for name in OF_POSITIONS[:3]:
        if options.get(name) not in (None, *FRAMES.split("|")):
            raise WrongUsage(Message("{option} is lps, ras or voxel.", option=flag_of(name)))
    if options.get("ignore") is not None and options["ignore"] < 1:
        raise WrongUsage(
            Message(
                "The value {ignore} cannot be ignored: it is scored, or is 0.",
                ignore=options["ignore"],
            )
        )
    for name in PLACES:
        if not isinstance(options.get(name), Path | str | None):
            raise WrongUsage(
                Message(
                    "`{name}` is the path of a file or a folder. Save it, and give that.", name=name
                )
            )
    kept = {
        name: Path(value).absolute() if name in PLACES else value
        for name, value in options.items()
        if value is not None and value is not False and not _is_empty(value)
    }
    return cast(PlainFiles, kept)


def _is_empty(value: object) -> bool:
    return hasattr(value, "__len__") and len(value) == 0


def reading_in(options: Mapping[str, Any]) -> Reading:
    """The options that say how to read."""
    return cast(Reading, {k: v for k, v in options.items() if k in Reading.__optional_keys__})


def of_one_side(reading: Reading, *, is_reference: bool) -> Reading:
    """With the options of this side alone in the place of those for both.

    >>> of_one_side({"coordinates": "lps", "prediction_coordinates": "ras"}, is_reference=False)
    {'coordinates': 'ras'}
    """
    side, other = ("reference_", "prediction_") if is_reference else ("prediction_", "reference_")
    options: dict[str, Any] = dict(reading)
    if stray := [name for name in options if name.startswith(other)]:
        raise WrongUsage(
            Message("{option} is for the other side. Leave it out.", option=flag_of(stray[0]))
        )
    if names := options.pop(f"{side}names", None):
        of_both = options.get("names", {})
        # A name that is renamed on both sides is gone, so what is mapped to it follows it.
        gone = {folded(old): new for old, new in of_both.items() if not old.isdecimal()}
        gone = {old: gone[old] for old in gone.keys() - set(map(folded, of_both.values()))}
        options["names"] = {**of_both, **{k: gone.get(folded(v), v) for k, v in names.items()}}
    if frame := options.pop(f"{side}coordinates", None):
        options["coordinates"] = frame
    return cast(Reading, options)


def place(reading: Reading, option: str) -> Path | None:
    """The file or folder that an option names, if it is given."""
    value = reading.get(option)
    return Path(cast(Place, value)) if value else None


def as_json(options: Mapping[str, Any]) -> dict[str, Any]:
    """Some options as they travel to a site.

    >>> from_json(as_json({"colours": {(255, 0, 0): 1}, "only": (2,)}))
    {'colours': {(255, 0, 0): 1}, 'only': [2]}
    """
    import msgspec

    with_pairs = dict(options)
    if colours := options.get("colours"):
        with_pairs["colours"] = list(colours.items())
    return dict(msgspec.json.decode(msgspec.json.encode(with_pairs, enc_hook=str)))


def from_json(sent: Mapping[str, Any]) -> dict[str, Any]:
    """The options that `as_json` was given, with each place as text. Raises `WrongUsage`."""
    import msgspec

    kinds = {name: hint.__origin__ for name, hint in _HINTS.items()}
    kinds |= dict.fromkeys(PLACES, str) | {"colours": list[tuple[Colour, int]]}
    try:
        options = {name: msgspec.convert(value, kinds[name]) for name, value in sent.items()}
    except (KeyError, msgspec.ValidationError) as error:
        raise WrongUsage(Message("An option is wrong: {error}.", error=error)) from None
    if "colours" in options:
        options["colours"] = dict(options["colours"])
    return options
