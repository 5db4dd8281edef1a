"""The kind of track that scores whole label maps, and has no table of lesions."""

from collections.abc import Iterator, Sequence

from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics.metric import Metric
from lesionscore.rules.task import Fault
from lesionscore.tracks.base import WHOLE_MAPS, Reported, Track


class RegionTrack(Track):
    """Each case gives figures for its regions, and the metrics are means over cases."""

    @property
    def geometries(self) -> tuple[str, ...]:
        return (WHOLE_MAPS,)

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.rules.attributes or self.rules.graph:
            yield (
                Message("this track has no lesions to carry attributes"),
                Message("declare a task for those"),
            )
        if self.values.faults():
            return
        headline = self.rules.shared.headline
        names = [each.name for each in self.definitions()]
        if headline and headline not in names:
            fix = Message(
                "name its label in the rule file, and write it like {names}", names=names[-1]
            )
            yield (
                Message(
                    "the headline `{headline}` is not a metric of this track", headline=headline
                ),
                fix,
            )

    def means(self, outcomes: Outcomes) -> list[Metric]:
        """The metrics that every stratum has."""
        raise NotImplementedError

    def means_over_labels(self, outcomes: Outcomes, columns: Sequence[str]) -> list[Metric]:
        """Each column's mean over the regions, for a track that does not report them all."""
        return []

    def reported(self, outcomes: Outcomes) -> Reported:
        return self._with_totals(self.means(outcomes), [], outcomes)

    def of_size(self, outcomes: Outcomes, low: float, high: float) -> list[Metric]:
        return self.means(outcomes.of_size(low, high))

    def size_bounds(self, outcomes: Outcomes) -> tuple[list[float], str]:
        return self.rules.shared.size_bounds, f"{outcomes.unit}³"
