"""Made-up studies for `coverage` and `comparisons`.

A patient has 0 to 4 lesions. Their difficulty is shared by their lesions, their false positives and
every model, which clusters the data.
"""

from dataclasses import replace

import numpy as np

from lesionscore.metrics.agreement import AGREEMENT, agreement_metrics
from lesionscore.metrics.calibration import calibration_metrics
from lesionscore.metrics.calls import Calls
from lesionscore.metrics.case_means import CaseValues
from lesionscore.metrics.classification import quadratic_kappa
from lesionscore.metrics.curves import Curve
from lesionscore.metrics.definition import KAPPA, LENGTH, VOLUME, Definition
from lesionscore.metrics.detection import average_precision, count_metrics, froc_metrics
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean

LEVELS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
DIAGONAL, TOTAL_MISSES = 560.0, 0.03
SHARES = ("sensitivity", "case_sensitivity")


def cohort(random, patients, *, all_ill=False):
    """Each patient's ease, and the patient of each lesion."""
    chances = [0, 0.44, 0.31, 0.15, 0.1] if all_ill else [0.2, 0.35, 0.25, 0.12, 0.08]
    lesions = random.choice(5, patients, p=chances)
    return random.normal(0, 1, patients), np.repeat(np.arange(patients), lesions)


def model_metrics(random, ease, lesion, skill):
    """One model's metrics, by name. A higher skill makes each better."""
    cases = np.arange(len(ease))
    found = random.logistic(skill + ease[lesion]) > 0
    false = np.repeat(cases, random.poisson(np.exp(-0.4 * ease)))
    of_found = random.normal(1.6 + skill / 2 + ease[lesion[found]] / 2)
    confidence = np.append(of_found, random.normal(0, 1, len(false)))
    true = np.arange(len(confidence)) < found.sum()
    curve = Curve(np.append(lesion[found], false), confidence, true, ~true, lesion, cases)
    lesion_dice = found * random.beta(20 * np.exp(ease[lesion] / 3), 2)
    # An organ is never missed, so its Dice varies little, and has a long lower tail.
    organ_dice = 1 / (1 + np.exp(-random.normal(0.7 * skill + 0.4 * ease, 0.3)))

    has_lesion = np.isin(cases, lesion)
    score = random.normal(0.6 * skill * has_lesion)
    calls = Calls(cases, has_lesion, score, random.logistic(skill + ease) > 0)
    metrics = [
        count_metrics(lesion[found], lesion[~found], false, cases)[0],
        calls.at_threshold()[0],
        Metric(Definition("lesion_dice", "MET-1"), mean(lesion, lesion_dice), lesion),
        Metric(Definition("organ_dice", "MET-1"), mean(cases, organ_dice), cases),
        froc_metrics(curve, LEVELS)[0],
        calls.auc,
    ]
    return {metric.name: metric for metric in metrics}


def mask_metrics(random, patients):
    """Distances and volumes of one structure in each patient. Both are lognormal."""
    cases, units = np.arange(patients), (LENGTH, VOLUME)
    distance, missed = random.lognormal(1, 1, patients), random.random(patients) < TOTAL_MISSES
    penalty = np.full(patients, DIAGONAL)
    measured = CaseValues(cases, distance, np.ones(patients, bool), penalty)
    with_misses = CaseValues(cases, np.where(missed, penalty, distance), ~missed, penalty)
    volume = random.lognormal(3, 1, patients)
    predicted = volume * random.lognormal(-0.05, 0.2, patients)
    errors = predicted - volume

    def length(name):
        return Definition(name, "MET-2", LENGTH, "lower")

    size = Definition("mean_volume", "MET-16", VOLUME)
    bias = Definition("volume_bias", "MET-16", VOLUME, is_signed=True)
    return [
        measured.mean(length("distance"), units, ""),
        with_misses.mean(length("distance_with_misses"), units, ""),
        with_misses.nonempty_mean(length("distance"), units),
        with_misses.median(length("distance"), units, ""),
        replace(measured, values=volume).mean(size, units, ""),
        replace(measured, values=errors).mean(bias, units, ""),
        *agreement_metrics(AGREEMENT, cases, volume, predicted),
    ]


def further_metrics(random, patients):
    """One of each family that `model_metrics` lacks, at one middling skill."""
    ease, lesion = cohort(random, patients)
    cases, found = np.arange(patients), random.logistic(1 + ease[lesion]) > 0
    false = np.repeat(cases, random.poisson(np.exp(-0.4 * ease)))
    true = np.arange(found.sum() + len(false)) < found.sum()
    confidence = random.normal(2.0 * true)
    curve = Curve(np.append(lesion[found], false), confidence, true, ~true, lesion, cases)

    grade = random.integers(0, 4, patients)
    called = np.clip(np.rint(random.normal(grade, 0.8)), 0, 3).astype(int)
    chance = random.beta(1, 1.5, patients)
    is_ill = random.random(patients) < chance
    overconfident = chance**2 / (chance**2 + (1 - chance) ** 2)
    return [
        *count_metrics(lesion[found], lesion[~found], false, cases)[1:],
        average_precision(curve),
        Metric(Definition("kappa", "MET-9", KAPPA), quadratic_kappa(cases, grade, called), cases),
        *calibration_metrics("nearly_right_", cases, is_ill, chance**1.1),
        *calibration_metrics("overconfident_", cases, is_ill, overconfident),
        *mask_metrics(random, patients),
    ]
