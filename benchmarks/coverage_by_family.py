"""How often the 95% intervals of the metrics that `coverage` leaves out hold the truth."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.harness import verdict
from benchmarks.simulation import further_metrics
from lesionscore.metrics.bootstrap import evaluate
from lesionscore.metrics.definition import RESAMPLES

RUNS = 2000
PATIENTS = (20, 50, 100, 300)


def figures(seed, patients, resamples):
    metrics = further_metrics(np.random.default_rng(seed), patients)
    return evaluate(metrics, np.arange(patients), resamples)


def ends(job):
    found = figures(job, job[0], RESAMPLES).values()
    return np.array([(figure.ci_low, figure.ci_high) for figure in found], float)


def main():
    with ProcessPoolExecutor() as pool:
        jobs = [(patients, run) for patients in PATIENTS for run in range(RUNS)]
        runs = np.array(list(pool.map(ends, jobs, chunksize=100)))
    print("Patients:", *PATIENTS)
    for at, (name, truth) in enumerate(figures(0, 10**6, 0).items()):
        low, high = runs[:, at].T
        holds = ((low <= truth.value) & (truth.value <= high)).reshape(len(PATIENTS), RUNS)
        shares = holds.sum(axis=1) / (~np.isnan(low)).reshape(holds.shape).sum(axis=1)
        covered = " ".join(f"{share:.1%}" for share in shares)
        verdict(f"{name} is {truth.value:.2f}: covered {covered}", min(shares) >= 0.9)
