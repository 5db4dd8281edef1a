"""Law 4: another scale of the scores changes no AUC, AP, CPM, p-value, verdict or rank."""

import re
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
import pytest
from support.files import nodule, write_package, write_submission

from lesionscore import api
from lesionscore.matching.columns import CASE_ANSWERS
from lesionscore.rules.names import BUILT_IN
from lesionscore.study.compare import compare
from lesionscore.study.targets import Target, check_targets
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.registry import Rulebook

pytestmark = [pytest.mark.xdist_group("laws"), pytest.mark.needs_whole_product]
BY_ORDER = re.compile(r"(^|_)(auc|auc_pr|ap|map|cpm)(_|$)|_at_.*_fp$|^(stitched|duplicate)_score$")
RISING = {"tenth": lambda score: score / 10, "root": lambda score: score**0.25}
WITH_LESIONS = [name for name in BUILT_IN if isinstance(Rulebook().track(name), LesionTrack)]


def rescaled(submission, rising):
    threshold = submission.manifest.threshold
    return replace(
        submission,
        lesions=submission.lesions.with_columns(rising(pl.col("confidence"))),
        subtasks={
            name: rows.with_columns(rising(pl.col("confidence")))
            for name, rows in submission.subtasks.items()
        },
        cases=submission.cases.with_columns(rising(pl.col(*CASE_ANSWERS))),
        duplicates=submission.duplicates.with_columns(rising(pl.col("probability"))),
        manifest=msgspec.structs.replace(
            submission.manifest, threshold=threshold and rising(threshold)
        ),
    )


@pytest.mark.parametrize("rising", RISING.values(), ids=RISING)
@pytest.mark.parametrize("track", WITH_LESIONS)
def test_no_figure_test_or_rank_moves(every_track, track, rising):
    (package, first), (_, second) = every_track.pairs[track]
    other = every_track.score(package, second)
    results = [every_track.score(package, each, 100) for each in (first, rescaled(first, rising))]
    names = [
        name
        for name, value in results[0].values.items()
        if BY_ORDER.search(name) and None not in (value, other.values.get(name))
    ]
    assert {"ap", "cpm", "case_auc"} <= set(names)

    def all_that_rests_on_order(result):
        figures = [result.summary.metrics[name] for name in names]
        targets = [Target(name, True, 0.5) for name in names[:6]]
        return (
            [(each.value, each.ci_low, each.ci_high) for each in figures],
            check_targets(result, targets, None),
            compare({"first": result, "second": other}, names, 100),
        )

    assert all_that_rests_on_order(results[0]) == all_that_rests_on_order(results[1])


@pytest.mark.parametrize("seed", range(3))
def test_grades_without_lesion_rows_give_one_p_value_on_any_scale(tmp_path, seed):
    random, cases = np.random.default_rng(seed), [f"c{number}" for number in range(60)]
    package = write_package(tmp_path, rows=list(map(nodule, cases[:30])), cases=cases)
    is_ill = np.arange(60) < 30
    grades = [np.clip(random.normal(2 + gap * is_ill, 1.2).round(), 1, 5) for gap in (2, 1)]

    def result(name, scores):
        rows = [
            {"case_id": case, "case_probability": score}
            for case, score in zip(cases, scores.tolist(), strict=True)
        ]
        return api.score(package, write_submission(tmp_path / name, cases=rows), bootstrap=0)

    other = result("other", grades[1] / 5)
    scales = (grades[0] / 5, grades[0] / 10, (grades[0] - 1) / 4, 0.9 + grades[0] / 100)
    rows = [
        compare({"a": result(str(at), scores), "b": other}, ["case_auc"], 100).comparisons[0]
        for at, scores in enumerate(scales)
    ]
    assert all(row == rows[0] for row in rows)
