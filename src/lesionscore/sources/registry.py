"""Every source, and the choice of one for some files."""

from importlib import import_module
from pathlib import Path

from lesionscore.errors import WrongUsage, refusal
from lesionscore.formats import tables
from lesionscore.formats.mask_names import SUFFIXES, UNREAD, UNREAD_IF_ALONE
from lesionscore.messages import Message
from lesionscore.sources.base import Source

ANY_FILE = ("",)
DICOM = (".dcm",)
# Each kind's module, which has a `SOURCE`, and the endings of its files. A module is loaded only
# where there is such a file. The first that recognises some files reads them.
KINDS = {
    "competition": ("competition", (".xlsx",)),
    "slicer": ("slicer", (".nrrd",)),
    "markups": ("markups", (".json", ".fcsv")),
    "voc": ("voc", (".xml",)),
    "cvat": ("cvat", (".xml",)),
    "yolo": ("yolo", (".txt",)),
    "masks": ("label_maps", (*SUFFIXES, *UNREAD, *UNREAD_IF_ALONE)),
    "rtstruct": ("rtstruct", DICOM),
    "dicom-sr": ("dicom_sr", DICOM),
    "dicom-seg": ("dicom_seg", DICOM),
    "labelme": ("labelme", (".json",)),
    "coco": ("coco", (".json",)),
    "monai": ("monai", (".json",)),
    "luna16": ("luna16", ANY_FILE),
    "table": ("tables", ANY_FILE),
}
PLAIN_ENDINGS = (*SUFFIXES, *tables.SUFFIXES, ".txt", ".xml", ".npz", ".pkl")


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
    source: Source = import_module(f"{__package__}.{KINDS[kind][0]}").SOURCE
    return source


def recognised(path: Path) -> Source | None:
    """The source of some files, by their content."""
    entries = list(path.iterdir()) if path.is_dir() else [path]
    # Any file may lie in a subfolder, and a DICOM file may have any name.
    could_be_any = any(
        each.is_dir() or not each.name.lower().endswith(PLAIN_ENDINGS) for each in entries
    )
    possible = (
        kind
        for kind, (_, endings) in KINDS.items()
        if could_be_any or any(each.name.lower().endswith(endings) for each in entries)
    )
    return next((each for each in map(source_named, possible) if each.recognises(path)), None)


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
