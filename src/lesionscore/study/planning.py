"""How many patients a study needs to meet a target, by drawing studies from a pilot result."""

import math
from collections.abc import Callable
from functools import cache

import msgspec
import numpy as np

from lesionscore.errors import WrongUsage
from lesionscore.messages import Message
from lesionscore.metrics.bootstrap import SEED
from lesionscore.metrics.intervals import LEAST_PATIENTS
from lesionscore.progress import tracked
from lesionscore.study.targets import Target, Tested

MOST_PATIENTS = 100_000
ROUGH_STUDIES = 100
STUDIES = 1000
RESAMPLES_A_STUDY = 200
# How near each search brings its two sizes.
ROUGH_RATIO = 1.15
FINE_RATIO = 1.04


class Plan(msgspec.Struct, kw_only=True):
    """`power` is the share of simulated studies of so many `patients` that met the target."""

    format: int = 1
    target: str
    pilot_patients: int
    pilot_value: float
    patients: int
    cases: int
    power: float
    studies: int = STUDIES


def simulated_power(
    tested: Tested, target: Target, patients: int, studies: int, seed: int = SEED
) -> float:
    """Each study draws its patients from the pilot's, and gets its own interval."""
    random = np.random.default_rng([seed, studies])
    pilot = int(tested.patient.max()) + 1
    met = 0
    for _ in tracked(
        range(studies), studies, Message("Studies of {patients} patients", patients=patients)
    ):
        times = random.multinomial(patients, np.full(pilot, 1 / pilot))
        drawn = random.multinomial(patients, times / patients, RESAMPLES_A_STUDY)
        values = tested.values(np.vstack([times, drawn]).T.astype(np.float64)[tested.patient])
        if not np.isnan(values[0]):
            low, high, *_ = tested.interval(float(values[0]), values[1:], times)
            met += low is not None and high is not None and target.is_cleared_by(low, high)
    return met / studies


def plan(tested: Tested, target: Target, power: float) -> Plan:
    """The pilot's patients stand for all future ones, so its value is taken to be the true one."""
    if not 0.5 <= power <= 0.99:
        raise WrongUsage(Message("Give the power as a share from 0.5 to 0.99, such as 0.8."))
    value = float(tested.values(np.ones((len(tested.patient), 1)))[0])
    pilot = int(tested.patient.max()) + 1
    if pilot < LEAST_PATIENTS:
        raise WrongUsage(
            Message(
                "A pilot needs at least {least_patients} patients, and this has {pilot}.",
                least_patients=LEAST_PATIENTS,
                pilot=pilot,
            )
        )
    if not target.is_cleared_by(value, value) or value == target.bound:
        raise WrongUsage(
            Message(
                "The pilot gives {value:.4g}, which does not pass {target}. No number of cases "
                "would help: improve the model, or change the target.",
                value=value,
                target=target,
            )
        )

    @cache
    def power_at(patients: int, studies: int) -> float:
        if patients > MOST_PATIENTS:
            raise WrongUsage(
                Message(
                    "{target} would need over {most_patients:,} patients.",
                    target=target,
                    most_patients=MOST_PATIENTS,
                )
            )
        return simulated_power(tested, target, patients, studies)

    rough = _least(lambda size: power_at(size, ROUGH_STUDIES) >= power, pilot, 3, ROUGH_RATIO)
    patients = _least(lambda size: power_at(size, STUDIES) >= power, rough, ROUGH_RATIO, FINE_RATIO)
    return Plan(
        target=str(target),
        pilot_patients=pilot,
        pilot_value=round(value, 12),
        patients=patients,
        cases=math.ceil(patients * len(tested.patient) / pilot),
        power=power_at(patients, STUDIES),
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
