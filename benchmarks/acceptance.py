"""How often a model just short of its target is accepted, and whether a plan keeps its word."""

import numpy as np

from benchmarks.harness import verdict
from lesionscore.metrics.bootstrap import draws
from lesionscore.metrics.definition import LENGTH, Definition
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean
from lesionscore.study.claims import Population
from lesionscore.study.planning import plan
from lesionscore.study.targets import Target, Tested

RUNS = 2000
FOUND, DICE = Definition("x", "", is_proportion=True), Definition("x", "")
DISTANCE = Definition("x", "", LENGTH, "lower")


def found(share):
    return FOUND, lambda random, n: [random.random(n) < share]


def dice(random, n):
    """A mean of 0.8, with one case in 25 missed whole."""
    return [random.beta(10, 2, n) * (random.random(n) > 0.04)]


def found_by_two(own_only, rival_only):
    def paired(random, n):
        kind = random.random(n)
        both = kind > 0.25
        return [
            both | (kind < own_only),
            both | ((kind > own_only) & (kind < own_only + rival_only)),
        ]

    return FOUND, paired


def dice_of_two(random, n):
    """The first is worse by 0.03 on average."""
    rival = random.beta(10, 2, n)
    return [rival * (1 - random.beta(0.72, 19.28, n)), rival]


JUST_SHORT = {
    "sensitivity 0.8": (found(0.799), "x>=0.8"),
    "sensitivity 0.95": (found(0.949), "x>=0.95"),
    "mean Dice": ((DICE, dice), "x>=0.801"),
    "mean distance": ((DISTANCE, lambda random, n: [random.gamma(2, 2.5, n)]), "x<=4.99"),
    "margin on sensitivity": (found_by_two(0.03, 0.081), "x>=rival-0.05"),
    "margin, never better": (found_by_two(0, 0.051), "x>=rival-0.05"),
    "margin on Dice": ((DICE, dice_of_two), "x>=rival-0.0299"),
}
PLANNED = {
    "sensitivity 0.9": (found(0.9), "x>=0.8"),
    "mean Dice": ((DICE, dice), "x>=0.75"),
    "margin on sensitivity": (found_by_two(0.05, 0.05), "x>=rival-0.05"),
}


def tested_of(definition, values):
    case = np.arange(len(values[0]))
    own, *rival = (Metric(definition, mean(case, each), case) for each in values)
    return Tested(own, rival[0] if rival else None, case)


def acceptance(definition, draw, target, patients, random, runs=RUNS):
    drawn, met = np.hstack([np.ones((patients, 1)), *draws(np.arange(patients), 1000)]), 0
    for _ in range(runs):
        tested = tested_of(definition, draw(random, patients))
        values = tested.values(drawn)
        low, high, *_ = tested.interval(values[0], values[1:])
        met += low is not None and target.is_cleared_by(low, high)
    return met / runs


def main():
    random = np.random.default_rng(0)
    for name, (model, text) in JUST_SHORT.items():
        rates = [acceptance(*model, Target.parse(text), n, random) for n in (20, 50, 100, 300)]
        said = ", ".join(f"{rate:.1%}" for rate in rates)
        verdict(f"{name}: accepted {said} with 20, 50, 100 and 300 patients", max(rates) <= 0.035)
    for name, ((definition, draw), text) in PLANNED.items():
        pilot, target = draw(random, 150), Target.parse(text)
        planned = plan({target: Population(tested_of(definition, pilot))}, 0.8)

        def like_the_pilot(random, n, pilot=pilot):
            chosen = random.integers(len(pilot[0]), size=n)
            return [each[chosen] for each in pilot]

        power = acceptance(definition, like_the_pilot, target, planned.patients, random)
        text = f"{name}: {planned.patients} patients, stated {planned.power:.1%}, seen {power:.1%}"
        verdict(text, abs(power - planned.power) <= 0.05)
