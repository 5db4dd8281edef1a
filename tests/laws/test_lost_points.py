"""The points lost add up, and each cause gains what is said of it (TOT-7)."""

from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api
from lesionscore.metrics.figure import Figure
from lesionscore.report.leaderboard import Entry, ranked

CAUSES = ("not_delivered", "missed", "wrong")
CLASSES = ("Solid", "GroundGlass")


def test_on_every_track_the_parts_add_up(every_track):
    for pair in chain(*every_track.pairs.values()):
        result = every_track.score(*pair)
        losses = api.losses(result)
        value = result.values[losses.score] * (1 if losses.score == "total_score" else 100)
        causes = [getattr(part, cause) for part in losses.parts for cause in CAUSES]
        assert sum(causes) == pytest.approx(100 - value, abs=1e-9) and min(causes) >= 0


def scored(folder, fates):
    """One nodule in each case, which is right or has one of the causes."""
    rows = [
        nodule(f"c{n}", density=CLASSES[n % 2], malignant=bool(n % 2), pathology="Other")
        for n in range(len(fates))
    ]
    package = write_package(folder, rows=rows)
    marks = [
        mark(
            f"c{n}",
            density="" if fate == "blank" else CLASSES[(n + (fate == "wrong")) % 2],
            malignant=n % 2,
            pathology="Other",
        )
        for n, fate in enumerate(fates)
        if fate in ("right", "wrong", "blank")
    ]
    cases = [{"case_id": f"c{n}"} for n, fate in enumerate(fates) if fate != "not_delivered"]
    return api.score(package, write_submission(folder / "m", rows=marks, cases=cases), bootstrap=0)


@settings(max_examples=5)
@given(st.lists(st.sampled_from(["right", "blank", *CAUSES]), min_size=4, max_size=8))
def test_mending_one_cause_gains_its_points_of_a_mean(tmp_path_factory, fates):
    fates = ["right", "blank", *CAUSES, *fates]

    def lost(its_fates):
        parts = api.losses(scored(tmp_path_factory.mktemp("lost"), its_fates)).parts
        return next(part for part in parts if part.metric == "density_accuracy")

    before = lost(fates)
    for cause in CAUSES:
        mended = (cause, "blank") if cause == "not_delivered" else (cause,)
        after = lost(["right" if fate in mended else fate for fate in fates])
        assert before.lost - after.lost == pytest.approx(getattr(before, cause), abs=1e-9)


def test_one_click_leads_from_a_loss_to_its_lesions(tmp_path, visit):
    result = scored(tmp_path, ["right", "wrong", "right", "missed", "wrong", "right"])
    page = visit(api.report(result, tmp_path / "report.html"))
    assert f"of the {api.losses(result).lost:.1f} points" in page.inner_text(".opening")
    page.click("#losses a[href='#lost=density']")
    page.wait_for_function("document.querySelectorAll('#lesions tbody tr').length === 3")
    shown = page.inner_text("#lesions tbody")
    assert all(case in shown for case in ("c1", "c3", "c4"))


def test_a_model_under_a_gate_has_no_rank():
    def entry(name, value, gates=()):
        figure = Figure(
            value=value, ci_low=None, ci_high=None, n=1, unit="", clause="", direction="higher"
        )
        return Entry(name, "team", name, figure, failed_gates=list(gates))

    entries = ranked(
        [entry("a", 90, ["stitched_recall_at_10_fpr"]), entry("b", 70), entry("c", 80)]
    )
    assert [(each.model, each.rank) for each in entries] == [("c", 1), ("b", 2), ("a", None)]
