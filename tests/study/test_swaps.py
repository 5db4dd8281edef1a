"""MET-22: a p-value is the share of swaps with a difference as large."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from support.files import mark, nodule, painted, write_image, write_package, write_submission

from lesionscore import api
from lesionscore.demo.anatomy import ANATOMY
from lesionscore.demo.authors import MODELS
from lesionscore.demo.cohort import Cohort
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.metric import Metric, Weights
from lesionscore.metrics.summaries import mean
from lesionscore.report.leaderboard import standings
from lesionscore.scoring.steps.estimate import all_metrics
from lesionscore.study.compare import SAME, compare_metrics
from lesionscore.study.stacking import stacked
from lesionscore.tracks.registry import Rulebook


def scored(folder, marks, patients):
    lesions = {"case_id": np.repeat(range(patients), 2), "x": [0, 50] * patients, "y": 0}
    pl.DataFrame(lesions).write_csv(folder / "reference.csv")
    marks.write_csv(folder / "marks.csv")
    return api.quick_lesions(
        folder / "reference.csv", folder / "marks.csv", hit="distance=4", bootstrap=0
    )


def random_marks(random, patients, spread):
    x = np.tile([0, 50, 0], patients) + random.normal(0, spread, 3 * patients)
    case = np.repeat(range(patients), 3)
    return pl.DataFrame({"case_id": case, "x": x, "y": 0, "confidence": random.random(len(x))})


def test_the_p_value_is_that_of_really_swapping_the_files(tmp_path):
    random, names = np.random.default_rng(3), ["cpm", "ap", "ppv"]
    first, second = random_marks(random, 5, 2), random_marks(random, 5, 9)
    differences = []
    for swaps in product([False, True], repeat=4):
        is_swapped = pl.col("case_id").is_in(np.flatnonzero(swaps).tolist())
        one, other = (
            scored(tmp_path, pl.concat([own.filter(~is_swapped), theirs.filter(is_swapped)]), 5)
            for own, theirs in ((first, second), (second, first))
        )
        differences.append([one.values[name] - other.values[name] for name in names])
        if not any(swaps):
            rows = api.compare({"a": one, "b": other}, metrics=names).comparisons
    sizes = np.abs(differences)
    assert [row.p for row in rows] == pytest.approx((sizes >= sizes[0] - 1e-9).mean(axis=0))


@pytest.mark.parametrize(("better", "worse", "close"), [(12, 1, 1e-9), (40, 20, 0.005)])
def test_many_patients_give_the_sign_test(tmp_path, better, worse, close):
    def finding(cases):
        rows = {"case_id": [*range(70), *cases], "x": [0] * 70 + [50] * len(cases), "y": 0}
        return scored(tmp_path, pl.DataFrame(rows), 70)

    models = {"a": finding(range(better)), "b": finding(range(better, better + worse))}
    (row,) = api.compare(models, metrics=["sensitivity"]).comparisons
    assert row.p == pytest.approx(binomtest(better, better + worse).pvalue, abs=close)
    assert (row.patients, row.verdict) == (70, "a is better")


def test_three_patients_name_no_winner(tmp_path):
    for case, (side, end) in product(range(40), {"truth": 9, "good": 8, "poor": 5}.items()):
        labels = [(1, [[0, 4, 0, 4, 0, 4]]), *[(2, [[4, end, 4, 9, 4, 9]])] * (case < 3)]
        write_image(tmp_path / side / f"{case}.nii", painted([9, 9, 9], labels))
    results = {
        name: api.quick_masks(tmp_path / "truth", tmp_path / name, bootstrap=0)
        for name in ("good", "poor")
    }
    (row,) = api.compare(results, metrics=["label_2_dice"]).comparisons
    assert (row.p, row.patients, row.ci_low, row.verdict) == (0.25, 3, None, "not distinguishable")


@pytest.mark.parametrize("name", ANATOMY)
def test_a_models_part_of_the_stack_gives_its_own_figures(tmp_path, name):
    track = Rulebook().track(name)
    cohort = Cohort(track, ANATOMY[name])
    package = cohort.package(tmp_path, "v1", cohort.truth)
    results = [
        api.score(package, cohort.submission(tmp_path, model), bootstrap=0, workers=1)
        for model in MODELS
    ]
    metrics = all_metrics(track, stacked([result.outcomes for result in results]))
    weights = Weights(np.repeat(np.eye(2), len(results[0].outcomes.cases), axis=0))
    for model, result in enumerate(results):
        own = {key: value for key, value in result.values.items() if value is not None}
        assert {key: metrics[key](weights)[model] for key in own} == pytest.approx(own, abs=1e-9)


def test_a_bolder_scale_of_confidence_wins_nothing(tmp_path):
    cases = [f"c{number}" for number in range(12)]
    package = write_package(tmp_path, rows=[nodule(case) for case in cases[:10]], cases=cases)

    def model(name, hits, false):
        rows = [mark(case, 0, hits + n / 1000) for n, case in enumerate(cases[:10])]
        folder = write_submission(tmp_path / name, rows=[*rows, mark("c11", 0, false)], model=name)
        return api.score(package, folder, bootstrap=0)

    first = model("first", 0.6, 0.65)
    bold, shy = (
        api.compare([first, other], metrics=["case_auc", "ap"]).comparisons
        for other in (model("bold", 0.9, 0.85), model("shy", 0.6, 0.55))
    )
    assert [row.p for row in bold] == [row.p for row in shy]
    assert all(row.verdict == "not distinguishable" and row.ci_low >= -1 for row in bold)


def mask_results(folder, patients, slips):
    """Each model is the reference moved by its slip. A slip of 9 shares no voxel with it."""
    truth = np.zeros((3, 24, 24), np.uint8)
    truth[1, 2:10, 2:10] = 1
    for case in range(patients):
        write_image(folder / "reference" / f"{case}.nii.gz", truth)
        for number, slip in enumerate(slips):
            write_image(folder / str(number) / f"{case}.nii.gz", np.roll(truth, slip, axis=1))
    return {
        str(number): api.quick_masks(
            folder / "reference", folder / str(number), bootstrap=0, workers=1
        )
        for number in range(len(slips))
    }


@pytest.mark.parametrize(("patients", "standing"), [(9, "behind"), (6, "too_few")])
def test_a_leaderboard_corrects_only_for_the_comparisons_with_its_leader(
    tmp_path, patients, standing
):
    results = mask_results(tmp_path, patients, [0, 0, 1, 2, 3, 4, 9])
    found = standings(results, "mean_dice")
    assert found["6"] == standing and found["1"] == ("level" if patients == 9 else "too_few")


@pytest.mark.parametrize("seed", range(40))
def test_no_verdict_has_an_interval_that_holds_0(seed):
    """One large difference among small ones passes the swaps, and leaves the interval wide."""
    random, cases = np.random.default_rng(seed), np.arange(8)
    values = np.array([random.lognormal(0, 2.5, 8), np.zeros(8)])
    definition = Definition("distance", "MET-2", "mm", "lower")
    models = {
        str(at): [Metric(definition, mean(cases, each), cases)] for at, each in enumerate(values)
    }
    both = np.arange(16)
    (row,) = compare_metrics(
        models, [Metric(definition, mean(both, values.ravel()), both)], cases
    ).comparisons
    assert row.p < 0.01 and (row.verdict == SAME) == (row.ci_low <= 0)
