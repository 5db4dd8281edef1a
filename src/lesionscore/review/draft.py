"""The next label version, from a queue's decided answers."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.formats.documents import yaml_text
from lesionscore.formats.files import copy_files, listing, write_atomically
from lesionscore.formats.table_files import read_table, rewrite_table
from lesionscore.formats.tables import ROW, find_table
from lesionscore.inputs.contents import Package
from lesionscore.inputs.gates.sealing import CHECKLIST, SUMS
from lesionscore.inputs.manifests import PACKAGE_FILE, PackageName, is_test, parse_name, read_fields
from lesionscore.messages import Message
from lesionscore.repository.storage.entries import PackagePushed
from lesionscore.repository.storage.layout import CACHE
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.review.choosing import current_package
from lesionscore.review.queues import SAME_PLACE, Answer, Item, Queue, Queues, Review
from lesionscore.tracks.lesions import LesionTrack, as_lesion_track

Action = Literal["removed", "added", "relabelled", "to_draw", "to_check"]
ACTION_TITLES: dict[Action, str] = {
    "removed": Message("Removed"),
    "added": Message("Added"),
    "relabelled": Message("Attribute changed"),
    "to_draw": Message("Not changed: it has to be drawn"),
    "to_check": Message("Check the case's `positive`"),
}
# Written again, these keep all that they said.
REWRITABLE_MASKS = (".nii", ".nii.gz", ".mha", ".png")
Row = dict[str, Any]


class Change(NamedTuple):
    """What one decided answer does to the labels."""

    action: Action
    item: Item
    answer: Answer
    queue: int


def next_name(checkout: Checkout, review: Review) -> PackageName:
    """The first label version after the queue's that was never pushed for its set."""
    entry = review.queue.package
    pushes = checkout.ledger.find(PackagePushed, track=entry.track, set=entry.set)
    name = parse_name(entry.name)
    used = {parse_name(each.name).labels for each in pushes}
    labels = name.labels
    while labels in used or labels == name.labels:
        labels = re.sub(r"\d+(?=\D*$)", lambda number: str(int(number[0]) + 1), labels)
    return PackageName(name.track, name.rules, labels, name.suffix, name.number)


def _action(queue: Queue, item: Item, answer: Answer) -> Action:
    # A box in a queue may be a model's. As a test label, it would favour that model.
    can_add = queue.adds and item.table_steps and not (item.box and is_test(queue.package.set))
    actions: dict[str, Action] = {
        "not_a_lesion": "removed",
        "missed_lesion": "added" if can_add else "to_draw",
        "other_attribute": "relabelled",
        "redraw": "to_draw",
    }
    return actions[answer.verdict]


def changes_of(reviews: Sequence[Review]) -> list[Change]:
    """What the decided answers of some queues on one label version do."""
    changes: list[Change] = []
    for review, item in ((each, item) for each in reviews for item in each.items):
        answer = review.decision(item)
        if answer is None or answer.verdict == "correct":
            continue
        # One missed lesion may have been seen from two items of its case.
        is_repeated = answer.place and any(
            other.item.case_id == item.case_id and _is_one_lesion(answer, other.answer)
            for other in changes
        )
        if not is_repeated:
            changes.append(
                Change(_action(review.queue, item, answer), item, answer, review.queue.id)
            )
    return changes


def _is_one_lesion(first: Answer, second: Answer) -> bool:
    reach = min(first.diameter or SAME_PLACE, second.diameter or SAME_PLACE) / 2
    is_near = first.place and second.place and math.dist(first.place, second.place) <= reach
    return bool(is_near) and first.value == second.value


def _against_positive(package: Package, changes: list[Change]) -> list[Change]:
    """`positive` may come from pathology, so only a person can say if it follows the lesions."""
    before = Counter(package.lesions.filter(~pl.col("ignore"))["case_id"])
    after = before.copy()
    last = dict[str, Change]()
    for change in changes:
        if step := {"added": 1, "removed": -1}.get(change.action):
            after[change.item.case_id] += step
            last[change.item.case_id] = change
    stated = dict(package.cases["case_id", "positive"].rows())
    return [
        change._replace(action="to_check")
        for case, change in last.items()
        if stated[case] == (before[case] > 0) != (after[case] > 0)
    ]


def refuse_hand_work(changes: Sequence[Change]) -> None:
    """A draft that a person has to finish cannot be pushed as it is."""
    if any(change.action == "to_draw" for change in changes):
        raise WrongUsage(Message("Something has to be drawn. Download the draft, and draw it."))
    if cases := [change.item.case_id for change in changes if change.action == "to_check"]:
        raise WrongUsage(
            Message(
                "These cases lose their last lesion or gain their first: {cases}. Download the "
                "draft, check `positive` in its cases table, and upload it.",
                cases=", ".join(cases),
            )
        )


def write_draft(checkout: Checkout, review: Review, parent: Path) -> tuple[Path, list[Change]]:
    """A folder in `parent`, changed by every queue on these labels. It is not sealed."""
    entry = checkout.params.package(review.queue.package.track, review.queue.package.set)
    if entry is None or entry.name != review.queue.package.name:
        raise WrongUsage(
            Message("The queue's labels are no longer the current ones. Make a new queue.")
        )
    with Runner(checkout.params.execution.workers, cache=checkout.root / CACHE) as runner:
        package = current_package(checkout, entry, runner)
    changes = changes_of(Queues(checkout.root).on(review.queue.package))
    name = next_name(checkout, review)
    folder = parent / str(name)
    if not changes:
        raise WrongUsage(
            Message("No decided answer changes a label, so there is nothing to draft.")
        )
    if folder.exists():
        raise WrongUsage(
            Message("{folder} exists, and would be lost. Choose another folder.", folder=folder)
        )
    files = {
        name: path for name, path in listing(package.root).items() if name not in (CHECKLIST, SUMS)
    }
    copy_files(files, folder)
    manifest = read_fields(files[PACKAGE_FILE]) | {"labels": name.labels}
    write_atomically(folder / PACKAGE_FILE, yaml_text(manifest))
    _change_table(folder, package, changes, review.queue)
    return folder, changes + _against_positive(package, changes)


def _change_table(folder: Path, package: Package, changes: list[Change], queue: Queue) -> None:
    path = find_table(listing(folder), "lesions")
    assert path, "a track with lesions has passed its gates"
    table = read_table(path, ["case_id"], package.manifest.encoding)
    rows: dict[int, Row] = {row.pop(ROW): row for row in table.frame.to_dicts()}
    lesions = {(row["case_id"], row["lesion_id"]): row for row in package.lesions.to_dicts()}

    def written(cells: Row) -> Row:
        point = "," if table.commas_are_decimal else "."
        return {
            k: f"{v:.4f}".replace(".", point) if isinstance(v, float) else v
            for k, v in cells.items()
        }

    for number, (action, item, answer, _) in enumerate(changes, 1):
        lesion = lesions.get((item.case_id, item.lesion_id))
        if action == "added":
            of_case = [row for (case, _), row in lesions.items() if case == item.case_id]
            # A case's only lesion is its primary without saying so. It must say so beside another.
            for primary in (row for row in of_case if row["primary"] and row["row"] in rows):
                rows[primary["row"]]["primary"] = "true"
            lesion_id = f"review-{parse_name(folder.name).labels}-{number}"
            new_row = {"case_id": item.case_id, "lesion_id": lesion_id, "status": "reviewed"}
            geometry = written(
                _in_table_units(
                    _geometry(as_lesion_track(package.track), queue, item, answer), item
                )
            )
            rows[-number] = _labelled(new_row | geometry, answer)
        elif lesion and action == "relabelled":
            rows[lesion["row"]] = _labelled(rows[lesion["row"]], answer)
        elif lesion and action == "removed":
            del rows[lesion["row"]]
            _clear_label(folder, package, lesion)
    # A lesion's own mask that no row names would be read as the label map of a case.
    kept = {row["mask"] for row in lesions.values() if row["row"] in rows}
    for name in {row["mask"] for row in lesions.values()} - kept - {None}:
        (folder / name).unlink(missing_ok=True)
    names = dict.fromkeys(
        [*table.frame.drop(ROW).columns, *(name for row in rows.values() for name in row)]
    )
    frame = pl.DataFrame(list(rows.values()), dict.fromkeys(names, pl.String))
    rewrite_table(path, frame, package.manifest.encoding, table.commas_are_decimal)


def _labelled(row: Row, answer: Answer) -> Row:
    """A class may have a column of its own, such as `signs.Spiculation`. Those are emptied."""
    if answer.attribute is None:
        return row
    emptied = {name: None for name in row if name.startswith(f"{answer.attribute}.")}
    return row | emptied | {answer.attribute: answer.value}


def _geometry(track: LesionTrack, queue: Queue, item: Item, answer: Answer) -> Row:
    if item.box:
        return dict(item.box)
    place = dict(zip("xyz"[: track.dimensions], answer.place or (), strict=False))
    diameter = answer.diameter or 0.0
    if queue.adds == "point":
        return place | {f"diameter_{track.units}": diameter}
    ends = (("min", -diameter / 2), ("max", diameter / 2))
    return {f"{axis}_{end}": value + step for axis, value in place.items() for end, step in ends}


def _in_table_units(geometry: Row, item: Item) -> Row:
    """The table may have pixels, where the viewer has mm. A diameter stays as it is."""
    steps = dict(zip("xyz", item.table_steps or (), strict=False))
    return {name: value / steps.get(name.partition("_")[0], 1) for name, value in geometry.items()}


def _clear_label(folder: Path, package: Package, lesion: Row) -> None:
    """A label without a row is not scored. It is cleared too, for those who train on the masks."""
    from lesionscore.formats.itk_volumes import write_labels
    from lesionscore.formats.masks import read_labels

    name = package.masks.get(lesion["case_id"], "")
    if lesion["label"] and not lesion["mask"] and name.lower().endswith(REWRITABLE_MASKS):
        write_labels(folder / name, read_labels(folder / name).renumbered({lesion["label"]: 0}))
