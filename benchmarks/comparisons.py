"""How often `compare` calls equal models different, and what fifty models cost."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from PIL import Image

from benchmarks.harness import COMMAND, cost_of, verdict
from benchmarks.simulation import LEVELS, cohort
from lesionscore import api
from lesionscore.metrics.curves import Curve
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.detection import count_metrics, froc_metrics
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean
from lesionscore.study.compare import SAME, compare_metrics

RUNS = 2000
PATIENTS = (3, 5, 10, 30, 100)
LABELS, PATIENTS_A_LABEL, MODELS, CASES = 60, (5, 14), 50, 40


def detection_metrics(lesion, found, confidence, false, cases):
    true = np.arange(found.sum() + len(false)) < found.sum()
    ranked = np.append(confidence[0][found], confidence[1])
    curve = Curve(np.append(lesion[found], false), ranked, true, ~true, lesion, cases)
    sensitivity, ppv, *_ = count_metrics(lesion[found], lesion[~found], false, cases)
    dice = Metric(Definition("dice", "MET-1"), mean(lesion, found * confidence[2]), lesion)
    return [sensitivity, ppv, froc_metrics(curve, LEVELS)[0], dice]


def equal_detectors(job):
    """Whether each metric alone tells two equal models apart. Every patient has a lesion."""
    random = np.random.default_rng(job)
    patients = job[0]
    ease, lesion = cohort(random, patients, all_ill=True)
    # Both models at once: the second one's cases follow the first one's.
    ease, lesion, cases = (
        np.tile(ease, 2),
        np.append(lesion, lesion + patients),
        np.arange(2 * patients),
    )
    found = random.logistic(1.2 + ease[lesion]) > 0
    false = np.repeat(cases, random.poisson(np.exp(-0.4 * ease)))
    confidence = random.normal(2 + ease[lesion] / 2), random.normal(0, 1, len(false))
    confidence += (random.beta(20, 2, len(lesion)),)
    pooled, own = detection_metrics(lesion, found, confidence, false, cases), []
    for model in (0, 1):
        lesions, marks = lesion // patients == model, false // patients == model
        ranks = confidence[0][lesions], confidence[1][marks], confidence[2][lesions]
        sides = lesion[lesions] % patients, found[lesions], ranks, false[marks] % patients
        own.append(detection_metrics(*sides, cases[:patients]))
    return [
        compare_metrics({"a": [a], "b": [b]}, [both], cases[:patients], 100).comparisons[0].verdict
        != SAME
        for a, b, both in zip(*own, pooled, strict=True)
    ]


def equal_on_rare_labels(job):
    """Whether any of many labels, each in a few of 40 patients, gets a verdict."""
    random = np.random.default_rng(job)
    first, second, pooled = [], [], []
    for label in range(LABELS):
        case, definition = random.choice(CASES, job[0], replace=False), Definition(str(label), "")
        dice = random.beta(8, 2, (2, len(case)))
        first.append(Metric(definition, mean(case, dice[0]), case))
        second.append(Metric(definition, mean(case, dice[1]), case))
        both = np.append(case, case + CASES)
        pooled.append(Metric(definition, mean(both, dice.ravel()), both))
    rows = compare_metrics({"a": first, "b": second}, pooled, np.arange(CASES), 100).comparisons
    return any(row.verdict != SAME for row in rows)


def mask_results(folder, random):
    for model in ("reference", *range(MODELS)):
        (folder / f"masks-{model}").mkdir()
        for case in range(CASES):
            shift = 0 if model == "reference" else random.integers(0, 3 + model // 8)
            pixels = np.zeros((48, 48), np.uint8)
            pixels[10 : 25 + case // 4, 10 + shift : 25 + shift] = 1
            Image.fromarray(pixels).save(folder / f"masks-{model}" / f"{case}.png")
        if model != "reference":
            sides = folder / "masks-reference", folder / f"masks-{model}"
            yield api.quick_masks(*sides, bootstrap=0, workers=1)


def point_results(folder, random):
    case, x = np.repeat(np.arange(CASES), 2), np.tile([0.0, 50.0], CASES)
    pl.DataFrame({"case_id": case, "x": x, "y": 0}).write_csv(folder / "reference.csv")
    for model in range(MODELS):
        off = random.normal(0, 2 + model / 10, len(x))
        marks = {"case_id": case, "x": x + off, "y": 0, "confidence": random.random(len(x))}
        pl.DataFrame(marks).write_csv(folder / "marks.csv")
        sides = folder / "reference.csv", folder / "marks.csv"
        yield api.quick_lesions(*sides, hit="distance=4", bootstrap=0, workers=1)


def main():
    for make, metric in ((mask_results, "mean_dice"), (point_results, "cpm")):
        with TemporaryDirectory() as scratch:
            folders = [Path(scratch, str(model)) for model in range(MODELS)]
            results = make(Path(scratch), np.random.default_rng(0))
            for result, folder in zip(results, folders, strict=True):
                result.write(folder)
            cost = cost_of(COMMAND, "compare", *folders, "--metric", metric)
        text = f"50 models on 40 cases, by {metric}: {cost.cpu:.1f} CPU s, {cost.megabytes:.0f} MB"
        verdict(text, cost.cpu <= 5 and cost.megabytes <= 500)

    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for patients in PATIENTS:
            jobs = [(patients, run) for run in range(RUNS)]
            wrong = np.mean(list(pool.map(equal_detectors, jobs, chunksize=50)), axis=0)
            shares = ", ".join(f"{share:.1%}" for share in wrong)
            verdict(
                f"{patients} patients (sensitivity, PPV, CPM, Dice): {shares}", wrong.max() <= 0.06
            )
        for patients in PATIENTS_A_LABEL:
            jobs = [(patients, run) for run in range(RUNS)]
            wrong = np.mean(list(pool.map(equal_on_rare_labels, jobs, chunksize=50)))
            verdict(f"{LABELS} labels of {patients} patients each: {wrong:.1%}", wrong <= 0.06)
