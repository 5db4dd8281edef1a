"""What nnU-Net keeps around its label maps: `dataset.json`, and a folder for each fold."""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lesionscore.errors import refusal
from lesionscore.formats.documents import as_model, read_json
from lesionscore.messages import Message

DATASET = "dataset.json"
FOLDS = 5
LABELS_FIX = Message('write it as nnU-Net does, as in "labels": {"background": 0, "liver": 1}')


class _DatasetFile(msgspec.Struct):
    labels: dict[str, int | str | list[int]]


@dataclass(frozen=True)
class Dataset:
    """The labels of each named region, and the ignore label."""

    regions: dict[str, list[int]]
    ignore: int | None = None

    @classmethod
    def read(cls, path: Path) -> "Dataset":
        """Of nnU-Net 2, or of nnU-Net 1 and the Decathlon, which give each number its name."""
        labels = as_model(read_json(path), _DatasetFile, path.name, LABELS_FIX).labels
        if all(number.isdecimal() for number in labels):
            entries = [(str(name), [number]) for number, name in labels.items()]
        else:
            entries = [
                (name, list(map(str, value if isinstance(value, list) else [value])))
                for name, value in labels.items()
            ]
        regions: dict[str, list[int]] = {}
        for written, numbers in entries:
            if not numbers or not all(re.fullmatch("[0-9]{1,9}", each) for each in numbers):
                raise refusal(
                    path.name,
                    Message("the label {written!r} has no whole number", written=written),
                    LABELS_FIX,
                )
            name = region_name(written)
            if not name or name in regions:
                cause = Message("the label {written!r} has no name of its own", written=written)
                raise refusal(path.name, cause, Message("give each label a different name"))
            if any(map(int, numbers)):
                regions[name] = sorted(set(map(int, numbers)))
        ignore = regions.pop("ignore", [None])[0]
        if not regions:
            raise refusal(path.name, Message("it names no label but the background"), LABELS_FIX)
        return cls(regions, ignore)


def region_name(written: str) -> str:
    """A label's name as part of a metric's.

    >>> region_name("whole tumor"), region_name("肿瘤 (原发)")
    ('whole_tumor', '肿瘤_原发')
    """
    return re.sub(r"[^\w-]+", "_", written).strip("_")


def ignore_label_beside(folder: Path) -> int | None:
    """The ignore label of the data set that a folder such as `labelsTr` belongs to, if any."""
    path = folder.parent / DATASET
    is_of_nnunet = folder.name.startswith(("labelsT", "gt_segmentations")) and path.is_file()
    labels = read_json(path) if is_of_nnunet else None
    labels = labels.get("labels") if isinstance(labels, dict) else None
    return Dataset.read(path).ignore if isinstance(labels, dict) and "ignore" in labels else None


def fold_folders(folder: Path) -> list[Path]:
    """The validation folders of a trained model, or of one fold. `fold_all` has seen its cases."""
    of_one_fold = [folder / "validation"] if re.fullmatch(r"fold_(\d+|all)", folder.name) else []
    # A data set's folder of results has one for each trainer, plans and configuration.
    found = sorted(folder.glob("fold_*")) or sorted(folder.glob("*__*__*/fold_*"))
    folds = (fold for fold in found if fold.name[5:].isdecimal())
    inner = (fold / "validation" if (fold / "validation").is_dir() else fold for fold in folds)
    return [path for path in (*of_one_fold, *inner) if path.is_dir()]
