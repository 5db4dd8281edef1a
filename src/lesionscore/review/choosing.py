"""Making a queue: the doubtful places, mixed with random ones so that the queue tells nothing."""

import random
import secrets
from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.gates.admission import admit
from lesionscore.inputs.gates.opening import submission_alone
from lesionscore.inputs.gates.package import read_package
from lesionscore.inputs.tables.units import needs_scaling
from lesionscore.matching.columns import attribute_columns
from lesionscore.matching.outcomes import MAIN_TASK, Outcomes
from lesionscore.messages import Message
from lesionscore.report.cases.lesions import task_facts
from lesionscore.repository.storage.layout import CACHE
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.storage.site_database import now
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.repository.syncing.fetching import fetch_absent
from lesionscore.review.queues import Item, Queue, Queues, Review, Shapes, Source, Spot
from lesionscore.rules.model import Rules, shown
from lesionscore.scoring.steps.in_order import outcomes_of
from lesionscore.study import disputes
from lesionscore.study.agreement import as_submission
from lesionscore.study.disputes import Dispute
from lesionscore.study.fragile import fragility
from lesionscore.tracks.lesions import LesionTrack, as_lesion_track

# All that a reviewer is given of a row. No figure of a model is among these.
DRAWN = ("lesion_id", "geometry", *POINT, *BOX_3D, "size", "sketch", "outline")
OF_THE_CASE = ("case_id", "grid", "spacing_x", "spacing_y")


def current_package(checkout: Checkout, entry: CurrentPackage, runner: Runner) -> Package:
    """It is fetched if this clone lacks it."""
    fetch_absent(checkout, entry.path)
    if not (checkout.root / entry.path).is_dir():
        raise WrongUsage(Message("Test labels need the hidden remote, which this clone lacks."))
    return read_package(checkout.root / entry.path, runner, checkout.rulebook)


def _models(checkout: Checkout, package: Package) -> dict[str, Submission]:
    models = {}
    for entry in checkout.params.submissions:
        if (entry.track, entry.set) == (package.rules.track, package.set):
            fetch_absent(checkout, entry.path)
            submission = submission_alone(checkout.root / entry.path, checkout.rulebook)
            models[entry.result_path] = admit(submission, package, first_time=False)
    return models


def _disputes(
    checkout: Checkout, package: Package, source: Source, runner: Runner
) -> tuple[list[Dispute], list[Outcomes]]:
    """The most telling first, and each model's outcomes."""
    models = _models(checkout, package)
    if not models and source != "readers":
        raise WrongUsage(
            Message("This set has no model yet. Push one, or make the queue from the readers.")
        )
    outcomes = [outcomes_of(package, model, runner) for model in models.values()]
    if source == "readers":
        return disputes.between_readers(package, runner), outcomes
    if source == "models":
        return disputes.by_every_model(outcomes), outcomes
    keys = ((each.case_id, each.lesion_id) for each in fragility(package, models, runner).lesions)
    return [Dispute(*key) for key in dict.fromkeys(keys)], outcomes


def _not_queued(found: Iterable[Dispute], queued: Sequence[Item]) -> list[Dispute]:
    """The queues of one label version share a draft, so no two may decide the same thing."""
    lesions = {(item.case_id, item.lesion_id) for item in queued if item.lesion_id}
    places = [
        {"case_id": item.case_id, **dict(zip(POINT, item.place, strict=True))}
        for item in queued
        if not item.lesion_id
    ]
    return [
        each
        for each in found
        if (each.case_id, each.lesion_id) not in lesions
        and not (each.mark and any(disputes.is_same_place(each.mark, place) for place in places))
    ]


def _random_ones(
    chosen: Sequence[Dispute],
    lesions: pl.DataFrame,
    models: Sequence[Outcomes],
    share: float,
    queued: Sequence[Item],
) -> list[Dispute]:
    """Lesions for lesions and unlabelled places for such places, since the two look different."""
    dice = random.SystemRandom()
    marked = [each.mark for each in chosen if each.mark]
    taken = {(each.case_id, each.lesion_id) for each in chosen}
    keys = lesions["case_id", "lesion_id"].rows()
    others = _not_queued((Dispute(*key) for key in keys if key not in taken), queued)
    marks = (
        [mark for model in models for mark in disputes.unlabelled_marks(model)] if marked else []
    )
    places = list(disputes.distinct([*marked, *dice.sample(marks, len(marks))]))[len(marked) :]
    places = _not_queued(places[: round(share * len(marked)) + len(queued)], queued)
    places = places[: round(share * len(marked))]
    wanted = round(share * len(chosen)) - len(places)
    return [*places, *dice.sample(others, min(wanted, len(others)))]


def _labels(rules: Rules, lesion: dict[str, Any]) -> dict[str, str]:
    labels = {}
    for name, attribute in rules.delivered.items():
        values = [lesion.get(each) for each in attribute_columns(name, attribute, predicted=False)]
        if values[0] is not None and attribute.kind == "multilabel":
            labels[name] = ";".join(
                label for label, has in zip(attribute.classes, values, strict=True) if has
            )
        elif values[0] is not None:
            labels[name] = shown(values)
    return labels


def _spot(package: Package, lesion: dict[str, Any]) -> Spot:
    sides = [
        lesion[f"{a}_max"] - lesion[f"{a}_min"] for a in POINT if lesion[f"{a}_max"] is not None
    ]
    kind = _labels(package.rules, lesion).get(as_lesion_track(package.track).class_attribute or "")
    diameter = min(sides) if lesion["geometry"] == "box" else lesion["size"]
    return Spot([lesion[axis] or 0 for axis in POINT], (diameter or 0) / 2, kind)


def _added_shape(package: Package) -> Literal["point", "box"] | None:
    """A shape of the package's own kind."""
    used = set(package.lesions["geometry"]) or set(package.track.geometries)
    return "point" if "point" in used else "box" if "box" in used else None


def _table_steps(package: Package, case_id: str) -> list[float] | None:
    """The length of one unit of the lesions table, along each axis. A mask's header is no scale."""
    axes = POINT[: as_lesion_track(package.track).dimensions]
    if not needs_scaling(package.manifest, package.track):
        return [1.0] * len(axes)
    case = package.cases.filter(case_id=case_id).row(0, named=True)
    steps = [case[f"spacing_{axis}"] for axis in axes]
    return steps if all(steps) and not case["grid"] else None


def _item(
    number: int, dispute: Dispute, package: Package, reference: Outcomes, *, is_random: bool
) -> tuple[Item, Shapes]:
    track = as_lesion_track(package.track)
    rows = reference.main.reference.filter(case_id=dispute.case_id).to_dicts()
    rows.sort(key=lambda row: row["lesion_id"] != dispute.lesion_id)
    drawn = [{name: row[name] for name in DRAWN} | {"side": "reference"} for row in rows]
    subject = dispute.mark or rows[0]
    item = Item(
        number=number,
        case_id=dispute.case_id,
        lesion_id=dispute.lesion_id,
        place=[round(subject[axis] or 0, 3) for axis in POINT],
        labelled=[_spot(package, row) for row in rows if row["geometry"] in ("point", "box")],
        table_steps=_table_steps(package, dispute.case_id),
        is_random=is_random,
    )
    if dispute.mark is None:
        item.labels = _labels(package.rules, subject)
    else:
        if subject["geometry"] == "box":
            item.box = {name: subject[name] for name in BOX_3D if subject[name] is not None}
        spot = {"side": "prediction", "geometry": "box" if item.box else "point"}
        drawn.insert(
            0, dict.fromkeys(DRAWN) | dict(zip(POINT, item.place, strict=True)) | item.box | spot
        )
    case = reference.cases.filter(case_id=dispute.case_id).select(OF_THE_CASE).row(0, named=True)
    if track.dimensions == 2 and track.units == "mm" and case["spacing_x"]:
        item.pixel = [item.place[0] / case["spacing_x"], item.place[1] / case["spacing_y"]]
    return item, Shapes(drawn, case, task_facts(track, reference)[MAIN_TASK])


def new_queue(
    checkout: Checkout,
    track: str,
    set_name: str,
    source: Source,
    reviewers: Sequence[str],
    most: int,
    random_share: float,
) -> Review:
    """At most so many doubtful places of a set's current labels, and a share more at random."""
    entry = checkout.params.package(checkout.rulebook.named(track), set_name)
    if entry is None:
        raise WrongUsage(
            Message(
                "The {set_name} set of {track} has no package. Push one first.",
                set_name=set_name,
                track=track,
            )
        )
    if source not in get_args(Source) or not reviewers:
        raise WrongUsage(
            Message("Name at least one reviewer, and a source: fragile, readers or models.")
        )
    with Runner(checkout.params.execution.workers, cache=checkout.root / CACHE) as runner:
        package = current_package(checkout, entry, runner)
        if not isinstance(package.track, LesionTrack):
            raise WrongUsage(
                Message("A review goes lesion by lesion, and this track has no lesions.")
            )
        doubtful, models = _disputes(checkout, package, source, runner)
        # Scored against itself, the package gives each lesion's shape.
        reference = models[0] if models else outcomes_of(package, as_submission(package), runner)
    queued = [item for other in Queues(checkout.root).on(entry) for item in other.items]
    if not (doubtful := _not_queued(doubtful, queued)):
        raise WrongUsage(
            Message("This source finds nothing to review that is not in a queue. Try another.")
        )
    # Lesions and unlabelled places take turns, so that neither kind crowds the other out.
    kinds = [[each for each in doubtful if bool(each.mark) == is_mark] for is_mark in (False, True)]
    turns = sorted((turn, at) for at, kind in enumerate(kinds) for turn in range(len(kind)))
    chosen = [kinds[at][turn] for turn, at in turns[:most]]
    mixed = [(each, False) for each in chosen]
    mixed += [
        (each, True)
        for each in _random_ones(chosen, reference.main.lesions, models, random_share, queued)
    ]
    random.SystemRandom().shuffle(mixed)
    items = [
        _item(number, dispute, package, reference, is_random=is_random)
        for number, (dispute, is_random) in enumerate(mixed, 1)
    ]
    queue = Queue(
        key=secrets.token_hex(3),
        time=now(),
        package=entry,
        source=source,
        reviewers=list(dict.fromkeys(reviewers)),
        adds=_added_shape(package),
    )
    return Queues(checkout.root).add(queue, items)
