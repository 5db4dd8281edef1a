"""A preview draws each track's labels alone, and its predictions without any label."""

import pytest

from lesionscore.execution import Runner
from lesionscore.hosting.preview import drawn_alone, drawn_without_labels
from lesionscore.rules.names import BUILT_IN

pytestmark = [pytest.mark.slow, pytest.mark.needs_whole_product, pytest.mark.xdist_group("laws")]


@pytest.mark.parametrize("track", BUILT_IN)
def test_either_side_alone(every_track, track):
    package, submission = every_track.pairs[track][0]
    with Runner(1) as runner:
        labels = drawn_alone(package, runner)
        marks = drawn_without_labels(package.track, submission, runner)
    assert labels.rows and {row[0] for row in labels.rows} <= set(package.cases["case_id"])
    if submission.manifest.units in (None, package.track.units):
        assert marks.rows and not marks.has_reference
