"""What goes to Git gives no small group away, and no case is left out without a count."""

from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api
from lesionscore.metrics.figure import Figure
from lesionscore.scoring.groups.periods import periods
from lesionscore.scoring.privacy.release import release_of
from lesionscore.scoring.privacy.sharing import (
    BY_CASE,
    LEAST_SHARED,
    for_outsiders,
    large_enough_figures,
    without_small_groups,
)
from lesionscore.scoring.results.scores import LeftOut, Provenance, Scores, Stratum


@given(st.lists(st.integers(1, 12), min_size=1, max_size=6), st.integers(0, 6))
def test_the_total_less_the_shown_groups_is_nobody_or_many(sizes, without_value):
    total = sum(sizes) + without_value
    scores = Scores(
        track="lung",
        provenance=Provenance(),
        patients=total,
        strata={"site": {str(at): Stratum(size, {}) for at, size in enumerate(sizes)}},
        left_out={"site": LeftOut(without_value, without_value)},
    )
    shared = without_small_groups(scores)
    shown = [group.patients for group in shared.strata.get("site", {}).values()]
    rest = total - sum(shown)
    assert min(shown, default=LEAST_SHARED) >= LEAST_SHARED
    assert not shown or rest == 0 or rest >= LEAST_SHARED
    assert len(shown) >= sum(size >= LEAST_SHARED for size in sizes) - 1
    assert shared.left_out["site"].hidden_groups == len(sizes) - len(shown)
    assert without_small_groups(shared) == shared


def figure(patients, parts=()):
    ends = {"value": 0.5, "ci_low": None, "ci_high": None, "n": patients}
    return Figure(**ends, unit="", clause="", direction="higher", patients=patients, mean_of=parts)


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(0, 3)), min_size=1, max_size=5))
def test_a_mean_over_labels_gives_no_rare_label_away(sizes):
    labels = [str(at) for at in range(len(sizes))]
    figures = {
        "mean": figure(30, labels),
        "mean_nonempty": figure(30, [f"{label}_nonempty" for label in labels]),
    }
    for label, (size, empty) in zip(labels, sizes, strict=True):
        figures[label] = figure(size + empty)
        if empty:
            figures[f"{label}_nonempty"] = figure(size)
    shown = large_enough_figures(figures, 10)
    assert all(each.patients >= 10 for each in shown.values())
    for mean in shown.keys() & {"mean", "mean_nonempty"}:
        hidden = [
            figures.get(part, figures[label]).patients
            for label, part in zip(labels, figures[mean].mean_of, strict=True)
            if (part if part in figures else label) not in shown
        ]
        assert not hidden or max(hidden) >= 10


@given(st.lists(st.integers(1, 12), min_size=1, max_size=5), st.sampled_from(["lung", "masks"]))
def test_no_shared_figure_or_rest_of_one_is_a_few_patients(healthy, track):
    groups = {str(at): Stratum(20, {"share": figure(size)}) for at, size in enumerate(healthy)}
    scores = Scores(
        track=track,
        provenance=Provenance(),
        patients=20 * len(healthy),
        counts={"tp": 1} if track == "lung" else {},
        metrics={"share": figure(sum(healthy))},
        strata={"site": groups},
    )
    assert scores.has_lesions == (track == "lung")
    shared = [group.metrics["share"] for group in for_outsiders(scores).strata["site"].values()]
    shown = [each.patients for each in shared if each.value is not None]
    assert min(shown, default=LEAST_SHARED) >= LEAST_SHARED
    assert not shown or not 0 < sum(healthy) - sum(shown) < LEAST_SHARED
    assert len(shown) >= sum(size >= LEAST_SHARED for size in healthy) - 1


@given(st.lists(st.integers(1, 12), min_size=2, max_size=4))
def test_a_subgroup_shares_its_mean_only_with_all_of_its_labels(rare):
    def figures(patients, with_rare):
        parts = {"common": figure(patients), "rare": figure(with_rare)}
        return {"mean": figure(patients, list(parts)), **parts}

    scores = Scores(
        track="masks",
        provenance=Provenance(),
        patients=20 * len(rare),
        metrics=figures(20 * len(rare), sum(rare)),
        strata={"site": {str(at): Stratum(20, figures(20, size)) for at, size in enumerate(rare)}},
    )
    for group in for_outsiders(scores).strata["site"].values():
        assert (group.metrics["mean"].value is None) == (group.metrics["rare"].value is None)


@given(st.lists(st.integers(1, 12), min_size=4, max_size=4))
def test_the_figures_by_case_are_shared_together_or_not_at_all(sizes):
    names = ["case_sensitivity", "case_specificity", "case_ppv", "case_npv"]
    metrics = dict(zip(names, map(figure, sizes), strict=True))
    scores = Scores(track="lung", provenance=Provenance(), counts={"tp": 1}, metrics=metrics)
    shown = [each.value is not None for each in for_outsiders(scores).metrics.values()]
    assert shown == [min(sizes) >= LEAST_SHARED] * 4


@given(st.lists(st.integers(5, 14), min_size=4, max_size=4))
def test_a_release_has_no_figure_by_case_that_gives_a_hidden_one_away(sizes):
    metrics = dict(zip(BY_CASE, map(figure, sizes), strict=True))
    metrics |= dict.fromkeys(["case_auc", "case_brier", "case_ece"], figure(30))
    shown = release_of(Scores(track="lung", provenance=Provenance(), metrics=metrics)).metrics
    assert len(shown) == 7 if min(sizes) >= 10 else shown.keys() <= set(BY_CASE[:2])


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y%m%d", "%Y年%m月%d日", "%d/%m/%Y", "%m/%d/%Y", "%d-%b-%Y"],
)
@pytest.mark.parametrize(("days", "first"), [(200, "2023-02"), (700, "2023-Q1"), (2000, "2023")])
def test_dates_go_by_month_quarter_or_year(form, days, first):
    dates = [date(2023, 2, 1) + timedelta(day) for day in range(0, days, 3)]
    found = periods(pl.Series([each.strftime(form) for each in dates]))
    assert found[0] == first and found.n_unique() <= 12 and not found.has_nulls()


def test_a_date_that_could_be_in_two_months_goes_by_its_year():
    assert periods(pl.Series(["05/03/2024", "01/02/2023"])).to_list() == ["2024", "2023"]
    assert periods(pl.Series(["20231399", "19990000", "2024"])) is None


def test_every_case_is_in_a_subgroup_or_is_counted(tmp_path):
    cases = [
        {
            "case_id": f"c{number}",
            "scanned": str(date(2024, 1, 1) + timedelta(number // 2)) if number % 50 else "",
            "scanner": f"s{number % 4 if number < 100 else number}",
            "accession": f"A{number}",
        }
        for number in range(200)
    ]
    package = write_package(tmp_path, rows=[nodule("c1")], cases=cases)
    result = api.score(package, write_submission(tmp_path / "s", rows=[mark("c1")]), bootstrap=0)
    scores = result.summary
    assert list(scores.strata["scanned"]) == ["2024-01", "2024-02", "2024-03", "2024-04"]
    for column in ("scanned", "scanner", "accession"):
        inside = sum(group.patients for group in scores.strata.get(column, {}).values())
        assert inside + scores.left_out.get(column, LeftOut()).cases == 200
    assert "since their value is empty or rare: 4." in api.report(
        result, tmp_path / "r.html"
    ).read_text("utf-8")


@pytest.mark.parametrize(
    "form", ["%m/%d/%y", "%d-%b-%y", "%Y%m%d%H%M", "%d/%m/%y %H:%M", "%Y-%m-%d"]
)
def test_dates_without_a_century_or_among_notes_never_go_by_day(form):
    days = [(date(2024, 1, 1) + timedelta(day)).strftime(form) for day in range(0, 90, 2)]
    found = periods(pl.Series(days + ["不详"] * 60))
    assert set(found.drop_nulls()) == {"2024-01", "2024-02", "2024-03"}
    assert periods(pl.Series(["1.2.30", "2.1.10"])) is None
