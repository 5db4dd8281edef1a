"""How often the 95% intervals hold the truth, and how wide they are beside plain percentiles.

The truth is the same metric on a million patients.
"""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

from benchmarks.harness import verdict
from benchmarks.simulation import SHARES, cohort, model_metrics
from lesionscore.metrics.bootstrap import Panel, add_intervals, estimate, evaluate
from lesionscore.metrics.definition import RESAMPLES

RUNS = 2000
PATIENTS = (10, 15, 30, 50, 100)
# These give a sensitivity from 0.5 to 0.99.
SKILLS = (0.0, 0.85, 1.65, 2.6, 3.4, 5.1)


def study(seed, patients, skill):
    random = np.random.default_rng(seed)
    return list(model_metrics(random, *cohort(random, patients), skill).values())


def ends(job):
    """Each metric's interval and, at 100 patients, its percentiles. NaN where there is none."""
    patients, skill, run = job
    panel = Panel(study([patients, int(skill * 100), run], patients, skill))
    patient, rows = np.arange(patients), []
    for percentiles_only in (False, True) if patients == max(PATIENTS) else (False,):
        figures = estimate(panel, patient)
        add_intervals([figures], [panel], patient, RESAMPLES, percentiles_only=percentiles_only)
        rows.append([(figure.ci_low, figure.ci_high) for figure in figures.values()])
    return np.array(rows, float)


def main():
    truths = {skill: evaluate(study(0, 10**6, skill), np.arange(10**6), 0) for skill in SKILLS}
    covered, widths = {}, {}
    with ProcessPoolExecutor() as pool:
        for patients, skill in product(PATIENTS, SKILLS):
            jobs = [(patients, skill, run) for run in range(RUNS)]
            runs = np.array(list(pool.map(ends, jobs, chunksize=100)))
            for at, (name, truth) in enumerate(truths[skill].items()):
                low, high = runs[:, 0, at].T
                holds = ((low <= truth.value) & (truth.value <= high))[~np.isnan(low)]
                covered.setdefault((name, patients), []).append(holds.mean())
                if runs.shape[1] > 1 and 0.6 <= truth.value <= 0.81:
                    ours, plain = np.nanmean(np.diff(runs[:, :, at]), axis=0).ravel()
                    widths.setdefault(name, []).append(ours / plain)

    for name in truths[0.0]:
        print(name, "is", ", ".join(f"{truths[skill][name].value:.2f}" for skill in SKILLS))
        for patients in PATIENTS if name in SHARES else PATIENTS[1:]:
            shares = covered[name, patients]
            text = f"{patients} patients: covered {' '.join(f'{share:.1%}' for share in shares)}"
            verdict(text, min(shares) >= (0.93 if name in SHARES else 0.9))
        widest = max(widths[name])
        verdict(
            f"at 100 patients, at most {widest:.3f} times as wide as percentiles", widest <= 1.1
        )
