"""A pilot that is made of a claimed value: a few kinds of patient, each with its share."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from lesionscore.errors import WrongUsage
from lesionscore.geometry.arrays import Floats
from lesionscore.messages import Message
from lesionscore.metrics.calls import Calls
from lesionscore.metrics.definition import PER_CASE, Definition
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean
from lesionscore.study.targets import NUMBER, Target, Tested

FORM = re.compile(
    rf"\s*(?P<metric>[\w.-]+)\s*=\s*(?P<value>{NUMBER})\s*(?:(?:±|\+-|\+/-)\s*(?P<sd>{NUMBER}))?\s*"
)
STEPS = (np.arange(60) + 0.5) / 60  # the quantiles that stand for a distribution
MOST_MARKS = 200


class Claim(NamedTuple):
    """A mean over cases needs the `sd` of their values too."""

    metric: str
    value: float
    sd: float | None

    @classmethod
    def parse(cls, text: str) -> "Claim":
        """From `sensitivity=0.9` or `mean_dice=0.85+-0.1`."""
        if not (found := FORM.fullmatch(text)):
            raise WrongUsage(
                Message(
                    "{text!r} is not a claim. Write it like sensitivity=0.9, or for a mean with "
                    "its SD, mean_dice=0.85+-0.1.",
                    text=text,
                )
            )
        return cls(
            found["metric"], float(found["value"]), (found["sd"] and float(found["sd"])) or None
        )


class Population(NamedTuple):
    """`shares` says how common each of the tested patients is."""

    tested: Tested
    shares: Floats | None = None


def _of_values(definition: Definition, values: Floats, shares: Floats, among: float) -> Population:
    """One more kind of patient, who informs nothing, takes the share that is not `among` them."""
    case = np.arange(len(values))
    metric = Metric(definition, mean(case, values), case)
    return Population(
        Tested(metric, None, np.arange(len(values) + 1)), np.append(shares * among, 1 - among)
    )


def _of_auc(claim: Claim, prevalence: float) -> Population:
    """Normal scores of equal spread, whose quantiles have just that AUC."""
    from scipy.optimize import brentq

    edges = np.concatenate([[-np.inf], np.linspace(-3, 3, 25), 3 + np.arange(1, 17) / 4, [np.inf]])
    rank = np.tile(np.arange(len(edges) - 1.0), 2)
    is_positive = np.repeat([True, False], len(edges) - 1)
    metric = Calls(np.arange(len(rank)), is_positive, rank, None).auc
    tested = Tested(metric, None, np.arange(len(rank)))

    def shares(distance: float) -> Floats:
        positives, negatives = (np.diff(special.ndtr(edges - centre)) for centre in (distance, 0))
        return np.append(positives * prevalence, negatives * (1 - prevalence))

    def gap(distance: float) -> float:
        return float(tested.values(shares(distance)[:, None])[0]) - claim.value

    return Population(tested, shares(brentq(gap, -8, 12)))


def _of_mean(claim: Claim) -> Population:
    """A beta distribution for a share such as Dice, and a gamma distribution for a distance."""
    assert claim.sd
    is_a_share = bool(re.search("dice|iou|nsd", claim.metric))
    size = claim.value * (1 - claim.value) / claim.sd**2 - 1
    if is_a_share and size <= 0:
        raise WrongUsage(
            Message("No share with the mean {value:g} has so large an SD.", value=claim.value)
        )
    if is_a_share:
        values = special.betaincinv(claim.value * size, (1 - claim.value) * size, STEPS)
        definition = Definition(claim.metric, "")
    else:
        values = special.gammaincinv((claim.value / claim.sd) ** 2, STEPS)
        definition = Definition(claim.metric, "", "mm", "lower")
    values *= claim.value / values.mean()
    return _of_values(definition, values, np.full(len(STEPS), 1 / len(STEPS)), 1.0)


def population_of(target: Target, claims: Sequence[Claim], prevalence: float | None) -> Population:
    """Each positive patient has one lesion. Without a `prevalence`, all are in the sample."""
    claim = next((each for each in claims if each.metric == target.metric), None)
    if claim is None or target.rival or target.subgroup:
        raise WrongUsage(
            Message(
                "{target} needs a pilot. Without one, give a plain target and its claim, as in "
                "--claim {metric}=0.9.",
                target=target,
                metric=target.metric,
            )
        )
    if claim.sd:
        return _of_mean(claim)
    if claim.metric == "fp_per_case":
        counts = np.arange(float(min(MOST_MARKS, int(10 + 6 * claim.value))))
        shares = np.diff(special.pdtr(counts, claim.value), prepend=0)
        definition = Definition(claim.metric, "", PER_CASE, "lower")
        return _of_values(definition, counts, shares / shares.sum(), 1.0)
    kind = claim.metric.rpartition("_")[2]
    if kind not in ("sensitivity", "specificity", "accuracy", "auc") or "_at_" in claim.metric:
        raise WrongUsage(
            Message(
                "A claim is a sensitivity, a specificity, an accuracy, an AUC, fp_per_case, or a "
                "mean with its SD. {metric} needs a pilot.",
                metric=claim.metric,
            )
        )
    if not (0 < claim.value < 1 and 0 < target.bound < 1):
        raise WrongUsage(Message("Write a share as a number above 0 and under 1, such as 0.9."))
    if prevalence is None and (kind == "auc" or len(claims) > 1):
        raise WrongUsage(Message("Say what share of the patients is positive, with --prevalence."))
    if kind == "auc":
        return _of_auc(claim, prevalence or 0)
    among = 1.0
    if prevalence is not None and kind != "accuracy":
        among = prevalence if kind == "sensitivity" else 1 - prevalence
    definition = Definition(claim.metric, "", is_proportion=True)
    right_and_wrong = np.array([claim.value, 1 - claim.value])
    return _of_values(definition, np.array([1.0, 0.0]), right_and_wrong, among)
