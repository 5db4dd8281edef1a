"""Making a queue: the doubtful places, mixed with random ones so that the queue tells nothing."""

import random
import secrets
from collections.abc import Iterable, Sequence
from typing import get_args

from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.gates.admission import admit
from lesionscore.inputs.gates.opening import submission_alone
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.repository.storage.layout import CACHE
from lesionscore.repository.storage.site_database import now
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.repository.syncing.fetching import fetch_absent
from lesionscore.review.cases import LabelledCases, current_package, describe_queue, outline_in
from lesionscore.review.decisions import Review
from lesionscore.review.outlines import SAME_PLACE, Outline
from lesionscore.review.queues import queues_in
from lesionscore.review.records import Item, Queue, Source
from lesionscore.scoring.steps.in_order import outcomes_of
from lesionscore.study import disputes
from lesionscore.study.disputes import Dispute
from lesionscore.study.fragile import fragility
from lesionscore.tracks.lesions import LesionTrack

DICE = random.SystemRandom()


def _models(checkout: Checkout, package: Package) -> dict[str, Submission]:
    models = {}
    for entry in checkout.params.submissions:
        if (entry.track, entry.set) == (package.rules.track, package.set):
            fetch_absent(checkout, entry.path)
            submission = submission_alone(
                checkout.root / entry.path, checkout.rulebook, is_stored=True
            )
            models[entry.result_path] = admit(submission, package, first_time=False)
    return models


def _disputes(
    checkout: Checkout, package: Package, source: Source, runner: Runner
) -> tuple[list[Dispute], list[Outcomes]]:
    """With each model's outcomes."""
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


def _outline_of(dispute: Dispute) -> Outline:
    """A mark keeps only a box. Any other size is a model's guess."""
    if dispute.mark is None:
        return Outline((0, 0, 0))
    outline = outline_in(dispute.mark, 3)
    return outline if dispute.mark["geometry"] == "box" else Outline(outline.centre)


class _Reviewed:
    """What a set's queues hold, and what they have confirmed and nobody has changed since."""

    def __init__(self, items: Sequence[Item], package: Package, runner: Runner) -> None:
        ended = {item.case_id for item in items if item.settled and item.settled.lesion}
        cases = LabelledCases(package, ended, runner)
        self._lesions = set[tuple[str, str | None]]()
        self._places: dict[str, list[Outline]] = {}
        for item in items:
            case, end = item.case_id, item.settled
            if end and end.lesion and end.finding and case in cases:
                same = filter(end.lesion.is_like, cases.lesions(case))
                self._lesions |= {(case, each.id) for each in same}
            elif not end and item.lesion_id:
                self._lesions.add((case, item.lesion_id))
            elif not end or (end.finding and not end.finding.exists):
                self._places.setdefault(case, []).append(item.outline)

    def others(self, found: Iterable[Dispute]) -> list[Dispute]:
        return [
            each
            for each in found
            if (each.case_id, each.lesion_id) not in self._lesions
            if not each.mark
            or not any(
                place.meets(_outline_of(each), SAME_PLACE)
                for place in self._places.get(each.case_id, ())
            )
        ]


def fair_sample(doubtful: Sequence[Dispute], most: int) -> list[Dispute]:
    """Lesions and unlabelled places take turns, so that neither kind crowds the other out."""
    shuffled = DICE.sample(doubtful, len(doubtful))
    kinds = [[each for each in shuffled if bool(each.mark) == is_mark] for is_mark in (False, True)]
    turns = sorted((turn, at) for at, kind in enumerate(kinds) for turn in range(len(kind)))
    return [kinds[at][turn] for turn, at in turns[:most]]


def _random_ones(
    chosen: Sequence[Dispute],
    package: Package,
    models: Sequence[Outcomes],
    share: float,
    reviewed: _Reviewed,
) -> list[Dispute]:
    """Lesions for lesions and unlabelled places for such places, since the two look different."""
    marked = [each.mark for each in chosen if each.mark]
    taken = {(each.case_id, each.lesion_id) for each in chosen}
    keys = package.lesions.filter(~package.lesions["ignore"])["case_id", "lesion_id"].rows()
    others = reviewed.others(Dispute(*key) for key in keys if key not in taken)
    marks = [mark for model in models if marked for mark in disputes.unlabelled_marks(model)]
    places = list(disputes.distinct([*marked, *DICE.sample(marks, len(marks))]))[len(marked) :]
    places = reviewed.others(places)[: round(share * len(marked))]
    wanted = round(share * len(chosen)) - len(places)
    return [*places, *DICE.sample(others, min(wanted, len(others)))]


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
    with queues_in(checkout.root) as queues:
        earlier = [item for it in queues.of_set(entry.track, entry.set) for item in it.items]
    with Runner(checkout.params.execution.workers, cache=checkout.root / CACHE) as runner:
        package = current_package(checkout, entry, runner)
        if not isinstance(package.track, LesionTrack):
            raise WrongUsage(
                Message("A review goes lesion by lesion, and this track has no lesions.")
            )
        doubtful, models = _disputes(checkout, package, source, runner)
        reviewed = _Reviewed(earlier, package, runner)
        if not (chosen := fair_sample(reviewed.others(doubtful), most)):
            raise WrongUsage(
                Message("This source finds nothing to review that is not in a queue. Try another.")
            )
        mixed = [(each, False) for each in chosen]
        mixed += [
            (it, True) for it in _random_ones(chosen, package, models, random_share, reviewed)
        ]
        DICE.shuffle(mixed)
        cases = LabelledCases(package, {each.case_id for each, _ in mixed}, runner)
    queue = Queue(
        key=secrets.token_hex(3),
        time=now(),
        package=entry,
        source=source,
        reviewers=list(dict.fromkeys(reviewers)),
        adds=None,
    )
    describe_queue(queue, package)
    with queues_in(checkout.root, writes=True) as queues:
        if len(earlier) != sum(len(it.items) for it in queues.of_set(entry.track, entry.set)):
            raise WrongUsage(Message("This set's queues have just changed. Make the queue again."))
        queues.save_queue(queue)
        review = Review(queue, [], {})
        for dispute, is_random in mixed:
            item = Item(
                number=0,
                case_id=dispute.case_id,
                lesion_id=dispute.lesion_id,
                outline=_outline_of(dispute),
                is_random=is_random,
            )
            cases.describe(item)
            queues.add_item(review, item, cases.shapes(item.case_id))
        return queues.get(queue.id)
