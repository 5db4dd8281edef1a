"""Every source, and the choice of one for some files."""

from importlib import import_module
from pathlib import Path

from lesionscore.errors import WrongUsage, refusal
from lesionscore.messages import Message
from lesionscore.sources.base import Source

# Each kind's module, which has a `SOURCE`. The first that recognises some files reads them.
KINDS = {
    "slicer": "slicer",
    "markups": "markups",
    "voc": "voc",
    "cvat": "cvat",
    "yolo": "yolo",
    "masks": "label_maps",
    "rtstruct": "rtstruct",
    "dicom-sr": "dicom_sr",
    "dicom-seg": "dicom_seg",
    "labelme": "labelme",
    "coco": "coco",
    "monai": "monai",
    "luna16": "luna16",
    "table": "tables",
}


def source_named(kind: str) -> Source:
    """Raises `WrongUsage` if there is none."""
    if kind not in KINDS:
        raise WrongUsage(
            Message(
                "There is no kind {kind!r}. Choose from {kinds}.",
                kind=kind,
                kinds=", ".join(sorted(KINDS)),
            )
        )
    source: Source = import_module(f"{__package__}.{KINDS[kind]}").SOURCE
    return source


def recognised(path: Path) -> Source | None:
    """The source of some files, by their content."""
    return next((each for each in map(source_named, KINDS) if each.recognises(path)), None)


def source_of(path: Path, kind: str | None = None) -> Source:
    """The source of some files: the stated `kind`, or else the one that recognises them."""
    if not path.exists():
        raise refusal(path, Message("there is no such folder or file"), Message("check the path"))
    if kind:
        return source_named(kind)
    if source := recognised(path):
        return source
    cause = Message("it holds no mask, table or annotation of a kind that is read")
    fix = Message(
        "check the path; or name its kind with --from: {kinds}", kinds=", ".join(sorted(KINDS))
    )
    raise refusal(path.name, cause, fix)
