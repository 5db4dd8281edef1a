"""How often the 95% intervals hold the truth, and how often `compare` tells equal models apart.

100 patients have 0 to 4 lesions. A patient's difficulty is shared by their lesions, their false
positives and both models, which clusters the data. The truth is the metric on a million patients.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.harness import verdict
from lesionscore.metrics.bootstrap import RESAMPLES, evaluate
from lesionscore.metrics.curves import Curve
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.detection import count_metrics, froc_metrics
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean
from lesionscore.study.compare import SAME, compare_metrics

PATIENTS, RUNS = 100, 2000
SKILLS = (0.85, 1.2, 1.65)
LEVELS = (0.125, 0.25, 0.5, 1, 2, 4, 8)


def models(random, patients, skill, count):
    cases, ease = np.arange(patients), random.normal(0, 1, patients)
    lesion = np.repeat(cases, random.choice(5, patients, p=[0.2, 0.35, 0.25, 0.12, 0.08]))
    for _ in range(count):
        found = random.logistic(skill + ease[lesion]) > 0
        false = np.repeat(cases, random.poisson(np.exp(-0.4 * ease)))
        confidence = np.append(
            random.normal(1.6 + skill / 2 + ease[lesion[found]] / 2),
            random.normal(0, 1, len(false)),
        )
        true = np.arange(len(confidence)) < found.sum()
        curve = Curve(np.append(lesion[found], false), confidence, true, ~true, lesion, cases)
        dice = found * random.beta(20 * np.exp(ease[lesion] / 3), 2)
        yield [
            count_metrics(lesion[found], lesion[~found], false, cases)[0],
            froc_metrics(curve, LEVELS)[0],
            Metric(Definition("dice", "MET-1"), mean(lesion, dice), lesion),
        ]


def one_run(job):
    skill, run = job
    first, second = models(np.random.default_rng([int(skill * 100), run]), PATIENTS, skill, 2)
    patient = np.arange(PATIENTS)
    intervals = [
        (figure.ci_low, figure.ci_high) for figure in evaluate(first, patient, RESAMPLES).values()
    ]
    told_apart = [
        compare_metrics({"a": [a], "b": [b]}, patient).comparisons[0].verdict != SAME
        for a, b in zip(first, second, strict=True)
    ]
    return intervals, told_apart


def main():
    for skill in SKILLS:
        truth = evaluate(
            next(models(np.random.default_rng(0), 10**6, skill, 1)), np.arange(10**6), 0
        )
        with ProcessPoolExecutor() as pool:
            intervals, told_apart = map(
                np.array,
                zip(
                    *pool.map(one_run, [(skill, run) for run in range(RUNS)], chunksize=50),
                    strict=True,
                ),
            )
        for at, (name, figure) in enumerate(truth.items()):
            covered = (
                (intervals[:, at, 0] <= figure.value) & (figure.value <= intervals[:, at, 1])
            ).mean()
            wrong = told_apart[:, at].mean()
            verdict(
                f"{name} {figure.value:.2f}: covered {covered:.1%}; "
                f"equal models called different {wrong:.1%}",
                0.93 <= covered <= 0.97 and wrong <= 0.065,
            )
