"""Changing a queue's reviewers, and deleting it. Neither undoes what has been decided elsewhere."""

from collections.abc import Sequence

from msgspec.structs import replace

from lesionscore.review.queues import Queues
from lesionscore.review.records import Answer


def assign(queues: Queues, number: int, reviewers: Sequence[str]) -> None:
    """Every answer stays. Those of a reviewer who is now the only one decide, for good."""
    review = queues.get(number)
    review.queue.reviewers = list(dict.fromkeys(reviewers))
    queues.save_queue(review.queue)
    for item in review.open_items if len(review.queue.reviewers) == 1 else ():
        answer = item.answer_of(reviewers[0])
        if answer and not answer.is_alone and len(item.standing) == 1:
            queues.append(item, replace(answer, is_alone=True))


def delete(queues: Queues, number: int) -> None:
    """An item passes to another queue if a reviewer of that one has answered it."""
    review = queues.get(number)
    package = review.queue.package
    others = {it.queue.id: it for it in queues.of_set(package.track, package.set)}
    del others[number]
    for item in review.open_items:
        answers = [each for each in item.standing if each.queue in others]
        if answers:
            heir = replace(item, is_raised=True, since=0, history=[])
            queues.add_item(others[answers[0].queue], heir, queues.shapes(item))
            for answer in answers:
                queues.append(heir, answer)
    for item in (item for other in others.values() for item in other.open_items):
        given: list[Answer] = [each for each in item.standing if each.queue == number]
        for answer in given:
            own = [
                it for it in item.answers if it.reviewer == answer.reviewer and it.id > item.since
            ]
            earlier = [each for each in own if each.queue != number]
            queues.append(item, earlier[-1] if earlier else replace(answer, finding=None))
    queues.remove(number)
