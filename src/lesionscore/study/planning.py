"""How many patients a study needs to meet a target, by drawing studies from a pilot or a claim."""

import math
from collections.abc import Callable, Mapping
from functools import cache

import msgspec
import numpy as np

from lesionscore.errors import WrongUsage
from lesionscore.geometry.arrays import Bools
from lesionscore.messages import Message
from lesionscore.metrics.bootstrap import SEED
from lesionscore.metrics.intervals import LEAST_PATIENTS
from lesionscore.progress import tracked
from lesionscore.study.claims import Population
from lesionscore.study.targets import Target

MOST_PATIENTS = 100_000
ROUGH_STUDIES = 100
STUDIES = 1000
RESAMPLES_A_STUDY = 200
# How near each search brings its two sizes.
ROUGH_RATIO = 1.15
FINE_RATIO = 1.04


class Part(msgspec.Struct):
    """One target: the value that is taken to be true, and its own power at the plan's size."""

    target: str
    value: float
    power: float


class Plan(msgspec.Struct, kw_only=True):
    """`power` is the share of simulated studies of so many `patients` that met every target."""

    format: int = 1
    target: str  # the first
    pilot_patients: int | None  # None for a plan from claimed values
    pilot_value: float
    patients: int
    cases: int
    power: float
    studies: int = STUDIES
    targets: list[Part] = []
    prevalence: float | None = None


def simulated_studies(
    population: Population, target: Target, patients: int, studies: int, seed: int = SEED
) -> Bools:
    """Whether each study meets the target. It draws its patients, and gets its own interval.

    With one seed, the studies of one pilot have the same patients for every target.
    """
    random = np.random.default_rng([seed, studies])
    tested, shares = population
    if shares is None:
        pilot = int(tested.patient.max()) + 1
        shares = np.full(pilot, 1 / pilot)
    is_met = np.zeros(studies, bool)
    for study in tracked(
        range(studies), studies, Message("Studies of {patients} patients", patients=patients)
    ):
        times = random.multinomial(patients, shares)
        drawn = random.multinomial(patients, times / patients, RESAMPLES_A_STUDY)
        values = tested.values(np.vstack([times, drawn]).T.astype(np.float64)[tested.patient])
        if not np.isnan(values[0]):
            low, high, *_ = tested.interval(float(values[0]), values[1:], times)
            is_met[study] = low is not None and high is not None and target.is_cleared_by(low, high)
    return is_met


def _true_value(population: Population, target: Target) -> float:
    tested, shares = population
    weights = np.ones(len(tested.patient)) if shares is None else shares
    value = float(tested.values(weights[:, None])[0])
    if math.isnan(value):
        raise WrongUsage(
            Message("The pilot has no value for {metric}. Choose another metric.", metric=target)
        )
    if not target.is_cleared_by(value, value) or math.isclose(value, target.bound):
        raise WrongUsage(
            Message(
                "The true value is taken to be {value:.4g}, which does not pass {target}. No "
                "number of cases would help: improve the model, or change the target.",
                value=value,
                target=target,
            )
        )
    return value


def plan(populations: Mapping[Target, Population], power: float) -> Plan:
    """The patients of a pilot, or of a claim, stand for all future ones. All targets must be met.

    Claims say nothing of how their metrics go together, so they are taken to be independent.
    """
    if not 0.5 <= power <= 0.99:
        raise WrongUsage(Message("Give the power as a share from 0.5 to 0.99, such as 0.8."))
    first = next(iter(populations.values()))
    is_claimed = first.shares is not None
    pilot = int(first.tested.patient.max()) + 1
    if pilot < LEAST_PATIENTS and not is_claimed:
        raise WrongUsage(
            Message(
                "A pilot needs at least {least_patients} patients, and this has {pilot}.",
                least_patients=LEAST_PATIENTS,
                pilot=pilot,
            )
        )
    values = [_true_value(each, target) for target, each in populations.items()]

    @cache
    def studies_of(patients: int, studies: int) -> Bools:
        if patients > MOST_PATIENTS:
            raise WrongUsage(
                Message(
                    "{target} would need over {most_patients:,} patients.",
                    target=", ".join(map(str, populations)),
                    most_patients=MOST_PATIENTS,
                )
            )
        return np.array(
            [
                simulated_studies(each, target, patients, studies, SEED + number * is_claimed)
                for number, (target, each) in enumerate(populations.items())
            ]
        )

    def power_at(patients: int, studies: int) -> float:
        return float(studies_of(patients, studies).all(axis=0).mean())

    start = max(pilot, LEAST_PATIENTS)
    rough = _least(lambda size: power_at(size, ROUGH_STUDIES) >= power, start, 3, ROUGH_RATIO)
    patients = _least(lambda size: power_at(size, STUDIES) >= power, rough, ROUGH_RATIO, FINE_RATIO)
    powers = studies_of(patients, STUDIES).mean(axis=1).tolist()
    parts = zip(populations, values, powers, strict=True)
    targets = [Part(str(target), round(value, 9), own) for target, value, own in parts]
    return Plan(
        target=targets[0].target,
        pilot_patients=None if is_claimed else pilot,
        pilot_value=round(values[0], 9 if is_claimed else 12),
        patients=patients,
        cases=math.ceil(patients * len(first.tested.patient) / pilot),
        power=power_at(patients, STUDIES),
        targets=targets,
    )


def _least(is_enough: Callable[[int], bool], start: int, step: float, ratio: float) -> int:
    """About the least size that is enough: found by steps from `start`, and then by halving.

    >>> _least(lambda size: size >= 37, 10, 3, 1.0), _least(lambda size: True, 50, 3, 1.0)
    (37, 5)
    """
    too_few = enough = start
    while not is_enough(enough):
        too_few = enough
        enough = math.ceil(enough * step)
    while too_few >= LEAST_PATIENTS and is_enough(too_few):
        too_few, enough = max(int(too_few / step), LEAST_PATIENTS - 1), too_few
    while enough > max(too_few + 1, too_few * ratio):
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough
