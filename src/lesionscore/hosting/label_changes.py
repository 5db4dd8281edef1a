"""What a new version of a set's labels changes, case by case."""

from collections.abc import Iterator
from typing import Literal

import msgspec
import polars as pl

from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.inputs.contents import Package
from lesionscore.matching.columns import ATTRIBUTE, STRATUM, TRUTH

Change = Literal["removed", "added", "lesions", "masks", "facts"]
ORDER: tuple[Change, ...] = ("removed", "added", "lesions", "masks", "facts")
OF_A_LESION = (*POINT, *BOX_3D, "polygon", "frame", "volume", "diameter_mm", "primary", "ignore")


class ChangedCase(msgspec.Struct, frozen=True):
    """`change` is the first that applies. The numbers are those of its lesions."""

    case: str
    change: Change
    before: int
    after: int


def _texts(rows: pl.DataFrame, names: list[str]) -> dict[str, list[str]]:
    """Each case's rows, in an order that does not depend on the file's."""
    found: dict[str, list[str]] = {}
    for row in rows.select("case_id", *sorted(names)).iter_rows(named=True):
        cells = {name: value for name, value in row.items() if value is not None}
        found.setdefault(row["case_id"], []).append(repr(cells))
    return {case: sorted(texts) for case, texts in found.items()}


def _lesions(package: Package) -> dict[str, list[str]]:
    rows = pl.concat(package.tasks.values(), how="diagonal_relaxed")
    return _texts(rows, [n for n in rows.columns if n in OF_A_LESION or n.startswith(ATTRIBUTE)])


def _masks(package: Package) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    own = package.lesions.drop_nulls("mask").select("case_id", "mask").rows()
    rooms = [("", package.masks.items()), ("", own)]
    rooms += [(structure, files.items()) for structure, files in package.structures.items()]
    for structure, files in rooms:
        for case, name in files:
            found.setdefault(case, []).append(structure + package.files[name].sha256)
    return {case: sorted(hashes) for case, hashes in found.items()}


def _facts(package: Package) -> dict[str, list[str]]:
    names = [name for name in package.cases.columns if name not in ("case_id", "row", "grid")]
    return _texts(package.cases, names)


def _changes(old: Package, new: Package) -> Iterator[ChangedCase]:
    parts = {
        change: (read(old), read(new))
        for change, read in zip(ORDER[2:], (_lesions, _masks, _facts), strict=True)
    }
    before, after = parts["facts"]
    for case in before | after:
        changes = [name for name, (a, b) in parts.items() if a.get(case) != b.get(case)]
        if case not in before or case not in after:
            changes = ["added" if case in after else "removed"]
        if changes:
            counts = (len(side.get(case, ())) for side in parts["lesions"])
            yield ChangedCase(case, changes[0], *counts)


def changed_cases(old: Package, new: Package) -> list[ChangedCase]:
    """Removed cases come first, since those may be a slip."""
    return sorted(_changes(old, new), key=lambda each: (ORDER.index(each.change), each.case))


def lost_columns(old: Package, new: Package) -> list[str]:
    """What the old version says of its cases, and the new one of none."""

    def filled(package: Package) -> list[str]:
        return [each.name for each in package.cases if each.count() and each.name != "grid"]

    return [
        name.removeprefix(STRATUM).removeprefix(TRUTH)
        for name in filled(old)
        if name not in filled(new)
    ]
