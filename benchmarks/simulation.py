"""Made-up studies for `coverage` and `comparisons`.

A patient has 0 to 4 lesions. Their difficulty is shared by their lesions, their false positives and
every model, which clusters the data.
"""

import numpy as np

from lesionscore.metrics.case_level import CaseCalls
from lesionscore.metrics.curves import Curve
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.detection import count_metrics, froc_metrics
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean

LEVELS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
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
    calls = CaseCalls(cases, has_lesion, score, random.logistic(skill + ease) > 0)
    metrics = [
        count_metrics(lesion[found], lesion[~found], false, cases)[0],
        calls.metrics()[1],
        Metric(Definition("lesion_dice", "MET-1"), mean(lesion, lesion_dice), lesion),
        Metric(Definition("organ_dice", "MET-1"), mean(cases, organ_dice), cases),
        froc_metrics(curve, LEVELS)[0],
        calls.metrics()[0],
    ]
    return {metric.name: metric for metric in metrics}
