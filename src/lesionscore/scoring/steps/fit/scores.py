"""Scores that run the wrong way: the probability of health, given for that of disease."""

import math
from collections.abc import Iterable

from lesionscore.messages import Message
from lesionscore.metrics.calls import Calls
from lesionscore.metrics.placements import outranked
from lesionscore.scoring.steps.fit.slip import BY_LUCK, LEAST_LESIONS, SUSPECT_BELOW, Slip


def reversed_scores(questions: Iterable[Calls]) -> Slip | None:
    """A useless model has an AUC near 0.5. One far below that has its sides swapped."""
    for calls in questions:
        given = calls.among(calls.is_answered)
        positives = given.score[given.is_positive]
        negatives = given.score[~given.is_positive]
        if min(len(positives), len(negatives)) < LEAST_LESIONS or "." in calls.subject:
            continue
        pairs = len(positives) * len(negatives)
        auc = float(outranked(positives, negatives).sum()) / pairs
        by_chance = math.sqrt((len(given.case) + 1) / (12 * pairs))
        if auc < SUSPECT_BELOW and math.erfc((0.5 - auc) / by_chance / math.sqrt(2)) < BY_LUCK:
            cause = Message(
                "its scores for {finding} run the wrong way: their AUC is {auc:.2f}",
                finding=calls.subject,
                auc=auc,
            )
            return Slip(cause, Message("give scores that are higher for a positive case"))
    return None
