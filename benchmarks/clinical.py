"""Diagnoses and reader studies at size, and how often their tests and `shift` are wrong."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import COMMAND, ONE_THREAD, cost_of, quickest, verdict
from lesionscore import api
from lesionscore.matching.columns import CASE, STRATUM, with_declared
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.readings import Design, Reading, Truth
from lesionscore.metrics.summaries import mean
from lesionscore.study.readers import analysis
from lesionscore.study.shift import sides
from lesionscore.study.shift.samples import Sample
from lesionscore.study.shift.testing import find_shift

RUNS = 2000
CASES, FINDINGS, RESAMPLES, TIMED_RESAMPLES = 1_000_000, 14, 1000, 2
SENSITIVITY = Definition("sensitivity", "MET-6", is_proportion=True)
# Roe and Metz (1997): the variances of case, condition × case, reader × case, and of the readers.
CORRELATIONS = {"high": (0.3, 0.3, 0.2), "low": (0.1, 0.1, 0.2)}
READER_VARIANCES = {"small": 0.0055, "large": 0.03}


def findings(folder):
    random = np.random.default_rng(0)
    ids = [f"case{number:07d}" for number in range(CASES)]
    truth = random.random((FINDINGS, CASES)) < np.geomspace(0.01, 0.4, FINDINGS)[:, None]
    score = (1 / (1 + np.exp(-random.normal(2.5 * truth - 2, 1.3)))).round(6)
    for name, table in (("reference", truth.astype(int)), ("model", score)):
        columns = {f"finding_{at}": column for at, column in enumerate(table)}
        pl.DataFrame({"case_id": ids, **columns}).write_csv(folder / f"{name}.csv")
    return truth, score


def seconds_of_a_resample(truth, score):
    """The usual loop. It gives fewer figures than we do, such as no calibration."""
    from sklearn import metrics

    random = np.random.default_rng(0)
    before = time.process_time()
    for _ in range(TIMED_RESAMPLES):
        drawn = random.integers(CASES, size=CASES)
        for own, scores in zip(truth[:, drawn], score[:, drawn], strict=True):
            metrics.roc_auc_score(own, scores)
            metrics.average_precision_score(own, scores)
            metrics.confusion_matrix(own, scores >= 0.5)
    seconds = (time.process_time() - before) / TIMED_RESAMPLES
    return seconds, metrics.roc_auc_score(truth[0], score[0])


def diagnosis():
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        each, auc = seconds_of_a_resample(*findings(folder))
        arguments = ["quick", "diagnosis", "reference.csv", "model.csv", "--out", "scored"]
        cost = cost_of(COMMAND, *arguments, cwd=folder, env=ONE_THREAD)
        ours = json.loads((folder / "scored" / "scores.json").read_text())["metrics"]
    assert abs(ours["finding_0_auc"]["value"] - auc) < 1e-9
    times = each * RESAMPLES / cost.cpu
    text = f"{cost.cpu:.0f} CPU s, against {each * RESAMPLES:.0f}: {times:.0f} times as fast"
    verdict(f"a million cases of {FINDINGS} findings: {text}", times >= 10)
    verdict(f"its memory: {cost.megabytes:.0f} MB", cost.megabytes <= 4096)


def simulated_ratings(random, readers, cases, correlation="high", spread="small"):
    """By condition, reader and case. The two conditions are equally good."""
    is_positive = np.arange(cases) % 2
    of_case, of_condition, of_reader = CORRELATIONS[correlation]

    def noise(variance, *shape):
        return random.normal(0, variance**0.5, shape)

    skill = noise(READER_VARIANCES[spread], readers, 2) + noise(
        READER_VARIANCES[spread], 2, readers, 2
    )
    ratings = 1.5 * is_positive + skill[..., is_positive] + noise(of_case, cases)
    ratings += noise(of_condition, 2, 1, cases) + noise(of_reader, readers, cases)
    return is_positive, ratings + noise(1 - of_case - of_condition - of_reader, 2, readers, cases)


def rejections_of_a_true_null(runs, *setting):
    random = np.random.default_rng(0)
    rejected = 0
    for _ in range(runs):
        is_positive, ratings = simulated_ratings(random, 5, 100, *setting)
        truth = Truth(np.arange(100), is_positive == 1, np.empty(0, int), np.empty(0))
        readings = {(str(c), str(r)): Reading(ratings[c, r]) for c, r in np.ndindex(2, 5)}
        study = analysis.analyse(Design(truth, readings, []), analysis.Choices(), [""])
        rejected += study.analyses[0].differences[0].verdict != "not distinguishable"
    return rejected / runs


def large_reader_study():
    is_positive, ratings = simulated_ratings(np.random.default_rng(0), 20, 2000)
    places = dict(
        zip(
            ("condition", "reader", "case_id"),
            np.indices(ratings.shape).reshape(3, -1),
            strict=True,
        )
    )
    with TemporaryDirectory() as scratch:
        paths = Path(scratch, "cases.csv"), Path(scratch, "ratings.csv")
        pl.DataFrame({"case_id": range(2000), "positive": is_positive}).write_csv(paths[0])
        pl.DataFrame({**places, "rating": ratings.ravel().round(2)}).write_csv(paths[1])
        api.readers(*paths)
        before = time.perf_counter()
        api.readers(*paths)
        seconds = time.perf_counter() - before
        whole = quickest(3, COMMAND, "readers", *paths).wall
    verdict(
        f"20 readers, 2 conditions and 2,000 cases, from the files: {seconds:.2f} s", seconds < 1
    )
    verdict(f"the same as a command, with its start: {whole:.2f} s", whole < 1)


def alarms(random, last_sensitivity, *, is_standing=False):
    """The months of 12 that raise one. Each has 100 lesions; some patients have two, or return."""
    lesions = np.tile([1, 1, 1, 2], 12 * 20)
    month = np.arange(len(lesions)) // 80 + 1
    patient = np.arange(len(lesions))
    returns = random.random(len(patient)) < 0.1
    patient[returns] = random.integers(len(patient), size=returns.sum())
    case = np.repeat(np.arange(len(lesions)), lesions)
    # A patient's lesions share their fate a third of the time.
    own, shared = random.random(len(case)), random.random(len(patient))[patient[case]]
    luck = np.where(random.random(len(case)) < 1 / 3, shared, own)
    found = luck < np.where(month[case] == 12, last_sensitivity, 0.85)
    table = {
        "case": range(len(month)),
        "case_id": [f"{each:04d}" for each in range(len(month))],
        "patient_id": patient.astype(str),
        f"{STRATUM}date": [f"2026-{each:02d}-15" for each in month],
    }
    cases = with_declared(pl.DataFrame(table).with_columns(real=True), CASE)
    metrics = {"sensitivity": Metric(SENSITIVITY, mean(case, found), case)}
    sample = Sample(cases, metrics, list(metrics), has_labels=True, sets={})
    shift = find_shift(sample, sides.Choices(by="date"), resamples=200, is_standing=is_standing)
    return [each.other.name for each in shift.alarms]


def main():
    diagnosis()
    large_reader_study()
    for setting in ((a, b) for a in CORRELATIONS for b in READER_VARIANCES):
        share = rejections_of_a_true_null(RUNS, *setting)
        text = f"{setting[0]} correlation, {setting[1]} spread of readers"
        verdict(f"a true null is rejected in {share:.1%} ({text})", 0.03 <= share <= 0.07)
    random = np.random.default_rng(0)
    for name, watch in {"shift": {}, "a registered watch": {"is_standing": True}}.items():
        false = np.mean([bool(alarms(random, 0.85, **watch)) for _ in range(RUNS)])
        verdict(f"{name}: a false alarm over 12 months in {false:.1%}", false <= 0.06)
        found = np.mean(["2026-12" in alarms(random, 0.6, **watch) for _ in range(RUNS)])
        verdict(f"{name}: a fall from 0.85 to 0.60 is found in {found:.1%}", found >= 0.8)
