"""Law 3: making a case missing or invalid improves no case-level figure and no verdict."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support.commands import lesionscore
from support.files import mark, nodule, write_image, write_package, write_submission

from lesionscore import api
from lesionscore.errors import Problem
from lesionscore.metrics.metric import Weights
from lesionscore.rules.names import BUILT_IN, CHALLENGES
from lesionscore.scoring.steps.estimate import all_metrics
from lesionscore.study.failures import worst_case
from lesionscore.study.targets import Target, check_targets

pytestmark = [pytest.mark.xdist_group("laws"), pytest.mark.needs_whole_product]
TARGETS_A_TRACK = 12


def with_failures(submission, cases, how):
    if how == "invalid":
        problems = [
            Problem("schema", "lesions", "it is bad", "mend it", case=case) for case in cases
        ]
        return replace(submission, voiding=[*submission.voiding, *problems])
    kept = ~pl.col("case_id").is_in(cases)

    def others(files):
        return {case: name for case, name in files.items() if case not in cases}

    return replace(
        submission,
        lesions=submission.lesions.filter(kept),
        cases=submission.cases.filter(kept),
        subtasks={name: rows.filter(kept) for name, rows in submission.subtasks.items()},
        masks=others(submission.masks),
        structures={name: others(files) for name, files in submission.structures.items()},
        lists_its_cases=True,
    )


def gain(before, after):
    return (after.value - before.value) * {"higher": 1, "lower": -1}[before.direction]


@pytest.mark.parametrize("how", ["missing", "invalid"])
@pytest.mark.parametrize("track", BUILT_IN)
def test_no_case_level_figure_improves(every_track, track, how):
    package, submission = every_track.pairs[track][0]
    before, checked = every_track.score(package, submission).summary.metrics, 0
    ids, random = package.cases["case_id"].to_list(), np.random.default_rng(3)
    for count in (1, 3, len(ids) // 2):
        failed = random.choice(ids, count, replace=False).tolist()
        after = every_track.score(package, with_failures(submission, failed, how)).summary.metrics
        for name, figure in before.items():
            is_of_cases = figure.clause in ("MET-20", "MET-21") and name.startswith("case_")
            is_a_score = (
                track in CHALLENGES
                and figure.unit in ("share", "mm")
                and figure.clause == "PROTOCOL"
            )
            is_of_glioma = track == "glioma" and re.search("_(auc|dice|nsd|score)$", name)
            if (is_of_cases or is_a_score or is_of_glioma) and figure.value is not None:
                assert gain(figure, after[name]) <= 1e-9, (name, failed)
                checked += 1
    assert checked or track == "masks"


@pytest.mark.parametrize("track", BUILT_IN)
def test_no_verdict_improves(every_track, track):
    """The model fails on its worst cases but one. Of the very worst, nothing can be known."""
    package, submission = every_track.pairs[track][-1]
    result, random = every_track.score(package, submission, 200), np.random.default_rng(4)
    metrics = all_metrics(package.track, result.outcomes)
    names = [
        name
        for name, figure in result.summary.metrics.items()
        if figure.ci_low is not None and figure.direction != "neither"
    ]
    assert names
    for name in random.permutation(names)[:TARGETS_A_TRACK].tolist():
        figure = result.summary.metrics[name]
        target = Target(name, figure.direction == "higher", figure.value)
        if check_targets(result, [target], None)[0].status == "met":
            continue

        def badness(weights, metric=metrics[name], sign=-1 if target.is_lower_bound else 1):
            return sign * metric(Weights(weights))

        # One case is left out from the start, so that there is always one to stand in for.
        left, worst = ~result.outcomes.is_undelivered, []
        left[0] = False
        for _ in range(len(left) // 4):
            worst.append(worst_case(badness, left))
            left[worst[-1]] = False
        failed = result.outcomes.cases["case_id"].gather(worst[1:]).to_list()
        after = every_track.score(package, with_failures(submission, failed, "invalid"), 200)
        (verdict,) = check_targets(after, [target], None)
        assert verdict.status != "met" and verdict.undelivered > 0, (name, verdict)


def test_failing_on_healthy_scans_meets_no_target(tmp_path):
    ill, healthy = ([f"{kind}{number}" for number in range(100)] for kind in ("ill", "well"))
    package = write_package(tmp_path, rows=list(map(nodule, ill)), cases=ill + healthy)
    alarms = [mark(case, confidence=87 if at < 90 else 0.9) for at, case in enumerate(healthy)]
    result = api.score(package, write_submission(tmp_path / "s", rows=[*map(mark, ill), *alarms]))
    assert (result.counts["invalid_cases"], result.values["case_specificity"]) == (90, 0)
    targets = ["case_specificity>=0.8", "fp_per_case<=0.3", "ppv>=0.8", "sensitivity>=0.9"]
    verdicts = api.check_targets(result, targets)
    assert [each.status for each in verdicts] == ["not met"] * 3 + ["met"]
    assert {each.undelivered for each in verdicts} == {0.45}


def test_deleting_the_masks_that_hold_false_alarms_meets_no_target(tmp_path):
    lesion = np.zeros((4, 8, 8), np.uint8)
    lesion[1:3, 2:6, 2:6] = 1
    for case in range(60):
        write_image(tmp_path / "reference" / f"{case}.nii.gz", lesion * (case < 40))
        if case < 40:
            write_image(tmp_path / "prediction" / f"{case}.nii.gz", lesion)
    result = api.quick_masks(tmp_path / "reference", tmp_path / "prediction", workers=1)
    (verdict,) = api.check_targets(result, ["mean_dice>=0.8"])
    assert (verdict.value, verdict.status) == (1, "not met") and "false alarm" in verdict.reason


def test_a_clean_case_needs_no_row(tmp_path):
    (tmp_path / "cases.csv").write_text("case_id\na\nb\nc\n")
    (tmp_path / "ref.csv").write_text("case_id,x,y\na,1,1\n")
    for rows, missing, specificity in (("", 0, 1), ("b,,\n", 1, 0.5)):
        (tmp_path / "pred.csv").write_text(f"case_id,x,y\na,1,1\n{rows}")
        files = tmp_path / "ref.csv", tmp_path / "pred.csv"
        result = api.quick_lesions(*files, hit="distance=1", cases=tmp_path / "cases.csv")
        assert result.counts["missing_cases"] == missing
        assert result.values["case_specificity"] == specificity


def test_an_imported_table_delivers_its_clean_cases_too(tmp_path):
    package = write_package(tmp_path, rows=[nodule("a")], cases=["a", "b"])
    (tmp_path / "marks.csv").write_text("case_id,x,y,z\na,0,0,0\n")
    lesionscore("import", "table", "marks.csv", "--track", "lung", "--model", "m", cwd=tmp_path)
    result = api.score(package, tmp_path / "lung_unnamed_m")
    assert (result.counts["missing_cases"], result.values["case_specificity"]) == (0, 1)


def test_failing_wins_no_comparison_and_a_better_model_still_does(tmp_path):
    cases = [f"c{number}" for number in range(60)]
    package = write_package(tmp_path, rows=list(map(nodule, cases)))
    hits = list(map(mark, cases))
    alarms = [mark(case, 90) for case in cases[:30]]
    models = {
        "honest": {"rows": hits + alarms},
        "failing": {"rows": hits[30:], "cases": [{"case_id": case} for case in cases[30:]]},
        "better": {"rows": hits[:-1], "cases": [{"case_id": case} for case in cases[:-1]]},
    }
    results = {
        name: api.score(package, write_submission(tmp_path / name, **files), bootstrap=0)
        for name, files in models.items()
    }
    found = api.compare(results, metrics=["fp_per_case", "ppv"])
    against_honest = [row for row in found.comparisons if row.first == "honest"]
    assert {(row.second, row.verdict, row.rests_on_failures) for row in against_honest} == {
        ("failing", "not distinguishable", True),
        ("better", "better is better", False),
    }
    (of_two_flawless,) = [r for r in found.comparisons if (r.first, r.metric) == ("failing", "ppv")]
    assert (of_two_flawless.difference, of_two_flawless.p) == (0, 1)
    assert found.undelivered == {"failing": 30, "better": 1}


def test_a_target_that_every_delivered_case_clears_alike_is_met(tmp_path):
    cases = [f"c{number}" for number in range(30)]
    for number, case in enumerate(cases):
        lesion = np.zeros((4, 8, 8), np.uint8)
        lesion[1:3, 2:6, 2:6] = 1
        write_image(tmp_path / "reference" / f"{case}.nii.gz", lesion)
        if number > 1:
            write_image(tmp_path / "prediction" / f"{case}.nii.gz", lesion)
    result = api.quick_challenge("autopet", tmp_path / "reference", tmp_path / "prediction")
    assert api.check_targets(result, ["false_negative_ml<=1000"])[0].status == "met"
