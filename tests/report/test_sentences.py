import polars as pl
import pytest

from lesionscore.language import ENGLISH, Words
from lesionscore.matching.outcomes import REASONS
from lesionscore.metrics.figure import Figure
from lesionscore.report.cases.sentences import WHAT_HAPPENED
from lesionscore.report.context import Departure
from lesionscore.report.curves import FP_LEVELS
from lesionscore.report.leaderboard import Entry, ranked
from lesionscore.report.metric_titles import meaning_of
from lesionscore.report.summary import departure_text, operating_point
from lesionscore.rules.names import BUILT_IN
from lesionscore.tracks.registry import Rulebook


def test_every_reason_has_its_sentence():
    assert WHAT_HAPPENED.keys() == REASONS.keys()


@pytest.mark.parametrize("track", BUILT_IN)
def test_every_metric_has_a_title_and_a_definition_in_both_languages(track):
    for definition in Rulebook().track(track).definitions():
        english, chinese = (meaning_of(definition.name, Words(each)) for each in ("en", "zh"))
        assert "_" not in english.title and english.definition != chinese.definition, english


@pytest.mark.parametrize(
    ("rate", "sensitivity", "said"),
    [(1, 0.5, "marks it."), (1, 0.7, "by themselves."), (40, 0.5, "to 16."), (0, 0.5, "to 16.")],
)
def test_the_operating_point_is_explained(rate, sensitivity, said):
    rows = [*((level, 0.5, False) for level in FP_LEVELS), (float(rate), sensitivity, True)]
    froc = pl.DataFrame(rows, ["x", "y", "operating"], orient="row")
    assert operating_point(froc, ENGLISH).endswith(said)


@pytest.mark.parametrize(("used", "chosen"), [(None, None), (0.3, None), (None, 0.3)])
def test_no_threshold_is_called_none(used, chosen):
    departure = Departure("threshold", {"used": used, "chosen": chosen, "rule": "max_f1"})
    assert "none" not in departure_text(departure, ENGLISH).lower()


def test_a_lower_distance_ranks_higher_and_a_stale_score_has_no_rank():
    def entry(name, value, *marks):
        ends = {"ci_low": None, "ci_high": None}
        figure = Figure(value=value, **ends, n=9, unit="mm", clause="", direction="lower")
        return Entry(name, "team", name, figure, list(marks))

    entries = ranked([entry("a", 5), entry("b", 1, "stale"), entry("c", 2), entry("d", 2)])
    assert [(each.result_path, each.rank) for each in entries] == [
        ("c", 1),
        ("d", 1),
        ("a", 3),
        ("b", None),
    ]
